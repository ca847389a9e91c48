#include "mixture/kernels.h"

#include "simd/vector.h"

enum {
    HEIGHT = 4,
    WIDTH = BY_ISA(2, 2, 4, 4) /* components whose sums fit in the registers */
};

/* Rows and components past the last repeat it. */
#define DEFINE_TILE(V, T)                                                                          \
    GJ_INLINE void tile_##V(const gj_row_block *block, const T *values, int64_t row_stride,        \
                            bool scaled, int64_t top, int64_t left, int width)                     \
    {                                                                                              \
        const gj_wide_model *wide = block->wide;                                                   \
        const int64_t stride = wide->stride, last = wide->model->n_components - 1;                 \
        const T *means = wide->means, *scales = wide->scales;                                      \
        V sums[WIDTH * HEIGHT] = {{0}};                                                            \
        for (int64_t j = 0; j < stride; j += (int64_t)(sizeof(V) / sizeof(T))) {                   \
            UNROLL                                                                                 \
            for (int i = 0; i < width * HEIGHT; i++) {                                             \
                const int64_t row = GJ_MIN(top + i % HEIGHT, block->count - 1) * row_stride + j,   \
                              at = GJ_MIN(left + i / HEIGHT, last) * stride + j;                   \
                V gap = V##_load(values + row) - V##_load(means + at);                             \
                gap = scaled ? gap * V##_load(scales + at) : gap;                                  \
                sums[i] = V##_fma(gap, gap, sums[i]);                                              \
            }                                                                                      \
        }                                                                                          \
        UNROLL                                                                                     \
        for (int i = 0; i < width * HEIGHT; i++)                                                   \
            block->table[GJ_MIN(left + i / HEIGHT, last) * block->pitch + top + i % HEIGHT] =      \
                V##_sum(sums[i]);                                                                  \
    }
DEFINE_TILE(vf, float)
DEFINE_TILE(vd, double)

GJ_INLINE void sweep(const gj_row_block *block, const void *rows, int64_t stride, gj_type type,
                     bool scaled)
{
    const int64_t k = block->wide->model->n_components;
#define TILE(width)                                                                                \
    (type == GJ_FLOAT32 ? tile_vf(block, rows, stride, scaled, top, left, width)                   \
                        : tile_vd(block, rows, stride, scaled, top, left, width))
    for (int64_t left = 0; left < k; left += WIDTH)
        for (int64_t top = 0; top < block->count; top += HEIGHT)
            k - left > 2 ? TILE(WIDTH) : TILE(2);
}

static void measure(const gj_row_block *block, const void *rows, int64_t stride)
{
    const bool scaled = block->wide->scales;
    if (block->wide->type == GJ_FLOAT32)
        scaled ? sweep(block, rows, stride, GJ_FLOAT32, true)
               : sweep(block, rows, stride, GJ_FLOAT32, false);
    else
        scaled ? sweep(block, rows, stride, GJ_FLOAT64, true)
               : sweep(block, rows, stride, GJ_FLOAT64, false);
}

static void add_lengths(const void *values, gj_type type, int64_t rows, int64_t cols, double *out)
{
    for (int64_t i = 0; i < rows; i++) {
        vd sum = {0};
        for (int64_t j = i * cols; j < (i + 1) * cols; j += VD_LANES) {
            const vd value = vd_load_as(values, type, j);
            sum = vd_fma(value, value, sum);
        }
        out[i] += vd_sum(sum);
    }
}

const gj_wide_kernels GJ_THIS_ISA(gj_wide_kernels) = {measure, add_lengths};
