#include "mixture/start.h"

#include "cluster/centroid/kmeans.h"
#include "distance/nearest.h"

enum {
    /* With missing cells, a start is found on a sample that is filled in and clustered in turns. */
    FILLED_ROWS = 20000,
    FILLINGS = 4
};

static gj_status update_from(gj_context *ctx, const gj_mixture_problem *problem, gj_pass pass)
{
    pass.moments = &problem->moments;
    GJ_TRY(gj_pass_over_all(ctx, problem, &pass));
    return gj_update_model(ctx, pass.model, pass.moments, &problem->estimator);
}

/* The first round finds the means, about which the second takes accurate moments. */
static gj_status start_softly(gj_context *ctx, const gj_mixture_problem *problem, gj_pass pass)
{
    const gj_mixture *model = pass.model;
    for (int64_t c = 0; c < model->n_components; c++)
        GJ_COPY(model->means + c * model->cols, problem->column_means, model->cols);
    pass.moments = &problem->moments;
    GJ_TRY(gj_pass_over_all(ctx, problem, &pass));
    for (int64_t c = 0; c < model->n_components; c++)
        for (int64_t j = 0; pass.moments->masses[c] > 0 && j < model->cols; j++)
            model->means[c * model->cols + j] +=
                pass.moments->sums[c * pass.moments->stride + j] / pass.moments->masses[c];
    return update_from(ctx, problem, pass);
}

static gj_status find_centers(gj_context *ctx, const gj_mixture_options *options,
                              const gj_pass *pass, int64_t attempt, double *centers,
                              int32_t *labels)
{
    const int64_t k = pass->model->n_components;
    gj_dataset data;
    GJ_TRY(gj_dataset_init(ctx, &data, pass->x, pass->weights, false));
    gj_kmeans_options kmeans = gj_kmeans_defaults(k);
    kmeans.seed = pass->seed;
    kmeans.init = options->start == GJ_START_ROWS ? GJ_INIT_RANDOM : GJ_INIT_PLUSPLUS;
    /* Repairing would bring every start to the same place. */
    kmeans.refine = attempt == 0;
    if (options->given_means) {
        GJ_COPY(centers, options->given_means, k * pass->x->cols);
    } else {
        GJ_TRY(gj_dataset_survey(ctx, &data));
        if (options->start == GJ_START_KMEANS)
            return gj_kmeans_solve(ctx, &data, &kmeans, centers, labels, &(gj_kmeans_summary){0});
        GJ_TRY(gj_kmeans_start(ctx, &data, &kmeans, 0, centers));
    }
    return gj_nearest(ctx, &data.points, centers, k, NULL, labels, NULL, NULL);
}

static gj_status start_on_complete_rows(gj_context *ctx, const gj_mixture_problem *problem,
                                        gj_pass pass, int64_t attempt)
{
    const gj_mixture_options *options = problem->options;
    const gj_mixture *model = pass.model;
    const int64_t size = model->n_components * model->cols;
    if (pass.responsibilities || options->start == GJ_START_RANDOM || model->n_components == 1)
        return start_softly(ctx, problem, pass);
    gj_mark mark = gj_here(ctx);
    int32_t *labels;
    double *centers;
    GJ_ALLOC(ctx, labels, pass.x->rows);
    GJ_ALLOC(ctx, centers, size);
    GJ_TRY(find_centers(ctx, options, &pass, attempt, centers, labels));
    GJ_COPY(model->means, centers, size);
    pass.labels = labels;
    GJ_TRY(update_from(ctx, problem, pass));
    if (options->start != GJ_START_KMEANS)
        GJ_COPY(model->means, centers, size);
    return gj_release(ctx, mark, GJ_OK);
}

static gj_status take_values(gj_context *ctx, const double **values, int64_t all, int64_t width,
                             const int64_t *rows, int64_t count)
{
    gj_matrix taken = gj_dense(*values, GJ_FLOAT64, all, width);
    if (*values)
        GJ_TRY(gj_take_rows(ctx, &(gj_matrix){*values, GJ_FLOAT64, all, width, width, NULL, NULL},
                            rows, count, &taken));
    *values = taken.values;
    return GJ_OK;
}

static gj_status start_with_missing_cells(gj_context *ctx, const gj_mixture_problem *whole,
                                          gj_pass pass, int64_t attempt)
{
    gj_mixture_problem at_hand = *whole, *problem = &at_hand;
    at_hand.blocks = NULL;
    const gj_matrix *x = pass.x;
    const int64_t k = pass.model->n_components, count = GJ_MIN(x->rows, FILLED_ROWS + 50 * k);
    int64_t *rows;
    gj_matrix sample, filled;
    GJ_ALLOC(ctx, rows, count);
    GJ_TRY(gj_draw_distinct(ctx, &(gj_rng){pass.seed}, NULL, x->rows, rows, 0, count));
    GJ_TRY(take_values(ctx, &pass.weights, x->rows, 1, rows, count));
    GJ_TRY(take_values(ctx, &pass.responsibilities, x->rows, k, rows, count));
    GJ_TRY(gj_take_rows(ctx, x, rows, count, &sample));
    GJ_TRY(gj_take_rows(ctx, x, rows, count, &filled));
    for (int64_t i = 0; i < count * x->cols; i++)
        if (isnan(gj_value(filled.values, x->type, i)))
            gj_set_value((void *)filled.values, x->type, i, problem->column_means[i % x->cols]);
    pass.x = &filled;
    gj_pass filling = {pass.model, &sample,          pass.weights,
                       true,       problem->offsets, .outputs.imputed = (void *)filled.values};
    for (int round = 0; round < FILLINGS; round++) {
        GJ_TRY(start_on_complete_rows(ctx, problem, pass, attempt));
        /* Filled cells have no spread, which steps on the observed cells put back. */
        for (int step = 0; step < 3; step++) {
            gj_set_offsets(pass.model, problem->offsets);
            GJ_TRY(update_from(ctx, problem, filling));
        }
    }
    return GJ_OK;
}

gj_status gj_start_mixture(gj_context *ctx, const gj_mixture_problem *problem, int64_t attempt,
                           const gj_mixture *model)
{
    gj_mark mark = gj_here(ctx);
    const gj_mixture_options *options = problem->options;
    const int64_t k = model->n_components;
    const gj_pass pass = {model, problem->x, problem->weights,
                          .responsibilities = options->start == GJ_START_RESPONSIBILITIES
                                                  ? options->responsibilities
                                                  : NULL,
                          .seed = gj_rng_stream(options->seed, (uint64_t)attempt).counter};
    if (!options->given_weights || !options->given_means || !options->given_covariances)
        GJ_TRY(problem->has_missing ? start_with_missing_cells(ctx, problem, pass, attempt)
                                    : start_on_complete_rows(ctx, problem, pass, attempt));
    if (options->given_weights)
        GJ_COPY(model->weights, options->given_weights, k);
    if (options->given_means)
        GJ_COPY(model->means, options->given_means, k * model->cols);
    if (options->given_covariances) {
        GJ_COPY(model->covariances, options->given_covariances,
                gj_covariance_count(model) * gj_covariance_size(model));
        GJ_TRY(gj_factor_model(ctx, model, true));
    }
    return gj_release(ctx, mark, GJ_OK);
}
