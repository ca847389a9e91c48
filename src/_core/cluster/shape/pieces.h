/* The second phase of Chameleon: merging the pieces of a graph. */
#ifndef GJ_SHAPE_PIECES_H
#define GJ_SHAPE_PIECES_H

#include "graph/greedy.h"

/* Weights are positive, and a typical one is 1. `between` is the graph of the pieces, and is
 * overwritten. */
gj_status gj_merge_pieces(gj_context *ctx, const gj_graph *graph, const int32_t *pieces,
                          gj_graph *between, double alpha, gj_merges *merges);

#endif
