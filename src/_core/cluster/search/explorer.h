/* What the global searches share: a present solution, the best so far, and ways to move. */
#ifndef GJ_SEARCH_EXPLORER_H
#define GJ_SEARCH_EXPLORER_H

#include <gunjip/search.h>

#include "cluster/centroid/swaps.h"

typedef struct {
    gj_dataset data;
    gj_kmeans_options options;
    gj_lloyd lloyd; /* the present solution */
    double cost;
    double *distances; /* squared, of the rows to the present centres */
    gj_swaps swaps;
    double *best, best_cost;
    double *trial; /* room for a set of centres */
    int64_t size;  /* of one */
    gj_rng rng;
} gj_explorer;

/* Checks the arguments, and makes the first solution. `best` is the caller's output. */
gj_status gj_explorer_init(gj_context *ctx, gj_explorer *explorer, const gj_matrix *x,
                           const double *weights, const gj_kmeans_options *options, double *best);

/* Makes the present solution the local optimum that Lloyd's iterations reach from `centers`. */
gj_status gj_explorer_descend(gj_context *ctx, gj_explorer *explorer, const double *centers);

/* The same from a new k-means++ start. */
gj_status gj_explorer_restart(gj_context *ctx, gj_explorer *explorer, int64_t attempt);

/* Edits the centres that `swaps` has priced: a cluster that is cheap to lose gives its centre to
 * one that is worth splitting. Both are drawn, by rank. Needs two clusters. */
void gj_explorer_relocate(gj_explorer *explorer, double *centers);

/* Moves single rows of the best solution, at `n_steps` falling temperatures and then at zero. */
gj_status gj_explorer_move_rows(gj_context *ctx, gj_explorer *explorer, double temperature,
                                int64_t n_steps);

/* Converges from the best solution, and writes it as gj_kmeans_fit() would. */
gj_status gj_explorer_finish(gj_context *ctx, gj_explorer *explorer, int32_t *labels,
                             gj_kmeans_summary *summary);

/* Whether `cost` is lower by more than rounding, which one partition under two numberings is not.
 */
static inline bool gj_is_cheaper(double cost, double other)
{
    return cost < other * (1 - 0x1p-36);
}

/* The share of the first temperature that is left at a step. */
static inline double gj_cooled(int64_t step, int64_t n_steps)
{
    return pow(0.03, (double)step / (double)n_steps);
}

/* The greatest rise that Metropolis's rule accepts on this draw. */
static inline double gj_allowed_rise(gj_rng *rng, double temperature)
{
    return -temperature * log(1 - gj_random_uniform(rng));
}

#endif
