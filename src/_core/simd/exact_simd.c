#include "simd/exact.h"

#include "simd/vector.h"

enum {
    PARTS = GJ_FEW_COLS, /* interleaved partial sums, whatever the vector width */
    VECTORS = PARTS / VD_LANES
};

enum layout {
    DENSE,
    SCALED,
    TO_ORIGIN,
    SPARSE
};

GJ_INLINE double dense(const void *x, gj_type type, enum layout layout, double scale,
                       const double *target, int64_t cols)
{
    double sum = 0;
    int64_t j = 0;
    if (cols >= PARTS) {
        vd parts[VECTORS] = {{0}};
        for (; j + PARTS <= cols; j += PARTS) {
            UNROLL
            for (int v = 0; v < VECTORS; v++) {
                vd gap = vd_load_as(x, type, j + v * VD_LANES);
                gap = layout == SCALED ? gap * scale : gap;
                gap = layout != TO_ORIGIN ? gap - vd_load(target + j + v * VD_LANES) : gap;
                parts[v] += gap * gap;
            }
        }
#define PART(i) parts[(i) / VD_LANES][(i) % VD_LANES]
        sum = ((PART(0) + PART(1)) + (PART(2) + PART(3))) +
              ((PART(4) + PART(5)) + (PART(6) + PART(7)));
    }
    UNROLL
    for (int tail = 0; tail < PARTS - 1; tail++, j++) {
        if (j == cols)
            break;
        double gap = layout == SCALED ? gj_value(x, type, j) * scale : gj_value(x, type, j);
        gap = layout != TO_ORIGIN ? gap - target[j] : gap;
        sum += gap * gap;
    }
    return sum;
}

GJ_INLINE double sparse(gj_row row, gj_type type, double scale, const double *target,
                        const double *length)
{
    double inside = 0, covered = 0, covered_low = 0;
    for (int64_t p = 0; p < row.count; p++) {
        double value = target[row.columns[p]], gap = gj_value(row.values, type, p) * scale - value;
        inside += gap * gap;
        gj_add_exactly(&covered, &covered_low, value * value);
    }
    double outside = (length[0] - covered) + (length[1] - covered_low);
    return outside > 0x1p-96 * length[0] ? inside + outside : inside;
}

GJ_INLINE void measure(const gj_points *points, gj_type type, enum layout layout, int64_t cols,
                       int64_t first, const int32_t *offsets, int64_t count, gj_targets targets,
                       const int32_t *labels, double *restrict out)
{
    const gj_matrix x = points->x;
    for (int64_t i = 0; i < count; i++) {
        int64_t offset = offsets ? offsets[i] : i, row = first + offset;
        int64_t label = labels ? labels[offset] : 0;
        const double *target = targets.values + label * cols;
        if (offsets && i + 8 < count && cols > 4)
            gj_prefetch_row(&x, first + offsets[i + 8]);
        if (layout == SPARSE)
            out[i] = sparse(gj_row_of(&x, row), type, gj_scale_of(points, row), target,
                            targets.lengths + 2 * label);
        else
            out[i] = dense(gj_offset(x.values, type, row * x.stride), type, layout,
                           layout == SCALED ? points->scales[row] : 1, target, cols);
    }
}

GJ_INLINE void measure_typed(const gj_points *points, gj_type type, int64_t first,
                             const int32_t *offsets, int64_t count, gj_targets targets,
                             const int32_t *labels, double *out)
{
#define MEASURE(layout, cols)                                                                      \
    measure(points, type, layout, cols, first, offsets, count, targets, labels, out)
    if (points->x.indptr)
        MEASURE(SPARSE, points->x.cols);
    else if (points->scales)
        MEASURE(SCALED, points->x.cols);
    else if (points->x.cols == 2)
        MEASURE(DENSE, 2);
    else if (points->x.cols == 3)
        MEASURE(DENSE, 3);
    else
        MEASURE(DENSE, points->x.cols);
}

static void to_labels(const gj_points *points, int64_t first, const int32_t *offsets, int64_t count,
                      gj_targets targets, const int32_t *labels, double *out)
{
    if (points->x.type == GJ_FLOAT32)
        measure_typed(points, GJ_FLOAT32, first, offsets, count, targets, labels, out);
    else
        measure_typed(points, GJ_FLOAT64, first, offsets, count, targets, labels, out);
}

static double to_target(const gj_points *points, int64_t row, gj_targets targets, int64_t target)
{
    double distance = 0;
    int32_t label = (int32_t)target;
    if (points->x.type == GJ_FLOAT32)
        measure_typed(points, GJ_FLOAT32, row, NULL, 1, targets, &label, &distance);
    else
        measure_typed(points, GJ_FLOAT64, row, NULL, 1, targets, &label, &distance);
    return distance;
}

/* Lane i gets the sum of neighbouring lanes 2i and 2i + 1 of `a` followed by `b`. */
GJ_INLINE vd add_neighbors(vd a, vd b)
{
#if GJ_VECTOR_BYTES == 16
    return ZIP(a, b, 0, 2) + ZIP(a, b, 1, 3);
#elif GJ_VECTOR_BYTES == 32
    const vd sums = ZIP(a, b, 0, 4, 2, 6) + ZIP(a, b, 1, 5, 3, 7);
    return ZIP(sums, sums, 0, 2, 1, 3);
#else
    return ZIP(a, b, 0, 2, 4, 6, 8, 10, 12, 14) + ZIP(a, b, 1, 3, 5, 7, 9, 11, 13, 15);
#endif
}

/* The part of dense() that is summed in parts, for a vector of rows: one in each lane. */
GJ_INLINE vd whole_parts(const void *const *rows, gj_type type, int64_t cols, const double *target,
                         uintptr_t *ahead, int lines)
{
    vd parts[PARTS] = {{0}};
    for (int64_t j = 0; j + PARTS <= cols; j += PARTS) {
        /* The next rows arrive while these meet their targets. */
        for (int line = 0; line < lines; line++, *ahead += 64)
            __builtin_prefetch((const void *)*ahead, 0, 2);
        UNROLL
        for (int i = 0; i < PARTS; i++) {
            const int64_t at = j + i % VECTORS * VD_LANES;
            const vd gap = vd_load_as(rows[i / VECTORS], type, at) - vd_load(target + at);
            parts[i] += gap * gap;
        }
    }
    UNROLL
    for (int left = PARTS / 2; left; left /= 2) {
        UNROLL
        for (int i = 0; i < left; i++)
            parts[i] = add_neighbors(parts[2 * i], parts[2 * i + 1]);
    }
    return parts[0];
}

/* Rows in lanes, `vectors` at a time to hide the latency of the running minimum. `tail` is the
 * number of columns past the last whole group, and is a constant if there is no such group. */
GJ_INLINE bool nearest_typed(const gj_matrix *x, gj_type type, bool grouped, int tail,
                             int64_t first, int64_t count, const double *targets, int64_t n_targets,
                             double limit, int32_t *restrict labels, double *restrict distances)
{
    typedef int32_t narrow __attribute__((vector_size(GJ_VECTOR_BYTES / 2), aligned(4)));
    const void *values = gj_row_of(x, first).values;
    const int64_t stride = x->stride, cols = grouped ? x->cols : tail, whole = cols - tail;
    const int vectors = grouped ? 1 : 2;
    const int lines = (int)gj_ceil_div((int64_t)gj_type_size(type) * VD_LANES / 8, n_targets);
    unsigned within = ~0u;
    for (int64_t at = 0; at < count; at += vectors * VD_LANES) {
        vd columns[2][PARTS], least[2] = {vd_all(INFINITY), vd_all(INFINITY)}, label[2] = {{0}};
        const void *rows[2 * VD_LANES];
        UNROLL
        for (int i = 0; i < vectors * VD_LANES; i++)
            rows[i] = gj_offset(values, type, GJ_MIN(at + i, count - 1) * stride);
        UNROLL
        for (int i = 0; i < vectors * (PARTS - 1); i++) {
            vd column = {0};
            UNROLL
            for (int lane = 0; lane < VD_LANES; lane++)
                if (i / vectors < tail)
                    column[lane] =
                        gj_value(rows[i % vectors * VD_LANES + lane], type, whole + i / vectors);
            columns[i % vectors][i / vectors] = column;
        }
        const uintptr_t span = (uintptr_t)stride * gj_type_size(type) * VD_LANES;
        uintptr_t ahead = (uintptr_t)rows[0] + GJ_MAX(span, 16384);
        vd number = {0};
        for (const double *target = targets; target < targets + n_targets * cols; target += cols) {
            UNROLL
            for (int v = 0; v < vectors; v++) {
                vd sum = grouped ? whole_parts(rows, type, cols, target, &ahead, lines) : (vd){0};
                UNROLL
                for (int j = 0; j < PARTS - 1; j++) {
                    if (j == tail)
                        break;
                    const vd gap = columns[v][j] - target[whole + j];
                    sum = grouped || j ? sum + gap * gap : gap * gap;
                }
                /* Numbers rise, so the largest that ever won is the last. */
                label[v] = vd_max(label[v], (vd)((vi)(sum < least[v]) & (vi)number));
                least[v] = vd_min(least[v], sum);
            }
            number += 1;
        }
        UNROLL
        for (int v = 0; v < vectors; v++) {
            *(narrow *)(labels + at + v * VD_LANES) = __builtin_convertvector(label[v], narrow);
            vd_store(distances + at + v * VD_LANES, least[v]);
            within &= vd_at_most(least[v], vd_all(limit));
        }
    }
    return within == (1u << VD_LANES) - 1;
}

static bool nearest(const gj_matrix *x, int64_t first, int64_t count, const double *targets,
                    int64_t n_targets, double limit, int32_t *labels, double *distances)
{
#define TYPED(type, ...)                                                                           \
    nearest_typed(x, type, __VA_ARGS__, first, count, targets, n_targets, limit, labels, distances)
#define NEAREST(...)                                                                               \
    x->type == GJ_FLOAT32 ? TYPED(GJ_FLOAT32, __VA_ARGS__) : TYPED(GJ_FLOAT64, __VA_ARGS__)
#define CASE(n)                                                                                    \
    if (x->cols == n)                                                                              \
    return NEAREST(false, n)
    CASE(1);
    CASE(2);
    CASE(3);
    CASE(4);
    CASE(5);
    CASE(6);
    CASE(7);
    if (x->cols % PARTS == 0)
        return NEAREST(true, 0);
    return NEAREST(true, (int)(x->cols % PARTS));
}

static double between(const double *a, const double *b, int64_t cols)
{
    return dense(a, GJ_FLOAT64, DENSE, 1, b, cols);
}

static double length(const gj_matrix *x, int64_t i)
{
    gj_row row = gj_row_of(x, i);
    return x->type == GJ_FLOAT32 ? dense(row.values, GJ_FLOAT32, TO_ORIGIN, 1, NULL, row.count)
                                 : dense(row.values, GJ_FLOAT64, TO_ORIGIN, 1, NULL, row.count);
}

static void long_length(const double *values, int64_t cols, double *out)
{
    double high[PARTS] = {0}, low[PARTS] = {0};
    int64_t j = 0;
    for (; j + PARTS <= cols; j += PARTS)
        for (int part = 0; part < PARTS; part++)
            gj_add_exactly(&high[part], &low[part], values[j + part] * values[j + part]);
    out[0] = out[1] = 0;
    for (; j < cols; j++)
        gj_add_exactly(&out[0], &out[1], values[j] * values[j]);
    for (int part = 0; part < PARTS; part++) {
        gj_add_exactly(&out[0], &out[1], high[part]);
        out[1] += low[part];
    }
}

const gj_exact_kernels GJ_THIS_ISA(gj_exact_kernels) = {to_target, to_labels, nearest,
                                                        between,   length,    long_length};
