/* Operations that hand their arrays to one function of the core. */
#include <gunjip/density.h>
#include <gunjip/neural.h>

#include "predict/operation.h"

typedef struct {
    gj_mixture model;
    const float *narrow_factors; /* null, or in the place of the model's */
    bool marginalize;
} mixture;

static void load_mixture(gj_loader *loader, void *state)
{
    mixture *m = state;
    const int64_t k = gj_field_length(loader, "weights", GJ_ARRAY_FLOAT64), cols = loader->cols;
    const gj_covariance_type type =
        (gj_covariance_type)gj_integer_field(loader, "covariance_type", 0, GJ_SPHERICAL);
    m->model = (gj_mixture){.n_components = k, .cols = cols, .type = type};
    m->model.weights = (double *)gj_doubles_field(loader, "weights", k, false);
    m->model.means = (double *)gj_doubles_field(loader, "means", k * cols, false);
    const int64_t each = type == GJ_SPHERICAL ? 1 : type == GJ_DIAGONAL ? cols : cols * cols;
    if (gj_loaded(loader))
        gj_expect(loader, each <= INT64_MAX / k, "factors", "is too large");
    int64_t size = !gj_loaded(loader) ? 0 : type == GJ_TIED ? each : k * each;
    if (gj_has_field(loader, "narrow_factors"))
        m->narrow_factors = gj_values_field(loader, "narrow_factors", GJ_ARRAY_FLOAT32, &size);
    else
        m->model.factors = (double *)gj_doubles_field(loader, "factors", size, false);
    for (int64_t i = 0; m->narrow_factors && i < size; i++)
        gj_expect(loader, isfinite(m->narrow_factors[i]), "narrow_factors", "is not finite");
    if (gj_has_field(loader, "concentrations")) {
        const char *const names[] = {"concentrations", "mean_precisions", "degrees_of_freedom",
                                     "remainders"};
        double **const fields[] = {&m->model.concentrations, &m->model.mean_precisions,
                                   &m->model.degrees_of_freedom, &m->model.remainders};
        for (int f = 0; f < 3 + gj_has_field(loader, "remainders"); f++) {
            *fields[f] = (double *)gj_doubles_field(loader, names[f], k, false);
            for (int64_t c = 0; *fields[f] && c < k; c++)
                gj_expect(loader, (*fields[f])[c] > (f == 2 ? (double)cols - 1 : 0), names[f],
                          "is too small");
        }
    }
    m->marginalize = gj_integer_field(loader, "marginalize", 0, 1);
    loader->width = k;
}

static gj_status apply_mixture(gj_call *call, const mixture *m, gj_mixture_outputs outputs)
{
    if (m->narrow_factors)
        return gj_mixture_apply_narrow(call->ctx, &m->model, m->narrow_factors, &call->x, NULL,
                                       m->marginalize, &outputs);
    return gj_mixture_apply(call->ctx, &m->model, &call->x, NULL, m->marginalize, &outputs);
}

static gj_status run_components(gj_call *call, const void *state)
{
    return apply_mixture(call, state, (gj_mixture_outputs){.labels = call->labels});
}

static gj_status run_densities(gj_call *call, const void *state)
{
    gj_matrix found;
    GJ_TRY(gj_new_rows(call, 1, call->x.type, &found));
    GJ_TRY(apply_mixture(call, state, (gj_mixture_outputs){.log_densities = (void *)found.values}));
    for (int64_t i = 0; i < found.rows; i++)
        call->scores[i] = gj_value(found.values, found.type, i);
    return GJ_OK;
}

static gj_status run_responsibilities(gj_call *call, const void *state)
{
    const mixture *m = state;
    gj_matrix found;
    GJ_TRY(gj_new_rows(call, m->model.n_components, call->x.type, &found));
    GJ_TRY(apply_mixture(call, m, (gj_mixture_outputs){.responsibilities = (void *)found.values}));
    call->x = found;
    return GJ_OK;
}

static void load_forest(gj_loader *loader, void *state)
{
    int64_t total = gj_field_length(loader, "tests", GJ_ARRAY_INT64);
    gj_forest_nodes nodes = {.n_trees = gj_field_length(loader, "roots", GJ_ARRAY_INT64) - 1,
                             .cols = loader->cols};
    nodes.roots = gj_offsets_field(loader, "roots", nodes.n_trees, total, 1);
    nodes.tests = gj_values_field(loader, "tests", GJ_ARRAY_INT64, &total);
    nodes.thresholds = gj_values_field(loader, "thresholds", GJ_ARRAY_FLOAT64, &total);
    nodes.lefts = gj_values_field(loader, "lefts", GJ_ARRAY_INT32, &total);
    nodes.counts = gj_values_field(loader, "counts", GJ_ARRAY_INT32, &total);
    if (gj_loaded(loader))
        loader->status = gj_forest_create(loader->ctx, &nodes, state);
}

static gj_status run_forest(gj_call *call, const void *state)
{
    return gj_forest_score(call->ctx, *(gj_forest *const *)state, &call->x, call->scores);
}

static void destroy_forest(void *state)
{
    gj_forest_destroy(*(gj_forest **)state);
}

static void load_svm(gj_loader *loader, void *state)
{
    gj_svm *svm = state;
    svm->kernel.kind =
        (gj_svm_kernel_kind)gj_integer_field(loader, "kernel", 0, GJ_SVM_PRECOMPUTED);
    svm->kernel.gamma = gj_number_field(loader, "gamma", 0);
    gj_expect(loader, svm->kernel.gamma >= 0, "gamma", "is negative");
    svm->kernel.coef0 = gj_number_field(loader, "coef0", 0);
    svm->kernel.degree = gj_integer_field(loader, "degree", 0, INT64_MAX);
    svm->count = gj_field_length(loader, "coefficients", GJ_ARRAY_FLOAT64);
    svm->coefficients = gj_doubles_field(loader, "coefficients", svm->count, false);
    if (svm->kernel.kind == GJ_SVM_PRECOMPUTED) {
        svm->support = gj_longs_field(loader, "support", svm->count, 0, loader->cols - 1);
        return;
    }
    svm->vectors = gj_matrix_field(loader, "vectors", loader->cols);
    gj_expect(loader,
              gj_loaded(loader) && svm->vectors.rows == svm->count &&
                  gj_check_values(loader->ctx, &svm->vectors, "", NULL) == GJ_OK,
              "vectors", "does not match the coefficients, or is not finite");
}

static gj_status run_svm(gj_call *call, const void *state)
{
    return gj_svm_score(call->ctx, state, &call->x, call->scores);
}

typedef struct {
    gj_art_options options;
    const double *templates;
    int64_t count;
    bool strict; /* rows may hold only 0 and 1 */
} resonance;

static void load_resonance(gj_loader *loader, void *state)
{
    resonance *art = state;
    gj_art_options *options = &art->options;
    options->binary = gj_integer_field(loader, "binary", 0, 1);
    options->complement = gj_integer_field(loader, "complement", 0, 1);
    options->lows = gj_doubles_field(loader, "lows", loader->cols, false);
    options->ranges = gj_doubles_field(loader, "ranges", loader->cols, false);
    options->vigilance = gj_number_field(loader, "vigilance", 0);
    options->alpha = gj_number_field(loader, "alpha", 1);
    options->learning_rate = 1;
    art->strict = gj_integer_field(loader, "strict", 0, 1);
    const int64_t width = loader->cols * (1 + options->complement);
    art->count = gj_dense_field(loader, "templates", width).rows;
    art->templates = gj_doubles_field(loader, "templates", art->count * width, false);
}

static gj_status run_resonance(gj_call *call, const void *state)
{
    const resonance *art = state;
    int32_t *found;
    GJ_SCRATCH(call, found, call->x.rows);
    GJ_TRY(gj_art_predict(call->ctx, &call->x, &art->options, art->templates, art->count, found));
    for (int64_t i = 0; art->strict && i < call->x.rows; i++)
        for (int64_t j = 0; j < call->x.cols; j++) {
            const double value = gj_value(gj_row_of(&call->x, i).values, call->x.type, j);
            GJ_REQUIRE(call->ctx, value == 0 || value == 1,
                       "ART1 takes only 0 and 1, but X contains %g at row %" PRId64
                       ", column %" PRId64,
                       value, i, j);
        }
    gj_give_labels(call, found, NULL);
    return GJ_OK;
}

static void load_histogram(gj_loader *loader, void *state)
{
    gj_histogram *grid = state;
    const int64_t n_edges = gj_field_length(loader, "edges", GJ_ARRAY_FLOAT64);
    grid->edges = gj_doubles_field(loader, "edges", n_edges, true);
    grid->offsets = gj_offsets_field(loader, "offsets", loader->cols, n_edges, 2);
    grid->n_cells = gj_field_length(loader, "log_densities", GJ_ARRAY_FLOAT64);
    grid->log_densities = gj_doubles_field(loader, "log_densities", grid->n_cells, true);
    grid->cells =
        gj_values_field(loader, "cells", GJ_ARRAY_INT32, &(int64_t){grid->n_cells * loader->cols});
}

static gj_status run_histogram(gj_call *call, const void *state)
{
    return gj_histogram_density(call->ctx, state, &call->x, call->scores);
}

static void load_nothing(gj_loader *loader, void *state)
{
    (void)loader, (void)state;
}

static gj_status run_noise(gj_call *call, const void *state)
{
    (void)state;
    for (int64_t i = 0; i < call->x.rows; i++)
        call->labels[i] = -1;
    return gj_check_present_values(call->ctx, &call->x);
}

const gj_operation gj_fitted_operations[] = {
    {"mixture", GJ_GIVES_LABELS, sizeof(mixture), load_mixture, run_components, NULL},
    {"mixture", GJ_GIVES_SCORES, sizeof(mixture), load_mixture, run_densities, NULL},
    {"mixture", GJ_GIVES_ROWS, sizeof(mixture), load_mixture, run_responsibilities, NULL},
    {"forest", GJ_GIVES_SCORES, sizeof(gj_forest *), load_forest, run_forest, destroy_forest},
    {"svm", GJ_GIVES_SCORES, sizeof(gj_svm), load_svm, run_svm, NULL},
    {"resonance", GJ_GIVES_LABELS, sizeof(resonance), load_resonance, run_resonance, NULL},
    {"histogram", GJ_GIVES_SCORES, sizeof(gj_histogram), load_histogram, run_histogram, NULL},
    {"noise", GJ_GIVES_LABELS, 1, load_nothing, run_noise, NULL},
    {0},
};
