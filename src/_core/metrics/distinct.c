/* Numbering distinct records through a hash table. Threads look a slab of records up in the table
 * as it stands, and one thread then adds those that it lacked, in their order. */
#include <gunjip/metrics.h>

#include "base/parallel.h"

enum {
    FIRST_BITS = 10,
    CACHED_BITS = 14,
    AHEAD = 24,
    LARGEST_SLAB = 1 << 18
};

typedef struct {
    uint64_t key; /* a record of up to eight bytes, or a longer one's hash */
    int32_t code; /* -1 in a free slot */
} slot;

typedef struct {
    const unsigned char *records;
    int64_t width, stride, begin;
    int32_t *codes, *firsts;
    slot *slots;
    int bits;
} distinct_job;

GJ_INLINE uint64_t mixed(uint64_t x)
{
    x *= UINT64_C(0x9e3779b97f4a7c15);
    return (x ^ x >> 32) * UINT64_C(0xd6e8feb86659fd93);
}

/* From 1 to 8 bytes. Where the two halves overlap, they agree. */
GJ_INLINE uint64_t word_of(const unsigned char *bytes, int64_t count)
{
    if (count < 4)
        return (uint64_t)(bytes[0] | bytes[count / 2] << 8 | bytes[count - 1] << 16);
    uint32_t low, high;
    memcpy(&low, bytes, 4);
    memcpy(&high, bytes + count - 4, 4);
    return low | (uint64_t)high << 32;
}

GJ_INLINE uint64_t key_of(const distinct_job *job, int64_t record)
{
    const unsigned char *bytes = job->records + record * job->stride;
    uint64_t key = 0;
    int64_t at = 0;
    for (; at + 8 < job->width; at += 8)
        key = mixed(key ^ word_of(bytes + at, 8));
    return key ^ word_of(bytes + at, job->width - at);
}

GJ_INLINE uint64_t home_of(const distinct_job *job, uint64_t key)
{
    return mixed(key) >> (64 - job->bits);
}

/* The record's slot, or the free one that it would take. */
GJ_INLINE slot *find(const distinct_job *job, int64_t record, uint64_t key)
{
    const uint64_t mask = (UINT64_C(1) << job->bits) - 1;
    for (uint64_t at = home_of(job, key);; at = (at + 1) & mask) {
        slot *next = &job->slots[at];
        if (next->code < 0 ||
            (next->key == key &&
             (job->width <= 8 ||
              !memcmp(job->records + record * job->stride,
                      job->records + job->firsts[next->code] * job->stride, (size_t)job->width))))
            return next;
    }
}

static void look_up(void *shared, gj_chunk chunk)
{
    const distinct_job job = *(distinct_job *)shared;
    const int64_t end = job.begin + chunk.end;
    for (int64_t record = job.begin + chunk.begin; record < end; record++) {
        if (job.bits > CACHED_BITS && record + AHEAD < end)
            __builtin_prefetch(job.slots + home_of(&job, key_of(&job, record + AHEAD)));
        job.codes[record] = find(&job, record, key_of(&job, record))->code;
    }
}

static gj_status resize(gj_context *ctx, distinct_job *job, gj_mark before, int bits,
                        int64_t distinct)
{
    gj_release(ctx, before, GJ_OK);
    job->bits = bits;
    GJ_ALLOC_FILLED(ctx, job->slots, INT64_C(1) << bits, 0xff);
    for (int32_t code = 0; code < distinct; code++) {
        const uint64_t key = key_of(job, job->firsts[code]);
        *find(job, job->firsts[code], key) = (slot){key, code};
        GJ_POLL_AT(ctx, code);
    }
    return GJ_OK;
}

static gj_status number(gj_context *ctx, distinct_job *job, int64_t count, int64_t *distinct)
{
    GJ_REQUIRE(ctx, job->records && job->codes && job->firsts && distinct, "an argument is null");
    GJ_REQUIRE(ctx, count >= 0 && count <= INT32_MAX && job->width >= 1,
               "there must be under 2^31 records, of at least one byte");
    gj_mark mark = gj_here(ctx);
    int32_t found = 0;
    GJ_TRY(resize(ctx, job, mark, FIRST_BITS, 0));
    for (int64_t end; job->begin < count; job->begin = end) {
        end = GJ_MIN(job->begin + gj_clamp(job->begin, 256, LARGEST_SLAB), count);
        gj_plan plan = gj_plan_loop(ctx, end - job->begin, 3 + (double)job->width / 4);
        GJ_TRY(gj_run(ctx, &plan, look_up, job));
        for (int64_t record = job->begin; record < end; record++) {
            if (job->codes[record] >= 0)
                continue;
            /* A small table is kept all but empty, since a collision costs a wrong branch. */
            if (found > (INT64_C(1) << job->bits) / (job->bits <= CACHED_BITS ? 16 : 2))
                GJ_TRY(resize(ctx, job, mark, job->bits + (job->bits < 20 ? 2 : 1), found));
            const uint64_t key = key_of(job, record);
            slot *own = find(job, record, key);
            if (own->code < 0) {
                job->firsts[found] = (int32_t)record;
                *own = (slot){key, found++};
            }
            job->codes[record] = own->code;
        }
    }
    *distinct = found;
    return GJ_OK;
}

gj_status gj_number_distinct(gj_context *ctx, const void *records, int64_t count, int64_t width,
                             int64_t stride, int32_t *codes, int32_t *firsts, int64_t *distinct)
{
    distinct_job job = {records, width, stride, 0, codes, firsts, NULL, 0};
    return GJ_PUBLIC_CALL(ctx, number(ctx, &job, count, distinct));
}
