#include "graph/dendrogram.h"

#include "base/sort.h"

/* A set's root holds its node and size. */
typedef struct {
    int32_t parent, size;
    int64_t node;
} member;

static int32_t root_of(member *members, int32_t item)
{
    while (members[item].parent != item)
        item = members[item].parent = members[members[item].parent].parent;
    return item;
}

gj_status gj_write_linkage(gj_context *ctx, const gj_merges *merges, int64_t n, bool sorts,
                           double *linkage, int64_t *pairs)
{
    gj_mark mark = gj_here(ctx);
    gj_keyed *order;
    member *members;
    GJ_ALLOC(ctx, order, merges->count);
    for (int64_t i = 0; i < merges->count; i++)
        order[i] = (gj_keyed){merges->edges[i].height, i};
    if (sorts)
        GJ_TRY(gj_sort_many(ctx, order, merges->count));
    GJ_ALLOC(ctx, members, n);
    for (int32_t i = 0; i < n; i++)
        members[i] = (member){i, 1, i};
    int64_t rows = 0;
    for (int64_t i = 0; i < merges->count; i++) {
        const gj_edge edge = merges->edges[order[i].index],
                      soon = merges->edges[order[GJ_MIN(i + 8, merges->count - 1)].index];
        __builtin_prefetch(&merges->edges[order[GJ_MIN(i + 16, merges->count - 1)].index]);
        __builtin_prefetch(&members[soon.a]);
        __builtin_prefetch(&members[soon.b]);
        const int32_t a = root_of(members, edge.a), b = root_of(members, edge.b);
        if (a == b)
            continue;
        const int32_t larger = members[a].size < members[b].size ? b : a,
                      size = members[a].size + members[b].size;
        double *row = linkage + 4 * rows;
        row[0] = (double)GJ_MIN(members[a].node, members[b].node);
        row[1] = (double)GJ_MAX(members[a].node, members[b].node);
        row[2] = edge.height;
        row[3] = size;
        if (pairs) {
            pairs[2 * rows] = GJ_MIN(edge.a, edge.b);
            pairs[2 * rows + 1] = GJ_MAX(edge.a, edge.b);
        }
        members[a ^ b ^ larger].parent = larger;
        members[larger] = (member){larger, size, n + rows++};
        GJ_POLL_AT(ctx, rows);
    }
    GJ_REQUIRE(ctx, rows == n - 1,
               "the graph of distances falls into %" PRId64
               " pieces, and must be connected; give it more neighbours",
               n - rows);
    return gj_release(ctx, mark, GJ_OK);
}

gj_status gj_check_linkage(gj_context *ctx, const double *linkage, int64_t n)
{
    GJ_REQUIRE(ctx, (linkage || n == 1) && n >= 1 && n < INT32_MAX,
               "the linkage is null, or its size is out of range");
    gj_mark mark = gj_here(ctx);
    bool *used;
    GJ_ALLOC_ZEROS(ctx, used, 2 * n);
    for (int64_t i = 0; i < n - 1; i++) {
        const double *row = linkage + 4 * i;
        double size = 0;
        for (int side = 0; side < 2; side++) {
            GJ_REQUIRE(ctx,
                       row[side] >= 0 && row[side] < (double)(n + i) && !used[(int64_t)row[side]],
                       "row %" PRId64 " of the linkage joins a node that is not free", i);
            used[(int64_t)row[side]] = true;
            size += row[side] < (double)n ? 1 : linkage[4 * ((int64_t)row[side] - n) + 3];
        }
        GJ_REQUIRE(ctx, row[2] >= 0 && row[3] == size,
                   "row %" PRId64 " of the linkage has a wrong height or size", i);
        GJ_POLL_AT(ctx, i);
    }
    return gj_release(ctx, mark, GJ_OK);
}

static gj_status cut(gj_context *ctx, const double *linkage, int64_t n, int64_t n_clusters,
                     int64_t *labels, int64_t *roots, int64_t *depths)
{
    GJ_TRY(gj_check_linkage(ctx, linkage, n));
    GJ_REQUIRE(ctx, labels && n_clusters >= 1 && n_clusters <= n,
               "n_clusters=%" PRId64 " must be from 1 to the tree's %" PRId64 " leaves", n_clusters,
               n);
    const int64_t nodes = 2 * n - n_clusters;
    struct {
        uint32_t root;
        int32_t depth;
    } *found;
    int32_t *numbers, count = 0;
    GJ_ALLOC(ctx, found, nodes);
    GJ_ALLOC_ZEROS(ctx, numbers, nodes);
    for (int64_t node = 0; node < nodes; node++)
        found[node].root = (uint32_t)node, found[node].depth = 0;
    for (int64_t node = nodes - 1; node >= n; node--)
        for (int side = 0; side < 2; side++) {
            const int64_t child = (int64_t)linkage[4 * (node - n) + side];
            found[child] = found[node];
            found[child].depth++;
            GJ_POLL_AT(ctx, child);
        }
    for (int64_t item = 0; item < n; item++) {
        int32_t *number = &numbers[found[item].root];
        labels[item] = (*number = *number ? *number : ++count) - 1;
        if (roots)
            roots[labels[item]] = found[item].root;
        if (depths)
            depths[item] = found[item].depth;
        GJ_POLL_AT(ctx, item);
    }
    return GJ_OK;
}

gj_status gj_cut(gj_context *ctx, const double *linkage, int64_t n, int64_t n_clusters,
                 int64_t *labels, int64_t *roots, int64_t *depths)
{
    return GJ_PUBLIC_CALL(ctx, cut(ctx, linkage, n, n_clusters, labels, roots, depths));
}
