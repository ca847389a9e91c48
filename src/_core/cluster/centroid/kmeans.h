/* What full and mini-batch k-means share. */
#ifndef GJ_CENTROID_KMEANS_H
#define GJ_CENTROID_KMEANS_H

#include <gunjip/kmeans.h>

#include "base/random.h"
#include "cluster/centroid/lloyd.h"

gj_status gj_kmeans_check(gj_context *ctx, const gj_kmeans_options *options, int64_t rows,
                          int64_t cols);

/* Writes one of the given starts. */
gj_status gj_take_start(gj_context *ctx, const gj_kmeans_options *options, int64_t attempt,
                        int64_t cols, double *centers);

/* Writes start number `attempt` for a surveyed dataset. */
gj_status gj_kmeans_start(gj_context *ctx, const gj_dataset *data, const gj_kmeans_options *options,
                          int64_t attempt, double *centers);

/* The fit of a surveyed dataset. `labels` may be null, and then the centres are not rounded. */
gj_status gj_kmeans_solve(gj_context *ctx, const gj_dataset *data, const gj_kmeans_options *options,
                          double *centers, int32_t *labels, gj_kmeans_summary *summary);

/* Scales each centre to unit length. False if one has none. */
bool gj_normalize_centers(const gj_context *ctx, double *centers, int64_t k, int64_t cols);

/* Rounds the centres as a model of that type holds them, and writes them as its predict sees them.
 */
void gj_round_centers(const gj_context *ctx, const gj_lloyd *lloyd, gj_type type, double *centers,
                      double *seen);

/* Gives label 0 to the rows that have no direction, and returns their weight. */
double gj_label_zero_rows(const gj_points *points, const double *weights, int32_t *labels);

#endif
