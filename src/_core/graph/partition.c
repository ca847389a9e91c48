#include "graph/partition.h"

#include "base/heap.h"
#include "base/parallel.h"
#include "distance/frame.h"

enum {
    COARSEST = 24,
    SEEDS = 4,
    PASSES = 4,
    PATIENCE = 24 /* moves past the best cut so far */
};

/* The refinement of Fiduccia and Mattheyses (1982). Its arrays serve every level. */
typedef struct {
    const gj_graph *graph;
    uint8_t *sides;
    int64_t sizes[2], least;
    double cut, *gains;
    gj_heap heap; /* of the vertices that may move, by falling gain */
    int32_t *moved;
    bool *locked;
} refiner;

typedef struct {
    int64_t shortfall;
    double cut;
} quality;

static quality quality_of(const refiner *r)
{
    return (quality){GJ_MAX(r->least - GJ_MIN(r->sizes[0], r->sizes[1]), 0), r->cut};
}

static bool is_better(quality a, quality b)
{
    return a.shortfall < b.shortfall || (a.shortfall == b.shortfall && a.cut < b.cut * (1 - 1e-6));
}

static void begin_pass(refiner *r)
{
    const gj_graph *graph = r->graph;
    while (r->heap.size)
        r->heap.places[r->heap.entries[--r->heap.size].index] = -1;
    r->cut = 0;
    r->sizes[0] = r->sizes[1] = 0;
    for (int64_t vertex = 0; vertex < graph->count; vertex++) {
        const uint8_t side = r->sides[vertex];
        float across = 0, all = 0;
        GJ_EACH_EDGE (edge, graph, vertex) {
            across += graph->weights[edge] * (float)(r->sides[graph->targets[edge]] ^ side);
            all += graph->weights[edge];
        }
        r->gains[vertex] = 2.0 * across - all;
        r->cut += across / 2;
        r->sizes[side] += gj_size_of(graph, vertex);
        r->locked[vertex] = false;
        if (across > 0)
            gj_heap_set(&r->heap, vertex, -r->gains[vertex]);
    }
}

static void move(refiner *r, int64_t vertex)
{
    const gj_graph *graph = r->graph;
    const uint8_t side = r->sides[vertex] ^= 1;
    r->sizes[side] += gj_size_of(graph, vertex);
    r->sizes[!side] -= gj_size_of(graph, vertex);
    r->cut -= r->gains[vertex];
    r->locked[vertex] = true;
    GJ_EACH_EDGE (edge, graph, vertex) {
        const int32_t other = graph->targets[edge];
        r->gains[other] += (r->sides[other] == side ? -2.0 : 2.0) * graph->weights[edge];
        if (!r->locked[other])
            gj_heap_set(&r->heap, other, -r->gains[other]);
    }
}

static quality refine(refiner *r)
{
    quality best = {0};
    for (int64_t pass = 0, kept = 1; kept && pass < PASSES; pass++) {
        begin_pass(r);
        best = quality_of(r);
        int64_t count = kept = 0;
        while (r->heap.size && count - kept < PATIENCE) {
            const int64_t vertex = r->heap.entries->index;
            gj_heap_remove(&r->heap, vertex);
            if (r->sizes[r->sides[vertex]] - gj_size_of(r->graph, vertex) < r->least)
                continue;
            move(r, r->moved[count++] = (int32_t)vertex);
            if (is_better(quality_of(r), best)) {
                best = quality_of(r);
                kept = count;
            }
        }
        while (count > kept)
            r->sides[r->moved[--count]] ^= 1;
    }
    return best;
}

/* While a side is short, refining grows it by the cheapest vertices. */
static gj_status grow_from_seeds(gj_context *ctx, refiner *r, uint8_t *sides)
{
    const int64_t count = r->graph->count, seeds = GJ_MIN(SEEDS, count);
    quality best = {INT64_MAX, 0};
    GJ_ALLOC(ctx, r->sides, count);
    for (int64_t seed = 0; seed < seeds; seed++) {
        GJ_ZERO(r->sides, count);
        r->sides[seed * count / seeds] = 1;
        const quality found = refine(r);
        if (is_better(found, best)) {
            best = found;
            GJ_COPY(sides, r->sides, count);
        }
    }
    return GJ_OK;
}

static gj_status bisect_level(gj_context *ctx, refiner *r, const gj_graph *graph, uint8_t *sides)
{
    gj_graph coarse = *graph;
    int32_t *groups = NULL;
    if (graph->count > COARSEST)
        GJ_TRY(gj_graph_coarsen(ctx, graph, r->least / 2, &groups, &coarse));
    r->graph = graph;
    if (coarse.count * 10 > graph->count * 9)
        return grow_from_seeds(ctx, r, sides);
    uint8_t *coarse_sides;
    GJ_ALLOC(ctx, coarse_sides, coarse.count);
    GJ_TRY(bisect_level(ctx, r, &coarse, coarse_sides));
    for (int64_t vertex = 0; vertex < graph->count; vertex++)
        sides[vertex] = coarse_sides[groups[vertex]];
    r->graph = graph;
    r->sides = sides;
    refine(r);
    return gj_poll(ctx);
}

static int64_t total_size(const gj_graph *graph, const int32_t *members, int64_t count)
{
    int64_t size = 0;
    for (int64_t i = 0; i < count; i++)
        size += gj_size_of(graph, members ? members[i] : i);
    return size;
}

gj_status gj_bisect(gj_context *ctx, const gj_graph *graph, uint8_t *sides, gj_bundle *cut)
{
    gj_mark mark = gj_here(ctx);
    refiner r = {.least = gj_ceil_div(total_size(graph, NULL, graph->count), 4)};
    GJ_TRY(gj_heap_init(ctx, &r.heap, graph->count));
    GJ_ALLOC(ctx, r.gains, graph->count);
    GJ_ALLOC(ctx, r.moved, graph->count);
    GJ_ALLOC(ctx, r.locked, graph->count);
    GJ_TRY(bisect_level(ctx, &r, graph, sides));
    *cut = (gj_bundle){0, 0};
    for (int64_t vertex = 0; vertex < graph->count; vertex++)
        if (sides[vertex])
            GJ_EACH_EDGE (edge, graph, vertex)
                if (!sides[graph->targets[edge]]) {
                    cut->weight += graph->weights[edge];
                    cut->strands += gj_strands_of(graph, edge);
                }
    return gj_release(ctx, mark, GJ_OK);
}

/* Parts are runs of `order`, and each works in the same run of `queue` and `sides`. */
typedef struct {
    const gj_graph *graph;
    int32_t *order, *queue, *ends; /* of the part that starts at each place */
    uint8_t *sides;
    int32_t *large;  /* where the parts of this round start */
    int32_t *places; /* for each worker */
} splitter;

/* Makes a part of each connected piece of either side of `part`, which is at order[begin...]. */
static void separate_components(const splitter *s, const gj_graph *part, int32_t begin)
{
    enum {
        QUEUED = 2
    };
    uint8_t *sides = s->sides + begin;
    int32_t *queue = s->queue + begin, queued = 0;
    for (int32_t seed = 0; seed < part->count; seed++) {
        const uint8_t side = sides[seed];
        const int32_t first = queued;
        if (side == QUEUED)
            continue;
        sides[queue[queued++] = seed] = QUEUED;
        for (int32_t next = first; next < queued; next++)
            GJ_EACH_EDGE (edge, part, queue[next])
                if (sides[part->targets[edge]] == side)
                    sides[queue[queued++] = part->targets[edge]] = QUEUED;
        s->ends[begin + first] = begin + queued;
    }
    for (int32_t i = 0; i < queued; i++)
        queue[i] = s->order[begin + queue[i]];
    GJ_COPY(s->order + begin, queue, queued);
}

static gj_status split_part(gj_context *ctx, void *shared, gj_chunk chunk)
{
    const splitter *s = shared;
    const int32_t begin = s->large[chunk.index];
    gj_graph part;
    gj_bundle cut;
    GJ_TRY(gj_graph_among(ctx, s->graph, s->order + begin, s->ends[begin] - begin,
                          s->places + chunk.worker * s->graph->count, &part));
    GJ_TRY(gj_bisect(ctx, &part, s->sides + begin, &cut));
    separate_components(s, &part, begin);
    return GJ_OK;
}

gj_status gj_partition(gj_context *ctx, const gj_graph *graph, int64_t largest, int32_t *pieces,
                       int64_t *count)
{
    gj_mark mark = gj_here(ctx);
    const int64_t n = graph->count, workers = gj_plan_chunks(ctx, n, 64, GJ_BISECT_NS).workers;
    splitter s = {.graph = graph};
    GJ_TRY(gj_count_up(ctx, &s.order, n));
    GJ_ALLOC(ctx, s.places, workers * n);
    GJ_ALLOC(ctx, s.queue, n);
    GJ_ALLOC(ctx, s.ends, n);
    GJ_ALLOC(ctx, s.large, n);
    GJ_ALLOC_ZEROS(ctx, s.sides, n);
    memset(s.places, 0xff, (size_t)(workers * n) * sizeof *s.places);
    separate_components(&s, graph, 0);
    for (;;) {
        int64_t parts = 0, vertices = 0;
        for (int32_t begin = 0; begin < n; begin = s.ends[begin]) {
            const int32_t length = s.ends[begin] - begin;
            if (length > 1 && total_size(graph, s.order + begin, length) > largest) {
                s.large[parts++] = begin;
                vertices += length;
            }
        }
        if (!parts)
            break;
        gj_plan plan =
            gj_plan_chunks(ctx, parts, 1, GJ_BISECT_NS * (double)vertices / (double)parts);
        plan.workers = (int)GJ_MIN(plan.workers, workers);
        GJ_TRY(gj_run_apart(ctx, &plan, split_part, &s));
    }
    for (int32_t begin = 0; begin < n; begin = s.ends[begin])
        for (int32_t i = begin; i < s.ends[begin]; i++)
            pieces[s.order[i]] = begin;
    *count = 0;
    for (int64_t vertex = 0; vertex < graph->count; vertex++) {
        int32_t *number = &s.places[pieces[vertex]];
        pieces[vertex] = *number = *number < 0 ? (int32_t)(*count)++ : *number;
    }
    return gj_release(ctx, mark, GJ_OK);
}
