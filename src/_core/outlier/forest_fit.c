/* Growing isolation trees. */
#include "base/parallel.h"
#include "base/random.h"
#include "base/sort.h"
#include "outlier/forest.h"
#include "outlier/offset.h"
#include "outlier/population.h"

enum {
    GUESSES = 8,
    BATCH_NODES = 1 << 21,
    CALIBRATION_ROWS = 2048
};

/* Without replacement, one draw from each of `count` runs of a circle that is turned at random. */
static void draw_rows(const gj_population *all, gj_rng *rng, bool replace, int64_t count,
                      int64_t *rows)
{
    const int64_t size = all->size, turn = gj_random_below(rng, size);
    for (int64_t i = 0, begin = 0; i < count; i++) {
        const int64_t end = gj_run_start(all, i + 1, count);
        const int64_t draw = replace ? gj_random_below(rng, size)
                                     : (turn + begin + gj_random_below(rng, end - begin)) % size;
        rows[i] = gj_row_of_member(all, draw);
        begin = end;
    }
}

typedef struct {
    int64_t *tests;
    double *thresholds;
    int32_t *lefts, *counts;
} node_arrays;

static gj_status allocate_nodes(gj_context *ctx, node_arrays *nodes, int64_t count)
{
    GJ_ALLOC(ctx, nodes->tests, count);
    GJ_ALLOC(ctx, nodes->thresholds, count);
    GJ_ALLOC(ctx, nodes->lefts, count);
    GJ_ALLOC(ctx, nodes->counts, count);
    return GJ_OK;
}

static node_arrays nodes_from(node_arrays nodes, int64_t first)
{
    return (node_arrays){nodes.tests + first, nodes.thresholds + first, nodes.lefts + first,
                         nodes.counts + first};
}

static void copy_nodes(node_arrays to, node_arrays from, int64_t count)
{
    GJ_COPY(to.tests, from.tests, count);
    GJ_COPY(to.thresholds, from.thresholds, count);
    GJ_COPY(to.lefts, from.lefts, count);
    GJ_COPY(to.counts, from.counts, count);
}

/* What a node's rows hold in one column. */
typedef struct {
    double low, high;
    int64_t missing, seen;
} extent;

GJ_INLINE void extend(extent *range, double value)
{
    range->low = value < range->low ? value : range->low;
    range->high = value > range->high ? value : range->high;
    range->missing += value != value;
    range->seen++;
}

static bool varies(extent range)
{
    return range.low < range.high || (range.missing && range.low == range.high);
}

typedef struct {
    gj_context *ctx;
    const gj_matrix *x;
    int worker;
    gj_rng rng;
    int64_t n_allowed, n_nodes;
    node_arrays nodes;
    int64_t *rows;
    double *values;
    int32_t *allowed, *touched;
    bool *is_allowed;
    extent *extents; /* with `seen` zero between uses */
} grower;

static double sparse_cell(const gj_matrix *x, int64_t i, int64_t column)
{
    const gj_row row = gj_row_of(x, i);
    const int64_t p = gj_place_among(row.columns, row.count, column);
    return row.count && row.columns[p] == column ? gj_value(row.values, x->type, p) : 0;
}

static extent read_column(grower *g, const int64_t *rows, int64_t count, int64_t column)
{
    const gj_matrix x = *g->x;
    double *restrict values = g->values;
    extent range = {INFINITY, -INFINITY, 0, 0};
    for (int64_t i = 0; i < count; i++) {
        values[i] = x.indptr ? sparse_cell(&x, rows[i], column)
                             : gj_value(x.values, x.type, rows[i] * x.stride + column);
        extend(&range, values[i]);
    }
    return range;
}

/* An even choice among all the columns that vary, or -1. It goes by a hash, so that sparse rows,
 * whose columns are met in another order, give the choice of dense ones. */
static int64_t survey_columns(grower *g, const int64_t *rows, int64_t count)
{
    int64_t n_touched = 0, chosen = -1;
    for (int64_t i = 0; i < count; i++) {
        const gj_row row = gj_row_of(g->x, rows[i]);
        for (int64_t p = 0; p < row.count; p++) {
            const int64_t column = row.columns ? row.columns[p] : p;
            if (!g->extents[column].seen) {
                g->extents[column] = (extent){INFINITY, -INFINITY, 0, 0};
                g->touched[n_touched++] = (int32_t)column;
            }
            extend(&g->extents[column], gj_value(row.values, g->x->type, p));
        }
    }
    const uint64_t salt = gj_random_bits(&g->rng);
    uint64_t least = UINT64_MAX;
    for (int64_t i = 0; i < n_touched; i++) {
        const int64_t column = g->touched[i];
        extent range = g->extents[column];
        g->extents[column].seen = 0;
        if (range.seen < count)
            extend(&range, 0);
        const uint64_t hash = gj_rng_stream(salt, (uint64_t)column).counter;
        if (g->is_allowed[column] && varies(range) && hash <= least)
            least = hash, chosen = column;
    }
    return chosen;
}

/* Leaves the column's values in g->values. */
static int64_t choose_column(grower *g, const int64_t *rows, int64_t count, extent *range)
{
    for (int guess = 0; guess < GJ_MIN(GUESSES, g->n_allowed); guess++) {
        const int64_t column = g->allowed[gj_random_below(&g->rng, g->n_allowed)];
        if (varies(*range = read_column(g, rows, count, column)))
            return column;
    }
    const int64_t column = survey_columns(g, rows, count);
    if (column >= 0)
        *range = read_column(g, rows, count, column);
    return column;
}

static void grow_node(grower *g, int64_t node, int64_t *rows, int64_t count, int steps_left)
{
    const node_arrays nodes = g->nodes;
    nodes.tests[node] = -1;
    nodes.thresholds[node] = 0;
    nodes.lefts[node] = 0;
    nodes.counts[node] = (int32_t)count;
    if (count < 2 || !steps_left || (count > 4096 && gj_stopping(g->ctx, g->worker)))
        return;
    extent range;
    const int64_t column = choose_column(g, rows, count, &range);
    if (column < 0)
        return;
    double threshold = range.low + gj_random_uniform(&g->rng) * (range.high - range.low);
    threshold = threshold < range.high ? threshold : range.low;
    bool missing_right = range.missing && (range.low == range.high || gj_random_bits(&g->rng) & 1);
    int64_t n_left = 0;
    for (int64_t i = 0; i < count; i++) {
        const int64_t row = rows[i];
        rows[i] = rows[n_left];
        rows[n_left] = row;
        n_left += missing_right ? g->values[i] <= threshold : !(g->values[i] > threshold);
    }
    /* Where none was missing, a missing value goes with the crowd. */
    missing_right = range.missing ? missing_right : 2 * n_left < count;
    const int64_t left = g->n_nodes;
    g->n_nodes += 2;
    nodes.tests[node] = 2 * column + missing_right;
    nodes.thresholds[node] = threshold;
    nodes.lefts[node] = (int32_t)left;
    grow_node(g, left, rows, n_left, steps_left - 1);
    grow_node(g, left + 1, rows + n_left, count - n_left, steps_left - 1);
}

typedef struct {
    const gj_forest_options *options;
    const gj_population *all;
    int64_t samples, features, first_tree, *sizes;
    grower *growers;
    node_arrays batch;
} planting;

/* Knuth's selection sampling. */
static void allow_columns(grower *g, int64_t wanted)
{
    const int64_t cols = g->x->cols;
    g->n_allowed = 0;
    for (int64_t j = 0; j < cols; j++) {
        g->is_allowed[j] =
            wanted == cols || gj_random_below(&g->rng, cols - j) < wanted - g->n_allowed;
        g->allowed[g->n_allowed] = (int32_t)j;
        g->n_allowed += g->is_allowed[j];
    }
}

static void grow_trees(void *shared, gj_chunk chunk)
{
    const planting *job = shared;
    grower g = job->growers[chunk.worker];
    int depth = 0;
    while (INT64_C(1) << depth < job->samples)
        depth++;
    for (int64_t t = chunk.begin; t < chunk.end; t++) {
        g.rng = gj_rng_stream(job->options->seed, (uint64_t)(job->first_tree + t + 1));
        g.nodes = nodes_from(job->batch, t * 2 * job->samples);
        g.n_nodes = 1;
        if (job->features < g.x->cols)
            allow_columns(&g, job->features);
        draw_rows(job->all, &g.rng, job->options->bootstrap, job->samples, g.rows);
        grow_node(&g, 0, g.rows, job->samples, depth);
        job->sizes[job->first_tree + t] = g.n_nodes;
    }
}

static gj_status hire_growers(gj_context *ctx, const gj_matrix *x, planting *job, int count)
{
    GJ_ALLOC(ctx, job->growers, count);
    for (int worker = 0; worker < count; worker++) {
        grower *g = &job->growers[worker];
        *g = (grower){.ctx = ctx, .x = x, .worker = worker};
        GJ_ALLOC(ctx, g->rows, job->samples);
        GJ_ALLOC(ctx, g->values, job->samples);
        GJ_ALLOC(ctx, g->allowed, x->cols + 1);
        GJ_ALLOC(ctx, g->touched, x->cols);
        GJ_ALLOC(ctx, g->is_allowed, x->cols);
        GJ_ALLOC_ZEROS(ctx, g->extents, x->cols);
        allow_columns(g, x->cols);
    }
    return GJ_OK;
}

/* Trees are far smaller than their bound, so each batch is packed before the next is grown. */
static gj_status plant(gj_context *ctx, const gj_matrix *x, planting *job, node_arrays *trees)
{
    const int64_t n_trees = job->options->n_trees, room = 2 * job->samples;
    const double tree_ns = 40 * (double)job->samples;
    const int workers = gj_plan_chunks(ctx, n_trees, 1, tree_ns).workers;
    const int64_t batch = GJ_MIN(GJ_MAX(BATCH_NODES / room, workers), n_trees);
    GJ_TRY(hire_growers(ctx, x, job, workers));
    GJ_TRY(allocate_nodes(ctx, &job->batch, batch * room));
    while (job->first_tree < n_trees) {
        GJ_TRY(gj_progress(ctx, "growing", job->first_tree, n_trees));
        const int64_t count = GJ_MIN(batch, n_trees - job->first_tree);
        const gj_plan plan = gj_plan_chunks(ctx, count, 1, tree_ns);
        GJ_TRY(gj_run(ctx, &plan, grow_trees, job));
        int64_t total = 0;
        for (int64_t t = 0; t < count; t++)
            total += job->sizes[job->first_tree + t];
        node_arrays packed;
        GJ_TRY(allocate_nodes(ctx, &packed, total));
        for (int64_t t = 0; t < count; t++, job->first_tree++) {
            trees[job->first_tree] = packed;
            copy_nodes(packed, nodes_from(job->batch, t * room), job->sizes[job->first_tree]);
            packed = nodes_from(packed, job->sizes[job->first_tree]);
        }
    }
    return GJ_OK;
}

static gj_status grow_forest(gj_context *ctx, const gj_matrix *x, const gj_population *all,
                             const gj_forest_options *options, gj_forest_nodes *out)
{
    const int64_t n_trees = options->n_trees;
    planting job = {.options = options,
                    .all = all,
                    .samples = GJ_MIN(options->max_samples, all->size),
                    .features = options->max_features ? options->max_features : x->cols};
    GJ_REQUIRE(ctx, job.samples <= 1 << 30, "a tree may have at most 2^30 rows");
    node_arrays *trees, whole;
    int64_t *roots;
    GJ_ALLOC(ctx, trees, n_trees);
    GJ_ALLOC(ctx, job.sizes, n_trees);
    GJ_ALLOC(ctx, roots, n_trees + 1);
    const gj_forest_nodes *kept = gj_forest_nodes_of(options->previous);
    for (; kept && job.first_tree < kept->n_trees; job.first_tree++) {
        const node_arrays all_kept = {(int64_t *)kept->tests, (double *)kept->thresholds,
                                      (int32_t *)kept->lefts, (int32_t *)kept->counts};
        trees[job.first_tree] = nodes_from(all_kept, kept->roots[job.first_tree]);
        job.sizes[job.first_tree] = kept->roots[job.first_tree + 1] - kept->roots[job.first_tree];
    }
    GJ_TRY(plant(ctx, x, &job, trees));
    roots[0] = 0;
    for (int64_t t = 0; t < n_trees; t++)
        roots[t + 1] = roots[t] + job.sizes[t];
    GJ_TRY(allocate_nodes(ctx, &whole, roots[n_trees]));
    for (int64_t t = 0; t < n_trees; t++)
        copy_nodes(nodes_from(whole, roots[t]), trees[t], job.sizes[t]);
    *out = (gj_forest_nodes){n_trees,          x->cols,     roots,        whole.tests,
                             whole.thresholds, whole.lefts, whole.counts, 0};
    return GJ_OK;
}

/* Below -0.5, and beyond Tukey's fence. With few columns that would flag a tenth of normal rows, so
 * it flags at most 3.5%, unless more lie beyond a far wider fence or beyond a gap. The gap, which
 * must be wider than all the scores above it are spread, finds outliers that are too many for
 * quartiles. */
static gj_status automatic_offset(gj_context *ctx, double *scores, int64_t count, double *offset)
{
    const double low = gj_quantile(scores, count, 0.25),
                 range = gj_quantile(scores, count, 0.75) - low;
    *offset = fmax(fmin(low - 1.5 * range, gj_quantile(scores, count, 0.035)), low - 4 * range);
    gj_keyed *order;
    GJ_ALLOC(ctx, order, count);
    for (int64_t i = 0; i < count; i++)
        order[i] = (gj_keyed){scores[i], i};
    gj_sort_keyed(order, count);
    for (int64_t i = 1; 3 * i < count; i++)
        if (order[i].key - order[i - 1].key > order[count - 1].key - order[i].key)
            *offset = fmax(*offset, (order[i].key + order[i - 1].key) / 2);
    *offset = fmin(*offset, -0.5);
    return GJ_OK;
}

static gj_status calibrate(gj_context *ctx, const gj_matrix *x, const gj_population *all,
                           const gj_forest_options *options, gj_forest *forest)
{
    const gj_mark mark = gj_here(ctx);
    const double share = options->contamination;
    const int64_t count =
        GJ_MIN(all->size, share > 0 ? GJ_MAX(x->rows, 1 << 20) : CALIBRATION_ROWS);
    double *scores;
    GJ_ALLOC(ctx, scores, count);
    if (count < all->size || all->sampler.weights) {
        int64_t *rows;
        gj_rng rng = gj_rng_stream(options->seed, 0);
        GJ_ALLOC(ctx, rows, count);
        draw_rows(all, &rng, false, count, rows);
        const int64_t step = gj_clamp((int64_t)(1e6 / gj_row_length(x)), 64, count);
        for (int64_t first = 0; first < count; first += step) {
            const gj_mark taking = gj_here(ctx);
            gj_matrix taken;
            GJ_TRY(gj_take_rows(ctx, x, rows + first, GJ_MIN(step, count - first), &taken));
            GJ_TRY(gj_release(ctx, taking, gj_forest_scores(ctx, forest, &taken, scores + first)));
        }
    } else {
        GJ_TRY(gj_forest_scores(ctx, forest, x, scores));
    }
    if (share > 0)
        forest->nodes.offset = gj_quantile(scores, count, share);
    else
        GJ_TRY(automatic_offset(ctx, scores, count, &forest->nodes.offset));
    return gj_release(ctx, mark, GJ_OK);
}

static gj_status fit(gj_context *ctx, const gj_matrix *x, const double *weights,
                     const gj_forest_options *options, gj_forest **out)
{
    GJ_REQUIRE(ctx, options && out, "the options or the output pointer are null");
    GJ_TRY(gj_check_shape(ctx, x));
    GJ_REQUIRE(ctx, options->n_trees >= 1 && options->n_trees <= INT32_MAX,
               "the trees, n_estimators=%" PRId64 ", must be from 1 to 2^31 - 1", options->n_trees);
    GJ_REQUIRE(ctx, options->max_samples >= 1, "max_samples=%" PRId64 " must be 1 or more",
               options->max_samples);
    GJ_REQUIRE(ctx, options->max_features >= 0 && options->max_features <= x->cols,
               "max_features=%" PRId64 " must be at most the %" PRId64 " columns",
               options->max_features, x->cols);
    GJ_TRY(gj_require_memory(
        ctx, 100 * (double)options->n_trees * (double)GJ_MIN(options->max_samples, 100),
        "A forest of so many trees", "lower n_estimators"));
    const gj_forest_nodes *kept = gj_forest_nodes_of(options->previous);
    GJ_REQUIRE(ctx, !kept || (kept->cols == x->cols && kept->n_trees <= options->n_trees),
               "the previous forest has other columns, or more trees than are asked for");
    GJ_TRY(gj_check_contamination(ctx, options->contamination));
    GJ_TRY(gj_check_present_values(ctx, x));
    gj_population all;
    gj_forest_nodes nodes;
    gj_forest *forest;
    GJ_TRY(gj_population_init(ctx, &all, weights, x->rows));
    GJ_TRY(grow_forest(ctx, x, &all, options, &nodes));
    const gj_mark mark = gj_here(ctx);
    GJ_TRY(gj_forest_build(ctx, &nodes, &forest));
    GJ_TRY(calibrate(ctx, x, &all, options, forest));
    gj_keep(ctx, mark, &forest->memory);
    *out = forest;
    return GJ_OK;
}

gj_forest_options gj_forest_defaults(void)
{
    return (gj_forest_options){.n_trees = 100, .max_samples = 256};
}

gj_status gj_forest_fit(gj_context *ctx, const gj_matrix *x, const double *weights,
                        const gj_forest_options *options, gj_forest **forest)
{
    return GJ_PUBLIC_CALL(ctx, fit(ctx, x, weights, options, forest));
}
