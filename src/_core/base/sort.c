#include "base/sort.h"

static int compare(const void *left, const void *right)
{
    const gj_keyed *a = left, *b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

void gj_sort_keyed(gj_keyed *items, int64_t count)
{
    qsort(items, (size_t)count, sizeof *items, compare);
}
