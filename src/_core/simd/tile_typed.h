/* The part of tile_simd.c that is compiled for both arithmetic types. Its includer defines REAL,
 * V (vf or vd), and EPILOGUE, which consumes the vectors of one row and panel. */

#define T(name) GJ_PASTE(name, V)
#define OP(name) GJ_PASTE(V, name)
#define LANES (GJ_VECTOR_BYTES / (int)sizeof(REAL))
#define WIDTH (GJ_PANEL_BYTES / (int)sizeof(REAL))

GJ_INLINE REAL T(squared_length)(const REAL *values, int64_t stride)
{
    V parts[4] = {{0}};
    int64_t j = 0;
    for (; j + 4 * LANES <= stride; j += 4 * LANES) {
        UNROLL
        for (int v = 0; v < 4; v++) {
            const V value = OP(load)(values + j + v * LANES);
            parts[v] = OP(fma)(value, value, parts[v]);
        }
    }
    V sum = (parts[0] + parts[1]) + (parts[2] + parts[3]);
    for (; j < stride; j += LANES)
        sum = OP(fma)(OP(load)(values + j), OP(load)(values + j), sum);
    return OP(sum)(sum);
}

GJ_INLINE bool T(set_length)(const gj_block *block, int64_t row, REAL length)
{
    bool near = length < GJ_FAR;
    ((REAL *)block->lengths)[row] = near ? length : GJ_FAR;
    if (GJ_UNLIKELY(!near) && block->values)
        GJ_ZERO((REAL *)block->values + row * block->frame->stride, block->frame->stride);
    return near;
}

GJ_INLINE void T(move_values)(const gj_frame *frame, const void *from, gj_type type, enum move how,
                              double scale, int64_t begin, int count, REAL *restrict to)
{
    const float *restrict narrow = from, *restrict origin32 = frame->origin32;
    const double *restrict origin = frame->origin;
    for (int64_t j = begin; j < begin + count; j++) {
        double value = how == SCALED ? gj_value(from, type, j) * scale : gj_value(from, type, j);
        to[j] = how == IN_FLOAT32 ? (narrow[j] - origin32[j]) * (float)frame->unit
                                  : (REAL)((value - origin[j]) * frame->unit);
    }
}

/* `few` is the number of columns when that is at most GJ_DIRECT_COLS, and otherwise zero. */
GJ_INLINE bool T(load_dense)(const gj_block *block, const int32_t *rows, int64_t count,
                             gj_type type, enum move how, int few)
{
    const gj_frame frame = *block->frame;
    const gj_matrix x = block->points->x;
    const int64_t first = block->first, cols = frame.cols, lag = few || cols > 64 ? 0 : 8;
    REAL *values = block->values;
    bool near = true;
    /* Lengths trail the moves, so that their wide loads find the narrower stores complete. */
    for (int64_t i = 0; i < count + lag; i++) {
        if (i < count) {
            const void *from = gj_offset(x.values, type, (first + rows[i]) * x.stride);
            double scale = how == SCALED ? block->points->scales[first + rows[i]] : 1;
            REAL *to = values + rows[i] * frame.stride;
            if (few) {
                REAL moved[GJ_DIRECT_COLS], length = 0;
                T(move_values)(&frame, from, type, how, scale, 0, few, moved);
                for (int j = 0; j < few; j++)
                    length += (to[j] = moved[j]) * moved[j];
                near &= T(set_length)(block, rows[i], length);
                continue;
            }
            gj_prefetch_row(&x, first + rows[GJ_MIN(i + 6, count - 1)]);
            int64_t j = 0;
            for (; j + 16 <= cols; j += 16)
                T(move_values)(&frame, from, type, how, scale, j, 16, to);
            /* The last four overlap those before them. */
            for (; j < cols; j += 4)
                T(move_values)(&frame, from, type, how, scale, GJ_MIN(j, cols - 4), 4, to);
        }
        if (!few && i >= lag) {
            const REAL *done = values + rows[i - lag] * frame.stride;
            near &= T(set_length)(block, rows[i - lag], T(squared_length)(done, frame.stride));
        }
    }
    return near;
}

GJ_INLINE bool T(load_by_width)(const gj_block *block, const int32_t *rows, int64_t count,
                                gj_type type, enum move how)
{
    switch (block->frame->cols) {
    case 1:
        return T(load_dense)(block, rows, count, type, how, 1);
    case 2:
        return T(load_dense)(block, rows, count, type, how, 2);
    case 3:
        return T(load_dense)(block, rows, count, type, how, 3);
    case 4:
        return T(load_dense)(block, rows, count, type, how, 4);
    default:
        return T(load_dense)(block, rows, count, type, how, 0);
    }
}

static bool T(load_sparse)(const gj_block *block, const int32_t *rows, int64_t count)
{
    bool near = true;
    for (int64_t i = 0; i < count; i++) {
        gj_row row = gj_row_of(&block->points->x, block->first + rows[i]);
        double factor = gj_scale_of(block->points, block->first + rows[i]) * block->frame->unit;
        double length = 0;
        for (int64_t p = 0; p < row.count; p++) {
            double value = gj_value(row.values, block->points->x.type, p) * factor;
            length += value * value;
        }
        near &= T(set_length)(block, rows[i], (REAL)length);
    }
    return near;
}

static bool T(load)(const gj_block *block, const int32_t *rows, int64_t count)
{
    bool narrow = block->points->x.type == GJ_FLOAT32;
    if (block->frame->sparse)
        return T(load_sparse)(block, rows, count);
    if (block->points->scales)
        return narrow ? T(load_by_width)(block, rows, count, GJ_FLOAT32, SCALED)
                      : T(load_by_width)(block, rows, count, GJ_FLOAT64, SCALED);
    if (!narrow)
        return T(load_by_width)(block, rows, count, GJ_FLOAT64, IN_FLOAT64);
    return block->frame->origin32 ? T(load_by_width)(block, rows, count, GJ_FLOAT32, IN_FLOAT32)
                                  : T(load_by_width)(block, rows, count, GJ_FLOAT32, IN_FLOAT64);
}

/* The dot form stores -2c and |c|^2. Empty slots lie farther away than any row can. */
static void T(pack)(const gj_frame *frame, const double *values, const int32_t *order,
                    const gj_panels *panels, int64_t panel)
{
    const int64_t cols = frame->cols, first = panel * WIDTH, run = 256;
    const double factor = frame->direct ? 1 : -2, unit = frame->unit;
    const double *restrict origin = frame->origin;
    REAL *restrict to = (REAL *)panels->values + first * cols;
    double lengths[WIDTH] = {0};
    int live = (int)GJ_MIN(WIDTH, panels->count - first);
    for (int64_t begin = 0; begin < cols; begin += run) {
        int64_t count = GJ_MIN(run, cols - begin);
        for (int64_t j = begin * WIDTH; !frame->thin && live < WIDTH && j < (begin + count) * WIDTH;
             j++)
            to[j] = frame->direct ? 0x1p62f : 0;
        for (int lane = 0; lane < live; lane++) {
            const double *from = values + (order ? order[first + lane] : first + lane) * cols;
            double moved[256 + VD_LANES];
            for (int64_t j = 0; j < count; j++)
                moved[j] = (from[begin + j] - origin[begin + j]) * unit;
            if (frame->thin)
                for (int64_t j = 0; j < count; j++)
                    to[lane * frame->stride + begin + j] = (REAL)(factor * moved[j]);
            else
                for (int64_t j = 0; j < count; j++)
                    to[(begin + j) * WIDTH + lane] = (REAL)(factor * moved[j]);
            vd_store(moved + count, vd_all(0));
            vd sum = {0};
            for (int64_t j = 0; j < count; j += VD_LANES)
                sum = vd_fma(vd_load(moved + j), vd_load(moved + j), sum);
            lengths[lane] += vd_sum(sum);
        }
    }
    for (int lane = 0; lane < WIDTH; lane++)
        ((REAL *)panels->lengths)[first + lane] = lane < live ? (REAL)lengths[lane] : GJ_EMPTY_SLOT;
}

/* `height` rows by the first `vectors` vectors of one panel, all in registers. */
UNSEEN_BY_TSAN GJ_INLINE void T(multiply)(const gj_block *block, const int32_t *rows, int height,
                                          const gj_panels *panels, int64_t slot, int vectors,
                                          int form, V sums[MAX_HEIGHT][PANEL_VECTORS])
{
    const int64_t cols = form > 0 ? form : block->frame->cols;
    const REAL *panel = (const REAL *)panels->values + slot * cols, *x[MAX_HEIGHT];
    const REAL *row_lengths = block->lengths, *slot_lengths = (const REAL *)panels->lengths + slot;
    UNROLL
    for (int r = 0; r < height; r++) {
        x[r] = form == SPARSE ? NULL : (const REAL *)block->values + rows[r] * block->frame->stride;
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[r][v] = form > 0 ? (V){0} : OP(load)(slot_lengths + v * LANES);
    }
    if (form == SPARSE) {
        const gj_points *points = block->points;
        gj_row row = gj_row_of(&points->x, block->first + rows[0]);
        double factor = gj_scale_of(points, block->first + rows[0]) * block->frame->unit;
        for (int64_t p = 0; p < (row_lengths[rows[0]] < GJ_FAR ? row.count : 0); p++) {
            V value = OP(all)((REAL)(gj_value(row.values, points->x.type, p) * factor));
            const REAL *column = panel + (int64_t)row.columns[p] * WIDTH;
            UNROLL
            for (int v = 0; v < vectors; v++)
                sums[0][v] = OP(fma)(value, OP(load)(column + v * LANES), sums[0][v]);
        }
    } else {
        UNROLL_BY_FOUR
        for (int64_t j = 0; j < cols; j++) {
            UNROLL
            for (int r = 0; r < height; r++) {
                V value = OP(all)(x[r][j]);
                UNROLL
                for (int v = 0; v < vectors; v++) {
                    V other = OP(load)(panel + j * WIDTH + v * LANES), gap = value - other;
                    sums[r][v] = form == DOT ? OP(fma)(value, other, sums[r][v])
                                 : j         ? OP(fma)(gap, gap, sums[r][v])
                                             : gap * gap;
                }
            }
        }
    }
    if (form > 0)
        return;
    UNROLL
    for (int r = 0; r < height; r++) {
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[r][v] += row_lengths[rows[r]];
    }
}

/* Rows from position `at`, the last repeated to fill `height`, against every slot of the tile. */
GJ_INLINE void T(sweep_rows)(const gj_tile *tile, int64_t at, int height, int form,
                             enum epilogue epilogue, sink *out)
{
    int live = (int)GJ_MIN(height, tile->count - at);
    int32_t rows[MAX_HEIGHT];
    UNROLL
    for (int r = 0; r < height; r++)
        rows[r] = tile->rows[at + GJ_MIN(r, live - 1)];
    V sums[MAX_HEIGHT][PANEL_VECTORS];
    int64_t slot = tile->begin;
    for (; tile->end - slot > PANEL_VECTORS / 2 * LANES; slot += WIDTH) {
        T(multiply)(tile->block, rows, height, tile->panels, slot, PANEL_VECTORS, form, sums);
        EPILOGUE(epilogue, out, tile, at, rows, live, height, slot, PANEL_VECTORS, sums);
    }
    if (PANEL_VECTORS > 1 && slot < tile->end) {
        T(multiply)(tile->block, rows, height, tile->panels, slot, PANEL_VECTORS / 2, form, sums);
        EPILOGUE(epilogue, out, tile, at, rows, live, height, slot, PANEL_VECTORS / 2, sums);
    }
}

GJ_INLINE void T(sweep_form)(const gj_tile *shared, int form, enum epilogue epilogue, sink *out)
{
    /* Local copies, which the compiler can see that no store changes. */
    gj_frame frame = *shared->block->frame;
    gj_block block = *shared->block;
    gj_panels panels = *shared->panels;
    gj_tile tile = {&block, shared->rows, shared->count, &panels, shared->begin, shared->end};
    block.frame = &frame;
    const int height = form == SPARSE ? 1 : form == DOT ? MAX_HEIGHT : DIRECT_HEIGHT;
    const int short_height = form == DOT ? MAX_HEIGHT / 3 : 0;
    int64_t at = 0;
    for (; tile.count - at > short_height; at += height)
        T(sweep_rows)(&tile, at, height, form, epilogue, out);
    if (short_height && at < tile.count)
        T(sweep_rows)(&tile, at, short_height, form, epilogue, out);
}

GJ_INLINE void T(sweep)(const gj_tile *tile, enum epilogue epilogue, sink *out)
{
    const gj_frame *frame = tile->block->frame;
    if (!frame->direct)
        frame->sparse ? T(sweep_form)(tile, SPARSE, epilogue, out)
                      : T(sweep_form)(tile, DOT, epilogue, out);
    else if (frame->cols <= 2)
        frame->cols == 1 ? T(sweep_form)(tile, 1, epilogue, out)
                         : T(sweep_form)(tile, 2, epilogue, out);
    else
        frame->cols == 3 ? T(sweep_form)(tile, 3, epilogue, out)
                         : T(sweep_form)(tile, 4, epilogue, out);
}

static void T(store)(const gj_tile *tile, void *values, int64_t stride)
{
    T(sweep)(tile, STORE, &(sink){.values = values, .stride = stride});
}

static int64_t T(finish)(const gj_tile *tile, void *stored, int64_t stride, const gj_finish *how,
                         void *out, int64_t out_stride, gj_hit *doubtful)
{
    const int64_t width = tile->end - tile->begin;
    /* Squares are scaled in two steps, since the square of the unit may not be representable. */
    const REAL factor = (REAL)(how->root ? how->factor : sqrt(how->factor));
    const REAL doubt = (REAL)how->doubt;
    const bool root = how->root, rows_adjoin = out_stride == width;
    int64_t count = 0;
    for (int64_t i = 0; i < tile->count; i++) {
        REAL length = ((const REAL *)tile->block->lengths)[tile->rows[i]];
        V limit = OP(all)(length < GJ_FAR ? doubt * length + 0x1p-60f : INFINITY);
        REAL *from = (REAL *)stored + i * stride, *to = (REAL *)out + i * out_stride;
        for (int64_t j = 0; j < width; j += LANES) {
            V value = OP(load)(from + j);
            for (unsigned bits = OP(at_most)(value, limit); bits; bits &= bits - 1) {
                int64_t slot = tile->begin + j + __builtin_ctz(bits);
                if (slot < tile->end)
                    doubtful[count++] = (gj_hit){tile->rows[i], (int32_t)slot, 0};
            }
            value = (root ? OP(sqrt)(OP(max)(value, (V){0})) : value * factor) * factor;
            /* A vector may run on into rows that this call has yet to write. */
            if (j + LANES <= (rows_adjoin ? (tile->count - i) * width : width)) {
                OP(store)(to + j, value);
            } else {
                OP(store)(from + j, value);
                GJ_COPY(to + j, from + j, width - j);
            }
        }
    }
    return count;
}

#undef T
#undef OP
#undef LANES
#undef WIDTH
#undef REAL
#undef V
#undef EPILOGUE
