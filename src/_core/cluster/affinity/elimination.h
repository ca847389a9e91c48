/* An order of a graph's vertices that keeps a Cholesky factor sparse. */
#ifndef GJ_AFFINITY_ELIMINATION_H
#define GJ_AFFINITY_ELIMINATION_H

#include "base/matrix.h"

/* `a` has passed gj_check_graph(). Each edge must be stored from both ends. */
gj_status gj_order_elimination(gj_context *ctx, const gj_matrix *a, int32_t *order);

#endif
