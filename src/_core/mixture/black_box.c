#include "mixture/black_box.h"

#include "linalg/dense.h"

enum {
    STEPS = 200, /* in an iteration */
    WATCHED_ROWS = 4096,
    WATCHED_DRAWS = 16,
    PATIENCE = 12, /* iterations without a new high before the steps shrink */
    COOLING = 6    /* iterations over which they do */
};
static const double FIRST_RATE = 0.05;

/* The unknowns are k - 1 logits, the means, and each factor's entries on or above its diagonal. */
static int64_t factor_unknowns(const gj_mixture *model)
{
    return gj_has_matrices(model) ? model->cols * (model->cols + 1) / 2 : gj_covariance_size(model);
}

#define EACH_FACTOR_ENTRY(model, i, j, at)                                                         \
    for (int64_t i = 0; i < (model->type == GJ_SPHERICAL ? 1 : model->cols); i++)                  \
        for (int64_t j = i, at; at = gj_has_matrices(model) ? i * model->cols + j : i,             \
                     j < (gj_has_matrices(model) ? model->cols : i + 1);                           \
             j++)

static double log_sigmoid(double t)
{
    return fmin(t, 0) - log1p(exp(-fabs(t)));
}

static void set_model(const gj_mixture *model, const double *unknowns)
{
    const int64_t k = model->n_components;
    double left = 0;
    for (int64_t c = 0; c < k - 1; c++, unknowns++) {
        model->weights[c] = exp(left + log_sigmoid(*unknowns));
        left += log_sigmoid(-*unknowns);
    }
    model->weights[k - 1] = exp(left);
    GJ_COPY(model->means, unknowns, k * model->cols);
    unknowns += k * model->cols;
    for (int64_t c = 0; c < gj_covariance_count(model); c++)
        EACH_FACTOR_ENTRY(model, i, j, at)
    model->factors[gj_covariance_at(model, c) + at] = i == j ? exp(*unknowns++) : *unknowns++;
}

gj_status gj_black_box_init(gj_context *ctx, gj_black_box *box, const gj_mixture_problem *problem,
                            const gj_mixture *model)
{
    const int64_t k = model->n_components, cols = model->cols;
    const int64_t count = k - 1 + k * cols + gj_covariance_count(model) * factor_unknowns(model);
    *box = (gj_black_box){problem, .stick_breaking = model->remainders, .count = count};
    GJ_TRY(gj_alloc_model(ctx, &box->sample, &(gj_mixture){k, cols, model->type, .weights = NULL}));
    GJ_ALLOC(ctx, box->values, 2 * count);
    GJ_ALLOC(ctx, box->gradient, 2 * count);
    GJ_ALLOC(ctx, box->noise, count + 1);
    GJ_ALLOC(ctx, box->unknowns, count);
    GJ_ALLOC(ctx, box->units, count);
    GJ_ALLOC(ctx, box->scratch, 2 * gj_covariance_size(model) + 4 * cols);
    int64_t next = 0;
#define ADD_UNKNOWN(value, unit, c)                                                                \
    (box->values[next] = (value), box->units[next] = (unit),                                       \
     box->values[count + next] =                                                                   \
         log(box->units[next] / sqrt(2 * model->degrees_of_freedom[c] + 2)),                       \
     next++)
    for (int64_t c = 0; c < k - 1; c++)
        ADD_UNKNOWN(log(fmax(model->weights[c], 1e-30) /
                        fmax(gj_sum(model->weights + c + 1, k - 1 - c), 1e-30)),
                    1, c);
    for (int64_t c = 0; c < k; c++)
        for (int64_t j = 0; j < cols; j++)
            ADD_UNKNOWN(
                model->means[c * cols + j],
                1 / model->factors[gj_covariance_at(model, c) + j * gj_diagonal_step(model)], c);
    for (int64_t c = 0; c < gj_covariance_count(model); c++) {
        const double *factor = model->factors + gj_covariance_at(model, c),
                     *covariance = model->covariances + gj_covariance_at(model, c);
        EACH_FACTOR_ENTRY(model, i, j, at)
        ADD_UNKNOWN(i == j ? log(factor[at]) : factor[at],
                    i == j ? 1 : 1 / sqrt(covariance[i * cols + i] * (double)cols), c);
    }
    return GJ_OK;
}

/* Dirichlet weights are sticks too, under other Beta priors. Includes the logits' Jacobian. */
static double weigh_sticks(const gj_black_box *box, double scale)
{
    const bool stick_breaking = box->stick_breaking;
    const int64_t k = box->sample.n_components;
    const double *masses = box->problem->moments.masses,
                 concentration = box->problem->options->prior->concentration;
    double log_prior = 0, later = 0;
    for (int64_t c = k - 2; c >= 0; c--) {
        const double own = stick_breaking ? 1 : concentration,
                     rest = concentration * (stick_breaking ? 1 : (double)(k - 1 - c));
        const double taken = log_sigmoid(box->unknowns[c]), left = log_sigmoid(-box->unknowns[c]);
        later += scale * masses[c + 1];
        log_prior += own * taken + rest * left;
        box->gradient[c] = (own + scale * masses[c]) * exp(left) - (rest + later) * exp(taken);
    }
    return log_prior;
}

/* The Normal-Wishart prior enters as a scatter, `imagined`, that adds to the rows'. A diagonal
 * precision has a Gamma prior on each entry, and a spherical one on its only entry. */
static double weigh_components(gj_context *ctx, const gj_black_box *box, int64_t first,
                               int64_t sharing, double scale)
{
    const gj_mixture *model = &box->sample;
    const gj_mixture_prior *prior = box->problem->options->prior;
    const gj_moments *moments = &box->problem->moments;
    const gj_dense_kernels *dense = gj_dense_kernels_for(ctx);
    const int64_t k = model->n_components, cols = model->cols, step = gj_diagonal_step(model);
    const bool matrices = gj_has_matrices(model);
    const double *factor = model->factors + gj_covariance_at(model, first),
                 *scatter = gj_scatter_of(moments, model, first);
    double *pull = box->scratch, *whitened = pull + cols, *gap = whitened + cols,
           *imagined = gap + cols;
    const int64_t size = matrices ? cols * cols : cols, diagonal = matrices ? cols + 1 : 1;
    for (int64_t i = 0; i < size; i++)
        imagined[i] = prior->covariance[model->type == GJ_SPHERICAL ? 0 : i] +
                      (i % diagonal ? 0 : box->problem->estimator.ridge[i / diagonal]);
    for (int64_t c = first; c < first + sharing; c++) {
        double *gradient = box->gradient + k - 1 + c * cols;
        for (int64_t i = 0; i < cols; i++) {
            gap[i] = prior->mean[i] - model->means[c * cols + i];
            pull[i] =
                scale * moments->sums[c * moments->stride + i] + prior->mean_precision * gap[i];
            whitened[i] = factor[i * step] * pull[i];
            for (int64_t j = 0; matrices && j < i; j++)
                whitened[i] += factor[j * cols + i] * pull[j];
        }
        for (int64_t i = 0; i < size; i++)
            imagined[i] += prior->mean_precision * gap[i % cols] * gap[matrices ? i / cols : i];
        for (int64_t i = 0; i < cols; i++)
            gradient[i] = dense->dot(factor + i * step, whitened + i, matrices ? cols - i : 1);
    }

    const double mass = scale * gj_sum(moments->masses + first, sharing);
    double *gradient = box->gradient + k - 1 + k * cols + first * factor_unknowns(model),
           log_prior = 0;
    GJ_ZERO(gradient, factor_unknowns(model));
    for (int64_t i = 0; i < cols; i++)
        for (int64_t j = i; j < (matrices ? cols : i + 1);
             j++, gradient += model->type != GJ_SPHERICAL) {
            const double entry = factor[i * step + j - i];
            double from_prior = matrices ? 0 : imagined[i] * entry,
                   from_rows = matrices ? 0 : scatter[i] * entry;
            for (int64_t t = 0; matrices && t <= j; t++) {
                from_prior += imagined[i * cols + t] * factor[t * cols + j];
                from_rows +=
                    scatter[GJ_MAX(i, t) * moments->stride + GJ_MIN(i, t)] * factor[t * cols + j];
            }
            /* The prior's power of a diagonal entry, with the Jacobians of U U' and of exp. */
            const double power = prior->degrees_of_freedom + (double)sharing -
                                 (matrices ? (double)(cols - 1 - i) : 0);
            const double slope = -from_prior - scale * from_rows;
            log_prior += (i == j ? power * log(entry) : 0) - entry * from_prior / 2;
            *gradient += i == j ? power + mass + entry * slope : slope;
        }
    return log_prior;
}

gj_status gj_estimate_bound(gj_context *ctx, gj_black_box *box, const gj_matrix *rows,
                            const double *weights, double scale, gj_rng rng, double *bound)
{
    const gj_mixture_problem *problem = box->problem;
    const gj_mixture *model = &box->sample;
    const int64_t count = box->count, sharing = model->n_components / gj_covariance_count(model);
    const double *log_deviations = box->values + count;
    for (int64_t i = 0; i < count; i += 2)
        gj_random_normals(&rng, box->noise + i);
    for (int64_t i = 0; i < count; i++)
        box->unknowns[i] = box->values[i] + (box->noise[i] *= exp(log_deviations[i]));
    set_model(model, box->unknowns);
    gj_set_offsets(model, problem->offsets);
    GJ_TRY(gj_run_pass(ctx, &(gj_pass){model, rows, weights, false, problem->offsets,
                                       .moments = &problem->moments}));
    *bound = scale * problem->moments.totals[GJ_LOG_LIKELIHOOD] + gj_sum(log_deviations, count) +
             weigh_sticks(box, scale);
    for (int64_t first = 0; first < model->n_components; first += sharing)
        *bound += weigh_components(ctx, box, first, sharing, scale);
    for (int64_t i = 0; i < count; i++)
        box->gradient[count + i] = box->gradient[i] * box->noise[i] + 1;
    return GJ_OK;
}

typedef struct {
    gj_black_box box;
    gj_sampler sampler;
    gj_rng rng;
    double *momentum, *energy; /* Adam's running means (Kingma and Ba, 2015) */
    double steps;
} climb;

/* Rows in proportion to their weights, or all of them if they are no more than that. */
static gj_status draw_rows(gj_context *ctx, climb *state, int64_t count, gj_matrix *rows,
                           const double **weights, double *scale)
{
    const gj_mixture_problem *problem = state->box.problem;
    const bool all = problem->x->rows <= count;
    *rows = *problem->x;
    *weights = all ? problem->weights : NULL;
    *scale = all ? 1 : problem->total_weight / (double)count;
    if (all)
        return GJ_OK;
    int64_t *numbers;
    GJ_ALLOC(ctx, numbers, count);
    for (int64_t i = 0; i < count; i++)
        numbers[i] = gj_sampler_at(&state->sampler, gj_random_uniform(&state->rng));
    return gj_take_rows(ctx, problem->x, numbers, count, rows);
}

static gj_status take_step(gj_context *ctx, climb *state, double rate)
{
    gj_mark mark = gj_here(ctx);
    gj_black_box *box = &state->box;
    gj_matrix rows;
    const double *weights;
    double scale, bound;
    GJ_TRY(
        draw_rows(ctx, state, box->problem->options->prior->batch_size, &rows, &weights, &scale));
    GJ_TRY(gj_estimate_bound(ctx, box, &rows, weights, scale, (gj_rng){gj_random_bits(&state->rng)},
                             &bound));
    state->steps++;
    const double fresh = fmax(0.1, 1 / state->steps), fresh_energy = fmax(0.01, 1 / state->steps);
    for (int64_t i = 0; i < 2 * box->count; i++) {
        const double unit = i < box->count ? box->units[i] : 1, slope = box->gradient[i] * unit;
        if (!(fabs(slope) < 1e150))
            continue;
        state->momentum[i] += fresh * (slope - state->momentum[i]);
        state->energy[i] += fresh_energy * (slope * slope - state->energy[i]);
        box->values[i] += rate * unit * state->momentum[i] / sqrt(state->energy[i] + DBL_MIN);
        /* An unused stick's logit would spread until its draws overflowed. */
        if (i >= box->count)
            box->values[i] = fmin(box->values[i], log(8 * box->units[i - box->count]));
    }
    return gj_release(ctx, mark, GJ_OK);
}

/* The model takes the variational means. Its counts are those expected under them. */
static gj_status summarize(gj_context *ctx, const gj_black_box *box, const gj_mixture *model)
{
    const gj_mixture_problem *problem = box->problem;
    set_model(&box->sample, box->values);
    gj_set_offsets(&box->sample, problem->offsets);
    GJ_TRY(gj_run_pass(ctx, &(gj_pass){&box->sample, problem->x, problem->weights, false,
                                       problem->offsets, .moments = &problem->moments}));
    gj_update_counts(model, problem->moments.masses, &problem->estimator);
    set_model(model, box->values);
    const int64_t size = gj_covariance_size(model);
    for (int64_t at = 0; at < gj_covariance_count(model) * size;
         at += gj_has_matrices(model) ? size : 1) {
        if (gj_has_matrices(model))
            gj_invert_factored(gj_dense_kernels_for(ctx), model->factors + at, model->cols,
                               box->scratch, model->covariances + at);
        else
            model->covariances[at] = 1 / (model->factors[at] * model->factors[at]);
    }
    return GJ_OK;
}

gj_status gj_infer_by_gradients(gj_context *ctx, const gj_mixture_problem *problem, int64_t attempt,
                                const gj_mixture *model, gj_mixture_summary *run)
{
    gj_mark mark = gj_here(ctx);
    const gj_mixture_options *options = problem->options;
    climb state = {.rng = gj_rng_stream(~options->seed, (uint64_t)attempt)};
    GJ_TRY(gj_black_box_init(ctx, &state.box, problem, model));
    GJ_TRY(gj_sampler_init(ctx, &state.sampler, NULL, problem->weights, problem->x->rows));
    GJ_ALLOC_ZEROS(ctx, state.momentum, 2 * state.box.count);
    GJ_ALLOC_ZEROS(ctx, state.energy, 2 * state.box.count);
    /* Progress is judged on the same rows and draws each time, and for every start. */
    gj_matrix watched;
    const double *weights;
    double scale, highest = -INFINITY;
    climb watcher = state;
    watcher.rng = (gj_rng){options->seed};
    GJ_TRY(draw_rows(ctx, &watcher, WATCHED_ROWS, &watched, &weights, &scale));
    for (int64_t stalled = 0, cooled = 0; run->n_iter < options->max_iter && cooled < COOLING;) {
        const bool settled = stalled >= PATIENCE;
        cooled +=
            settled || options->max_iter - run->n_iter <= GJ_MIN(COOLING, options->max_iter / 2);
        for (int step = 0; step < STEPS; step++)
            GJ_TRY(take_step(ctx, &state, ldexp(FIRST_RATE, -(int)cooled)));
        double mean = 0, bound;
        for (uint64_t draw = 0; draw < WATCHED_DRAWS; draw++, mean += bound / WATCHED_DRAWS)
            GJ_TRY(gj_estimate_bound(ctx, &state.box, &watched, weights, scale,
                                     gj_rng_stream(options->seed, draw), &bound));
        stalled = mean > highest + options->tol && !settled ? 0 : stalled + 1;
        highest = fmax(highest, mean);
        run->converged = settled;
        gj_record_bound(run, mean);
        GJ_TRY(gj_progress(ctx, "climbing", run->n_iter, options->max_iter));
    }
    return gj_release(ctx, mark, run->n_iter ? summarize(ctx, &state.box, model) : GJ_OK);
}
