#include "cluster/centroid/assign.h"

#include "base/sort.h"
#include "cluster/centroid/groups.h"

typedef struct gj_assign_worker {
    gj_searcher searcher;
    int32_t *open, *listed, *group_ends, *earlier_labels;
    float *own_lower;
    int64_t screened, passed; /* pairs of a row and a group, by the sketch */
    char own_cache_line[64];
} worker;

/* One block of rows, and the worker that has it. */
typedef struct {
    const gj_assigner *assigner;
    worker *worker;
    int64_t first;
    int32_t *labels;
    gj_bounds bounds;
} window;

/* A group should be worth the bookkeeping of a visit, and the bounds must fit the memory promise.
 */
static int64_t choose_group_size(const gj_matrix *x, int64_t count)
{
    double length = gj_row_length(x), row_bytes = length * (double)gj_type_size(x->type);
    int64_t affordable = (int64_t)(0.3 * row_bytes + 40) / (int64_t)sizeof(float);
    int64_t worthwhile = (int64_t)(500 / (length + 4));
    int64_t size = gj_round_up(GJ_MAX(gj_ceil_div(count, affordable), worthwhile), GJ_PANEL);
    return count > 2 * size ? size : gj_round_up(count, GJ_PANEL);
}

static gj_status init_workers(gj_context *ctx, gj_assigner *a)
{
    const int64_t rows = a->plan.grain;
    GJ_ALLOC(ctx, a->workers, a->plan.workers);
    for (worker *w = a->workers; w < a->workers + a->plan.workers; w++) {
        GJ_TRY(gj_searcher_init(ctx, &w->searcher, &a->centers, rows));
        GJ_ALLOC(ctx, w->open, rows);
        GJ_ALLOC(ctx, w->listed, rows);
        GJ_ALLOC(ctx, w->group_ends, a->groups);
        GJ_ALLOC(ctx, w->earlier_labels, rows);
        GJ_ALLOC(ctx, w->own_lower, rows);
    }
    return GJ_OK;
}

/* Runs of one block's bounds are a line longer than it, so that they do not share cache sets. */
static int64_t bounds_stride(const gj_assigner *a)
{
    return a->plan.grain + GJ_PANEL;
}

static gj_status init_sketches(gj_context *ctx, gj_assigner *a)
{
    const gj_points *points = &a->data->points;
    /* A run computes as many distances as three or four full passes. */
    double pairs = 3 * (double)points->x.rows * (double)a->centers.count;
    if (a->groups >= 6)
        GJ_TRY(gj_sketch_create(ctx, &a->frame, points, pairs, &a->sketch));
    if (!a->sketch)
        return GJ_OK;
    const gj_frame *frame = &a->sketch->frame;
    GJ_TRY(gj_block_init(ctx, &a->row_sketches, frame, NULL, points->x.rows));
    GJ_TRY(gj_block_init(ctx, &a->center_sketches, frame, NULL, a->centers.count));
    GJ_TRY(gj_panels_init(ctx, &a->sketch_panels, frame, a->centers.count));
    return gj_sketch_points(ctx, a->sketch, points, &a->row_sketches);
}

gj_status gj_assigner_init(gj_context *ctx, gj_assigner *a, const gj_dataset *data, double *centers,
                           int64_t count, double largest)
{
    const gj_points *points = &data->points;
    *a = (gj_assigner){.data = data, .kernels = gj_centroid_kernels_for(ctx)};
    GJ_TRY(gj_frame_init(ctx, &a->frame, GJ_FLOAT32, points, largest));
    gj_frame_thin_for(&a->frame, count);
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
    GJ_ALLOC(ctx, a->drifts, count);
    GJ_ALLOC(ctx, a->group_moves, a->groups);
    GJ_ALLOC_ZEROS(ctx, a->group_of, count);
    if (a->groups > 1)
        GJ_ALLOC(ctx, a->order, count);
    a->centers.order = a->order;
    GJ_TRY(gj_count_up(ctx, &a->all_rows, a->plan.grain));
    GJ_TRY(init_sketches(ctx, a));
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
            double move = a->drifts[c].move + sqrt(squared_moves[c]) * a->frame.unit;
            a->drifts[c].move = (float)(move * (1 + 0x1p-22) + 0x1p-24);
            float *group_move = &a->group_moves[a->group_of[c]];
            *group_move = GJ_MAX(*group_move, a->drifts[c].move);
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

static gj_tile tile_of_group(const window *w, int64_t group, const int32_t *rows, int64_t count)
{
    const gj_assigner *a = w->assigner;
    return (gj_tile){&w->worker->searcher.block,
                     rows,
                     count,
                     &a->centers.panels,
                     group * a->group_size,
                     GJ_MIN((group + 1) * a->group_size, a->centers.count)};
}

/* Labels rows with the nearest centre of the group that they are in, which renews their bounds. */
static void visit_own_group(const window *w, int64_t group, const int32_t *rows, int64_t count)
{
    worker *scratch = w->worker;
    const gj_centers *centers = &w->assigner->centers;
    const gj_tile tile = tile_of_group(w, group, rows, count);
    if (w->assigner->groups == 1)
        gj_search_all(centers, &scratch->searcher, rows, count);
    else
        gj_search_block(centers, &scratch->searcher, rows, count, tile.begin, tile.end);
    const gj_best_two found = scratch->searcher.found;
    int32_t *labels = w->labels;
    float *upper = w->bounds.upper, *lower = w->bounds.lower + group * w->bounds.stride;
    for (int64_t i = 0; i < count; i++) {
        labels[rows[i]] = found.slot[i];
        upper[rows[i]] = found.upper[i];
        lower[rows[i]] = found.second[i];
    }
    for (int64_t i = 0; w->assigner->groups > 1 && i < count; i++)
        scratch->own_lower[rows[i]] = found.lower[i];
}

static void visit_own_groups(const window *w, const int32_t *open, int64_t count)
{
    const int32_t *group_of = w->assigner->group_of;
    int32_t *ends = w->worker->group_ends, *sorted = w->worker->listed;
    GJ_ZERO(ends, w->bounds.groups);
    for (int64_t i = 0; i < count; i++)
        ends[group_of[w->labels[open[i]]]]++;
    for (int32_t group = 0, begin = 0; group < w->bounds.groups; group++) {
        int32_t size = ends[group];
        ends[group] = begin;
        begin += size;
    }
    for (int64_t i = 0; i < count; i++)
        sorted[ends[group_of[w->labels[open[i]]]]++] = open[i];
    for (int32_t group = 0, begin = 0; group < w->bounds.groups; begin = ends[group++])
        if (ends[group] > begin)
            visit_own_group(w, group, sorted + begin, ends[group] - begin);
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
    *upper = GJ_MIN(*upper, found.upper[i]);
    if (found.upper[i] < owner_lower && found.upper[i] < found.second[i]) {
        lower[group * w->bounds.stride] = found.second[i];
    } else {
        match = (gj_match){owner, gj_exact_distance(&a->centers, w->first + row, owner)};
        match = gj_settle_tie(&a->centers, &scratch->searcher, row, tile->begin, tile->end, *upper,
                              match);
    }
    if (match.center != owner) {
        float *left_behind = &lower[a->group_of[owner] * w->bounds.stride];
        *left_behind = GJ_MIN(*left_behind, owner_lower);
        scratch->own_lower[row] = found.lower[i];
        w->labels[row] = match.center;
    }
}

/* Keeps the rows whose sketches leave the group in play. */
static int64_t screen(const window *w, int64_t group, int32_t *rows, int64_t count)
{
    const gj_assigner *a = w->assigner;
    const gj_best_two found = w->worker->searcher.found;
    const gj_block sketches = gj_block_from(&a->row_sketches, w->first);
    gj_tile tile = tile_of_group(w, group, rows, count);
    tile.block = &sketches;
    tile.panels = &a->sketch_panels;
    a->centers.tile->best_two(&tile, &found);
    float *lower = w->bounds.lower + group * w->bounds.stride;
    int64_t kept = 0;
    for (int64_t i = 0; i < count; i++) {
        int32_t row = rows[kept] = rows[i];
        lower[row] = found.lower[i];
        kept += lower[row] <= w->bounds.upper[row];
    }
    w->worker->screened += count;
    w->worker->passed += kept;
    return kept;
}

static void visit_other_group(const window *w, int64_t group)
{
    const gj_assigner *a = w->assigner;
    const gj_best_two found = w->worker->searcher.found;
    const float *upper = w->bounds.upper;
    float *lower = w->bounds.lower + group * w->bounds.stride;
    int32_t *rows = w->worker->listed;
    int64_t count = a->kernels->list_open(lower, upper, w->bounds.count, rows);
    if (a->sketch)
        count = screen(w, group, rows, count);
    const gj_tile tile = tile_of_group(w, group, rows, count);
    a->centers.tile->best_two(&tile, &found);
    for (int64_t i = 0; i < count; i++) {
        lower[rows[i]] = found.lower[i];
        if (GJ_UNLIKELY(found.lower[i] <= upper[rows[i]]))
            contest(w, &tile, group, i);
    }
}

/* Bounds that rule nothing out, and as good a guess at the labels as is cheap. */
static void start_block(const window *w)
{
    const gj_assigner *a = w->assigner;
    const int64_t rows = w->bounds.count;
    GJ_ZERO(w->labels, rows);
    GJ_ZERO(w->bounds.lower, a->groups * w->bounds.stride);
    GJ_ZERO(w->bounds.upper, gj_round_up(rows, GJ_PANEL));
    if (!a->sketch)
        return;
    const gj_block sketches = gj_block_from(&a->row_sketches, w->first);
    gj_tile tile = {&sketches, a->all_rows, rows, &a->sketch_panels, 0, a->centers.count};
    a->centers.tile->best_two(&tile, &w->worker->searcher.found);
    for (int64_t row = 0; row < rows; row++)
        w->labels[row] = a->order[w->worker->searcher.found.slot[row]];
}

static void assign_block(void *shared, gj_chunk chunk)
{
    const gj_assigner *a = shared;
    worker *scratch = &a->workers[chunk.worker];
    int32_t *labels = a->labels + chunk.begin, *earlier = scratch->earlier_labels;
    gj_bounds bounds = {chunk.end - chunk.begin,        labels,    a->upper + chunk.begin,
                        lower_of_block(a, chunk.index), a->groups, bounds_stride(a)};
    const window w = {a, scratch, chunk.begin, labels, bounds};
    const int32_t *open = a->fresh ? a->all_rows : scratch->open;
    int64_t count = bounds.count, moved = 0;
    if (a->fresh)
        start_block(&w);
    else
        count = a->kernels->loosen(&bounds, a->drifts, a->group_moves, scratch->open);
    GJ_COPY(earlier, labels, bounds.count);

    scratch->searcher.block.first = chunk.begin;
    if (a->groups == 1) {
        visit_own_group(&w, 0, open, count);
    } else if (count) {
        a->centers.tile->of[GJ_FLOAT32].load(&scratch->searcher.block, open, count);
        visit_own_groups(&w, open, count);
        for (int64_t group = 0; group < a->groups; group++)
            visit_other_group(&w, group);
    }
    gj_move *moves = a->moves.list + chunk.begin;
    for (int64_t i = 0; !a->fresh && i < count; i++)
        if (GJ_UNLIKELY(labels[open[i]] != earlier[open[i]]))
            moves[moved++] = (gj_move){open[i], earlier[open[i]]};
    a->moves.counts[chunk.index] = (int32_t)moved;
}

/* Bounds from a cluster's own surroundings (Rysavy and Hamerly, 2016). */
static void survey_neighbors(gj_assigner *a, int64_t c)
{
    enum {
        NEAR = 6
    };
    gj_keyed nearest[NEAR + 2];
    for (int i = 0; i <= NEAR; i++)
        nearest[i] = (gj_keyed){INFINITY, c};
    for (int64_t other = 0; other < a->centers.count; other++) {
        double gap = a->centers.exact->between(gj_center(&a->centers, c),
                                               gj_center(&a->centers, other), a->frame.cols);
        int at = NEAR + 1;
        for (; other != c && at > 0 && nearest[at - 1].key > gap; at--)
            nearest[at] = nearest[at - 1];
        nearest[at] = (gj_keyed){gap, other};
    }
    gj_drift *drift = &a->drifts[c];
    const double unit = a->frame.unit * (1 - 0x1p-22);
    drift->gap = (float)fmin(sqrt(nearest[0].key) * unit, 0x1p60);
    drift->far_gap = (float)fmin(sqrt(nearest[NEAR].key) * unit, 0x1p60);
    for (int i = 0; i < NEAR && nearest[i].index != c; i++)
        drift->near_move = GJ_MAX(drift->near_move, a->drifts[nearest[i].index].move);
}

static gj_status sketch_centers(gj_context *ctx, gj_assigner *a)
{
    gj_points centers = {
        gj_dense(gj_center(&a->centers, 0), GJ_FLOAT64, a->centers.count, a->frame.cols), NULL};
    GJ_TRY(gj_sketch_points(ctx, a->sketch, &centers, &a->center_sketches));
    gj_sketch_pack(&a->center_sketches, a->order, &a->sketch_panels);
    for (worker *w = a->workers; w < a->workers + a->plan.workers; w++)
        w->screened = w->passed = 0;
    return GJ_OK;
}

static bool sketch_pays(const gj_assigner *a)
{
    double screened = 0, passed = 0;
    for (const worker *w = a->workers; w < a->workers + a->plan.workers; w++) {
        screened += (double)w->screened;
        passed += (double)w->passed;
    }
    return screened < (double)a->data->points.x.rows || passed <= 0.75 * screened;
}

gj_status gj_assign(gj_context *ctx, gj_assigner *a)
{
    const double count = (double)a->centers.count;
    if (a->groups == 1 && !a->fresh &&
        count * count * (double)(a->frame.cols + 16) < 2 * (double)a->data->points.x.rows)
        for (int64_t c = 0; c < a->centers.count; c++)
            survey_neighbors(a, c);
    if (a->sketch)
        GJ_TRY(sketch_centers(ctx, a));
    GJ_TRY(gj_run(ctx, &a->plan, assign_block, a));
    if (a->sketch && !sketch_pays(a))
        a->sketch = NULL;
    GJ_ZERO(a->drifts, a->centers.count);
    GJ_ZERO(a->group_moves, a->groups);
    a->fresh = false;
    a->moves.total = 0;
    for (int64_t block = 0; block < a->plan.chunks; block++)
        a->moves.total += a->moves.counts[block];
    return GJ_OK;
}
