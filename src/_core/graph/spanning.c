/* Boruvka's method: in each round, every component but the largest takes its lightest edge out.
 *
 * A site's list of neighbours often shows its lightest edge, and otherwise bounds it from below.
 * Only a site whose bound beats its component's best edge walks the tree. Threads share nothing
 * during a walk, and elsewhere each changes only the components whose roots lie in its chunk,
 * leaving the few others to a serial step. So ties fall the same way on any number of them. */
#include "graph/spanning.h"

#include "graph/sets.h"
#include "neighbors/nearest.h"

enum {
    FEWEST_LISTED = 8,
    MOST_LISTED = 16
};

/* The core of a site without weight while the tree grows, so that no path runs through it. */
static const double ABSENT = DBL_MAX;

/* Weights are reduced distances. */
typedef struct {
    double lower;  /* no edge out of the component is lighter, unless it is listed */
    double weight; /* of the lightest one known */
    int32_t partner, listed;
} site_state;

typedef struct {
    double weight;
    int32_t site, size;
} component_state;

typedef struct {
    const gj_index *index;
    gj_search search;
    int64_t min_samples, room;
    double alpha;
    const double *masses; /* the caller's weights of the items, or null */
    double *site_masses;
    site_state *sites;
    double *cores, *node_cores; /* null without core distances */
    double *core_distances;     /* the caller's, by item */
    int32_t *neighbors;         /* `room` for each site, the nearest last */
    double *gaps;
    gj_link *parents;
    int32_t *components, *node_components; /* a node's is -1 if it has several */
    component_state *best;                 /* by a component's root */
    int32_t *roots;                        /* in rising order, and in step with the proposals */
    int32_t *deferred;                     /* for the serial step: a chunk's part ends with a -1 */
    int32_t *targets;                      /* the component that each proposal reaches */
    gj_edge *proposals;
    bool *wanted;
    int32_t resting; /* the largest component, or -1 before the first round */
    atomic_int short_row;
} forest;

/* A site's own items come first, whether or not they are listed. */
static double core_of(forest *f, int32_t site, const gj_keyed *nearest, int64_t count)
{
    double mass = f->masses ? f->site_masses[site] : gj_items_between(f->index, site, site + 1);
    double core = 0;
    for (int64_t i = 0; !gj_amounts_to(mass, (double)f->min_samples); i++) {
        if (i == count) {
            f->short_row = f->index->tree.items[site];
            break;
        }
        if (gj_position_of(nearest[i]) != site) {
            mass += gj_neighbor_weight(f->masses, nearest[i]);
            core = nearest[i].key;
        }
    }
    return core;
}

static void take_neighbors(const gj_walk *walk, int lane, gj_keyed *nearest, int64_t count,
                           void *shared)
{
    forest *f = shared;
    const int32_t site = walk->queries[lane];
    int64_t listed = 0;
    double core = core_of(f, site, nearest, count), lower = nearest[GJ_MAX(count - 1, 0)].key;
    for (int64_t i = 0; i < count; i++) {
        if (gj_position_of(nearest[i]) == site ||
            (i && gj_position_of(nearest[i]) == gj_position_of(nearest[i - 1])))
            continue;
        if (listed == f->room) {
            lower = fmin(lower, nearest[i].key);
            continue;
        }
        f->neighbors[site * f->room + listed] = gj_position_of(nearest[i]);
        f->gaps[site * f->room + listed++] = nearest[i].key;
    }
    for (int64_t a = site * f->room, b = a + listed - 1; a < b; a++, b--) {
        const gj_keyed first = {f->gaps[a], f->neighbors[a]};
        f->gaps[a] = f->gaps[b], f->neighbors[a] = f->neighbors[b];
        f->gaps[b] = first.key, f->neighbors[b] = (int32_t)first.index;
    }
    if (f->alpha != 1) {
        gj_space_finish(walk->space, &core, 1);
        core = gj_space_reduce(walk->space, core * f->alpha);
    }
    if (f->cores)
        f->cores[site] = core;
    f->sites[site] = (site_state){fmax(lower, core), INFINITY, -1, (int32_t)listed};
}

GJ_INLINE double weight_of(const forest *f, int32_t a, int32_t b, double gap)
{
    return f->cores ? GJ_MAX(gap, GJ_MAX(f->cores[a], f->cores[b])) : gap;
}

static void find_components(void *shared, gj_chunk chunk)
{
    const forest *f = shared;
    for (int64_t site = chunk.begin; site < chunk.end; site++)
        f->components[site] = gj_root(f->parents, f->components[site]);
}

/* Drops the listed neighbours that have joined a site's component. */
static void consult_lists(const forest *f, gj_chunk chunk)
{
    for (int32_t site = (int32_t)chunk.begin; site < chunk.end; site++) {
        site_state *state = &f->sites[site];
        const int32_t own = f->components[site];
        if (state->partner >= 0 ? f->components[state->partner] != own : !state->listed)
            continue;
        int32_t *neighbors = f->neighbors + site * f->room, kept = 0, partner = -1;
        double *gaps = f->gaps + site * f->room, least = INFINITY;
        if (!f->cores) {
            for (kept = state->listed; kept && f->components[neighbors[kept - 1]] == own;)
                kept--;
            *state = kept ? (site_state){state->lower, gaps[kept - 1], neighbors[kept - 1], kept}
                          : (site_state){state->lower, INFINITY, -1, 0};
            continue;
        }
        for (int32_t i = 0; i < state->listed; i++) {
            const int32_t other = neighbors[kept] = neighbors[i];
            const bool outside = f->components[other] != own;
            const double weight =
                weight_of(f, site, other, gaps[kept] = gaps[i]) + (outside ? 0 : INFINITY);
            partner = (outside & (weight <= least)) ? other : partner;
            least = GJ_MIN(least, weight);
            kept += outside;
        }
        *state = (site_state){state->lower, least, partner, kept};
    }
}

GJ_INLINE void offer_edge(const forest *f, int32_t site)
{
    component_state *best = &f->best[f->components[site]];
    const double weight = f->sites[site].weight;
    best->site ^= (best->site ^ site) & -(int32_t)(weight < best->weight);
    best->weight = GJ_MIN(best->weight, weight);
}

/* Offers each site's lightest known edge to its component, and counts the site there. Of a run in
 * another chunk's component, it defers the site with the lightest edge, and notes the length. */
static void offer_edges(void *shared, gj_chunk chunk)
{
    const forest *f = shared;
    consult_lists(f, chunk);
    int64_t count = chunk.begin;
    for (int32_t site = (int32_t)chunk.begin; site < chunk.end;) {
        const int32_t own = f->components[site], first = site;
        if (own >= chunk.begin) {
            f->best[own].size++;
            offer_edge(f, site++);
            continue;
        }
        int32_t lightest = site;
        double least = INFINITY;
        for (; site < chunk.end && f->components[site] == own; site++) {
            lightest = f->sites[site].weight < least ? site : lightest;
            least = GJ_MIN(least, f->sites[site].weight);
        }
        f->best[lightest].size = site - first; /* which is no root, so its entry is free */
        f->deferred[count++] = lightest;
    }
    if (count < chunk.end)
        f->deferred[count] = -1;
}

#define EACH_DEFERRED(entry, f, plan)                                                              \
    for (int64_t begin = 0; begin < (plan).items; begin += (plan).grain)                           \
        for (const int32_t *entry = (f)->deferred + begin;                                         \
             entry < (f)->deferred + GJ_MIN(begin + (plan).grain, (plan).items) && *entry >= 0;    \
             entry++)

GJ_INLINE void label_node(const forest *f, int64_t number)
{
    const gj_node *node = &f->index->tree.nodes[number];
    const int count = node->children ? 2 : node->end - node->begin;
    const int32_t *from =
        node->children ? f->node_components + node->children : f->components + node->begin;
    int32_t differences = 0;
    for (int i = 1; i < count; i++)
        differences |= from[i] ^ from[0];
    f->node_components[number] = differences ? -1 : from[0];
    if (!f->cores || f->resting >= 0)
        return;
    /* Only in the first round, since cores do not change. */
    const double *cores = node->children ? f->node_cores + node->children : f->cores + node->begin;
    double least = cores[0];
    for (int i = 1; i < count; i++)
        least = GJ_MIN(least, cores[i]);
    f->node_cores[number] = least;
}

static void label_leaves(void *shared, gj_chunk chunk)
{
    const forest *f = shared;
    for (int64_t number = chunk.begin; number < chunk.end; number++)
        if (!f->index->tree.nodes[number].children)
            label_node(f, number);
}

static gj_status label_nodes(gj_context *ctx, forest *f)
{
    const gj_tree *tree = &f->index->tree;
    const gj_plan plan = gj_plan_loop(ctx, tree->n_nodes, 15);
    GJ_TRY(gj_run(ctx, &plan, label_leaves, f));
    for (int32_t number = tree->n_nodes - 1; number >= 0; number--)
        if (tree->nodes[number].children)
            label_node(f, number);
    return GJ_OK;
}

typedef struct {
    int32_t components[GJ_BATCH];
    double bounds[GJ_BATCH];    /* only a lighter edge is of use */
    uint64_t fellows[GJ_BATCH]; /* the lanes in each one's component */
    uint64_t open;
} batch_state;

static void set_bound(gj_walk *walk, batch_state *state, uint64_t lane, double bound)
{
    const forest *f = walk->job;
    state->bounds[lane] = bound;
    if (bound <= f->sites[walk->queries[lane]].lower)
        state->open &= ~(UINT64_C(1) << lane);
    uint64_t bits;
    memcpy(&bits, &bound, sizeof bits);
    bits--;
    memcpy(&bound, &bits, sizeof bits);
    walk->limits[lane] = state->open >> lane & 1 ? bound : GJ_DONE;
}

GJ_INLINE uint64_t lanes_outside(const batch_state *state, uint64_t lanes, int32_t component)
{
    uint64_t left = lanes;
    for (int lane; left; left &= ~state->fellows[lane])
        if (state->components[lane = __builtin_ctzll(left)] == component)
            return lanes & ~state->fellows[lane];
    return lanes;
}

static uint64_t enter(gj_walk *walk, int32_t node, uint64_t lanes)
{
    const forest *f = walk->job;
    const batch_state *state = walk->state;
    lanes &= state->open;
    if (f->node_components[node] >= 0)
        lanes = lanes_outside(state, lanes, f->node_components[node]);
    uint64_t light = 0;
    for (int lane = 0; f->cores && lane < walk->count; lane++)
        light |= (uint64_t)(f->node_cores[node] < state->bounds[lane]) << lane;
    return f->cores ? lanes & light : lanes;
}

static void meet(gj_walk *walk, const gj_meeting *found, int count)
{
    const forest *f = walk->job;
    batch_state *state = walk->state;
    for (const gj_meeting *site = found; site < found + count; site++)
        GJ_EACH_LANE (
            lane, lanes_outside(state, site->lanes & state->open, f->components[site->position])) {
            const double weight =
                weight_of(f, walk->queries[lane], site->position, site->distances[lane]);
            if (weight >= state->bounds[lane])
                continue;
            f->sites[walk->queries[lane]].weight = weight;
            f->sites[walk->queries[lane]].partner = site->position;
            GJ_EACH_LANE (fellow, state->fellows[lane] & state->open)
                set_bound(walk, state, fellow, weight);
        }
}

static void search_batch(gj_walk *walk)
{
    const forest *f = walk->job;
    batch_state state;
    state.open = gj_first_lanes(walk->count);
    for (int lane = 0; lane < walk->count; lane++) {
        state.components[lane] = f->components[walk->queries[lane]];
        set_bound(walk, &state, (uint64_t)lane, f->best[state.components[lane]].weight);
    }
    if (!state.open)
        return;
    for (int lane = 0; lane < walk->count; lane++) {
        state.fellows[lane] = 0;
        for (int other = 0; other < walk->count; other++)
            state.fellows[lane] |= (uint64_t)(state.components[other] == state.components[lane])
                                   << other;
    }
    gj_walk_tree(walk, (gj_visitor){enter, meet, false}, &state);
    for (int lane = 0; lane < walk->count; lane++)
        f->sites[walk->queries[lane]].lower =
            fmax(f->sites[walk->queries[lane]].lower, state.bounds[lane]);
}

static void flag_sites(void *shared, gj_chunk chunk)
{
    const forest *f = shared;
    for (int64_t site = chunk.begin; site < chunk.end; site++)
        f->wanted[site] = (f->sites[site].lower < f->best[f->components[site]].weight) &
                          (f->components[site] != f->resting);
}

/* A few batches go first, so that the rest start from bounds that are nearly tight. */
static gj_status search_in_waves(gj_context *ctx, forest *f, int64_t roots)
{
    gj_search *search = &f->search;
    gj_search_choose(search, f->wanted);
    const int64_t first_step = search->batches > 16 * roots ? 64 : search->batches > roots ? 8 : 1;
    for (int64_t step = first_step; step; step /= 8) {
        search->step = step;
        search->skipped_step = step == first_step ? 0 : 8 * step;
        GJ_TRY(gj_search_run(ctx, search, search_batch, f));
        for (int64_t batch = 0; batch < search->batches; batch += step)
            for (int32_t i = search->starts[batch]; i < search->starts[batch + 1]; i++)
                offer_edge(f, search->chosen[i]);
    }
    return GJ_OK;
}

/* A proposal that would close a cycle is withdrawn. */
GJ_INLINE void join(const forest *f, int64_t i)
{
    const int32_t a = gj_root(f->parents, f->roots[i]), b = gj_root(f->parents, f->targets[i]);
    gj_write_link(&f->parents[GJ_MAX(a, b)], GJ_MIN(a, b));
    f->proposals[i].a |= -(int32_t)(a == b);
}

static void propose_edges(void *shared, gj_chunk chunk)
{
    const forest *f = shared;
    const int32_t *items = f->index->tree.items;
    for (int64_t i = chunk.begin; i < chunk.end; i++) {
        const int32_t root = f->roots[i], site = f->best[root].site;
        f->best[root] = (component_state){INFINITY, -1, 0};
        f->targets[i] = root;
        f->proposals[i].a = -1;
        if (root == f->resting || site < 0)
            continue;
        const site_state *state = &f->sites[site];
        f->targets[i] = f->components[state->partner];
        f->proposals[i] =
            (gj_edge){.a = items[site], .b = items[state->partner], .height = state->weight};
    }
    int64_t count = chunk.begin;
    for (int64_t i = chunk.begin; i < chunk.end; i++)
        if (f->targets[i] >= f->roots[chunk.begin] && f->targets[i] <= f->roots[chunk.end - 1])
            join(f, i);
        else
            f->deferred[count++] = (int32_t)i;
    if (count < chunk.end)
        f->deferred[count] = -1;
}

static void start_components(void *shared, gj_chunk chunk)
{
    const forest *f = shared;
    for (int32_t site = (int32_t)chunk.begin; site < chunk.end; site++) {
        gj_write_link(&f->parents[site], f->components[site] = f->roots[site] = site);
        f->best[site] = (component_state){INFINITY, -1, 0};
    }
}

static gj_status grow(gj_context *ctx, forest *f, gj_merges *merges)
{
    const gj_tree *tree = &f->index->tree;
    GJ_ALLOC(ctx, f->node_components, tree->n_nodes);
    GJ_ALLOC(ctx, f->node_cores, tree->n_nodes);
    const gj_plan plan = gj_plan_loop(ctx, tree->count, 4);
    GJ_TRY(gj_run(ctx, &plan, start_components, f));
    for (int64_t count = tree->count, kept; count > 1; count = kept) {
        GJ_TRY(label_nodes(ctx, f));
        GJ_TRY(gj_run(ctx, &plan, offer_edges, f));
        f->resting = 0;
        EACH_DEFERRED (site, f, plan) {
            const int32_t own = f->components[*site];
            offer_edge(f, *site);
            f->best[own].size += f->best[*site].size;
        }
        /* Among many components, resting one saves too little to look for the largest. */
        for (int64_t i = 0; count <= tree->count / 4 && i < count; i++)
            if (f->best[f->roots[i]].size > f->best[f->resting].size)
                f->resting = f->roots[i];
        GJ_TRY(gj_run(ctx, &plan, flag_sites, f));
        GJ_TRY(search_in_waves(ctx, f, count));
        /* The list has room for one merge more than are to come, so for one per component. */
        f->proposals = merges->edges + merges->count;
        const gj_plan by_root = gj_plan_loop(ctx, count, 8);
        GJ_TRY(gj_run(ctx, &by_root, propose_edges, f));
        EACH_DEFERRED (proposal, f, by_root)
            join(f, *proposal);
        int64_t accepted = 0;
        for (int64_t i = kept = 0; i < count; i++) {
            const int32_t root = f->roots[kept] = f->roots[i];
            kept += gj_read_link(&f->parents[root]) == root;
            accepted += (f->proposals[accepted] = f->proposals[i]).a >= 0;
        }
        merges->count += accepted;
        GJ_REQUIRE(ctx, kept < count, "some distances are not finite");
        GJ_TRY(gj_run(ctx, &plan, find_components, f));
    }
    return GJ_OK;
}

/* Sparse distances are a graph already, in which an edge may be listed from either end. */
static void list_given_edges(const forest *f, gj_merges *merges)
{
    const gj_matrix *x = &f->index->space.items.x;
    for (int32_t item = 0; item < x->rows; item++) {
        const gj_row row = gj_row_of(x, item);
        for (int64_t p = 0; p < row.count; p++)
            gj_add_merge(merges, item, row.columns[p],
                         weight_of(f, item, row.columns[p], gj_value(row.values, x->type, p)));
    }
}

static double finished(const forest *f, double weight)
{
    gj_space_finish(&f->index->space, &weight, 1);
    return weight / f->alpha;
}

static void write_core_distances(void *shared, gj_chunk chunk)
{
    const forest *f = shared;
    for (int64_t site = chunk.begin; site < chunk.end; site++) {
        const double distance = f->cores ? finished(f, f->cores[site]) : 0;
        GJ_EACH_COPY (item, f->index, site)
            f->core_distances[item] = distance;
    }
}

/* Ties each site without weight to the listed one that it reaches most easily, and sets it aside.
 */
static gj_status hang_leaves(gj_context *ctx, forest *f, gj_merges *leaves)
{
    const gj_tree *tree = &f->index->tree;
    GJ_TRY(gj_merges_init(ctx, leaves, tree->count));
    for (int32_t site = 0; site < tree->count; site++) {
        if (f->site_masses[site] > 0)
            continue;
        gj_keyed best = {INFINITY, site};
        for (int64_t at = site * f->room; at < site * f->room + f->sites[site].listed; at++) {
            const double weight = weight_of(f, site, f->neighbors[at], f->gaps[at]);
            best = weight <= best.key ? (gj_keyed){weight, f->neighbors[at]} : best;
        }
        gj_add_merge(leaves, tree->items[site], tree->items[best.index], best.key);
        f->sites[site].lower = f->cores[site] = ABSENT;
    }
    return GJ_OK;
}

/* Each of those sites has an edge among the merges, so there is room. */
static void restore_leaves(gj_merges *merges, const gj_merges *leaves)
{
    int64_t kept = 0;
    for (int64_t i = 0; i < merges->count; i++)
        kept += (merges->edges[kept] = merges->edges[i]).height < ABSENT;
    GJ_COPY(merges->edges + kept, leaves->edges, leaves->count);
    merges->count = kept + leaves->count;
}

/* Places the sites' arrays in `block`, if there is one, and returns their bytes. Apart, most would
 * be too small for huge pages, and faulting them in would take a fifth of the time. */
static int64_t lay_out(forest *f, char *block)
{
    int64_t used = 0;
#define PLACE(array, each)                                                                         \
    (f->array = block ? (void *)(block + used) : NULL,                                             \
     used += gj_round_up(f->index->tree.count * (each) * (int64_t)sizeof *f->array, 64))
    PLACE(sites, 1);
    PLACE(neighbors, f->room);
    PLACE(gaps, f->room);
    PLACE(parents, 1);
    PLACE(components, 1);
    PLACE(roots, 1);
    PLACE(deferred, 1);
    PLACE(targets, 1);
    PLACE(best, 1);
    PLACE(wanted, 1);
    return used;
}

gj_status gj_span(gj_context *ctx, const gj_index *index, const double *weights,
                  int64_t min_samples, double alpha, double *linkage, int64_t *pairs,
                  double *core_distances)
{
    forest f = {index,          .min_samples = min_samples,
                .alpha = alpha, .masses = weights,
                .resting = -1,  .short_row = -1};
    GJ_TRY(gj_search_init(ctx, &f.search, index, NULL));
    const gj_matrix *x = &index->space.items.x;
    const int64_t n = index->space.count, count = index->tree.count;
    const bool given = index->scan == GJ_BY_LOOKING_UP;
    GJ_REQUIRE(ctx, (linkage || n == 1) && alpha > 0 && isfinite(alpha),
               "the output is null, or alpha is not positive");
    GJ_REQUIRE(ctx, min_samples >= 1 && (weights || min_samples <= n),
               "Too few rows: n_samples=%" PRId64 " should be >= min_samples=%" PRId64, n,
               min_samples);
    GJ_TRY(gj_require_weight(ctx, index, weights, min_samples));
    if (given && !x->indptr)
        GJ_TRY(gj_check_symmetric(ctx, x));
    gj_merges merges, leaves = {0};
    GJ_TRY(gj_merges_init(ctx, &merges, given && x->indptr ? x->indptr[n] - x->indptr[0] : n));

    gj_mark mark = gj_here(ctx);
    /* Where a search costs the same for any k, longer lists save later ones. */
    const int64_t k =
        GJ_MAX(min_samples, index->scan != GJ_BY_PACKETS ? MOST_LISTED : FEWEST_LISTED);
    f.room = GJ_MIN(k - 1, MOST_LISTED);
    char *block;
    GJ_ALLOC(ctx, block, lay_out(&f, NULL));
    lay_out(&f, block);
    if (min_samples > 1 || weights)
        GJ_ALLOC(ctx, f.cores, count);
    if (weights) {
        GJ_ALLOC(ctx, f.site_masses, count);
        GJ_TRY(gj_add_by_site(ctx, index, weights, f.site_masses));
    }
    const gj_nearest_query query = {weights ? min_samples : GJ_MIN(k, n), -1, take_neighbors, &f,
                                    NULL};
    GJ_TRY(gj_find_by_weight(ctx, &f.search, &query, weights));
    if (f.short_row >= 0)
        return gj_too_few_neighbors(ctx, f.short_row, min_samples - 1);
    const gj_plan plan = gj_plan_loop(ctx, count, 10);
    if ((f.core_distances = core_distances))
        GJ_TRY(gj_run(ctx, &plan, write_core_distances, &f));
    for (int64_t site = 0; index->copies.next && site < count; site++)
        GJ_EACH_COPY (item, index, site)
            if (item != index->tree.items[site])
                gj_add_merge(&merges, index->tree.items[site], item, f.cores ? f.cores[site] : 0);
    if (weights)
        GJ_TRY(hang_leaves(ctx, &f, &leaves));
    if (given && x->indptr)
        list_given_edges(&f, &merges);
    else
        GJ_TRY(grow(ctx, &f, &merges));
    if (leaves.count)
        restore_leaves(&merges, &leaves);
    gj_release(ctx, mark, GJ_OK);
    for (gj_edge *first = merges.edges; first < merges.edges + merges.count; first += 256) {
        const int64_t run = GJ_MIN(256, merges.edges + merges.count - first);
        double heights[256];
        for (int64_t i = 0; i < run; i++)
            heights[i] = first[i].height;
        gj_space_finish(&index->space, heights, run);
        for (int64_t i = 0; i < run; i++)
            first[i].height = alpha == 1 ? heights[i] : heights[i] / alpha;
    }
    return gj_write_linkage(ctx, &merges, n, true, linkage, pairs);
}

gj_status gj_spanning_tree(gj_context *ctx, const gj_index *index, const double *weights,
                           int64_t min_samples, double alpha, double *linkage, int64_t *pairs,
                           double *core_distances)
{
    return GJ_PUBLIC_CALL(
        ctx, gj_span(ctx, index, weights, min_samples, alpha, linkage, pairs, core_distances));
}
