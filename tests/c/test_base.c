#include "check.h"

#include "base/matrix.h"
#include "base/parallel.h"

static void count_visits(void *visits, gj_chunk chunk)
{
    for (int64_t i = chunk.begin; i < chunk.end; i++)
        ((int *)visits)[i]++;
}

static void every_item_runs_once_in_each_of_many_loops(void)
{
    static int visits[1000];
    gj_context *ctx = with_threads(4);
    for (int loop = 0; loop < 3000; loop++) {
        gj_plan plan = gj_plan_chunks(ctx, 1000, 1 + loop % 600, loop % 3 ? 1e3 : 25);
        CHECK(gj_run(ctx, &plan, count_visits, visits) == GJ_OK);
        CHECK(visits[loop % 1000] == loop + 1 && visits[999] == loop + 1);
    }
    gj_context_destroy(ctx);
}

static bool refuse(void *user, const char *stage, int64_t done, int64_t total)
{
    (void)user, (void)stage, (void)done, (void)total;
    return false;
}

static void do_nothing(void *job, gj_chunk chunk)
{
    (void)job, (void)chunk;
}

static void an_endless_loop_can_be_cancelled(void)
{
    for (int threads = 1; threads <= 3; threads += 2) {
        gj_context *ctx = gj_context_create(&(gj_context_options){threads, .progress = refuse});
        gj_plan plan = gj_plan_chunks(ctx, INT64_C(1) << 50, 1, 1);
        CHECK(gj_begin_call(ctx) == GJ_OK);
        CHECK(gj_run(ctx, &plan, do_nothing, NULL) == GJ_CANCELLED);
        gj_context_destroy(ctx);
    }
}

static void an_overflowing_size_is_refused(void)
{
    gj_context *ctx = with_threads(1);
    CHECK(!gj_alloc(ctx, INT64_C(1) << 62, 8) && !gj_alloc(ctx, -1, 1));
    gj_context_destroy(ctx);
}

static void an_importance_sample_is_unbiased_and_skips_rows_without_mass(void)
{
    static double mass[1000], weights[1000], drawn_weights[50];
    int64_t rows[50];
    double total = 0, estimate = 0;
    for (int i = 0; i < 1000; i++) {
        mass[i] = i < 100 || i > 900 || i % 7 == 0 ? 0 : 1 + i % 13 + 3000 * (i == 500);
        weights[i] = 1 + i % 3;
        total += mass[i] > 0 ? weights[i] * i : 0;
    }
    gj_context *ctx = with_threads(1);
    gj_rng rng = {1};
    gj_sampler sampler;
    CHECK(gj_sampler_init(ctx, &sampler, mass, weights, 1000) == GJ_OK);
    CHECK(gj_sampler_at(&sampler, 0) == 100 && gj_sampler_at(&sampler, 1 - 0x1p-53) == 900);
    for (int repeat = 0; repeat < 4000; repeat++)
        for (int64_t i = gj_sampler_thin(&sampler, &rng, 50, rows, drawn_weights); i--;) {
            CHECK(mass[rows[i]] > 0 && (i == 0 || rows[i - 1] < rows[i]));
            estimate += drawn_weights[i] * (double)rows[i] / 4000;
        }
    CHECK(fabs(estimate / total - 1) < 0.01);
    gj_release(ctx, NULL, GJ_OK);
    gj_context_destroy(ctx);
}

static void bad_matrices_are_refused(void)
{
    gj_context *ctx = with_threads(1);
    double values[] = {1, 2, NAN, 4, 5, 1e141};
    gj_matrix x = {values, GJ_FLOAT64, .rows = 2, .cols = 2, .stride = 3};
    CHECK(gj_matrix_check(ctx, &x) == GJ_OK);
    x.cols = 3;
    CHECK(gj_matrix_check(ctx, &x) == GJ_INVALID);
    CHECK(strstr(gj_context_message(ctx), "NaN at row 0, column 2"));
    values[2] = 1e140;
    CHECK(gj_matrix_check(ctx, &x) == GJ_INVALID);
    CHECK(strstr(gj_context_message(ctx), "at row 1, column 2"));
    x.stride = 2;
    CHECK(gj_matrix_check(ctx, &x) == GJ_INVALID && gj_matrix_check(ctx, NULL) == GJ_INVALID);

    int64_t indptr[] = {0, 2, 3};
    int32_t indices[] = {0, 2, 1};
    gj_matrix csr = {values, GJ_FLOAT64, 2, 3, .indptr = indptr, .indices = indices};
    CHECK(gj_matrix_check(ctx, &csr) == GJ_OK && gj_matrix_check(NULL, &csr) == GJ_INVALID);
    indices[1] = 0;
    CHECK(gj_matrix_check(ctx, &csr) == GJ_INVALID);
    indptr[1] = 99;
    CHECK(gj_matrix_check(ctx, &csr) == GJ_INVALID);
    gj_context_destroy(ctx);
}

int main(void)
{
    every_item_runs_once_in_each_of_many_loops();
    an_endless_loop_can_be_cancelled();
    an_overflowing_size_is_refused();
    an_importance_sample_is_unbiased_and_skips_rows_without_mass();
    bad_matrices_are_refused();
    return 0;
}
