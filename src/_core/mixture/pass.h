/* The one pass over the rows: each block's responsibilities are used while it is in the cache, and
 * are then forgotten. */
#ifndef GJ_MIXTURE_PASS_H
#define GJ_MIXTURE_PASS_H

#include <gunjip/mixture.h>

#include "base/matrix.h"
#include "base/parallel.h"

static inline bool gj_has_matrices(const gj_mixture *model)
{
    return model->type == GJ_FULL || model->type == GJ_TIED;
}

/* The values in one covariance, how many covariances there are, and where a component's starts. */
static inline int64_t gj_covariance_size(const gj_mixture *model)
{
    return gj_has_matrices(model)       ? model->cols * model->cols
           : model->type == GJ_DIAGONAL ? model->cols
                                        : 1;
}

static inline int64_t gj_covariance_count(const gj_mixture *model)
{
    return model->type == GJ_TIED ? 1 : model->n_components;
}

static inline int64_t gj_covariance_at(const gj_mixture *model, int64_t component)
{
    return model->type == GJ_TIED ? 0 : component * gj_covariance_size(model);
}

/* From one entry of a covariance's diagonal to the next. */
static inline int64_t gj_diagonal_step(const gj_mixture *model)
{
    return gj_has_matrices(model) ? model->cols + 1 : model->type == GJ_DIAGONAL;
}

/* Weighted moments about each component's present mean, which keeps them from cancelling. All the
 * arrays lie in one block, from `totals`, so that two sets merge by adding. */
typedef struct {
    int64_t stride, size; /* of a row of sums or scatter, and of the block */
    double *totals;       /* by the enum below */
    double *masses, *sums;
    double *scatters; /* a row, or the lower triangle of `stride` rows, for each; tied ones are
                         pooled */
} gj_moments;

enum {
    GJ_LOG_LIKELIHOOD,
    GJ_ENTROPY, /* of the responsibilities */
    GJ_WEIGHT
};

gj_status gj_moments_init(gj_context *ctx, gj_moments *moments, const gj_mixture *model);

static inline double *gj_scatter_of(const gj_moments *moments, const gj_mixture *model,
                                    int64_t component)
{
    const int64_t rows = gj_has_matrices(model) ? moments->stride : 1;
    return moments->scatters + (model->type == GJ_TIED ? 0 : component * rows * moments->stride);
}

/* With q the squared Mahalanobis distance, a component's log density is offset - q / 2 or, if there
 * are tails, offset - power * log(1 + scale * q). */
typedef struct {
    double power, scale;
} gj_tail;

typedef struct {
    const gj_mixture *model;
    const gj_matrix *x;
    const double *weights;
    bool marginalize;

    /* Responsibilities come from the first of these that is set, or else are random. */
    const double *offsets;
    const int32_t *labels;
    const double *responsibilities;
    uint64_t seed;
    const gj_tail *tails;

    gj_mixture_outputs outputs;
    const gj_moments *moments; /* optional */
    int64_t first_row;         /* of `x` in a larger whole, for random responsibilities */
    const double *squares;     /* optional, if `x` is one row: its q under each component */
    const gj_mixture *narrow;  /* optional: the model with factors of float, to measure rows by */
} gj_pass;

/* Refuses bad values. */
gj_status gj_run_pass(gj_context *ctx, const gj_pass *pass);

/* As gj_check_values(), but with `marginalize` NaN is allowed. */
gj_status gj_check_cells(gj_context *ctx, const gj_matrix *x, bool marginalize);

#endif
