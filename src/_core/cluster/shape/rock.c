/* ROCK (Guha, Rastogi and Shim, 1999). */
#include <gunjip/shapes.h>

#include "cluster/shape/kernels.h"
#include "graph/greedy.h"
#include "neighbors/search.h"

typedef struct {
    int32_t *listed, *counts;
    uint64_t *linked;
} scratch;

typedef struct {
    const gj_set_kernels *kernels;
    int64_t count, words;
    double limit;
    uint64_t *neighbors; /* a set for each item, without itself */
    int32_t *degrees;
    scratch *scratches;
    gj_graph links;
} linker;

static void note_neighbors(gj_walk *walk, const gj_meeting *found, int count)
{
    const linker *l = walk->job;
    for (const gj_meeting *site = found; site < found + count; site++) {
        const int32_t item = walk->index->tree.items[site->position];
        GJ_EACH_LANE (lane, site->lanes) {
            const int32_t own = walk->items[lane];
            l->neighbors[own * l->words + item / 64] |= (uint64_t)(own != item) << item % 64;
            l->degrees[own] += own != item;
        }
    }
}

static void walk_within(gj_walk *walk, double limit,
                        void (*meet)(gj_walk *, const gj_meeting *, int), void *state)
{
    for (int lane = 0; lane < walk->count; lane++)
        walk->limits[lane] = limit;
    gj_walk_tree(walk, (gj_visitor){NULL, meet, false}, state);
}

static void find_neighbors(gj_walk *walk)
{
    walk_within(walk, ((const linker *)walk->job)->limit, note_neighbors, NULL);
}

static int64_t list_members(const uint64_t *set, int64_t words, int32_t *list)
{
    int64_t count = 0;
    for (int64_t word = 0; word < words; word++)
        for (uint64_t left = set[word]; left; left &= left - 1)
            list[count++] = (int32_t)(64 * word + __builtin_ctzll(left));
    return count;
}

/* Leaves an item's neighbours listed and the others that share one set, and counts those. */
static int64_t find_linked(const linker *l, int64_t item, const scratch *room)
{
    const int64_t degree = list_members(l->neighbors + item * l->words, l->words, room->listed);
    const int64_t size =
        l->kernels->unite(l->neighbors, l->words, room->listed, degree, room->linked);
    const uint64_t own = room->linked[item / 64] >> item % 64 & 1;
    room->linked[item / 64] ^= own << item % 64;
    return size - (int64_t)own;
}

static void count_linked(void *shared, gj_chunk chunk)
{
    const linker *l = shared;
    for (int64_t item = chunk.begin; item < chunk.end; item++)
        l->links.offsets[item + 1] = find_linked(l, item, &l->scratches[chunk.worker]);
}

/* By intersecting sets or by following paths of two steps, whichever is less work. */
static void count_links(void *shared, gj_chunk chunk)
{
    const linker *l = shared;
    const scratch *room = &l->scratches[chunk.worker];
    for (int64_t item = chunk.begin; item < chunk.end; item++) {
        int32_t *targets = l->links.targets + l->links.offsets[item];
        float *links = l->links.weights + l->links.offsets[item];
        const int64_t count = find_linked(l, item, room), degree = l->degrees[item];
        list_members(room->linked, l->words, targets);
        int64_t steps = 0;
        for (int64_t i = 0; i < degree; i++)
            steps += l->degrees[room->listed[i]] + l->words;
        if (10 * steps > count * l->words) {
            l->kernels->intersect(l->neighbors, l->words, targets, count,
                                  l->neighbors + item * l->words, links);
            continue;
        }
        for (int64_t i = 0; i < count; i++)
            room->counts[targets[i]] = 0;
        room->counts[item] = 0;
        int32_t *beyond = room->listed + degree;
        for (int64_t i = 0; i < degree; i++)
            for (int64_t left =
                     list_members(l->neighbors + room->listed[i] * l->words, l->words, beyond);
                 left--;)
                room->counts[beyond[left]]++;
        for (int64_t i = 0; i < count; i++)
            links[i] = (float)room->counts[targets[i]];
    }
}

static gj_status link_items(gj_context *ctx, const gj_index *index, double radius, gj_graph *links)
{
    static const char advice[] = "lower max_samples, or raise theta";
    const int64_t count = index->space.count;
    linker l = {gj_set_kernels_for(ctx), count, gj_round_up(gj_ceil_div(count, 64), GJ_SET_WORDS),
                gj_space_reduce(&index->space, radius), .links = {.count = count}};
    gj_search search;
    GJ_TRY(
        gj_require_memory(ctx, 8 * (double)count * (double)l.words, "ROCK's neighbours", advice));
    GJ_ALLOC_ZEROS(ctx, l.neighbors, count * l.words);
    GJ_ALLOC_ZEROS(ctx, l.degrees, count);
    GJ_ALLOC_ZEROS(ctx, l.links.offsets, count + 1);
    GJ_TRY(gj_search_init(ctx, &search, index, NULL));
    GJ_TRY(gj_search_run(ctx, &search, find_neighbors, &l));
    gj_plan plan = gj_plan_loop(ctx, count, (double)count * (double)l.words / 40);
    GJ_ALLOC(ctx, l.scratches, plan.workers);
    for (int worker = 0; worker < plan.workers; worker++) {
        GJ_ALLOC(ctx, l.scratches[worker].listed, 2 * count);
        GJ_ALLOC(ctx, l.scratches[worker].counts, count);
        GJ_ALLOC(ctx, l.scratches[worker].linked, l.words);
    }
    GJ_TRY(gj_run(ctx, &plan, count_linked, &l));
    for (int64_t item = 0; item < count; item++)
        l.links.offsets[item + 1] += l.links.offsets[item];
    const int64_t total = l.links.offsets[count];
    GJ_TRY(gj_require_memory(ctx, 8 * (double)total, "ROCK's links", advice));
    GJ_ALLOC(ctx, l.links.targets, total);
    GJ_ALLOC(ctx, l.links.weights, total);
    *links = l.links;
    return gj_run(ctx, &plan, count_links, &l);
}

static double neighbor_power(double theta)
{
    return (1 - theta) / (1 + theta);
}

typedef struct {
    int32_t *sizes;
    double *expected; /* links within a cluster, by its size */
} goodness;

static double minus_goodness(const void *state, int32_t a, int32_t b, gj_bundle between)
{
    const goodness *g = state;
    const int32_t left = g->sizes[a], right = g->sizes[b];
    return between.weight / ((g->expected[left] + g->expected[right]) - g->expected[left + right]);
}

static gj_status add_sizes(void *state, int32_t a, int32_t b)
{
    const goodness *g = state;
    g->sizes[a] += g->sizes[b];
    return GJ_OK;
}

static gj_status check_options(gj_context *ctx, const gj_rock_options *options)
{
    GJ_REQUIRE(ctx, options->theta >= 0 && options->theta <= 1 && options->radius >= 0,
               "theta=%g must be from 0 to 1, and radius=%g not negative", options->theta,
               options->radius);
    return GJ_OK;
}

static gj_status fit(gj_context *ctx, const gj_metric *metric, const gj_items *items,
                     const gj_rock_options *options, int64_t *labels, int64_t *pairs)
{
    GJ_REQUIRE(ctx, options && labels, "an option or output pointer is null");
    GJ_TRY(check_options(ctx, options));
    gj_index index;
    gj_graph links;
    gj_merges merges;
    goodness g;
    GJ_TRY(gj_index_init(ctx, &index, metric, items, GJ_SEARCH_AUTO, false));
    const int64_t count = items->count;
    GJ_TRY(gj_check_main_cut(ctx, options->n_clusters, options->min_share, count));
    if (index.space.family == GJ_GIVEN) {
        GJ_REQUIRE(ctx, items->x.values && !items->x.indptr,
                   "ROCK needs dense precomputed distances, not sparse ones");
        GJ_TRY(gj_check_symmetric(ctx, &items->x));
    }
    GJ_TRY(link_items(ctx, &index, options->radius, &links));
    GJ_ALLOC(ctx, g.sizes, count);
    GJ_ALLOC(ctx, g.expected, count + 1);
    /* n^(1 + 2f) less n, which cancels in a difference; f stays above 0 for theta = 1. */
    const double power = 2 * fmax(neighbor_power(options->theta), 1e-9);
    for (int64_t size = 1; size <= count; size++) {
        g.sizes[size - 1] = 1;
        g.expected[size] = (double)size * expm1(power * log((double)size));
    }
    GJ_TRY(
        gj_merge_along_edges(ctx, &links, &(gj_edge_rule){minus_goodness, add_sizes, &g}, &merges));
    for (int64_t i = 0; pairs && i < count - 1; i++) {
        pairs[2 * i] = i < merges.count ? merges.edges[i].a : -1;
        pairs[2 * i + 1] = i < merges.count ? merges.edges[i].b : -1;
    }
    /* An item without links is an outlier, and has no size. */
    double *sizes;
    GJ_ALLOC(ctx, sizes, count);
    for (int64_t item = 0; item < count; item++)
        sizes[item] = links.offsets[item + 1] > links.offsets[item];
    int64_t found;
    const gj_main_cut cut = {options->n_clusters, options->min_share, sizes, false};
    return gj_cut_main_clusters(ctx, &merges, count, cut, labels, NULL, &found);
}

gj_status gj_rock_fit(gj_context *ctx, const gj_metric *metric, const gj_items *items,
                      const gj_rock_options *options, int64_t *labels, int64_t *merges)
{
    return GJ_PUBLIC_CALL(ctx, fit(ctx, metric, items, options, labels, merges));
}

typedef struct {
    const int64_t *members;
    int64_t n_clusters, *labels;
    double limit, *expected; /* neighbours, by cluster */
    int32_t *counts;         /* by worker, cluster and lane */
} labeller;

static void count_neighbors(gj_walk *walk, const gj_meeting *found, int count)
{
    const int64_t *members = ((const labeller *)walk->job)->members;
    int32_t *counts = walk->state;
    for (const gj_meeting *site = found; site < found + count; site++) {
        int32_t run = 0;
        GJ_EACH_COPY (item, walk->index, site->position) {
            const int32_t next = gj_next_copy(walk->index, item);
            run++;
            if (next >= 0 && members[next] == members[item])
                continue;
            GJ_EACH_LANE (lane, members[item] < 0 ? 0 : site->lanes)
                counts[members[item] * GJ_BATCH + (int64_t)lane] += run;
            run = 0;
        }
    }
}

static void label_batch(gj_walk *walk)
{
    const labeller *job = walk->job;
    int32_t *counts = job->counts + walk->worker * job->n_clusters * GJ_BATCH;
    GJ_ZERO(counts, job->n_clusters * GJ_BATCH);
    walk_within(walk, job->limit, count_neighbors, counts);
    for (int lane = 0; lane < walk->count; lane++) {
        int64_t best = -1;
        double highest = 0;
        for (int64_t cluster = 0; cluster < job->n_clusters; cluster++) {
            const double share = counts[cluster * GJ_BATCH + lane] / job->expected[cluster];
            best = share > highest ? cluster : best;
            highest = GJ_MAX(highest, share);
        }
        job->labels[walk->items[lane]] = best;
    }
}

static gj_status predict(gj_context *ctx, const gj_index *index, const int64_t *members,
                         const gj_rock_options *options, const gj_items *queries, int64_t *labels)
{
    GJ_REQUIRE(ctx, index && members && options && queries && labels, "an argument is null");
    GJ_TRY(check_options(ctx, options));
    const int64_t count = index->space.count;
    labeller job = {members, 0, labels, .limit = gj_space_reduce(&index->space, options->radius)};
    gj_search search;
    for (int64_t item = 0; item < count; item++) {
        GJ_REQUIRE(ctx, members[item] < count, "the label %" PRId64 " is too high", members[item]);
        job.n_clusters = GJ_MAX(job.n_clusters, members[item] + 1);
    }
    GJ_TRY(gj_search_init(ctx, &search, index, queries));
    GJ_ALLOC(ctx, job.counts, search.workers * job.n_clusters * GJ_BATCH);
    GJ_ALLOC_ZEROS(ctx, job.expected, job.n_clusters);
    for (int64_t item = 0; item < count; item++)
        if (members[item] >= 0)
            job.expected[members[item]]++;
    for (int64_t cluster = 0; cluster < job.n_clusters; cluster++)
        job.expected[cluster] = pow(job.expected[cluster] + 1, neighbor_power(options->theta));
    return gj_search_run(ctx, &search, label_batch, &job);
}

gj_status gj_rock_predict(gj_context *ctx, const gj_index *index, const int64_t *members,
                          const gj_rock_options *options, const gj_items *queries, int64_t *labels)
{
    return GJ_PUBLIC_CALL(ctx, predict(ctx, index, members, options, queries, labels));
}
