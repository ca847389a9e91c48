#include "graph/greedy.h"

#include "base/heap.h"
#include "base/parallel.h"
#include "distance/frame.h"

/* A cluster's key is at most its cost with any cluster that has not changed since it looked, and a
 * union looks at all the others. So the top of the heap is the cheapest pair, unless its partner
 * has changed. */
gj_status gj_merge_greedily(gj_context *ctx, int64_t count, const gj_merge_rule *rule,
                            gj_merges *merges)
{
    GJ_TRY(gj_merges_init(ctx, merges, count));
    gj_mark mark = gj_here(ctx);
    gj_heap heap;
    struct {
        int64_t partner, looked, changed; /* times are counts of merges */
    } *of;
    GJ_TRY(gj_heap_init(ctx, &heap, count));
    GJ_ALLOC_ZEROS(ctx, of, count);
    for (int32_t cluster = 0; cluster < count; cluster++) {
        const gj_keyed best = rule->first_partners ? rule->first_partners[cluster]
                                                   : rule->partner(rule->state, cluster);
        if ((of[cluster].partner = best.index) >= 0)
            gj_heap_set(&heap, cluster, best.key);
        if (cluster % 64 == 0)
            GJ_TRY(gj_poll(ctx));
    }
    while (heap.size) {
        int32_t cluster = (int32_t)heap.entries->index;
        const int32_t partner = (int32_t)of[cluster].partner;
        if (of[partner].changed <= of[cluster].looked) {
            const int32_t other = GJ_MAX(cluster, partner);
            cluster = GJ_MIN(cluster, partner);
            gj_add_merge(merges, cluster, other, heap.entries->key);
            of[cluster].changed = of[other].changed = merges->count;
            gj_heap_remove(&heap, other);
            GJ_TRY(rule->merge(rule->state, cluster, other));
        }
        const gj_keyed best = rule->partner(rule->state, cluster);
        of[cluster].looked = merges->count;
        if ((of[cluster].partner = best.index) >= 0)
            gj_heap_set(&heap, cluster, best.key);
        else
            gj_heap_remove(&heap, cluster);
        GJ_TRY(gj_poll(ctx));
    }
    return gj_release(ctx, mark, GJ_OK);
}

/* A cluster's edges lie in the chained ranges of some of its members. Their targets may since have
 * merged; each look at them sums them up by cluster and writes them back, in less room. */
typedef struct {
    gj_graph *graph;
    const gj_edge_rule *rule;
    int32_t *owners; /* a forest over the vertices */
    int32_t *next, *last;
    int64_t *ends;
    gj_bundle *sums;
    int32_t *met;
} edge_lists;

static int32_t owner_of(int32_t *owners, int32_t vertex)
{
    int32_t owner = owners[vertex];
    while (GJ_UNLIKELY(owners[owner] != owner))
        owner = owners[vertex] = owners[owner] = owners[owners[owner]];
    return owner;
}

static gj_keyed cheapest_along_edges(void *state, int32_t cluster)
{
    const edge_lists *lists = state;
    const gj_graph *graph = lists->graph;
    int64_t count = 0;
    for (int32_t member = cluster; member >= 0; member = lists->next[member])
        for (int64_t edge = graph->offsets[member]; edge < lists->ends[member]; edge++) {
            const int32_t other = owner_of(lists->owners, graph->targets[edge]);
            gj_bundle *sum = &lists->sums[lists->met[count] = other];
            count += sum->strands == 0;
            sum->weight += graph->weights[edge];
            sum->strands += gj_strands_of(graph, edge);
        }
    gj_keyed best = {INFINITY, -1};
    int32_t member = cluster;
    int64_t edge = graph->offsets[member];
    for (int64_t i = 0; i < count; i++) {
        const int32_t other = lists->met[i];
        const gj_bundle sum = lists->sums[other];
        lists->sums[other] = (gj_bundle){0, 0};
        if (other == cluster)
            continue;
        while (edge == graph->offsets[member + 1]) {
            lists->ends[member] = edge;
            edge = graph->offsets[member = lists->next[member]];
        }
        graph->targets[edge] = other;
        graph->weights[edge] = (float)sum.weight;
        if (graph->strands)
            graph->strands[edge] = (float)sum.strands;
        edge++;
        /* Ties go to the next name up, so that equal clusters do not all wait on the first. */
        const double cost = lists->rule->cost(lists->rule->state, cluster, other, sum);
        if (GJ_UNLIKELY(cost <= best.key) &&
            (cost < best.key || (uint32_t)(other - cluster) < (uint32_t)(best.index - cluster)))
            best = (gj_keyed){cost, other};
    }
    lists->ends[member] = edge;
    lists->next[lists->last[cluster] = member] = -1;
    return best;
}

static gj_status chain_edges(void *state, int32_t a, int32_t b)
{
    const edge_lists *lists = state;
    lists->owners[b] = a;
    lists->next[lists->last[a]] = b;
    return lists->rule->merge(lists->rule->state, a, b);
}

gj_status gj_merge_along_edges(gj_context *ctx, gj_graph *graph, const gj_edge_rule *rule,
                               gj_merges *merges)
{
    const int64_t count = graph->count;
    edge_lists lists = {graph, rule, .owners = NULL};
    GJ_TRY(gj_count_up(ctx, &lists.owners, count));
    GJ_ALLOC(ctx, lists.next, count);
    GJ_ALLOC(ctx, lists.last, count);
    GJ_ALLOC(ctx, lists.ends, count);
    GJ_ALLOC(ctx, lists.met, count + 1);
    GJ_ALLOC_ZEROS(ctx, lists.sums, count);
    memset(lists.next, 0xff, (size_t)count * sizeof *lists.next);
    GJ_COPY(lists.ends, graph->offsets + 1, count);
    return gj_merge_greedily(
        ctx, count, &(gj_merge_rule){cheapest_along_edges, chain_edges, &lists, NULL}, merges);
}

typedef struct {
    double size;
    int64_t parent, children[2], cluster;
    bool undone;
} node;

static bool joins_two(const node *nodes, int64_t at, double least)
{
    const int64_t *children = nodes[at].children;
    return children[0] >= 0 && fmin(nodes[children[0]].size, nodes[children[1]].size) >= least;
}

/* The size of a main cluster, and how many roots have it. */
static gj_status least_size(gj_context *ctx, const node *nodes, int64_t total, gj_main_cut cut,
                            double *size, int64_t *mains)
{
    double least = 0;
    for (int64_t at = 0; at < total; at++)
        least += nodes[at].parent < 0 ? nodes[at].size * cut.min_share / (double)cut.n_clusters : 0;
    for (least = fmax(least, 1);; least = fmax(least / 2, 1)) {
        int64_t splits = *mains = 0;
        for (int64_t at = 0; at < total; at++) {
            *mains += nodes[at].parent < 0 && nodes[at].size >= least;
            splits += joins_two(nodes, at, least);
            GJ_POLL_AT(ctx, at);
        }
        *size = least;
        if (*mains + splits >= cut.n_clusters || least <= 1)
            return GJ_OK;
    }
}

static gj_status build_forest(gj_context *ctx, const gj_merges *merges, int64_t count,
                              const double *sizes, node **forest)
{
    int32_t *latest;
    GJ_TRY(gj_count_up(ctx, &latest, count));
    GJ_ALLOC(ctx, *forest, count + merges->count);
    node *nodes = *forest;
    for (int64_t i = 0; i < count; i++) {
        nodes[i] = (node){sizes ? sizes[i] : 1, -1, {-1, -1}, -1, false};
        GJ_POLL_AT(ctx, i);
    }
    for (int64_t i = 0; i < merges->count; i++) {
        const int64_t a = latest[merges->edges[i].a], b = latest[merges->edges[i].b];
        nodes[count + i] = (node){nodes[a].size + nodes[b].size, -1, {a, b}, -1, false};
        nodes[a].parent = nodes[b].parent = latest[merges->edges[i].a] = (int32_t)(count + i);
        GJ_POLL_AT(ctx, i);
    }
    return GJ_OK;
}

gj_status gj_cut_main_clusters(gj_context *ctx, const gj_merges *merges, int64_t count,
                               gj_main_cut cut, int64_t *labels, int64_t *tops, int64_t *found)
{
    gj_mark mark = gj_here(ctx);
    const int64_t total = count + merges->count;
    node *nodes;
    int64_t mains, earliest = total, *numbers;
    GJ_TRY(build_forest(ctx, merges, count, cut.sizes, &nodes));
    GJ_ALLOC_FILLED(ctx, numbers, total, 0);
    double least;
    GJ_TRY(least_size(ctx, nodes, total, cut, &least, &mains));
    for (int64_t at = total - 1; at >= count && mains < cut.n_clusters; at--) {
        if (joins_two(nodes, at, least)) {
            nodes[earliest = at].undone = true;
            mains++;
        }
        GJ_POLL_AT(ctx, at);
    }
    for (int64_t at = earliest; at < total; at++) {
        const node *a = &nodes[nodes[at].children[0]], *b = &nodes[nodes[at].children[1]];
        nodes[at].undone |=
            a->undone || b->undone || (cut.trims && fmax(a->size, b->size) >= least);
        GJ_POLL_AT(ctx, at);
    }
    for (int64_t at = total - 1; at >= 0; at--) {
        const int64_t parent = nodes[at].parent;
        if (parent >= 0 && !nodes[parent].undone)
            nodes[at].cluster = nodes[parent].cluster;
        else if (!nodes[at].undone && nodes[at].size >= least)
            nodes[at].cluster = at;
        GJ_POLL_AT(ctx, at);
    }
    *found = 0;
    for (int64_t i = 0; i < count; i++) {
        const int64_t top = nodes[i].cluster;
        if (top >= 0 && !numbers[top])
            numbers[top] = ++*found;
        labels[i] = top < 0 ? -1 : numbers[top] - 1;
        if (tops && top >= 0)
            tops[labels[i]] = top;
        GJ_POLL_AT(ctx, i);
    }
    return gj_release(ctx, mark, GJ_OK);
}
