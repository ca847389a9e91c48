/* Ordering centres so that each run of slots holds centres that lie close together. */
#ifndef GJ_CENTROID_GROUPS_H
#define GJ_CENTROID_GROUPS_H

#include "base/context.h"

/* Writes a permutation of the centres whose runs of `group_size` are compact. */
gj_status gj_group_centers(gj_context *ctx, const double *centers, int64_t count, int64_t cols,
                           int64_t group_size, int32_t *order);

#endif
