/* The distance tile: approximate squared distances from a block of rows to panels of vectors, at
 * the speed of a matrix product, with a proved bound on their error.
 *
 * Both sides are first moved into a frame, which centres them and scales them by a power of two.
 * There, a tile's value v for a row x and a true distance d satisfy
 *
 *     (v - slack) * shrink  <=  d^2  <=  (v + slack) * grow,     slack = frame.slack * |x|^2.
 *
 * Callers discard what those bounds rule out and settle the rest with simd/exact.h. */
#ifndef GJ_SIMD_TILE_H
#define GJ_SIMD_TILE_H

#include "simd/exact.h"

enum {
    GJ_PANEL_BYTES = 64,
    GJ_PANEL = 16,     /* float32 vectors in a panel, on every instruction set */
    GJ_SEGMENT = 256,  /* most slots in one call of `hits` or `store` */
    GJ_MOST_THIN = 8,  /* vectors in a thin frame */
    GJ_DIRECT_COLS = 4 /* up to here, differences are as cheap as products and more accurate */
};

/* The squared length given to a row that the frame cannot hold. It ties with every vector. */
#define GJ_FAR 0x1p120f
/* The squared length of a slot that holds no vector: farther than any row can be. */
#define GJ_EMPTY_SLOT 0x1p126f
/* Covers underflow. */
#define GJ_LEAST_SLACK 0x1p-100f

typedef struct {
    gj_type type; /* of the arithmetic */
    int64_t cols;
    int64_t stride; /* of a block's rows */
    bool sparse, direct;
    /* A few wide vectors would leave most lanes of a panel empty, so they are packed as rows, and
     * columns go in the lanes. Only `pack` and `best_two_of_few` serve such a frame. */
    bool thin;
    double *origin;
    float *origin32; /* null unless float32 rows can be moved in float32 */
    double unit;
    float slack, shrink, grow;
} gj_frame;

/* A window on points, from row `first`. Kernels name its rows by their offset in the window. Sparse
 * rows and those of a thin frame are read in place, and have no `values`. */
typedef struct {
    const gj_frame *frame;
    const gj_points *points;
    int64_t first;
    void *values, *lengths;
} gj_block;

/* Vectors in numbered slots, transposed 64 bytes at a time. */
typedef struct {
    int64_t count;
    void *values, *lengths;
} gj_panels;

/* Listed rows of a block against slots [begin, end). `begin` starts a panel, and `end` ends one or
 * is the panels' count. */
typedef struct {
    const gj_block *block;
    const int32_t *rows;
    int64_t count;
    const gj_panels *panels;
    int64_t begin, end;
} gj_tile;

/* By position in a tile's list of rows: the slot that looks nearest, bounds on its distance (not
 * squared), and a lower bound on the distance to every other slot. */
typedef struct {
    int32_t *slot;
    float *lower, *upper, *second;
} gj_best_two;

typedef struct {
    int32_t row, slot;
    float value; /* from `hits` only */
} gj_hit;

/* How `finish` turns values into output: factor * v, or factor * sqrt(v). */
typedef struct {
    bool root;
    double factor;
    double doubt; /* values up to doubt * |x|^2 have cancelled too much to use */
} gj_finish;

typedef struct {
    /* Moves the listed rows into the block. False if any is GJ_FAR, as non-finite rows are. */
    bool (*load)(const gj_block *block, const int32_t *rows, int64_t count);

    /* Fills one panel with rows order[slot] of `values`; a null order is the identity. */
    void (*pack)(const gj_frame *frame, const double *values, const int32_t *order,
                 const gj_panels *panels, int64_t panel);

    /* Writes a row of `stride` values, a whole number of panels, for each listed row. */
    void (*store)(const gj_tile *tile, void *out, int64_t stride);

    /* Writes stored values to rows `out_stride` apart, and lists the doubtful ones. */
    int64_t (*finish)(const gj_tile *tile, void *stored, int64_t stride, const gj_finish *how,
                      void *out, int64_t out_stride, gj_hit *doubtful);
} gj_typed_tile_kernels;

typedef struct {
    gj_typed_tile_kernels of[2]; /* by the frame's type; the rest are for float32 frames */

    /* Outputs need room for a whole number of panels. */
    void (*best_two)(const gj_tile *tile, const gj_best_two *out);

    /* As `load` and then `best_two` over all slots, in one pass over the rows where they lie. */
    bool (*best_two_of_few)(const gj_tile *tile, const gj_best_two *out);

    /* Lists the pairs whose value is at most limits[row], and returns how many. Each row's slots
     * come in rising order. */
    int64_t (*hits)(const gj_tile *tile, const float *limits, gj_hit *out);
} gj_tile_kernels;
GJ_DISPATCH(gj_tile_kernels)

/* A limit for `hits` that keeps every slot within sqrt(squared), in the frame's unit. */
static inline float gj_hit_limit(const gj_block *block, int64_t row, double squared)
{
    const gj_frame *frame = block->frame;
    double slack = frame->slack * ((const float *)block->lengths)[row] + GJ_LEAST_SLACK;
    double limit = squared * frame->grow + slack;
    return (float)(limit < 2 * GJ_FAR ? limit : 2 * GJ_FAR);
}

#endif
