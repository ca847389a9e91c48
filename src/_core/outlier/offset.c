#include "outlier/offset.h"

#include "base/sort.h"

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

static double offset_of(double *scores, int64_t count, double contamination)
{
    if (contamination > 0)
        return gj_quantile(scores, count, contamination);
    const double low = gj_quantile(scores, count, 0.25), high = gj_quantile(scores, count, 0.75);
    return isfinite(low) ? low - 2.5 * (high - low) : low;
}

gj_status gj_check_contamination(gj_context *ctx, double contamination)
{
    GJ_REQUIRE(ctx, contamination >= 0 && contamination <= 0.5,
               "contamination must be from 0 to 0.5, not %g", contamination);
    return GJ_OK;
}

static gj_status score_offset(gj_context *ctx, const double *scores, int64_t count,
                              double contamination, double *offset)
{
    GJ_REQUIRE(ctx, scores && offset && count > 0, "there are no scores, or the output is null");
    GJ_TRY(gj_check_contamination(ctx, contamination));
    double *copy;
    GJ_ALLOC(ctx, copy, count);
    for (int64_t i = 0; i < count; i++) {
        GJ_REQUIRE(ctx, scores[i] < INFINITY, "score %" PRId64 " is %g", i, scores[i]);
        copy[i] = scores[i];
    }
    *offset = offset_of(copy, count, contamination);
    return GJ_OK;
}

gj_status gj_score_offset(gj_context *ctx, const double *scores, int64_t count,
                          double contamination, double *offset)
{
    return GJ_PUBLIC_CALL(ctx, score_offset(ctx, scores, count, contamination, offset));
}
