/* The vector code of a walk. */
#ifndef GJ_NEIGHBORS_KERNELS_H
#define GJ_NEIGHBORS_KERNELS_H

#include "base/sort.h"
#include "neighbors/search.h"

enum {
    GJ_PACKET_LEAF = 32, /* most positions in a leaf that packets scan */
    GJ_LARGE_LEAF = 160, /* and in any other */
    GJ_MOST_RANKED = 128
};

/* Orders sites at one distance by their first item. */
GJ_INLINE int64_t gj_site_id(int32_t item, int32_t position)
{
    return (int64_t)item << 32 | position;
}

typedef struct gj_walk_kernels {
    void (*walk_packet)(gj_walk *walk);
    void (*walk_batch)(gj_walk *walk); /* through walk->scan */
    uint64_t (*covers)(const gj_walk *walk, int32_t node);
    uint64_t (*within)(const double *limits, const double *distances);

    /* Writes each lane's `k` nearest sites, `stride` apart and nearly in order, and sets its limit
     * to GJ_DONE. A lane with a near-tie for the last place gets a limit that holds them instead.
     */
    void (*rank)(gj_walk *walk, int k, gj_keyed *nearest, int64_t stride);
} gj_walk_kernels;
GJ_DISPATCH(gj_walk_kernels)

#endif
