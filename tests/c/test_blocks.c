/* Fits over blocks, driven from C, against the same fits on all the rows at once. */
#include <gunjip/birch.h>
#include <gunjip/kmeans.h>
#include <gunjip/mixture.h>

#include "base/matrix.h"
#include "check.h"

enum {
    ROWS = 500,
    COLS = 3,
    K = 4,
    BLOCKS = 3,
    SUMS = 2 * (K + 1) * (COLS + 2)
};

static const int64_t CUTS[BLOCKS + 1] = {0, 1, 340, ROWS};
static gj_matrix all;
static gj_context *worker;
static int calls_left = -1;

static gj_matrix block(int number)
{
    return gj_slice_rows(&all, CUTS[number], CUTS[number + 1]);
}

static bool sum_clusters(void *user, const gj_kmeans_request *request, double *sums)
{
    (void)user;
    GJ_ZERO(sums, SUMS);
    for (int number = 0; number < BLOCKS; number++) {
        double part[SUMS];
        const gj_matrix x = block(number);
        CHECK(gj_kmeans_accumulate(worker, request, &x, NULL, part, NULL) == GJ_OK);
        CHECK(gj_kmeans_merge(worker, K, COLS, sums, part) == GJ_OK);
    }
    return calls_left-- != 0;
}

static bool offer_all_rows(void *user, const gj_kmeans_request *request, int64_t count,
                           gj_matrix *out)
{
    (void)user, (void)request, (void)count;
    *out = all;
    return true;
}

/* Two of the centres start with no rows. */
static const double START[K * COLS] = {0, 0, 0, 5, 5, 5, -90, -90, -90, -99, -99, -99};

static gj_status kmeans_on_blocks(gj_context *ctx)
{
    const gj_kmeans_blocks blocks = {ROWS, COLS, GJ_FLOAT64, sum_clusters, offer_all_rows, NULL};
    const gj_kmeans_options options = {K,           .init = GJ_INIT_GIVEN, .starts = START,
                                       .n_init = 1, .max_iter = 50,        .tol = 1e-4};
    double centers[K * COLS], expected[K * COLS];
    int32_t labels[ROWS];
    gj_kmeans_summary summary, local;
    GJ_TRY(gj_kmeans_fit_blocks(ctx, &blocks, &options, centers, &summary));
    CHECK(gj_kmeans_fit(worker, &all, NULL, &options, expected, labels, &local) == GJ_OK);
    for (int i = 0; i < K * COLS; i++)
        CHECK(fabs(centers[i] - expected[i]) < 1e-14);
    CHECK(summary.n_iter == local.n_iter && summary.n_filled == K);
    CHECK(fabs(summary.inertia / local.inertia - 1) < 1e-12);
    return GJ_OK;
}

static gj_status kmeans_on_one_block(gj_context *ctx)
{
    const double centers[] = {1, 0, 0, 0, 1, 0};
    const gj_kmeans_request request = {GJ_KMEANS_COSINE, 2, centers, 1, centers, (int32_t[]){1}};
    double sums[SUMS], distances[ROWS];
    GJ_TRY(gj_kmeans_accumulate(ctx, &request, &all, NULL, sums, distances));
    CHECK(sums[COLS + 1] + sums[2 * COLS + 3] == ROWS);
    return GJ_OK;
}

typedef struct {
    gj_context *ctx;
    gj_status status;
} mixture_worker;

/* Works in a second context that shares the fit's allocator, so that its allocations fail too. */
static bool sum_components(void *user, const gj_mixture_request *request, double *sums)
{
    mixture_worker *w = user;
    double part[512];
    CHECK(request->n_sums <= 512);
    GJ_ZERO(sums, request->n_sums);
    for (int number = 0; number < BLOCKS && w->status == GJ_OK; number++) {
        const gj_matrix x = block(number);
        w->status = gj_mixture_accumulate(w->ctx, request, &x, NULL, CUTS[number], NULL, part);
        for (int64_t i = 0; w->status == GJ_OK && i < request->n_sums; i++)
            sums[i] += part[i];
    }
    return w->status == GJ_OK;
}

static gj_status mixture_on_blocks(gj_context *ctx)
{
    struct {
        double weights[K], means[K * COLS], covariances[K * COLS * COLS], factors[K * COLS * COLS],
            ridge[COLS];
    } held[2];
    gj_mixture models[2];
    gj_mixture_summary summaries[2];
    for (int i = 0; i < 2; i++) {
        models[i] = (gj_mixture){K,
                                 COLS,
                                 GJ_FULL,
                                 held[i].weights,
                                 held[i].means,
                                 held[i].covariances,
                                 .factors = held[i].factors};
        summaries[i] = (gj_mixture_summary){.ridge = held[i].ridge};
    }
    gj_mixture_options options = gj_mixture_defaults();
    options.given_means = all.values;
    options.max_iter = 2;
    mixture_worker w = {gj_context_create(&ctx->options), GJ_OK};
    if (!w.ctx)
        return GJ_NO_MEMORY;
    const gj_mixture_blocks blocks = {ROWS, all, NULL, sum_components, &w};
    const gj_matrix sample = gj_slice_rows(&all, 0, K);
    const gj_status status =
        gj_mixture_fit_blocks(ctx, &blocks, &sample, NULL, &options, &models[0], &summaries[0]);
    gj_context_destroy(w.ctx);
    CHECK((status == GJ_CANCELLED) == (w.status != GJ_OK));
    GJ_TRY(w.status);
    GJ_TRY(status);
    CHECK(gj_mixture_fit(worker, &all, NULL, &options, &models[1], &summaries[1]) == GJ_OK);
    for (int i = 0; i < K * COLS * COLS; i++)
        CHECK(fabs(held[0].covariances[i] - held[1].covariances[i]) < 1e-11);
    CHECK(fabs(summaries[0].bound - summaries[1].bound) < 1e-11 &&
          summaries[0].weight_seen == ROWS);
    return GJ_OK;
}

static const gj_birch_options BIRCH = {0, 4, 30, true, 0.25};
static gj_birch_tree *trees[2];

static gj_status merge_trees(gj_context *ctx)
{
    gj_birch_tree *both;
    GJ_TRY(gj_birch_merge(ctx, trees[0], trees[1], &BIRCH, &both));
    double weight = 0;
    for (int64_t i = both->n_entries - both->n_subclusters; i < both->n_entries + both->n_outliers;
         i++)
        weight += both->entries[i * (COLS + 2)];
    CHECK(weight == ROWS - 1 && both->n_subclusters <= 30);
    CHECK(both->threshold >= fmax(trees[0]->threshold, trees[1]->threshold));
    gj_birch_destroy(both);
    return GJ_OK;
}

static void check_refusals(gj_context *ctx)
{
    double sums[SUMS], spoilt[COLS] = {0, NAN, 0};
    const gj_matrix bad = gj_dense(spoilt, GJ_FLOAT64, 1, COLS);
    gj_kmeans_request request = {GJ_KMEANS_EUCLIDEAN, K, START, .n_taken = 0};
    CHECK(gj_kmeans_accumulate(ctx, &request, &bad, NULL, sums, NULL) == GJ_INVALID);
    CHECK(gj_kmeans_accumulate(ctx, NULL, &all, NULL, sums, NULL) == GJ_INVALID);
    request = (gj_kmeans_request){GJ_KMEANS_EUCLIDEAN, K, START, 1, START, (int32_t[]){K}};
    CHECK(gj_kmeans_accumulate(ctx, &request, &all, NULL, sums, NULL) == GJ_INVALID);
    CHECK(gj_kmeans_merge(ctx, K, COLS, sums, NULL) == GJ_INVALID);
    CHECK(gj_kmeans_fit_blocks(ctx, NULL, NULL, NULL, NULL) == GJ_INVALID);
    const gj_mixture_request too_small = {GJ_SHARE_AT_RANDOM, K, COLS, GJ_FULL, START,
                                          .n_sums = SUMS};
    CHECK(gj_mixture_accumulate(ctx, &too_small, &all, NULL, 0, NULL, sums) == GJ_INVALID);
    CHECK(gj_mixture_fit_blocks(ctx, NULL, &all, NULL, NULL, NULL, NULL) == GJ_INVALID);
    gj_birch_tree narrow = *trees[1], *both;
    narrow.cols--;
    CHECK(gj_birch_merge(ctx, trees[0], &narrow, &BIRCH, &both) == GJ_INVALID);
    calls_left = 2;
    CHECK(kmeans_on_blocks(ctx) == GJ_CANCELLED);
}

int main(void)
{
    double *values = clumped_rows(ROWS, COLS, 1);
    all = gj_dense(values, GJ_FLOAT64, ROWS, COLS);
    worker = with_threads(1);
    for (int i = 0; i < 2; i++) {
        const gj_matrix x = block(i + 1);
        CHECK(gj_birch_insert(worker, NULL, &x, NULL, &BIRCH, &trees[i]) == GJ_OK);
    }
    check_allocation_failures(kmeans_on_blocks);
    check_allocation_failures(kmeans_on_one_block);
    check_allocation_failures(mixture_on_blocks);
    check_allocation_failures(merge_trees);
    gj_context *ctx = with_threads(1);
    check_refusals(ctx);
    gj_context_destroy(ctx);
    gj_context_destroy(worker);
    gj_birch_destroy(trees[0]);
    gj_birch_destroy(trees[1]);
    free(values);
    return 0;
}
