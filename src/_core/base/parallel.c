#include "base/parallel.h"

#include <stdatomic.h>

#include "base/system.h"

enum {
    MAX_THREADS = 1024
};
/* A worker's share must repay waking it, and the work so far must repay starting it. */
static const double WAKE_NS = 10e3, START_NS = 200e3;
static const double CHUNK_NS = 20e3;
/* Long enough to bridge the serial part of an iteration, since a sleeper takes 50 us to wake. */
static const double SPIN_SECONDS = 300e-6;

typedef struct gj_pool gj_pool;

typedef struct {
    gj_thread thread;
    gj_pool *pool;
    int index;
    atomic_int_fast64_t next_chunk; /* of this worker's share */
    int64_t end_chunk;
    char own_cache_line[64];
} worker;

/* A worker may read the loop's fields only after raising `inside` and then seeing `open`. The
 * caller changes them only after clearing `open` and then seeing `inside` at zero. So the caller
 * waits for chunks in progress, never for a worker that has yet to wake. */
struct gj_pool {
    gj_context *ctx;
    const gj_plan *plan;
    void (*task)(void *job, gj_chunk chunk);
    void *job;
    atomic_int_fast64_t loops;
    atomic_int inside, asleep;
    atomic_bool open, stopping;
    gj_monitor monitor;
    int started, sharing;
    worker workers[]; /* the first is the caller */
};

int gj_available_threads(void)
{
    long cores = gj_system_cores();
    const char *text = getenv("OMP_NUM_THREADS");
    long limit = text ? strtol(text, NULL, 10) : 0;
    return (int)gj_clamp(limit > 0 ? GJ_MIN(limit, cores) : cores, 1, MAX_THREADS);
}

gj_plan gj_plan_chunks(gj_context *ctx, int64_t items, int64_t grain, double item_ns)
{
    gj_plan plan = {items, grain, gj_ceil_div(items, grain), 1, (double)items * item_ns};
    double useful = fmin((double)plan.chunks, plan.nanoseconds / WAKE_NS);
    if (useful >= 2) {
        int *threads = &ctx->options.threads;
        *threads = *threads > 0 ? GJ_MIN(*threads, MAX_THREADS) : gj_available_threads();
        plan.workers = (int)fmin(useful, *threads);
    }
    return plan;
}

gj_plan gj_plan_loop(gj_context *ctx, int64_t items, double item_ns)
{
    /* Larger chunks for long loops keep per-chunk results small and streams unbroken. */
    double chunk_ns = fmin(fmax(CHUNK_NS, (double)items * item_ns / 512), 25 * CHUNK_NS);
    return gj_plan_chunks(ctx, items, 1 + (int64_t)(chunk_ns / item_ns), item_ns);
}

static gj_chunk chunk_at(const gj_plan *plan, int64_t index, int worker_index)
{
    int64_t begin = index * plan->grain;
    return (gj_chunk){index, begin, GJ_MIN(begin + plan->grain, plan->items), worker_index};
}

/* Only the calling thread may poll. */
bool gj_stopping(gj_context *ctx, int worker_index)
{
    if (worker_index == 0 && ctx->stop == GJ_OK && gj_poll(ctx) != GJ_OK)
        gj_stop(ctx, GJ_CANCELLED);
    return ctx->stop != GJ_OK;
}

bool gj_watch_check(gj_watch *watch)
{
    gj_context *ctx = watch->ctx;
    if (gj_stopping(ctx, ctx->pool && ctx->caller != gj_thread_identity()))
        return true;
    watch->unchecked_ns = 0;
    return false;
}

/* Where a call names no stage, its progress is that of the loop in hand. */
static void note_chunks(gj_context *ctx, int64_t done, int64_t total)
{
    if (!ctx->stage || !ctx->stage[0]) {
        ctx->done = GJ_MIN(done, total);
        ctx->total = total;
    }
}

/* A worker starts on its own share, which its cache holds from the last loop over the same rows,
 * and then helps with the others. */
static void run_shares(gj_pool *pool, int worker_index)
{
    int64_t taken = 0;
    for (int turn = 0; turn < pool->sharing; turn++) {
        worker *owner = &pool->workers[(worker_index + turn) % pool->sharing];
        for (int64_t index; (index = owner->next_chunk++) < owner->end_chunk;) {
            pool->task(pool->job, chunk_at(pool->plan, index, worker_index));
            if (worker_index == 0)
                note_chunks(pool->ctx, ++taken * pool->sharing, pool->plan->chunks);
            if (gj_stopping(pool->ctx, worker_index))
                return;
        }
    }
}

static void back_off(int attempt)
{
    if (attempt % 64 == 63)
        gj_thread_yield();
#if defined(__x86_64__)
    __asm__ volatile("pause");
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static void await_loop_after(gj_pool *pool, int64_t seen)
{
    double deadline = gj_seconds() + SPIN_SECONDS;
    for (int attempt = 0; pool->loops == seen && gj_seconds() < deadline; attempt++)
        back_off(attempt);
    if (pool->loops != seen)
        return;
    gj_monitor_lock(&pool->monitor);
    pool->asleep++;
    while (pool->loops == seen)
        gj_monitor_wait(&pool->monitor);
    pool->asleep--;
    gj_monitor_unlock(&pool->monitor);
}

static void worker_main(void *argument)
{
    const worker *self = argument;
    gj_pool *pool = self->pool;
    for (int64_t seen = 0;;) {
        await_loop_after(pool, seen);
        seen = pool->loops;
        if (pool->stopping)
            return;
        pool->inside++;
        if (pool->open && self->index < pool->sharing)
            run_shares(pool, self->index);
        pool->inside--;
    }
}

static void announce(gj_pool *pool)
{
    pool->loops++;
    if (pool->asleep) {
        gj_monitor_lock(&pool->monitor);
        gj_monitor_wake_all(&pool->monitor);
        gj_monitor_unlock(&pool->monitor);
    }
}

/* Starts what threads the system grants; the loop runs on those, or on the caller alone. */
static void start_threads(gj_context *ctx, int workers)
{
    if (!ctx->pool) {
        const gj_allocator *allocator = &ctx->options.allocator;
        size_t bytes = sizeof(gj_pool) + (size_t)ctx->options.threads * sizeof(worker);
        if (!(ctx->pool = allocator->allocate(allocator->user, bytes)))
            return;
        memset(ctx->pool, 0, bytes);
        gj_monitor_init(&ctx->pool->monitor);
    }
    for (gj_pool *pool = ctx->pool; pool->started < workers - 1; pool->started++) {
        worker *next = &pool->workers[pool->started + 1];
        *next = (worker){{.run = worker_main, .argument = next}, pool, .index = pool->started + 1};
        if (!gj_thread_start(&next->thread))
            return;
    }
}

gj_status gj_run(gj_context *ctx, const gj_plan *plan, void (*task)(void *job, gj_chunk chunk),
                 void *job)
{
    /* Work before the loop was given up, so its results must not be read. */
    if (ctx->stop == GJ_CANCELLED)
        return GJ_CANCELLED;
    if (plan->workers > 1 && (ctx->unshared_ns += plan->nanoseconds) > START_NS)
        start_threads(ctx, (int)fmin(plan->workers, 1 + ctx->unshared_ns / START_NS));
    gj_pool *pool = ctx->pool;
    atomic_store_explicit(&ctx->stop, GJ_OK, memory_order_relaxed);
    if (plan->workers == 1 || !pool) {
        for (int64_t index = 0; index < plan->chunks; index++) {
            task(job, chunk_at(plan, index, 0));
            note_chunks(ctx, index + 1, plan->chunks);
            if (gj_stopping(ctx, 0))
                break;
        }
        return ctx->stop;
    }
    pool->plan = plan;
    pool->task = task;
    pool->job = job;
    pool->ctx = ctx;
    pool->sharing = GJ_MIN(plan->workers, pool->started + 1);
    for (int i = 0; i < pool->sharing; i++) {
        pool->workers[i].next_chunk = plan->chunks * i / pool->sharing;
        pool->workers[i].end_chunk = plan->chunks * (i + 1) / pool->sharing;
    }
    pool->open = true;
    announce(pool);
    run_shares(pool, 0);
    pool->open = false;
    for (unsigned attempt = 0; pool->inside; attempt++) {
        back_off((int)(attempt % 64));
        if (attempt % 64 == 63)
            gj_stopping(ctx, 0);
    }
    return ctx->stop;
}

typedef struct {
    gj_context *ctx;
    gj_status (*task)(gj_context *own, void *job, gj_chunk chunk);
    void *job;
    int worker;
} apart_job;

static bool goes_on(void *user, const char *stage, int64_t done, int64_t total)
{
    (void)stage, (void)done, (void)total;
    const apart_job *job = user;
    return !gj_stopping(job->ctx, job->worker);
}

static void run_apart(void *shared, gj_chunk chunk)
{
    apart_job job = *(apart_job *)shared;
    job.worker = chunk.worker;
    gj_context own = {{.threads = 1,
                       .progress = goes_on,
                       .progress_user = &job,
                       .allocator = job.ctx->options.allocator},
                      .simd = job.ctx->simd};
    if (gj_release(&own, NULL, job.task(&own, job.job, chunk)) == GJ_NO_MEMORY)
        gj_stop(job.ctx, GJ_NO_MEMORY);
}

gj_status gj_run_apart(gj_context *ctx, const gj_plan *plan,
                       gj_status (*task)(gj_context *own, void *job, gj_chunk chunk), void *job)
{
    gj_plan allowed = *plan;
    allowed.workers = ctx->own_allocator ? 1 : plan->workers;
    const gj_status status = gj_run(ctx, &allowed, run_apart, &(apart_job){ctx, task, job, 0});
    return status == GJ_NO_MEMORY ? gj_fail(ctx, status, "could not allocate a task's memory")
                                  : status;
}

typedef struct {
    char *bytes;
    int byte;
} fill_job;

static void fill_bytes(void *shared, gj_chunk chunk)
{
    const fill_job *job = shared;
    memset(job->bytes + chunk.begin, job->byte, (size_t)(chunk.end - chunk.begin));
}

gj_status gj_fill(gj_context *ctx, void *values, int byte, int64_t count, size_t size)
{
    const gj_plan plan = gj_plan_chunks(ctx, count * (int64_t)size, 1 << 22, 0.1);
    return gj_run(ctx, &plan, fill_bytes, &(fill_job){values, byte});
}

typedef struct {
    char *to;
    const char *from;
} copy_job;

static void copy_bytes(void *shared, gj_chunk chunk)
{
    const copy_job *job = shared;
    GJ_COPY(job->to + chunk.begin, job->from + chunk.begin, chunk.end - chunk.begin);
}

gj_status gj_copy_many(gj_context *ctx, void *to, const void *from, int64_t count, size_t size)
{
    const gj_plan plan = gj_plan_chunks(ctx, count * (int64_t)size, 1 << 20, 0.1);
    return gj_run(ctx, &plan, copy_bytes, &(copy_job){to, from});
}

typedef struct {
    const bool *flags;
    int32_t *list;
    int64_t *starts; /* by chunk, and then the end */
} list_job;

static void count_flagged(void *shared, gj_chunk chunk)
{
    const list_job *job = shared;
    int32_t count = 0;
    for (int64_t i = chunk.begin; i < chunk.end; i++)
        count += job->flags[i];
    job->starts[chunk.index + 1] = count;
}

static void write_flagged(void *shared, gj_chunk chunk)
{
    const list_job *job = shared;
    const int64_t end = job->starts[chunk.index + 1];
    for (int64_t i = chunk.begin, at = job->starts[chunk.index]; at < end; at += job->flags[i++])
        job->list[at] = (int32_t)i;
}

gj_status gj_list_flagged(gj_context *ctx, const bool *flags, int64_t n, int32_t *list,
                          int64_t *count)
{
    const gj_mark mark = gj_here(ctx);
    const gj_plan plan = gj_plan_loop(ctx, n, 1);
    list_job job = {flags, list, NULL};
    GJ_ALLOC_ZEROS(ctx, job.starts, plan.chunks + 1);
    GJ_TRY(gj_run(ctx, &plan, count_flagged, &job));
    for (int64_t chunk = 0; chunk < plan.chunks; chunk++)
        job.starts[chunk + 1] += job.starts[chunk];
    *count = job.starts[plan.chunks];
    return gj_release(ctx, mark, gj_run(ctx, &plan, write_flagged, &job));
}

void gj_stop_threads(gj_context *ctx)
{
    gj_pool *pool = ctx->pool;
    if (!pool)
        return;
    pool->stopping = true;
    announce(pool);
    for (int i = 1; i <= pool->started; i++)
        gj_thread_join(&pool->workers[i].thread);
    gj_monitor_destroy(&pool->monitor);
    ctx->options.allocator.release(ctx->options.allocator.user, pool);
    ctx->pool = NULL;
}
