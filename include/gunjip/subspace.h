/* The passes over the rows that principal components and Mahalanobis distances are made of.
 *
 * All arrays are the caller's and row-major. Rows may be dense or sparse. A row's result does not
 * depend on the other rows or on the number of threads. */
#ifndef GUNJIP_SUBSPACE_H
#define GUNJIP_SUBSPACE_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

/** The weighted mean, and the scatter about it: the sum of weight * (x - mean)(x - mean)'.
 *
 * Rows are centred before they are multiplied, so an offset costs no accuracy. Products of float32
 * rows are formed in float32 and summed in double. Takes O(rows * cols^2) time.
 *
 * @param weights  Null, or one finite, non-negative number per row, not all zero.
 * @param scatter  Out, cols by cols. */
GJ_API gj_status gj_moments(gj_context *ctx, const gj_matrix *x, const double *weights,
                            double *mean, double *scatter);

/** The map from a row x to (x - origin) * basis. */
typedef struct {
    const double *origin; /**< One per row of `basis`. */
    gj_matrix basis;      /**< Dense, with a row for each column of x. */
} gj_projection;

/** Writes basis.cols values of `type` for each row, each times its entry of `scales` unless that is
 * null. Arithmetic is in float32 if both the rows and `type` are. */
GJ_API gj_status gj_project(gj_context *ctx, const gj_projection *projection, const double *scales,
                            const gj_matrix *x, gj_type type, void *out);

/** For each row, with z its projection: the sum of scales[j] * z[j]^2, plus `residual_scale` times
 * the squared length of x - origin - z * basis'. In double, and without cancellation. */
GJ_API gj_status gj_subspace_distances(gj_context *ctx, const gj_projection *projection,
                                       const double *scales, double residual_scale,
                                       const gj_matrix *x, double *out);

#ifdef __cplusplus
}
#endif
#endif
