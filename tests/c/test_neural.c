/* Maps, the sequential scheme and adaptive resonance through the public interface. */
#include "check.h"
#include "gunjip/neural.h"

enum {
    ROWS = 203,
    COLS = 3,
    UNITS = 5 * 7
};
static gj_matrix x;
static int32_t labels[ROWS], again[ROWS];
static double prototypes[ROWS * 2 * COLS], masses[ROWS];

static gj_status train_maps(gj_context *ctx)
{
    for (int variant = 0; variant < 2; variant++) {
        gj_som_options options = gj_som_defaults((gj_som_grid){5, 7, variant});
        options.online = variant;
        options.init = variant ? GJ_SOM_RANDOM : GJ_SOM_PCA;
        options.max_iter = 4;
        gj_som_errors errors;
        double heights[UNITS], progress = 0.5;
        GJ_TRY(gj_som_fit(ctx, &x, NULL, &options, prototypes));
        GJ_TRY(gj_som_assess(ctx, options.grid, prototypes, &x, NULL, labels, &errors, heights));
        CHECK(errors.quantization < 1 && heights[0] >= 0);
        GJ_TRY(gj_som_step(ctx, &x, NULL, &options, prototypes, &progress));
        CHECK(fabs(progress - 0.5 - ROWS / (100.0 * UNITS)) < 1e-12);
    }
    return GJ_OK;
}

static gj_status pass_once(gj_context *ctx)
{
    gj_prototypes means = {prototypes, .capacity = 5};
    int64_t row = 0;
    GJ_TRY(gj_sequential_learn(ctx, &x, NULL, 1.8, &means, masses, labels, &row));
    CHECK(row == 5 && means.count == 5);
    means.capacity = ROWS;
    GJ_TRY(gj_sequential_learn(ctx, &x, NULL, 1.8, &means, masses, labels, &row));
    CHECK(row == ROWS && means.count == 8 && gj_sum(masses, 8) == ROWS);
    for (int i = 0; i < ROWS; i++)
        CHECK(labels[i] == i % 8);
    return GJ_OK;
}

static gj_status resonate(gj_context *ctx)
{
    static const double lows[] = {4, 4, 4}, ranges[] = {10, 10, 10};
    for (int binary = 0; binary < 2; binary++) {
        const gj_art_options options = {binary, true, lows, ranges, 0.89, 0.01, 1};
        gj_prototypes templates = {prototypes, .capacity = ROWS};
        int64_t row = 0;
        GJ_TRY(gj_art_learn(ctx, &x, &options, &templates, labels, &row));
        GJ_TRY(gj_art_predict(ctx, &x, &options, prototypes, templates.count, again));
        CHECK(templates.count == (binary ? 5 : 8) && !memcmp(labels, again, sizeof labels));
    }
    return GJ_OK;
}

static void check_refusals(gj_context *ctx)
{
    const gj_som_options no_units = gj_som_defaults((gj_som_grid){0, 3, false});
    gj_prototypes overfull = {prototypes, .count = 3, .capacity = 2};
    int64_t row = 0;
    CHECK(gj_som_fit(ctx, &x, NULL, &no_units, prototypes) == GJ_INVALID);
    CHECK(gj_som_fit(ctx, &x, NULL, NULL, prototypes) == GJ_INVALID);
    CHECK(gj_sequential_learn(ctx, &x, NULL, 1, &overfull, masses, labels, &row) == GJ_INVALID);
    CHECK(gj_art_predict(ctx, &x, &(gj_art_options){.binary = true, .alpha = 1}, prototypes, 1,
                         labels) == GJ_INVALID);
}

int main(void)
{
    double *values = clumped_rows(ROWS, COLS, 1);
    x = gj_dense(values, GJ_FLOAT64, ROWS, COLS);
    gj_context *ctx = with_threads(3);
    CHECK(train_maps(ctx) == GJ_OK && pass_once(ctx) == GJ_OK && resonate(ctx) == GJ_OK);
    check_refusals(ctx);
    gj_context_destroy(ctx);
    check_allocation_failures(train_maps);
    check_allocation_failures(pass_once);
    check_allocation_failures(resonate);
    free(values);
    return 0;
}
