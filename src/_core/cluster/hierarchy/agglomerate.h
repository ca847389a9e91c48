/* What the ways of agglomerating share. */
#ifndef GJ_HIERARCHY_AGGLOMERATE_H
#define GJ_HIERARCHY_AGGLOMERATE_H

#include "distance/space.h"
#include "graph/dendrogram.h"

/* A cluster is known by one of its items. From GJ_WARD on, costs are squared heights. */
typedef struct {
    gj_linkage_method method;
    int64_t count;
    double *sizes;
    gj_merges merges;
} gj_agglomeration;

static inline bool gj_is_reducible(gj_linkage_method method)
{
    return method < GJ_CENTROID;
}

/* The cost from the union of a and b to another cluster (Lance and Williams, 1967). */
GJ_INLINE double gj_combine(gj_linkage_method method, double to_a, double to_b, double between,
                            double a, double b, double other)
{
    switch (method) {
    case GJ_SINGLE:
        return GJ_MIN(to_a, to_b);
    case GJ_COMPLETE:
        return GJ_MAX(to_a, to_b);
    case GJ_AVERAGE:
        return to_a + (to_b - to_a) * (b / (a + b));
    case GJ_WEIGHTED:
        return (to_a + to_b) / 2;
    case GJ_WARD:
        return ((a + other) * to_a + (b + other) * to_b - other * between) / (a + b + other);
    case GJ_CENTROID:
        return fmax((a * to_a + b * to_b - a * b / (a + b) * between) / (a + b), 0);
    default:
        return fmax((to_a + to_b) / 2 - between / 4, 0);
    }
}

/* The cost between clusters of these sizes whose centres are at that squared distance. */
GJ_INLINE double gj_center_cost(gj_linkage_method method, double squared, double a, double b)
{
    return method == GJ_WARD ? 2 * squared / (1 / a + 1 / b) : squared;
}

/* Lists the merge of the clusters at `a` and `b`, and makes its height that of `a`. Where heights
 * cannot fall, rounding must not put it below the merges inside it. */
static inline void gj_record_merge(gj_agglomeration *state, const int32_t *items, double *heights,
                                   int64_t a, int64_t b, double cost)
{
    heights[a] = gj_is_reducible(state->method) ? fmax(cost, fmax(heights[a], heights[b])) : cost;
    gj_add_merge(&state->merges, items[a], items[b], heights[a]);
}

/* A row of doubles for each item, about a median so that an offset costs no accuracy. */
gj_status gj_init_centers(gj_context *ctx, const gj_space *space, double **centers);

/* Makes `a` the union. */
void gj_merge_centers(gj_agglomeration *state, double *centers, int64_t cols, int64_t a, int64_t b);

/* Each appends the merges. The table is condensed, over the items in `order` if that is not null,
 * and is overwritten. */
gj_status gj_merge_by_table(gj_context *ctx, gj_agglomeration *state, double *table,
                            const int32_t *order);
gj_status gj_merge_by_centers(gj_context *ctx, gj_agglomeration *state, const gj_space *space);
gj_status gj_merge_connected(gj_context *ctx, gj_agglomeration *state, const gj_space *space,
                             const int64_t *pairs, int64_t n_pairs);

#endif
