/* BIRCH's phases around its tree: reading rows, condensing, outliers, and the flat form. */
#include "base/sort.h"
#include "cluster/hierarchy/cf_tree.h"
#include "distance/dataset.h"

typedef struct {
    gj_cf_tree tree;
    const gj_birch_options *options;
    double threshold;
    double *outliers, *leaves, *radii; /* the last two are for rebuilding */
    int64_t n_outliers, outlier_room, n_leaves, n_radii;
} birch;

typedef struct {
    gj_birch_tree tree;
    gj_keeper memory;
} kept_tree;

/* Frees a subtree, and lists its subclusters and the radius that each would have with its nearest.
 */
static void take_apart(birch *b, gj_cf_node *node)
{
    gj_cf_tree *tree = &b->tree;
    for (int64_t entry = 0; entry < node->count; entry++) {
        if (!node->leaf) {
            take_apart(b, node->children[entry]);
            continue;
        }
        double *feature = b->leaves + b->n_leaves++ * (tree->cols + 2), squared;
        const int64_t nearest = gj_cf_nearest_sibling(tree, node, entry, feature, &squared);
        if (node->count > 1)
            b->radii[b->n_radii++] = gj_cf_merged_radius(tree, node, nearest, feature, squared);
    }
    gj_cf_free_node(tree, node);
}

static gj_status absorb_outliers(birch *b)
{
    const int64_t width = b->tree.cols + 2;
    int64_t left = 0;
    for (const double *feature = b->outliers; feature < b->outliers + b->n_outliers * width;
         feature += width)
        if (gj_cf_absorbs(&b->tree, feature))
            GJ_TRY(gj_cf_insert(&b->tree, feature));
        else
            memmove(b->outliers + left++ * width, feature, (size_t)width * sizeof *feature);
    b->n_outliers = left;
    return GJ_OK;
}

/* The new threshold would let a third of the subclusters merge with their nearest. */
static gj_status rebuild(birch *b)
{
    gj_cf_tree *tree = &b->tree;
    const int64_t width = tree->cols + 2;
    b->n_leaves = b->n_radii = tree->n_subclusters = 0;
    take_apart(b, tree->root);
    const double suggested = b->n_radii ? sqrt(gj_select(b->radii, b->n_radii, b->n_radii / 3)) : 0;
    b->threshold = fmax(fmax(suggested, 1.02 * b->threshold), 1e-150);
    tree->squared_threshold = b->threshold * b->threshold;
    double light = 0;
    for (int64_t i = 0; i < b->n_leaves; i++)
        light += b->leaves[i * width] * b->options->outlier_fraction / (double)b->n_leaves;
    GJ_TRY(gj_cf_new_node(tree, true, &tree->root));
    for (const double *feature = b->leaves; feature < b->leaves + b->n_leaves * width;
         feature += width)
        if (feature[GJ_CF_WEIGHT] < light && b->n_outliers < b->outlier_room)
            GJ_COPY(b->outliers + b->n_outliers++ * width, feature, width);
        else
            GJ_TRY(gj_cf_insert(tree, feature));
    GJ_TRY(absorb_outliers(b));
    return gj_poll(tree->ctx);
}

static gj_status condense(birch *b)
{
    const int64_t most = b->options->max_subclusters;
    if (!b->leaves) {
        GJ_ALLOC(b->tree.ctx, b->leaves, b->tree.n_subclusters * (b->tree.cols + 2));
        GJ_ALLOC(b->tree.ctx, b->radii, b->tree.n_subclusters);
    }
    /* Some room is left, so that the next rebuild is not at once. */
    while (b->tree.n_subclusters > most - most / 10)
        GJ_TRY(rebuild(b));
    return GJ_OK;
}

static gj_status unflatten(birch *b, const gj_birch_tree *flat)
{
    gj_cf_tree *tree = &b->tree;
    gj_context *ctx = tree->ctx;
    const int64_t width = tree->cols + 2, inner = flat->n_entries - flat->n_subclusters;
    GJ_REQUIRE(ctx,
               flat->cols == tree->cols && flat->node_sizes && flat->entries &&
                   flat->n_subclusters >= 0 && inner >= 0 && flat->n_nodes == inner + 1 &&
                   flat->threshold >= 0,
               "the tree is malformed, or has other columns than X");
    gj_cf_node **nodes;
    GJ_ALLOC(ctx, nodes, flat->n_nodes);
    for (int64_t i = 0; i < flat->n_nodes; i++)
        GJ_TRY(gj_cf_new_node(tree, true, &nodes[i]));
    int64_t entry = 0;
    for (int64_t i = 0; i < flat->n_nodes; i++) {
        const int64_t size = flat->node_sizes[i];
        GJ_REQUIRE(ctx, size <= tree->branching,
                   "branching_factor is below that of the fitted tree");
        nodes[i]->leaf = entry >= inner;
        GJ_REQUIRE(ctx,
                   size >= (flat->n_entries > 0) && entry >= i &&
                       entry + size <= (nodes[i]->leaf ? flat->n_entries : inner),
                   "the tree is malformed");
        for (; nodes[i]->count < size; entry++)
            gj_cf_append(tree, nodes[i], flat->entries + entry * width,
                         nodes[i]->leaf ? NULL : nodes[entry + 1]);
    }
    GJ_REQUIRE(ctx, entry == flat->n_entries, "the tree is malformed");
    tree->root = nodes[0];
    tree->n_subclusters = flat->n_subclusters;
    b->threshold = fmax(b->threshold, flat->threshold);
    tree->squared_threshold = b->threshold * b->threshold;
    GJ_COPY(b->outliers, flat->entries + entry * width, (b->n_outliers = flat->n_outliers) * width);
    return GJ_OK;
}

static gj_status flatten(const birch *b, gj_birch_tree **out)
{
    const gj_cf_tree *tree = &b->tree;
    gj_context *ctx = tree->ctx;
    const int64_t width = tree->cols + 2, n_entries = tree->n_nodes - 1 + tree->n_subclusters;
    const gj_cf_node **queue;
    GJ_ALLOC(ctx, queue, tree->n_nodes);
    gj_mark mark = gj_here(ctx);
    kept_tree *kept;
    int64_t *sizes;
    double *entries;
    GJ_ALLOC(ctx, kept, 1);
    GJ_ALLOC(ctx, sizes, tree->n_nodes);
    GJ_ALLOC(ctx, entries, (n_entries + b->n_outliers) * width);
    kept->tree = (gj_birch_tree){tree->cols,    tree->n_nodes, n_entries, tree->n_subclusters,
                                 b->n_outliers, b->threshold,  sizes,     entries};
    queue[0] = tree->root;
    for (int64_t i = 0, queued = 1; i < queued; i++)
        for (int64_t entry = 0; entry < (sizes[i] = queue[i]->count); entry++, entries += width) {
            gj_cf_read(tree, queue[i], entry, entries);
            if (!queue[i]->leaf)
                queue[queued++] = queue[i]->children[entry];
        }
    GJ_COPY(entries, b->outliers, b->n_outliers * width);
    gj_keep(ctx, mark, &kept->memory);
    *out = &kept->tree;
    return GJ_OK;
}

static gj_status open_tree(gj_context *ctx, birch *b, const gj_birch_tree *before, int64_t cols,
                           const gj_birch_options *options)
{
    GJ_REQUIRE(ctx,
               options && options->threshold >= 0 && options->branching_factor >= 2 &&
                   options->branching_factor <= 1 << 20 && options->max_subclusters >= 0 &&
                   options->max_subclusters <= INT32_MAX && options->outlier_fraction >= 0 &&
                   options->outlier_fraction < 1 && (!before || before->n_outliers >= 0),
               "the options are null or out of range");
    *b = (birch){.options = options,
                 .threshold = options->threshold,
                 .outlier_room = options->outlier_fraction > 0 ? options->max_subclusters : 0};
    GJ_TRY(gj_cf_init(ctx, &b->tree, cols, options));
    GJ_ALLOC(ctx, b->outliers,
             GJ_MAX(b->outlier_room, before ? before->n_outliers : 0) * (cols + 2));
    return before ? unflatten(b, before) : gj_cf_new_node(&b->tree, true, &b->tree.root);
}

GJ_INLINE gj_status add_feature(birch *b, const double *feature)
{
    const int64_t most = b->options->max_subclusters;
    if (feature[GJ_CF_WEIGHT] >= DBL_MIN)
        GJ_TRY(gj_cf_insert(&b->tree, feature));
    return most && b->tree.n_subclusters > most ? condense(b) : GJ_OK;
}

static gj_status insert(gj_context *ctx, const gj_birch_tree *before, const gj_matrix *x,
                        const double *weights, const gj_birch_options *options,
                        gj_birch_tree **after)
{
    GJ_REQUIRE(ctx, after, "the output pointer is null");
    double lightest, heaviest, *feature;
    birch b;
    GJ_TRY(gj_check_shape(ctx, x));
    GJ_TRY(before ? gj_check_values(ctx, x, "X", NULL)
                  : gj_dataset_survey(ctx, &(gj_dataset){{*x, NULL}, .total_weight = 1}));
    GJ_TRY(gj_check_weights(ctx, weights, x->rows, &lightest, &heaviest));
    GJ_REQUIRE(ctx, heaviest > 0 || before, "sample_weight is zero for every row");
    GJ_REQUIRE(ctx, heaviest <= 1e15, "sample_weight must not exceed 1e15");
    GJ_ALLOC(ctx, feature, x->cols + 2);
    GJ_TRY(open_tree(ctx, &b, before, x->cols, options));
    const int64_t between_polls = 1 + (1 << 20) / (x->cols * options->branching_factor);
    for (int64_t row = 0, next_poll = 0; row < x->rows; row++) {
        feature[GJ_CF_WEIGHT] = weights ? weights[row] : 1;
        feature[GJ_CF_DEVIATION] = 0;
        gj_expand_row(x, row, 1, feature + GJ_CF_MEAN);
        GJ_TRY(add_feature(&b, feature));
        if (row == next_poll) {
            GJ_TRY(gj_progress(ctx, "inserting", row, x->rows));
            next_poll += between_polls;
        }
    }
    GJ_TRY(absorb_outliers(&b));
    return flatten(&b, after);
}

gj_status gj_birch_insert(gj_context *ctx, const gj_birch_tree *before, const gj_matrix *x,
                          const double *weights, const gj_birch_options *options,
                          gj_birch_tree **after)
{
    return GJ_PUBLIC_CALL(ctx, insert(ctx, before, x, weights, options, after));
}

static gj_status merge(gj_context *ctx, const gj_birch_tree *first, const gj_birch_tree *second,
                       const gj_birch_options *options, gj_birch_tree **after)
{
    GJ_REQUIRE(ctx, first && second && after, "an argument is null");
    GJ_REQUIRE(ctx,
               first->cols >= 1 && first->cols <= INT32_MAX - 2 && second->cols == first->cols &&
                   second->entries && second->n_subclusters >= 0 &&
                   second->n_subclusters <= second->n_entries && second->n_outliers >= 0 &&
                   second->threshold >= 0,
               "a tree is malformed, or their columns differ");
    gj_birch_tree widened = *first;
    widened.threshold = fmax(first->threshold, second->threshold);
    birch b;
    GJ_TRY(open_tree(ctx, &b, &widened, first->cols, options));
    const int64_t width = first->cols + 2, end = second->n_entries + second->n_outliers;
    for (int64_t entry = second->n_entries - second->n_subclusters; entry < end; entry++) {
        const double *feature = second->entries + entry * width;
        if (entry >= second->n_entries && b.n_outliers < b.outlier_room)
            GJ_COPY(b.outliers + b.n_outliers++ * width, feature, width);
        else
            GJ_TRY(add_feature(&b, feature));
        GJ_TRY(gj_poll(ctx));
    }
    GJ_TRY(absorb_outliers(&b));
    return flatten(&b, after);
}

gj_status gj_birch_merge(gj_context *ctx, const gj_birch_tree *first, const gj_birch_tree *second,
                         const gj_birch_options *options, gj_birch_tree **after)
{
    return GJ_PUBLIC_CALL(ctx, merge(ctx, first, second, options, after));
}

void gj_birch_destroy(gj_birch_tree *tree)
{
    if (tree)
        gj_free_kept(((kept_tree *)tree)->memory);
}
