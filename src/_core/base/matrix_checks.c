/* What the core refuses of its input. */
#include "base/matrix.h"

#include <stdatomic.h>

#include "base/parallel.h"

/* The first of rows [begin, end) that fails, or `end`. */
typedef int64_t (*row_test)(const gj_matrix *x, int64_t begin, int64_t end);

typedef struct {
    const gj_matrix *x;
    row_test first_bad_in;
    atomic_int_fast64_t first_bad;
} row_search;

static void search_rows(void *job, gj_chunk chunk)
{
    row_search *search = job;
    int_fast64_t first = search->first_bad;
    int64_t bad =
        chunk.begin < first ? search->first_bad_in(search->x, chunk.begin, chunk.end) : first;
    while (bad < GJ_MIN(first, chunk.end) &&
           !atomic_compare_exchange_weak(&search->first_bad, &first, bad)) {
    }
}

/* Gives x->rows when every row is sound. */
static gj_status find_bad_row(gj_context *ctx, const gj_matrix *x, row_test test, int64_t *row)
{
    row_search search = {x, test, x->rows};
    gj_plan plan = gj_plan_loop(ctx, x->rows, gj_row_ns(x));
    GJ_TRY(gj_run(ctx, &plan, search_rows, &search));
    *row = search.first_bad;
    return GJ_OK;
}

static bool has_sound_columns(const gj_matrix *x, int64_t i)
{
    int64_t begin = x->indptr[i], end = x->indptr[i + 1];
    if (begin < 0 || end < begin || end > x->indptr[x->rows])
        return false;
    int disordered = 0;
    for (int64_t p = begin + 1; p < end; p++)
        disordered |= x->indices[p] <= x->indices[p - 1];
    return begin == end || (!disordered && x->indices[begin] >= 0 && x->indices[end - 1] < x->cols);
}

static int64_t first_row_with_bad_columns(const gj_matrix *x, int64_t begin, int64_t end)
{
    while (begin < end && has_sound_columns(x, begin))
        begin++;
    return begin;
}

gj_status gj_check_shape(gj_context *ctx, const gj_matrix *x)
{
    GJ_REQUIRE(ctx, x && x->values, "the matrix or its values are null");
    GJ_REQUIRE(ctx, x->type == GJ_FLOAT32 || x->type == GJ_FLOAT64, "unknown element type %d",
               (int)x->type);
    GJ_REQUIRE(
        ctx, x->rows >= 1 && x->rows <= INT64_C(1) << 48 && x->cols >= 1 && x->cols <= INT32_MAX,
        "a matrix needs 1 to 2^48 rows and 1 to 2^31 - 1 columns, not %" PRId64 " by %" PRId64,
        x->rows, x->cols);
    if (!x->indptr) {
        GJ_REQUIRE(ctx, x->stride >= x->cols && x->stride <= INT64_MAX / 8 / x->rows,
                   "stride=%" PRId64 " does not suit %" PRId64 " rows of %" PRId64 " columns",
                   x->stride, x->rows, x->cols);
        return GJ_OK;
    }
    GJ_REQUIRE(ctx, x->indices && x->indptr[0] >= 0 && x->indptr[x->rows] >= x->indptr[0],
               "the sparse matrix has no indices, or its offsets fall");
    int64_t row;
    GJ_TRY(find_bad_row(ctx, x, first_row_with_bad_columns, &row));
    GJ_REQUIRE(ctx, row == x->rows,
               "row %" PRId64 " of the sparse matrix has indices out of order or out of range",
               row);
    return GJ_OK;
}

/* The top 32 bits order magnitudes nearly well enough, and comparing them vectorises anywhere. */
GJ_INLINE bool surely_sound(const void *values, gj_type type, int64_t count)
{
    const double limit = gj_largest_allowed(type);
    const float narrow_limit = (float)limit;
    int32_t bound, doubtful = 0;
    int64_t wide;
    memcpy(&wide, &limit, sizeof wide);
    memcpy(&bound, &narrow_limit, sizeof bound);
    bound = type == GJ_FLOAT32 ? bound : (int32_t)(wide >> 32);
    for (int64_t j = 0; j < count; j++) {
        int32_t top;
        memcpy(&top, (const char *)gj_offset(values, type, j + 1) - sizeof top, sizeof top);
        doubtful |= -((top & INT32_MAX) >= bound);
    }
    return !doubtful;
}

/* The position of the first bad value, or the row's count. */
static int64_t first_bad_value(gj_row row, gj_type type, bool nan_is_sound)
{
    int64_t j = 0;
    for (; j < row.count; j++) {
        const double value = gj_value(row.values, type, j);
        if (isnan(value) ? !nan_is_sound : fabs(value) > gj_largest_allowed(type))
            break;
    }
    return j;
}

static int64_t first_bad_row(const gj_matrix *x, int64_t begin, int64_t end, bool nan_is_sound)
{
    const int64_t run = x->indptr || x->stride == x->cols ? end - begin : 1;
    for (; begin < end; begin += run) {
        const void *values = gj_row_of(x, begin).values;
        int64_t count = x->indptr ? x->indptr[end] - x->indptr[begin] : run * x->cols;
        if (x->type == GJ_FLOAT32 ? surely_sound(values, GJ_FLOAT32, count)
                                  : surely_sound(values, GJ_FLOAT64, count))
            continue;
        for (int64_t i = begin; i < begin + run; i++)
            if (first_bad_value(gj_row_of(x, i), x->type, nan_is_sound) < gj_row_of(x, i).count)
                return i;
    }
    return end;
}

static int64_t first_row_with_bad_value(const gj_matrix *x, int64_t begin, int64_t end)
{
    return first_bad_row(x, begin, end, false);
}

static int64_t first_row_with_huge_value(const gj_matrix *x, int64_t begin, int64_t end)
{
    return first_bad_row(x, begin, end, true);
}

static gj_status check_values(gj_context *ctx, const gj_matrix *x, const char *name,
                              const int64_t *numbers, bool nan_is_sound)
{
    int64_t i;
    GJ_TRY(find_bad_row(ctx, x, nan_is_sound ? first_row_with_huge_value : first_row_with_bad_value,
                        &i));
    if (i == x->rows)
        return GJ_OK;
    gj_row row = gj_row_of(x, i);
    double limit = gj_largest_allowed(x->type);
    int64_t j = first_bad_value(row, x->type, nan_is_sound);
    double value = gj_value(row.values, x->type, j);
    int64_t number = numbers ? numbers[i] : i, column = row.columns ? row.columns[j] : j;
    if (!isfinite(value))
        return gj_fail(ctx, GJ_INVALID, "%s contains %s at row %" PRId64 ", column %" PRId64, name,
                       isnan(value) ? "NaN" : "infinity", number, column);
    return gj_fail(ctx, GJ_INVALID,
                   "%s contains %g, too large since squares overflow beyond %g (rescale the data),"
                   " at row %" PRId64 ", column %" PRId64,
                   name, value, limit, number, column);
}

gj_status gj_check_values(gj_context *ctx, const gj_matrix *x, const char *name,
                          const int64_t *numbers)
{
    return check_values(ctx, x, name, numbers, false);
}

gj_status gj_check_present_values(gj_context *ctx, const gj_matrix *x)
{
    return check_values(ctx, x, "X", NULL, true);
}

gj_status gj_check_vectors(gj_context *ctx, const double *values, int64_t count, int64_t cols,
                           const char *name)
{
    const gj_matrix vectors = gj_dense(values, GJ_FLOAT64, count, cols);
    GJ_TRY(gj_check_shape(ctx, &vectors));
    return gj_check_values(ctx, &vectors, name, NULL);
}

gj_status gj_refuse_spread(gj_context *ctx, gj_type type)
{
    return gj_fail(
        ctx, GJ_INVALID,
        "the rows of X differ by less than %g, too small since squares underflow and vanish "
        "(rescale the data)",
        gj_smallest_allowed(type));
}

gj_status gj_check_spread(gj_context *ctx, gj_type type, double widest)
{
    return widest == 0 || widest >= gj_smallest_allowed(type) ? GJ_OK : gj_refuse_spread(ctx, type);
}

gj_status gj_spread_check(gj_context *ctx, gj_type type, double widest)
{
    return GJ_PUBLIC_CALL(ctx, gj_check_spread(ctx, type, widest));
}

static int64_t first_negative_value(gj_row row, gj_type type)
{
    /* The sign bits alone, which vectorises, clear most rows. */
    uint64_t bits = 0, word = 0;
    const size_t bytes = (size_t)row.count * gj_type_size(type);
    for (size_t at = 0; at + 8 <= bytes; at += 8) {
        memcpy(&word, (const char *)row.values + at, 8);
        bits |= word;
    }
    const bool signs = bits >> 63 || (type == GJ_FLOAT32 && bits >> 31 & 1);
    int64_t j = signs ? 0 : GJ_MAX(row.count - 1, 0);
    while (j < row.count && gj_value(row.values, type, j) >= 0)
        j++;
    return j;
}

static int64_t first_row_with_negative_value(const gj_matrix *x, int64_t begin, int64_t end)
{
    while (begin < end &&
           first_negative_value(gj_row_of(x, begin), x->type) == gj_row_of(x, begin).count)
        begin++;
    return begin;
}

gj_status gj_check_not_negative(gj_context *ctx, const gj_matrix *x)
{
    int64_t i;
    GJ_TRY(find_bad_row(ctx, x, first_row_with_negative_value, &i));
    if (i == x->rows)
        return GJ_OK;
    gj_row row = gj_row_of(x, i);
    int64_t j = first_negative_value(row, x->type);
    return gj_fail(ctx, GJ_INVALID,
                   "Negative values in data cannot be distances: X contains %g at row %" PRId64
                   ", column %" PRId64,
                   gj_value(row.values, x->type, j), i, row.columns ? row.columns[j] : j);
}

static bool mirrors(const gj_matrix *x, int64_t i, int64_t j)
{
    const double a = gj_value(x->values, x->type, i * x->stride + j),
                 b = gj_value(x->values, x->type, j * x->stride + i);
    return fabs(a - b) <= (x->type == GJ_FLOAT32 ? 1e-3 : 1e-6) * (a + b);
}

static int64_t first_row_unlike_its_column(const gj_matrix *x, int64_t begin, int64_t end)
{
    for (int64_t j = 0; j < end; j++)
        for (int64_t i = GJ_MAX(begin, j + 1); i < end; i++)
            end = mirrors(x, i, j) ? end : i;
    return end;
}

gj_status gj_check_symmetric(gj_context *ctx, const gj_matrix *x)
{
    int64_t i, j = 0;
    GJ_TRY(find_bad_row(ctx, x, first_row_unlike_its_column, &i));
    while (i < x->rows && j < i && mirrors(x, i, j))
        j++;
    GJ_REQUIRE(ctx, i == x->rows,
               "X must be symmetric, but differs from its transpose at row %" PRId64
               ", column %" PRId64,
               i, j);
    return GJ_OK;
}

static gj_status check_matrix(gj_context *ctx, const gj_matrix *x)
{
    GJ_TRY(gj_check_shape(ctx, x));
    return gj_check_values(ctx, x, "X", NULL);
}

gj_status gj_matrix_check(gj_context *ctx, const gj_matrix *x)
{
    return GJ_PUBLIC_CALL(ctx, check_matrix(ctx, x));
}

gj_status gj_check_weights(gj_context *ctx, const double *weights, int64_t count, double *lightest,
                           double *heaviest)
{
    double low = weights ? INFINITY : 1, high = weights ? 0 : 1;
    for (int64_t i = 0; weights && i < count; i++) {
        GJ_REQUIRE(ctx, weights[i] >= 0 && weights[i] <= DBL_MAX,
                   "sample_weight must be finite and not negative, but entry %" PRId64 " is %g", i,
                   weights[i]);
        low = GJ_MIN(low, weights[i]);
        high = GJ_MAX(high, weights[i]);
    }
    *lightest = low;
    *heaviest = high;
    return GJ_OK;
}

gj_status gj_check_fit_weights(gj_context *ctx, const double *weights, int64_t count,
                               double *lightest, double *heaviest)
{
    GJ_TRY(gj_check_weights(ctx, weights, count, lightest, heaviest));
    GJ_REQUIRE(ctx, *heaviest > 0, "sample_weight is zero for every row");
    return GJ_OK;
}

gj_status gj_weights_check(gj_context *ctx, const double *weights, int64_t count)
{
    double lightest, heaviest = 0;
    return GJ_PUBLIC_CALL(ctx, gj_check_fit_weights(ctx, weights, count, &lightest, &heaviest));
}

gj_status gj_check_cluster_count(gj_context *ctx, int64_t n_clusters, int64_t rows)
{
    GJ_REQUIRE(ctx, n_clusters >= 1 && n_clusters <= rows,
               "too few rows: n_samples=%" PRId64 " should be >= n_clusters=%" PRId64 " >= 1", rows,
               n_clusters);
    return GJ_OK;
}
