/* The context from the inside: errors, scoped memory and progress. */
#ifndef GJ_BASE_CONTEXT_H
#define GJ_BASE_CONTEXT_H

#include <stdatomic.h>

#include "base/common.h"
#include "base/cpu.h"

typedef struct gj_allocation gj_allocation;

struct gj_context {
    gj_context_options options;
    gj_simd simd;
    bool simd_misspelt, own_allocator;
    gj_allocation *newest;
    struct gj_pool *pool;
    uintptr_t caller;       /* the thread that made the public call */
    _Atomic gj_status stop; /* why the running loop must end, if it must */
    double unshared_ns;     /* work done alone that threads could have shared */
    const char *stage;
    int64_t done, total;
    double next_poll;
    char message[320];
};

/* Records the reason and returns `status`. */
__attribute__((format(printf, 3, 4))) gj_status gj_fail(gj_context *ctx, gj_status status,
                                                        const char *format, ...);

#define GJ_REQUIRE(ctx, condition, ...)                                                            \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return gj_fail(ctx, GJ_INVALID, __VA_ARGS__);                                          \
    } while (0)

/* Uninitialised memory, aligned to 64 bytes, with 64 more that vectors may overrun into.
 *
 * Allocations form a stack. A block lives until gj_release() of an earlier mark or the end of the
 * public call, so error paths free nothing. Only the calling thread may allocate. */
void *gj_alloc(gj_context *ctx, int64_t count, size_t size);

#define GJ_ALLOC_BYTES(ctx, pointer, count, size)                                                  \
    do {                                                                                           \
        if (!((pointer) = gj_alloc(ctx, count, size)))                                             \
            return GJ_NO_MEMORY;                                                                   \
    } while (0)

#define GJ_ALLOC(ctx, pointer, count) GJ_ALLOC_BYTES(ctx, pointer, count, sizeof *(pointer))

#define GJ_ALLOC_ZEROS(ctx, pointer, count)                                                        \
    do {                                                                                           \
        GJ_ALLOC(ctx, pointer, count);                                                             \
        GJ_ZERO(pointer, count);                                                                   \
    } while (0)

/* Points `pointer` at a copy of what it points at. */
#define GJ_CLONE(ctx, pointer, count)                                                              \
    do {                                                                                           \
        void *cloned;                                                                              \
        GJ_ALLOC_BYTES(ctx, cloned, count, sizeof *(pointer));                                     \
        (pointer) = memcpy(cloned, pointer, (size_t)(count) * sizeof *(pointer));                  \
    } while (0)

typedef gj_allocation *gj_mark;

static inline gj_mark gj_here(const gj_context *ctx)
{
    return ctx->newest;
}

/* Frees what was allocated since `mark`, and passes `status` on. */
gj_status gj_release(gj_context *ctx, gj_mark mark, gj_status status);

/* Allocations that outlive their call, for a handle. */
typedef struct {
    gj_allocator allocator;
    gj_allocation *newest;
} gj_keeper;

/* Hands over what was allocated since `mark`, of which there must be something. */
void gj_keep(gj_context *ctx, gj_mark mark, gj_keeper *keeper);

/* Allocates straight into a keeper, which may be all zero at first. */
void *gj_hold(gj_context *ctx, gj_keeper *keeper, int64_t count, size_t size);

/* By value, since the keeper may lie in the memory that it holds. */
void gj_free_kept(gj_keeper keeper);

gj_status gj_begin_call(gj_context *ctx);

/* The body of a public function: evaluates `call`, then frees all that it allocated. */
#define GJ_PUBLIC_CALL(ctx, call)                                                                  \
    (gj_begin_call(ctx) != GJ_OK ? GJ_INVALID : gj_release(ctx, NULL, call))

/* Notes how far the call has come, and polls. */
gj_status gj_progress(gj_context *ctx, const char *stage, int64_t done, int64_t total);

/* Lets the caller cancel. Costs one clock reading; gj_run() does it between chunks. */
gj_status gj_poll(gj_context *ctx);

/* For a loop on the calling thread whose steps take up to a microsecond or so. */
#define GJ_POLL_AT(ctx, step)                                                                      \
    do {                                                                                           \
        if (GJ_UNLIKELY(((step) & 8191) == 8191))                                                  \
            GJ_TRY(gj_poll(ctx));                                                                  \
    } while (0)

#endif
