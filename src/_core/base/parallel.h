/* Loops over fixed chunks, shared among the context's threads.
 *
 * Chunk boundaries never depend on the number of threads, so a result that is kept per chunk and
 * then combined in order has the same bits on any number of them. */
#ifndef GJ_BASE_PARALLEL_H
#define GJ_BASE_PARALLEL_H

#include "base/context.h"

typedef struct {
    int64_t items, grain, chunks;
    int workers; /* gj_chunk.worker stays below this; it sizes per-worker scratch */
    double nanoseconds;
} gj_plan;

typedef struct {
    int64_t index, begin, end;
    int worker;
} gj_chunk;

/* Cuts `items` into chunks of `grain`. `item_ns` is a rough time for one item, which decides how
 * many threads are worth waking. A chunk should take well under 50 ms, for cancellation's sake. */
gj_plan gj_plan_chunks(gj_context *ctx, int64_t items, int64_t grain, double item_ns);

/* The same, with chunks of some tens of microseconds. */
gj_plan gj_plan_loop(gj_context *ctx, int64_t items, double item_ns);

/* Returns once every chunk has run or, if the loop was stopped, once none is running. */
gj_status gj_run(gj_context *ctx, const gj_plan *plan, void (*task)(void *job, gj_chunk chunk),
                 void *job);

/* For tasks that allocate: each chunk gets a context of one thread, whose memory is freed after it.
 * A caller's own allocator is never called from another thread, so under one they run in turn.
 * A task may fail only for want of memory, or by being cancelled. */
gj_status gj_run_apart(gj_context *ctx, const gj_plan *plan,
                       gj_status (*task)(gj_context *own, void *job, gj_chunk chunk), void *job);

/* Sets `count` values to a byte, on several threads. Scattered writes to fresh memory can take a
 * page fault at every step, too slow for any loop's polling, so this goes first. */
gj_status gj_fill(gj_context *ctx, void *values, int byte, int64_t count, size_t size);

#define GJ_ALLOC_FILLED(ctx, pointer, count, byte)                                                 \
    do {                                                                                           \
        GJ_ALLOC(ctx, pointer, count);                                                             \
        GJ_TRY(gj_fill(ctx, pointer, byte, count, sizeof *(pointer)));                             \
    } while (0)

/* Lists the places of the flags that are set, in rising order, on several threads. */
gj_status gj_list_flagged(gj_context *ctx, const bool *flags, int64_t n, int32_t *list,
                          int64_t *count);

/* As memcpy, on several threads. */
gj_status gj_copy_many(gj_context *ctx, void *to, const void *from, int64_t count, size_t size);

/* For a task whose chunk may be long: whether to give it up. */
bool gj_stopping(gj_context *ctx, int worker);

/* For long work that any thread may be doing, inside a loop or outside one. Starts as {ctx, 0}. */
typedef struct {
    gj_context *ctx;
    int64_t unchecked_ns;
} gj_watch;

__attribute__((cold)) bool gj_watch_check(gj_watch *watch);

/* Counts work of roughly `ns`, and says whether to give up. Once it has, it always does. */
static inline bool gj_gives_up(gj_watch *watch, int64_t ns)
{
    return GJ_UNLIKELY((watch->unchecked_ns += ns) > 200000) && gj_watch_check(watch);
}

/* For a task: ends the loop, and has gj_run() return `status`. */
static inline void gj_stop(gj_context *ctx, gj_status status)
{
    ctx->stop = status;
}

void gj_stop_threads(gj_context *ctx);

#endif
