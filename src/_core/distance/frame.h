/* Setting up the frame, blocks and panels of the distance tile (simd/tile.h). */
#ifndef GJ_DISTANCE_FRAME_H
#define GJ_DISTANCE_FRAME_H

#include "base/parallel.h"
#include "simd/tile.h"

/* A frame in which to compare `points` with vectors no larger than `largest` in any coordinate. Its
 * origin is a median of some points, which keeps lengths, and so errors, small. */
gj_status gj_frame_init(gj_context *ctx, gj_frame *frame, gj_type type, const gj_points *points,
                        double largest);

/* Makes a float32 frame thin if that suits a search among `count` vectors. */
void gj_frame_thin_for(gj_frame *frame, int64_t count);

/* The median, column by column, of a few of the points. */
gj_status gj_median_point(gj_context *ctx, const gj_points *points, double *origin);

/* Sets the frame's error bounds for sums of `terms` products. */
void gj_frame_bound_errors(gj_frame *frame, int64_t terms);

gj_status gj_block_init(gj_context *ctx, gj_block *block, const gj_frame *frame,
                        const gj_points *points, int64_t capacity);

/* How many rows a block should hold, a multiple of GJ_PANEL, when each row takes `row_ns`. */
int64_t gj_block_rows(const gj_frame *frame, int64_t rows, double row_ns);

/* A rough time for one row against `slots` vectors. */
double gj_tile_ns(const gj_points *points, int64_t slots);

gj_status gj_panels_init(gj_context *ctx, gj_panels *panels, const gj_frame *frame, int64_t count);

/* A copy of the listed points. */
gj_status gj_take_points(gj_context *ctx, const gj_points *points, const int64_t *rows,
                         int64_t count, gj_points *out);

#endif
