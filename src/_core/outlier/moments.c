/* The mean and scatter of rows. A task is a group of rows and a pair of bands of columns. */
#include <gunjip/subspace.h>

#include "distance/frame.h"
#include "linalg/product.h"

enum {
    BAND = 1024,
    BLOCK = 128,
    MOST_GROUPS = 64
};

typedef struct {
    gj_context *ctx;
    const gj_matrix *x;
    const double *weights, *origin;
    gj_type type;
    int64_t groups, bands, stride, block_stride;
    double *partials; /* by group: a row for each column, and then the sums */
    void *blocks;
} scatter_job;

static void scatter_part(void *shared, gj_chunk chunk)
{
    const scatter_job *job = shared;
    const gj_matrix *x = job->x;
    const int64_t group = chunk.index % job->groups, pair = chunk.index / job->groups;
    const int64_t top = pair / job->bands * BAND, left = pair % job->bands * BAND;
    if (left < top)
        return;
    const gj_typed_product_kernels *kernels = &gj_product_kernels_for(job->ctx)->of[job->type];
    const int64_t size = BLOCK * job->block_stride, end = (group + 1) * x->rows / job->groups;
    void *a = (void *)gj_offset(job->blocks, job->type, 2 * chunk.worker * size);
    void *b = left == top ? a : (void *)gj_offset(a, job->type, size);
    double *partial = job->partials + group * (x->cols + 1) * job->stride;
    gj_window rows = {x, .begin = top, .end = GJ_MIN(top + BAND, x->cols), job->origin,
                      job->weights};
    gj_window cols = {x, .begin = left, .end = GJ_MIN(left + BAND, x->cols), job->origin,
                      job->weights};
    gj_product product = {rows.end - top,
                          cols.end - left,
                          .a = a,
                          1,
                          job->block_stride,
                          b,
                          job->block_stride,
                          partial + top * job->stride + left,
                          job->stride,
                          {0}};
    for (int64_t j = top; j < rows.end; j++)
        GJ_ZERO(partial + j * job->stride + left, gj_padded(product.cols, job->type));
    if (left == top) {
        rows.sums = partial + x->cols * job->stride + top;
        GJ_ZERO(rows.sums, product.rows);
    }
    const bool short_rows = x->cols <= GJ_SHORT_COLS && !x->indptr && !job->weights;
    const int64_t step = short_rows ? 32 * BLOCK : BLOCK;
    for (int64_t first = group * x->rows / job->groups;
         first < end && !gj_stopping(job->ctx, chunk.worker); first += step) {
        rows.first = cols.first = first;
        rows.count = cols.count = product.depth = GJ_MIN(step, end - first);
        if (!(short_rows
                  ? gj_product_kernels_for(job->ctx)->scatter_short(&rows, partial, job->stride)
                  : kernels->center(&rows, a, job->block_stride)))
            gj_stop(job->ctx, GJ_INVALID);
        if (short_rows)
            continue;
        if (left != top)
            kernels->center(&cols, b, job->block_stride);
        product.ahead = gj_span_of_rows(x, first + BLOCK, job->bands == 1 ? BLOCK : 0);
        kernels->accumulate(&product, left == top);
    }
}

typedef struct {
    const scatter_job *parts;
    const double *shifts;
    double weight, *scatter;
} merge_job;

static void merge_rows(void *shared, gj_chunk chunk)
{
    const merge_job *job = shared;
    const scatter_job *parts = job->parts;
    const int64_t cols = parts->x->cols;
    for (int64_t i = chunk.begin; i < chunk.end; i++) {
        double *row = job->scatter + i * cols;
        for (int64_t j = i; j < cols; j++)
            row[j] = -job->weight * job->shifts[i] * job->shifts[j];
        for (int64_t group = 0; group < parts->groups; group++)
            for (int64_t j = i; j < cols; j++)
                row[j] += parts->partials[(group * (cols + 1) + i) * parts->stride + j];
        row[i] = row[i] < 0 ? 0 : row[i];
    }
    for (int64_t j = chunk.begin; j < cols; j++)
        for (int64_t i = chunk.begin; i < GJ_MIN(chunk.end, j); i++)
            job->scatter[j * cols + i] = job->scatter[i * cols + j];
}

/* Leaves in `shifts` the way from the origin to the mean. */
static gj_status scatter_about(scatter_job job, double weight, double *shifts, double *scatter)
{
    gj_context *ctx = job.ctx;
    const gj_mark mark = gj_here(ctx);
    const int64_t cols = job.x->cols, band = GJ_MIN(cols, BAND);
    job.stride = gj_padded(cols, job.type);
    /* An odd number of cache lines keeps a strip's rows out of each other's sets. */
    job.block_stride = gj_padded(band, job.type) | gj_padded(1, job.type);
    job.bands = gj_ceil_div(cols, BAND);
    for (job.groups = 1; job.groups < MOST_GROUPS &&
                         job.groups * (cols + 4 * BLOCK) * 8 < job.x->rows &&
                         job.groups * cols * cols < 4 << 20;)
        job.groups *= 2;
    if (job.groups == 1 && job.bands == 1 && job.x->rows * cols * cols > 1 << 24)
        job.groups = 2;
    const double task_ns = (double)(job.x->rows / job.groups) * (double)band * (1 + band / 64.0);
    gj_plan plan = gj_plan_chunks(ctx, job.groups * job.bands * job.bands, 1, task_ns);
    GJ_ALLOC(ctx, job.partials, job.groups * (cols + 1) * job.stride);
    GJ_ALLOC_BYTES(ctx, job.blocks, 2 * plan.workers * BLOCK * job.block_stride,
                   gj_type_size(job.type));
    const gj_status status = gj_run(ctx, &plan, scatter_part, &job);
    GJ_TRY(status == GJ_INVALID ? gj_check_values(ctx, job.x, "X", NULL) : status);
    GJ_ZERO(shifts, cols);
    for (int64_t group = 0; group < job.groups; group++)
        for (int64_t j = 0; j < cols; j++)
            shifts[j] += job.partials[(group * (cols + 1) + cols) * job.stride + j] / weight;
    plan = gj_plan_chunks(ctx, cols, 16, (double)(cols * job.groups));
    merge_job merge = {&job, shifts, weight, scatter};
    return gj_release(ctx, mark, gj_run(ctx, &plan, merge_rows, &merge));
}

static gj_status moments(gj_context *ctx, const gj_matrix *x, const double *weights, double *mean,
                         double *scatter)
{
    GJ_TRY(gj_check_shape(ctx, x));
    GJ_REQUIRE(ctx, mean && scatter, "an output pointer is null");
    double lightest, heaviest, *shifts;
    GJ_TRY(gj_check_fit_weights(ctx, weights, x->rows, &lightest, &heaviest));
    const double weight = weights ? gj_sum(weights, x->rows) : (double)x->rows;
    GJ_ALLOC(ctx, shifts, x->cols);
    GJ_TRY(gj_median_point(ctx, &(gj_points){*x, NULL}, mean));
    scatter_job job = {.ctx = ctx, .x = x, .weights = weights, .origin = mean, .type = x->type};
    /* Weights can put the mean far from the median, and float32 products can leave their range. */
    for (int pass = 0;; pass++) {
        GJ_TRY(scatter_about(job, weight, shifts, scatter));
        bool centered = true, in_range = true;
        double widest = 0;
        for (int64_t j = 0; j < x->cols; j++) {
            const double spread = scatter[j * x->cols + j];
            centered &= weight * shifts[j] * shifts[j] <= 64 * spread;
            in_range &= spread < 1e36 && (spread > 1e-24 * (double)x->rows || spread == 0);
            widest = fmax(widest, spread);
            mean[j] += isfinite(shifts[j]) ? shifts[j] : 0;
        }
        if (pass || (centered && (job.type == GJ_FLOAT64 || (in_range && widest > 0))))
            return GJ_OK;
        job.type = GJ_FLOAT64;
    }
}

gj_status gj_moments(gj_context *ctx, const gj_matrix *x, const double *weights, double *mean,
                     double *scatter)
{
    return GJ_PUBLIC_CALL(ctx, moments(ctx, x, weights, mean, scatter));
}
