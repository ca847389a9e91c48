/* Sums of a kernel over an index's weighted sites, for one batch of queries. */
#ifndef GJ_NEIGHBORS_SUMS_H
#define GJ_NEIGHBORS_SUMS_H

#include <gunjip/density.h>

#include "neighbors/search.h"

typedef struct {
    gj_kernel kernel;
    double bandwidth;
    double reach;  /* the reduced distance at which a bounded kernel ends */
    double beyond; /* only sites at a greater one count; negative for all */
    double rtol;
    double log_atol; /* on the weighted sum */
    /* For first moments: each site's row, and under the tophat each node's weighted sum of them. */
    const double *rows, *node_moments;
} gj_sum_options;

/* An unbounded kernel is summed relative to its value at the nearest site, so that it cannot
 * vanish. */
typedef struct {
    const gj_sum_options *options;
    double offsets[GJ_BATCH]; /* minus the log of that value */
    double totals[GJ_BATCH];
    double allowances[GJ_BATCH];
    double *moments; /* GJ_BATCH for each column */
} gj_batch_sums;

typedef struct {
    /* `nearest` is each lane's least reduced distance, which only an unbounded kernel needs. */
    void (*add_up)(gj_walk *walk, gj_batch_sums *sums, const double *nearest);
} gj_sum_kernels;
GJ_DISPATCH(gj_sum_kernels)

static inline bool gj_is_bounded(gj_kernel kernel)
{
    return kernel >= GJ_KERNEL_TOPHAT;
}

/* Calls `take` with the sums of each batch of the search, whose queries must not be its sites. */
gj_status gj_sum_kernel(gj_context *ctx, gj_search *search, const gj_sum_options *options,
                        void (*take)(const gj_walk *walk, const gj_batch_sums *sums, void *job),
                        void *job);

/* gj_index_set_weights(), for an index from gj_index_init() as well. */
gj_status gj_weigh_index(gj_context *ctx, gj_index *index, const double *weights);

#endif
