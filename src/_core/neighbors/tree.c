#include "neighbors/tree.h"

#include "base/sort.h"

enum {
    BLOCK = 128,
    /* Below this, splits are at the median, so that no data can make the tree deeper. */
    FREE_DEPTH = GJ_TREE_DEPTH - 32
};

typedef struct {
    gj_tree *tree;
    double *keys;
    int64_t first, alone; /* nodes of up to `alone` positions are built by one thread */
    atomic_int n_nodes;
} builder;

static int64_t least_leaf(const gj_tree *tree)
{
    return tree->leaf_size / 4;
}

gj_status gj_tree_init(gj_context *ctx, gj_tree *tree, int64_t count, int64_t cols,
                       int64_t leaf_size)
{
    *tree = (gj_tree){.count = count, .cols = cols, .leaf_size = leaf_size};
    const int64_t most = 2 * (count / least_leaf(tree)) + 1;
    GJ_ALLOC(ctx, tree->items, count);
    GJ_ALLOC(ctx, tree->nodes, most);
    GJ_ALLOC(ctx, tree->boxes, 2 * most * cols);
    return GJ_OK;
}

gj_status gj_tree_alloc_coords(gj_context *ctx, gj_tree *tree)
{
    GJ_ALLOC(ctx, tree->coords, (tree->count + GJ_TREE_PADDING) * tree->cols);
    GJ_ZERO(tree->coords + tree->count * tree->cols, GJ_TREE_PADDING * tree->cols);
    return GJ_OK;
}

/* The mean of the column that varies most among every `step`-th row. False if none varies. */
GJ_INLINE bool choose_split(const gj_tree *tree, int64_t cols, gj_node *node, int64_t step)
{
    const double *first = tree->coords + node->begin * cols;
    double sums[GJ_TREE_COLS], squares[GJ_TREE_COLS], taken = 0, widest = 0;
    GJ_ZERO(sums, cols);
    GJ_ZERO(squares, cols);
    for (int64_t i = 0; i < node->end - node->begin; i += step, taken++)
        for (int64_t j = 0; j < cols; j++) {
            const double gap = first[i * cols + j] - first[j];
            sums[j] += gap;
            squares[j] += gap * gap;
        }
    int64_t column = 0;
    for (int64_t j = 0; j < cols; j++) {
        const double spread = squares[j] * taken - sums[j] * sums[j];
        column = spread > widest ? j : column;
        widest = GJ_MAX(widest, spread);
    }
    node->column = (int16_t)column;
    node->split = first[column] + sums[column] / taken;
    return widest > 0;
}

GJ_INLINE void swap_rows(const gj_tree *tree, int64_t cols, int64_t a, int64_t b)
{
    double *restrict left = tree->coords + a * cols, *restrict right = tree->coords + b * cols;
    const int32_t item = tree->items[a];
    tree->items[a] = tree->items[b];
    tree->items[b] = item;
    for (int64_t j = 0; j < cols; j++) {
        const double value = left[j];
        left[j] = right[j];
        right[j] = value;
    }
}

/* Moves the rows below `bound` to the front, and returns where they end. Misplaced rows are listed
 * without branches and then swapped (Edelkamp and Weiss, 2016). */
GJ_INLINE int64_t partition(const gj_tree *tree, int64_t cols, int64_t begin, int64_t end,
                            int64_t column, double bound)
{
    const double *keys = tree->coords + column;
    int32_t high[BLOCK], low[BLOCK];
    int n_high = 0, n_low = 0, next_high = 0, next_low = 0;
    while (begin < end) {
        if (next_high == n_high) {
            const int64_t stop = begin + GJ_MIN(BLOCK, (end - begin + 1) / 2);
            for (next_high = n_high = 0; begin < stop; begin++) {
                high[n_high] = (int32_t)begin;
                n_high += !(keys[begin * cols] < bound);
            }
        }
        if (next_low == n_low) {
            const int64_t stop = end - GJ_MIN(BLOCK, end - begin);
            for (next_low = n_low = 0; end > stop; end--) {
                low[n_low] = (int32_t)end - 1;
                n_low += keys[(end - 1) * cols] < bound;
            }
        }
        for (int pairs = GJ_MIN(n_high - next_high, n_low - next_low); pairs > 0; pairs--)
            swap_rows(tree, cols, high[next_high++], low[next_low++]);
    }
    /* One list may have rows left, which change places with those next to the boundary. */
    while (n_high > next_high)
        if (high[--n_high] != --begin)
            swap_rows(tree, cols, high[n_high], begin);
    for (; n_low > next_low; begin++)
        if (low[--n_low] != begin)
            swap_rows(tree, cols, low[n_low], begin);
    return begin;
}

static void split_at(const builder *job, gj_node *node, int64_t middle)
{
    const gj_tree *tree = job->tree;
    for (int64_t i = node->begin; i < node->end; i++)
        job->keys[i] = tree->coords[i * tree->cols + node->column];
    node->split = gj_select(job->keys + node->begin, node->end - node->begin, middle - node->begin);
    int64_t from = node->begin;
    for (int pass = 0; pass < 2 && from < middle; pass++)
        from = partition(tree, tree->cols, from, node->end, node->column,
                         pass ? nextafter(node->split, INFINITY) : node->split);
}

GJ_INLINE int64_t place_rows(const builder *job, int64_t cols, gj_node *node)
{
    const gj_tree *tree = job->tree;
    const int64_t count = node->end - node->begin, least = least_leaf(tree);
    const int64_t step = count < 512 ? count / 24 + 1 : count / 96;
    int64_t middle = node->begin + count / 2;
    if (!cols || (!choose_split(tree, cols, node, step) && !choose_split(tree, cols, node, 1)))
        return middle;
    if (node->depth < FREE_DEPTH) {
        const int64_t found =
            partition(tree, cols, node->begin, node->end, node->column, node->split);
        middle = gj_clamp(found, node->begin + least, node->end - least);
        if (middle == found)
            return middle;
    }
    split_at(job, node, middle);
    return middle;
}

static void split(builder *job, gj_node *node)
{
    const int64_t cols = job->tree->cols;
    const int32_t middle = (int32_t)(cols == 2   ? place_rows(job, 2, node)
                                     : cols == 3 ? place_rows(job, 3, node)
                                                 : place_rows(job, cols, node));
    node->children = atomic_fetch_add_explicit(&job->n_nodes, 2, memory_order_relaxed);
    gj_node *children = &job->tree->nodes[node->children];
    children[0] = (gj_node){node->begin, middle, .depth = (int16_t)(node->depth + 1)};
    children[1] = (gj_node){middle, node->end, .depth = (int16_t)(node->depth + 1)};
}

GJ_INLINE void enclose(double *restrict box, int64_t cols, const double *restrict rows,
                       int64_t count)
{
    GJ_COPY(box, rows, cols);
    GJ_COPY(box + cols, rows, cols);
    for (const double *row = rows + cols; row < rows + count * cols; row += cols)
        for (int64_t j = 0; j < cols; j++) {
            box[j] = GJ_MIN(box[j], row[j]);
            box[cols + j] = GJ_MAX(box[cols + j], row[j]);
        }
}

/* Two neighbouring boxes are four corners. */
static void set_box(const gj_tree *tree, int32_t number)
{
    const gj_node *node = &tree->nodes[number];
    const double *rows =
        node->children ? gj_box(tree, node->children) : tree->coords + node->begin * tree->cols;
    const int64_t count = node->children ? 4 : node->end - node->begin;
    if (tree->cols == 2)
        enclose(gj_box(tree, number), 2, rows, count);
    else
        enclose(gj_box(tree, number), tree->cols, rows, count);
}

static void build_below(builder *job, int32_t number)
{
    gj_node *node = &job->tree->nodes[number];
    if (node->end - node->begin > job->tree->leaf_size) {
        split(job, node);
        build_below(job, node->children);
        build_below(job, node->children + 1);
    }
    set_box(job->tree, number);
}

static void split_large(void *shared, gj_chunk chunk)
{
    builder *job = shared;
    gj_node *node = &job->tree->nodes[job->first + chunk.index];
    if (node->end - node->begin > job->alone)
        split(job, node);
}

static void build_small(void *shared, gj_chunk chunk)
{
    builder *job = shared;
    if (!job->tree->nodes[chunk.index].children)
        build_below(job, (int32_t)chunk.index);
}

gj_status gj_tree_build(gj_context *ctx, gj_tree *tree)
{
    gj_mark mark = gj_here(ctx);
    const double level_ns = (double)tree->count * (1 + 0.3 * (double)tree->cols);
    builder job = {tree, NULL, 0, gj_clamp(tree->count / 16, 512, 1 << 15), 1};
    GJ_ALLOC(ctx, job.keys, tree->cols ? tree->count : 0);
    tree->nodes[0] = (gj_node){.end = (int32_t)tree->count};
    for (int64_t end; job.first < (end = job.n_nodes); job.first = end) {
        gj_plan plan =
            gj_plan_chunks(ctx, end - job.first, 1, level_ns / (double)(end - job.first));
        GJ_TRY(gj_run(ctx, &plan, split_large, &job));
    }
    const int32_t top = job.n_nodes;
    gj_plan plan = gj_plan_chunks(ctx, top, 1, 10 * level_ns / top);
    GJ_TRY(gj_run(ctx, &plan, build_small, &job));
    for (int32_t number = top - 1; number >= 0; number--)
        set_box(tree, number);
    tree->n_nodes = job.n_nodes;
    return gj_release(ctx, mark, GJ_OK);
}

void gj_tree_least(const gj_tree *tree, const uint32_t *values, uint32_t *least)
{
    for (int32_t number = tree->n_nodes - 1; number >= 0; number--) {
        const gj_node *node = &tree->nodes[number];
        const uint32_t *from = node->children ? least + node->children : values + node->begin;
        uint32_t lowest = UINT32_MAX;
        for (int i = 0, count = node->children ? 2 : node->end - node->begin; i < count; i++)
            lowest = GJ_MIN(lowest, from[i]);
        least[number] = lowest;
    }
}
