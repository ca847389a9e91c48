#include "cluster/centroid/assign.h"

#include "cluster/centroid/groups.h"

typedef struct gj_assign_worker {
    gj_searcher searcher;
    int32_t *open, *scanned, *earlier_labels;
    float *least, *own_lower;
    double *own;
} worker;

/* One block of rows, and the worker that has it. */
typedef struct {
    const gj_assigner *assigner;
    worker *worker;
    int64_t first;
    int32_t *labels;
    gj_bounds bounds;
} window;

/* A group should be worth the bookkeeping of a visit, and the bounds must fit the memory promise. */
static int64_t choose_group_size(const gj_matrix *x, int64_t count)
{
    double length = gj_row_length(x), row_bytes = length * (double)gj_type_size(x->type);
    int64_t affordable = (int64_t)(0.6 * row_bytes + 40) / (int64_t)sizeof(float);
    int64_t worthwhile = (int64_t)(atof(getenv("GW")?:"400") / (length + 4));
    int64_t size = gj_round_up(GJ_MAX(gj_ceil_div(count, affordable), worthwhile), GJ_PANEL);
    return count > atof(getenv("GM")?:"2") * size ? size : gj_round_up(count, GJ_PANEL);
}

static gj_status init_workers(gj_context *ctx, gj_assigner *a)
{
    const int64_t rows = a->plan.grain;
    GJ_ALLOC(ctx, a->workers, a->plan.workers);
    for (worker *w = a->workers; w < a->workers + a->plan.workers; w++) {
        GJ_TRY(gj_searcher_init(ctx, &w->searcher, &a->centers, rows));
        GJ_ALLOC(ctx, w->open, rows);
        GJ_ALLOC(ctx, w->least, rows);
        if (a->groups == 1)
            continue;
        GJ_ALLOC(ctx, w->scanned, rows);
        GJ_ALLOC(ctx, w->earlier_labels, rows);
        GJ_ALLOC(ctx, w->own_lower, rows);
        GJ_ALLOC(ctx, w->own, rows);
    }
    return GJ_OK;
}

/* Runs of one block's bounds are a line longer than it, so that they do not share cache sets. */
static int64_t bounds_stride(const gj_assigner *a)
{
    return a->plan.grain + GJ_PANEL;
}

gj_status gj_assigner_init(gj_context *ctx, gj_assigner *a, const gj_dataset *data, double *centers,
                           int64_t count, double largest)
{
    const gj_points *points = &data->points;
    *a = (gj_assigner){.data = data, .kernels = gj_centroid_kernels_for(ctx)};
    GJ_TRY(gj_frame_init(ctx, &a->frame, GJ_FLOAT32, points, points, largest));
    GJ_TRY(gj_centers_init(ctx, &a->centers, centers, count, points, &a->frame));
    a->group_size = choose_group_size(&points->x, count);
    a->groups = gj_ceil_div(count, a->group_size);
    double row_ns = gj_tile_ns(points, count);
    a->plan = gj_plan_chunks(ctx, points->x.rows, gj_block_rows(&a->frame, points->x.rows, row_ns),
                             row_ns);

    const int64_t padded = gj_round_up(points->x.rows, GJ_PANEL);
    GJ_ALLOC(ctx, a->labels, padded);
    GJ_ZERO(a->labels + points->x.rows, padded - points->x.rows);
    GJ_ALLOC(ctx, a->upper, padded);
    GJ_ALLOC(ctx, a->lower, a->plan.chunks * a->groups * bounds_stride(a));
    a->moves.block_rows = a->plan.grain;
    GJ_ALLOC(ctx, a->moves.counts, a->plan.chunks);
    GJ_ALLOC(ctx, a->moves.list, padded);
    GJ_ALLOC(ctx, a->center_moves, count);
    GJ_ALLOC(ctx, a->group_moves, a->groups);
    GJ_ALLOC_ZEROS(ctx, a->group_of, count);
    if (a->groups > 1)
        GJ_ALLOC(ctx, a->order, count);
    a->centers.order = a->order;
    if (!getenv("NOGAP") && (double)count * (double)count * (double)(points->x.cols + 8) < 4 * (double)points->x.rows)
        GJ_ALLOC(ctx, a->gaps, count);
    GJ_TRY(gj_count_up(ctx, &a->all_rows, a->plan.grain));
    return init_workers(ctx, a);
}

gj_status gj_assigner_reset(gj_context *ctx, gj_assigner *a)
{
    a->fresh = true;
    if (a->groups > 1) {
        GJ_TRY(gj_group_centers(ctx, a->centers.targets.values, a->centers.count, a->frame.cols,
                                a->group_size, a->order));
        for (int64_t slot = 0; slot < a->centers.count; slot++)
            a->group_of[a->order[slot]] = (int32_t)(slot / a->group_size);
    }
    return gj_centers_refresh(ctx, &a->centers, NULL);
}

gj_status gj_assigner_moved(gj_context *ctx, gj_assigner *a, const bool *changed,
                            const double *squared_moves)
{
    for (int64_t c = 0; !a->fresh && c < a->centers.count; c++)
        if (changed[c]) {
            /* The second term is more than squares can lose to underflow. */
            double move = a->center_moves[c] + sqrt(squared_moves[c]) * a->frame.unit;
            a->center_moves[c] = (float)(move * (1 + 0x1p-22) + 0x1p-24);
            float *group_move = &a->group_moves[a->group_of[c]];
            *group_move = GJ_MAX(*group_move, a->center_moves[c]);
        }
    return gj_centers_refresh(ctx, &a->centers, changed);
}

static float *lower_of_block(const gj_assigner *a, int64_t block)
{
    return a->lower + block * a->groups * bounds_stride(a);
}

void gj_assigner_relabel(gj_assigner *a, int64_t row, int32_t label)
{
    float *lower = lower_of_block(a, row / a->plan.grain) + row % a->plan.grain;
    lower[a->group_of[a->labels[row]] * bounds_stride(a)] = 0;
    a->labels[row] = label;
    a->upper[row] = INFINITY;
}

/* With one group, an open row meets all the centres at once. Returns the number of moves. */
static int64_t assign_whole(const window *w, const int32_t *open, int64_t count, gj_move *moves)
{
    const gj_assigner *a = w->assigner;
    gj_searcher *searcher = &w->worker->searcher;
    a->centers.tile->of[GJ_FLOAT32].load(&searcher->block, open, count);
    gj_search_block(&a->centers, searcher, open, count);
    const gj_best_two found = searcher->found;
    int32_t *labels = w->labels;
    float *upper = w->bounds.upper, *lower = w->bounds.lower;
    int64_t moved = 0;
    for (int64_t i = 0; i < count; i++) {
        int32_t row = open[i];
        moves[moved] = (gj_move){row, labels[row]};
        moved += labels[row] != found.slot[i];
        labels[row] = found.slot[i];
        upper[row] = found.upper[i];
        lower[row] = found.second[i];
    }
    return a->fresh ? 0 : moved;
}

/* Measures each open row against its own centre, and keeps open those that this does not settle. */
static int64_t tighten(const window *w, int32_t *open, int64_t count)
{
    const gj_assigner *a = w->assigner;
    worker *scratch = w->worker;
    const gj_best_two bounds = scratch->searcher.found;
    a->centers.exact->to_labels(&a->data->points, w->first, open, count, a->centers.targets,
                                w->labels, scratch->own);
    a->kernels->bracket(scratch->own, count, a->frame.unit, bounds.lower, bounds.upper);
    int64_t kept = 0;
    for (int64_t i = 0; i < count; i++) {
        int32_t row = open[i];
        w->bounds.upper[row] = GJ_MIN(w->bounds.upper[row], bounds.upper[i]);
        scratch->own_lower[row] = bounds.lower[i];
        scratch->earlier_labels[row] = w->labels[row];
        open[kept] = row;
        kept += scratch->least[row] <= bounds.upper[i];
    }
    return kept;
}

/* A centre of this tile's group may be nearer than the row's own; `i` is its place in `found`. */
static void contest(const window *w, const gj_tile *tile, int64_t group, int64_t i)
{
    const gj_assigner *a = w->assigner;
    worker *scratch = w->worker;
    const gj_best_two found = scratch->searcher.found;
    const int32_t row = tile->rows[i], owner = w->labels[row];
    const float owner_lower = scratch->own_lower[row];
    float *lower = w->bounds.lower + row, *upper = &w->bounds.upper[row];
    gj_match match = {a->order[found.slot[i]], 0};
    if (found.upper[i] < owner_lower && found.upper[i] < found.second[i]) {
        lower[group * w->bounds.stride] = found.second[i];
        scratch->own_lower[row] = found.lower[i];
        *upper = found.upper[i];
    } else {
        match = (gj_match){owner, gj_exact_distance(&a->centers, w->first + row, owner)};
        match = gj_settle_tie(&a->centers, &scratch->searcher, row, tile->begin, tile->end,
                              GJ_MIN(*upper, found.upper[i]), match);
        lower[group * w->bounds.stride] = found.lower[i];
        a->kernels->bracket(&match.distance, 1, a->frame.unit, &scratch->own_lower[row], upper);
    }
    if (match.center != owner) {
        float *left_behind = &lower[a->group_of[owner] * w->bounds.stride];
        *left_behind = GJ_MIN(*left_behind, owner_lower);
        w->labels[row] = match.center;
    }
}

static void visit_group(const window *w, int64_t group, const int32_t *rows, int64_t count)
{
    const gj_assigner *a = w->assigner;
    const gj_best_two found = w->worker->searcher.found;
    gj_tile tile = {&w->worker->searcher.block, rows, count, &a->centers.panels, group * a->group_size,
                    GJ_MIN((group + 1) * a->group_size, a->centers.count)};
    a->centers.tile->best_two(&tile, &found);
    float *lower = w->bounds.lower + group * w->bounds.stride;
    const float *upper = w->bounds.upper, *bounds[2] = {found.lower, found.second};
    const int32_t *order = a->order, *labels = w->labels;
    for (int64_t i = 0; i < count; i++) {
        int32_t row = rows[i];
        lower[row] = bounds[order[found.slot[i]] == labels[row]][i];
        if (GJ_UNLIKELY(lower[row] <= upper[row]))
            contest(w, &tile, group, i);
    }
}

static int64_t assign_by_groups(const window *w, int32_t *open, int64_t count, gj_move *moves)
{
    const gj_assigner *a = w->assigner;
    worker *scratch = w->worker;
    count = tighten(w, open, count);
    a->centers.tile->of[GJ_FLOAT32].load(&scratch->searcher.block, open, count);
    /* Only loaded rows may be listed, and `least` has served its purpose. */
    float *reach = scratch->least;
    for (int64_t row = 0; row < gj_round_up(w->bounds.count, GJ_PANEL); row++)
        reach[row] = -INFINITY;
    for (int64_t i = 0; i < count; i++)
        reach[open[i]] = w->bounds.upper[open[i]];
    for (int64_t group = 0; count && group < a->groups; group++) {
        int64_t listed = a->kernels->list_open(w->bounds.lower + group * w->bounds.stride, reach,
                                               w->bounds.count, scratch->scanned);
        if (listed)
            visit_group(w, group, scratch->scanned, listed);
    }
    int64_t moved = 0;
    for (int64_t i = 0; !a->fresh && i < count; i++) {
        moves[moved] = (gj_move){open[i], scratch->earlier_labels[open[i]]};
        moved += w->labels[open[i]] != moves[moved].from;
    }
    return moved;
}

static void assign_block(void *shared, gj_chunk chunk)
{
    const gj_assigner *a = shared;
    const int64_t rows = chunk.end - chunk.begin;
    window w = {a, &a->workers[chunk.worker], chunk.begin, a->labels + chunk.begin,
                {rows, a->labels + chunk.begin, a->upper + chunk.begin, lower_of_block(a, chunk.index),
                 a->groups, bounds_stride(a)}};
    w.worker->searcher.block.first = chunk.begin;
    if (a->fresh) {
        GJ_ZERO(w.labels, rows);
        GJ_ZERO(w.bounds.lower, a->groups * w.bounds.stride);
        for (int64_t row = 0; row < gj_round_up(rows, GJ_PANEL); row++)
            w.bounds.upper[row] = INFINITY;
    }
    int64_t count = a->kernels->loosen(&w.bounds, a->center_moves, a->group_moves,
                                       a->fresh ? NULL : a->gaps, w.worker->least, w.worker->open);
    gj_move *moves = a->moves.list + chunk.begin;
    a->moves.counts[chunk.index] =
        (int32_t)(a->groups == 1 ? assign_whole(&w, w.worker->open, count, moves)
                                 : assign_by_groups(&w, w.worker->open, count, moves));
}

static void measure_gaps(gj_assigner *a)
{
    for (int64_t c = 0; c < a->centers.count; c++)
        a->gaps[c] = 0x1p60f;
    for (int64_t c = 0; c < a->centers.count; c++)
        for (int64_t other = 0; other < c; other++) {
            float gap, above;
            double squared = a->centers.exact->between(gj_center(&a->centers, c),
                                                       gj_center(&a->centers, other), a->frame.cols);
            a->kernels->bracket(&squared, 1, a->frame.unit, &gap, &above);
            a->gaps[c] = GJ_MIN(a->gaps[c], gap);
            a->gaps[other] = GJ_MIN(a->gaps[other], gap);
        }
}

static void forget_moves(gj_assigner *a)
{
    GJ_ZERO(a->center_moves, a->centers.count);
    GJ_ZERO(a->group_moves, a->groups);
}

gj_status gj_assign(gj_context *ctx, gj_assigner *a)
{
    if (a->fresh)
        forget_moves(a);
    else if (a->gaps)
        measure_gaps(a);
    GJ_TRY(gj_run(ctx, &a->plan, assign_block, a));
    forget_moves(a);
    a->fresh = false;
    a->moves.total = 0;
    for (int64_t block = 0; block < a->plan.chunks; block++)
        a->moves.total += a->moves.counts[block];
    return GJ_OK;
}
