#include "distance/table.h"

#include <stdatomic.h>

enum {
    STRIP = 24 /* rows stored and finished at a time, to stay in the first-level cache */
};

typedef struct {
    gj_block block;
    void *stored;
    gj_hit *doubtful;
} table_worker;

typedef struct {
    gj_context *ctx;
    gj_centers centers;
    gj_table table;
    gj_finish finish;
    int64_t segment;
    int32_t *all_rows;
    table_worker *workers;
    atomic_bool suspect;
} table_job;

static void write_exact(const table_job *job, int64_t row, int64_t center)
{
    double squared = gj_exact_distance(&job->centers, row, center);
    double value = job->table.kind == GJ_DISTANCE  ? sqrt(squared)
                   : job->table.kind == GJ_SQUARED ? squared
                                                   : squared / 2;
    gj_set_value(job->table.out, job->table.type, row * job->centers.count + center, value);
}

static void write_without_tile(void *shared, gj_chunk chunk)
{
    table_job *job = shared;
    for (int64_t row = chunk.begin; row < chunk.end; row++)
        for (int64_t center = 0; center < job->centers.count; center++)
            write_exact(job, row, center);
    job->suspect = true;
}

static void write_block(void *shared, gj_chunk chunk)
{
    table_job *job = shared;
    table_worker *worker = &job->workers[chunk.worker];
    const gj_type type = job->centers.frame->type;
    const gj_typed_tile_kernels *kernels = &job->centers.tile->of[type];
    const int64_t rows = chunk.end - chunk.begin, width = job->centers.count;
    worker->block.first = chunk.begin;
    if (!kernels->load(&worker->block, job->all_rows, rows))
        job->suspect = true;
    gj_tile tile = {.block = &worker->block, .panels = &job->centers.panels};
    tile.begin = job->table.upper ? chunk.begin : 0;
    for (; tile.begin < width && !gj_stopping(job->ctx, chunk.worker); tile.begin = tile.end) {
        tile.end = GJ_MIN(tile.begin + job->segment, width);
        for (int64_t at = 0; at < rows; at += STRIP) {
            tile.rows = job->all_rows + at;
            tile.count = GJ_MIN(STRIP, rows - at);
            void *out =
                (void *)gj_offset(job->table.out, type, (chunk.begin + at) * width + tile.begin);
            kernels->store(&tile, worker->stored, job->segment);
            int64_t doubts = kernels->finish(&tile, worker->stored, job->segment, &job->finish, out,
                                             width, worker->doubtful);
            for (int64_t i = 0; i < doubts; i++)
                write_exact(job, chunk.begin + worker->doubtful[i].row, worker->doubtful[i].slot);
        }
    }
}

static gj_status write_with_tile(gj_context *ctx, table_job *job, double row_ns)
{
    const gj_frame *frame = job->centers.frame;
    const gj_points *points = job->centers.points;
    const size_t size = gj_type_size(frame->type);
    double inverse = 1 / frame->unit;
    job->finish.root = job->table.kind == GJ_DISTANCE;
    job->finish.factor = job->finish.root                ? inverse
                         : job->table.kind == GJ_SQUARED ? inverse * inverse
                                                         : inverse * inverse / 2;
    /* Cancellation may cost 4 bits of float32 or 10 of float64. The direct form's error is in the
     * distance, not its square, so it can come closer. */
    job->finish.doubt = frame->type == GJ_FLOAT32 ? 0x1p-4 : 0x1p-10;
    if (frame->direct)
        job->finish.doubt *= job->finish.doubt / 4;
    int64_t cached = (192 << 10) / (frame->cols * (int64_t)size) / GJ_PANEL * GJ_PANEL;
    job->segment =
        gj_clamp(GJ_MIN(cached, gj_round_up(job->centers.count, GJ_PANEL)), GJ_PANEL, GJ_SEGMENT);

    /* A block can be cancelled part way, so it may be longer, and read the centres less often. */
    int64_t block_rows = gj_block_rows(frame, points->x.rows, row_ns > 40e3 ? row_ns / 4 : row_ns);
    gj_plan plan = gj_plan_chunks(ctx, points->x.rows, block_rows, row_ns);
    GJ_TRY(gj_count_up(ctx, &job->all_rows, block_rows));
    GJ_ALLOC(ctx, job->workers, plan.workers);
    for (int i = 0; i < plan.workers; i++) {
        GJ_TRY(gj_block_init(ctx, &job->workers[i].block, frame, points, block_rows));
        GJ_ALLOC_BYTES(ctx, job->workers[i].stored, STRIP * job->segment, size);
        GJ_ALLOC(ctx, job->workers[i].doubtful, STRIP * job->segment);
    }
    return gj_run(ctx, &plan, write_block, job);
}

gj_status gj_distance_table(gj_context *ctx, const gj_points *points, double *centers,
                            int64_t count, const gj_table *table)
{
    gj_mark mark = gj_here(ctx);
    table_job job = {.ctx = ctx, .table = *table};
    double row_ns = 2 * gj_tile_ns(points, count) + (double)count;
    GJ_TRY(gj_centers_around(ctx, &job.centers, table->type, false, centers, count, points));
    if (job.centers.frame) {
        GJ_TRY(write_with_tile(ctx, &job, row_ns));
    } else {
        gj_plan plan = gj_plan_loop(ctx, points->x.rows, row_ns);
        GJ_TRY(gj_run(ctx, &plan, write_without_tile, &job));
    }
    return gj_release(ctx, mark, job.suspect ? gj_check_values(ctx, &points->x, "X", NULL) : GJ_OK);
}
