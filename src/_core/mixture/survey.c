#include "mixture/start.h"
#include "simd/network.h"

typedef struct {
    const gj_matrix *x;
    const double *weights;
    double *pivots, *supports;
    double *partial; /* four of the column sums for each chunk and column */
    const gj_network_kernels *network;
} survey_job;

/* Infinite if the cell is missing or has no weight. */
GJ_INLINE double counted_value(const survey_job *job, int64_t row, int64_t column)
{
    const double value = gj_value(gj_row_of(job->x, row).values, job->x->type, column);
    return isfinite(value) && (!job->weights || job->weights[row] > 0) ? value : INFINITY;
}

/* A column's support is about the length that its values would span if the wide gaps between
 * them, to outliers and between distant clusters, were closed. */
static void sample_columns(void *shared, gj_chunk chunk)
{
    const survey_job *job = shared;
    const gj_matrix *x = job->x;
    const int64_t draws = GJ_MIN(x->rows, GJ_SPACED_ROWS);
    _Alignas(64) double values[GJ_SPACED_ROWS][GJ_SORTED_COLS];
    for (int64_t i = 0; i < draws; i++)
        for (int64_t j = 0, row = i * x->rows / draws; j < GJ_SORTED_COLS; j++)
            values[i][j] = counted_value(job, row, GJ_MIN(chunk.begin + j, chunk.end - 1));
    job->network->sort_columns(values[0], draws, GJ_SORTED_COLS);
    int64_t distinct[GJ_SORTED_COLS] = {0};
    for (int64_t j = 0, count; j < chunk.end - chunk.begin; j++) {
        for (count = draws; count && values[count - 1][j] == INFINITY;)
            count--;
        double pivot = values[count / 2][j];
        for (int64_t row = 0; pivot == INFINITY && row < x->rows; row++)
            pivot = counted_value(job, row, chunk.begin + j);
        job->pivots[chunk.begin + j] = pivot < INFINITY ? pivot : 0;
        for (int64_t i = 0; i < draws; i++) {
            const double gap = i + 1 < count ? values[i + 1][j] - values[i][j] : 0;
            values[i][j] = gap;
            distinct[j] += gap > 0;
        }
    }
    job->network->sort_columns(values[0], draws, GJ_SORTED_COLS);
    for (int64_t j = 0; j < chunk.end - chunk.begin; j++)
        job->supports[chunk.begin + j] =
            distinct[j] >= 8
                ? (double)distinct[j] * values[draws - distinct[j] + 3 * distinct[j] / 4][j]
                : INFINITY;
}

GJ_INLINE void sum_typed(survey_job *job, gj_type type, gj_chunk chunk)
{
    const gj_matrix x = *job->x;
    const double *weights = job->weights, *pivots = job->pivots;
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
    job->x->type == GJ_FLOAT32 ? sum_typed(job, GJ_FLOAT32, chunk)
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

gj_status gj_sum_columns(gj_context *ctx, const gj_matrix *x, const double *weights,
                         bool marginalize, const double *pivots, double *sums)
{
    gj_mark mark = gj_here(ctx);
    const int64_t cols = x->cols;
    survey_job job = {x, weights, (double *)pivots, .supports = NULL};
    GJ_TRY(gj_check_cells(ctx, x, marginalize));
    gj_plan plan = gj_plan_chunks(ctx, x->rows, GJ_MAX(x->rows / 128, 256), 3 * gj_row_ns(x));
    GJ_ALLOC(ctx, job.partial, 4 * plan.chunks * cols);
    GJ_TRY(gj_run(ctx, &plan, sum_columns, &job));
    GJ_ZERO(sums, 4 * cols);
    for (const double *from = job.partial; from < job.partial + 4 * plan.chunks * cols;
         from += 4 * cols)
        for (int64_t i = 0; i < 4 * cols; i++)
            sums[i] = i < 3 * cols ? sums[i] + from[i] : fmax(sums[i], from[i]);
    sums[4 * cols] = weights ? gj_sum(weights, x->rows) : (double)x->rows;
    sums[4 * cols + 1] = marginalize && any_missing(x);
    return gj_release(ctx, mark, GJ_OK);
}

/* A constant column borrows the others' scale, as a geometric mean so that none dominates. */
static void set_ridge(const survey_job *job, double given, double *variances)
{
    const gj_matrix *x = job->x;
    const double least = gj_smallest_allowed(x->type);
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
    GJ_TRY(gj_check_fit_weights(ctx, problem->weights, x->rows, &lightest, &heaviest));
    GJ_REQUIRE(ctx, heaviest >= 1e-100 && heaviest <= 1e20,
               "the largest sample_weight, %g, must be from 1e-100 to 1e20", heaviest);
    GJ_ALLOC(ctx, problem->column_means, cols);

    gj_mark mark = gj_here(ctx);
    const gj_mixture_blocks *blocks = problem->blocks;
    const bool marginalize = problem->options->marginalize;
    survey_job job = {blocks ? &blocks->spaced : x,
                      blocks ? blocks->spaced_weights : problem->weights, problem->column_means,
                      .network = gj_network_kernels_for(ctx)};
    double *sums;
    GJ_ALLOC(ctx, job.supports, cols);
    GJ_ALLOC(ctx, sums, gj_column_sums_size(cols));
    gj_plan plan =
        gj_plan_chunks(ctx, cols, GJ_SORTED_COLS, 10 * (double)GJ_MIN(job.x->rows, GJ_SPACED_ROWS));
    GJ_TRY(gj_run(ctx, &plan, sample_columns, &job));
    const gj_mixture_request request = {GJ_SHARE_NOTHING,
                                        1,
                                        cols,
                                        GJ_DIAGONAL,
                                        job.pivots,
                                        .marginalize = marginalize,
                                        .n_sums = gj_column_sums_size(cols)};
    GJ_TRY(blocks ? gj_ask_blocks(ctx, blocks, &request, sums)
                  : gj_sum_columns(ctx, x, problem->weights, marginalize, job.pivots, sums));
    problem->total_weight = sums[4 * cols];
    problem->has_missing = sums[4 * cols + 1] > 0;
    GJ_REQUIRE(ctx, problem->total_weight >= 1e-100, "sample_weight must sum to at least 1e-100");
    for (int64_t j = 0; j < cols; j++) {
        const double seen = sums[j], mean = sums[cols + j] / seen;
        GJ_REQUIRE(ctx, seen > 0, "column %" PRId64 " of X has no values, only NaN", j);
        problem->column_means[j] += mean;
        ridge[j] = fmax(sums[2 * cols + j] / seen - mean * mean, 0);
        reach = fmax(reach, sums[3 * cols + j]);
    }
    GJ_TRY(gj_check_spread(ctx, x->type, reach));
    set_ridge(&job, problem->options->reg_covar, ridge);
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
    GJ_TRY(gj_pass_over_all(ctx, problem,
                            &(gj_pass){&whole, problem->x, problem->weights, .moments = &moments}));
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
