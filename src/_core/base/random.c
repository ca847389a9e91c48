#include "base/random.h"

#include "base/parallel.h"

enum {
    RUN = 32
};

static double weight_of(const gj_sampler *sampler, int64_t i)
{
    return sampler->weights ? sampler->weights[i] : 1;
}

static double share_of(const gj_sampler *sampler, int64_t i)
{
    return (sampler->mass ? sampler->mass[i] : 1) * weight_of(sampler, i);
}

static void sum_runs(void *job, gj_chunk chunk)
{
    const gj_sampler sampler = *(gj_sampler *)job;
    for (int64_t run = chunk.begin; run < chunk.end; run++) {
        double sum = 0;
        for (int64_t i = run * RUN, end = GJ_MIN(i + RUN, sampler.count); i < end; i++)
            sum += share_of(&sampler, i);
        sampler.cumulative[run + 1] = sum;
    }
}

gj_status gj_sampler_update(gj_context *ctx, gj_sampler *sampler)
{
    if (!sampler->cumulative)
        return GJ_OK;
    int64_t runs = gj_ceil_div(sampler->count, RUN);
    gj_plan plan = gj_plan_loop(ctx, runs, 0.5 * RUN);
    GJ_TRY(gj_run(ctx, &plan, sum_runs, sampler));
    sampler->cumulative[0] = 0;
    for (int64_t run = 0; run < runs; run++)
        sampler->cumulative[run + 1] += sampler->cumulative[run];
    sampler->total = sampler->cumulative[runs];
    return GJ_OK;
}

gj_status gj_sampler_init(gj_context *ctx, gj_sampler *sampler, const double *mass,
                          const double *weights, int64_t count)
{
    *sampler = (gj_sampler){mass, weights, count, NULL, (double)count};
    if (mass || weights)
        GJ_ALLOC(ctx, sampler->cumulative, count / RUN + 2);
    return gj_sampler_update(ctx, sampler);
}

int64_t gj_sampler_at(const gj_sampler *sampler, double fraction)
{
    double target = fraction * sampler->total;
    if (target >= sampler->total)
        target = nextafter(sampler->total, 0);
    if (!sampler->cumulative)
        return (int64_t)target;
    int64_t run = 0;
    for (int64_t span = gj_ceil_div(sampler->count, RUN); span > 1; span -= span / 2)
        run += sampler->cumulative[run + span / 2] <= target ? span / 2 : 0;
    target -= sampler->cumulative[run];
    int64_t found = run * RUN;
    for (int64_t i = found, end = GJ_MIN(i + RUN, sampler->count); i < end && target >= 0; i++) {
        double share = share_of(sampler, i);
        found = share > 0 ? i : found;
        target -= share;
    }
    return found;
}

int64_t gj_sampler_thin(const gj_sampler *sampler, gj_rng *rng, int64_t draws, int64_t *rows,
                        double *weights)
{
    const double stratum = sampler->total / (double)draws, *cumulative = sampler->cumulative;
    int64_t count = 0, run = 0, next = 0, i = 0;
    double passed = 0; /* the shares before `next` */
    for (int64_t draw = 0; draw < draws; draw++) {
        double target =
            fmin(((double)draw + gj_random_uniform(rng)) * stratum, sampler->total * (1 - 0x1p-52));
        while (cumulative[run + 1] <= target && cumulative[run + 1] < sampler->total) {
            passed = cumulative[++run];
            next = run * RUN;
        }
        for (int64_t end = GJ_MIN((run + 1) * RUN, sampler->count); passed <= target && next < end;
             next++) {
            double share = share_of(sampler, next);
            i = share > 0 ? next : i;
            passed += share;
        }
        if (count == 0 || rows[count - 1] != i) {
            rows[count] = i;
            weights[count++] = 0;
        }
        double expected_draws = (double)draws * (share_of(sampler, i) / sampler->total);
        weights[count - 1] += weight_of(sampler, i) / expected_draws;
    }
    return count;
}

gj_status gj_draw_distinct(gj_context *ctx, gj_rng *rng, const double *weights, int64_t count,
                           int64_t *rows, int64_t have, int64_t want)
{
    gj_mark mark = gj_here(ctx);
    bool *taken;
    double *left = NULL;
    gj_sampler sampler;
    GJ_ALLOC_ZEROS(ctx, taken, count);
    GJ_TRY(gj_sampler_init(ctx, &sampler, NULL, weights, count));
    for (int64_t i = 0; i < have; i++)
        taken[rows[i]] = true;

    for (int misses = 0; have < want;) {
        if (misses < 32 && sampler.total > 0) {
            int64_t row = gj_sampler_at(&sampler, gj_random_uniform(rng));
            misses = taken[row] ? misses + 1 : 0;
            if (!taken[row])
                taken[rows[have++] = row] = true;
            continue;
        }
        /* Taken rows hold most of the weight: leave them out, rather than reject for ever. */
        if (sampler.total == 0)
            weights = NULL;
        bool first_time = !left;
        if (first_time)
            GJ_ALLOC(ctx, left, count);
        for (int64_t i = 0; i < count; i++)
            left[i] = taken[i] ? 0 : weights ? weights[i] : 1;
        GJ_TRY(first_time ? gj_sampler_init(ctx, &sampler, left, NULL, count)
                          : gj_sampler_update(ctx, &sampler));
        misses = 0;
    }
    return gj_release(ctx, mark, GJ_OK);
}
