/* An isolation forest laid out for scoring. */
#ifndef GJ_OUTLIER_FOREST_H
#define GJ_OUTLIER_FOREST_H

#include <gunjip/outlier.h>

#include "base/matrix.h"

enum {
    GJ_FOREST_LANES = 8 /* rows, or trees, that are walked together */
};

/* A row is held as two keys for each column that the trees test. Keys are integers in the order of
 * the values. A missing value is the least key in the first and the greatest in the second, so it
 * takes no branch of its own. A leaf is its own left child, with a key that none exceeds. */
struct gj_forest {
    gj_keeper memory;
    gj_forest_nodes nodes;
    int64_t depth, n_tested;
    int32_t *tested; /* columns, rising */
    uint64_t *keys;
    uint32_t *slots; /* the key's place in a row, times GJ_FOREST_LANES */
    uint32_t *lefts;
    double *expected; /* the further steps that a row at the node can expect */
    double *excess;   /* of a path that ends at the node, as a share of the root's expectation */
};

/* The place of the last of the rising `columns` that is at most `column`, or else 0. */
static inline int64_t gj_place_among(const int32_t *columns, int64_t count, int64_t column)
{
    int64_t low = 0;
    for (; count > 1; count -= count / 2)
        low += columns[low + count / 2] <= column ? count / 2 : 0;
    return low;
}

/* Allocates from the context, and refers to no array of `nodes`. */
gj_status gj_forest_build(gj_context *ctx, const gj_forest_nodes *nodes, gj_forest **forest);

/* For rows whose shape has been checked. */
gj_status gj_forest_scores(gj_context *ctx, const gj_forest *forest, const gj_matrix *x,
                           double *scores);

#endif
