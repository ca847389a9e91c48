#include "cluster/centroid/kmeans.h"

#include "cluster/centroid/refine.h"
#include "cluster/centroid/seeding.h"

gj_kmeans_options gj_kmeans_defaults(int64_t n_clusters)
{
    return (gj_kmeans_options){
        .n_clusters = n_clusters, .n_init = 1, .max_iter = 300, .tol = 1e-4, .refine = true};
}

static gj_status check_count(gj_context *ctx, int64_t k, int64_t rows)
{
    GJ_REQUIRE(ctx, k >= 1 && k <= 1 << 29, "n_clusters=%" PRId64 " must be from 1 to 2^29", k);
    return gj_check_cluster_count(ctx, k, rows);
}

gj_status gj_kmeans_check(gj_context *ctx, const gj_kmeans_options *options, int64_t rows,
                          int64_t cols)
{
    GJ_TRY(check_count(ctx, options->n_clusters, rows));
    GJ_REQUIRE(ctx, (unsigned)options->metric <= GJ_KMEANS_COSINE, "unknown metric %d",
               (int)options->metric);
    GJ_REQUIRE(ctx, (unsigned)options->init <= GJ_INIT_GIVEN, "unknown init %d",
               (int)options->init);
    GJ_REQUIRE(ctx, options->n_init >= 1 && options->n_init <= INT32_MAX,
               "n_init=%" PRId64 " must be from 1 to 2^31 - 1", options->n_init);
    GJ_REQUIRE(ctx, options->max_iter >= 1, "max_iter=%" PRId64 " must be at least 1",
               options->max_iter);
    GJ_REQUIRE(ctx, options->tol >= 0, "tol=%g must not be negative", options->tol);
    if (options->init != GJ_INIT_GIVEN)
        return GJ_OK;
    return gj_check_vectors(ctx, options->starts, options->n_init * options->n_clusters, cols,
                            "init");
}

bool gj_normalize_centers(const gj_context *ctx, double *centers, int64_t k, int64_t cols)
{
    gj_matrix all = gj_dense(centers, GJ_FLOAT64, k, cols);
    bool directed = true;
    for (int64_t c = 0; c < k; c++) {
        double length = sqrt(gj_exact_kernels_for(ctx)->length(&all, c));
        directed &= length > 0;
        for (int64_t j = 0; length > 0 && j < cols; j++)
            centers[c * cols + j] /= length;
    }
    return directed;
}

double gj_label_zero_rows(const gj_points *points, const double *weights, int32_t *labels)
{
    double weight = 0;
    for (int64_t row = 0; row < points->x.rows; row++)
        if (points->scales[row] == 0) {
            weight += weights ? weights[row] : 1;
            if (labels)
                labels[row] = 0;
        }
    return weight;
}

gj_status gj_take_start(gj_context *ctx, const gj_kmeans_options *options, int64_t attempt,
                        int64_t cols, double *centers)
{
    const int64_t k = options->n_clusters;
    GJ_COPY(centers, options->starts + attempt * k * cols, k * cols);
    GJ_REQUIRE(ctx,
               options->metric != GJ_KMEANS_COSINE || gj_normalize_centers(ctx, centers, k, cols),
               "under the cosine metric, no row of init may be all zeros");
    return GJ_OK;
}

gj_status gj_kmeans_start(gj_context *ctx, const gj_dataset *data, const gj_kmeans_options *options,
                          int64_t attempt, double *centers)
{
    const int64_t k = options->n_clusters, cols = data->points.x.cols;
    if (options->init == GJ_INIT_GIVEN)
        return gj_take_start(ctx, options, attempt, cols, centers);
    gj_mark mark = gj_here(ctx);
    gj_rng rng = gj_rng_stream(options->seed, (uint64_t)attempt);
    int64_t *rows;
    GJ_ALLOC(ctx, rows, k);
    GJ_TRY(options->init == GJ_INIT_RANDOM
               ? gj_draw_distinct(ctx, &rng, data->weights, data->points.x.rows, rows, 0, k)
               : gj_seed_plusplus(ctx, data, k, 0, &rng, rows));
    /* Rows without weight are drawn last, and only for want of others; they must not be centres. */
    for (int64_t c = 0; c < k; c++)
        gj_expand_point(&data->points, rows[gj_weight_of(data, rows[c]) > 0 ? c : 0],
                        centers + c * cols);
    return gj_release(ctx, mark, GJ_OK);
}

/* Leaves `lloyd` at the best of the starts. `best` is room for its centres. */
static gj_status run_starts(gj_context *ctx, gj_lloyd *lloyd, const gj_kmeans_options *options,
                            gj_lloyd_limits limits, double *best, gj_kmeans_summary *summary)
{
    bool at_best = true;
    for (int64_t attempt = 0; attempt < options->n_init; attempt++) {
        int64_t n_iter;
        double cost = 0;
        GJ_TRY(gj_kmeans_start(ctx, lloyd->data, options, attempt, lloyd->centers));
        GJ_TRY(gj_lloyd_restart(ctx, lloyd));
        GJ_TRY(gj_lloyd_run(ctx, lloyd, limits, &n_iter));
        if (options->n_init > 1)
            GJ_TRY(gj_lloyd_cost(ctx, lloyd, NULL, &cost));
        /* One partition under two numberings must not win by a rounding error. */
        at_best = attempt == 0 || cost < summary->inertia * (1 - 0x1p-40);
        if (at_best) {
            *summary = (gj_kmeans_summary){.inertia = cost, .n_iter = n_iter};
            GJ_COPY(best, lloyd->centers, lloyd->k * lloyd->cols);
        }
    }
    if (at_best)
        return GJ_OK;
    GJ_COPY(lloyd->centers, best, lloyd->k * lloyd->cols);
    GJ_TRY(gj_lloyd_restart(ctx, lloyd));
    return gj_lloyd_assign(ctx, lloyd);
}

void gj_round_centers(const gj_context *ctx, const gj_lloyd *lloyd, gj_type type, double *centers,
                      double *seen)
{
    for (int64_t i = 0; i < lloyd->k * lloyd->cols; i++)
        seen[i] = centers[i] = type == GJ_FLOAT32 ? (float)centers[i] : centers[i];
    if (lloyd->directions)
        gj_normalize_centers(ctx, seen, lloyd->k, lloyd->cols);
}

/* Assigns as the stored model's predict will. */
static gj_status settle_as_stored(gj_context *ctx, gj_lloyd *lloyd, double *centers)
{
    double *seen;
    GJ_ALLOC(ctx, seen, lloyd->k * lloyd->cols);
    gj_round_centers(ctx, lloyd, lloyd->data->points.x.type, centers, seen);
    GJ_TRY(gj_lloyd_jump(ctx, lloyd, seen));
    return gj_lloyd_assign(ctx, lloyd);
}

gj_status gj_kmeans_solve(gj_context *ctx, const gj_dataset *data, const gj_kmeans_options *options,
                          double *centers, int32_t *labels, gj_kmeans_summary *summary)
{
    gj_mark mark = gj_here(ctx);
    const gj_points *points = &data->points;
    const int64_t k = options->n_clusters, size = k * points->x.cols;
    const gj_lloyd_limits limits = {options->max_iter, options->tol, "iterating"};
    double largest = points->scales ? 1
                     : options->init == GJ_INIT_GIVEN
                         ? gj_largest_magnitude(options->starts, options->n_init * size)
                         : 0;
    gj_lloyd lloyd;
    GJ_TRY(gj_lloyd_init(ctx, &lloyd, data, k, largest));
    GJ_TRY(run_starts(ctx, &lloyd, options, limits, centers, summary));
    bool cost_known = options->n_init > 1;
    if (options->refine) {
        gj_rng rng = gj_rng_stream(options->seed, UINT64_MAX);
        GJ_TRY(gj_refine(ctx, &lloyd, limits, &rng, &summary->inertia, &summary->n_iter));
        GJ_COPY(centers, lloyd.centers, size);
        cost_known = true;
    }
    if (!labels)
        return gj_release(ctx, mark, GJ_OK);
    if (points->x.type == GJ_FLOAT32 || points->scales) {
        GJ_TRY(settle_as_stored(ctx, &lloyd, centers));
        cost_known = false;
    }
    if (!cost_known)
        GJ_TRY(gj_lloyd_cost(ctx, &lloyd, NULL, &summary->inertia));
    GJ_COPY(labels, lloyd.assigner.labels, points->x.rows);
    summary->n_filled = k - gj_lloyd_empty_clusters(&lloyd);
    return gj_release(ctx, mark, GJ_OK);
}

static gj_status fit(gj_context *ctx, const gj_matrix *x, const double *weights,
                     const gj_kmeans_options *options, double *centers, int32_t *labels,
                     gj_kmeans_summary *summary)
{
    GJ_REQUIRE(ctx, options && centers && labels && summary, "an option or output pointer is null");
    gj_dataset data;
    GJ_TRY(gj_dataset_init(ctx, &data, x, weights, options->metric == GJ_KMEANS_COSINE));
    GJ_TRY(gj_dataset_survey(ctx, &data));
    GJ_TRY(gj_kmeans_check(ctx, options, x->rows, x->cols));
    GJ_TRY(gj_kmeans_solve(ctx, &data, options, centers, labels, summary));
    summary->inertia *= data.weight_unit;
    if (data.points.scales)
        summary->inertia = summary->inertia / 2 + gj_label_zero_rows(&data.points, weights, labels);
    return GJ_OK;
}

gj_status gj_kmeans_fit(gj_context *ctx, const gj_matrix *x, const double *weights,
                        const gj_kmeans_options *options, double *centers, int32_t *labels,
                        gj_kmeans_summary *summary)
{
    return GJ_PUBLIC_CALL(ctx, fit(ctx, x, weights, options, centers, labels, summary));
}

static gj_status plusplus(gj_context *ctx, const gj_matrix *x, const double *weights, int64_t k,
                          int64_t trials, uint64_t seed, int64_t *rows)
{
    GJ_REQUIRE(ctx, rows, "the output pointer is null");
    GJ_REQUIRE(ctx, trials >= 0 && trials <= INT32_MAX, "trials=%" PRId64 " is out of range",
               trials);
    gj_dataset data;
    gj_rng rng = gj_rng_stream(seed, 0);
    GJ_TRY(gj_dataset_init(ctx, &data, x, weights, false));
    GJ_TRY(gj_dataset_survey(ctx, &data));
    GJ_TRY(check_count(ctx, k, x->rows));
    return gj_seed_plusplus(ctx, &data, k, trials, &rng, rows);
}

gj_status gj_kmeans_plusplus(gj_context *ctx, const gj_matrix *x, const double *weights, int64_t k,
                             int64_t trials, uint64_t seed, int64_t *rows)
{
    return GJ_PUBLIC_CALL(ctx, plusplus(ctx, x, weights, k, trials, seed, rows));
}
