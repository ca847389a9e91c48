/* Textbook k-means++ reads all rows once per centre, which costs more than the Lloyd iterations
 * after it. Here a round brings every row's cost up to date in one pass, draws a pool of rows in
 * proportion to those costs, and picks many centres by the textbook rule on the weighted pool. It
 * ends before the pool stops standing for the data. A small dataset is its own pool. */
#include "cluster/centroid/seeding.h"

#include "distance/nearest.h"
#include "distance/sketch.h"

enum {
    POOL_PER_CENTER = 32,
    LEAST_POOL = 4096,
    STALE_FACTOR = 8 /* a round ends once the pool's cost has fallen so many times */
};

typedef struct {
    const gj_dataset *data;
    double *costs; /* each row's squared distance to its nearest centre */
    gj_frame frame;
    gj_sketch *sketch; /* may be null */
    gj_block block;    /* all of the pool, or its sketches */
    gj_panels panels;  /* the trials, likewise */
    float *limits;
    int32_t *all_rows;
    gj_centers trials;
    gj_plan plan;
    gj_hit *hits;           /* per worker */
    uint16_t *reached;      /* per row, a bit for each trial (modulo 16) that lowers its cost */
    bool rough;             /* gains come from the tile, and not from exact distances */
    double *gains, *errors; /* per chunk and trial */
    int64_t winner;
} pool;

enum {
    STRIP = 48
};

static void set_limit(pool *p, int64_t row)
{
    p->limits[row] = gj_hit_limit(&p->block, row, p->costs[row] * p->frame.unit * p->frame.unit);
    /* A row on a centre can gain nothing, and duplicates of it may be most of the data. */
    if (p->costs[row] == 0)
        p->limits[row] = -INFINITY;
}

static void load_pool(void *shared, gj_chunk chunk)
{
    pool *p = shared;
    if (!p->sketch)
        p->trials.tile->of[GJ_FLOAT32].load(&p->block, p->all_rows + chunk.begin,
                                            chunk.end - chunk.begin);
    for (int64_t row = chunk.begin; row < chunk.end; row++)
        set_limit(p, row);
}

static void sum_gains(void *shared, gj_chunk chunk)
{
    pool *p = shared;
    gj_hit *hits = p->hits + chunk.worker * STRIP * GJ_PANEL;
    GJ_ZERO(p->reached + chunk.begin, chunk.end - chunk.begin);
    const double to_squares = 1 / p->frame.unit / p->frame.unit;
    gj_tile tile = {.block = &p->block, .panels = &p->panels};
    for (; tile.begin < p->trials.count; tile.begin = tile.end) {
        tile.end = GJ_MIN(tile.begin + GJ_PANEL, p->trials.count);
        double gains[GJ_PANEL] = {0}, errors[GJ_PANEL] = {0};
        for (int64_t at = chunk.begin; at < chunk.end; at += STRIP) {
            tile.rows = p->all_rows + at;
            tile.count = GJ_MIN(STRIP, chunk.end - at);
            for (int64_t i = 0, count = p->trials.tile->hits(&tile, p->limits, hits); i < count;
                 i++) {
                int32_t row = hits[i].row, lane = hits[i].slot % GJ_PANEL;
                const double weight = gj_weight_of(p->data, row);
                const double gain =
                    p->costs[row] - (p->rough ? hits[i].value * to_squares
                                              : gj_exact_distance(&p->trials, row, hits[i].slot));
                gains[lane] += weight * GJ_MAX(gain, 0);
                /* A limit exceeds its cost by the tile's error there, which is the most for a hit.
                 */
                errors[lane] +=
                    p->rough ? 2 * weight * (p->limits[row] * to_squares - p->costs[row]) : 0;
                p->reached[row] |= (uint16_t)(1 << lane);
            }
        }
        GJ_COPY(p->gains + chunk.index * p->trials.count + tile.begin, gains,
                tile.end - tile.begin);
        GJ_COPY(p->errors + chunk.index * p->trials.count + tile.begin, errors,
                tile.end - tile.begin);
    }
}

static void apply_winner(void *shared, gj_chunk chunk)
{
    pool *p = shared;
    const unsigned bit = 1u << p->winner % GJ_PANEL;
    for (int64_t row = chunk.begin; row < chunk.end; row++)
        if (p->reached[row] & bit) {
            p->costs[row] = fmin(p->costs[row], gj_exact_distance(&p->trials, row, p->winner));
            set_limit(p, row);
        }
}

static gj_status pool_init(gj_context *ctx, pool *p, const gj_dataset *data, double *costs,
                           int64_t trials, int64_t steps)
{
    const gj_points *points = &data->points;
    const int64_t rows = points->x.rows;
    double *values;
    *p = (pool){.data = data, .costs = costs};
    GJ_TRY(gj_frame_init(ctx, &p->frame, GJ_FLOAT32, points, data->largest));
    GJ_TRY(gj_sketch_create(ctx, &p->frame, points, (double)rows * (double)steps * GJ_PANEL / 4,
                            &p->sketch));
    GJ_TRY(gj_block_init(ctx, &p->block, p->sketch ? &p->sketch->frame : &p->frame, points, rows));
    GJ_ALLOC(ctx, values, trials * points->x.cols);
    GJ_TRY(gj_centers_init(ctx, &p->trials, values, trials, points, p->sketch ? NULL : &p->frame));
    p->panels = p->trials.panels;
    if (p->sketch) {
        GJ_TRY(gj_panels_init(ctx, &p->panels, &p->sketch->frame, trials));
        GJ_TRY(gj_sketch_points(ctx, p->sketch, points, &p->block));
    }
    p->plan = gj_plan_loop(ctx, rows, gj_tile_ns(points, trials));
    GJ_TRY(gj_count_up(ctx, &p->all_rows, rows));
    GJ_ALLOC(ctx, p->limits, rows);
    GJ_ALLOC(ctx, p->reached, rows);
    GJ_ALLOC(ctx, p->hits, p->plan.workers * STRIP * GJ_PANEL);
    GJ_ALLOC(ctx, p->gains, p->plan.chunks * trials);
    GJ_ALLOC(ctx, p->errors, p->plan.chunks * trials);
    return gj_run(ctx, &p->plan, load_pool, p);
}

static double total_of(const pool *p, const double *by_chunk, int64_t trial)
{
    double total = 0;
    for (int64_t chunk = 0; chunk < p->plan.chunks; chunk++)
        total += by_chunk[chunk * p->trials.count + trial];
    return total;
}

/* Two lone rows gain exactly the same from each other, so rounding must not pick between trials.
 * Rough gains decide only where the exact ones would agree. */
static gj_status find_winner(gj_context *ctx, pool *p)
{
    for (p->rough = !p->sketch && p->frame.cols >= GJ_FEW_COLS;; p->rough = false) {
        GJ_TRY(gj_run(ctx, &p->plan, sum_gains, p));
        double most = 0;
        p->winner = 0;
        for (int64_t trial = 0; trial < p->trials.count; trial++) {
            const double gain = total_of(p, p->gains, trial);
            if (gain > most * (1 + 0x1p-30)) {
                most = gain;
                p->winner = trial;
            }
        }
        if (!p->rough)
            return GJ_OK;
        const double least = (most - total_of(p, p->errors, p->winner)) * (1 - 0x1p-20);
        bool clear = true;
        for (int64_t trial = 0; trial < p->trials.count; trial++)
            clear &= trial == p->winner ||
                     total_of(p, p->gains, trial) + total_of(p, p->errors, trial) < least;
        if (clear)
            return GJ_OK;
    }
}

typedef struct {
    const gj_dataset *data;
    int64_t k, trials;
    gj_rng *rng;
    int64_t *rows;
    int64_t chosen, counted; /* `costs` allows for the first `counted` of the chosen rows */
    double *costs;
} seeding;

/* Chooses up to row `limit`. `sources` are the pool's rows in the data, or null if it is the data.
 */
static gj_status choose_from_pool(gj_context *ctx, seeding *s, const gj_dataset *data,
                                  double *costs, const int64_t *sources, int64_t limit)
{
    pool p;
    gj_sampler sampler;
    int32_t *drawn;
    GJ_TRY(pool_init(ctx, &p, data, costs, s->trials, limit - s->chosen));
    GJ_TRY(gj_sampler_init(ctx, &sampler, costs, data->weights, data->points.x.rows));
    GJ_ALLOC(ctx, drawn, s->trials);
    const double stale_total = sources ? sampler.total / STALE_FACTOR : 0;
    while (s->chosen < limit && sampler.total > stale_total) {
        for (int64_t trial = 0; trial < s->trials; trial++) {
            drawn[trial] = (int32_t)gj_sampler_at(&sampler, gj_random_uniform(s->rng));
            gj_expand_point(&data->points, drawn[trial], gj_center(&p.trials, trial));
        }
        GJ_TRY(gj_centers_refresh(ctx, &p.trials, NULL));
        if (p.sketch)
            gj_sketch_pack(&p.block, drawn, &p.panels);
        GJ_TRY(find_winner(ctx, &p));
        s->rows[s->chosen++] = sources ? sources[drawn[p.winner]] : drawn[p.winner];
        if (s->chosen == limit)
            break;
        GJ_TRY(gj_run(ctx, &p.plan, apply_winner, &p));
        GJ_TRY(gj_sampler_update(ctx, &sampler));
        GJ_TRY(gj_progress(ctx, "seeding", s->chosen, s->k));
    }
    return GJ_OK;
}

static gj_status count_new_centers(gj_context *ctx, seeding *s)
{
    gj_mark mark = gj_here(ctx);
    const gj_points *points = &s->data->points;
    const int64_t count = s->chosen - s->counted;
    gj_centers centers;
    double *values, cost;
    GJ_ALLOC(ctx, values, count * points->x.cols);
    for (int64_t i = 0; i < count; i++)
        gj_expand_point(points, s->rows[s->counted + i], values + i * points->x.cols);
    if (s->counted == 0) {
        GJ_TRY(gj_centers_init(ctx, &centers, values, 1, points, NULL));
        GJ_TRY(gj_centers_refresh(ctx, &centers, NULL));
        GJ_TRY(gj_labelled_cost(ctx, &centers, NULL, NULL, s->costs, &cost));
    } else {
        double *distances;
        GJ_ALLOC(ctx, distances, points->x.rows);
        GJ_TRY(gj_nearest(ctx, points, values, count, NULL, NULL, distances, NULL));
        for (int64_t row = 0; row < points->x.rows; row++)
            s->costs[row] = GJ_MIN(s->costs[row], distances[row]);
    }
    s->counted = s->chosen;
    return gj_release(ctx, mark, GJ_OK);
}

static gj_status run_round(gj_context *ctx, seeding *s)
{
    const gj_dataset *data = s->data;
    const int64_t rows = data->points.x.rows;
    int64_t limit = GJ_MIN(s->k, GJ_MAX(2 * s->chosen, LEAST_POOL / POOL_PER_CENTER));
    int64_t draws = GJ_MAX(LEAST_POOL, POOL_PER_CENTER * limit);
    /* A sixteenth of the rows costs about one more pass; over a quarter takes too much memory. */
    draws = gj_clamp(rows / 16, draws, 4 * draws);
    draws = GJ_MIN(draws, gj_clamp(rows / 4, LEAST_POOL, INT32_MAX));
    limit = GJ_MIN(limit, s->chosen + draws / 16);
    GJ_TRY(count_new_centers(ctx, s));
    if (rows <= 2 * LEAST_POOL)
        return choose_from_pool(ctx, s, data, s->costs, NULL, s->k);

    gj_sampler sampler;
    gj_dataset sample;
    int64_t *sources;
    double *weights, *costs;
    GJ_TRY(gj_sampler_init(ctx, &sampler, s->costs, data->weights, data->points.x.rows));
    if (sampler.total == 0)
        return GJ_OK;
    GJ_ALLOC(ctx, sources, draws);
    GJ_ALLOC(ctx, weights, draws);
    GJ_ALLOC(ctx, costs, draws);
    int64_t count = gj_sampler_thin(&sampler, s->rng, draws, sources, weights);
    for (int64_t i = 0; i < count; i++)
        costs[i] = s->costs[sources[i]];
    GJ_TRY(gj_dataset_subset(ctx, data, sources, weights, count, &sample));
    return choose_from_pool(ctx, s, &sample, costs, sources, limit);
}

gj_status gj_seed_plusplus(gj_context *ctx, const gj_dataset *data, int64_t k, int64_t trials,
                           gj_rng *rng, int64_t *rows)
{
    gj_mark mark = gj_here(ctx);
    const int64_t n = data->points.x.rows;
    seeding s = {data, k, trials ? trials : 2 + (int64_t)log((double)k), rng, rows, 1, 0, NULL};
    GJ_TRY(gj_draw_distinct(ctx, rng, data->weights, n, rows, 0, 1));
    GJ_ALLOC(ctx, s.costs, n);
    while (s.chosen < k && s.chosen > s.counted) {
        gj_mark round = gj_here(ctx);
        GJ_TRY(gj_release(ctx, round, run_round(ctx, &s)));
    }
    /* Every row that has weight now lies on a centre. */
    if (s.chosen < k)
        GJ_TRY(gj_draw_distinct(ctx, rng, data->weights, n, rows, s.chosen, k));
    return gj_release(ctx, mark, GJ_OK);
}
