/* Search, DBSCAN and local outlier factor through the public interface, against brute force. */
#include <gunjip/gunjip.h>

#include "check.h"

enum {
    ROWS = 1500,
    MOST_COLS = 70,
    K = 6
};
static double *values;
static int64_t indices[ROWS * K], labels[ROWS], predicted[ROWS], offsets[ROWS + 1];
static double distances[ROWS * K], factors[ROWS], k_distances[ROWS], spreads[ROWS];
static bool core[ROWS];

static void check_search(gj_metric metric, gj_items items, gj_search_algorithm algorithm)
{
    gj_context *ctx = with_threads(3);
    double *table = malloc(sizeof(double) * ROWS * ROWS);
    gj_index *index;
    CHECK(gj_pairwise(ctx, &metric, &items, NULL, GJ_FLOAT64, table) == GJ_OK);
    CHECK(gj_index_create(ctx, &metric, &items, algorithm, &index) == GJ_OK);
    CHECK(gj_index_nearest(ctx, index, NULL, K, indices, GJ_FLOAT64, distances) == GJ_OK);
    const double radius = distances[K - 1] * 1.0001;
    CHECK(gj_index_count_within(ctx, index, NULL, &radius, 1, offsets) == GJ_OK);
    CHECK(gj_dbscan(ctx, index, NULL, radius, K, labels, core) == GJ_OK);
    for (int64_t i = 0; i < ROWS; i++) {
        const double *row = table + i * ROWS, last = distances[i * K + K - 1];
        int64_t nearer = 0, within = 0;
        for (int64_t j = 0; j < ROWS; j++) {
            nearer += j != i && row[j] < last * (1 - 1e-9);
            within += j != i && row[j] <= radius;
            CHECK(!(core[i] && core[j] && row[j] <= radius) || labels[i] == labels[j]);
        }
        CHECK(nearer < K && fabs(row[indices[i * K + K - 1]] - last) <= 1e-9 * last);
        CHECK(offsets[i + 1] - offsets[i] == within && core[i] == (within + 1 >= K));
        predicted[i] = core[i] ? labels[i] : -1;
    }
    CHECK(gj_index_set_labels(ctx, index, predicted) == GJ_OK);
    CHECK(gj_index_lowest_label(ctx, index, &items, radius, predicted) == GJ_OK);
    CHECK(!memcmp(predicted, labels, sizeof labels));
    gj_index_destroy(index);
    gj_context_destroy(ctx);
    free(table);
}

static gj_items first_columns(int64_t rows, int64_t cols)
{
    gj_matrix x = gj_dense(values, GJ_FLOAT64, rows, cols);
    x.stride = MOST_COLS;
    return gj_rows(x);
}

static gj_status use_an_index(gj_context *ctx)
{
    const gj_items items = first_columns(200, MOST_COLS);
    const gj_lof_model model = {K, k_distances, spreads, NULL};
    gj_index *index;
    GJ_TRY(gj_index_create(ctx, &(gj_metric){.kind = GJ_COSINE}, &items, GJ_SEARCH_AUTO, &index));
    gj_status status = gj_dbscan(ctx, index, NULL, 0.01, K, labels, core);
    status = status ? status : gj_lof_fit(ctx, index, &model, factors);
    status = status ? status : gj_lof_score(ctx, index, &model, &items, factors);
    double weights[200];
    for (int i = 0; i < 200; i++)
        weights[i] = i % 3 * 0.05;
    const gj_lof_model light = {K, k_distances, spreads, weights};
    status = status ? status : gj_lof_fit(ctx, index, &light, factors);
    status = status ? status : gj_lof_score(ctx, index, &light, &items, factors);
    gj_index_destroy(index);
    return status;
}

int main(void)
{
    values = clumped_rows(ROWS, MOST_COLS, 1);
    const int64_t widths[] = {1, 2, 3, 9, MOST_COLS};
    for (int copies = 0; copies < 2; copies++) {
        for (int i = 0; i < 5; i++) {
            check_search((gj_metric){.kind = GJ_EUCLIDEAN}, first_columns(ROWS, widths[i]),
                         GJ_SEARCH_AUTO);
            check_search((gj_metric){.kind = GJ_MANHATTAN}, first_columns(ROWS, widths[i]),
                         GJ_SEARCH_TREE);
        }
        check_search((gj_metric){.kind = GJ_COSINE}, first_columns(ROWS, 9), GJ_SEARCH_BRUTE);
        GJ_COPY(values + ROWS / 2 * MOST_COLS, values, ROWS / 2 * MOST_COLS);
    }

    static uint32_t text[ROWS * 20];
    static int64_t starts[ROWS + 1];
    gj_rng rng = {2};
    for (int64_t i = 0; i < ROWS * 20; i++)
        text[i] = 'a' + (uint32_t)gj_random_below(&rng, 3);
    for (int64_t i = 0; i < ROWS; i++)
        starts[i + 1] = starts[i] + 1 + gj_random_below(&rng, 19);
    check_search((gj_metric){.kind = GJ_LEVENSHTEIN},
                 (gj_items){ROWS, .text = text, .offsets = starts}, GJ_SEARCH_AUTO);
    check_search((gj_metric){.kind = GJ_DTW, .band = 2},
                 (gj_items){ROWS, gj_dense(values, GJ_FLOAT64, starts[ROWS], 2), .offsets = starts},
                 GJ_SEARCH_AUTO);

    check_allocation_failures(use_an_index);
    free(values);
    return 0;
}
