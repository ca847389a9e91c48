/* k-means, in full and on mini-batches.
 *
 * Common to every call here:
 * - `x` is dense or sparse, and borrowed for the call. Outputs go into the caller's buffers.
 * - `weights` is null or holds one finite, non-negative number per row, not all zero.
 * - `centers` is row-major, n_clusters by x->cols.
 * - A row's label is its nearest centre in double precision; ties go to the lowest index.
 * - The same seed gives the same result on any number of threads. */
#ifndef GUNJIP_KMEANS_H
#define GUNJIP_KMEANS_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    /** A row costs its squared distance to its centre. */
    GJ_KMEANS_EUCLIDEAN,
    /** Centres have unit length and a row costs one minus its cosine with its centre. A row of
     * zeros takes no part in a fit; it gets label 0 and costs 1. */
    GJ_KMEANS_COSINE
} gj_kmeans_metric;

typedef enum {
    GJ_INIT_PLUSPLUS,
    GJ_INIT_RANDOM,
    GJ_INIT_GIVEN
} gj_kmeans_init;

typedef struct {
    int64_t n_clusters;
    gj_kmeans_metric metric;
    gj_kmeans_init init;
    const double *starts; /**< For GJ_INIT_GIVEN: n_init sets of centres. */
    int64_t n_init;       /**< Starts to try; the one of least cost wins. */
    int64_t max_iter;
    double tol;  /**< Stop once the centres' summed squared move is within tol times the mean
                      variance of the columns. */
    bool refine; /**< Repair misplaced centres after converging. Never raises the cost. */
    uint64_t seed;
} gj_kmeans_options;

/** One k-means++ start, 300 iterations, tol 1e-4, refined. */
GJ_API gj_kmeans_options gj_kmeans_defaults(int64_t n_clusters);

typedef struct {
    double inertia;   /**< Weighted sum of the rows' costs. */
    int64_t n_iter;   /**< Of the winning start, or of the run after refining if longer. */
    int64_t n_filled; /**< Clusters that hold weight; fewer than n_clusters when rows repeat. */
} gj_kmeans_summary;

/** Lloyd's algorithm (1982), exact, with bounds that skip most distances.
 *
 * An empty cluster takes the row farthest from its centre, with that row's duplicates. For float32
 * input the centres are rounded to float32 before the last assignment. An iteration takes at most
 * O(rows * cols * n_clusters) time. Extra memory is at most the size of `x` plus 100 bytes a row,
 * and O(n_clusters * cols).
 *
 * @param labels  Out, one per row. */
GJ_API gj_status gj_kmeans_fit(gj_context *ctx, const gj_matrix *x, const double *weights,
                               const gj_kmeans_options *options, double *centers, int32_t *labels,
                               gj_kmeans_summary *summary);

/** Chooses `k` distinct rows by greedy k-means++ (Arthur and Vassilvitskii, 2007).
 *
 * With more than 8192 rows, the draws come from an importance sample that is renewed as
 * the cost falls, so the time is near that of one assignment pass.
 *
 * @param trials  Candidates per centre; 0 for 2 + ln k.
 * @param rows    Out, k row indices. */
GJ_API gj_status gj_kmeans_plusplus(gj_context *ctx, const gj_matrix *x, const double *weights,
                                    int64_t k, int64_t trials, uint64_t seed, int64_t *rows);

/** Fitted centres, borrowed. */
typedef struct {
    gj_matrix centers; /**< Dense, of either type. */
    gj_kmeans_metric metric;
} gj_kmeans_model;

/** Assigns rows to centres. Either output may be null; here all weights may be zero. */
GJ_API gj_status gj_kmeans_predict(gj_context *ctx, const gj_kmeans_model *model,
                                   const gj_matrix *x, const double *weights, int32_t *labels,
                                   double *inertia);

/** Euclidean or cosine distances from each row to each centre.
 *
 * @param distances  Out, x->rows by n_clusters, of x's type. */
GJ_API gj_status gj_kmeans_transform(gj_context *ctx, const gj_kmeans_model *model,
                                     const gj_matrix *x, void *distances);

/** Each row's distance to its nearest centre, at the cost of gj_kmeans_predict(). */
GJ_API gj_status gj_kmeans_distances(gj_context *ctx, const gj_kmeans_model *model,
                                     const gj_matrix *x, double *distances);

/** What a fit over blocks asks of each block. */
typedef struct {
    gj_kmeans_metric metric;
    int64_t n_clusters;
    const double *centers; /**< Of unit length under the cosine metric. */
    /** A row that equals one of `n_taken` dense points counts for that one's cluster in `takers`.
     */
    int64_t n_taken;
    const double *taken;
    const int32_t *takers;
} gj_kmeans_request;

/** Assigns one block's rows to the centres, and sums them. Here all weights may be zero, and none
 * may exceed 1e20. Takes O(rows * cols * n_clusters) time.
 *
 * @param sums       Out, two tables of n_clusters + 1 by cols + 2, which add up to the sums in
 * twice double precision. A cluster's row holds its weighted sum, its weight and its number of rows
 * that have weight. The last row starts with the weighted sum of squared distances, and the weight
 * of the rows that have no direction.
 * @param distances  Null, or out: each row's squared distance, or 0 if the row does not count. */
GJ_API gj_status gj_kmeans_accumulate(gj_context *ctx, const gj_kmeans_request *request,
                                      const gj_matrix *x, const double *weights, double *sums,
                                      double *distances);

/** Adds the sums of another block to `sums`. */
GJ_API gj_status gj_kmeans_merge(gj_context *ctx, int64_t n_clusters, int64_t cols, double *sums,
                                 const double *other);

/** Rows that are held in blocks, anywhere. The callbacks run on the calling thread, and return
 * false to end the call with GJ_CANCELLED. */
typedef struct {
    int64_t rows, cols;
    gj_type type;
    /** Writes the merged gj_kmeans_accumulate() of all blocks. */
    bool (*sum)(void *user, const gj_kmeans_request *request, double *sums);
    /** Points `out` at some rows that count, in their order, among which are the first to have each
     * of the `count` greatest distances. They must stay valid until the next callback. */
    bool (*farthest)(void *user, const gj_kmeans_request *request, int64_t count, gj_matrix *out);
    void *user;
} gj_kmeans_blocks;

/** gj_kmeans_fit() from one given start and without refining, with the same result up to rounding.
 * An iteration calls `sum` once, and both callbacks once more if a cluster is empty. Memory is
 * O(n_clusters * cols). */
GJ_API gj_status gj_kmeans_fit_blocks(gj_context *ctx, const gj_kmeans_blocks *blocks,
                                      const gj_kmeans_options *options, double *centers,
                                      gj_kmeans_summary *summary);

typedef struct {
    /** `max_iter` counts passes over the rows, and `n_init` starts are compared on a sample.
     * `refine` runs refined k-means on that sample, and spares the centres of small, distant
     * clusters from reassignment. */
    gj_kmeans_options kmeans;
    int64_t batch_size;
    int64_t init_size;          /**< Rows in the starting sample; 0 for three batches. */
    int64_t max_no_improvement; /**< Stop after so many steps without a new low; -1 for never. */
    double reassignment_ratio;  /**< Move centres lighter than this share of the heaviest. */
} gj_minibatch_options;

/** Batches of 1024, 100 passes, tol 0, patience 10, ratio 0.01, refined. */
GJ_API gj_minibatch_options gj_minibatch_defaults(int64_t n_clusters);

/** All that mini-batch k-means carries from one call to the next. The caller owns both arrays. */
typedef struct {
    double *centers;
    double *counts; /**< n_clusters: the weight that each centre has absorbed. */
    int64_t n_steps;
    int64_t rows_since_reassignment;
    double mean_cost; /**< Per unit of weight, smoothed over recent batches. */
} gj_minibatch_state;

/** Mini-batch k-means (Sculley, 2010) on batches drawn in proportion to the weights.
 *
 * Reads and checks only the rows that it draws, so `x` may be a mapped file of any size. Memory is
 * O((batch_size + init_size + n_clusters) * cols), plus a quarter byte a row with weights. */
GJ_API gj_status gj_minibatch_fit(gj_context *ctx, const gj_matrix *x, const double *weights,
                                  const gj_minibatch_options *options, gj_minibatch_state *state);

/** gj_minibatch_fit(), with the same result, on rows of `cols` columns that `reader` fetches. */
GJ_API gj_status gj_minibatch_fit_reader(gj_context *ctx, const gj_row_reader *reader, int64_t cols,
                                         const double *weights, const gj_minibatch_options *options,
                                         gj_minibatch_state *state);

/** One step on the whole of `x`. When state->n_steps is 0, it first starts the centres from `x`. */
GJ_API gj_status gj_minibatch_step(gj_context *ctx, const gj_matrix *x, const double *weights,
                                   const gj_minibatch_options *options, gj_minibatch_state *state);

typedef struct {
    gj_kmeans_options kmeans; /**< `n_clusters` is the total; the rest apply to each bisection. */
    bool by_size;             /**< Split the heaviest cluster, not that of most inertia. */
    /** Optional: writes two centres to start from on the listed rows. Return false to cancel. */
    bool (*start)(void *user, const int64_t *rows, int64_t count, double *centers);
    void *user;
    /** Without `start`: start from the best cut across a sample's main axis, not as kmeans.init
     * says. */
    bool along_axis;
} gj_bisecting_options;

/** A binary tree of 2 n_clusters - 1 nodes, in the order of their making. The caller owns the
 * arrays. */
typedef struct {
    int64_t n_clusters;
    double *centers;
    int64_t *children; /**< The first of a node's two, or for a leaf minus its label. */
    double
        *scores; /**< The inertia or weight by which a node was chosen; 0 if its rows are equal. */
} gj_bisecting_model;

/** Splits one cluster in two by k-means, until there are n_clusters. Copies that cluster's rows.
 * summary->n_iter is that of the longest bisection. */
GJ_API gj_status gj_bisecting_fit(gj_context *ctx, const gj_matrix *x, const double *weights,
                                  const gj_bisecting_options *options,
                                  const gj_bisecting_model *model, int32_t *labels,
                                  gj_kmeans_summary *summary);

/** Takes each row down the tree, to the nearer child or on a tie the first. `x` must have the
 * columns of the fit. */
GJ_API gj_status gj_bisecting_predict(gj_context *ctx, const gj_bisecting_model *model,
                                      const gj_matrix *x, int32_t *labels);

#ifdef __cplusplus
}
#endif
#endif
