/* Run-time choice among the builds of a *_simd.c file.
 *
 * Such a file is compiled once per instruction set and ends in a table of function pointers,
 * `const T GJ_THIS_ISA(T)`. Its header says GJ_DISPATCH(T), which defines T_for(ctx). */
#ifndef GJ_SIMD_DISPATCH_H
#define GJ_SIMD_DISPATCH_H

#include "base/context.h"

#ifdef __x86_64__
#define GJ_DISPATCH(T)                                                                             \
    extern const T T##_baseline, T##_avx2, T##_avx512;                                             \
    static inline const T *T##_for(const gj_context *ctx)                                          \
    {                                                                                              \
        const T *const tables[] = {&T##_baseline, &T##_avx2, &T##_avx512};                         \
        return tables[ctx->simd];                                                                  \
    }
#else
#define GJ_DISPATCH(T)                                                                             \
    extern const T T##_baseline;                                                                   \
    static inline const T *T##_for(const gj_context *ctx)                                          \
    {                                                                                              \
        (void)ctx;                                                                                 \
        return &T##_baseline;                                                                      \
    }
#endif

#define GJ_PASTE_EXPANDED(a, b) a##_##b
#define GJ_PASTE(a, b) GJ_PASTE_EXPANDED(a, b)
#define GJ_THIS_ISA(T) GJ_PASTE(T, GJ_ISA)

#endif
