#include "neighbors/nearest.h"

typedef struct {
    const gj_index *index;
    gj_lof_model model;
    double nothing;     /* a distance that rounding alone can make of zero */
    int64_t *neighbors; /* k for each site, or in scoring for each worker */
    double *distances, *factors;
    bool *piled;
    atomic_int short_row;
} lof_job;

static void set_for_copies(const gj_index *index, int64_t site, double *values, double value)
{
    GJ_EACH_COPY (item, index, site)
        values[item] = value;
}

static double spread_of(const lof_job *job, int64_t row)
{
    const int64_t k = job->model.k;
    double sum = 0;
    for (int64_t i = row * k; i < (row + 1) * k; i++)
        sum += GJ_MAX(job->distances[i], job->model.k_distances[job->neighbors[i]]);
    return sum / (double)k;
}

/* A spread is zero only when all the items are equal. */
static double factor_of(const lof_job *job, int64_t row, double spread)
{
    const int64_t k = job->model.k;
    double sum = 0;
    for (int64_t i = row * k; i < (row + 1) * k; i++) {
        const double other = job->model.spreads[job->neighbors[i]];
        sum += spread == other ? 1 : spread / other;
    }
    return fmin(sum / (double)k, FLT_MAX);
}

static bool keep_neighbors(lof_job *job, int64_t row, const gj_keyed *nearest, int64_t count,
                           int32_t item, bool own)
{
    const int64_t k = job->model.k;
    if (gj_write_nearest(&job->index->space, nearest, count, own ? item : -1, k,
                         job->neighbors + row * k, GJ_FLOAT64, job->distances + row * k))
        return true;
    job->short_row = item;
    return false;
}

static void take_neighbors(const gj_walk *walk, int lane, gj_keyed *nearest, int64_t count,
                           void *shared)
{
    lof_job *job = shared;
    const int64_t site = walk->queries[lane], k = job->model.k;
    if (!keep_neighbors(job, site, nearest, count, walk->items[lane], true))
        return;
    job->piled[site] = nearest[count - 1].key <= job->nothing;
    set_for_copies(job->index, site, job->model.k_distances, job->distances[site * k + k - 1]);
}

static void take_distinct_distance(const gj_walk *walk, int lane, gj_keyed *nearest, int64_t count,
                                   void *shared)
{
    const lof_job *job = shared;
    if (!count)
        return;
    gj_space_finish(&job->index->space, &nearest[count - 1].key, 1);
    set_for_copies(job->index, walk->queries[lane], job->model.k_distances, nearest[count - 1].key);
}

static void set_spreads(void *shared, gj_chunk chunk)
{
    const lof_job *job = shared;
    for (int64_t site = chunk.begin; site < chunk.end; site++)
        set_for_copies(job->index, site, job->model.spreads, spread_of(job, site));
}

static void set_factors(void *shared, gj_chunk chunk)
{
    const lof_job *job = shared;
    for (int64_t site = chunk.begin; site < chunk.end; site++)
        set_for_copies(job->index, site, job->factors,
                       factor_of(job, site, job->model.spreads[job->index->tree.items[site]]));
}

static gj_status start(gj_context *ctx, lof_job *job, const gj_index *index,
                       const gj_lof_model *model, double *factors)
{
    GJ_REQUIRE(ctx, model && model->k_distances && model->spreads && factors, "an array is null");
    GJ_TRY(gj_check_k(ctx, index, model->k, true));
    *job = (lof_job){index, *model, index->space.points.scales ? 0x1p-96 : 0, .factors = factors,
                     .short_row = -1};
    return GJ_OK;
}

static gj_status find_neighbors(gj_context *ctx, lof_job *job, gj_search *search, int64_t rows,
                                gj_nearest_query query)
{
    GJ_TRY(gj_require_memory(ctx, 16 * (double)rows * (double)job->model.k, "The neighbours' list",
                             "lower n_neighbors, or use IsolationForest"));
    GJ_ALLOC(ctx, job->neighbors, rows * job->model.k);
    GJ_ALLOC(ctx, job->distances, rows * job->model.k);
    GJ_TRY(gj_find_nearest(ctx, search, &query));
    return job->short_row < 0 ? GJ_OK : gj_too_few_neighbors(ctx, job->short_row, job->model.k);
}

static gj_status fit(gj_context *ctx, const gj_index *index, const gj_lof_model *model,
                     double *factors)
{
    lof_job job;
    gj_search search;
    GJ_TRY(start(ctx, &job, index, model, factors));
    GJ_TRY(gj_search_init(ctx, &search, index, NULL));
    GJ_ALLOC(ctx, job.piled, search.count);
    GJ_TRY(find_neighbors(ctx, &job, &search, search.count,
                          (gj_nearest_query){model->k + 1, -1, take_neighbors, &job, NULL}));
    gj_search_choose(&search, job.piled);
    GJ_TRY(gj_find_nearest(
        ctx, &search,
        &(gj_nearest_query){model->k, job.nothing, take_distinct_distance, &job, NULL}));
    gj_plan plan = gj_plan_loop(ctx, search.count, 2 * (double)model->k);
    GJ_TRY(gj_run(ctx, &plan, set_spreads, &job));
    return gj_run(ctx, &plan, set_factors, &job);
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
    const int64_t row = 8 * walk->worker; /* apart from other workers' cache lines */
    if (keep_neighbors(job, row, nearest, count, walk->items[lane], false))
        job->factors[walk->items[lane]] = factor_of(job, row, spread_of(job, row));
}

static gj_status score(gj_context *ctx, const gj_index *index, const gj_lof_model *model,
                       const gj_items *queries, double *factors)
{
    lof_job job;
    gj_search search;
    GJ_REQUIRE(ctx, queries, "the queries are null");
    GJ_TRY(start(ctx, &job, index, model, factors));
    GJ_TRY(gj_search_init(ctx, &search, index, queries));
    return find_neighbors(ctx, &job, &search, 8 * search.workers,
                          (gj_nearest_query){model->k, -1, take_score, &job, NULL});
}

gj_status gj_lof_score(gj_context *ctx, const gj_index *index, const gj_lof_model *model,
                       const gj_items *queries, double *factors)
{
    return GJ_PUBLIC_CALL(ctx, score(ctx, index, model, queries, factors));
}
