/* Optimal leaf ordering (Bar-Joseph, Gifford and Jaakkola, 2001).
 *
 * Leaves are named by their places in the tree as given, so that a node is a range of them. Any two
 * leaves are the ends of some orders of the lowest node above both, and `costs` holds the least sum
 * of neighbours' distances among those. */
#include "base/parallel.h"
#include "graph/dendrogram.h"

enum {
    ROWS = 4,  /* ends that share one reading of the tables */
    TILE = 512 /* columns of their results that stay in the cache meanwhile */
};

typedef struct {
    int64_t begin, end;
} range;

typedef struct {
    int64_t begin, middle, end; /* a leaf's middle is its end */
} node;

typedef struct {
    gj_context *ctx;
    const double *distances;
    int64_t n;
    int64_t *items;
    double *gaps, *costs; /* n by n; only the gaps above the diagonal are set */
    double *scratch;
    node left, right;
    range starts; /* a child of `left` */
} ordering;

/* Where an order of the node can end if it starts at `place`. */
static range far_ends(node at, int64_t place)
{
    return at.middle == at.end || place >= at.middle ? (range){at.begin, at.middle}
                                                     : (range){at.middle, at.end};
}

static void fill_gaps(void *shared, gj_chunk chunk)
{
    const ordering *o = shared;
    for (int64_t a = chunk.begin; a < chunk.end; a++) {
        o->costs[a * o->n + a] = 0;
        for (int64_t b = a + 1; b < o->n; b++) {
            const int64_t i = GJ_MIN(o->items[a], o->items[b]),
                          j = GJ_MAX(o->items[a], o->items[b]);
            o->gaps[a * o->n + b] = o->distances[i * o->n + j - (i + 1) * (i + 2) / 2];
        }
    }
}

/* out[r][j] is the least from[r][k] + table[k][j], for k in `through` and j in `to`. */
static void extend(const ordering *o, const double *const from[ROWS], const double *table,
                   range through, range to, double *restrict out, gj_watch *watch)
{
    for (int64_t first = to.begin; first < to.end; first += TILE) {
        const int64_t count = GJ_MIN(TILE, to.end - first);
        double least[ROWS][TILE];
        for (int r = 0; r < ROWS; r++)
            for (int64_t j = 0; j < count; j++)
                least[r][j] = INFINITY;
        for (int64_t k = through.begin; k < through.end && !gj_gives_up(watch, 4 * count); k += 2) {
            const int64_t next = GJ_MIN(k + 1, through.end - 1);
            const double *a = table + k * o->n + first, *b = table + next * o->n + first;
            for (int r = 0; r < ROWS; r++) {
                const double to_a = from[r][k], to_b = from[r][next];
                for (int64_t j = 0; j < count; j++) {
                    const double better = GJ_MIN(to_a + a[j], to_b + b[j]);
                    least[r][j] = GJ_MIN(least[r][j], better);
                }
            }
        }
        for (int r = 0; r < ROWS; r++)
            GJ_COPY(out + r * o->n + first, least[r], count);
    }
}

/* From some leaves of the left child to every leaf of the right: first into it, then through it. */
static void join_ends(void *shared, gj_chunk chunk)
{
    const ordering *o = shared;
    const int64_t n = o->n, first = o->starts.begin + chunk.begin, count = chunk.end - chunk.begin;
    const node right = o->right;
    double *entering = o->scratch + chunk.worker * 2 * ROWS * n, *leaving = entering + ROWS * n;
    const double *within[ROWS], *entered[ROWS];
    gj_watch watch = {o->ctx, 0};
    for (int r = 0; r < ROWS; r++) {
        within[r] = o->costs + (first + GJ_MIN(r, count - 1)) * n;
        entered[r] = entering + r * n;
    }
    extend(o, within, o->gaps, far_ends(o->left, first), (range){right.begin, right.end}, entering,
           &watch);
    extend(o, entered, o->costs, far_ends(right, right.begin), (range){right.begin, right.middle},
           leaving, &watch);
    extend(o, entered, o->costs, far_ends(right, right.middle), (range){right.middle, right.end},
           leaving, &watch);
    for (int64_t j = right.begin; j < right.end; j++)
        for (int64_t r = 0; r < count; r++)
            o->costs[(first + r) * n + j] = o->costs[j * n + first + r] = leaving[r * n + j];
}

static gj_status join(ordering *o, int workers)
{
    const node left = o->left;
    const double across = (double)(o->right.end - o->right.begin);
    for (int side = 0; side < 2; side++) {
        o->starts = side ? (range){left.middle, left.end} : (range){left.begin, left.middle};
        const int64_t count = o->starts.end - o->starts.begin;
        gj_plan plan = gj_plan_chunks(
            o->ctx, count, ROWS, across * (across + (double)(left.end - left.begin - count)) / 4);
        plan.workers = GJ_MIN(plan.workers, workers);
        GJ_TRY(gj_run(o->ctx, &plan, join_ends, o));
    }
    return GJ_OK;
}

/* The leaf in `lefts` and that in `rights` with the least before[a] + table[a][b] + after[b]. */
static range cheapest(const ordering *o, const double *before, const double *table,
                      const double *after, range lefts, range rights, gj_watch *watch)
{
    range pair = {lefts.begin, rights.begin};
    double least = INFINITY;
    for (int64_t a = lefts.begin; a < lefts.end && !gj_gives_up(watch, rights.end - rights.begin);
         a++)
        for (int64_t b = rights.begin; b < rights.end; b++) {
            const double cost = before[a] + table[a * o->n + b] + after[b];
            if (cost < least)
                least = cost, pair = (range){a, b};
        }
    return pair;
}

/* From the root down, a node's two ends give the leaves at which its children meet. */
static gj_status flip(const ordering *o, const node *nodes, double *linkage)
{
    const int64_t n = o->n;
    const node root = nodes[2 * n - 2];
    gj_watch watch = {o->ctx, 0};
    range *ends; /* each node's first and last leaf */
    GJ_ALLOC(o->ctx, ends, 2 * n - 1);
    GJ_ZERO(o->scratch, n);
    ends[2 * n - 2] = cheapest(o, o->scratch, o->costs, o->scratch, far_ends(root, n - 1),
                               far_ends(root, 0), &watch);
    for (int64_t i = n - 2; i >= 0; i--) {
        const int64_t left = (int64_t)linkage[4 * i], right = (int64_t)linkage[4 * i + 1];
        const range own = ends[n + i];
        const int64_t low = GJ_MIN(own.begin, own.end), high = GJ_MAX(own.begin, own.end);
        const range met =
            cheapest(o, o->costs + low * n, o->gaps, o->costs + high * n,
                     far_ends(nodes[left], low), far_ends(nodes[right], high), &watch);
        const bool flips = own.begin > own.end;
        ends[left] = flips ? (range){met.begin, low} : (range){low, met.begin};
        ends[right] = flips ? (range){high, met.end} : (range){met.end, high};
        linkage[4 * i + flips] = (double)left;
        linkage[4 * i + !flips] = (double)right;
    }
    return o->ctx->stop;
}

static gj_status order_leaves(gj_context *ctx, const double *distances, int64_t n, double *linkage)
{
    GJ_TRY(gj_check_linkage(ctx, linkage, n));
    if (n < 3)
        return GJ_OK;
    GJ_REQUIRE(ctx, distances, "the distances are null");
    GJ_TRY(gj_require_memory(ctx, 16 * (double)n * (double)n, "Ordering the leaves",
                             "leave them as they are"));
    ordering o = {ctx, distances, n, .items = NULL};
    const gj_plan plan = gj_plan_loop(ctx, n, 2 * (double)n);
    node *nodes;
    GJ_ALLOC(ctx, nodes, 2 * n - 1);
    GJ_ALLOC(ctx, o.items, n);
    GJ_ALLOC(ctx, o.gaps, n * n);
    GJ_ALLOC(ctx, o.costs, n * n);
    GJ_ALLOC(ctx, o.scratch, plan.workers * 2 * ROWS * n);
    for (int64_t i = 0; i < 2 * n - 1; i++) {
        const int64_t before = i < n ? 1 : nodes[(int64_t)linkage[4 * (i - n)]].end;
        nodes[i] =
            (node){0, before, i < n ? 1 : before + nodes[(int64_t)linkage[4 * (i - n) + 1]].end};
    }
    for (int64_t i = 2 * n - 2; i >= n; i--)
        for (int side = 0; side < 2; side++) {
            node *child = &nodes[(int64_t)linkage[4 * (i - n) + side]];
            const int64_t shift = side ? nodes[i].middle : nodes[i].begin;
            *child = (node){shift, child->middle + shift, child->end + shift};
        }
    for (int64_t i = 0; i < n; i++)
        o.items[nodes[i].begin] = i;
    GJ_TRY(gj_run(ctx, &plan, fill_gaps, &o));
    for (int64_t i = 0; i < n - 1; i++) {
        o.left = nodes[(int64_t)linkage[4 * i]];
        o.right = nodes[(int64_t)linkage[4 * i + 1]];
        GJ_TRY(join(&o, plan.workers));
        GJ_TRY(gj_progress(ctx, "ordering leaves", i + 1, n - 1));
    }
    return flip(&o, nodes, linkage);
}

gj_status gj_order_leaves(gj_context *ctx, const double *distances, int64_t n, double *linkage)
{
    return GJ_PUBLIC_CALL(ctx, order_leaves(ctx, distances, n, linkage));
}
