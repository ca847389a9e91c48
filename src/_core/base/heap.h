/* A binary heap of numbered entries whose keys may change. The least key, then number, is on top.
 */
#ifndef GJ_BASE_HEAP_H
#define GJ_BASE_HEAP_H

#include "base/sort.h"

typedef struct {
    gj_keyed *entries;
    int64_t *places; /* by number; -1 outside the heap */
    int64_t size;
} gj_heap;

static inline gj_status gj_heap_init(gj_context *ctx, gj_heap *heap, int64_t numbers)
{
    heap->size = 0;
    GJ_ALLOC(ctx, heap->entries, numbers);
    GJ_ALLOC(ctx, heap->places, numbers);
    memset(heap->places, 0xff, (size_t)numbers * sizeof *heap->places);
    return GJ_OK;
}

/* Adds the entry, or changes its key. */
static inline void gj_heap_set(gj_heap *heap, int64_t number, double key)
{
    const gj_keyed entry = {key, number};
    gj_keyed *entries = heap->entries;
    int64_t at = heap->places[number] < 0 ? heap->size++ : heap->places[number];
    for (; at && gj_precedes(entry, entries[(at - 1) / 2]); at = (at - 1) / 2)
        heap->places[(entries[at] = entries[(at - 1) / 2]).index] = at;
    for (int64_t child; (child = 2 * at + 1) < heap->size; at = child) {
        child += child + 1 < heap->size && gj_precedes(entries[child + 1], entries[child]);
        if (!gj_precedes(entries[child], entry))
            break;
        heap->places[(entries[at] = entries[child]).index] = at;
    }
    entries[heap->places[number] = at] = entry;
}

static inline void gj_heap_remove(gj_heap *heap, int64_t number)
{
    const gj_keyed last = heap->entries[--heap->size];
    heap->places[last.index] = heap->places[number];
    heap->places[number] = -1;
    if (last.index != number)
        gj_heap_set(heap, last.index, last.key);
}

#endif
