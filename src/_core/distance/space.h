/* Checked items under a metric, in the form that its kernels read.
 *
 * Many metrics are Euclidean distance between mapped rows: cosine and correlation on unit vectors,
 * Mahalanobis on whitened rows, haversine on points of a sphere. They share all of its fast paths.
 */
#ifndef GJ_DISTANCE_SPACE_H
#define GJ_DISTANCE_SPACE_H

#include <gunjip/distance.h>

#include "distance/dataset.h"
#include "distance/kernels.h"

typedef enum {
    GJ_VECTORS,
    GJ_SPARSE_VECTORS,
    GJ_BITS,
    GJ_STRINGS,
    GJ_SERIES,
    GJ_GIVEN,
    GJ_OPAQUE
} gj_family;

typedef struct {
    gj_metric metric;
    gj_items items;
    gj_family family;
    const gj_distance_kernels *kernels;
    int64_t count;
    int64_t longest; /* sequence, or sparse row */
    double pair_ns;  /* a rough time for one distance */

    gj_points points; /* vectors, once mapped */
    gj_formula formula;
    double largest;       /* under squares, and not for queries: no coordinate is larger */
    const double *origin; /* subtracted before a linear map */
    /* Under cosine, a row of zeros is as far from other rows as a unit vector on an axis of its
     * own, so its coordinates give only a lower bound. */
    bool has_zero_rows;

    double *lengths; /* sparse vectors: the reduced distance to zero; bits: how many are set */
    uint64_t *bits;
    int64_t words;

    int32_t *symbol_of; /* strings: see gj_text_lanes */
    uint32_t last_code;
    int64_t symbols;
} gj_space;

/* `like`, if not null, is the space that these items will be measured against. */
gj_status gj_space_init(gj_context *ctx, gj_space *space, const gj_metric *metric,
                        const gj_items *items, const gj_space *like);

static inline int64_t gj_item_length(const gj_space *space, int64_t item)
{
    return space->items.offsets[item + 1] - space->items.offsets[item];
}

static inline bool gj_is_zero_row(const gj_space *space, int64_t item)
{
    return space->has_zero_rows && space->points.scales[item] == 0;
}

/* Whether a row has no value that Gower's metric can compare. */
bool gj_is_blank_row(const gj_space *space, int64_t item);

/* Turns reduced distances into the metric's, in place. It keeps their order. */
void gj_space_finish(const gj_space *space, double *distances, int64_t count);

/* The largest reduced distance that finishes within `radius`. */
double gj_space_reduce(const gj_space *space, double radius);

#endif
