/* What a fit learns of its rows before it begins, and its starts. */
#ifndef GJ_MIXTURE_START_H
#define GJ_MIXTURE_START_H

#include "mixture/model.h"

typedef struct {
    const gj_matrix *x;
    const double *weights;
    const gj_mixture_options *options;
    gj_estimator estimator;
    gj_moments moments;
    double *offsets;
    /* From gj_survey_columns(): */
    double total_weight, *column_means;
    bool has_missing;
} gj_mixture_problem;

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
