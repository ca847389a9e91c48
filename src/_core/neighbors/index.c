#include "neighbors/index.h"

#include "neighbors/nearest.h"
#include "neighbors/scan.h"

enum {
    SKETCH_TREE_COLS = 24,
    PROBE_NEIGHBORS = 10
};

typedef struct {
    gj_index *index;
    gj_walk *walks;
} fill_job;

static gj_walk *locate_sites(const fill_job *job, gj_chunk chunk)
{
    gj_walk *walk = &job->walks[chunk.worker];
    walk->count = (int)(chunk.end - chunk.begin);
    GJ_COPY(walk->items, job->index->tree.items + chunk.begin, walk->count);
    gj_walk_locate(walk);
    return walk;
}

static void fill_coords(void *shared, gj_chunk chunk)
{
    const fill_job *job = shared;
    const gj_index *index = job->index;
    const gj_tree *tree = &index->tree;
    for (int64_t i = chunk.begin; i < chunk.end; i++)
        tree->items[i] = index->copies.firsts ? index->copies.firsts[i] : (int32_t)i;
    const gj_walk *walk = locate_sites(job, chunk);
    for (int lane = 0; tree->cols && lane < walk->count; lane++) {
        const double *from = gj_walk_coordinate(walk, lane, 0);
        for (int64_t j = 0; j < tree->cols; j++)
            tree->coords[(chunk.begin + lane) * tree->cols + j] = from[j * GJ_PACKET];
    }
}

static void fill_panels(void *shared, gj_chunk chunk)
{
    const fill_job *job = shared;
    const gj_walk *walk = locate_sites(job, chunk);
    const gj_block *block = gj_walk_block(walk);
    const int64_t stride = job->index->coder.stride;
    if (job->index->sketch)
        GJ_COPY(job->index->codes + chunk.begin * stride, walk->codes, walk->count * stride);
    const gj_panels *all = &job->index->panels;
    gj_sketch_pack(block, NULL,
                   &(gj_panels){chunk.end - chunk.begin,
                                (float *)all->values + chunk.begin * block->frame->cols,
                                (float *)all->lengths + chunk.begin});
}

static gj_status build_tree(gj_context *ctx, gj_index *index, gj_scan scan, gj_op op, int64_t cols)
{
    gj_tree *tree = &index->tree;
    index->scan = scan;
    index->box_formula = (gj_formula){op, cols, index->space.formula.p, NULL};
    GJ_TRY(gj_tree_init(ctx, tree, index->copies.distinct, cols,
                        scan == GJ_BY_PACKETS ? GJ_PACKET_LEAF : GJ_LARGE_LEAF));
    if (scan == GJ_BY_PACKETS)
        GJ_TRY(gj_tree_alloc_coords(ctx, tree));
    gj_mark mark = gj_here(ctx);
    if (scan != GJ_BY_PACKETS)
        GJ_TRY(gj_tree_alloc_coords(ctx, tree));
    fill_job job = {.index = index};
    gj_plan plan =
        gj_plan_chunks(ctx, tree->count, GJ_BATCH, cols ? 2 + 4 * index->space.pair_ns : 1);
    GJ_TRY(gj_walks_init(ctx, &job.walks, plan.workers, index, &index->space, GJ_BATCH));
    GJ_TRY(gj_run(ctx, &plan, fill_coords, &job));
    GJ_TRY(gj_tree_build(ctx, tree));
    if (scan == GJ_BY_TILES)
        GJ_TRY(gj_run(ctx, &plan, fill_panels, &job));
    tree->coords = scan == GJ_BY_PACKETS ? tree->coords : NULL;
    return gj_release(ctx, mark, GJ_OK);
}

static void ignore(const gj_walk *walk, int lane, gj_keyed *nearest, int64_t count, void *job)
{
    (void)walk, (void)lane, (void)nearest, (void)count, (void)job;
}

/* Sketches may tell clusters apart, which the tree does too, and yet no rows inside one. */
static gj_status sketches_screen_well(gj_context *ctx, const gj_index *index, bool *screen)
{
    gj_mark mark = gj_here(ctx);
    gj_matrix probes = index->space.items.x;
    probes.stride *= probes.rows / 8;
    probes.rows = 8;
    const gj_items queries = gj_rows(probes);
    gj_search search;
    GJ_TRY(gj_search_init(ctx, &search, index, &queries));
    GJ_TRY(gj_find_nearest(ctx, &search,
                           &(gj_nearest_query){PROBE_NEIGHBORS, -1, ignore, NULL, NULL}));
    int64_t balance = 0;
    for (int worker = 0; worker < search.workers; worker++)
        balance += search.walks[worker].scanned - 4 * search.walks[worker].passed;
    *screen = balance > 0;
    return gj_release(ctx, mark, GJ_OK);
}

static gj_status build_tiles(gj_context *ctx, gj_index *index)
{
    const gj_space *space = &index->space;
    const int64_t count = index->copies.distinct;
    GJ_TRY(gj_frame_init(ctx, &index->frame, GJ_FLOAT32, &space->points, space->largest));
    gj_mark mark = gj_here(ctx);
    GJ_TRY(gj_sketch_create(ctx, &index->frame, &space->points, (double)count * (double)count / 4,
                            &index->sketch));
    if (index->sketch) {
        bool screen;
        GJ_TRY(gj_coder_init(ctx, &index->coder, &index->frame, &space->points));
        GJ_ALLOC(ctx, index->codes, count * index->coder.stride);
        GJ_TRY(gj_panels_init(ctx, &index->panels, &index->sketch->frame, count));
        GJ_TRY(build_tree(ctx, index, GJ_BY_TILES, GJ_OP_SQUARES, SKETCH_TREE_COLS));
        GJ_TRY(sketches_screen_well(ctx, index, &screen));
        if (screen)
            return GJ_OK;
        index->sketch = NULL;
        gj_release(ctx, mark, GJ_OK);
    }
    GJ_TRY(gj_panels_init(ctx, &index->panels, &index->frame, count));
    return build_tree(ctx, index, GJ_BY_TILES, GJ_OP_SQUARES,
                      GJ_MIN(index->frame.cols, GJ_TREE_COLS));
}

/* Searches for a few packets of sites, since tiles win once a packet scans some 60,000 coordinates.
 */
static gj_status tree_prunes_well(gj_context *ctx, const gj_index *index, bool *prunes)
{
    enum {
        PROBES = 12,
        K = PROBE_NEIGHBORS
    };
    gj_mark mark = gj_here(ctx);
    gj_walk *walk;
    GJ_TRY(gj_walks_init(ctx, &walk, 1, index, &index->space, GJ_PACKET));
    const int64_t count = index->tree.count;
    const double allowed = PROBES * 60e3 / (double)index->tree.cols;
    for (int probe = 0; probe < PROBES && (double)walk->scanned <= allowed; probe++) {
        gj_keyed nearest[GJ_PACKET * K];
        walk->count = GJ_PACKET;
        for (int lane = 0; lane < GJ_PACKET; lane++)
            walk->queries[lane] = (int32_t)((2 * probe + 1) * count / (2 * PROBES)) + lane;
        gj_walk_load(walk, true);
        walk->kernels->rank(walk, K, nearest, K);
    }
    *prunes = (double)walk->scanned <= allowed;
    return gj_release(ctx, mark, GJ_OK);
}

static gj_status build_for_vectors(gj_context *ctx, gj_index *index, gj_search_algorithm algorithm)
{
    const gj_formula *formula = &index->space.formula;
    const bool boxed = formula->op <= GJ_OP_POWER && formula->cols <= GJ_TREE_COLS;
    const bool tiled = formula->op == GJ_OP_SQUARES && formula->cols > GJ_DIRECT_COLS &&
                       algorithm != GJ_SEARCH_UNTILED;
    if (boxed && (algorithm != GJ_SEARCH_BRUTE || formula->cols <= GJ_DIRECT_COLS)) {
        gj_mark mark = gj_here(ctx);
        bool prunes = true;
        GJ_TRY(build_tree(ctx, index, GJ_BY_PACKETS, formula->op, formula->cols));
        if (tiled && algorithm == GJ_SEARCH_AUTO && index->tree.count > 1000)
            GJ_TRY(tree_prunes_well(ctx, index, &prunes));
        if (prunes)
            return GJ_OK;
        gj_release(ctx, mark, GJ_OK);
    }
    return tiled ? build_tiles(ctx, index)
                 : build_tree(ctx, index, GJ_BY_BATCHES, GJ_OP_ABSOLUTE, 0);
}

static void count_by_site(void *shared, gj_chunk chunk)
{
    const gj_index *index = shared;
    for (int64_t position = chunk.begin; position < chunk.end; position++) {
        int32_t count = 0;
        GJ_EACH_COPY (item, index, position)
            count++;
        index->items_before[position + 1] = count;
    }
}

/* Of a pass that follows each site's copies. */
static gj_plan plan_over_copies(gj_context *ctx, const gj_index *index)
{
    return gj_plan_loop(ctx, index->tree.count,
                        4 * (double)index->space.count / (double)index->tree.count);
}

static gj_status count_copies(gj_context *ctx, gj_index *index)
{
    const gj_plan plan = plan_over_copies(ctx, index);
    GJ_ALLOC(ctx, index->items_before, index->tree.count + 1);
    GJ_TRY(gj_run(ctx, &plan, count_by_site, index));
    index->items_before[0] = 0;
    for (int64_t position = 0; position < index->tree.count; position++)
        index->items_before[position + 1] += index->items_before[position];
    return GJ_OK;
}

gj_status gj_index_init(gj_context *ctx, gj_index *index, const gj_metric *metric,
                        const gj_items *items, gj_search_algorithm algorithm, bool merges_copies)
{
    GJ_REQUIRE(ctx, (unsigned)algorithm <= GJ_SEARCH_SCAN, "unknown algorithm %d", (int)algorithm);
    *index = (gj_index){.meets_many = algorithm == GJ_SEARCH_UNTILED};
    GJ_TRY(gj_space_init(ctx, &index->space, metric, items, NULL));
    index->copies.distinct = items->count;
    if (merges_copies && algorithm != GJ_SEARCH_SCAN)
        GJ_TRY(gj_find_copies(ctx, &index->space, &index->copies));
    const gj_family family = index->space.family;
    const gj_scan scan = family == GJ_GIVEN ? GJ_BY_LOOKING_UP : GJ_BY_BATCHES;
    GJ_TRY(family == GJ_VECTORS && algorithm != GJ_SEARCH_SCAN
               ? build_for_vectors(ctx, index, algorithm)
               : build_tree(ctx, index, scan, GJ_OP_ABSOLUTE, family == GJ_STRINGS));
    return index->copies.next ? count_copies(ctx, index) : GJ_OK;
}

static gj_status create(gj_context *ctx, const gj_metric *metric, const gj_items *items,
                        gj_search_algorithm algorithm, gj_index **out)
{
    GJ_REQUIRE(ctx, out, "the place for the index is null");
    gj_index *index;
    GJ_ALLOC(ctx, index, 1);
    GJ_TRY(gj_index_init(ctx, index, metric, items, algorithm, true));
    GJ_ALLOC(ctx, index->labels.of_sites, index->tree.count);
    GJ_ALLOC(ctx, index->labels.of_nodes, index->tree.n_nodes);
    index->labels.of_nodes[0] = UINT32_MAX;
    GJ_ALLOC(ctx, index->site_weights, index->tree.count);
    GJ_ALLOC(ctx, index->node_weights, index->tree.n_nodes);
    index->node_weights[0] = 0;
    gj_keep(ctx, NULL, &index->memory);
    *out = index;
    return GJ_OK;
}

gj_status gj_index_create(gj_context *ctx, const gj_metric *metric, const gj_items *items,
                          gj_search_algorithm algorithm, gj_index **index)
{
    return GJ_PUBLIC_CALL(ctx, create(ctx, metric, items, algorithm, index));
}

void gj_index_destroy(gj_index *index)
{
    if (index)
        gj_free_kept(index->memory);
}

const char *gj_index_method(const gj_index *index)
{
    return index->scan == GJ_BY_PACKETS ? "tree" : index->scan == GJ_BY_TILES ? "tiles" : "scan";
}

typedef struct {
    const gj_index *index;
    const double *weights;
    double *sums;
} sum_job;

static void add_by_site(void *shared, gj_chunk chunk)
{
    const sum_job *job = shared;
    for (int32_t site = (int32_t)chunk.begin; site < chunk.end; site++) {
        job->sums[site] = job->weights ? 0 : gj_items_between(job->index, site, site + 1);
        if (job->weights)
            GJ_EACH_COPY (item, job->index, site)
                job->sums[site] += job->weights[item];
    }
}

gj_status gj_add_by_site(gj_context *ctx, const gj_index *index, const double *weights,
                         double *sums)
{
    const gj_plan plan = plan_over_copies(ctx, index);
    return gj_run(ctx, &plan, add_by_site, &(sum_job){index, weights, sums});
}
