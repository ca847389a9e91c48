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

enum {
    TILE = 4,
    TILE_ROWS = BY_ISA(2, 2, 4, 4), /* whose sums fit in the registers */
    BAND = 32                       /* rows that stay in the cache */
};

/* The products of rows top, top + 1, ... of `a` with rows left, left + 1, ... of `b`, over the
 * whole vectors of columns [begin, end). Returns where those end. */
GJ_INLINE int64_t dot_tile(const double *a, int64_t top, const double *b, int64_t left, int64_t n,
                           int64_t begin, int64_t end, double out[TILE][TILE])
{
    if (end - begin < 2 * VD_LANES) {
        memset(out, 0, sizeof(double[TILE][TILE]));
        return begin;
    }
    end -= (end - begin) % VD_LANES;
    for (int first = 0; first < TILE; first += TILE_ROWS) {
        vd sums[TILE_ROWS][TILE] = {{{0}}};
        for (int64_t at = begin; at < end; at += VD_LANES) {
            UNROLL
            for (int i = 0; i < TILE_ROWS * TILE; i++) {
                const int r = i % TILE_ROWS, c = i / TILE_ROWS;
                sums[r][c] = vd_fma(vd_load(a + GJ_MIN(top + first + r, n - 1) * n + at),
                                    vd_load(b + GJ_MIN(left + c, n - 1) * n + at), sums[r][c]);
            }
        }
        UNROLL
        for (int i = 0; i < TILE_ROWS * TILE; i++)
            out[first + i / TILE][i % TILE] = vd_sum(sums[i / TILE][i % TILE]);
    }
    return end;
}

/* Finishes a whole tile of `to` off the diagonal, by substitution in the registers. `rest` is what
 * is left of each entry after the columns before `done`. */
GJ_INLINE void substitute(const double *lower, int64_t n, int64_t top, int64_t left, int64_t done,
                          double rest[TILE][TILE], double *to)
{
    for (int64_t at = done; at < left; at++) {
        UNROLL
        for (int i = 0; i < TILE * TILE; i++)
            rest[i / TILE][i % TILE] -=
                to[(top + i / TILE) * n + at] * lower[(left + i % TILE) * n + at];
    }
    UNROLL
    for (int i = 0; i < TILE * TILE; i++) {
        const int r = i % TILE, c = i / TILE;
        const double *row = lower + (left + c) * n + left;
        UNROLL
        for (int before = 0; before < c; before++)
            rest[r][c] -= rest[r][before] * row[before];
        rest[r][c] *= row[c];
    }
    UNROLL
    for (int r = 0; r < TILE; r++)
        GJ_COPY(to + (top + r) * n + left, rest[r], TILE);
}

/* One tile of the Cholesky factor, whose diagonal is held inverted. */
static bool factor_tile(const double *a, int64_t n, int64_t top, int64_t left, double *lower)
{
    double sums[TILE][TILE];
    const int64_t done = dot_tile(lower, top, lower, left, n, 0, left, sums);
    if (top > left && top + TILE <= n) {
        UNROLL
        for (int i = 0; i < TILE * TILE; i++)
            sums[i / TILE][i % TILE] =
                a[(top + i / TILE) * n + left + i % TILE] - sums[i / TILE][i % TILE];
        substitute(lower, n, top, left, done, sums, lower);
        return true;
    }
    for (int64_t j = left; j < GJ_MIN(left + TILE, n); j++)
        for (int64_t i = GJ_MAX(top, j); i < GJ_MIN(top + TILE, n); i++) {
            const double rest = a[i * n + j] - sums[i - top][j - left] -
                                dot_inline(lower + i * n + done, lower + j * n + done, j - done);
            if (i == j && !(rest > 0x1p-50 * a[i * n + i] && rest > DBL_MIN && rest <= DBL_MAX))
                return false;
            lower[i * n + j] = i == j ? 1 / sqrt(rest) : rest * lower[j * n + j];
        }
    return true;
}

/* One tile of its transposed inverse, which starts as zeros. */
static void invert_tile(const double *lower, int64_t n, int64_t top, int64_t left, double *upper)
{
    double sums[TILE][TILE];
    const int64_t done = dot_tile(upper, top, lower, left, n, top, left, sums);
    if (top < left && left + TILE <= n) {
        UNROLL
        for (int i = 0; i < TILE * TILE; i++)
            sums[i / TILE][i % TILE] = -sums[i / TILE][i % TILE];
        substitute(lower, n, top, left, done, sums, upper);
        return;
    }
    for (int64_t j = left; j < GJ_MIN(left + TILE, n); j++)
        for (int64_t i = top; i <= GJ_MIN(j, top + TILE - 1); i++) {
            const double rest = (i == j) - sums[i - top][j - left] -
                                dot_inline(lower + j * n + done, upper + i * n + done, j - done);
            upper[i * n + j] = rest * lower[j * n + j];
        }
}

static bool inverse_factor(const double *a, int64_t n, double *lower, double *upper)
{
    for (int64_t band = 0; band < n; band += BAND)
        for (int64_t left = 0, end = GJ_MIN(band + BAND, n); left < end; left += TILE)
            for (int64_t top = GJ_MAX(band, left); top < end; top += TILE)
                if (!factor_tile(a, n, top, left, lower))
                    return false;
    GJ_ZERO(upper, n * n);
    for (int64_t band = 0; band < n; band += BAND)
        for (int64_t left = band; left < n; left += TILE)
            for (int64_t top = band; top <= GJ_MIN(left, band + BAND - 1); top += TILE)
                invert_tile(lower, n, top, left, upper);
    for (int64_t i = 0; i < n; i++)
        lower[i * n + i] = 1 / lower[i * n + i];
    return true;
}

GJ_INLINE void add_rows(const double *row, const void *upper, gj_type type, int64_t n, int64_t top,
                        int height, double *restrict sums)
{
    int64_t j = top / VD_LANES * VD_LANES;
    for (; j + VD_LANES <= n; j += VD_LANES) {
        vd sum = vd_load(sums + j);
        UNROLL
        for (int i = 0; i < height; i++)
            sum = vd_fma(vd_all(row[top + i]), vd_load_as(upper, type, (top + i) * n + j), sum);
        vd_store(sums + j, sum);
    }
    for (; j < n; j++)
        for (int i = 0; i < height; i++)
            sums[j] += row[top + i] * gj_value(upper, type, (top + i) * n + j);
}

GJ_INLINE void whiten(const double *row, const void *upper, gj_type type, int64_t n, double *sums)
{
    int64_t top = 0;
    for (; top + TILE <= n; top += TILE)
        add_rows(row, upper, type, n, top, TILE, sums);
    for (; top < n; top++)
        add_rows(row, upper, type, n, top, 1, sums);
}

static double whitened_length(const double *row, const void *upper, gj_type type, int64_t n,
                              double *sums)
{
    GJ_ZERO(sums, n);
    if (type == GJ_FLOAT32)
        whiten(row, upper, GJ_FLOAT32, n, sums);
    else
        whiten(row, upper, GJ_FLOAT64, n, sums);
    return dot(sums, sums, n);
}

const gj_dense_kernels GJ_THIS_ISA(gj_dense_kernels) = {inverse_factor, whitened_length, dot};
