/* The minimum spanning tree of an index's items. */
#ifndef GJ_GRAPH_SPANNING_H
#define GJ_GRAPH_SPANNING_H

#include "graph/dendrogram.h"

/* gj_spanning_tree(), inside a public call. */
gj_status gj_span(gj_context *ctx, const gj_index *index, const double *weights,
                  int64_t min_samples, double alpha, double *linkage, int64_t *pairs,
                  double *core_distances);

#endif
