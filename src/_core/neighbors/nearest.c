#include "neighbors/nearest.h"

enum {
    FEWEST_FIRST = 8, /* the bounds of the first list in a search by weight */
    MOST_FIRST = 32
};

typedef struct {
    gj_nearest_query query;
    const double *weights; /* if not null, items that have none are passed over */
    const uint32_t *empty; /* null, or by node: whether that is all of its items */
    gj_keyed *heaps;       /* for each worker, one per lane and one more */
    int64_t per_worker;
} nearest_job;

typedef struct {
    int64_t k;
    double beyond;
    gj_keyed *heaps;
    int64_t sizes[GJ_BATCH];
} batch_heaps;

/* The heap keeps the `k` first items, with the last of them on top. False if `item` is not one. */
GJ_INLINE bool offer(gj_keyed *heap, int64_t *size, int64_t k, gj_keyed item)
{
    int64_t at = 0;
    if (*size < k) {
        for (at = (*size)++; at && gj_precedes(heap[(at - 1) / 2], item); at = (at - 1) / 2)
            heap[at] = heap[(at - 1) / 2];
    } else if (gj_precedes(item, heap[0])) {
        for (int64_t child; (child = 2 * at + 1) < k; at = child) {
            child += gj_precedes(heap[child], heap[GJ_MIN(child + 1, k - 1)]);
            if (!gj_precedes(item, heap[child]))
                break;
            heap[at] = heap[child];
        }
    } else {
        return false;
    }
    heap[at] = item;
    return true;
}

GJ_INLINE void offer_site(const gj_index *index, const double *weights, gj_keyed *heap,
                          int64_t *size, int64_t k, int32_t position, double distance)
{
    GJ_EACH_COPY (item, index, position)
        if ((!weights || weights[item] > 0) &&
            !offer(heap, size, k, (gj_keyed){distance, gj_site_id(item, position)}))
            break;
}

GJ_INLINE void offer_sites(gj_walk *walk, const double *weights, const gj_meeting *found, int count)
{
    batch_heaps *state = walk->state;
    const int64_t k = state->k;
    for (const gj_meeting *site = found; site < found + count; site++)
        GJ_EACH_LANE (lane, site->lanes) {
            gj_keyed *heap = state->heaps + (int64_t)lane * k;
            if (site->distances[lane] > state->beyond)
                offer_site(walk->index, weights, heap, &state->sizes[lane], k, site->position,
                           site->distances[lane]);
            if (state->sizes[lane] == k)
                walk->limits[lane] = heap[0].key;
        }
}

static void meet(gj_walk *walk, const gj_meeting *found, int count)
{
    offer_sites(walk, NULL, found, count);
}

static void meet_weighted(gj_walk *walk, const gj_meeting *found, int count)
{
    offer_sites(walk, ((const nearest_job *)walk->job)->weights, found, count);
}

static uint64_t enter_unless_empty(gj_walk *walk, int32_t node, uint64_t lanes)
{
    return ((const nearest_job *)walk->job)->empty[node] ? 0 : lanes;
}

/* Turns a lane's nearest sites into its nearest items, which all lie in them. */
static int64_t add_copies(const gj_index *index, gj_keyed *nearest, int64_t sites, int64_t k,
                          gj_keyed *spare)
{
    int64_t size = 0;
    for (int64_t i = 0; i < sites; i++)
        offer_site(index, NULL, spare, &size, k, gj_position_of(nearest[i]), nearest[i].key);
    gj_sort_keyed(spare, size);
    GJ_COPY(nearest, spare, size);
    return size;
}

static void find_nearest(gj_walk *walk)
{
    const nearest_job *job = walk->job;
    const gj_index *index = walk->index;
    const int64_t k = job->query.k, sites = GJ_MIN(k, index->tree.count);
    batch_heaps state;
    state.k = k;
    state.beyond = job->query.beyond;
    state.heaps = job->heaps + walk->worker * job->per_worker;
    const bool ranked = index->scan == GJ_BY_PACKETS && sites <= GJ_MOST_RANKED &&
                        state.beyond < 0 && !job->weights && !index->space.has_zero_rows &&
                        !walk->space->has_zero_rows;
    if (job->query.expect)
        job->query.expect(walk, job->query.job);
    if (ranked)
        walk->kernels->rank(walk, (int)sites, state.heaps, k);
    uint64_t open = 0;
    for (int lane = 0; lane < walk->count; lane++) {
        walk->limits[lane] = ranked ? walk->limits[lane] : INFINITY;
        open |= (uint64_t)(walk->limits[lane] != GJ_DONE) << lane;
        state.sizes[lane] = 0;
    }
    walk->nearest = state.beyond < 0 && !job->weights ? sites : 0;
    if (open)
        gj_walk_tree(walk,
                     (gj_visitor){job->empty ? enter_unless_empty : NULL,
                                  job->weights ? meet_weighted : meet, false},
                     &state);
    walk->nearest = 0;
    for (int lane = 0; lane < walk->count; lane++) {
        gj_keyed *nearest = state.heaps + lane * k;
        int64_t count = sites;
        if (open >> lane & 1)
            gj_sort_keyed(nearest, count = state.sizes[lane]);
        else if (index->copies.next)
            count = add_copies(index, nearest, sites, k, state.heaps + job->per_worker - k);
        else
            gj_insertion_sort(nearest, count);
        job->query.take(walk, lane, nearest, count, job->query.job);
    }
}

static gj_status run_search(gj_context *ctx, gj_search *search, nearest_job job)
{
    gj_mark mark = gj_here(ctx);
    job.per_worker = gj_round_up((GJ_MAX(search->lanes, GJ_PACKET) + 1) * job.query.k, 8);
    GJ_ALLOC(ctx, job.heaps, search->workers * job.per_worker);
    return gj_release(ctx, mark, gj_search_run(ctx, search, find_nearest, &job));
}

gj_status gj_find_nearest(gj_context *ctx, gj_search *search, const gj_nearest_query *query)
{
    return run_search(ctx, search, (nearest_job){.query = *query});
}

typedef struct {
    const gj_nearest_query *query;
    const double *weights;
    const int64_t *length; /* of the lists in this round */
    bool *light;           /* by query: its list was full, and yet weighed too little */
} weighing;

static void take_if_enough(const gj_walk *walk, int lane, gj_keyed *nearest, int64_t count,
                           void *shared)
{
    const weighing *job = shared;
    int64_t kept = 0;
    double total = 0;
    for (int64_t i = 0; i < count; i++) {
        const double weight = gj_neighbor_weight(job->weights, nearest[kept] = nearest[i]);
        total += weight;
        kept += weight > 0;
    }
    const bool more = count == *job->length && count < walk->index->space.count;
    if (!(job->light[walk->queries[lane]] = more && !gj_amounts_to(total, (double)job->query->k)))
        job->query->take(walk, lane, nearest, kept, job->query->job);
}

static gj_status find_empty_nodes(gj_context *ctx, const gj_index *index, nearest_job *job)
{
    uint32_t *sites, *nodes;
    GJ_ALLOC(ctx, sites, index->tree.count);
    GJ_ALLOC(ctx, nodes, index->tree.n_nodes);
    for (int64_t site = 0; site < index->tree.count; site++) {
        sites[site] = true;
        GJ_EACH_COPY (item, index, site)
            sites[site] &= !(job->weights[item] > 0);
    }
    gj_tree_least(&index->tree, sites, nodes);
    job->empty = nodes;
    return GJ_OK;
}

/* The first round is the plain search, which is the fastest. Queries that it leaves short are asked
 * again for ever longer lists, past the items and nodes of no weight. */
gj_status gj_find_by_weight(gj_context *ctx, gj_search *search, const gj_nearest_query *query,
                            const double *weights)
{
    if (!weights)
        return gj_find_nearest(ctx, search, query);
    const gj_mark mark = gj_here(ctx);
    nearest_job job = {.query = *query};
    weighing own = {query, weights, &job.query.k, NULL};
    GJ_ALLOC_ZEROS(ctx, own.light, search->count);
    job.query.take = take_if_enough, job.query.job = &own, job.query.expect = NULL;
    for (int64_t length = gj_clamp(query->k, FEWEST_FIRST, MOST_FIRST);; length *= 2) {
        job.query.k = GJ_MIN(length, search->index->space.count);
        GJ_TRY(run_search(ctx, search, job));
        if (!memchr(own.light, true, (size_t)search->count))
            return gj_release(ctx, mark, GJ_OK);
        job.weights = weights;
        /* For a few queries, finding the empty nodes costs more than scanning them. */
        if (!job.empty && search->count > GJ_PACKET)
            GJ_TRY(find_empty_nodes(ctx, search->index, &job));
        gj_search_choose(search, own.light);
    }
}

gj_status gj_require_weight(gj_context *ctx, const gj_index *index, const double *weights,
                            int64_t wanted)
{
    if (!weights)
        return GJ_OK;
    double lightest, heaviest;
    GJ_TRY(gj_check_fit_weights(ctx, weights, index->space.count, &lightest, &heaviest));
    const double total = gj_sum(weights, index->space.count);
    GJ_REQUIRE(ctx, total < 1e100 && gj_amounts_to(total, (double)wanted),
               "sample_weight counts rows, so its sum, %g, must be from %" PRId64 " to 1e100",
               total, wanted);
    return GJ_OK;
}

void gj_finish_nearest(const gj_space *space, gj_keyed *nearest, int64_t count)
{
    for (gj_keyed *first = nearest; first < nearest + count; first += 64) {
        const int64_t run = GJ_MIN(64, nearest + count - first);
        double keys[64];
        for (int64_t i = 0; i < run; i++)
            keys[i] = first[i].key;
        gj_space_finish(space, keys, run);
        for (int64_t i = 0; i < run; i++)
            first[i].key = keys[i];
    }
}

bool gj_write_nearest(const gj_space *space, const gj_keyed *nearest, int64_t count, int32_t self,
                      int64_t k, int64_t *indices, gj_type type, void *distances)
{
    int64_t skipped = self < 0 ? count : 0;
    while (skipped < count && gj_item_of(nearest[skipped]) != self)
        skipped++;
    if (count - (skipped < count) < k)
        return false;
    for (int64_t i = 0; indices && i < k; i++)
        indices[i] = gj_item_of(nearest[i + (i >= skipped)]);
    for (int64_t first = 0; distances && first < k; first += 64) {
        const int64_t run = GJ_MIN(64, k - first);
        double buffer[64], *to = type == GJ_FLOAT64 ? (double *)distances + first : buffer;
        for (int64_t i = first; i < first + run; i++)
            to[i - first] = nearest[i + (i >= skipped)].key;
        gj_space_finish(space, to, run);
        for (int64_t i = 0; type == GJ_FLOAT32 && i < run; i++)
            ((float *)distances)[first + i] = (float)buffer[i];
    }
    return true;
}

gj_status gj_check_k(gj_context *ctx, const gj_index *index, int64_t k, bool without_self)
{
    GJ_REQUIRE(ctx, index, "the index is null");
    GJ_REQUIRE(ctx, k >= 1 && k <= index->space.count - without_self,
               "n_neighbors=%" PRId64 " must be from 1 to %s n_samples=%" PRId64 " of the fit", k,
               without_self ? "one less than the" : "the", index->space.count);
    return GJ_OK;
}

gj_status gj_check_weighted_k(gj_context *ctx, const gj_index *index, const double *weights,
                              int64_t k, bool without_self)
{
    if (!weights)
        return gj_check_k(ctx, index, k, without_self);
    GJ_REQUIRE(ctx, index && k >= 1 && k < INT64_C(1) << 40,
               "the index is null, or the neighbours' weight of %" PRId64 " is out of range", k);
    return GJ_OK;
}

gj_status gj_too_few_neighbors(gj_context *ctx, int64_t row, int64_t k)
{
    return gj_fail(ctx, GJ_INVALID,
                   "%" PRId64 " neighbors per row are required, but row %" PRId64
                   " of the sparse distances lists fewer",
                   k, row);
}

typedef struct {
    bool sites, without_self;
    int64_t k, *indices;
    gj_type type;
    void *distances;
    atomic_int short_row;
} output_job;

/* Output rows lie in the order of the queries, which is not that of the walk. */
static void prefetch_rows(const gj_walk *walk, void *shared)
{
    const output_job *job = shared;
    for (int lane = 0; lane < walk->count; lane++)
        for (int64_t i = 0; i < GJ_MIN(job->k + 7, 40); i += 8) {
            const int64_t at = walk->items[lane] * job->k + GJ_MIN(i, job->k - 1);
            __builtin_prefetch(job->indices + at, 1);
            if (job->distances)
                __builtin_prefetch(gj_offset(job->distances, job->type, at), 1);
        }
}

static void write_rows(const gj_walk *walk, int lane, gj_keyed *nearest, int64_t count,
                       void *shared)
{
    output_job *job = shared;
    const gj_index *index = walk->index;
    for (int32_t row = walk->items[lane]; row >= 0;
         row = job->sites ? gj_next_copy(index, row) : -1) {
        void *distances =
            job->distances ? (void *)gj_offset(job->distances, job->type, row * job->k) : NULL;
        if (!gj_write_nearest(&index->space, nearest, count, job->without_self ? row : -1, job->k,
                              job->indices + row * job->k, job->type, distances))
            job->short_row = row;
    }
}

/* Asking for the neighbours of the very array that was indexed is common, and needs no sorting. */
bool gj_are_the_items(const gj_index *index, const gj_items *queries)
{
    const gj_matrix *own = &index->space.items.x, *x = &queries->x;
    return index->space.family == GJ_VECTORS && queries->count == own->rows && !x->indptr &&
           x->values == own->values && x->type == own->type && x->rows == own->rows &&
           x->cols == own->cols && x->stride == own->stride;
}

gj_status gj_touch_lists(gj_context *ctx, int64_t count, int64_t *indices, gj_type type,
                         void *distances)
{
    if (count < 1 << 23)
        return GJ_OK;
    GJ_TRY(gj_fill(ctx, indices, 0, count, sizeof *indices));
    return distances ? gj_fill(ctx, distances, 0, count, gj_type_size(type)) : GJ_OK;
}

gj_status gj_nearest_items(gj_context *ctx, const gj_index *index, const gj_items *queries,
                           int64_t k, int64_t *indices, gj_type type, void *distances)
{
    GJ_TRY(gj_check_k(ctx, index, k, !queries));
    GJ_REQUIRE(ctx, indices && (unsigned)type <= GJ_FLOAT64,
               "the output is null or of an unknown type");
    output_job job = {
        !queries || gj_are_the_items(index, queries), !queries, k, indices, type, distances, -1};
    gj_search search;
    GJ_TRY(gj_search_init(ctx, &search, index, job.sites ? NULL : queries));
    GJ_TRY(gj_touch_lists(ctx, (queries ? queries->count : index->space.count) * k, indices, type,
                          distances));
    GJ_TRY(gj_find_nearest(ctx, &search,
                           &(gj_nearest_query){k + !queries, -1, write_rows, &job, prefetch_rows}));
    return job.short_row < 0 ? GJ_OK : gj_too_few_neighbors(ctx, job.short_row, k);
}

gj_status gj_index_nearest(gj_context *ctx, const gj_index *index, const gj_items *queries,
                           int64_t k, int64_t *indices, gj_type type, void *distances)
{
    return GJ_PUBLIC_CALL(ctx, gj_nearest_items(ctx, index, queries, k, indices, type, distances));
}
