#include "cluster/centroid/lloyd.h"

#include "base/sort.h"

gj_status gj_lloyd_init(gj_context *ctx, gj_lloyd *lloyd, const gj_dataset *data, int64_t k,
                        double largest)
{
    *lloyd = (gj_lloyd){.data = data, .k = k, .cols = data->points.x.cols, .variance = -1};
    GJ_ALLOC(ctx, lloyd->centers, k * lloyd->cols);
    GJ_ALLOC(ctx, lloyd->squared_moves, k);
    GJ_ALLOC(ctx, lloyd->jumped, k);
    GJ_TRY(gj_sums_init(ctx, &lloyd->sums, k, lloyd->cols));
    return gj_assigner_init(ctx, &lloyd->assigner, data, lloyd->centers, k,
                            fmax(largest, data->largest));
}

gj_status gj_lloyd_restart(gj_context *ctx, gj_lloyd *lloyd)
{
    gj_sums_clear(&lloyd->sums);
    return gj_assigner_reset(ctx, &lloyd->assigner);
}

gj_status gj_lloyd_jump(gj_context *ctx, gj_lloyd *lloyd, const double *centers)
{
    const int64_t cols = lloyd->cols;
    for (int64_t c = 0; c < lloyd->k; c++) {
        double *center = lloyd->centers + c * cols;
        lloyd->jumped[c] = memcmp(center, centers + c * cols, (size_t)cols * sizeof *center) != 0;
        if (!lloyd->jumped[c])
            continue;
        lloyd->squared_moves[c] =
            lloyd->assigner.centers.exact->between(center, centers + c * cols, cols);
        GJ_COPY(center, centers + c * cols, cols);
        lloyd->sums.changed[c] = true;
    }
    return gj_assigner_moved(ctx, &lloyd->assigner, lloyd->jumped, lloyd->squared_moves);
}

gj_status gj_lloyd_assign(gj_context *ctx, gj_lloyd *lloyd)
{
    gj_assigner *assigner = &lloyd->assigner;
    bool first = assigner->fresh;
    GJ_TRY(gj_assign(ctx, assigner));
    return gj_sums_add(ctx, &lloyd->sums, lloyd->data, assigner->labels,
                       first ? NULL : &assigner->moves);
}

gj_status gj_lloyd_cost(gj_context *ctx, const gj_lloyd *lloyd, double *distances, double *cost)
{
    return gj_labelled_cost(ctx, &lloyd->assigner.centers, lloyd->assigner.labels,
                            lloyd->data->weights, distances, cost);
}

/* Where `distance` is, or belongs, in a list by falling key. */
static int64_t place_of(const gj_keyed *farthest, int64_t count, double distance)
{
    int64_t low = 0;
    for (int64_t high = count; low < high;) {
        int64_t middle = (low + high) / 2;
        if (farthest[middle].key > distance)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Up to `wanted` rows, farthest first. Their distances all differ, so no two are duplicates. */
static int64_t find_farthest(const gj_dataset *data, const double *distances, int64_t wanted,
                             gj_keyed *farthest)
{
    int64_t count = 0;
    /* Scaling to unit length leaves equal directions a rounding error apart. */
    double least = data->points.scales ? 0x1p-90 : 0;
    for (int64_t row = 0; row < data->points.x.rows; row++) {
        if (distances[row] <= least || gj_weight_of(data, row) == 0)
            continue;
        int64_t place = place_of(farthest, count, distances[row]);
        if (place < count && farthest[place].key == distances[row])
            continue;
        count = GJ_MIN(count + 1, wanted);
        memmove(farthest + place + 1, farthest + place,
                (size_t)(count - 1 - place) * sizeof *farthest);
        farthest[place] = (gj_keyed){distances[row], row};
        least = count == wanted ? farthest[count - 1].key : least;
    }
    return count;
}

/* Each empty cluster takes one far row. Its duplicates go too, as they would were they one row of
 * greater weight. */
static gj_status refill_empty(gj_context *ctx, gj_lloyd *lloyd, int64_t empty, int64_t *refilled)
{
    gj_mark mark = gj_here(ctx);
    gj_assigner *assigner = &lloyd->assigner;
    const gj_points *points = &lloyd->data->points;
    double *distances, *values, cost;
    gj_keyed *farthest;
    int32_t *takers;
    gj_centers chosen;
    GJ_ALLOC(ctx, distances, points->x.rows);
    GJ_ALLOC(ctx, farthest, empty);
    GJ_ALLOC(ctx, takers, empty);
    GJ_TRY(gj_lloyd_cost(ctx, lloyd, distances, &cost));
    const int64_t count = *refilled = find_farthest(lloyd->data, distances, empty, farthest);
    if (count == 0)
        return gj_release(ctx, mark, GJ_OK);
    GJ_ALLOC(ctx, values, count * lloyd->cols);
    for (int32_t i = 0, cluster = 0; i < count; i++) {
        while (lloyd->sums.of[cluster].members)
            cluster++;
        takers[i] = cluster++;
        gj_expand_point(points, farthest[i].index, values + i * lloyd->cols);
    }
    GJ_TRY(gj_centers_init(ctx, &chosen, values, count, points, NULL));
    GJ_TRY(gj_centers_refresh(ctx, &chosen, NULL));

    gj_moves *moves = &assigner->moves;
    GJ_ZERO(moves->counts, assigner->plan.chunks);
    moves->total = 0;
    for (int64_t row = 0; row < points->x.rows; row++) {
        if (distances[row] < farthest[count - 1].key)
            continue;
        int64_t i = place_of(farthest, count, distances[row]), block = row / moves->block_rows;
        if (farthest[i].key != distances[row] || gj_exact_distance(&chosen, row, i) > 0)
            continue;
        moves->list[block * moves->block_rows + moves->counts[block]++] =
            (gj_move){(int32_t)(row % moves->block_rows), assigner->labels[row]};
        moves->total++;
        gj_assigner_relabel(assigner, row, takers[i]);
    }
    return gj_release(ctx, mark,
                      gj_sums_add(ctx, &lloyd->sums, lloyd->data, assigner->labels, moves));
}

int64_t gj_lloyd_empty_clusters(const gj_lloyd *lloyd)
{
    int64_t empty = 0;
    for (int64_t c = 0; c < lloyd->k; c++)
        empty += lloyd->sums.of[c].members == 0;
    return empty;
}

static gj_status update_centers(gj_context *ctx, gj_lloyd *lloyd, int64_t *refilled,
                                double *squared_move)
{
    gj_sums *sums = &lloyd->sums;
    int64_t empty = gj_lloyd_empty_clusters(lloyd);
    *refilled = 0;
    if (empty)
        GJ_TRY(refill_empty(ctx, lloyd, empty, refilled));
    GJ_TRY(gj_sums_to_centers(ctx, sums, lloyd->data->points.scales, lloyd->centers,
                              lloyd->squared_moves));
    GJ_TRY(gj_assigner_moved(ctx, &lloyd->assigner, sums->changed, lloyd->squared_moves));
    GJ_ZERO(sums->changed, lloyd->k);
    *squared_move = gj_sum(lloyd->squared_moves, lloyd->k);
    return GJ_OK;
}

gj_status gj_lloyd_run(gj_context *ctx, gj_lloyd *lloyd, gj_lloyd_limits limits, int64_t *n_iter)
{
    GJ_TRY(gj_lloyd_assign(ctx, lloyd));
    if (limits.tol > 0 && lloyd->variance < 0)
        GJ_TRY(gj_sums_variance(ctx, &lloyd->sums, lloyd->data, &lloyd->variance));
    for (*n_iter = 1;; ++*n_iter) {
        int64_t refilled;
        double squared_move;
        GJ_TRY(update_centers(ctx, lloyd, &refilled, &squared_move));
        if (limits.stage)
            GJ_TRY(gj_progress(ctx, limits.stage, *n_iter, limits.max_iter));
        if (squared_move == 0 && !refilled)
            return GJ_OK;
        int64_t empty = gj_lloyd_empty_clusters(lloyd);
        GJ_TRY(gj_lloyd_assign(ctx, lloyd));
        /* A small move is no reason to stop just as a cluster has been emptied or refilled. */
        bool steady = !refilled && gj_lloyd_empty_clusters(lloyd) <= empty;
        if (*n_iter == limits.max_iter || (steady && squared_move <= limits.tol * lloyd->variance))
            return GJ_OK;
    }
}
