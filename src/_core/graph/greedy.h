/* Merging the cheapest pair of clusters in turn, under a cost that may fall as well as rise.
 *
 * A cluster is known by its lowest member. */
#ifndef GJ_GRAPH_GREEDY_H
#define GJ_GRAPH_GREEDY_H

#include "base/matrix.h"
#include "base/sort.h"
#include "graph/dendrogram.h"
#include "graph/weighted.h"

/* The cost of a pair must depend on its two clusters alone. */
typedef struct {
    /* The cost and the name of a cluster's cheapest partner; the name is -1 if it has none. */
    gj_keyed (*partner)(void *state, int32_t cluster);
    /* Makes `a`, the lower, the union. */
    gj_status (*merge)(void *state, int32_t a, int32_t b);
    void *state;
    const gj_keyed *first_partners; /* null, or known already */
} gj_merge_rule;

/* Makes room for the merges, and goes on until no cluster has a partner. */
gj_status gj_merge_greedily(gj_context *ctx, int64_t count, const gj_merge_rule *rule,
                            gj_merges *merges);

/* The same, among clusters that edges join. */
typedef struct {
    double (*cost)(const void *state, int32_t a, int32_t b, gj_bundle between);
    gj_status (*merge)(void *state, int32_t a, int32_t b);
    void *state;
} gj_edge_rule;

/* Overwrites the graph's edges. */
gj_status gj_merge_along_edges(gj_context *ctx, gj_graph *graph, const gj_edge_rule *rule,
                               gj_merges *merges);

/* Cutting such merges as the public header shapes.h describes. */
typedef struct {
    int64_t n_clusters;
    double min_share;
    const double *sizes; /* of the members; null for ones */
    /* Whether a cluster also gives up the small ones that it took in after the cut. */
    bool trims;
} gj_main_cut;

/* Writes a label or -1 for each member, and how many clusters there are. `tops`, if not null, gets
 * each cluster's node: a member, or `count` plus the number of a merge. */
gj_status gj_cut_main_clusters(gj_context *ctx, const gj_merges *merges, int64_t count,
                               gj_main_cut cut, int64_t *labels, int64_t *tops, int64_t *found);

static inline gj_status gj_check_main_cut(gj_context *ctx, int64_t n_clusters, double min_share,
                                          int64_t count)
{
    GJ_TRY(gj_check_cluster_count(ctx, n_clusters, count));
    GJ_REQUIRE(ctx, min_share >= 0 && min_share <= 1, "min_share=%g must be from 0 to 1",
               min_share);
    return GJ_OK;
}

#endif
