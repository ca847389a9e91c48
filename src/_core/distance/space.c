#include "distance/space.h"

#include "distance/mapping.h"

gj_items gj_rows(gj_matrix x)
{
    return (gj_items){.count = x.rows, .x = x};
}

static gj_family family_of(gj_metric_kind kind, bool sparse)
{
    if (kind >= GJ_JACCARD && kind <= GJ_YULE)
        return GJ_BITS;
    return kind == GJ_LEVENSHTEIN   ? GJ_STRINGS
           : kind == GJ_DTW         ? GJ_SERIES
           : kind == GJ_PRECOMPUTED ? GJ_GIVEN
           : kind == GJ_CUSTOM      ? GJ_OPAQUE
           : sparse                 ? GJ_SPARSE_VECTORS
                                    : GJ_VECTORS;
}

static gj_op op_of(gj_metric_kind kind)
{
    switch (kind) {
    case GJ_MANHATTAN:
        return GJ_OP_ABSOLUTE;
    case GJ_CHEBYSHEV:
        return GJ_OP_LARGEST;
    case GJ_MINKOWSKI:
        return GJ_OP_POWER;
    case GJ_HAMMING:
        return GJ_OP_UNEQUAL;
    case GJ_CANBERRA:
        return GJ_OP_CANBERRA;
    case GJ_BRAY_CURTIS:
        return GJ_OP_BRAY_CURTIS;
    case GJ_GOWER:
        return GJ_OP_GOWER;
    default:
        return GJ_OP_SQUARES;
    }
}

static gj_status check_offsets(gj_context *ctx, gj_space *space, int64_t shortest)
{
    const int64_t *offsets = space->items.offsets;
    GJ_REQUIRE(ctx, offsets && offsets[0] >= 0, "the sequences' offsets are null or negative");
    for (int64_t i = 0; i < space->count; i++) {
        GJ_REQUIRE(ctx,
                   offsets[i + 1] >= offsets[i] && offsets[i + 1] - offsets[i] >= shortest &&
                       offsets[i + 1] - offsets[i] < INT32_MAX,
                   "sequence %" PRId64 " is empty, or its offsets are out of range", i);
        space->longest = GJ_MAX(space->longest, gj_item_length(space, i));
    }
    return GJ_OK;
}

static double mean_length(const gj_space *space)
{
    return 1 + (double)(space->items.offsets[space->count] - space->items.offsets[0]) /
                   (double)space->count;
}

static gj_status init_strings(gj_context *ctx, gj_space *space)
{
    GJ_TRY(check_offsets(ctx, space, 0));
    GJ_REQUIRE(ctx, space->items.text, "the strings' text is null");
    const uint32_t *begin = space->items.text + space->items.offsets[0];
    const uint32_t *end = space->items.text + space->items.offsets[space->count];
    for (const uint32_t *code = begin; code < end; code++)
        space->last_code = GJ_MAX(space->last_code, *code);
    GJ_REQUIRE(ctx, space->last_code <= 0x10ffff, "%" PRIu32 " is not a code point",
               space->last_code);
    GJ_ALLOC_ZEROS(ctx, space->symbol_of, space->last_code + 1);
    space->symbols = 1;
    for (const uint32_t *code = begin; code < end; code++)
        if (!space->symbol_of[*code])
            space->symbol_of[*code] = (int32_t)space->symbols++;
    space->pair_ns = 0.5 + mean_length(space) * (1 + mean_length(space) / 16) / 8;
    return GJ_OK;
}

static gj_status init_series(gj_context *ctx, gj_space *space)
{
    const gj_matrix *x = &space->items.x;
    GJ_TRY(check_offsets(ctx, space, 1));
    GJ_REQUIRE(ctx, !x->indptr && space->items.offsets[space->count] <= x->rows,
               "the series must be dense and lie within their matrix");
    space->pair_ns = 2 + mean_length(space) * mean_length(space) * (double)x->cols / 4;
    return gj_check_values(ctx, x, "X", NULL);
}

static void set_bits(void *shared, gj_chunk chunk)
{
    const gj_space *space = shared;
    for (int64_t i = chunk.begin; i < chunk.end; i++) {
        gj_row row = gj_row_of(&space->items.x, i);
        uint64_t *bits = space->bits + i * space->words;
        int64_t count = 0;
        GJ_ZERO(bits, space->words);
        for (int64_t p = 0; p < row.count; p++) {
            uint64_t column = (uint64_t)(row.columns ? row.columns[p] : p);
            uint64_t set = gj_value(row.values, space->items.x.type, p) != 0;
            bits[column / 64] |= set << column % 64;
            count += (int64_t)set;
        }
        space->lengths[i] = (double)count;
    }
}

static gj_status init_bits(gj_context *ctx, gj_space *space)
{
    space->words = gj_ceil_div(space->items.x.cols, 64);
    space->pair_ns = 1 + 0.4 * (double)space->words;
    GJ_TRY(gj_check_values(ctx, &space->items.x, "X", NULL));
    GJ_ALLOC(ctx, space->bits, space->count * space->words);
    GJ_ALLOC(ctx, space->lengths, space->count);
    gj_plan plan = gj_plan_loop(ctx, space->count, 3 * gj_row_ns(&space->items.x));
    return gj_run(ctx, &plan, set_bits, space);
}

static gj_status init_weights(gj_context *ctx, gj_space *space)
{
    const int64_t cols = space->items.x.cols;
    const double *given = space->metric.weights;
    double *weights;
    GJ_ALLOC(ctx, weights, cols);
    for (int64_t j = 0; j < cols; j++) {
        weights[j] = given ? given[j] : 1;
        GJ_REQUIRE(ctx, weights[j] >= 0 && weights[j] <= 1e140,
                   "the weight of column %" PRId64 " is %g, not from 0 to 1e140", j, weights[j]);
    }
    space->formula.weights = weights;
    return GJ_OK;
}

static gj_status init_vectors(gj_context *ctx, gj_space *space, const gj_space *like)
{
    const gj_metric *metric = &space->metric;
    const gj_matrix *x = &space->items.x;
    GJ_REQUIRE(ctx, !x->indptr || (metric->kind <= GJ_CHEBYSHEV && !metric->weights),
               "this metric does not take sparse rows");
    GJ_REQUIRE(ctx, metric->kind != GJ_MINKOWSKI || (metric->p > 0 && isfinite(metric->p)),
               "p=%g must be positive and finite", metric->p);
    space->formula = (gj_formula){.op = op_of(metric->kind), .p = metric->p};
    if (metric->weights || metric->kind == GJ_HAMMING || metric->kind == GJ_GOWER)
        GJ_TRY(init_weights(ctx, space));
    const bool surveyed = !like && space->formula.op == GJ_OP_SQUARES;
    const bool plain = metric->kind <= GJ_SQEUCLIDEAN && !metric->weights;
    /* Cosine's own pass and the survey check the values, and Gower's metric has a use for NaN. */
    if (metric->kind != GJ_COSINE && metric->kind != GJ_GOWER && !(surveyed && plain))
        GJ_TRY(gj_check_values(ctx, x, "X", NULL));
    gj_matrix mapped;
    space->origin = like ? like->origin : NULL;
    GJ_TRY(gj_map_rows(ctx, metric, x, &space->origin, &mapped));
    GJ_TRY(gj_points_init(ctx, &space->points, &mapped,
                          metric->kind == GJ_COSINE || metric->kind == GJ_CORRELATION));
    for (int64_t i = 0; space->points.scales && i < space->count; i++)
        space->has_zero_rows |= space->points.scales[i] == 0;
    gj_dataset data = {space->points, .total_weight = 1, .largest = 1};
    if (surveyed && !space->points.scales)
        GJ_TRY(gj_dataset_survey(ctx, &data));
    space->largest = data.largest;
    space->formula.cols = mapped.cols;
    space->pair_ns = 1 + gj_row_length(&mapped) * (space->formula.op == GJ_OP_POWER ? 2 : 0.15);
    if (!x->indptr)
        return GJ_OK;
    GJ_ALLOC(ctx, space->lengths, space->count);
    for (int64_t i = 0; i < space->count; i++) {
        const gj_row row = gj_row_of(x, i);
        double length = space->points.scales != NULL;
        for (int64_t p = 0; !space->points.scales && p < row.count; p++) {
            const double size = fabs(gj_value(row.values, x->type, p));
            length += space->formula.op == GJ_OP_SQUARES ? size * size : size;
        }
        space->lengths[i] = length;
        space->longest = GJ_MAX(space->longest, row.count);
    }
    return GJ_OK;
}

static gj_status check_given(gj_context *ctx, const gj_matrix *x)
{
    GJ_TRY(gj_check_values(ctx, x, "X", NULL));
    return gj_check_not_negative(ctx, x);
}

gj_status gj_space_init(gj_context *ctx, gj_space *space, const gj_metric *metric,
                        const gj_items *items, const gj_space *like)
{
    GJ_REQUIRE(ctx, metric && items && (unsigned)metric->kind <= GJ_CUSTOM,
               "the items or the metric are null, or the metric is unknown");
    GJ_REQUIRE(ctx, items->count >= 1 && items->count < INT32_MAX - GJ_BATCH,
               "there must be from 1 to 2^31 - 66 items, not %" PRId64, items->count);
    *space = (gj_space){.metric = *metric, .items = *items, .count = items->count, .pair_ns = 1};
    space->kernels = gj_distance_kernels_for(ctx);
    space->family = family_of(metric->kind, items->x.indptr);
    GJ_REQUIRE(ctx, !like || like->family == space->family,
               "both sets must be dense, or both sparse");
    if (space->family == GJ_STRINGS)
        return init_strings(ctx, space);
    if (space->family == GJ_OPAQUE) {
        GJ_REQUIRE(ctx, metric->measure, "the metric's function is null");
        space->pair_ns = 1000;
        return GJ_OK;
    }
    if (space->family == GJ_GIVEN && !like && !items->x.values)
        return GJ_OK;

    const gj_matrix *x = &items->x;
    GJ_TRY(gj_check_shape(ctx, x));
    GJ_REQUIRE(ctx, space->family == GJ_SERIES || x->rows == items->count,
               "%" PRId64 " items cannot have %" PRId64 " rows", items->count, x->rows);
    int64_t cols = space->family == GJ_GIVEN ? (like ? like : space)->count
                   : like                    ? like->items.x.cols
                                             : x->cols;
    GJ_REQUIRE(ctx, x->cols == cols, "X has %" PRId64 " columns where %" PRId64 " are expected",
               x->cols, cols);
    return space->family == GJ_SERIES  ? init_series(ctx, space)
           : space->family == GJ_BITS  ? init_bits(ctx, space)
           : space->family == GJ_GIVEN ? check_given(ctx, x)
                                       : init_vectors(ctx, space, like);
}

bool gj_is_blank_row(const gj_space *space, int64_t item)
{
    const gj_matrix *x = &space->items.x;
    if (space->metric.kind != GJ_GOWER)
        return false;
    for (int64_t j = 0; j < x->cols; j++)
        if (space->formula.weights[j] > 0 &&
            isfinite(gj_value(gj_row_of(x, item).values, x->type, j)))
            return false;
    return true;
}

void gj_space_finish(const gj_space *space, double *distances, int64_t count)
{
    switch (space->metric.kind) {
    case GJ_EUCLIDEAN:
    case GJ_MAHALANOBIS:
    case GJ_DTW:
        space->kernels->roots(distances, count);
        break;
    case GJ_COSINE:
    case GJ_CORRELATION:
        for (int64_t i = 0; i < count; i++)
            distances[i] = GJ_MIN(distances[i] / 2, 2);
        break;
    case GJ_HAVERSINE:
        space->kernels->roots(distances, count);
        for (int64_t i = 0; i < count; i++)
            distances[i] = 2 * asin(GJ_MIN(distances[i] / 2, 1));
        break;
    default:
        break;
    }
}

/* Bisects on the bits, which order doubles that are not negative. Most roots lie next to a guess.
 */
double gj_space_reduce(const gj_space *space, double radius)
{
    union {
        uint64_t bits;
        double value;
    } within = {0}, beyond = {.value = INFINITY}, middle, finished;
    const double guesses[] = {radius * radius * (1 - 0x1p-50), radius * radius * (1 + 0x1p-50)};
    for (int step = 0; beyond.bits - within.bits > 1; step++) {
        middle.bits = within.bits + (beyond.bits - within.bits) / 2;
        if (step < 2 && guesses[step] > within.value && guesses[step] < beyond.value)
            middle.value = guesses[step];
        finished = middle;
        gj_space_finish(space, &finished.value, 1);
        *(finished.value <= radius ? &within : &beyond) = middle;
    }
    return within.value;
}
