/* Density-based clustering validation: core distances, a spanning tree of each cluster under mutual
 * reachability, and the gaps between the trees' internal nodes. */
#include <gunjip/metrics.h>

#include "metrics/kernels.h"
#include "metrics/members.h"

/* Up to a batch of positions in one cluster. */
typedef struct {
    int32_t first, count;
} lane_run;

/* A tree's edge to an item. */
typedef struct {
    double reach;
    int32_t from;
} edge;

typedef struct {
    gj_frontier frontier;
    double *distances, *row;
} tree_worker;

typedef struct {
    gj_context *ctx;
    const gj_space *space;
    const int32_t *labels;
    gj_members members;
    const gj_score_kernels *kernels;
    double dimensions;
    int workers;
    gj_batch *batches;
    tree_worker *growers;
    lane_run *runs;
    /* By item: */
    double *cores, *gaps;
    edge *edges;
} validity_job;

/* Measures a run against its own cluster for `densities`, or against the others for `reaches`. */
static void measure_run(validity_job *job, gj_chunk chunk, gj_densities *densities, double *reaches)
{
    const lane_run run = job->runs[chunk.index];
    const gj_members *members = &job->members;
    const int32_t *own = members->starts + members->labels[run.first];
    const int64_t ends[] = {0, own[0], own[1], members->count};
    gj_batch *batch = &job->batches[chunk.worker];
    _Alignas(64) double distances[GJ_BATCH_TARGETS * GJ_BATCH];
    gj_batch_load(batch, members->items + run.first, run.count);
    for (int part = densities != NULL; part < 3; part += 2)
        for (int64_t at = ends[part]; at < ends[part + 1]; at += GJ_BATCH_TARGETS) {
            if (at % 256 < GJ_BATCH_TARGETS && gj_stopping(job->ctx, chunk.worker))
                return;
            const int count = (int)GJ_MIN(GJ_BATCH_TARGETS, ends[part + 1] - at);
            gj_batch_distances(batch, members->items + at, count, distances);
            for (int64_t self = GJ_MAX(at, run.first);
                 self < GJ_MIN(at + count, run.first + run.count); self++)
                distances[(self - at) * GJ_BATCH + self - run.first] = 0;
            if (densities)
                job->kernels->add_densities(distances, count, job->dimensions, densities);
            else
                job->kernels->lower_reaches(distances, members->items + at, count, job->cores,
                                            reaches);
        }
}

static void find_cores(void *shared, gj_chunk chunk)
{
    validity_job *job = shared;
    const lane_run run = job->runs[chunk.index];
    const int32_t *items = job->members.items + run.first;
    const double others = gj_size_of(&job->members, job->labels[items[0]]) - 1;
    gj_densities found = {.sums = {0}};
    for (int lane = 0; lane < GJ_BATCH; lane++)
        found.least[lane] = DBL_MAX;
    measure_run(job, chunk, &found, NULL);
    for (int lane = 0; lane < run.count; lane++)
        job->cores[items[lane]] =
            found.sums[lane] > 0
                ? found.least[lane] * pow(others / found.sums[lane], 1 / job->dimensions)
                : 0;
}

static void find_gaps(void *shared, gj_chunk chunk)
{
    validity_job *job = shared;
    const lane_run run = job->runs[chunk.index];
    const int32_t *items = job->members.items + run.first;
    double reaches[GJ_BATCH];
    for (int lane = 0; lane < GJ_BATCH; lane++)
        reaches[lane] = INFINITY;
    measure_run(job, chunk, NULL, reaches);
    for (int lane = 0; lane < run.count; lane++)
        job->gaps[items[lane]] = fmax(reaches[lane], job->cores[items[lane]]);
}

static gj_status share_out(validity_job *job, int64_t chunks, void (*task)(void *, gj_chunk))
{
    const double count = (double)job->members.count;
    const double pairs = count * count / (task == find_gaps ? 1 : (double)job->members.clusters);
    gj_plan plan =
        gj_plan_chunks(job->ctx, chunks, 1, pairs * job->space->pair_ns / (double)chunks);
    plan.workers = GJ_MIN(plan.workers, job->workers);
    return gj_run(job->ctx, &plan, task, job);
}

static gj_status sweep(validity_job *job, void (*task)(void *, gj_chunk))
{
    const int32_t *starts = job->members.starts;
    int64_t runs = 0;
    for (int64_t cluster = 0; cluster < job->members.clusters; cluster++)
        for (int32_t first = starts[cluster]; first < starts[cluster + 1]; first += GJ_BATCH)
            job->runs[runs++] = (lane_run){first, GJ_MIN(GJ_BATCH, starts[cluster + 1] - first)};
    return share_out(job, runs, task);
}

static void measure_frontier(const validity_job *job, int worker, int32_t item)
{
    const gj_space *space = job->space;
    const tree_worker *own = &job->growers[worker];
    const gj_frontier *frontier = &own->frontier;
    /* A batch of one item would leave most of its lanes idle. */
    if (space->family == GJ_VECTORS && space->formula.op == GJ_OP_SQUARES &&
        !space->has_zero_rows) {
        gj_expand_point(&space->points, item, own->row);
        gj_exact_kernels_for(job->ctx)->to_labels(&space->points, 0, frontier->items,
                                                  frontier->count, (gj_targets){own->row, NULL},
                                                  NULL, own->distances);
        gj_space_finish(space, own->distances, frontier->count);
        return;
    }
    _Alignas(64) double distances[GJ_BATCH_TARGETS * GJ_BATCH];
    gj_batch_load(&job->batches[worker], &item, 1);
    for (int64_t at = 0; at < frontier->count; at += GJ_BATCH_TARGETS) {
        const int count = (int)GJ_MIN(GJ_BATCH_TARGETS, frontier->count - at);
        gj_batch_distances(&job->batches[worker], frontier->items + at, count, distances);
        for (int t = 0; t < count; t++)
            own->distances[at + t] = distances[t * GJ_BATCH];
    }
}

/* Prim's method, from the cluster's first item. Mutual reachability ties all the time, and which
 * nodes are internal depends on how ties are broken, so no other method gives the usual score. */
static void grow_tree(void *shared, gj_chunk chunk)
{
    const validity_job *job = shared;
    const int32_t *items = job->members.items + job->members.starts[chunk.index];
    tree_worker *own = &job->growers[chunk.worker];
    gj_frontier *frontier = &own->frontier;
    frontier->count = gj_size_of(&job->members, chunk.index) - 1;
    GJ_COPY(frontier->items, items + 1, frontier->count);
    for (int64_t i = 0; i < frontier->count + GJ_PACKET; i++) {
        frontier->cores[i] = i < frontier->count ? job->cores[items[i + 1]] : INFINITY;
        frontier->reaches[i] = frontier->sources[i] = own->distances[i] = INFINITY;
    }
    job->edges[items[0]] = (edge){0, -1};
    for (int32_t newest = items[0]; frontier->count;) {
        if ((frontier->count % 64 == 0 || job->space->pair_ns > 10) &&
            gj_stopping(job->ctx, chunk.worker))
            return;
        measure_frontier(job, chunk.worker, newest);
        const int64_t at =
            job->kernels->relax(frontier, own->distances, job->cores[newest], newest);
        /* Only a custom metric's NaN, which has stopped the loop, leaves nothing to take. */
        if (at < 0)
            return;
        const int64_t last = --frontier->count;
        newest = frontier->items[at];
        job->edges[newest] = (edge){frontier->reaches[at], (int32_t)frontier->sources[at]};
        frontier->items[at] = frontier->items[last];
        frontier->cores[at] = frontier->cores[last];
        frontier->reaches[at] = frontier->reaches[last];
        frontier->sources[at] = frontier->sources[last];
        frontier->cores[last] = frontier->reaches[last] = INFINITY;
    }
}

static gj_status grow_trees(gj_context *ctx, validity_job *job)
{
    gj_mark mark = gj_here(ctx);
    int64_t room = 0;
    for (int64_t cluster = 0; cluster < job->members.clusters; cluster++)
        room = GJ_MAX(room, gj_size_of(&job->members, cluster) + GJ_PACKET);
    const int64_t workers = GJ_MIN(job->workers, job->members.clusters);
    GJ_ALLOC(ctx, job->growers, workers);
    for (tree_worker *own = job->growers; own < job->growers + workers; own++) {
        GJ_ALLOC(ctx, own->frontier.items, room);
        GJ_ALLOC(ctx, own->frontier.cores, room);
        GJ_ALLOC(ctx, own->frontier.reaches, room);
        GJ_ALLOC(ctx, own->frontier.sources, room);
        GJ_ALLOC(ctx, own->distances, room);
        GJ_ALLOC(ctx, own->row, job->space->family == GJ_VECTORS ? job->space->formula.cols : 1);
    }
    return gj_release(ctx, mark, share_out(job, job->members.clusters, grow_tree));
}

/* Writes each cluster's sparseness, and labels all but its internal nodes as noise. */
static gj_status judge_trees(gj_context *ctx, const validity_job *job, double *sparseness,
                             int32_t *internal)
{
    const gj_members *members = &job->members;
    int32_t *degrees;
    GJ_ALLOC_ZEROS(ctx, degrees, job->space->count);
    memset(internal, 0xff, (size_t)job->space->count * sizeof *internal);
    for (int32_t cluster = 0; cluster < members->clusters; cluster++) {
        const int32_t *root = members->items + members->starts[cluster];
        const int32_t *end = root + gj_size_of(members, cluster);
        double heaviest = 0, heaviest_internal = -1;
        for (const int32_t *item = root + 1; item < end; item++)
            degrees[*item]++, degrees[job->edges[*item].from]++;
        for (const int32_t *item = root; item < end; item++) {
            const edge own = job->edges[*item];
            heaviest = fmax(heaviest, own.reach);
            if (item > root && degrees[*item] > 1 && degrees[own.from] > 1)
                heaviest_internal = fmax(heaviest_internal, own.reach);
            if (degrees[*item] > 1 || end - root <= 2)
                internal[*item] = cluster;
        }
        sparseness[cluster] = heaviest_internal < 0 ? heaviest : heaviest_internal;
    }
    return GJ_OK;
}

static gj_status init_job(gj_context *ctx, validity_job *job, int64_t clusters)
{
    const gj_space *space = job->space;
    const gj_matrix *x = &space->items.x;
    if (space->family == GJ_GIVEN) {
        GJ_REQUIRE(ctx, x->values && !x->indptr, "DBCV needs dense precomputed distances");
        GJ_TRY(gj_check_symmetric(ctx, x));
    }
    GJ_TRY(gj_members_init(ctx, &job->members, job->labels, space->count, clusters, true));
    job->workers =
        gj_plan_for_space(ctx, space, space->count, 1, (double)space->count * space->pair_ns)
            .workers;
    GJ_TRY(gj_batches_init(ctx, &job->batches, job->workers, space));
    GJ_ALLOC(ctx, job->runs, space->count / GJ_BATCH + clusters);
    GJ_ALLOC(ctx, job->cores, space->count);
    GJ_ALLOC(ctx, job->gaps, space->count);
    GJ_ALLOC(ctx, job->edges, space->count);
    return GJ_OK;
}

static gj_status validities(gj_context *ctx, const gj_metric *metric, const gj_items *items,
                            const int32_t *labels, int64_t clusters, double dimensions, double *out)
{
    GJ_REQUIRE(ctx, out && clusters >= 2, "the output is null, or there are under 2 clusters");
    GJ_REQUIRE(ctx, dimensions >= 1 && dimensions <= INT32_MAX,
               "dimensions=%g must be from 1 to 2^31 - 1", dimensions);
    gj_space space;
    validity_job job = {ctx, &space, labels, .kernels = gj_score_kernels_for(ctx),
                        .dimensions = dimensions};
    int32_t *internal;
    GJ_TRY(gj_space_init(ctx, &space, metric, items, NULL));
    GJ_TRY(init_job(ctx, &job, clusters));
    GJ_ALLOC(ctx, internal, space.count);

    GJ_TRY(sweep(&job, find_cores));
    GJ_TRY(grow_trees(ctx, &job));
    GJ_TRY(judge_trees(ctx, &job, out, internal));
    GJ_TRY(gj_members_init(ctx, &job.members, internal, space.count, clusters, true));
    GJ_TRY(sweep(&job, find_gaps));
    for (int64_t cluster = 0, at = 0; cluster < clusters; cluster++) {
        double separation = INFINITY;
        for (; at < job.members.starts[cluster + 1]; at++)
            separation = fmin(separation, job.gaps[job.members.items[at]]);
        const double larger = fmax(separation, out[cluster]);
        out[cluster] = larger > 0 ? (separation - out[cluster]) / larger : 0;
    }
    return GJ_OK;
}

gj_status gj_density_validities(gj_context *ctx, const gj_metric *metric, const gj_items *items,
                                const int32_t *labels, int64_t n_clusters, double dimensions,
                                double *out)
{
    return GJ_PUBLIC_CALL(ctx, validities(ctx, metric, items, labels, n_clusters, dimensions, out));
}
