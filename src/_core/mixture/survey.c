#include "base/sort.h"
#include "mixture/start.h"

enum {
    SAMPLE_ROWS = 512
};

typedef struct {
    const gj_mixture_problem *problem;
    double *pivots, *supports;
    double *partial; /* per chunk and column: the weight, sum, squares and largest of its gaps */
} survey_job;

/* A column's support is about the length that its values would span if the wide gaps between
 * them, to outliers and between distant clusters, were closed. */
static void sample_columns(void *shared, gj_chunk chunk)
{
    const survey_job *job = shared;
    const gj_matrix *x = job->problem->x;
    const int64_t draws = GJ_MIN(x->rows, SAMPLE_ROWS);
    for (int64_t j = chunk.begin; j < chunk.end; j++) {
        gj_keyed values[SAMPLE_ROWS];
        double gaps[SAMPLE_ROWS];
        int64_t count = 0, distinct = 0;
        for (int64_t i = 0; i < draws || (!count && i < draws + x->rows); i++) {
            const int64_t row = i < draws ? i * x->rows / draws : i - draws;
            values[count] = (gj_keyed){gj_value(gj_row_of(x, row).values, x->type, j), i};
            count += isfinite(values[count].key) &&
                     (!job->problem->weights || job->problem->weights[row] > 0);
        }
        gj_sort_keyed(values, count);
        for (int64_t i = 1; i < count; i++)
            distinct += (gaps[distinct] = values[i].key - values[i - 1].key) > 0;
        job->pivots[j] = count ? values[count / 2].key : 0;
        job->supports[j] = distinct >= 8
                               ? (double)distinct * gj_select(gaps, distinct, 3 * distinct / 4)
                               : INFINITY;
    }
}

GJ_INLINE void sum_typed(survey_job *job, gj_type type, gj_chunk chunk)
{
    const gj_matrix x = *job->problem->x;
    const double *weights = job->problem->weights, *pivots = job->pivots;
    double *restrict seen = job->partial + 4 * chunk.index * x.cols, *restrict sums = seen + x.cols;
    double *restrict squares = sums + x.cols, *restrict reach = squares + x.cols;
    GJ_ZERO(seen, 4 * x.cols);
    for (int64_t row = chunk.begin; row < chunk.end; row++) {
        const void *values = gj_offset(x.values, type, row * x.stride);
        const double weight = weights ? weights[row] : 1;
        for (int64_t j = 0; j < x.cols; j++) {
            const double raw = gj_value(values, type, j) - pivots[j], gap = raw == raw ? raw : 0;
            seen[j] += raw == raw ? weight : 0;
            sums[j] += weight * gap;
            squares[j] += weight * gap * gap;
            reach[j] = GJ_MAX(reach[j], fabs(gap));
        }
    }
}

static void sum_columns(void *shared, gj_chunk chunk)
{
    survey_job *job = shared;
    job->problem->x->type == GJ_FLOAT32 ? sum_typed(job, GJ_FLOAT32, chunk)
                                        : sum_typed(job, GJ_FLOAT64, chunk);
}

static bool any_missing(const gj_matrix *x)
{
    for (int64_t row = 0; row < x->rows; row++)
        for (int64_t j = 0; j < x->cols; j++)
            if (isnan(gj_value(gj_row_of(x, row).values, x->type, j)))
                return true;
    return false;
}

/* A constant column borrows the others' scale, as a geometric mean so that none dominates. */
static void set_ridge(const survey_job *job, double *variances)
{
    const gj_matrix *x = job->problem->x;
    const double given = job->problem->options->reg_covar, least = gj_smallest_allowed(x->type);
    double logs = 0, varying = 0;
    for (int64_t j = 0; j < x->cols; j++) {
        variances[j] =
            fmin(variances[j], fmax(job->supports[j] * job->supports[j], 1e-16 * variances[j]));
        logs += variances[j] > 0 ? log(variances[j]) : 0;
        varying += variances[j] > 0;
    }
    for (int64_t j = 0; j < x->cols; j++) {
        const double scale = variances[j] > 0 ? variances[j] : exp(logs / fmax(varying, 1));
        variances[j] = given >= 0 ? given : fmax(1e-6 * scale, least * least);
    }
}

gj_status gj_survey_columns(gj_context *ctx, gj_mixture_problem *problem, double *ridge)
{
    const gj_matrix *x = problem->x;
    const int64_t cols = x->cols;
    double lightest, heaviest, reach = 0;
    GJ_TRY(gj_check_weights(ctx, problem->weights, x->rows, &lightest, &heaviest));
    GJ_REQUIRE(ctx, heaviest > 0, "sample_weight is zero for every row");
    GJ_REQUIRE(ctx, heaviest >= 1e-100 && heaviest <= 1e20,
               "the largest sample_weight, %g, must be from 1e-100 to 1e20", heaviest);
    GJ_TRY(gj_check_cells(ctx, x, problem->options->marginalize));
    problem->has_missing = problem->options->marginalize && any_missing(x);
    problem->total_weight = problem->weights ? gj_sum(problem->weights, x->rows) : (double)x->rows;
    GJ_ALLOC(ctx, problem->column_means, cols);

    gj_mark mark = gj_here(ctx);
    survey_job job = {problem, problem->column_means, .supports = NULL};
    GJ_ALLOC(ctx, job.supports, cols);
    gj_plan plan = gj_plan_loop(ctx, cols, 30 * (double)GJ_MIN(x->rows, SAMPLE_ROWS));
    GJ_TRY(gj_run(ctx, &plan, sample_columns, &job));
    plan = gj_plan_chunks(ctx, x->rows, GJ_MAX(x->rows / 128, 256), 3 * gj_row_ns(x));
    GJ_ALLOC(ctx, job.partial, 4 * plan.chunks * cols);
    GJ_TRY(gj_run(ctx, &plan, sum_columns, &job));
    for (int64_t j = 0; j < cols; j++) {
        double seen = 0, sum = 0, squares = 0;
        for (const double *from = job.partial + j; from < job.partial + 4 * plan.chunks * cols;
             from += 4 * cols) {
            seen += from[0];
            sum += from[cols];
            squares += from[2 * cols];
            reach = fmax(reach, from[3 * cols]);
        }
        GJ_REQUIRE(ctx, seen > 0, "column %" PRId64 " of X has no values, only NaN", j);
        problem->column_means[j] += sum / seen;
        ridge[j] = fmax(squares / seen - sum / seen * (sum / seen), 0);
    }
    GJ_TRY(gj_check_spread(ctx, x->type, reach == 0 || reach >= gj_smallest_allowed(x->type)));
    set_ridge(&job, ridge);
    return gj_release(ctx, mark, GJ_OK);
}

gj_status gj_complete_prior(gj_context *ctx, const gj_mixture_problem *problem,
                            const gj_mixture *like)
{
    const gj_mixture_prior *prior = problem->options->prior;
    const int64_t cols = like->cols;
    if (isnan(prior->mean[0]))
        GJ_COPY(prior->mean, problem->column_means, cols);
    if (!isnan(prior->covariance[0]))
        return GJ_OK;
    gj_mark mark = gj_here(ctx);
    const gj_mixture whole = {1, cols, like->type, .means = problem->column_means};
    gj_moments moments;
    GJ_TRY(gj_moments_init(ctx, &moments, &whole));
    GJ_TRY(gj_run_pass(ctx, &(gj_pass){&whole, problem->x, problem->weights, .moments = &moments}));
    /* Weights are counts, unless they sum to too little for that. */
    const double total = problem->total_weight, count = total >= 2 ? total - 1 : total;
    const double *scatter = moments.scatters;
    for (int64_t i = 0; i < gj_covariance_size(like); i++)
        prior->covariance[i] =
            (like->type == GJ_SPHERICAL  ? gj_sum(scatter, cols) / (double)cols
             : like->type == GJ_DIAGONAL ? scatter[i]
                                         : scatter[GJ_MAX(i / cols, i % cols) * moments.stride +
                                                   GJ_MIN(i / cols, i % cols)]) /
            count;
    return gj_release(ctx, mark, GJ_OK);
}
