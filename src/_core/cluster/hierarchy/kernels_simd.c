#include "cluster/hierarchy/kernels.h"

#include "simd/vector.h"

GJ_INLINE double least_lane(vd values)
{
    double least[VD_LANES];
    memcpy(least, &values, sizeof least);
    UNROLL
    for (int half = VD_LANES / 2; half; half /= 2) {
        UNROLL
        for (int lane = 0; lane < half; lane++)
            least[lane] = GJ_MIN(least[lane], least[lane + half]);
    }
    return least[0];
}

static double note_least(const double *costs, int64_t count, double row, double *least,
                         double *partners, int64_t *place)
{
    vd lowest = vd_all(INFINITY);
    int64_t i = 0;
    for (; i + VD_LANES <= count; i += VD_LANES) {
        const vd cost = vd_load(costs + i), before = vd_load(least + i);
        lowest = vd_min(lowest, cost);
        if (vd_at_most(before, cost) == (1u << VD_LANES) - 1)
            continue;
        vd_store(partners + i, vd_where((vu)(cost < before), vd_all(row)) +
                                   vd_where((vu)(cost >= before), vd_load(partners + i)));
        vd_store(least + i, vd_min(cost, before));
    }
    double result = least_lane(lowest);
    for (; i < count; i++) {
        partners[i] = costs[i] < least[i] ? row : partners[i];
        least[i] = GJ_MIN(least[i], costs[i]);
        result = GJ_MIN(result, costs[i]);
    }
    for (i = 0; i + VD_LANES <= count && !vd_at_most(vd_load(costs + i), vd_all(result));)
        i += VD_LANES;
    while (i < count - 1 && costs[i] != result)
        i++;
    *place = i;
    return result;
}

enum {
    GROUP = 8 / VD_LANES, /* vectors that the padding is a multiple of */
    MOST_VECTORS = 8
};

GJ_INLINE void scan_columns(const double *columns, int64_t stride, int vectors, const double *point,
                            int64_t cols, int64_t first, double *least, int64_t *place)
{
    vd sums[MOST_VECTORS] = {{0}};
    for (int64_t j = 0; j < cols; j++) {
        UNROLL
        for (int v = 0; v < vectors; v++) {
            const vd gap = vd_load(columns + j * stride + first + v * VD_LANES) - point[j];
            sums[v] = vd_fma(gap, gap, sums[v]);
        }
    }
    vd lowest[2] = {sums[0], sums[vectors - 1]};
    UNROLL
    for (int v = 1; v < vectors - 1; v++)
        lowest[v % 2] = vd_min(lowest[v % 2], sums[v]);
    const double found = least_lane(vd_min(lowest[0], lowest[1]));
    uint64_t lanes = 0;
    UNROLL
    for (int v = 0; v < vectors; v++)
        lanes |= (uint64_t)vd_at_most(sums[v], vd_all(found)) << v * VD_LANES;
    *place = found < *least ? first + __builtin_ctzll(lanes) : *place;
    *least = GJ_MIN(*least, found);
}

static int64_t nearest_column(const double *columns, int64_t stride, int64_t count,
                              const double *point, int64_t cols, double *squared)
{
    double least = INFINITY;
    int64_t first = 0, place = 0;
    for (; count - first > (MOST_VECTORS - GROUP) * VD_LANES; first += MOST_VECTORS * VD_LANES)
        scan_columns(columns, stride, MOST_VECTORS, point, cols, first, &least, &place);
    UNROLL
    for (int vectors = GROUP; vectors < MOST_VECTORS; vectors += GROUP)
        if (count > first && gj_ceil_div(count - first, 8) * GROUP == vectors)
            scan_columns(columns, stride, vectors, point, cols, first, &least, &place);
    *squared = least;
    return place;
}

const gj_hierarchy_kernels GJ_THIS_ISA(gj_hierarchy_kernels) = {note_least, nearest_column};
