#include "outlier/offset.h"

#include "base/sort.h"
#include "outlier/population.h"

double gj_quantile(double *scores, int64_t count, double share)
{
    const double position = share * (double)(count - 1);
    const int64_t rank = (int64_t)position;
    const double low = gj_select(scores, count, rank);
    double high = INFINITY;
    for (int64_t i = rank + 1; i < count; i++)
        high = GJ_MIN(high, scores[i]);
    if ((double)rank == position || !isfinite(low))
        return low;
    return low + (high - low) * (position - (double)rank);
}

typedef struct {
    gj_population all;
    int64_t count;
    double *values;  /* without weights */
    gj_keyed *order; /* with them: the scores that have any, sorted */
} score_set;

/* With the members lined up by score, the mean over one member's width from `position` on. Whole
 * weights make that the interpolation between two ranks. */
static double quantile_of(const score_set *set, double share)
{
    if (set->values)
        return gj_quantile(set->values, set->count, share);
    const double position = share * (double)(set->all.size - 1);
    double passed = 0, mean = set->order[0].key;
    for (int64_t i = 1; i < set->count; i++) {
        const gj_keyed last = set->order[i - 1], next = set->order[i];
        passed += gj_members_in(&set->all, last.index);
        if (passed <= position)
            mean = next.key;
        else if (passed - 1 < position && isfinite(mean))
            mean += (next.key - last.key) * (position - (passed - 1));
        else
            break;
    }
    return mean;
}

static double offset_of(const score_set *set, double contamination)
{
    if (contamination > 0)
        return quantile_of(set, contamination);
    const double low = quantile_of(set, 0.25), high = quantile_of(set, 0.75);
    return isfinite(low) ? low - 2.5 * (high - low) : low;
}

gj_status gj_check_contamination(gj_context *ctx, double contamination)
{
    GJ_REQUIRE(ctx, contamination >= 0 && contamination <= 0.5,
               "contamination must be from 0 to 0.5, not %g", contamination);
    return GJ_OK;
}

static gj_status score_offset(gj_context *ctx, const double *scores, const double *weights,
                              int64_t count, double contamination, double *offset)
{
    GJ_REQUIRE(ctx, scores && offset && count > 0, "there are no scores, or the output is null");
    GJ_TRY(gj_check_contamination(ctx, contamination));
    score_set set = {0};
    GJ_TRY(gj_population_init(ctx, &set.all, weights, count));
    if (weights)
        GJ_ALLOC(ctx, set.order, count);
    else
        GJ_ALLOC(ctx, set.values, count);
    for (int64_t i = 0; i < count; i++) {
        GJ_REQUIRE(ctx, scores[i] < INFINITY, "score %" PRId64 " is %g", i, scores[i]);
        if (!weights)
            set.values[set.count++] = scores[i];
        else if (weights[i] > 0)
            set.order[set.count++] = (gj_keyed){scores[i], i};
    }
    if (weights)
        gj_sort_keyed(set.order, set.count);
    *offset = offset_of(&set, contamination);
    return GJ_OK;
}

gj_status gj_score_offset(gj_context *ctx, const double *scores, const double *weights,
                          int64_t count, double contamination, double *offset)
{
    return GJ_PUBLIC_CALL(ctx, score_offset(ctx, scores, weights, count, contamination, offset));
}
