/* Weighted rows as `size` equal members. If the weights are whole, a row of weight 2 is two
 * members. Otherwise the weights are relative, and there are as many members as rows that have
 * any. */
#ifndef GJ_OUTLIER_POPULATION_H
#define GJ_OUTLIER_POPULATION_H

#include "base/random.h"

typedef struct {
    int64_t size;
    gj_sampler sampler; /* unused without weights */
} gj_population;

/* Checks and borrows the weights, which may be null. */
gj_status gj_population_init(gj_context *ctx, gj_population *all, const double *weights,
                             int64_t rows);

static inline int64_t gj_row_of_member(const gj_population *all, int64_t member)
{
    return all->sampler.weights
               ? gj_sampler_at(&all->sampler, ((double)member + 0.5) / (double)all->size)
               : member;
}

/* Where the i-th of `count` even runs of members begins. */
static inline int64_t gj_run_start(const gj_population *all, int64_t i, int64_t count)
{
    return i * (all->size / count) + i * (all->size % count) / count;
}

/* How many members a row amounts to. */
static inline double gj_members_in(const gj_population *all, int64_t row)
{
    const gj_sampler *sampler = &all->sampler;
    if (!sampler->weights)
        return 1;
    return sampler->total == (double)all->size
               ? sampler->weights[row]
               : sampler->weights[row] / sampler->total * (double)all->size;
}

#endif
