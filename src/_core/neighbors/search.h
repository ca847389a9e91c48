/* Walking an index with batches of queries that lie close together.
 *
 * A method gives gj_search_run() a function to call for each batch. That sets a limit for each
 * query, or lane, and calls gj_walk_tree(), which reports every site within a lane's limit. Limits
 * are reduced distances (distance/space.h), and may be lowered on the way. */
#ifndef GJ_NEIGHBORS_SEARCH_H
#define GJ_NEIGHBORS_SEARCH_H

#include "distance/batch.h"
#include "neighbors/index.h"

#define GJ_EACH_LANE(lane, lanes)                                                                  \
    for (uint64_t left_##lane = (lanes), lane;                                                     \
         left_##lane && (lane = (uint64_t)__builtin_ctzll(left_##lane), true);                     \
         left_##lane &= left_##lane - 1)

/* The limit of a lane that wants nothing more. */
#define GJ_DONE (-INFINITY)

/* A site, and its exact distances by lane. Only those of `lanes` are set. */
typedef struct {
    int32_t position;
    uint64_t lanes;
    double *distances;
} gj_meeting;

typedef struct gj_walk gj_walk;

typedef struct {
    /* Optional: which of `lanes`, whose limits reach the node's box, should go in. */
    uint64_t (*enter)(gj_walk *walk, int32_t node, uint64_t lanes);
    /* A limit lowered during this call does not apply to the rest of `found`. */
    void (*meet)(gj_walk *walk, const gj_meeting *found, int count);
    bool limits_by_node; /* `enter` sets the limits anew for each node, and may raise them */
} gj_visitor;

struct gj_walk {
    _Alignas(64) double limits[GJ_BATCH];
    int count, worker;
    int32_t queries[GJ_BATCH]; /* positions, when the queries are the sites */
    int32_t items[GJ_BATCH];   /* in the queries' space */
    void *job, *state;         /* the method's: shared, and for this batch */
    int64_t nearest;           /* optional: a lane wants no more than its so many nearest sites */
    const gj_index *index;

    /* The rest is the walk's own. A box or a rough value beyond limit * grow + slack is out. */
    double slack[GJ_BATCH], grow;
    gj_context *ctx;
    const gj_space *space;
    gj_visitor visitor;
    void (*meet)(gj_walk *walk, const gj_meeting *found, int count); /* on the way to the visitor */
    void (*scan)(gj_walk *walk, const gj_node *leaf, uint64_t lanes);
    const struct gj_walk_kernels *kernels;
    double *packets;                 /* the queries' coordinates in the tree */
    int64_t leaves, scanned, passed; /* work so far: positions by packets, or pairs by tiles and
                                        those that got through */
    gj_batch *batch;
    gj_block block, sketches;
    double *rows;
    uint8_t *codes;
    gj_hit *hits;
};

/* The chosen queries among a fixed run of them, which one task forms into batches. */
typedef struct {
    int32_t first, count, batches;
} gj_stretch;

typedef struct {
    const gj_index *index;
    gj_space *space; /* null when the queries are the sites */
    int64_t count, lanes;
    int32_t *order, *homes; /* all the queries, sorted by a position that each lies near */
    int32_t *chosen, *starts;
    gj_stretch *stretches;
    gj_status status; /* of the last choice, which the next run passes on */
    int64_t batches;
    int64_t step, skipped_step; /* a run takes the batches at multiples of one but not the other */
    int workers;
    gj_walk *walks;
    void (*visit)(gj_walk *walk);
} gj_search;

/* Null queries are the sites. */
gj_status gj_search_init(gj_context *ctx, gj_search *search, const gj_index *index,
                         const gj_items *queries);

/* Later runs take only the queries that are flagged, or all if `wanted` is null. */
void gj_search_choose(gj_search *search, const bool *wanted);

gj_status gj_search_run(gj_context *ctx, gj_search *search, void (*visit)(gj_walk *walk),
                        void *job);

/* Lanes whose limit is GJ_DONE take no part. */
void gj_walk_tree(gj_walk *walk, gj_visitor visitor, void *state);

/* Some lanes, though perhaps not all, that have the whole node within their limit. */
uint64_t gj_walk_covers(gj_walk *walk, int32_t node);

#endif
