/* Vectors of the width that this build of a *_simd.c file targets, and the few operations that the
 * compilers' vector extensions lack. The core's only intrinsics are here.
 *
 * The core is built without floating-point contraction, so plain arithmetic gives the same bits on
 * every instruction set. Only vf_fma() and vd_fma() may round differently. */
#ifndef GJ_SIMD_VECTOR_H
#define GJ_SIMD_VECTOR_H

#include "simd/dispatch.h"

#if defined(__x86_64__) && GJ_VECTOR_BYTES == 16
#include <emmintrin.h>
#elif defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#else
#error "gunjip runs on x86-64 and AArch64"
#endif

/* BY_ISA picks this build's expression from those for SSE2, AVX2, AVX-512 and NEON. */
#if defined(__aarch64__)
#define BY_ISA(sse2, avx2, avx512, neon) (neon)
#elif GJ_VECTOR_BYTES == 64
#define BY_ISA(sse2, avx2, avx512, neon) (avx512)
#elif GJ_VECTOR_BYTES == 32
#define BY_ISA(sse2, avx2, avx512, neon) (avx2)
#else
#define BY_ISA(sse2, avx2, avx512, neon) (sse2)
#endif

/* These stand for an instruction or two, so even a plain build inlines them. */
#define INTRINSIC static inline __attribute__((always_inline))

#define VF_LANES (GJ_VECTOR_BYTES / 4)
#define VD_LANES (GJ_VECTOR_BYTES / 8)
#ifdef GJ_PLAIN_BUILD
#define UNROLL
#define UNROLL_BY_FOUR
/* For a loop that writes only its caller's locals, and that would take most of a checked run. */
#define UNSEEN_BY_TSAN __attribute__((no_sanitize("thread")))
#else
#define UNSEEN_BY_TSAN
#define UNROLL _Pragma("GCC unroll 16")
#define UNROLL_BY_FOUR _Pragma("GCC unroll 4")
#endif

typedef float vf __attribute__((vector_size(GJ_VECTOR_BYTES)));
typedef double vd __attribute__((vector_size(GJ_VECTOR_BYTES)));
typedef int32_t vi __attribute__((vector_size(GJ_VECTOR_BYTES)));
typedef uint64_t vu __attribute__((vector_size(GJ_VECTOR_BYTES)));

/* Subtracting zero, unlike adding it, changes no value, so it compiles to a bare broadcast. */
#define DEFINE_ACCESS(V, T)                                                                        \
    typedef T V##_unaligned __attribute__((vector_size(GJ_VECTOR_BYTES), aligned(sizeof(T))));     \
    INTRINSIC V V##_load(const T *from)                                                            \
    {                                                                                              \
        return *(const V##_unaligned *)from;                                                       \
    }                                                                                              \
    INTRINSIC void V##_store(T *to, V value)                                                       \
    {                                                                                              \
        *(V##_unaligned *)to = value;                                                              \
    }                                                                                              \
    INTRINSIC V V##_all(T value)                                                                   \
    {                                                                                              \
        return value - (V){0};                                                                     \
    }
DEFINE_ACCESS(vf, float)
DEFINE_ACCESS(vd, double)
DEFINE_ACCESS(vi, int32_t)

GJ_INLINE vi vi_lane_numbers(void)
{
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return vi_load(numbers);
}

GJ_INLINE vd vd_lane_numbers(void)
{
    static const double numbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
    return vd_load(numbers);
}

/* Doubles from `values[i...]`, which are of either type. */
GJ_INLINE vd vd_load_as(const void *values, gj_type type, int64_t i)
{
    if (type == GJ_FLOAT64)
        return vd_load((const double *)values + i);
    const float *p = (const float *)values + i;
    return BY_ISA(((vd){p[0], p[1]}), _mm256_cvtps_pd(_mm_loadu_ps(p)),
                  _mm512_cvtps_pd(_mm256_loadu_ps(p)), vcvt_f64_f32(vld1_f32(p)));
}

INTRINSIC vf vf_narrow(vd low, vd high)
{
    return BY_ISA(
        _mm_movelh_ps(_mm_cvtpd_ps(low), _mm_cvtpd_ps(high)),
        _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low)),
        _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(low)), _mm512_cvtpd_ps(high), 1),
        vcvt_high_f32_f64(vcvt_f32_f64(low), high));
}

INTRINSIC vf vf_fma(vf a, vf b, vf c)
{
    return BY_ISA(c + a * b, _mm256_fmadd_ps(a, b, c), _mm512_fmadd_ps(a, b, c),
                  vfmaq_f32(c, a, b));
}

INTRINSIC vd vd_fma(vd a, vd b, vd c)
{
    return BY_ISA(c + a * b, _mm256_fmadd_pd(a, b, c), _mm512_fmadd_pd(a, b, c),
                  vfmaq_f64(c, a, b));
}

/* The exact a * b minus its rounded value. */
GJ_INLINE double product_error(double a, double b)
{
    double product = a * b;
#if BY_ISA(0, 1, 1, 1)
    return __builtin_fma(a, b, -product);
#else
    /* Dekker (1971): halves of 26 bits multiply without rounding. */
    double a_split = a * 134217729.0, b_split = b * 134217729.0;
    double a_high = a_split - (a_split - a), a_low = a - a_high;
    double b_high = b_split - (b_split - b), b_low = b - b_high;
    return a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low;
#endif
}

GJ_INLINE vf vf_sqrt(vf a)
{
    return BY_ISA(_mm_sqrt_ps(a), _mm256_sqrt_ps(a), _mm512_sqrt_ps(a), vsqrtq_f32(a));
}

GJ_INLINE vd vd_sqrt(vd a)
{
    return BY_ISA(_mm_sqrt_pd(a), _mm256_sqrt_pd(a), _mm512_sqrt_pd(a), vsqrtq_f64(a));
}

/* The result for NaN differs between instruction sets. */
GJ_INLINE vf vf_min(vf a, vf b)
{
    return BY_ISA(_mm_min_ps(a, b), _mm256_min_ps(a, b), _mm512_min_ps(a, b), vminq_f32(a, b));
}

GJ_INLINE vf vf_max(vf a, vf b)
{
    return BY_ISA(_mm_max_ps(a, b), _mm256_max_ps(a, b), _mm512_max_ps(a, b), vmaxq_f32(a, b));
}

GJ_INLINE vd vd_min(vd a, vd b)
{
    return BY_ISA(_mm_min_pd(a, b), _mm256_min_pd(a, b), _mm512_min_pd(a, b), vminq_f64(a, b));
}

GJ_INLINE vd vd_max(vd a, vd b)
{
    return BY_ISA(_mm_max_pd(a, b), _mm256_max_pd(a, b), _mm512_max_pd(a, b), vmaxq_f64(a, b));
}

/* Order floats that are not negative by their bits, which uses ports that FMAs leave free. Any
 * negative float comes before all of those. */
GJ_INLINE vf vf_min_key(vf a, vf b)
{
    return (vf)BY_ISA(_mm_min_ps(a, b), _mm256_min_epi32((__m256i)a, (__m256i)b),
                      _mm512_min_epi32((__m512i)a, (__m512i)b), vminq_s32((vi)a, (vi)b));
}

GJ_INLINE vf vf_max_key(vf a, vf b)
{
    return (vf)BY_ISA(_mm_max_ps(a, b), _mm256_max_epi32((__m256i)a, (__m256i)b),
                      _mm512_max_epi32((__m512i)a, (__m512i)b), vmaxq_s32((vi)a, (vi)b));
}

GJ_INLINE vd vd_abs(vd a)
{
    return (vd)((vu)a & (UINT64_MAX >> 1));
}

/* `mask` is the result of a vector comparison. Other lanes are zero. */
GJ_INLINE vd vd_where(vu mask, vd value)
{
    return (vd)(mask & (vu)value);
}

GJ_INLINE vd vd_select(vu mask, vd if_set, vd if_clear)
{
    return (vd)((mask & (vu)if_set) | (~mask & (vu)if_clear));
}

GJ_INLINE vi vi_select(vi mask, vi if_set, vi if_clear)
{
    return (mask & if_set) | (~mask & if_clear);
}

/* One bit for each lane where a <= b. */
GJ_INLINE unsigned vf_at_most(vf a, vf b)
{
    return (unsigned)BY_ISA(
        _mm_movemask_ps(_mm_cmple_ps(a, b)), _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_LE_OQ)),
        _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ), vaddvq_s32((vi)(a <= b) & (vi){1, 2, 4, 8}));
}

GJ_INLINE unsigned vd_at_most(vd a, vd b)
{
    return (unsigned)BY_ISA(
        _mm_movemask_pd(_mm_cmple_pd(a, b)), _mm256_movemask_pd(_mm256_cmp_pd(a, b, _CMP_LE_OQ)),
        _mm512_cmp_pd_mask(a, b, _CMP_LE_OQ), vaddvq_u64(vcleq_f64(a, b) & (uint64x2_t){1, 2}));
}

/* Writes first + lane for each set bit and returns how many; may scribble on VF_LANES entries. */
GJ_INLINE int append_lanes(int32_t *list, unsigned bits, int32_t first)
{
#if GJ_VECTOR_BYTES == 64
    vi numbers = first + vi_lane_numbers();
    vi_store(list, (vi)_mm512_maskz_compress_epi32((__mmask16)bits, (__m512i)numbers));
    return __builtin_popcount(bits);
#else
    typedef int32_t four __attribute__((vector_size(16), aligned(4)));
    static const four lanes[16] = {{0},    {0},       {1},       {0, 1},      {2},    {0, 2},
                                   {1, 2}, {0, 1, 2}, {3},       {0, 3},      {1, 3}, {0, 1, 3},
                                   {2, 3}, {0, 2, 3}, {1, 2, 3}, {0, 1, 2, 3}};
    static const uint8_t counts[16] = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};
    int count = 0;
    UNROLL
    for (int lane = 0; lane < VF_LANES; lane += 4) {
        *(four *)(list + count) = lanes[bits >> lane & 15] + (first + lane);
        count += counts[bits >> lane & 15];
    }
    return count;
#endif
}

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (vi){__VA_ARGS__})
#endif

/* One level of a tree that reduces VF_LANES vectors to one, whose lane i sums up vector i: at each
 * level, v[i] = combine(halve(v[2i], v[2i + 1], level, 0), halve(v[2i], v[2i + 1], level, 1)).
 * The first two levels stay inside 128-bit blocks, where shuffles are cheapest. */
GJ_INLINE vf vf_halve(vf a, vf b, int level, bool odd)
{
#if GJ_VECTOR_BYTES == 16
    (void)level;
    return odd ? SHUFFLE(a, b, 1, 3, 5, 7) : SHUFFLE(a, b, 0, 2, 4, 6);
#elif GJ_VECTOR_BYTES == 32
    if (level < 2)
        return odd ? SHUFFLE(a, b, 1, 3, 9, 11, 5, 7, 13, 15)
                   : SHUFFLE(a, b, 0, 2, 8, 10, 4, 6, 12, 14);
    return odd ? SHUFFLE(a, b, 4, 5, 6, 7, 12, 13, 14, 15)
               : SHUFFLE(a, b, 0, 1, 2, 3, 8, 9, 10, 11);
#else
    if (level < 2)
        return odd ? SHUFFLE(a, b, 1, 3, 17, 19, 5, 7, 21, 23, 9, 11, 25, 27, 13, 15, 29, 31)
                   : SHUFFLE(a, b, 0, 2, 16, 18, 4, 6, 20, 22, 8, 10, 24, 26, 12, 14, 28, 30);
    return odd ? SHUFFLE(a, b, 4, 5, 6, 7, 12, 13, 14, 15, 20, 21, 22, 23, 28, 29, 30, 31)
               : SHUFFLE(a, b, 0, 1, 2, 3, 8, 9, 10, 11, 16, 17, 18, 19, 24, 25, 26, 27);
#endif
}

/* Gathers records of four floats: fields[f][lane] is field f of record indices[lane]. */
GJ_INLINE void vf_gather_records(const float *records, const int32_t *indices, vf fields[4])
{
    vf rows[4];
    UNROLL
    for (int i = 0; i < 4; i++) {
#define AT(block) (records + 4 * (int64_t)indices[4 * (block) + i])
        rows[i] =
            BY_ISA(vf_load(AT(0)), _mm256_loadu2_m128(AT(1), AT(0)),
                   _mm512_insertf32x8(_mm512_castps256_ps512(_mm256_loadu2_m128(AT(1), AT(0))),
                                      _mm256_loadu2_m128(AT(3), AT(2)), 1),
                   vf_load(AT(0)));
#undef AT
    }
    UNROLL
    for (int field = 0; field < 4; field++)
        fields[field] = vf_halve(vf_halve(rows[0], rows[1], 0, field % 2),
                                 vf_halve(rows[2], rows[3], 0, field % 2), 1, field / 2);
}

/* Transposes VD_LANES vectors in place, by perfect shuffles. */
GJ_INLINE void vd_transpose(vd rows[VD_LANES])
{
#ifdef __clang__
#define ZIP(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define ZIP(a, b, ...) __builtin_shuffle(a, b, (vu){__VA_ARGS__})
#endif
    UNROLL
    for (int done = 1; done < VD_LANES; done *= 2) {
        vd mixed[VD_LANES];
        UNROLL
        for (int i = 0; i < VD_LANES / 2; i++) {
            const vd a = rows[i], b = rows[i + VD_LANES / 2];
#if GJ_VECTOR_BYTES == 16
            mixed[2 * i] = ZIP(a, b, 0, 2), mixed[2 * i + 1] = ZIP(a, b, 1, 3);
#elif GJ_VECTOR_BYTES == 32
            mixed[2 * i] = ZIP(a, b, 0, 4, 1, 5), mixed[2 * i + 1] = ZIP(a, b, 2, 6, 3, 7);
#else
            mixed[2 * i] = ZIP(a, b, 0, 8, 1, 9, 2, 10, 3, 11);
            mixed[2 * i + 1] = ZIP(a, b, 4, 12, 5, 13, 6, 14, 7, 15);
#endif
        }
        UNROLL
        for (int i = 0; i < VD_LANES; i++)
            rows[i] = mixed[i];
    }
}

#define VF_LEVELS (GJ_VECTOR_BYTES == 16 ? 2 : GJ_VECTOR_BYTES == 32 ? 3 : 4)

#define DEFINE_SUM(V, T)                                                                           \
    GJ_INLINE T V##_sum(V a)                                                                       \
    {                                                                                              \
        typedef T piece __attribute__((vector_size(16)));                                          \
        union {                                                                                    \
            V whole;                                                                               \
            piece pieces[GJ_VECTOR_BYTES / 16];                                                    \
        } split = {a};                                                                             \
        piece sum = split.pieces[0];                                                               \
        for (int i = 1; i < GJ_VECTOR_BYTES / 16; i++)                                             \
            sum += split.pieces[i];                                                                \
        T total = sum[0] + sum[1];                                                                 \
        for (int i = 2; i < 16 / (int)sizeof(T); i += 2)                                           \
            total += sum[i] + sum[i + 1];                                                          \
        return total;                                                                              \
    }
DEFINE_SUM(vf, float)
DEFINE_SUM(vd, double)

#endif
