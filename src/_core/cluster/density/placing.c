/* Placing new items in the clusters of HDBSCAN. */
#include <gunjip/hierarchy.h>

#include "neighbors/nearest.h"

static int64_t label_among(const gj_hdbscan_model *model, const int64_t *near, const double *gaps,
                           int64_t count)
{
    int64_t label = -1;
    double least = INFINITY;
    for (int64_t i = 0; i < count; i++) {
        const double reach = fmax(gaps[i] / model->alpha, model->core_distances[near[i]]);
        const double cost = fmax(reach, gaps[model->min_samples - 1]);
        label = cost < least ? model->labels[near[i]] : label;
        least = fmin(cost, least);
    }
    return label >= 0 && label < model->n_clusters && least <= model->reaches[label] * (1 + 1e-12)
               ? label
               : -1;
}

static gj_status predict(gj_context *ctx, const gj_index *index, const gj_hdbscan_model *model,
                         const gj_items *queries, int64_t *labels)
{
    GJ_REQUIRE(ctx,
               model && model->labels && model->core_distances &&
                   (model->reaches || !model->n_clusters) && model->alpha > 0 && queries &&
                   queries->count <= INT32_MAX && labels,
               "an argument is null or out of range");
    GJ_TRY(gj_check_k(ctx, index, model->min_samples, false));
    /* Sparse distances may list no more neighbours than the fit needed. */
    const bool listed = index->space.metric.kind == GJ_PRECOMPUTED && queries->x.indptr;
    const int64_t wanted = GJ_MIN(model->min_samples * (listed ? 1 : 2), index->space.count);
    int64_t *near;
    double *gaps;
    GJ_ALLOC(ctx, near, GJ_MAX(queries->count, 0) * wanted);
    GJ_ALLOC(ctx, gaps, GJ_MAX(queries->count, 0) * wanted);
    GJ_TRY(gj_nearest_items(ctx, index, queries, wanted, near, GJ_FLOAT64, gaps));
    for (int64_t i = 0; i < queries->count; i++)
        labels[i] = label_among(model, near + i * wanted, gaps + i * wanted, wanted);
    return GJ_OK;
}

gj_status gj_hdbscan_predict(gj_context *ctx, const gj_index *index, const gj_hdbscan_model *model,
                             const gj_items *queries, int64_t *labels)
{
    return GJ_PUBLIC_CALL(ctx, predict(ctx, index, model, queries, labels));
}
