/* Special functions of a positive argument. Both shift it up to 12 and use Stirling's series. */
#ifndef GJ_BASE_SPECIAL_H
#define GJ_BASE_SPECIAL_H

#include "base/common.h"

#define GJ_LOG_TWO_PI 1.8378770664093454836
#define GJ_LOG_TWO 0.69314718055994530942

static inline double gj_digamma(double x)
{
    double shifted = 0;
    for (; x < 12; x++)
        shifted += 1 / x;
    const double y = 1 / (x * x);
    const double series =
        y *
        (1 / 12.0 -
         y * (1 / 120.0 - y * (1 / 252.0 - y * (1 / 240.0 - y * (1 / 132.0 - y * 691 / 32760.0)))));
    return log(x) - 0.5 / x - series - shifted;
}

/* libm's lgamma writes to a global, so threads cannot share it. */
static inline double gj_log_gamma(double x)
{
    double shifted = 1;
    for (; x < 12; x++)
        shifted *= x;
    const double y = 1 / (x * x);
    const double series =
        1 / 12.0 - y * (1 / 360.0 - y * (1 / 1260.0 -
                                         y * (1 / 1680.0 - y * (1 / 1188.0 - y * 691 / 360360.0))));
    return (x - 0.5) * log(x) - x + GJ_LOG_TWO_PI / 2 + series / x - log(shifted);
}

#endif
