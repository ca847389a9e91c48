/* Disjoint sets that many threads may join at once (Anderson and Woll, 1991). A set's root is its
 * lowest member, so the result does not depend on the order of the joins. */
#ifndef GJ_GRAPH_SETS_H
#define GJ_GRAPH_SETS_H

#include "base/context.h"

typedef _Atomic int32_t gj_link;

GJ_INLINE int32_t gj_read_link(const gj_link *link)
{
    return atomic_load_explicit(link, memory_order_relaxed);
}

GJ_INLINE void gj_write_link(gj_link *link, int32_t value)
{
    atomic_store_explicit(link, value, memory_order_relaxed);
}

static inline gj_status gj_sets_init(gj_context *ctx, gj_link **parents, int64_t count)
{
    GJ_ALLOC(ctx, *parents, count);
    for (int32_t i = 0; i < count; i++)
        gj_write_link(*parents + i, i);
    return GJ_OK;
}

GJ_INLINE int32_t gj_root(gj_link *parents, int32_t member)
{
    for (;;) {
        const int32_t parent = gj_read_link(&parents[member]),
                      above = gj_read_link(&parents[parent]);
        if (parent == above)
            return parent;
        gj_write_link(&parents[member], above);
        member = above;
    }
}

/* Returns the root of the union. */
static inline int32_t gj_join(gj_link *parents, int32_t a, int32_t b)
{
    for (;;) {
        a = gj_root(parents, a);
        b = gj_root(parents, b);
        int32_t high = GJ_MAX(a, b);
        if (a == b || atomic_compare_exchange_weak(&parents[high], &high, GJ_MIN(a, b)))
            return GJ_MIN(a, b);
    }
}

#endif
