/* Black-box variational inference, with reparameterised gradients (Kucukelbir et al., 2017).
 *
 * Labels are summed out. The other unknowns are unconstrained: the logit of each stick's share, the
 * means, and the precisions' factors with their diagonals as logarithms. The variational
 * distribution is an independent Gaussian on each. */
#ifndef GJ_MIXTURE_BLACK_BOX_H
#define GJ_MIXTURE_BLACK_BOX_H

#include "base/random.h"
#include "mixture/start.h"

typedef struct {
    const gj_mixture_problem *problem;
    gj_mixture sample; /* the latest draw, as a model without priors */
    bool stick_breaking;
    int64_t count;    /* of unknowns */
    double *values;   /* their means, and then the logarithms of their deviations */
    double *gradient; /* likewise */
    double *noise, *unknowns;
    double *units; /* a natural step for each */
    double *scratch;
} gj_black_box;

/* Starts around a fitted Bayesian model. */
gj_status gj_black_box_init(gj_context *ctx, gj_black_box *box, const gj_mixture_problem *problem,
                            const gj_mixture *model);

/* The evidence lower bound, apart from a constant, and its gradient, estimated from one draw and
 * from some rows whose likelihood is multiplied by `scale`. */
gj_status gj_estimate_bound(gj_context *ctx, gj_black_box *box, const gj_matrix *rows,
                            const double *weights, double scale, gj_rng rng, double *bound);

gj_status gj_infer_by_gradients(gj_context *ctx, const gj_mixture_problem *problem, int64_t attempt,
                                const gj_mixture *model, gj_mixture_summary *run);

#endif
