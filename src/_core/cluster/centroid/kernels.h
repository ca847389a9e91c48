/* The vector loops of k-means, other than distances. */
#ifndef GJ_CENTROID_KERNELS_H
#define GJ_CENTROID_KERNELS_H

#include "simd/tile.h"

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

typedef struct {
    /* `high` and `low` hold cols + 1 sums for each cluster, the last of them its weight. */
    void (*add_rows)(const gj_points *points, const double *weights, const gj_addition *additions,
                     int64_t count, double *high, double *low);

    /* Sets `center` to one cluster's sums over `divisor`, a high and a low part, and returns the
     * squared move. */
    double (*divide)(const double *high, const double *low, const double divisor[2], int64_t cols,
                     double *center);

    /* Loosens the bounds by how far the centres moved. Writes each row's least lower bound, and
     * lists the rows whose upper bound reaches it. */
    int64_t (*loosen)(const gj_bounds *bounds, const float *moves, const float *group_moves,
                      const float *gaps, float *least, int32_t *open);

    /* Lists the rows below `count` with lower <= upper. */
    int64_t (*list_open)(const float *lower, const float *upper, int64_t count, int32_t *open);

    /* Bounds on the roots of squared distances, times `unit`. */
    void (*bracket)(const double *squared, int64_t count, double unit, float *lower, float *upper);
} gj_centroid_kernels;
GJ_DISPATCH(gj_centroid_kernels)

#endif
