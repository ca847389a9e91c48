#include "metrics/members.h"

#include <gunjip/metrics.h>

#include "cluster/centroid/sums.h"

static gj_status count_members(gj_context *ctx, const int32_t *labels, int64_t count,
                               int64_t clusters, bool noise, int32_t **sizes)
{
    GJ_REQUIRE(ctx, labels && clusters >= 1 && clusters <= count && count < INT32_MAX,
               "the labels are null, or %" PRId64 " items cannot form %" PRId64 " clusters", count,
               clusters);
    GJ_ALLOC_ZEROS(ctx, *sizes, clusters);
    for (int64_t i = 0; i < count; i++) {
        GJ_REQUIRE(ctx, labels[i] < clusters && (noise || labels[i] >= 0),
                   "item %" PRId64 " has the label %" PRId32 ", of %" PRId64 " clusters", i,
                   labels[i], clusters);
        if (labels[i] >= 0)
            (*sizes)[labels[i]]++;
    }
    for (int64_t cluster = 0; cluster < clusters; cluster++)
        GJ_REQUIRE(ctx, (*sizes)[cluster], "cluster %" PRId64 " is empty", cluster);
    return GJ_OK;
}

gj_status gj_members_init(gj_context *ctx, gj_members *members, const int32_t *labels,
                          int64_t count, int64_t clusters, bool noise)
{
    int32_t *next;
    GJ_TRY(count_members(ctx, labels, count, clusters, noise, &next));
    GJ_ALLOC_ZEROS(ctx, members->starts, clusters + 1);
    for (int64_t cluster = 0; cluster < clusters; cluster++) {
        members->starts[cluster + 1] = members->starts[cluster] + next[cluster];
        next[cluster] = members->starts[cluster];
    }
    members->clusters = clusters;
    members->count = members->starts[clusters];
    GJ_ALLOC(ctx, members->items, members->count);
    GJ_ALLOC(ctx, members->labels, members->count);
    for (int32_t item = 0; item < count; item++)
        if (labels[item] >= 0) {
            members->labels[next[labels[item]]] = labels[item];
            members->items[next[labels[item]]++] = item;
        }
    return GJ_OK;
}

gj_status gj_means_of(gj_context *ctx, const gj_points *points, const int32_t *labels,
                      int64_t clusters, double *means, double *squares)
{
    gj_mark mark = gj_here(ctx);
    gj_sums sums;
    gj_centers centers;
    double *moves, cost;
    GJ_TRY(gj_sums_init(ctx, &sums, clusters, points->x.cols));
    GJ_ALLOC(ctx, moves, clusters);
    GJ_ZERO(means, clusters * points->x.cols);
    GJ_TRY(gj_sums_add(ctx, &sums, &(gj_dataset){.points = *points}, labels, NULL));
    GJ_TRY(gj_sums_to_centers(ctx, &sums, false, means, moves));
    GJ_TRY(gj_centers_init(ctx, &centers, means, clusters, points, NULL));
    GJ_TRY(gj_centers_refresh(ctx, &centers, NULL));
    return gj_release(ctx, mark, gj_labelled_cost(ctx, &centers, labels, NULL, squares, &cost));
}

static gj_status cluster_means(gj_context *ctx, const gj_matrix *x, const int32_t *labels,
                               int64_t clusters, double *means, double *squares)
{
    GJ_REQUIRE(ctx, means && squares, "an output is null");
    gj_dataset data;
    int32_t *sizes;
    GJ_TRY(gj_dataset_init(ctx, &data, x, NULL, false));
    GJ_TRY(gj_dataset_survey(ctx, &data));
    GJ_TRY(count_members(ctx, labels, x->rows, clusters, false, &sizes));
    return gj_means_of(ctx, &data.points, labels, clusters, means, squares);
}

gj_status gj_cluster_means(gj_context *ctx, const gj_matrix *x, const int32_t *labels,
                           int64_t n_clusters, double *means, double *squares)
{
    return GJ_PUBLIC_CALL(ctx, cluster_means(ctx, x, labels, n_clusters, means, squares));
}

gj_status gj_batches_init(gj_context *ctx, gj_batch **batches, int workers, const gj_space *space)
{
    GJ_ALLOC(ctx, *batches, workers);
    for (int worker = 0; worker < workers; worker++)
        GJ_TRY(gj_batch_init(ctx, *batches + worker, space, space));
    return GJ_OK;
}
