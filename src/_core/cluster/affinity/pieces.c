#include "cluster/affinity/pieces.h"

#include <gunjip/affinity.h>

#include "base/parallel.h"
#include "graph/sets.h"

gj_status gj_check_graph(gj_context *ctx, const gj_matrix *a, const void *out)
{
    GJ_TRY(gj_check_shape(ctx, a));
    GJ_REQUIRE(ctx, a->indptr && a->rows == a->cols && out,
               "the matrix must be sparse and square, and the output not null");
    return gj_check_values(ctx, a, "the matrix", NULL);
}

static gj_status find_pieces(gj_context *ctx, const gj_matrix *a, int64_t *pieces)
{
    gj_link *sets;
    int64_t count = 0;
    GJ_TRY(gj_check_graph(ctx, a, pieces));
    GJ_TRY(gj_sets_init(ctx, &sets, a->rows));
    for (int32_t v = 0; v < a->rows; v++)
        for (int64_t p = a->indptr[v]; p < a->indptr[v + 1]; p++) {
            gj_join(sets, v, a->indices[p]);
            GJ_POLL_AT(ctx, p);
        }
    for (int32_t v = 0; v < a->rows; v++) {
        const int32_t root = gj_root(sets, v);
        pieces[v] = root == v ? count++ : pieces[root];
        GJ_POLL_AT(ctx, v);
    }
    return GJ_OK;
}

gj_status gj_graph_pieces(gj_context *ctx, const gj_matrix *a, int64_t *pieces)
{
    return GJ_PUBLIC_CALL(ctx, find_pieces(ctx, a, pieces));
}

static gj_status measure_band(gj_context *ctx, const gj_matrix *a, double *band)
{
    int32_t *queue, *places, queued = 0, first = 0;
    double sum = 0;
    GJ_TRY(gj_check_graph(ctx, a, band));
    GJ_ALLOC(ctx, queue, a->rows);
    GJ_ALLOC_FILLED(ctx, places, a->rows, 0xff);
    for (int32_t place = 0; place < a->rows; place++) {
        if (place == queued) {
            while (places[first] >= 0)
                first++;
            places[queue[queued++] = first] = place;
        }
        const gj_row row = gj_row_of(a, queue[place]);
        for (const int32_t *other = row.columns; other < row.columns + row.count; other++) {
            if (places[*other] < 0)
                places[queue[queued] = *other] = queued, queued++;
            sum += abs(places[*other] - place);
        }
        GJ_POLL_AT(ctx, place);
    }
    *band = sum / (double)GJ_MAX(a->indptr[a->rows] - a->indptr[0], 1);
    return GJ_OK;
}

gj_status gj_graph_band(gj_context *ctx, const gj_matrix *a, double *band)
{
    return GJ_PUBLIC_CALL(ctx, measure_band(ctx, a, band));
}
