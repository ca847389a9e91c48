/* Choosing how to agglomerate. */
#include "cluster/hierarchy/agglomerate.h"
#include "distance/pairwise.h"
#include "graph/spanning.h"
#include "neighbors/index.h"

static gj_status start(gj_context *ctx, gj_agglomeration *state, gj_linkage_method method,
                       int64_t n, const double *weights)
{
    GJ_REQUIRE(ctx, (unsigned)method <= GJ_MEDIAN && n >= 1 && n < INT32_MAX,
               "the method or the number of items is out of range");
    *state = (gj_agglomeration){method, n, .sizes = NULL};
    GJ_ALLOC(ctx, state->sizes, n);
    for (int64_t i = 0; i < n; i++) {
        state->sizes[i] = weights ? weights[i] : 1;
        GJ_REQUIRE(ctx, state->sizes[i] >= 1e-60 && state->sizes[i] <= 1e15,
                   "sample_weight must be from 1e-60 to 1e15, but entry %" PRId64 " is %g", i,
                   state->sizes[i]);
    }
    return gj_merges_init(ctx, &state->merges, n);
}

static gj_status finish(gj_context *ctx, const gj_agglomeration *state, bool sorts, double *linkage)
{
    for (int64_t i = 0; state->method >= GJ_WARD && i < state->merges.count; i++)
        state->merges.edges[i].height = sqrt(state->merges.edges[i].height);
    return gj_write_linkage(ctx, &state->merges, state->count, sorts, linkage, NULL);
}

static gj_status alloc_table(gj_context *ctx, int64_t n, double **table)
{
    GJ_TRY(gj_require_memory(ctx, 4 * (double)n * (double)n, "This linkage's table of distances",
                             "Ward, single, centroid and median linkage on rows need none"));
    GJ_ALLOC(ctx, *table, n * (n - 1) / 2);
    return GJ_OK;
}

/* In the order of a tree, clusters that merge have nearby rows, so few reads go down columns. */
static gj_status tabulate_and_merge(gj_context *ctx, gj_agglomeration *state, const gj_space *space)
{
    double *table;
    gj_index index = {.tree.items = NULL};
    GJ_TRY(alloc_table(ctx, state->count, &table));
    if (space->family == GJ_VECTORS && state->count > 500)
        GJ_TRY(gj_index_init(ctx, &index, &space->metric, &space->items, GJ_SEARCH_TREE, false));
    GJ_TRY(gj_fill_table(ctx, space, GJ_CONDENSED, index.tree.items, table));
    return gj_merge_by_table(ctx, state, table, index.tree.items);
}

static gj_status link_items(gj_context *ctx, const gj_metric *metric, const gj_items *items,
                            const gj_linkage_options *options, double *linkage)
{
    GJ_REQUIRE(ctx, options && items && (linkage || items->count == 1),
               "the options, the items or the output is null");
    gj_agglomeration state;
    GJ_TRY(start(ctx, &state, options->method, items->count, options->weights));
    /* Here a spanning tree would measure every pair several times, and the table does once. */
    const bool scanned = metric && (metric->kind == GJ_MANHATTAN || metric->kind == GJ_CHEBYSHEV) &&
                         !items->x.indptr && items->x.cols >= 32 && items->count <= 4000;
    if (options->method == GJ_SINGLE && !options->pairs && !scanned) {
        gj_index index;
        GJ_TRY(gj_index_init(ctx, &index, metric, items, GJ_SEARCH_AUTO, true));
        return gj_span(ctx, &index, NULL, 1, 1, linkage, NULL, NULL);
    }
    gj_mark mark = gj_here(ctx);
    gj_space space;
    GJ_TRY(gj_space_init(ctx, &space, metric, items, NULL));
    const bool given = space.family == GJ_GIVEN,
               euclidean = metric->kind == GJ_EUCLIDEAN || metric->kind == GJ_MAHALANOBIS;
    GJ_REQUIRE(ctx, options->method < GJ_WARD || euclidean || (given && !options->pairs),
               "Ward, centroid and median linkage need Euclidean distances");
    if (given) {
        GJ_REQUIRE(ctx, items->x.values && !items->x.indptr,
                   "sparse distances allow only single linkage, without connectivity");
        GJ_TRY(gj_check_symmetric(ctx, &items->x));
    }
    /* There a search rules out little, and the table takes at most 64 MB. */
    const bool small_and_wide = state.count <= 4000 && space.formula.cols >= 24;
    if (options->pairs) {
        GJ_TRY(gj_merge_connected(ctx, &state, &space, options->pairs, options->n_pairs));
    } else if (options->method >= GJ_WARD && !given && !small_and_wide) {
        GJ_TRY(gj_merge_by_centers(ctx, &state, &space));
    } else {
        GJ_TRY(tabulate_and_merge(ctx, &state, &space));
    }
    gj_release(ctx, mark, GJ_OK);
    return finish(ctx, &state,
                  options->method == GJ_SINGLE ||
                      (gj_is_reducible(options->method) && !options->pairs),
                  linkage);
}

gj_status gj_linkage(gj_context *ctx, const gj_metric *metric, const gj_items *items,
                     const gj_linkage_options *options, double *linkage)
{
    return GJ_PUBLIC_CALL(ctx, link_items(ctx, metric, items, options, linkage));
}

typedef struct {
    const double *from;
    double *to;
    atomic_int_fast64_t bad;
} copy_job;

static void copy_distances(void *shared, gj_chunk chunk)
{
    copy_job *job = shared;
    for (int64_t i = chunk.begin; i < chunk.end; i++)
        if (GJ_UNLIKELY(!((job->to[i] = job->from[i]) >= 0 && job->from[i] <= 1e140)))
            job->bad = i;
}

static gj_status link_condensed(gj_context *ctx, const double *distances, int64_t n,
                                gj_linkage_method method, double *linkage)
{
    GJ_REQUIRE(ctx, distances && linkage, "the distances or the output is null");
    gj_agglomeration state;
    copy_job job = {distances, NULL, -1};
    GJ_TRY(start(ctx, &state, method, n, NULL));
    GJ_TRY(alloc_table(ctx, n, &job.to));
    gj_plan plan = gj_plan_loop(ctx, n * (n - 1) / 2, 1);
    GJ_TRY(gj_run(ctx, &plan, copy_distances, &job));
    GJ_REQUIRE(ctx, job.bad < 0, "distances must be from 0 to 1e140, but entry %" PRId64 " is %g",
               (int64_t)job.bad, distances[job.bad]);
    GJ_TRY(gj_merge_by_table(ctx, &state, job.to, NULL));
    return finish(ctx, &state, gj_is_reducible(method), linkage);
}

gj_status gj_linkage_of_condensed(gj_context *ctx, const double *distances, int64_t n,
                                  gj_linkage_method method, double *linkage)
{
    return GJ_PUBLIC_CALL(ctx, link_condensed(ctx, distances, n, method, linkage));
}
