#include "mixture/model.h"

#include "base/special.h"

gj_status gj_check_model(gj_context *ctx, const gj_mixture *model, const gj_matrix *x,
                         bool with_covariances)
{
    GJ_TRY(gj_check_shape(ctx, x));
    GJ_REQUIRE(ctx, !x->indptr, "mixtures do not take sparse rows");
    GJ_REQUIRE(ctx,
               model && model->weights && model->means && model->factors &&
                   (model->covariances || !with_covariances) &&
                   !model->concentrations == !model->mean_precisions &&
                   !model->concentrations == !model->degrees_of_freedom,
               "the model or one of its arrays is null");
    GJ_REQUIRE(ctx,
               (unsigned)model->type <= GJ_SPHERICAL && model->n_components >= 1 &&
                   model->n_components <= INT32_MAX,
               "the covariance type or n_components=%" PRId64 " is out of range",
               model->n_components);
    GJ_REQUIRE(ctx, model->cols == x->cols, "X has %" PRId64 " columns, and the model %" PRId64,
               x->cols, model->cols);
    return GJ_OK;
}

gj_status gj_alloc_model(gj_context *ctx, gj_mixture *model, const gj_mixture *like)
{
    const int64_t k = like->n_components,
                  size = gj_covariance_count(like) * gj_covariance_size(like);
    *model = *like;
    GJ_ALLOC_ZEROS(ctx, model->weights, k);
    GJ_ALLOC(ctx, model->means, k * like->cols);
    GJ_ALLOC(ctx, model->covariances, size);
    GJ_ALLOC_ZEROS(ctx, model->factors, size);
    double **optional[] = {&model->concentrations, &model->remainders, &model->mean_precisions,
                           &model->degrees_of_freedom};
    for (int i = 0; i < 4; i++)
        if (*optional[i])
            GJ_ALLOC(ctx, *optional[i], k);
    return GJ_OK;
}

void gj_copy_model(const gj_mixture *to, const gj_mixture *from)
{
    const int64_t k = to->n_components, size = gj_covariance_count(to) * gj_covariance_size(to);
    GJ_COPY(to->weights, from->weights, k);
    GJ_COPY(to->means, from->means, k * to->cols);
    GJ_COPY(to->covariances, from->covariances, size);
    GJ_COPY(to->factors, from->factors, size);
    if (to->remainders)
        GJ_COPY(to->remainders, from->remainders, k);
    if (!to->concentrations)
        return;
    GJ_COPY(to->concentrations, from->concentrations, k);
    GJ_COPY(to->mean_precisions, from->mean_precisions, k);
    GJ_COPY(to->degrees_of_freedom, from->degrees_of_freedom, k);
}

double gj_log_factor(const gj_mixture *model, int64_t component)
{
    const double *factor = model->factors + gj_covariance_at(model, component);
    double sum = 0, product = 1;
    for (int64_t j = 0; j < model->cols; j++) {
        product *= factor[j * gj_diagonal_step(model)];
        if (!(product > 1e-100 && product < 1e100)) {
            sum += log(product);
            product = 1;
        }
    }
    return sum + log(product);
}

static void set_expected_log_weights(const gj_mixture *model, double *offsets)
{
    double left =
        model->remainders ? 0 : -gj_digamma(gj_sum(model->concentrations, model->n_components));
    for (int64_t c = 0; c < model->n_components; c++) {
        const double whole =
            model->remainders ? gj_digamma(model->concentrations[c] + model->remainders[c]) : 0;
        offsets[c] = left + (gj_digamma(model->concentrations[c]) - whole);
        left += model->remainders ? gj_digamma(model->remainders[c]) - whole : 0;
    }
}

void gj_set_offsets(const gj_mixture *model, double *offsets)
{
    const double cols = (double)model->cols;
    if (model->concentrations)
        set_expected_log_weights(model, offsets);
    for (int64_t c = 0; c < model->n_components; c++) {
        double offset = gj_log_factor(model, c) - cols * GJ_LOG_TWO_PI / 2;
        if (!model->concentrations) {
            offsets[c] = offset + log(model->weights[c]);
            continue;
        }
        const double degrees = model->degrees_of_freedom[c];
        for (int64_t j = 0; j < model->cols; j++)
            offset += gj_digamma((degrees - (double)j) / 2) / 2;
        offsets[c] +=
            offset + cols * (GJ_LOG_TWO - log(degrees) - 1 / model->mean_precisions[c]) / 2;
    }
}

void gj_set_predictive(const gj_mixture *model, double *offsets, gj_tail *tails)
{
    const double cols = (double)model->cols;
    for (int64_t c = 0; c < model->n_components; c++) {
        const double degrees = model->degrees_of_freedom[c], precision = model->mean_precisions[c];
        tails[c] = (gj_tail){(degrees + 1) / 2, precision / ((1 + precision) * degrees)};
        offsets[c] = log(model->weights[c]) + gj_log_factor(model, c) +
                     gj_log_gamma(tails[c].power) - gj_log_gamma(tails[c].power - cols / 2) +
                     cols * (log(2 * tails[c].scale) - GJ_LOG_TWO_PI) / 2;
    }
}

/* A diagonal, spherical or tied posterior is a Wishart whose scale is held to that form, so one
 * formula serves for all. */
double gj_evidence_bound(const gj_mixture *model, const gj_moments *moments)
{
    const double cols = (double)model->cols;
    double bound = moments->totals[GJ_ENTROPY];
    for (int64_t c = 0; c < model->n_components; c++) {
        const double degrees = model->degrees_of_freedom[c];
        bound += degrees * (gj_log_factor(model, c) + cols * (GJ_LOG_TWO - log(degrees)) / 2) -
                 cols * log(model->mean_precisions[c]) / 2;
        for (int64_t j = 0; j < model->cols; j++)
            bound += gj_log_gamma((degrees - (double)j) / 2);
        bound += gj_log_gamma(model->concentrations[c]);
        if (model->remainders)
            bound += gj_log_gamma(model->remainders[c]) -
                     gj_log_gamma(model->concentrations[c] + model->remainders[c]);
    }
    return bound - (model->remainders
                        ? 0
                        : gj_log_gamma(gj_sum(model->concentrations, model->n_components)));
}
