/* Zahn's test of a spanning tree's edges against those around them, and one against whole groups.
 */
#include "base/matrix.h"
#include "base/parallel.h"
#include "graph/dendrogram.h"
#include "graph/sets.h"

/* How far a gap must exceed a group's own. Thin groups are chains of chance gaps, each a little
 * longer than the last. */
static const double CLEAR_MARGIN = 1.4;

/* Edge e is half-edges 2e and 2e + 1, each in the list of the vertex that it leaves. */
typedef struct {
    const double *linkage;
    bool *counted; /* by edge: it has a length, and weight at both ends */
    int64_t *first, *next;
    int32_t *vertices;
    int32_t *order; /* of the edges, in which neighbours in the tree tend to be close */
    int64_t depth;
    double factor, deviations, group_factor, *scores;
} tree_job;

/* Adds the count, sum and squares of lengths, in `unit`, beyond the vertex that `half` leaves. */
static void add_beyond(const tree_job *job, int64_t half, int64_t depth, double unit, double *sums)
{
    for (int64_t other = job->first[job->vertices[half]]; other >= 0; other = job->next[other]) {
        if (other == half)
            continue;
        const double length = job->linkage[4 * (other / 2) + 2] / unit;
        sums[0]++;
        sums[1] += length;
        sums[2] += length * length;
        if (depth > 1)
            add_beyond(job, other ^ 1, depth - 1, unit, sums);
    }
}

static void score_edges(void *shared, gj_chunk chunk)
{
    const tree_job *job = shared;
    for (int64_t at = chunk.begin; at < chunk.end; at++) {
        const int64_t edge = job->order[at];
        const double length = job->linkage[4 * edge + 2];
        double allowed = job->counted[edge] ? DBL_MIN : INFINITY;
        for (int side = 0; side < 2 && allowed < INFINITY; side++) {
            double sums[3] = {0};
            add_beyond(job, 2 * edge + side, job->depth, length, sums);
            const double mean = sums[1] / sums[0],
                         deviation = sqrt(fmax(sums[2] / sums[0] - mean * mean, 0));
            allowed =
                sums[0] < (double)job->depth
                    ? INFINITY
                    : fmax(allowed, fmax(job->factor * mean, mean + job->deviations * deviation));
        }
        job->scores[edge] = 1 / allowed;
    }
}

/* Going down the linkage, each merge takes its place between the merges of its two parts. */
static gj_status order_edges(gj_context *ctx, tree_job *job, int64_t n)
{
    int32_t *starts;
    GJ_ALLOC_FILLED(ctx, job->order, n, 0);
    GJ_ALLOC_FILLED(ctx, starts, n, 0);
    for (int64_t edge = n - 2; edge >= 0; edge--) {
        const int64_t left = (int64_t)job->linkage[4 * edge] - n,
                      right = (int64_t)job->linkage[4 * edge + 1] - n;
        const int32_t place =
            starts[edge] + (left < 0 ? 0 : (int32_t)job->linkage[4 * left + 3] - 1);
        job->order[place] = (int32_t)edge;
        if (left >= 0)
            starts[left] = starts[edge];
        if (right >= 0)
            starts[right] = place + 1;
        GJ_POLL_AT(ctx, edge);
    }
    return GJ_OK;
}

typedef struct {
    int64_t edges;
    double length; /* of them all */
    double gap;    /* the longest that joined two parts of `depth` vertices or more */
} group;

/* Joins the vertices by rising length, except across inconsistent edges. The mean of a whole group
 * varies less than that of a few steps, and its sparse rim counts for little, so narrower gaps
 * show. */
static gj_status score_between_groups(gj_context *ctx, const tree_job *job, int64_t n)
{
    gj_link *sets;
    group *groups;
    GJ_TRY(gj_sets_init(ctx, &sets, n));
    GJ_ALLOC_FILLED(ctx, groups, n, 0);
    for (int64_t edge = 0; edge < n - 1; edge++) {
        GJ_POLL_AT(ctx, edge);
        if (!job->counted[edge])
            continue;
        const int32_t first = gj_root(sets, job->vertices[2 * edge]),
                      second = gj_root(sets, job->vertices[2 * edge + 1]);
        const group a = groups[first], b = groups[second];
        const int64_t smaller = GJ_MIN(a.edges, b.edges) + 1;
        const double length = job->linkage[4 * edge + 2], gap = GJ_MAX(a.gap, b.gap);
        if (smaller >= 4 * job->depth) {
            const double mean = fmax(a.length / (double)a.edges, b.length / (double)b.edges);
            job->scores[edge] = fmax(job->scores[edge],
                                     length / fmax(job->group_factor * mean, CLEAR_MARGIN * gap));
        }
        if (job->scores[edge] <= 1)
            groups[gj_join(sets, first, second)] =
                (group){a.edges + b.edges + 1, a.length + b.length + length,
                        smaller >= job->depth ? length : gap};
    }
    return GJ_OK;
}

static gj_status score(gj_context *ctx, tree_job *job, const int64_t *pairs, const double *weights,
                       int64_t n)
{
    GJ_TRY(gj_check_linkage(ctx, job->linkage, n));
    GJ_REQUIRE(ctx,
               pairs && job->scores && job->depth >= 1 && job->depth <= 100 && job->factor > 0 &&
                   job->deviations >= 0 && job->group_factor > 0,
               "an array is null, or depth, a factor or deviations is out of range");
    double lightest, heaviest;
    GJ_TRY(gj_check_weights(ctx, weights, n, &lightest, &heaviest));
    gj_link *copies;
    bool *present;
    GJ_ALLOC_ZEROS(ctx, present, n);
    GJ_ALLOC(ctx, job->counted, n);
    GJ_TRY(gj_sets_init(ctx, &copies, n));
    GJ_ALLOC(ctx, job->first, n);
    GJ_ALLOC(ctx, job->next, 2 * n);
    GJ_ALLOC(ctx, job->vertices, 2 * n);
    memset(job->first, 0xff, (size_t)n * sizeof *job->first);
    for (int64_t half = 0; half < 2 * (n - 1); half++) {
        GJ_REQUIRE(ctx, pairs[half] >= 0 && pairs[half] < n, "a pair names item %" PRId64,
                   pairs[half]);
        if (half % 2 && job->linkage[4 * (half / 2) + 2] == 0)
            gj_join(copies, (int32_t)pairs[half - 1], (int32_t)pairs[half]);
        GJ_POLL_AT(ctx, half);
    }
    for (int32_t item = 0; weights && item < n; item++)
        present[gj_root(copies, item)] |= weights[item] > 0;
    for (int64_t edge = 0; edge < n - 1; edge++) {
        int32_t *ends = job->vertices + 2 * edge;
        for (int side = 0; side < 2; side++)
            ends[side] = gj_root(copies, (int32_t)pairs[2 * edge + side]);
        job->counted[edge] =
            job->linkage[4 * edge + 2] > 0 && (!weights || (present[ends[0]] && present[ends[1]]));
        for (int side = 0; side < 2 && job->counted[edge]; side++) {
            job->next[2 * edge + side] = job->first[ends[side]];
            job->first[ends[side]] = 2 * edge + side;
        }
        GJ_POLL_AT(ctx, edge);
    }
    GJ_TRY(order_edges(ctx, job, n));
    gj_plan plan = gj_plan_chunks(ctx, n - 1, 64, 20 * (double)(job->depth * job->depth));
    GJ_TRY(gj_run(ctx, &plan, score_edges, job));
    return score_between_groups(ctx, job, n);
}

gj_status gj_inconsistency(gj_context *ctx, const double *linkage, const int64_t *pairs,
                           const double *weights, int64_t n, int64_t depth, double factor,
                           double deviations, double group_factor, double *scores)
{
    tree_job job = {linkage,
                    .depth = depth,
                    .factor = factor,
                    .deviations = deviations,
                    .group_factor = group_factor,
                    .scores = scores};
    return GJ_PUBLIC_CALL(ctx, score(ctx, &job, pairs, weights, n));
}
