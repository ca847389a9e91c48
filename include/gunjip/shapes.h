/* Hierarchical methods that follow the shape of clusters: CURE, ROCK and Chameleon.
 *
 * Each merges the best pair of clusters for as long as it can. It then undoes the latest merges in
 * which both sides had `min_size` items, until there are n_clusters such clusters, so that outliers
 * use none up. If that cannot give enough, `min_size` is halved. Clusters are numbered by their
 * first item. Inputs are borrowed, and outputs go into the caller's buffers. */
#ifndef GUNJIP_SHAPES_H
#define GUNJIP_SHAPES_H

#include "neighbors.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    int64_t n_clusters;
    int64_t n_representatives;
    double shrink;       /**< From 0, for none, to 1, for the mean. */
    double min_share;    /**< `min_size`, as a share of the mean size of n_clusters clusters. */
    int64_t max_samples; /**< More rows than this are sampled. */
    uint64_t seed;
} gj_cure_options;

/** 10 representatives, shrunk by 0.3; a share of 0.1; 4,000 rows. */
GJ_API gj_cure_options gj_cure_defaults(int64_t n_clusters);

/** The caller owns the arrays, with room for n_clusters * n_representatives points. To place a new
 * row, give `points` to gj_kmeans_predict() and look its answer up in `labels`. */
typedef struct {
    double *points;
    int32_t *labels;
    int64_t count;
} gj_representatives;

/** CURE (Guha, Rastogi and Shim, 1998) on dense rows. Clusters are as far apart as their closest
 * representatives. Those of a union are scattered among those of its parts, farthest first with
 * ties to the earliest, and moved towards its mean. Time is quadratic in the sample, and memory
 * linear.
 *
 * @param labels  Out: the cluster of each row's nearest representative. */
GJ_API gj_status gj_cure_fit(gj_context *ctx, const gj_matrix *x, const gj_cure_options *options,
                             gj_representatives *representatives, int32_t *labels);

typedef struct {
    int64_t n_clusters;
    double theta;  /**< From 0 to 1. A cluster of n should have n^((1-theta)/(1+theta)) neighbours
                        of each item. */
    double radius; /**< Items within it are neighbours; in the paper, 1 - theta under GJ_JACCARD. */
    double min_share;
} gj_rock_options;

/** ROCK (Guha, Rastogi and Shim, 1999). Two items have a link for each other item that neighbours
 * both, and clusters merge by their links over the number expected. Counts above 2^24 are rounded
 * to float32. More than n_clusters are left if no links join them. Memory is up to 8 n^2 bytes, so
 * fit a sample of some thousands and predict the rest.
 *
 * @param labels  Out, one per item; -1 outside the clusters.
 * @param merges  Null, or out: the lowest items of the two sides of each merge, in order, in room
 *                for n - 1 pairs. Pairs left over are -1. */
GJ_API gj_status gj_rock_fit(gj_context *ctx, const gj_metric *metric, const gj_items *items,
                             const gj_rock_options *options, int64_t *labels, int64_t *merges);

/** For each query, the cluster that has the most of its neighbours over the number expected, the
 * lowest on a tie, or -1 if it has none in any.
 *
 * @param index, members  The items of a fit, and their labels. */
GJ_API gj_status gj_rock_predict(gj_context *ctx, const gj_index *index, const int64_t *members,
                                 const gj_rock_options *options, const gj_items *queries,
                                 int64_t *labels);

typedef struct {
    int64_t n_clusters;
    int64_t n_neighbors;   /**< 0 for log2 of the items, from 5 to 13. */
    int64_t n_subclusters; /**< The least count of pieces; 0 for one to 20 items, up to 160, or 4 to
                              a cluster. */
    double alpha;          /**< The power of closeness. */
    double min_share;
} gj_chameleon_options;

/** An alpha of 2 and a share of 0.1. */
GJ_API gj_chameleon_options gj_chameleon_defaults(int64_t n_clusters);

/** Chameleon (Karypis, Han and Kumar, 1999). Cuts the graph of nearest neighbours into pieces by
 * multilevel bisection, and merges them by relative interconnectivity times relative closeness to
 * the power alpha. Pieces left outside the clusters join those that they are most tied to. Many
 * equal items count as one, so there may be fewer than n_clusters. Memory is linear, and time is
 * mostly that of finding the neighbours. A new item belongs with its nearest.
 *
 * @param labels, pieces  Out, one per item. */
GJ_API gj_status gj_chameleon_fit(gj_context *ctx, const gj_index *index,
                                  const gj_chameleon_options *options, int64_t *labels,
                                  int64_t *pieces);

#ifdef __cplusplus
}
#endif
#endif
