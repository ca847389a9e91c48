/* The graph of a sparse matrix's entries. */
#ifndef GJ_AFFINITY_PIECES_H
#define GJ_AFFINITY_PIECES_H

#include "base/matrix.h"

/* That the matrix is sparse, square and sound, and the output is not null. */
gj_status gj_check_graph(gj_context *ctx, const gj_matrix *a, const void *out);

#endif
