/* Threads share out the lists, so each list is read once for all the queries that probe it. The
 * tile only rules rows out; what it leaves on a query's shortlist is measured exactly. */
#include "retrieval/lists.h"

#include "base/system.h"

enum {
    MOST_QUERIES = 96, /* against a list at a time */
    SPARE = 16         /* on a shortlist, beyond twice k */
};

typedef struct {
    const gj_lists *lists;
    const gj_tile_kernels *tile;
    double *scratch;
} pack_job;

static void pack_panels(void *shared, gj_chunk chunk)
{
    const pack_job *job = shared;
    const gj_lists *lists = job->lists;
    const int64_t cols = lists->frame.cols;
    double *values = job->scratch + chunk.worker * GJ_PANEL * cols;
    for (int64_t slot = chunk.begin * GJ_PANEL; slot < chunk.end * GJ_PANEL; slot += GJ_PANEL) {
        gj_panels panel = {0, (float *)lists->panels.values + slot * cols,
                           (float *)lists->panels.lengths + slot};
        for (; panel.count < GJ_PANEL && lists->rows[slot + panel.count] >= 0; panel.count++)
            gj_expand_point(&lists->space.points, lists->rows[slot + panel.count],
                            values + panel.count * cols);
        job->tile->of[GJ_FLOAT32].pack(&lists->frame, values, NULL, &panel, 0);
    }
}

gj_status gj_lists_init(gj_context *ctx, gj_lists *lists, const gj_metric *metric,
                        const gj_matrix *x, const int32_t *labels, int64_t count)
{
    const gj_items items = gj_rows(*x);
    GJ_TRY(gj_space_init(ctx, &lists->space, metric, &items, NULL));
    GJ_TRY(
        gj_frame_init(ctx, &lists->frame, GJ_FLOAT32, &lists->space.points, lists->space.largest));
    lists->count = count;
    GJ_ALLOC_ZEROS(ctx, lists->sizes, count);
    GJ_ALLOC_ZEROS(ctx, lists->starts, count + 1);
    for (int64_t row = 0; row < x->rows; row++) {
        const int32_t list = labels ? labels[row] : 0;
        GJ_REQUIRE(ctx, list >= 0 && list < count,
                   "row %" PRId64 " has the label %" PRId32 ", of %" PRId64 " clusters", row, list,
                   count);
        lists->sizes[list]++;
    }
    for (int64_t list = 0; list < count; list++) {
        lists->starts[list + 1] = lists->starts[list] + gj_round_up(lists->sizes[list], GJ_PANEL);
        lists->sizes[list] = 0;
    }
    const int64_t slots = lists->starts[count];
    GJ_REQUIRE(ctx, slots < INT32_MAX, "the rows and their clusters are too many");
    GJ_ALLOC(ctx, lists->rows, slots);
    memset(lists->rows, 0xff, (size_t)slots * sizeof *lists->rows);
    for (int32_t row = 0; row < x->rows; row++) {
        const int32_t list = labels ? labels[row] : 0;
        lists->rows[lists->starts[list] + lists->sizes[list]++] = row;
    }
    GJ_TRY(gj_panels_init(ctx, &lists->panels, &lists->frame, slots));

    gj_mark mark = gj_here(ctx);
    gj_plan plan = gj_plan_loop(ctx, slots / GJ_PANEL, GJ_PANEL * (10 + (double)x->cols));
    pack_job job = {lists, gj_tile_kernels_for(ctx), NULL};
    GJ_ALLOC(ctx, job.scratch, plan.workers * GJ_PANEL * x->cols);
    return gj_release(ctx, mark, gj_run(ctx, &plan, pack_panels, &job));
}

typedef struct {
    float value;
    int32_t row;
} candidate;

/* Any limit that it has had is valid, so threads read it without the lock. */
typedef struct {
    _Atomic float limit;
    atomic_bool locked;
    int32_t count;
} shortlist;

typedef struct {
    gj_block block;
    gj_hit *hits;
    double *query;
    float *values;
    gj_keyed *measured;
} search_worker;

/* Some of the queries that probe one list. */
typedef struct {
    int32_t list, count;
    const int32_t *queries;
} visit;

typedef struct {
    gj_context *ctx;
    const gj_lists *lists;
    const gj_points *queries;
    const gj_tile_kernels *tile;
    const gj_exact_kernels *exact;
    int64_t k, capacity, segment;
    shortlist *shortlists;
    candidate *candidates;
    float *heaps; /* each query's k least values, the largest on top */
    visit *visits;
    search_worker *workers;
    int32_t *all_rows;
    gj_keyed *nearest;
    bool ranked;
} search_job;

/* Under cosine, a row of zeros is at a squared distance of 2 from any other row. */
static bool only_one_is_zero(const search_job *job, int32_t query, int32_t row)
{
    return job->queries->scales &&
           (job->queries->scales[query] == 0) != gj_is_zero_row(&job->lists->space, row);
}

/* Rows are read at random, and are too short for the hardware's prefetcher to get ahead. */
GJ_INLINE void prefetch_whole_row(const gj_matrix *x, int64_t row)
{
    const char *start = gj_row_of(x, row).values;
    for (size_t at = 0; at < GJ_MIN((size_t)x->cols * gj_type_size(x->type), 4096); at += 64)
        __builtin_prefetch(start + at);
}

static void replace_top(float *heap, int64_t size, float value)
{
    int64_t at = 0;
    for (int64_t child; (child = 2 * at + 1) < size; at = child) {
        child += child + 1 < size && heap[child + 1] > heap[child];
        if (heap[child] <= value)
            break;
        heap[at] = heap[child];
    }
    heap[at] = value;
}

/* Drops the candidates that k others surely beat. */
static void prune(const search_job *job, int32_t query)
{
    shortlist *own = &job->shortlists[query];
    candidate *candidates = job->candidates + query * job->capacity;
    const float limit = atomic_load_explicit(&own->limit, memory_order_relaxed);
    int32_t kept = 0;
    for (int32_t i = 0; i < own->count; i++) {
        candidates[kept] = candidates[i];
        kept += candidates[kept].value <= limit;
    }
    own->count = kept;
}

/* Leaves the candidates in worker->measured, in their true order. */
static void measure(const search_job *job, search_worker *worker, int32_t query)
{
    const gj_points *points = &job->lists->space.points;
    const candidate *candidates = job->candidates + query * job->capacity;
    const int32_t count = job->shortlists[query].count;
    prefetch_whole_row(&points->x, candidates[0].row);
    gj_expand_point(job->queries, query, worker->query);
    for (int32_t i = 0; i < count; i++) {
        const int32_t row = candidates[i].row;
        if (i + 1 < count)
            prefetch_whole_row(&points->x, candidates[i + 1].row);
        const double squared =
            only_one_is_zero(job, query, row)
                ? 2
                : job->exact->to_target(points, row, (gj_targets){worker->query, NULL}, 0);
        worker->measured[i] = (gj_keyed){squared, (int64_t)row << 32 | i};
    }
    gj_sort_keyed(worker->measured, count);
}

static void make_room(const search_job *job, search_worker *worker, int32_t query)
{
    shortlist *own = &job->shortlists[query];
    candidate *candidates = job->candidates + query * job->capacity;
    prune(job, query);
    if (own->count <= (job->k + job->capacity) / 2)
        return;
    measure(job, worker, query);
    for (int64_t i = 0; i < job->k; i++)
        worker->values[i] = candidates[worker->measured[i].index & INT32_MAX].value;
    for (int64_t i = 0; i < job->k; i++)
        candidates[i] = (candidate){worker->values[i], (int32_t)(worker->measured[i].index >> 32)};
    own->count = (int32_t)job->k;
}

/* Hits that are all of one query. */
static void take_hits(const search_job *job, search_worker *worker, int32_t query,
                      const gj_hit *hits, int64_t count)
{
    const gj_frame *frame = &job->lists->frame;
    const float length = ((float *)worker->block.lengths)[hits->row];
    const double slack = length < GJ_FAR ? frame->slack * length + GJ_LEAST_SLACK : INFINITY;
    shortlist *own = &job->shortlists[query];
    float *heap = job->heaps + query * job->k;
    while (atomic_exchange_explicit(&own->locked, true, memory_order_acquire))
        gj_thread_yield();
    for (const gj_hit *hit = hits; hit < hits + count; hit++) {
        const int32_t row = job->lists->rows[hit->slot];
        const float value =
            only_one_is_zero(job, query, row) ? (float)(2 * frame->unit * frame->unit) : hit->value;
        if (value > atomic_load_explicit(&own->limit, memory_order_relaxed))
            continue;
        if (value < heap[0]) {
            replace_top(heap, job->k, value);
            const double most = (GJ_MAX(heap[0], 0) + slack) * frame->grow;
            atomic_store_explicit(&own->limit, gj_hit_limit(&worker->block, hit->row, most),
                                  memory_order_relaxed);
        }
        job->candidates[query * job->capacity + own->count++] = (candidate){value, row};
        if (own->count == job->capacity)
            make_room(job, worker, query);
    }
    atomic_store_explicit(&own->locked, false, memory_order_release);
}

static void visit_list(void *shared, gj_chunk chunk)
{
    const search_job *job = shared;
    const visit own = job->visits[chunk.index];
    search_worker *worker = &job->workers[chunk.worker];
    for (int32_t lane = 0; lane < own.count; lane++) {
        if (lane + 1 < own.count)
            prefetch_whole_row(&job->queries->x, own.queries[lane + 1]);
        worker->block.first = own.queries[lane] - lane;
        job->tile->of[GJ_FLOAT32].load(&worker->block, &lane, 1);
    }
    const int64_t begin = job->lists->starts[own.list], end = begin + job->lists->sizes[own.list];
    gj_tile tile = {&worker->block, job->all_rows, own.count, &job->lists->panels, begin, begin};
    float limits[MOST_QUERIES];
    for (; tile.begin < end; tile.begin = tile.end) {
        if (tile.begin > begin && gj_stopping(job->ctx, chunk.worker))
            return;
        tile.end = GJ_MIN(tile.begin + job->segment, end);
        for (int32_t lane = 0; lane < own.count; lane++)
            limits[lane] = atomic_load_explicit(&job->shortlists[own.queries[lane]].limit,
                                                memory_order_relaxed);
        const gj_hit *hit = worker->hits,
                     *last = hit + job->tile->hits(&tile, limits, worker->hits);
        for (int64_t run; hit < last; hit += run) {
            for (run = 1; hit + run < last && hit[run].row == hit->row;)
                run++;
            take_hits(job, worker, own.queries[hit->row], hit, run);
        }
    }
}

static void settle(void *shared, gj_chunk chunk)
{
    const search_job *job = shared;
    search_worker *worker = &job->workers[chunk.worker];
    for (int32_t query = (int32_t)chunk.begin; query < chunk.end; query++) {
        if (!job->shortlists[query].count)
            continue;
        prune(job, query);
        const bool measured = job->ranked || job->shortlists[query].count > job->k;
        if (measured)
            measure(job, worker, query);
        for (int64_t i = 0; i < job->k; i++)
            job->nearest[query * job->k + i] =
                measured ? (gj_keyed){worker->measured[i].key, worker->measured[i].index >> 32}
                         : (gj_keyed){0, job->candidates[query * job->capacity + i].row};
    }
}

static gj_status plan_visits(gj_context *ctx, search_job *job, const gj_probe *probes,
                             int64_t n_probes, gj_plan *plan)
{
    const gj_lists *lists = job->lists;
    int64_t *ends, visits = 0;
    int32_t *queries;
    GJ_ALLOC_ZEROS(ctx, ends, lists->count + 1);
    GJ_ALLOC(ctx, queries, n_probes);
    GJ_ALLOC(ctx, job->visits, n_probes / MOST_QUERIES + GJ_MIN(n_probes, lists->count));
    for (int64_t i = 0; i < n_probes; i++)
        ends[probes[i].list + 1]++;
    for (int64_t list = 0; list < lists->count; list++)
        ends[list + 1] += ends[list];
    for (int64_t i = 0; i < n_probes; i++)
        queries[ends[probes[i].list]++] = probes[i].query;
    double nanoseconds = 0;
    for (int64_t list = 0, at = 0; list < lists->count; list++)
        while (at < ends[list]) {
            const int32_t count = (int32_t)GJ_MIN(MOST_QUERIES, ends[list] - at);
            job->visits[visits++] = (visit){(int32_t)list, count, queries + at};
            nanoseconds += GJ_MAX(count, 4) * gj_tile_ns(job->queries, lists->sizes[list]);
            at += count;
        }
    *plan = gj_plan_chunks(ctx, visits, 1, nanoseconds / (double)visits);
    return GJ_OK;
}

static gj_status init_workers(gj_context *ctx, search_job *job, int workers)
{
    const int64_t lanes = GJ_MIN(job->queries->x.rows, MOST_QUERIES);
    GJ_TRY(gj_count_up(ctx, &job->all_rows, lanes));
    GJ_ALLOC(ctx, job->workers, workers);
    for (search_worker *worker = job->workers; worker < job->workers + workers; worker++) {
        GJ_TRY(gj_block_init(ctx, &worker->block, &job->lists->frame, job->queries, lanes));
        GJ_ALLOC(ctx, worker->hits, lanes * job->segment);
        GJ_ALLOC(ctx, worker->query, job->queries->x.cols);
        GJ_ALLOC(ctx, worker->values, job->capacity);
        GJ_ALLOC(ctx, worker->measured, job->capacity);
    }
    return GJ_OK;
}

gj_status gj_lists_search(gj_context *ctx, const gj_lists *lists, const gj_points *queries,
                          const gj_probe *probes, int64_t n_probes, int64_t k, bool ranked,
                          gj_keyed *nearest)
{
    gj_mark mark = gj_here(ctx);
    const int64_t count = queries->x.rows, cached_floats = 48 << 10;
    search_job job = {.ctx = ctx,
                      .lists = lists,
                      .queries = queries,
                      .tile = gj_tile_kernels_for(ctx),
                      .exact = gj_exact_kernels_for(ctx),
                      .k = k,
                      .capacity = GJ_MIN(2 * k + SPARE, lists->space.count + 1),
                      .segment =
                          gj_clamp(cached_floats / GJ_PANEL / queries->x.cols, 1, 8) * GJ_PANEL,
                      .nearest = nearest,
                      .ranked = ranked};
    GJ_ALLOC(ctx, job.shortlists, count);
    GJ_ALLOC(ctx, job.candidates, count * job.capacity);
    GJ_ALLOC(ctx, job.heaps, count * k);
    for (int64_t i = 0; i < count * k; i++)
        job.heaps[i] = INFINITY;
    for (int64_t query = 0; query < count; query++)
        job.shortlists[query] = (shortlist){.limit = 2 * GJ_FAR};
    gj_plan visiting,
        settling = gj_plan_loop(ctx, count, (double)k * (30 + gj_row_ns(&queries->x)));
    GJ_TRY(plan_visits(ctx, &job, probes, n_probes, &visiting));
    GJ_TRY(init_workers(ctx, &job, GJ_MAX(visiting.workers, settling.workers)));
    GJ_TRY(gj_run(ctx, &visiting, visit_list, &job));
    return gj_release(ctx, mark, gj_run(ctx, &settling, settle, &job));
}
