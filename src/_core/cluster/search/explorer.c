#include "cluster/search/explorer.h"

#include "cluster/centroid/kmeans.h"
#include "cluster/centroid/refine.h"

static gj_lloyd_limits limits_of(const gj_explorer *e)
{
    return (gj_lloyd_limits){e->options.max_iter, e->options.tol, NULL};
}

static gj_status take_stock(gj_context *ctx, gj_explorer *e)
{
    GJ_TRY(gj_lloyd_cost(ctx, &e->lloyd, e->distances, &e->cost));
    if (gj_is_cheaper(e->cost, e->best_cost)) {
        e->best_cost = e->cost;
        GJ_COPY(e->best, e->lloyd.centers, e->size);
    }
    return GJ_OK;
}

static gj_status start(gj_context *ctx, gj_explorer *e, const gj_kmeans_options *options,
                       int64_t attempt)
{
    int64_t n_iter;
    GJ_TRY(gj_kmeans_start(ctx, &e->data, options, attempt, e->lloyd.centers));
    GJ_TRY(gj_lloyd_restart(ctx, &e->lloyd));
    GJ_TRY(gj_lloyd_run(ctx, &e->lloyd, limits_of(e), &n_iter));
    if (options->refine)
        GJ_TRY(gj_refine(ctx, &e->lloyd, limits_of(e), &e->rng, &e->cost, &n_iter));
    return take_stock(ctx, e);
}

gj_status gj_explorer_init(gj_context *ctx, gj_explorer *e, const gj_matrix *x,
                           const double *weights, const gj_kmeans_options *options, double *best)
{
    *e = (gj_explorer){.options = *options,
                       .best = best,
                       .best_cost = INFINITY,
                       .rng = gj_rng_stream(options->seed, UINT64_MAX)};
    e->options.n_init = 1;
    GJ_TRY(gj_dataset_init(ctx, &e->data, x, weights, false));
    GJ_REQUIRE(ctx, !x->indptr && options->metric == GJ_KMEANS_EUCLIDEAN,
               "the search takes neither sparse rows nor the cosine metric");
    GJ_TRY(gj_dataset_survey(ctx, &e->data));
    GJ_TRY(gj_kmeans_check(ctx, &e->options, x->rows, x->cols));
    e->size = options->n_clusters * x->cols;
    const bool given = options->init == GJ_INIT_GIVEN;
    GJ_TRY(gj_lloyd_init(ctx, &e->lloyd, &e->data, options->n_clusters,
                         given ? gj_largest_magnitude(options->starts, e->size) : 0));
    GJ_TRY(gj_swaps_init(ctx, &e->swaps, &e->lloyd));
    GJ_ALLOC(ctx, e->distances, x->rows);
    GJ_ALLOC(ctx, e->trial, e->size);
    return start(ctx, e, &e->options, 0);
}

gj_status gj_explorer_restart(gj_context *ctx, gj_explorer *e, int64_t attempt)
{
    gj_kmeans_options plain = e->options;
    plain.init = GJ_INIT_PLUSPLUS;
    plain.refine = false;
    return start(ctx, e, &plain, attempt);
}

gj_status gj_explorer_descend(gj_context *ctx, gj_explorer *e, const double *centers)
{
    int64_t n_iter;
    GJ_TRY(gj_lloyd_jump(ctx, &e->lloyd, centers));
    GJ_TRY(gj_lloyd_run(ctx, &e->lloyd, limits_of(e), &n_iter));
    return take_stock(ctx, e);
}

/* Half of the draws fall in the first eighth. */
static int64_t draw_rank(gj_rng *rng, int64_t count)
{
    const double u = gj_random_uniform(rng);
    return (int64_t)(u * u * u * (double)count);
}

void gj_explorer_relocate(gj_explorer *e, double *centers)
{
    const gj_swaps *swaps = &e->swaps;
    const int64_t cols = swaps->cols, split = swaps->splits[draw_rank(&e->rng, swaps->k)].index;
    const int64_t rank = draw_rank(&e->rng, swaps->k - 1);
    const int64_t freed = swaps->merges[swaps->merges[rank].index == split ? rank + 1 : rank].index;
    GJ_COPY(centers + freed * cols, swaps->halves + 2 * split * cols, cols);
    GJ_COPY(centers + split * cols, swaps->halves + (2 * split + 1) * cols, cols);
}

gj_status gj_explorer_finish(gj_context *ctx, gj_explorer *e, int32_t *labels,
                             gj_kmeans_summary *summary)
{
    gj_kmeans_options last = e->options;
    GJ_COPY(e->trial, e->best, e->size);
    last.init = GJ_INIT_GIVEN;
    last.starts = e->trial;
    last.tol = 0;
    last.refine = false;
    GJ_TRY(gj_kmeans_solve(ctx, &e->data, &last, e->best, labels, summary));
    summary->inertia *= e->data.weight_unit;
    return GJ_OK;
}
