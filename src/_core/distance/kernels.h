/* Distances with the items of one side in vector lanes, and those of the other one at a time.
 *
 * They are reduced distances, which order items as the metric does; see gj_space_finish(). */
#ifndef GJ_DISTANCE_KERNELS_H
#define GJ_DISTANCE_KERNELS_H

#include <gunjip/distance.h>

#include "base/parallel.h"
#include "simd/exact.h"

enum {
    GJ_PACKET = 8,      /* items held column by column: packet[j * GJ_PACKET + lane] */
    GJ_BATCH = 64,      /* items measured in one call; outputs are out[target * GJ_BATCH + lane] */
    GJ_TEXT_LANES = 32, /* strings compared at once, 16 characters to a word */
    GJ_STRIP_WORDS = 8  /* the most that stay in registers */
};

typedef enum {
    GJ_OP_SQUARES, /* the reference distance */
    GJ_OP_ABSOLUTE,
    GJ_OP_LARGEST,
    GJ_OP_POWER,
    GJ_OP_UNEQUAL,
    GJ_OP_CANBERRA,
    GJ_OP_BRAY_CURTIS,
    GJ_OP_GOWER
} gj_op;

/* More than reordering a sum of doubles, or a vector power, can change a distance by. */
#define GJ_ROUGHNESS 0x1p-40

typedef struct {
    gj_op op;
    int64_t cols;
    double p;
    const double *weights; /* for the last op and GJ_OP_UNEQUAL, where they are never null */
} gj_formula;

/* Sparse rows, as a dense table of only the columns that they use. */
typedef struct {
    int32_t *slot_of_column; /* zero for an unused one */
    double *table;           /* GJ_BATCH values per slot */
} gj_sparse_lanes;

/* Strings are cut into strips of `words` words, each of GJ_TEXT_LANES lanes. A strip deals its
 * characters out among its words: number r is bit r / words of word r % words. */
typedef struct {
    const int32_t *symbol_of; /* by code point, up to `last`; zero for one that no lane has */
    uint32_t last;
    int64_t symbols, strips, words, shortest, longest;
    uint16_t *matches; /* by strip, then by symbol */
    uint16_t *live;    /* by strip, the bits inside the string */
    uint16_t *borders; /* room for two words for each 16 characters of a target */
} gj_text_lanes;

typedef struct {
    int64_t channels, longest, band;
    const double *steps; /* a packet for each time step */
    double lengths[GJ_PACKET];
    double *costs; /* room for longest + 1 packets of one column */
} gj_series_lanes;

typedef struct {
    const uint64_t *bits;
    const double *lengths; /* how many are set */
    int count;
} gj_bit_rows;

typedef struct {
    void (*vectors)(const gj_formula *formula, const double *packet, const double *const *targets,
                    int64_t count, double *out);
    /* What shared columns take off the two rows' summed lengths, under squares or absolute gaps. */
    void (*sparse_overlaps)(const gj_sparse_lanes *lanes, gj_op op, gj_row target, gj_type type,
                            double scale, double *out);
    void (*compare_bits)(gj_metric_kind kind, int64_t cols, gj_bit_rows rows,
                         const uint64_t *target, double length, double *out);
    /* If the watch gives up, these two write zeros. */
    void (*edits)(const gj_text_lanes *lanes, const uint32_t *target, int64_t length,
                  gj_watch *watch, double *out);
    void (*warp)(const gj_series_lanes *lanes, const gj_matrix *target, gj_watch *watch,
                 double *out);
    void (*roots)(double *values, int64_t count);
} gj_distance_kernels;
GJ_DISPATCH(gj_distance_kernels)

#endif
