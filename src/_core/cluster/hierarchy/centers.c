/* Ward, centroid and median linkage from the clusters' centres, in linear memory.
 *
 * Nearest clusters are found in an index of the centres as they once were. Those made since are
 * scanned, until that has cost as much as a new index. */
#include "base/heap.h"
#include "cluster/hierarchy/agglomerate.h"
#include "neighbors/search.h"

typedef struct {
    gj_context *ctx;
    gj_agglomeration *state;
    int64_t cols, alive;
    double *centers, *heights, *costs;
    int32_t *partners, *items;
    int32_t *versions; /* rises at each merge; -1 once absorbed */

    gj_mark before_index;
    gj_index index;
    int32_t *indexed;      /* the cluster at each position, or -1 once it has changed */
    int32_t *positions;    /* by cluster; -1 for one made since */
    double *node_inverses; /* under Ward, the largest inverse size below each node */
    int32_t *recent;
    int64_t n_recent;
    double scanned;
    const int32_t *asking;
} center_set;

gj_status gj_init_centers(gj_context *ctx, const gj_space *space, double **centers)
{
    const int64_t cols = space->points.x.cols;
    double *origin;
    GJ_TRY(gj_require_memory(ctx, 24 * (double)space->count * (double)cols,
                             "This linkage's dense centres", "reduce the columns first"));
    GJ_ALLOC(ctx, *centers, space->count * cols);
    GJ_ALLOC(ctx, origin, cols);
    GJ_TRY(gj_median_point(ctx, &space->points, origin));
    for (int64_t i = 0; i < space->count; i++) {
        gj_expand_point(&space->points, i, *centers + i * cols);
        for (int64_t j = 0; j < cols; j++)
            (*centers)[i * cols + j] -= origin[j];
        GJ_POLL_AT(ctx, i);
    }
    return GJ_OK;
}

void gj_merge_centers(gj_agglomeration *state, double *centers, int64_t cols, int64_t a, int64_t b)
{
    const double share =
        state->method == GJ_MEDIAN ? 0.5 : state->sizes[b] / (state->sizes[a] + state->sizes[b]);
    for (int64_t j = 0; j < cols; j++)
        centers[a * cols + j] += share * (centers[b * cols + j] - centers[a * cols + j]);
    state->sizes[a] += state->sizes[b];
}

typedef struct {
    const center_set *set;
    const int32_t *clusters;
} list_job;

static gj_status gather(center_set *set, const int32_t *clusters, int64_t count, gj_items *items)
{
    const gj_matrix centers = gj_dense(set->centers, GJ_FLOAT64, set->state->count, set->cols);
    int64_t *rows;
    *items = (gj_items){.count = count};
    GJ_TRY(gj_widen(set->ctx, clusters, count, &rows));
    return gj_take_rows(set->ctx, &centers, rows, count, &items->x);
}

static void note_leaves(void *shared, gj_chunk chunk)
{
    const list_job *job = shared;
    const center_set *set = job->set;
    const gj_tree *tree = &set->index.tree;
    for (int64_t number = chunk.begin; number < chunk.end; number++) {
        const gj_node *node = &tree->nodes[number];
        double least = INFINITY;
        for (int32_t position = node->begin; !node->children && position < node->end; position++) {
            const int32_t cluster = set->indexed[position] = job->clusters[tree->items[position]];
            set->positions[cluster] = position;
            least = GJ_MIN(least, set->state->sizes[cluster]);
        }
        set->node_inverses[number] = 1 / least;
    }
}

static gj_status rebuild(center_set *set)
{
    gj_context *ctx = set->ctx;
    const gj_tree *tree = &set->index.tree;
    int32_t *living = set->recent, count = 0;
    for (int64_t i = 0; i < set->n_recent; i++)
        count += set->versions[living[count] = living[i]] >= 0;
    for (int64_t position = 0; position < tree->count; position++)
        count += (living[count] = set->indexed[position]) >= 0;
    gj_release(ctx, set->before_index, GJ_OK);
    gj_items items;
    GJ_TRY(gather(set, living, count, &items));
    GJ_TRY(gj_index_init(ctx, &set->index, &(gj_metric){.kind = GJ_SQEUCLIDEAN}, &items,
                         GJ_SEARCH_AUTO, false));
    GJ_ALLOC(ctx, set->node_inverses, tree->n_nodes);
    const gj_plan plan = gj_plan_loop(ctx, tree->n_nodes, 40);
    GJ_TRY(gj_run(ctx, &plan, note_leaves, &(list_job){set, living}));
    double *inverses = set->node_inverses;
    for (int32_t number = tree->n_nodes - 1, children; number >= 0; number--)
        if ((children = tree->nodes[number].children))
            inverses[number] = GJ_MAX(inverses[children], inverses[children + 1]);
    set->n_recent = 0;
    set->scanned = 0;
    return GJ_OK;
}

typedef struct {
    int32_t clusters[GJ_BATCH], partners[GJ_BATCH];
    double costs[GJ_BATCH], inverses[GJ_BATCH];
    double node_inverse;
} batch_state;

/* A tie goes by the bits in which the numbers differ, which pairs equidistant clusters off. */
GJ_INLINE bool consider(const center_set *set, batch_state *state, uint64_t lane, int32_t other,
                        double squared)
{
    const int32_t own = state->clusters[lane];
    const double cost = gj_center_cost(set->state->method, squared, set->state->sizes[own],
                                       set->state->sizes[other]);
    if (other == own || cost > state->costs[lane] ||
        (cost == state->costs[lane] && (own ^ other) > (own ^ state->partners[lane])))
        return false;
    state->costs[lane] = cost;
    state->partners[lane] = other;
    return true;
}

GJ_INLINE double limit_of(const center_set *set, const batch_state *state, uint64_t lane)
{
    return state->costs[lane] *
           (set->state->method == GJ_WARD
                ? (state->inverses[lane] + state->node_inverse) * (0.5 + GJ_ROUGHNESS)
                : 1);
}

static uint64_t enter(gj_walk *walk, int32_t node, uint64_t lanes)
{
    const center_set *set = walk->job;
    batch_state *state = walk->state;
    state->node_inverse = set->node_inverses[node];
    for (int lane = 0; lane < walk->count; lane++)
        walk->limits[lane] = limit_of(set, state, (uint64_t)lane);
    return lanes;
}

static void meet(gj_walk *walk, const gj_meeting *found, int count)
{
    const center_set *set = walk->job;
    for (const gj_meeting *site = found; site < found + count; site++)
        GJ_EACH_LANE (lane, set->indexed[site->position] < 0 ? 0 : site->lanes)
            if (site->distances[lane] <= walk->limits[lane] &&
                consider(set, walk->state, lane, set->indexed[site->position],
                         site->distances[lane]))
                walk->limits[lane] = limit_of(set, walk->state, lane);
}

static void search_batch(gj_walk *walk)
{
    const center_set *set = walk->job;
    const gj_exact_kernels *exact = gj_exact_kernels_for(set->ctx);
    batch_state state;
    for (int lane = 0; lane < walk->count; lane++) {
        const int32_t own = state.clusters[lane] =
            set->asking ? set->asking[walk->queries[lane]] : set->indexed[walk->queries[lane]];
        state.partners[lane] = own;
        state.costs[lane] = INFINITY;
        state.inverses[lane] = 1 / set->state->sizes[own];
        for (const int32_t *other = set->recent; other < set->recent + set->n_recent; other++)
            if (set->versions[*other] >= 0)
                consider(set, &state, (uint64_t)lane, *other,
                         exact->between(set->centers + own * set->cols,
                                        set->centers + *other * set->cols, set->cols));
    }
    gj_walk_tree(walk, (gj_visitor){enter, meet, true}, &state);
    for (int lane = 0; lane < walk->count; lane++) {
        set->costs[state.clusters[lane]] = state.costs[lane];
        set->partners[state.clusters[lane]] = state.partners[lane];
    }
}

static gj_status find_partners(center_set *set, const int32_t *clusters, int64_t count)
{
    gj_context *ctx = set->ctx;
    set->scanned += (double)count * (double)set->n_recent;
    const bool fresh = !set->index.tree.count || set->scanned > 25 * (double)set->alive;
    if (fresh)
        GJ_TRY(rebuild(set));
    gj_mark mark = gj_here(ctx);
    gj_items queries;
    gj_search search;
    if (!fresh)
        GJ_TRY(gather(set, clusters, count, &queries));
    GJ_TRY(gj_search_init(ctx, &search, &set->index, fresh ? NULL : &queries));
    set->asking = fresh ? NULL : clusters;
    if (fresh) {
        bool *wanted;
        GJ_ALLOC_ZEROS(ctx, wanted, set->alive);
        for (int64_t i = 0; i < count; i++)
            wanted[set->positions[clusters[i]]] = true;
        gj_search_choose(&search, wanted);
    }
    return gj_release(ctx, mark, gj_search_run(ctx, &search, search_batch, set));
}

static void merge(center_set *set, int32_t a, int32_t b, double cost)
{
    gj_record_merge(set->state, set->items, set->heights, a, b, cost);
    gj_merge_centers(set->state, set->centers, set->cols, a, b);
    if (set->positions[b] >= 0)
        set->indexed[set->positions[b]] = -1;
    if (set->positions[a] >= 0) {
        set->indexed[set->positions[a]] = -1;
        set->recent[set->n_recent++] = a;
    }
    set->positions[a] = set->versions[b] = -1;
    set->versions[a]++;
    set->alive--;
}

typedef struct {
    center_set *set;
    const int32_t *listed;
    bool *leads; /* each takes in its partner in this round */
    bool *searches, *lives;
} sweep_job;

static void find_pairs(void *shared, gj_chunk chunk)
{
    const sweep_job *job = shared;
    const int32_t *partners = job->set->partners;
    for (int64_t a = chunk.begin; a < chunk.end; a++)
        job->leads[a] = job->lives[a] && a < partners[a] && partners[partners[a]] == a;
}

static void merge_pairs(void *shared, gj_chunk chunk)
{
    const sweep_job *job = shared;
    const center_set *set = job->set;
    gj_agglomeration state = *set->state;
    state.merges.count += chunk.begin;
    for (int64_t i = chunk.begin; i < chunk.end; i++) {
        const int32_t a = job->listed[i], b = set->partners[a];
        gj_record_merge(&state, set->items, set->heights, a, b, set->costs[a]);
        gj_merge_centers(&state, set->centers, set->cols, a, b);
        set->versions[b] = -1;
    }
}

static void find_bereft(void *shared, gj_chunk chunk)
{
    const sweep_job *job = shared;
    const center_set *set = job->set;
    for (int64_t a = chunk.begin; a < chunk.end; a++) {
        job->lives[a] = set->versions[a] >= 0;
        job->searches[a] =
            job->lives[a] && (job->leads[set->partners[a]] | (set->versions[set->partners[a]] < 0));
    }
}

/* The first rounds of merge_in_rounds(), while so many merge that passes over all the clusters, on
 * all threads, cost less than following rings. Leaves `count` clusters `searching`. */
static gj_status merge_in_sweeps(center_set *set, int32_t *searching, int64_t *count,
                                 bool *searches)
{
    gj_context *ctx = set->ctx;
    const int64_t n = set->alive;
    const gj_plan all = gj_plan_loop(ctx, n, 2);
    sweep_job job = {set, searching, .searches = searches};
    GJ_ALLOC(ctx, job.leads, n);
    GJ_ALLOC_FILLED(ctx, job.lives, n, true);
    set->before_index = gj_here(ctx);
    for (int64_t pairs = n; pairs > 64 + n / 64;) {
        GJ_TRY(find_partners(set, searching, *count));
        GJ_TRY(gj_run(ctx, &all, find_pairs, &job));
        GJ_TRY(gj_list_flagged(ctx, job.leads, n, searching, &pairs));
        const gj_plan some = gj_plan_loop(ctx, pairs, 10 + (double)set->cols);
        GJ_TRY(gj_run(ctx, &some, merge_pairs, &job));
        set->state->merges.count += pairs;
        set->alive -= pairs;
        GJ_TRY(gj_run(ctx, &all, find_bereft, &job));
        GJ_TRY(gj_list_flagged(ctx, searches, n, searching, count));
        GJ_TRY(gj_list_flagged(ctx, job.lives, n, set->recent, &set->n_recent));
        set->index.tree.count = 0;
    }
    return GJ_OK;
}

/* Rings of the clusters that have one partner. Entry n + c heads the ring of cluster c. */
typedef struct {
    uint32_t previous, next;
} ring;

static void leave_ring(ring *rings, uint32_t entry)
{
    rings[rings[entry].previous].next = rings[entry].next;
    rings[rings[entry].next].previous = rings[entry].previous;
    rings[entry] = (ring){entry, entry};
}

static void join_ring(ring *rings, uint32_t entry, uint32_t head)
{
    rings[entry] = (ring){head, rings[head].next};
    rings[rings[head].next].previous = entry;
    rings[head].next = entry;
}

/* Merging never brings a cluster closer under Ward, so all mutual nearest neighbours merge at once,
 * and only those who lose their partner search again. With ties, it is enough that each of a pair
 * is one of the other's nearest. */
static gj_status merge_in_rounds(center_set *set, int32_t *searching)
{
    gj_context *ctx = set->ctx;
    const uint32_t n = (uint32_t)set->alive;
    int32_t *changed, *rounds;
    int64_t count = n;
    bool *searches;
    ring *rings;
    GJ_ALLOC(ctx, rings, 2 * (int64_t)n);
    GJ_ALLOC(ctx, changed, n);
    GJ_ALLOC_FILLED(ctx, rounds, n, 0); /* in which each last merged */
    GJ_ALLOC_FILLED(ctx, searches, n, true);
    GJ_TRY(merge_in_sweeps(set, searching, &count, searches));
    for (uint32_t i = 0; i < 2 * n; i++) {
        rings[i] = (ring){i, i};
        GJ_POLL_AT(ctx, i);
    }
    for (const int32_t *a = set->recent; a < set->recent + set->n_recent; a++)
        if (!searches[*a])
            join_ring(rings, (uint32_t)*a, n + (uint32_t)set->partners[*a]);
    for (int32_t round = 1, merged; set->alive > 1; round++) {
        GJ_TRY(find_partners(set, searching, count));
        for (int32_t i = merged = 0; i < count; i++) {
            const int32_t a = searching[i], b = set->partners[a];
            GJ_POLL_AT(ctx, i);
            if (rounds[a] == round)
                continue;
            if (rounds[b] == round || set->costs[a] > set->costs[b]) {
                join_ring(rings, (uint32_t)a, n + (uint32_t)b);
                continue;
            }
            leave_ring(rings, (uint32_t)b);
            rounds[changed[merged++] = a] = round;
            rounds[changed[merged++] = b] = round;
            merge(set, a, b, set->costs[a]);
        }
        count = 0;
        for (int32_t i = 0; i < merged; i++) {
            for (const uint32_t head = n + (uint32_t)changed[i]; rings[head].next != head;
                 leave_ring(rings, rings[head].next))
                searching[count++] = (int32_t)rings[head].next;
            if (i % 2 == 0)
                searching[count++] = changed[i];
            GJ_POLL_AT(ctx, i);
        }
        /* Rounding can leave an old cost too high, and so hide the last mutual pair. */
        for (uint32_t cluster = 0; !merged && cluster < n; cluster++) {
            leave_ring(rings, cluster);
            count += set->versions[searching[count] = (int32_t)cluster] >= 0;
        }
    }
    return GJ_OK;
}

/* Of any two clusters, one has a key no higher than their cost. */
static gj_status merge_in_order(center_set *set, const int32_t *clusters)
{
    gj_heap heap;
    int32_t *seen; /* the partner's version */
    GJ_TRY(gj_heap_init(set->ctx, &heap, set->alive));
    GJ_ALLOC(set->ctx, seen, set->alive);
    set->before_index = gj_here(set->ctx);
    int32_t top = 0;
    for (int64_t count = set->alive; set->alive > 1; clusters = &top, count = 1) {
        GJ_TRY(find_partners(set, clusters, count));
        for (int64_t i = 0; i < count; i++) {
            seen[clusters[i]] = set->versions[set->partners[clusters[i]]];
            gj_heap_set(&heap, clusters[i], set->costs[clusters[i]]);
            GJ_POLL_AT(set->ctx, i);
        }
        top = (int32_t)heap.entries[0].index;
        if (set->versions[set->partners[top]] == seen[top]) {
            merge(set, top, set->partners[top], set->costs[top]);
            gj_heap_remove(&heap, set->partners[top]);
        }
    }
    return GJ_OK;
}

/* Numbers the clusters in the order of a tree, so that neighbours are close in memory too. */
static gj_status renumber(center_set *set)
{
    gj_items sorted;
    double *sizes = set->costs;
    set->before_index = gj_here(set->ctx);
    GJ_TRY(rebuild(set));
    GJ_TRY(gather(set, set->indexed, set->alive, &sorted));
    GJ_TRY(gj_copy_many(set->ctx, set->centers, sorted.x.values, set->alive * set->cols,
                        sizeof *set->centers));
    GJ_COPY(set->items, set->indexed, set->alive);
    for (int64_t i = 0; i < set->alive; i++) {
        sizes[i] = set->state->sizes[set->items[i]];
        GJ_POLL_AT(set->ctx, i);
    }
    GJ_COPY(set->state->sizes, sizes, set->alive);
    GJ_ZERO(set->versions, set->alive);
    set->n_recent = set->alive;
    set->index.tree.count = 0;
    return gj_release(set->ctx, set->before_index, GJ_OK);
}

gj_status gj_merge_by_centers(gj_context *ctx, gj_agglomeration *state, const gj_space *space)
{
    const int64_t n = state->count;
    center_set set = {ctx, state, space->points.x.cols, n, .centers = NULL};
    gj_copies copies;
    int32_t *clusters;
    GJ_TRY(gj_init_centers(ctx, space, &set.centers));
    GJ_TRY(gj_find_copies(ctx, space, &copies));
    GJ_ALLOC_FILLED(ctx, set.heights, n, 0);
    GJ_ALLOC_FILLED(ctx, set.versions, n, 0);
    GJ_ALLOC(ctx, set.costs, n);
    GJ_ALLOC(ctx, set.partners, n);
    GJ_ALLOC(ctx, set.indexed, n);
    GJ_ALLOC_FILLED(ctx, set.positions, n, 0xff);
    GJ_ALLOC(ctx, set.recent, n);
    GJ_TRY(gj_count_up(ctx, &clusters, n));
    GJ_TRY(gj_count_up(ctx, &set.items, n));
    for (int64_t i = 0; copies.next && i < copies.distinct; i++)
        for (int32_t copy = clusters[i] = copies.firsts[i]; (copy = copies.next[copy]) >= 0;) {
            merge(&set, clusters[i], copy, 0);
            GJ_POLL_AT(ctx, set.alive);
        }
    GJ_COPY(set.recent, clusters, set.n_recent = set.alive);
    GJ_TRY(renumber(&set));
    for (int32_t i = 0; i < set.alive; i++)
        set.recent[i] = clusters[i] = i;
    return state->method == GJ_WARD ? merge_in_rounds(&set, clusters)
                                    : merge_in_order(&set, clusters);
}
