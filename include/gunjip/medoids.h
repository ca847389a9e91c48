/* k-medoids under any metric. To place new items, search an index of the medoids for the nearest;
 * for Euclidean rows, gj_kmeans_predict() on the medoids gives the same labels. */
#ifndef GUNJIP_MEDOIDS_H
#define GUNJIP_MEDOIDS_H

#include "distance.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    GJ_MEDOIDS_PLUSPLUS, /**< Each drawn in proportion to its distance from those before. */
    GJ_MEDOIDS_RANDOM,
    GJ_MEDOIDS_BUILD, /**< Each the best addition, as in PAM; a pass over all pairs for each. */
    GJ_MEDOIDS_GIVEN  /**< Those in `medoids`. */
} gj_medoids_init;

typedef struct {
    int64_t n_clusters;
    gj_medoids_init init;
    int64_t max_iter; /**< Passes over the candidates; 0 keeps the start. */
    /** 0 to search all the items. Otherwise `n_draws` samples of this size are searched, each
     * holding the best medoids so far, and judged on all the items. */
    int64_t sample_size, n_draws;
    uint64_t seed;
} gj_medoids_options;

/** All the items, from a GJ_MEDOIDS_PLUSPLUS start, for up to 300 passes; 5 draws. */
GJ_API gj_medoids_options gj_medoids_defaults(int64_t n_clusters);

typedef struct {
    double cost; /**< The weighted sum of distances to the nearest medoid. */
    int64_t n_iter, n_swaps;
} gj_medoids_summary;

/** FasterPAM (Schubert and Rousseeuw, 2021): takes each item in turn, and swaps it for the medoid
 * whose loss it best makes up, until no swap lowers the cost. Sampling is their FasterCLARA.
 *
 * A pass measures all pairs of the items searched. Memory is linear, but for a table of those
 * distances, which is kept if they are dear and it fits in 2 GB and in the machine. Precomputed
 * distances must be dense, and are read in place with a medoid's in its column.
 *
 * @param weights  Null, or finite and not negative. An item of no weight is not chosen while
 *                 others are left.
 * @param medoids  In for GJ_MEDOIDS_GIVEN, and out: n_clusters distinct items.
 * @param labels   Out, each item's nearest medoid; ties go to the lowest label. */
GJ_API gj_status gj_medoids_fit(gj_context *ctx, const gj_metric *metric, const gj_items *items,
                                const double *weights, const gj_medoids_options *options,
                                int64_t *medoids, int32_t *labels, gj_medoids_summary *summary);

#ifdef __cplusplus
}
#endif
#endif
