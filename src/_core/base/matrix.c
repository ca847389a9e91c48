#include "base/matrix.h"

#include "base/parallel.h"

gj_matrix gj_dense(const void *values, gj_type type, int64_t rows, int64_t cols)
{
    return (gj_matrix){.values = values, .type = type, .rows = rows, .cols = cols, .stride = cols};
}

void gj_expand_row(const gj_matrix *x, int64_t i, double scale, double *out)
{
    gj_row row = gj_row_of(x, i);
    if (row.columns) {
        GJ_ZERO(out, x->cols);
        for (int64_t j = 0; j < row.count; j++)
            out[row.columns[j]] = gj_value(row.values, x->type, j) * scale;
    } else if (x->type == GJ_FLOAT32) {
        for (int64_t j = 0; j < row.count; j++)
            out[j] = ((const float *)row.values)[j] * scale;
    } else {
        for (int64_t j = 0; j < row.count; j++)
            out[j] = ((const double *)row.values)[j] * scale;
    }
}

gj_matrix gj_slice_rows(const gj_matrix *x, int64_t begin, int64_t end)
{
    gj_matrix slice = *x;
    slice.rows = end - begin;
    if (x->indptr)
        slice.indptr += begin;
    else
        slice.values = gj_offset(x->values, x->type, begin * x->stride);
    return slice;
}

typedef struct {
    const gj_matrix *from, *to;
    const int64_t *rows;
} row_copy;

static void copy_rows(void *job, gj_chunk chunk)
{
    const row_copy *copy = job;
    for (int64_t i = chunk.begin; i < chunk.end; i++) {
        gj_prefetch_row(copy->from, copy->rows[GJ_MIN(i + 12, chunk.end - 1)]);
        gj_row from = gj_row_of(copy->from, copy->rows[i]), to = gj_row_of(copy->to, i);
        memcpy((void *)to.values, from.values, (size_t)from.count * gj_type_size(copy->to->type));
        if (from.columns)
            GJ_COPY((int32_t *)to.columns, from.columns, from.count);
    }
}

gj_status gj_take_rows(gj_context *ctx, const gj_matrix *x, const int64_t *rows, int64_t count,
                       gj_matrix *out)
{
    *out = gj_dense(NULL, x->type, count, x->cols);
    int64_t stored = count * x->cols;
    if (x->indptr) {
        int64_t *indptr;
        GJ_ALLOC(ctx, indptr, count + 1);
        indptr[0] = 0;
        for (int64_t i = 0; i < count; i++)
            indptr[i + 1] = indptr[i] + gj_row_of(x, rows[i]).count;
        stored = indptr[count];
        out->indptr = indptr;
        GJ_ALLOC(ctx, out->indices, stored);
    }
    GJ_ALLOC_BYTES(ctx, out->values, stored, gj_type_size(x->type));
    row_copy copy = {x, out, rows};
    gj_plan plan = gj_plan_loop(ctx, count, 15 + gj_row_ns(x));
    return gj_run(ctx, &plan, copy_rows, &copy);
}

typedef struct {
    const gj_matrix *columns;
    void *out;
} transposition;

/* Four values from each of four columns, `stride` apart, go to four rows, `width` apart. */
GJ_INLINE void transpose_square(const void *from, gj_type type, int64_t stride, void *to,
                                int64_t width)
{
    typedef float four __attribute__((vector_size(16), aligned(4)));
    typedef double two __attribute__((vector_size(16), aligned(8)));
    if (type == GJ_FLOAT64) {
        for (int square = 0; square < 4; square++) {
            const int i = square & 2, j = square % 2 * 2;
            const two a = *(const two *)((const double *)from + j * stride + i),
                      b = *(const two *)((const double *)from + (j + 1) * stride + i);
            *(two *)((double *)to + i * width + j) = (two){a[0], b[0]};
            *(two *)((double *)to + (i + 1) * width + j) = (two){a[1], b[1]};
        }
        return;
    }
    four in[4], mixed[4];
    for (int j = 0; j < 4; j++)
        in[j] = *(const four *)((const float *)from + j * stride);
    for (int j = 0; j < 4; j += 2) {
        mixed[j] = (four){in[j][0], in[j + 1][0], in[j][1], in[j + 1][1]};
        mixed[j + 1] = (four){in[j][2], in[j + 1][2], in[j][3], in[j + 1][3]};
    }
    for (int i = 0; i < 2; i++) {
        const two a = (two)mixed[i], b = (two)mixed[i + 2];
        *(four *)((float *)to + 2 * i * width) = (four)(two){a[0], b[0]};
        *(four *)((float *)to + (2 * i + 1) * width) = (four)(two){a[1], b[1]};
    }
}

GJ_INLINE void transpose_typed(const gj_matrix *columns, gj_type type, gj_chunk chunk, void *out)
{
    const int64_t width = columns->rows, stride = columns->stride;
    const void *from = columns->values;
    const int64_t squared = width < 4 ? chunk.begin : chunk.end - (chunk.end - chunk.begin) % 4;
    /* Few enough columns at a time that each stays a stream which the hardware prefetches. The last
     * square overlaps the one before it. */
    for (int64_t first = 0; first < width; first += 8)
        for (int64_t i = chunk.begin; i < squared; i += 4)
            for (int64_t next = first; next < GJ_MIN(first + 8, width); next += 4) {
                const int64_t j = GJ_MIN(next, width - 4);
                transpose_square(gj_offset(from, type, j * stride + i), type, stride,
                                 (void *)gj_offset(out, type, i * width + j), width);
            }
    for (int64_t j = 0; j < width; j++)
        for (int64_t i = squared; i < chunk.end; i++)
            gj_set_value(out, type, i * width + j, gj_value(from, type, j * stride + i));
}

static void transpose_rows(void *shared, gj_chunk chunk)
{
    const transposition *job = shared;
    if (job->columns->type == GJ_FLOAT32)
        transpose_typed(job->columns, GJ_FLOAT32, chunk, job->out);
    else
        transpose_typed(job->columns, GJ_FLOAT64, chunk, job->out);
}

static gj_status transpose(gj_context *ctx, const gj_matrix *x, void *out)
{
    GJ_REQUIRE(ctx, x && x->values && out && !x->indptr && x->rows >= 1 && x->cols >= 1,
               "a transposition needs a dense matrix and an output");
    transposition job = {x, out};
    gj_plan plan =
        gj_plan_chunks(ctx, x->cols, GJ_MAX(256, 32768 / x->rows / 16 * 16), (double)x->rows);
    return gj_run(ctx, &plan, transpose_rows, &job);
}

gj_status gj_matrix_transpose(gj_context *ctx, const gj_matrix *x, void *out)
{
    return GJ_PUBLIC_CALL(ctx, transpose(ctx, x, out));
}

gj_status gj_widen(gj_context *ctx, const int32_t *items, int64_t count, int64_t **rows)
{
    GJ_ALLOC(ctx, *rows, count);
    for (int64_t i = 0; i < count; i++)
        (*rows)[i] = items[i];
    return GJ_OK;
}

gj_status gj_count_up(gj_context *ctx, int32_t **list, int64_t count)
{
    GJ_ALLOC(ctx, *list, count);
    for (int64_t i = 0; i < count; i++)
        (*list)[i] = (int32_t)i;
    return count > 1 << 16 ? gj_poll(ctx) : GJ_OK;
}
