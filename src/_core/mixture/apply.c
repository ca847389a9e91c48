#include "mixture/model.h"

static gj_status apply(gj_context *ctx, const gj_mixture *model, const gj_matrix *x,
                       const double *weights, bool marginalize, const gj_mixture_outputs *outputs)
{
    GJ_TRY(gj_check_model(ctx, model, x, false));
    GJ_REQUIRE(ctx, outputs, "the outputs are null");
    const bool predictive =
        model->concentrations && (outputs->log_densities || outputs->log_likelihood);
    GJ_REQUIRE(ctx,
               !(predictive && (outputs->labels || outputs->responsibilities)) &&
                   !(model->concentrations && marginalize),
               "a Bayesian model gives densities and responsibilities in separate calls, and takes "
               "no missing cells");
    double lightest, heaviest, *offsets;
    gj_tail *tails = NULL;
    GJ_TRY(gj_check_weights(ctx, weights, x->rows, &lightest, &heaviest));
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
    return gj_run_pass(ctx, &(gj_pass){model, x, weights, marginalize, offsets, .tails = tails,
                                       .outputs = *outputs});
}

gj_status gj_mixture_apply(gj_context *ctx, const gj_mixture *model, const gj_matrix *x,
                           const double *weights, bool marginalize,
                           const gj_mixture_outputs *outputs)
{
    return GJ_PUBLIC_CALL(ctx, apply(ctx, model, x, weights, marginalize, outputs));
}
