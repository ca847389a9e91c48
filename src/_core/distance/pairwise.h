/* A space's own distances, for the methods that need them all. */
#ifndef GJ_DISTANCE_PAIRWISE_H
#define GJ_DISTANCE_PAIRWISE_H

#include "distance/space.h"

typedef enum {
    GJ_SQUARE,
    GJ_CONDENSED /* the part above the diagonal, row by row */
} gj_table_layout;

/* Given distances must be dense. A condensed table of other items may have them in an `order`. */
gj_status gj_fill_table(gj_context *ctx, const gj_space *space, gj_table_layout layout,
                        const int32_t *order, double *table);

/* A square table, in `type`, of the listed items or, if `items` is null, of all. Not for given
 * distances. */
gj_status gj_fill_square(gj_context *ctx, const gj_space *space, const int32_t *items,
                         int64_t count, gj_type type, void *table);

#endif
