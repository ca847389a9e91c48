/* A projection laid out for the product kernels, and one block's way through it. */
#ifndef GJ_OUTLIER_PROJECTION_H
#define GJ_OUTLIER_PROJECTION_H

#include <gunjip/subspace.h>

#include "linalg/product.h"

enum {
    GJ_PROJECTED_ROWS = 48
};

/* Strides are padded, and the padding is zero. */
typedef struct {
    const gj_product_kernels *kernels;
    gj_type type;
    int64_t cols, width, stride, width_stride;
    const double *origin;
    void *basis;
    double *scales;
} gj_projector;

/* Leaves the basis and the scales zero. */
gj_status gj_projector_init(gj_context *ctx, gj_projector *projector, gj_type type, int64_t cols,
                            int64_t width);

/* The doubles of scratch that one block takes: its centred rows, and then their projections. */
static inline int64_t gj_projector_scratch(const gj_projector *projector)
{
    return GJ_PROJECTED_ROWS * (projector->stride + projector->width_stride);
}

/* Writes the scaled squared lengths of a window's projections, in double. False on a bad value. */
bool gj_projected_lengths(const gj_projector *projector, gj_window window, double *scratch,
                          double *out);

#endif
