/* Methods on similarities: affinity propagation, and the steps of spectral methods. */
#ifndef GUNJIP_AFFINITY_H
#define GUNJIP_AFFINITY_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    const double *preferences; /**< One per item; they take the place of the diagonal. */
    double damping; /**< In [0, 1), or negative to start at 0.5 and rise on oscillation. */
    int64_t max_iter;
    int64_t convergence_iter; /**< Stop once the exemplars have been the same this many times. */
    uint64_t seed;            /**< Moves preferences by a billionth, to break ties. */
} gj_affinity_options;

/** The caller owns the arrays. */
typedef struct {
    int64_t *exemplars; /**< Room for one per item; they come in rising order. */
    int64_t *labels;    /**< All -1 if there is no exemplar. */
    double *responsibilities, *availabilities; /**< Null, or n by n. */
    int64_t n_exemplars, n_iter;
    double damping;
    bool converged;
} gj_affinity_result;

/** Affinity propagation (Frey and Dueck, 2007) on a dense square table. It needs 28 n^2 bytes, and
 * an iteration reads only those similarities that rival a row's best exemplar. */
GJ_API gj_status gj_affinity_propagation(gj_context *ctx, const gj_matrix *similarities,
                                         const gj_affinity_options *options,
                                         gj_affinity_result *result);

/** Multiplies `block`, in place, by the Chebyshev polynomial of that degree in a sparse square
 * matrix of doubles. The polynomial stays within 1 on [low, high], and grows as fast as any outside
 * it.
 *
 * @param block  Row-major, a->rows by `width`, a multiple of 8. */
GJ_API gj_status gj_chebyshev_filter(gj_context *ctx, const gj_matrix *a, double low, double high,
                                     int64_t degree, double *block, int64_t width);

/* In what follows, `a` is sparse and square, and each stored entry is an edge. */

/** Writes each vertex's connected piece. They are numbered by their first vertex. */
GJ_API gj_status gj_graph_pieces(gj_context *ctx, const gj_matrix *a, int64_t *pieces);

/** The mean gap between an edge's ends in a breadth-first order, which is about as large as a set
 * of vertices that would cut the graph in two. */
GJ_API gj_status gj_graph_band(gj_context *ctx, const gj_matrix *a, double *band);

typedef struct gj_sparse_factor gj_sparse_factor;

/** Factors `diagonal` times the identity minus `a`, which is symmetric. The result should be
 * definite, since the order is chosen for sparsity alone. Each edge must be stored from both ends.
 */
GJ_API gj_status gj_sparse_factor_create(gj_context *ctx, const gj_matrix *a, double diagonal,
                                         gj_sparse_factor **factor);

/** How many lie below the diagonal. Each takes 12 bytes. */
GJ_API int64_t gj_sparse_factor_entries(const gj_sparse_factor *factor);

/** In place, for a block as gj_chebyshev_filter() takes it. */
GJ_API gj_status gj_sparse_factor_solve(gj_context *ctx, const gj_sparse_factor *factor,
                                        double *block, int64_t width);

GJ_API void gj_sparse_factor_destroy(gj_sparse_factor *factor);

#ifdef __cplusplus
}
#endif
#endif
