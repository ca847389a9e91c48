/* Merges, and the linkage matrix that they make. */
#ifndef GJ_GRAPH_DENDROGRAM_H
#define GJ_GRAPH_DENDROGRAM_H

#include <gunjip/hierarchy.h>

#include "base/context.h"

/* Each end is any item of its cluster. */
typedef struct {
    int32_t a, b;
    double height;
} gj_edge;

typedef struct {
    gj_edge *edges;
    int64_t count;
} gj_merges;

static inline gj_status gj_merges_init(gj_context *ctx, gj_merges *merges, int64_t room)
{
    merges->count = 0;
    GJ_ALLOC(ctx, merges->edges, room);
    return GJ_OK;
}

static inline void gj_add_merge(gj_merges *merges, int64_t a, int64_t b, double height)
{
    merges->edges[merges->count++] = (gj_edge){(int32_t)a, (int32_t)b, height};
}

/* Takes the edges in their order or, if `sorts`, by height and then in their order, and passes over
 * those inside a cluster. Fails unless they join all `n` items. `pairs` may be null. */
gj_status gj_write_linkage(gj_context *ctx, const gj_merges *merges, int64_t n, bool sorts,
                           double *linkage, int64_t *pairs);

/* That the rows make a tree, so that following them is safe. */
gj_status gj_check_linkage(gj_context *ctx, const double *linkage, int64_t n);

#endif
