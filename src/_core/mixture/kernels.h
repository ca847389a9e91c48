/* The vector code of the pass. */
#ifndef GJ_MIXTURE_KERNELS_H
#define GJ_MIXTURE_KERNELS_H

#include "mixture/pass.h"
#include "simd/dispatch.h"

enum {
    GJ_ROW_GROUP = 32 /* a block's capacity is a multiple */
};

/* A responsibility below this adds nothing to the moments. */
#define GJ_NEGLIGIBLE 0x1p-80

/* A model as mixture/wide.h reads it. Diagonal and spherical ones have padded rows of `type`. */
typedef struct {
    const gj_context *ctx;
    const gj_mixture *model;
    gj_type type;
    int64_t stride;
    const void *means, *scales;
    double *zeros;
} gj_wide_model;

/* One worker's complete rows, held by rows and, unless they are wide, by columns. */
typedef struct {
    const gj_pass *pass;
    int64_t count, capacity;
    /* Of a row and of a column. Long ones are an odd number of cache lines, so as not to share the
     * cache's sets. */
    int64_t stride, pitch;
    int64_t *numbers; /* in x */
    double *rows, *columns, *weights;
    double *table; /* a column for each component: log densities, then weighted responsibilities */
    double *whitened;      /* tied: the columns, and after them the means, times the factor */
    const double *centers; /* tied: those means */
    double *gaps, *weighted_gaps;
    int32_t *active;
    bool suspect;
    const gj_wide_model *wide; /* null unless the rows are measured that way */
    void *moved, *band, *products;
} gj_row_block;

/* For rows with missing cells, components go in the lanes: value `entry` of component c is at
 * entry * width + c. */
typedef struct {
    int64_t width;
    double *offsets, *means, *factors, *precisions;
} gj_lane_model;

typedef struct {
    const gj_pass *pass;
    const gj_lane_model *model;
    int32_t *missing;
    double *gaps, *roots, *inverse, *densities;
    double *moments; /* masses, sums, then scatter, in the lanes' layout */
} gj_incomplete;

typedef struct {
    /* Takes the complete rows of [begin, end), and lists the others. Returns how many those are. */
    int64_t (*load)(gj_row_block *block, int64_t begin, int64_t end, int64_t *incomplete);
    /* Fills the table from the model, writes the outputs, and adds to `totals`. */
    void (*expect)(gj_row_block *block, double *totals);
    void (*accumulate)(gj_row_block *block, const gj_moments *moments);
} gj_mixture_kernels;
GJ_DISPATCH(gj_mixture_kernels)

typedef struct {
    /* Fills the table with the squared gaps of padded rows, scaled unless the model is spherical.
     */
    void (*measure)(const gj_row_block *block, const void *rows, int64_t stride);
    /* Adds the squared length of each padded row. */
    void (*add_lengths)(const void *values, gj_type type, int64_t rows, int64_t cols, double *out);
} gj_wide_kernels;
GJ_DISPATCH(gj_wide_kernels)

typedef struct {
    /* All three steps for one row. */
    void (*take)(const gj_incomplete *scratch, int64_t row, double *totals);
} gj_incomplete_kernels;
GJ_DISPATCH(gj_incomplete_kernels)

#endif
