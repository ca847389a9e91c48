/* The index from the inside.
 *
 * Equal items make one site. Sites are known by their position in a tree, and a search walks that
 * tree with a batch of queries (neighbors/search.h). Only the way to scan a leaf varies. */
#ifndef GJ_NEIGHBORS_INDEX_H
#define GJ_NEIGHBORS_INDEX_H

#include <gunjip/neighbors.h>

#include "distance/codes.h"
#include "distance/sketch.h"
#include "neighbors/copies.h"
#include "neighbors/tree.h"

typedef enum {
    /* The tree's coordinates are the rows themselves, and its leaves are small. */
    GJ_BY_PACKETS,
    /* The tile filters large leaves. The tree is over some columns of its frame, or of sketches. */
    GJ_BY_TILES,
    /* Every pair is measured, but for strings whose lengths, the tree's one column, rule it out. */
    GJ_BY_BATCHES,
    GJ_BY_LOOKING_UP
} gj_scan;

/* Labels by position, and the least under each node. None is UINT32_MAX. */
typedef struct {
    uint32_t *of_sites, *of_nodes;
} gj_site_labels;

struct gj_index {
    gj_keeper memory;
    gj_space space;
    gj_copies copies;
    gj_tree tree;          /* its items are the sites' first copies */
    int32_t *items_before; /* each position, and the end; null without copies */
    gj_scan scan;
    bool meets_many; /* its searches are expected to meet a good share of the sites */
    gj_formula box_formula;

    gj_frame frame;
    gj_sketch *sketch;
    gj_panels panels;
    gj_coder coder;
    uint8_t *codes; /* by position, with sketches, since most pairs that those pass are too far */

    gj_site_labels labels;
    double *site_weights, *node_weights;
};

/* Allocates on the context's stack. */
gj_status gj_index_init(gj_context *ctx, gj_index *index, const gj_metric *metric,
                        const gj_items *items, gj_search_algorithm algorithm, bool merges_copies);

static inline int32_t gj_next_copy(const gj_index *index, int32_t item)
{
    return index->copies.next ? index->copies.next[item] : -1;
}

static inline int32_t gj_items_between(const gj_index *index, int32_t begin, int32_t end)
{
    return index->items_before ? index->items_before[end] - index->items_before[begin]
                               : end - begin;
}

#define GJ_EACH_COPY(item, index, position)                                                        \
    for (int32_t item = (index)->tree.items[position]; item >= 0; item = gj_next_copy(index, item))

/* The sum of each site's weights or, if they are null, its number of copies. */
gj_status gj_add_by_site(gj_context *ctx, const gj_index *index, const double *weights,
                         double *sums);

#endif
