/* Two clusters are judged by the edges between them, relative to those that a cut through the
 * middle of each would sever: by their total weight (interconnectivity) and their mean weight
 * (closeness). */
#include "cluster/shape/pieces.h"

#include "graph/partition.h"

typedef struct {
    gj_context *ctx;
    const gj_graph *graph;
    double alpha;
    int32_t *pieces; /* each vertex's cluster */
    gj_bundle *cuts;
    double *sizes;
    int32_t *members, *places;
    uint8_t *sides;
} merger;

/* A cluster that has no edges to cut keeps the cut that it had. */
static gj_status cut_through(const merger *m, int32_t cluster)
{
    gj_mark mark = gj_here(m->ctx);
    gj_graph inside;
    gj_bundle cut;
    int64_t count = 0;
    for (int32_t vertex = 0; vertex < m->graph->count; vertex++) {
        m->members[count] = vertex;
        count += m->pieces[vertex] == cluster;
    }
    if (count < 2)
        return GJ_OK;
    GJ_TRY(gj_graph_among(m->ctx, m->graph, m->members, count, m->places, &inside));
    GJ_TRY(gj_bisect(m->ctx, &inside, m->sides, &cut));
    if (cut.weight > 0)
        m->cuts[cluster] = cut;
    return gj_release(m->ctx, mark, GJ_OK);
}

static double minus_similarity(const void *state, int32_t a, int32_t b, gj_bundle between)
{
    const merger *m = state;
    const gj_bundle left = m->cuts[a], right = m->cuts[b];
    const double inner =
        (m->sizes[a] * left.weight / left.strands + m->sizes[b] * right.weight / right.strands) /
        (m->sizes[a] + m->sizes[b]);
    const double interconnectivity = between.weight / ((left.weight + right.weight) / 2);
    const double closeness = between.weight / between.strands / inner;
    return -(log(interconnectivity) + m->alpha * log(closeness));
}

static gj_status merge(void *state, int32_t a, int32_t b)
{
    const merger *m = state;
    for (int64_t vertex = 0; vertex < m->graph->count; vertex++)
        m->pieces[vertex] = m->pieces[vertex] == b ? a : m->pieces[vertex];
    m->cuts[a] = m->cuts[m->sizes[b] > m->sizes[a] ? b : a];
    m->sizes[a] += m->sizes[b];
    return cut_through(m, a);
}

gj_status gj_merge_pieces(gj_context *ctx, const gj_graph *graph, const int32_t *pieces,
                          gj_graph *between, double alpha, gj_merges *merges)
{
    merger m = {ctx, graph, .alpha = alpha};
    GJ_ALLOC(ctx, m.pieces, graph->count);
    GJ_ALLOC(ctx, m.members, graph->count + 1);
    GJ_ALLOC(ctx, m.places, graph->count);
    GJ_ALLOC(ctx, m.sides, graph->count);
    GJ_ALLOC(ctx, m.cuts, between->count);
    GJ_ALLOC_ZEROS(ctx, m.sizes, between->count);
    GJ_COPY(m.pieces, pieces, graph->count);
    memset(m.places, 0xff, (size_t)graph->count * sizeof *m.places);
    for (int64_t vertex = 0; vertex < graph->count; vertex++)
        m.sizes[pieces[vertex]] += gj_size_of(graph, vertex);
    for (int32_t piece = 0; piece < between->count; piece++) {
        m.cuts[piece] = (gj_bundle){1, 1};
        GJ_TRY(cut_through(&m, piece));
        GJ_TRY(gj_poll(ctx));
    }
    return gj_merge_along_edges(ctx, between, &(gj_edge_rule){minus_similarity, merge, &m}, merges);
}
