/* Scanning a bank, for *_simd.c files to inline. */
#ifndef GJ_DISTANCE_BANK_LANES_H
#define GJ_DISTANCE_BANK_LANES_H

#include "distance/bank.h"
#include "simd/vector.h"

enum {
    STRIP_VECTORS = 4, /* independent sums, to hide the latency of adding */
    STRIP = STRIP_VECTORS * VD_LANES
};

/* Each lane's least value so far, and the slot of lane 0 when it was seen. */
typedef struct {
    vd values;
    vu firsts;
} lane_minima;

GJ_INLINE lane_minima no_minima(void)
{
    return (lane_minima){vd_all(INFINITY), {0}};
}

GJ_INLINE void offer(lane_minima *least, vd values, int64_t first)
{
    const vu lower = (vu)(values < least->values);
    least->firsts = (lower & (uint64_t)first) | (~lower & least->firsts);
    least->values = vd_min(values, least->values);
}

GJ_INLINE gj_choice least_of(lane_minima least)
{
    double value = least.values[0];
    UNROLL
    for (int lane = 1; lane < VD_LANES; lane++)
        value = GJ_MIN(value, least.values[lane]);
    int64_t slot = INT64_MAX;
    for (unsigned tied = vd_at_most(least.values, vd_all(value)); tied; tied &= tied - 1) {
        const int lane = __builtin_ctz(tied);
        slot = GJ_MIN(slot, (int64_t)least.firsts[lane] + lane);
    }
    return (gj_choice){slot, value};
}

GJ_INLINE void measure_strip(const double *strip, int64_t cols, const double *row,
                             vd sums[STRIP_VECTORS])
{
    UNROLL
    for (int v = 0; v < STRIP_VECTORS; v++)
        sums[v] = vd_all(0);
    for (int64_t j = 0; j < cols; j++, strip += GJ_BANK_PANEL) {
        UNROLL
        for (int v = 0; v < STRIP_VECTORS; v++) {
            const vd gap = vd_load(strip + v * VD_LANES) - row[j];
            sums[v] += gap * gap;
        }
    }
}

#endif
