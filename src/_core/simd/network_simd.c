#include "simd/network.h"

#include "simd/vector.h"

GJ_INLINE void exchange(double *low, double *high)
{
    UNROLL
    for (int j = 0; j < GJ_SORTED_COLS; j += VD_LANES) {
        const vd a = vd_load(low + j), b = vd_load(high + j);
        vd_store(low + j, vd_min(a, b));
        vd_store(high + j, vd_max(a, b));
    }
}

/* Batcher's merge exchange (Knuth, The Art of Computer Programming, section 5.2.2). Each step takes
 * the rows whose number has `bit` as `side` has it. */
static void sort_columns(double *values, int64_t rows, int64_t stride)
{
    int64_t top = 1;
    while (2 * top < rows)
        top *= 2;
    for (int64_t bit = top; bit; bit /= 2)
        for (int64_t span = 2 * top, gap = bit, side = 0; span > bit;
             span /= 2, gap = span - bit, side = bit)
            for (int64_t i = side; i + gap < rows; i = (((i | bit) + 1) & ~bit) | side)
                exchange(values + i * stride, values + (i + gap) * stride);
}

const gj_network_kernels GJ_THIS_ISA(gj_network_kernels) = {sort_columns};
