/* Inputs large enough that the bookkeeping between passes is shared too, which the sanitizer of
 * threads then sees. The number of threads must change no bit. */
#include <gunjip/gunjip.h>

#include "check.h"

enum {
    ROWS = 20000,
    COLS = 2,
    FEW = 1500,
    SMALLEST = 50
};

typedef struct {
    double single[4 * ROWS], ward[4 * ROWS], scores[2][ROWS], reaches[ROWS];
    int64_t labels[4][ROWS];
    bool core[ROWS];
} results;

static void fit_all(int threads, gj_matrix x, results *out)
{
    static gj_condensed_row tree[2 * ROWS];
    const gj_metric metric = {.kind = GJ_EUCLIDEAN};
    const gj_items items = gj_rows(x), few = gj_rows(gj_dense(x.values, x.type, FEW, COLS));
    const gj_chameleon_options chameleon = gj_chameleon_defaults(8);
    gj_hdbscan_result clusters = {out->labels[0], out->scores[0], out->scores[1], tree,
                                  .reaches = out->reaches};
    gj_context *ctx = with_threads(threads);
    gj_index *index;
    CHECK(gj_index_create(ctx, &metric, &items, GJ_SEARCH_AUTO, &index) == GJ_OK);
    CHECK(gj_spanning_tree(ctx, index, NULL, 3, 1, out->single, NULL, NULL) == GJ_OK);
    CHECK(gj_hdbscan(ctx, out->single, ROWS, &(gj_hdbscan_options){.min_cluster_size = SMALLEST},
                     &clusters) == GJ_OK);
    CHECK(clusters.n_clusters > 1);
    CHECK(gj_dbscan(ctx, index, NULL, 0.02, 5, out->labels[1], out->core) == GJ_OK);
    gj_index_destroy(index);
    CHECK(gj_linkage(ctx, &metric, &items, &(gj_linkage_options){.method = GJ_WARD}, out->ward) ==
          GJ_OK);
    CHECK(gj_index_create(ctx, &metric, &few, GJ_SEARCH_AUTO, &index) == GJ_OK);
    CHECK(gj_chameleon_fit(ctx, index, &chameleon, out->labels[2], out->labels[3]) == GJ_OK);
    gj_index_destroy(index);
    gj_context_destroy(ctx);
}

int main(void)
{
    static results alone, shared;
    double *values = clumped_rows(ROWS, COLS, 1);
    const gj_matrix x = gj_dense(values, GJ_FLOAT64, ROWS, COLS);
    fit_all(1, x, &alone);
    fit_all(4, x, &shared);
    CHECK(!memcmp(&alone, &shared, sizeof alone));
    free(values);
    return 0;
}
