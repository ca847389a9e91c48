#include "outlier/projection.h"

#include "base/parallel.h"

gj_status gj_projector_init(gj_context *ctx, gj_projector *projector, gj_type type, int64_t cols,
                            int64_t width)
{
    *projector =
        (gj_projector){gj_product_kernels_for(ctx), type, cols, width, gj_padded(cols, type),
                       gj_padded(width, type),      NULL, NULL, NULL};
    GJ_ALLOC_BYTES(ctx, projector->basis, cols * projector->width_stride, gj_type_size(type));
    memset(projector->basis, 0, (size_t)(cols * projector->width_stride) * gj_type_size(type));
    GJ_ALLOC_ZEROS(ctx, projector->scales, projector->width_stride);
    return GJ_OK;
}

static double *projections_in(const gj_projector *projector, double *scratch)
{
    return scratch + GJ_PROJECTED_ROWS * projector->stride;
}

/* Writes at least the first `width` projections of each row. */
static bool project_block(const gj_projector *p, gj_window window, int64_t width, double *scratch)
{
    const gj_typed_product_kernels *kernels = &p->kernels->of[p->type];
    window.end = p->cols;
    window.origin = p->origin;
    const bool sound = kernels->center(&window, scratch, p->stride);
    kernels->multiply(&(gj_product){
        window.count, width, p->cols, scratch, p->stride, 1, p->basis, p->width_stride,
        projections_in(p, scratch), p->width_stride,
        gj_span_of_rows(window.x, window.first + window.count, window.list ? 0 : window.count)});
    return sound;
}

/* Writes short rows' projections or, if `measures`, their scaled squared lengths and residuals. */
GJ_INLINE bool project_short(gj_projector p, gj_matrix x, gj_type type, int cols, bool measures,
                             double residual_scale, void *out)
{
    double origin[GJ_SHORT_COLS], basis[GJ_SHORT_COLS][GJ_SHORT_COLS] = {{0}},
                                  scales[GJ_SHORT_COLS] = {0};
    for (int i = 0; i < cols; i++) {
        origin[i] = p.origin[i];
        for (int j = 0; j < p.width; j++)
            basis[j][i] = gj_value(p.basis, p.type, i * p.width_stride + j);
    }
    GJ_COPY(scales, p.scales, p.width);
    bool sound = true;
    for (int64_t row = 0; row < x.rows; row++) {
        double gaps[GJ_SHORT_COLS], residuals[GJ_SHORT_COLS], length = 0;
        for (int i = 0; i < cols; i++) {
            const double value = gj_value(x.values, type, row * x.stride + i);
            sound &= fabs(value) <= gj_largest_allowed(type);
            residuals[i] = gaps[i] = value - origin[i];
        }
        for (int j = 0; j < cols && j < p.width; j++) {
            double sum = gaps[0] * basis[j][0];
            for (int i = 1; i < cols; i++)
                sum += gaps[i] * basis[j][i];
            if (!measures)
                gj_set_value(out, type, row * p.width + j, sum * scales[j]);
            length += sum * scales[j] * sum;
            for (int i = 0; i < cols; i++)
                residuals[i] -= sum * basis[j][i];
        }
        for (int i = 0; residual_scale != 0 && i < cols; i++)
            length += residuals[i] * residual_scale * residuals[i];
        if (measures)
            ((double *)out)[row] = length;
    }
    return sound;
}

GJ_INLINE bool run_short(const gj_projector *p, gj_matrix x, bool measures, double residual_scale,
                         void *out)
{
#define TYPED(type, cols) project_short(*p, x, type, cols, measures, residual_scale, out)
#define SHORT(cols) (x.type == GJ_FLOAT32 ? TYPED(GJ_FLOAT32, cols) : TYPED(GJ_FLOAT64, cols))
    return x.cols == 1 ? SHORT(1) : x.cols == 2 ? SHORT(2) : x.cols == 3 ? SHORT(3) : SHORT(4);
}

static bool has_short_rows(const gj_projector *p, const gj_matrix *x)
{
    return !x->indptr && x->cols <= GJ_SHORT_COLS && p->width <= x->cols;
}

bool gj_projected_lengths(const gj_projector *p, gj_window window, double *scratch, double *out)
{
    if (has_short_rows(p, window.x) && !window.list)
        return run_short(p, gj_slice_rows(window.x, window.first, window.first + window.count),
                         true, 0, out);
    const bool sound = project_block(p, window, p->width_stride, scratch);
    GJ_ZERO(out, window.count);
    p->kernels->add_squares(projections_in(p, scratch), window.count, p->width_stride, p->scales,
                            out);
    return sound;
}

typedef struct {
    gj_context *ctx;
    const gj_matrix *x;
    gj_projector forth;
    gj_projector back;    /* the negated transpose, if residuals count */
    double *moved_origin; /* for sparse rows, which are not centred */
    void *axes;           /* as `project_on_few` takes them, if that serves */
    double *scratch;
    gj_type type;
    void *out;
} projection_job;

static double *scratch_of(const projection_job *job, gj_chunk chunk)
{
    return job->scratch + chunk.worker * gj_projector_scratch(&job->forth);
}

static gj_window window_at(const projection_job *job, int64_t first, gj_chunk chunk)
{
    return (gj_window){
        .x = job->x, .first = first, .count = GJ_MIN(GJ_PROJECTED_ROWS, chunk.end - first)};
}

GJ_INLINE void write_scaled(const gj_projector *p, const void *values, gj_type from, int64_t count,
                            void *out, gj_type to)
{
    for (int64_t i = 0; i < count; i++)
        for (int64_t j = 0; j < p->width; j++)
            gj_set_value(out, to, i * p->width + j,
                         gj_value(values, from, i * p->width_stride + j) * p->scales[j]);
}

static void project_rows(void *shared, gj_chunk chunk)
{
    const projection_job *job = shared;
    const gj_projector *p = &job->forth;
    double *scratch = scratch_of(job, chunk), *projections = projections_in(p, scratch);
    for (int64_t first = chunk.begin; first < chunk.end; first += GJ_PROJECTED_ROWS) {
        const gj_window window = window_at(job, first, chunk);
        for (int64_t i = 0; job->moved_origin && i < window.count; i++) {
            double *row = projections + i * p->width_stride;
            p->kernels->sparse_multiply(gj_row_of(job->x, first + i), job->x->type, p->basis,
                                        p->width_stride, row);
            for (int64_t j = 0; j < p->width; j++)
                row[j] -= job->moved_origin[j];
        }
        const gj_matrix rows = gj_slice_rows(job->x, first, first + window.count);
        if (job->axes ? !p->kernels->of[p->type].project_on_few(&rows, job->axes, (int)p->width,
                                                                projections, p->width_stride)
                      : !job->moved_origin && !project_block(p, window, p->width, scratch))
            gj_stop(job->ctx, GJ_INVALID);
        void *out = (void *)gj_offset(job->out, job->type, first * p->width);
        if (p->type == GJ_FLOAT32)
            write_scaled(p, projections, GJ_FLOAT32, window.count, out, GJ_FLOAT32);
        else if (job->type == GJ_FLOAT32)
            write_scaled(p, projections, GJ_FLOAT64, window.count, out, GJ_FLOAT32);
        else
            write_scaled(p, projections, GJ_FLOAT64, window.count, out, GJ_FLOAT64);
    }
}

static void project_short_rows(void *shared, gj_chunk chunk)
{
    const projection_job *job = shared;
    const gj_matrix rows = gj_slice_rows(job->x, chunk.begin, chunk.end);
    void *out = (void *)gj_offset(job->out, job->type, chunk.begin * job->forth.width);
    if (!run_short(&job->forth, rows, false, 0, out))
        gj_stop(job->ctx, GJ_INVALID);
}

static void measure_short_rows(void *shared, gj_chunk chunk)
{
    const projection_job *job = shared;
    const gj_matrix rows = gj_slice_rows(job->x, chunk.begin, chunk.end);
    if (!run_short(&job->forth, rows, true, job->back.basis ? job->back.scales[0] : 0,
                   (double *)job->out + chunk.begin))
        gj_stop(job->ctx, GJ_INVALID);
}

static void measure_rows(void *shared, gj_chunk chunk)
{
    const projection_job *job = shared;
    const gj_projector *p = &job->forth;
    double *scratch = scratch_of(job, chunk);
    for (int64_t first = chunk.begin; first < chunk.end; first += GJ_PROJECTED_ROWS) {
        const gj_window window = window_at(job, first, chunk);
        double *out = (double *)job->out + first;
        if (!gj_projected_lengths(p, window, scratch, out))
            gj_stop(job->ctx, GJ_INVALID);
        if (!job->back.basis)
            continue;
        p->kernels->of[GJ_FLOAT64].accumulate(&(gj_product){window.count,
                                                            p->cols,
                                                            p->width,
                                                            projections_in(p, scratch),
                                                            p->width_stride,
                                                            1,
                                                            job->back.basis,
                                                            p->stride,
                                                            scratch,
                                                            p->stride,
                                                            {0}},
                                              false);
        p->kernels->add_squares(scratch, window.count, p->stride, job->back.scales, out);
    }
}

static gj_status prepare(projection_job *job, const gj_projection *projection, const double *scales,
                         gj_type type)
{
    gj_context *ctx = job->ctx;
    GJ_REQUIRE(ctx, projection && projection->origin && job->out,
               "the projection, its origin or the output is null");
    const gj_matrix *basis = &projection->basis;
    GJ_TRY(gj_check_shape(ctx, basis));
    GJ_REQUIRE(ctx, !basis->indptr && basis->rows == job->x->cols,
               "X has %" PRId64 " columns, so the basis must be dense and have as many rows",
               job->x->cols);
    gj_projector *p = &job->forth;
    GJ_TRY(gj_projector_init(ctx, p, type, basis->rows, basis->cols));
    p->origin = projection->origin;
    for (int64_t j = 0; j < p->width; j++)
        p->scales[j] = scales ? scales[j] : 1;
    for (int64_t i = 0; i < p->cols; i++) {
        void *to = (void *)gj_offset(p->basis, type, i * p->width_stride);
        const void *from = gj_row_of(basis, i).values;
        if (basis->type == type)
            memcpy(to, from, (size_t)p->width * gj_type_size(type));
        for (int64_t j = 0; basis->type != type && j < p->width; j++)
            gj_set_value(to, type, j, gj_value(from, basis->type, j));
    }
    return GJ_OK;
}

static gj_status lay_out_axes(projection_job *job)
{
    const gj_projector *p = &job->forth;
    GJ_ALLOC_BYTES(job->ctx, job->axes, (2 + p->width) * p->cols, gj_type_size(p->type));
    for (int64_t j = 0; j < p->cols; j++) {
        gj_set_value(job->axes, p->type, j, p->origin[j]);
        gj_set_value(job->axes, p->type, p->cols + j,
                     p->origin[j] - gj_value(job->axes, p->type, j));
        for (int64_t c = 0; c < p->width; c++)
            gj_set_value(job->axes, p->type, (2 + c) * p->cols + j,
                         gj_value(p->basis, p->type, j * p->width_stride + c));
    }
    return GJ_OK;
}

static gj_status run(projection_job *job, void (*task)(void *, gj_chunk))
{
    const gj_projector *p = &job->forth;
    const double length = job->moved_origin ? gj_row_length(job->x) : (double)p->cols;
    gj_plan plan = gj_plan_loop(job->ctx, job->x->rows, 4 + length * (0.4 + (double)p->width / 30));
    plan = gj_plan_chunks(job->ctx, plan.items, gj_round_up(plan.grain, GJ_PROJECTED_ROWS),
                          plan.nanoseconds / (double)plan.items);
    GJ_ALLOC(job->ctx, job->scratch, plan.workers * gj_projector_scratch(p));
    const gj_status status = gj_run(job->ctx, &plan, task, job);
    return status == GJ_INVALID ? gj_check_values(job->ctx, job->x, "X", NULL) : status;
}

static gj_status project(gj_context *ctx, const gj_projection *projection, const double *scales,
                         const gj_matrix *x, gj_type type, void *out)
{
    GJ_TRY(gj_check_shape(ctx, x));
    GJ_REQUIRE(ctx, type == GJ_FLOAT32 || type == GJ_FLOAT64, "unknown element type %d", (int)type);
    projection_job job = {.ctx = ctx, .x = x, .type = type, .out = out};
    const bool narrow = !x->indptr && x->type == GJ_FLOAT32 && type == GJ_FLOAT32;
    GJ_TRY(prepare(&job, projection, scales, narrow ? GJ_FLOAT32 : GJ_FLOAT64));
    if (x->indptr) {
        const gj_projector *p = &job.forth;
        GJ_TRY(gj_check_values(ctx, x, "X", NULL));
        GJ_ALLOC(ctx, job.moved_origin, p->width_stride);
        p->kernels->sparse_multiply((gj_row){p->origin, NULL, p->cols}, GJ_FLOAT64, p->basis,
                                    p->width_stride, job.moved_origin);
    } else if (x->type == job.forth.type && x->cols >= GJ_LONG_COLS &&
               job.forth.width <= GJ_SHORT_COLS) {
        GJ_TRY(lay_out_axes(&job));
    }
    return run(&job, has_short_rows(&job.forth, x) && type == x->type ? project_short_rows
                                                                      : project_rows);
}

gj_status gj_project(gj_context *ctx, const gj_projection *projection, const double *scales,
                     const gj_matrix *x, gj_type type, void *out)
{
    return GJ_PUBLIC_CALL(ctx, project(ctx, projection, scales, x, type, out));
}

static gj_status distances(gj_context *ctx, const gj_projection *projection, const double *scales,
                           double residual_scale, const gj_matrix *x, double *out)
{
    GJ_TRY(gj_check_shape(ctx, x));
    projection_job job = {.ctx = ctx, .x = x, .out = out};
    GJ_TRY(prepare(&job, projection, scales, GJ_FLOAT64));
    const gj_projector *p = &job.forth;
    if (residual_scale != 0) {
        GJ_TRY(gj_projector_init(ctx, &job.back, GJ_FLOAT64, p->width, p->cols));
        for (int64_t i = 0; i < p->cols; i++) {
            job.back.scales[i] = residual_scale;
            for (int64_t j = 0; j < p->width; j++)
                ((double *)job.back.basis)[j * p->stride + i] =
                    -((double *)p->basis)[i * p->width_stride + j];
        }
    }
    return run(&job, has_short_rows(&job.forth, x) ? measure_short_rows : measure_rows);
}

gj_status gj_subspace_distances(gj_context *ctx, const gj_projection *projection,
                                const double *scales, double residual_scale, const gj_matrix *x,
                                double *out)
{
    return GJ_PUBLIC_CALL(ctx, distances(ctx, projection, scales, residual_scale, x, out));
}
