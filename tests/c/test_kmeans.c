#include "base/matrix.h"
#include "check.h"

#include <gunjip/gunjip.h>

enum {
    ROWS = 9000,
    MOST_COLS = 130,
    MOST_K = 110
};

static gj_matrix x;
static gj_kmeans_options options;
static double weights[ROWS], centers[MOST_K * MOST_COLS], counts[MOST_K], table[ROWS * MOST_K];
static int32_t labels[ROWS];
static gj_kmeans_summary summary;

static gj_status fit_and_apply(gj_context *ctx)
{
    static int32_t predicted[ROWS];
    double inertia;
    GJ_TRY(gj_kmeans_fit(ctx, &x, weights, &options, centers, labels, &summary));
    gj_kmeans_model model = {gj_dense(centers, GJ_FLOAT64, options.n_clusters, x.cols),
                             options.metric};
    GJ_TRY(gj_kmeans_predict(ctx, &model, &x, weights, predicted, &inertia));
    CHECK(memcmp(predicted, labels, (size_t)x.rows * sizeof *labels) == 0);
    CHECK(fabs(inertia / summary.inertia - 1) < 1e-12);
    GJ_TRY(gj_kmeans_transform(ctx, &model, &x, table));
    for (int64_t i = 0; i < x.rows * model.centers.rows; i++) {
        int64_t row = i / model.centers.rows;
        CHECK(table[row * model.centers.rows + labels[row]] <= table[i] * (1 + 1e-9));
    }
    return GJ_OK;
}

static gj_status stream(gj_context *ctx)
{
    gj_minibatch_options chosen = gj_minibatch_defaults(options.n_clusters);
    gj_minibatch_state state = {.centers = centers, .counts = counts};
    chosen.kmeans.metric = options.metric;
    chosen.kmeans.max_iter = 1;
    chosen.reassignment_ratio = 0.5;
    GJ_TRY(gj_minibatch_fit(ctx, &x, weights, &chosen, &state));
    return gj_minibatch_step(ctx, &x, weights, &chosen, &state);
}

static bool read_first(void *user, const int64_t *rows, int64_t count, gj_matrix *out)
{
    (void)user, (void)rows;
    *out = gj_slice_rows(&x, 0, count);
    return true;
}

static gj_status seed_and_read(gj_context *ctx)
{
    int64_t seeds[2];
    GJ_TRY(gj_kmeans_plusplus(ctx, &x, weights, 2, 2, 0, seeds));
    CHECK(seeds[0] != seeds[1]);
    gj_minibatch_options chosen = gj_minibatch_defaults(2);
    chosen.kmeans.max_iter = 1;
    chosen.batch_size = chosen.init_size = 16;
    gj_minibatch_state state = {.centers = centers, .counts = counts};
    return gj_minibatch_fit_reader(ctx, &(gj_row_reader){x.rows, read_first, NULL}, x.cols, NULL,
                                   &chosen, &state);
}

static void threads_change_no_bit(gj_status (*call)(gj_context *ctx))
{
    static double alone[MOST_K * MOST_COLS];
    for (int threads = 1; threads <= 4; threads += 3) {
        gj_context *ctx = with_threads(threads);
        CHECK(call(ctx) == GJ_OK);
        if (threads == 1)
            memcpy(alone, centers, sizeof alone);
        CHECK(memcmp(alone, centers, sizeof alone) == 0);
        gj_context_destroy(ctx);
    }
}

static void bad_arguments_are_refused(void)
{
    gj_context *ctx = with_threads(1);
    CHECK(gj_kmeans_fit(ctx, &x, NULL, NULL, centers, labels, &summary) == GJ_INVALID);
    CHECK(gj_kmeans_fit(ctx, NULL, NULL, &options, centers, labels, &summary) == GJ_INVALID);
    CHECK(gj_kmeans_predict(ctx, NULL, &x, NULL, labels, NULL) == GJ_INVALID);
    gj_kmeans_options bad = gj_kmeans_defaults(x.rows + 1);
    CHECK(gj_kmeans_fit(ctx, &x, NULL, &bad, centers, labels, &summary) == GJ_INVALID);
    bad = options;
    bad.init = GJ_INIT_GIVEN;
    CHECK(gj_kmeans_fit(ctx, &x, NULL, &bad, centers, labels, &summary) == GJ_INVALID);
    gj_context_destroy(ctx);
}

int main(void)
{
    static int64_t indptr[ROWS + 1];
    static int32_t indices[ROWS * 3];
    for (int32_t i = 0; i < ROWS; i++) {
        weights[i] = i % 5;
        indptr[i + 1] = 3 * (i + 1);
        for (int32_t j = 0; j < 3; j++)
            indices[3 * i + j] = 40 * j + i % (7 + j);
    }
    const struct {
        int64_t cols, k;
        bool sparse;
    } cases[] = {
        {2, 5, false}, {9, MOST_K, false}, {MOST_COLS, MOST_K, false}, {MOST_COLS, 20, true}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        double *values = clumped_rows(ROWS, cases[i].cols, i);
        x = gj_dense(values, GJ_FLOAT64, ROWS, cases[i].cols);
        x.indptr = cases[i].sparse ? indptr : NULL;
        x.indices = indices;
        options = gj_kmeans_defaults(cases[i].k);
        options.max_iter = 4;
        options.metric = i % 2 ? GJ_KMEANS_COSINE : GJ_KMEANS_EUCLIDEAN;
        threads_change_no_bit(fit_and_apply);
        threads_change_no_bit(stream);
        bad_arguments_are_refused();
        x.rows = i ? 150 : ROWS;
        if (cases[i].cols * cases[i].k < 3000) {
            check_allocation_failures(fit_and_apply);
            check_allocation_failures(stream);
            check_allocation_failures(seed_and_read);
        }
        free(values);
    }
    return 0;
}
