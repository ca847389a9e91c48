#include "neighbors/sums.h"

#include "neighbors/nearest.h"

typedef struct {
    const gj_sum_options *options;
    double *nearest, *moments;
    void (*take)(const gj_walk *walk, const gj_batch_sums *sums, void *job);
    void *job;
} sum_job;

static void take_nearest(const gj_walk *walk, int lane, gj_keyed *nearest, int64_t count,
                         void *distances)
{
    ((double *)distances)[walk->queries[lane]] = count ? nearest[0].key : 0;
}

static void sum_batch(gj_walk *walk)
{
    const sum_job *job = walk->job;
    double nearest[GJ_BATCH];
    gj_batch_sums sums;
    sums.options = job->options;
    sums.moments = job->moments +
                   walk->worker * GJ_BATCH * (job->options->rows ? walk->space->formula.cols : 0);
    for (int lane = 0; lane < gj_round_up(walk->count, GJ_PACKET); lane++)
        nearest[lane] = job->nearest && lane < walk->count ? job->nearest[walk->queries[lane]] : 0;
    gj_sum_kernels_for(walk->ctx)->add_up(walk, &sums, nearest);
    job->take(walk, &sums, job->job);
}

gj_status gj_sum_kernel(gj_context *ctx, gj_search *search, const gj_sum_options *options,
                        void (*take)(const gj_walk *walk, const gj_batch_sums *sums, void *job),
                        void *job)
{
    gj_mark mark = gj_here(ctx);
    sum_job own = {options, NULL, NULL, take, job};
    GJ_ALLOC(ctx, own.moments,
             search->workers * GJ_BATCH * (options->rows ? search->space->formula.cols : 0));
    if (!gj_is_bounded(options->kernel)) {
        GJ_ALLOC(ctx, own.nearest, search->count);
        GJ_TRY(gj_find_nearest(
            ctx, search, &(gj_nearest_query){1, options->beyond, take_nearest, own.nearest, NULL}));
    }
    return gj_release(ctx, mark, gj_search_run(ctx, search, sum_batch, &own));
}

gj_status gj_weigh_index(gj_context *ctx, gj_index *index, const double *weights)
{
    const gj_tree *tree = &index->tree;
    if (!index->site_weights) {
        GJ_ALLOC(ctx, index->site_weights, tree->count);
        GJ_ALLOC(ctx, index->node_weights, tree->n_nodes);
    }
    GJ_TRY(gj_add_by_site(ctx, index, weights, index->site_weights));
    for (int32_t number = tree->n_nodes - 1; number >= 0; number--) {
        const gj_node *node = &tree->nodes[number];
        index->node_weights[number] =
            node->children ? gj_sum(index->node_weights + node->children, 2)
                           : gj_sum(index->site_weights + node->begin, node->end - node->begin);
    }
    return GJ_OK;
}

static gj_status set_weights(gj_context *ctx, gj_index *index, const double *weights)
{
    double lightest, heaviest;
    GJ_REQUIRE(ctx, index, "the index is null");
    GJ_TRY(gj_check_weights(ctx, weights, index->space.count, &lightest, &heaviest));
    GJ_REQUIRE(ctx, lightest >= 1e-200 && heaviest <= 1e50, "weights must be from 1e-200 to 1e50");
    return gj_weigh_index(ctx, index, weights);
}

gj_status gj_index_set_weights(gj_context *ctx, gj_index *index, const double *weights)
{
    return GJ_PUBLIC_CALL(ctx, set_weights(ctx, index, weights));
}
