/* Which instruction sets the processor offers. */
#ifndef GJ_BASE_CPU_H
#define GJ_BASE_CPU_H

#include <stdbool.h>

typedef enum {
    GJ_SIMD_BASELINE,
    GJ_SIMD_AVX2,
    GJ_SIMD_AVX512
} gj_simd;

/* The best set, up to the one that `cap` names if it is not null. False for an unknown name. */
bool gj_choose_simd(const char *cap, gj_simd *simd);

const char *gj_simd_name(gj_simd simd);

#endif
