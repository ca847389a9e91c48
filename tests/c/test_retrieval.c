/* The cluster index through the public interface. */
#include "check.h"
#include "gunjip/neighbors.h"
#include "gunjip/retrieval.h"

enum {
    ROWS = 403,
    COLS = 9,
    CLUSTERS = 8,
    K = 60 /* more than a cluster holds */
};
static gj_matrix x, centers;
static int32_t labels[ROWS];
static int64_t expected[ROWS * K], indices[ROWS * K];
static double distances[ROWS * K];

static gj_status search(gj_context *ctx, const gj_cluster_index *index)
{
    GJ_TRY(gj_cluster_index_search(ctx, index, &x, K, CLUSTERS, indices, GJ_FLOAT64, distances));
    CHECK(!memcmp(indices, expected, sizeof indices));
    GJ_TRY(gj_cluster_index_search(ctx, index, &x, K, 1, indices, GJ_FLOAT64, distances));
    for (int64_t row = 0; row < ROWS; row++)
        CHECK(!memcmp(indices + row * K, expected + row * K, ROWS / CLUSTERS * sizeof *indices));
    CHECK(gj_cluster_index_search(ctx, index, &x, ROWS + 1, 1, indices, GJ_FLOAT64, distances) ==
          GJ_INVALID);
    CHECK(gj_cluster_index_search(ctx, index, NULL, 1, 1, indices, GJ_FLOAT64, distances) ==
          GJ_INVALID);
    return GJ_OK;
}

static gj_status file_and_search(gj_context *ctx)
{
    gj_cluster_index *index;
    GJ_TRY(gj_cluster_index_create(ctx, &x, &centers, labels, false, &index));
    const gj_status status = search(ctx, index);
    gj_cluster_index_destroy(index);
    return status;
}

int main(void)
{
    double *values = clumped_rows(ROWS, COLS, 1);
    x = gj_dense(values, GJ_FLOAT64, ROWS, COLS);
    centers = gj_dense(values, GJ_FLOAT64, CLUSTERS, COLS);
    for (int32_t row = 0; row < ROWS; row++)
        labels[row] = row % CLUSTERS;
    const gj_items items = gj_rows(x);
    gj_context *ctx = with_threads(3);
    gj_index *exact;
    CHECK(
        !gj_index_create(ctx, &(gj_metric){.kind = GJ_EUCLIDEAN}, &items, GJ_SEARCH_AUTO, &exact));
    CHECK(!gj_index_nearest(ctx, exact, &items, K, expected, GJ_FLOAT64, NULL));
    gj_index_destroy(exact);

    CHECK(file_and_search(ctx) == GJ_OK);
    check_allocation_failures(file_and_search);
    labels[7] = CLUSTERS;
    CHECK(file_and_search(ctx) == GJ_INVALID);
    gj_context_destroy(ctx);
    free(values);
    return 0;
}
