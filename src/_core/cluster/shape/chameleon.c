/* Chameleon (Karypis, Han and Kumar, 1999). Vertices are the index's sites, in the order of their
 * first items. */
#include <gunjip/shapes.h>

#include "base/heap.h"
#include "cluster/shape/pieces.h"
#include "graph/partition.h"
#include "graph/sets.h"
#include "graph/spanning.h"
#include "neighbors/nearest.h"

enum {
    VERTICES_PER_PIECE = 100 /* a larger graph is coarsened once and for all, to about this */
};

gj_chameleon_options gj_chameleon_defaults(int64_t n_clusters)
{
    return (gj_chameleon_options){n_clusters, 0, 0, 2, 0.1};
}

typedef struct {
    const gj_index *index;
    int64_t count, k;
    int32_t *vertex_of; /* each item */
    gj_arc *arcs;       /* k from each vertex */
    double *lengths, typical;
    gj_graph fine, graph; /* the second may be coarser */
    int32_t *coarse_of;   /* each vertex's in `graph` */
    int32_t *pieces;      /* of those */
    int64_t n_pieces;
} chameleon;

static gj_status number_vertices(gj_context *ctx, chameleon *c)
{
    const int64_t items = c->index->space.count;
    GJ_ALLOC(ctx, c->vertex_of, items);
    memset(c->vertex_of, 0xff, (size_t)items * sizeof *c->vertex_of);
    for (int32_t item = 0, vertex = 0; item < items; item++)
        if (c->vertex_of[item] < 0) {
            for (int32_t copy = item; copy >= 0; copy = gj_next_copy(c->index, copy))
                c->vertex_of[copy] = vertex;
            vertex++;
        }
    return GJ_OK;
}

static void take_neighbors(const gj_walk *walk, int lane, gj_keyed *nearest, int64_t count,
                           void *shared)
{
    const chameleon *c = shared;
    const int32_t vertex = c->vertex_of[walk->items[lane]];
    int64_t at = vertex * c->k;
    for (int64_t i = 0; i < count && at < (vertex + 1) * c->k; i++) {
        const int32_t other = c->vertex_of[gj_item_of(nearest[i])];
        if (other == vertex)
            continue;
        c->lengths[at] = nearest[i].key;
        c->arcs[at++] = (gj_arc){vertex, other, 0};
    }
    gj_space_finish(&c->index->space, c->lengths + vertex * c->k, c->k);
}

/* It is 1 at the typical length, and finite at zero. */
static float similarity(const chameleon *c, double length)
{
    const double offset = 0.25;
    return (float)fmax((1 + offset) / (offset + length / c->typical), 1e-30);
}

static gj_status join_neighbors(gj_context *ctx, chameleon *c)
{
    /* Without its copies, the index finds sites. */
    gj_index sites = *c->index;
    sites.copies = (gj_copies){.distinct = c->count};
    sites.items_before = NULL;
    const int64_t n_arcs = c->count * c->k, n_seen = GJ_MIN(n_arcs, 4001);
    GJ_TRY(gj_require_memory(ctx, 48 * (double)n_arcs, "The graph", "lower n_neighbors"));
    GJ_TRY(gj_graph_init(ctx, &c->fine, c->count, n_arcs));
    gj_mark mark = gj_here(ctx);
    GJ_ALLOC_FILLED(ctx, c->arcs, n_arcs, 0);
    gj_mark searching = gj_here(ctx);
    gj_search search;
    double *seen;
    GJ_ALLOC_FILLED(ctx, c->lengths, n_arcs, 0);
    GJ_ALLOC(ctx, seen, n_seen);
    GJ_TRY(gj_search_init(ctx, &search, &sites, NULL));
    GJ_TRY(
        gj_find_nearest(ctx, &search, &(gj_nearest_query){c->k + 1, -1, take_neighbors, c, NULL}));
    int64_t positive = 0;
    for (int64_t i = 0; i < n_seen; i++) {
        seen[positive] = c->lengths[i * n_arcs / n_seen];
        positive += seen[positive] > 0;
    }
    c->typical = positive ? gj_select(seen, positive, positive / 2) : 1;
    for (int64_t i = 0; i < n_arcs; i++) {
        c->arcs[i].weight = similarity(c, c->lengths[i]);
        GJ_POLL_AT(ctx, i);
    }
    gj_release(ctx, searching, GJ_OK);
    return gj_release(ctx, mark, gj_graph_fill(ctx, &c->fine, c->arcs, n_arcs));
}

static gj_status cut_pieces(gj_context *ctx, chameleon *c, int64_t wanted)
{
    const int64_t largest = GJ_MAX(c->count / wanted, 1);
    c->graph = c->fine;
    GJ_TRY(gj_count_up(ctx, &c->coarse_of, c->count));
    for (bool shrinks = true; shrinks && c->graph.count > VERTICES_PER_PIECE * wanted;) {
        const gj_graph finer = c->graph;
        int32_t *groups;
        GJ_TRY(gj_graph_coarsen(ctx, &finer, largest / 16, &groups, &c->graph));
        for (int64_t vertex = 0; vertex < c->count; vertex++)
            c->coarse_of[vertex] = groups[c->coarse_of[vertex]];
        shrinks = c->graph.count * 10 <= finer.count * 9;
    }
    GJ_ALLOC(ctx, c->pieces, c->graph.count);
    return gj_partition(ctx, &c->graph, largest, c->pieces, &c->n_pieces);
}

static int32_t piece_of(const chameleon *c, int64_t vertex)
{
    return c->pieces[c->coarse_of[vertex]];
}

/* Appends the edges of the items' spanning tree that join parts which `sets` has apart. */
static gj_status add_bridges(gj_context *ctx, chameleon *c, gj_link *sets, gj_arc *arcs,
                             int64_t *count)
{
    gj_mark mark = gj_here(ctx);
    const int64_t n_edges = c->index->space.count - 1;
    double *linkage;
    int64_t *pairs;
    GJ_ALLOC(ctx, linkage, 4 * n_edges);
    GJ_ALLOC(ctx, pairs, 2 * n_edges);
    GJ_TRY(gj_span(ctx, c->index, NULL, 1, 1, linkage, pairs, NULL));
    for (int64_t i = 0; i < n_edges; i++) {
        const int32_t a = piece_of(c, c->vertex_of[pairs[2 * i]]),
                      b = piece_of(c, c->vertex_of[pairs[2 * i + 1]]);
        if (gj_root(sets, a) != gj_root(sets, b)) {
            gj_join(sets, a, b);
            arcs[(*count)++] = (gj_arc){a, b, similarity(c, linkage[4 * i + 2])};
        }
        GJ_POLL_AT(ctx, i);
    }
    return gj_release(ctx, mark, GJ_OK);
}

/* Lists the arcs from one piece to another if there is a list, and counts them. */
static gj_status find_crossings(gj_context *ctx, const chameleon *c, const int32_t *pieces,
                                gj_arc *arcs, int64_t *total)
{
    int64_t count = 0;
    for (int64_t vertex = 0; vertex < c->count; vertex++) {
        GJ_EACH_EDGE (edge, &c->fine, vertex) {
            const int32_t own = pieces[vertex], other = pieces[c->fine.targets[edge]];
            if (arcs && own < other)
                arcs[count] = (gj_arc){own, other, c->fine.weights[edge]};
            count += own < other;
        }
        GJ_POLL_AT(ctx, vertex);
    }
    *total = count;
    return GJ_OK;
}

/* The graph of the pieces. Its connected parts are bridged unless each can be a cluster. */
static gj_status join_pieces(gj_context *ctx, chameleon *c, gj_main_cut cut, gj_graph *between)
{
    gj_link *sets;
    gj_arc *arcs;
    int32_t *pieces;
    double *sizes, smallest = INFINITY;
    GJ_ALLOC(ctx, pieces, c->count);
    for (int64_t vertex = 0; vertex < c->count; vertex++)
        pieces[vertex] = piece_of(c, vertex);
    int64_t count, parts = 0;
    GJ_TRY(find_crossings(ctx, c, pieces, NULL, &count));
    GJ_ALLOC(ctx, arcs, count + c->n_pieces);
    GJ_ALLOC_ZEROS(ctx, sizes, c->n_pieces);
    GJ_TRY(gj_sets_init(ctx, &sets, c->n_pieces));
    GJ_TRY(find_crossings(ctx, c, pieces, arcs, &count));
    for (int64_t i = 0; i < count; i++)
        gj_join(sets, arcs[i].a, arcs[i].b);
    for (int32_t piece = 0; piece < c->n_pieces; piece++)
        sizes[gj_root(sets, piece)] += cut.sizes[piece];
    for (int32_t piece = 0; piece < c->n_pieces; piece++)
        if (sizes[piece] > 0) {
            smallest = fmin(smallest, sizes[piece]);
            parts++;
        }
    const double mean = (double)c->index->space.count / (double)cut.n_clusters;
    if (parts > 1 && (parts > cut.n_clusters || smallest <= mean * cut.min_share * (1 + 0x1p-20)))
        GJ_TRY(add_bridges(ctx, c, sets, arcs, &count));
    GJ_TRY(gj_graph_init(ctx, between, c->n_pieces, count));
    return gj_graph_fill(ctx, between, arcs, count);
}

/* Labels spread along the heaviest edges first, as in Prim's algorithm. */
static gj_status spread_labels(gj_context *ctx, const gj_graph *between, int64_t *labels)
{
    gj_heap heap;
    GJ_TRY(gj_heap_init(ctx, &heap, between->count));
    for (int64_t piece = 0; piece < between->count; piece++)
        if (labels[piece] >= 0)
            gj_heap_set(&heap, piece, -INFINITY);
    while (heap.size) {
        const int64_t piece = heap.entries->index;
        gj_heap_remove(&heap, piece);
        GJ_EACH_EDGE (edge, between, piece) {
            const int32_t other = between->targets[edge];
            const int64_t place = heap.places[other];
            if (labels[other] < 0 ||
                (place >= 0 && -between->weights[edge] < heap.entries[place].key)) {
                labels[other] = labels[piece];
                gj_heap_set(&heap, other, -between->weights[edge]);
            }
        }
    }
    return GJ_OK;
}

static gj_status label_pieces(gj_context *ctx, chameleon *c, const gj_chameleon_options *options,
                              const int64_t *item_pieces, int64_t *labels)
{
    gj_graph arcs, merging, between;
    gj_merges merges;
    int32_t *all;
    double *sizes;
    int64_t found;
    GJ_ALLOC_ZEROS(ctx, sizes, c->n_pieces);
    for (int64_t item = 0; item < c->index->space.count; item++)
        sizes[item_pieces[item]]++;
    const gj_main_cut cut = {options->n_clusters, options->min_share, sizes, false};
    GJ_TRY(join_pieces(ctx, c, cut, &arcs));
    GJ_TRY(gj_count_up(ctx, &all, c->n_pieces));
    GJ_TRY(gj_graph_collapse(ctx, &arcs, all, c->n_pieces, all, &merging));
    GJ_TRY(gj_graph_collapse(ctx, &arcs, all, c->n_pieces, all, &between));
    GJ_TRY(gj_merge_pieces(ctx, &c->graph, c->pieces, &merging, options->alpha, &merges));
    GJ_TRY(gj_cut_main_clusters(ctx, &merges, c->n_pieces, cut, labels, NULL, &found));
    return spread_labels(ctx, &between, labels);
}

static gj_status fit(gj_context *ctx, const gj_index *index, const gj_chameleon_options *options,
                     int64_t *labels, int64_t *pieces)
{
    GJ_REQUIRE(ctx, index && options && labels && pieces, "an argument is null");
    const gj_space *space = &index->space;
    GJ_TRY(gj_check_main_cut(ctx, options->n_clusters, options->min_share, space->count));
    GJ_REQUIRE(ctx,
               options->n_neighbors >= 0 && options->n_subclusters >= 0 && options->alpha >= 0 &&
                   options->alpha <= 1e6,
               "n_neighbors=%" PRId64 ", n_subclusters=%" PRId64 " or alpha=%g is out of range",
               options->n_neighbors, options->n_subclusters, options->alpha);
    GJ_REQUIRE(ctx, space->family != GJ_GIVEN || (space->items.x.values && !space->items.x.indptr),
               "Chameleon needs dense precomputed distances, not sparse ones");
    const int64_t count = index->tree.count, k = options->n_clusters;
    /* A random graph needs neighbours in proportion to log n to hold together. */
    const int64_t neighbors =
        options->n_neighbors ? options->n_neighbors : gj_clamp(lround(log2((double)count)), 5, 13);
    chameleon c = {index, count, .k = GJ_MIN(neighbors, count - 1)};
    int64_t wanted = options->n_subclusters, *piece_labels, *numbers, found = 0;
    if (!wanted)
        wanted = GJ_MAX(GJ_MIN(count / 20, 160), 4 * k);
    GJ_TRY(number_vertices(ctx, &c));
    GJ_TRY(join_neighbors(ctx, &c));
    GJ_TRY(cut_pieces(ctx, &c, gj_clamp(GJ_MAX(wanted, k), 1, count)));
    for (int64_t item = 0; item < space->count; item++)
        pieces[item] = piece_of(&c, c.vertex_of[item]);
    GJ_ALLOC(ctx, piece_labels, c.n_pieces);
    GJ_ALLOC_ZEROS(ctx, numbers, c.n_pieces);
    GJ_TRY(label_pieces(ctx, &c, options, pieces, piece_labels));
    for (int64_t item = 0; item < space->count; item++) {
        int64_t *number = &numbers[piece_labels[pieces[item]]];
        *number = *number ? *number : ++found;
        labels[item] = *number - 1;
    }
    return GJ_OK;
}

gj_status gj_chameleon_fit(gj_context *ctx, const gj_index *index,
                           const gj_chameleon_options *options, int64_t *labels, int64_t *pieces)
{
    return GJ_PUBLIC_CALL(ctx, fit(ctx, index, options, labels, pieces));
}
