#include "neighbors/copies.h"

#include "base/random.h"

typedef struct {
    const void *start;
    size_t bytes;
} span;

/* An item is one or more spans of bytes. Returns false after the last. */
static bool span_of(const gj_space *space, int64_t item, int64_t part, span *out)
{
    const gj_items *items = &space->items;
    if (space->family == GJ_STRINGS) {
        *out = (span){items->text + items->offsets[item], 4 * (size_t)gj_item_length(space, item)};
        return part == 0;
    }
    if (space->family == GJ_BITS) {
        *out = (span){space->bits + item * space->words, 8 * (size_t)space->words};
        return part == 0;
    }
    const bool series = space->family == GJ_SERIES;
    if (part >= (series ? gj_item_length(space, item) : items->x.indptr ? 2 : 1))
        return false;
    const gj_row row = gj_row_of(&items->x, series ? items->offsets[item] + part : item);
    *out = row.columns && part
               ? (span){row.columns, 4 * (size_t)row.count}
               : (span){row.values, gj_type_size(items->x.type) * (size_t)row.count};
    return true;
}

static uint32_t hash_of(const gj_space *space, int64_t item)
{
    uint64_t hash = 0;
    span piece;
    for (int64_t part = 0; span_of(space, item, part, &piece); part++)
        for (size_t at = 0; at < piece.bytes; at += 8) {
            uint64_t word = 0;
            if (at + 8 <= piece.bytes)
                memcpy(&word, (const char *)piece.start + at, 8);
            else
                memcpy(&word, (const char *)piece.start + at, 4);
            hash = ((hash << 29 | hash >> 35) ^ word ^ word >> 32) * 0x9e3779b97f4a7c15u + 1;
        }
    return (uint32_t)gj_random_bits(&(gj_rng){hash});
}

static bool are_equal(const gj_space *space, int64_t a, int64_t b)
{
    span left, right;
    for (int64_t part = 0;; part++) {
        const bool more = span_of(space, a, part, &left);
        if (more != span_of(space, b, part, &right))
            return false;
        if (!more)
            return true;
        if (left.bytes != right.bytes || memcmp(left.start, right.start, left.bytes))
            return false;
    }
}

typedef struct {
    uint32_t hash;
    int32_t item_plus_one;
} entry;

typedef struct {
    const gj_space *space;
    entry *entries;
    uint64_t mask;
    uint32_t *hashes;
} table;

static gj_status init_table(gj_context *ctx, table *seen, int64_t count)
{
    seen->mask = UINT64_MAX >> __builtin_clzll((uint64_t)(count + count / 2));
    GJ_ALLOC_ZEROS(ctx, seen->entries, (int64_t)seen->mask + 1);
    return GJ_OK;
}

/* Returns the copy of `item` that was entered last, or -1. */
static int32_t enter(const table *seen, int32_t item, uint32_t hash)
{
    for (uint64_t at = hash;; at++) {
        entry *slot = &seen->entries[at & seen->mask];
        const int32_t other = slot->item_plus_one - 1;
        if (other < 0 || (slot->hash == hash && are_equal(seen->space, other, item))) {
            *slot = (entry){hash, item + 1};
            return other;
        }
    }
}

/* Among 4 sqrt(n) draws, about 8 m pairs are copies when an item has m copies on average. */
static gj_status has_many_copies(gj_context *ctx, const gj_space *space, bool *many)
{
    gj_mark mark = gj_here(ctx);
    const int64_t draws = 4 * (int64_t)sqrt((double)space->count);
    table seen = {.space = space};
    GJ_TRY(init_table(ctx, &seen, draws));
    gj_rng rng = {0};
    int64_t found = 0;
    for (int64_t i = 0; i < draws; i++) {
        const int32_t item = (int32_t)gj_random_below(&rng, space->count);
        const int32_t other = enter(&seen, item, hash_of(space, item));
        found += other >= 0 && other != item;
    }
    *many = found >= 4;
    return gj_release(ctx, mark, GJ_OK);
}

static void hash_items(void *shared, gj_chunk chunk)
{
    const table *seen = shared;
    for (int64_t item = chunk.begin; item < chunk.end; item++)
        seen->hashes[item] = hash_of(seen->space, item);
}

gj_status gj_find_copies(gj_context *ctx, const gj_space *space, gj_copies *copies)
{
    *copies = (gj_copies){.distinct = space->count};
    bool many = false;
    if (space->family != GJ_GIVEN && space->family != GJ_OPAQUE && space->count > 64)
        GJ_TRY(has_many_copies(ctx, space, &many));
    return many ? gj_link_copies(ctx, space, copies) : GJ_OK;
}

gj_status gj_link_copies(gj_context *ctx, const gj_space *space, gj_copies *copies)
{
    GJ_ALLOC(ctx, copies->next, space->count);
    GJ_ALLOC(ctx, copies->firsts, space->count);
    gj_mark mark = gj_here(ctx);
    table seen = {.space = space};
    GJ_TRY(init_table(ctx, &seen, space->count));
    GJ_ALLOC(ctx, seen.hashes, space->count);
    gj_plan plan = gj_plan_loop(ctx, space->count, 5 + 5 * space->pair_ns);
    GJ_TRY(gj_run(ctx, &plan, hash_items, &seen));
    copies->distinct = 0;
    for (int32_t item = 0; item < space->count; item++) {
        __builtin_prefetch(
            &seen.entries[seen.hashes[GJ_MIN(item + 12, space->count - 1)] & seen.mask]);
        const int32_t previous = enter(&seen, item, seen.hashes[item]);
        /* Under Gower's metric a row with no values is at distance 1 even from its copies. */
        if (previous < 0 || gj_is_blank_row(space, item))
            copies->firsts[copies->distinct++] = item;
        else
            copies->next[previous] = item;
        copies->next[item] = -1;
        GJ_POLL_AT(ctx, item);
    }
    return gj_release(ctx, mark, GJ_OK);
}
