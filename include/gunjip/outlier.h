/* Outlier detectors. Scores are higher for more normal rows, and a row is an outlier if its score
 * is below the model's offset. Matrices and `weights` (null, or one finite, non-negative number per
 * row) are borrowed for the call. Results do not depend on the number of threads.
 *
 * Where the number of rows matters, whole weights count as repeated rows. Other weights are
 * relative: they are scaled to a mean of 1 over the rows that have any. */
#ifndef GUNJIP_OUTLIER_H
#define GUNJIP_OUTLIER_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

/** The offset that flags a share `contamination`, in (0, 0.5], of `scores`, or if that is zero the
 * scores that lie over 2.5 interquartile ranges below the lower quartile. The latter flags under 4%
 * of negated chi-square variables, whatever their degrees of freedom. No score may be NaN. */
GJ_API gj_status gj_score_offset(gj_context *ctx, const double *scores, const double *weights,
                                 int64_t count, double contamination, double *offset);

/* ---- Isolation forests (Liu, Ting and Zhou, 2008). Rows are dense or sparse; NaN is missing. */

/** Immutable, so any number of threads may score with it, each through its own context. */
typedef struct gj_forest gj_forest;

/** A forest as plain arrays. Tree t holds nodes roots[t] to roots[t + 1] - 1, and begins with its
 * root. A row goes right if its value is above the node's threshold. */
typedef struct {
    int64_t n_trees, cols;
    const int64_t *roots;
    /** Twice the column, plus one if rows that lack it go right; -1 for a leaf. */
    const int64_t *tests;
    const double *thresholds;
    const int32_t *lefts;  /**< Counted from the tree's root. The right child comes next. */
    const int32_t *counts; /**< The sampled rows that reached the node. */
    double offset;
} gj_forest_nodes;

typedef struct {
    int64_t n_trees;
    int64_t max_samples;  /**< Rows for a tree, or all if there are fewer. */
    int64_t max_features; /**< Columns for a tree; 0 for all. */
    bool bootstrap;       /**< Draw rows with replacement. */
    /** The share of rows to flag, up to 0.5. Zero flags scores that are below -0.5 and far below
     * the bulk of those of 2048 rows. */
    double contamination;
    const gj_forest *previous; /**< Null, or trees to keep as the first of `n_trees`. */
    uint64_t seed;
} gj_forest_options;

/** 100 trees of 256 rows. */
GJ_API gj_forest_options gj_forest_defaults(void);

/** Whole weights count as repeated rows; others set the chance of being drawn. Beyond checking the
 * rows, and scoring them under a `contamination`, the cost does not depend on their number.
 *
 * @param forest  Out, for gj_forest_destroy(). */
GJ_API gj_status gj_forest_fit(gj_context *ctx, const gj_matrix *x, const double *weights,
                               const gj_forest_options *options, gj_forest **forest);

/** Checks and copies the arrays, which must have roots[n_trees] entries. */
GJ_API gj_status gj_forest_create(gj_context *ctx, const gj_forest_nodes *nodes,
                                  gj_forest **forest);

/** The forest's own arrays, which last as long as it does. */
GJ_API const gj_forest_nodes *gj_forest_nodes_of(const gj_forest *forest);

/** Accepts null. */
GJ_API void gj_forest_destroy(gj_forest *forest);

/** Scores in [-1, 0); -0.5 is a row of average depth. Takes O(trees * log(max_samples)) a row, and
 * allocates nothing for one row unless the trees test over 1024 columns. */
GJ_API gj_status gj_forest_score(gj_context *ctx, const gj_forest *forest, const gj_matrix *x,
                                 double *scores);

/** By how many steps the tests of each column shorten a row's path, on average over the trees. They
 * add up to the expected depth less the row's own.
 *
 * @param gains  Out, x->rows by x->cols. */
GJ_API gj_status gj_forest_explain(gj_context *ctx, const gj_forest *forest, const gj_matrix *x,
                                   double *gains);

/* ---- One-class support vector machines (Scholkopf et al., 2001). Rows are dense or sparse. */

typedef enum {
    GJ_SVM_RBF,
    GJ_SVM_LINEAR,
    GJ_SVM_POLYNOMIAL,
    GJ_SVM_SIGMOID,
    GJ_SVM_PRECOMPUTED /**< Row i of x is dense, and holds its kernel with each training row. */
} gj_svm_kernel_kind;

/** exp(-gamma |x - y|^2), x.y, (gamma x.y + coef0)^degree, or tanh(gamma x.y + coef0). */
typedef struct {
    gj_svm_kernel_kind kind;
    double gamma, coef0;
    int64_t degree;
} gj_svm_kernel;

typedef struct {
    gj_svm_kernel kernel; /**< A negative gamma asks for 1 / (cols * the variance of all cells). */
    /** In (0, 1]: at most this share of the weight is flagged. Zero is 0.05, with the offset
     * lowered until leave-one-out scores flag at most 4%. */
    double nu;
    double tol; /**< Of the KKT conditions; relative where the scores are below 1. */
    bool shrinking;
    double cache_bytes; /**< For kernel values. It changes only the time. */
    int64_t max_iter;   /**< Pairs to optimise; negative for no limit. */
} gj_svm_options;

/** RBF, with gamma and nu from the data, tol 1e-3, shrinking, and a cache of 200 MB. */
GJ_API gj_svm_options gj_svm_defaults(void);

typedef struct {
    gj_svm_kernel kernel; /**< With the gamma that was used. */
    double offset;
    int64_t n_iter;
    bool converged;
} gj_svm_summary;

/** Takes about nu * rows^2 * cols time, and linear memory beside the cache.
 *
 * @param coefficients  Out, one per row, from zero to its weight. They sum to nu times the weight,
 *                      and the rows where they are positive are the support vectors. */
GJ_API gj_status gj_svm_fit(gj_context *ctx, const gj_matrix *x, const double *weights,
                            const gj_svm_options *options, double *coefficients,
                            gj_svm_summary *summary);

/** The caller owns the arrays. */
typedef struct {
    gj_svm_kernel kernel;
    int64_t count;
    gj_matrix vectors;      /**< A row each; not read under GJ_SVM_PRECOMPUTED. */
    const int64_t *support; /**< GJ_SVM_PRECOMPUTED: their numbers among the training rows. */
    const double *coefficients;
} gj_svm;

/** Each row's sum of coefficient times kernel over the support vectors. */
GJ_API gj_status gj_svm_score(gj_context *ctx, const gj_svm *model, const gj_matrix *x,
                              double *scores);

/* ---- The minimum covariance determinant (Rousseeuw and Van Driessen, 1999). Rows are dense. */

typedef struct {
    /** The rows in the raw estimate, counted by weight; 0 for (rows + cols + 1) / 2, rounded up. */
    int64_t support;
    bool assume_centered;
    uint64_t seed;
} gj_mcd_options;

/** The caller owns the arrays: one value per column, cols by cols, or one per row. */
typedef struct {
    double *raw_location, *raw_covariance;
    bool *raw_support;
    /** After dropping the rows beyond the 97.5% quantile, and scaled to suit normal data. */
    double *location, *covariance;
    bool *support;
    /** Upper triangular F; |(x - location) F|^2 is a squared Mahalanobis distance. Where the
     * covariance is singular, a millionth of a column's spread counts as one deviation. */
    double *factor;
    /** Out if `singular`: the same, with the whole spread as one deviation. A squared distance is
     * then the lesser of that under `factor`, and `cutoff` more than that under this. So any row
     * that leaves the subspace is beyond the cutoff, and such rows still rank by all their columns.
     */
    double *wide_factor;
    double *distances; /**< Squared. */
    bool singular;
    /** The squared distance that about 2.5% of new normal rows exceed (Hardin and Rocke, 2005) or,
     * if the rows' tail is heavier, the first beyond it at which they thin out. Over a tenth
     * of the rows exceed it only across a gap. */
    double cutoff;
    double raw_share; /**< Of the weight, in the raw estimate. */
} gj_mcd;

/** Takes O(rows * cols^2) time for each of some tens of steps, and linear memory. Among rows at
 * equal distances, the first are kept. If the default support gives a subspace that over a quarter
 * of the rows leave, it is raised to three quarters, and `covariance` is made regular.
 *
 * The last row of the raw support may count with part of its weight. A row of no weight is in
 * neither support, and has a distance. */
GJ_API gj_status gj_mcd_fit(gj_context *ctx, const gj_matrix *x, const double *weights,
                            const gj_mcd_options *options, gj_mcd *model);

#ifdef __cplusplus
}
#endif
#endif
