/* Agglomeration on a table of costs, of which the part above the diagonal is held.
 *
 * A reducible method may merge all pairs of mutual nearest neighbours at once (Sumengen et al.,
 * 2021), in passes that stream through the table on all threads. When few are left, as where one
 * cluster absorbs the rest in turn, the nearest-neighbour chain finishes (Mullner, 2011). */
#include "base/heap.h"
#include "cluster/hierarchy/agglomerate.h"
#include "cluster/hierarchy/kernels.h"
#include "distance/frame.h"

enum {
    BANDS = 64, /* of rows, each with its own minima by column */
    ALONE = -1,
    ABSORBED = -2
};

typedef struct {
    gj_context *ctx;
    gj_agglomeration *state;
    int64_t count;
    double **rows; /* rows[i][j - i - 1] is the cost between i and a later j */
    int32_t *items;
    double *sizes, *heights; /* a height is that of the cluster's last merge */

    int32_t *mates; /* in a round: the later cluster that each absorbs */
    int32_t *kept, *paired, *unpaired;
    int64_t n_kept, n_paired, bands;
    double *least, *partners; /* by row, and then by column for each band */
} cost_table;

GJ_INLINE double *cost_at(const cost_table *t, int64_t i, int64_t j)
{
    return &t->rows[GJ_MIN(i, j)][llabs(i - j) - 1];
}

/* The cost from cluster `i` as it was to the union of `j` and its mate. */
GJ_INLINE double to_union(const cost_table *t, gj_linkage_method method, int64_t i, int64_t j)
{
    const int64_t mate = t->mates[j];
    return gj_combine(method, *cost_at(t, i, j), *cost_at(t, i, mate), t->heights[j], t->sizes[j],
                      t->sizes[mate], t->sizes[i]);
}

/* A row reads its own entries and those of absorbed clusters, which nobody writes. */
GJ_INLINE void update_row(const cost_table *t, gj_linkage_method method, int64_t at)
{
    const int64_t i = t->kept[at], mate = t->mates[i];
    const double size = t->sizes[i], mate_size = t->sizes[mate < 0 ? i : mate],
                 height = t->heights[i];
    double *row = t->rows[i];
    for (int64_t p = t->n_paired - 1, j; p >= 0 && (j = t->paired[p]) > i; p--) {
        const double own = to_union(t, method, i, j);
        row[j - i - 1] = mate < 0
                             ? own
                             : gj_combine(method, own, to_union(t, method, mate, j), height, size,
                                          mate_size, t->sizes[j] + t->sizes[t->mates[j]]);
    }
    for (int64_t p = t->n_kept - t->n_paired - 1, j;
         mate >= 0 && p >= 0 && (j = t->unpaired[p]) > i; p--)
        row[j - i - 1] = gj_combine(method, row[j - i - 1], *cost_at(t, mate, j), height, size,
                                    mate_size, t->sizes[j]);
}

static void update_rows(void *shared, gj_chunk chunk)
{
    const cost_table t = *(cost_table *)shared;
    for (int64_t at = chunk.begin; at < chunk.end; at++)
        t.state->method == GJ_AVERAGE    ? update_row(&t, GJ_AVERAGE, at)
        : t.state->method == GJ_COMPLETE ? update_row(&t, GJ_COMPLETE, at)
                                         : update_row(&t, t.state->method, at);
}

/* Closes the gaps in each row where it lies, and finds the minima. Bands are of equal area. */
static void compact_band(void *shared, gj_chunk chunk)
{
    const cost_table *t = shared;
    const int64_t count = t->n_kept;
    double *least = t->least + (1 + chunk.index) * count,
           *partners = t->partners + (1 + chunk.index) * count;
    int64_t ends[2];
    for (int side = 0; side < 2; side++)
        ends[side] = count - (int64_t)((double)count *
                                       sqrt(1 - (double)(chunk.index + side) / (double)t->bands));
    for (int64_t j = 0; j < count; j++)
        least[j] = INFINITY, partners[j] = 0;
    for (int64_t at = ends[0], place;
         at < ends[1] && !(at % 64 == 0 && gj_stopping(t->ctx, chunk.worker)); at++) {
        const int32_t *kept = t->kept + at + 1, first = t->kept[at] + 1;
        const int64_t length = count - at - 1;
        double *row = t->rows[t->kept[at]];
        for (int64_t p = 0; count < t->count && p < length; p++)
            row[p] = row[kept[p] - first];
        for (int64_t p = 0; count == t->count && t->state->method >= GJ_WARD && p < length; p++)
            row[p] = gj_center_cost(t->state->method, row[p] * row[p], t->sizes[at],
                                    t->sizes[at + 1 + p]);
        t->least[at] = gj_hierarchy_kernels_for(t->ctx)->note_least(
            row, length, (double)at, least + at + 1, partners + at + 1, &place);
        t->partners[at] = (double)(at + 1 + place);
    }
}

/* Renumbers the kept clusters, and leaves each one's nearest in `least` and `partners`. */
static gj_status compact(cost_table *t)
{
    const int64_t count = t->n_kept;
    t->bands = gj_clamp(count / 256, 1, BANDS);
    gj_plan plan =
        gj_plan_chunks(t->ctx, t->bands, 1, (double)count * (double)count / 2 / (double)t->bands);
    GJ_TRY(gj_run(t->ctx, &plan, compact_band, t));
    for (int64_t at = 0; at < count; at++) {
        const int64_t i = t->kept[at];
        t->rows[at] = t->rows[i];
        t->items[at] = t->items[i];
        t->heights[at] = t->heights[i];
        t->sizes[at] = t->sizes[i] + (t->mates[i] < 0 ? 0 : t->sizes[t->mates[i]]);
    }
    for (int64_t from = count; from <= t->bands * count; from += count)
        for (int64_t at = 0; at < count; at++)
            if (t->least[from + at] < t->least[at]) {
                t->least[at] = t->least[from + at];
                t->partners[at] = t->partners[from + at];
            }
    t->count = count;
    return GJ_OK;
}

/* With ties, it is enough that each is one of the other's nearest. */
static void match(cost_table *t)
{
    for (int64_t i = 0; i < t->count; i++)
        t->mates[i] = ALONE;
    for (int64_t i = 0; i < t->count; i++) {
        const int64_t j = (int64_t)t->partners[i];
        if (t->mates[i] == ALONE && t->mates[j] == ALONE && t->least[i] == t->least[j]) {
            t->mates[GJ_MIN(i, j)] = (int32_t)GJ_MAX(i, j);
            t->mates[GJ_MAX(i, j)] = ABSORBED;
        }
    }
    t->n_kept = t->n_paired = 0;
    for (int32_t i = 0; i < t->count; i++) {
        t->kept[t->n_kept] = t->paired[t->n_paired] = t->unpaired[t->n_kept - t->n_paired] = i;
        t->n_kept += t->mates[i] != ABSORBED;
        t->n_paired += t->mates[i] >= 0;
    }
}

/* From here on, `kept` lists the clusters that are left. */
static gj_keyed nearest_of(const cost_table *t, int64_t i, gj_keyed best)
{
    int64_t p = 0;
    for (; t->kept[p] < i; p++) {
        __builtin_prefetch(cost_at(t, t->kept[GJ_MIN(p + 16, t->n_kept - 1)], i));
        if (*cost_at(t, t->kept[p], i) < best.key)
            best = (gj_keyed){*cost_at(t, t->kept[p], i), t->kept[p]};
    }
    for (const double *row = t->rows[i]; ++p < t->n_kept;)
        if (row[t->kept[p] - i - 1] < best.key)
            best = (gj_keyed){row[t->kept[p] - i - 1], t->kept[p]};
    return best;
}

static gj_status merge_pair(cost_table *t, int64_t a, int64_t b)
{
    const double between = *cost_at(t, a, b);
    int64_t count = 0;
    for (int64_t p = 0; p < t->n_kept; p++) {
        const int32_t j = t->kept[count] = t->kept[p],
                      soon = t->kept[GJ_MIN(p + 16, t->n_kept - 1)];
        __builtin_prefetch(cost_at(t, soon, a));
        __builtin_prefetch(cost_at(t, soon, b));
        count += j != b;
        if (j != a && j != b)
            *cost_at(t, a, j) = gj_combine(t->state->method, *cost_at(t, a, j), *cost_at(t, b, j),
                                           between, t->sizes[a], t->sizes[b], t->sizes[j]);
    }
    t->n_kept = count;
    t->sizes[a] += t->sizes[b];
    gj_record_merge(t->state, t->items, t->heights, a, b, between);
    return gj_poll(t->ctx);
}

static gj_status follow_chains(cost_table *t)
{
    int32_t *chain = t->paired, *in_chain = t->mates;
    GJ_ZERO(in_chain, t->count);
    for (int64_t length = 0; t->n_kept > 1;) {
        if (!length)
            in_chain[chain[length++] = t->kept[0]] = true;
        const int32_t tip = chain[length - 1], previous = length > 1 ? chain[length - 2] : -1;
        const int64_t next =
            nearest_of(t, tip,
                       (gj_keyed){previous < 0 ? INFINITY : *cost_at(t, tip, previous), previous})
                .index;
        /* Only rounding can lead back further than one step. */
        if (!in_chain[next]) {
            in_chain[chain[length++] = (int32_t)next] = true;
            continue;
        }
        length -= 2;
        in_chain[tip] = in_chain[previous] = false;
        GJ_TRY(merge_pair(t, GJ_MIN(tip, previous), GJ_MAX(tip, previous)));
    }
    return GJ_OK;
}

/* Of any two clusters, one has a key no higher than their cost. A key is exact when it is still the
 * cost to its partner. */
static gj_status merge_in_order(cost_table *t)
{
    gj_heap heap;
    GJ_TRY(gj_heap_init(t->ctx, &heap, t->count));
    for (int64_t i = 0; i < t->count; i++)
        gj_heap_set(&heap, i, t->least[i]);
    while (t->n_kept > 1) {
        int64_t a = heap.entries[0].index, b = (int64_t)t->partners[a];
        if (heap.places[b] >= 0 && *cost_at(t, a, b) == heap.entries[0].key) {
            GJ_TRY(merge_pair(t, a, b));
            gj_heap_remove(&heap, b);
        }
        const gj_keyed nearest = nearest_of(t, a, (gj_keyed){INFINITY, a});
        t->partners[a] = (double)nearest.index;
        gj_heap_set(&heap, a, nearest.key);
    }
    return GJ_OK;
}

gj_status gj_merge_by_table(gj_context *ctx, gj_agglomeration *state, double *table,
                            const int32_t *order)
{
    const int64_t n = state->count, minima = n * (1 + gj_clamp(n / 256, 1, BANDS));
    cost_table t = {ctx, state, n, .n_kept = n};
    GJ_ALLOC(ctx, t.rows, n);
    GJ_ALLOC(ctx, t.items, n);
    GJ_ALLOC(ctx, t.sizes, n);
    GJ_TRY(gj_count_up(ctx, &t.kept, n));
    GJ_ALLOC_ZEROS(ctx, t.heights, n);
    GJ_ALLOC(ctx, t.mates, n);
    GJ_ALLOC(ctx, t.paired, n);
    GJ_ALLOC(ctx, t.unpaired, n);
    GJ_ALLOC(ctx, t.least, minima);
    GJ_ALLOC(ctx, t.partners, minima);
    for (int64_t i = 0; i < n; table += n - ++i) {
        t.rows[i] = table;
        t.sizes[i] = state->sizes[t.items[i] = order ? order[i] : (int32_t)i];
        t.mates[i] = ALONE;
    }
    GJ_TRY(compact(&t));
    if (!gj_is_reducible(state->method))
        return merge_in_order(&t);
    while (t.count > 1 && (match(&t), t.n_paired > t.count / 40)) {
        for (int64_t p = 0; p < t.n_paired; p++)
            gj_record_merge(t.state, t.items, t.heights, t.paired[p], t.mates[t.paired[p]],
                            t.least[t.paired[p]]);
        gj_plan plan = gj_plan_chunks(ctx, t.n_kept, 16, (double)t.n_paired * 3);
        GJ_TRY(gj_run(ctx, &plan, update_rows, &t));
        GJ_TRY(compact(&t));
    }
    for (int32_t i = 0; i < (t.n_kept = t.count); i++)
        t.kept[i] = i;
    return follow_chains(&t);
}
