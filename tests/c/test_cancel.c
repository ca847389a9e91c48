/* Cancelling in the middle of one step. The long pairs would otherwise take minutes. */
#include <gunjip/gunjip.h>

#include "check.h"

#include "base/parallel.h"
#include "base/sort.h"
#include "base/system.h"

enum {
    STEPS = 1 << 19,
    ITEMS = 3,
    LEAVES = 200
};

static uintptr_t main_thread;

/* Lets the checks of the input pass. */
static bool refuse_later(void *polls, const char *stage, int64_t done, int64_t total)
{
    (void)stage, (void)done, (void)total;
    CHECK(gj_thread_identity() == main_thread);
    return ++*(int *)polls < 4;
}

static gj_status fill_table(gj_context *ctx, const gj_metric *metric, const gj_items *items)
{
    double table[ITEMS * ITEMS];
    return gj_pairwise(ctx, metric, items, NULL, GJ_FLOAT64, table);
}

static gj_status link_nearest(gj_context *ctx, const gj_metric *metric, const gj_items *items)
{
    double linkage[4 * ITEMS];
    return gj_linkage(ctx, metric, items, &(gj_linkage_options){.method = GJ_SINGLE}, linkage);
}

/* This one measures outside any loop of chunks. */
static gj_status link_chain(gj_context *ctx, const gj_metric *metric, const gj_items *items)
{
    double linkage[4 * ITEMS];
    const gj_linkage_options options = {GJ_AVERAGE, NULL, (const int64_t[]){0, 1, 1, 2}, 2};
    return gj_linkage(ctx, metric, items, &options, linkage);
}

static void one_long_pair_can_be_cancelled(void)
{
    uint32_t *text = malloc(ITEMS * STEPS * sizeof *text);
    float *steps = malloc(ITEMS * STEPS * sizeof *steps);
    for (uint32_t i = 0; i < ITEMS * STEPS; i++)
        steps[i] = (float)(text[i] = i % 3);
    const int64_t offsets[] = {0, STEPS, 2 * STEPS, 3 * STEPS},
                  fewer[] = {0, STEPS / 4, STEPS / 2, STEPS};
    const gj_metric metrics[] = {{.kind = GJ_LEVENSHTEIN}, {.kind = GJ_DTW, .band = -1}};
    const gj_items items[] = {
        {ITEMS, .offsets = offsets, .text = text},
        {ITEMS, .offsets = fewer, .x = gj_dense(steps, GJ_FLOAT32, STEPS, 1)}};
    gj_status (*const calls[])(gj_context *, const gj_metric *,
                               const gj_items *) = {fill_table, link_nearest, link_chain};
    for (int variant = 0; variant < 6; variant++) {
        int polls = 0;
        gj_context *ctx = gj_context_create(
            &(gj_context_options){3, .progress = refuse_later, .progress_user = &polls});
        CHECK(calls[variant / 2](ctx, &metrics[variant % 2], &items[variant % 2]) == GJ_CANCELLED);
        CHECK(polls == 4);
        gj_context_destroy(ctx);
    }
    free(text);
    free(steps);
}

static void count_chunks(void *chunks, gj_chunk chunk)
{
    (void)chunk;
    ++*(int *)chunks;
}

static void a_sort_gives_up_and_no_later_loop_runs(void)
{
    static gj_keyed items[1 << 14];
    int polls = 3, chunks = 0;
    for (int64_t i = 0; i < 1 << 14; i++)
        items[i] = (gj_keyed){(double)-i, i};
    gj_context *ctx = gj_context_create(
        &(gj_context_options){1, .progress = refuse_later, .progress_user = &polls});
    CHECK(gj_begin_call(ctx) == GJ_OK);
    ctx->next_poll = 0;
    CHECK(gj_sort_polling(ctx, items, 1 << 14) == GJ_CANCELLED && items[0].index == 0);
    const gj_plan plan = gj_plan_loop(ctx, 1, 1);
    CHECK(gj_run(ctx, &plan, count_chunks, &chunks) == GJ_CANCELLED && !chunks);
    CHECK(gj_begin_call(ctx) == GJ_OK);
    CHECK(gj_run(ctx, &plan, count_chunks, &chunks) == GJ_OK && chunks == 1);
    gj_context_destroy(ctx);
}

static gj_status order_leaves(gj_context *ctx)
{
    static double distances[LEAVES * LEAVES / 2], linkage[4 * LEAVES];
    for (int i = 0, at = 0; i < LEAVES; i++)
        for (int j = i + 1; j < LEAVES; j++)
            distances[at++] = abs(i * 37 % LEAVES - j * 37 % LEAVES);
    GJ_TRY(gj_linkage_of_condensed(ctx, distances, LEAVES, GJ_AVERAGE, linkage));
    GJ_TRY(gj_order_leaves(ctx, distances, LEAVES, linkage));
    int first = 2 * LEAVES - 2;
    while (first >= LEAVES)
        first = (int)linkage[4 * (first - LEAVES)];
    CHECK(first * 37 % LEAVES % (LEAVES - 1) == 0);
    return GJ_OK;
}

static bool refuse_ordering(void *user, const char *stage, int64_t done, int64_t total)
{
    (void)user;
    return strcmp(stage, "ordering leaves") || done < total / 2;
}

static void ordering_leaves_can_be_cancelled_or_fail(void)
{
    gj_context *ctx = gj_context_create(
        &(gj_context_options){3, .progress = refuse_ordering, .report_every_step = true});
    CHECK(order_leaves(ctx) == GJ_CANCELLED);
    gj_context_destroy(ctx);
    check_allocation_failures(order_leaves);
}

int main(void)
{
    main_thread = gj_thread_identity();
    one_long_pair_can_be_cancelled();
    a_sort_gives_up_and_no_later_loop_runs();
    ordering_leaves_can_be_cancelled_or_fail();
    return 0;
}
