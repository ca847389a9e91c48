/* Kernel density estimates, and mean shift, which climbs them. */
#ifndef GUNJIP_DENSITY_H
#define GUNJIP_DENSITY_H

#include "neighbors.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Of r, the distance over the bandwidth. All but the first two are zero from r = 1 on. */
typedef enum {
    GJ_KERNEL_GAUSSIAN,
    GJ_KERNEL_EXPONENTIAL,
    GJ_KERNEL_TOPHAT,
    GJ_KERNEL_EPANECHNIKOV,
    GJ_KERNEL_LINEAR,
    GJ_KERNEL_COSINE
} gj_kernel;

typedef struct {
    gj_kernel kernel;
    double bandwidth;
    double rtol, atol; /**< The density may be off by atol plus rtol times itself. */
    bool skips_equal;  /**< Leave out items at distance zero, for cross-validation. */
} gj_density_options;

/** Copies a positive weight for each item into the index, or ones if `weights` is null. Not to be
 * called during a search. */
GJ_API gj_status gj_index_set_weights(gj_context *ctx, gj_index *index, const double *weights);

/** The log of the weighted mean kernel at each query, accurate however far away that is.
 *
 * The index needs weights and dense rows, and is fastest under GJ_SEARCH_UNTILED. Under Minkowski
 * metrics, with or without column weights, the density integrates to 1. Under others it has the
 * constant of Euclidean distance. */
GJ_API gj_status gj_kernel_density(gj_context *ctx, const gj_index *index, const gj_items *queries,
                                   const gj_density_options *options, double *log_densities);

/** The cells of a grid that hold rows. The caller owns the arrays. */
typedef struct {
    const double *edges;    /**< Each column's, rising, one column after another. */
    const int64_t *offsets; /**< Into `edges`: one more than the columns. */
    int64_t n_cells;
    const int32_t *cells; /**< Each one's bin in each column, in lexicographic order. */
    const double *log_densities;
} gj_histogram;

/** The log density of each dense row's cell, or minus infinity. A bin holds its lower edge, and a
 * column's last bin both. Takes O(cols * log(n_cells)) a row. */
GJ_API gj_status gj_histogram_density(gj_context *ctx, const gj_histogram *histogram,
                                      const gj_matrix *x, double *log_densities);

typedef struct {
    double bandwidth;
    bool gaussian;          /**< Otherwise the kernel is flat, and includes its edge. */
    const gj_matrix *seeds; /**< Null for the rows, or their bins. */
    double min_bin_weight;  /**< If positive, seeds are the cells of a grid that hold this much. */
    int64_t max_iter;       /**< Steps after the first. */
} gj_mean_shift_options;

/** Mean shift (Comaniciu and Meer, 2002) on dense rows. A seed stops once it moves by a thousandth
 * of the bandwidth. Modes come in falling order of density, without those that lie within the
 * bandwidth of an earlier one; there are none if no seed is near a row. Memory is linear.
 *
 * @param modes  Out, with room for a row for each seed, or each row of `x`. */
GJ_API gj_status gj_mean_shift(gj_context *ctx, const gj_matrix *x, const double *weights,
                               const gj_mean_shift_options *options, double *modes,
                               int64_t *n_modes, int64_t *n_iter);

#ifdef __cplusplus
}
#endif
#endif
