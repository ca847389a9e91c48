/* Matrix products on a register tile, and the centring that feeds them.
 *
 * Each entry is summed from the first term to the last, so a row's result does not depend on the
 * rows beside it. */
#ifndef GJ_LINALG_PRODUCT_H
#define GJ_LINALG_PRODUCT_H

#include "base/matrix.h"
#include "simd/dispatch.h"

typedef struct {
    uintptr_t begin, end;
} gj_span;

/* A (rows by depth, at any strides) with B (depth by cols). The rows of B and of the output must
 * have room for gj_padded(cols) values. */
typedef struct {
    int64_t rows, cols, depth;
    const void *a;
    int64_t a_stride, a_step;
    const void *b;
    int64_t b_stride;
    void *out;
    int64_t out_stride;
    gj_span ahead; /* fetched into the cache meanwhile */
} gj_product;

/* The memory of up to `count` rows from `first`, if they are dense and lie close together. */
static inline gj_span gj_span_of_rows(const gj_matrix *x, int64_t first, int64_t count)
{
    count = GJ_MIN(count, x->rows - first);
    if (x->indptr || count <= 0 || x->stride > 2 * x->cols)
        return (gj_span){0, 0};
    const uintptr_t begin = (uintptr_t)gj_row_of(x, first).values;
    return (gj_span){begin, begin + (uintptr_t)(count * x->stride) * gj_type_size(x->type)};
}

static inline int64_t gj_padded(int64_t cols, gj_type type)
{
    return gj_round_up(cols, 64 / (int64_t)gj_type_size(type));
}

enum {
    GJ_SHORT_COLS = 4, /* up to here, a row would spend its time on a vector's padding */
    GJ_LONG_COLS = 16  /* from here, a row fills any vector */
};

/* Columns [begin, end) of rows first, first + 1, ... of `x`, or of rows list[first], ... */
typedef struct {
    const gj_matrix *x;
    const int64_t *list;
    int64_t first, count, begin, end;
    const double *origin;
    const double *weights; /* if not null, each row is multiplied by the root of its weight */
    double *sums;          /* if not null, gains the weighted differences from the origin */
} gj_window;

typedef struct {
    /* Writes the window less its origin, and zeros up to `stride`. False if a value is not finite
     * or is too large. */
    bool (*center)(const gj_window *window, void *out, int64_t stride);
    void (*multiply)(const gj_product *product);
    /* Adds the product to an output of doubles; with `upper`, may skip what is left of the
     * diagonal. */
    void (*accumulate)(const gj_product *product, bool upper);
    /* Centres long, dense rows of this type and projects them on a short basis, in one pass with
     * columns in the lanes. `axes` has a row for the origin, one for what rounding it lost, and one
     * for each axis. False as for `center`. */
    bool (*project_on_few)(const gj_matrix *x, const void *axes, int width, void *out,
                           int64_t stride);
} gj_typed_product_kernels;

typedef struct {
    gj_typed_product_kernels of[2]; /* by the type of the arithmetic */
    /* As `multiply` in double, with (a - b)^2 in the place of a * b. */
    void (*squared_distances)(const gj_product *product);
    /* Adds the upper triangle of a window's products to `scatter`, and adds to its sums, for whole
     * rows that are short, dense, unlisted and unweighted. False as for `center`. */
    bool (*scatter_short)(const gj_window *window, double *scatter, int64_t stride);
    /* For one row, dense or sparse: out = row * B, of which the rows are `stride` apart. */
    void (*sparse_multiply)(gj_row row, gj_type type, const double *b, int64_t stride, double *out);
    /* out[i] += the sum of scales[j] * values[i][j]^2, over whole padded rows. */
    void (*add_squares)(const double *values, int64_t rows, int64_t stride, const double *scales,
                        double *out);
    /* Of one or more values, none NaN. */
    double (*least)(const double *values, int64_t count);
} gj_product_kernels;
GJ_DISPATCH(gj_product_kernels)

#endif
