#include "cluster/centroid/lloyd.h"

#include "cluster/centroid/farthest.h"

gj_status gj_lloyd_init_centers(gj_context *ctx, gj_lloyd *lloyd, int64_t k, int64_t cols,
                                bool directions)
{
    *lloyd = (gj_lloyd){.k = k, .cols = cols, .directions = directions, .variance = -1};
    GJ_ALLOC(ctx, lloyd->centers, k * cols);
    GJ_ALLOC(ctx, lloyd->squared_moves, k);
    return gj_sums_init(ctx, &lloyd->sums, k, cols);
}

gj_status gj_lloyd_init(gj_context *ctx, gj_lloyd *lloyd, const gj_dataset *data, int64_t k,
                        double largest)
{
    GJ_TRY(gj_lloyd_init_centers(ctx, lloyd, k, data->points.x.cols, data->points.scales));
    lloyd->data = data;
    GJ_ALLOC(ctx, lloyd->jumped, k);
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

/* Each empty cluster takes one far row. Its duplicates go too, as they would were they one row of
 * greater weight. */
static gj_status refill_empty(gj_context *ctx, gj_lloyd *lloyd, int64_t empty, int64_t *refilled)
{
    gj_mark mark = gj_here(ctx);
    gj_assigner *assigner = &lloyd->assigner;
    const gj_points *points = &lloyd->data->points;
    double *distances, cost;
    gj_farthest farthest;
    gj_centers chosen;
    GJ_ALLOC(ctx, distances, points->x.rows);
    GJ_TRY(gj_lloyd_cost(ctx, lloyd, distances, &cost));
    GJ_TRY(gj_choose_farthest(ctx, lloyd->data, distances, &lloyd->sums, empty, &farthest));
    const int64_t count = *refilled = farthest.count;
    if (count == 0)
        return gj_release(ctx, mark, GJ_OK);
    GJ_TRY(gj_centers_init(ctx, &chosen, farthest.values, count, points, NULL));
    GJ_TRY(gj_centers_refresh(ctx, &chosen, NULL));

    gj_moves *moves = &assigner->moves;
    GJ_ZERO(moves->counts, assigner->plan.chunks);
    moves->total = 0;
    for (int64_t row = 0; row < points->x.rows; row++) {
        if (distances[row] < farthest.rows[count - 1].key)
            continue;
        int64_t i = gj_farthest_at(&farthest, distances[row]), block = row / moves->block_rows;
        if (i < 0 || gj_exact_distance(&chosen, row, i) > 0)
            continue;
        moves->list[block * moves->block_rows + moves->counts[block]++] =
            (gj_move){(int32_t)(row % moves->block_rows), assigner->labels[row]};
        moves->total++;
        gj_assigner_relabel(assigner, row, farthest.takers[i]);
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

static gj_status update_centers(gj_context *ctx, gj_lloyd *lloyd, gj_lloyd_steps steps,
                                int64_t *refilled, double *squared_move)
{
    gj_sums *sums = &lloyd->sums;
    int64_t empty = gj_lloyd_empty_clusters(lloyd);
    *refilled = 0;
    if (empty)
        GJ_TRY(steps.refill(ctx, lloyd, empty, refilled));
    GJ_TRY(gj_sums_to_centers(ctx, sums, lloyd->directions, lloyd->centers, lloyd->squared_moves));
    if (lloyd->data)
        GJ_TRY(gj_assigner_moved(ctx, &lloyd->assigner, sums->changed, lloyd->squared_moves));
    GJ_ZERO(sums->changed, lloyd->k);
    *squared_move = gj_sum(lloyd->squared_moves, lloyd->k);
    return GJ_OK;
}

gj_status gj_lloyd_iterate(gj_context *ctx, gj_lloyd *lloyd, gj_lloyd_steps steps,
                           gj_lloyd_limits limits, int64_t *n_iter)
{
    for (*n_iter = 1;; ++*n_iter) {
        int64_t refilled;
        double squared_move;
        GJ_TRY(update_centers(ctx, lloyd, steps, &refilled, &squared_move));
        if (limits.stage)
            GJ_TRY(gj_progress(ctx, limits.stage, *n_iter, limits.max_iter));
        if (squared_move == 0 && !refilled)
            return GJ_OK;
        int64_t empty = gj_lloyd_empty_clusters(lloyd);
        GJ_TRY(steps.assign(ctx, lloyd));
        /* A small move is no reason to stop just as a cluster has been emptied or refilled. */
        bool steady = !refilled && gj_lloyd_empty_clusters(lloyd) <= empty;
        if (*n_iter == limits.max_iter || (steady && squared_move <= limits.tol * lloyd->variance))
            return GJ_OK;
    }
}

gj_status gj_lloyd_run(gj_context *ctx, gj_lloyd *lloyd, gj_lloyd_limits limits, int64_t *n_iter)
{
    GJ_TRY(gj_lloyd_assign(ctx, lloyd));
    if (limits.tol > 0 && lloyd->variance < 0)
        GJ_TRY(gj_sums_variance(ctx, &lloyd->sums, lloyd->data, &lloyd->variance));
    return gj_lloyd_iterate(ctx, lloyd, (gj_lloyd_steps){gj_lloyd_assign, refill_empty}, limits,
                            n_iter);
}
