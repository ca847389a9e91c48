/* Undirected graphs with weighted edges, each listed from both ends. */
#ifndef GJ_GRAPH_WEIGHTED_H
#define GJ_GRAPH_WEIGHTED_H

#include "base/context.h"

typedef struct {
    int64_t count;
    int64_t *offsets;
    int32_t *targets;
    float *weights;
    /* How many edges and vertices of the first graph each stands for; null for one. */
    float *strands;
    int32_t *sizes;
} gj_graph;

#define GJ_EACH_EDGE(edge, graph, vertex)                                                          \
    for (int64_t edge = (graph)->offsets[vertex], end_##edge = (graph)->offsets[(vertex) + 1];     \
         edge < end_##edge; edge++)

static inline float gj_strands_of(const gj_graph *graph, int64_t edge)
{
    return graph->strands ? graph->strands[edge] : 1;
}

static inline int32_t gj_size_of(const gj_graph *graph, int64_t vertex)
{
    return graph->sizes ? graph->sizes[vertex] : 1;
}

/* Some edges together. */
typedef struct {
    double weight, strands;
} gj_bundle;

typedef struct {
    int32_t a, b;
    float weight;
} gj_arc;

/* Makes room, so that the arcs can be allocated later and freed sooner. */
gj_status gj_graph_init(gj_context *ctx, gj_graph *graph, int64_t count, int64_t n_arcs);

/* Arcs may repeat. */
gj_status gj_graph_fill(gj_context *ctx, gj_graph *graph, const gj_arc *arcs, int64_t n_arcs);

/* Makes a vertex of each group, and sums the edges between groups. `members` lists the vertices to
 * keep, by rising group and leaving no group out; the group of any other vertex is -1. */
gj_status gj_graph_collapse(gj_context *ctx, const gj_graph *graph, const int32_t *members,
                            int64_t count, const int32_t *groups, gj_graph *out);

/* The graph among some vertices, in their order. `places` is -1 for every vertex, before and after.
 */
gj_status gj_graph_among(gj_context *ctx, const gj_graph *graph, const int32_t *members,
                         int64_t count, int32_t *places, gj_graph *out);

/* Joins vertices in pairs along heavy edges, to sizes of at most `largest`, and gives each one's
 * vertex in `out`. */
gj_status gj_graph_coarsen(gj_context *ctx, const gj_graph *graph, int64_t largest,
                           int32_t **groups, gj_graph *out);

#endif
