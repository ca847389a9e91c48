#include "distance/mapping.h"

#include "distance/frame.h"

typedef struct {
    const gj_metric *metric;
    const gj_matrix *x;
    const double *origin;
    int64_t width;
    double *out;
} map_job;

static void to_sphere(const double latitude, const double longitude, double *out)
{
    out[0] = cos(latitude) * cos(longitude);
    out[1] = cos(latitude) * sin(longitude);
    out[2] = sin(latitude);
}

/* Taking the first value off first leaves a constant row exactly zero. */
static void center(double *row, int64_t cols)
{
    for (int64_t j = cols - 1; j >= 0; j--)
        row[j] -= row[0];
    const double mean = gj_sum(row, cols) / (double)cols;
    for (int64_t j = 0; j < cols; j++)
        row[j] -= mean;
}

static void whiten(const map_job *job, const void *values, double *restrict out)
{
    GJ_ZERO(out, job->width);
    for (int64_t j = 0; j < job->width; j++) {
        const double value = gj_value(values, job->x->type, j) - job->origin[j];
        const double *restrict factors = job->metric->whitening + j * job->width;
        for (int64_t i = 0; i < job->width; i++)
            out[i] += value * factors[i];
    }
}

static void map_rows(void *shared, gj_chunk chunk)
{
    const map_job *job = shared;
    const gj_matrix *x = job->x;
    for (int64_t i = chunk.begin; i < chunk.end; i++) {
        const void *values = gj_row_of(x, i).values;
        double *out = job->out + i * job->width;
        if (job->metric->kind == GJ_HAVERSINE) {
            to_sphere(gj_value(values, x->type, 0), gj_value(values, x->type, 1), out);
        } else if (job->metric->kind == GJ_MAHALANOBIS) {
            whiten(job, values, out);
        } else if (job->metric->kind == GJ_CORRELATION) {
            gj_expand_row(x, i, 1, out);
            center(out, x->cols);
        } else {
            for (int64_t j = 0; j < x->cols; j++)
                out[j] = (gj_value(values, x->type, j) - job->origin[j]) * job->metric->weights[j];
        }
    }
}

/* Degrees in place of radians are the usual mistake, and would give plausible nonsense. */
static gj_status check_angles(gj_context *ctx, const gj_matrix *x)
{
    GJ_REQUIRE(ctx, x->cols == 2, "haversine needs 2 columns, latitude and longitude, not %" PRId64,
               x->cols);
    for (int64_t i = 0; i < x->rows; i++)
        for (int j = 0; j < 2; j++) {
            double angle = gj_value(gj_row_of(x, i).values, x->type, j);
            GJ_REQUIRE(ctx, fabs(angle) <= (j ? 6.2832 : 1.5708),
                       "X contains %g, which is not a %s in radians (haversine takes latitude, then"
                       " longitude), at row %" PRId64 ", column %d",
                       angle, j ? "longitude" : "latitude", i, j);
        }
    return GJ_OK;
}

gj_status gj_map_rows(gj_context *ctx, const gj_metric *metric, const gj_matrix *x,
                      const double **origin, gj_matrix *mapped)
{
    const gj_metric_kind kind = metric->kind;
    const bool weighted = metric->weights && kind != GJ_HAMMING && kind != GJ_GOWER;
    GJ_REQUIRE(ctx,
               !weighted || kind == GJ_MINKOWSKI || (kind <= GJ_CHEBYSHEV && kind != GJ_COSINE),
               "this metric takes no column weights");
    GJ_REQUIRE(ctx, kind != GJ_MAHALANOBIS || metric->whitening, "the whitening matrix is null");
    const bool linear = weighted || kind == GJ_MAHALANOBIS;
    *mapped = *x;
    if (!linear && kind != GJ_HAVERSINE && kind != GJ_CORRELATION)
        return GJ_OK;
    if (kind == GJ_HAVERSINE)
        GJ_TRY(check_angles(ctx, x));
    if (linear && !*origin) {
        double *median;
        GJ_ALLOC(ctx, median, x->cols);
        GJ_TRY(gj_median_point(ctx, &(gj_points){*x, NULL}, median));
        *origin = median;
    }
    map_job job = {metric, x, *origin, kind == GJ_HAVERSINE ? 3 : x->cols, NULL};
    GJ_ALLOC(ctx, job.out, x->rows * job.width);
    *mapped = gj_dense(job.out, GJ_FLOAT64, x->rows, job.width);
    double row_ns = 40 + gj_row_ns(x) * (kind == GJ_MAHALANOBIS ? (double)x->cols : 3);
    gj_plan plan = gj_plan_loop(ctx, x->rows, row_ns);
    GJ_TRY(gj_run(ctx, &plan, map_rows, &job));
    return linear ? gj_check_values(ctx, mapped, "after weighting or whitening, the data", NULL)
                  : GJ_OK;
}
