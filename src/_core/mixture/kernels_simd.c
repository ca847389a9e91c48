#include "mixture/kernels.h"

#include "simd/elementary.h"

enum {
    /* Tiles whose sums fit in the registers. */
    ROW_VECTORS = BY_ISA(2, 2, 4, 4),
    OUTPUTS = BY_ISA(4, 5, 6, 6),
    SCATTER_ROWS = BY_ISA(4, 4, 8, 8),
    SCATTER_VECTORS = BY_ISA(2, 3, 3, 3)
};

GJ_INLINE int64_t load_typed(gj_row_block *block, gj_type type, int64_t cols, int64_t begin,
                             int64_t end, int64_t *incomplete)
{
    const gj_matrix x = *block->pass->x;
    const double *weights = block->pass->weights;
    const int64_t stride = block->stride, pitch = block->pitch;
    const bool marginalize = block->pass->marginalize, by_rows = block->rows;
    double *restrict rows = block->rows, *restrict columns = block->columns;
    int64_t count = 0, listed = 0;
    /* Squares of values at a time, the last of which overlaps the one before. */
    for (; !marginalize && cols >= VD_LANES && begin + count + VD_LANES <= end; count += VD_LANES) {
        for (int64_t next = 0; next < cols; next += VD_LANES) {
            const int64_t j = GJ_MIN(next, cols - VD_LANES);
            vd square[VD_LANES];
            UNROLL
            for (int i = 0; i < VD_LANES; i++) {
                square[i] = vd_load_as(x.values, type, (begin + count + i) * x.stride + j);
                __builtin_prefetch(
                    gj_offset(x.values, type,
                              GJ_MIN(begin + count + i + 2 * VD_LANES, x.rows - 1) * x.stride + j));
                if (by_rows)
                    vd_store(rows + (count + i) * stride + j, square[i]);
            }
            vd_transpose(square);
            UNROLL
            for (int i = 0; i < VD_LANES; i++)
                vd_store(columns + (j + i) * pitch + count, square[i]);
        }
        vd_store(block->weights + count, weights ? vd_load(weights + begin + count) : vd_all(1));
        for (int i = 0; i < VD_LANES; i++)
            block->numbers[count + i] = begin + count + i;
    }
    for (int64_t row = begin + count; row < end; row++) {
        const void *values = gj_offset(x.values, type, row * x.stride);
        bool complete = true;
        for (int64_t j = 0; marginalize && j < cols; j++)
            complete &= !isnan(gj_value(values, type, j));
        if (!complete) {
            incomplete[listed++] = row;
            continue;
        }
        UNROLL_BY_FOUR
        for (int64_t j = 0; j < cols; j++) {
            const double value = columns[j * pitch + count] = gj_value(values, type, j);
            if (by_rows)
                rows[count * stride + j] = value;
        }
        block->weights[count] = weights ? weights[row] : 1;
        block->numbers[count++] = row;
    }
    block->count = count;
    return listed;
}

/* Lanes past the last row repeat it, without weight. */
static int64_t load(gj_row_block *block, int64_t begin, int64_t end, int64_t *incomplete)
{
    const gj_matrix *x = block->pass->x;
    const int64_t listed =
        x->type == GJ_FLOAT32 ? load_typed(block, GJ_FLOAT32, x->cols, begin, end, incomplete)
        : x->cols == 2        ? load_typed(block, GJ_FLOAT64, 2, begin, end, incomplete)
                              : load_typed(block, GJ_FLOAT64, x->cols, begin, end, incomplete);
    const int64_t count = block->count,
                  padded = gj_round_up(count, count <= VD_LANES ? VD_LANES : GJ_ROW_GROUP);
    const vd limit = vd_all(gj_largest_allowed(x->type));
    unsigned sound = ~0u;
    for (double *column = block->columns; column < block->columns + x->cols * block->pitch;
         column += block->pitch) {
        for (int64_t i = count; i < padded; i++)
            column[i] = column[count - 1];
        for (int64_t i = 0; i < count; i += VD_LANES)
            sound &= vd_at_most(vd_abs(vd_load(column + i)), limit);
    }
    GJ_ZERO(block->weights + count, padded - count);
    block->suspect |= count && sound != (1u << VD_LANES) - 1;
    return listed;
}

/* Entries [first, first + outputs) of U'(x - mean), for a group of rows. They are stored in
 * `whitened` if it is set, and otherwise their squares are added to `squares`. */
GJ_INLINE void multiply_group(const double *columns, int64_t pitch, int vectors, const double *mean,
                              const double *factor, int64_t cols, int64_t first, int outputs,
                              double *squares, double *whitened)
{
    vd sums[OUTPUTS][ROW_VECTORS] = {{{0}}}, gaps[ROW_VECTORS];
#define ADD_COLUMN(j, from)                                                                        \
    UNROLL                                                                                         \
    for (int v = 0; v < vectors; v++)                                                              \
        gaps[v] = vd_load(columns + (j) * pitch + v * VD_LANES) - mean[j];                         \
    UNROLL                                                                                         \
    for (int i = from; i < outputs; i++) {                                                         \
        UNROLL                                                                                     \
        for (int v = 0; v < vectors; v++)                                                          \
            sums[i][v] = vd_fma(gaps[v], vd_all(factor[(j) * cols + first + i]), sums[i][v]);      \
    }
    for (int64_t j = 0; j < first; j++) {
        ADD_COLUMN(j, 0)
    }
    UNROLL
    for (int diagonal = 0; diagonal < outputs; diagonal++) {
        ADD_COLUMN(first + diagonal, diagonal)
    }
    UNROLL
    for (int v = 0; v < vectors; v++) {
        vd total = first && !whitened ? vd_load(squares + v * VD_LANES) : vd_all(0);
        UNROLL
        for (int i = 0; i < outputs; i++) {
            if (whitened)
                vd_store(whitened + (first + i) * pitch + v * VD_LANES, sums[i][v]);
            else
                total = vd_fma(sums[i][v], sums[i][v], total);
        }
        if (!whitened)
            vd_store(squares + v * VD_LANES, total);
    }
}

GJ_INLINE void multiply(const gj_row_block *block, int vectors, const double *mean,
                        const double *factor, double *squares, double *whitened)
{
    const int64_t cols = block->pass->model->cols, count = block->count, pitch = block->pitch;
    const double *columns = block->columns;
#define SWEEP(first, outputs)                                                                      \
    for (int64_t at = 0; at < count; at += vectors * VD_LANES)                                     \
    multiply_group(columns + at, pitch, vectors, mean, factor, cols, first, outputs, squares + at, \
                   whitened ? whitened + at : NULL)
    UNROLL
    for (int leading = 1; leading < OUTPUTS; leading++)
        if (cols % OUTPUTS == leading)
            SWEEP(0, leading);
    for (int64_t first = cols % OUTPUTS; first < cols; first += OUTPUTS)
        SWEEP(first, OUTPUTS);
}

/* `scales` is null, or one per column, for a diagonal covariance. */
GJ_INLINE void add_squares(const gj_row_block *block, int vectors, const double *columns,
                           const double *mean, const double *scales, double factor, double *squares)
{
    const int64_t cols = block->pass->model->cols, count = block->count, pitch = block->pitch;
    for (int64_t at = 0; at < count; at += vectors * VD_LANES) {
        vd sums[2 * ROW_VECTORS] = {{0}};
        for (int64_t j = 0; j < cols; j++) {
            UNROLL
            for (int v = 0; v < vectors; v++) {
                vd gap = vd_load(columns + j * pitch + at + v * VD_LANES) - mean[j];
                gap = scales ? gap * scales[j] : gap;
                sums[v] = vd_fma(gap, gap, sums[v]);
            }
        }
        UNROLL
        for (int v = 0; v < vectors; v++)
            vd_store(squares + at + v * VD_LANES, sums[v] * factor);
    }
}

GJ_INLINE void measure(const gj_row_block *block, int vectors, int diagonal_vectors)
{
    const gj_mixture *model = block->pass->model;
    if (model->type == GJ_TIED)
        multiply(block, vectors, block->centers + model->n_components * model->cols, model->factors,
                 block->table, block->whitened);
    for (int64_t c = 0; c < model->n_components; c++) {
        const double *mean = model->means + c * model->cols,
                     *factor = model->factors + gj_covariance_at(model, c);
        double *squares = block->table + c * block->pitch;
        if (model->type == GJ_FULL)
            multiply(block, vectors, mean, factor, squares, NULL);
        else if (model->type == GJ_DIAGONAL)
            add_squares(block, diagonal_vectors, block->columns, mean, factor, 1, squares);
        else if (model->type == GJ_SPHERICAL)
            add_squares(block, diagonal_vectors, block->columns, mean, NULL, *factor * *factor,
                        squares);
        else
            add_squares(block, diagonal_vectors, block->whitened, block->centers + c * model->cols,
                        NULL, 1, squares);
    }
}

/* Turns one vector of each column from squares into log densities, and gives the highest. */
GJ_INLINE vd find_highest(const gj_pass *pass, double *table, int64_t pitch, bool tailed, vd *label)
{
    const double *offsets = pass->offsets;
    vd highest = vd_all(-INFINITY), number = {0};
    for (int64_t c = 0, k = pass->model->n_components; c < k; c++, table += pitch, number += 1) {
        const vd squares = vd_min(vd_load(table), vd_all(1e300));
        vd density = vd_fma(squares, vd_all(-0.5), vd_all(offsets[c]));
        if (tailed) {
            /* The second term restores what adding 1 rounds away. */
            const vd ratio = squares * pass->tails[c].scale, above = 1 + ratio;
            density =
                offsets[c] - pass->tails[c].power * (vd_log(above) + (ratio - (above - 1)) / above);
        }
        vd_store(table, density);
        *label = vd_max(*label, vd_where((vu)(density > highest), number));
        highest = vd_max(highest, density);
    }
    return highest;
}

static void write_outputs(const gj_row_block *block, int64_t at, vd labels, vd log_densities,
                          vd shares)
{
    const gj_mixture_outputs out = block->pass->outputs;
    const gj_type type = block->pass->x->type;
    const int64_t k = block->pass->model->n_components, pitch = block->pitch;
    for (int lane = 0; lane < GJ_MIN(VD_LANES, block->count - at); lane++) {
        const int64_t row = block->numbers[at + lane];
        const double *column = block->table + at + lane, share = shares[lane];
        if (out.labels)
            out.labels[row] = (int64_t)labels[lane];
        if (out.log_densities)
            gj_set_value(out.log_densities, type, row, log_densities[lane]);
        for (int64_t c = 0; out.responsibilities && c < k; c++)
            gj_set_value(out.responsibilities, type, row * k + c, column[c * pitch] * share);
    }
}

static void expect(gj_row_block *block, double *totals)
{
    const gj_pass *pass = block->pass;
    const gj_mixture_outputs out = pass->outputs;
    const int64_t k = pass->model->n_components, pitch = block->pitch;
    const bool only_labels =
        !pass->moments && !out.responsibilities && !out.log_densities && !out.log_likelihood;
    /* With many components, most are negligible for all of a vector's rows. */
    const bool skips = k >= 24 && !out.responsibilities;
    if (pass->squares)
        for (int64_t c = 0; c < k; c++)
            vd_store(block->table + c * pitch, vd_all(pass->squares[c]));
    else if (!block->wide && block->count <= VD_LANES)
        measure(block, 1, 1);
    else if (!block->wide)
        measure(block, ROW_VECTORS, GJ_MIN(2 * ROW_VECTORS, GJ_ROW_GROUP / VD_LANES));
    vd likelihood = {0}, entropy = {0};
    for (int64_t at = 0; at < block->count; at += VD_LANES) {
        double *table = block->table + at;
        vd labels = {0}, sum = {0}, mean_log = {0};
        const vd highest = pass->tails ? find_highest(pass, table, pitch, true, &labels)
                                       : find_highest(pass, table, pitch, false, &labels);
        for (int64_t c = 0; !only_labels && c < k; c++) {
            const vd below = vd_max(vd_load(table + c * pitch) - highest, vd_all(-1000));
            const vd relative =
                skips && !vd_at_most(vd_all(-56), below) ? vd_all(0) : vd_exp(below);
            vd_store(table + c * pitch, relative);
            sum += relative;
            mean_log = vd_fma(relative, below, mean_log);
        }
        const vd weights = vd_load(block->weights + at), shares = 1 / vd_max(sum, vd_all(1)),
                 log_sum = vd_log(sum);
        likelihood += weights * (highest + log_sum);
        entropy += weights * (log_sum - mean_log * shares);
        if (!pass->moments)
            write_outputs(block, at, labels, highest + log_sum, shares);
        for (int64_t c = 0; pass->moments && c < k; c++)
            vd_store(table + c * pitch, vd_load(table + c * pitch) * (weights * shares));
    }
    totals[GJ_LOG_LIKELIHOOD] += vd_sum(likelihood);
    totals[GJ_ENTROPY] += vd_sum(entropy);
}

/* Lists the rows that count for a component, and returns how many they are. */
GJ_INLINE int list_active(const gj_row_block *block, const double *responsibilities, double *mass)
{
    int count = 0;
    vd total = {0};
    for (int32_t at = 0; at < block->count; at += VF_LANES) {
        unsigned idle = 0;
        UNROLL
        for (int half = 0; half < 2; half++) {
            const int32_t first = at + half * VD_LANES;
            const vd value = first < block->count ? vd_load(responsibilities + first) : vd_all(0);
            idle |= vd_at_most(value, vd_abs(vd_load(block->weights + first)) * GJ_NEGLIGIBLE)
                    << half * VD_LANES;
            total += value;
        }
        count += append_lanes(block->active + count, ~idle & ((1u << VF_LANES) - 1), at);
    }
    *mass += vd_sum(total);
    return count;
}

/* Adds the active rows' weighted gaps from the mean, in some vectors of columns, to `sums`. Their
 * squares go to `squares`, or if that is null the gaps are kept for add_scatter(). */
GJ_INLINE void add_gaps(const gj_row_block *block, int count, const double *responsibilities,
                        const double *mean, int64_t first, int vectors, double *sums,
                        double *squares)
{
    const int64_t stride = block->stride;
    const int32_t *active = block->active;
    const double *rows = block->rows + first;
    double *gaps = squares ? NULL : block->gaps + first,
           *weighted_gaps = squares ? NULL : block->weighted_gaps + first;
    vd centre[4], first_moment[4] = {{0}}, second_moment[4] = {{0}};
    UNROLL
    for (int v = 0; v < vectors; v++)
        centre[v] = vd_load(mean + first + v * VD_LANES);
    for (int i = 0; i < count; i++) {
        const double *row = rows + active[i] * stride, responsibility = responsibilities[active[i]];
        UNROLL
        for (int v = 0; v < vectors; v++) {
            const vd gap = vd_load(row + v * VD_LANES) - centre[v], weighted = gap * responsibility;
            first_moment[v] += weighted;
            if (squares) {
                second_moment[v] = vd_fma(weighted, gap, second_moment[v]);
            } else {
                vd_store(gaps + i * stride + v * VD_LANES, gap);
                vd_store(weighted_gaps + i * stride + v * VD_LANES, weighted);
            }
        }
    }
    UNROLL
    for (int v = 0, at = (int)first; v < vectors; v++, at += VD_LANES) {
        vd_store(sums + at, vd_load(sums + at) + first_moment[v]);
        if (squares)
            vd_store(squares + at, vd_load(squares + at) + second_moment[v]);
    }
}

GJ_INLINE void add_all_gaps(const gj_row_block *block, int count, const double *responsibilities,
                            const double *mean, double *sums, double *squares)
{
    const int64_t cols = block->pass->model->cols;
    int64_t first = 0;
    for (; cols - first > 3 * VD_LANES; first += 4 * VD_LANES)
        add_gaps(block, count, responsibilities, mean, first, 4, sums, squares);
    UNROLL
    for (int vectors = 1; vectors < 4; vectors++)
        if (cols > first && gj_ceil_div(cols - first, VD_LANES) == vectors)
            add_gaps(block, count, responsibilities, mean, first, vectors, sums, squares);
}

GJ_INLINE void add_tile(const gj_row_block *block, int count, int64_t top, int height, int64_t left,
                        int vectors, double *scatter)
{
    const int64_t stride = block->stride, scatter_stride = block->pass->moments->stride;
    const double *gaps = block->gaps + left, *weighted = block->weighted_gaps + top;
    vd sums[SCATTER_ROWS][SCATTER_VECTORS] = {{{0}}};
    for (int i = 0; i < count; i++, gaps += stride, weighted += stride) {
        UNROLL
        for (int r = 0; r < height; r++) {
            UNROLL
            for (int v = 0; v < vectors; v++)
                sums[r][v] = vd_fma(vd_all(weighted[r]), vd_load(gaps + v * VD_LANES), sums[r][v]);
        }
    }
    UNROLL
    for (int r = 0; r < height; r++) {
        UNROLL
        for (int v = 0; v < vectors; v++) {
            double *to = scatter + (top + r) * scatter_stride + left + v * VD_LANES;
            vd_store(to, vd_load(to) + sums[r][v]);
        }
    }
}

GJ_INLINE void add_band(const gj_row_block *block, int count, int64_t top, int height,
                        double *scatter)
{
    int64_t left = 0;
    for (; top + height - left > (SCATTER_VECTORS - 1) * VD_LANES;
         left += SCATTER_VECTORS * VD_LANES)
        add_tile(block, count, top, height, left, SCATTER_VECTORS, scatter);
    UNROLL
    for (int vectors = 1; vectors < SCATTER_VECTORS; vectors++)
        if (top + height > left && gj_ceil_div(top + height - left, VD_LANES) == vectors)
            add_tile(block, count, top, height, left, vectors, scatter);
}

static void add_scatter(const gj_row_block *block, int count, double *scatter)
{
    const int64_t cols = block->pass->model->cols;
    for (int64_t top = 0; top < cols; top += SCATTER_ROWS) {
        if (cols - top <= 2)
            add_band(block, count, top, 2, scatter);
        else if (cols - top <= 4)
            add_band(block, count, top, 4, scatter);
        else
            add_band(block, count, top, SCATTER_ROWS, scatter);
    }
}

static void accumulate(gj_row_block *block, const gj_moments *moments)
{
    const gj_mixture *model = block->pass->model;
    double *mean = block->rows + block->capacity * block->stride;
    for (int64_t c = 0; c < model->n_components; c++) {
        const double *responsibilities = block->table + c * block->pitch;
        GJ_COPY(mean, model->means + c * model->cols, model->cols);
        const int count = list_active(block, responsibilities, &moments->masses[c]);
        double *sums = moments->sums + c * moments->stride,
               *scatter = gj_scatter_of(moments, model, c);
        if (!count)
            continue;
        if (!gj_has_matrices(model)) {
            add_all_gaps(block, count, responsibilities, mean, sums, scatter);
            continue;
        }
        add_all_gaps(block, count, responsibilities, mean, sums, NULL);
        add_scatter(block, count, scatter);
    }
}

const gj_mixture_kernels GJ_THIS_ISA(gj_mixture_kernels) = {load, expect, accumulate};
