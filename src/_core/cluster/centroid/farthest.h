/* The rows that empty clusters take. */
#ifndef GJ_CENTROID_FARTHEST_H
#define GJ_CENTROID_FARTHEST_H

#include "base/sort.h"
#include "cluster/centroid/sums.h"

typedef struct {
    int64_t count;
    gj_keyed *rows; /* by falling distance; those all differ, so no two rows are duplicates */
    double *values;
    int32_t *takers;
} gj_farthest;

/* Chooses a far row for each of the `empty` clusters of `sums`, as long as there are any. */
gj_status gj_choose_farthest(gj_context *ctx, const gj_dataset *data, const double *distances,
                             const gj_sums *sums, int64_t empty, gj_farthest *farthest);

/* The chosen row that lies at this distance, or -1. */
int64_t gj_farthest_at(const gj_farthest *farthest, double distance);

#endif
