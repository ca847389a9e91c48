/* A set of dense vectors held twice: in double for exact distances, and in panels for the tile. */
#ifndef GJ_DISTANCE_CENTERS_H
#define GJ_DISTANCE_CENTERS_H

#include "distance/frame.h"

typedef struct {
    const gj_points *points; /* the rows that will be measured against them */
    const gj_frame *frame;   /* null when only exact distances are wanted */
    const gj_exact_kernels *exact;
    const gj_tile_kernels *tile;
    int64_t count;
    gj_targets targets;
    gj_panels panels;
    const int32_t *order; /* the centre in each slot; null for the identity */
} gj_centers;

/* Borrows `values`, which need hold nothing until gj_centers_refresh(). */
gj_status gj_centers_init(gj_context *ctx, gj_centers *centers, double *values, int64_t count,
                          const gj_points *points, const gj_frame *frame);

/* Catches up with new values, of the centres flagged in `changed` or, if it is null, of all. */
gj_status gj_centers_refresh(gj_context *ctx, gj_centers *centers, const bool *changed);

/* Both steps, in a new frame, or in none if there are too few rows to repay packing. The frame may
 * be thin if it is `only_for_nearest`. */
gj_status gj_centers_around(gj_context *ctx, gj_centers *centers, gj_type type,
                            bool only_for_nearest, double *values, int64_t count,
                            const gj_points *points);

static inline double *gj_center(const gj_centers *centers, int64_t center)
{
    return centers->targets.values + center * centers->points->x.cols;
}

static inline int32_t gj_center_in(const gj_centers *centers, int64_t slot)
{
    return centers->order ? centers->order[slot] : (int32_t)slot;
}

static inline double gj_exact_distance(const gj_centers *centers, int64_t row, int64_t center)
{
    return centers->exact->to_target(centers->points, row, centers->targets, center);
}

/* Each row's squared distance to the centre it is labelled with, or to the first if `labels` is
 * null, and their weighted sum. `weights` and `distances` may be null. */
gj_status gj_labelled_cost(gj_context *ctx, const gj_centers *centers, const int32_t *labels,
                           const double *weights, double *distances, double *cost);

/* The same for `count` rows from `first`, on one thread. Only `labels` is indexed from `first`. */
double gj_cost_of_rows(const gj_centers *centers, int64_t first, int64_t count,
                       const int32_t *labels, const double *weights, double *distances);

double gj_largest_magnitude(const double *values, int64_t count);

#endif
