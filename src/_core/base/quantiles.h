/* Distributions for cut-offs, to about 1e-12. */
#ifndef GJ_BASE_QUANTILES_H
#define GJ_BASE_QUANTILES_H

double gj_chi_square_cdf(double value, double degrees);

/* `share` lies strictly between 0 and 1. */
double gj_chi_square_quantile(double share, double degrees);
double gj_f_quantile(double share, double numerator, double denominator);

#endif
