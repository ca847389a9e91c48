#include "linalg/dense.h"

/* With L the transposed inverse of U, the result is L L'. */
void gj_invert_factored(const gj_dense_kernels *kernels, const double *upper, int64_t n,
                        double *lower, double *inverse)
{
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = i; j >= 0; j--)
            lower[i * n + j] =
                ((i == j) - kernels->dot(upper + j * n + j + 1, lower + i * n + j + 1, i - j)) /
                upper[j * n + j];
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j <= i; j++)
            inverse[i * n + j] = inverse[j * n + i] =
                kernels->dot(lower + i * n, lower + j * n, j + 1);
}
