/* Labelled items in the order of their clusters, and what the scores measure of them. */
#ifndef GJ_METRICS_MEMBERS_H
#define GJ_METRICS_MEMBERS_H

#include "distance/batch.h"

/* Cluster c holds the positions from starts[c] to starts[c + 1], its items in rising order. */
typedef struct {
    int64_t clusters, count;
    int32_t *starts;
    int32_t *items, *labels; /* by position */
} gj_members;

/* Refuses labels out of range and empty clusters. With `noise`, negative labels are left out. */
gj_status gj_members_init(gj_context *ctx, gj_members *members, const int32_t *labels,
                          int64_t count, int64_t clusters, bool noise);

static inline int32_t gj_size_of(const gj_members *members, int64_t cluster)
{
    return members->starts[cluster + 1] - members->starts[cluster];
}

/* The means of checked labels, and each point's squared distance to its own. */
gj_status gj_means_of(gj_context *ctx, const gj_points *points, const int32_t *labels,
                      int64_t clusters, double *means, double *squares);

/* One batch for each worker, of the space against itself. */
gj_status gj_batches_init(gj_context *ctx, gj_batch **batches, int workers, const gj_space *space);

#endif
