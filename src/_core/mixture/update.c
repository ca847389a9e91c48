/* The M step, with and without priors. */
#include "linalg/dense.h"
#include "mixture/model.h"

typedef struct {
    const gj_dense_kernels *kernels;
    const gj_mixture *model;
    bool mends;
    double *scratch;
    atomic_bool failed;
} factor_job;

static bool factor_matrix(const factor_job *job, double *covariance, double *factor,
                          double *scratch)
{
    const int64_t cols = job->model->cols;
    for (double extra = 1e-14; !job->kernels->inverse_factor(covariance, cols, scratch, factor);
         extra *= 30) {
        if (!job->mends || extra > 1e3)
            return false;
        for (int64_t j = 0; j < cols; j++)
            covariance[j * cols + j] *= 1 + extra;
    }
    return true;
}

static void factor_some(void *shared, gj_chunk chunk)
{
    factor_job *job = shared;
    const gj_mixture *model = job->model;
    const int64_t size = gj_covariance_size(model);
    bool sound = true;
    for (int64_t at = chunk.begin * size; at < chunk.end * size;
         at += gj_has_matrices(model) ? size : 1) {
        if (gj_has_matrices(model)) {
            sound &= factor_matrix(job, model->covariances + at, model->factors + at,
                                   job->scratch + chunk.worker * size);
        } else {
            sound &= model->covariances[at] >= DBL_MIN && model->covariances[at] <= DBL_MAX;
            model->factors[at] = 1 / sqrt(model->covariances[at]);
        }
    }
    if (!sound)
        job->failed = true;
}

gj_status gj_factor_model(gj_context *ctx, const gj_mixture *model, bool mends)
{
    gj_mark mark = gj_here(ctx);
    const double size = (double)gj_covariance_size(model);
    gj_plan plan = gj_plan_loop(ctx, gj_covariance_count(model),
                                size * (gj_has_matrices(model) ? 4 + (double)model->cols / 30 : 3));
    factor_job job = {gj_dense_kernels_for(ctx), model, mends, NULL, false};
    GJ_ALLOC(ctx, job.scratch, plan.workers * gj_covariance_size(model));
    GJ_TRY(gj_run(ctx, &plan, factor_some, &job));
    GJ_REQUIRE(ctx, !job.failed,
               "a component has collapsed onto too few distinct rows to have a covariance;"
               " raise reg_covar, leave it at its default, or use fewer components");
    return gj_release(ctx, mark, GJ_OK);
}

/* Adds weight * v v' to a covariance: to its lower triangle, its diagonal, or the mean of that. */
static void add_outer(const gj_mixture *model, double *restrict covariance, double weight,
                      const double *v)
{
    const int64_t cols = model->cols;
    for (int64_t i = 0; i < cols; i++) {
        if (!gj_has_matrices(model))
            covariance[i * gj_diagonal_step(model)] +=
                weight * v[i] * v[i] / (model->type == GJ_SPHERICAL ? (double)cols : 1);
        for (int64_t j = 0; gj_has_matrices(model) && j <= i; j++)
            covariance[i * cols + j] += weight * v[i] * v[j];
    }
}

static void set_to_scatter(const gj_mixture *model, double *covariance, const double *scatter,
                           int64_t stride)
{
    const int64_t cols = model->cols;
    if (model->type == GJ_SPHERICAL)
        *covariance = gj_sum(scatter, cols) / (double)cols;
    else
        for (int64_t i = 0; i < (gj_has_matrices(model) ? cols : 1); i++)
            GJ_COPY(covariance + i * cols, scatter + i * stride,
                    gj_has_matrices(model) ? i + 1 : cols);
}

/* A cache line of each column at a time. */
static void mirror_lower(double *matrix, int64_t n)
{
    for (int64_t top = 0; top < n; top += 8)
        for (int64_t j = 0, end = GJ_MIN(top + 8, n); j < end; j++)
            for (int64_t i = GJ_MAX(top, j + 1); i < end; i++)
                matrix[j * n + i] = matrix[i * n + j];
}

/* From a scatter about the new means to the covariance. `copies` components share it. */
static void finish_covariance(const gj_mixture *model, const gj_estimator *estimator,
                              double *covariance, double mass, double copies)
{
    const gj_mixture_prior *prior = estimator->prior;
    const int64_t cols = model->cols, size = gj_covariance_size(model),
                  step = gj_diagonal_step(model);
    const double count = mass + (prior ? copies * prior->degrees_of_freedom : 0);
    const double share = (estimator->ridge_on_prior ? copies : mass) / count /
                         (model->type == GJ_SPHERICAL ? (double)cols : 1);
    for (int64_t j = 0; j < cols; j++)
        covariance[j * step] = fmax(covariance[j * step], 0);
    const bool matrix = gj_has_matrices(model);
    for (int64_t row = 0; row < (matrix ? cols : 1); row++)
        for (int64_t i = row * cols, end = matrix ? i + row + 1 : size; i < end; i++)
            covariance[i] = (covariance[i] + (prior ? copies * prior->covariance[i] : 0)) / count;
    for (int64_t i = 0; i < cols; i++)
        covariance[i * step] += share * estimator->ridge[i];
    if (matrix)
        mirror_lower(covariance, cols);
}

void gj_update_counts(const gj_mixture *model, const double *masses, const gj_estimator *estimator)
{
    const gj_mixture_prior *prior = estimator->prior;
    const int64_t k = model->n_components;
    const double mean_mass = gj_sum(masses, k) / (double)k;
    double later = 0, left = 1;
    for (int64_t c = k - 1; c >= 0; c--) {
        const double mass = masses[c] + estimator->least_mass;
        model->weights[c] = mass;
        if (!prior)
            continue;
        model->weights[c] = model->concentrations[c] =
            mass + (model->remainders ? 1 : prior->concentration);
        if (model->remainders)
            model->remainders[c] = prior->concentration + later;
        later += mass;
        model->mean_precisions[c] = prior->mean_precision + mass;
        model->degrees_of_freedom[c] =
            prior->degrees_of_freedom + (model->type == GJ_TIED ? mean_mass : mass);
    }
    for (int64_t c = 0; prior && model->remainders && c < k; c++) {
        const double whole = model->concentrations[c] + model->remainders[c];
        model->weights[c] *= left / whole;
        left *= model->remainders[c] / whole;
    }
    const double total = gj_sum(model->weights, k);
    for (int64_t c = 0; c < k; c++)
        model->weights[c] /= total;
}

/* Moves a component's mean, and turns the scatter about the old one into that about the new. */
static void move_mean(const gj_mixture *model, const gj_moments *moments,
                      const gj_estimator *estimator, int64_t c, double *gap)
{
    const gj_mixture_prior *prior = estimator->prior;
    const double mass = moments->masses[c], *sums = moments->sums + c * moments->stride;
    double *mean = model->means + c * model->cols,
           *covariance = model->covariances + gj_covariance_at(model, c);
    for (int64_t j = 0; j < model->cols; j++)
        mean[j] += gap[j] = mass > 0 ? sums[j] / mass : 0;
    add_outer(model, covariance, -mass, gap);
    if (!prior)
        return;
    const double pull = prior->mean_precision / model->mean_precisions[c];
    for (int64_t j = 0; j < model->cols; j++)
        mean[j] += pull * (gap[j] = prior->mean[j] - mean[j]);
    add_outer(model, covariance, pull * mass, gap);
}

typedef struct {
    const gj_mixture *model;
    const gj_moments *moments;
    const gj_estimator *estimator;
    double *gaps; /* a row for each worker */
} update_job;

static void update_some(void *shared, gj_chunk chunk)
{
    const update_job *job = shared;
    const gj_mixture *model = job->model;
    const gj_moments *moments = job->moments;
    const int64_t sharing = model->n_components / gj_covariance_count(model);
    for (int64_t first = chunk.begin * sharing; first < chunk.end * sharing; first += sharing) {
        double *covariance = model->covariances + gj_covariance_at(model, first);
        set_to_scatter(model, covariance, gj_scatter_of(moments, model, first), moments->stride);
        for (int64_t c = first; c < first + sharing; c++)
            move_mean(model, moments, job->estimator, c, job->gaps + chunk.worker * model->cols);
        finish_covariance(model, job->estimator, covariance,
                          gj_sum(moments->masses + first, sharing) + job->estimator->least_mass,
                          (double)sharing);
    }
}

gj_status gj_update_model(gj_context *ctx, const gj_mixture *model, const gj_moments *moments,
                          const gj_estimator *estimator)
{
    gj_mark mark = gj_here(ctx);
    const gj_plan plan = gj_plan_loop(ctx, gj_covariance_count(model),
                                      (double)(gj_covariance_size(model) + 4 * model->cols));
    update_job job = {model, moments, estimator, NULL};
    GJ_ALLOC(ctx, job.gaps, plan.workers * model->cols);
    gj_update_counts(model, moments->masses, estimator);
    GJ_TRY(gj_run(ctx, &plan, update_some, &job));
    return gj_release(ctx, mark, gj_factor_model(ctx, model, estimator->mends));
}
