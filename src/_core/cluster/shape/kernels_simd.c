#include "cluster/shape/kernels.h"

#include "simd/vector.h"

GJ_INLINE vu words_at(const uint64_t *words)
{
    vu value;
    memcpy(&value, words, sizeof value);
    return value;
}

static int64_t unite(const uint64_t *sets, int64_t words, const int32_t *listed, int64_t count,
                     uint64_t *out)
{
    int64_t size = 0;
    for (int64_t word = 0; word < words; word += VD_LANES) {
        vu any = {0};
        for (int64_t i = 0; i < count; i++)
            any |= words_at(sets + listed[i] * words + word);
        memcpy(out + word, &any, sizeof any);
        for (int lane = 0; lane < VD_LANES; lane++)
            size += __builtin_popcountll(any[lane]);
    }
    return size;
}

/* Bits are counted by halving within each byte, for as many vectors as a byte can total. */
static void intersect(const uint64_t *sets, int64_t words, const int32_t *listed, int64_t count,
                      const uint64_t *own, float *sizes)
{
    const uint64_t bytes = UINT64_MAX / 255, pairs = UINT64_MAX / 65535;
    for (int64_t i = 0; i < count; i++) {
        const uint64_t *other = sets + listed[i] * words;
        uint64_t size = 0;
        for (int64_t first = 0; first < words; first += 31 * VD_LANES) {
            vu totals = {0};
            for (int64_t word = first; word < GJ_MIN(first + 31 * VD_LANES, words);
                 word += VD_LANES) {
                vu both = words_at(own + word) & words_at(other + word);
                both -= both >> 1 & bytes * 0x55;
                both = (both & bytes * 0x33) + (both >> 2 & bytes * 0x33);
                totals += (both + (both >> 4)) & bytes * 0x0f;
            }
            totals = (totals & pairs * 0xff) + (totals >> 8 & pairs * 0xff);
            uint64_t fields = 0;
            for (int lane = 0; lane < VD_LANES; lane++)
                fields += totals[lane];
            size += fields * pairs >> 48;
        }
        sizes[i] = (float)(int64_t)size;
    }
}

const gj_set_kernels GJ_THIS_ISA(gj_set_kernels) = {unite, intersect};
