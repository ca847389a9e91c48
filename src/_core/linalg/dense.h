/* Small dense matrices, square and row-major. */
#ifndef GJ_LINALG_DENSE_H
#define GJ_LINALG_DENSE_H

#include "base/matrix.h"
#include "simd/dispatch.h"

typedef struct {
    /* Reads the lower triangle of `a` and writes upper triangular U such that U U' is its inverse.
     * `lower` gets the Cholesky factor. False unless `a` is positive definite beyond its rounding.
     */
    bool (*inverse_factor)(const double *a, int64_t n, double *lower, double *upper);
    /* Writes row * U, for upper triangular U of either type, and returns its squared length. */
    double (*whitened_length)(const double *row, const void *upper, gj_type type, int64_t n,
                              double *out);
    double (*dot)(const double *a, const double *b, int64_t count);
} gj_dense_kernels;
GJ_DISPATCH(gj_dense_kernels)

/* The inverse of U U', for upper triangular U. `scratch` is as large. */
void gj_invert_factored(const gj_dense_kernels *kernels, const double *upper, int64_t n,
                        double *scratch, double *inverse);

#endif
