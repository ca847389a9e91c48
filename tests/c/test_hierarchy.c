/* The hierarchies through the public interface: their routes agree, on any number of threads. */
#include <gunjip/gunjip.h>

#include "check.h"

enum {
    ROWS = 700,
    COLS = 3,
    FEW = 40
};
static double *values, found[4 * ROWS], expected[4 * ROWS], scores[2][ROWS], reaches[ROWS];
static int64_t labels[ROWS], pairs[2 * ROWS + FEW * FEW];
static gj_condensed_row condensed[2 * ROWS];
static const gj_metric euclidean = {.kind = GJ_EUCLIDEAN};

static gj_items first_rows(int64_t count)
{
    return gj_rows(gj_dense(values, GJ_FLOAT64, count, COLS));
}

static void check_same_tree(int64_t count)
{
    for (int64_t i = 0; i < 4 * (count - 1); i++)
        CHECK(fabs(found[i] - expected[i]) <= 1e-9 * expected[i]);
}

static void check_routes(gj_linkage_method method)
{
    gj_context *ctx = with_threads(3);
    gj_items items = first_rows(ROWS);
    double *table = malloc(sizeof(double) * ROWS * ROWS), *next = table;
    CHECK(gj_pairwise(ctx, &euclidean, &items, NULL, GJ_FLOAT64, table) == GJ_OK);
    for (int64_t i = 0; i < ROWS; i++)
        for (int64_t j = i + 1; j < ROWS; j++)
            *next++ = table[i * ROWS + j];
    gj_linkage_options options = {.method = method};
    CHECK(gj_linkage_of_condensed(ctx, table, ROWS, method, expected) == GJ_OK);
    CHECK(gj_linkage(ctx, &euclidean, &items, &options, found) == GJ_OK);
    check_same_tree(ROWS);

    items = first_rows(FEW);
    CHECK(gj_linkage(ctx, &euclidean, &items, &options, expected) == GJ_OK);
    for (int64_t i = 0; i < FEW; i++)
        for (int64_t j = 0; j < i; j++, options.n_pairs++)
            pairs[2 * options.n_pairs] = i, pairs[2 * options.n_pairs + 1] = j;
    options.pairs = pairs;
    CHECK(gj_linkage(ctx, &euclidean, &items, &options, found) == GJ_OK);
    check_same_tree(FEW);
    gj_context_destroy(ctx);
    free(table);
}

static gj_status span(gj_context *ctx, gj_items items, const double *weights, int64_t min_samples,
                      double *cores)
{
    gj_index *index;
    GJ_TRY(gj_index_create(ctx, &euclidean, &items, GJ_SEARCH_AUTO, &index));
    const gj_status status =
        gj_spanning_tree(ctx, index, weights, min_samples, 1, found, pairs, cores);
    gj_index_destroy(index);
    return status;
}

static gj_status use_a_spanning_tree(gj_context *ctx)
{
    GJ_TRY(span(ctx, first_rows(ROWS), NULL, 5, NULL));
    gj_hdbscan_result result = {labels, scores[0], scores[1], condensed, reaches, 0, 0, NULL};
    GJ_TRY(gj_hdbscan(ctx, found, ROWS, &(gj_hdbscan_options){.min_cluster_size = 50}, &result));
    CHECK(result.n_clusters == 8 && labels[0] == labels[8] && labels[0] != labels[1]);
    GJ_TRY(gj_inconsistency(ctx, found, pairs, NULL, ROWS, 3, 2, 2, 2, scores[0]));
    for (int edge = 0; edge < ROWS - 1; edge++)
        scores[0][edge] = found[4 * edge + 2];
    GJ_TRY(gj_cut_edges(ctx, pairs, scores[0], NULL, ROWS, 8, 0.2, labels));
    CHECK(labels[0] == labels[8] && labels[0] != labels[1]);
    return GJ_OK;
}

/* One item of each clump is heavy enough to be a cluster alone. */
static gj_status use_weights(gj_context *ctx)
{
    static double weights[FEW], cores[FEW], tree_weights[3 * FEW], limits[FEW + 1];
    static gj_condensed_row tree[3 * FEW];
    for (int i = 0; i < FEW; i++)
        weights[i] = i < FEW - 8 ? 0 : 1e6;
    const gj_items items = first_rows(FEW);
    GJ_TRY(span(ctx, items, weights, 5000, cores));
    const gj_hdbscan_options options = {5000, .weights = weights, .core_distances = cores};
    gj_hdbscan_result result = {labels, scores[0], scores[1], tree, limits, 0, 0, tree_weights};
    GJ_TRY(gj_hdbscan(ctx, found, FEW, &options, &result));
    CHECK(result.n_clusters == 8 && labels[0] == labels[8] && labels[0] != labels[1]);
    GJ_TRY(gj_inconsistency(ctx, found, pairs, weights, FEW, 1, 2, 2, 2, scores[0]));
    GJ_TRY(gj_cut_edges(ctx, pairs, scores[0], weights, FEW, 8, 0.2, labels));
    CHECK(labels[0] == labels[8] && labels[0] != labels[1]);
    GJ_TRY(gj_divisive(ctx, &euclidean, &items, weights, found));
    CHECK(found[4 * (FEW - 9) + 2] == 0 && found[4 * (FEW - 8) + 2] > 0);
    return GJ_OK;
}

static gj_status use_the_rest(gj_context *ctx)
{
    const gj_items items = first_rows(ROWS), few = first_rows(FEW);
    GJ_TRY(gj_divisive(ctx, &euclidean, &few, NULL, found));
    GJ_TRY(gj_linkage(ctx, &euclidean, &few, &(gj_linkage_options){.method = GJ_WARD}, found));
    GJ_TRY(gj_cut(ctx, found, FEW, 8, labels, NULL, NULL));
    CHECK(labels[FEW - 1] == 7);

    const gj_birch_options options = {0, 4, 60, true, 0.25};
    gj_birch_tree *first, *second = NULL;
    GJ_TRY(gj_birch_insert(ctx, NULL, &items.x, NULL, &options, &first));
    const gj_status status = gj_birch_insert(ctx, first, &items.x, NULL, &options, &second);
    CHECK(status || (second->n_subclusters <= 60 && second->threshold >= first->threshold));
    gj_birch_destroy(first);
    gj_birch_destroy(second);
    GJ_TRY(status);

    int32_t fitted[FEW], predicted[FEW];
    const gj_bisecting_model model = {5, expected, pairs, scores[0]};
    GJ_TRY(gj_bisecting_fit(ctx, &few.x, NULL,
                            &(gj_bisecting_options){gj_kmeans_defaults(5), .along_axis = true},
                            &model, fitted, &(gj_kmeans_summary){0}));
    GJ_TRY(gj_bisecting_predict(ctx, &model, &few.x, predicted));
    CHECK(!memcmp(fitted, predicted, sizeof fitted));
    return GJ_OK;
}

int main(void)
{
    values = clumped_rows(ROWS, COLS, 4);
    for (int method = GJ_SINGLE; method <= GJ_MEDIAN; method++)
        check_routes((gj_linkage_method)method);
    gj_context *ctx = with_threads(3);
    CHECK(use_a_spanning_tree(ctx) == GJ_OK && use_the_rest(ctx) == GJ_OK);
    CHECK(use_weights(ctx) == GJ_OK);
    found[0] = 2 * ROWS;
    CHECK(gj_cut(ctx, found, FEW, 2, labels, NULL, NULL) == GJ_INVALID);
    gj_context_destroy(ctx);
    check_allocation_failures(use_a_spanning_tree);
    check_allocation_failures(use_weights);
    check_allocation_failures(use_the_rest);
    free(values);
    return 0;
}
