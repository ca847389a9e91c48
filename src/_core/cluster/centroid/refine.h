/* Repairing the misplaced centres of a converged k-means. */
#ifndef GJ_CENTROID_REFINE_H
#define GJ_CENTROID_REFINE_H

#include "base/random.h"
#include "cluster/centroid/lloyd.h"

/* Moves `lloyd`, which has run for `*n_iter` iterations, to a cheaper solution if one turns up, and
 * gives its cost. `*n_iter` becomes the length of the longest run. */
gj_status gj_refine(gj_context *ctx, gj_lloyd *lloyd, gj_lloyd_limits limits, gj_rng *rng,
                    double *cost, int64_t *n_iter);

#endif
