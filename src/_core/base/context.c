#include "base/context.h"

#include <stdarg.h>
#include <stdio.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#endif

#include "base/parallel.h"
#include "base/system.h"

enum {
    ALIGNMENT = 64
};
static const double POLL_SECONDS = 0.025;

struct gj_allocation {
    gj_allocation *older;
};

static void *system_allocate(void *user, size_t bytes)
{
    (void)user;
    return gj_system_allocate(bytes);
}

static void system_release(void *user, void *block)
{
    (void)user;
    free(block);
}

gj_context *gj_context_create(const gj_context_options *options)
{
    gj_context_options chosen = options ? *options : (gj_context_options){0};
    if (!chosen.allocator.allocate)
        chosen.allocator = (gj_allocator){system_allocate, system_release, NULL};
    gj_context *ctx = chosen.allocator.allocate(chosen.allocator.user, sizeof *ctx);
    if (!ctx)
        return NULL;
    *ctx = (gj_context){.options = chosen,
                        .own_allocator = chosen.allocator.allocate != system_allocate};
    ctx->simd_misspelt = !gj_choose_simd(getenv("GUNJIP_SIMD"), &ctx->simd);
    return ctx;
}

void gj_context_destroy(gj_context *ctx)
{
    if (!ctx)
        return;
    gj_stop_threads(ctx);
    ctx->options.allocator.release(ctx->options.allocator.user, ctx);
}

const char *gj_context_message(const gj_context *ctx)
{
    return ctx ? ctx->message : "the context is null";
}

const char *gj_context_simd(const gj_context *ctx)
{
    return gj_simd_name(ctx->simd);
}

const char *gj_version(void)
{
    return GJ_VERSION;
}

gj_status gj_begin_call(gj_context *ctx)
{
    if (!ctx)
        return GJ_INVALID;
    GJ_REQUIRE(ctx, !ctx->simd_misspelt, "GUNJIP_SIMD must be baseline, avx2 or avx512");
    ctx->message[0] = '\0';
    ctx->stage = "";
    ctx->caller = gj_thread_identity();
    ctx->stop = GJ_OK;
    ctx->done = ctx->total = 0;
    if (ctx->options.progress)
        ctx->next_poll = gj_seconds() + POLL_SECONDS;
    return GJ_OK;
}

gj_status gj_fail(gj_context *ctx, gj_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(ctx->message, sizeof ctx->message, format, arguments);
    va_end(arguments);
    return status;
}

/* Between a block's header and its memory. Poisoned, or an index of -1 would go unnoticed. */
static size_t padding_of(const gj_allocation *block)
{
    return (ALIGNMENT - (uintptr_t)(block + 1) % ALIGNMENT) % ALIGNMENT;
}

void *gj_alloc(gj_context *ctx, int64_t count, size_t size)
{
    const size_t overhead = sizeof(gj_allocation) + 2 * ALIGNMENT;
    const gj_allocator *allocator = &ctx->options.allocator;
    gj_allocation *block = NULL;
    if (count >= 0 && (uint64_t)count <= (SIZE_MAX / 2 - overhead) / GJ_MAX(size, 1))
        block = allocator->allocate(allocator->user, (size_t)count * size + overhead);
    if (!block) {
        gj_fail(ctx, GJ_NO_MEMORY, "could not allocate %.0f bytes", (double)count * (double)size);
        return NULL;
    }
    block->older = ctx->newest;
    ctx->newest = block;
    ASAN_POISON_MEMORY_REGION(block + 1, padding_of(block));
    return (char *)(block + 1) + padding_of(block);
}

static void free_down_to(const gj_allocator *allocator, gj_allocation *block, gj_mark mark)
{
    while (block != mark) {
        gj_allocation *older = block->older;
        ASAN_UNPOISON_MEMORY_REGION(block + 1, padding_of(block));
        allocator->release(allocator->user, block);
        block = older;
    }
}

gj_status gj_release(gj_context *ctx, gj_mark mark, gj_status status)
{
    free_down_to(&ctx->options.allocator, ctx->newest, mark);
    ctx->newest = mark;
    return status;
}

void gj_keep(gj_context *ctx, gj_mark mark, gj_keeper *keeper)
{
    *keeper = (gj_keeper){ctx->options.allocator, ctx->newest};
    gj_allocation *oldest = ctx->newest;
    while (oldest->older != mark)
        oldest = oldest->older;
    oldest->older = NULL;
    ctx->newest = mark;
}

void *gj_hold(gj_context *ctx, gj_keeper *keeper, int64_t count, size_t size)
{
    gj_allocation *const own = ctx->newest;
    ctx->newest = keeper->newest;
    void *block = gj_alloc(ctx, count, size);
    *keeper = (gj_keeper){ctx->options.allocator, ctx->newest};
    ctx->newest = own;
    return block;
}

void gj_free_kept(gj_keeper keeper)
{
    free_down_to(&keeper.allocator, keeper.newest, NULL);
}

gj_status gj_require_memory(gj_context *ctx, double bytes, const char *purpose, const char *advice)
{
    /* Asking the system takes longer than filling a small array. */
    const double left = bytes < 32e6 ? INFINITY : gj_system_memory();
    if (bytes <= left)
        return GJ_OK;
    return gj_fail(ctx, GJ_NO_MEMORY,
                   "%s needs %.0f bytes (%.3g GB), but only %.3g GB are available; %s", purpose,
                   bytes, bytes / 1e9, left / 1e9, advice);
}

gj_status gj_poll(gj_context *ctx)
{
    if (!ctx->options.progress || gj_seconds() < ctx->next_poll)
        return GJ_OK;
    bool go_on =
        ctx->options.progress(ctx->options.progress_user, ctx->stage, ctx->done, ctx->total);
    ctx->next_poll = gj_seconds() + POLL_SECONDS;
    return go_on ? GJ_OK : gj_fail(ctx, GJ_CANCELLED, "cancelled by the caller");
}

gj_status gj_progress(gj_context *ctx, const char *stage, int64_t done, int64_t total)
{
    ctx->stage = stage;
    ctx->done = done;
    ctx->total = total;
    if (ctx->options.report_every_step)
        ctx->next_poll = 0;
    return gj_poll(ctx);
}
