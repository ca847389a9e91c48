#include "neighbors/scan.h"

#include "neighbors/kernels.h"

enum {
    TILE_ROWS = 24 /* whose hits are listed at a time */
};

static const int32_t LANE_NUMBERS[GJ_BATCH] = {
    0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
    22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43,
    44, 45, 46, 47, 48, 49, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59, 60, 61, 62, 63};

static void meet_one(gj_walk *walk, int32_t position, uint64_t lane, double distance)
{
    double distances[GJ_BATCH];
    distances[lane] = distance;
    if (distance <= walk->limits[lane])
        walk->meet(walk, &(gj_meeting){position, UINT64_C(1) << lane, distances}, 1);
}

static float tile_limit(const gj_walk *walk, uint64_t lane)
{
    const double limit = walk->limits[lane] * walk->grow + walk->slack[lane];
    return (float)GJ_MIN(limit, 2 * GJ_FAR);
}

/* Gives lanes that have no limit one from the rough values, so that they do not measure exactly all
 * the sites that are the nearest so far. */
static void foresee_limits(const gj_walk *walk, const gj_tile *tile, const gj_node *leaf,
                           int64_t found, float *limits)
{
    double values[TILE_ROWS][GJ_LARGE_LEAF];
    int places[GJ_BATCH], open = 0;
    for (int64_t i = 0; i < tile->count; i++)
        places[tile->rows[i]] = walk->limits[tile->rows[i]] == INFINITY ? open++ : -1;
    for (const gj_hit *hit = walk->hits; open && hit < walk->hits + found; hit++)
        if (places[hit->row] >= 0 && hit->slot >= leaf->begin && hit->slot < leaf->end)
            values[places[hit->row]][hit->slot - leaf->begin] = hit->value;
    for (const int32_t *lane = tile->rows; lane < tile->rows + tile->count; lane++)
        if (places[*lane] >= 0) {
            const double last =
                gj_select(values[places[*lane]], leaf->end - leaf->begin, walk->nearest - 1);
            limits[*lane] =
                gj_hit_limit(tile->block, *lane,
                             (fmax(last, 0) + walk->slack[*lane]) * tile->block->frame->grow);
        }
}

static void scan_tiles(gj_walk *walk, const gj_node *leaf, uint64_t lanes)
{
    const gj_index *index = walk->index;
    const gj_exact_kernels *exact = gj_exact_kernels_for(walk->ctx);
    const gj_code_kernels *codes = gj_code_kernels_for(walk->ctx);
    const int64_t stride = index->coder.stride;
    const bool foresees = !index->sketch && walk->meet == walk->visitor.meet && walk->nearest &&
                          walk->nearest < leaf->end - leaf->begin;
    int32_t rows[GJ_BATCH], count = 0;
    float limits[GJ_BATCH];
    GJ_EACH_LANE (lane, lanes) {
        rows[count++] = (int32_t)lane;
        limits[lane] = tile_limit(walk, lane);
    }
    gj_tile tile = {gj_walk_block(walk),
                    rows,
                    0,
                    &index->panels,
                    leaf->begin / GJ_PANEL * GJ_PANEL,
                    GJ_MIN(gj_round_up(leaf->end, GJ_PANEL), index->panels.count)};
    for (; tile.rows < rows + count; tile.rows += tile.count) {
        tile.count = GJ_MIN(TILE_ROWS, rows + count - tile.rows);
        const int64_t found = gj_tile_kernels_for(walk->ctx)->hits(&tile, limits, walk->hits);
        walk->scanned += tile.count * (leaf->end - leaf->begin);
        if (foresees)
            foresee_limits(walk, &tile, leaf, found, limits);
        for (const gj_hit *hit = walk->hits; hit < walk->hits + found; hit++) {
            if (hit->value > limits[hit->row] || hit->slot < leaf->begin || hit->slot >= leaf->end)
                continue;
            const int32_t item = index->tree.items[hit->slot];
            walk->passed++;
            if (index->sketch &&
                codes->beyond(&index->coder, walk->codes + hit->row * stride,
                              index->codes + hit->slot * stride, walk->limits[hit->row]))
                continue;
            meet_one(walk, hit->slot, (uint64_t)hit->row,
                     exact->to_target(&index->space.points, item, (gj_targets){walk->rows, NULL},
                                      hit->row));
            limits[hit->row] = GJ_MIN(limits[hit->row], tile_limit(walk, (uint64_t)hit->row));
        }
    }
}

static void scan_batches(gj_walk *walk, const gj_node *leaf, uint64_t lanes)
{
    _Alignas(64) double distances[GJ_BATCH_TARGETS * GJ_BATCH];
    gj_meeting found[GJ_BATCH_TARGETS];
    const bool slow = walk->index->space.pair_ns > 100;
    /* Vectors share their loads among targets, but other slow pairs must each allow a cancellation.
     */
    const int32_t step = slow && walk->space->family != GJ_VECTORS ? 1 : GJ_BATCH_TARGETS;
    for (int32_t first = leaf->begin; first < leaf->end; first += step) {
        const int count = GJ_MIN(step, leaf->end - first);
        int met = 0;
        lanes &= walk->kernels->within(walk->limits, (const double[GJ_BATCH]){0});
        if (!lanes || (slow && gj_stopping(walk->ctx, walk->worker)))
            return;
        gj_batch_measure(walk->batch, lanes, walk->index->tree.items + first, count, distances);
        for (int t = 0; t < count; t++) {
            double *row = distances + t * GJ_BATCH;
            found[met] =
                (gj_meeting){first + t, lanes & walk->kernels->within(walk->limits, row), row};
            met += found[met].lanes != 0;
        }
        if (met)
            walk->meet(walk, found, met);
    }
}

/* The tree has left the items in their order. Sparse rows are scanned whole, as the root. */
static void scan_given(gj_walk *walk, const gj_node *leaf, uint64_t lanes)
{
    const gj_matrix *x = &walk->space->items.x;
    GJ_EACH_LANE (lane, lanes) {
        const gj_row row = gj_row_of(x, walk->items[lane]);
        const int64_t end = row.columns ? row.count : leaf->end;
        for (int32_t p = leaf->begin; p < end; p++)
            if (GJ_UNLIKELY(gj_value(row.values, x->type, p) <= walk->limits[lane]))
                meet_one(walk, row.columns ? row.columns[p] : p, lane,
                         gj_value(row.values, x->type, p));
    }
}

/* See gj_space.has_zero_rows. */
static void meet_with_zero_rows(gj_walk *walk, const gj_meeting *found, int count)
{
    for (const gj_meeting *next = found; next < found + count; next++) {
        gj_meeting meeting = *next;
        const bool zero =
            gj_is_zero_row(&walk->index->space, walk->index->tree.items[meeting.position]);
        GJ_EACH_LANE (lane, next->lanes)
            if (zero != gj_is_zero_row(walk->space, walk->items[lane]) &&
                (meeting.distances[lane] = 2) > walk->limits[lane])
                meeting.lanes &= ~(UINT64_C(1) << lane);
        if (meeting.lanes)
            walk->visitor.meet(walk, &meeting, 1);
    }
}

static gj_status init_tiles(gj_context *ctx, gj_walk *walk, int64_t lanes)
{
    const gj_index *index = walk->index;
    const gj_frame *frame = index->sketch ? &index->sketch->frame : &index->frame;
    walk->grow = fmin(index->frame.unit * index->frame.unit * frame->grow, DBL_MAX);
    GJ_TRY(gj_block_init(ctx, &walk->block, &index->frame, &walk->space->points, lanes));
    if (index->sketch) {
        GJ_TRY(gj_block_init(ctx, &walk->sketches, frame, NULL, lanes));
        GJ_ALLOC(ctx, walk->codes, lanes * index->coder.stride);
    }
    GJ_ALLOC(ctx, walk->rows, lanes * index->frame.cols);
    GJ_ALLOC(ctx, walk->hits, GJ_MIN(lanes, TILE_ROWS) * (index->tree.leaf_size + 2 * GJ_PANEL));
    return GJ_OK;
}

gj_status gj_walks_init(gj_context *ctx, gj_walk **walks, int workers, const gj_index *index,
                        const gj_space *space, int64_t lanes)
{
    GJ_ALLOC(ctx, *walks, workers);
    for (int worker = 0; worker < workers; worker++) {
        gj_walk *walk = *walks + worker;
        *walk = (gj_walk){.worker = worker,
                          .index = index,
                          .grow = 1 + 2 * GJ_ROUGHNESS,
                          .ctx = ctx,
                          .space = space,
                          .kernels = gj_walk_kernels_for(ctx)};
        for (int lane = 0; lane < GJ_BATCH; lane++) {
            walk->limits[lane] = GJ_DONE;
            walk->slack[lane] = DBL_MIN;
        }
        GJ_ALLOC(ctx, walk->packets, gj_round_up(lanes, GJ_PACKET) * index->tree.cols);
        walk->scan = index->scan == GJ_BY_TILES     ? scan_tiles
                     : index->scan == GJ_BY_BATCHES ? scan_batches
                                                    : scan_given;
        if (index->scan == GJ_BY_TILES)
            GJ_TRY(init_tiles(ctx, walk, lanes));
        if (index->scan == GJ_BY_BATCHES) {
            GJ_ALLOC(ctx, walk->batch, 1);
            GJ_TRY(gj_batch_init(ctx, walk->batch, space, &index->space));
        }
    }
    return GJ_OK;
}

static void load_block(gj_walk *walk)
{
    const gj_tile_kernels *kernels = gj_tile_kernels_for(walk->ctx);
    const gj_coder *coder = &walk->index->coder;
    for (int lane = 0; lane < walk->count; lane++) {
        walk->block.first = walk->items[lane] - lane;
        kernels->of[GJ_FLOAT32].load(&walk->block, &LANE_NUMBERS[lane], 1);
        if (walk->index->sketch)
            gj_code_kernels_for(walk->ctx)->encode(coder, &walk->block, lane,
                                                   walk->codes + lane * coder->stride);
    }
    if (walk->index->sketch)
        gj_sketch_block(walk->index->sketch, kernels, &walk->block, LANE_NUMBERS, walk->count,
                        walk->sketches);
    const gj_block *block = gj_walk_block(walk);
    for (int lane = 0; lane < walk->count; lane++)
        walk->slack[lane] = gj_hit_limit(block, lane, 0);
}

/* Lanes past the last repeat it, up to a whole packet. */
void gj_walk_locate(gj_walk *walk)
{
    const gj_index *index = walk->index;
    const int64_t cols = index->tree.cols;
    if (index->scan == GJ_BY_TILES)
        load_block(walk);
    for (int lane = 0; cols && lane < gj_round_up(walk->count, GJ_PACKET); lane++) {
        const int from = GJ_MIN(lane, walk->count - 1);
        double *to = gj_walk_coordinate(walk, lane, 0);
        if (index->scan == GJ_BY_TILES) {
            const float *row = gj_block_from(gj_walk_block(walk), from).values;
            const int64_t step = index->sketch ? 1 : index->frame.cols / cols;
            for (int64_t j = 0; j < cols; j++)
                to[j * GJ_PACKET] = row[j * step];
        } else if (index->scan == GJ_BY_PACKETS) {
            const gj_points *points = &walk->space->points;
            const void *row = gj_row_of(&points->x, walk->items[from]).values;
            const double scale = gj_scale_of(points, walk->items[from]);
            for (int64_t j = 0; j < cols; j++)
                to[j * GJ_PACKET] = gj_value(row, points->x.type, j) * scale;
        } else {
            *to = (double)gj_item_length(walk->space, walk->items[from]);
        }
    }
}

void gj_walk_load(gj_walk *walk, bool sites)
{
    const gj_index *index = walk->index;
    const int64_t cols = index->tree.cols;
    for (int lane = 0; lane < (index->scan == GJ_BY_PACKETS ? GJ_PACKET : GJ_BATCH); lane++)
        walk->limits[lane] = GJ_DONE;
    if (sites && index->scan == GJ_BY_PACKETS) {
        for (int lane = 0; lane < GJ_PACKET; lane++) {
            const double *row =
                index->tree.coords + walk->queries[GJ_MIN(lane, walk->count - 1)] * cols;
            for (int64_t j = 0; j < cols; j++)
                walk->packets[j * GJ_PACKET + lane] = row[j];
        }
        return;
    }
    gj_walk_locate(walk);
    if (index->scan == GJ_BY_BATCHES)
        gj_batch_load(walk->batch, walk->items, walk->count);
    for (int lane = 0; index->scan == GJ_BY_TILES && lane < walk->count; lane++)
        gj_expand_point(&walk->space->points, walk->items[lane],
                        walk->rows + lane * index->frame.cols);
}

void gj_walk_tree(gj_walk *walk, gj_visitor visitor, void *state)
{
    const gj_index *index = walk->index;
    const bool zero_rows = index->space.has_zero_rows || walk->space->has_zero_rows;
    walk->visitor = visitor;
    walk->meet = zero_rows ? meet_with_zero_rows : visitor.meet;
    walk->state = state;
    if (index->scan == GJ_BY_PACKETS)
        walk->kernels->walk_packet(walk);
    else if (index->scan == GJ_BY_LOOKING_UP && walk->space->items.x.indptr)
        scan_given(walk, index->tree.nodes, gj_first_lanes(walk->count));
    else
        walk->kernels->walk_batch(walk);
}

uint64_t gj_walk_covers(gj_walk *walk, int32_t node)
{
    const bool boxed = walk->index->scan == GJ_BY_PACKETS && walk->meet == walk->visitor.meet;
    return boxed ? walk->kernels->covers(walk, node) : 0;
}
