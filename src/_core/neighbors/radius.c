/* Counting and listing the items within a radius. */
#include "neighbors/nearest.h"
#include "neighbors/kernels.h"

typedef struct {
    gj_search search;
    const double *radii;
    double limit; /* for a single radius */
    bool one_radius, without_self, by_distance;
    int64_t *counts;
    const int64_t *offsets;
    int64_t *indices, longest;
    double *distances;
    gj_keyed *rows; /* `longest` for each worker */
    atomic_bool mismatched;
} radius_job;

typedef struct {
    int64_t counts[GJ_BATCH];
    int32_t self[GJ_BATCH];
} batch_state;

static void start_batch(gj_walk *walk, batch_state *state)
{
    const radius_job *job = walk->job;
    for (int lane = 0; lane < walk->count; lane++) {
        walk->limits[lane] = job->one_radius
                                 ? job->limit
                                 : gj_space_reduce(walk->space, job->radii[walk->queries[lane]]);
        state->counts[lane] = 0;
        state->self[lane] = job->without_self ? walk->queries[lane] : -1;
    }
}

/* Under the other metrics an item need not be within its own radius, nor is it met in a box. */
static bool always_meets_itself(const gj_index *index, int32_t item)
{
    return index->space.family != GJ_GIVEN && index->space.family != GJ_OPAQUE &&
           !gj_is_blank_row(&index->space, item);
}

static uint64_t count_whole_node(gj_walk *walk, int32_t number, uint64_t lanes)
{
    batch_state *state = walk->state;
    const gj_node *node = &walk->index->tree.nodes[number];
    const uint64_t covered = node->children ? lanes & gj_walk_covers(walk, number) : 0;
    GJ_EACH_LANE (lane, covered)
        state->counts[lane] += gj_items_between(walk->index, node->begin, node->end);
    return lanes & ~covered;
}

static void count_sites(gj_walk *walk, const gj_meeting *found, int count)
{
    batch_state *state = walk->state;
    for (const gj_meeting *site = found; site < found + count; site++) {
        const int64_t items = gj_items_between(walk->index, site->position, site->position + 1);
        GJ_EACH_LANE (lane, site->lanes)
            state->counts[lane] +=
                items - (walk->index->tree.items[site->position] == state->self[lane]);
    }
}

static void count_batch(gj_walk *walk)
{
    const radius_job *job = walk->job;
    batch_state state;
    start_batch(walk, &state);
    for (int lane = 0; job->without_self && lane < walk->count; lane++)
        if (always_meets_itself(walk->index, state.self[lane]))
            state.counts[lane] = state.self[lane] = -1;
    gj_walk_tree(walk, (gj_visitor){count_whole_node, count_sites, false}, &state);
    for (int lane = 0; lane < walk->count; lane++)
        job->counts[walk->queries[lane]] = state.counts[lane];
}

static void list_sites(gj_walk *walk, const gj_meeting *found, int count)
{
    const radius_job *job = walk->job;
    batch_state *state = walk->state;
    for (const gj_meeting *site = found; site < found + count; site++)
        GJ_EACH_LANE (lane, site->lanes) {
            const int64_t *offsets = job->offsets + walk->queries[lane];
            GJ_EACH_COPY (item, walk->index, site->position) {
                const int64_t at = offsets[0] + state->counts[lane];
                if (item == state->self[lane] || (state->counts[lane]++, at >= offsets[1]))
                    continue;
                job->indices[at] = item;
                if (job->distances)
                    job->distances[at] = site->distances[lane];
            }
        }
}

/* By index, a distance rides along as the bits of an entry's index. */
static void sort_row(const radius_job *job, gj_keyed *row, int64_t *indices, double *distances,
                     int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        row[i] = job->by_distance ? (gj_keyed){distances[i], indices[i]}
                                  : (gj_keyed){(double)indices[i], 0};
        if (distances && !job->by_distance)
            memcpy(&row[i].index, &distances[i], sizeof *distances);
    }
    gj_sort_keyed(row, count);
    for (int64_t i = 0; i < count; i++) {
        indices[i] = job->by_distance ? row[i].index : (int64_t)row[i].key;
        if (distances)
            memcpy(&distances[i], job->by_distance ? (void *)&row[i].key : &row[i].index,
                   sizeof *distances);
    }
}

static void list_batch(gj_walk *walk)
{
    radius_job *job = walk->job;
    batch_state state;
    start_batch(walk, &state);
    gj_walk_tree(walk, (gj_visitor){NULL, list_sites, false}, &state);
    for (int lane = 0; lane < walk->count; lane++) {
        const int64_t *offsets = job->offsets + walk->queries[lane], count = state.counts[lane];
        double *distances = job->distances ? job->distances + offsets[0] : NULL;
        if (count != offsets[1] - offsets[0]) {
            job->mismatched = true;
            continue;
        }
        sort_row(job, job->rows + walk->worker * job->longest, job->indices + offsets[0], distances,
                 count);
        if (distances)
            gj_space_finish(walk->space, distances, count);
    }
}

static gj_status start(gj_context *ctx, radius_job *job, const gj_index *index,
                       const gj_items *queries, const double *radii, int64_t n_radii)
{
    GJ_REQUIRE(ctx, index && radii, "the index or the radii are null");
    GJ_TRY(gj_search_init(ctx, &job->search, index, queries ? queries : &index->space.items));
    GJ_REQUIRE(ctx, n_radii == 1 || n_radii == job->search.count,
               "%" PRId64 " radii do not suit %" PRId64 " queries", n_radii, job->search.count);
    for (int64_t i = 0; i < n_radii; i++)
        GJ_REQUIRE(ctx, radii[i] >= 0, "the radius %g is negative or NaN", radii[i]);
    job->radii = radii;
    job->limit = gj_space_reduce(&index->space, radii[0]);
    job->one_radius = n_radii == 1;
    job->without_self = !queries;
    return GJ_OK;
}

static gj_status count_within(gj_context *ctx, const gj_index *index, const gj_items *queries,
                              const double *radii, int64_t n_radii, int64_t *offsets)
{
    GJ_REQUIRE(ctx, offsets, "the offsets are null");
    radius_job job = {.counts = offsets + 1};
    GJ_TRY(start(ctx, &job, index, queries, radii, n_radii));
    GJ_TRY(gj_search_run(ctx, &job.search, count_batch, &job));
    offsets[0] = 0;
    for (int64_t i = 0; i < job.search.count; i++)
        offsets[i + 1] += offsets[i];
    return GJ_OK;
}

gj_status gj_index_count_within(gj_context *ctx, const gj_index *index, const gj_items *queries,
                                const double *radii, int64_t n_radii, int64_t *offsets)
{
    return GJ_PUBLIC_CALL(ctx, count_within(ctx, index, queries, radii, n_radii, offsets));
}

static gj_status list_within(gj_context *ctx, radius_job *job, const gj_index *index,
                             const gj_items *queries, const double *radii, int64_t n_radii)
{
    GJ_REQUIRE(ctx, job->offsets && job->indices && job->offsets[0] == 0,
               "an array is null, or the first offset is not 0");
    GJ_TRY(start(ctx, job, index, queries, radii, n_radii));
    for (int64_t i = 0; i < job->search.count; i++) {
        GJ_REQUIRE(ctx, job->offsets[i + 1] >= job->offsets[i], "the offsets fall");
        job->longest = GJ_MAX(job->longest, job->offsets[i + 1] - job->offsets[i]);
    }
    if (job->by_distance && !job->distances)
        GJ_ALLOC(ctx, job->distances, job->offsets[job->search.count]);
    GJ_ALLOC(ctx, job->rows, job->search.workers * job->longest);
    GJ_TRY(gj_touch_lists(ctx, job->offsets[job->search.count], job->indices, GJ_FLOAT64,
                          job->distances));
    GJ_TRY(gj_search_run(ctx, &job->search, list_batch, job));
    GJ_REQUIRE(ctx, !job->mismatched,
               "the offsets are not those of this search, or the metric gave other distances the "
               "second time");
    return GJ_OK;
}

gj_status gj_index_list_within(gj_context *ctx, const gj_index *index, const gj_items *queries,
                               const double *radii, int64_t n_radii, const int64_t *offsets,
                               bool by_distance, int64_t *indices, double *distances)
{
    radius_job job = {
        .by_distance = by_distance, .offsets = offsets, .indices = indices, .distances = distances};
    return GJ_PUBLIC_CALL(ctx, list_within(ctx, &job, index, queries, radii, n_radii));
}
