/* Random numbers (SplitMix64; Steele, Lea and Flood, 2014) and draws in proportion to a mass. */
#ifndef GJ_BASE_RANDOM_H
#define GJ_BASE_RANDOM_H

#include "base/context.h"

typedef struct {
    uint64_t counter;
} gj_rng;

static inline uint64_t gj_random_bits(gj_rng *rng)
{
    uint64_t z = rng->counter += 0x9e3779b97f4a7c15u;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9u;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebu;
    return z ^ (z >> 31);
}

/* One of a seed's independent streams. */
static inline gj_rng gj_rng_stream(uint64_t seed, uint64_t stream)
{
    gj_rng mixer = {seed};
    mixer.counter = gj_random_bits(&mixer) ^ stream;
    return (gj_rng){gj_random_bits(&mixer)};
}

/* In [0, 1). */
static inline double gj_random_uniform(gj_rng *rng)
{
    return (double)(int64_t)(gj_random_bits(rng) >> 11) * 0x1p-53;
}

/* In [0, n). */
static inline int64_t gj_random_below(gj_rng *rng, int64_t n)
{
    return (int64_t)(gj_random_uniform(rng) * (double)n);
}

/* Two standard normals, by Marsaglia's polar method. */
static inline void gj_random_normals(gj_rng *rng, double pair[2])
{
    double squared;
    do {
        pair[0] = 2 * gj_random_uniform(rng) - 1;
        pair[1] = 2 * gj_random_uniform(rng) - 1;
        squared = pair[0] * pair[0] + pair[1] * pair[1];
    } while (squared >= 1 || squared == 0);
    const double factor = sqrt(-2 * log(squared) / squared);
    pair[0] *= factor;
    pair[1] *= factor;
}

/* Draws index i in proportion to mass[i] * weights[i]; a null array counts as ones. */
typedef struct {
    const double *mass, *weights;
    int64_t count;
    double *cumulative; /* the total before each run of indices */
    double total;
} gj_sampler;

/* Borrows both arrays, and updates. */
gj_status gj_sampler_init(gj_context *ctx, gj_sampler *sampler, const double *mass,
                          const double *weights, int64_t count);

/* To be called after the arrays change. */
gj_status gj_sampler_update(gj_context *ctx, gj_sampler *sampler);

/* The index at `fraction`, in [0, 1), of the total, which must be positive. Never one of no mass.
 */
int64_t gj_sampler_at(const gj_sampler *sampler, double fraction);

/* An importance sample from `draws` stratified draws, of a sampler that has a mass. Sums over
 * `rows` under `weights` estimate sums over all indices under the sampler's weights, without bias.
 * Rows are distinct and rising; returns how many there are. */
int64_t gj_sampler_thin(const gj_sampler *sampler, gj_rng *rng, int64_t draws, int64_t *rows,
                        double *weights);

/* Extends rows[0..have) to `want` distinct indices below `count`, drawing in proportion to
 * `weights` (null for equal) while any weight is left, and evenly after that. */
gj_status gj_draw_distinct(gj_context *ctx, gj_rng *rng, const double *weights, int64_t count,
                           int64_t *rows, int64_t have, int64_t want);

#endif
