#include "base/sort.h"

#include "base/parallel.h"
#include "base/random.h"

/* Pivots are drawn at random, so that no order of the input is slow. The partitions are Lomuto's
 * without its branch, which the processor could not predict. */

static gj_keyed *median_of_three(gj_keyed *items, int64_t count, gj_rng *rng)
{
    gj_keyed *a = items + gj_random_below(rng, count), *b = items + count / 2;
    gj_keyed *c = items + gj_random_below(rng, count);
    const bool ab = gj_precedes(*a, *b);
    return ab == gj_precedes(*b, *c) ? b : ab == gj_precedes(*a, *c) ? c : a;
}

/* `watch` may be null. */
static void quicksort(gj_keyed *items, int64_t count, gj_watch *watch)
{
    for (gj_rng rng = {(uint64_t)count}; count > 12;) {
        if (count > 4096 && watch && gj_gives_up(watch, 64 * count))
            return;
        gj_keyed *chosen = median_of_three(items, count, &rng);
        const gj_keyed pivot = *chosen;
        int64_t less = 0;
        *chosen = items[count - 1];
        for (int64_t i = 0; i < count - 1; i++) {
            const gj_keyed item = items[i];
            items[i] = items[less];
            items[less] = item;
            less += gj_precedes(item, pivot);
        }
        items[count - 1] = items[less];
        items[less] = pivot;
        if (less < count / 2) {
            quicksort(items, less, watch);
            items += less + 1;
            count -= less + 1;
        } else {
            quicksort(items + less + 1, count - less - 1, watch);
            count = less;
        }
    }
    gj_insertion_sort(items, count);
}

void gj_sort_keyed(gj_keyed *items, int64_t count)
{
    quicksort(items, count, NULL);
}

gj_status gj_sort_polling(gj_context *ctx, gj_keyed *items, int64_t count)
{
    quicksort(items, count, &(gj_watch){ctx, 0});
    return ctx->stop;
}

typedef struct {
    gj_context *ctx;
    gj_keyed *items, *spread;
    int64_t *ends;
} bucket_job;

/* A bucket of equal keys is, and may hold most of the items. */
static bool is_in_order(const gj_keyed *items, int64_t count)
{
    for (int64_t i = 1; i < count; i++)
        if (gj_precedes(items[i], items[i - 1]))
            return false;
    return true;
}

static void sort_buckets(void *shared, gj_chunk chunk)
{
    const bucket_job *job = shared;
    const int64_t first = chunk.begin ? job->ends[chunk.begin - 1] : 0;
    for (int64_t bucket = chunk.begin, begin = first; bucket < chunk.end;
         begin = job->ends[bucket++]) {
        const int64_t count = job->ends[bucket] - begin;
        if (count < 64 || !is_in_order(job->spread + begin, count))
            quicksort(job->spread + begin, count, &(gj_watch){job->ctx, 0});
    }
    GJ_COPY(job->items + first, job->spread + first, job->ends[chunk.end - 1] - first);
}

static int64_t bits_of(double key)
{
    int64_t bits;
    memcpy(&bits, &key, sizeof bits);
    return bits & INT64_MAX;
}

/* Buckets are even in the keys' bits, so on a logarithmic scale. */
gj_status gj_sort_many(gj_context *ctx, gj_keyed *items, int64_t count)
{
    if (count < 1024) {
        gj_sort_keyed(items, count);
        return GJ_OK;
    }
    gj_mark mark = gj_here(ctx);
    int64_t low = INT64_MAX, high = 0;
    for (int64_t i = 0; i < count; i++) {
        low = GJ_MIN(low, items[i].key > 0 ? bits_of(items[i].key) : INT64_MAX);
        high = GJ_MAX(high, bits_of(items[i].key));
    }
    low = GJ_MIN(low, high);
    int shift = 0;
    while ((high - low) >> shift > GJ_MIN(count, 1 << 17))
        shift++;
    const int64_t buckets = ((high - low) >> shift) + 1;
    bucket_job job = {ctx, .items = items};
    GJ_ALLOC(ctx, job.spread, count);
    GJ_ALLOC_ZEROS(ctx, job.ends, buckets + 1);
    for (int64_t i = 0; i < count; i++)
        job.ends[(GJ_MAX(bits_of(items[i].key) - low, 0) >> shift) + 1]++;
    GJ_TRY(gj_poll(ctx));
    for (int64_t bucket = 0; bucket < buckets; bucket++)
        job.ends[bucket + 1] += job.ends[bucket];
    for (int64_t i = 0; i < count; i++) {
        job.spread[job.ends[GJ_MAX(bits_of(items[i].key) - low, 0) >> shift]++] = items[i];
        GJ_POLL_AT(ctx, i);
    }
    gj_plan plan = gj_plan_loop(ctx, buckets, 15.0 * (double)count / (double)buckets);
    return gj_release(ctx, mark, gj_run(ctx, &plan, sort_buckets, &job));
}

static int64_t move_forward_below(double *values, int64_t count, double bound)
{
    int64_t less = 0;
    for (int64_t i = 0; i < count; i++) {
        const double value = values[i];
        values[i] = values[less];
        values[less] = value;
        less += value < bound;
    }
    return less;
}

double gj_select(double *values, int64_t count, int64_t rank)
{
    for (gj_rng rng = {(uint64_t)count};;) {
        const double pivot = values[gj_random_below(&rng, count)];
        int64_t passed = move_forward_below(values, count, pivot);
        if (rank < passed) {
            count = passed;
            continue;
        }
        /* A pivot that nothing is below takes its equals out of the way. */
        if (!passed &&
            (passed = move_forward_below(values, count, nextafter(pivot, INFINITY))) > rank)
            return pivot;
        if (!passed)
            return pivot;
        values += passed;
        count -= passed;
        rank -= passed;
    }
}
