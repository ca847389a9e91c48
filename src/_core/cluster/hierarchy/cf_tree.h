/* BIRCH's tree in memory. A feature is a row of cols + 2: weight, squared deviation and mean. */
#ifndef GJ_HIERARCHY_CF_TREE_H
#define GJ_HIERARCHY_CF_TREE_H

#include <gunjip/birch.h>

#include "cluster/hierarchy/kernels.h"

enum {
    GJ_CF_WEIGHT,
    GJ_CF_DEVIATION,
    GJ_CF_MEAN
};

typedef struct gj_cf_node {
    int64_t count;
    bool leaf;
    struct gj_cf_node **children, *next_free;
    double *features; /* by columns, `stride` apart; unused means are infinite */
} gj_cf_node;

typedef struct {
    gj_context *ctx;
    const gj_hierarchy_kernels *kernels;
    int64_t cols, branching, stride;
    bool refine;
    double squared_threshold;
    gj_cf_node *root, *free;
    int64_t n_nodes, n_subclusters;
    double *pool; /* room for two nodes' features, by rows, and one more */
    gj_cf_node **pooled_children;
} gj_cf_tree;

/* With no root yet. */
gj_status gj_cf_init(gj_context *ctx, gj_cf_tree *tree, int64_t cols,
                     const gj_birch_options *options);

gj_status gj_cf_new_node(gj_cf_tree *tree, bool leaf, gj_cf_node **node);
void gj_cf_free_node(gj_cf_tree *tree, gj_cf_node *node);
void gj_cf_append(const gj_cf_tree *tree, gj_cf_node *node, const double *feature,
                  gj_cf_node *child);
void gj_cf_read(const gj_cf_tree *tree, const gj_cf_node *node, int64_t entry, double *feature);

/* The squared radius that an entry would have with a feature whose mean is that far from its own.
 */
double gj_cf_merged_radius(const gj_cf_tree *tree, const gj_cf_node *node, int64_t entry,
                           const double *feature, double squared);

/* The entry nearest to another of the same node, which has several. `feature` gets the latter. */
int64_t gj_cf_nearest_sibling(const gj_cf_tree *tree, gj_cf_node *node, int64_t entry,
                              double *feature, double *squared);

/* Whether a subcluster would take the feature in. */
bool gj_cf_absorbs(const gj_cf_tree *tree, const double *feature);

gj_status gj_cf_insert(gj_cf_tree *tree, const double *feature);

#endif
