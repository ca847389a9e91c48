/* Sorting many short columns at once, one in each lane. */
#ifndef GJ_SIMD_NETWORK_H
#define GJ_SIMD_NETWORK_H

#include "simd/dispatch.h"

enum {
    GJ_SORTED_COLS = 8
};

typedef struct {
    /* Sorts each of the first GJ_SORTED_COLS columns. One that holds a NaN comes out undefined. */
    void (*sort_columns)(double *values, int64_t rows, int64_t stride);
} gj_network_kernels;
GJ_DISPATCH(gj_network_kernels)

#endif
