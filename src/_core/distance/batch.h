/* Up to GJ_BATCH items of one space, laid out to be measured against the items of another. This is
 * the one way to compute distances that works for every metric but GJ_PRECOMPUTED. */
#ifndef GJ_DISTANCE_BATCH_H
#define GJ_DISTANCE_BATCH_H

#include "distance/space.h"

enum {
    GJ_BATCH_TARGETS = 16 /* most targets in one call */
};

typedef struct {
    gj_context *ctx;
    const gj_distance_kernels *kernels;
    const gj_space *own, *other;
    bool other_first; /* the order of a custom metric's arguments */
    int count;
    int32_t items[GJ_BATCH];
    double *packets, *scratch;
    double lengths[GJ_BATCH];
    uint64_t *bits;
    gj_sparse_lanes sparse;
    gj_text_lanes text[GJ_BATCH / GJ_TEXT_LANES];
    gj_series_lanes series[GJ_BATCH / GJ_PACKET];
    gj_watch watch;
} gj_batch;

gj_status gj_batch_init(gj_context *ctx, gj_batch *batch, const gj_space *own,
                        const gj_space *other);

void gj_batch_load(gj_batch *batch, const int32_t *items, int count);

/* Writes reduced distances to out[target * GJ_BATCH + lane], for at least the lanes in `wanted`.
 * Slow metrics poll, and once ctx->stop is set they may write zeros. */
void gj_batch_measure(gj_batch *batch, uint64_t wanted, const int32_t *targets, int count,
                      double *out);

/* The same within one space, but the metric's own distances, dense given ones too. Lanes past
 * the batch's count are zero. */
void gj_batch_distances(gj_batch *batch, const int32_t *targets, int count, double *out);

static inline uint64_t gj_first_lanes(int64_t count)
{
    return count < 64 ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
}

/* Workers for a loop over batches: a custom metric allows only the calling thread. */
static inline gj_plan gj_plan_for_space(gj_context *ctx, const gj_space *space, int64_t items,
                                        int64_t grain, double item_ns)
{
    gj_plan plan = gj_plan_chunks(ctx, items, grain, item_ns);
    plan.workers = space->family == GJ_OPAQUE ? 1 : plan.workers;
    return plan;
}

#endif
