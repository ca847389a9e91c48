/* Stepwise EM (Cappe and Moulines, 2009), with averaging (Polyak and Juditsky, 1992). */
#include "base/random.h"
#include "mixture/start.h"

/* Adds the moments of `mass` rows that `source` fits exactly, about the means of `model`. */
static void add_model_moments(const gj_mixture *model, const gj_mixture *source,
                              const double *ridge, double mass, const gj_moments *moments)
{
    const int64_t cols = model->cols, step = gj_diagonal_step(model);
    const double mean_ridge = gj_sum(ridge, cols) / (double)cols;
    for (int64_t c = 0; c < model->n_components; c++) {
        const double *covariance = source->covariances + gj_covariance_at(model, c),
                     *mean = source->means + c * cols, *origin = model->means + c * cols,
                     share = mass * source->weights[c];
        double *scatter = gj_scatter_of(moments, model, c);
        moments->masses[c] += share;
        for (int64_t i = 0; i < cols; i++) {
            const double gap = mean[i] - origin[i];
            double *row = scatter + (gj_has_matrices(model) ? i * moments->stride : 0);
            moments->sums[c * moments->stride + i] += share * gap;
            row[i] += share * (covariance[i * step] + gap * gap -
                               (model->type == GJ_SPHERICAL ? mean_ridge : ridge[i]));
            for (int64_t j = 0; gj_has_matrices(model) && j < i; j++)
                row[j] += share * (covariance[i * cols + j] + gap * (mean[j] - origin[j]));
        }
    }
}

static uint64_t hash_of_row(const gj_matrix *x, int64_t row)
{
    const void *values = gj_row_of(x, row).values;
    uint64_t hash = 0, bits;
    for (int64_t j = 0; j < x->cols; j++) {
        const double value = gj_value(values, x->type, j);
        memcpy(&bits, &value, sizeof bits);
        hash = (hash << 7 | hash >> 57) + (bits ^ bits >> 32) * 0x9e3779b97f4a7c15u;
    }
    return hash;
}

/* How many independent rows the batch is worth (Kish, 1965). Equal rows count as one heavier row,
 * so that a weight acts as a repeat. */
static gj_status count_independent_rows(gj_context *ctx, const gj_matrix *x, const double *weights,
                                        double total, double *count)
{
    struct {
        uint64_t hash;
        double share;
    } *seen;
    const int64_t size = 2 * x->rows;
    double squares = 0;
    GJ_ALLOC_ZEROS(ctx, seen, size);
    for (int64_t row = 0; row < x->rows; row++) {
        const double share = (weights ? weights[row] : 1) / total;
        const uint64_t hash = hash_of_row(x, row);
        int64_t at = gj_random_below(&(gj_rng){hash}, size);
        while (seen[at].share > 0 && seen[at].hash != hash)
            at = at + 1 < size ? at + 1 : 0;
        squares += share * (share + 2 * seen[at].share);
        seen[at].hash = hash;
        seen[at].share += share;
    }
    *count = 1 / squares;
    return GJ_OK;
}

/* The scout remembers a few rows for each parameter, which is enough for no component to collapse,
 * and more as the stream goes on, so that it settles. */
static double scout_rate(const gj_mixture *model, double rows, double share)
{
    const double cols = (double)model->cols;
    const double spread =
        gj_has_matrices(model) ? cols * (cols + 1) / 2 : (double)gj_covariance_size(model);
    const double parameters =
        (double)model->n_components * (cols + 1) + (double)gj_covariance_count(model) * spread;
    return rows / (rows + fmax(5 * parameters, sqrt(parameters * rows / share / 20)));
}

static gj_status step(gj_context *ctx, const gj_matrix *x, const double *weights, bool marginalize,
                      const gj_mixture *model, const gj_mixture *scout, gj_mixture_summary *summary)
{
    GJ_TRY(gj_check_model(ctx, model, x, true));
    GJ_TRY(gj_check_model(ctx, scout, x, true));
    GJ_REQUIRE(ctx, summary && summary->ridge && summary->weight_seen > 0 && !model->concentrations,
               "a step needs a model without priors, and the summary of its fit");
    GJ_REQUIRE(ctx,
               !scout->concentrations && scout->type == model->type &&
                   scout->n_components == model->n_components,
               "the scout must have the form of the model");
    double lightest, heaviest, *offsets, rows;
    gj_moments moments;
    GJ_TRY(gj_check_weights(ctx, weights, x->rows, &lightest, &heaviest));
    GJ_ALLOC(ctx, offsets, model->n_components);
    GJ_TRY(gj_moments_init(ctx, &moments, model));
    gj_set_offsets(scout, offsets);
    GJ_TRY(
        gj_run_pass(ctx, &(gj_pass){scout, x, weights, marginalize, offsets, .moments = &moments}));
    const double weight = moments.totals[GJ_WEIGHT], likelihood = moments.totals[GJ_LOG_LIKELIHOOD];
    if (weight == 0)
        return GJ_OK;
    const gj_estimator estimator = {summary->ridge, true,
                                    .least_mass = 10 * DBL_EPSILON * weight / (double)x->rows};
    const double share = weight / (summary->weight_seen + weight), slow = pow(share, 0.6);
    double rate = slow;
    if (scout != model) {
        GJ_TRY(count_independent_rows(ctx, x, weights, weight, &rows));
        rate = fmax(slow, scout_rate(model, rows, share));
    }
    add_model_moments(scout, scout, summary->ridge, weight * (1 - rate) / rate, &moments);
    GJ_TRY(gj_update_model(ctx, scout, &moments, &estimator));
    if (scout != model) {
        rate = fmin(fmax(slow, 8 * share), 1);
        GJ_ZERO(moments.totals, moments.size);
        add_model_moments(model, scout, summary->ridge, weight * rate, &moments);
        add_model_moments(model, model, summary->ridge, weight * (1 - rate), &moments);
        GJ_TRY(gj_update_model(ctx, model, &moments, &estimator));
    }
    summary->weight_seen += weight;
    summary->converged = false;
    gj_record_bound(summary, likelihood / weight);
    return GJ_OK;
}

gj_status gj_mixture_step(gj_context *ctx, const gj_matrix *x, const double *weights,
                          bool marginalize, gj_mixture *model, gj_mixture_summary *summary)
{
    return GJ_PUBLIC_CALL(ctx, step(ctx, x, weights, marginalize, model, model, summary));
}

gj_status gj_mixture_step_averaged(gj_context *ctx, const gj_matrix *x, const double *weights,
                                   bool marginalize, gj_mixture *model, gj_mixture *scout,
                                   gj_mixture_summary *summary)
{
    return GJ_PUBLIC_CALL(ctx, step(ctx, x, weights, marginalize, model, scout, summary));
}
