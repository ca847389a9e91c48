/* Sorting and selection. No key may be NaN. */
#ifndef GJ_BASE_SORT_H
#define GJ_BASE_SORT_H

#include "base/context.h"

typedef struct {
    double key;
    int64_t index;
} gj_keyed;

/* By rising key, then rising index. */
GJ_INLINE bool gj_precedes(gj_keyed a, gj_keyed b)
{
    return (a.key < b.key) | ((a.key == b.key) & (a.index < b.index));
}

/* For items that are few or nearly in order. */
GJ_INLINE void gj_insertion_sort(gj_keyed *items, int64_t count)
{
    for (int64_t i = 1; i < count; i++) {
        const gj_keyed item = items[i];
        int64_t to = i;
        if (items[i - 1].key < item.key)
            continue;
        for (; to > 0 && gj_precedes(item, items[to - 1]); to--)
            items[to] = items[to - 1];
        items[to] = item;
    }
}

/* No two items may be wholly equal. */
void gj_sort_keyed(gj_keyed *items, int64_t count);

/* The same for any number of items. */
gj_status gj_sort_polling(gj_context *ctx, gj_keyed *items, int64_t count);

/* The same on several threads, for many items whose keys are not negative. */
gj_status gj_sort_many(gj_context *ctx, gj_keyed *items, int64_t count);

/* Reorders `values` so that none before `rank` is larger and none after it is smaller, and returns
 * the value there. */
double gj_select(double *values, int64_t count, int64_t rank);

#endif
