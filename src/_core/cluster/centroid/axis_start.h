/* A start for a bisection, from the best cut across the rows' main axis. */
#ifndef GJ_CENTROID_AXIS_START_H
#define GJ_CENTROID_AXIS_START_H

#include "base/random.h"
#include "distance/dataset.h"

/* Writes two centres, which may be equal. Only a sample of the rows is read. */
gj_status gj_start_along_axis(gj_context *ctx, const gj_dataset *data, gj_rng rng, double *centers);

#endif
