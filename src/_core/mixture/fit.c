#include "mixture/black_box.h"

gj_mixture_options gj_mixture_defaults(void)
{
    return (gj_mixture_options){.n_init = 1, .max_iter = 100, .tol = 1e-3, .reg_covar = -1};
}

/* Component `left_out`, unless that is negative, gets no rows. */
static gj_status take_moments(gj_context *ctx, const gj_mixture_problem *problem,
                              const gj_mixture *model, int64_t left_out)
{
    gj_set_offsets(model, problem->offsets);
    if (left_out >= 0)
        problem->offsets[left_out] = -INFINITY;
    return gj_pass_over_all(ctx, problem,
                            &(gj_pass){model, problem->x, problem->weights, problem->has_missing,
                                       problem->offsets, .moments = &problem->moments});
}

static gj_status advance(gj_context *ctx, const gj_mixture_problem *problem,
                         const gj_mixture *model, int64_t left_out, double *bound)
{
    const gj_moments *moments = &problem->moments;
    GJ_TRY(take_moments(ctx, problem, model, left_out));
    GJ_TRY(gj_update_model(ctx, model, moments, &problem->estimator));
    *bound = model->concentrations
                 ? gj_evidence_bound(model, moments)
                 : moments->totals[GJ_LOG_LIKELIHOOD] / moments->totals[GJ_WEIGHT];
    return GJ_OK;
}

/* The lightest component that holds a row's weight, other than the heaviest; or -1. */
static int64_t lightest_in_use(const gj_mixture_problem *problem, const gj_mixture *model)
{
    const double empty = problem->options->prior->mean_precision +
                         problem->total_weight / (double)gj_all_rows(problem);
    int64_t lightest = -1, in_use = 0;
    for (int64_t c = 0; c < model->n_components; c++)
        if (model->mean_precisions[c] > empty &&
            (!in_use++ || model->mean_precisions[c] < model->mean_precisions[lightest]))
            lightest = c;
    return in_use > 1 ? lightest : -1;
}

/* Coordinate ascent drains a needless component over hundreds of iterations, or never. Deleting it
 * at once (Hughes, Kim and Sudderth, 2015) is judged after the others have had time to adjust. */
static gj_status try_pruning(gj_context *ctx, const gj_mixture_problem *problem,
                             const gj_mixture *model, double *bound)
{
    gj_mark mark = gj_here(ctx);
    gj_mixture trial;
    GJ_TRY(gj_alloc_model(ctx, &trial, model));
    for (int64_t victim; (victim = lightest_in_use(problem, model)) >= 0;) {
        double found = -INFINITY, before = -INFINITY;
        gj_copy_model(&trial, model);
        for (int left = 20;
             left && found <= *bound && (left > 18 || found + left * (found - before) > *bound);
             left--) {
            before = found;
            GJ_TRY(advance(ctx, problem, &trial, victim, &found));
        }
        if (!(found > *bound))
            break;
        gj_copy_model(model, &trial);
        *bound = found;
    }
    return gj_release(ctx, mark, GJ_OK);
}

static gj_status iterate(gj_context *ctx, const gj_mixture_problem *problem,
                         const gj_mixture *model, gj_mixture_summary *run)
{
    const gj_mixture_options *options = problem->options;
    while (run->n_iter < options->max_iter && !run->converged) {
        double bound;
        GJ_TRY(advance(ctx, problem, model, -1, &bound));
        if (options->prior && options->prior->prune &&
            (run->n_iter % 15 == 14 || fabs(bound - run->bound) < options->tol))
            GJ_TRY(try_pruning(ctx, problem, model, &bound));
        run->converged = fabs(bound - run->bound) < options->tol;
        gj_record_bound(run, bound);
        GJ_TRY(gj_progress(ctx, "iterating", run->n_iter, options->max_iter));
    }
    return GJ_OK;
}

static gj_status check_options(gj_context *ctx, const gj_mixture_options *options,
                               const gj_mixture *model, const gj_matrix *x)
{
    const gj_mixture_prior *prior = options->prior;
    const int64_t k = model->n_components;
    GJ_REQUIRE(ctx,
               (unsigned)options->start <= GJ_START_MODEL && options->n_init >= 1 &&
                   options->max_iter >= 0 && options->tol >= 0 && isfinite(options->reg_covar),
               "start, n_init, max_iter, tol or reg_covar is out of range");
    GJ_REQUIRE(ctx, x->rows >= k,
               "Too few rows: n_samples=%" PRId64 " should be >= n_components=%" PRId64, x->rows,
               k);
    GJ_REQUIRE(ctx, options->start != GJ_START_RESPONSIBILITIES || options->responsibilities,
               "the responsibilities are null");
    GJ_REQUIRE(ctx, !prior == !model->concentrations, "a prior and a Bayesian model go together");
    if (!prior)
        return GJ_OK;
    GJ_REQUIRE(ctx,
               !options->marginalize && !options->given_weights && !options->given_means &&
                   !options->given_covariances,
               "with priors, there can be no missing cells and no given parameters");
    GJ_REQUIRE(ctx,
               prior->mean && prior->covariance && prior->concentration > 0 &&
                   prior->mean_precision > 0,
               "an array of the prior is null, or one of its numbers is not positive");
    GJ_REQUIRE(ctx, prior->degrees_of_freedom > (double)(x->cols - 1),
               "degrees_of_freedom_prior=%g must be above %" PRId64 ", one less than the columns",
               prior->degrees_of_freedom, x->cols - 1);
    return GJ_OK;
}

static gj_status fit(gj_context *ctx, const gj_mixture_blocks *blocks, const gj_matrix *x,
                     const double *weights, const gj_mixture_options *options,
                     const gj_mixture *best, gj_mixture_summary *summary)
{
    GJ_REQUIRE(ctx, options && summary && summary->ridge,
               "the options, the summary or its ridge is null");
    GJ_TRY(gj_check_model(ctx, best, x, true));
    GJ_TRY(check_options(ctx, options, best, x));
    gj_mixture_problem problem = {x, weights, options, blocks, .offsets = NULL};
    GJ_TRY(gj_survey_columns(ctx, &problem, summary->ridge));
    GJ_ALLOC(ctx, problem.offsets, best->n_components);
    GJ_TRY(gj_moments_init(ctx, &problem.moments, best));
    problem.estimator =
        (gj_estimator){summary->ridge, options->reg_covar != 0, options->prior,
                       options->prior && options->reg_covar < 0,
                       10 * DBL_EPSILON * problem.total_weight / (double)gj_all_rows(&problem)};
    if (options->prior)
        GJ_TRY(gj_complete_prior(ctx, &problem, best));

    const bool resumes = options->start == GJ_START_MODEL;
    gj_mixture model;
    gj_mixture_summary run = {.n_bounds = summary->bounds ? summary->n_bounds : 0};
    GJ_TRY(gj_alloc_model(ctx, &model, best));
    GJ_ALLOC(ctx, run.bounds, run.n_bounds);
    for (int64_t attempt = 0; attempt < (resumes ? 1 : options->n_init); attempt++) {
        run = (gj_mixture_summary){.bound = resumes ? summary->bound : -INFINITY,
                                   .bounds = run.bounds,
                                   .n_bounds = run.n_bounds};
        if (resumes)
            gj_copy_model(&model, best);
        else
            GJ_TRY(gj_start_mixture(ctx, &problem, attempt, &model));
        const bool stochastic = options->prior && options->prior->batch_size > 0;
        GJ_TRY(stochastic ? gj_infer_by_gradients(ctx, &problem, attempt, &model, &run)
                          : iterate(ctx, &problem, &model, &run));
        if (attempt && !(run.bound > summary->bound))
            continue;
        gj_copy_model(best, &model);
        *summary = (gj_mixture_summary){run.converged,       run.n_iter,   run.bound,
                                        summary->bounds,     run.n_bounds, summary->ridge,
                                        problem.total_weight};
        if (summary->bounds)
            GJ_COPY(summary->bounds, run.bounds, GJ_MIN(run.n_iter, run.n_bounds));
    }
    return GJ_OK;
}

gj_status gj_mixture_fit(gj_context *ctx, const gj_matrix *x, const double *weights,
                         const gj_mixture_options *options, gj_mixture *model,
                         gj_mixture_summary *summary)
{
    return GJ_PUBLIC_CALL(ctx, fit(ctx, NULL, x, weights, options, model, summary));
}

static gj_status fit_blocks(gj_context *ctx, const gj_mixture_blocks *blocks,
                            const gj_matrix *sample, const double *weights,
                            const gj_mixture_options *options, const gj_mixture *model,
                            gj_mixture_summary *summary)
{
    GJ_REQUIRE(ctx, blocks && blocks->sum && blocks->rows >= 1 && options,
               "the blocks or the options are null, or there are no rows");
    GJ_REQUIRE(ctx, !options->prior || options->prior->batch_size <= 0,
               "a fit over blocks cannot infer by stochastic gradients");
    GJ_TRY(gj_check_model(ctx, model, &blocks->spaced, true));
    return fit(ctx, blocks, sample, weights, options, model, summary);
}

gj_status gj_mixture_fit_blocks(gj_context *ctx, const gj_mixture_blocks *blocks,
                                const gj_matrix *sample, const double *weights,
                                const gj_mixture_options *options, gj_mixture *model,
                                gj_mixture_summary *summary)
{
    return GJ_PUBLIC_CALL(ctx, fit_blocks(ctx, blocks, sample, weights, options, model, summary));
}
