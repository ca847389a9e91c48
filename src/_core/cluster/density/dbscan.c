/* DBSCAN in three walks, none of which keeps a list of neighbours: find the core sites, join those
 * within reach of each other, and label the rest. */
#include "base/sort.h"
#include "graph/sets.h"
#include "neighbors/labels.h"

/* What is known of a node, unless it is a site that all its core sites have been joined to. */
enum {
    UNKNOWN = -1,
    NO_CORE = -2
};

typedef struct {
    const gj_index *index;
    gj_search search;
    double limit, enough;
    double *weights; /* by position */
    bool may_stop_early;
    bool *core, *border; /* by position; a border site has a neighbour but is not core */
    gj_link *parents, *delegates;
    gj_site_labels known;
    int64_t *labels;
    bool *core_items;
    gj_link *firsts; /* by root, its cluster's first item */
    bool *is_root;
} dbscan_job;

typedef struct {
    double totals[GJ_BATCH];
    uint64_t accompanied;
} tally;

static void add_weights(gj_walk *walk, const gj_meeting *found, int count)
{
    const dbscan_job *job = walk->job;
    tally *state = walk->state;
    uint64_t met = 0;
    for (const gj_meeting *site = found; site < found + count; site++) {
        const double weight = job->weights ? job->weights[site->position] : 1;
        /* A site has counted itself already. A batch's positions are consecutive. */
        const uint64_t own = (uint64_t)(site->position - walk->queries[0]);
        const uint64_t lanes = own < GJ_BATCH ? site->lanes & ~(UINT64_C(1) << own) : site->lanes;
        met |= lanes;
        if (walk->count > GJ_PACKET) {
            GJ_EACH_LANE (lane, lanes)
                state->totals[lane] += weight;
        } else {
            static const double flags[4][2] = {{0, 0}, {1, 0}, {0, 1}, {1, 1}};
            for (int lane = 0; lane < GJ_PACKET; lane += 2)
                for (int i = 0; i < 2; i++)
                    state->totals[lane + i] += weight * flags[lanes >> lane & 3][i];
        }
    }
    state->accompanied |= met;
    GJ_EACH_LANE (lane, job->may_stop_early ? met : 0)
        walk->limits[lane] = state->totals[lane] >= job->enough ? GJ_DONE : walk->limits[lane];
}

static void find_core(gj_walk *walk)
{
    const dbscan_job *job = walk->job;
    tally state;
    state.accompanied = 0;
    for (int lane = 0; lane < GJ_PACKET; lane++)
        state.totals[lane] = 0;
    for (int lane = 0; lane < walk->count; lane++) {
        state.totals[lane] = job->weights ? job->weights[walk->queries[lane]] : 1;
        walk->limits[lane] =
            job->may_stop_early && state.totals[lane] >= job->enough ? GJ_DONE : job->limit;
    }
    gj_walk_tree(walk, (gj_visitor){NULL, add_weights, false}, &state);
    for (int lane = 0; lane < walk->count; lane++) {
        const bool core = job->core[walk->queries[lane]] = state.totals[lane] >= job->enough;
        job->border[walk->queries[lane]] = !core && (state.accompanied >> lane & 1);
    }
}

/* Looks no deeper than a node's children, so what is known climbs a level at each visit. */
static int32_t find_delegate(const dbscan_job *job, const gj_node *node)
{
    int32_t root = NO_CORE;
    for (int32_t i = 0; i < (node->children ? 2 : node->end - node->begin); i++) {
        int32_t site = node->children ? gj_read_link(&job->delegates[node->children + i])
                       : job->core[node->begin + i] ? node->begin + i
                                                    : NO_CORE;
        if (site == NO_CORE)
            continue;
        if (site == UNKNOWN || ((site = gj_root(job->parents, site)) != root && root != NO_CORE))
            return UNKNOWN;
        root = site;
    }
    return root;
}

/* A batch's state is each lane's root, or a site that once was. */
typedef struct {
    int32_t roots[GJ_BATCH];
    int32_t last_root; /* and the lanes that have it */
    uint64_t last_lanes;
} joined;

GJ_INLINE uint64_t lanes_under(const gj_walk *walk, joined *state, int32_t root)
{
    if (root != state->last_root) {
        state->last_root = root;
        state->last_lanes = 0;
        for (int lane = 0; lane < walk->count; lane++)
            state->last_lanes |= (uint64_t)(state->roots[lane] == root) << lane;
    }
    return state->last_lanes;
}

/* Each pair is seen from its later site. */
static uint64_t enter_unless_joined(gj_walk *walk, int32_t number, uint64_t lanes)
{
    const dbscan_job *job = walk->job;
    const gj_node *node = &walk->index->tree.nodes[number];
    if (node->begin >= walk->queries[walk->count - 1])
        return 0;
    if (node->end > walk->queries[0])
        return lanes;
    int32_t delegate = gj_read_link(&job->delegates[number]);
    if (delegate == UNKNOWN && (delegate = find_delegate(job, node)) != UNKNOWN)
        gj_write_link(&job->delegates[number], delegate);
    return delegate == UNKNOWN ? lanes
           : delegate == NO_CORE
               ? 0
               : lanes & ~lanes_under(walk, walk->state, gj_root(job->parents, delegate));
}

static void join_sites(gj_walk *walk, const gj_meeting *found, int count)
{
    const dbscan_job *job = walk->job;
    joined *state = walk->state;
    const int32_t last = walk->queries[walk->count - 1];
    for (const gj_meeting *site = found; site < found + count && site->position < last; site++) {
        if (!job->core[site->position])
            continue;
        int32_t root = gj_root(job->parents, site->position);
        const uint64_t together = lanes_under(walk, state, root), apart = site->lanes & ~together;
        if (!apart)
            continue;
        GJ_EACH_LANE (lane, apart)
            root = gj_join(job->parents, root, state->roots[lane]);
        GJ_EACH_LANE (lane, apart | together)
            state->roots[lane] = root;
        state->last_root = UNKNOWN;
    }
}

static void join_batch(gj_walk *walk)
{
    const dbscan_job *job = walk->job;
    joined state;
    state.last_root = UNKNOWN;
    for (int lane = 0; lane < walk->count; lane++) {
        walk->limits[lane] = job->limit;
        state.roots[lane] = gj_root(job->parents, walk->queries[lane]);
    }
    gj_walk_tree(walk, (gj_visitor){enter_unless_joined, join_sites, false}, &state);
}

/* Labels each core site by its root, which learns the first item of its cluster. */
static void find_first_items(void *shared, gj_chunk chunk)
{
    const dbscan_job *job = shared;
    for (int32_t site = (int32_t)chunk.begin; site < chunk.end; site++) {
        const int32_t root = gj_root(job->parents, site), item = job->index->tree.items[site];
        job->known.of_sites[site] = (uint32_t)root;
        job->is_root[site] = job->core[site] & (root == site);
        if (!job->core[site])
            continue;
        for (int32_t first = gj_read_link(&job->firsts[root]);
             (uint32_t)item < (uint32_t)first &&
             !atomic_compare_exchange_weak(&job->firsts[root], &first, item);) {
        }
    }
}

/* Leaves each cluster's number in the place of its root's parent. */
static gj_status number_clusters(gj_context *ctx, dbscan_job *job)
{
    const int64_t sites = job->index->tree.count;
    const gj_plan plan = gj_plan_loop(ctx, sites, 4);
    gj_keyed *clusters;
    int32_t *roots;
    int64_t count;
    GJ_ALLOC_FILLED(ctx, job->firsts, sites, 0xff);
    GJ_ALLOC(ctx, job->is_root, sites);
    GJ_ALLOC(ctx, roots, sites);
    GJ_TRY(gj_run(ctx, &plan, find_first_items, job));
    GJ_TRY(gj_list_flagged(ctx, job->is_root, sites, roots, &count));
    GJ_ALLOC(ctx, clusters, count);
    for (int64_t i = 0; i < count; i++)
        clusters[i] = (gj_keyed){gj_read_link(&job->firsts[roots[i]]), roots[i]};
    GJ_TRY(gj_sort_many(ctx, clusters, count));
    for (int32_t i = 0; i < count; i++)
        gj_write_link(&job->parents[clusters[i].index], i);
    return GJ_OK;
}

static void write_core_labels(void *shared, gj_chunk chunk)
{
    const dbscan_job *job = shared;
    for (int64_t site = chunk.begin; site < chunk.end; site++) {
        uint32_t *label = &job->known.of_sites[site];
        *label = job->core[site] ? (uint32_t)gj_read_link(&job->parents[*label]) : UINT32_MAX;
        GJ_EACH_COPY (item, job->index, site)
            job->labels[item] = job->core[site] ? (int64_t)*label : -1;
    }
}

static void flag_core_items(void *shared, gj_chunk chunk)
{
    const dbscan_job *job = shared;
    for (int64_t item = chunk.begin; item < chunk.end; item++)
        job->core_items[item] = job->labels[item] >= 0;
}

static gj_status cluster_symmetric(gj_context *ctx, dbscan_job *job)
{
    const gj_tree *tree = &job->index->tree;
    GJ_TRY(gj_sets_init(ctx, &job->parents, tree->count));
    GJ_ALLOC(ctx, job->delegates, tree->n_nodes);
    for (int32_t node = 0; node < tree->n_nodes; node++)
        gj_write_link(&job->delegates[node], UNKNOWN);
    gj_search_choose(&job->search, job->core);
    GJ_TRY(gj_search_run(ctx, &job->search, join_batch, job));

    GJ_ALLOC(ctx, job->known.of_sites, tree->count);
    GJ_ALLOC(ctx, job->known.of_nodes, tree->n_nodes);
    GJ_TRY(number_clusters(ctx, job));
    gj_plan plan = gj_plan_loop(ctx, tree->count, 4);
    GJ_TRY(gj_run(ctx, &plan, write_core_labels, job));
    plan = gj_plan_loop(ctx, job->index->space.count, 0.5);
    GJ_TRY(gj_run(ctx, &plan, flag_core_items, job));
    gj_tree_least(tree, job->known.of_sites, job->known.of_nodes);
    gj_search_choose(&job->search, job->border);
    return gj_find_lowest_labels(ctx, &job->search, job->known, job->limit, job->labels);
}

/* Given distances need not be symmetric, so clusters grow along their rows, as in the paper. */
static gj_status cluster_given(gj_context *ctx, const dbscan_job *job)
{
    const gj_matrix *x = &job->index->space.items.x;
    int32_t *pending;
    GJ_ALLOC(ctx, pending, x->rows);
    GJ_COPY(job->core_items, job->core, x->rows);
    for (int64_t item = 0; item < x->rows; item++)
        job->labels[item] = -1;
    for (int32_t seed = 0, label = 0, expanded = 0; seed < x->rows; seed++) {
        if (!job->core[seed] || job->labels[seed] >= 0)
            continue;
        job->labels[pending[0] = seed] = label;
        for (int64_t count = 1; count;) {
            const gj_row row = gj_row_of(x, pending[--count]);
            for (int32_t p = 0; p < row.count; p++) {
                const int32_t item = row.columns ? row.columns[p] : p;
                if (gj_value(row.values, x->type, p) <= job->limit && job->labels[item] < 0) {
                    job->labels[pending[count] = item] = label;
                    count += job->core[item];
                }
            }
            if (++expanded % 64 == 0)
                GJ_TRY(gj_poll(ctx));
        }
        label++;
    }
    return GJ_OK;
}

static gj_status dbscan(gj_context *ctx, dbscan_job *job, const double *weights, double eps,
                        double min_samples)
{
    const gj_index *index = job->index;
    GJ_REQUIRE(ctx, job->labels && job->core_items, "an output is null");
    GJ_REQUIRE(ctx, eps >= 0 && min_samples >= 0, "eps=%g or min_samples=%g is negative", eps,
               min_samples);
    GJ_TRY(gj_search_init(ctx, &job->search, index, NULL));
    bool any_weight = !weights;
    for (int64_t i = 0; weights && i < index->space.count; i++) {
        GJ_REQUIRE(ctx, isfinite(weights[i]),
                   "sample_weight must be finite, but entry %" PRId64 " is %g", i, weights[i]);
        job->may_stop_early &= weights[i] >= 0;
        any_weight |= weights[i] != 0;
    }
    GJ_REQUIRE(ctx, any_weight, "sample_weight is zero for every row");
    job->limit = gj_space_reduce(&index->space, eps);
    /* So that ten weights of 0.1 make 1, in whatever order they are met. */
    job->enough = min_samples * (1 - 0x1p-40);
    if (weights || index->copies.next) {
        GJ_ALLOC(ctx, job->weights, index->tree.count);
        GJ_TRY(gj_add_by_site(ctx, index, weights, job->weights));
    }
    GJ_ALLOC(ctx, job->core, index->tree.count);
    GJ_ALLOC(ctx, job->border, index->tree.count);
    GJ_TRY(gj_search_run(ctx, &job->search, find_core, job));
    return index->scan == GJ_BY_LOOKING_UP ? cluster_given(ctx, job) : cluster_symmetric(ctx, job);
}

gj_status gj_dbscan(gj_context *ctx, const gj_index *index, const double *weights, double eps,
                    double min_samples, int64_t *labels, bool *core)
{
    dbscan_job job = {.index = index, .may_stop_early = true, .labels = labels, .core_items = core};
    return GJ_PUBLIC_CALL(ctx, dbscan(ctx, &job, weights, eps, min_samples));
}
