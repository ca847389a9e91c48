/* The vector code of the hierarchies. */
#ifndef GJ_HIERARCHY_KERNELS_H
#define GJ_HIERARCHY_KERNELS_H

#include "simd/dispatch.h"

typedef struct {
    /* Returns the least of `costs`, with the first place where it is in `*place`. It lowers each of
     * `least` to the cost beside it, and sets `partners` there to `row`. */
    double (*note_least)(const double *costs, int64_t count, double row, double *least,
                         double *partners, int64_t *place);

    /* The first of `count` points that is nearest to `point`. They are held by columns, `stride`
     * apart, and padded with infinity to a multiple of 8. */
    int64_t (*nearest_column)(const double *columns, int64_t stride, int64_t count,
                              const double *point, int64_t cols, double *squared);
} gj_hierarchy_kernels;
GJ_DISPATCH(gj_hierarchy_kernels)

#endif
