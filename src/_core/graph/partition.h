/* Cutting a graph where its edges are lightest, by the multilevel scheme of Karypis and Kumar
 * (1998). The same graph always gives the same cut. */
#ifndef GJ_GRAPH_PARTITION_H
#define GJ_GRAPH_PARTITION_H

#include "graph/weighted.h"

/* A rough time for each vertex of a bisection. */
#define GJ_BISECT_NS 500.0

/* Writes 0 or 1 for each of two or more vertices. Where sizes and edges allow, each side has at
 * least a quarter of the size. */
gj_status gj_bisect(gj_context *ctx, const gj_graph *graph, uint8_t *sides, gj_bundle *cut);

/* Bisects until each piece is connected, and is one vertex or no larger than `largest`. Writes each
 * vertex's piece; they are numbered by their first vertex. */
gj_status gj_partition(gj_context *ctx, const gj_graph *graph, int64_t largest, int32_t *pieces,
                       int64_t *count);

#endif
