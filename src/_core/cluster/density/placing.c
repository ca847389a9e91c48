/* Placing new items in the clusters of HDBSCAN. */
#include <gunjip/hierarchy.h>

#include "neighbors/nearest.h"

typedef struct {
    const gj_hdbscan_model *model;
    int64_t wanted, *labels;
    bool sites;
    atomic_int short_row;
} placing;

/* How many of the nearest amount to `wanted`; one more than there are if they fall short. */
static int64_t count_for(const double *weights, const gj_keyed *nearest, int64_t count,
                         int64_t wanted)
{
    int64_t i = 0;
    for (double weight = 0; i < count; i++)
        if (gj_amounts_to(weight += gj_neighbor_weight(weights, nearest[i]), (double)wanted))
            break;
    return i + 1;
}

static int64_t label_among(const gj_hdbscan_model *model, const gj_keyed *nearest, int64_t count,
                           double core)
{
    int64_t label = -1;
    double least = INFINITY;
    for (int64_t i = 0; i < count; i++) {
        const int32_t item = gj_item_of(nearest[i]);
        const double reach = fmax(nearest[i].key / model->alpha, model->core_distances[item]);
        const double cost = fmax(reach, core);
        label = cost < least ? model->labels[item] : label;
        least = fmin(cost, least);
    }
    return label >= 0 && label < model->n_clusters && least <= model->reaches[label] * (1 + 1e-12)
               ? label
               : -1;
}

static void place(const gj_walk *walk, int lane, gj_keyed *nearest, int64_t count, void *shared)
{
    placing *job = shared;
    const gj_hdbscan_model *model = job->model;
    const int64_t core = count_for(model->weights, nearest, count, model->min_samples);
    if (core > count) {
        job->short_row = walk->items[lane];
        return;
    }
    const int64_t needed = count_for(model->weights, nearest, count, job->wanted);
    count = GJ_MIN(count, needed);
    gj_finish_nearest(&walk->index->space, nearest, count);
    const int64_t label = label_among(model, nearest, count, nearest[core - 1].key);
    for (int32_t row = walk->items[lane]; row >= 0;
         row = job->sites ? gj_next_copy(walk->index, row) : -1)
        job->labels[row] = label;
}

static gj_status predict(gj_context *ctx, const gj_index *index, const gj_hdbscan_model *model,
                         const gj_items *queries, int64_t *labels)
{
    GJ_REQUIRE(ctx,
               model && model->labels && model->core_distances &&
                   (model->reaches || !model->n_clusters) && model->alpha > 0 && queries &&
                   queries->count <= INT32_MAX && labels,
               "an argument is null or out of range");
    GJ_TRY(gj_check_weighted_k(ctx, index, model->weights, model->min_samples, false));
    /* Sparse distances may list no more neighbours than the fit needed. */
    const bool listed = index->space.metric.kind == GJ_PRECOMPUTED && queries->x.indptr;
    const int64_t wanted = model->min_samples * (listed ? 1 : 2);
    placing job = {model, model->weights ? wanted : GJ_MIN(wanted, index->space.count), labels,
                   gj_are_the_items(index, queries), -1};
    gj_search search;
    GJ_TRY(gj_search_init(ctx, &search, index, job.sites ? NULL : queries));
    GJ_TRY(gj_find_by_weight(ctx, &search, &(gj_nearest_query){job.wanted, -1, place, &job, NULL},
                             model->weights));
    return job.short_row < 0 ? GJ_OK : gj_too_few_neighbors(ctx, job.short_row, model->min_samples);
}

gj_status gj_hdbscan_predict(gj_context *ctx, const gj_index *index, const gj_hdbscan_model *model,
                             const gj_items *queries, int64_t *labels)
{
    return GJ_PUBLIC_CALL(ctx, predict(ctx, index, model, queries, labels));
}
