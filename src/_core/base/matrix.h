/* Reading, checking and sampling a gj_matrix. */
#ifndef GJ_BASE_MATRIX_H
#define GJ_BASE_MATRIX_H

#include "base/context.h"

/* One row's stored values; `columns` is null when the row is dense. */
typedef struct {
    const void *values;
    const int32_t *columns;
    int64_t count;
} gj_row;

GJ_INLINE size_t gj_type_size(gj_type type)
{
    return type == GJ_FLOAT32 ? sizeof(float) : sizeof(double);
}

GJ_INLINE double gj_value(const void *values, gj_type type, int64_t i)
{
    return type == GJ_FLOAT32 ? ((const float *)values)[i] : ((const double *)values)[i];
}

GJ_INLINE void gj_set_value(void *values, gj_type type, int64_t i, double value)
{
    if (type == GJ_FLOAT32)
        ((float *)values)[i] = (float)value;
    else
        ((double *)values)[i] = value;
}

GJ_INLINE const void *gj_offset(const void *values, gj_type type, int64_t i)
{
    return (const char *)values + (size_t)i * gj_type_size(type);
}

GJ_INLINE gj_row gj_row_of(const gj_matrix *x, int64_t i)
{
    if (!x->indptr)
        return (gj_row){gj_offset(x->values, x->type, i * x->stride), NULL, x->cols};
    int64_t start = x->indptr[i];
    return (gj_row){gj_offset(x->values, x->type, start), x->indices + start,
                    x->indptr[i + 1] - start};
}

GJ_INLINE void gj_prefetch_row(const gj_matrix *x, int64_t i)
{
    /* The first lines are enough to set the hardware's prefetcher going. */
    gj_row row = gj_row_of(x, i);
    const char *start = row.values;
    size_t bytes = (size_t)row.count * gj_type_size(x->type);
    __builtin_prefetch(start);
    __builtin_prefetch(start + GJ_MIN(bytes, 64));
    __builtin_prefetch(start + GJ_MIN(bytes, 128));
}

/* Stored values per row, on average. */
static inline double gj_row_length(const gj_matrix *x)
{
    return x->indptr ? 1 + (double)(x->indptr[x->rows] - x->indptr[0]) / (double)x->rows
                     : (double)x->cols;
}

/* A rough time for reading one row and doing a little with each value. */
static inline double gj_row_ns(const gj_matrix *x)
{
    return 2 + gj_row_length(x) * (x->indptr ? 1.5 : 0.3);
}

/* The magnitudes whose squares, and sums of squares, stay normal numbers. */
static inline double gj_largest_allowed(gj_type type)
{
    return type == GJ_FLOAT32 ? 1e19 : 1e140;
}

static inline double gj_smallest_allowed(gj_type type)
{
    return 1 / gj_largest_allowed(type);
}

/* Pointers, sizes and sparse structure: all that reading `x` safely needs. */
gj_status gj_check_shape(gj_context *ctx, const gj_matrix *x);

/* Fails on the first value that is not finite or is too large. `name` is what the message calls the
 * matrix, and `numbers`, if not null, what it calls each row. Passes over the data are dear, so hot
 * paths call this only after their own arithmetic has met such a value. */
gj_status gj_check_values(gj_context *ctx, const gj_matrix *x, const char *name,
                          const int64_t *numbers);

/* The same, for a method that takes NaN as a missing value. */
gj_status gj_check_present_values(gj_context *ctx, const gj_matrix *x);

/* The shape and the values of `count` contiguous vectors, such as centres. */
gj_status gj_check_vectors(gj_context *ctx, const double *values, int64_t count, int64_t cols,
                           const char *name);

/* Refuses rows whose `widest` difference is not zero, yet under gj_smallest_allowed(). */
gj_status gj_check_spread(gj_context *ctx, gj_type type, double widest);

/* That refusal, for a caller that has found it out in another way. */
gj_status gj_refuse_spread(gj_context *ctx, gj_type type);

/* For a table of distances. A dense one is symmetric if it is so up to rounding. */
gj_status gj_check_symmetric(gj_context *ctx, const gj_matrix *x);
gj_status gj_check_not_negative(gj_context *ctx, const gj_matrix *x);

/* Writes row `i`, zeros included, times `scale`. */
void gj_expand_row(const gj_matrix *x, int64_t i, double scale, double *out);

/* Rows [begin, end), without a copy. */
gj_matrix gj_slice_rows(const gj_matrix *x, int64_t begin, int64_t end);

/* A copy of the listed rows, of the same type and layout. */
gj_status gj_take_rows(gj_context *ctx, const gj_matrix *x, const int64_t *rows, int64_t count,
                       gj_matrix *out);

/* A list of items as row numbers. */
gj_status gj_widen(gj_context *ctx, const int32_t *items, int64_t count, int64_t **rows);

/* 0, 1, ..., count - 1. */
gj_status gj_count_up(gj_context *ctx, int32_t **list, int64_t count);

/* Refuses weights that are negative or not finite, and gives their range: [1, 1] for null. */
gj_status gj_check_weights(gj_context *ctx, const double *weights, int64_t count, double *lightest,
                           double *heaviest);

/* The same, and refuses weights that are all zero. */
gj_status gj_check_fit_weights(gj_context *ctx, const double *weights, int64_t count,
                               double *lightest, double *heaviest);

gj_status gj_check_cluster_count(gj_context *ctx, int64_t n_clusters, int64_t rows);

#endif
