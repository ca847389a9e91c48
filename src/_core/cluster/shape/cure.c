/* CURE (Guha, Rastogi and Shim, 1998). A cluster's representatives lie in a ball about its mean, so
 * one scan of the means rules out most partners. */
#include <gunjip/shapes.h>

#include "base/random.h"
#include "distance/bank.h"
#include "distance/dataset.h"
#include "distance/nearest.h"
#include "graph/greedy.h"
#include "neighbors/nearest.h"

gj_cure_options gj_cure_defaults(int64_t n_clusters)
{
    return (gj_cure_options){n_clusters, 10, 0.3, 0.1, 4000, 0};
}

/* A row of the sample, or a merge. */
typedef struct {
    double size, *mean;
    int32_t *scattered; /* rows */
    int64_t count;
} node;

typedef struct {
    gj_cure_options options;
    const gj_bank_kernels *kernels;
    double (*between)(const double *a, const double *b, int64_t cols);
    int64_t count, cols, n_nodes;
    double *rows; /* about the pivot, and followed by the means of merges */
    node *nodes;
    int32_t *lists; /* the room for the next node's scattered rows */
    int32_t *node_of, *slot_of, *cluster_in;
    /* A cluster's representatives take the places of some of its rows, by `scattered`. */
    double *shrunk;
    gj_bank means;
    double *radii;
    double *squared; /* from one mean to the others */
    int32_t *reached;
    double *gaps;
    gj_keyed *first_partners;
} cure;

static double squared_gap(const cure *c, const double *a, const double *b)
{
    if (c->cols >= GJ_FEW_COLS)
        return c->between(a, b, c->cols);
    double sum = 0;
    for (int64_t j = 0; j < c->cols; j++)
        sum += (a[j] - b[j]) * (a[j] - b[j]);
    return sum;
}

static double with_slack(double distance)
{
    return distance * (1 + 0x1p-30);
}

/* The squared distance between two clusters, if it is at most `limit`. */
static double separation(const cure *c, int32_t cluster, int32_t other, double limit)
{
    const node *a = &c->nodes[c->node_of[cluster]], *b = &c->nodes[c->node_of[other]];
    const double reach = with_slack(sqrt(limit) + c->radii[c->slot_of[cluster]]);
    double least = INFINITY;
    for (int64_t j = 0; j < b->count; j++) {
        const double *theirs = c->shrunk + b->scattered[j] * c->cols;
        if (b->count > 1 && squared_gap(c, theirs, a->mean) > reach * reach)
            continue;
        for (int64_t i = 0; i < a->count; i++) {
            const double gap = squared_gap(c, c->shrunk + a->scattered[i] * c->cols, theirs);
            least = GJ_MIN(least, gap);
        }
    }
    return least;
}

static gj_keyed nearest_cluster(void *state, int32_t cluster)
{
    const cure *c = state;
    const int64_t slot = c->slot_of[cluster];
    if (c->means.count < 2)
        return (gj_keyed){INFINITY, -1};
    const gj_choice near = c->kernels->nearest_other(&c->means, c->nodes[c->node_of[cluster]].mean,
                                                     NULL, slot, c->squared);
    gj_keyed best = {.index = c->cluster_in[near.slot]};
    best.key = separation(c, cluster, (int32_t)best.index, INFINITY);
    double reach = with_slack(sqrt(best.key) + c->radii[slot]);
    const int64_t count =
        best.key > 0 ? c->kernels->reached(&c->means, c->squared, c->radii, reach, c->reached) : 0;
    for (int64_t i = 0; i < count; i++) {
        const int32_t at = c->reached[i];
        const double limit = reach + c->radii[at];
        if (at == near.slot || c->squared[at] > limit * limit)
            continue;
        const gj_keyed other = {separation(c, cluster, c->cluster_in[at], best.key),
                                c->cluster_in[at]};
        if (gj_precedes(other, best)) {
            best = other;
            reach = with_slack(sqrt(best.key) + c->radii[slot]);
        }
    }
    return best;
}

static void take_first_partner(const gj_walk *walk, int lane, gj_keyed *nearest, int64_t count,
                               void *partners)
{
    const gj_keyed other = nearest[count > 1 && gj_item_of(nearest[0]) == walk->items[lane]];
    ((gj_keyed *)partners)[walk->items[lane]] =
        (gj_keyed){other.key, count > 1 ? gj_item_of(other) : -1};
}

static gj_status find_first_partners(gj_context *ctx, const cure *c)
{
    gj_mark mark = gj_here(ctx);
    const gj_items items = gj_rows(gj_dense(c->rows, GJ_FLOAT64, c->count, c->cols));
    const gj_nearest_query query = {GJ_MIN(c->count, 2), -1, take_first_partner, c->first_partners,
                                    NULL};
    gj_index index;
    gj_search search;
    GJ_TRY(gj_index_init(ctx, &index, &(gj_metric){.kind = GJ_EUCLIDEAN}, &items, GJ_SEARCH_AUTO,
                         false));
    GJ_TRY(gj_search_init(ctx, &search, &index, NULL));
    return gj_release(ctx, mark, gj_find_nearest(ctx, &search, &query));
}

/* The candidate farthest from the mean, and then each farthest from those taken. */
static void scatter(const cure *c, node *merged, const int32_t *candidates, int64_t count)
{
    for (const double *from = merged->mean; merged->count < c->options.n_representatives;) {
        int64_t farthest = 0;
        for (int64_t i = 0; i < count; i++) {
            const double gap = squared_gap(c, c->rows + candidates[i] * c->cols, from);
            c->gaps[i] = merged->count < 2 ? gap : GJ_MIN(gap, c->gaps[i]);
            farthest = c->gaps[i] > c->gaps[farthest] ? i : farthest;
        }
        if (merged->count && c->gaps[farthest] == 0)
            return;
        from = c->rows + (merged->scattered[merged->count++] = candidates[farthest]) * c->cols;
    }
}

static void shrink(const cure *c, const node *of, int64_t i, double *point)
{
    const double *row = c->rows + of->scattered[i] * c->cols;
    for (int64_t j = 0; j < c->cols; j++)
        point[j] = row[j] + c->options.shrink * (of->mean[j] - row[j]);
}

static void remove_slot(cure *c, int64_t slot)
{
    const int64_t last = --c->means.count;
    const int32_t moved = c->cluster_in[slot] = c->cluster_in[last];
    c->slot_of[moved] = (int32_t)slot;
    c->radii[slot] = c->radii[last];
    gj_bank_set(&c->means, slot, c->nodes[c->node_of[moved]].mean);
    *gj_bank_at(&c->means, last) = GJ_BANK_VACANT;
}

static gj_status merge(void *state, int32_t kept, int32_t gone)
{
    cure *c = state;
    const node *a = &c->nodes[c->node_of[kept]], *b = &c->nodes[c->node_of[gone]];
    node *merged = &c->nodes[c->n_nodes];
    *merged = (node){a->size + b->size, c->rows + c->n_nodes * c->cols, c->lists, 0};
    for (int64_t j = 0; j < c->cols; j++)
        merged->mean[j] = a->mean[j] + b->size / merged->size * (b->mean[j] - a->mean[j]);
    int32_t *candidates = c->reached;
    GJ_COPY(candidates, a->scattered, a->count);
    GJ_COPY(candidates + a->count, b->scattered, b->count);
    scatter(c, merged, candidates, a->count + b->count);
    c->lists += merged->count;
    double radius = 0;
    for (int64_t i = 0; i < merged->count; i++) {
        double *point = c->shrunk + merged->scattered[i] * c->cols;
        shrink(c, merged, i, point);
        radius = fmax(radius, squared_gap(c, point, merged->mean));
    }
    c->node_of[kept] = (int32_t)c->n_nodes++;
    c->radii[c->slot_of[kept]] = with_slack(sqrt(radius));
    gj_bank_set(&c->means, c->slot_of[kept], merged->mean);
    remove_slot(c, c->slot_of[gone]);
    return GJ_OK;
}

static gj_status take_sample(gj_context *ctx, const gj_dataset *data, cure *c)
{
    const gj_matrix *x = &data->points.x;
    gj_rng rng = gj_rng_stream(c->options.seed, 0);
    int64_t *drawn = NULL;
    if (c->count < x->rows) {
        GJ_ALLOC(ctx, drawn, c->count);
        GJ_TRY(gj_draw_distinct(ctx, &rng, NULL, x->rows, drawn, 0, c->count));
    }
    GJ_ALLOC(ctx, c->rows, 2 * c->count * c->cols);
    GJ_ALLOC(ctx, c->shrunk, c->count * c->cols);
    for (int64_t i = 0; i < c->count; i++) {
        gj_expand_row(x, drawn ? drawn[i] : i, 1, c->rows + i * c->cols);
        for (int64_t j = 0; j < c->cols; j++)
            c->shrunk[i * c->cols + j] = c->rows[i * c->cols + j] -= data->pivot[j];
        if (i % 4096 == 0)
            GJ_TRY(gj_poll(ctx));
    }
    return GJ_OK;
}

static gj_status start_clusters(gj_context *ctx, cure *c)
{
    const int64_t count = c->n_nodes = c->count, room = gj_bank_room(count);
    int32_t *own;

    GJ_TRY(gj_count_up(ctx, &own, count));
    GJ_TRY(gj_count_up(ctx, &c->node_of, count));
    GJ_TRY(gj_count_up(ctx, &c->slot_of, count));
    GJ_TRY(gj_count_up(ctx, &c->cluster_in, count));
    GJ_TRY(gj_bank_init(ctx, &c->means, c->rows, count, count, c->cols));
    GJ_ALLOC(ctx, c->nodes, 2 * count);
    GJ_ALLOC(ctx, c->lists, count * GJ_MIN(c->options.n_representatives, count));

    GJ_ALLOC_ZEROS(ctx, c->radii, room);
    GJ_ALLOC(ctx, c->gaps, count);
    GJ_ALLOC(ctx, c->first_partners, count);
    GJ_ALLOC(ctx, c->squared, room);
    GJ_ALLOC(ctx, c->reached, room + 16);

    for (int64_t i = 0; i < count; i++)
        c->nodes[i] = (node){1, c->rows + i * c->cols, own + i, 1};
    return find_first_partners(ctx, c);
}

/* Rounds them as the model will hold them. */
static void write_representatives(const cure *c, const gj_dataset *data, const int64_t *tops,
                                  gj_representatives *out)
{
    out->count = 0;
    for (int32_t label = 0; label < c->options.n_clusters; label++)
        for (int64_t i = 0; i < c->nodes[tops[label]].count; i++) {
            double *point = out->points + out->count * c->cols;
            shrink(c, &c->nodes[tops[label]], i, point);
            for (int64_t j = 0; j < c->cols; j++) {
                point[j] += data->pivot[j];
                point[j] = data->points.x.type == GJ_FLOAT32 ? (float)point[j] : point[j];
            }
            out->labels[out->count++] = label;
        }
}

static gj_status fit(gj_context *ctx, const gj_matrix *x, const gj_cure_options *options,
                     gj_representatives *out, int32_t *labels)
{
    GJ_REQUIRE(ctx, options && out && out->points && out->labels && labels,
               "an option or output pointer is null");
    gj_dataset data;
    GJ_TRY(gj_dataset_init(ctx, &data, x, NULL, false));
    GJ_REQUIRE(ctx, !x->indptr, "CURE does not take sparse rows");
    GJ_TRY(gj_dataset_survey(ctx, &data));
    GJ_TRY(gj_check_main_cut(ctx, options->n_clusters, options->min_share, x->rows));
    GJ_REQUIRE(ctx, options->n_representatives >= 1 && options->shrink >= 0 && options->shrink <= 1,
               "n_representatives=%" PRId64 " must be positive, and shrink=%g from 0 to 1",
               options->n_representatives, options->shrink);
    cure c = {*options, gj_bank_kernels_for(ctx), gj_exact_kernels_for(ctx)->between,
              GJ_MIN(x->rows, options->max_samples), .cols = x->cols};
    GJ_REQUIRE(ctx, c.count >= options->n_clusters && c.count <= 1 << 29,
               "max_samples=%" PRId64 " must be from n_clusters=%" PRId64 " to 2^29",
               options->max_samples, options->n_clusters);
    gj_merges merges;
    int64_t *members, *tops, found;
    GJ_TRY(take_sample(ctx, &data, &c));
    GJ_TRY(start_clusters(ctx, &c));
    GJ_TRY(gj_merge_greedily(
        ctx, c.count, &(gj_merge_rule){nearest_cluster, merge, &c, c.first_partners}, &merges));
    GJ_ALLOC(ctx, members, c.count);
    GJ_ALLOC(ctx, tops, options->n_clusters);
    const gj_main_cut cut = {options->n_clusters, options->min_share, NULL, true};
    GJ_TRY(gj_cut_main_clusters(ctx, &merges, c.count, cut, members, tops, &found));
    write_representatives(&c, &data, tops, out);
    GJ_TRY(gj_nearest(ctx, &data.points, out->points, out->count, NULL, labels, NULL, NULL));
    for (int64_t row = 0; row < x->rows; row++)
        labels[row] = out->labels[labels[row]];
    return GJ_OK;
}

gj_status gj_cure_fit(gj_context *ctx, const gj_matrix *x, const gj_cure_options *options,
                      gj_representatives *representatives, int32_t *labels)
{
    return GJ_PUBLIC_CALL(ctx, fit(ctx, x, options, representatives, labels));
}
