/* k-medoids through the public interface. */
#include "check.h"
#include "gunjip/medoids.h"

enum {
    ROWS = 403,
    K = 8
};
static double *narrow, *wide;
static int64_t medoids[K];
static int32_t labels[ROWS];

/* Wide rows are searched through a table, and narrow ones without. */
static gj_status fit(gj_context *ctx)
{
    for (int variant = 0; variant < 4; variant++) {
        const int cols = variant % 2 ? 40 : 3;
        const double *values = variant % 2 ? wide : narrow;
        const gj_items items = gj_rows(gj_dense(values, GJ_FLOAT64, ROWS, cols));
        const gj_metric metric = {.kind = variant % 3 ? GJ_EUCLIDEAN : GJ_MANHATTAN};
        gj_medoids_options options = gj_medoids_defaults(K);
        gj_medoids_summary summary;
        options.sample_size = variant / 2 * 90;
        options.n_draws = 2;
        GJ_TRY(gj_medoids_fit(ctx, &metric, &items, NULL, &options, medoids, labels, &summary));
        double cost = 0;
        for (int64_t i = 0; i < ROWS; i++) {
            double sum = 0;
            CHECK(medoids[labels[i]] % 8 == i % 8);
            for (int j = 0; j < cols; j++)
                sum += pow(fabs(values[i * cols + j] - values[medoids[labels[i]] * cols + j]),
                           variant % 3 ? 2 : 1);
            cost += variant % 3 ? sqrt(sum) : sum;
        }
        CHECK(fabs(cost - summary.cost) < 1e-9);
    }
    return GJ_OK;
}

int main(void)
{
    narrow = clumped_rows(ROWS, 3, 1);
    wide = clumped_rows(ROWS, 40, 2);
    gj_context *ctx = with_threads(3);
    CHECK(fit(ctx) == GJ_OK);
    const gj_items items = gj_rows(gj_dense(narrow, GJ_FLOAT64, ROWS, 3));
    const gj_metric metric = {.kind = GJ_EUCLIDEAN};
    gj_medoids_options options = gj_medoids_defaults(K);
    gj_medoids_summary summary;
    CHECK(gj_medoids_fit(ctx, &metric, &items, NULL, &options, NULL, labels, &summary) ==
          GJ_INVALID);
    options.init = GJ_MEDOIDS_GIVEN;
    medoids[3] = ROWS;
    CHECK(gj_medoids_fit(ctx, &metric, &items, NULL, &options, medoids, labels, &summary) ==
          GJ_INVALID);
    gj_context_destroy(ctx);
    check_allocation_failures(fit);
    free(narrow);
    free(wide);
    return 0;
}
