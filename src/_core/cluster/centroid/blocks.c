/* Lloyd's iterations on rows that are held elsewhere: a block's sums, their merging, and the fit.
 */
#include "cluster/centroid/farthest.h"
#include "cluster/centroid/kmeans.h"

/* The entries of a table's last row. */
enum {
    COST,
    UNDIRECTED_WEIGHT
};

static int64_t table_size(int64_t k, int64_t cols)
{
    return (k + 1) * (cols + 2);
}

static gj_status check_centers(gj_context *ctx, const double *values, int64_t count, int64_t cols)
{
    GJ_REQUIRE(ctx, count <= 1 << 29, "there may be at most 2^29 centres");
    return gj_check_vectors(ctx, values, count, cols, "a centre");
}

/* Weights are not rescaled, since all blocks must have one unit. */
static gj_status read_block(gj_context *ctx, const gj_matrix *x, const double *weights,
                            bool directions, gj_dataset *data)
{
    double lightest, heaviest, *directed;
    *data = (gj_dataset){.weights = weights};
    GJ_TRY(gj_points_init(ctx, &data->points, x, directions));
    GJ_TRY(gj_check_weights(ctx, weights, x->rows, &lightest, &heaviest));
    GJ_REQUIRE(ctx, heaviest <= 1e20, "the weights of a block must not exceed 1e20");
    if (!directions)
        return GJ_OK;
    GJ_ALLOC(ctx, directed, x->rows);
    for (int64_t row = 0; row < x->rows; row++)
        directed[row] = data->points.scales[row] > 0 ? gj_weight_of(data, row) : 0;
    data->weights = directed;
    return GJ_OK;
}

static gj_status hand_over_taken(gj_context *ctx, const gj_kmeans_request *request,
                                 const gj_points *points, int32_t *labels)
{
    int32_t *nearest;
    double *distances;
    GJ_TRY(check_centers(ctx, request->taken, request->n_taken, points->x.cols));
    for (int64_t i = 0; i < request->n_taken; i++)
        GJ_REQUIRE(ctx,
                   request->takers && request->takers[i] >= 0 &&
                       request->takers[i] < request->n_clusters,
                   "a taker is not a cluster");
    GJ_ALLOC(ctx, nearest, points->x.rows);
    GJ_ALLOC(ctx, distances, points->x.rows);
    GJ_TRY(gj_nearest(ctx, points, (double *)request->taken, request->n_taken, NULL, nearest,
                      distances, NULL));
    for (int64_t row = 0; row < points->x.rows; row++)
        labels[row] = distances[row] > 0 ? labels[row] : request->takers[nearest[row]];
    return GJ_OK;
}

static gj_status accumulate(gj_context *ctx, const gj_kmeans_request *request, const gj_matrix *x,
                            const double *weights, double *table, double *distances)
{
    GJ_REQUIRE(ctx, request && table && (unsigned)request->metric <= GJ_KMEANS_COSINE,
               "the request or the sums are null, or the metric is unknown");
    gj_dataset data;
    gj_sums sums;
    int32_t *labels;
    GJ_TRY(read_block(ctx, x, weights, request->metric == GJ_KMEANS_COSINE, &data));
    GJ_TRY(check_centers(ctx, request->centers, request->n_clusters, x->cols));
    const int64_t k = request->n_clusters, cols = x->cols, size = table_size(k, cols);
    double *totals = table + k * (cols + 2);
    GJ_ZERO(table, 2 * size);
    GJ_ALLOC(ctx, labels, x->rows);
    GJ_TRY(gj_sums_init(ctx, &sums, k, cols));
    GJ_TRY(gj_nearest(ctx, &data.points, (double *)request->centers, k, data.weights, labels,
                      distances, &totals[COST]));
    if (request->n_taken)
        GJ_TRY(hand_over_taken(ctx, request, &data.points, labels));
    GJ_TRY(gj_sums_add(ctx, &sums, &data, labels, NULL));
    for (int64_t c = 0; c < k; c++) {
        if (!sums.of[c].members)
            continue;
        double *high = table + c * (cols + 2);
        GJ_COPY(high, sums.high + c * gj_sums_stride(cols), cols + 1);
        GJ_COPY(high + size, sums.low + c * gj_sums_stride(cols), cols + 1);
        high[cols + 1] = (double)sums.of[c].members;
    }
    if (data.points.scales)
        totals[UNDIRECTED_WEIGHT] = gj_label_zero_rows(&data.points, weights, NULL);
    for (int64_t row = 0; distances && data.weights && row < x->rows; row++)
        distances[row] = data.weights[row] > 0 ? distances[row] : 0;
    return GJ_OK;
}

gj_status gj_kmeans_accumulate(gj_context *ctx, const gj_kmeans_request *request,
                               const gj_matrix *x, const double *weights, double *sums,
                               double *distances)
{
    return GJ_PUBLIC_CALL(ctx, accumulate(ctx, request, x, weights, sums, distances));
}

static gj_status merge(gj_context *ctx, int64_t k, int64_t cols, double *sums, const double *other)
{
    GJ_REQUIRE(ctx, sums && other && k >= 1 && k <= 1 << 29 && cols >= 1 && cols <= INT32_MAX,
               "the sums are null, or their shape is out of range");
    const int64_t size = table_size(k, cols);
    for (int64_t i = 0; i < size; i++) {
        gj_add_exactly(&sums[i], &sums[size + i], other[i]);
        sums[size + i] += other[size + i];
    }
    return GJ_OK;
}

gj_status gj_kmeans_merge(gj_context *ctx, int64_t n_clusters, int64_t cols, double *sums,
                          const double *other)
{
    return GJ_PUBLIC_CALL(ctx, merge(ctx, n_clusters, cols, sums, other));
}

typedef struct {
    gj_lloyd lloyd; /* first, so that a step can find the rest */
    const gj_kmeans_blocks *blocks;
    gj_kmeans_request request;
    double *table, *means;
    double cost, undirected_weight;
} remote_fit;

static gj_status stopped(gj_context *ctx)
{
    return gj_fail(ctx, GJ_CANCELLED, "the blocks could not be read");
}

static gj_status fetch_sums(gj_context *ctx, remote_fit *fit, const gj_kmeans_request *request)
{
    gj_sums *sums = &fit->lloyd.sums;
    const int64_t k = sums->clusters, cols = sums->cols, size = table_size(k, cols);
    if (!fit->blocks->sum(fit->blocks->user, request, fit->table))
        return stopped(ctx);
    for (int64_t c = 0; c < k; c++) {
        const double *high = fit->table + c * (cols + 2);
        GJ_COPY(sums->high + c * gj_sums_stride(cols), high, cols + 1);
        GJ_COPY(sums->low + c * gj_sums_stride(cols), high + size, cols + 1);
        sums->of[c].members = high[cols + 1] > 0;
        sums->changed[c] = true;
    }
    const double *totals = fit->table + k * (cols + 2);
    fit->cost = totals[COST] + totals[size + COST];
    fit->undirected_weight = totals[UNDIRECTED_WEIGHT] + totals[size + UNDIRECTED_WEIGHT];
    GJ_REQUIRE(ctx, gj_lloyd_empty_clusters(&fit->lloyd) < k,
               "X needs a row that has weight and, under the cosine metric, is not all zeros");
    return GJ_OK;
}

/* Also finds the rows' variance, from their cost, which spares a pass. The scatter about any pivot
 * differs from the cost only by terms in the clusters' means. */
static gj_status assign(gj_context *ctx, gj_lloyd *lloyd)
{
    remote_fit *fit = (remote_fit *)lloyd;
    const int64_t cols = lloyd->cols;
    GJ_TRY(fetch_sums(ctx, fit, &fit->request));
    GJ_COPY(fit->means, lloyd->centers, lloyd->k * cols);
    GJ_TRY(gj_sums_to_centers(ctx, &lloyd->sums, false, fit->means, lloyd->squared_moves));
    gj_dataset all = {.scatter = fit->cost};
    for (int64_t c = 0; c < lloyd->k; c++) {
        const double weight = gj_sums_weight(&lloyd->sums, c);
        if (weight == 0)
            continue;
        double *mean = fit->means + c * cols;
        all.pivot = all.pivot ? all.pivot : mean;
        all.total_weight += weight;
        all.scatter += weight * (gj_exact_kernels_for(ctx)->between(mean, all.pivot, cols) -
                                 lloyd->squared_moves[c]);
    }
    return gj_sums_variance(ctx, &lloyd->sums, &all, &lloyd->variance);
}

static gj_status refill(gj_context *ctx, gj_lloyd *lloyd, int64_t empty, int64_t *refilled)
{
    gj_mark mark = gj_here(ctx);
    remote_fit *fit = (remote_fit *)lloyd;
    gj_matrix rows;
    gj_dataset far;
    gj_farthest farthest;
    double *distances;
    *refilled = 0;
    if (fit->cost == 0)
        return GJ_OK;
    if (!fit->blocks->farthest(fit->blocks->user, &fit->request, empty, &rows))
        return stopped(ctx);
    GJ_TRY(read_block(ctx, &rows, NULL, lloyd->directions, &far));
    GJ_REQUIRE(ctx, rows.cols == lloyd->cols,
               "the farthest rows have other columns than the blocks");
    GJ_ALLOC(ctx, distances, rows.rows);
    GJ_TRY(gj_nearest(ctx, &far.points, lloyd->centers, lloyd->k, NULL, NULL, distances, NULL));
    GJ_TRY(gj_choose_farthest(ctx, &far, distances, &lloyd->sums, empty, &farthest));
    gj_kmeans_request request = fit->request;
    request.n_taken = *refilled = farthest.count;
    request.taken = farthest.values;
    request.takers = farthest.takers;
    return gj_release(ctx, mark, farthest.count ? fetch_sums(ctx, fit, &request) : GJ_OK);
}

static gj_status fit_blocks(gj_context *ctx, const gj_kmeans_blocks *blocks,
                            const gj_kmeans_options *options, double *centers,
                            gj_kmeans_summary *summary)
{
    GJ_REQUIRE(ctx, blocks && blocks->sum && blocks->farthest && options && centers && summary,
               "an argument or a callback is null");
    GJ_REQUIRE(ctx, options->init == GJ_INIT_GIVEN && options->n_init == 1 && !options->refine,
               "a fit over blocks takes one given start, and does not refine");
    GJ_TRY(gj_kmeans_check(ctx, options, blocks->rows, blocks->cols));
    const int64_t k = options->n_clusters, cols = blocks->cols;
    remote_fit fit = {.blocks = blocks};
    gj_lloyd *lloyd = &fit.lloyd;
    GJ_TRY(gj_lloyd_init_centers(ctx, lloyd, k, cols, options->metric == GJ_KMEANS_COSINE));
    GJ_ALLOC(ctx, fit.table, 2 * table_size(k, cols));
    GJ_ALLOC(ctx, fit.means, k * cols);
    fit.request = (gj_kmeans_request){options->metric, k, lloyd->centers, .n_taken = 0};
    GJ_TRY(gj_take_start(ctx, options, 0, cols, lloyd->centers));
    GJ_TRY(assign(ctx, lloyd));
    const gj_lloyd_limits limits = {options->max_iter, options->tol, "iterating"};
    GJ_TRY(
        gj_lloyd_iterate(ctx, lloyd, (gj_lloyd_steps){assign, refill}, limits, &summary->n_iter));
    GJ_COPY(centers, lloyd->centers, k * cols);
    if (blocks->type == GJ_FLOAT32 || lloyd->directions) {
        gj_round_centers(ctx, lloyd, blocks->type, centers, lloyd->centers);
        GJ_TRY(fetch_sums(ctx, &fit, &fit.request));
    }
    summary->inertia = lloyd->directions ? fit.cost / 2 + fit.undirected_weight : fit.cost;
    summary->n_filled = k - gj_lloyd_empty_clusters(lloyd);
    return GJ_OK;
}

gj_status gj_kmeans_fit_blocks(gj_context *ctx, const gj_kmeans_blocks *blocks,
                               const gj_kmeans_options *options, double *centers,
                               gj_kmeans_summary *summary)
{
    return GJ_PUBLIC_CALL(ctx, fit_blocks(ctx, blocks, options, centers, summary));
}
