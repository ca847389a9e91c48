/* The vector loops of k-means, other than distances. */
#ifndef GJ_CENTROID_KERNELS_H
#define GJ_CENTROID_KERNELS_H

#include "simd/tile.h"

/* A cluster's sums are one for each column and then its weight. */
static inline int64_t gj_sums_stride(int64_t cols)
{
    return (cols + 8) & -8;
}

/* Adds weight times a row to one cluster's sums. */
typedef struct {
    int64_t row;
    int32_t cluster;
    int32_t sign;
} gj_addition;

/* The bounds of one block of rows, in the frame's unit. Arrays have room for whole vectors. */
typedef struct {
    int64_t count;
    const int32_t *labels;
    float *upper; /* above the distance to the row's own centre */
    float *lower; /* below the distance to any other centre, in a run of `stride` for each group */
    int64_t groups, stride;
} gj_bounds;

/* What the rows of one cluster need to know of the centres' last move, in the frame's unit. Zeros
 * are valid for all but the first. */
typedef struct {
    float move;      /* above its centre's */
    float gap;       /* below the distance from its centre to any other */
    float near_move; /* above the move of every centre within far_gap */
    float far_gap;
} gj_drift;

typedef struct {
    void (*add_rows)(const gj_points *points, const double *weights, const gj_addition *additions,
                     int64_t count, double *high, double *low);

    /* Sets `center` to one cluster's sums over `divisor`, a high and a low part, and returns the
     * squared move. */
    double (*divide)(const double *high, const double *low, const double divisor[2], int64_t cols,
                     double *center);

    /* Loosens the bounds by how far the centres moved, and lists the rows whose bounds now cross.
     */
    int64_t (*loosen)(const gj_bounds *bounds, const gj_drift *drifts, const float *group_moves,
                      int32_t *open);

    /* Lists the rows below `count` with lower <= upper. */
    int64_t (*list_open)(const float *lower, const float *upper, int64_t count, int32_t *open);
} gj_centroid_kernels;
GJ_DISPATCH(gj_centroid_kernels)

#endif
