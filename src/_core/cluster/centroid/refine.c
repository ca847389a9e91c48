/* Lloyd's algorithm cannot carry a centre from a crowded region to a starved one. A swap can: merge
 * two neighbouring clusters, and spend the freed centre on splitting another (Franti, 2018, has
 * random swaps; Fritzke, 2020, chooses them by error and utility).
 *
 * A merge costs at most its Ward distance and a split gains at least its 2-means gain, so swaps are
 * priced before they are tried. Large data is searched through an importance sample, and only a
 * clear improvement there is carried back. */
#include "cluster/centroid/refine.h"

#include "cluster/centroid/swaps.h"

enum {
    SAMPLE_PER_CLUSTER = 100,
    LEAST_SAMPLE = 2000,
    PATIENCE = 3,
    MOST_ROUNDS = 50,
    TRIAL_ITERATIONS = 20
};

/* An improvement that counts: a quarter of one cluster's cost, or 0.3% if that is less. */
static double clear_gain(const gj_lloyd *lloyd, double cost)
{
    return cost * fmin(0.25 / (double)lloyd->k, 0.003);
}

static gj_status search(gj_context *ctx, gj_lloyd *lloyd, gj_lloyd_limits limits, gj_rng *rng,
                        double *cost, bool *improved)
{
    const int64_t size = lloyd->k * lloyd->cols;
    gj_swaps swaps;
    double *best, *trial;
    GJ_TRY(gj_swaps_init(ctx, &swaps, lloyd));
    GJ_ALLOC(ctx, best, size);
    GJ_ALLOC(ctx, trial, size);
    GJ_COPY(best, lloyd->centers, size);
    GJ_TRY(gj_swaps_price(ctx, &swaps, lloyd, rng));
    limits = (gj_lloyd_limits){GJ_MIN(limits.max_iter, TRIAL_ITERATIONS), limits.tol, NULL};
    bool at_best = true;
    for (int round = 0, failures = 0; round < MOST_ROUNDS && failures < PATIENCE; round++) {
        GJ_TRY(gj_progress(ctx, "refining", round, MOST_ROUNDS));
        GJ_COPY(trial, best, size);
        if (!gj_swaps_apply(&swaps, trial))
            break;
        int64_t n_iter;
        double trial_cost;
        GJ_TRY(gj_lloyd_jump(ctx, lloyd, trial));
        GJ_TRY(gj_lloyd_run(ctx, lloyd, limits, &n_iter));
        GJ_TRY(gj_lloyd_cost(ctx, lloyd, NULL, &trial_cost));
        failures += trial_cost > *cost - clear_gain(lloyd, *cost);
        at_best = trial_cost < *cost * (1 - 0x1p-20);
        if (at_best) {
            *improved = true;
            *cost = trial_cost;
            GJ_COPY(best, lloyd->centers, size);
            if (failures < PATIENCE)
                GJ_TRY(gj_swaps_price(ctx, &swaps, lloyd, rng));
        }
    }
    if (at_best)
        return GJ_OK;
    GJ_TRY(gj_lloyd_jump(ctx, lloyd, best));
    return gj_lloyd_assign(ctx, lloyd);
}

/* Half of the draws follow the cost and half are shared equally among the clusters, so that neither
 * a small cluster nor a far clump inside a large one is missed (Bachem, Lucic and Krause, 2018). */
static gj_status draw_sample(gj_context *ctx, const gj_lloyd *lloyd, gj_rng *rng, int64_t draws,
                             double *mass, double cost, gj_dataset *sample)
{
    const gj_dataset *data = lloyd->data;
    double *weights, *shares;
    int64_t *rows;
    gj_sampler sampler;
    GJ_ALLOC(ctx, shares, lloyd->k);
    for (int64_t c = 0; c < lloyd->k; c++)
        shares[c] = lloyd->sums.of[c].members
                        ? cost / (double)lloyd->k / gj_sums_weight(&lloyd->sums, c)
                        : 0;
    for (int64_t row = 0; row < data->points.x.rows; row++)
        mass[row] += fmin(shares[lloyd->assigner.labels[row]], 1e300);
    GJ_TRY(gj_sampler_init(ctx, &sampler, mass, data->weights, data->points.x.rows));
    GJ_ALLOC(ctx, rows, draws);
    GJ_ALLOC(ctx, weights, draws);
    int64_t count = gj_sampler_thin(&sampler, rng, draws, rows, weights);
    return gj_dataset_subset(ctx, data, rows, weights, count, sample);
}

static gj_status search_sample(gj_context *ctx, gj_lloyd *lloyd, gj_lloyd_limits limits,
                               gj_rng *rng, int64_t draws, double *distances, double cost,
                               bool *improved)
{
    gj_dataset sample;
    gj_lloyd small;
    int64_t n_iter;
    double before, after;
    GJ_TRY(draw_sample(ctx, lloyd, rng, draws, distances, cost, &sample));
    GJ_TRY(gj_lloyd_init(ctx, &small, &sample, lloyd->k, lloyd->data->largest));
    GJ_COPY(small.centers, lloyd->centers, lloyd->k * lloyd->cols);
    GJ_TRY(gj_lloyd_restart(ctx, &small));
    /* Converge first, so that fitting the sample's noise is not taken for a repair. */
    gj_lloyd_limits settle = {GJ_MIN(limits.max_iter, TRIAL_ITERATIONS), limits.tol, NULL};
    GJ_TRY(gj_lloyd_run(ctx, &small, settle, &n_iter));
    GJ_TRY(gj_lloyd_cost(ctx, &small, NULL, &before));
    after = before;
    GJ_TRY(search(ctx, &small, limits, rng, &after, improved));
    *improved = after < before - clear_gain(lloyd, before);
    return *improved ? gj_lloyd_jump(ctx, lloyd, small.centers) : GJ_OK;
}

/* Leaves `lloyd` at a proposal, not yet converged, if there is one. */
static gj_status propose(gj_context *ctx, gj_lloyd *lloyd, gj_lloyd_limits limits, gj_rng *rng,
                         double *cost, bool *improved)
{
    const int64_t rows = lloyd->data->points.x.rows;
    const int64_t draws = GJ_MAX(LEAST_SAMPLE, SAMPLE_PER_CLUSTER * lloyd->k);
    double *distances = NULL;
    if (rows > 4 * draws)
        GJ_ALLOC(ctx, distances, rows);
    GJ_TRY(gj_lloyd_cost(ctx, lloyd, distances, cost));
    /* A swap involves three clusters. */
    if (lloyd->k < 3 || *cost == 0)
        return GJ_OK;
    double searched_cost = *cost;
    return distances ? search_sample(ctx, lloyd, limits, rng, draws, distances, *cost, improved)
                     : search(ctx, lloyd, limits, rng, &searched_cost, improved);
}

gj_status gj_refine(gj_context *ctx, gj_lloyd *lloyd, gj_lloyd_limits limits, gj_rng *rng,
                    double *cost, int64_t *n_iter)
{
    gj_mark mark = gj_here(ctx);
    double *original, new_cost;
    int64_t new_n_iter;
    bool improved = false;
    GJ_ALLOC(ctx, original, lloyd->k * lloyd->cols);
    GJ_COPY(original, lloyd->centers, lloyd->k * lloyd->cols);
    gj_mark searching = gj_here(ctx);
    GJ_TRY(gj_release(ctx, searching, propose(ctx, lloyd, limits, rng, cost, &improved)));
    if (!improved)
        return gj_release(ctx, mark, GJ_OK);

    GJ_TRY(gj_lloyd_run(ctx, lloyd, limits, &new_n_iter));
    GJ_TRY(gj_lloyd_cost(ctx, lloyd, NULL, &new_cost));
    if (new_cost < *cost) {
        *cost = new_cost;
        *n_iter = GJ_MAX(*n_iter, new_n_iter);
    } else {
        GJ_TRY(gj_lloyd_jump(ctx, lloyd, original));
        GJ_TRY(gj_lloyd_assign(ctx, lloyd));
    }
    return gj_release(ctx, mark, GJ_OK);
}
