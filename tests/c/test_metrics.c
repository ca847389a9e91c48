/* The scores through the public interface. */
#include "check.h"
#include "gunjip/metrics.h"

enum {
    ROWS = 403,
    COLS = 5,
    CLUSTERS = 8
};
static double *values, table[ROWS * ROWS], found[ROWS];
static int32_t labels[ROWS];

static gj_items rows(void)
{
    return gj_rows(gj_dense(values, GJ_FLOAT64, ROWS, COLS));
}

static double silhouette_in_table(int64_t row)
{
    double sums[CLUSTERS] = {0}, sizes[CLUSTERS] = {0}, outside = INFINITY;
    for (int64_t j = 0; j < ROWS; j++) {
        sums[labels[j]] += table[row * ROWS + j];
        sizes[labels[j]] += j != row;
    }
    for (int c = 0; c < CLUSTERS; c++)
        outside = c == labels[row] ? outside : fmin(outside, sums[c] / sizes[c]);
    const double inside = sums[labels[row]] / sizes[labels[row]];
    return (outside - inside) / fmax(inside, outside);
}

static gj_metric metric;

static gj_status score_rows(gj_context *ctx)
{
    const gj_items both[] = {rows(), gj_rows(gj_dense(table, GJ_FLOAT64, ROWS, ROWS))};
    const gj_metric metrics[] = {metric, {.kind = GJ_PRECOMPUTED}};
    double validities[2][CLUSTERS];
    for (int i = 0; i < 2; i++) {
        GJ_TRY(gj_silhouettes(ctx, &metrics[i], &both[i], labels, CLUSTERS, found));
        for (int64_t row = 0; row < ROWS; row++)
            CHECK(fabs(found[row] - silhouette_in_table(row)) < 1e-11);
        GJ_TRY(gj_density_validities(ctx, &metrics[i], &both[i], labels, CLUSTERS, COLS,
                                     validities[i]));
    }
    for (int c = 0; c < CLUSTERS; c++)
        CHECK(validities[0][c] > 0 && fabs(validities[0][c] - validities[1][c]) < 1e-9);
    return GJ_OK;
}

static gj_status count_and_average(gj_context *ctx)
{
    static int32_t codes[ROWS], firsts[ROWS];
    int64_t distinct;
    GJ_TRY(gj_number_distinct(ctx, labels, ROWS, 4, 4, codes, firsts, &distinct));
    CHECK(distinct == CLUSTERS && !memcmp(codes, labels, sizeof labels));
    GJ_TRY(gj_number_distinct(ctx, values, ROWS, 16, 8 * COLS, codes, firsts, &distinct));
    CHECK(distinct == ROWS && firsts[ROWS - 1] == ROWS - 1);

    /* One of the three ways to pair four items agrees, and the others tell nothing. */
    const int64_t halves[] = {2, 2};
    double expected, means[CLUSTERS * COLS], sum = 0;
    GJ_TRY(gj_expected_mutual_information(ctx, halves, 2, halves, 2, &expected));
    CHECK(fabs(expected - log(2) / 3) < 1e-15);

    const gj_matrix x = rows().x;
    GJ_TRY(gj_cluster_means(ctx, &x, labels, CLUSTERS, means, found));
    for (int64_t row = 0; row < ROWS; row += CLUSTERS)
        sum += values[row * COLS] - means[0];
    CHECK(fabs(sum) < 1e-13);
    return GJ_OK;
}

static void check_refusals(gj_context *ctx)
{
    const gj_items items = rows();
    CHECK(gj_silhouettes(ctx, &metric, &items, NULL, CLUSTERS, found) == GJ_INVALID);
    CHECK(gj_silhouettes(ctx, &metric, &items, labels, CLUSTERS - 1, found) == GJ_INVALID);
    CHECK(gj_silhouettes(ctx, &metric, &items, labels, CLUSTERS + 1, found) == GJ_INVALID);
    CHECK(gj_density_validities(ctx, &metric, &items, labels, CLUSTERS, NAN, found) == GJ_INVALID);
    CHECK(gj_cluster_means(ctx, NULL, labels, CLUSTERS, found, found) == GJ_INVALID);
    CHECK(gj_expected_mutual_information(ctx, &(int64_t){2}, 1, &(int64_t){3}, 1, found) ==
          GJ_INVALID);
    CHECK(gj_number_distinct(ctx, NULL, 1, 1, 1, labels, labels, &(int64_t){0}) == GJ_INVALID);
}

int main(void)
{
    values = clumped_rows(ROWS, COLS, 1);
    for (int32_t row = 0; row < ROWS; row++)
        labels[row] = row % CLUSTERS;
    const gj_metric_kind kinds[] = {GJ_EUCLIDEAN, GJ_SQEUCLIDEAN, GJ_MANHATTAN};
    const gj_items items = rows();
    gj_context *ctx = with_threads(3);
    for (int i = 0; i < 3; i++) {
        metric.kind = kinds[i];
        CHECK(gj_pairwise(ctx, &metric, &items, NULL, GJ_FLOAT64, table) == GJ_OK);
        CHECK(score_rows(ctx) == GJ_OK);
        check_allocation_failures(score_rows);
    }
    CHECK(count_and_average(ctx) == GJ_OK);
    check_allocation_failures(count_and_average);
    check_refusals(ctx);
    gj_context_destroy(ctx);
    free(values);
    return 0;
}
