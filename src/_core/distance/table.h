/* All distances from rows to centres, accurate to near the rounding of the output type. */
#ifndef GJ_DISTANCE_TABLE_H
#define GJ_DISTANCE_TABLE_H

#include "distance/centers.h"

typedef enum {
    GJ_DISTANCE,
    GJ_SQUARED,
    GJ_HALF_SQUARED /* one minus the cosine, for unit vectors */
} gj_table_kind;

/* Writes points->x.rows by `count` values of the points' type, and refuses bad values. */
gj_status gj_distance_table(gj_context *ctx, const gj_points *points, double *centers,
                            int64_t count, gj_table_kind kind, void *out);

#endif
