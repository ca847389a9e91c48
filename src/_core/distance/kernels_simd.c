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
    TEXT_VECTORS = 2 * GJ_TEXT_LANES / GJ_VECTOR_BYTES
};

GJ_INLINE vw count_bits(vw x)
{
    x -= x >> 1 & 0x5555;
    x = (x & 0x3333) + (x >> 2 & 0x3333);
    x = (x + (x >> 4)) & 0x0f0f;
    return (x + (x >> 8)) & 31;
}

/* Over 16 columns, where a row of the edit table fails to rise, and where it falls. */
typedef struct {
    vw stall, fall;
} border;

/* One column of a strip, by the recurrence of Myers (1999). `up` and `down` flag where the column
 * rises and falls. The row above is read from the border's lowest bit, and the strip's last row is
 * shifted into its highest.
 *
 * A cell's upper neighbour is the same bit of the word before, so only the first word needs shifts.
 * Falls run down the column: a first pass finds which bits start one and which would pass one on,
 * and a single addition then carries them from bit to bit. */
GJ_INLINE void edit_column(int words, bool bordered, const vw *matches, vw *restrict up,
                           vw *restrict down, border *edge)
{
    const vw fall_in = bordered ? edge->fall & 1 : (vw){0},
             stall_in = bordered ? edge->stall & 1 : (vw){0};
    /* The last column finished the first word last, so it joins in last. */
    vw starts = {0}, passes = ~(vw){0};
    UNROLL
    for (int w = 1; w < words; w++) {
        starts = up[w] & (matches[w * TEXT_VECTORS] | starts);
        passes &= up[w];
    }
    passes &= up[0];
    starts |= passes & (matches[0] | fall_in);
    passes |= starts;
    const vw first_fall = ((passes + starts) ^ passes ^ starts) | fall_in,
             first_level = matches[0] | down[0] | first_fall;
    vw fall = up[0] & first_level, stall = (first_level | up[0]) & ~down[0];
    UNROLL
    for (int w = 1; w < words; w++) {
        const vw level = matches[w * TEXT_VECTORS] | down[w] | fall;
        const vw next_fall = up[w] & level, next_stall = (level | up[w]) & ~down[w];
        up[w] = fall | (stall & ~level);
        down[w] = level & ~stall;
        fall = next_fall, stall = next_stall;
    }
    const vw first_stall = (stall + stall) | stall_in;
    up[0] = first_fall | (first_stall & ~first_level);
    down[0] = first_level & ~first_stall;
    if (bordered)
        *edge = (border){edge->stall >> 1 | (stall & 0x8000), edge->fall >> 1 | (fall & 0x8000)};
}

/* Takes a strip over the target's characters [begin, end), and adds what its last column gains to
 * `totals`. Left of `begin` and right of `end`, the table is taken to rise at every step. */
GJ_INLINE void edit_strip(const gj_text_lanes *lanes, int words, int64_t strip,
                          const uint32_t *target, int64_t begin, int64_t end, gj_watch *watch,
                          int32_t *restrict totals)
{
    const bool bordered = words > GJ_STRIP_WORDS / 2;
    const int64_t size = words * TEXT_VECTORS;
    const vw *matches = (const vw *)lanes->matches + strip * lanes->symbols * size;
    const vw *live = (const vw *)lanes->live + strip * size;
    vw up[TEXT_VECTORS][GJ_STRIP_WORDS], down[TEXT_VECTORS][GJ_STRIP_WORDS];
    UNROLL
    for (int v = 0; v < TEXT_VECTORS; v++) {
        UNROLL
        for (int w = 0; w < words; w++)
            up[v][w] = ~(vw){0}, down[v][w] = (vw){0};
    }
    for (int64_t first = begin; first < end; first += 16) {
        border *kept = (border *)lanes->borders + first / 16 * TEXT_VECTORS, edges[TEXT_VECTORS];
        const int count = (int)GJ_MIN(16, end - first);
        UNROLL
        for (int v = 0; v < TEXT_VECTORS; v++)
            edges[v] = bordered ? kept[v] : (border){{0}, {0}};
        for (int c = 0; c < count; c++) {
            const uint32_t code = target[first + c];
            const vw *row = matches + (code <= lanes->last ? lanes->symbol_of[code] : 0) * size;
            UNROLL
            for (int v = 0; v < TEXT_VECTORS; v++)
                edit_column(words, bordered, row + v, up[v], down[v], &edges[v]);
        }
        UNROLL
        for (int v = 0; v < TEXT_VECTORS * bordered; v++)
            kept[v] = (border){edges[v].stall >> (16 - count), edges[v].fall >> (16 - count)};
        if (first % 4096 == 4080 && gj_gives_up(watch, 8192 * words))
            break;
    }
    int16_t changes[GJ_TEXT_LANES];
    UNROLL
    for (int v = 0; v < TEXT_VECTORS; v++) {
        vw change = {0};
        UNROLL
        for (int w = 0; w < words; w++)
            change += count_bits(up[v][w] & live[w * TEXT_VECTORS + v]) -
                      count_bits(down[v][w] & live[w * TEXT_VECTORS + v]);
        memcpy(changes + v * (GJ_VECTOR_BYTES / 2), &change, sizeof change);
    }
    for (int lane = 0; lane < GJ_TEXT_LANES; lane++)
        totals[lane] += changes[lane];
}

/* No distance exceeds the longer length, so a best path strays beyond the diagonals of its two ends
 * by at most half of the shorter (Ukkonen, 1985). Strips cover only that band. */
GJ_INLINE void edit_strips(const gj_text_lanes *lanes, int words, const uint32_t *target,
                           int64_t length, gj_watch *watch, int32_t *totals)
{
    const int64_t behind = lanes->longest - GJ_MIN(lanes->longest, length) / 2,
                  ahead = length - GJ_MIN(lanes->shortest, length) / 2;
    GJ_ZERO((border *)lanes->borders, gj_ceil_div(length, 16) * TEXT_VECTORS);
    for (int64_t strip = 0; strip < lanes->strips; strip++) {
        const int64_t top = strip * 16 * words, begin = GJ_MAX(top - behind, 0) / 16 * 16,
                      end = GJ_MIN(gj_round_up(top + 16 * words + ahead, 16), length);
        if (gj_gives_up(watch, 2 * words * (end - begin)))
            return;
        edit_strip(lanes, words, strip, target, begin, end, watch, totals);
    }
}

static void edits(const gj_text_lanes *shared, const uint32_t *target, int64_t length,
                  gj_watch *watch, double *out)
{
    const gj_text_lanes lanes = *shared;
    int32_t totals[GJ_TEXT_LANES] = {0};
    /* Where there are several strips, each has over half of the most words. */
#define WORDS(words)                                                                               \
    case words:                                                                                    \
        words > GJ_STRIP_WORDS / 2                                                                 \
            ? edit_strips(&lanes, words, target, length, watch, totals)                            \
            : edit_strip(&lanes, words, 0, target, 0, length, watch, totals);                      \
        break
    switch (lanes.words) {
        WORDS(1);
        WORDS(2);
        WORDS(3);
        WORDS(4);
        WORDS(5);
        WORDS(6);
        WORDS(7);
        WORDS(8);
    }
    for (int lane = 0; lane < GJ_TEXT_LANES; lane++)
        out[lane] = (double)length + totals[lane];
    if (gj_gives_up(watch, length))
        GJ_ZERO(out, GJ_TEXT_LANES);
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

static void warp(const gj_series_lanes *shared, const gj_matrix *target, gj_watch *watch,
                 double *out)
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
        if (gj_gives_up(watch, 2 * (end - begin) * lanes.channels)) {
            GJ_ZERO(out, GJ_PACKET);
            return;
        }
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
