/* Using a fitted mixture on new rows. */
#include "linalg/dense.h"
#include "mixture/model.h"
#include "mixture/wide.h"

/* Completes the pass with the model's offsets. */
static gj_status run(gj_context *ctx, gj_pass pass, const gj_mixture_outputs *outputs)
{
    const gj_mixture *model = pass.model;
    GJ_REQUIRE(ctx, outputs, "the outputs are null");
    const bool predictive =
        model->concentrations && (outputs->log_densities || outputs->log_likelihood);
    GJ_REQUIRE(ctx,
               !(predictive && (outputs->labels || outputs->responsibilities)) &&
                   !(model->concentrations && pass.marginalize),
               "a Bayesian model gives densities and responsibilities in separate calls, and takes "
               "no missing cells");
    double lightest, heaviest, *offsets;
    gj_tail *tails = NULL;
    GJ_TRY(gj_check_weights(ctx, pass.weights, pass.x->rows, &lightest, &heaviest));
    GJ_ALLOC(ctx, offsets, model->n_components);
    if (predictive) {
        GJ_ALLOC(ctx, tails, model->n_components);
        gj_set_predictive(model, offsets, tails);
    } else {
        gj_set_offsets(model, offsets);
    }
    for (int64_t c = 0; c < model->n_components; c++)
        GJ_REQUIRE(
            ctx, offsets[c] < INFINITY,
            "component %" PRId64 " has a weight or a precision that is negative or not finite", c);
    pass.offsets = offsets;
    pass.tails = tails;
    pass.outputs = *outputs;
    return gj_run_pass(ctx, &pass);
}

typedef struct {
    const gj_dense_kernels *kernels;
    const gj_mixture *model; /* whose factors are of `type` */
    gj_type type;
    const gj_matrix *x;
    double *scratch, *squares, *out;
} factor_job;

static void measure_lone_row(void *shared, gj_chunk chunk)
{
    const factor_job *job = shared;
    const int64_t cols = job->model->cols;
    double *gaps = job->scratch + chunk.worker * 2 * cols;
    for (int64_t c = chunk.begin; c < chunk.end; c++) {
        const void *factor =
            gj_offset(job->model->factors, job->type, gj_covariance_at(job->model, c));
        for (int64_t j = 0; j < cols; j++)
            gaps[j] = gj_value(job->x->values, job->x->type, j) - job->model->means[c * cols + j];
        job->squares[c] = job->kernels->whitened_length(gaps, factor, job->type, cols, gaps + cols);
    }
}

static void take_diagonals(void *shared, gj_chunk chunk)
{
    const factor_job *job = shared;
    const int64_t cols = job->model->cols;
    for (int64_t c = chunk.begin; c < chunk.end; c++)
        for (int64_t j = 0, at = gj_covariance_at(job->model, c); j < cols; j++)
            job->out[c * cols + j] = gj_value(job->model->factors, job->type, at + j * (cols + 1));
}

static void widen_factors(void *shared, gj_chunk chunk)
{
    const factor_job *job = shared;
    const float *narrow = (const float *)job->model->factors;
    for (int64_t i = chunk.begin; i < chunk.end; i++)
        job->out[i] = narrow[i];
}

/* One wide row has no other to share the reading of a factor with, so each factor is read once,
 * where it lies. So are factors of float, for many. The pass then needs only the diagonals, for the
 * determinants. */
static gj_status apply(gj_context *ctx, const gj_mixture *model, gj_type type, const gj_matrix *x,
                       const double *weights, bool marginalize, const gj_mixture_outputs *outputs)
{
    GJ_TRY(gj_check_model(ctx, model, x, false));
    const int64_t k = model->n_components, cols = model->cols;
    factor_job job = {gj_dense_kernels_for(ctx), model, type, x, .out = model->factors};
    gj_mixture ready = *model;
    gj_pass pass = {&ready, x, weights, marginalize, .narrow = NULL};
    if (type == GJ_FLOAT32 && !marginalize && gj_suits_wide(model, type, x))
        pass.narrow = model;
    if (x->rows == 1 && cols > 48 && gj_has_matrices(model) && !marginalize) {
        const gj_plan plan = gj_plan_loop(ctx, k, (double)(cols * cols) / 5);
        GJ_ALLOC(ctx, job.scratch, plan.workers * 2 * cols);
        GJ_ALLOC(ctx, job.squares, k);
        GJ_TRY(gj_run(ctx, &plan, measure_lone_row, &job));
        pass.squares = job.squares;
    }
    if (pass.squares || (pass.narrow && gj_has_matrices(model))) {
        const gj_plan plan = gj_plan_loop(ctx, k, 3 * (double)cols);
        GJ_ALLOC(ctx, job.out, k * cols);
        GJ_TRY(gj_run(ctx, &plan, take_diagonals, &job));
        ready.type = GJ_DIAGONAL;
    } else if (type == GJ_FLOAT32) {
        const gj_plan plan =
            gj_plan_loop(ctx, gj_covariance_count(model) * gj_covariance_size(model), 0.4);
        GJ_ALLOC(ctx, job.out, plan.items);
        GJ_TRY(gj_run(ctx, &plan, widen_factors, &job));
    }
    ready.factors = job.out;
    return run(ctx, pass, outputs);
}

gj_status gj_mixture_apply(gj_context *ctx, const gj_mixture *model, const gj_matrix *x,
                           const double *weights, bool marginalize,
                           const gj_mixture_outputs *outputs)
{
    return GJ_PUBLIC_CALL(ctx, apply(ctx, model, GJ_FLOAT64, x, weights, marginalize, outputs));
}

gj_status gj_mixture_apply_narrow(gj_context *ctx, const gj_mixture *model, const float *factors,
                                  const gj_matrix *x, const double *weights, bool marginalize,
                                  const gj_mixture_outputs *outputs)
{
    gj_mixture narrow = model ? *model : (gj_mixture){0};
    narrow.factors = (void *)factors;
    return GJ_PUBLIC_CALL(ctx, apply(ctx, &narrow, GJ_FLOAT32, x, weights, marginalize, outputs));
}

typedef struct {
    const gj_matrix *factors;
    atomic_bool fails;
} shape_job;

static void check_rows(void *shared, gj_chunk chunk)
{
    shape_job *job = shared;
    const gj_matrix *x = job->factors;
    const size_t size = gj_type_size(x->type);
    /* Any bit but the sign of a value below the diagonal. */
    const uint64_t mask = x->type == GJ_FLOAT32 ? 0x7fffffff7fffffff : INT64_MAX;
    uint64_t below = 0, word;
    for (int64_t i = chunk.begin; i < chunk.end; i++) {
        const char *row = gj_row_of(x, i).values;
        const int64_t diagonal = i % x->cols;
        for (size_t at = 0; at + sizeof word <= (size_t)diagonal * size; at += sizeof word) {
            memcpy(&word, row + at, sizeof word);
            below |= word;
        }
        if (gj_value(row, x->type, diagonal) < 0 ||
            (diagonal && gj_value(row, x->type, diagonal - 1) != 0))
            job->fails = true;
    }
    if (below & mask)
        job->fails = true;
}

static gj_status are_upper(gj_context *ctx, const gj_matrix *factors, bool *upper)
{
    GJ_TRY(gj_check_shape(ctx, factors));
    GJ_REQUIRE(ctx, upper && !factors->indptr, "the output is null, or the factors are sparse");
    shape_job job = {factors, false};
    const gj_plan plan = gj_plan_loop(ctx, factors->rows, gj_row_ns(factors) / 3);
    GJ_TRY(gj_run(ctx, &plan, check_rows, &job));
    *upper = !job.fails;
    return GJ_OK;
}

gj_status gj_factors_are_upper(gj_context *ctx, const gj_matrix *factors, bool *upper)
{
    return GJ_PUBLIC_CALL(ctx, are_upper(ctx, factors, upper));
}
