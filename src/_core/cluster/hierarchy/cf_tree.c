#include "cluster/hierarchy/cf_tree.h"

#include "simd/exact.h"

gj_status gj_cf_init(gj_context *ctx, gj_cf_tree *tree, int64_t cols,
                     const gj_birch_options *options)
{
    const int64_t branching = options->branching_factor;
    *tree = (gj_cf_tree){ctx,
                         gj_hierarchy_kernels_for(ctx),
                         cols,
                         branching,
                         gj_round_up(branching + 1, 8),
                         options->refine,
                         options->threshold * options->threshold,
                         .root = NULL};
    GJ_ALLOC(ctx, tree->pool, (2 * branching + 2) * (cols + 2));
    GJ_ALLOC(ctx, tree->pooled_children, 2 * branching + 1);
    return GJ_OK;
}

static void clear_from(const gj_cf_tree *tree, gj_cf_node *node, int64_t first, int64_t end)
{
    node->count = first;
    for (int64_t j = 0; j < tree->cols; j++)
        for (int64_t entry = first; entry < end; entry++)
            node->features[(GJ_CF_MEAN + j) * tree->stride + entry] = INFINITY;
}

gj_status gj_cf_new_node(gj_cf_tree *tree, bool leaf, gj_cf_node **node)
{
    if (tree->free) {
        tree->free = (*node = tree->free)->next_free;
    } else {
        const size_t feature_bytes = (size_t)(tree->stride * (tree->cols + 2)) * sizeof(double);
        char *block;
        GJ_ALLOC(
            tree->ctx, block,
            (int64_t)(feature_bytes + sizeof(gj_cf_node) + (size_t)tree->stride * sizeof *node));
        *node = (gj_cf_node *)(block + feature_bytes);
        **node = (gj_cf_node){.children = (gj_cf_node **)(*node + 1), .features = (double *)block};
    }
    (*node)->leaf = leaf;
    clear_from(tree, *node, 0, tree->stride);
    tree->n_nodes++;
    return GJ_OK;
}

void gj_cf_free_node(gj_cf_tree *tree, gj_cf_node *node)
{
    node->next_free = tree->free;
    tree->free = node;
    tree->n_nodes--;
}

static void write_entry(const gj_cf_tree *tree, gj_cf_node *node, int64_t entry,
                        const double *feature, gj_cf_node *child)
{
    for (int64_t j = 0; j < tree->cols + 2; j++)
        node->features[j * tree->stride + entry] = feature[j];
    node->children[entry] = child;
}

void gj_cf_append(const gj_cf_tree *tree, gj_cf_node *node, const double *feature,
                  gj_cf_node *child)
{
    write_entry(tree, node, node->count++, feature, child);
}

void gj_cf_read(const gj_cf_tree *tree, const gj_cf_node *node, int64_t entry, double *feature)
{
    for (int64_t j = 0; j < tree->cols + 2; j++)
        feature[j] = node->features[j * tree->stride + entry];
}

double gj_cf_merged_radius(const gj_cf_tree *tree, const gj_cf_node *node, int64_t entry,
                           const double *feature, double squared)
{
    const double weight = node->features[entry], inverse = 1 / (weight + feature[GJ_CF_WEIGHT]);
    return (node->features[tree->stride + entry] + feature[GJ_CF_DEVIATION] +
            weight * inverse * feature[GJ_CF_WEIGHT] * squared) *
           inverse;
}

GJ_INLINE void absorb(const gj_cf_tree *tree, gj_cf_node *node, int64_t entry,
                      const double *restrict feature, double squared)
{
    const int64_t stride = tree->stride, cols = tree->cols;
    double *restrict own = node->features + entry;
    const double share = feature[GJ_CF_WEIGHT] / (own[0] + feature[GJ_CF_WEIGHT]);
    own[stride] += feature[GJ_CF_DEVIATION] + own[0] * share * squared;
    own[0] += feature[GJ_CF_WEIGHT];
    for (int64_t j = GJ_CF_MEAN; j < GJ_CF_MEAN + cols; j++)
        own[j * stride] += share * (feature[j] - own[j * stride]);
}

GJ_INLINE int64_t nearest_entry(const gj_cf_tree *tree, const gj_cf_node *node,
                                const double *feature, double *squared)
{
    return tree->kernels->nearest_column(node->features + GJ_CF_MEAN * tree->stride, tree->stride,
                                         node->count, feature + GJ_CF_MEAN, tree->cols, squared);
}

int64_t gj_cf_nearest_sibling(const gj_cf_tree *tree, gj_cf_node *node, int64_t entry,
                              double *feature, double *squared)
{
    double *first = &node->features[GJ_CF_MEAN * tree->stride + entry];
    gj_cf_read(tree, node, entry, feature);
    *first = INFINITY;
    const int64_t nearest = nearest_entry(tree, node, feature, squared);
    *first = feature[GJ_CF_MEAN];
    return nearest;
}

static double *pooled(const gj_cf_tree *tree, int64_t i)
{
    return tree->pool + i * (tree->cols + 2);
}

static double squared_gap(const gj_cf_tree *tree, const double *a, const double *b)
{
    return gj_exact_kernels_for(tree->ctx)->between(a + GJ_CF_MEAN, b + GJ_CF_MEAN, tree->cols);
}

/* Sets an entry to the sum of a child's. */
static void summarize(const gj_cf_tree *tree, gj_cf_node *node, int64_t entry, gj_cf_node *child)
{
    double *part = pooled(tree, 0), *sum = pooled(tree, 1);
    gj_cf_read(tree, child, 0, part);
    write_entry(tree, node, entry, part, child);
    for (int64_t i = 1; i < child->count; i++) {
        gj_cf_read(tree, child, i, part);
        gj_cf_read(tree, node, entry, sum);
        absorb(tree, node, entry, part, squared_gap(tree, part, sum));
    }
}

/* Empties a node into the pool, after the `count` entries there. */
static int64_t pour(const gj_cf_tree *tree, gj_cf_node *node, int64_t count)
{
    for (int64_t i = 0; i < node->count; i++, count++) {
        gj_cf_read(tree, node, i, pooled(tree, count));
        tree->pooled_children[count] = node->children[i];
    }
    clear_from(tree, node, 0, node->count);
    return count;
}

/* The two farthest entries seed the nodes, and each other goes to the nearer that has room. */
static void deal(const gj_cf_tree *tree, int64_t count, gj_cf_node *first, gj_cf_node *second)
{
    int64_t seeds[] = {0, 1};
    double widest = -1;
    for (int64_t i = 0; i < count; i++)
        for (int64_t j = i + 1; j < count; j++) {
            const double squared = squared_gap(tree, pooled(tree, i), pooled(tree, j));
            if (squared > widest)
                widest = squared, seeds[0] = i, seeds[1] = j;
        }
    for (int64_t i = 0; i < count; i++) {
        const double *feature = pooled(tree, i);
        bool to_first = squared_gap(tree, feature, pooled(tree, seeds[0])) <
                        squared_gap(tree, feature, pooled(tree, seeds[1]));
        if (i == seeds[0] || i == seeds[1])
            to_first = i == seeds[0];
        else if ((to_first ? first : second)->count + (i < seeds[!to_first]) == tree->branching)
            to_first = !to_first;
        gj_cf_append(tree, to_first ? first : second, feature, tree->pooled_children[i]);
    }
}

static gj_status split_child(gj_cf_tree *tree, gj_cf_node *node, int64_t entry, gj_cf_node *child)
{
    gj_cf_node *sibling;
    GJ_TRY(gj_cf_new_node(tree, child->leaf, &sibling));
    deal(tree, pour(tree, child, 0), child, sibling);
    summarize(tree, node, entry, child);
    summarize(tree, node, node->count++, sibling);
    return GJ_OK;
}

/* Joins the node's two closest children, unless they are the two just split, and deals their
 * entries out again if one node cannot hold them. */
static void merge_closest(gj_cf_tree *tree, gj_cf_node *node, int64_t split_entry)
{
    int64_t a = 0, b = 0;
    double least = INFINITY, squared;
    for (int64_t entry = 0; entry < node->count; entry++) {
        const int64_t other = gj_cf_nearest_sibling(tree, node, entry, pooled(tree, 0), &squared);
        if (squared < least)
            least = squared, a = GJ_MIN(entry, other), b = GJ_MAX(entry, other);
    }
    if (a == b || (a == split_entry && b == node->count - 1))
        return;
    gj_cf_node *first = node->children[a], *second = node->children[b];
    const int64_t count = pour(tree, second, pour(tree, first, 0)), last = node->count - 1;
    if (count > tree->branching) {
        deal(tree, count, first, second);
        summarize(tree, node, b, second);
    } else {
        for (int64_t i = 0; i < count; i++)
            gj_cf_append(tree, first, pooled(tree, i), tree->pooled_children[i]);
        gj_cf_free_node(tree, second);
        gj_cf_read(tree, node, last, pooled(tree, 0));
        write_entry(tree, node, b, pooled(tree, 0), node->children[last]);
        clear_from(tree, node, last, last + 1);
    }
    summarize(tree, node, a, first);
}

bool gj_cf_absorbs(const gj_cf_tree *tree, const double *feature)
{
    double squared;
    for (const gj_cf_node *node = tree->root; node->count;) {
        const int64_t entry = nearest_entry(tree, node, feature, &squared);
        if (node->leaf)
            return gj_cf_merged_radius(tree, node, entry, feature, squared) <=
                   tree->squared_threshold;
        node = node->children[entry];
    }
    return false;
}

/* May leave the node with one entry too many. */
static gj_status insert_below(gj_cf_tree *tree, gj_cf_node *node, const double *feature, int depth)
{
    double squared;
    const int64_t entry = nearest_entry(tree, node, feature, &squared);
    if (node->leaf && !(node->count && gj_cf_merged_radius(tree, node, entry, feature, squared) <=
                                           tree->squared_threshold)) {
        gj_cf_append(tree, node, feature, NULL);
        tree->n_subclusters++;
        return GJ_OK;
    }
    absorb(tree, node, entry, feature, squared);
    if (node->leaf)
        return GJ_OK;
    GJ_REQUIRE(tree->ctx, depth < 1000,
               "the tree is over 1000 levels deep; raise branching_factor or shuffle the rows");
    gj_cf_node *child = node->children[entry];
    GJ_TRY(insert_below(tree, child, feature, depth + 1));
    if (child->count <= tree->branching)
        return GJ_OK;
    GJ_TRY(split_child(tree, node, entry, child));
    if (tree->refine && node->count <= tree->branching)
        merge_closest(tree, node, entry);
    return GJ_OK;
}

gj_status gj_cf_insert(gj_cf_tree *tree, const double *feature)
{
    gj_cf_node *root = tree->root;
    GJ_TRY(insert_below(tree, root, feature, 0));
    if (root->count <= tree->branching)
        return GJ_OK;
    GJ_TRY(gj_cf_new_node(tree, false, &tree->root));
    tree->root->count = 1;
    return split_child(tree, tree->root, 0, root);
}
