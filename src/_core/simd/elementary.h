/* exp and log of vectors of doubles, to within 2 units in the last place, without subnormals. */
#ifndef GJ_SIMD_ELEMENTARY_H
#define GJ_SIMD_ELEMENTARY_H

#include "simd/vector.h"

/* Multiples of the first part are exact up to 2^20. */
#define LN2_HIGH 0x1.62e42feep-1
#define LN2_LOW 0x1.a39ef35793c76p-33
/* Adding this leaves a small number's nearest integer in the low bits. */
#define ROUNDER 0x1.8p52

/* Zero below -708; `x` must not exceed 709. */
GJ_INLINE vd vd_exp(vd x)
{
    static const double inverse_factorials[] = {1 / 2.0,        1 / 6.0,         1 / 24.0,
                                                1 / 120.0,      1 / 720.0,       1 / 5040.0,
                                                1 / 40320.0,    1 / 362880.0,    1 / 3628800.0,
                                                1 / 39916800.0, 1 / 479001600.0, 1 / 6227020800.0};
    const vu in_range = (vu)(x >= -708);
    x = vd_max(x, vd_all(-708));
    const vd rounded = vd_fma(x, vd_all(0x1.71547652b82fep0), vd_all(ROUNDER)),
             n = rounded - ROUNDER;
    const vd r = vd_fma(n, vd_all(-LN2_LOW), vd_fma(n, vd_all(-LN2_HIGH), x));
    /* Estrin's scheme, since one chain of 13 multiply-adds would leave the multipliers idle. */
    const vd squared = r * r, fourth = squared * squared;
    vd pairs[6], fours[3];
    UNROLL
    for (int i = 0; i < 6; i++)
        pairs[i] =
            vd_fma(r, vd_all(inverse_factorials[2 * i + 1]), vd_all(inverse_factorials[2 * i]));
    UNROLL
    for (int i = 0; i < 3; i++)
        fours[i] = vd_fma(pairs[2 * i + 1], squared, pairs[2 * i]);
    const vd sum =
        1 + vd_fma(vd_fma(vd_fma(fours[2], fourth, fours[1]), fourth, fours[0]), squared, r);
    return (vd)(((vu)sum + ((vu)rounded << 52)) & in_range);
}

/* Anything below DBL_MIN counts as DBL_MIN. */
GJ_INLINE vd vd_log(vd x)
{
    const vu root_half = (vu)vd_all(0x1.6a09e667f3bcdp-1), one = (vu)vd_all(1);
    const vu shifted = (vu)vd_max(x, vd_all(DBL_MIN)) + (one - root_half);
    const vd exponent = (vd)(shifted >> 52 | (vu)vd_all(0x1p52)) - (0x1p52 + 1023);
    const vd f = (vd)((shifted & ((UINT64_C(1) << 52) - 1)) + root_half) - 1;
    /* log(1 + f) = 2 atanh(s), and 2s = f - sf. */
    const vd s = f / (2 + f), squared = s * s;
    vd sum = vd_all(2 / 21.0);
    UNROLL
    for (int odd = 19; odd >= 3; odd -= 2)
        sum = vd_fma(sum, squared, vd_all(2.0 / odd));
    const vd small = vd_fma(s, sum * squared - f, exponent * LN2_LOW);
    return vd_fma(exponent, vd_all(LN2_HIGH), f + small);
}

#endif
