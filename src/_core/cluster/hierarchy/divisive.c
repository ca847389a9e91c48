/* DIANA: each cluster sheds a splinter group, one item at a time, while some item is closer on
 * average to the group than to the rest.
 *
 * A weighted item moves whole. Under the triangle inequality its copies would too: once one has
 * moved, no other item gains faster than those that are left. */
#include "distance/pairwise.h"
#include "graph/dendrogram.h"

typedef struct {
    const double *table, *weights;
    int64_t n, count;
    int32_t *members;
    double *to_rest, *to_splinter, *farthest; /* by place among the members */
    bool *moved;
    double rest, group; /* the weights of the two parts */
} cluster;

GJ_INLINE double weight_at(const cluster *c, bool weighted, int64_t place)
{
    return weighted ? c->weights[c->members[place]] : 1;
}

GJ_INLINE void sum_rows(const cluster *c, bool weighted, gj_chunk chunk)
{
    for (int64_t i = chunk.begin; i < chunk.end; i++) {
        const double *row = c->table + c->members[i] * c->n;
        double sums[4] = {0}, farthest[4] = {0};
        for (int64_t j = 0; j < c->count; j += 4)
            for (int part = 0; part < 4; part++) {
                const bool other = j + part < c->count && j + part != i;
                const double weight = other && weighted ? weight_at(c, true, j + part) : 1;
                const double distance = other && weight > 0 ? row[c->members[j + part]] : 0;
                sums[part] += weight * distance;
                farthest[part] = GJ_MAX(farthest[part], distance);
            }
        c->to_rest[i] = gj_sum(sums, 4);
        c->farthest[i] = weight_at(c, weighted, i) > 0 ? gj_largest_magnitude(farthest, 4) : 0;
        c->to_splinter[i] = 0;
        c->moved[i] = false;
    }
}

static void sum_distances(void *shared, gj_chunk chunk)
{
    const cluster *c = shared;
    if (c->weights)
        sum_rows(c, true, chunk);
    else
        sum_rows(c, false, chunk);
}

/* Moves one member, and returns the next to go, or -1. A weight of 1 is the member itself. */
GJ_INLINE int64_t move(cluster *c, bool weighted, int64_t mover)
{
    const double *row = c->table + c->members[mover] * c->n, moving = weight_at(c, weighted, mover);
    const double rest = c->rest -= moving, group = c->group += moving;
    double most = 0;
    int64_t next = -1;
    c->moved[mover] = true;
    for (int64_t i = 0; i < c->count; i++) {
        const double distance = moving * row[c->members[i]], weight = weight_at(c, weighted, i);
        const double gain = (c->to_rest[i] -= distance) * group -
                            (c->to_splinter[i] += distance) * (rest - GJ_MIN(weight, 1));
        if (gain > most && !c->moved[i] && weight > 0) {
            most = gain;
            next = i;
        }
    }
    return next;
}

/* Puts the splinter group first, keeping the order within each part. */
static gj_status split(gj_context *ctx, cluster *c, int32_t *spare, int64_t *splinter,
                       double *diameter)
{
    gj_plan plan = gj_plan_loop(ctx, c->count, (double)c->count);
    GJ_TRY(gj_run(ctx, &plan, sum_distances, c));
    *diameter = gj_largest_magnitude(c->farthest, c->count);
    int64_t mover = -1, rest = 0, present = 0;
    c->rest = c->group = 0;
    for (int64_t i = 0; i < c->count; i++) {
        const double weight = weight_at(c, c->weights, i);
        c->rest += weight;
        present += weight > 0;
        mover = weight > 0 && (mover < 0 || c->to_rest[i] > c->to_rest[mover]) ? i : mover;
    }
    /* One member always stays, but for a sole one: the first must have weight. */
    for (*splinter = 0; mover >= 0 && *splinter < GJ_MAX(present - 1, 1); ++*splinter) {
        mover = c->weights ? move(c, true, mover) : move(c, false, mover);
        if (*splinter % 64 == 63)
            GJ_TRY(gj_poll(ctx));
    }
    for (int64_t i = 0; c->weights && *diameter > 0 && i < c->count; i++)
        if (weight_at(c, true, i) == 0)
            *splinter += c->moved[i] = c->to_splinter[i] * c->rest < c->to_rest[i] * c->group;
    for (int64_t i = 0, first = 0; i < c->count; i++)
        *(c->moved[i] ? &c->members[first++] : &spare[rest++]) = c->members[i];
    GJ_COPY(c->members + *splinter, spare, rest);
    return GJ_OK;
}

static gj_status divide(gj_context *ctx, const gj_metric *metric, const gj_items *items,
                        const double *weights, double *linkage)
{
    gj_space space;
    GJ_TRY(gj_space_init(ctx, &space, metric, items, NULL));
    const int64_t n = space.count;
    GJ_REQUIRE(ctx, linkage || n == 1, "the output is null");
    double lightest, heaviest;
    GJ_TRY(gj_check_fit_weights(ctx, weights, n, &lightest, &heaviest));
    GJ_REQUIRE(ctx, heaviest >= 1e-50 && heaviest <= 1e50,
               "the largest weight must be from 1e-50 to 1e50");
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
    cluster c = {table, weights, n, .members = NULL};
    GJ_TRY(gj_merges_init(ctx, &merges, n));
    GJ_TRY(gj_count_up(ctx, &order, n));
    GJ_ALLOC(ctx, spare, n);
    GJ_ALLOC(ctx, ends, n);
    GJ_ALLOC(ctx, c.to_rest, n);
    GJ_ALLOC(ctx, c.to_splinter, n);
    GJ_ALLOC(ctx, c.farthest, n);
    GJ_ALLOC(ctx, c.moved, n);
    ends[0] = (int32_t)n;
    /* Splits are listed from the end, so that each comes after those inside it. Items of no
     * weight are listed from the start, so that no cut makes a cluster of them alone. */
    for (int64_t begin = 0, early = 0, next = merges.count = n - 1; begin < n;
         begin += ends[begin] == begin + 1) {
        c.members = order + begin;
        if ((c.count = ends[begin] - begin) == 1)
            continue;
        int64_t splinter;
        double diameter;
        GJ_TRY(split(ctx, &c, spare, &splinter, &diameter));
        /* Equal items come apart in any order, and one at a time would take cubic time. */
        for (int64_t i = 1; diameter == 0 && i < c.count; i++) {
            merges.edges[weight_at(&c, weights, i) > 0 ? --next : early++] =
                (gj_edge){c.members[0], c.members[i], 0};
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
                      const double *weights, double *linkage)
{
    return GJ_PUBLIC_CALL(ctx, divide(ctx, metric, items, weights, linkage));
}
