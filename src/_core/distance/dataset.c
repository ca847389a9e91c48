#include "distance/dataset.h"

#include <stdatomic.h>

typedef struct {
    const gj_exact_kernels *exact;
    const gj_matrix *x;
    double *scales;
    atomic_bool suspect;
} scale_job;

/* For a row whose squares underflow. */
static double careful_scale(const gj_matrix *x, int64_t i)
{
    gj_row row = gj_row_of(x, i);
    double length = 0;
    for (int64_t j = 0; j < row.count; j++) {
        double value = gj_value(row.values, x->type, j) * 0x1p600;
        length += value * value;
    }
    double scale = 0x1p600 / sqrt(length);
    return scale < 0x1p900 ? scale : 0;
}

static void scale_rows(void *shared, gj_chunk chunk)
{
    scale_job *job = shared;
    double limit = gj_largest_allowed(job->x->type);
    for (int64_t i = chunk.begin; i < chunk.end; i++) {
        double length = job->exact->length(job->x, i);
        if (!(length <= limit * limit))
            job->suspect = true;
        job->scales[i] = length < 0x1p-900 ? careful_scale(job->x, i) : 1 / sqrt(length);
    }
}

gj_status gj_points_init(gj_context *ctx, gj_points *points, const gj_matrix *x, bool directions)
{
    GJ_TRY(gj_check_shape(ctx, x));
    *points = (gj_points){*x, NULL};
    if (!directions)
        return GJ_OK;
    scale_job job = {.exact = gj_exact_kernels_for(ctx), .x = x};
    GJ_ALLOC(ctx, job.scales, x->rows);
    points->scales = job.scales;
    gj_plan plan = gj_plan_loop(ctx, x->rows, 4 + gj_row_ns(x));
    GJ_TRY(gj_run(ctx, &plan, scale_rows, &job));
    return job.suspect ? gj_check_values(ctx, x, "X", NULL) : GJ_OK;
}

gj_status gj_dataset_init(gj_context *ctx, gj_dataset *data, const gj_matrix *x,
                          const double *weights, bool directions)
{
    *data = (gj_dataset){0};
    GJ_TRY(gj_points_init(ctx, &data->points, x, directions));
    double lightest, heaviest;
    GJ_TRY(gj_check_fit_weights(ctx, weights, x->rows, &lightest, &heaviest));
    for (int64_t i = 0; directions && i < x->rows; i++)
        lightest = data->points.scales[i] > 0 ? lightest : 0;
    data->weight_unit = heaviest;
    data->total_weight = (double)x->rows;
    if (lightest == heaviest)
        return GJ_OK;

    /* A power of two keeps products from overflowing and changes no rounding. */
    double *scaled;
    GJ_ALLOC(ctx, scaled, x->rows);
    data->weight_unit = ldexp(1, ilogb(heaviest));
    for (int64_t i = 0; i < x->rows; i++)
        scaled[i] =
            gj_scale_of(&data->points, i) > 0 ? (weights ? weights[i] : 1) / data->weight_unit : 0;
    data->weights = scaled;
    data->total_weight = gj_sum(scaled, x->rows);
    return GJ_OK;
}

typedef struct {
    const gj_dataset *data;
    gj_centers pivot;
    double *scatters, *reaches;
} survey_job;

static void survey_rows(void *shared, gj_chunk chunk)
{
    const survey_job *job = shared;
    const double *weights = job->data->weights;
    double distances[256], scatter = 0, reach = 0;
    for (int64_t first = chunk.begin; first < chunk.end; first += 256) {
        int64_t count = GJ_MIN(256, chunk.end - first);
        job->pivot.exact->to_labels(job->pivot.points, first, NULL, count, job->pivot.targets, NULL,
                                    distances);
        reach = fmax(reach, gj_largest_magnitude(distances, count));
        for (int64_t i = 0; weights && i < count; i++)
            distances[i] *= weights[first + i];
        scatter += gj_sum(distances, count);
    }
    job->scatters[chunk.index] = scatter;
    job->reaches[chunk.index] = reach;
}

static bool all_rows_equal(const gj_matrix *x, const double *pivot)
{
    int64_t wanted = 0;
    for (int64_t j = 0; j < x->cols; j++)
        wanted += pivot[j] != 0;
    for (int64_t i = 0; i < x->rows; i++) {
        gj_row row = gj_row_of(x, i);
        int64_t found = 0;
        for (int64_t j = 0; j < row.count; j++) {
            double value = gj_value(row.values, x->type, j);
            if (value != pivot[row.columns ? row.columns[j] : j])
                return false;
            found += value != 0;
        }
        if (found != wanted)
            return false;
    }
    return true;
}

/* Returns the largest squared distance to the pivot through `reach`. */
static gj_status measure_from_pivot(gj_context *ctx, gj_dataset *data, double *reach)
{
    const gj_matrix *x = &data->points.x;
    int64_t heaviest = 0;
    for (int64_t i = 0; data->weights && i < x->rows; i++)
        heaviest = data->weights[i] > data->weights[heaviest] ? i : heaviest;
    GJ_ALLOC(ctx, data->pivot, x->cols);
    gj_expand_point(&data->points, heaviest, data->pivot);

    gj_mark mark = gj_here(ctx);
    survey_job job = {.data = data};
    gj_plan plan = gj_plan_loop(ctx, x->rows, gj_row_ns(x));
    GJ_TRY(gj_centers_init(ctx, &job.pivot, data->pivot, 1, &data->points, NULL));
    GJ_TRY(gj_centers_refresh(ctx, &job.pivot, NULL));
    GJ_ALLOC(ctx, job.scatters, plan.chunks);
    GJ_ALLOC(ctx, job.reaches, plan.chunks);
    GJ_TRY(gj_run(ctx, &plan, survey_rows, &job));
    data->scatter = gj_sum(job.scatters, plan.chunks);
    *reach = gj_largest_magnitude(job.reaches, plan.chunks);
    data->largest = gj_largest_magnitude(data->pivot, x->cols) + sqrt(*reach);
    return gj_release(ctx, mark, GJ_OK);
}

gj_status gj_dataset_survey(gj_context *ctx, gj_dataset *data)
{
    const gj_matrix *x = &data->points.x;
    GJ_REQUIRE(ctx, data->total_weight > 0,
               "under the cosine metric, X needs a row that has weight and is not all zeros");
    double reach, least = gj_smallest_allowed(x->type);
    GJ_TRY(measure_from_pivot(ctx, data, &reach));
    if (isnan(data->scatter) || !(data->largest <= gj_largest_allowed(x->type)))
        GJ_TRY(gj_check_values(ctx, x, "X", NULL));
    if (reach >= least * least || data->points.scales || all_rows_equal(x, data->pivot))
        return GJ_OK;
    return gj_refuse_spread(ctx, x->type);
}

gj_status gj_dataset_subset(gj_context *ctx, const gj_dataset *data, const int64_t *rows,
                            const double *weights, int64_t count, gj_dataset *subset)
{
    *subset = (gj_dataset){.weights = weights,
                           .weight_unit = data->weight_unit,
                           .total_weight = weights ? gj_sum(weights, count) : (double)count};
    GJ_TRY(gj_take_points(ctx, &data->points, rows, count, &subset->points));
    double reach;
    return measure_from_pivot(ctx, subset, &reach);
}
