/* Each cluster's weighted sum of rows, in twice double precision.
 *
 * Rows can join and leave without the sums drifting, so an iteration pays only for the rows that
 * moved, and neither an offset nor an outlier that passed through leaves a trace. */
#ifndef GJ_CENTROID_SUMS_H
#define GJ_CENTROID_SUMS_H

#include "cluster/centroid/kernels.h"
#include "distance/dataset.h"

typedef struct {
    int64_t clusters, cols;
    /* Clusters are summed by different threads, so each has cache lines of its own. */
    double *high, *low;
    struct {
        _Alignas(64) int64_t members; /* rows that have weight */
    } *of;
    bool *changed; /* set when a row joins or leaves; the caller clears it */
} gj_sums;

typedef struct {
    int32_t offset, from;
} gj_move;

/* The rows whose labels changed, by blocks: block b lists counts[b], from list[b * block_rows]. */
typedef struct {
    int64_t block_rows, total;
    int32_t *counts;
    gj_move *list;
} gj_moves;

gj_status gj_sums_init(gj_context *ctx, gj_sums *sums, int64_t clusters, int64_t cols);
void gj_sums_clear(gj_sums *sums);

/* Adds every row to the cluster of its label or, given `moves`, transfers just those rows. */
gj_status gj_sums_add(gj_context *ctx, gj_sums *sums, const gj_dataset *data, const int32_t *labels,
                      const gj_moves *moves);

static inline double gj_sums_weight(const gj_sums *sums, int64_t cluster)
{
    int64_t at = cluster * gj_sums_stride(sums->cols) + sums->cols;
    return sums->of[cluster].members ? sums->high[at] + sums->low[at] : 0;
}

/* Moves the centre of each changed cluster to its mean, or to its mean direction, and writes every
 * centre's squared move. A cluster that has neither keeps its centre. */
gj_status gj_sums_to_centers(gj_context *ctx, const gj_sums *sums, bool directions, double *centers,
                             double *squared_moves);

/* The mean variance of the columns, from sums that hold all of a surveyed dataset. */
gj_status gj_sums_variance(gj_context *ctx, const gj_sums *sums, const gj_dataset *data,
                           double *variance);

#endif
