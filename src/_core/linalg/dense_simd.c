#include "linalg/dense.h"

#include "simd/vector.h"

GJ_INLINE double dot_inline(const double *a, const double *b, int64_t count)
{
    double sum = 0;
    int64_t j = 0;
    if (count >= VD_LANES) {
        vd parts[4] = {{0}};
        for (; j + 4 * VD_LANES <= count; j += 4 * VD_LANES) {
            UNROLL
            for (int v = 0; v < 4; v++)
                parts[v] =
                    vd_fma(vd_load(a + j + v * VD_LANES), vd_load(b + j + v * VD_LANES), parts[v]);
        }
        for (; j + VD_LANES <= count; j += VD_LANES)
            parts[0] = vd_fma(vd_load(a + j), vd_load(b + j), parts[0]);
        sum = vd_sum((parts[0] + parts[1]) + (parts[2] + parts[3]));
    }
    UNROLL
    for (int tail = 0; tail < VD_LANES - 1; tail++, j++) {
        if (j == count)
            break;
        sum += a[j] * b[j];
    }
    return sum;
}

static double dot(const double *a, const double *b, int64_t count)
{
    return dot_inline(a, b, count);
}

/* Rows are taken a band at a time, so that a band stays in the cache and its rows overlap in the
 * pipeline. The factor's diagonal is held inverted until the end. */
static bool inverse_factor(const double *a, int64_t n, double *lower, double *upper)
{
    const int64_t band = 16;
    for (int64_t top = 0; top < n; top += band)
        for (int64_t j = 0, end = GJ_MIN(top + band, n); j < end; j++)
            for (int64_t i = GJ_MAX(top, j); i < end; i++) {
                const double rest = a[i * n + j] - dot_inline(lower + i * n, lower + j * n, j);
                if (i == j && !(rest > 0x1p-50 * a[i * n + i] && rest > DBL_MIN && rest <= DBL_MAX))
                    return false;
                lower[i * n + j] = i == j ? 1 / sqrt(rest) : rest * lower[j * n + j];
            }
    GJ_ZERO(upper, n * n);
    for (int64_t top = 0; top < n; top += band)
        for (int64_t i = top; i < n; i++)
            for (int64_t j = top; j <= GJ_MIN(i, top + band - 1); j++)
                upper[j * n + i] =
                    ((i == j) - dot_inline(lower + i * n + j, upper + j * n + j, i - j)) *
                    lower[i * n + i];
    for (int64_t i = 0; i < n; i++)
        lower[i * n + i] = 1 / lower[i * n + i];
    return true;
}

const gj_dense_kernels GJ_THIS_ISA(gj_dense_kernels) = {inverse_factor, dot};
