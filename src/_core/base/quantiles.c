/* Both distributions are summed from series of positive terms (DLMF 8.7.1 and 8.17.8). */
#include "base/quantiles.h"

#include "base/special.h"

double gj_chi_square_cdf(double value, double degrees)
{
    const double a = degrees / 2, x = value / 2;
    if (x > a + 40 + 9 * sqrt(a))
        return 1;
    double sum = 1;
    for (double term = 1, n = 1; term > 1e-17 * sum; n++)
        sum += term *= x / (a + n);
    return sum * exp(a * log(x) - x - gj_log_gamma(a + 1));
}

static double beta_cdf(double x, double rest, double a, double b)
{
    const double log_front =
        a * log(x) + b * log(rest) + gj_log_gamma(a + b) - gj_log_gamma(a + 1) - gj_log_gamma(b);
    if (log_front < -600)
        return x * b > rest * a;
    double sum = 1;
    for (double term = 1, n = 0; term > 1e-17 * sum; n++)
        sum += term *= x * (a + b + n) / (a + 1 + n);
    return sum * exp(log_front);
}

static double f_cdf(double value, double numerator, double denominator)
{
    const double whole = numerator * value + denominator;
    const double x = numerator * value / whole, rest = denominator / whole;
    return x < 0.5 ? beta_cdf(x, rest, numerator / 2, denominator / 2)
                   : 1 - beta_cdf(rest, x, denominator / 2, numerator / 2);
}

/* Of F, or of chi-square if the denominator is zero, by bisecting the logarithm. */
static double quantile(double share, double degrees, double denominator)
{
    double low = 1e-30, high = 1e30;
    for (int step = 0; step < 52; step++) {
        const double middle = sqrt(low * high);
        const double below =
            denominator ? f_cdf(middle, degrees, denominator) : gj_chi_square_cdf(middle, degrees);
        *(below < share ? &low : &high) = middle;
    }
    return high;
}

double gj_chi_square_quantile(double share, double degrees)
{
    return quantile(share, degrees, 0);
}

double gj_f_quantile(double share, double numerator, double denominator)
{
    return quantile(share, numerator, denominator);
}
