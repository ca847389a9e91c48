#include "outlier/population.h"

#include "base/matrix.h"

gj_status gj_population_init(gj_context *ctx, gj_population *all, const double *weights,
                             int64_t rows)
{
    *all = (gj_population){.size = rows};
    double lightest, heaviest;
    GJ_TRY(gj_check_fit_weights(ctx, weights, rows, &lightest, &heaviest));
    if (!weights)
        return GJ_OK;
    GJ_TRY(gj_sampler_init(ctx, &all->sampler, NULL, weights, rows));
    GJ_REQUIRE(ctx, isfinite(all->sampler.total), "the sum of sample_weight overflows");
    bool whole = all->sampler.total < 0x1p48;
    for (int64_t i = 0; i < rows; i++) {
        whole &= weights[i] == floor(weights[i]);
        all->size -= weights[i] == 0;
    }
    all->size = whole ? (int64_t)all->sampler.total : all->size;
    return GJ_OK;
}
