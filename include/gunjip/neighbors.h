/* Exact neighbour search, and the methods that need nothing else: DBSCAN and local outlier factor.
 *
 * `queries` are items of the same form as the indexed ones. Where they may be null, that means the
 * indexed items themselves, each leaving itself out. Among equally distant items the lowest index
 * comes first, and no result depends on the algorithm or on the number of threads. */
#ifndef GUNJIP_NEIGHBORS_H
#define GUNJIP_NEIGHBORS_H

#include "distance.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Many threads, each with a context of its own, may search one index at once. */
typedef struct gj_index gj_index;

typedef enum {
    GJ_SEARCH_AUTO, /**< Tries the tree on a sample, and turns to tiles if it prunes too little. */
    GJ_SEARCH_TREE, /**< A KD-tree with small leaves, where the metric and the width allow one. */
    GJ_SEARCH_BRUTE,
    GJ_SEARCH_UNTILED, /**< The tree or else a scan, for searches that meet most items. */
    GJ_SEARCH_SCAN     /**< Only checks the items, for a few searches that each read them all. */
} gj_search_algorithm;

/** Borrows the arrays of `metric` and `items` until gj_index_destroy(). Under GJ_PRECOMPUTED,
 * items->x may be all zero if the indexed items will not be queries. Memory is linear, and time
 * O(n log n) rows read. */
GJ_API gj_status gj_index_create(gj_context *ctx, const gj_metric *metric, const gj_items *items,
                                 gj_search_algorithm algorithm, gj_index **index);

/** Accepts null. */
GJ_API void gj_index_destroy(gj_index *index);

/** How the index searches: "tree", "tiles" or "scan". */
GJ_API const char *gj_index_method(const gj_index *index);

/** Each query's `k` nearest items, nearest first.
 *
 * @param indices, distances  Out, `k` per query. `distances`, of `type`, may be null. */
GJ_API gj_status gj_index_nearest(gj_context *ctx, const gj_index *index, const gj_items *queries,
                                  int64_t k, int64_t *indices, gj_type type, void *distances);

/** Counts the items within each query's radius, ends included.
 *
 * @param radii    `n_radii` is 1, or the number of queries.
 * @param offsets  Out, one more than the queries: the running total, from 0. */
GJ_API gj_status gj_index_count_within(gj_context *ctx, const gj_index *index,
                                       const gj_items *queries, const double *radii,
                                       int64_t n_radii, int64_t *offsets);

/** Lists them, at the offsets that the same arguments gave, by distance or else by index.
 * `distances` may be null. */
GJ_API gj_status gj_index_list_within(gj_context *ctx, const gj_index *index,
                                      const gj_items *queries, const double *radii, int64_t n_radii,
                                      const int64_t *offsets, bool by_distance, int64_t *indices,
                                      double *distances);

/** DBSCAN (Ester, Kriegel, Sander and Xu, 1996), in memory that is linear whatever `eps`.
 *
 * An item is core if the items within `eps`, itself included, weigh at least `min_samples`.
 * Clusters are numbered by their first core item. An item that is not core joins the
 * lowest-numbered cluster with a core item within `eps`, or is noise, -1.
 *
 * @param weights       Null, or finite. A negative one can keep its neighbours from being core.
 * @param labels, core  Out, one per item. */
GJ_API gj_status gj_dbscan(gj_context *ctx, const gj_index *index, const double *weights,
                           double eps, double min_samples, int64_t *labels, bool *core);

/** Copies a label for each item into the index; a negative one means none. Not to be called during
 * a search. Label the core items to classify new ones as DBSCAN does its border items. */
GJ_API gj_status gj_index_set_labels(gj_context *ctx, gj_index *index, const int64_t *labels);

/** For each query, the lowest label within `radius`, or -1. */
GJ_API gj_status gj_index_lowest_label(gj_context *ctx, const gj_index *index,
                                       const gj_items *queries, double radius, int64_t *labels);

/** What local outlier factor keeps of each indexed item. The caller owns the arrays. */
typedef struct {
    int64_t k;
    double *k_distances;
    double *spreads; /**< Mean reachability distance, the inverse of local density. */
    /** Null, or not negative: an item counts as that many, and `k` is a weight. The farthest
     * neighbour counts with as much as completes it. Sparse distances must list the diagonal. */
    const double *weights;
} gj_lof_model;

/** Local outlier factor (Breunig, Kriegel, Ng and Sander, 2000) over exactly model->k neighbours.
 *
 * An item with k or more duplicates would have infinite density. Its k-distance is taken among the
 * items that differ from it. Memory is 16 k bytes an item, or under weights at most a
 * kilobyte. An item of no weight gets the factor of an equal item that has some, or else that of a
 * new item.
 *
 * @param factors  Out, one per item: near 1 inside a cluster, and higher for an outlier. */
GJ_API gj_status gj_lof_fit(gj_context *ctx, const gj_index *index, const gj_lof_model *model,
                            double *factors);

/** The factors of new items. */
GJ_API gj_status gj_lof_score(gj_context *ctx, const gj_index *index, const gj_lof_model *model,
                              const gj_items *queries, double *factors);

#ifdef __cplusplus
}
#endif
#endif
