/* The reference distance, which decides every near-tie: squared differences summed in double, in
 * one fixed order, with the same bits on every instruction set. */
#ifndef GJ_SIMD_EXACT_H
#define GJ_SIMD_EXACT_H

#include "base/matrix.h"
#include "simd/dispatch.h"

enum {
    GJ_FEW_COLS = 8 /* below this, the squares are summed from first to last */
};

/* Rows, each multiplied by its scale if there are scales. Cosine methods see unit vectors through
 * them, without a copy. */
typedef struct {
    gj_matrix x;
    const double *scales;
} gj_points;

static inline double gj_scale_of(const gj_points *points, int64_t row)
{
    return points->scales ? points->scales[row] : 1;
}

/* Dense vectors to measure against. Sparse rows also need each one's squared length, as two doubles
 * (high, low), so that its part outside a row's columns can be had without cancellation. */
typedef struct {
    double *values;
    double *lengths;
} gj_targets;

typedef struct {
    double (*to_target)(const gj_points *points, int64_t row, gj_targets targets, int64_t target);

    /* out[i] = distance from row first + offsets[i] to target labels[offsets[i]]. Null offsets
     * count from zero, and null labels are all zero. */
    void (*to_labels)(const gj_points *points, int64_t first, const int32_t *offsets, int64_t count,
                      gj_targets targets, const int32_t *labels, double *out);

    /* Each row's nearest target and its distance, for dense, unscaled rows. Outputs need room for a
     * multiple of 16. False if a distance is not below `limit`. */
    bool (*nearest)(const gj_matrix *x, int64_t first, int64_t count, const double *targets,
                    int64_t n_targets, double limit, int32_t *labels, double *distances);

    double (*between)(const double *a, const double *b, int64_t cols);

    /* The squared length of a row. */
    double (*length)(const gj_matrix *x, int64_t row);

    /* An entry of gj_targets.lengths. */
    void (*long_length)(const double *values, int64_t cols, double *length);
} gj_exact_kernels;
GJ_DISPATCH(gj_exact_kernels)

#endif
