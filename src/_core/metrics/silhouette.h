/* What the ways to silhouettes share. */
#ifndef GJ_METRICS_SILHOUETTE_H
#define GJ_METRICS_SILHOUETTE_H

#include "metrics/members.h"

/* An item's summed distance to its own cluster, and its least mean distance to another. */
typedef struct {
    double own, nearest;
} gj_tally;

static inline void gj_tally_cluster(gj_tally *tally, const gj_members *members, int32_t label,
                                    int32_t cluster, double sum)
{
    if (cluster == label)
        tally->own = sum;
    else
        tally->nearest = GJ_MIN(tally->nearest, sum / gj_size_of(members, cluster));
}

/* Completes `tallies`, which are by item, from the distances of all pairs. */
gj_status gj_tally_pairs(gj_context *ctx, const gj_space *space, const gj_members *members,
                         gj_tally *tallies);

#endif
