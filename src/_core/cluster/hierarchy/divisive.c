/* DIANA: each cluster sheds a splinter group, one item at a time, while some item is closer on
 * average to the group than to the rest. */
#include "distance/pairwise.h"
#include "graph/dendrogram.h"

typedef struct {
    const double *table;
    int64_t n, count;
    int32_t *members;
    double *to_rest, *to_splinter, *farthest; /* by place among the members */
    bool *moved;
} cluster;

static void sum_distances(void *shared, gj_chunk chunk)
{
    const cluster *c = shared;
    for (int64_t i = chunk.begin; i < chunk.end; i++) {
        const double *row = c->table + c->members[i] * c->n;
        double sums[4] = {0}, farthest[4] = {0};
        for (int64_t j = 0; j < c->count; j += 4)
            for (int part = 0; part < 4; part++) {
                const double distance =
                    j + part < c->count && j + part != i ? row[c->members[j + part]] : 0;
                sums[part] += distance;
                farthest[part] = GJ_MAX(farthest[part], distance);
            }
        c->to_rest[i] = gj_sum(sums, 4);
        c->farthest[i] = gj_largest_magnitude(farthest, 4);
        c->to_splinter[i] = 0;
        c->moved[i] = false;
    }
}

/* Moves one member, and returns the next to go, or -1. */
static int64_t move(const cluster *c, int64_t mover, int64_t splinter)
{
    const double *row = c->table + c->members[mover] * c->n;
    const double rest = (double)(c->count - splinter - 1), group = (double)splinter;
    double most = 0;
    int64_t next = -1;
    c->moved[mover] = true;
    for (int64_t i = 0; i < c->count; i++) {
        const double distance = row[c->members[i]];
        const double gain =
            (c->to_rest[i] -= distance) * group - (c->to_splinter[i] += distance) * rest;
        if (gain > most && !c->moved[i]) {
            most = gain;
            next = i;
        }
    }
    return rest > 0 ? next : -1;
}

/* Puts the splinter group first, keeping the order within each part. */
static gj_status split(gj_context *ctx, cluster *c, int32_t *spare, int64_t *splinter,
                       double *diameter)
{
    gj_plan plan = gj_plan_loop(ctx, c->count, (double)c->count);
    GJ_TRY(gj_run(ctx, &plan, sum_distances, c));
    *diameter = gj_largest_magnitude(c->farthest, c->count);
    int64_t mover = 0, rest = 0;
    for (int64_t i = 1; i < c->count; i++)
        mover = c->to_rest[i] > c->to_rest[mover] ? i : mover;
    for (*splinter = 0; mover >= 0; mover = move(c, mover, ++*splinter))
        if (*splinter % 64 == 63)
            GJ_TRY(gj_poll(ctx));
    for (int64_t i = 0, first = 0; i < c->count; i++)
        *(c->moved[i] ? &c->members[first++] : &spare[rest++]) = c->members[i];
    GJ_COPY(c->members + *splinter, spare, rest);
    return GJ_OK;
}

static gj_status divide(gj_context *ctx, const gj_metric *metric, const gj_items *items,
                        double *linkage)
{
    gj_space space;
    GJ_TRY(gj_space_init(ctx, &space, metric, items, NULL));
    const int64_t n = space.count;
    GJ_REQUIRE(ctx, linkage || n == 1, "the output is null");
    if (space.family == GJ_GIVEN) {
        GJ_REQUIRE(ctx, items->x.values && !items->x.indptr,
                   "divisive clustering needs all the distances, not sparse ones");
        GJ_TRY(gj_check_symmetric(ctx, &items->x));
    }
    GJ_TRY(gj_require_memory(ctx, 8 * (double)n * (double)n,
                             "The table of distances for divisive clustering",
                             "BisectingKMeans and Ward linkage need none"));
    double *table;
    int32_t *order, *spare, *ends; /* of the cluster that starts at each place in the order */
    gj_merges merges;
    GJ_ALLOC(ctx, table, n * n);
    GJ_TRY(gj_fill_table(ctx, &space, GJ_SQUARE, NULL, table));
    cluster c = {table, n, .members = NULL};
    GJ_TRY(gj_merges_init(ctx, &merges, n));
    GJ_TRY(gj_count_up(ctx, &order, n));
    GJ_ALLOC(ctx, spare, n);
    GJ_ALLOC(ctx, ends, n);
    GJ_ALLOC(ctx, c.to_rest, n);
    GJ_ALLOC(ctx, c.to_splinter, n);
    GJ_ALLOC(ctx, c.farthest, n);
    GJ_ALLOC(ctx, c.moved, n);
    ends[0] = (int32_t)n;
    /* Splits are listed from the end, so that each comes after those inside it. */
    for (int64_t begin = 0, next = merges.count = n - 1; begin < n;
         begin += ends[begin] == begin + 1) {
        c.members = order + begin;
        if ((c.count = ends[begin] - begin) == 1)
            continue;
        int64_t splinter;
        double diameter;
        GJ_TRY(split(ctx, &c, spare, &splinter, &diameter));
        /* Equal items come apart in any order, and one at a time would take cubic time. */
        for (int64_t i = 1; diameter == 0 && i < c.count; i++) {
            merges.edges[--next] = (gj_edge){c.members[0], c.members[i], 0};
            ends[begin + i] = (int32_t)(begin + i + 1);
        }
        if (diameter > 0) {
            merges.edges[--next] = (gj_edge){c.members[0], c.members[splinter], diameter};
            ends[begin + splinter] = ends[begin];
        }
        ends[begin] = (int32_t)(begin + (diameter > 0 ? splinter : 1));
    }
    return gj_write_linkage(ctx, &merges, n, true, linkage, NULL);
}

gj_status gj_divisive(gj_context *ctx, const gj_metric *metric, const gj_items *items,
                      double *linkage)
{
    return GJ_PUBLIC_CALL(ctx, divide(ctx, metric, items, linkage));
}
