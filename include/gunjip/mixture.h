/* Gaussian mixtures, by maximum likelihood or with priors.
 *
 * `x` is dense and borrowed for the call. `weights` is null or holds one finite, non-negative
 * number per row. A pass over the rows takes O(rows * n_components * cols^2) time, or with diagonal
 * covariances one factor of cols less, and memory that does not grow with the rows. Sums are in
 * double, and the same seed gives the same result on any number of threads. */
#ifndef GUNJIP_MIXTURE_H
#define GUNJIP_MIXTURE_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

/** With k components of d columns, covariances are k by d by d, d by d, k by d, or k numbers. */
typedef enum {
    GJ_FULL,
    GJ_TIED,
    GJ_DIAGONAL,
    GJ_SPHERICAL
} gj_covariance_type;

/** The caller owns the arrays, which are row-major. */
typedef struct {
    int64_t n_components, cols;
    gj_covariance_type type;
    double *weights, *means, *covariances;
    /** Shaped as the covariances: upper triangular U such that U U' is the inverse, or its root. */
    double *factors;

    /* A Bayesian model has these too; otherwise they are null. One per component: */
    double *concentrations; /**< Of the Dirichlet posterior, or of each stick's Beta, with... */
    double *remainders;     /**< ...its second parameter here. Null for Dirichlet weights. */
    double *mean_precisions, *degrees_of_freedom;
} gj_mixture;

typedef enum {
    GJ_START_KMEANS,
    GJ_START_PLUSPLUS, /**< Means at rows chosen by k-means++. */
    GJ_START_ROWS,     /**< Means at random rows. */
    GJ_START_RANDOM,   /**< Random responsibilities. */
    GJ_START_RESPONSIBILITIES,
    GJ_START_MODEL /**< Carries on from the model that is passed in. */
} gj_mixture_start;

/** Dirichlet or stick-breaking weights, and Normal-Wishart components. */
typedef struct {
    double concentration, mean_precision, degrees_of_freedom;
    /** In and out; NaN as the first value asks for that of the data. `covariance` is shaped as one
     * component's. */
    double *mean, *covariance;
    /** If positive, inference is by stochastic gradients on batches of this many rows (Kucukelbir
     * et al., 2017), and an iteration is 200 steps. Otherwise it is by coordinate ascent. */
    int64_t batch_size;
    /** Coordinate ascent also tries emptying small components, and keeps what raises the bound. */
    bool prune;
} gj_mixture_prior;

typedef struct {
    gj_mixture_start start;
    const double *responsibilities; /**< x->rows by n_components. */
    /** Each that is not null replaces that part of a start without priors. */
    const double *given_weights, *given_means, *given_covariances;
    int64_t n_init, max_iter;
    /** Stop once the bound, which is the mean log-likelihood or with priors the total evidence
     * lower bound, changes by less. */
    double tol;
    /** Added to each variance. If negative: a millionth of the column's variance, or less where
     * outliers or wide gaps inflate that, which with priors is added to the prior alone. If zero, a
     * collapsed component is an error. */
    double reg_covar;
    bool marginalize;        /**< NaN is a missing value. Not with priors. */
    gj_mixture_prior *prior; /**< Null for maximum likelihood. */
    uint64_t seed;
} gj_mixture_options;

/** One k-means start, 100 iterations, tol 1e-3, relative regularisation. */
GJ_API gj_mixture_options gj_mixture_defaults(void);

/** What a fit reports, and a later call carries on from. The caller owns both arrays. */
typedef struct {
    bool converged;
    int64_t n_iter;
    double bound;   /**< In as well, under GJ_START_MODEL. */
    double *bounds; /**< Null, or room for the first `n_bounds` iterations' bounds. */
    int64_t n_bounds;
    double *ridge; /**< One per column: what was added to its variances. */
    double weight_seen;
} gj_mixture_summary;

/** Expectation-maximisation (Dempster, Laird and Rubin, 1977) or, with priors, variational
 * inference (Attias, 2000; Blei and Jordan, 2006). The start of highest bound wins. */
GJ_API gj_status gj_mixture_fit(gj_context *ctx, const gj_matrix *x, const double *weights,
                                const gj_mixture_options *options, gj_mixture *model,
                                gj_mixture_summary *summary);

/** How a block's rows are shared among the components. */
typedef enum {
    GJ_SHARE_BY_DENSITY,
    GJ_SHARE_BY_NEAREST_MEAN,
    GJ_SHARE_AS_GIVEN,
    GJ_SHARE_AT_RANDOM,
    GJ_SHARE_NOTHING /**< Each column is summed alone, about the first mean. */
} gj_mixture_sharing;

/** What a fit over blocks asks of each block. It is to be passed on as it is. */
typedef struct {
    gj_mixture_sharing sharing;
    int64_t n_components, cols;
    gj_covariance_type type;
    const double *means;
    /** Null unless sharing is by density. `offsets` has one number per component. */
    const double *weights, *factors, *offsets;
    bool marginalize;
    uint64_t seed;
    int64_t n_sums;
} gj_mixture_request;

/** One block's part of a pass. Here all weights may be zero.
 *
 * @param first_row         The number of the block's first row among all rows.
 * @param responsibilities  x->rows by n_components under GJ_SHARE_AS_GIVEN; otherwise not read.
 * @param sums              Out, request->n_sums numbers. Those of two blocks merge by adding. */
GJ_API gj_status gj_mixture_accumulate(gj_context *ctx, const gj_mixture_request *request,
                                       const gj_matrix *x, const double *weights, int64_t first_row,
                                       const double *responsibilities, double *sums);

enum {
    GJ_SPACED_ROWS = 512
};

/** Rows that are held in blocks, anywhere. */
typedef struct {
    int64_t rows;
    /** Row i * rows / m for each i below m, the lesser of `rows` and GJ_SPACED_ROWS. */
    gj_matrix spaced;
    const double *spaced_weights;
    /** Runs on the calling thread, and writes the sum of gj_mixture_accumulate() over all blocks.
     * Return false to end the call with GJ_CANCELLED. */
    bool (*sum)(void *user, const gj_mixture_request *request, double *sums);
    void *user;
} gj_mixture_blocks;

/** gj_mixture_fit() on all the blocks, with one call of `sum` for each pass, and from the same
 * start the same result up to rounding. Inference by stochastic gradients is refused.
 *
 * `sample`, its weights and options->responsibilities stand for the rows where a start needs more
 * than sums: to choose means, or to fill in missing cells. It has at least n_components rows. */
GJ_API gj_status gj_mixture_fit_blocks(gj_context *ctx, const gj_mixture_blocks *blocks,
                                       const gj_matrix *sample, const double *weights,
                                       const gj_mixture_options *options, gj_mixture *model,
                                       gj_mixture_summary *summary);

/** One step of stepwise EM (Cappe and Moulines, 2009) on a fitted model without priors. The step is
 * the batch's share of all the weight seen, to the power 0.6. */
GJ_API gj_status gj_mixture_step(gj_context *ctx, const gj_matrix *x, const double *weights,
                                 bool marginalize, gj_mixture *model, gj_mixture_summary *summary);

/** The same with longer steps, which cross the plateaus of the likelihood sooner. `scout` takes
 * them, and the model follows as its running average. The scout starts as a copy of the model, in
 * arrays of its own, and is kept from call to call. The bound is the scout's. Memory is 32 bytes a
 * row. */
GJ_API gj_status gj_mixture_step_averaged(gj_context *ctx, const gj_matrix *x,
                                          const double *weights, bool marginalize,
                                          gj_mixture *model, gj_mixture *scout,
                                          gj_mixture_summary *summary);

/** Any may be null. */
typedef struct {
    int64_t *labels;        /**< The most responsible component; ties go to the lowest. */
    void *responsibilities; /**< x->rows by n_components, of x's type. */
    /** One per row, of x's type. Of a Bayesian model, the posterior predictive; it cannot be asked
     * for together with the two above. */
    void *log_densities;
    double *log_likelihood; /**< Their weighted sum. */
    void *imputed; /**< Contiguous and like x: each missing cell gets its conditional mean. */
} gj_mixture_outputs;

/** Does not read model->covariances. */
GJ_API gj_status gj_mixture_apply(gj_context *ctx, const gj_mixture *model, const gj_matrix *x,
                                  const double *weights, bool marginalize,
                                  const gj_mixture_outputs *outputs);

/** The same, with `factors` in the place of model->factors. Several wide rows of floats are then
 * measured in floats, which errs about as much as rounding the factors did. */
GJ_API gj_status gj_mixture_apply_narrow(gj_context *ctx, const gj_mixture *model,
                                         const float *factors, const gj_matrix *x,
                                         const double *weights, bool marginalize,
                                         const gj_mixture_outputs *outputs);

/** Whether square factors, stacked one under another, are all upper triangular with no negative
 * value on the diagonal. The calls above take that on trust. */
GJ_API gj_status gj_factors_are_upper(gj_context *ctx, const gj_matrix *factors, bool *upper);

#ifdef __cplusplus
}
#endif
#endif
