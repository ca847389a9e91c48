/* Cutting a spanning tree into clusters, none of which is a few stray items. */
#include "base/sort.h"
#include "graph/greedy.h"
#include "graph/sets.h"

static gj_status join_in_order(gj_context *ctx, const int64_t *pairs, const gj_keyed *order,
                               int64_t n, gj_merges *merges)
{
    gj_link *sets;
    GJ_TRY(gj_merges_init(ctx, merges, n));
    GJ_TRY(gj_sets_init(ctx, &sets, n));
    for (int64_t i = 0; i < n - 1; i++) {
        const int64_t *ends = pairs + 2 * order[i].index;
        GJ_REQUIRE(ctx, GJ_MIN(ends[0], ends[1]) >= 0 && GJ_MAX(ends[0], ends[1]) < n,
                   "pair %" PRId64 " names an item that does not exist", order[i].index);
        const int32_t a = gj_root(sets, (int32_t)ends[0]), b = gj_root(sets, (int32_t)ends[1]);
        GJ_REQUIRE(ctx, a != b, "pair %" PRId64 " closes a cycle", order[i].index);
        gj_add_merge(merges, gj_join(sets, a, b), GJ_MAX(a, b), order[i].key);
        GJ_POLL_AT(ctx, i);
    }
    return GJ_OK;
}

/* Each item without a label joins the cluster that the edges, in order, tie it to first. */
static gj_status attach_strays(gj_context *ctx, const int64_t *pairs, const gj_keyed *order,
                               int64_t n, int64_t *labels)
{
    gj_link *sets;
    GJ_TRY(gj_sets_init(ctx, &sets, n));
    for (int64_t i = 0; i < n - 1; i++) {
        const int64_t *ends = pairs + 2 * order[i].index;
        const int32_t a = gj_root(sets, (int32_t)ends[0]), b = gj_root(sets, (int32_t)ends[1]);
        if (labels[a] < 0 || labels[b] < 0) {
            const int64_t label = GJ_MAX(labels[a], labels[b]);
            labels[gj_join(sets, a, b)] = label;
        }
        GJ_POLL_AT(ctx, i);
    }
    for (int32_t item = 0; item < n; item++) {
        labels[item] = labels[gj_root(sets, item)];
        GJ_POLL_AT(ctx, item);
    }
    return GJ_OK;
}

/* The cut takes no group under a size of 1 for a cluster, so the lightest item is given that. A
 * power of two keeps sums of whole weights exact. */
static gj_status sizes_of(gj_context *ctx, const double *weights, int64_t n, gj_main_cut *cut)
{
    double lightest, heaviest, *sizes;
    GJ_TRY(gj_check_fit_weights(ctx, weights, n, &lightest, &heaviest));
    GJ_ALLOC(ctx, sizes, n);
    int64_t present = 0;
    lightest = heaviest;
    for (int64_t i = 0; i < n; i++) {
        present += weights[i] > 0;
        lightest = weights[i] > 0 ? fmin(lightest, weights[i]) : lightest;
    }
    const int exponent = GJ_MAX(ilogb(lightest), ilogb(heaviest) - 100);
    for (int64_t i = 0; i < n; i++)
        sizes[i] = weights[i] > 0 ? fmax(ldexp(weights[i], -exponent), 1) : 0;
    cut->sizes = sizes;
    return gj_check_cluster_count(ctx, cut->n_clusters, present);
}

/* Numbers the clusters by their first item that has weight, and makes strays of the others. */
static gj_status renumber(gj_context *ctx, const double *weights, int64_t n, int64_t found,
                          int64_t *labels)
{
    int64_t *numbers, count = 0;
    GJ_ALLOC_ZEROS(ctx, numbers, found);
    for (int64_t i = 0; i < n; i++) {
        int64_t *number = labels[i] >= 0 && weights[i] > 0 ? &numbers[labels[i]] : NULL;
        labels[i] = number ? (*number = *number ? *number : ++count) - 1 : -1;
    }
    return GJ_OK;
}

static gj_status cut_edges(gj_context *ctx, const int64_t *pairs, const double *scores,
                           const double *weights, int64_t n, gj_main_cut cut, int64_t *labels)
{
    GJ_TRY(gj_check_main_cut(ctx, cut.n_clusters, cut.min_share, n));
    GJ_REQUIRE(ctx, labels && (n == 1 || (pairs && scores)) && n < INT32_MAX / 2,
               "an array is null, or there are too many items");
    if (weights)
        GJ_TRY(sizes_of(ctx, weights, n, &cut));
    gj_keyed *order;
    gj_merges merges;
    int64_t found;
    GJ_ALLOC(ctx, order, n - 1);
    for (int64_t i = 0; i < n - 1; i++) {
        GJ_REQUIRE(ctx, scores[i] >= 0, "score %" PRId64 " is %g", i, scores[i]);
        order[i] = (gj_keyed){scores[i], i};
    }
    GJ_TRY(gj_sort_many(ctx, order, n - 1));
    const gj_mark mark = gj_here(ctx);
    GJ_TRY(join_in_order(ctx, pairs, order, n, &merges));
    GJ_TRY(gj_release(ctx, mark, gj_cut_main_clusters(ctx, &merges, n, cut, labels, NULL, &found)));
    if (weights)
        GJ_TRY(renumber(ctx, weights, n, found, labels));
    return attach_strays(ctx, pairs, order, n, labels);
}

gj_status gj_cut_edges(gj_context *ctx, const int64_t *pairs, const double *scores,
                       const double *weights, int64_t n, int64_t n_clusters, double min_share,
                       int64_t *labels)
{
    const gj_main_cut cut = {.n_clusters = n_clusters, .min_share = min_share};
    return GJ_PUBLIC_CALL(ctx, cut_edges(ctx, pairs, scores, weights, n, cut, labels));
}
