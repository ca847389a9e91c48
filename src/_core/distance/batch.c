#include "distance/batch.h"

static gj_status init_text(gj_context *ctx, gj_batch *batch)
{
    const gj_space *own = batch->own;
    const int64_t fewest = own->longest / 16 + 1,
                  words = fewest > GJ_STRIP_WORDS ? gj_round_up(fewest, GJ_STRIP_WORDS) : fewest;
    uint16_t *borders;
    GJ_ALLOC(ctx, borders,
             fewest > GJ_STRIP_WORDS / 2 ? 2 * (batch->other->longest / 16 + 1) * GJ_TEXT_LANES
                                         : 0);
    for (int i = 0; i < gj_ceil_div(GJ_MIN(own->count, GJ_BATCH), GJ_TEXT_LANES); i++) {
        gj_text_lanes *lanes = &batch->text[i];
        *lanes = (gj_text_lanes){own->symbol_of, own->last_code, own->symbols, .borders = borders};
        GJ_ALLOC_ZEROS(ctx, lanes->matches, own->symbols * words * GJ_TEXT_LANES);
        GJ_ALLOC(ctx, lanes->live, words * GJ_TEXT_LANES);
    }
    return GJ_OK;
}

gj_status gj_batch_init(gj_context *ctx, gj_batch *batch, const gj_space *own,
                        const gj_space *other)
{
    const int64_t cols = own->formula.cols,
                  lanes = gj_round_up(GJ_MIN(own->count, GJ_BATCH), GJ_PACKET);
    *batch = (gj_batch){ctx, gj_distance_kernels_for(ctx), own, other, .watch = {ctx, 0}};
    switch (own->family) {
    case GJ_VECTORS:
        GJ_ALLOC(ctx, batch->packets, lanes * cols);
        GJ_ALLOC(ctx, batch->scratch, GJ_BATCH_TARGETS * cols);
        break;
    case GJ_SPARSE_VECTORS:
        GJ_ALLOC_ZEROS(ctx, batch->sparse.slot_of_column, cols);
        GJ_ALLOC(ctx, batch->sparse.table, (1 + GJ_MIN(lanes * own->longest, cols)) * GJ_BATCH);
        break;
    case GJ_BITS:
        GJ_ALLOC(ctx, batch->bits, lanes * own->words);
        break;
    case GJ_STRINGS:
        return init_text(ctx, batch);
    case GJ_SERIES:
        GJ_ALLOC(ctx, batch->packets, lanes * own->longest * own->items.x.cols);
        GJ_ALLOC(ctx, batch->scratch, (own->longest + 1) * GJ_PACKET);
        break;
    default:
        break;
    }
    return GJ_OK;
}

/* Lanes past the last repeat it. */
static int32_t item_in(const gj_batch *batch, int lane)
{
    return batch->items[GJ_MIN(lane, batch->count - 1)];
}

/* So few wide rows would leave most lanes idle, and so are measured along their columns. */
static bool goes_by_rows(const gj_batch *batch)
{
    const gj_formula *formula = &batch->own->formula;
    return formula->op == GJ_OP_SQUARES && batch->count <= 3 && formula->cols >= 8 * batch->count;
}

static void load_vectors(gj_batch *batch)
{
    const int64_t cols = batch->own->formula.cols;
    if (goes_by_rows(batch)) {
        for (int lane = 0; lane < batch->count; lane++)
            gj_expand_point(&batch->own->points, batch->items[lane], batch->packets + lane * cols);
        return;
    }
    for (int lane = 0; lane < gj_round_up(batch->count, GJ_PACKET); lane++) {
        double *to = batch->packets + lane / GJ_PACKET * GJ_PACKET * cols + lane % GJ_PACKET;
        gj_expand_point(&batch->own->points, item_in(batch, lane), batch->scratch);
        for (int64_t j = 0; j < cols; j++)
            to[j * GJ_PACKET] = batch->scratch[j];
    }
}

/* The sparse tables are far larger than what a batch sets in them, so a batch clears its own. */
static void scatter_sparse(gj_batch *batch, bool clear)
{
    const gj_points *points = &batch->own->points;
    int32_t used = 0;
    for (int lane = 0; lane < batch->count; lane++) {
        const gj_row row = gj_row_of(&points->x, batch->items[lane]);
        const double scale = gj_scale_of(points, batch->items[lane]);
        for (int64_t p = 0; p < row.count; p++) {
            int32_t *slot = &batch->sparse.slot_of_column[row.columns[p]];
            if (clear) {
                *slot = 0;
                continue;
            }
            if (!*slot)
                GJ_ZERO(batch->sparse.table + (int64_t)(*slot = ++used) * GJ_BATCH, GJ_BATCH);
            batch->sparse.table[(int64_t)*slot * GJ_BATCH + lane] =
                gj_value(row.values, points->x.type, p) * scale;
        }
    }
}

/* As few strips as hold the longest of these lanes' strings, and those as narrow as can be. */
static void shape_text(gj_batch *batch, int first)
{
    gj_text_lanes *lanes = &batch->text[first / GJ_TEXT_LANES];
    lanes->shortest = INT64_MAX, lanes->longest = 0;
    for (int lane = first; lane < GJ_MIN(first + GJ_TEXT_LANES, batch->count); lane++) {
        const int64_t length = gj_item_length(batch->own, batch->items[lane]);
        lanes->shortest = GJ_MIN(lanes->shortest, length);
        lanes->longest = GJ_MAX(lanes->longest, length);
    }
    const int64_t words = GJ_MAX(gj_ceil_div(lanes->longest, 16), 1);
    lanes->strips = gj_ceil_div(words, GJ_STRIP_WORDS);
    lanes->words = gj_ceil_div(words, lanes->strips);
    GJ_ZERO(lanes->live, lanes->strips * lanes->words * GJ_TEXT_LANES);
}

static void scatter_text(gj_batch *batch, bool clear)
{
    const gj_space *own = batch->own;
    for (int lane = 0; lane < batch->count; lane++) {
        if (lane % GJ_TEXT_LANES == 0 && !clear)
            shape_text(batch, lane);
        const gj_text_lanes *lanes = &batch->text[lane / GJ_TEXT_LANES];
        const uint32_t *text = own->items.text + own->items.offsets[batch->items[lane]];
        const int64_t length = gj_item_length(own, batch->items[lane]),
                      size = lanes->words * GJ_TEXT_LANES;
        uint16_t *matches = lanes->matches, *live = lanes->live;
        int64_t word = lane % GJ_TEXT_LANES;
        unsigned bit = 1;
        for (int64_t at = 0; at < length; at++) {
            uint16_t *match = matches + own->symbol_of[text[at]] * size + word;
            *match = clear ? 0 : (uint16_t)(*match | bit);
            live[word] |= (uint16_t)bit;
            if ((word += GJ_TEXT_LANES) >= size)
                word -= size, bit *= 2;
            if (bit >> 16)
                bit = 1, matches += own->symbols * size, live += size;
        }
    }
}

static void load_series(gj_batch *batch)
{
    const gj_space *own = batch->own;
    const gj_matrix *x = &own->items.x;
    for (int first = 0; first < batch->count; first += GJ_PACKET) {
        double *steps = batch->packets + first * own->longest * x->cols;
        gj_series_lanes *lanes = &batch->series[first / GJ_PACKET];
        *lanes = (gj_series_lanes){x->cols, 0, own->metric.band, steps, .costs = batch->scratch};
        for (int lane = 0; lane < GJ_PACKET; lane++)
            lanes->longest =
                GJ_MAX(lanes->longest, gj_item_length(own, item_in(batch, first + lane)));
        for (int lane = 0; lane < GJ_PACKET; lane++) {
            const int64_t item = item_in(batch, first + lane), length = gj_item_length(own, item);
            lanes->lengths[lane] = (double)length;
            for (int64_t step = 0; step < lanes->longest; step++) {
                gj_row row = gj_row_of(x, own->items.offsets[item] + GJ_MIN(step, length - 1));
                for (int64_t c = 0; c < x->cols; c++)
                    steps[(step * x->cols + c) * GJ_PACKET + lane] =
                        gj_value(row.values, x->type, c);
            }
        }
    }
}

void gj_batch_load(gj_batch *batch, const int32_t *items, int count)
{
    const gj_space *own = batch->own;
    void (*scatter)(gj_batch *, bool) = own->family == GJ_STRINGS          ? scatter_text
                                        : own->family == GJ_SPARSE_VECTORS ? scatter_sparse
                                                                           : NULL;
    if (scatter)
        scatter(batch, true);
    batch->count = count;
    GJ_COPY(batch->items, items, count);
    if (scatter)
        scatter(batch, false);
    for (int lane = 0; own->lengths && lane < count; lane++)
        batch->lengths[lane] = own->lengths[items[lane]];
    for (int lane = 0; own->bits && lane < count; lane++)
        GJ_COPY(batch->bits + lane * own->words, own->bits + items[lane] * own->words, own->words);
    if (own->family == GJ_VECTORS)
        load_vectors(batch);
    if (own->family == GJ_SERIES)
        load_series(batch);
}

static bool wants(uint64_t wanted, int first, int lanes)
{
    return wanted >> first & gj_first_lanes(lanes);
}

static void measure_vectors(gj_batch *batch, uint64_t wanted, const int32_t *targets, int count,
                            double *out)
{
    const gj_points *points = &batch->other->points;
    const int64_t cols = points->x.cols;
    if (goes_by_rows(batch)) {
        for (int lane = 0; lane < batch->count; lane++) {
            double found[GJ_BATCH_TARGETS];
            gj_exact_kernels_for(batch->ctx)
                ->to_labels(points, 0, targets, count,
                            (gj_targets){batch->packets + lane * cols, NULL}, NULL, found);
            for (int t = 0; t < count; t++)
                out[t * GJ_BATCH + lane] = found[t];
        }
        return;
    }
    const double *rows[GJ_BATCH_TARGETS];
    for (int t = 0; t < count; t++) {
        rows[t] = gj_row_of(&points->x, targets[t]).values;
        if (points->x.type == GJ_FLOAT32 || points->scales) {
            gj_expand_point(points, targets[t], batch->scratch + t * cols);
            rows[t] = batch->scratch + t * cols;
        }
    }
    for (int first = 0; first < batch->count; first += GJ_PACKET)
        if (wants(wanted, first, GJ_PACKET))
            batch->kernels->vectors(&batch->own->formula, batch->packets + first * cols, rows,
                                    count, out + first);
}

static double merge_sparse(gj_op op, const gj_points *left, int64_t i, const gj_points *right,
                           int64_t j)
{
    const gj_row a = gj_row_of(&left->x, i), b = gj_row_of(&right->x, j);
    const double a_scale = gj_scale_of(left, i), b_scale = gj_scale_of(right, j);
    double sum = 0;
    for (int64_t p = 0, q = 0; p < a.count || q < b.count;) {
        int32_t a_column = p < a.count ? a.columns[p] : INT32_MAX;
        int32_t b_column = q < b.count ? b.columns[q] : INT32_MAX;
        double gap = a_column <= b_column ? gj_value(a.values, left->x.type, p++) * a_scale : 0;
        gap = fabs(gap -
                   (b_column <= a_column ? gj_value(b.values, right->x.type, q++) * b_scale : 0));
        sum = op == GJ_OP_SQUARES    ? sum + gap * gap
              : op == GJ_OP_ABSOLUTE ? sum + gap
                                     : fmax(sum, gap);
    }
    return sum;
}

/* Sums come from lengths and overlaps, unless those would cancel. */
static void measure_sparse(gj_batch *batch, uint64_t wanted, int32_t target, double *out)
{
    const gj_space *own = batch->own, *other = batch->other;
    uint64_t merged = wanted;
    if (own->formula.op != GJ_OP_LARGEST) {
        const double length = other->lengths[target];
        int cancelled = gj_is_zero_row(other, target);
        batch->kernels->sparse_overlaps(&batch->sparse, own->formula.op,
                                        gj_row_of(&other->points.x, target), other->points.x.type,
                                        gj_scale_of(&other->points, target), out);
        for (int lane = 0; lane < batch->count; lane++)
            out[lane] = (batch->lengths[lane] + length) - out[lane];
        merged = 0;
        for (int lane = 0; lane < batch->count; lane++)
            if (GJ_UNLIKELY(out[lane] < 0x1p-10 * (batch->lengths[lane] + length)) ||
                (cancelled && gj_is_zero_row(own, batch->items[lane])))
                merged |= UINT64_C(1) << lane;
    }
    for (merged &= wanted; merged; merged &= merged - 1) {
        int lane = __builtin_ctzll(merged);
        out[lane] =
            merge_sparse(own->formula.op, &own->points, batch->items[lane], &other->points, target);
    }
}

static void measure_custom(gj_batch *batch, uint64_t wanted, int32_t target, double *out)
{
    for (; wanted; wanted &= wanted - 1) {
        const int lane = __builtin_ctzll(wanted);
        out[lane] = 0;
        if (gj_stopping(batch->ctx, 0))
            continue;
        void *users[] = {batch->own->items.user, batch->other->items.user};
        const int32_t items[] = {batch->items[lane], target}, first = batch->other_first;
        if (!batch->own->metric.measure(users[first], items[first], users[!first], items[!first],
                                        &out[lane]))
            gj_stop(batch->ctx, gj_fail(batch->ctx, GJ_CANCELLED, "the metric failed"));
        else if (!(out[lane] >= 0 && out[lane] <= DBL_MAX))
            gj_stop(batch->ctx, gj_fail(batch->ctx, GJ_INVALID,
                                        "the metric gave %g for items %d and %d; distances must be "
                                        "finite and not negative",
                                        out[lane], items[first], items[!first]));
    }
}

void gj_batch_measure(gj_batch *batch, uint64_t wanted, const int32_t *targets, int count,
                      double *out)
{
    const gj_space *other = batch->other;
    if (other->family == GJ_VECTORS) {
        measure_vectors(batch, wanted, targets, count, out);
        return;
    }
    for (const int32_t *target = targets; target < targets + count; target++, out += GJ_BATCH) {
        if (other->family == GJ_SPARSE_VECTORS) {
            measure_sparse(batch, wanted, *target, out);
        } else if (other->family == GJ_BITS) {
            const gj_bit_rows own = {batch->bits, batch->lengths, batch->count};
            batch->kernels->compare_bits(other->metric.kind, other->items.x.cols, own,
                                         other->bits + *target * other->words,
                                         other->lengths[*target], out);
        } else if (other->family == GJ_OPAQUE) {
            measure_custom(batch, wanted, *target, out);
        } else if (other->family == GJ_STRINGS) {
            for (int first = 0; first < batch->count; first += GJ_TEXT_LANES)
                if (wants(wanted, first, GJ_TEXT_LANES))
                    batch->kernels->edits(&batch->text[first / GJ_TEXT_LANES],
                                          other->items.text + other->items.offsets[*target],
                                          gj_item_length(other, *target), &batch->watch,
                                          out + first);
        } else {
            const int64_t *offsets = other->items.offsets + *target;
            gj_matrix series = gj_slice_rows(&other->items.x, offsets[0], offsets[1]);
            for (int first = 0; first < batch->count; first += GJ_PACKET)
                if (wants(wanted, first, GJ_PACKET))
                    batch->kernels->warp(&batch->series[first / GJ_PACKET], &series, &batch->watch,
                                         out + first);
        }
    }
}

void gj_batch_distances(gj_batch *batch, const int32_t *targets, int count, double *out)
{
    const gj_space *space = batch->own;
    const gj_matrix *x = &space->items.x;
    if (space->family != GJ_GIVEN)
        gj_batch_measure(batch, gj_first_lanes(batch->count), targets, count, out);
    for (int t = 0; t < count; t++, out += GJ_BATCH) {
        for (int lane = 0; space->family == GJ_GIVEN && lane < batch->count; lane++)
            out[lane] = gj_value(x->values, x->type, targets[t] * x->stride + batch->items[lane]);
        gj_space_finish(space, out, batch->count);
        for (int lane = 0; space->has_zero_rows && lane < batch->count; lane++)
            if (gj_is_zero_row(space, targets[t]) != gj_is_zero_row(space, batch->items[lane]))
                out[lane] = 1;
        if (batch->count < GJ_BATCH)
            GJ_ZERO(out + batch->count, GJ_BATCH - batch->count);
    }
}
