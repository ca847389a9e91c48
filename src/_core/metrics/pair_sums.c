/* Every item's summed distance to every cluster, from each pair once and in linear memory.
 *
 * Items are in the order of their clusters, and each takes its distances in that order, so it has
 * one sum open at a time. A band of items is measured against itself and all later ones, the rows.
 * The rows take their sums at once. The band takes its sums over later rows afterwards, from pieces
 * that each lie in one cluster and one chunk, so the threads never change the order of a sum. */
#include "metrics/kernels.h"
#include "metrics/silhouette.h"

enum {
    STRIP = 24,
    MOST_CHUNKS = 128,
    PIECE_CELLS = 1 << 21
};

typedef struct {
    gj_block block;
    void *stored, *table;
    gj_hit *doubtful;
    int64_t loaded; /* the band in this worker's batch */
} pair_worker;

typedef struct {
    gj_context *ctx;
    const gj_space *space;
    const gj_members *members;
    const gj_score_kernels *kernels;
    gj_tally *tallies;
    double *open;       /* by position */
    int64_t begin, end; /* the band */
    int64_t stride;     /* of a piece */
    double *pieces;     /* that of cluster c and chunk i is number c + i; the last ones are spare */
    pair_worker *workers;
    gj_batch *batches; /* null when the tile measures, and then: */
    gj_points sorted;
    gj_centers band;
    double *band_values;
    int32_t *all_rows;
} pair_job;

static void close_sum(const pair_job *job, int64_t position, int32_t cluster)
{
    const gj_members *members = job->members;
    gj_tally_cluster(&job->tallies[members->items[position]], members, members->labels[position],
                     cluster, job->open[position]);
    job->open[position] = 0;
}

static gj_strip measure_by_tile(const pair_job *job, pair_worker *worker, int64_t first,
                                int64_t count)
{
    const gj_frame *frame = job->band.frame;
    const gj_typed_tile_kernels *kernels = &job->band.tile->of[frame->type];
    const gj_tile tile = {&worker->block, job->all_rows, count, &job->band.panels, 0,
                          job->band.count};
    /* Cancellation may cost 5 bits of float32 or 10 of float64, and the direct form has little. */
    const double doubt = (frame->type == GJ_FLOAT32 ? 0x1p-5 : 0x1p-10) / (frame->direct ? 256 : 1);
    worker->block.first = first;
    kernels->load(&worker->block, job->all_rows, count);
    kernels->store(&tile, worker->stored, GJ_SEGMENT);
    const int64_t doubts = kernels->finish(&tile, worker->stored, GJ_SEGMENT,
                                           &(gj_finish){true, 1 / frame->unit, doubt},
                                           worker->table, GJ_SEGMENT, worker->doubtful);
    for (const gj_hit *hit = worker->doubtful; hit < worker->doubtful + doubts; hit++)
        gj_set_value(worker->table, frame->type, hit->row * GJ_SEGMENT + hit->slot,
                     sqrt(gj_exact_distance(&job->band, first + hit->row, hit->slot)));
    return (gj_strip){worker->table, frame->type, count, GJ_SEGMENT};
}

static gj_strip measure_by_batch(const pair_job *job, int number, int64_t first, int64_t count)
{
    pair_worker *worker = &job->workers[number];
    gj_batch *batch = &job->batches[number];
    double *table = worker->table;
    if (worker->loaded != job->begin)
        gj_batch_load(batch, job->members->items + job->begin, (int)(job->end - job->begin));
    worker->loaded = job->begin;
    gj_batch_distances(batch, job->members->items + first, (int)count, table);
    /* Gower's metric, or a custom one, may set an item apart from itself. */
    for (int64_t row = first; row < GJ_MIN(first + count, job->end); row++)
        table[(row - first) * GJ_BATCH + row - job->begin] = 0;
    return (gj_strip){table, GJ_FLOAT64, count, GJ_BATCH};
}

/* Adds rows that lie in one cluster to its piece, and the band to their own sums. */
static void add_rows(const pair_job *job, gj_strip strip, int64_t first, double *piece)
{
    const gj_members *members = job->members;
    for (int64_t begin = job->begin, end; begin < job->end; begin = end) {
        const int32_t cluster = members->labels[begin], last = members->starts[cluster + 1];
        end = GJ_MIN(last, job->end);
        job->kernels->add_up(&strip, begin - job->begin, end - job->begin, job->open + first,
                             piece);
        for (int64_t row = first; end == last && row < first + strip.rows; row++)
            close_sum(job, row, cluster);
    }
}

static double *piece_of(const pair_job *job, int32_t cluster, int64_t chunk)
{
    return job->pieces + (cluster + chunk) * job->stride;
}

static void add_chunk(void *shared, gj_chunk chunk)
{
    const pair_job *job = shared;
    const gj_members *members = job->members;
    const int64_t stop = job->begin + chunk.end, height = job->batches ? GJ_BATCH_TARGETS : STRIP;
    double *spare = piece_of(job, (int32_t)members->clusters, MOST_CHUNKS + chunk.worker);
    double *piece = spare;
    for (int64_t first = job->begin + chunk.begin; first < stop; first += height) {
        if (first % 256 < height && gj_stopping(job->ctx, chunk.worker))
            return;
        const int64_t count = GJ_MIN(height, stop - first);
        const gj_strip strip =
            job->batches ? measure_by_batch(job, chunk.worker, first, count)
                         : measure_by_tile(job, &job->workers[chunk.worker], first, count);
        for (int64_t row = first, end; row < first + count; row = end) {
            const int32_t cluster = members->labels[row];
            /* Within the band, each side of a pair is a row of its own. */
            const bool inside = row < job->end;
            double *next = inside ? spare : piece_of(job, cluster, chunk.index);
            if (next != piece)
                GJ_ZERO(piece = next, job->stride);
            end = GJ_MIN(first + count, inside ? job->end : members->starts[cluster + 1]);
            const void *values = gj_offset(strip.values, strip.type, (row - first) * strip.stride);
            add_rows(job, (gj_strip){values, strip.type, end - row, strip.stride}, row, piece);
        }
    }
}

static void add_pieces(const pair_job *job, int64_t grain)
{
    const gj_members *members = job->members;
    for (int64_t row = job->end, end; row < members->count; row = end) {
        const int32_t cluster = members->labels[row], last = members->starts[cluster + 1];
        const int64_t chunk = (row - job->begin) / grain;
        const double *piece = piece_of(job, cluster, chunk);
        end = GJ_MIN(last, job->begin + (chunk + 1) * grain);
        for (int64_t position = job->begin; position < job->end; position++) {
            job->open[position] += piece[position - job->begin];
            if (end == last)
                close_sum(job, position, cluster);
        }
    }
}

/* A frame about the band keeps the distances within a tight cluster from cancelling. */
static gj_status pack_band(gj_context *ctx, pair_job *job, gj_frame *frame, int workers)
{
    const gj_points band = {gj_slice_rows(&job->sorted.x, job->begin, job->end), NULL};
    for (int64_t i = 0; i < band.x.rows; i++)
        gj_expand_point(&band, i, job->band_values + i * band.x.cols);
    GJ_TRY(gj_frame_init(ctx, frame, band.x.type, &band, job->space->largest));
    GJ_TRY(gj_centers_init(ctx, &job->band, job->band_values, band.x.rows, &job->sorted, frame));
    for (int worker = 0; worker < workers; worker++)
        GJ_TRY(gj_block_init(ctx, &job->workers[worker].block, frame, &job->sorted, STRIP));
    return gj_centers_refresh(ctx, &job->band, NULL);
}

static gj_status init_tile(gj_context *ctx, pair_job *job, int64_t width)
{
    const gj_members *members = job->members;
    int64_t *items;
    GJ_TRY(gj_widen(ctx, members->items, members->count, &items));
    GJ_TRY(gj_take_points(ctx, &job->space->points, items, members->count, &job->sorted));
    GJ_ALLOC(ctx, job->band_values, width * job->sorted.x.cols);
    return gj_count_up(ctx, &job->all_rows, STRIP);
}

static gj_status init_workers(gj_context *ctx, pair_job *job, int workers, bool tiled)
{
    GJ_ALLOC(ctx, job->workers, workers);
    for (pair_worker *worker = job->workers; worker < job->workers + workers; worker++) {
        worker->loaded = -1;
        GJ_ALLOC_BYTES(ctx, worker->table, STRIP * GJ_SEGMENT, sizeof(double));
        GJ_ALLOC_BYTES(ctx, worker->stored, STRIP * GJ_SEGMENT, sizeof(double));
        GJ_ALLOC(ctx, worker->doubtful, STRIP * GJ_SEGMENT);
    }
    return tiled ? GJ_OK : gj_batches_init(ctx, &job->batches, workers, job->space);
}

/* A band stops at the end of a cluster that fills enough of it, so that it lies close together. */
static int64_t band_end(const gj_members *members, int64_t begin, int64_t width)
{
    const int64_t end = GJ_MIN(begin + width, members->count);
    const int32_t cluster = members->labels[begin];
    return gj_size_of(members, cluster) >= width / 2 ? GJ_MIN(end, members->starts[cluster + 1])
                                                     : end;
}

gj_status gj_tally_pairs(gj_context *ctx, const gj_space *space, const gj_members *members,
                         gj_tally *tallies)
{
    const gj_metric_kind kind = space->metric.kind;
    const bool tiled =
        space->family == GJ_VECTORS && (kind == GJ_EUCLIDEAN || kind == GJ_MAHALANOBIS);
    const int64_t count = members->count;
    int64_t width = gj_clamp(PIECE_CELLS / members->clusters, GJ_PANEL, GJ_BATCH);
    if (tiled) {
        const int64_t row_bytes = space->formula.cols * (int64_t)gj_type_size(space->points.x.type);
        width = GJ_MIN(PIECE_CELLS / members->clusters, (512 << 10) / row_bytes);
        width = gj_clamp(width / GJ_PANEL * GJ_PANEL, GJ_PANEL, GJ_SEGMENT);
    }
    const double row_ns = (double)width * space->pair_ns * (tiled ? 0.3 : 1);
    const int workers = gj_plan_for_space(ctx, space, count, 1, row_ns).workers;
    pair_job job = {ctx, space, members, gj_score_kernels_for(ctx), tallies, .stride = width + 8};
    GJ_ALLOC_ZEROS(ctx, job.open, count);
    GJ_ALLOC_ZEROS(ctx, job.pieces, (members->clusters + MOST_CHUNKS + workers) * job.stride);
    GJ_TRY(init_workers(ctx, &job, workers, tiled));
    if (tiled)
        GJ_TRY(init_tile(ctx, &job, width));

    for (; job.begin < count; job.begin = job.end) {
        gj_mark mark = gj_here(ctx);
        gj_frame frame;
        job.end = band_end(members, job.begin, width);
        if (tiled)
            GJ_TRY(pack_band(ctx, &job, &frame, workers));
        const int64_t rows = count - job.begin;
        const int64_t grain = gj_round_up(gj_ceil_div(rows, MOST_CHUNKS), tiled ? 4 * STRIP : 16);
        gj_plan plan = gj_plan_chunks(ctx, rows, grain, row_ns);
        plan.workers = GJ_MIN(plan.workers, workers);
        GJ_TRY(gj_release(ctx, mark, gj_run(ctx, &plan, add_chunk, &job)));
        add_pieces(&job, grain);
    }
    return GJ_OK;
}
