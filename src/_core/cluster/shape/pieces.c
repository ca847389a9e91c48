/* Two clusters are judged by the edges between them, relative to those that a cut through the
 * middle of each would sever: by their total weight (interconnectivity) and their mean weight
 * (closeness). */
#include "cluster/shape/pieces.h"

#include "base/parallel.h"
#include "graph/partition.h"

typedef struct {
    gj_context *ctx;
    const gj_graph *graph;
    double alpha;
    int32_t *firsts, *next; /* each cluster's vertices, rising, to a -1 */
    gj_bundle *cuts;
    double *sizes, *cut_sizes; /* now, and at the cut */
    int32_t *places;           /* for each worker */
} merger;

/* A cluster that has no edges to cut keeps the cut that it had. */
static gj_status cut_through(gj_context *ctx, const merger *m, int32_t cluster, int worker)
{
    gj_mark mark = gj_here(ctx);
    gj_graph inside;
    gj_bundle cut;
    int32_t *members;
    uint8_t *sides;
    int64_t count = 0;
    GJ_ALLOC(ctx, members, (int64_t)fmin(m->sizes[cluster], (double)m->graph->count));
    for (int32_t vertex = m->firsts[cluster]; vertex >= 0; vertex = m->next[vertex])
        members[count++] = vertex;
    m->cut_sizes[cluster] = m->sizes[cluster];
    if (count < 2)
        return gj_release(ctx, mark, GJ_OK);
    GJ_ALLOC(ctx, sides, count);
    GJ_TRY(gj_graph_among(ctx, m->graph, members, count, m->places + worker * m->graph->count,
                          &inside));
    GJ_TRY(gj_bisect(ctx, &inside, sides, &cut));
    if (cut.weight > 0)
        m->cuts[cluster] = cut;
    return gj_release(ctx, mark, GJ_OK);
}

static gj_status cut_piece(gj_context *ctx, void *shared, gj_chunk chunk)
{
    const merger *m = shared;
    m->cuts[chunk.index] = (gj_bundle){1, 1};
    return cut_through(ctx, m, (int32_t)chunk.index, chunk.worker);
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
    int32_t *link = &m->firsts[a];
    for (int32_t other = m->firsts[b]; other >= 0; link = &m->next[*link])
        if (*link < 0 || other < *link) {
            const int32_t rest = *link;
            *link = other;
            other = rest;
        }
    const int32_t larger = m->sizes[b] > m->sizes[a] ? b : a;
    m->cuts[a] = m->cuts[larger];
    m->cut_sizes[a] = m->cut_sizes[larger];
    m->sizes[a] += m->sizes[b];
    /* Thousands of specks may join one cluster, and none of them moves its cut. */
    return m->sizes[a] > m->cut_sizes[a] * (1 + 0x1p-9) ? cut_through(m->ctx, m, a, 0) : GJ_OK;
}

gj_status gj_merge_pieces(gj_context *ctx, const gj_graph *graph, const int32_t *pieces,
                          gj_graph *between, double alpha, gj_merges *merges)
{
    merger m = {ctx, graph, .alpha = alpha};
    const gj_plan plan = gj_plan_chunks(
        ctx, between->count, 1, GJ_BISECT_NS * (double)graph->count / (double)between->count);
    GJ_ALLOC(ctx, m.firsts, between->count);
    GJ_ALLOC(ctx, m.next, graph->count);
    GJ_ALLOC(ctx, m.cut_sizes, between->count);
    GJ_ALLOC(ctx, m.places, plan.workers * graph->count);
    GJ_ALLOC(ctx, m.cuts, between->count);
    GJ_ALLOC_ZEROS(ctx, m.sizes, between->count);
    memset(m.firsts, 0xff, (size_t)between->count * sizeof *m.firsts);
    memset(m.places, 0xff, (size_t)(plan.workers * graph->count) * sizeof *m.places);
    for (int32_t vertex = (int32_t)graph->count - 1; vertex >= 0; vertex--) {
        m.sizes[pieces[vertex]] += gj_size_of(graph, vertex);
        m.next[vertex] = m.firsts[pieces[vertex]];
        m.firsts[pieces[vertex]] = vertex;
    }
    GJ_TRY(gj_run_apart(ctx, &plan, cut_piece, &m));
    return gj_merge_along_edges(ctx, between, &(gj_edge_rule){minus_similarity, merge, &m}, merges);
}
