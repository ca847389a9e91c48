#include <gunjip/outlier.h>
#include <gunjip/subspace.h>

#include "base/quantiles.h"
#include "check.h"

enum {
    ROWS = 700,
    COLS = 25
};
static gj_matrix x;
static double scores[ROWS];

static gj_status forest(gj_context *ctx)
{
    gj_forest_options options = gj_forest_defaults();
    options.n_trees = 5;
    gj_forest *fitted = NULL, *copy = NULL;
    gj_status status = gj_forest_fit(ctx, &x, NULL, &options, &fitted);
    if (status == GJ_OK)
        status = gj_forest_create(ctx, gj_forest_nodes_of(fitted), &copy);
    if (status == GJ_OK)
        status = gj_forest_score(ctx, copy, &x, scores);
    gj_forest_destroy(fitted);
    gj_forest_destroy(copy);
    return status;
}

static gj_status machine(gj_context *ctx)
{
    const gj_svm_options options = gj_svm_defaults();
    const gj_matrix few = gj_dense(x.values, GJ_FLOAT64, 300, COLS);
    static double coefficients[ROWS];
    gj_svm_summary summary;
    GJ_TRY(gj_svm_fit(ctx, &few, NULL, &options, coefficients, &summary));
    CHECK(summary.converged && fabs(gj_sum(coefficients, 300) - 15) < 1e-9);
    return gj_svm_score(ctx, &(gj_svm){summary.kernel, 300, few, NULL, coefficients}, &few, scores);
}

static gj_status ellipse(gj_context *ctx)
{
    static double locations[2][2], matrices[4][4];
    static bool supports[2][ROWS];
    gj_matrix narrow = x;
    narrow.cols = 2;
    narrow.rows = 30;
    gj_mcd model = {locations[0], matrices[0], supports[0], locations[1], matrices[1], supports[1],
                    matrices[2],  matrices[3], scores,      false,        0,           0};
    double weights[30], offset;
    for (int i = 0; i < 30; i++)
        weights[i] = i % 3;
    GJ_TRY(gj_mcd_fit(ctx, &narrow, weights, &(gj_mcd_options){0}, &model));
    CHECK(!model.support[0] && model.raw_share == 17.0 / 30);
    GJ_TRY(gj_score_offset(ctx, (const double[]){9, 1, 2, 7, 4}, weights, 5, 0.25, &offset));
    CHECK(offset == 1.75);
    return gj_mcd_fit(ctx, &narrow, NULL, &(gj_mcd_options){0}, &model);
}

static gj_status subspace(gj_context *ctx)
{
    static double mean[COLS], scatter[COLS * COLS], projected[ROWS * COLS];
    GJ_TRY(gj_moments(ctx, &x, NULL, mean, scatter));
    const gj_projection projection = {mean, gj_dense(scatter, GJ_FLOAT64, COLS, COLS)};
    GJ_TRY(gj_project(ctx, &projection, NULL, &x, GJ_FLOAT64, projected));
    GJ_TRY(gj_subspace_distances(ctx, &projection, NULL, 0, &x, scores));
    double length = 0;
    for (int j = 0; j < COLS; j++)
        length += projected[j] * projected[j];
    CHECK(fabs(length / scores[0] - 1) < 1e-12);
    return gj_subspace_distances(ctx, &projection, NULL, 1, &x, scores);
}

static void check_refusals(gj_context *ctx)
{
    const int64_t roots[] = {0, 3}, tests[] = {0, -1, -1};
    const double thresholds[] = {0.5, 0, 0};
    int32_t lefts[] = {1, 0, 0}, counts[] = {4, 3, 1};
    const gj_forest_nodes nodes = {1, 1, roots, tests, thresholds, lefts, counts, 0};
    gj_forest *made;
    CHECK(gj_forest_create(ctx, &nodes, &made) == GJ_OK);
    const double rows[] = {1, INFINITY};
    gj_matrix query = gj_dense(rows, GJ_FLOAT64, 1, 1);
    CHECK(gj_forest_score(ctx, made, &query, scores) == GJ_OK);
    CHECK(fabs(scores[0] + exp2(-6.0 / 13)) < 1e-14);
    query.rows = 2;
    CHECK(gj_forest_score(ctx, made, &query, scores) == GJ_INVALID);
    CHECK(gj_forest_score(ctx, made, &x, scores) == GJ_INVALID);
    CHECK(gj_forest_score(ctx, NULL, &x, scores) == GJ_INVALID);
    gj_forest_destroy(made);
    for (lefts[0] = 0; lefts[0] < 3; lefts[0] += 2)
        CHECK(gj_forest_create(ctx, &nodes, &made) == GJ_INVALID);
    CHECK(gj_svm_fit(ctx, &x, NULL, NULL, scores, NULL) == GJ_INVALID);
    CHECK(gj_mcd_fit(ctx, &x, NULL, &(gj_mcd_options){0}, &(gj_mcd){0}) == GJ_INVALID);
    CHECK(gj_moments(ctx, &query, NULL, scores, scores + 1) == GJ_INVALID);
}

int main(void)
{
    /* With two degrees of freedom, both distributions have closed forms. */
    CHECK(fabs(gj_chi_square_quantile(0.975, 2) + 2 * log(0.025)) < 1e-10);
    for (double freedom = 0.8; freedom < 1e5; freedom *= 9) {
        const double expected = freedom / 2 * (pow(0.025, -2 / freedom) - 1);
        CHECK(fabs(gj_f_quantile(0.975, 2, freedom) / expected - 1) < 1e-8);
    }
    double *values = clumped_rows(ROWS, COLS, 1);
    x = gj_dense(values, GJ_FLOAT64, ROWS, COLS);
    gj_status (*const calls[])(gj_context *) = {forest, machine, ellipse, subspace};
    gj_context *ctx = with_threads(3);
    for (int i = 0; i < 4; i++) {
        check_allocation_failures(calls[i]);
        CHECK(calls[i](ctx) == GJ_OK);
    }
    check_refusals(ctx);
    gj_context_destroy(ctx);
    free(values);
}
