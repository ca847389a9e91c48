/* Pricing swaps, with the candidates in vector lanes.
 *
 * If a candidate at distance d replaces a medoid, a member's cost changes by min(d - first, 0) and,
 * if that medoid is its own, also by clamp(d, first, second) - first. The second part is held as
 * clamp(d, first, second) - second, which is zero for most pairs; the rest of it is the same for
 * every candidate, and is the medoid's removal loss. */
#ifndef GJ_MEDOID_KERNELS_H
#define GJ_MEDOID_KERNELS_H

#include "cluster/medoid/source.h"

/* What stands for `second` in the part that all candidates share. */
static inline double gj_fallback(gj_standing standing)
{
    return standing.second < INFINITY ? standing.second : standing.first;
}

typedef struct {
    /* Squared distances from up to GJ_BATCH_TARGETS rows to a full batch, as gj_batch_measure()
     * gives them but for rounding, and sooner. */
    void (*squares)(const gj_batch *batch, const int32_t *items, int count, double *out);

    /* Adds `count` members to prices[(1 + label) * GJ_BATCH + lane], and their changes under any
     * swap to prices[lane]. With `roots`, the distances are squared. */
    void (*add_members)(const double *distances, bool roots, const gj_standing *standings,
                        const double *weights, int count, double *prices);

    /* Each lane's least sum of a price and a removal loss, among `k` labels. */
    void (*cheapest)(const double *prices, const double *losses, int64_t k, double *least);
} gj_medoid_kernels;
GJ_DISPATCH(gj_medoid_kernels)

#endif
