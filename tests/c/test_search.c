/* The annealed and genetic searches through the public interface. */
#include "check.h"
#include "gunjip/search.h"

enum {
    ROWS = 203,
    COLS = 3,
    K = 8
};
static gj_matrix x;
static double centers[K * COLS];
static int32_t labels[ROWS];
static gj_kmeans_summary summary;

static gj_status check_clumps(void)
{
    CHECK(summary.n_filled == K);
    for (int i = 0; i < ROWS; i++)
        CHECK(labels[i] == labels[i % 8]);
    return GJ_OK;
}

/* Both begin with every centre in one clump, and do not refine that start. */
static gj_kmeans_options from_a_bad_start(gj_kmeans_options options)
{
    static double starts[K * COLS];
    for (int i = 0; i < K * COLS; i++)
        starts[i] = ((const double *)x.values)[i / COLS * 8 * COLS + i % COLS];
    options.init = GJ_INIT_GIVEN;
    options.starts = starts;
    options.refine = false;
    return options;
}

static gj_status anneal(gj_context *ctx)
{
    gj_annealing_options options = gj_annealing_defaults(K);
    options.kmeans = from_a_bad_start(options.kmeans);
    options.n_steps = 40;
    GJ_TRY(gj_annealing_fit(ctx, &x, NULL, &options, centers, labels, &summary));
    return check_clumps();
}

static gj_status breed(gj_context *ctx)
{
    gj_genetic_options options = gj_genetic_defaults(K);
    options.kmeans = from_a_bad_start(options.kmeans);
    options.population = 3;
    GJ_TRY(gj_genetic_fit(ctx, &x, NULL, &options, centers, labels, &summary));
    return check_clumps();
}

int main(void)
{
    double *values = clumped_rows(ROWS, COLS, 1);
    x = gj_dense(values, GJ_FLOAT64, ROWS, COLS);
    gj_context *ctx = with_threads(3);
    CHECK(anneal(ctx) == GJ_OK && breed(ctx) == GJ_OK);
    const gj_genetic_options alone = {gj_kmeans_defaults(K), 1, 1, 0};
    CHECK(gj_genetic_fit(ctx, &x, NULL, &alone, centers, labels, &summary) == GJ_INVALID);
    CHECK(gj_annealing_fit(ctx, &x, NULL, NULL, centers, labels, &summary) == GJ_INVALID);
    gj_context_destroy(ctx);
    check_allocation_failures(anneal);
    check_allocation_failures(breed);
    free(values);
    return 0;
}
