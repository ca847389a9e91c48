#include "metrics/silhouette.h"

#include <gunjip/metrics.h>

#include "distance/table.h"

enum {
    TABLE_CELLS = 1 << 18
};

typedef struct {
    const gj_space *space;
    const gj_members *members;
    const int32_t *labels;
    gj_tally *tallies;
    double *rows;     /* given distances: one row for each worker */
    double *table;    /* means: squared distances to them, of the items from `first` */
    double *scatters; /* each cluster's summed squared distance to its mean */
    int64_t first;
} tally_job;

static double sum_of_listed(const double *values, const int32_t *listed, int64_t count)
{
    double parts[4] = {0};
    int64_t i = 0;
    for (; i + 4 <= count; i += 4)
        for (int part = 0; part < 4; part++)
            parts[part] += values[listed[i + part]];
    for (; i < count; i++)
        parts[0] += values[listed[i]];
    return gj_sum(parts, 4);
}

static void tally_given_rows(void *shared, gj_chunk chunk)
{
    const tally_job *job = shared;
    const gj_members *members = job->members;
    double *row = job->rows + chunk.worker * members->count;
    for (int64_t item = chunk.begin; item < chunk.end; item++) {
        gj_expand_row(&job->space->items.x, item, 1, row);
        row[item] = 0;
        for (int32_t c = 0; c < members->clusters; c++)
            gj_tally_cluster(
                &job->tallies[item], members, job->labels[item], c,
                sum_of_listed(row, members->items + members->starts[c], gj_size_of(members, c)));
    }
}

static gj_status tally_given(gj_context *ctx, tally_job *job)
{
    const int64_t count = job->members->count;
    GJ_REQUIRE(ctx, job->space->items.x.values, "the precomputed distances are null");
    gj_plan plan = gj_plan_loop(ctx, count, (double)count);
    GJ_ALLOC(ctx, job->rows, plan.workers * count);
    return gj_run(ctx, &plan, tally_given_rows, job);
}

/* A point's squared distances to m others sum to m times that to their mean, plus their scatter. */
static void tally_means_of_rows(void *shared, gj_chunk chunk)
{
    const tally_job *job = shared;
    const gj_members *members = job->members;
    for (int64_t row = chunk.begin, item = job->first + row; row < chunk.end; row++, item++)
        for (int32_t c = 0; c < members->clusters; c++)
            gj_tally_cluster(&job->tallies[item], members, job->labels[item], c,
                             job->table[row * members->clusters + c] * gj_size_of(members, c) +
                                 job->scatters[c]);
}

static gj_status tally_means(gj_context *ctx, tally_job *job)
{
    const gj_points *points = &job->space->points;
    const int64_t count = job->members->count, clusters = job->members->clusters;
    const int64_t step = GJ_MIN(GJ_MAX(TABLE_CELLS / clusters, 128), count);
    double *means, *squares;
    GJ_ALLOC(ctx, means, clusters * points->x.cols);
    GJ_ALLOC(ctx, squares, count);
    GJ_ALLOC_ZEROS(ctx, job->scatters, clusters);
    GJ_ALLOC(ctx, job->table, step * clusters);
    GJ_TRY(gj_means_of(ctx, points, job->labels, clusters, means, squares));
    for (int64_t item = 0; item < count; item++)
        job->scatters[job->labels[item]] += squares[item];
    for (; job->first < count; job->first += step) {
        const gj_points some = {
            gj_slice_rows(&points->x, job->first, GJ_MIN(job->first + step, count)),
            points->scales ? points->scales + job->first : NULL};
        GJ_TRY(gj_distance_table(ctx, &some, means, clusters,
                                 &(gj_table){GJ_SQUARED, GJ_FLOAT64, job->table, false}));
        gj_plan plan = gj_plan_loop(ctx, some.x.rows, 2 * (double)clusters);
        GJ_TRY(gj_run(ctx, &plan, tally_means_of_rows, job));
    }
    return GJ_OK;
}

/* Whether the metric is a multiple of squared distance, and dense means are of a modest size. */
static bool means_suffice(const gj_space *space, int64_t clusters)
{
    const gj_matrix *x = &space->points.x;
    if (space->metric.kind != GJ_SQEUCLIDEAN && (!space->points.scales || space->has_zero_rows))
        return false;
    return (double)clusters * (double)x->cols <= 4e6 + (double)x->rows * gj_row_length(x);
}

static gj_status silhouettes(gj_context *ctx, const gj_metric *metric, const gj_items *items,
                             const int32_t *labels, int64_t clusters, double *out)
{
    GJ_REQUIRE(ctx, out && clusters >= 2, "the output is null, or there are under 2 clusters");
    gj_space space;
    gj_members members;
    tally_job job = {&space, &members, labels, .first = 0};
    GJ_TRY(gj_space_init(ctx, &space, metric, items, NULL));
    GJ_TRY(gj_members_init(ctx, &members, labels, space.count, clusters, false));
    GJ_ALLOC(ctx, job.tallies, space.count);
    for (int64_t item = 0; item < space.count; item++)
        job.tallies[item] = (gj_tally){0, INFINITY};
    GJ_TRY(space.family == GJ_GIVEN          ? tally_given(ctx, &job)
           : means_suffice(&space, clusters) ? tally_means(ctx, &job)
                                             : gj_tally_pairs(ctx, &space, &members, job.tallies));
    for (int64_t item = 0; item < space.count; item++) {
        const int32_t others = gj_size_of(&members, labels[item]) - 1;
        const double inside = job.tallies[item].own / GJ_MAX(others, 1);
        const double outside = job.tallies[item].nearest;
        out[item] = others && inside != outside ? (outside - inside) / GJ_MAX(inside, outside) : 0;
    }
    return GJ_OK;
}

gj_status gj_silhouettes(gj_context *ctx, const gj_metric *metric, const gj_items *items,
                         const int32_t *labels, int64_t n_clusters, double *out)
{
    return GJ_PUBLIC_CALL(ctx, silhouettes(ctx, metric, items, labels, n_clusters, out));
}
