#include "linalg/product.h"

#include "simd/vector.h"

enum {
    HEIGHT = 6,
    WIDTH = BY_ISA(2, 2, 4, 4), /* in vectors */
    /* So much of a strip of B stays in the first-level cache. */
    DEPTH = 128
};

enum form {
    STORE,
    ACCUMULATE,
    DIFFERENCES
};

/* Outside the inner loop, a vector of either type is held as a `vd`. */
GJ_INLINE vd load(const void *values, gj_type type, int64_t i)
{
    return type == GJ_FLOAT32 ? (vd)vf_load((const float *)values + i)
                              : vd_load((const double *)values + i);
}

GJ_INLINE void store(void *values, gj_type type, int64_t i, vd value)
{
    if (type == GJ_FLOAT32)
        vf_store((float *)values + i, (vf)value);
    else
        vd_store((double *)values + i, value);
}

GJ_INLINE void add_to_doubles(double *to, gj_type type, vd value)
{
    if (type == GJ_FLOAT64) {
        vd_store(to, vd_load(to) + value);
        return;
    }
    float narrow[VF_LANES];
    vf_store(narrow, (vf)value);
    vd_store(to, vd_load(to) + vd_load_as(narrow, type, 0));
    vd_store(to + VD_LANES, vd_load(to + VD_LANES) + vd_load_as(narrow, type, VD_LANES));
}

/* At this pace, one strip of tiles fetches as much as A holds. */
GJ_INLINE uintptr_t step_ahead(gj_type type)
{
    return HEIGHT * gj_type_size(type);
}

GJ_INLINE void tile(const gj_product *p, gj_type type, enum form form, int height, int width,
                    int64_t row, int64_t col, int64_t first, int64_t last, const gj_span *ahead)
{
    const int lanes = type == GJ_FLOAT32 ? VF_LANES : VD_LANES;
    const int64_t live = p->rows - row, step = p->a_step, b_stride = p->b_stride;
    const void *a[HEIGHT], *b = gj_offset(p->b, type, col);
    const uintptr_t fetched = ahead ? ahead->begin : 0;
    int64_t at[HEIGHT];
    vd sums[HEIGHT][WIDTH];
    UNROLL
    for (int r = 0; r < height; r++) {
        a[r] = gj_offset(p->a, type, (row + GJ_MIN(r, live - 1)) * p->a_stride);
        at[r] = (row + GJ_MIN(r, live - 1)) * p->out_stride + col;
        UNROLL
        for (int v = 0; v < width; v++)
            sums[r][v] =
                form != ACCUMULATE && first ? load(p->out, type, at[r] + v * lanes) : (vd){0};
    }
    for (int r = 0; form == ACCUMULATE && r < height; r++) {
        UNROLL
        for (int j = 0; j < width * lanes; j += 8)
            __builtin_prefetch((const double *)p->out + at[r] + j, 1, 2);
    }
    /* Sums that were cast in each step would not stay in the registers. */
#define EACH_SUM                                                                                   \
    UNROLL                                                                                         \
    for (int r = 0; r < height; r++)                                                               \
        UNROLL                                                                                     \
    for (int v = 0; v < width; v++)
#define ADD_PRODUCTS(V, T)                                                                         \
    V held[HEIGHT][WIDTH];                                                                         \
    EACH_SUM                                                                                       \
    held[r][v] = (V)sums[r][v];                                                                    \
    for (int64_t k = first; k < last; k++) {                                                       \
        if (ahead)                                                                                 \
            __builtin_prefetch(                                                                    \
                (const void *)(fetched + (uintptr_t)(k - first) * step_ahead(type)), 0, 2);        \
        EACH_SUM                                                                                   \
        {                                                                                          \
            const V left = V##_all(((const T *)a[r])[k * step]),                                   \
                    right = V##_load((const T *)b + k * b_stride + v * lanes);                     \
            V *sum = &held[r][v];                                                                  \
            *sum = form == DIFFERENCES ? V##_fma(left - right, left - right, *sum)                 \
                                       : V##_fma(left, right, *sum);                               \
        }                                                                                          \
    }                                                                                              \
    EACH_SUM                                                                                       \
    sums[r][v] = (vd)held[r][v];
    if (type == GJ_FLOAT32) {
        ADD_PRODUCTS(vf, float)
    } else {
        ADD_PRODUCTS(vd, double)
    }
    void *const out = p->out;
    UNROLL
    for (int r = 0; r < height; r++) {
        UNROLL
        for (int v = 0; v < width; v++)
            if (form != ACCUMULATE)
                store(out, type, at[r] + v * lanes, sums[r][v]);
            else if (r < live)
                add_to_doubles((double *)out + at[r] + v * lanes, type, sums[r][v]);
    }
}

GJ_INLINE void strip(const gj_product *p, gj_type type, enum form form, int width, int64_t row,
                     int64_t rows, int64_t col, int64_t first, int64_t last, gj_span *ahead)
{
    for (; form != DIFFERENCES && row + 1 < rows && ahead->begin < ahead->end; row += HEIGHT) {
        tile(p, type, form, HEIGHT, width, row, col, first, last, ahead);
        ahead->begin += (uintptr_t)(last - first) * step_ahead(type);
    }
    for (; row + 1 < rows; row += HEIGHT)
        tile(p, type, form, HEIGHT, width, row, col, first, last, NULL);
    if (row < rows)
        tile(p, type, form, 1, width, row, col, first, last, NULL);
}

GJ_INLINE void sweep(const gj_product *p, gj_type type, enum form form, bool upper)
{
    const int lanes = type == GJ_FLOAT32 ? VF_LANES : VD_LANES;
    gj_span ahead = p->ahead;
    for (int64_t first = 0; first < p->depth; first += DEPTH)
        for (int64_t col = 0, last = GJ_MIN(first + DEPTH, p->depth); col < p->cols;) {
            const int64_t left = gj_ceil_div(p->cols - col, lanes);
            const int width = left >= WIDTH ? WIDTH : left >= 2 ? 2 : 1;
            const int64_t rows = upper ? GJ_MIN(p->rows, col + width * lanes) : p->rows;
            /* The last rows of a wide strip are wanted only in its right half. */
            const int64_t whole =
                upper && width == 4 ? GJ_MIN(rows, gj_round_up(col + 2 * lanes, HEIGHT)) : rows;
            if (width == WIDTH)
                strip(p, type, form, WIDTH, 0, whole, col, first, last, &ahead);
            if (width == 1)
                strip(p, type, form, 1, 0, rows, col, first, last, &ahead);
            else if (WIDTH > 2)
                strip(p, type, form, 2, width == 2 ? 0 : whole, rows, col + (width - 2) * lanes,
                      first, last, &ahead);
            col += width * lanes;
        }
}

static void multiply_floats(const gj_product *p)
{
    sweep(p, GJ_FLOAT32, STORE, false);
}

static void multiply_doubles(const gj_product *p)
{
    sweep(p, GJ_FLOAT64, STORE, false);
}

static void accumulate_floats(const gj_product *p, bool upper)
{
    sweep(p, GJ_FLOAT32, ACCUMULATE, upper);
}

static void accumulate_doubles(const gj_product *p, bool upper)
{
    sweep(p, GJ_FLOAT64, ACCUMULATE, upper);
}

static void squared_distances(const gj_product *p)
{
    sweep(p, GJ_FLOAT64, DIFFERENCES, false);
}

GJ_INLINE void store_as(void *out, gj_type type, int64_t i, vd value)
{
    typedef float narrow __attribute__((vector_size(GJ_VECTOR_BYTES / 2), aligned(4)));
    if (type == GJ_FLOAT32)
        *(narrow *)((float *)out + i) = __builtin_convertvector(value, narrow);
    else
        vd_store((double *)out + i, value);
}

/* A row's last values, and zeros. Where the matrix goes on, a whole vector is read and masked. */
GJ_INLINE vd load_tail(const void *values, gj_type type, int64_t count, vu mask, bool goes_on)
{
    if (goes_on)
        return vd_where(mask, vd_load_as(values, type, 0));
    double tail[VD_LANES] = {0};
    for (int64_t j = 0; j < count; j++)
        tail[j] = gj_value(values, type, j);
    return vd_load(tail);
}

GJ_INLINE bool center_dense(const gj_window *window, gj_type from, gj_type to, void *out,
                            int64_t stride)
{
    const gj_window w = *window;
    const gj_matrix x = *w.x;
    const int64_t cols = w.end - w.begin, rest = cols % VD_LANES, whole = cols - rest;
    const int64_t last_start = (x.rows - 1) * x.stride + x.cols - VD_LANES;
    const double limit = gj_largest_allowed(from), *origin = w.origin + w.begin;
    vu sound = ~(vu){0}, mask = {0};
    for (int lane = 0; lane < VD_LANES; lane++)
        mask[lane] = -(uint64_t)(lane < rest);
    const vd tail_origin = load_tail(origin + whole, GJ_FLOAT64, rest, mask, false);
    vd tail_sums = {0};
    for (int64_t i = 0; i < w.count; i++) {
        const int64_t row = w.list ? w.list[w.first + i] : w.first + i,
                      start = row * x.stride + w.begin;
        const double root = w.weights ? sqrt(w.weights[row]) : 1;
        int64_t j = 0;
        for (; j < whole; j += VD_LANES) {
            const vd value = vd_load_as(x.values, from, start + j);
            const vd moved = (value - vd_load(origin + j)) * root;
            sound &= (vu)(vd_abs(value) <= limit);
            store_as(out, to, i * stride + j, moved);
            if (w.sums)
                vd_store(w.sums + j, vd_fma(moved, vd_all(root), vd_load(w.sums + j)));
        }
        if (rest) {
            const vd value = load_tail(gj_offset(x.values, from, start + j), from, rest, mask,
                                       start + j <= last_start);
            const vd moved = (value - tail_origin) * root;
            sound &= (vu)(vd_abs(value) <= limit);
            store_as(out, to, i * stride + j, moved);
            tail_sums = vd_fma(moved, vd_all(root), tail_sums);
            j += VD_LANES;
        }
        /* The mask keeps this from becoming a call of memset, which is slow for a vector or two. */
        for (; j < stride; j += VD_LANES)
            store_as(out, to, i * stride + j, vd_where(~mask, tail_origin));
    }
    bool all_sound = true;
    for (int lane = 0; lane < VD_LANES; lane++) {
        all_sound &= sound[lane] != 0;
        if (w.sums && lane < rest)
            w.sums[whole + lane] += tail_sums[lane];
    }
    return all_sound;
}

GJ_INLINE bool center_sparse(const gj_window *w, gj_type to, void *out, int64_t stride)
{
    const int64_t cols = w->end - w->begin;
    const double *origin = w->origin + w->begin;
    bool sound = true;
    for (int64_t i = 0; i < w->count; i++) {
        const int64_t number = w->list ? w->list[w->first + i] : w->first + i;
        const gj_row row = gj_row_of(w->x, number);
        const double root = w->weights ? sqrt(w->weights[number]) : 1;
        for (int64_t j = 0; j < cols; j++)
            gj_set_value(out, to, i * stride + j, -origin[j] * root);
        for (int64_t j = cols; j < stride; j++)
            gj_set_value(out, to, i * stride + j, 0);
        for (int64_t p = 0; p < row.count; p++) {
            const int64_t j = row.columns[p] - w->begin;
            const double value = gj_value(row.values, w->x->type, p);
            sound &= fabs(value) <= gj_largest_allowed(w->x->type);
            if (j >= 0 && j < cols)
                gj_set_value(out, to, i * stride + j, (value - origin[j]) * root);
        }
        for (int64_t j = 0; w->sums && j < cols; j++)
            w->sums[j] += gj_value(out, to, i * stride + j) * root;
    }
    return sound;
}

GJ_INLINE bool all_set(vi mask)
{
    bool all = true;
    for (int lane = 0; lane < VF_LANES; lane++)
        all &= mask[lane] != 0;
    return all;
}

/* For unweighted rows that fill a vector. The origin is the sum of two floats, and the last vector
 * of a row overlaps the one before it. */
static bool center_in_floats(const gj_window *window, float *out, int64_t stride)
{
    enum {
        RUN = 16
    };
    const gj_window w = *window;
    const int64_t cols = w.end - w.begin;
    const float limit = (float)gj_largest_allowed(GJ_FLOAT32);
    vi sound = ~(vi){0};
    for (int64_t j = cols - cols % VF_LANES; j < stride; j += VF_LANES)
        for (int64_t i = 0; i < w.count; i++)
            vf_store(out + i * stride + j, (vf){0});
    for (int64_t first = 0; first < cols; first += RUN * VF_LANES) {
        const int vectors = (int)GJ_MIN(RUN, gj_ceil_div(cols - first, VF_LANES));
        int64_t starts[RUN];
        vf high[RUN], low[RUN], sums[RUN];
        for (int v = 0; v < vectors; v++) {
            starts[v] = GJ_MIN(first + v * VF_LANES, cols - VF_LANES);
            const double *origin = w.origin + w.begin + starts[v];
            for (int lane = 0; lane < VF_LANES; lane++) {
                high[v][lane] = (float)origin[lane];
                low[v][lane] = (float)(origin[lane] - high[v][lane]);
            }
            sums[v] = (vf){0};
        }
        for (int64_t i = 0; i < w.count; i++) {
            const float *row = (const float *)w.x->values + (w.first + i) * w.x->stride + w.begin;
            for (int v = 0; v < vectors; v++) {
                const vf value = vf_load(row + starts[v]), moved = value - high[v] - low[v];
                sound &= (vf)((vi)value & INT32_MAX) <= limit;
                vf_store(out + i * stride + starts[v], moved);
                sums[v] += moved;
            }
        }
        for (int v = 0; w.sums && v < vectors; v++)
            for (int64_t j = first + v * VF_LANES; j < starts[v] + VF_LANES; j++)
                w.sums[j] += sums[v][j - starts[v]];
    }
    return all_set(sound);
}

/* Only rows of floats are worked on in floats. */
static bool center_floats(const gj_window *w, void *out, int64_t stride)
{
    if (!w->x->indptr && !w->list && !w->weights && w->end - w->begin >= VF_LANES)
        return center_in_floats(w, out, stride);
    return w->x->indptr ? center_sparse(w, GJ_FLOAT32, out, stride)
                        : center_dense(w, GJ_FLOAT32, GJ_FLOAT32, out, stride);
}

static bool center_doubles(const gj_window *w, void *out, int64_t stride)
{
    return w->x->indptr               ? center_sparse(w, GJ_FLOAT64, out, stride)
           : w->x->type == GJ_FLOAT32 ? center_dense(w, GJ_FLOAT32, GJ_FLOAT64, out, stride)
                                      : center_dense(w, GJ_FLOAT64, GJ_FLOAT64, out, stride);
}

/* The last vector of a row overlaps the one before it, and is masked. */
#define DEFINE_PROJECTION(V, T, type)                                                              \
    GJ_INLINE bool project_##V(const gj_matrix x, const T *axes, int width, T *out,                \
                               int64_t stride)                                                     \
    {                                                                                              \
        const int64_t lanes = (int64_t)(sizeof(V) / sizeof(T)), cols = x.cols;                     \
        const vi fresh = vi_lane_numbers() >= (int32_t)(-cols & (lanes - 1)) * (int)sizeof(T) / 4; \
        const vi magnitude = ~(vi)V##_all((T) - 0.0);                                              \
        const T limit = (T)gj_largest_allowed(type);                                               \
        vi sound = ~(vi){0};                                                                       \
        for (int64_t i = 0; i < x.rows; i++) {                                                     \
            const T *row = (const T *)x.values + i * x.stride;                                     \
            V sums[GJ_SHORT_COLS] = {{0}};                                                         \
            for (int64_t next = 0; next < cols; next += lanes) {                                   \
                const int64_t j = GJ_MIN(next, cols - lanes);                                      \
                const V value = V##_load(row + j);                                                 \
                __builtin_prefetch((const void *)((uintptr_t)(row + j) + 4096), 0, 2);             \
                V gap = value - V##_load(axes + j);                                                \
                gap = type == GJ_FLOAT32 ? gap - V##_load(axes + cols + j) : gap;                  \
                if (GJ_UNLIKELY(j < next))                                                         \
                    gap = (V)((vi)gap & fresh);                                                    \
                sound &= (vi)((V)((vi)value & magnitude) <= limit);                                \
                UNROLL                                                                             \
                for (int c = 0; c < width; c++)                                                    \
                    sums[c] = V##_fma(gap, V##_load(axes + (2 + c) * cols + j), sums[c]);          \
            }                                                                                      \
            UNROLL                                                                                 \
            for (int c = 0; c < width; c++)                                                        \
                out[i * stride + c] = V##_sum(sums[c]);                                            \
        }                                                                                          \
        return all_set(sound);                                                                     \
    }                                                                                              \
    static bool project_##T##s(const gj_matrix *x, const void *axes, int width, void *out,         \
                               int64_t stride)                                                     \
    {                                                                                              \
        return width == 1   ? project_##V(*x, axes, 1, out, stride)                                \
               : width == 2 ? project_##V(*x, axes, 2, out, stride)                                \
               : width == 3 ? project_##V(*x, axes, 3, out, stride)                                \
                            : project_##V(*x, axes, 4, out, stride);                               \
    }
DEFINE_PROJECTION(vf, float, GJ_FLOAT32)
DEFINE_PROJECTION(vd, double, GJ_FLOAT64)

/* Rows go in the lanes. Those past the last are the origin. */
GJ_INLINE bool scatter_short_typed(const gj_window *w, gj_type type, int cols, double *scatter,
                                   int64_t stride)
{
    const void *values = gj_row_of(w->x, w->first).values;
    const int64_t step = w->x->stride, count = w->count;
    const vd limit = vd_all(gj_largest_allowed(type));
    vd origin[GJ_SHORT_COLS], sums[GJ_SHORT_COLS] = {{0}},
                              products[GJ_SHORT_COLS][GJ_SHORT_COLS] = {{{0}}};
    unsigned sound = ~0u;
    for (int i = 0; i < cols; i++)
        origin[i] = vd_all(w->origin[i]);
    for (int64_t row = 0; row < count; row += VD_LANES) {
        vd gaps[GJ_SHORT_COLS];
        UNROLL
        for (int i = 0; i < cols; i++) {
            vd value = origin[i];
            if (row + VD_LANES > count) {
                double last[VD_LANES];
                for (int lane = 0; lane < VD_LANES; lane++)
                    last[lane] = row + lane < count
                                     ? gj_value(values, type, (row + lane) * step + i)
                                     : w->origin[i];
                value = vd_load(last);
            } else if (cols == 1 && step == 1) {
                value = vd_load_as(values, type, row);
            } else {
                UNROLL
                for (int lane = 0; lane < VD_LANES; lane++)
                    value[lane] = gj_value(values, type, (row + lane) * step + i);
            }
            sound &= vd_at_most(vd_abs(value), limit);
            sums[i] += gaps[i] = value - origin[i];
            UNROLL
            for (int j = 0; j <= i; j++)
                products[j][i] = vd_fma(gaps[j], gaps[i], products[j][i]);
        }
    }
    for (int i = 0; i < cols; i++) {
        w->sums[i] += vd_sum(sums[i]);
        for (int j = 0; j <= i; j++)
            scatter[j * stride + i] += vd_sum(products[j][i]);
    }
    return sound == (1u << VD_LANES) - 1;
}

static bool scatter_short(const gj_window *w, double *scatter, int64_t stride)
{
#define SHORT(cols)                                                                                \
    (w->x->type == GJ_FLOAT32 ? scatter_short_typed(w, GJ_FLOAT32, cols, scatter, stride)          \
                              : scatter_short_typed(w, GJ_FLOAT64, cols, scatter, stride))
    const int64_t cols = w->x->cols;
    return cols == 1 ? SHORT(1) : cols == 2 ? SHORT(2) : cols == 3 ? SHORT(3) : SHORT(4);
}

static void sparse_multiply(gj_row row, gj_type type, const double *b, int64_t stride, double *out)
{
    GJ_ZERO(out, stride);
    for (int64_t p = 0; p < row.count; p++) {
        const vd value = vd_all(gj_value(row.values, type, p));
        const double *right = b + (row.columns ? row.columns[p] : p) * stride;
        for (int64_t j = 0; j < stride; j += VD_LANES)
            vd_store(out + j, vd_fma(value, vd_load(right + j), vd_load(out + j)));
    }
}

static void add_squares(const double *values, int64_t rows, int64_t stride, const double *scales,
                        double *out)
{
    for (int64_t i = 0; i < rows; i++) {
        vd sum = {0};
        for (int64_t j = 0; j < stride; j += VD_LANES) {
            const vd value = vd_load(values + i * stride + j);
            sum = vd_fma(value * vd_load(scales + j), value, sum);
        }
        out[i] += vd_sum(sum);
    }
}

static double least(const double *values, int64_t count)
{
    vd lanes = vd_all(values[0]);
    int64_t i = 0;
    for (; i + VD_LANES <= count; i += VD_LANES)
        lanes = vd_min(lanes, vd_load(values + i));
    double found = values[0];
    for (int lane = 0; lane < VD_LANES; lane++)
        found = GJ_MIN(found, lanes[lane]);
    for (; i < count; i++)
        found = GJ_MIN(found, values[i]);
    return found;
}

const gj_product_kernels GJ_THIS_ISA(gj_product_kernels) = {
    .of = {[GJ_FLOAT32] = {center_floats, multiply_floats, accumulate_floats, project_floats},
           [GJ_FLOAT64] = {center_doubles, multiply_doubles, accumulate_doubles, project_doubles}},
    .squared_distances = squared_distances,
    .scatter_short = scatter_short,
    .sparse_multiply = sparse_multiply,
    .add_squares = add_squares,
    .least = least,
};
