/* Models of what a fit in C gave. Under "state", they also hold what only Python reads. */
#include <stdio.h>

#include "predict/operation.h"

enum {
    MOST_ARRAYS = 48
};

typedef struct {
    gj_array arrays[MOST_ARRAYS];
    char names[MOST_ARRAYS][48];
    union {
        int64_t integer;
        double number;
    } scalars[MOST_ARRAYS];
    int count;
    const char *folder;
} draft;

/* A length of zero is no dimension. Null values add nothing. */
static void add(draft *d, const char *name, gj_array_type type, const void *values, int64_t rows,
                int64_t cols)
{
    if (!values)
        return;
    snprintf(d->names[d->count], sizeof d->names[0], "%s/%s", d->folder, name);
    d->arrays[d->count] =
        (gj_array){d->names[d->count], type, (rows != 0) + (cols != 0), {rows, cols}, values};
    d->count++;
}

static void add_text(draft *d, const char *name, const char *text)
{
    add(d, name, GJ_ARRAY_BYTES, text, (int64_t)strlen(text) + 1, 0);
}

static void add_integer(draft *d, const char *name, int64_t value)
{
    d->scalars[d->count].integer = value;
    add(d, name, GJ_ARRAY_INT64, &d->scalars[d->count], 0, 0);
}

static void add_number(draft *d, const char *name, double value)
{
    d->scalars[d->count].number = value;
    add(d, name, GJ_ARRAY_FLOAT64, &d->scalars[d->count], 0, 0);
}

static void add_doubles(draft *d, const char *name, const double *values, int64_t rows,
                        int64_t cols)
{
    add(d, name, GJ_ARRAY_FLOAT64, values, rows, cols);
}

static gj_array_type array_type(gj_type type)
{
    return type == GJ_FLOAT32 ? GJ_ARRAY_FLOAT32 : GJ_ARRAY_FLOAT64;
}

static void begin(draft *d, const char *kind, int64_t cols)
{
    d->count = 0;
    d->folder = "model";
    add_text(d, "kind", kind);
    add_integer(d, "cols", cols);
    add_integer(d, "exported", 1);
}

static void begin_operation(draft *d, const char *folder, const char *name)
{
    d->folder = folder;
    add_text(d, "op", name);
}

/* Ends a public call, whose memory the draft may point into. */
static gj_status finish(gj_context *ctx, gj_status status, draft *d, gj_model **model)
{
    gj_keeper held = {0};
    if (ctx->newest)
        gj_keep(ctx, NULL, &held);
    if (status == GJ_OK)
        status = gj_model_create(ctx, d->arrays, d->count, model);
    gj_free_kept(held);
    return status;
}

#define EXPORT(ctx, describe, model)                                                               \
    (gj_begin_call(ctx) != GJ_OK ? GJ_INVALID : finish(ctx, describe, &d, model))

static void add_threshold(draft *d, double offset, bool rounds)
{
    begin_operation(d, "predict", "threshold");
    add_number(d, "offset", offset);
    add_integer(d, "rounds", rounds);
}

static gj_status describe_kmeans(gj_context *ctx, const gj_kmeans_model *kmeans, draft *d)
{
    GJ_REQUIRE(ctx, kmeans, "the k-means model is null");
    const gj_matrix *stored = &kmeans->centers;
    GJ_TRY(gj_check_shape(ctx, stored));
    double *centers;
    GJ_ALLOC(ctx, centers, stored->rows * stored->cols);
    for (int64_t c = 0; c < stored->rows; c++)
        gj_expand_row(stored, c, 1, centers + c * stored->cols);
    begin(d, "KMeans", stored->cols);
    for (int i = 0; i < 2; i++) {
        begin_operation(d, i ? "transform" : "predict", "centers");
        add_doubles(d, "centers", centers, stored->rows, stored->cols);
        add_integer(d, "cosine", kmeans->metric);
    }
    return GJ_OK;
}

gj_status gj_model_of_kmeans(gj_context *ctx, const gj_kmeans_model *kmeans, gj_model **model)
{
    draft d;
    return EXPORT(ctx, describe_kmeans(ctx, kmeans, &d), model);
}

static gj_status describe_mixture(gj_context *ctx, const gj_mixture *m, draft *d)
{
    GJ_REQUIRE(ctx,
               m && m->covariances && (unsigned)m->type <= GJ_SPHERICAL && m->n_components >= 1 &&
                   m->n_components <= 1 << 20 && m->cols >= 1 && m->cols <= 1 << 20,
               "the mixture is null, lacks covariances, or has a type or a size out of range");
    const int64_t k = m->n_components, cols = m->cols;
    const int64_t size = m->type == GJ_FULL       ? k * cols * cols
                         : m->type == GJ_TIED     ? cols * cols
                         : m->type == GJ_DIAGONAL ? k * cols
                                                  : k;
    begin(d, m->concentrations ? "BayesianGaussianMixture" : "GaussianMixture", cols);
    const char *const folders[] = {"predict", "score", "probabilities"};
    for (int i = 0; i < 3; i++) {
        begin_operation(d, folders[i], "mixture");
        add_integer(d, "covariance_type", m->type);
        add_doubles(d, "weights", m->weights, k, 0);
        add_doubles(d, "means", m->means, k, cols);
        add_doubles(d, "factors", m->factors, size, 0);
        add_doubles(d, "concentrations", m->concentrations, k, 0);
        add_doubles(d, "remainders", m->remainders, k, 0);
        add_doubles(d, "mean_precisions", m->mean_precisions, k, 0);
        add_doubles(d, "degrees_of_freedom", m->degrees_of_freedom, k, 0);
    }
    d->folder = "state";
    add_doubles(d, "covariances_", m->covariances, size, 0);
    return GJ_OK;
}

gj_status gj_model_of_mixture(gj_context *ctx, const gj_mixture *mixture, gj_model **model)
{
    draft d;
    return EXPORT(ctx, describe_mixture(ctx, mixture, &d), model);
}

static gj_status describe_forest(gj_context *ctx, const gj_forest_nodes *nodes, draft *d)
{
    GJ_REQUIRE(ctx, nodes, "the forest is null");
    const int64_t total = nodes->roots[nodes->n_trees];
    begin(d, "IsolationForest", nodes->cols);
    begin_operation(d, "score", "forest");
    add(d, "roots", GJ_ARRAY_INT64, nodes->roots, nodes->n_trees + 1, 0);
    add(d, "tests", GJ_ARRAY_INT64, nodes->tests, total, 0);
    add_doubles(d, "thresholds", nodes->thresholds, total, 0);
    add(d, "lefts", GJ_ARRAY_INT32, nodes->lefts, total, 0);
    add(d, "counts", GJ_ARRAY_INT32, nodes->counts, total, 0);
    add_threshold(d, nodes->offset, true);
    return GJ_OK;
}

gj_status gj_model_of_forest(gj_context *ctx, const gj_forest *forest, gj_model **model)
{
    draft d;
    return EXPORT(ctx, describe_forest(ctx, gj_forest_nodes_of(forest), &d), model);
}

static gj_status describe_svm(gj_context *ctx, const gj_matrix *x, const double *coefficients,
                              const gj_svm_summary *summary, draft *d)
{
    GJ_REQUIRE(ctx, coefficients && summary, "the coefficients or the summary are null");
    GJ_TRY(gj_check_shape(ctx, x));
    int64_t *support, count = 0;
    double *kept;
    GJ_ALLOC(ctx, support, x->rows);
    GJ_ALLOC(ctx, kept, x->rows);
    for (int64_t i = 0; i < x->rows; i++)
        if ((kept[count] = coefficients[i]) != 0)
            support[count++] = i;
    GJ_REQUIRE(ctx, count, "every coefficient is zero");
    begin(d, "OneClassSVM", x->cols);
    begin_operation(d, "score", "svm");
    add_integer(d, "kernel", summary->kernel.kind);
    add_number(d, "gamma", summary->kernel.gamma);
    add_number(d, "coef0", summary->kernel.coef0);
    add_integer(d, "degree", summary->kernel.degree);
    add_doubles(d, "coefficients", kept, count, 0);
    add(d, "support", GJ_ARRAY_INT64, support, count, 0);
    if (summary->kernel.kind != GJ_SVM_PRECOMPUTED) {
        gj_matrix vectors;
        GJ_TRY(gj_take_rows(ctx, x, support, count, &vectors));
        if (x->indptr) {
            add(d, "vectors/indptr", GJ_ARRAY_INT64, vectors.indptr, count + 1, 0);
            add(d, "vectors/indices", GJ_ARRAY_INT32, vectors.indices, 1, 0);
            add(d, "vectors/values", array_type(x->type), vectors.values, 1, 0);
            d->arrays[d->count - 1].shape[0] = d->arrays[d->count - 2].shape[0] =
                vectors.indptr[count];
        } else {
            add(d, "vectors", array_type(x->type), vectors.values, count, x->cols);
        }
    }
    add_threshold(d, summary->offset, false);
    return GJ_OK;
}

gj_status gj_model_of_svm(gj_context *ctx, const gj_matrix *x, const double *coefficients,
                          const gj_svm_summary *summary, gj_model **model)
{
    draft d;
    return EXPORT(ctx, describe_svm(ctx, x, coefficients, summary, &d), model);
}

static gj_status describe_mcd(gj_context *ctx, const gj_mcd *mcd, int64_t cols, draft *d)
{
    GJ_REQUIRE(ctx, mcd && mcd->covariance && cols >= 1 && cols <= 1 << 20,
               "the estimate is null, lacks its covariance, or has too few or too many columns");
    double *scales;
    GJ_ALLOC(ctx, scales, cols);
    for (int64_t j = 0; j < cols; j++)
        scales[j] = -1;
    begin(d, "EllipticEnvelope", cols);
    begin_operation(d, "score", "subspace");
    add_doubles(d, "origin", mcd->location, cols, 0);
    add_doubles(d, "basis", mcd->factor, cols, cols);
    add_doubles(d, "wide_basis", mcd->singular ? mcd->wide_factor : NULL, cols, cols);
    add_doubles(d, "scales", scales, cols, 0);
    add_number(d, "cutoff", mcd->cutoff);
    add_threshold(d, -mcd->cutoff, true);
    d->folder = "state";
    add_doubles(d, "covariance_", mcd->covariance, cols, cols);
    return GJ_OK;
}

gj_status gj_model_of_mcd(gj_context *ctx, const gj_mcd *mcd, int64_t cols, gj_model **model)
{
    draft d;
    return EXPORT(ctx, describe_mcd(ctx, mcd, cols, &d), model);
}
