/* What the C tests share. */
#ifndef GJ_TESTS_CHECK_H
#define GJ_TESTS_CHECK_H

#include <stdio.h>

#include "base/random.h"

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition);                        \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

static inline gj_context *with_threads(int threads)
{
    return gj_context_create(&(gj_context_options){.threads = threads});
}

/* Rows in eight clumps, which the caller frees. */
static inline double *clumped_rows(int64_t rows, int64_t cols, uint64_t seed)
{
    gj_rng rng = {seed};
    double *values = malloc((size_t)(rows * cols) * sizeof *values);
    for (int64_t i = 0; i < rows * cols; i++)
        values[i] = gj_random_uniform(&rng) + (double)(i / cols % 8 * (i % cols + 1) % 11);
    return values;
}

typedef struct {
    int64_t allowed, live;
} ration;

static inline void *rationed_allocate(void *user, size_t bytes)
{
    ration *r = user;
    if (r->allowed-- == 0)
        return NULL;
    r->live++;
    /* Nothing may count on fresh memory being zero. */
    return memset(malloc(bytes), 0xff, bytes);
}

static inline void rationed_release(void *user, void *block)
{
    ((ration *)user)->live--;
    free(block);
}

/* Fails the call's allocations in turn: each of the first 200, and ever fewer of the rest. Runs
 * that could learn nothing from that, such as an emulator's, set GJ_TEST_NO_FAILURES. */
static inline void check_allocation_failures(gj_status (*call)(gj_context *ctx))
{
    const int64_t first = getenv("GJ_TEST_NO_FAILURES") ? INT64_MAX : 1;
    for (int64_t allowed = first;; allowed += 1 + allowed / 200 * allowed / 20) {
        ration r = {allowed, 0};
        gj_context *ctx = gj_context_create(&(gj_context_options){
            .threads = 1, .allocator = {rationed_allocate, rationed_release, &r}});
        gj_status status = call(ctx);
        CHECK(status == (r.allowed < 0 ? GJ_NO_MEMORY : GJ_OK));
        gj_context_destroy(ctx);
        CHECK(r.live == 0);
        if (status == GJ_OK)
            return;
    }
}

#endif
