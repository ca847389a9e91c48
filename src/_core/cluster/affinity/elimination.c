/* An order in which a sparse factoring fills in little: approximate minimum degree (Amestoy, Davis
 * and Duff, 1996).
 *
 * Eliminating a vertex makes a clique of its neighbours, which is kept as a list of its members and
 * not as edges. Vertices that come to have the same neighbours are merged, and leave together. */
#include "cluster/affinity/elimination.h"

#include "base/parallel.h"

typedef struct {
    /* While it waits, its cliques and then its other neighbours; afterwards, its clique. */
    int32_t *list;
    int32_t cliques, length;
    int32_t size; /* how many vertices it stands for: 0 once gone, negative in the newest clique */
    int32_t degree; /* a bound; afterwards, its clique's size, or 0 if a later one holds it */
    int32_t outside, step; /* of its clique, how much lies outside that of this step */
} vertex;

typedef struct {
    int32_t previous, next; /* of the same degree or, in the newest clique, the same hash */
    int32_t follower, last; /* of the vertices that it stands for */
} links;

typedef struct {
    gj_context *ctx;
    vertex *vertices;
    links *links;
    int32_t *by_degree, *by_hash;
    int64_t *marks, mark;
    int32_t *pool;
    int64_t n, room, left, lowest;
    gj_watch watch;
} eliminator;

static void enqueue(eliminator *e, int32_t v)
{
    int32_t *head = &e->by_degree[e->vertices[v].degree];
    e->links[v].previous = -1;
    if ((e->links[v].next = *head) >= 0)
        e->links[*head].previous = v;
    *head = v;
    e->lowest = GJ_MIN(e->lowest, e->vertices[v].degree);
}

static void dequeue(const eliminator *e, int32_t v)
{
    const links own = e->links[v];
    if (own.next >= 0)
        e->links[own.next].previous = own.previous;
    *(own.previous >= 0 ? &e->links[own.previous].next : &e->by_degree[e->vertices[v].degree]) =
        own.next;
}

static void follow(const eliminator *e, int32_t leader, int32_t v)
{
    e->links[e->links[leader].last].follower = v;
    e->links[leader].last = e->links[v].last;
    e->vertices[v].size = 0;
}

/* Replaces the pivot's list by its clique, which takes the place of those that it was in. */
static gj_status form_clique(eliminator *e, vertex *pivot)
{
    if (e->room < e->left)
        GJ_ALLOC(e->ctx, e->pool, e->room = 2 * e->n);
    int32_t *members = e->pool, count = 0;
    pivot->size = pivot->degree = 0;
    for (int32_t i = 0; i <= pivot->cliques; i++) {
        vertex *from = i < pivot->cliques ? &e->vertices[pivot->list[i]] : pivot;
        for (int32_t at = from == pivot ? i : 0; at < from->length; at++) {
            vertex *member = &e->vertices[from->list[at]];
            if (member->size <= 0)
                continue;
            dequeue(e, members[count++] = from->list[at]);
            pivot->degree += member->size;
            member->size = -member->size;
        }
        if (from != pivot)
            from->degree = 0;
    }
    pivot->list = members, pivot->length = count;
    e->pool += count, e->room -= count;
    return GJ_OK;
}

static void measure_overlaps(const eliminator *e, const vertex *pivot, int32_t step)
{
    for (int32_t i = 0; i < pivot->length; i++) {
        const vertex *member = &e->vertices[pivot->list[i]];
        for (int32_t at = 0; at < member->cliques; at++) {
            vertex *clique = &e->vertices[member->list[at]];
            clique->outside =
                (clique->step == step ? clique->outside : clique->degree) + member->size;
            clique->step = step;
        }
    }
}

/* Drops from a member's list what the pivot's clique now covers, and bounds its degree beyond it. A
 * member with nothing beyond leaves with the pivot. */
static gj_status update_member(eliminator *e, int32_t p, int32_t v)
{
    vertex *own = &e->vertices[v];
    int64_t beyond = 0, hash = 0;
    int32_t kept = 0;
    for (int32_t at = 0; at < own->cliques; at++) {
        vertex *clique = &e->vertices[own->list[at]];
        if (clique->outside <= 0) {
            clique->degree = 0;
            continue;
        }
        beyond += clique->outside;
        hash += own->list[kept++] = own->list[at];
    }
    const int32_t cliques = kept;
    for (int32_t at = own->cliques; at < own->length; at++)
        if (e->vertices[own->list[at]].size > 0) {
            beyond += e->vertices[own->list[at]].size;
            hash += own->list[kept++] = own->list[at];
        }
    /* The pivot, or a clique of the pivot's, has made room. */
    GJ_REQUIRE(e->ctx, kept < own->length, "the matrix's entries are not placed symmetrically");
    if (!kept) {
        e->vertices[p].degree += own->size;
        e->left += own->size;
        follow(e, p, v);
        return GJ_OK;
    }
    own->list[kept] = own->list[cliques];
    own->list[cliques] = p;
    own->cliques = cliques + 1, own->length = kept + 1;
    own->degree = (int32_t)GJ_MIN(own->degree, beyond);
    int32_t *head = &e->by_hash[e->links[v].previous = (int32_t)(hash % e->n)];
    e->links[v].next = *head;
    *head = v;
    return GJ_OK;
}

static void merge_twins(eliminator *e, int32_t *head)
{
    for (int32_t v = *head; v >= 0 && e->links[v].next >= 0; v = e->links[v].next) {
        vertex *own = &e->vertices[v];
        if (!own->size)
            continue;
        e->mark++;
        for (int32_t at = 0; at < own->length; at++)
            e->marks[own->list[at]] = e->mark;
        for (int32_t u = e->links[v].next; u >= 0; u = e->links[u].next) {
            const vertex *other = &e->vertices[u];
            bool same = other->size && other->length == own->length;
            for (int32_t at = 0; same && at < other->length; at++)
                same = e->marks[other->list[at]] == e->mark;
            if (same) {
                own->size += other->size;
                follow(e, v, u);
            }
        }
    }
    *head = -1;
}

static gj_status eliminate(eliminator *e, int32_t p, int32_t step)
{
    vertex *pivot = &e->vertices[p];
    int64_t work = 0;
    dequeue(e, p);
    e->left -= pivot->size;
    GJ_TRY(form_clique(e, pivot));
    measure_overlaps(e, pivot, step);
    for (int32_t i = 0; i < pivot->length; i++) {
        work += e->vertices[pivot->list[i]].length;
        GJ_TRY(update_member(e, p, pivot->list[i]));
    }
    for (int32_t i = 0; i < pivot->length; i++)
        if (e->vertices[pivot->list[i]].size)
            merge_twins(e, &e->by_hash[e->links[pivot->list[i]].previous]);
    int32_t kept = 0;
    for (int32_t i = 0; i < pivot->length; i++) {
        vertex *member = &e->vertices[pivot->list[i]];
        if (!(member->size = -member->size))
            continue;
        member->degree = (int32_t)gj_clamp(
            GJ_MIN((int64_t)member->degree + pivot->degree, e->left) - member->size, 0, e->n);
        enqueue(e, pivot->list[kept++] = pivot->list[i]);
    }
    pivot->length = kept;
    return gj_gives_up(&e->watch, 100 + 10 * work) ? e->ctx->stop : GJ_OK;
}

gj_status gj_order_elimination(gj_context *ctx, const gj_matrix *a, int32_t *order)
{
    const int64_t n = a->rows;
    eliminator e = {ctx, .n = n, .left = n, .watch = {ctx, 0}};
    int32_t *lists;
    GJ_ALLOC(ctx, lists, a->indptr[n]);
    GJ_ALLOC(ctx, e.vertices, n);
    GJ_ALLOC(ctx, e.links, n);
    GJ_ALLOC_FILLED(ctx, e.by_degree, n + 1, 0xff);
    GJ_ALLOC_FILLED(ctx, e.by_hash, n, 0xff);
    GJ_ALLOC_FILLED(ctx, e.marks, n, 0);
    for (int32_t v = 0; v < n; v++) {
        const gj_row row = gj_row_of(a, v);
        const int32_t count = (int32_t)row.count;
        /* A hub would be updated at almost every step, and belongs at the end anyway. */
        const bool is_hub = (int64_t)count * count > 100 * n;
        e.vertices[v] = (vertex){lists + a->indptr[v], 0, count, !is_hub, count, 0, 0};
        e.links[v] = (links){.follower = -1, .last = v};
        GJ_COPY(e.vertices[v].list, row.columns, count);
        if (is_hub)
            order[--e.left] = v;
        else
            enqueue(&e, v);
        GJ_POLL_AT(ctx, v);
    }
    for (int32_t step = 1; e.left; step++) {
        while (e.by_degree[e.lowest] < 0)
            e.lowest++;
        const int32_t pivot = e.by_degree[e.lowest];
        GJ_TRY(eliminate(&e, pivot, step));
        for (int32_t v = pivot; v >= 0; v = e.links[v].follower)
            *order++ = v;
    }
    return GJ_OK;
}
