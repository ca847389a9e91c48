#include "cluster/centroid/sums.h"

enum {
    RUN = 256
};

gj_status gj_sums_init(gj_context *ctx, gj_sums *sums, int64_t clusters, int64_t cols)
{
    *sums = (gj_sums){.clusters = clusters, .cols = cols};
    GJ_ALLOC(ctx, sums->high, clusters * gj_sums_stride(cols));
    GJ_ALLOC(ctx, sums->low, clusters * gj_sums_stride(cols));
    GJ_ALLOC(ctx, sums->of, clusters);
    GJ_ALLOC(ctx, sums->changed, clusters);
    gj_sums_clear(sums);
    return GJ_OK;
}

void gj_sums_clear(gj_sums *sums)
{
    GJ_ZERO(sums->of, sums->clusters);
    GJ_ZERO(sums->changed, sums->clusters);
}

/* Each chunk owns a range of clusters and reads all the labels of a slab of rows. A cluster thus
 * takes its rows in their order, however many chunks there are. */
typedef struct {
    const gj_centroid_kernels *kernels;
    gj_sums *sums;
    const gj_dataset *data;
    const int32_t *labels;
    const gj_moves *moves;
    int64_t begin, end; /* the slab: rows, or blocks of moves */
} add_job;

static void flush(const add_job *job, gj_addition *additions, int64_t count)
{
    gj_sums *sums = job->sums;
    const int64_t width = gj_sums_stride(sums->cols);
    int64_t done = 0;
    for (int64_t i = 0; i < count; i++) {
        int64_t cluster = additions[i].cluster;
        if (GJ_UNLIKELY(sums->of[cluster].members == 0)) {
            /* An empty cluster's sums are undefined, and are zeroed by the thread that fills it. */
            job->kernels->add_rows(&job->data->points, job->data->weights, additions + done,
                                   i - done, sums->high, sums->low);
            done = i;
            GJ_ZERO(sums->high + cluster * width, width);
            GJ_ZERO(sums->low + cluster * width, width);
        }
        sums->of[cluster].members += additions[i].sign;
        if (!sums->changed[cluster])
            sums->changed[cluster] = true;
    }
    job->kernels->add_rows(&job->data->points, job->data->weights, additions + done, count - done,
                           sums->high, sums->low);
}

GJ_INLINE int64_t queue(const add_job *job, gj_chunk owned, gj_addition *additions, int64_t count,
                        gj_addition addition)
{
    additions[count] = addition;
    count += ((uint64_t)(addition.cluster - owned.begin) < (uint64_t)(owned.end - owned.begin)) &
             (gj_weight_of(job->data, addition.row) > 0);
    if (GJ_UNLIKELY(count == RUN)) {
        flush(job, additions, count);
        return 0;
    }
    return count;
}

static void add_slab(void *shared, gj_chunk owned)
{
    const add_job *job = shared;
    const gj_moves *moves = job->moves;
    const int32_t *labels = job->labels;
    gj_addition additions[RUN];
    int64_t count = 0;
    for (int64_t row = job->begin; !moves && row < job->end; row++)
        count = queue(job, owned, additions, count, (gj_addition){row, labels[row], 1});
    for (int64_t block = job->begin; moves && block < job->end; block++)
        for (int64_t first = block * moves->block_rows, i = 0; i < moves->counts[block]; i++) {
            gj_move move = moves->list[first + i];
            int64_t row = first + move.offset;
            count = queue(job, owned, additions, count, (gj_addition){row, move.from, -1});
            count = queue(job, owned, additions, count, (gj_addition){row, labels[row], 1});
        }
    flush(job, additions, count);
}

gj_status gj_sums_add(gj_context *ctx, gj_sums *sums, const gj_dataset *data, const int32_t *labels,
                      const gj_moves *moves)
{
    const int64_t rows = data->points.x.rows;
    const double row_ns = 2 * gj_row_ns(&data->points.x), slab_ns = 20e6;
    const int64_t units = moves ? gj_ceil_div(rows, moves->block_rows) : rows;
    const double total_ns = row_ns * (double)(moves ? 2 * moves->total : rows);
    const int64_t slab = gj_ceil_div(units, 1 + (int64_t)(total_ns / slab_ns));
    const double cluster_ns = fmin(total_ns, slab_ns) / (double)sums->clusters;
    int workers = gj_plan_chunks(ctx, sums->clusters, 1, cluster_ns).workers;
    gj_plan plan =
        gj_plan_chunks(ctx, sums->clusters, gj_ceil_div(sums->clusters, workers), cluster_ns);
    add_job job = {gj_centroid_kernels_for(ctx), sums, data, labels, moves, 0, 0};
    for (; job.begin < units; job.begin = job.end) {
        job.end = GJ_MIN(job.begin + slab, units);
        GJ_TRY(gj_run(ctx, &plan, add_slab, &job));
    }
    return GJ_OK;
}

typedef struct {
    const gj_centroid_kernels *kernels;
    const gj_sums *sums;
    bool directions;
    double *centers, *squared_moves;
} mean_job;

static double squared_length(const double *high, const double *low, int64_t cols)
{
    double parts[4] = {0};
    int64_t j = 0;
    for (; j + 4 <= cols; j += 4)
        for (int part = 0; part < 4; part++)
            parts[part] += (high[j + part] + low[j + part]) * (high[j + part] + low[j + part]);
    for (; j < cols; j++)
        parts[0] += (high[j] + low[j]) * (high[j] + low[j]);
    return gj_sum(parts, 4);
}

static void move_to_means(void *shared, gj_chunk chunk)
{
    const mean_job *job = shared;
    const gj_sums *sums = job->sums;
    const int64_t cols = sums->cols;
    for (int64_t cluster = chunk.begin; cluster < chunk.end; cluster++) {
        job->squared_moves[cluster] = 0;
        if (!sums->changed[cluster] || !sums->of[cluster].members)
            continue;
        const double *high = sums->high + cluster * gj_sums_stride(cols);
        const double *low = sums->low + cluster * gj_sums_stride(cols);
        double divisor[2] = {high[cols], 0};
        gj_add_exactly(&divisor[0], &divisor[1], low[cols]);
        if (job->directions) {
            double squared = squared_length(high, low, cols);
            /* Directions that cancel leave only rounding errors. */
            divisor[0] = squared > 0x1p-90 * divisor[0] * divisor[0] ? sqrt(squared) : 0;
            divisor[1] = 0;
        }
        if (divisor[0] > DBL_MIN)
            job->squared_moves[cluster] =
                job->kernels->divide(high, low, divisor, cols, job->centers + cluster * cols);
    }
}

gj_status gj_sums_to_centers(gj_context *ctx, const gj_sums *sums, bool directions, double *centers,
                             double *squared_moves)
{
    mean_job job = {gj_centroid_kernels_for(ctx), sums, directions, centers, squared_moves};
    gj_plan plan = gj_plan_loop(ctx, sums->clusters, 10 + (double)sums->cols);
    return gj_run(ctx, &plan, move_to_means, &job);
}

gj_status gj_sums_variance(gj_context *ctx, const gj_sums *sums, const gj_dataset *data,
                           double *variance)
{
    gj_mark mark = gj_here(ctx);
    const int64_t cols = sums->cols;
    double *mean;
    GJ_ALLOC_ZEROS(ctx, mean, cols);
    /* Sums of offsets from the pivot, so that a large common offset cancels before rounding. */
    for (int64_t cluster = 0; cluster < sums->clusters; cluster++) {
        const double weight = gj_sums_weight(sums, cluster);
        for (int64_t j = 0, at = cluster * gj_sums_stride(cols); weight > 0 && j < cols; j++, at++)
            mean[j] += ((sums->high[at] + sums->low[at]) / weight - data->pivot[j]) * weight;
    }
    double pivot_to_mean = 0;
    for (int64_t j = 0; j < cols; j++)
        pivot_to_mean += (mean[j] / data->total_weight) * (mean[j] / data->total_weight);
    *variance = fmax(data->scatter / data->total_weight - pivot_to_mean, 0) / (double)cols;
    return gj_release(ctx, mark, GJ_OK);
}
