#include "base/cpu.h"

#include <stdatomic.h>

#include "base/common.h"

#ifdef __x86_64__
/* Not __builtin_cpu_supports: it needs a runtime library that clang-cl and zig lack or fake. */
static void cpuid(uint32_t leaf, uint32_t r[4])
{
    __asm__ volatile("cpuid" : "=a"(r[0]), "=b"(r[1]), "=c"(r[2]), "=d"(r[3]) : "a"(leaf), "c"(0));
}

static bool has_all(uint32_t bits, uint32_t wanted)
{
    return (bits & wanted) == wanted;
}

static gj_simd detect(void)
{
    const uint32_t fma_popcnt_osxsave_avx = 1u << 12 | 1u << 23 | 1u << 27 | 1u << 28;
    const uint32_t bmi_avx2_bmi2 = 1u << 3 | 1u << 5 | 1u << 8;
    const uint32_t avx512_f_dq_bw_vl = 1u << 16 | 1u << 17 | 1u << 30 | 1u << 31;
    const uint32_t ymm_state = 0x06, zmm_state = 0xe6;
    uint32_t r[4], saved_by_system, unused;
    cpuid(0, r);
    if (r[0] < 7)
        return GJ_SIMD_BASELINE;
    cpuid(1, r);
    if (!has_all(r[2], fma_popcnt_osxsave_avx))
        return GJ_SIMD_BASELINE;
    __asm__ volatile("xgetbv" : "=a"(saved_by_system), "=d"(unused) : "c"(0));
    cpuid(7, r);
    if (!has_all(saved_by_system, ymm_state) || !has_all(r[1], bmi_avx2_bmi2))
        return GJ_SIMD_BASELINE;
    if (!has_all(saved_by_system, zmm_state) || !has_all(r[1], avx512_f_dq_bw_vl))
        return GJ_SIMD_AVX2;
    return GJ_SIMD_AVX512;
}
#else
static gj_simd detect(void)
{
    return GJ_SIMD_BASELINE;
}
#endif

const char *gj_simd_name(gj_simd simd)
{
    static const char *const names[] = {"baseline", "avx2", "avx512"};
    return names[simd];
}

bool gj_choose_simd(const char *cap, gj_simd *simd)
{
    /* A constant of the machine, remembered because cpuid traps for up to 70 us in a VM. */
    static atomic_int best = -1;
    if (best < 0)
        best = (int)detect();
    *simd = (gj_simd)best;
    if (!cap || !*cap)
        return true;
    for (gj_simd named = GJ_SIMD_BASELINE; named <= GJ_SIMD_AVX512; named++)
        if (strcmp(cap, gj_simd_name(named)) == 0) {
            *simd = GJ_MIN(*simd, named);
            return true;
        }
    return false;
}
