#include <gunjip/retrieval.h>

#include "retrieval/lists.h"

enum {
    WAVE_CELLS = 1 << 20 /* of the queries' probes and neighbours, held at a time */
};

/* The centres are one list, so the clusters to probe are found as the rows are. */
struct gj_cluster_index {
    gj_keeper memory;
    gj_lists rows, centers;
    gj_keyed *by_size; /* the clusters, smallest first */
};

static gj_status check_dense(gj_context *ctx, const gj_matrix *x, int64_t cols)
{
    GJ_TRY(gj_check_shape(ctx, x));
    GJ_REQUIRE(ctx, !x->indptr && (!cols || x->cols == cols),
               "the rows, centres and queries must be dense, and of one width");
    return GJ_OK;
}

static gj_status create(gj_context *ctx, const gj_matrix *x, const gj_matrix *centers,
                        const int32_t *labels, bool cosine, gj_cluster_index **out)
{
    GJ_REQUIRE(ctx, labels && out, "the labels or the output are null");
    GJ_TRY(check_dense(ctx, x, 0));
    GJ_TRY(check_dense(ctx, centers, x->cols));
    const gj_metric metric = {.kind = cosine ? GJ_COSINE : GJ_EUCLIDEAN};
    gj_mark mark = gj_here(ctx);
    gj_cluster_index *index;
    GJ_ALLOC(ctx, index, 1);
    GJ_TRY(gj_lists_init(ctx, &index->rows, &metric, x, labels, centers->rows));
    GJ_TRY(gj_lists_init(ctx, &index->centers, &metric, centers, NULL, 1));
    GJ_ALLOC(ctx, index->by_size, centers->rows);
    for (int64_t cluster = 0; cluster < centers->rows; cluster++)
        index->by_size[cluster] = (gj_keyed){(double)index->rows.sizes[cluster], cluster};
    gj_sort_keyed(index->by_size, centers->rows);
    gj_keep(ctx, mark, &index->memory);
    *out = index;
    return GJ_OK;
}

gj_status gj_cluster_index_create(gj_context *ctx, const gj_matrix *x, const gj_matrix *centers,
                                  const int32_t *labels, bool cosine, gj_cluster_index **index)
{
    return GJ_PUBLIC_CALL(ctx, create(ctx, x, centers, labels, cosine, index));
}

void gj_cluster_index_destroy(gj_cluster_index *index)
{
    if (index)
        gj_free_kept(index->memory);
}

/* The fewest of the `count` clusters, taken in order, that hold `k` rows; or else count + 1. */
static int64_t enough_of(const gj_cluster_index *index, const gj_keyed *clusters, int64_t count,
                         int64_t k)
{
    int64_t taken = 0;
    for (; k > 0 && taken < count; taken++)
        k -= index->rows.sizes[clusters[taken].index];
    return taken + (k > 0);
}

/* Ranks `n_probe` clusters for all the queries, and then `most` for those left short of rows. */
static gj_status choose_probes(gj_context *ctx, const gj_cluster_index *index,
                               const gj_points *queries, int64_t k, int64_t n_probe, int64_t most,
                               gj_probe *probes, int64_t *n_probes)
{
    int64_t waiting = queries->x.rows;
    gj_probe *askers;
    gj_keyed *ranked;
    GJ_ALLOC(ctx, askers, waiting);
    GJ_ALLOC(ctx, ranked, waiting * most);
    for (int32_t query = 0; query < waiting; query++)
        askers[query] = (gj_probe){query, 0};
    for (int64_t depth = n_probe; waiting; depth = most) {
        const int64_t asked = waiting;
        const bool all = n_probe == index->rows.count;
        if (!all)
            GJ_TRY(gj_lists_search(ctx, &index->centers, queries, askers, asked, depth,
                                   depth > n_probe, ranked));
        waiting = 0;
        for (int64_t i = 0; i < asked; i++) {
            const gj_keyed *own = all ? index->by_size : ranked + askers[i].query * depth;
            const int64_t enough = enough_of(index, own, depth, k);
            for (int64_t rank = 0; enough <= depth && rank < GJ_MAX(enough, n_probe); rank++)
                probes[(*n_probes)++] = (gj_probe){askers[i].query, (int32_t)own[rank].index};
            if (enough > depth)
                askers[waiting++] = askers[i];
        }
    }
    return GJ_OK;
}

static gj_status search(gj_context *ctx, const gj_cluster_index *index, const gj_matrix *queries,
                        int64_t k, int64_t n_probe, int64_t *indices, gj_type type, void *distances)
{
    GJ_REQUIRE(ctx, index && indices && distances && (unsigned)type <= GJ_FLOAT64,
               "the index or an output is null, or the type is unknown");
    const gj_space *space = &index->rows.space;
    GJ_REQUIRE(ctx, k >= 1 && k <= space->count && n_probe >= 1,
               "k=%" PRId64 " must be from 1 to the %" PRId64 " rows, and n_probe=%" PRId64
               " at least 1",
               k, space->count, n_probe);
    GJ_TRY(check_dense(ctx, queries, space->items.x.cols));
    const gj_items items = gj_rows(*queries);
    gj_space asked;
    GJ_TRY(gj_space_init(ctx, &asked, &space->metric, &items, space));

    n_probe = GJ_MIN(n_probe, index->rows.count);
    const int64_t most = GJ_MAX(n_probe, enough_of(index, index->by_size, index->rows.count, k));
    const int64_t wave = gj_clamp(WAVE_CELLS / (k + most), 1, asked.count);
    gj_probe *probes;
    gj_keyed *nearest;
    double *squares;
    GJ_ALLOC(ctx, probes, wave * most);
    GJ_ALLOC(ctx, nearest, wave * k);
    GJ_ALLOC(ctx, squares, wave * k);
    for (int64_t first = 0; first < asked.count; first += wave) {
        gj_mark mark = gj_here(ctx);
        const gj_points some = {gj_slice_rows(queries, first, GJ_MIN(first + wave, asked.count)),
                                asked.points.scales ? asked.points.scales + first : NULL};
        int64_t n_probes = 0;
        GJ_TRY(choose_probes(ctx, index, &some, k, n_probe, most, probes, &n_probes));
        GJ_TRY(gj_release(
            ctx, mark,
            gj_lists_search(ctx, &index->rows, &some, probes, n_probes, k, true, nearest)));
        for (int64_t i = 0; i < some.x.rows * k; i++) {
            indices[first * k + i] = nearest[i].index;
            squares[i] = nearest[i].key;
        }
        gj_space_finish(space, squares, some.x.rows * k);
        for (int64_t i = 0; i < some.x.rows * k; i++)
            gj_set_value(distances, type, first * k + i, squares[i]);
    }
    return GJ_OK;
}

gj_status gj_cluster_index_search(gj_context *ctx, const gj_cluster_index *index,
                                  const gj_matrix *queries, int64_t k, int64_t n_probe,
                                  int64_t *indices, gj_type type, void *distances)
{
    return GJ_PUBLIC_CALL(ctx, search(ctx, index, queries, k, n_probe, indices, type, distances));
}
