#include "distance/bank_lanes.h"

GJ_INLINE gj_choice scan(const gj_bank *bank, const double *row, const double *scales, int64_t own,
                         double *all)
{
    lane_minima least = no_minima();
    for (int64_t first = 0; first < bank->count; first += STRIP) {
        vd sums[STRIP_VECTORS];
        measure_strip(gj_bank_at(bank, first), bank->cols, row, sums);
        UNROLL
        for (int v = 0; v < STRIP_VECTORS; v++) {
            const int64_t slot = first + v * VD_LANES;
            vd values = scales ? sums[v] * vd_load(scales + slot) : sums[v];
            if (own >= 0)
                values +=
                    vd_where((vu)(vd_lane_numbers() == (double)(own - slot)), vd_all(INFINITY));
            if (all)
                vd_store(all + slot, values);
            offer(&least, values, slot);
        }
    }
    return least_of(least);
}

static gj_choice nearest(const gj_bank *bank, const double *row)
{
    return scan(bank, row, NULL, -1, NULL);
}

static gj_choice nearest_other(const gj_bank *bank, const double *row, const double *scales,
                               int64_t own, double *all)
{
    return scan(bank, row, scales, own, all);
}

static int64_t reached(const gj_bank *bank, const double *squared, const double *radii,
                       double reach, int32_t *slots)
{
    int64_t count = 0;
    for (int64_t first = 0; first < bank->count; first += VD_LANES) {
        const vd limit = vd_load(radii + first) + reach;
        const unsigned within = vd_at_most(vd_load(squared + first), limit * limit);
        if (within)
            count += append_lanes(slots + count, within, (int32_t)first);
    }
    return count;
}

const gj_bank_kernels GJ_THIS_ISA(gj_bank_kernels) = {nearest, nearest_other, reached};
