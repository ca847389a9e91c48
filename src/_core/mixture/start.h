/* What a fit learns of its rows before it begins, and its starts. */
#ifndef GJ_MIXTURE_START_H
#define GJ_MIXTURE_START_H

#include "mixture/model.h"

typedef struct {
    const gj_matrix *x;
    const double *weights;
    const gj_mixture_options *options;
    const gj_mixture_blocks *blocks; /* if set, `x` is only a sample of their rows */
    gj_estimator estimator;
    gj_moments moments;
    double *offsets;
    /* From gj_survey_columns(): */
    double total_weight, *column_means;
    bool has_missing;
} gj_mixture_problem;

static inline int64_t gj_all_rows(const gj_mixture_problem *problem)
{
    return problem->blocks ? problem->blocks->rows : problem->x->rows;
}

/* Takes the moments of all the problem's rows, wherever they are. For blocks, `pass->labels` stands
 * for the nearest means. */
gj_status gj_pass_over_all(gj_context *ctx, const gj_mixture_problem *problem, const gj_pass *pass);

gj_status gj_ask_blocks(gj_context *ctx, const gj_mixture_blocks *blocks,
                        const gj_mixture_request *request, double *sums);

/* Column sums are, for each column, the weight seen and the sum, squares and largest of its gaps
 * from a pivot; then the total weight, and whether a cell is missing. */
static inline int64_t gj_column_sums_size(int64_t cols)
{
    return 4 * cols + 2;
}

/* Refuses bad values. */
gj_status gj_sum_columns(gj_context *ctx, const gj_matrix *x, const double *weights,
                         bool marginalize, const double *pivots, double *sums);

/* Refuses bad values and weights, and writes the ridge that options->reg_covar calls for. */
gj_status gj_survey_columns(gj_context *ctx, gj_mixture_problem *problem, double *ridge);

/* Fills in the parts of the prior that are to come from the data. */
gj_status gj_complete_prior(gj_context *ctx, const gj_mixture_problem *problem,
                            const gj_mixture *like);

gj_status gj_start_mixture(gj_context *ctx, const gj_mixture_problem *problem, int64_t attempt,
                           const gj_mixture *model);

static inline void gj_record_bound(gj_mixture_summary *run, double bound)
{
    if (run->bounds && run->n_iter < run->n_bounds)
        run->bounds[run->n_iter] = bound;
    run->bound = bound;
    run->n_iter++;
}

#endif
