/* The k nearest items of each query. */
#ifndef GJ_NEIGHBORS_NEAREST_H
#define GJ_NEIGHBORS_NEAREST_H

#include "neighbors/kernels.h"

GJ_INLINE int32_t gj_item_of(gj_keyed neighbor)
{
    return (int32_t)(neighbor.index >> 32);
}

GJ_INLINE int32_t gj_position_of(gj_keyed neighbor)
{
    return (int32_t)(neighbor.index & INT32_MAX);
}

typedef struct {
    int64_t k;
    double beyond; /* only items at a greater reduced distance count; negative for all */
    /* Gets a lane's neighbours in order, keyed by reduced distance. There may be fewer than k. */
    void (*take)(const gj_walk *walk, int lane, gj_keyed *nearest, int64_t count, void *job);
    void *job;
    void (*expect)(const gj_walk *walk, void *job); /* optional: runs before a batch's walk */
} gj_nearest_query;

/* A site that is a query is among its own neighbours. */
gj_status gj_find_nearest(gj_context *ctx, gj_search *search, const gj_nearest_query *query);

/* Whether a sum of weights reaches `wanted`, but for rounding. */
GJ_INLINE bool gj_amounts_to(double weight, double wanted)
{
    return weight >= wanted * (1 - 0x1p-44);
}

/* Null weights are ones. */
GJ_INLINE double gj_neighbor_weight(const double *weights, gj_keyed neighbor)
{
    return weights ? weights[gj_item_of(neighbor)] : 1;
}

/* Under `weights`, one per item, a list is of the items that have any, and runs on until they
 * amount to query->k or there are no more. It may be longer than that. Afterwards the search's
 * choice of queries must be made anew. Without weights this is gj_find_nearest(). */
gj_status gj_find_by_weight(gj_context *ctx, gj_search *search, const gj_nearest_query *query,
                            const double *weights);

/* Refuses weights that are unsound, or that do not amount to `wanted`. Null ones pass. */
gj_status gj_require_weight(gj_context *ctx, const gj_index *index, const double *weights,
                            int64_t wanted);

/* Turns the keys into the metric's own distances. */
void gj_finish_nearest(const gj_space *space, gj_keyed *nearest, int64_t count);

/* Whether queries are the very array that was indexed, so that the sites can stand for them. */
bool gj_are_the_items(const gj_index *index, const gj_items *queries);

/* Writes the first `k` neighbours other than item `self`, with the metric's own distances; either
 * output may be null. False if there are too few. */
bool gj_write_nearest(const gj_space *space, const gj_keyed *nearest, int64_t count, int32_t self,
                      int64_t k, int64_t *indices, gj_type type, void *distances);

/* Faults in outputs that are long, since a search writes them in scattered order; see gj_fill(). */
gj_status gj_touch_lists(gj_context *ctx, int64_t count, int64_t *indices, gj_type type,
                         void *distances);

/* gj_index_nearest(), within another call. */
gj_status gj_nearest_items(gj_context *ctx, const gj_index *index, const gj_items *queries,
                           int64_t k, int64_t *indices, gj_type type, void *distances);

/* Refuses a `k` that the index cannot serve, with or without each query's own item. */
gj_status gj_check_k(gj_context *ctx, const gj_index *index, int64_t k, bool without_self);

/* The same where `k` may be a weight, which the number of items does not bound. */
gj_status gj_check_weighted_k(gj_context *ctx, const gj_index *index, const double *weights,
                              int64_t k, bool without_self);

/* The failure of a search in which gj_write_nearest() found too few. */
gj_status gj_too_few_neighbors(gj_context *ctx, int64_t row, int64_t k);

#endif
