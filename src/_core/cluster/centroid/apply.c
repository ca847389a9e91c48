/* Using fitted centres on new rows. */
#include "cluster/centroid/kmeans.h"

#include "distance/nearest.h"
#include "distance/table.h"

static gj_status check(gj_context *ctx, const gj_kmeans_model *model, const gj_matrix *x,
                       gj_points *points)
{
    GJ_REQUIRE(ctx, model && (unsigned)model->metric <= GJ_KMEANS_COSINE,
               "the model is null or has an unknown metric");
    const gj_matrix *stored = &model->centers;
    GJ_TRY(gj_check_shape(ctx, stored));
    GJ_TRY(gj_points_init(ctx, points, x, model->metric == GJ_KMEANS_COSINE));
    GJ_REQUIRE(ctx, x->cols == stored->cols && stored->rows <= 1 << 29,
               "X has %" PRId64 " columns, but the centres are %" PRId64 " by %" PRId64, x->cols,
               stored->rows, stored->cols);
    return GJ_OK;
}

/* For one row, preparing many centres would cost more than measuring them. */
static bool is_lone_row(const gj_kmeans_model *model, const gj_points *points)
{
    return points->x.rows == 1 && !points->scales && !model->centers.indptr &&
           model->centers.rows * model->centers.cols >= 2048;
}

/* The squared distance to each centre, with the row as the one target of them all. */
static gj_status measure_lone_row(gj_context *ctx, const gj_kmeans_model *model, const gj_matrix *x,
                                  double **squares)
{
    const gj_points stored = {model->centers, NULL};
    const double limit = gj_largest_allowed(stored.x.type) / 2;
    gj_centers row;
    double *values, total;
    GJ_ALLOC(ctx, values, x->cols);
    GJ_ALLOC(ctx, *squares, stored.x.rows);
    GJ_TRY(gj_check_values(ctx, x, "X", NULL));
    gj_expand_row(x, 0, 1, values);
    GJ_TRY(gj_centers_init(ctx, &row, values, 1, &stored, NULL));
    GJ_TRY(gj_labelled_cost(ctx, &row, NULL, NULL, *squares, &total));
    return total <= limit * limit ? GJ_OK
                                  : gj_check_values(ctx, &stored.x, "cluster_centers_", NULL);
}

/* The centres, as the metric sees them. */
static gj_status prepare(gj_context *ctx, const gj_kmeans_model *model, const gj_points *points,
                         double **centers)
{
    const gj_matrix *stored = &model->centers, *x = &points->x;
    GJ_TRY(gj_check_values(ctx, stored, "cluster_centers_", NULL));
    if (stored->type == GJ_FLOAT64 && !stored->indptr && stored->stride == x->cols &&
        !points->scales) {
        *centers = (double *)stored->values;
        return GJ_OK;
    }
    GJ_ALLOC(ctx, *centers, stored->rows * x->cols);
    for (int64_t c = 0; c < stored->rows; c++)
        gj_expand_row(stored, c, 1, *centers + c * x->cols);
    GJ_REQUIRE(ctx, !points->scales || gj_normalize_centers(ctx, *centers, stored->rows, x->cols),
               "under the cosine metric, no centre may be all zeros");
    return GJ_OK;
}

/* As gj_nearest(). */
static gj_status find_nearest(gj_context *ctx, const gj_kmeans_model *model,
                              const gj_points *points, const double *weights, int32_t *labels,
                              double *distances, double *cost)
{
    double *values;
    if (!is_lone_row(model, points)) {
        GJ_TRY(prepare(ctx, model, points, &values));
        return gj_nearest(ctx, points, values, model->centers.rows, weights, labels, distances,
                          cost);
    }
    GJ_TRY(measure_lone_row(ctx, model, &points->x, &values));
    int32_t nearest = 0;
    for (int32_t c = 1; c < model->centers.rows; c++)
        if (GJ_UNLIKELY(values[c] < values[nearest]))
            nearest = c;
    if (labels)
        *labels = nearest;
    if (distances)
        *distances = values[nearest];
    if (cost)
        *cost = values[nearest] * (weights ? *weights : 1);
    return GJ_OK;
}

static gj_status predict(gj_context *ctx, const gj_kmeans_model *model, const gj_matrix *x,
                         const double *weights, int32_t *labels, double *inertia)
{
    gj_points points;
    double lightest, heaviest;
    GJ_TRY(check(ctx, model, x, &points));
    GJ_TRY(gj_check_weights(ctx, weights, x->rows, &lightest, &heaviest));
    GJ_TRY(find_nearest(ctx, model, &points, weights, labels, NULL, inertia));
    if (points.scales) {
        /* A row of zeros is at squared distance 1 from a unit centre, and should count as 2. */
        double zero_weight = gj_label_zero_rows(&points, weights, labels);
        if (inertia)
            *inertia = (*inertia + zero_weight) / 2;
    }
    return GJ_OK;
}

gj_status gj_kmeans_predict(gj_context *ctx, const gj_kmeans_model *model, const gj_matrix *x,
                            const double *weights, int32_t *labels, double *inertia)
{
    return GJ_PUBLIC_CALL(ctx, predict(ctx, model, x, weights, labels, inertia));
}

static gj_status least_distances(gj_context *ctx, const gj_kmeans_model *model, const gj_matrix *x,
                                 double *distances)
{
    GJ_REQUIRE(ctx, distances, "the output pointer is null");
    gj_points points;
    GJ_TRY(check(ctx, model, x, &points));
    GJ_TRY(find_nearest(ctx, model, &points, NULL, NULL, distances, NULL));
    for (int64_t row = 0; row < x->rows; row++)
        distances[row] = !points.scales       ? sqrt(distances[row])
                         : points.scales[row] ? distances[row] / 2
                                              : 1;
    return GJ_OK;
}

gj_status gj_kmeans_distances(gj_context *ctx, const gj_kmeans_model *model, const gj_matrix *x,
                              double *distances)
{
    return GJ_PUBLIC_CALL(ctx, least_distances(ctx, model, x, distances));
}

static gj_status transform(gj_context *ctx, const gj_kmeans_model *model, const gj_matrix *x,
                           void *distances)
{
    GJ_REQUIRE(ctx, distances, "the output pointer is null");
    gj_points points;
    double *values;
    GJ_TRY(check(ctx, model, x, &points));
    const int64_t k = model->centers.rows;
    if (is_lone_row(model, &points)) {
        GJ_TRY(measure_lone_row(ctx, model, x, &values));
        for (int64_t c = 0; c < k; c++)
            gj_set_value(distances, x->type, c, sqrt(values[c]));
        return GJ_OK;
    }
    GJ_TRY(prepare(ctx, model, &points, &values));
    gj_table table = {points.scales ? GJ_HALF_SQUARED : GJ_DISTANCE, x->type, distances, false};
    GJ_TRY(gj_distance_table(ctx, &points, values, k, &table));
    for (int64_t row = 0; points.scales && row < x->rows; row++)
        for (int64_t c = 0; points.scales[row] == 0 && c < k; c++)
            gj_set_value(distances, x->type, row * k + c, 1);
    return GJ_OK;
}

gj_status gj_kmeans_transform(gj_context *ctx, const gj_kmeans_model *model, const gj_matrix *x,
                              void *distances)
{
    return GJ_PUBLIC_CALL(ctx, transform(ctx, model, x, distances));
}
