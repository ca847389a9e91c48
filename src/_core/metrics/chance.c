/* The mutual information that two partitions have by chance. */
#include <gunjip/metrics.h>

#include "base/parallel.h"
#include "base/sort.h"

/* Beyond terms this far below the largest, a hypergeometric tail adds less than rounding. */
#define NEGLIGIBLE 0x1p-64

typedef struct {
    gj_keyed *sizes; /* each distinct size, with how many clusters have it as the index */
    int64_t count, total;
} size_list;

typedef struct {
    size_list rows, columns;
    double *sums;
} chance_job;

static gj_status list_sizes(gj_context *ctx, const int64_t *sizes, int64_t count, size_list *list)
{
    GJ_REQUIRE(ctx, sizes && count >= 1, "a list of sizes is null or empty");
    *list = (size_list){0};
    GJ_ALLOC(ctx, list->sizes, count);
    for (int64_t i = 0; i < count; i++) {
        GJ_REQUIRE(ctx, sizes[i] >= 1 && sizes[i] <= INT32_MAX - list->total,
                   "sizes must be positive and add up to less than 2^31");
        list->total += sizes[i];
        list->sizes[i] = (gj_keyed){(double)sizes[i], i};
    }
    GJ_TRY(gj_sort_many(ctx, list->sizes, count));
    for (int64_t i = 0; i < count; i++) {
        if (!list->count || list->sizes[i].key != list->sizes[list->count - 1].key)
            list->sizes[list->count++] = (gj_keyed){list->sizes[i].key, 0};
        list->sizes[list->count - 1].index++;
    }
    return GJ_OK;
}

/* The mean of m log(n m / (a b)) over the overlap m of random subsets of a and b among n. Weights
 * follow from the mode's by their ratios, so no factorial is needed. */
static double expected_term(double n, double a, double b)
{
    const double mode = floor((a + 1) * (b + 1) / (n + 2)), per_mean = n / (a * b);
    const double rest = n - a - b, start = fmin(fmax(mode, -rest), fmin(a, b));
    double mass = 0, sum = 0;
    for (double m = start, weight = 1; weight > NEGLIGIBLE; m++) {
        mass += weight;
        sum += m > 0 ? weight * m * log(m * per_mean) : 0;
        weight *= (a - m) * (b - m) / ((m + 1) * (rest + m + 1));
    }
    for (double m = start, weight = 1; weight > NEGLIGIBLE; m--) {
        weight *= m * (rest + m) / ((a - m + 1) * (b - m + 1));
        mass += weight;
        sum += m > 1 ? weight * (m - 1) * log((m - 1) * per_mean) : 0;
    }
    return sum / mass;
}

static void sum_rows(void *shared, gj_chunk chunk)
{
    const chance_job *job = shared;
    const gj_keyed *columns = job->columns.sizes;
    for (int64_t i = chunk.begin; i < chunk.end; i++) {
        double sum = 0;
        for (int64_t j = 0; j < job->columns.count; j++)
            sum += (double)columns[j].index *
                   expected_term((double)job->rows.total, job->rows.sizes[i].key, columns[j].key);
        job->sums[i] = (double)job->rows.sizes[i].index * sum;
    }
}

static gj_status expect(gj_context *ctx, const int64_t *sizes, int64_t count,
                        const int64_t *other_sizes, int64_t other_count, double *expected)
{
    GJ_REQUIRE(ctx, expected, "the output is null");
    chance_job job;
    GJ_TRY(list_sizes(ctx, sizes, count, &job.rows));
    GJ_TRY(list_sizes(ctx, other_sizes, other_count, &job.columns));
    GJ_REQUIRE(ctx, job.rows.total == job.columns.total,
               "the partitions hold %" PRId64 " and %" PRId64 " items", job.rows.total,
               job.columns.total);
    GJ_ALLOC(ctx, job.sums, job.rows.count);
    gj_plan plan = gj_plan_loop(ctx, job.rows.count, 300 * (double)job.columns.count);
    GJ_TRY(gj_run(ctx, &plan, sum_rows, &job));
    *expected = gj_sum(job.sums, job.rows.count) / (double)job.rows.total;
    return GJ_OK;
}

gj_status gj_expected_mutual_information(gj_context *ctx, const int64_t *sizes, int64_t count,
                                         const int64_t *other_sizes, int64_t other_count,
                                         double *expected)
{
    return GJ_PUBLIC_CALL(ctx, expect(ctx, sizes, count, other_sizes, other_count, expected));
}
