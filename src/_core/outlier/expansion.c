#include "outlier/expansion.h"

#include "base/parallel.h"
#include "linalg/dense.h"
#include "simd/exact.h"

enum {
    BLOCK = 12,
    LINE = 8, /* doubles */
    GROUP_BYTES = 16 << 20
};

gj_status gj_check_svm_kernel(gj_context *ctx, const gj_svm_kernel *kernel, const gj_matrix *x)
{
    GJ_TRY(gj_check_shape(ctx, x));
    GJ_REQUIRE(ctx,
               (unsigned)kernel->kind <= GJ_SVM_PRECOMPUTED && isfinite(kernel->gamma) &&
                   isfinite(kernel->coef0) && kernel->degree >= 0,
               "the kernel is unknown, or has a parameter out of range");
    GJ_REQUIRE(ctx, kernel->kind != GJ_SVM_PRECOMPUTED || !x->indptr,
               "a precomputed kernel must be dense");
    return gj_check_values(ctx, x, "X", NULL);
}

static bool reads_rows(const gj_expansion *e)
{
    return e->kernel.kind != GJ_SVM_PRECOMPUTED;
}

/* Sparse rows that are fairly full are expanded. */
static int64_t row_room(const gj_expansion *e)
{
    return reads_rows(e) && 4 * gj_row_length(e->x) >= (double)e->x->cols
               ? gj_padded(e->x->cols, GJ_FLOAT64)
               : 0;
}

static int64_t scratch_size(const gj_expansion *e)
{
    return BLOCK * (e->capacity + LINE + row_room(e));
}

static double row_ns(const gj_expansion *e, int64_t n_vectors)
{
    const double length = reads_rows(e) ? gj_row_length(e->x) : 20;
    return 5 + length * 0.3 + (double)n_vectors * (0.3 + length * (e->x->indptr ? 0.1 : 0.025));
}

gj_status gj_expansion_init(gj_context *ctx, gj_expansion *e, const gj_svm_kernel *kernel,
                            const gj_matrix *x, int64_t n_vectors)
{
    *e = (gj_expansion){.ctx = ctx, .kernel = *kernel, .x = x};
    const int64_t cols = reads_rows(e) ? x->cols : 1;
    e->capacity =
        gj_padded(gj_clamp(GROUP_BYTES / 8 / cols, 1, GJ_MIN(GJ_GROUP, n_vectors)), GJ_FLOAT64);
    e->workers = gj_plan_chunks(ctx, x->rows, BLOCK, row_ns(e, e->capacity)).workers;
    GJ_ALLOC_ZEROS(ctx, e->values, cols * (e->capacity + LINE));
    GJ_ALLOC_ZEROS(ctx, e->origin, cols);
    GJ_ALLOC(ctx, e->lengths, e->capacity + LINE);
    GJ_ALLOC(ctx, e->coefficients, e->capacity + LINE);
    GJ_ALLOC(ctx, e->scratch, e->workers * scratch_size(e));
    return GJ_OK;
}

static double squared_length(gj_row row, gj_type type)
{
    double length = 0;
    for (int64_t p = 0; p < row.count; p++)
        length += gj_value(row.values, type, p) * gj_value(row.values, type, p);
    return length;
}

/* For near rows, whose products cancel. */
static double squared_distance(gj_row a, gj_type a_type, gj_row b, gj_type b_type)
{
    double sum = 0;
    for (int64_t p = 0, q = 0; p < a.count || q < b.count;) {
        const int64_t left = p < a.count ? a.columns[p] : INT64_MAX;
        const int64_t right = q == b.count ? INT64_MAX : b.columns ? b.columns[q] : q;
        const double gap = (left <= right ? gj_value(a.values, a_type, p++) : 0) -
                           (right <= left ? gj_value(b.values, b_type, q++) : 0);
        sum += gap * gap;
    }
    return sum;
}

typedef struct {
    gj_expansion *expansion;
    const gj_kernel_pass *pass;
    int64_t first; /* the group's place in the list of vectors */
    bool in_place; /* for so few rows that transposing the group would take longest */
} group_job;

static int64_t number_at(const int64_t *list, int64_t place)
{
    return list ? list[place] : place;
}

static gj_row vector_at(const group_job *job, int64_t v)
{
    return gj_row_of(job->pass->source, number_at(job->pass->vectors, job->first + v));
}

/* Dense vectors go a cache line of them at a time. The last is repeated to fill its line. */
static void write_line(const group_job *job, int64_t first)
{
    const gj_expansion *e = job->expansion;
    const gj_type type = job->pass->source->type;
    const int64_t cols = job->pass->source->cols, stride = e->stride;
    const void *rows[LINE];
    for (int v = 0; v < LINE; v++)
        rows[v] = vector_at(job, GJ_MIN(first + v, e->count - 1)).values;
    double *restrict line = e->values + first, lengths[LINE] = {0};
    for (int64_t p = 0; p < cols; p++, line += stride)
        for (int v = 0; v < LINE; v++) {
            const double value = line[v] = gj_value(rows[v], type, p) - e->origin[p];
            lengths[v] += value * value;
        }
    GJ_COPY(e->lengths + first, lengths, LINE);
}

/* Only what the vectors store is written or, with `erasing`, set back to zero. */
static void write_group(const group_job *job, bool erasing)
{
    const gj_expansion *e = job->expansion;
    const gj_matrix *source = job->pass->source;
    for (int64_t v = 0; v < e->count; v++) {
        const gj_row row = vector_at(job, v);
        double *const column = e->values + v;
        const int64_t stride = e->stride;
        const gj_type type = source->type;
        if (!row.columns && v % LINE == 0)
            write_line(job, v);
        for (int64_t p = 0; row.columns && p < row.count; p++)
            column[row.columns[p] * stride] = erasing ? 0 : gj_value(row.values, type, p);
        if (row.columns)
            e->lengths[v] = e->x->indptr && !erasing ? squared_length(row, source->type) : 0;
    }
}

static bool has_wide_distances(const gj_expansion *e, const gj_kernel_pass *pass)
{
    return e->kernel.kind == GJ_SVM_RBF && row_room(e) >= 24 && !pass->source->indptr;
}

/* Products take half the arithmetic of differences. Taken from one of the vectors, they err by a
 * few roundings of the squared lengths, which is harmless while gamma keeps those small. */
static void load_group(const group_job *job)
{
    gj_expansion *e = job->expansion;
    const gj_kernel_pass *pass = job->pass;
    e->by_products = has_wide_distances(e, pass) && !job->in_place;
    if (e->by_products) {
        gj_expand_row(pass->source, number_at(pass->vectors, job->first), 1, e->origin);
        write_group(job, false);
        for (int64_t v = 0; v < e->count; v++)
            e->by_products &= e->kernel.gamma * e->lengths[v] <= 32;
        if (e->by_products)
            return;
    }
    if (has_wide_distances(e, pass))
        GJ_ZERO(e->origin, e->x->cols);
    if (!job->in_place)
        write_group(job, false);
}

static void measure_in_place(const group_job *job, double *row, double *values)
{
    const gj_expansion *e = job->expansion;
    const gj_points vectors = {*job->pass->source, NULL};
    for (int64_t v = 0; v < e->count; v++)
        values[v] = gj_exact_kernels_for(e->ctx)->to_target(
            &vectors, number_at(job->pass->vectors, job->first + v), (gj_targets){row, NULL}, 0);
    GJ_ZERO(values + e->count, e->stride - e->count);
}

/* Squared distances or dot products. */
static void compare_block(const group_job *job, int64_t first, int64_t count, double *values)
{
    const gj_expansion *e = job->expansion;
    const gj_product_kernels *kernels = gj_product_kernels_for(e->ctx);
    const gj_matrix *x = e->x;
    const bool distances = e->kernel.kind == GJ_SVM_RBF;
    if (row_room(e)) {
        double *rows = values + BLOCK * (e->capacity + LINE);
        const gj_window window = {x,       job->pass->rows, first, count, 0,
                                  x->cols, e->origin,       NULL,  NULL};
        const gj_product product = {count,     e->stride, x->cols, rows,      row_room(e), 1,
                                    e->values, e->stride, values,  e->stride, {0}};
        kernels->of[GJ_FLOAT64].center(&window, rows, row_room(e));
        if (job->in_place) {
            for (int64_t i = 0; i < count; i++)
                measure_in_place(job, rows + i * row_room(e), values + i * e->stride);
            return;
        }
        (distances && !e->by_products ? kernels->squared_distances
                                      : kernels->of[GJ_FLOAT64].multiply)(&product);
        for (int64_t i = 0; e->by_products && i < count; i++, values += e->stride) {
            const double *row = rows + i * row_room(e), *restrict lengths = e->lengths;
            const double length = gj_dense_kernels_for(e->ctx)->dot(row, row, x->cols);
            for (int64_t v = 0, stride = e->stride; v < stride; v++)
                values[v] = GJ_MAX(length + lengths[v] - 2 * values[v], 0);
        }
        return;
    }
    for (int64_t i = 0; i < count; i++, values += e->stride) {
        const gj_row row = gj_row_of(x, number_at(job->pass->rows, first + i));
        if (!reads_rows(e)) {
            for (int64_t v = 0; v < e->stride; v++)
                values[v] = v < e->count ? gj_value(row.values, x->type,
                                                    number_at(job->pass->vectors, job->first + v))
                                         : 0;
            continue;
        }
        kernels->sparse_multiply(row, x->type, e->values, e->stride, values);
        const double length = distances ? squared_length(row, x->type) : 0;
        for (int64_t v = 0; distances && v < e->stride; v++) {
            values[v] = length + e->lengths[v] - 2 * values[v];
            if (GJ_UNLIKELY(v < e->count && values[v] < 1e-3 * length))
                values[v] =
                    squared_distance(row, x->type, vector_at(job, v), job->pass->source->type);
        }
    }
}

static void expand_rows(void *shared, gj_chunk chunk)
{
    const group_job *job = shared;
    const gj_expansion *e = job->expansion;
    const gj_kernel_pass *pass = job->pass;
    double *values = e->scratch + chunk.worker * scratch_size(e);
    for (int64_t first = chunk.begin; first < chunk.end; first += BLOCK) {
        const int64_t count = GJ_MIN(BLOCK, chunk.end - first);
        double sums[BLOCK] = {0};
        compare_block(job, first, count, values);
        gj_svm_kernels_for(e->ctx)->finish(&e->kernel, values, count, e->stride, e->coefficients,
                                           sums);
        for (int64_t i = 0; pass->sums && i < count; i++)
            pass->sums[number_at(pass->rows, first + i)] += sums[i];
        for (int64_t i = 0; pass->table && i < count; i++)
            GJ_COPY(pass->table + (first + i) * pass->table_stride + job->first,
                    values + i * e->stride, e->count);
        for (int64_t v = 0; pass->columns && v < e->count; v++)
            for (int64_t i = 0; pass->columns[job->first + v] && i < count; i++)
                pass->columns[job->first + v][number_at(pass->rows, first + i)] =
                    values[i * e->stride + v];
    }
}

gj_status gj_expand(gj_expansion *e, const gj_kernel_pass *pass)
{
    group_job job = {e, pass, 0, pass->n_rows <= 3 && has_wide_distances(e, pass)};
    for (; job.first < pass->n_vectors; job.first += e->capacity) {
        e->count = GJ_MIN(e->capacity, pass->n_vectors - job.first);
        /* An odd number of cache lines keeps the rows of a wide group out of each other's sets. */
        e->stride = gj_padded(e->count, GJ_FLOAT64) | (e->count > 56 ? LINE : 0);
        for (int64_t v = 0; v < e->stride; v++) {
            e->lengths[v] = 0;
            e->coefficients[v] = pass->sums && v < e->count ? pass->coefficients[job.first + v] : 0;
        }
        if (reads_rows(e))
            load_group(&job);
        const double each = row_ns(e, e->count);
        const int64_t grain = gj_round_up(gj_plan_loop(e->ctx, pass->n_rows, each).grain, BLOCK);
        gj_plan plan = gj_plan_chunks(e->ctx, pass->n_rows, grain, each);
        plan.workers = GJ_MIN(plan.workers, e->workers);
        GJ_TRY(gj_run(e->ctx, &plan, expand_rows, &job));
        /* Dense vectors write over each other, and what is left in the padding counts for nothing.
         */
        if (reads_rows(e) && pass->source->indptr)
            write_group(&job, true);
    }
    return GJ_OK;
}

static gj_status score(gj_context *ctx, const gj_svm *model, const gj_matrix *x, double *scores)
{
    GJ_REQUIRE(ctx, model && model->coefficients && model->count > 0 && scores,
               "the model, its coefficients or the output is null");
    GJ_TRY(gj_check_svm_kernel(ctx, &model->kernel, x));
    GJ_REQUIRE(ctx, model->kernel.gamma >= 0, "gamma must not be negative");
    const bool precomputed = model->kernel.kind == GJ_SVM_PRECOMPUTED;
    for (int64_t v = 0; precomputed && v < model->count; v++)
        GJ_REQUIRE(ctx, model->support && model->support[v] >= 0 && model->support[v] < x->cols,
                   "support vector %" PRId64 " is not among the columns of X", v);
    if (!precomputed) {
        GJ_TRY(gj_check_shape(ctx, &model->vectors));
        GJ_REQUIRE(ctx, model->vectors.rows == model->count && model->vectors.cols == x->cols,
                   "X has %" PRId64 " columns, but the support vectors are %" PRId64 " by %" PRId64,
                   x->cols, model->vectors.rows, model->vectors.cols);
    }
    gj_expansion expansion;
    GJ_TRY(gj_expansion_init(ctx, &expansion, &model->kernel, x, model->count));
    GJ_ZERO(scores, x->rows);
    return gj_expand(&expansion,
                     &(gj_kernel_pass){NULL, x->rows, &model->vectors,
                                       precomputed ? model->support : NULL, model->coefficients,
                                       model->count, .sums = scores});
}

gj_status gj_svm_score(gj_context *ctx, const gj_svm *model, const gj_matrix *x, double *scores)
{
    return GJ_PUBLIC_CALL(ctx, score(ctx, model, x, scores));
}
