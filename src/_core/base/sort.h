/* Ordering indices by a key. */
#ifndef GJ_BASE_SORT_H
#define GJ_BASE_SORT_H

#include "base/common.h"

typedef struct {
    double key;
    int64_t index;
} gj_keyed;

/* By rising key, then rising index. */
void gj_sort_keyed(gj_keyed *items, int64_t count);

#endif
