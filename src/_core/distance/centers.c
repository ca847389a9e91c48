#include "distance/centers.h"

gj_status gj_centers_init(gj_context *ctx, gj_centers *centers, double *values, int64_t count,
                          const gj_points *points, const gj_frame *frame)
{
    *centers = (gj_centers){.points = points,
                            .frame = frame,
                            .exact = gj_exact_kernels_for(ctx),
                            .tile = gj_tile_kernels_for(ctx),
                            .count = count,
                            .targets = {values, NULL}};
    if (points->x.indptr)
        GJ_ALLOC(ctx, centers->targets.lengths, 2 * count);
    return frame ? gj_panels_init(ctx, &centers->panels, frame, count) : GJ_OK;
}

typedef struct {
    const gj_centers *centers;
    const bool *changed;
    int64_t width;
} refresh_job;

static void refresh_panels(void *shared, gj_chunk chunk)
{
    const refresh_job *job = shared;
    const gj_centers *centers = job->centers;
    for (int64_t panel = chunk.begin; panel < chunk.end; panel++) {
        bool stale = false;
        int64_t end = GJ_MIN((panel + 1) * job->width, centers->count);
        for (int64_t slot = panel * job->width; slot < end; slot++) {
            int64_t center = gj_center_in(centers, slot);
            if (job->changed && !job->changed[center])
                continue;
            stale = true;
            if (centers->targets.lengths)
                centers->exact->long_length(gj_center(centers, center), centers->points->x.cols,
                                            centers->targets.lengths + 2 * center);
        }
        if (stale && centers->frame)
            centers->tile->of[centers->frame->type].pack(centers->frame, centers->targets.values,
                                                         centers->order, &centers->panels, panel);
    }
}

gj_status gj_centers_refresh(gj_context *ctx, gj_centers *centers, const bool *changed)
{
    if (!centers->frame && !centers->targets.lengths)
        return GJ_OK;
    int64_t width =
        centers->frame ? GJ_PANEL_BYTES / (int64_t)gj_type_size(centers->frame->type) : 1;
    refresh_job job = {centers, changed, width};
    gj_plan plan = gj_plan_loop(ctx, gj_ceil_div(centers->count, width),
                                (double)(width * (centers->points->x.cols + 10)));
    return gj_run(ctx, &plan, refresh_panels, &job);
}

double gj_largest_magnitude(const double *values, int64_t count)
{
    double largest[8] = {0};
    int64_t i = 0;
    for (; i + 8 <= count; i += 8)
        for (int lane = 0; lane < 8; lane++)
            largest[lane] = GJ_MAX(largest[lane], fabs(values[i + lane]));
    for (; i < count; i++)
        largest[0] = GJ_MAX(largest[0], fabs(values[i]));
    for (int lane = 1; lane < 8; lane++)
        largest[0] = GJ_MAX(largest[0], largest[lane]);
    return largest[0];
}

gj_status gj_centers_around(gj_context *ctx, gj_centers *centers, gj_type type,
                            bool only_for_nearest, double *values, int64_t count,
                            const gj_points *points)
{
    const gj_matrix *x = &points->x;
    gj_frame *frame = NULL;
    if ((double)x->rows * gj_row_ns(x) > 2 * (double)(x->cols + 10)) {
        GJ_ALLOC(ctx, frame, 1);
        GJ_TRY(
            gj_frame_init(ctx, frame, type, points, gj_largest_magnitude(values, count * x->cols)));
        if (only_for_nearest)
            gj_frame_thin_for(frame, count);
    }
    GJ_TRY(gj_centers_init(ctx, centers, values, count, points, frame));
    return gj_centers_refresh(ctx, centers, NULL);
}

typedef struct {
    const gj_centers *centers;
    const int32_t *labels;
    const double *weights;
    double *distances, *chunk_costs;
} cost_job;

double gj_cost_of_rows(const gj_centers *centers, int64_t first, int64_t count,
                       const int32_t *labels, const double *weights, double *distances)
{
    double buffer[256], cost = 0;
    for (int64_t done = 0; done < count; done += 256) {
        int64_t row = first + done, run = GJ_MIN(256, count - done);
        centers->exact->to_labels(centers->points, row, NULL, run, centers->targets,
                                  labels ? labels + done : NULL, buffer);
        if (distances)
            GJ_COPY(distances + row, buffer, run);
        for (int64_t i = 0; weights && i < run; i++)
            buffer[i] *= weights[row + i];
        cost += gj_sum(buffer, run);
    }
    return cost;
}

static void sum_costs(void *shared, gj_chunk chunk)
{
    const cost_job *job = shared;
    job->chunk_costs[chunk.index] = gj_cost_of_rows(
        job->centers, chunk.begin, chunk.end - chunk.begin,
        job->labels ? job->labels + chunk.begin : NULL, job->weights, job->distances);
}

gj_status gj_labelled_cost(gj_context *ctx, const gj_centers *centers, const int32_t *labels,
                           const double *weights, double *distances, double *cost)
{
    gj_mark mark = gj_here(ctx);
    gj_plan plan = gj_plan_loop(ctx, centers->points->x.rows, gj_row_ns(&centers->points->x));
    cost_job job = {centers, labels, weights, distances, NULL};
    GJ_ALLOC(ctx, job.chunk_costs, plan.chunks);
    GJ_TRY(gj_run(ctx, &plan, sum_costs, &job));
    *cost = gj_sum(job.chunk_costs, plan.chunks);
    return gj_release(ctx, mark, GJ_OK);
}
