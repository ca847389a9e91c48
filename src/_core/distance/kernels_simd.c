#include "distance/formulas.h"

GJ_INLINE void measure_targets(const gj_formula *formula, gj_op op, int height,
                               const double *packet, const double *const *targets, int64_t count,
                               double *out)
{
    for (int64_t at = 0; at < count; at += height) {
        const double *some[MOST_TARGETS];
        vd sums[MOST_TARGETS][PACKET_VECTORS];
        UNROLL
        for (int t = 0; t < height; t++)
            some[t] = targets[GJ_MIN(at + t, count - 1)];
        measure_packet(formula, op, formula->cols, false, packet, some, height, TO_ROWS, sums);
        UNROLL
        for (int t = 0; t < height; t++) {
            UNROLL
            for (int v = 0; v < PACKET_VECTORS; v++)
                vd_store(out + GJ_MIN(at + t, count - 1) * GJ_BATCH + v * VD_LANES, sums[t][v]);
        }
    }
}

static void vectors(const gj_formula *shared, const double *packet, const double *const *targets,
                    int64_t count, double *out)
{
    const gj_formula formula = *shared;
#define CASE(op, height)                                                                           \
    case op:                                                                                       \
        measure_targets(&formula, op, height, packet, targets, count, out);                        \
        break
    switch (formula.op) {
        CASE(GJ_OP_SQUARES, MOST_TARGETS / 2);
        CASE(GJ_OP_ABSOLUTE, MOST_TARGETS);
        CASE(GJ_OP_LARGEST, MOST_TARGETS);
        CASE(GJ_OP_POWER, MOST_TARGETS / 2);
        CASE(GJ_OP_UNEQUAL, MOST_TARGETS);
        CASE(GJ_OP_CANBERRA, MOST_TARGETS / 2);
        CASE(GJ_OP_BRAY_CURTIS, MOST_TARGETS / 2);
        CASE(GJ_OP_GOWER, MOST_TARGETS / 2);
    }
}

/* Unfused and in column order, so that a product is the same from either side. */
GJ_INLINE void add_overlaps(const gj_sparse_lanes *lanes, gj_op op, gj_row target, gj_type type,
                            double scale, double *out)
{
    enum {
        RUN = 128,
        VECTORS = 8
    };
    GJ_ZERO(out, GJ_BATCH);
    for (int64_t begin = 0; begin < target.count; begin += RUN) {
        const double *columns[RUN];
        double values[RUN];
        int shared = 0;
        for (int64_t p = begin; p < GJ_MIN(begin + RUN, target.count); p++) {
            int64_t slot = lanes->slot_of_column[target.columns[p]];
            columns[shared] = lanes->table + slot * GJ_BATCH;
            values[shared] = gj_value(target.values, type, p) * scale;
            shared += slot != 0;
        }
        for (int lane = 0; shared && lane < GJ_BATCH; lane += VECTORS * VD_LANES) {
            vd sums[VECTORS];
            UNROLL
            for (int v = 0; v < VECTORS; v++)
                sums[v] = vd_load(out + lane + v * VD_LANES);
            for (int i = 0; i < shared; i++) {
                UNROLL
                for (int v = 0; v < VECTORS; v++) {
                    const vd value = vd_load(columns[i] + lane + v * VD_LANES);
                    sums[v] += op == GJ_OP_SQUARES
                                   ? value * (2 * values[i])
                                   : vd_abs(value) + fabs(values[i]) - vd_abs(value - values[i]);
                }
            }
            UNROLL
            for (int v = 0; v < VECTORS; v++)
                vd_store(out + lane + v * VD_LANES, sums[v]);
        }
    }
}

static void sparse_overlaps(const gj_sparse_lanes *lanes, gj_op op, gj_row target, gj_type type,
                            double scale, double *out)
{
    if (op == GJ_OP_SQUARES)
        add_overlaps(lanes, GJ_OP_SQUARES, target, type, scale, out);
    else
        add_overlaps(lanes, GJ_OP_ABSOLUTE, target, type, scale, out);
}

GJ_INLINE void count_shared(gj_bit_rows rows, int64_t words, const uint64_t *target,
                            int32_t *restrict out)
{
    for (int i = 0; i < rows.count; i++) {
        int shared = 0;
        UNROLL_BY_FOUR
        for (int64_t word = 0; word < words; word++)
            shared += __builtin_popcountll(rows.bits[i * words + word] & target[word]);
        out[i] = shared;
    }
}

/* Every measure is a ratio of the counts of columns where both, one or neither is set. */
static void compare_bits(gj_metric_kind kind, int64_t width, gj_bit_rows rows,
                         const uint64_t *target, double length, double *restrict out)
{
    int32_t shared[GJ_BATCH];
    width <= 64    ? count_shared(rows, 1, target, shared)
    : width <= 128 ? count_shared(rows, 2, target, shared)
    : width <= 192 ? count_shared(rows, 3, target, shared)
                   : count_shared(rows, gj_ceil_div(width, 64), target, shared);
    const double cols = (double)width;
    if (kind == GJ_YULE) {
        for (int lane = 0; lane < rows.count; lane++) {
            double both = shared[lane], mine = rows.lengths[lane] - both, theirs = length - both;
            double against = mine * theirs, all = against + both * (cols - both - mine - theirs);
            out[lane] = 2 * against / GJ_MAX(all, 1);
        }
        return;
    }
    const double per_both = kind == GJ_DICE ? 2 : 1;
    const double per_one = kind == GJ_ROGERS_TANIMOTO || kind == GJ_SOKAL_SNEATH ? 2 : 1;
    const double per_neither = kind == GJ_MATCHING || kind == GJ_ROGERS_TANIMOTO;
    for (int lane = 0; lane < rows.count; lane++) {
        double both = shared[lane], one = rows.lengths[lane] + length - 2 * both;
        double all = per_both * both + per_one * one + per_neither * (cols - both - one);
        out[lane] = per_one * one / GJ_MAX(all, 1);
    }
}

typedef uint16_t vw __attribute__((vector_size(GJ_VECTOR_BYTES)));
enum {
    TEXT_VECTORS = 2 * GJ_TEXT_LANES / GJ_VECTOR_BYTES,
    TEXT_COLUMNS = 4 / TEXT_VECTORS /* taken together, since each is one long chain of carries */
};

GJ_INLINE vw count_bits(vw x)
{
    x -= x >> 1 & 0x5555;
    x = (x & 0x3333) + (x >> 2 & 0x3333);
    x = (x + (x >> 4)) & 0x0f0f;
    return (x + (x >> 8)) & 31;
}

/* Myers (1999), in Hyyro's block form (2003). `up` and `down` flag where a column of the edit table
 * rises and falls, and the carries do the same for a row at the top of each word. */
GJ_INLINE void edit_columns(const gj_text_lanes *lanes, int64_t words, const uint32_t *codes,
                            int count, vw *restrict ups, vw *restrict downs)
{
    const vw *matches[TEXT_COLUMNS];
    vw rise_carry[TEXT_COLUMNS][TEXT_VECTORS], fall_carry[TEXT_COLUMNS][TEXT_VECTORS];
    UNROLL
    for (int c = 0; c < count; c++) {
        const int64_t symbol = codes[c] <= lanes->last ? lanes->symbol_of[codes[c]] : 0;
        matches[c] = (const vw *)lanes->matches + symbol * lanes->stride * TEXT_VECTORS;
        UNROLL
        for (int v = 0; v < TEXT_VECTORS; v++) {
            fall_carry[c][v] = (vw){0};
            rise_carry[c][v] = (vw){0} + 1;
        }
    }
    for (int64_t word = 0; word < words; word++) {
        UNROLL
        for (int v = 0; v < TEXT_VECTORS; v++) {
            const int64_t i = word * TEXT_VECTORS + v;
            vw up = ups[i], down = downs[i];
            UNROLL
            for (int c = 0; c < count; c++) {
                vw x = matches[c][i] | fall_carry[c][v];
                vw level = (((x & up) + up) ^ up) | x | down;
                vw rise = down | ~(level | up), fall = level & up;
                vw rise_in = (rise + rise) | rise_carry[c][v],
                   fall_in = (fall + fall) | fall_carry[c][v];
                rise_carry[c][v] = rise >> 15;
                fall_carry[c][v] = fall >> 15;
                up = fall_in | ~(level | rise_in);
                down = rise_in & level;
            }
            ups[i] = up;
            downs[i] = down;
        }
    }
}

GJ_INLINE void edit_words(const gj_text_lanes *lanes, int64_t words, const uint32_t *target,
                          int64_t length, vw *restrict up, vw *restrict down, double *out)
{
    for (int64_t i = 0; i < words * TEXT_VECTORS; i++) {
        up[i] = ~(vw){0};
        down[i] = (vw){0};
    }
    int64_t at = 0;
    for (; words > 4 && at + TEXT_COLUMNS <= length; at += TEXT_COLUMNS)
        edit_columns(lanes, words, target + at, TEXT_COLUMNS, up, down);
    for (; at < length; at++)
        edit_columns(lanes, words, target + at, 1, up, down);
    int32_t totals[GJ_TEXT_LANES] = {0};
    for (int64_t word = 0; word < words; word++) {
        int16_t changes[GJ_TEXT_LANES];
        UNROLL
        for (int v = 0; v < TEXT_VECTORS; v++) {
            const int64_t i = word * TEXT_VECTORS + v;
            vw live = ((const vw *)lanes->live)[i];
            vw change = count_bits(up[i] & live) - count_bits(down[i] & live);
            memcpy(changes + v * (GJ_VECTOR_BYTES / 2), &change, sizeof change);
        }
        for (int lane = 0; lane < GJ_TEXT_LANES; lane++)
            totals[lane] += changes[lane];
    }
    for (int lane = 0; lane < GJ_TEXT_LANES; lane++)
        out[lane] = (double)length + totals[lane];
}

static void edits(const gj_text_lanes *shared, const uint32_t *target, int64_t length, double *out)
{
    const gj_text_lanes lanes = *shared;
    vw up[TEXT_VECTORS], down[TEXT_VECTORS], *state = (vw *)lanes.state;
    if (lanes.words == 1)
        edit_words(&lanes, 1, target, length, up, down, out);
    else
        edit_words(&lanes, lanes.words, target, length, state, state + lanes.words * TEXT_VECTORS,
                   out);
}

/* One row of the warping table, over columns [begin, end). A lane's cells outside its own columns
 * [low, high] are infinite. */
GJ_INLINE void warp_row(const gj_series_lanes *lanes, int64_t channels, bool banded,
                        const gj_matrix *target, int64_t step, int64_t begin, int64_t end,
                        const vd *low, const vd *high)
{
    vd(*costs)[PACKET_VECTORS] = (void *)lanes->costs, left[PACKET_VECTORS],
    diagonal[PACKET_VECTORS];
    const void *values = gj_row_of(target, step).values;
    const double first = gj_value(values, target->type, 0);
    UNROLL
    for (int v = 0; v < PACKET_VECTORS; v++) {
        diagonal[v] = costs[begin][v];
        costs[begin][v] = left[v] = vd_all(INFINITY);
    }
    vd column = vd_all((double)(begin - step));
    for (int64_t j = begin; j < end; j++, column += 1) {
        UNROLL
        for (int v = 0; v < PACKET_VECTORS; v++) {
            vd cost = {0}, above = costs[j + 1][v];
            for (int64_t c = 0; c < channels; c++) {
                vd gap = vd_load(lanes->steps + (j * channels + c) * GJ_PACKET + v * VD_LANES) -
                         (c ? gj_value(values, target->type, c) : first);
                cost = c ? cost + gap * gap : gap * gap;
            }
            if (banded)
                cost += vd_where((vu)(column < low[v]) | (vu)(column > high[v]), vd_all(INFINITY));
            costs[j + 1][v] = left[v] = cost + vd_min(left[v], vd_min(above, diagonal[v]));
            diagonal[v] = above;
        }
    }
}

static void warp(const gj_series_lanes *shared, const gj_matrix *target, double *out)
{
    const gj_series_lanes lanes = *shared;
    const double band = lanes.band < 0 ? INFINITY : (double)lanes.band;
    double lows[GJ_PACKET], highs[GJ_PACKET], lowest = 0, highest = 0;
    for (int lane = 0; lane < GJ_PACKET; lane++) {
        double excess = lanes.lengths[lane] - (double)target->rows;
        lowest = fmin(lowest, lows[lane] = fmin(excess, 0) - band);
        highest = fmax(highest, highs[lane] = fmax(excess, 0) + band);
    }
    vd low[PACKET_VECTORS], high[PACKET_VECTORS];
    memcpy(low, lows, sizeof low);
    memcpy(high, highs, sizeof high);
    for (int64_t i = 0; i < (lanes.longest + 1) * GJ_PACKET; i++)
        lanes.costs[i] = i < GJ_PACKET ? 0 : INFINITY;
    for (int64_t step = 0; step < target->rows; step++) {
        int64_t begin = (int64_t)fmax((double)step + lowest, 0);
        int64_t end = (int64_t)fmin((double)step + highest + 1, (double)lanes.longest);
        if (lanes.channels > 1)
            warp_row(&lanes, lanes.channels, true, target, step, begin, end, low, high);
        else if (lanes.band < 0)
            warp_row(&lanes, 1, false, target, step, begin, end, low, high);
        else
            warp_row(&lanes, 1, true, target, step, begin, end, low, high);
    }
    for (int lane = 0; lane < GJ_PACKET; lane++)
        out[lane] = lanes.costs[(int64_t)lanes.lengths[lane] * GJ_PACKET + lane];
}

static void roots(double *values, int64_t count)
{
    int64_t i = 0;
    for (; i + VD_LANES <= count; i += VD_LANES)
        vd_store(values + i, vd_sqrt(vd_load(values + i)));
    for (; i < count; i++)
        values[i] = sqrt(values[i]);
}

const gj_distance_kernels GJ_THIS_ISA(gj_distance_kernels) = {
    vectors, sparse_overlaps, compare_bits, edits, warp, roots};
