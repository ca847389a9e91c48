/* BIRCH (Zhang, Ramakrishnan and Livny, 1996): a one-pass summary of rows as a tree of subclusters.
 * Entries hold a weight, a mean and a squared deviation (Lang and Schubert, 2022), which do not
 * cancel. */
#ifndef GUNJIP_BIRCH_H
#define GUNJIP_BIRCH_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    /** A row joins its nearest subcluster if that keeps the root mean square distance to their mean
     * within this. It may be zero. */
    double threshold;
    int64_t branching_factor;
    /** Past this many, the tree is rebuilt at a larger threshold. 0 for no limit. */
    int64_t max_subclusters;
    bool refine; /**< After a split, merge the two closest nodes beside it. */
    /** A rebuild sets aside subclusters lighter than this share of the mean, until they can be
     * absorbed. 0 for none. */
    double outlier_fraction;
} gj_birch_options;

/** A tree, level by level from the root. A node's children are in the order of its entries. */
typedef struct {
    int64_t cols, n_nodes, n_entries;
    int64_t n_subclusters; /**< The leaves' entries, which are the last. */
    int64_t n_outliers;    /**< Entries set aside, which follow all the others. */
    double threshold;
    const int64_t *node_sizes;
    const double *entries; /**< Rows of cols + 2: weight, summed squared deviation, and mean. */
} gj_birch_tree;

/** Makes a new tree of the rows of `x`, in order, and those that `before` holds, if it is not null.
 * A row takes O(cols * branching_factor * height) time, on one thread. `weights` may be null. */
GJ_API gj_status gj_birch_insert(gj_context *ctx, const gj_birch_tree *before, const gj_matrix *x,
                                 const double *weights, const gj_birch_options *options,
                                 gj_birch_tree **after);

/** Makes a new tree of all that two trees hold, by inserting the second's subclusters into the
 * first at the larger of their thresholds. Each costs as much as a row. */
GJ_API gj_status gj_birch_merge(gj_context *ctx, const gj_birch_tree *first,
                                const gj_birch_tree *second, const gj_birch_options *options,
                                gj_birch_tree **after);

/** For a tree from gj_birch_insert() or gj_birch_merge(). Accepts null. */
GJ_API void gj_birch_destroy(gj_birch_tree *tree);

#ifdef __cplusplus
}
#endif
#endif
