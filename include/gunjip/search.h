/* Global search on the k-means cost, for those who will pay time for a better optimum.
 *
 * Rows are dense. All else is as in gj_kmeans_fit(), and gj_kmeans_predict() takes the centres. Of
 * the `kmeans` options, the metric must be Euclidean, `n_init` is not used, and `init` and `refine`
 * make the first solution. The result never costs more than that one. summary->n_iter counts the
 * steps or generations. */
#ifndef GUNJIP_SEARCH_H
#define GUNJIP_SEARCH_H

#include "kmeans.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    gj_kmeans_options kmeans;
    int64_t n_steps;    /**< Temperatures in each of the two stages. */
    double temperature; /**< The first; at 1, a row's typical rise in cost is its mean cost. */
} gj_annealing_options;

/** 200 steps from a temperature of 0.6. */
GJ_API gj_annealing_options gj_annealing_defaults(int64_t n_clusters);

/** Simulated annealing, first over relocations of whole centres and then over moves of single rows
 * (Selim and Alsultan, 1991). A step costs about ten of Lloyd's iterations. Rows move on one
 * thread. */
GJ_API gj_status gj_annealing_fit(gj_context *ctx, const gj_matrix *x, const double *weights,
                                  const gj_annealing_options *options, double *centers,
                                  int32_t *labels, gj_kmeans_summary *summary);

typedef struct {
    gj_kmeans_options kmeans;
    int64_t population; /**< At least 2. */
    int64_t
        generations; /**< At most; each breeds as many children as there are in the population. */
    double mutation; /**< The chance that a child has a centre relocated. */
} gj_genetic_options;

/** A population of 8, up to 6 generations, and mutation 0.3. */
GJ_API gj_genetic_options gj_genetic_defaults(int64_t n_clusters);

/** A genetic search whose crossover pools two parents' clusters and merges them by Ward's criterion
 * (Franti, 2000). Each child is improved by Lloyd's iterations. Ends early after a generation in
 * which no child survives. Extra memory is 8 bytes a row for each of the population. */
GJ_API gj_status gj_genetic_fit(gj_context *ctx, const gj_matrix *x, const double *weights,
                                const gj_genetic_options *options, double *centers, int32_t *labels,
                                gj_kmeans_summary *summary);

#ifdef __cplusplus
}
#endif
#endif
