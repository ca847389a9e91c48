/* Small tools that every file of the core uses. */
#ifndef GJ_BASE_COMMON_H
#define GJ_BASE_COMMON_H

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <gunjip/core.h>

/* Forced inlining turns constant arguments into specialised copies of one source. A plain build
 * does without them: it gives the same results slowly, and compiles ten times sooner. */
#ifdef GJ_PLAIN_BUILD
#define GJ_INLINE static inline
#else
#define GJ_INLINE static inline __attribute__((always_inline))
#endif
#define GJ_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define GJ_MIN(a, b) ((a) < (b) ? (a) : (b))
#define GJ_MAX(a, b) ((a) > (b) ? (a) : (b))

#define GJ_COPY(to, from, count) memcpy(to, from, (size_t)(count) * sizeof *(to))
#define GJ_ZERO(to, count) memset(to, 0, (size_t)(count) * sizeof *(to))

/* Returning early leaks nothing: see gj_alloc(). */
#define GJ_TRY(call)                                                                               \
    do {                                                                                           \
        gj_status tried = (call);                                                                  \
        if (tried != GJ_OK)                                                                        \
            return tried;                                                                          \
    } while (0)

static inline int64_t gj_ceil_div(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

static inline int64_t gj_round_up(int64_t a, int64_t multiple)
{
    return gj_ceil_div(a, multiple) * multiple;
}

static inline int64_t gj_clamp(int64_t value, int64_t low, int64_t high)
{
    return value < low ? low : GJ_MIN(value, high);
}

static inline double gj_sum(const double *values, int64_t count)
{
    double parts[4] = {0};
    for (int64_t i = 0; i + 4 <= count; i += 4)
        for (int part = 0; part < 4; part++)
            parts[part] += values[i + part];
    for (int64_t i = count - count % 4; i < count; i++)
        parts[0] += values[i];
    return (parts[0] + parts[1]) + (parts[2] + parts[3]);
}

/* Adds `term` to the unevaluated sum high + low, keeping the rounding error (Knuth's two-sum). */
GJ_INLINE void gj_add_exactly(double *high, double *low, double term)
{
    double sum = *high + term;
    double kept = sum - *high;
    *low += (*high - (sum - kept)) + (term - kept);
    *high = sum;
}

#endif
