/* Lower bounds on distances between wide rows, from a few dozen numbers per row.
 *
 * A row's sketch is its projection on orthonormal directions of high variance, and the length of
 * what is left. By Cauchy-Schwarz, two sketches are no farther apart than their rows. They go
 * through the ordinary tile, whose lower bounds then hold for the rows; its upper bounds do not. */
#ifndef GJ_DISTANCE_SKETCH_H
#define GJ_DISTANCE_SKETCH_H

#include "distance/frame.h"

typedef struct {
    const gj_frame *full; /* the float32 frame of the rows */
    gj_frame frame;       /* of the sketches */
    gj_panels basis;
} gj_sketch;

/* Sets `*sketch` to null where sketches would not repay their cost over `pairs` distances. */
gj_status gj_sketch_create(gj_context *ctx, const gj_frame *frame, const gj_points *points,
                           double pairs, gj_sketch **sketch);

/* Fills a block of the sketch's frame, with room for all of `points`. */
gj_status gj_sketch_points(gj_context *ctx, const gj_sketch *sketch, const gj_points *points,
                           const gj_block *sketches);

/* The same for the first rows of a loaded block, whose lengths it spoils. `all_rows` counts up. */
void gj_sketch_block(const gj_sketch *sketch, const gj_tile_kernels *kernels, const gj_block *block,
                     const int32_t *all_rows, int64_t count, gj_block out);

/* Puts row order[slot] of a float32 block in each slot; a null order is the identity. */
void gj_sketch_pack(const gj_block *sketches, const int32_t *order, const gj_panels *panels);

/* The window that starts at row `first` of a dense float32 block. */
static inline gj_block gj_block_from(const gj_block *block, int64_t first)
{
    return (gj_block){block->frame, block->points, block->first + first,
                      (float *)block->values + first * block->frame->stride,
                      (float *)block->lengths + first};
}

#endif
