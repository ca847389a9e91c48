/* Search for similar rows within the clusters nearest to each query: an inverted file (Sivic and
 * Zisserman, 2003). */
#ifndef GUNJIP_RETRIEVAL_H
#define GUNJIP_RETRIEVAL_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Many threads, each with a context of its own, may search one index at once. */
typedef struct gj_cluster_index gj_cluster_index;

/** Files dense rows under their clusters, in linear time. Borrows `x` and `centers` until
 * gj_cluster_index_destroy(), and keeps a float32 copy of both.
 *
 * @param centers  Dense, as gj_kmeans_fit() finds them.
 * @param labels   For each row of `x`, a row of `centers`.
 * @param cosine   Measure as GJ_COSINE does, and otherwise as GJ_EUCLIDEAN. */
GJ_API gj_status gj_cluster_index_create(gj_context *ctx, const gj_matrix *x,
                                         const gj_matrix *centers, const int32_t *labels,
                                         bool cosine, gj_cluster_index **index);

/** Accepts null. */
GJ_API void gj_cluster_index_destroy(gj_cluster_index *index);

/** Each query's `k` nearest rows, nearest first, among those of its `n_probe` nearest clusters and
 * as many of the next as it takes to hold `k` rows. Within those clusters the search is exact, and
 * ties go to the lowest index, so probing all of them gives what gj_index_nearest() does.
 *
 * @param k, n_probe          At least 1, and `k` at most the number of rows.
 * @param indices, distances  Out, `k` per query; `distances` are of `type`. */
GJ_API gj_status gj_cluster_index_search(gj_context *ctx, const gj_cluster_index *index,
                                         const gj_matrix *queries, int64_t k, int64_t n_probe,
                                         int64_t *indices, gj_type type, void *distances);

#ifdef __cplusplus
}
#endif
#endif
