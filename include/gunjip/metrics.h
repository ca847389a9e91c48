/* Scores of a clustering.
 *
 * `labels` has an entry for each item, from 0 to n_clusters - 1, and no cluster may be empty. All
 * inputs are borrowed for the call. No result depends on the number of threads. */
#ifndef GUNJIP_METRICS_H
#define GUNJIP_METRICS_H

#include "distance.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Each item's silhouette (Rousseeuw, 1987), which is 0 for an item alone in its cluster.
 *
 * Measures each pair once, in linear memory. Squared Euclidean, cosine and correlation distances
 * need only the clusters' means. Under GJ_PRECOMPUTED, what a sparse row lacks is zero.
 *
 * @param n_clusters   At least 2.
 * @param silhouettes  Out, one per item. */
GJ_API gj_status gj_silhouettes(gj_context *ctx, const gj_metric *metric, const gj_items *items,
                                const int32_t *labels, int64_t n_clusters, double *silhouettes);

/** Each cluster's density-based validity (Moulavi, Jaskowiak, Campello, Zimek and Sander, 2014),
 * from -1 to 1. DBCV is their sum, each weighted by its cluster's share of all the items.
 *
 * A negative label is noise. Equal items add nothing to each other's density. A cluster's tree is
 * grown by Prim's method from its first item, and ties go to the lowest index, so the order of the
 * items matters. A tree without internal edges is judged by all its edges, and one without internal
 * nodes by all its nodes. Time is quadratic and memory linear. Precomputed distances must be dense
 * and symmetric.
 *
 * @param n_clusters  At least 2.
 * @param dimensions  The power in the density: usually the number of columns.
 * @param validities  Out, one per cluster. */
GJ_API gj_status gj_density_validities(gj_context *ctx, const gj_metric *metric,
                                       const gj_items *items, const int32_t *labels,
                                       int64_t n_clusters, double dimensions, double *validities);

/** The clusters' means, from dense or sparse rows, in two passes.
 *
 * @param means    Out, n_clusters by x->cols.
 * @param squares  Out, each row's squared distance to the mean of its cluster. */
GJ_API gj_status gj_cluster_means(gj_context *ctx, const gj_matrix *x, const int32_t *labels,
                                  int64_t n_clusters, double *means, double *squares);

/** The mean mutual information, in nats, of random partitions with the given cluster sizes (Vinh,
 * Epps and Bailey, 2010). Sizes are positive, and both lists add up to the same number, below 2^31.
 * Time grows with the pairs of distinct sizes. */
GJ_API gj_status gj_expected_mutual_information(gj_context *ctx, const int64_t *sizes,
                                                int64_t count, const int64_t *other_sizes,
                                                int64_t other_count, double *expected);

/** Numbers the distinct values among under 2^31 records, in order of first appearance. Records are
 * `width` bytes, `stride` bytes apart, and equal when their bytes are. Expected time is linear.
 *
 * @param codes   Out, one per record.
 * @param firsts  Out, with room for `count`: the first record of each of the `*distinct` values. */
GJ_API gj_status gj_number_distinct(gj_context *ctx, const void *records, int64_t count,
                                    int64_t width, int64_t stride, int32_t *codes, int32_t *firsts,
                                    int64_t *distinct);

#ifdef __cplusplus
}
#endif
#endif
