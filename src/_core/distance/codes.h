/* Lower bounds on distances between wide rows, from a byte per column.
 *
 * A code is a row of a float32 frame, clamped to a box and rounded to a grid. Clamping brings no
 * two rows farther apart, and how far rounding moved each one is kept. Codes are far tighter than
 * sketches, and small enough to stay in the cache where the rows are not. */
#ifndef GJ_DISTANCE_CODES_H
#define GJ_DISTANCE_CODES_H

#include "distance/frame.h"

/* A code is `stride` bytes, of which the last four are its rounding, as a float in steps. */
typedef struct {
    int64_t cols, stride;
    float *corner, scale; /* of the box, and the steps in the frame's unit */
    double steps;         /* in the rows' unit */
} gj_coder;

/* Fits the box around a sample of `points`. */
gj_status gj_coder_init(gj_context *ctx, gj_coder *coder, const gj_frame *frame,
                        const gj_points *points);

typedef struct {
    void (*encode)(const gj_coder *coder, const gj_block *block, int64_t row, uint8_t *code);
    /* Whether two rows are surely at a squared distance above `limit`. */
    bool (*beyond)(const gj_coder *coder, const uint8_t *a, const uint8_t *b, double limit);
} gj_code_kernels;
GJ_DISPATCH(gj_code_kernels)

#endif
