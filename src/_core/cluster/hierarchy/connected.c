/* Agglomeration in which only clusters that a graph makes adjacent may merge. A cost is that of the
 * linkage's definition, over all pairs of items; each pair is measured at most once. */
#include "base/heap.h"
#include "cluster/hierarchy/agglomerate.h"
#include "distance/batch.h"
#include "graph/sets.h"

/* Edge e is half-edges 2e and 2e + 1, each in the list of the cluster that it leaves. An edge that
 * has left the heap is dropped when its list is next read. */
typedef struct {
    gj_context *ctx;
    gj_agglomeration *state;
    const gj_space *space;
    gj_batch batch;
    gj_heap heap;
    int64_t *first, *next, *edge_to;
    int32_t *targets;
    double *centers;
    int32_t *next_member, *last_member, *members; /* a cluster's own number is its first member */
    double *shares; /* of each item in its cluster's mean, times its size */
} graph;

static int list_members(const graph *g, int32_t *from, int32_t *list, int room)
{
    int count = 0;
    for (; *from >= 0 && count < room; *from = g->next_member[*from])
        list[count++] = *from;
    return count;
}

static double cost_between(graph *g, int32_t a, int32_t b)
{
    const gj_agglomeration *state = g->state;
    const int64_t cols = g->space->points.x.cols;
    if (g->centers)
        return gj_center_cost(state->method,
                              gj_exact_kernels_for(g->ctx)->between(g->centers + a * cols,
                                                                    g->centers + b * cols, cols),
                              state->sizes[a], state->sizes[b]);
    _Alignas(64) double distances[GJ_BATCH_TARGETS * GJ_BATCH];
    double cost = 0;
    int32_t lanes[GJ_BATCH], targets[GJ_BATCH_TARGETS];
    const bool a_in_lanes = g->members[a] > g->members[b];
    for (int32_t from = a_in_lanes ? a : b, width;
         (width = list_members(g, &from, lanes, GJ_BATCH));) {
        double totals[GJ_BATCH];
        gj_batch_load(&g->batch, lanes, width);
        GJ_ZERO(totals, width);
        for (int32_t other = a_in_lanes ? b : a, count;
             (count = list_members(g, &other, targets, GJ_BATCH_TARGETS));) {
            gj_batch_distances(&g->batch, targets, count, distances);
            for (int t = 0; t < count; t++) {
                const double *row = distances + t * GJ_BATCH, share = g->shares[targets[t]];
                for (int lane = 0; lane < width; lane++)
                    totals[lane] = state->method <= GJ_COMPLETE ? GJ_MAX(totals[lane], row[lane])
                                                                : totals[lane] + share * row[lane];
            }
        }
        for (int lane = 0; lane < width; lane++)
            cost = state->method <= GJ_COMPLETE ? GJ_MAX(cost, totals[lane])
                                                : cost + g->shares[lanes[lane]] * totals[lane];
        if (from >= 0 && gj_stopping(g->ctx, 0))
            break;
    }
    return state->method == GJ_AVERAGE ? cost / (state->sizes[a] * state->sizes[b]) : cost;
}

static double key_of(const graph *g, int64_t edge)
{
    return g->heap.entries[g->heap.places[edge]].key;
}

/* Sets the costs of a's edges to those of its union with b, whose edges it takes. */
static void join_edges(graph *g, int32_t a, int32_t b)
{
    const gj_agglomeration *state = g->state;
    int64_t kept = -1;
    for (int64_t half = g->first[b]; half >= 0; half = g->next[half])
        if (g->heap.places[half / 2] >= 0)
            g->edge_to[g->targets[half]] = half / 2;
    for (int side = 0; side < 2; side++)
        for (int64_t half = g->first[side ? b : a], following; half >= 0; half = following) {
            following = g->next[half];
            if (g->heap.places[half / 2] < 0)
                continue;
            const int32_t other = g->targets[half];
            const int64_t twin = side ? -1 : g->edge_to[other];
            if (!g->centers) {
                const double known = key_of(g, half / 2),
                             rest =
                                 twin >= 0 ? key_of(g, twin) : cost_between(g, side ? a : b, other);
                gj_heap_set(&g->heap, half / 2,
                            gj_combine(state->method, side ? rest : known, side ? known : rest, 0,
                                       state->sizes[a], state->sizes[b], 0));
            }
            if (twin >= 0)
                gj_heap_remove(&g->heap, twin);
            g->edge_to[other] = -1;
            g->targets[half ^ 1] = a;
            g->next[half] = kept;
            kept = half;
        }
    g->first[a] = kept;
}

static void merge(graph *g, int32_t a, int32_t b)
{
    join_edges(g, a, b);
    if (g->centers) {
        gj_merge_centers(g->state, g->centers, g->space->points.x.cols, a, b);
        for (int64_t half = g->first[a]; half >= 0; half = g->next[half])
            gj_heap_set(&g->heap, half / 2, cost_between(g, a, g->targets[half]));
        return;
    }
    g->state->sizes[a] += g->state->sizes[b];
    g->members[a] += g->members[b];
    g->next_member[g->last_member[a]] = b;
    g->last_member[a] = g->last_member[b];
    for (int32_t item = a; g->state->method == GJ_WEIGHTED && item >= 0;
         item = g->next_member[item])
        g->shares[item] /= 2;
}

static gj_status init_clusters(graph *g)
{
    gj_context *ctx = g->ctx;
    const int64_t n = g->state->count;
    if (g->state->method >= GJ_WARD)
        return gj_init_centers(ctx, g->space, &g->centers);
    GJ_TRY(gj_batch_init(ctx, &g->batch, g->space, g->space));
    GJ_TRY(gj_count_up(ctx, &g->last_member, n));
    GJ_ALLOC(ctx, g->next_member, n);
    GJ_ALLOC(ctx, g->members, n);
    GJ_ALLOC(ctx, g->shares, n);
    for (int64_t i = 0; i < n; i++) {
        g->next_member[i] = -1;
        g->members[i] = 1;
        g->shares[i] = g->state->method == GJ_AVERAGE ? g->state->sizes[i] : 1;
    }
    return GJ_OK;
}

/* Enters each distinct edge once, from its lower end. */
static gj_status init_edges(graph *g, const int64_t *pairs, int64_t n_pairs)
{
    gj_context *ctx = g->ctx;
    const int64_t n = g->state->count;
    gj_keyed *sorted;
    GJ_TRY(gj_heap_init(ctx, &g->heap, n_pairs));
    GJ_ALLOC(ctx, g->first, n);
    GJ_ALLOC(ctx, g->edge_to, n);
    GJ_ALLOC(ctx, g->next, 2 * n_pairs);
    GJ_ALLOC(ctx, g->targets, 2 * n_pairs);
    for (int64_t i = 0; i < n; i++)
        g->first[i] = g->edge_to[i] = -1;
    gj_mark mark = gj_here(ctx);
    GJ_ALLOC(ctx, sorted, n_pairs);
    for (int64_t i = 0; i < n_pairs; i++) {
        const int64_t low = GJ_MIN(pairs[2 * i], pairs[2 * i + 1]),
                      high = GJ_MAX(pairs[2 * i], pairs[2 * i + 1]);
        GJ_REQUIRE(ctx, low >= 0 && high < n, "pair %" PRId64 " names an item out of range", i);
        sorted[i] = (gj_keyed){(double)(n + low), high << 32 | (i & UINT32_MAX)};
    }
    GJ_TRY(gj_sort_many(ctx, sorted, n_pairs));
    for (int64_t edge = 0; edge < n_pairs && !(edge % 64 == 0 && gj_stopping(ctx, 0)); edge++) {
        const int32_t ends[] = {(int32_t)((int64_t)sorted[edge].key - n),
                                (int32_t)(sorted[edge].index >> 32)};
        if (ends[0] == ends[1] || (edge && sorted[edge - 1].key == sorted[edge].key &&
                                   sorted[edge - 1].index >> 32 == ends[1]))
            continue;
        for (int side = 0; side < 2; side++) {
            g->targets[2 * edge + side] = ends[!side];
            g->next[2 * edge + side] = g->first[ends[side]];
            g->first[ends[side]] = 2 * edge + side;
        }
        gj_heap_set(&g->heap, edge, cost_between(g, ends[0], ends[1]));
    }
    return gj_release(ctx, mark, ctx->stop);
}

gj_status gj_merge_connected(gj_context *ctx, gj_agglomeration *state, const gj_space *space,
                             const int64_t *pairs, int64_t n_pairs)
{
    graph g = {ctx, state, space, .centers = NULL};
    gj_link *parents;
    GJ_REQUIRE(ctx, n_pairs >= 0, "n_pairs is negative");
    GJ_TRY(init_clusters(&g));
    GJ_TRY(init_edges(&g, pairs, n_pairs));
    GJ_TRY(gj_sets_init(ctx, &parents, state->count));
    while (g.heap.size && state->merges.count < state->count - 1 && !gj_stopping(ctx, 0)) {
        const gj_keyed top = g.heap.entries[0];
        const int32_t a = g.targets[2 * top.index + 1], b = g.targets[2 * top.index];
        gj_heap_remove(&g.heap, top.index);
        if (gj_root(parents, a) == gj_root(parents, b))
            continue;
        gj_join(parents, a, b);
        gj_add_merge(&state->merges, a, b, top.key);
        if (state->method != GJ_SINGLE)
            merge(&g, a, b);
    }
    return ctx->stop;
}
