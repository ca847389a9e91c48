#include "cluster/neural/map_start.h"

#include "base/random.h"
#include "cluster/neural/kernels.h"
#include "linalg/dense.h"

enum {
    SAMPLE = 512,
    POWER_STEPS = 12
};

typedef struct {
    const gj_dense_kernels *kernels;
    int64_t count, cols;
    double *rows;
} sample;

/* Rows at even steps of the weight, each from a random place in its step. */
static gj_status draw_rows(gj_context *ctx, const gj_dataset *data, gj_rng *rng, int64_t count,
                           double *rows)
{
    const gj_matrix *x = &data->points.x;
    gj_sampler sampler;
    GJ_TRY(gj_sampler_init(ctx, &sampler, NULL, data->weights, x->rows));
    for (int64_t i = 0; i < count; i++) {
        const double place = ((double)i + gj_random_uniform(rng)) / (double)count;
        gj_expand_row(x, gj_sampler_at(&sampler, fmin(place, 1 - 0x1p-53)), 1, rows + i * x->cols);
    }
    return GJ_OK;
}

static void add_multiple(double *restrict to, const double *restrict from, double factor,
                         int64_t count)
{
    for (int64_t j = 0; j < count; j++)
        to[j] += factor * from[j];
}

static void normalize(const sample *s, double *vector)
{
    const double largest = gj_largest_magnitude(vector, s->cols);
    for (int64_t j = 0; largest > 0 && j < s->cols; j++)
        vector[j] /= largest;
    const double length = sqrt(s->kernels->dot(vector, vector, s->cols));
    for (int64_t j = 0; largest > 0 && j < s->cols; j++)
        vector[j] /= length;
}

/* Finds the main axis of the centred sample by power iteration, and takes it out of the rows.
 * Returns the deviation along it. */
static double remove_main_axis(const sample *s, gj_rng *rng, double *axis, double *next)
{
    for (int64_t j = 0; j < s->cols; j++)
        axis[j] = gj_random_uniform(rng) - 0.5;
    for (int step = 0; step < POWER_STEPS; step++) {
        GJ_ZERO(next, s->cols);
        for (const double *row = s->rows; row < s->rows + s->count * s->cols; row += s->cols)
            add_multiple(next, row, s->kernels->dot(row, axis, s->cols), s->cols);
        normalize(s, next);
        GJ_COPY(axis, next, s->cols);
    }
    double scatter = 0;
    for (double *row = s->rows; row < s->rows + s->count * s->cols; row += s->cols) {
        const double along = s->kernels->dot(row, axis, s->cols);
        scatter += along * along;
        add_multiple(row, axis, -along, s->cols);
    }
    return sqrt(scatter / (double)s->count);
}

static gj_status start_on_plane(gj_context *ctx, const gj_dataset *data, gj_som_grid grid,
                                gj_rng *rng, double *centers)
{
    const int64_t cols = data->points.x.cols, units = grid.rows * grid.cols;
    sample s = {gj_dense_kernels_for(ctx), SAMPLE, cols, NULL};
    double *mean, *axis, *next;
    GJ_ALLOC(ctx, s.rows, SAMPLE * cols);
    GJ_ALLOC_ZEROS(ctx, mean, cols);
    GJ_ALLOC(ctx, axis, cols);
    GJ_ALLOC(ctx, next, cols);
    GJ_TRY(draw_rows(ctx, data, rng, SAMPLE, s.rows));
    for (int64_t i = 0; i < SAMPLE; i++) {
        add_multiple(s.rows + i * cols, data->pivot, -1, cols);
        add_multiple(mean, s.rows + i * cols, 1.0 / SAMPLE, cols);
    }
    for (int64_t i = 0; i < SAMPLE; i++)
        add_multiple(s.rows + i * cols, mean, -1, cols);
    add_multiple(mean, data->pivot, 1, cols);
    for (int64_t unit = 0; unit < units; unit++)
        GJ_COPY(centers + unit * cols, mean, cols);
    /* The longer side of the grid lies along the first axis. */
    for (int rank = 0; rank < 2; rank++) {
        const bool across = (grid.cols >= grid.rows) == (rank == 0);
        const double deviation = remove_main_axis(&s, rng, axis, next);
        const double side = (double)(across ? grid.cols : grid.rows);
        for (int64_t unit = 0; unit < units; unit++) {
            const int64_t row = unit / grid.cols;
            const double place =
                across ? (double)(unit % grid.cols) + gj_row_shift(grid, row) : (double)row;
            add_multiple(centers + unit * cols, axis, deviation * (3 * (place + 0.5) / side - 1.5),
                         cols);
        }
        GJ_TRY(gj_poll(ctx));
    }
    return GJ_OK;
}

gj_status gj_som_start(gj_context *ctx, const gj_dataset *data, const gj_som_options *options,
                       double *centers)
{
    gj_mark mark = gj_here(ctx);
    gj_rng rng = gj_rng_stream(options->seed, 0);
    const gj_som_grid grid = options->grid;
    return gj_release(ctx, mark,
                      options->init == GJ_SOM_PCA
                          ? start_on_plane(ctx, data, grid, &rng, centers)
                          : draw_rows(ctx, data, &rng, grid.rows * grid.cols, centers));
}
