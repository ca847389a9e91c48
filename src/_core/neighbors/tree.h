/* The KD-tree (Friedman, Bentley and Finkel, 1977), with tight boxes. */
#ifndef GJ_NEIGHBORS_TREE_H
#define GJ_NEIGHBORS_TREE_H

#include "base/parallel.h"

enum {
    GJ_TREE_COLS = 64, /* at most */
    GJ_TREE_DEPTH = 72,
    GJ_TREE_PADDING = 8 /* rows of zeros after the coordinates, for kernels to run on into */
};

/* Children come after their parent, the second straight after the first. Their numbers depend on
 * how threads ran; the shape of the tree does not. */
typedef struct {
    int32_t begin, end;
    int32_t children; /* zero for a leaf */
    int16_t column, depth;
    double split;
} gj_node;

/* A tree of no columns only halves its ranges. */
typedef struct {
    int64_t count, cols, leaf_size;
    double *coords; /* a row for each position */
    int32_t *items; /* the caller's number for each position */
    gj_node *nodes;
    double *boxes; /* per node, `cols` lower ends and then the upper ends */
    int32_t n_nodes;
} gj_tree;

/* Allocates all but `coords`. */
gj_status gj_tree_init(gj_context *ctx, gj_tree *tree, int64_t count, int64_t cols,
                       int64_t leaf_size);

gj_status gj_tree_alloc_coords(gj_context *ctx, gj_tree *tree);

/* Reorders `coords` and `items`, which the caller has filled. `count` may have been lowered. */
gj_status gj_tree_build(gj_context *ctx, gj_tree *tree);

static inline double *gj_box(const gj_tree *tree, int64_t node)
{
    return tree->boxes + 2 * node * tree->cols;
}

/* For each node, the least of its positions' values. */
void gj_tree_least(const gj_tree *tree, const uint32_t *values, uint32_t *least);

#endif
