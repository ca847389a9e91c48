/* libFuzzer's entry: loads its input as a model file, and runs every method on some rows. */
#include "check.h"
#include "model/container.h"

enum {
    ROWS = 9,
    K = 2,
    MOST_CELLS = 4096
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static size_t allowance;

static void *budgeted(void *user, size_t bytes)
{
    (void)user;
    CHECK(bytes <= allowance);
    return malloc(bytes);
}

static void release(void *user, void *block)
{
    (void)user;
    free(block);
}

static void run_methods(gj_context *ctx, const gj_model *model, const gj_matrix *x)
{
    const gj_model_info *info = gj_model_info_of(model);
    const int64_t width = GJ_MAX(GJ_MAX(info->transform_width, info->probability_width), K);
    int64_t labels[ROWS * K];
    double *values = malloc((size_t)(x->rows * width) * sizeof *values);
    gj_model_predict(ctx, model, x, labels);
    gj_model_score(ctx, model, x, values);
    gj_model_transform(ctx, model, x, values);
    gj_model_probabilities(ctx, model, x, values);
    gj_model_neighbors(ctx, model, x, K, labels, values);
    free(values);
}

static void run_rows(gj_context *ctx, const gj_model *model)
{
    const int64_t cols = gj_model_info_of(model)->cols;
    if (cols < 1 || cols > MOST_CELLS / ROWS)
        return;
    double *values = clumped_rows(ROWS, cols, 1);
    float *flags = malloc((size_t)cols * sizeof *flags);
    for (int64_t j = 0; j < cols; j++)
        flags[j] = (float)(j % 2);
    const gj_matrix forms[] = {
        gj_dense(values, GJ_FLOAT64, ROWS, cols),
        gj_dense(flags, GJ_FLOAT32, 1, cols),
        {values, GJ_FLOAT64, 2, cols, cols, (const int64_t[]){0, 0, 1}, (const int32_t[]){0}},
    };
    for (int i = 0; i < 3; i++)
        run_methods(ctx, model, &forms[i]);
    free(values);
    free(flags);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *file = memcpy(malloc(size + 1), data, size);
    /* A right size and checksum let the mutations reach what lies behind them. */
    if (size >= GJ_HEADER_BYTES) {
        memcpy(file + 16, &(uint64_t){size}, 8);
        gj_container_seal(file, size);
    }
    /* The fixed part is for the million columns that sparse rows may have in a file of any size. */
    allowance = 64 * size + (128 << 20);
    gj_context *ctx = gj_context_create(
        &(gj_context_options){.threads = 1, .allocator = {budgeted, release, NULL}});
    gj_model *model;
    const gj_status status = gj_model_load_memory(ctx, file, size, &model);
    CHECK(status == GJ_OK ? model != NULL : *gj_context_message(ctx) != '\0');
    if (status == GJ_OK)
        run_rows(ctx, model);
    gj_model_destroy(model);
    gj_context_destroy(ctx);
    free(file);
    return 0;
}
