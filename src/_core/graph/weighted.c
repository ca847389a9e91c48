#include "graph/weighted.h"

#include "base/parallel.h"

gj_status gj_graph_init(gj_context *ctx, gj_graph *graph, int64_t count, int64_t n_arcs)
{
    *graph = (gj_graph){.count = count};
    GJ_ALLOC_ZEROS(ctx, graph->offsets, count + 1);
    GJ_ALLOC(ctx, graph->targets, 2 * n_arcs);
    GJ_ALLOC(ctx, graph->weights, 2 * n_arcs);
    return GJ_OK;
}

gj_status gj_graph_fill(gj_context *ctx, gj_graph *graph, const gj_arc *arcs, int64_t n_arcs)
{
    for (const gj_arc *arc = arcs; arc < arcs + n_arcs; arc++) {
        graph->offsets[arc->a]++;
        graph->offsets[arc->b]++;
        GJ_POLL_AT(ctx, arc - arcs);
    }
    for (int64_t vertex = 0; vertex < graph->count; vertex++)
        graph->offsets[vertex + 1] += graph->offsets[vertex];
    GJ_TRY(gj_fill(ctx, graph->targets, 0, 2 * n_arcs, sizeof *graph->targets));
    GJ_TRY(gj_fill(ctx, graph->weights, 0, 2 * n_arcs, sizeof *graph->weights));
    for (int64_t i = n_arcs - 1; i >= 0; i--) {
        const int64_t from_a = --graph->offsets[arcs[i].a], from_b = --graph->offsets[arcs[i].b];
        graph->targets[from_a] = arcs[i].b;
        graph->targets[from_b] = arcs[i].a;
        graph->weights[from_a] = graph->weights[from_b] = arcs[i].weight;
        GJ_POLL_AT(ctx, i);
    }
    return GJ_OK;
}

gj_status gj_graph_collapse(gj_context *ctx, const gj_graph *graph, const int32_t *members,
                            int64_t count, const int32_t *groups, gj_graph *out)
{
    int64_t room = 1, used = 0;
    for (int64_t i = 0; i < count; i++) {
        room += graph->offsets[members[i] + 1] - graph->offsets[members[i]];
        GJ_POLL_AT(ctx, i);
    }
    *out = (gj_graph){.count = groups[members[count - 1]] + 1};
    GJ_ALLOC_ZEROS(ctx, out->offsets, out->count + 1);
    GJ_ALLOC_ZEROS(ctx, out->sizes, out->count);
    GJ_ALLOC(ctx, out->targets, room);
    GJ_ALLOC(ctx, out->weights, room);
    GJ_ALLOC(ctx, out->strands, room);
    gj_mark mark = gj_here(ctx);
    struct {
        float weight, strands;
    } *sums;
    GJ_ALLOC_ZEROS(ctx, sums, out->count + 1);
    sums++;
    /* A target is listed when its sum starts. Those that are not wanted seem to have started, so
     * that the loop has no branch. */
    sums[-1].strands = 1;
    int32_t *restrict targets = out->targets;
    for (int64_t i = 0; i < count; i++) {
        const int32_t group = groups[members[i]];
        sums[group].strands = 1;
        GJ_EACH_EDGE (edge, graph, members[i]) {
            const int32_t target = targets[used] = groups[graph->targets[edge]];
            used += sums[target].strands == 0;
            sums[target].weight += graph->weights[edge];
            sums[target].strands += gj_strands_of(graph, edge);
        }
        out->sizes[group] += gj_size_of(graph, members[i]);
        GJ_POLL_AT(ctx, i);
        if (i + 1 < count && groups[members[i + 1]] == group)
            continue;
        for (int64_t edge = out->offsets[group]; edge < used; edge++) {
            out->weights[edge] = sums[targets[edge]].weight;
            out->strands[edge] = sums[targets[edge]].strands;
            GJ_ZERO(sums + targets[edge], 1);
        }
        GJ_ZERO(sums + group, 1);
        out->offsets[group + 1] = used;
    }
    return gj_release(ctx, mark, GJ_OK);
}

gj_status gj_graph_among(gj_context *ctx, const gj_graph *graph, const int32_t *members,
                         int64_t count, int32_t *places, gj_graph *out)
{
    for (int32_t i = 0; i < count; i++)
        places[members[i]] = i;
    const gj_status status = gj_graph_collapse(ctx, graph, members, count, places, out);
    for (int32_t i = 0; i < count; i++)
        places[members[i]] = -1;
    return status;
}

gj_status gj_graph_coarsen(gj_context *ctx, const gj_graph *graph, int64_t largest,
                           int32_t **groups_out, gj_graph *out)
{
    int32_t *groups, *members, count = 0, listed = 0;
    GJ_ALLOC(ctx, groups, graph->count);
    GJ_ALLOC(ctx, members, graph->count);
    memset(*groups_out = groups, 0xff, (size_t)graph->count * sizeof *groups);
    for (int32_t vertex = 0; vertex < graph->count; vertex++) {
        GJ_POLL_AT(ctx, vertex);
        if (groups[vertex] >= 0)
            continue;
        /* Only a strong edge will do, or the last vertices would pair up across gaps. */
        const int64_t room = largest - gj_size_of(graph, vertex);
        int32_t partner = -1;
        float heaviest = 0, best = 0;
        GJ_EACH_EDGE (edge, graph, vertex) {
            const int32_t other = graph->targets[edge], size = gj_size_of(graph, other);
            const float strength = graph->weights[edge] / (float)size;
            const bool wins = (groups[other] < 0) & (size <= room) & (strength > best);
            heaviest = GJ_MAX(heaviest, strength);
            partner = wins ? other : partner;
            best = wins ? strength : best;
        }
        groups[members[listed++] = vertex] = count;
        if (partner >= 0 && best > heaviest / 4)
            groups[members[listed++] = partner] = count;
        count++;
    }
    return gj_graph_collapse(ctx, graph, members, graph->count, groups, out);
}
