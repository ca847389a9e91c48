/* Finding equal items, so that a search meets each distinct one once. */
#ifndef GJ_NEIGHBORS_COPIES_H
#define GJ_NEIGHBORS_COPIES_H

#include "distance/space.h"

/* Links each item to its next copy, or to -1, and lists each distinct item's first copy. Where a
 * sample shows few copies, both arrays are null and every item counts as distinct. */
typedef struct {
    int32_t *next, *firsts;
    int64_t distinct;
} gj_copies;

gj_status gj_find_copies(gj_context *ctx, const gj_space *space, gj_copies *copies);

/* The same, without first looking at a sample. */
gj_status gj_link_copies(gj_context *ctx, const gj_space *space, gj_copies *copies);

#endif
