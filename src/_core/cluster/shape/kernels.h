/* Counting common neighbours, among sets held as bits. */
#ifndef GJ_SHAPE_KERNELS_H
#define GJ_SHAPE_KERNELS_H

#include "simd/dispatch.h"

enum {
    GJ_SET_WORDS = 8 /* a set is a multiple of so many words */
};

typedef struct {
    /* The union of the listed sets, and its size. */
    int64_t (*unite)(const uint64_t *sets, int64_t words, const int32_t *listed, int64_t count,
                     uint64_t *out);
    /* For each listed set, the size of its intersection with `own`. */
    void (*intersect)(const uint64_t *sets, int64_t words, const int32_t *listed, int64_t count,
                      const uint64_t *own, float *sizes);
} gj_set_kernels;
GJ_DISPATCH(gj_set_kernels)

#endif
