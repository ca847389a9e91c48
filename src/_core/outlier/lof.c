#include "neighbors/nearest.h"

enum {
    MOST_KEPT = 64 /* under weights, a site's longer list is searched for again when it is needed */
};

/* The nearest items, keyed by distance, up to the one that completes a weight of k. If the query is
 * a site, a weight of 1 of its own items is the query itself, and does not count. Without weights
 * that item has been taken out. */
typedef struct {
    const gj_keyed *items;
    int64_t count, site; /* the latter is -1 for a new item */
} neighborhood;

typedef struct lof_job lof_job;
struct lof_job {
    const gj_index *index;
    gj_lof_model model;
    double nothing; /* a distance that rounding alone can make of zero */
    double *factors;
    gj_keyed *lists; /* `room` for each site */
    int64_t room;
    int32_t *lengths;
    bool *piled, *unlisted;
    void (*stage)(const lof_job *job, neighborhood around);
    atomic_int short_row;
};

typedef struct {
    double own, wanted;
} tally;

/* How much of the next neighbour counts. */
GJ_INLINE double share_of(const lof_job *job, gj_keyed neighbor, int64_t site, tally *left)
{
    if (!job->model.weights)
        return 1;
    const double weight = gj_neighbor_weight(job->model.weights, neighbor);
    const double own = gj_position_of(neighbor) == site ? GJ_MIN(weight, left->own) : 0;
    const double share = GJ_MIN(weight - own, left->wanted);
    left->own -= own;
    left->wanted -= share;
    return share;
}

static void set_for_copies(const gj_index *index, int64_t site, double *values, double value)
{
    GJ_EACH_COPY (item, index, site)
        values[item] = value;
}

static double spread_of(const lof_job *job, neighborhood around)
{
    tally left = {1, (double)job->model.k};
    double sum = 0;
    for (const gj_keyed *near = around.items; near < around.items + around.count; near++)
        sum += share_of(job, *near, around.site, &left) *
               GJ_MAX(near->key, job->model.k_distances[gj_item_of(*near)]);
    return sum / (double)job->model.k;
}

/* A spread is zero only when all the items are equal. */
static double factor_of(const lof_job *job, neighborhood around, double spread)
{
    tally left = {1, (double)job->model.k};
    double sum = 0;
    for (const gj_keyed *near = around.items; near < around.items + around.count; near++) {
        const double other = job->model.spreads[gj_item_of(*near)];
        sum += share_of(job, *near, around.site, &left) * (spread == other ? 1 : spread / other);
    }
    return fmin(sum / (double)job->model.k, FLT_MAX);
}

/* How many of a search's list make the neighbourhood, or 0 if it weighs too little. */
static int64_t count_needed(const lof_job *job, const gj_keyed *nearest, int64_t count,
                            int64_t site)
{
    if (!job->model.weights)
        return count >= job->model.k ? job->model.k : 0;
    const double k = (double)job->model.k;
    tally left = {1, k};
    for (int64_t i = 0; i < count; i++) {
        share_of(job, nearest[i], site, &left);
        if (gj_amounts_to(k - left.wanted, k))
            return i + 1;
    }
    return 0;
}

/* It is nearly always the first, so those before it move up. */
static void drop_item(gj_keyed **nearest, int64_t *count, int32_t item)
{
    for (int64_t i = 0; i < *count; i++)
        if (gj_item_of((*nearest)[i]) == item) {
            memmove(*nearest + 1, *nearest, (size_t)i * sizeof **nearest);
            ++*nearest, --*count;
            return;
        }
}

/* Cuts a search's list short, and gives it the metric's own distances. It is empty on failure. */
static neighborhood neighborhood_of(lof_job *job, const gj_walk *walk, int lane, gj_keyed *nearest,
                                    int64_t count, int64_t site)
{
    if (!job->model.weights && site >= 0)
        drop_item(&nearest, &count, walk->items[lane]);
    if (!(count = count_needed(job, nearest, count, site)))
        job->short_row = walk->items[lane];
    else if (job->piled)
        job->piled[site] = nearest[count - 1].key <= job->nothing;
    gj_finish_nearest(&job->index->space, nearest, count);
    return (neighborhood){nearest, count, site};
}

static void take_neighbors(const gj_walk *walk, int lane, gj_keyed *nearest, int64_t count,
                           void *shared)
{
    lof_job *job = shared;
    const int64_t site = walk->queries[lane];
    const neighborhood around = neighborhood_of(job, walk, lane, nearest, count, site);
    if (!around.count)
        return;
    set_for_copies(job->index, site, job->model.k_distances, around.items[around.count - 1].key);
    job->lengths[site] = (int32_t)around.count;
    if (!(job->unlisted[site] = around.count > job->room))
        GJ_COPY(job->lists + site * job->room, around.items, around.count);
}

static void take_distinct_distance(const gj_walk *walk, int lane, gj_keyed *nearest, int64_t count,
                                   void *shared)
{
    const lof_job *job = shared;
    if (!count)
        return;
    const int64_t needed = count_needed(job, nearest, count, -1);
    gj_keyed *last = &nearest[(needed ? needed : count) - 1];
    gj_finish_nearest(&job->index->space, last, 1);
    set_for_copies(job->index, walk->queries[lane], job->model.k_distances, last->key);
}

static void set_spread(const lof_job *job, neighborhood around)
{
    set_for_copies(job->index, around.site, job->model.spreads, spread_of(job, around));
}

static void set_factor(const lof_job *job, neighborhood around)
{
    const double spread = job->model.spreads[job->index->tree.items[around.site]];
    set_for_copies(job->index, around.site, job->factors, factor_of(job, around, spread));
}

static void stage_listed(void *shared, gj_chunk chunk)
{
    const lof_job *job = shared;
    for (int64_t site = chunk.begin; site < chunk.end; site++)
        if (!job->unlisted[site])
            job->stage(job,
                       (neighborhood){job->lists + site * job->room, job->lengths[site], site});
}

static void stage_unlisted(const gj_walk *walk, int lane, gj_keyed *nearest, int64_t count,
                           void *shared)
{
    lof_job *job = shared;
    job->stage(job, neighborhood_of(job, walk, lane, nearest, count, walk->queries[lane]));
}

static gj_status find_neighbors(gj_context *ctx, lof_job *job, gj_search *search,
                                gj_nearest_query query)
{
    GJ_TRY(gj_find_by_weight(ctx, search, &query, job->model.weights));
    return job->short_row < 0 ? GJ_OK : gj_too_few_neighbors(ctx, job->short_row, job->model.k);
}

static gj_status run_stage(gj_context *ctx, lof_job *job, gj_search *search,
                           void (*stage)(const lof_job *, neighborhood))
{
    job->stage = stage;
    const gj_plan plan = gj_plan_loop(ctx, search->count, 2 * (double)job->room);
    GJ_TRY(gj_run(ctx, &plan, stage_listed, job));
    if (!job->model.weights)
        return GJ_OK;
    gj_search_choose(search, job->unlisted);
    return find_neighbors(ctx, job, search,
                          (gj_nearest_query){job->model.k + 1, -1, stage_unlisted, job, NULL});
}

static gj_status start(gj_context *ctx, lof_job *job, const gj_index *index,
                       const gj_lof_model *model, double *factors)
{
    GJ_REQUIRE(ctx, model && model->k_distances && model->spreads && factors, "an array is null");
    GJ_TRY(gj_check_weighted_k(ctx, index, model->weights, model->k, true));
    *job = (lof_job){index, *model, index->space.points.scales ? 0x1p-96 : 0, factors,
                     .short_row = -1};
    return GJ_OK;
}

static gj_status fit(gj_context *ctx, const gj_index *index, const gj_lof_model *model,
                     double *factors)
{
    lof_job job;
    gj_search search;
    GJ_TRY(start(ctx, &job, index, model, factors));
    GJ_TRY(gj_require_weight(ctx, index, model->weights, model->k + 1));
    GJ_TRY(gj_search_init(ctx, &search, index, NULL));
    job.room = model->weights ? GJ_MIN(2 * model->k + 2, MOST_KEPT) : model->k;
    GJ_TRY(gj_require_memory(ctx, 16 * (double)search.count * (double)job.room,
                             "The neighbours' list", "lower n_neighbors, or use IsolationForest"));
    GJ_ALLOC(ctx, job.lists, search.count * job.room);
    GJ_ALLOC(ctx, job.lengths, search.count);
    GJ_ALLOC(ctx, job.piled, search.count);
    GJ_ALLOC(ctx, job.unlisted, search.count);
    GJ_TRY(find_neighbors(ctx, &job, &search,
                          (gj_nearest_query){model->k + 1, -1, take_neighbors, &job, NULL}));
    gj_search_choose(&search, job.piled);
    GJ_TRY(find_neighbors(
        ctx, &job, &search,
        (gj_nearest_query){model->k, job.nothing, take_distinct_distance, &job, NULL}));
    GJ_TRY(run_stage(ctx, &job, &search, set_spread));
    return run_stage(ctx, &job, &search, set_factor);
}

gj_status gj_lof_fit(gj_context *ctx, const gj_index *index, const gj_lof_model *model,
                     double *factors)
{
    return GJ_PUBLIC_CALL(ctx, fit(ctx, index, model, factors));
}

static void take_score(const gj_walk *walk, int lane, gj_keyed *nearest, int64_t count,
                       void *shared)
{
    lof_job *job = shared;
    const neighborhood around = neighborhood_of(job, walk, lane, nearest, count, -1);
    job->factors[walk->items[lane]] = factor_of(job, around, spread_of(job, around));
}

static gj_status score(gj_context *ctx, const gj_index *index, const gj_lof_model *model,
                       const gj_items *queries, double *factors)
{
    lof_job job;
    gj_search search;
    GJ_REQUIRE(ctx, queries, "the queries are null");
    GJ_TRY(start(ctx, &job, index, model, factors));
    GJ_TRY(gj_search_init(ctx, &search, index, queries));
    return find_neighbors(ctx, &job, &search,
                          (gj_nearest_query){model->k, -1, take_score, &job, NULL});
}

gj_status gj_lof_score(gj_context *ctx, const gj_index *index, const gj_lof_model *model,
                       const gj_items *queries, double *factors)
{
    return GJ_PUBLIC_CALL(ctx, score(ctx, index, model, queries, factors));
}
