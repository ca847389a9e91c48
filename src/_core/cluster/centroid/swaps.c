#include "cluster/centroid/swaps.h"

#include "distance/table.h"

gj_status gj_swaps_init(gj_context *ctx, gj_swaps *swaps, const gj_lloyd *lloyd)
{
    const int64_t k = lloyd->k;
    *swaps = (gj_swaps){.k = k, .cols = lloyd->cols, .directions = lloyd->data->points.scales};
    GJ_ALLOC(ctx, swaps->merges, k);
    GJ_ALLOC(ctx, swaps->splits, k);
    GJ_ALLOC(ctx, swaps->partners, k);
    GJ_ALLOC(ctx, swaps->weights, k);
    GJ_ALLOC(ctx, swaps->halves, 2 * k * lloyd->cols);
    GJ_ALLOC(ctx, swaps->busy, k);
    GJ_ALLOC(ctx, swaps->tried_merge, k);
    GJ_ALLOC(ctx, swaps->tried_split, k);
    return GJ_OK;
}

/* The rise in cost from giving two groups one mean. */
static double ward(double weight, double other_weight, double squared_gap)
{
    return weight > 0 && other_weight > 0
               ? weight / (weight + other_weight) * other_weight * squared_gap
               : 0;
}

static gj_status price_merges(gj_context *ctx, gj_swaps *swaps, const gj_lloyd *lloyd)
{
    const int64_t k = swaps->k, run = GJ_MIN(k, 256);
    double *gaps;
    GJ_ALLOC(ctx, gaps, run * k);
    for (int64_t first = 0; first < k; first += run) {
        const int64_t count = GJ_MIN(run, k - first);
        gj_points some = {
            gj_dense(lloyd->centers + first * swaps->cols, GJ_FLOAT64, count, swaps->cols), NULL};
        GJ_TRY(gj_distance_table(ctx, &some, lloyd->centers, k,
                                 &(gj_table){GJ_SQUARED, GJ_FLOAT64, gaps, false}));
        for (int64_t c = first; c < first + count; c++) {
            swaps->merges[c] = (gj_keyed){INFINITY, c};
            swaps->partners[c] = c == 0;
            for (int32_t other = 0; other < k; other++) {
                double cost =
                    ward(swaps->weights[c], swaps->weights[other], gaps[(c - first) * k + other]);
                if (other != c && cost < swaps->merges[c].key) {
                    swaps->merges[c].key = cost;
                    swaps->partners[c] = other;
                }
            }
        }
    }
    /* Mutual partners have one cost, which rounding must not order. */
    for (int64_t c = 0; c < k; c++)
        if (swaps->partners[c] < c && swaps->partners[swaps->partners[c]] == c)
            swaps->merges[c].key = INFINITY;
    gj_sort_keyed(swaps->merges, k);
    return GJ_OK;
}

/* 2-means inside every cluster at once. Cluster c has the halves 2c and 2c + 1. */
typedef struct {
    const gj_lloyd *lloyd;
    gj_centers halves;
    gj_sums sums;
    int32_t *sides;
    double *distances, *squared_moves;
} splitter;

static void choose_sides(void *shared, gj_chunk chunk)
{
    const splitter *s = shared;
    for (int64_t first = chunk.begin; first < chunk.end; first += 64) {
        const int64_t count = GJ_MIN(64, chunk.end - first);
        int32_t *sides = s->sides + first;
        double distances[2][64];
        for (int side = 1; side >= 0; side--) {
            for (int64_t i = 0; i < count; i++)
                sides[i] = 2 * s->lloyd->assigner.labels[first + i] + side;
            s->halves.exact->to_labels(s->halves.points, first, NULL, count, s->halves.targets,
                                       sides, distances[side]);
        }
        for (int64_t i = 0; i < count; i++)
            sides[i] += distances[1][i] < distances[0][i];
    }
}

/* One half starts on a row drawn by its cost. The other starts on the centre, which suits a far
 * clump, or if `mirrored` opposite that row, which suits two blobs in many dimensions. */
static gj_status start_halves(gj_context *ctx, splitter *s, gj_rng *rng, bool mirrored)
{
    const gj_lloyd *lloyd = s->lloyd;
    const int32_t *labels = lloyd->assigner.labels;
    const int64_t rows = lloyd->data->points.x.rows, cols = lloyd->cols;
    double *left = s->squared_moves;
    GJ_ZERO(left, lloyd->k);
    for (int64_t row = 0; row < rows; row++)
        left[labels[row]] += gj_weight_of(lloyd->data, row) * s->distances[row];
    for (int64_t c = 0; c < lloyd->k; c++) {
        left[c] *= gj_random_uniform(rng);
        GJ_COPY(gj_center(&s->halves, 2 * c), lloyd->centers + c * cols, cols);
        GJ_COPY(gj_center(&s->halves, 2 * c + 1), lloyd->centers + c * cols, cols);
    }
    for (int64_t row = 0; row < rows; row++) {
        int64_t c = labels[row];
        if ((left[c] -= gj_weight_of(lloyd->data, row) * s->distances[row]) >= 0)
            continue;
        left[c] = INFINITY;
        double *drawn = gj_center(&s->halves, 2 * c), *other = drawn + cols;
        gj_expand_point(&lloyd->data->points, row, drawn);
        for (int64_t j = 0; mirrored && j < cols; j++)
            other[j] += other[j] - drawn[j];
    }
    return gj_poll(ctx);
}

static gj_status price_splits(gj_context *ctx, gj_swaps *swaps, const gj_lloyd *lloyd, gj_rng *rng)
{
    const gj_dataset *data = lloyd->data;
    const int64_t k = swaps->k, cols = swaps->cols, rows = data->points.x.rows;
    splitter s = {.lloyd = lloyd};
    double *values, cost;
    GJ_ALLOC(ctx, values, 2 * k * cols);
    GJ_ALLOC(ctx, s.sides, rows);
    GJ_ALLOC(ctx, s.distances, rows);
    GJ_ALLOC(ctx, s.squared_moves, 2 * k);
    GJ_TRY(gj_centers_init(ctx, &s.halves, values, 2 * k, &data->points, NULL));
    GJ_TRY(gj_sums_init(ctx, &s.sums, 2 * k, cols));
    GJ_TRY(gj_lloyd_cost(ctx, lloyd, s.distances, &cost));
    gj_plan plan = gj_plan_loop(ctx, rows, 2 * gj_row_ns(&data->points.x));
    for (int mirrored = 0; mirrored < 2; mirrored++) {
        GJ_TRY(start_halves(ctx, &s, rng, mirrored));
        for (int step = 0; step < (mirrored ? 3 : 1); step++) {
            GJ_TRY(gj_centers_refresh(ctx, &s.halves, NULL));
            GJ_TRY(gj_run(ctx, &plan, choose_sides, &s));
            gj_sums_clear(&s.sums);
            GJ_TRY(gj_sums_add(ctx, &s.sums, data, s.sides, NULL));
            GJ_TRY(gj_sums_to_centers(ctx, &s.sums, swaps->directions, values, s.squared_moves));
        }
        for (int64_t c = 0; c < k; c++) {
            const double *pair = values + 2 * c * cols;
            double gain = ward(gj_sums_weight(&s.sums, 2 * c), gj_sums_weight(&s.sums, 2 * c + 1),
                               s.halves.exact->between(pair, pair + cols, cols));
            if (!mirrored || gain > -swaps->splits[c].key * (1 + 0x1p-20)) {
                swaps->splits[c] = (gj_keyed){-gain, c};
                GJ_COPY(swaps->halves + 2 * c * cols, pair, 2 * cols);
            }
        }
    }
    gj_sort_keyed(swaps->splits, k);
    return GJ_OK;
}

gj_status gj_swaps_price(gj_context *ctx, gj_swaps *swaps, const gj_lloyd *lloyd, gj_rng *rng)
{
    gj_mark mark = gj_here(ctx);
    for (int64_t c = 0; c < swaps->k; c++)
        swaps->weights[c] = gj_sums_weight(&lloyd->sums, c);
    swaps->tried_sure_swaps = false;
    GJ_ZERO(swaps->tried_merge, swaps->k);
    GJ_ZERO(swaps->tried_split, swaps->k);
    GJ_TRY(gj_release(ctx, mark, price_merges(ctx, swaps, lloyd)));
    return gj_release(ctx, mark, price_splits(ctx, swaps, lloyd, rng));
}

static void swap(gj_swaps *swaps, double *centers, int64_t freed, int64_t split)
{
    const int64_t cols = swaps->cols, kept = swaps->partners[freed];
    double total = swaps->weights[freed] + swaps->weights[kept];
    double share = total > 0 ? swaps->weights[freed] / total : 0;
    for (int64_t j = 0; j < cols; j++)
        centers[kept * cols + j] += share * (centers[freed * cols + j] - centers[kept * cols + j]);
    GJ_COPY(centers + freed * cols, swaps->halves + 2 * split * cols, cols);
    GJ_COPY(centers + split * cols, swaps->halves + (2 * split + 1) * cols, cols);
    swaps->busy[freed] = swaps->busy[kept] = swaps->busy[split] = true;
    swaps->tried_merge[freed] = swaps->tried_split[split] = true;
}

/* Pairs the richest splits with the cheapest merges, while gain > odds * cost. */
static int64_t pair_up(gj_swaps *swaps, double *centers, double odds, int64_t most)
{
    int64_t made = 0;
    GJ_ZERO(swaps->busy, swaps->k);
    for (int64_t s = 0; s < swaps->k && made < most; s++) {
        int64_t split = swaps->splits[s].index;
        if (swaps->busy[split] || swaps->tried_split[split])
            continue;
        for (int64_t m = 0; m < swaps->k && -swaps->splits[s].key > odds * swaps->merges[m].key;
             m++) {
            int64_t freed = swaps->merges[m].index, kept = swaps->partners[freed];
            if (freed != split && kept != split && !swaps->busy[freed] && !swaps->busy[kept] &&
                !swaps->tried_merge[freed]) {
                swap(swaps, centers, freed, split);
                made++;
                break;
            }
        }
    }
    return made;
}

bool gj_swaps_apply(gj_swaps *swaps, double *centers)
{
    bool first = !swaps->tried_sure_swaps;
    swaps->tried_sure_swaps = true;
    /* Neighbours take up some of a merge's cost, so a swap can pay though its price says not. */
    return (first && pair_up(swaps, centers, 1, swaps->k)) || pair_up(swaps, centers, 0.4, 1);
}
