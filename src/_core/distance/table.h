/* All distances from rows to centres, accurate to near the rounding of the output type. */
#ifndef GJ_DISTANCE_TABLE_H
#define GJ_DISTANCE_TABLE_H

#include "distance/centers.h"

typedef enum {
    GJ_DISTANCE,
    GJ_SQUARED,
    GJ_HALF_SQUARED /* one minus the cosine, for unit vectors */
} gj_table_kind;

typedef struct {
    gj_table_kind kind;
    gj_type type;
    void *out;
    bool upper; /* nothing below the diagonal is needed */
} gj_table;

/* Writes points->x.rows by `count` values, and refuses bad ones among the points. */
gj_status gj_distance_table(gj_context *ctx, const gj_points *points, double *centers,
                            int64_t count, const gj_table *table);

#endif
