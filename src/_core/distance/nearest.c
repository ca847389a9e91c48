#include "distance/nearest.h"

#include <stdatomic.h>

enum {
    EXACT_ROWS = 1024
};

gj_status gj_searcher_init(gj_context *ctx, gj_searcher *searcher, const gj_centers *centers,
                           int64_t capacity)
{
    GJ_ALLOC(ctx, searcher->found.slot, capacity);
    if (!centers->frame)
        return GJ_OK;
    GJ_ALLOC(ctx, searcher->found.lower, capacity);
    GJ_ALLOC(ctx, searcher->found.upper, capacity);
    GJ_ALLOC(ctx, searcher->found.second, capacity);
    GJ_ALLOC(ctx, searcher->limits, capacity);
    return gj_block_init(ctx, &searcher->block, centers->frame, centers->points, capacity);
}

static gj_match nearer_of(const gj_centers *centers, int64_t row, int32_t center, gj_match match)
{
    double distance = gj_exact_distance(centers, row, center);
    bool wins = distance < match.distance || (distance == match.distance && center < match.center);
    return wins ? (gj_match){center, distance} : match;
}

static int32_t nearest_of_all(const gj_centers *centers, int64_t row)
{
    gj_match match = {0, INFINITY};
    for (int32_t center = 0; center < centers->count; center++)
        match = nearer_of(centers, row, center, match);
    return match.center;
}

gj_match gj_settle_tie(const gj_centers *centers, gj_searcher *searcher, int32_t row, int64_t begin,
                       int64_t end, float reach, gj_match match)
{
    gj_hit hits[GJ_SEGMENT];
    gj_tile tile = {&searcher->block, &row, 1, &centers->panels, begin, begin};
    bool far = ((float *)searcher->block.lengths)[row] == GJ_FAR;
    searcher->limits[row] =
        gj_hit_limit(&searcher->block, row, far ? INFINITY : (double)reach * reach);
    for (; tile.begin < end; tile.begin = tile.end) {
        tile.end = GJ_MIN(tile.begin + GJ_SEGMENT, end);
        int64_t count = centers->tile->hits(&tile, searcher->limits, hits);
        for (int64_t i = 0; i < count; i++)
            match = nearer_of(centers, searcher->block.first + row,
                              gj_center_in(centers, hits[i].slot), match);
    }
    return match;
}

void gj_search_block(const gj_centers *centers, gj_searcher *searcher, const int32_t *rows,
                     int64_t count, int64_t begin, int64_t end)
{
    const gj_best_two found = searcher->found;
    gj_tile tile = {&searcher->block, rows, count, &centers->panels, begin, end};
    centers->tile->best_two(&tile, &found);
    for (int64_t i = 0; centers->order && i < count; i++)
        found.slot[i] = centers->order[found.slot[i]];
    for (int64_t i = 0; i < count; i++)
        if (GJ_UNLIKELY(found.upper[i] >= found.second[i])) {
            gj_match match = {found.slot[i], INFINITY};
            match = gj_settle_tie(centers, searcher, rows[i], begin, end, found.upper[i], match);
            found.slot[i] = match.center;
            found.second[i] = found.lower[i];
        }
}

bool gj_search_all(const gj_centers *centers, gj_searcher *searcher, const int32_t *rows,
                   int64_t count)
{
    const gj_best_two found = searcher->found;
    if (!centers->frame->thin) {
        const bool near = centers->tile->of[GJ_FLOAT32].load(&searcher->block, rows, count);
        gj_search_block(centers, searcher, rows, count, 0, centers->count);
        return near;
    }
    const gj_tile tile = {&searcher->block, rows, count, &centers->panels, 0, centers->count};
    const bool near = centers->tile->best_two_of_few(&tile, &found);
    for (int64_t i = 0; i < count; i++)
        if (GJ_UNLIKELY(found.upper[i] >= found.second[i])) {
            found.slot[i] = nearest_of_all(centers, searcher->block.first + rows[i]);
            found.second[i] = found.lower[i];
        }
    return near;
}

typedef struct {
    const gj_centers *centers;
    const double *weights;
    int32_t *labels, *all_rows;
    double *distances, *chunk_costs;
    gj_searcher *searchers;
    atomic_bool suspect;
} nearest_job;

static void label_without_tile(nearest_job *job, gj_chunk chunk, int32_t *labels)
{
    for (int64_t row = chunk.begin; row < chunk.end; row++)
        labels[row - chunk.begin] = nearest_of_all(job->centers, row);
    job->suspect = true;
}

static void label_block(void *shared, gj_chunk chunk)
{
    nearest_job *job = shared;
    const gj_centers *centers = job->centers;
    gj_searcher *searcher = &job->searchers[chunk.worker];
    const int64_t count = chunk.end - chunk.begin;
    if (centers->frame) {
        searcher->block.first = chunk.begin;
        if (!gj_search_all(centers, searcher, job->all_rows, count))
            job->suspect = true;
    } else {
        label_without_tile(job, chunk, searcher->found.slot);
    }
    if (job->labels)
        GJ_COPY(job->labels + chunk.begin, searcher->found.slot, count);
    if (job->chunk_costs)
        job->chunk_costs[chunk.index] = gj_cost_of_rows(
            centers, chunk.begin, count, searcher->found.slot, job->weights, job->distances);
}

static void label_exactly(void *shared, gj_chunk chunk)
{
    nearest_job *job = shared;
    const gj_centers *centers = job->centers;
    const gj_matrix *x = &centers->points->x;
    const int64_t count = chunk.end - chunk.begin;
    int32_t labels[EXACT_ROWS];
    double distances[EXACT_ROWS], limit = gj_largest_allowed(x->type) / 2;
    if (!centers->exact->nearest(x, chunk.begin, count, centers->targets.values, centers->count,
                                 limit * limit, labels, distances))
        job->suspect = true;
    if (job->labels)
        GJ_COPY(job->labels + chunk.begin, labels, count);
    if (job->distances)
        GJ_COPY(job->distances + chunk.begin, distances, count);
    for (int64_t i = 0; job->weights && i < count; i++)
        distances[i] *= job->weights[chunk.begin + i];
    if (job->chunk_costs)
        job->chunk_costs[chunk.index] = gj_sum(distances, count);
}

gj_status gj_nearest(gj_context *ctx, const gj_points *points, double *values, int64_t count,
                     const double *weights, int32_t *labels, double *distances, double *cost)
{
    gj_mark mark = gj_here(ctx);
    const gj_matrix *x = &points->x;
    /* Against few centres, a row costs less exactly than it does to move into a frame, unless it
     * is a long one of floats. */
    const bool narrow = x->type == GJ_FLOAT32 && x->cols >= 32 && x->rows > 16 && count > 1;
    const bool exactly = !x->indptr && !points->scales && !narrow &&
                         (x->cols < GJ_FEW_COLS ? count * (x->cols + 1) <= 128
                                                : count * (x->cols + 8) <= 4 * x->cols + 160);
    gj_centers storage, *centers = &storage;
    GJ_TRY(exactly ? gj_centers_init(ctx, centers, values, count, points, NULL)
                   : gj_centers_around(ctx, centers, GJ_FLOAT32, true, values, count, points));
    double row_ns = gj_tile_ns(centers->points, centers->count);
    int64_t block_rows = centers->frame ? gj_block_rows(centers->frame, x->rows, row_ns)
                         : exactly      ? gj_clamp(32768 / x->cols / 16 * 16, 16, EXACT_ROWS)
                                        : GJ_PANEL;
    gj_plan plan = gj_plan_chunks(ctx, x->rows, block_rows, row_ns);
    nearest_job job = {
        .centers = centers, .weights = weights, .labels = labels, .distances = distances};
    GJ_TRY(gj_count_up(ctx, &job.all_rows, block_rows));
    if (distances || cost)
        GJ_ALLOC(ctx, job.chunk_costs, plan.chunks);
    GJ_ALLOC(ctx, job.searchers, plan.workers);
    for (int worker = 0; worker < plan.workers; worker++)
        GJ_TRY(gj_searcher_init(ctx, &job.searchers[worker], centers, block_rows));
    GJ_TRY(gj_run(ctx, &plan, exactly ? label_exactly : label_block, &job));
    if (job.suspect)
        GJ_TRY(gj_check_values(ctx, x, "X", NULL));
    if (cost)
        *cost = gj_sum(job.chunk_costs, plan.chunks);
    return gj_release(ctx, mark, GJ_OK);
}
