/* Hierarchies of clusters: agglomerative, divisive, spanning trees and HDBSCAN.
 *
 * A `linkage` over n items is SciPy's matrix of n - 1 rows of 4 doubles, in the order of merging:
 * the two nodes joined, the lower first, then the height and the number of items below. Items are
 * nodes 0 to n - 1, and row i makes node n + i. Among equal heights the choice is arbitrary, but
 * does not depend on the number of threads. */
#ifndef GUNJIP_HIERARCHY_H
#define GUNJIP_HIERARCHY_H

#include "neighbors.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    GJ_SINGLE,
    GJ_COMPLETE,
    GJ_AVERAGE,
    GJ_WEIGHTED,
    /* These need Euclidean distances. Under the last two, heights can fall. */
    GJ_WARD,
    GJ_CENTROID,
    GJ_MEDIAN
} gj_linkage_method;

typedef struct {
    gj_linkage_method method;
    const double *weights; /**< Null, or positive: an item counts as that many. */
    /** If not null, only clusters that one of these pairs of items spans may merge, so heights can
     * fall. The pairs must connect all the items. Single linkage measures only them. */
    const int64_t *pairs;
    int64_t n_pairs;
} gj_linkage_options;

/** Complete, average and weighted linkage need 4 n^2 bytes, as do all methods but single under
 * GJ_PRECOMPUTED. The rest, and all methods with `pairs`, need linear memory. */
GJ_API gj_status gj_linkage(gj_context *ctx, const gj_metric *metric, const gj_items *items,
                            const gj_linkage_options *options, double *linkage);

/** The same from the n (n - 1) / 2 distances above the diagonal, row by row. */
GJ_API gj_status gj_linkage_of_condensed(gj_context *ctx, const double *distances, int64_t n,
                                         gj_linkage_method method, double *linkage);

/** Swaps the two nodes of some rows, so that the distances between neighbouring leaves have the
 * least sum (Bar-Joseph, Gifford and Jaakkola, 2001). They are condensed as above. Needs 16 n^2
 * bytes, and up to O(n^3) time. */
GJ_API gj_status gj_order_leaves(gj_context *ctx, const double *distances, int64_t n,
                                 double *linkage);

/** DIANA (Kaufman and Rousseeuw, 1990). A height is the diameter of the cluster that was split.
 * Needs 8 n^2 bytes, and O(m^2) time to split m items.
 *
 * @param weights  Null, or not negative: an item counts as that many. One of no weight follows the
 *                 part that is nearer on average, and joins a leaf at no height. */
GJ_API gj_status gj_divisive(gj_context *ctx, const gj_metric *metric, const gj_items *items,
                             const double *weights, double *linkage);

/** Undoes the last n_clusters - 1 merges. Clusters are numbered by their first item.
 *
 * @param roots   Null, or out: each cluster's node.
 * @param depths  Null, or out: how many merges lie between each item and its cluster's node. */
GJ_API gj_status gj_cut(gj_context *ctx, const double *linkage, int64_t n, int64_t n_clusters,
                        int64_t *labels, int64_t *roots, int64_t *depths);

/** The minimum spanning tree, by Boruvka's method, and its single linkage.
 *
 * An edge weighs the most of its length over `alpha` and its ends' core distances, each to the
 * min_samples-th nearest item, itself included. With both 1 that is just its length.
 *
 * @param weights         Null, or not negative: an item counts as that many towards `min_samples`.
 *                        Items of no weight are tied on as leaves, and change nothing else.
 * @param pairs           Null, or out: the two items of each row of `linkage`.
 * @param core_distances  Null, or out: one per item. */
GJ_API gj_status gj_spanning_tree(gj_context *ctx, const gj_index *index, const double *weights,
                                  int64_t min_samples, double alpha, double *linkage,
                                  int64_t *pairs, double *core_distances);

/** Scores each edge of a spanning tree by Zahn's rules (1971). On each side, the edges within
 * `depth` steps allow a length of the larger of `factor` times their mean, and their mean plus
 * `deviations` standard deviations. The score is the length over the larger allowance, so above 1
 * for an inconsistent edge; it is 0 if a side has under `depth` edges. Edges of no length do not
 * count, nor do those to items whose `weights`, if given, are zero.
 *
 * The shorter, consistent edges also make a group at each end. If both have 4 * depth distinct
 * items, the score is at least the length over what they allow: the larger of `group_factor` times
 * either's mean edge, and 1.4 times the longest edge that joined two parts of `depth` items within
 * them. An infinite `group_factor` leaves Zahn's rules alone. */
GJ_API gj_status gj_inconsistency(gj_context *ctx, const double *linkage, const int64_t *pairs,
                                  const double *weights, int64_t n, int64_t depth, double factor,
                                  double deviations, double group_factor, double *scores);

/** Labels `n` items by cutting n_clusters - 1 of the n - 1 `pairs` of a spanning tree. Edges are
 * joined in rising order of their `scores`, which are not negative, and then of their place. The
 * cut ones are the last that join two groups of at least `min_share` * n / n_clusters items each;
 * that size is halved while there are too few such edges. Under `weights`, which may be null, sizes
 * are weights. Time O(n log n). */
GJ_API gj_status gj_cut_edges(gj_context *ctx, const int64_t *pairs, const double *scores,
                              const double *weights, int64_t n, int64_t n_clusters,
                              double min_share, int64_t *labels);

typedef struct {
    int64_t min_cluster_size;
    int64_t max_cluster_size; /**< 0 for no limit. */
    double epsilon;           /**< Clusters that part below this distance stay together. */
    bool leaves;              /**< Select the finest clusters, not those of most excess mass. */
    bool allow_single_cluster;
    /** Null, or what gj_spanning_tree() took and gave. Sizes and stabilities are then weights, and
     * one heavy item can be a cluster. */
    const double *weights, *core_distances;
} gj_hdbscan_options;

/** A row of the condensed tree: an item or a cluster leaves cluster `parent` at the density
 * `level`, one over the distance. Clusters are numbered from n, the root. */
typedef struct {
    int64_t parent, child;
    double level;
    int64_t size; /**< In items. */
} gj_condensed_row;

/** The caller owns the arrays. Under weights, work out their room for a min_cluster_size of 1. */
typedef struct {
    int64_t *labels;                        /**< -1 for noise. */
    double *probabilities, *outlier_scores; /**< The latter is GLOSH. */
    gj_condensed_row *tree;                 /**< Room for n + 2 n / min_cluster_size rows. */
    double *reaches; /**< Room for n / min_cluster_size + 1: each label's limit for new items. */
    int64_t tree_rows, n_clusters;
    double *tree_weights; /**< Only under weights: that of each row of `tree`. */
} gj_hdbscan_result;

/** HDBSCAN (Campello, Moulavi, Zimek and Sander, 2015) on the linkage of gj_spanning_tree(). Edges
 * of one weight are cut together, so the partition does not depend on the order of the items. */
GJ_API gj_status gj_hdbscan(gj_context *ctx, const double *linkage, int64_t n,
                            const gj_hdbscan_options *options, gj_hdbscan_result *result);

/** What placing new items needs of a fit. The caller owns the arrays. */
typedef struct {
    int64_t min_samples, n_clusters;
    double alpha;
    const int64_t *labels;
    const double *core_distances; /**< One per item, as is `labels`. */
    const double *reaches;        /**< One per cluster. */
    const double *weights;        /**< Null, or those of the fit. */
} gj_hdbscan_model;

/** Each query takes the label of the item of least mutual reachability among its 2 * min_samples
 * nearest, the nearer on a tie, or -1 if that is beyond the cluster's reach. Costs one search. */
GJ_API gj_status gj_hdbscan_predict(gj_context *ctx, const gj_index *index,
                                    const gj_hdbscan_model *model, const gj_items *queries,
                                    int64_t *labels);

/** Runs of a table's columns. The caller owns the arrays. */
typedef struct {
    int64_t count;
    const int64_t *offsets; /**< count + 1, rising from 0 to the number of columns. */
    /** One per column: a group costs the sum of its values times these. If null, it costs its
     * greatest value. */
    const double *factors;
} gj_groups;

/** For each row of a dense table of distances, the group of least cost, the first on a tie. This
 * places new items as a linkage would. Reads the table once. */
GJ_API gj_status gj_nearest_group(gj_context *ctx, const gj_groups *groups, const gj_matrix *table,
                                  int64_t *labels);

#ifdef __cplusplus
}
#endif
#endif
