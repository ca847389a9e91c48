/* From a linkage to HDBSCAN's condensed tree, its selected clusters and its scores. */
#include "base/parallel.h"
#include "graph/dendrogram.h"
#include "neighbors/nearest.h"

typedef struct {
    int64_t parent, label;
    int64_t owner; /* the selected cluster at or above it, or -1 */
    double size, birth, stability, below;
    double death;   /* the highest finite level at which anything leaves it */
    double densest; /* the same over all its descendants */
    double loosest; /* the lowest at which an item leaves it or them */
    bool has_children, chosen;
} cluster;

/* Merges of one height that touch form one split, known by its top node. */
typedef struct {
    int32_t top, large_parts, cluster;
    uint32_t staying; /* the node of the last large part */
    double fall;      /* the level at which its items left their cluster, or -1 */
} split;

typedef struct {
    const double *linkage;
    int64_t n, count;
    const gj_hdbscan_options *options;
    double *sizes, *tree_sizes; /* under weights: of each row of the linkage, and of `rows` */
    split *splits;
    cluster *clusters;
    gj_condensed_row *rows; /* the items' in their order, and then the clusters' */
} condenser;

static int64_t items_in(const condenser *c, int64_t node)
{
    return node < c->n ? 1 : (int64_t)c->linkage[4 * (node - c->n) + 3];
}

static double size_of(const condenser *c, int64_t node)
{
    if (!c->sizes)
        return (double)items_in(c, node);
    return node < c->n ? c->options->weights[node] : c->sizes[node - c->n];
}

static bool is_large(const condenser *c, int64_t node)
{
    return gj_amounts_to(size_of(c, node), (double)c->options->min_cluster_size);
}

/* An item stands for copies that part at its core distance. Until then it can be a cluster alone.
 */
static bool outlasts(const condenser *c, int64_t row, int64_t item)
{
    return c->sizes && is_large(c, item) &&
           c->options->core_distances[item] < c->linkage[4 * row + 2];
}

static bool continues(const condenser *c, int64_t row, int64_t child)
{
    return child >= c->n && c->linkage[4 * (child - c->n) + 2] == c->linkage[4 * row + 2];
}

static gj_status find_splits(gj_context *ctx, const condenser *c)
{
    for (int64_t row = 0; row < c->n - 1; row++)
        c->splits[row] = (split){(int32_t)row, .fall = -1};
    for (int64_t row = c->n - 2; row >= 0; row--) {
        GJ_POLL_AT(ctx, row);
        for (int side = 0; side < 2; side++) {
            const int64_t child = (int64_t)c->linkage[4 * row + side];
            split *top = &c->splits[c->splits[row].top];
            if (continues(c, row, child)) {
                c->splits[child - c->n].top = c->splits[row].top;
            } else if (child < c->n ? outlasts(c, row, child) : is_large(c, child)) {
                top->large_parts++;
                top->staying = (uint32_t)child;
            }
        }
    }
    return GJ_OK;
}

/* What has no weight leaves no trace. */
static void shed(cluster *own, double level, double size)
{
    if (!(size > 0))
        return;
    own->stability += (level - own->birth) * size;
    own->densest = own->death = level < INFINITY ? level : own->death;
}

static void add_row(const condenser *c, int64_t at, gj_condensed_row row, int64_t node)
{
    row.size = items_in(c, node);
    c->rows[at] = row;
    if (c->sizes)
        c->tree_sizes[at] = size_of(c, node);
}

static int32_t add_cluster(condenser *c, int32_t parent, int64_t node, double level)
{
    add_row(c, c->n + c->count - 1, (gj_condensed_row){c->n + parent, c->n + c->count, level, 0},
            node);
    c->clusters[c->count] =
        (cluster){parent, .size = size_of(c, node), .birth = level, .loosest = INFINITY};
    c->clusters[parent].has_children = true;
    return (int32_t)c->count++;
}

static void drop_item(const condenser *c, int32_t from, int64_t item, double level)
{
    add_row(c, item, (gj_condensed_row){c->n + from, item, level, 0}, item);
    if (size_of(c, item) > 0)
        c->clusters[from].loosest = fmin(c->clusters[from].loosest, level);
}

static gj_status condense(gj_context *ctx, condenser *c)
{
    const int64_t n = c->n;
    c->clusters[0] = (cluster){-1, .size = size_of(c, 2 * n - 2), .loosest = INFINITY};
    drop_item(c, 0, 0, INFINITY);
    c->count = 1;
    for (int64_t row = n - 2; row >= 0; row--) {
        const split top = c->splits[c->splits[row].top];
        const double level = top.fall >= 0 ? top.fall : 1 / c->linkage[4 * row + 2];
        if (top.fall < 0 && top.top == row)
            shed(&c->clusters[top.cluster], level,
                 size_of(c, n + row) - (top.large_parts == 1 ? size_of(c, top.staying) : 0));
        GJ_POLL_AT(ctx, row);
        for (int side = 0; side < 2; side++) {
            const int64_t child = (int64_t)c->linkage[4 * row + side];
            const bool lasts = child < n ? outlasts(c, row, child) : is_large(c, child);
            const bool is_new = lasts && top.large_parts > 1 && !continues(c, row, child);
            const int32_t owner = is_new ? add_cluster(c, top.cluster, child, level) : top.cluster;
            if (child >= n) {
                c->splits[child - n].cluster = owner;
                c->splits[child - n].fall = lasts ? -1 : level;
            } else if (lasts) {
                const double end = 1 / c->options->core_distances[child];
                shed(&c->clusters[owner], end, size_of(c, child));
                drop_item(c, owner, child, end);
            } else {
                drop_item(c, owner, child, level);
            }
        }
    }
    return GJ_OK;
}

static gj_status add_up_weights(gj_context *ctx, condenser *c)
{
    double lightest, heaviest;
    GJ_REQUIRE(ctx, c->options->core_distances && c->tree_sizes,
               "weights need the core distances, and a place for the tree's weights");
    GJ_TRY(gj_check_fit_weights(ctx, c->options->weights, c->n, &lightest, &heaviest));
    GJ_ALLOC(ctx, c->sizes, c->n);
    for (int64_t row = 0; row < c->n - 1; row++)
        c->sizes[row] =
            size_of(c, (int64_t)c->linkage[4 * row]) + size_of(c, (int64_t)c->linkage[4 * row + 1]);
    return GJ_OK;
}

/* Clusters come after their parents. */
static int64_t select_clusters(const condenser *c)
{
    const gj_hdbscan_options *options = c->options;
    for (int64_t i = c->count - 1; i >= 0; i--) {
        cluster *own = &c->clusters[i], *parent = &c->clusters[GJ_MAX(own->parent, 0)];
        const bool fits = !options->max_cluster_size ||
                          gj_amounts_to((double)options->max_cluster_size, own->size);
        const bool wins =
            options->leaves ? !own->has_children : fits && own->stability >= own->below;
        own->chosen = (own->chosen || wins) && (i || options->allow_single_cluster);
        /* One that parted too low passes the choice up, as far as it may go. */
        if (i && own->chosen && own->birth * options->epsilon > 1)
            parent->chosen = true;
        parent->below += wins ? own->stability : own->below;
        parent->densest = fmax(parent->densest, own->densest);
        parent->loosest = fmin(parent->loosest, own->loosest);
    }
    int64_t labels = 0;
    for (int64_t i = 0; i < c->count; i++) {
        cluster *own = &c->clusters[i];
        own->owner = i && c->clusters[own->parent].owner >= 0 ? c->clusters[own->parent].owner
                     : own->chosen                            ? i
                                                              : -1;
        own->label = own->owner == i ? labels++ : -1;
    }
    return labels;
}

typedef struct {
    condenser tree;
    double root_level;
    gj_hdbscan_result *out;
} score_job;

static void score_items(void *shared, gj_chunk chunk)
{
    const score_job *job = shared;
    const condenser c = job->tree;
    const int64_t n = c.n;
    gj_hdbscan_result *out = job->out;
    for (int64_t item = chunk.begin; item < chunk.end; item++) {
        const cluster *own = &c.clusters[c.rows[item].parent - n],
                      *owner = &c.clusters[GJ_MAX(own->owner, 0)];
        const double level = c.rows[item].level;
        const bool noise =
            !out->n_clusters || own->owner < 0 || (own->owner == 0 && level < job->root_level);
        out->labels[item] = noise ? -1 : owner->label;
        out->probabilities[item] = noise ? 0 : level >= owner->death ? 1 : level / owner->death;
        out->outlier_scores[item] = level >= own->densest ? 0 : 1 - level / own->densest;
    }
}

static gj_status hdbscan(gj_context *ctx, const double *linkage, int64_t n,
                         const gj_hdbscan_options *options, gj_hdbscan_result *out)
{
    GJ_TRY(gj_check_linkage(ctx, linkage, n));
    GJ_REQUIRE(ctx,
               options && out && out->labels && out->probabilities && out->outlier_scores &&
                   out->tree && out->reaches,
               "the options or an output is null");
    GJ_REQUIRE(ctx, options->min_cluster_size >= 2 && options->epsilon >= 0,
               "min_cluster_size is below 2, or epsilon is negative");
    condenser c = {linkage, n, .options = options, .tree_sizes = out->tree_weights,
                   .rows = out->tree};
    GJ_ALLOC(ctx, c.splits, n);
    if (options->weights)
        GJ_TRY(add_up_weights(ctx, &c));
    GJ_ALLOC(ctx, c.clusters, 2 * n / (options->weights ? 1 : options->min_cluster_size) + 1);
    GJ_TRY(gj_fill(ctx, c.rows, 0, n, sizeof *c.rows));
    GJ_TRY(find_splits(ctx, &c));
    GJ_TRY(condense(ctx, &c));
    out->tree_rows = n + c.count - 1;
    out->n_clusters = is_large(&c, 2 * n - 2) ? select_clusters(&c) : 0;
    /* The root is born at no level, so as a cluster it keeps only its densest items. */
    const double root_level = options->epsilon > 0 ? 1 / options->epsilon : c.clusters[0].death;
    for (int64_t i = 0; out->n_clusters && i < c.count; i++)
        if (c.clusters[i].label >= 0)
            out->reaches[c.clusters[i].label] =
                1 / (i ? fmax(c.clusters[i].birth, c.clusters[i].loosest / 2) : root_level);
    const gj_plan plan = gj_plan_loop(ctx, n, 6);
    return gj_run(ctx, &plan, score_items, &(score_job){c, root_level, out});
}

gj_status gj_hdbscan(gj_context *ctx, const double *linkage, int64_t n,
                     const gj_hdbscan_options *options, gj_hdbscan_result *result)
{
    return GJ_PUBLIC_CALL(ctx, hdbscan(ctx, linkage, n, options, result));
}
