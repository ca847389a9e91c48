#include "distance/codes.h"

#include "simd/vector.h"

enum {
    RUN = 1 << 14 /* columns whose squares fit 32 bits */
};

/* The rounding also covers moving into the frame, and this arithmetic. */
static void encode(const gj_coder *coder, const gj_block *block, int64_t row, uint8_t *code)
{
    typedef uint8_t bytes __attribute__((vector_size(VF_LANES), aligned(1)));
    const float *values = (const float *)block->values + row * block->frame->stride;
    const double length = ((const float *)block->lengths)[row], cols = (double)coder->cols;
    double moved = 0;
    memset(code + coder->stride - 64, 0, 64);
    for (int64_t j = 0; j < coder->cols; j += VF_LANES) {
        const vi live = vi_lane_numbers() < (int32_t)GJ_MIN(coder->cols - j, VF_LANES);
        const vf offset = (vf)((vi)(vf_load(values + j) - vf_load(coder->corner + j)) & live);
        const vf place = vf_min(vf_max(offset * coder->scale, vf_all(0)), vf_all(255));
        const vi step = __builtin_convertvector(place + 0.5f, vi);
        const vf gap = place - __builtin_convertvector(step, vf);
        *(bytes *)(code + j) = __builtin_convertvector(step, bytes);
        moved += vf_sum(gap * gap);
    }
    const float rounding = length < GJ_FAR ? (float)(1.001 * sqrt(moved) + 0x1p-13 * sqrt(cols) +
                                                     0x1p-20 * sqrt(length) * coder->scale)
                                           : INFINITY;
    memcpy(code + coder->stride - sizeof rounding, &rounding, sizeof rounding);
}

static bool beyond(const gj_coder *coder, const uint8_t *a, const uint8_t *b, double limit)
{
    const int64_t cols = coder->stride - 32;
    float roundings[2];
    memcpy(&roundings[0], a + coder->stride - sizeof(float), sizeof(float));
    memcpy(&roundings[1], b + coder->stride - sizeof(float), sizeof(float));
    const double reach = sqrt(limit + 0x1p-1000) * coder->steps + roundings[0] + roundings[1];
    double total = 0;
    for (int64_t first = 0; first < cols; first += RUN) {
        int32_t sum = 0;
        /* Compilers turn this form into multiply-adds of 16-bit lanes. */
        for (int64_t j = first, end = GJ_MIN(first + RUN, cols); j < end; j++) {
            const int16_t gap = (int16_t)(a[j] - b[j]);
            sum += gap * gap;
        }
        total += sum;
    }
    return total > reach * reach * (1 + 0x1p-20);
}

const gj_code_kernels GJ_THIS_ISA(gj_code_kernels) = {encode, beyond};
