/* Simulated annealing on the k-means cost. Moves of single rows cannot carry a centre across a gap
 * at any temperature that leaves clusters standing, so whole centres are annealed first. */
#include "cluster/search/explorer.h"

/* The temperature of relocations, in mean costs of a cluster, when that of rows is 1. */
static const double CENTER_HEAT = 0.2;

gj_annealing_options gj_annealing_defaults(int64_t n_clusters)
{
    return (gj_annealing_options){gj_kmeans_defaults(n_clusters), 200, 0.6};
}

static gj_status relocate_centers(gj_context *ctx, gj_explorer *e, double temperature,
                                  int64_t n_steps)
{
    double *held, held_cost = e->cost;
    GJ_ALLOC(ctx, held, e->size);
    temperature *= CENTER_HEAT * e->cost / (double)e->lloyd.k;
    for (int64_t step = 0, accepted = true; step < n_steps && e->best_cost > 0; step++) {
        if (accepted) {
            held_cost = e->cost;
            GJ_COPY(held, e->lloyd.centers, e->size);
            GJ_TRY(gj_swaps_price(ctx, &e->swaps, &e->lloyd, &e->rng));
        }
        GJ_COPY(e->trial, held, e->size);
        gj_explorer_relocate(e, e->trial);
        GJ_TRY(gj_explorer_descend(ctx, e, e->trial));
        accepted =
            e->cost - held_cost < gj_allowed_rise(&e->rng, temperature * gj_cooled(step, n_steps));
        GJ_TRY(gj_progress(ctx, "relocating centres", step + 1, n_steps));
    }
    return GJ_OK;
}

static gj_status fit(gj_context *ctx, const gj_matrix *x, const double *weights,
                     const gj_annealing_options *options, double *centers, int32_t *labels,
                     gj_kmeans_summary *summary)
{
    GJ_REQUIRE(ctx, options && centers && labels && summary, "an option or output pointer is null");
    GJ_REQUIRE(ctx,
               options->n_steps >= 1 && options->temperature >= 0 && options->temperature <= 1e6,
               "n_steps=%" PRId64 " must be positive, and temperature=%g from 0 to 1e6",
               options->n_steps, options->temperature);
    gj_explorer e;
    GJ_TRY(gj_explorer_init(ctx, &e, x, weights, &options->kmeans, centers));
    if (e.lloyd.k > 1)
        GJ_TRY(relocate_centers(ctx, &e, options->temperature, options->n_steps));
    /* Heat may lead somewhere worse, so the cold optimum is banked first. */
    GJ_TRY(gj_explorer_move_rows(ctx, &e, 0, 0));
    GJ_TRY(gj_explorer_move_rows(ctx, &e, options->temperature, options->n_steps));
    GJ_TRY(gj_explorer_finish(ctx, &e, labels, summary));
    summary->n_iter = options->n_steps;
    return GJ_OK;
}

gj_status gj_annealing_fit(gj_context *ctx, const gj_matrix *x, const double *weights,
                           const gj_annealing_options *options, double *centers, int32_t *labels,
                           gj_kmeans_summary *summary)
{
    return GJ_PUBLIC_CALL(ctx, fit(ctx, x, weights, options, centers, labels, summary));
}
