/* Mixtures through the public interface, and the black-box gradient. */
#include "base/special.h"
#include "check.h"
#include "mixture/black_box.h"

enum {
    ROWS = 600,
    COLS = 5,
    K = 3
};
static double *values, weights[K], means[K * COLS], covariances[K * COLS * COLS],
    factors[K * COLS * COLS];
static double counts[4][K], ridge[COLS], prior_mean[COLS], prior_covariance[COLS * COLS],
    filled[ROWS * COLS];

static gj_mixture plain_model(gj_covariance_type type)
{
    return (gj_mixture){K,       COLS, type, weights, means, covariances,
                        factors, NULL, NULL, NULL,    NULL};
}

/* Under the same noise, the estimate is a smooth function of the variational parameters. */
static gj_status compare_with_differences(gj_context *ctx, const gj_matrix *x,
                                          const gj_mixture_options *options,
                                          const gj_mixture *model)
{
    gj_mixture_problem problem = {x, NULL, options, .estimator.ridge = ridge};
    gj_black_box box;
    double bound, above, below, *gradient;
    GJ_ALLOC(ctx, problem.offsets, K);
    GJ_TRY(gj_moments_init(ctx, &problem.moments, model));
    GJ_TRY(gj_black_box_init(ctx, &box, &problem, model));
    GJ_TRY(gj_estimate_bound(ctx, &box, x, NULL, 1.7, (gj_rng){5}, &bound));
    GJ_ALLOC(ctx, gradient, 2 * box.count);
    GJ_COPY(gradient, box.gradient, 2 * box.count);
    for (int64_t i = 0; i < 2 * box.count; i++) {
        const double value = box.values[i], step = 1e-5;
        box.values[i] = value + step;
        GJ_TRY(gj_estimate_bound(ctx, &box, x, NULL, 1.7, (gj_rng){5}, &above));
        box.values[i] = value - step;
        GJ_TRY(gj_estimate_bound(ctx, &box, x, NULL, 1.7, (gj_rng){5}, &below));
        box.values[i] = value;
        CHECK(fabs((above - below) / (2 * step) - gradient[i]) < 1e-5 * (1 + fabs(gradient[i])));
    }
    return GJ_OK;
}

static void check_gradient(gj_covariance_type type, bool stick_breaking)
{
    gj_context *ctx = with_threads(3);
    const gj_matrix x = gj_dense(values, GJ_FLOAT64, ROWS, COLS);
    gj_mixture model = plain_model(type);
    model.concentrations = counts[0];
    model.remainders = stick_breaking ? counts[1] : NULL;
    model.mean_precisions = counts[2];
    model.degrees_of_freedom = counts[3];
    prior_mean[0] = prior_covariance[0] = NAN;
    gj_mixture_options options = gj_mixture_defaults();
    options.prior =
        &(gj_mixture_prior){0.4, 1.3, COLS + 1.5, prior_mean, prior_covariance, 32, false};
    options.max_iter = 1;
    CHECK(gj_mixture_fit(ctx, &x, NULL, &options, &model, &(gj_mixture_summary){.ridge = ridge}) ==
          GJ_OK);
    CHECK(GJ_PUBLIC_CALL(ctx, compare_with_differences(ctx, &x, &options, &model)) == GJ_OK);
    gj_context_destroy(ctx);
}

static gj_covariance_type chosen_type;

static gj_status fit_with_holes(gj_context *ctx)
{
    const gj_matrix x = gj_dense(values, GJ_FLOAT64, ROWS, COLS);
    gj_mixture model = plain_model(chosen_type);
    gj_mixture_summary summary = {.ridge = ridge};
    gj_mixture_options options = gj_mixture_defaults();
    options.marginalize = true;
    double likelihood;
    GJ_TRY(gj_mixture_fit(ctx, &x, NULL, &options, &model, &summary));
    GJ_TRY(gj_mixture_step(ctx, &x, NULL, true, &model, &summary));
    GJ_TRY(
        gj_mixture_apply(ctx, &model, &x, NULL, true,
                         &(gj_mixture_outputs){.log_likelihood = &likelihood, .imputed = filled}));
    CHECK(likelihood / ROWS > summary.bound - 1e-9 && isfinite(filled[7]) &&
          filled[8] == values[8]);
    double held[4][K * COLS * COLS];
    gj_mixture scout =
        (gj_mixture){K, COLS, chosen_type, held[0], held[1], held[2], .factors = held[3]};
    gj_copy_model(&scout, &model);
    GJ_TRY(gj_mixture_step_averaged(ctx, &x, NULL, true, &model, &scout, &summary));
    CHECK(fabs(summary.bound - likelihood / ROWS) < 1e-9 && summary.weight_seen == 3 * ROWS);
    return GJ_OK;
}

/* A wide model of one component, whose factor is twice the identity. */
static gj_status score_by_narrow_factors(gj_context *ctx)
{
    enum {
        WIDE = 51
    };
    static float narrow[WIDE * WIDE];
    static double origin[WIDE];
    const gj_matrix stacked = gj_dense(narrow, GJ_FLOAT32, WIDE, WIDE);
    const gj_mixture model = {1, WIDE, GJ_FULL, &(double){1}, .means = origin};
    double found[2], expected = WIDE * (GJ_LOG_TWO - GJ_LOG_TWO_PI / 2);
    bool upper;
    for (int j = 0; j < WIDE; j++) {
        narrow[j * (WIDE + 1)] = 2;
        expected -= 2 * values[j] * values[j];
    }
    for (int rows = 1; rows <= 2; rows++) {
        const gj_matrix x = gj_dense(values, GJ_FLOAT64, rows, WIDE);
        GJ_TRY(gj_mixture_apply_narrow(ctx, &model, narrow, &x, NULL, false,
                                       &(gj_mixture_outputs){.log_densities = found}));
        CHECK(fabs(found[0] / expected - 1) < 1e-14);
    }
    /* The last of a row's values below the diagonal shares its word with the diagonal. */
    const int places[] = {1, 3 * WIDE + 2, WIDE * (WIDE - 1)};
    for (int i = 0; i < 3; i++) {
        narrow[places[i]] = 1;
        GJ_TRY(gj_factors_are_upper(ctx, &stacked, &upper));
        narrow[places[i]] = 0;
        CHECK(upper == (i == 0));
    }
    return GJ_OK;
}

int main(void)
{
    for (double x = 1e-3; x < 1e6; x *= 1.37) {
        CHECK(fabs(gj_log_gamma(x) - lgamma(x)) < 1e-14 * (4 + fabs(lgamma(x))));
        CHECK(fabs(gj_digamma(x + 1) - gj_digamma(x) - 1 / x) < 1e-14 * (2 + 1 / x));
    }
    values = clumped_rows(ROWS, COLS, 3);
    check_allocation_failures(score_by_narrow_factors);
    for (int type = GJ_FULL; type <= GJ_SPHERICAL; type++) {
        check_gradient((gj_covariance_type)type, false);
        check_gradient((gj_covariance_type)type, true);
    }
    for (int i = 0; i < ROWS * COLS; i += 7)
        values[i] = NAN;
    gj_context *ctx = with_threads(3);
    for (int type = GJ_SPHERICAL; type >= GJ_FULL; type--) {
        chosen_type = (gj_covariance_type)type;
        CHECK(fit_with_holes(ctx) == GJ_OK);
    }
    gj_context_destroy(ctx);
    check_allocation_failures(fit_with_holes);
    free(values);
    return 0;
}
