#include "neighbors/search.h"

#include "base/sort.h"
#include "neighbors/scan.h"

enum {
    STRETCH = 1 << 13
};

static double batch_ns(const gj_search *search)
{
    const gj_index *index = search->index;
    const double count = (double)index->tree.count, cols = (double)index->tree.cols;
    if (index->scan == GJ_BY_PACKETS)
        return 300 +
               cols * fmin(count, 60 * cols * cols + (index->meets_many ? count / 16 : 0)) / 2;
    /* Tiles leave some tens of pairs to measure exactly. */
    const double pairs = index->scan == GJ_BY_TILES ? count / 16 + fmin(count, 40) : count;
    return (double)search->lanes * (100 + pairs * index->space.pair_ns);
}

typedef struct {
    const gj_search *search;
    gj_keyed *homes;
} home_job;

static void find_homes(void *shared, gj_chunk chunk)
{
    const home_job *job = shared;
    gj_walk *walk = &job->search->walks[chunk.worker];
    const gj_tree *tree = &walk->index->tree;
    for (int64_t first = chunk.begin; first < chunk.end; first += job->search->lanes) {
        int32_t nodes[GJ_BATCH];
        walk->count = (int)GJ_MIN(job->search->lanes, chunk.end - first);
        for (int lane = 0; lane < walk->count; lane++) {
            walk->items[lane] = (int32_t)first + lane;
            nodes[lane] = 0;
        }
        gj_walk_locate(walk);
        /* Side by side, so that the lanes' cache misses overlap. */
        for (int32_t moved = 1; moved;) {
            moved = 0;
            for (int lane = 0; lane < walk->count; lane++) {
                const gj_node *node = &tree->nodes[nodes[lane]];
                const int32_t next =
                    node->children + (*gj_walk_coordinate(walk, lane, node->column) >= node->split);
                nodes[lane] = node->children ? next : nodes[lane];
                moved |= node->children;
            }
        }
        /* The offset makes the sort's buckets even. */
        for (int lane = 0; lane < walk->count; lane++)
            job->homes[first + lane] =
                (gj_keyed){0x1p31 + tree->nodes[nodes[lane]].begin, first + lane};
    }
}

static gj_status sort_queries(gj_context *ctx, gj_search *search)
{
    GJ_ALLOC(ctx, search->order, search->count);
    GJ_ALLOC(ctx, search->homes, search->count);
    gj_mark mark = gj_here(ctx);
    home_job job = {.search = search};
    GJ_ALLOC(ctx, job.homes, search->count);
    gj_plan plan = gj_plan_chunks(ctx, search->count, 256, 50 + 4 * search->space->pair_ns);
    plan.workers = GJ_MIN(plan.workers, search->workers);
    GJ_TRY(gj_run(ctx, &plan, find_homes, &job));
    GJ_TRY(gj_sort_many(ctx, job.homes, search->count));
    for (int64_t i = 0; i < search->count; i++) {
        search->order[i] = (int32_t)job.homes[i].index;
        search->homes[i] = (int32_t)(job.homes[i].key - 0x1p31);
    }
    return gj_release(ctx, mark, GJ_OK);
}

gj_status gj_search_init(gj_context *ctx, gj_search *search, const gj_index *index,
                         const gj_items *queries)
{
    GJ_REQUIRE(ctx, index, "the index is null");
    *search = (gj_search){.index = index, .count = index->tree.count};
    GJ_REQUIRE(ctx, queries || index->scan != GJ_BY_LOOKING_UP || index->space.items.x.values,
               "the index holds no distances among its own items");
    if (queries) {
        GJ_ALLOC(ctx, search->space, 1);
        GJ_TRY(gj_space_init(ctx, search->space, &index->space.metric, queries, &index->space));
        search->count = queries->count;
    }
    /* Smaller batches where whole ones would leave threads idle. */
    search->lanes = index->scan == GJ_BY_PACKETS   ? GJ_PACKET
                    : search->count < 4 * GJ_BATCH ? GJ_BATCH / 2
                                                   : GJ_BATCH;
    search->lanes = GJ_MIN(search->lanes, search->count);
    search->workers =
        gj_plan_for_space(ctx, &index->space, gj_ceil_div(search->count, search->lanes), 1,
                          batch_ns(search))
            .workers;
    GJ_TRY(gj_walks_init(ctx, &search->walks, search->workers, index,
                         queries ? search->space : &index->space, search->lanes));
    GJ_ALLOC(ctx, search->chosen, search->count);
    GJ_ALLOC(ctx, search->starts, search->count + 1);
    GJ_ALLOC(ctx, search->stretches, gj_ceil_div(search->count, STRETCH));
    if (queries && index->tree.cols && search->count > 1)
        GJ_TRY(sort_queries(ctx, search));
    gj_search_choose(search, NULL);
    return search->status;
}

static int32_t end_of_district(const gj_tree *tree, int32_t position, int64_t size)
{
    const gj_node *node = tree->nodes;
    while (node->children && node->end - node->begin > size)
        node = &tree->nodes[node->children + (position >= tree->nodes[node->children].end)];
    return node->end;
}

typedef struct {
    const gj_search *search;
    const bool *wanted;
    int64_t district;
} choice_job;

static int32_t query_at(const gj_search *search, int64_t i)
{
    return search->order ? search->order[i] : (int32_t)i;
}

static void count_wanted(void *shared, gj_chunk chunk)
{
    const choice_job *job = shared;
    int32_t count = job->wanted ? 0 : (int32_t)(chunk.end - chunk.begin);
    for (int64_t i = chunk.begin; job->wanted && i < chunk.end; i++)
        count += job->wanted[query_at(job->search, i)];
    job->search->stretches[chunk.index].count = count;
}

/* A batch stays within one district, a subtree, since lanes that lie far apart gain nothing from
 * walking together, and meet their sites in a bad order. */
static void form_batches(void *shared, gj_chunk chunk)
{
    const choice_job *job = shared;
    const gj_search search = *job->search;
    const bool *wanted = job->wanted, placed = search.homes || !search.space;
    gj_stretch *own = &search.stretches[chunk.index];
    int32_t next = own->first, *start = search.starts + own->first;
    for (int64_t i = chunk.begin, last = own->first + own->count; next < last;) {
        while (wanted && !wanted[query_at(&search, i)])
            i++;
        const int64_t end =
            placed ? end_of_district(&search.index->tree,
                                     search.homes ? search.homes[i] : (int32_t)i, job->district)
                   : INT32_MAX;
        int64_t first = next;
        for (; next < last && (search.homes ? search.homes[i] : i) < end; i++) {
            const int32_t query = search.chosen[next] = query_at(&search, i);
            next += !wanted || wanted[query];
        }
        for (; first < next; first += search.lanes)
            *start++ = (int32_t)first;
    }
    own->batches = (int32_t)(start - search.starts) - own->first;
}

static gj_status choose(gj_context *ctx, gj_search *search, const bool *wanted)
{
    const gj_index *index = search->index;
    const gj_plan plan = gj_plan_chunks(ctx, search->count, STRETCH, 1.5);
    choice_job job = {search, wanted, index->tree.count};
    int32_t count = 0;
    GJ_TRY(gj_run(ctx, &plan, count_wanted, &job));
    for (int64_t i = 0; i < plan.chunks; count += search->stretches[i++].count)
        search->stretches[i].first = count;
    const int64_t sparsity = index->tree.count / GJ_MAX(count, 1);
    if (index->scan == GJ_BY_PACKETS)
        job.district = 64 * gj_clamp(sparsity, 1, 16);
    else if (index->scan == GJ_BY_TILES)
        job.district = 2048 * GJ_MAX(sparsity, 1);
    GJ_TRY(gj_run(ctx, &plan, form_batches, &job));
    for (const gj_stretch *own = search->stretches; own < search->stretches + plan.chunks; own++) {
        memmove(search->starts + search->batches, search->starts + own->first,
                (size_t)own->batches * sizeof *search->starts);
        search->batches += own->batches;
    }
    search->starts[search->batches] = count;
    return GJ_OK;
}

void gj_search_choose(gj_search *search, const bool *wanted)
{
    search->batches = search->skipped_step = 0;
    search->step = 1;
    search->status = choose(search->walks->ctx, search, wanted);
}

static void run_batches(void *shared, gj_chunk chunk)
{
    const gj_search *search = shared;
    gj_walk *walk = &search->walks[chunk.worker];
    for (int64_t batch = chunk.begin * search->step; batch < chunk.end * search->step;
         batch += search->step) {
        if (search->skipped_step && batch % search->skipped_step == 0)
            continue;
        const int32_t *queries = search->chosen + search->starts[batch];
        walk->count = search->starts[batch + 1] - search->starts[batch];
        for (int lane = 0; lane < walk->count; lane++) {
            walk->queries[lane] = queries[lane];
            walk->items[lane] =
                search->space ? queries[lane] : search->index->tree.items[queries[lane]];
        }
        gj_walk_load(walk, !search->space);
        search->visit(walk);
    }
}

gj_status gj_search_run(gj_context *ctx, gj_search *search, void (*visit)(gj_walk *walk), void *job)
{
    GJ_TRY(search->status);
    const double ns = batch_ns(search);
    /* A walk's cost is unknown, and one of a packet cannot be cancelled, so chunks stay small. */
    gj_plan plan = gj_plan_chunks(ctx, gj_ceil_div(search->batches, search->step),
                                  gj_clamp((int64_t)(20e3 / ns), 1, 16), ns);
    plan.workers = GJ_MIN(plan.workers, search->workers);
    search->visit = visit;
    for (int worker = 0; worker < search->workers; worker++)
        search->walks[worker].job = job;
    return gj_run(ctx, &plan, run_batches, search);
}
