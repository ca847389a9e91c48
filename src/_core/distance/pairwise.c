/* Tables of distances under any metric. */
#include "distance/pairwise.h"

#include "base/sort.h"
#include "distance/batch.h"
#include "distance/table.h"

typedef struct {
    const gj_space *rows, *columns;
    bool symmetric;
    gj_type type;
    void *out;
    int64_t height, width, across; /* of a chunk, and chunks to a band of rows */
    gj_batch *batches;
    bool condensed;
    const int32_t *order;
    /* Null, or the columns in the order of measuring; the rows too, if the table is symmetric. */
    const gj_keyed *turns;
} pairwise_job;

static int32_t item_at(const pairwise_job *job, int64_t place)
{
    return job->order ? job->order[place] : (int32_t)place;
}

static void write_run(const pairwise_job *job, int64_t row, int64_t column, const double *values,
                      int64_t count)
{
    const int64_t width = job->columns->count,
                  skipped = job->condensed ? gj_clamp(row + 1 - column, 0, count) : 0;
    const int64_t at = row * width + column - (job->condensed ? (row + 1) * (row + 2) / 2 : 0);
    for (int64_t i = skipped; job->type == GJ_FLOAT32 && i < count; i++)
        ((float *)job->out)[at + i] = (float)values[i];
    if (job->type == GJ_FLOAT64 && skipped < count)
        GJ_COPY((double *)job->out + (at + skipped), values + skipped, count - skipped);
}

static int64_t place_of(const pairwise_job *job, int64_t turn)
{
    return job->turns ? job->turns[turn].index : turn;
}

static void write_out_of_turn(const pairwise_job *job, int64_t row, int64_t column,
                              const double *values, int count)
{
    for (int64_t lane = job->symmetric ? GJ_MAX(row - column, 0) : 0; lane < count; lane++) {
        const int64_t i = job->symmetric ? place_of(job, row) : row,
                      j = place_of(job, column + lane);
        const bool flips = job->symmetric && i > j;
        write_run(job, flips ? j : i, flips ? i : j, values + lane, 1);
    }
}

static void measure_chunk(void *shared, gj_chunk chunk)
{
    const pairwise_job *job = shared;
    gj_batch *batch = &job->batches[chunk.worker];
    const int64_t top = chunk.index / job->across * job->height;
    const int64_t left = chunk.index % job->across * job->width;
    const int64_t right = GJ_MIN(left + job->width, job->columns->count);
    _Alignas(64) double distances[GJ_BATCH_TARGETS * GJ_BATCH];
    int32_t items[GJ_BATCH];
    for (int64_t column = left; column < right; column += GJ_BATCH) {
        const int lanes = (int)GJ_MIN(GJ_BATCH, right - column);
        const int64_t bottom =
            GJ_MIN(top + job->height, job->symmetric ? column + lanes : job->rows->count);
        if (top >= bottom)
            continue;
        for (int lane = 0; lane < lanes; lane++)
            items[lane] = item_at(job, place_of(job, column + lane));
        gj_batch_load(batch, items, lanes);
        for (int64_t row = top; row < bottom; row += GJ_BATCH_TARGETS) {
            const int count = (int)GJ_MIN(GJ_BATCH_TARGETS, bottom - row);
            uint64_t below = job->symmetric ? gj_first_lanes(GJ_MAX(row - column, 0)) : 0;
            for (int t = 0; t < count; t++)
                items[t] = item_at(job, job->symmetric ? place_of(job, row + t) : row + t);
            if (below)
                GJ_ZERO(distances, GJ_BATCH_TARGETS * GJ_BATCH);
            gj_batch_measure(batch, gj_first_lanes(lanes) & ~below, items, count, distances);
            for (int t = 0; t < count; t++) {
                gj_space_finish(job->rows, distances + t * GJ_BATCH, lanes);
                if (job->turns)
                    write_out_of_turn(job, row + t, column, distances + t * GJ_BATCH, lanes);
                else
                    write_run(job, row + t, column, distances + t * GJ_BATCH, lanes);
            }
        }
    }
}

/* Every lane takes as long as the longest, so like lengths go together. The shortest come last,
 * where lanes may be idle. */
static gj_status take_turns_by_length(gj_context *ctx, pairwise_job *job)
{
    const gj_space *columns = job->columns;
    gj_keyed *turns;
    GJ_ALLOC(ctx, turns, columns->count);
    for (int64_t j = 0; j < columns->count; j++)
        turns[j] =
            (gj_keyed){(double)(columns->longest - gj_item_length(columns, item_at(job, j))), j};
    job->turns = turns;
    return gj_sort_many(ctx, turns, columns->count);
}

static gj_status by_batches(gj_context *ctx, pairwise_job *job)
{
    const double pair_ns = 1 + sqrt(job->rows->pair_ns * job->columns->pair_ns), chunk_ns = 2e6;
    const double batches_of_one_row = chunk_ns / (GJ_BATCH * pair_ns);
    const gj_family family = job->rows->family;
    if ((family == GJ_STRINGS || family == GJ_SERIES) && pair_ns > 20)
        GJ_TRY(take_turns_by_length(ctx, job));
    /* Loading strings takes as long as measuring a few, and they poll for themselves. */
    const double most = family == GJ_STRINGS ? 512 : 128;
    const int64_t least = family == GJ_STRINGS ? gj_clamp(job->rows->count / 8, 1, 64) : 1;
    job->height = gj_clamp((int64_t)fmin(batches_of_one_row, most), least, job->rows->count);
    job->width = GJ_BATCH * (1 + (int64_t)(batches_of_one_row / (double)job->height));
    job->width = GJ_MIN(job->width, gj_round_up(job->columns->count, GJ_BATCH));
    job->across = gj_ceil_div(job->columns->count, job->width);
    gj_plan plan =
        gj_plan_for_space(ctx, job->rows, job->across * gj_ceil_div(job->rows->count, job->height),
                          1, pair_ns * (double)(job->height * job->width));
    GJ_ALLOC(ctx, job->batches, plan.workers);
    for (int worker = 0; worker < plan.workers; worker++) {
        GJ_TRY(gj_batch_init(ctx, &job->batches[worker], job->columns, job->rows));
        job->batches[worker].other_first = true;
    }
    return gj_run(ctx, &plan, measure_chunk, job);
}

static gj_status by_tiles(gj_context *ctx, const pairwise_job *job)
{
    const gj_space *rows = job->rows, *columns = job->columns;
    const gj_matrix *y = &columns->points.x;
    const gj_metric_kind kind = rows->metric.kind;
    double *values = (double *)y->values;
    if (y->type != GJ_FLOAT64 || y->stride != y->cols || columns->points.scales) {
        GJ_ALLOC(ctx, values, y->rows * y->cols);
        for (int64_t i = 0; i < y->rows; i++)
            gj_expand_point(&columns->points, i, values + i * y->cols);
    }
    gj_table table = {rows->points.scales      ? GJ_HALF_SQUARED
                      : kind == GJ_SQEUCLIDEAN ? GJ_SQUARED
                                               : GJ_DISTANCE,
                      job->type, job->out, job->symmetric};
    return gj_distance_table(ctx, &rows->points, values, y->rows, &table);
}

static void set_zero_rows_apart(const pairwise_job *job)
{
    for (int64_t i = 0; i < job->rows->count; i++)
        for (int64_t j = 0; j < job->columns->count; j++)
            if (gj_is_zero_row(job->rows, item_at(job, i)) !=
                gj_is_zero_row(job->columns, item_at(job, j)))
                write_run(job, i, j, &(double){1}, 1);
}

GJ_INLINE void mirror_typed(char *table, size_t size, int64_t count, gj_chunk rows)
{
    for (int64_t left = 0; left < rows.end; left += 16)
        for (int64_t i = rows.begin; i < rows.end; i++)
            for (int64_t j = left; j < GJ_MIN(left + 16, i); j++)
                memcpy(table + (size_t)(i * count + j) * size,
                       table + (size_t)(j * count + i) * size, size);
}

static void mirror(void *shared, gj_chunk rows)
{
    const pairwise_job *job = shared;
    if (job->type == GJ_FLOAT32)
        mirror_typed(job->out, sizeof(float), job->rows->count, rows);
    else
        mirror_typed(job->out, sizeof(double), job->rows->count, rows);
}

static gj_status fill(gj_context *ctx, pairwise_job *job)
{
    const gj_space *rows = job->rows;
    const bool sphere = rows->metric.kind == GJ_HAVERSINE;
    const bool tiled = rows->family == GJ_VECTORS && rows->formula.op == GJ_OP_SQUARES &&
                       rows->formula.cols > GJ_DIRECT_COLS && !job->condensed;
    /* A formula gives the same bits from either side, and a cheap one costs less than mirroring. */
    job->symmetric =
        rows == job->columns && (tiled || rows->pair_ns > 3 || sphere || job->condensed);
    GJ_TRY(tiled ? by_tiles(ctx, job) : by_batches(ctx, job));
    if (rows->has_zero_rows || job->columns->has_zero_rows)
        set_zero_rows_apart(job);
    gj_plan plan = gj_plan_chunks(ctx, rows->count, 64, (double)rows->count / 2);
    return job->symmetric && !job->condensed ? gj_run(ctx, &plan, mirror, job) : GJ_OK;
}

static void copy_given(void *shared, gj_chunk chunk)
{
    const pairwise_job *job = shared;
    const gj_matrix *x = &job->rows->items.x;
    double run[GJ_BATCH];
    for (int64_t row = chunk.begin; row < chunk.end; row++)
        for (int64_t column = job->condensed ? row : 0; column < x->cols; column += GJ_BATCH) {
            const int64_t count = GJ_MIN(GJ_BATCH, x->cols - column);
            for (int64_t i = 0; i < count; i++)
                run[i] = gj_value(x->values, x->type, row * x->stride + column + i);
            write_run(job, row, column, run, count);
        }
}

gj_status gj_fill_table(gj_context *ctx, const gj_space *space, gj_table_layout layout,
                        const int32_t *order, double *table)
{
    gj_mark mark = gj_here(ctx);
    pairwise_job job = {
        space,         space, .type = GJ_FLOAT64, .out = table, .condensed = layout == GJ_CONDENSED,
        .order = order};
    gj_plan plan = gj_plan_loop(ctx, space->count, (double)space->count);
    return gj_release(ctx, mark,
                      space->family == GJ_GIVEN ? gj_run(ctx, &plan, copy_given, &job)
                                                : fill(ctx, &job));
}

gj_status gj_fill_square(gj_context *ctx, const gj_space *space, const int32_t *items,
                         int64_t count, gj_type type, void *table)
{
    gj_mark mark = gj_here(ctx);
    gj_space some = *space;
    some.count = count;
    /* The tile reads rows where they lie. */
    if (items && space->family == GJ_VECTORS) {
        int64_t *rows;
        GJ_TRY(gj_widen(ctx, items, count, &rows));
        GJ_TRY(gj_take_points(ctx, &space->points, rows, count, &some.points));
        items = NULL;
    }
    pairwise_job job = {&some, &some, .type = type, .out = table, .order = items};
    return gj_release(ctx, mark, fill(ctx, &job));
}

static gj_status pairwise(gj_context *ctx, const gj_metric *metric, const gj_items *a,
                          const gj_items *b, gj_type type, void *out)
{
    GJ_REQUIRE(ctx, out && (unsigned)type <= GJ_FLOAT64,
               "the output is null or of an unknown type");
    gj_space rows, columns;
    GJ_TRY(gj_space_init(ctx, &rows, metric, a, NULL));
    GJ_REQUIRE(ctx, rows.family != GJ_GIVEN, "precomputed distances are a table already");
    if (b)
        GJ_TRY(gj_space_init(ctx, &columns, metric, b, &rows));
    return fill(ctx, &(pairwise_job){&rows, b ? &columns : &rows, .type = type, .out = out});
}

gj_status gj_pairwise(gj_context *ctx, const gj_metric *metric, const gj_items *a,
                      const gj_items *b, gj_type type, void *out)
{
    return GJ_PUBLIC_CALL(ctx, pairwise(ctx, metric, a, b, type, out));
}
