#include "cluster/centroid/sparse_step.h"

typedef struct {
    const gj_exact_kernels *exact;
    const gj_sums *sums;
    const double *centers;
    const gj_points *points;
    double *scores; /* for each cluster and row, |c|^2 - 2 x.c */
} score_job;

/* By clusters, so that the scattered reads of one find its sums in cache. */
static void score_clusters(void *shared, gj_chunk chunk)
{
    const score_job *job = shared;
    const gj_matrix *x = &job->points->x;
    for (int64_t c = chunk.begin; c < chunk.end; c++) {
        const double weight = gj_sums_weight(job->sums, c);
        const double *sum =
            weight > 0 ? job->sums->high + c * gj_sums_stride(x->cols) : job->centers + c * x->cols;
        const gj_matrix as_row = gj_dense(sum, GJ_FLOAT64, 1, x->cols);
        const double length = job->exact->length(&as_row, 0);
        const double shrink = 1 / (job->points->scales ? sqrt(length) : weight > 0 ? weight : 1);
        for (int64_t i = 0; i < x->rows; i++) {
            gj_row row = gj_row_of(x, i);
            double dot = 0;
            for (int64_t p = 0; p < row.count; p++)
                dot += gj_value(row.values, x->type, p) * sum[row.columns[p]];
            job->scores[c * x->rows + i] =
                (length * shrink - 2 * dot * gj_scale_of(job->points, i)) * shrink;
        }
    }
}

gj_status gj_label_by_sums(gj_context *ctx, const gj_sums *sums, const double *centers,
                           const gj_dataset *batch, int32_t *labels, double *distances,
                           double *cost, bool *trusted)
{
    gj_mark mark = gj_here(ctx);
    const gj_matrix *x = &batch->points.x;
    score_job job = {gj_exact_kernels_for(ctx), sums, centers, &batch->points, NULL};
    GJ_ALLOC(ctx, job.scores, sums->clusters * x->rows);
    gj_plan plan =
        gj_plan_loop(ctx, sums->clusters, 0.3 * (double)x->cols + (double)x->rows * gj_row_ns(x));
    GJ_TRY(gj_run(ctx, &plan, score_clusters, &job));

    double *least = job.scores, lengths = 0;
    GJ_ZERO(labels, x->rows);
    for (int32_t c = 1; c < sums->clusters; c++)
        for (int64_t i = 0; i < x->rows; i++) {
            double score = job.scores[c * x->rows + i];
            labels[i] = score < least[i] ? c : labels[i];
            least[i] = GJ_MIN(score, least[i]);
        }
    *cost = 0;
    for (int64_t i = 0; i < x->rows; i++) {
        double length = batch->points.scales ? 1 : job.exact->length(x, i);
        distances[i] = GJ_MAX(least[i] + length, 0);
        *cost += gj_weight_of(batch, i) * distances[i];
        lengths += gj_weight_of(batch, i) * length;
    }
    *trusted = *cost > 0x1p-20 * lengths && isfinite(gj_sum(least, x->rows));
    return gj_release(ctx, mark, GJ_OK);
}
