/* From a linkage to HDBSCAN's condensed tree, its selected clusters and its scores. */
#include "base/parallel.h"
#include "graph/dendrogram.h"

typedef struct {
    int64_t parent, size, label;
    int64_t owner; /* the selected cluster at or above it, or -1 */
    double birth, stability, below;
    double death;   /* the highest finite level at which anything leaves it */
    double densest; /* the same over all its descendants */
    double loosest; /* the lowest at which an item leaves it or them */
    bool has_children, chosen;
} cluster;

/* Merges of one height that touch form one split, known by its top node. */
typedef struct {
    int32_t top, large_parts, cluster;
    int32_t staying; /* the size of the last large part */
    double fall;     /* the level at which its items left their cluster, or -1 */
} split;

typedef struct {
    const double *linkage;
    int64_t n, count;
    const gj_hdbscan_options *options;
    split *splits;
    cluster *clusters;
    gj_condensed_row *rows; /* the items' in their order, and then the clusters' */
} condenser;

static int64_t size_of(const condenser *c, int64_t node)
{
    return node < c->n ? 1 : (int64_t)c->linkage[4 * (node - c->n) + 3];
}

static bool continues(const condenser *c, int64_t row, int64_t child)
{
    return child >= c->n && c->linkage[4 * (child - c->n) + 2] == c->linkage[4 * row + 2];
}

static void find_splits(const condenser *c)
{
    for (int64_t row = 0; row < c->n - 1; row++)
        c->splits[row] = (split){(int32_t)row, .fall = -1};
    for (int64_t row = c->n - 2; row >= 0; row--)
        for (int side = 0; side < 2; side++) {
            const int64_t child = (int64_t)c->linkage[4 * row + side];
            split *top = &c->splits[c->splits[row].top];
            if (continues(c, row, child)) {
                c->splits[child - c->n].top = c->splits[row].top;
            } else if (size_of(c, child) >= c->options->min_cluster_size) {
                top->large_parts++;
                top->staying = (int32_t)size_of(c, child);
            }
        }
}

static void condense(condenser *c)
{
    const int64_t n = c->n;
    c->clusters[0] = (cluster){-1, n, .loosest = INFINITY};
    c->rows[0] = (gj_condensed_row){n, 0, INFINITY, 1};
    c->count = 1;
    for (int64_t row = n - 2; row >= 0; row--) {
        const split top = c->splits[c->splits[row].top];
        const double level = top.fall >= 0 ? top.fall : 1 / c->linkage[4 * row + 2];
        cluster *own = &c->clusters[top.cluster];
        if (top.fall < 0 && top.top == row) {
            own->stability += (level - own->birth) *
                              (c->linkage[4 * row + 3] - (top.large_parts == 1 ? top.staying : 0));
            own->densest = own->death = level < INFINITY ? level : own->death;
        }
        for (int side = 0; side < 2; side++) {
            const int64_t child = (int64_t)c->linkage[4 * row + side], size = size_of(c, child);
            if (child < n) {
                c->rows[child] = (gj_condensed_row){n + top.cluster, child, level, 1};
                own->loosest = fmin(own->loosest, level);
                continue;
            }
            split *part = &c->splits[child - n];
            part->cluster = top.cluster;
            part->fall = size < c->options->min_cluster_size ? level : -1;
            if (part->fall < 0 && top.large_parts > 1 && !continues(c, row, child)) {
                c->rows[n + c->count - 1] =
                    (gj_condensed_row){n + top.cluster, n + c->count, level, size};
                c->clusters[part->cluster = (int32_t)c->count++] =
                    (cluster){top.cluster, size, .birth = level, .loosest = INFINITY};
                own->has_children = true;
            }
        }
    }
}

/* Clusters come after their parents. */
static int64_t select_clusters(const condenser *c)
{
    const gj_hdbscan_options *options = c->options;
    for (int64_t i = c->count - 1; i >= 0; i--) {
        cluster *own = &c->clusters[i], *parent = &c->clusters[GJ_MAX(own->parent, 0)];
        const bool fits = !options->max_cluster_size || own->size <= options->max_cluster_size;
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
    condenser c = {linkage, n, .options = options, .rows = out->tree};
    GJ_ALLOC(ctx, c.splits, n);
    GJ_ALLOC(ctx, c.clusters, 2 * n / options->min_cluster_size + 1);
    find_splits(&c);
    condense(&c);
    out->tree_rows = n + c.count - 1;
    out->n_clusters = n < options->min_cluster_size ? 0 : select_clusters(&c);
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
