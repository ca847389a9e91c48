#include "distance/frame.h"

#include "simd/network.h"

enum {
    MEDIAN_ROWS = 15
};

gj_status gj_median_point(gj_context *ctx, const gj_points *points, double *origin)
{
    gj_mark mark = gj_here(ctx);
    const int64_t count = GJ_MIN(MEDIAN_ROWS, points->x.rows), cols = points->x.cols;
    const int64_t stride = gj_round_up(cols, GJ_SORTED_COLS);
    double *rows;
    GJ_ALLOC(ctx, rows, count * stride);
    for (int64_t i = 0; i < count; i++) {
        int64_t row = (2 * i + 1) * points->x.rows / (2 * count);
        GJ_ZERO(rows + (i + 1) * stride - GJ_SORTED_COLS, GJ_SORTED_COLS);
        gj_expand_row(&points->x, row, gj_scale_of(points, row), rows + i * stride);
    }
    for (int64_t j = 0; j < cols; j += GJ_SORTED_COLS)
        gj_network_kernels_for(ctx)->sort_columns(rows + j, count, stride);
    GJ_COPY(origin, rows + count / 2 * stride, cols);
    return gj_release(ctx, mark, GJ_OK);
}

/* With u the unit roundoff, moving into the frame changes a coordinate by at most 3u of itself.
 *
 * Dot form: |v - d^2| <= g (|x| + |c|)^2 with g = m u / (1 - m u) and m = terms + 12 (Higham 2002,
 * section 3.1), and (|x| + |c|)^2 <= (2|x| + d)^2 <= 8|x|^2 + 2d^2.
 *
 * Direct form: sqrt(v) is within e = 6u|x| of d, apart from a few u of d, and
 * 2ed + e^2 <= 2^-15 d^2 + 2^-27 |x|^2.
 *
 * best_two() then spends 2^-15 of v on a slot number, and 2^-19 covers evaluating the bounds. */
void gj_frame_bound_errors(gj_frame *frame, int64_t terms)
{
    double mu = (double)(terms + 12) * 0x1p-24, g = mu / (1 - mu);
    double relative = (frame->direct ? 0x1p-15 : 2 * g) + 0x1p-15 + 0x1p-19;
    bool useless = mu > 0.25;
    frame->slack = useless ? 1 : frame->direct ? 0x1p-27f : (float)(8.01 * g);
    frame->shrink = useless ? 0 : (float)(1 - relative);
    frame->grow = useless ? INFINITY : (float)(1 / (1 - relative));
}

static int64_t longest_row(const gj_matrix *x)
{
    int64_t longest = x->indptr ? 0 : x->cols;
    for (int64_t i = 0; x->indptr && i < x->rows; i++)
        longest = GJ_MAX(longest, x->indptr[i + 1] - x->indptr[i]);
    return longest;
}

gj_status gj_frame_init(gj_context *ctx, gj_frame *frame, gj_type type, const gj_points *points,
                        double largest)
{
    const int64_t cols = points->x.cols;
    *frame = (gj_frame){.type = type, .cols = cols, .sparse = points->x.indptr != NULL};
    frame->direct = !frame->sparse && cols <= GJ_DIRECT_COLS;
    frame->stride =
        frame->direct ? cols : gj_round_up(cols, GJ_PANEL_BYTES / (int64_t)gj_type_size(type));
    /* Coordinates near 2^30 leave float32 room for far rows above and for fine detail below. */
    frame->unit = largest > 0 ? ldexp(1, GJ_MIN(30 - ilogb(largest), 500)) : 1;
    gj_frame_bound_errors(frame, longest_row(&points->x));

    GJ_ALLOC_ZEROS(ctx, frame->origin, cols);
    if (frame->sparse)
        return GJ_OK;
    GJ_TRY(gj_median_point(ctx, points, frame->origin));
    /* The points may be unchecked, and the vectors must fit the frame whatever they hold. */
    for (int64_t j = 0; j < cols; j++)
        frame->origin[j] = fabs(frame->origin[j]) <= 1024 * largest ? frame->origin[j] : 0;
    if (type == GJ_FLOAT32 && points->x.type == GJ_FLOAT32 && !points->scales &&
        frame->unit > 0x1p-90 && frame->unit < 0x1p100) {
        GJ_ALLOC(ctx, frame->origin32, cols);
        for (int64_t j = 0; j < cols; j++)
            frame->origin[j] = frame->origin32[j] = (float)frame->origin[j];
    }
    return GJ_OK;
}

/* Each lane sums at most a quarter of the products, so the errors are smaller too. */
void gj_frame_thin_for(gj_frame *frame, int64_t count)
{
    frame->thin = !frame->sparse && frame->cols >= GJ_PANEL &&
                  count <= GJ_MIN(4 + frame->cols / 32, GJ_MOST_THIN);
    if (frame->thin)
        gj_frame_bound_errors(frame, frame->stride / 4 + 8);
}

gj_status gj_block_init(gj_context *ctx, gj_block *block, const gj_frame *frame,
                        const gj_points *points, int64_t capacity)
{
    const size_t size = gj_type_size(frame->type);
    *block = (gj_block){.frame = frame, .points = points};
    GJ_ALLOC_BYTES(ctx, block->lengths, capacity, size);
    if (frame->sparse || frame->thin)
        return GJ_OK;
    GJ_ALLOC_BYTES(ctx, block->values, capacity * frame->stride, size);
    /* Loading never writes the padding after a row, and lengths are summed over it. */
    for (int64_t i = 0; frame->stride > frame->cols && i < capacity; i++)
        memset((char *)block->values + (size_t)((i + 1) * frame->stride) * size - GJ_PANEL_BYTES, 0,
               GJ_PANEL_BYTES);
    return GJ_OK;
}

int64_t gj_block_rows(const gj_frame *frame, int64_t rows, double row_ns)
{
    const double block_ns = 10e6, block_bytes = 2 << 20;
    double row_bytes =
        frame->sparse ? 1 : (double)frame->stride * (double)gj_type_size(frame->type);
    double most = fmin(fmin(block_ns / row_ns, block_bytes / row_bytes), 1024);
    /* Several blocks even for few rows, so that threads can share them. */
    double shared = fmax((double)rows / 16, 10e3 / row_ns);
    return gj_round_up(gj_clamp((int64_t)fmin(most, shared), 1, rows), GJ_PANEL);
}

double gj_tile_ns(const gj_points *points, int64_t slots)
{
    double pair_ns = (gj_row_length(&points->x) + 4) * (points->x.indptr ? 0.1 : 0.025);
    return gj_row_ns(&points->x) + (double)gj_round_up(slots, GJ_PANEL / 2) * pair_ns;
}

gj_status gj_panels_init(gj_context *ctx, gj_panels *panels, const gj_frame *frame, int64_t count)
{
    const size_t size = gj_type_size(frame->type);
    int64_t slots = gj_round_up(count, GJ_PANEL_BYTES / (int64_t)size);
    panels->count = count;
    GJ_ALLOC_BYTES(ctx, panels->values, slots * frame->cols, size);
    GJ_ALLOC_BYTES(ctx, panels->lengths, slots, size);
    return GJ_OK;
}

gj_status gj_take_points(gj_context *ctx, const gj_points *points, const int64_t *rows,
                         int64_t count, gj_points *out)
{
    double *scales = NULL;
    if (points->scales)
        GJ_ALLOC(ctx, scales, count);
    for (int64_t i = 0; scales && i < count; i++)
        scales[i] = points->scales[rows[i]];
    out->scales = scales;
    return gj_take_rows(ctx, &points->x, rows, count, &out->x);
}
