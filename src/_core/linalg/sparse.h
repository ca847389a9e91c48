/* A sparse matrix times a block of vectors. */
#ifndef GJ_LINALG_SPARSE_H
#define GJ_LINALG_SPARSE_H

#include "base/parallel.h"
#include "simd/dispatch.h"

/* y = factor * (a x - shift * x) - (y if `subtracts`), on row-major blocks of a multiple of 8
 * columns. */
typedef struct {
    const gj_matrix *a;
    const double *x;
    double *y;
    int64_t width;
    double factor, shift;
    bool subtracts;
} gj_block_product;

typedef struct {
    void (*multiply_rows)(void *product, gj_chunk rows);
} gj_sparse_kernels;
GJ_DISPATCH(gj_sparse_kernels)

#endif
