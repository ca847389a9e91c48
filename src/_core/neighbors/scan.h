/* A walk's scratch, loading queries into it, and the scans of a leaf that need no packet kernel. */
#ifndef GJ_NEIGHBORS_SCAN_H
#define GJ_NEIGHBORS_SCAN_H

#include "neighbors/search.h"

/* One walk for each worker, with room for `lanes` queries from `space`. */
gj_status gj_walks_init(gj_context *ctx, gj_walk **walks, int workers, const gj_index *index,
                        const gj_space *space, int64_t lanes);

/* Sets the tree coordinates of walk->items, and for tiles the block that gj_walk_block() gives. */
void gj_walk_locate(gj_walk *walk);

/* The same, or from the tree for `sites`, and all else that scanning needs. */
void gj_walk_load(gj_walk *walk, bool sites);

static inline double *gj_walk_coordinate(const gj_walk *walk, int64_t lane, int64_t column)
{
    return walk->packets + (lane / GJ_PACKET * walk->index->tree.cols + column) * GJ_PACKET +
           lane % GJ_PACKET;
}

static inline const gj_block *gj_walk_block(const gj_walk *walk)
{
    return walk->index->sketch ? &walk->sketches : &walk->block;
}

#endif
