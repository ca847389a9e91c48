/* Labelling a small sparse batch straight from the clusters' sums, without forming their means. */
#ifndef GJ_CENTROID_SPARSE_STEP_H
#define GJ_CENTROID_SPARSE_STEP_H

#include "cluster/centroid/sums.h"

/* Outputs are as in gj_nearest(). `centers` stand in for clusters without sums. Clears `*trusted`
 * if the dot products cancel too much to go by, as they do far from the origin. */
gj_status gj_label_by_sums(gj_context *ctx, const gj_sums *sums, const double *centers,
                           const gj_dataset *batch, int32_t *labels, double *distances,
                           double *cost, bool *trusted);

#endif
