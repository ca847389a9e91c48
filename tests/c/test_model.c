/* Models that C fits. Given a folder, it leaves them there with their rows and labels. */
#include <gunjip/gunjip.h>

#include "base/system.h"
#include "check.h"

enum {
    ROWS = 64,
    COLS = 3,
    K = 2,
    KINDS = 8,
    READERS = 4
};
static gj_matrix x;
static gj_model *models[KINDS];
static int64_t expected[KINDS][ROWS];
static int kind;

static gj_status of_kmeans(gj_context *ctx, gj_model **model)
{
    const gj_kmeans_model centers = {gj_dense(x.values, GJ_FLOAT64, 8, COLS), GJ_KMEANS_EUCLIDEAN};
    int32_t labels[ROWS];
    GJ_TRY(gj_kmeans_predict(ctx, &centers, &x, NULL, labels, NULL));
    for (int i = 0; i < ROWS; i++)
        expected[kind][i] = labels[i];
    return gj_model_of_kmeans(ctx, &centers, model);
}

static gj_status of_mixture(gj_context *ctx, gj_model **model)
{
    double each[5][K], means[K * COLS], matrices[2][K * COLS * COLS], ridge[COLS];
    double mean[COLS] = {NAN}, covariance[COLS * COLS] = {NAN};
    gj_mixture_prior prior = {0.5, 1, COLS, mean, covariance, 0, false};
    gj_mixture mixture = {K,           COLS, GJ_FULL, each[0], means, matrices[0],
                          matrices[1], NULL, NULL,    NULL,    NULL};
    gj_mixture_options options = gj_mixture_defaults();
    if (kind == 2) {
        options.prior = &prior;
        mixture.concentrations = each[1];
        mixture.remainders = each[2];
        mixture.mean_precisions = each[3];
        mixture.degrees_of_freedom = each[4];
    }
    GJ_TRY(
        gj_mixture_fit(ctx, &x, NULL, &options, &mixture, &(gj_mixture_summary){.ridge = ridge}));
    GJ_TRY(gj_mixture_apply(ctx, &mixture, &x, NULL, false,
                            &(gj_mixture_outputs){.labels = expected[kind]}));
    return gj_model_of_mixture(ctx, &mixture, model);
}

static void expect_flags(const double *scores, double sign, double offset)
{
    for (int i = 0; i < ROWS; i++)
        expected[kind][i] = sign * scores[i] < offset ? -1 : 1;
}

static gj_status of_forest(gj_context *ctx, gj_model **model)
{
    const gj_forest_options options = {.n_trees = 10, .max_samples = 32, .contamination = 0.2};
    double scores[ROWS];
    gj_forest *forest;
    GJ_TRY(gj_forest_fit(ctx, &x, NULL, &options, &forest));
    gj_status status = gj_forest_score(ctx, forest, &x, scores);
    if (status == GJ_OK) {
        expect_flags(scores, 1, gj_forest_nodes_of(forest)->offset);
        status = gj_model_of_forest(ctx, forest, model);
    }
    gj_forest_destroy(forest);
    return status;
}

static gj_status of_svm(gj_context *ctx, gj_model **model)
{
    int64_t indptr[ROWS + 1] = {0};
    int32_t indices[ROWS * COLS];
    for (int i = 0; i < ROWS * COLS; i++)
        indices[i] = i % COLS, indptr[i / COLS + 1] = i + 1;
    const gj_matrix rows =
        kind == 4 ? x : (gj_matrix){x.values, x.type, ROWS, COLS, COLS, indptr, indices};
    gj_svm_options options = gj_svm_defaults();
    options.nu = 0.3;
    double coefficients[ROWS], scores[ROWS];
    gj_svm_summary summary;
    GJ_TRY(gj_svm_fit(ctx, &rows, NULL, &options, coefficients, &summary));
    GJ_TRY(
        gj_svm_score(ctx, &(gj_svm){summary.kernel, ROWS, rows, NULL, coefficients}, &x, scores));
    expect_flags(scores, 1, summary.offset);
    return gj_model_of_svm(ctx, &rows, coefficients, &summary, model);
}

static gj_status of_mcd(gj_context *ctx, gj_model **model)
{
    static double locations[2][COLS], matrices[4][COLS * COLS], distances[ROWS];
    static bool supports[2][ROWS];
    static gj_mcd mcd = {locations[0], matrices[0], supports[0], locations[1],
                         matrices[1],  supports[1], matrices[2], matrices[3],
                         distances,    false,       0,           0};
    /* test_outlier.c fails this fit's many allocations. */
    if (!mcd.cutoff)
        GJ_TRY(gj_mcd_fit(ctx, &x, NULL, &(gj_mcd_options){0}, &mcd));
    expect_flags(distances, -1, -mcd.cutoff);
    return gj_model_of_mcd(ctx, &mcd, COLS, model);
}

/* Each row takes the label of its nearest, which is itself. */
static gj_status of_arrays(gj_context *ctx, gj_model **model)
{
    const int64_t cols = COLS;
    for (int i = 0; i < ROWS; i++)
        expected[kind][i] = i % 8;
    const gj_array arrays[] = {
        {"model/kind", GJ_ARRAY_BYTES, 1, {6}, "Towns"},
        {"model/cols", GJ_ARRAY_INT64, 0, {0}, &cols},
        {"predict/op", GJ_ARRAY_BYTES, 1, {8}, "nearest"},
        {"predict/rows", GJ_ARRAY_FLOAT64, 2, {ROWS, COLS}, x.values},
        {"predict/labels", GJ_ARRAY_INT64, 1, {ROWS}, expected[kind]},
    };
    return gj_model_create(ctx, arrays, 5, model);
}

static gj_status (*const MAKERS[KINDS])(gj_context *, gj_model **) = {
    of_kmeans, of_mixture, of_mixture, of_forest, of_svm, of_svm, of_mcd, of_arrays};

static gj_status check_labels(gj_context *ctx, const gj_model *model, int of)
{
    int64_t labels[ROWS];
    GJ_TRY(gj_model_predict(ctx, model, &x, labels));
    CHECK(!memcmp(labels, expected[of], sizeof labels));
    return GJ_OK;
}

static gj_status make_copy_and_run(gj_context *ctx)
{
    gj_model *made, *copy = NULL;
    GJ_TRY(MAKERS[kind](ctx, &made));
    const gj_model_info *info = gj_model_info_of(made);
    gj_status status = gj_model_load_memory(ctx, info->bytes, info->size, &copy);
    gj_model_destroy(made);
    if (status == GJ_OK)
        status = check_labels(ctx, copy, kind);
    gj_model_destroy(copy);
    return status;
}

static void read_all(void *unused)
{
    (void)unused;
    gj_context *ctx = with_threads(1);
    for (int i = 0; i < 5 * KINDS; i++)
        CHECK(check_labels(ctx, models[i % KINDS], i % KINDS) == GJ_OK);
    gj_context_destroy(ctx);
}

static void check_one_row_allocates_nothing(int of)
{
    ration r = {1, 0};
    gj_context *ctx = gj_context_create(
        &(gj_context_options){.allocator = {rationed_allocate, rationed_release, &r}});
    for (int i = 0; i < ROWS; i++) {
        const gj_matrix row = gj_dense((const double *)x.values + i * COLS, GJ_FLOAT64, 1, COLS);
        int64_t label;
        CHECK(gj_model_predict(ctx, models[of], &row, &label) == GJ_OK && label == expected[of][i]);
    }
    gj_context_destroy(ctx);
}

static void check_refusals(gj_context *ctx)
{
    const gj_model_info *info = gj_model_info_of(models[0]);
    gj_model *model;
    gj_array centers;
    int64_t labels[ROWS];
    double scores[ROWS];
    CHECK(!strcmp(info->kind, "KMeans") && info->predicts && !info->scores &&
          info->transform_width == 8);
    CHECK(gj_model_array(models[0], "predict/centers", &centers) && centers.shape[0] == 8);
    CHECK(!gj_model_array(models[0], "predict/none", &centers));
    for (size_t size = 0; size < info->size; size++)
        CHECK(gj_model_load_memory(ctx, info->bytes, size, &model) == GJ_INVALID && !model);
    CHECK(gj_model_load(ctx, "no/such/file", &model) == GJ_INVALID);
    CHECK(strstr(gj_context_message(ctx), "no/such/file"));
    CHECK(gj_model_save(ctx, models[0], "no/such/file") == GJ_INVALID);
    CHECK(gj_model_load(ctx, NULL, &model) == GJ_INVALID &&
          gj_model_load(NULL, "", &model) == GJ_INVALID);
    CHECK(gj_model_load_memory(ctx, NULL, 99, &model) == GJ_INVALID);
    CHECK(gj_model_score(ctx, models[0], &x, scores) == GJ_INVALID);
    CHECK(gj_model_predict(ctx, NULL, &x, labels) == GJ_INVALID);
    CHECK(gj_model_predict(ctx, models[0], NULL, labels) == GJ_INVALID);
    CHECK(gj_model_predict(ctx, models[0], &x, NULL) == GJ_INVALID);
    CHECK(gj_model_of_kmeans(ctx, NULL, &model) == GJ_INVALID &&
          gj_model_of_forest(ctx, NULL, &model) == GJ_INVALID);
    const gj_matrix bad = gj_dense((const double[]){0, INFINITY, 0}, GJ_FLOAT64, 1, COLS);
    for (int i = 0; i < KINDS; i++) {
        CHECK(gj_model_predict(ctx, models[i], &bad, labels) == GJ_INVALID);
        CHECK(strstr(gj_context_message(ctx), "infinity at row 0, column 1"));
    }
}

static void write_file(const char *path, const void *bytes, size_t size)
{
    FILE *file = fopen(path, "wb");
    CHECK(file && fwrite(bytes, 1, size, file) == size && !fclose(file));
}

/* The second save replaces the first. */
static void check_file(gj_context *ctx, const char *path, int of)
{
    gj_model *loaded;
    CHECK(gj_model_save(ctx, models[0], path) == GJ_OK &&
          gj_model_save(ctx, models[of], path) == GJ_OK);
    CHECK(gj_model_load(ctx, path, &loaded) == GJ_OK && check_labels(ctx, loaded, of) == GJ_OK);
    gj_model_destroy(loaded);
}

int main(int argc, char **argv)
{
    double *values = clumped_rows(ROWS, COLS, 1);
    x = gj_dense(values, GJ_FLOAT64, ROWS, COLS);
    for (kind = 0; kind < KINDS; kind++) {
        gj_context *maker = with_threads(2);
        CHECK(MAKERS[kind](maker, &models[kind]) == GJ_OK);
        gj_context_destroy(maker);
        check_allocation_failures(make_copy_and_run);
    }
    check_one_row_allocates_nothing(0);
    check_one_row_allocates_nothing(3);
    gj_thread readers[READERS];
    for (int i = 0; i < READERS; i++) {
        readers[i] = (gj_thread){.run = read_all};
        CHECK(gj_thread_start(&readers[i]));
    }
    for (int i = 0; i < READERS; i++)
        gj_thread_join(&readers[i]);

    gj_context *ctx = with_threads(1);
    check_refusals(ctx);
    char path[1024];
    snprintf(path, sizeof path, "%s.gunjip",
             getenv("GUNJIP_SIMD") ? getenv("GUNJIP_SIMD") : "test_model");
    if (argc == 1) {
        check_file(ctx, path, 3);
        CHECK(!remove(path));
    }
    for (int i = 0; argc > 1 && i < KINDS; i++) {
        snprintf(path, sizeof path, "%s/%d.gunjip", argv[1], i);
        check_file(ctx, path, i);
        snprintf(path, sizeof path, "%s/%d.labels", argv[1], i);
        write_file(path, expected[i], sizeof expected[i]);
        snprintf(path, sizeof path, "%s/rows", argv[1]);
        write_file(path, values, ROWS * COLS * sizeof *values);
    }
    for (int i = 0; i < KINDS; i++)
        gj_model_destroy(models[i]);
    gj_context_destroy(ctx);
    free(values);
}
