/* Metrics, the items that they measure, and tables of distances. */
#ifndef GUNJIP_DISTANCE_H
#define GUNJIP_DISTANCE_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Under every metric but GJ_GOWER and the last two, equal items are at distance zero. */
typedef enum {
    /* Dense or sparse rows. */
    GJ_EUCLIDEAN,
    GJ_SQEUCLIDEAN,
    GJ_COSINE, /**< A row of zeros is at distance 1 from any other row. */
    GJ_MANHATTAN,
    GJ_CHEBYSHEV,
    /* Dense or sparse rows, in which any value but zero is true. */
    GJ_JACCARD,
    GJ_DICE,
    GJ_MATCHING, /**< The share of columns that differ. */
    GJ_ROGERS_TANIMOTO,
    GJ_SOKAL_SNEATH,
    GJ_YULE,
    /* Dense rows. */
    GJ_MINKOWSKI,
    GJ_CORRELATION, /**< A constant row is at distance 1 from any that is not. */
    GJ_MAHALANOBIS,
    GJ_HAVERSINE, /**< Rows are latitude and longitude; all angles are in radians. */
    GJ_HAMMING,   /**< The share of columns whose values differ. */
    GJ_CANBERRA,
    GJ_BRAY_CURTIS,
    /** The mean of min(|a - b|, 1) over the columns where neither row is NaN, or 1 if there are
     * none. So divide numbers and ranks by their range, and code categories as whole numbers. */
    GJ_GOWER,
    /* Sequences. */
    GJ_LEVENSHTEIN,
    GJ_DTW, /**< The root of the least sum of squared differences along a warping path. */
    /** Row i of a query holds its distance to each indexed item. A sparse row lists only some,
     * explicit zeros included, and the rest are out of reach. */
    GJ_PRECOMPUTED,
    GJ_CUSTOM
} gj_metric_kind;

typedef struct {
    gj_metric_kind kind;
    double p; /**< GJ_MINKOWSKI: positive and finite. */
    /** Null, or one per column. For GJ_GOWER and GJ_HAMMING they weight the mean. For the
     * Euclidean, Manhattan, Chebyshev and Minkowski metrics they multiply dense rows. */
    const double *weights;
    /** GJ_MAHALANOBIS: row-major F, cols by cols, such that F F' is the inverse covariance. */
    const double *whitening;
    /** GJ_DTW: how far a path may stray from the diagonal, beyond the difference in length.
     * Negative for no limit. */
    int64_t band;
    /** GJ_CUSTOM: a symmetric distance between item i of one set and item j of another, which are
     * known by their `user` fields. Runs on the calling thread; return false to cancel. */
    bool (*measure)(void *left, int64_t i, void *right, int64_t j, double *distance);
} gj_metric;

/** A set of under 2^31 items, borrowed. */
typedef struct {
    int64_t count;
    gj_matrix x;          /**< A row per item; for GJ_DTW, a row per time step of all the series. */
    const uint32_t *text; /**< GJ_LEVENSHTEIN: the code points of all the strings. */
    const int64_t *offsets; /**< Sequences: count + 1 offsets into `text` or the rows of `x`. */
    void *user;
} gj_items;

GJ_API gj_items gj_rows(gj_matrix x);

/** All distances from the items of `a` to those of `b`, or among those of `a` if `b` is null, in
 * which case the table is exactly symmetric. Both sets must be dense, or both sparse.
 *
 * @param out  Out, row-major, a->count by b->count values of `type`. */
GJ_API gj_status gj_pairwise(gj_context *ctx, const gj_metric *metric, const gj_items *a,
                             const gj_items *b, gj_type type, void *out);

#ifdef __cplusplus
}
#endif
#endif
