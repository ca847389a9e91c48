/* Laying a forest out, and walking it. */
#include "outlier/forest.h"

#include "base/parallel.h"
#include "base/sort.h"
#include "base/special.h"

enum {
    LANES = GJ_FOREST_LANES,
    MOST_DEPTH = 32,
    STACK_COLS = 1024,
    BLOCK_KEYS = 3072 /* leaves room in the first-level cache for a tree */
};

GJ_INLINE uint64_t key_of(double value)
{
    uint64_t bits;
    value += 0.0; /* -0 becomes 0 */
    memcpy(&bits, &value, sizeof bits);
    return bits ^ ((uint64_t)((int64_t)bits >> 63) | UINT64_C(1) << 63);
}

/* The mean depth of an unsuccessful search in a binary tree of `count` keys. */
static double expected_depth(int32_t count)
{
    const double euler = 0.57721566490153286061;
    return count <= 2 ? count - 1 : 2 * (gj_digamma(count + 1.0) + euler - 1);
}

/* Every column counts as tested unless they far outnumber the nodes. */
static gj_status list_tested(gj_context *ctx, gj_forest *forest, int64_t total)
{
    const gj_forest_nodes *nodes = &forest->nodes;
    GJ_ALLOC(ctx, forest->tested, GJ_MIN(total, nodes->cols));
    if (nodes->cols <= total / 8) {
        for (; forest->n_tested < nodes->cols; forest->n_tested++)
            forest->tested[forest->n_tested] = (int32_t)forest->n_tested;
        return GJ_OK;
    }
    const gj_mark mark = gj_here(ctx);
    gj_keyed *order;
    GJ_ALLOC(ctx, order, total);
    for (int64_t i = 0; i < total; i++)
        order[i] = (gj_keyed){(double)(GJ_MAX(nodes->tests[i], 0) / 2), i};
    gj_sort_keyed(order, total);
    for (int64_t i = 0; i < total; i++)
        if (!i || order[i].key != order[i - 1].key)
            forest->tested[forest->n_tested++] = (int32_t)order[i].key;
    return gj_release(ctx, mark, GJ_OK);
}

static gj_status copy_nodes(gj_context *ctx, const gj_forest_nodes *from, gj_forest_nodes *to)
{
    GJ_REQUIRE(ctx,
               from && from->roots && from->tests && from->thresholds && from->lefts &&
                   from->counts && from->n_trees >= 1 && from->roots[0] == 0 && from->cols >= 1 &&
                   from->cols <= INT32_MAX,
               "the forest lacks an array, or has no trees or no columns");
    for (int64_t t = 0; t < from->n_trees; t++)
        GJ_REQUIRE(ctx, from->roots[t] < from->roots[t + 1] && from->roots[t + 1] <= INT32_MAX,
                   "tree %" PRId64 " has no nodes, or the forest has over 2^31", t);
    const int64_t total = from->roots[from->n_trees];
    for (int64_t i = 0; i < total; i++)
        GJ_REQUIRE(ctx,
                   from->tests[i] >= -1 && from->tests[i] < 2 * from->cols &&
                       from->counts[i] >= 1 && isfinite(from->thresholds[i]),
                   "node %" PRId64 " has a column, a count or a threshold out of range", i);
    *to = *from;
    GJ_CLONE(ctx, to->roots, from->n_trees + 1);
    GJ_CLONE(ctx, to->tests, total);
    GJ_CLONE(ctx, to->thresholds, total);
    GJ_CLONE(ctx, to->lefts, total);
    GJ_CLONE(ctx, to->counts, total);
    return GJ_OK;
}

/* Children follow their parents, so one pass in order finds the depths, which `excess` holds until
 * its turn comes. */
static gj_status lay_out_tree(gj_context *ctx, gj_forest *forest, int64_t root, int64_t end,
                              const double *small_depths)
{
    const gj_forest_nodes *nodes = &forest->nodes;
    for (int64_t i = root; i < end; i++) {
        const int64_t test = nodes->tests[i], left = root + nodes->lefts[i];
        const double depth = forest->excess[i];
        const int32_t count = nodes->counts[i];
        forest->expected[i] = count <= 256 ? small_depths[count] : expected_depth(count);
        const double usual = forest->expected[root];
        forest->excess[i] = usual > 0 ? (depth + forest->expected[i] - usual) / usual : 0;
        forest->depth = GJ_MAX(forest->depth, (int64_t)depth);
        forest->keys[i] = test < 0 ? UINT64_MAX : key_of(nodes->thresholds[i]);
        forest->lefts[i] = (uint32_t)(test < 0 ? i : left);
        forest->slots[i] = 0;
        if (test < 0)
            continue;
        GJ_REQUIRE(ctx, left > i && left + 1 < end && depth < MOST_DEPTH,
                   "node %" PRId64 " has its children out of place, or lies too deep", i);
        const int64_t place = forest->n_tested == nodes->cols
                                  ? test / 2
                                  : gj_place_among(forest->tested, forest->n_tested, test / 2);
        forest->slots[i] = (uint32_t)((2 * place + test % 2) * LANES);
        forest->excess[left] = forest->excess[left + 1] = depth + 1;
    }
    return GJ_OK;
}

gj_status gj_forest_build(gj_context *ctx, const gj_forest_nodes *nodes, gj_forest **out)
{
    gj_forest *forest;
    GJ_ALLOC_ZEROS(ctx, forest, 1);
    GJ_TRY(copy_nodes(ctx, nodes, &forest->nodes));
    const int64_t total = nodes->roots[nodes->n_trees];
    GJ_TRY(list_tested(ctx, forest, total));
    GJ_REQUIRE(ctx, forest->n_tested <= INT32_MAX / LANES, "the trees test too many columns");
    GJ_ALLOC(ctx, forest->keys, total);
    GJ_ALLOC(ctx, forest->slots, total);
    GJ_ALLOC(ctx, forest->lefts, total);
    GJ_ALLOC(ctx, forest->expected, total);
    GJ_ALLOC_ZEROS(ctx, forest->excess, total);
    double small_depths[257];
    for (int32_t count = 1; count <= 256; count++)
        small_depths[count] = expected_depth(count);
    for (int64_t t = 0; t < nodes->n_trees; t++)
        GJ_TRY(lay_out_tree(ctx, forest, nodes->roots[t], nodes->roots[t + 1], small_depths));
    *out = forest;
    return GJ_OK;
}

static gj_status create(gj_context *ctx, const gj_forest_nodes *nodes, gj_forest **forest)
{
    GJ_REQUIRE(ctx, forest, "the output pointer is null");
    GJ_TRY(gj_forest_build(ctx, nodes, forest));
    gj_keep(ctx, NULL, &(*forest)->memory);
    return GJ_OK;
}

gj_status gj_forest_create(gj_context *ctx, const gj_forest_nodes *nodes, gj_forest **forest)
{
    return GJ_PUBLIC_CALL(ctx, create(ctx, nodes, forest));
}

const gj_forest_nodes *gj_forest_nodes_of(const gj_forest *forest)
{
    return forest ? &forest->nodes : NULL;
}

void gj_forest_destroy(gj_forest *forest)
{
    if (forest)
        gj_free_kept(forest->memory);
}

GJ_INLINE void set_keys(uint64_t *keys, int64_t place, int spacing, double value)
{
    keys[2 * place * spacing] = isnan(value) ? 0 : key_of(value);
    keys[(2 * place + 1) * spacing] = isnan(value) ? UINT64_MAX : key_of(value);
}

GJ_INLINE void load_row(const gj_forest *forest, const gj_matrix *x, int64_t i, int spacing,
                        uint64_t *keys)
{
    const gj_row row = gj_row_of(x, i);
    const int64_t n_tested = forest->n_tested;
    for (int64_t place = 0; place < n_tested; place++)
        set_keys(keys, place, spacing,
                 row.columns ? 0 : gj_value(row.values, x->type, forest->tested[place]));
    for (int64_t p = 0; row.columns && p < row.count; p++) {
        const int64_t place = gj_place_among(forest->tested, n_tested, row.columns[p]);
        if (forest->tested[place] == row.columns[p])
            set_keys(keys, place, spacing, gj_value(row.values, x->type, p));
    }
}

/* Takes each lane to its leaf. The lanes are rows, whose keys are interleaved, or trees. */
GJ_INLINE void descend(const gj_forest *forest, const uint64_t *keys, bool of_rows,
                       uint32_t at[LANES])
{
    const uint64_t *const limits = forest->keys;
    const uint32_t *const slots = forest->slots, *const lefts = forest->lefts;
    for (int64_t step = forest->depth; step > 0; step--) {
        _Pragma("GCC unroll 8") for (int lane = 0; lane < LANES; lane++)
        {
            const uint32_t node = at[lane];
            const uint64_t key = of_rows ? (keys + lane)[slots[node]] : keys[slots[node] / LANES];
            at[lane] = lefts[node] + (limits[node] < key);
        }
    }
}

static double score_of(const gj_forest *forest, double excess)
{
    return -0.5 * exp2(-excess / (double)forest->nodes.n_trees);
}

static double score_alone(const gj_forest *forest, const uint64_t *keys)
{
    const int64_t n_trees = forest->nodes.n_trees;
    double excess = 0;
    for (int64_t first = 0; first < n_trees; first += LANES) {
        uint32_t at[LANES];
        for (int lane = 0; lane < LANES; lane++)
            at[lane] = (uint32_t)forest->nodes.roots[GJ_MIN(first + lane, n_trees - 1)];
        descend(forest, keys, false, at);
        for (int lane = 0; lane < LANES; lane++)
            excess += first + lane < n_trees ? forest->excess[at[lane]] : 0;
    }
    return score_of(forest, excess);
}

typedef struct {
    const gj_forest *forest;
    const gj_matrix *x;
    int64_t block;
    uint64_t *keys;
    double *out;
} walk;

static __attribute__((noinline)) void score_block(const gj_forest *forest, const uint64_t *keys,
                                                  int64_t count, double *restrict excess)
{
    for (int64_t t = 0; t < forest->nodes.n_trees; t++)
        for (int64_t i = 0; i < count; i += LANES) {
            const uint64_t *group = keys + i * 2 * forest->n_tested;
            /* Hides how the address was made, or GCC makes it again at every step. */
            __asm__("" : "+r"(group));
            uint32_t at[LANES];
            for (int lane = 0; lane < LANES; lane++)
                at[lane] = (uint32_t)forest->nodes.roots[t];
            descend(forest, group, true, at);
            for (int lane = 0; lane < LANES; lane++)
                excess[i + lane] += forest->excess[at[lane]];
        }
}

static void score_rows(void *shared, gj_chunk chunk)
{
    const walk *job = shared;
    const gj_forest *forest = job->forest;
    const int64_t width = 2 * forest->n_tested;
    uint64_t *keys = job->keys + chunk.worker * job->block * width;
    for (int64_t first = chunk.begin; first < chunk.end; first += job->block) {
        const int64_t count = GJ_MIN(job->block, chunk.end - first);
        double excess[16 * LANES] = {0};
        for (int64_t i = 0; i < gj_round_up(count, LANES); i++)
            load_row(forest, job->x, first + GJ_MIN(i, count - 1), LANES,
                     keys + i / LANES * LANES * width + i % LANES);
        score_block(forest, keys, count, excess);
        for (int64_t i = 0; i < count; i++)
            job->out[first + i] = score_of(forest, excess[i]);
    }
}

static gj_status run_walk(gj_context *ctx, walk *job, void (*task)(void *, gj_chunk))
{
    const gj_forest *forest = job->forest;
    const double row_ns =
        0.3 * (double)(forest->nodes.n_trees * (forest->depth + 1)) + (double)forest->n_tested;
    const int64_t grain = gj_round_up(gj_plan_loop(ctx, job->x->rows, row_ns).grain, job->block);
    const gj_plan plan = gj_plan_chunks(ctx, job->x->rows, grain, row_ns);
    GJ_ALLOC(ctx, job->keys, plan.workers * job->block * 2 * forest->n_tested);
    return gj_run(ctx, &plan, task, job);
}

gj_status gj_forest_scores(gj_context *ctx, const gj_forest *forest, const gj_matrix *x,
                           double *scores)
{
    if (x->rows < LANES / 2 && forest->n_tested <= STACK_COLS) {
        uint64_t keys[2 * STACK_COLS];
        for (int64_t i = 0; i < x->rows; i++) {
            load_row(forest, x, i, 1, keys);
            scores[i] = score_alone(forest, keys);
        }
        return GJ_OK;
    }
    const gj_mark mark = gj_here(ctx);
    const int64_t block = LANES * gj_clamp(BLOCK_KEYS / (2 * LANES * forest->n_tested), 1, 16);
    walk job = {forest, x, block, NULL, scores};
    return gj_release(ctx, mark, run_walk(ctx, &job, score_rows));
}

static gj_status check_query(gj_context *ctx, const gj_forest *forest, const gj_matrix *x,
                             const double *out)
{
    GJ_REQUIRE(ctx, forest && out, "the forest or the output is null");
    GJ_TRY(gj_check_shape(ctx, x));
    GJ_REQUIRE(ctx, x->cols == forest->nodes.cols,
               "X has %" PRId64 " columns, but the forest has %" PRId64, x->cols,
               forest->nodes.cols);
    return gj_check_present_values(ctx, x);
}

static gj_status score(gj_context *ctx, const gj_forest *forest, const gj_matrix *x, double *scores)
{
    GJ_TRY(check_query(ctx, forest, x, scores));
    return gj_forest_scores(ctx, forest, x, scores);
}

gj_status gj_forest_score(gj_context *ctx, const gj_forest *forest, const gj_matrix *x,
                          double *scores)
{
    return GJ_PUBLIC_CALL(ctx, score(ctx, forest, x, scores));
}

static void explain_rows(void *shared, gj_chunk chunk)
{
    const walk *job = shared;
    const gj_forest *forest = job->forest;
    const gj_forest_nodes *nodes = &forest->nodes;
    uint64_t *keys = job->keys + chunk.worker * 2 * forest->n_tested;
    for (int64_t i = chunk.begin; i < chunk.end; i++) {
        double *gains = job->out + i * nodes->cols;
        GJ_ZERO(gains, nodes->cols);
        load_row(forest, job->x, i, 1, keys);
        for (int64_t t = 0; t < nodes->n_trees; t++)
            for (int64_t node = nodes->roots[t], child; nodes->tests[node] >= 0; node = child) {
                child =
                    forest->lefts[node] + (forest->keys[node] < keys[forest->slots[node] / LANES]);
                gains[nodes->tests[node] / 2] +=
                    forest->expected[node] - 1 - forest->expected[child];
            }
        for (int64_t j = 0; j < nodes->cols; j++)
            gains[j] /= (double)nodes->n_trees;
    }
}

static gj_status explain(gj_context *ctx, const gj_forest *forest, const gj_matrix *x,
                         double *gains)
{
    GJ_TRY(check_query(ctx, forest, x, gains));
    return run_walk(ctx, &(walk){forest, x, 1, NULL, gains}, explain_rows);
}

gj_status gj_forest_explain(gj_context *ctx, const gj_forest *forest, const gj_matrix *x,
                            double *gains)
{
    return GJ_PUBLIC_CALL(ctx, explain(ctx, forest, x, gains));
}
