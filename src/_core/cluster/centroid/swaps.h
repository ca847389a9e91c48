/* What merging each cluster with a neighbour would cost, and what splitting it would gain. */
#ifndef GJ_CENTROID_SWAPS_H
#define GJ_CENTROID_SWAPS_H

#include "base/random.h"
#include "base/sort.h"
#include "cluster/centroid/lloyd.h"

typedef struct {
    int64_t k, cols;
    bool directions;
    gj_keyed *merges; /* cheapest first; the key is the cost */
    gj_keyed *splits; /* richest first; the key is minus the gain */
    int32_t *partners;
    double *weights;
    double *halves; /* two centres for each cluster */
    bool *busy, *tried_merge, *tried_split;
    bool tried_sure_swaps;
} gj_swaps;

gj_status gj_swaps_init(gj_context *ctx, gj_swaps *swaps, const gj_lloyd *lloyd);

/* Prices the present clusters of `lloyd`. */
gj_status gj_swaps_price(gj_context *ctx, gj_swaps *swaps, const gj_lloyd *lloyd, gj_rng *rng);

/* Edits a copy of the priced centres: by all swaps that are sure to gain, and on later calls or if
 * there are none, by the next most promising one. False when no swap is worth trying. */
bool gj_swaps_apply(gj_swaps *swaps, double *centers);

#endif
