/* Training a self-organising map (Kohonen, 1982; the batch form is from Kohonen, 2001). */
#include "cluster/neural/checks.h"

#include "base/random.h"
#include "cluster/centroid/lloyd.h"
#include "cluster/neural/kernels.h"
#include "cluster/neural/map_start.h"

enum {
    STREAMED_ROWS_PER_UNIT = 100
};

gj_som_options gj_som_defaults(gj_som_grid grid)
{
    return (gj_som_options){.grid = grid,
                            .shuffle = true,
                            .max_iter = 20,
                            .sigma = fmax((double)GJ_MAX(grid.rows, grid.cols) / 3, 0.6),
                            .final_sigma = 0.6,
                            .learning_rate = 0.5,
                            .final_learning_rate = 0.01};
}

static double scheduled(double first, double last, double progress)
{
    return progress < 1 ? first * exp(progress * log(last / first)) : last;
}

/* A Gaussian blur of each unit's weight and weighted sum, across the grid and then down it. */
typedef struct {
    gj_som_grid grid;
    int64_t width; /* the sum, about the pivot, and then the weight */
    double *sums;
    double *blurred; /* across, as seen from even rows and then from odd ones */
    double *across;  /* by half units */
    double *down;
} blur;

static void add_blurred(double *restrict to, const double *restrict from, double share,
                        int64_t count)
{
    for (int64_t j = 0; share > 0 && j < count; j++)
        to[j] += share * from[j];
}

static void blur_across(void *shared, gj_chunk chunk)
{
    const blur *b = shared;
    const gj_som_grid grid = b->grid;
    for (int64_t i = chunk.begin; i < chunk.end; i++) {
        const int64_t parity = i / (grid.rows * grid.cols), row = i / grid.cols % grid.rows;
        const int64_t halves = 2 * (i % grid.cols) + parity - (row & grid.hexagonal);
        double *to = b->blurred + i * b->width;
        GJ_ZERO(to, b->width);
        for (int64_t c = 0; c < grid.cols; c++)
            add_blurred(to, b->sums + (row * grid.cols + c) * b->width,
                        b->across[llabs(halves - 2 * c)], b->width);
    }
}

static void blur_down(void *shared, gj_chunk chunk)
{
    const blur *b = shared;
    const gj_som_grid grid = b->grid;
    for (int64_t unit = chunk.begin; unit < chunk.end; unit++) {
        const int64_t row = unit / grid.cols;
        const int64_t top = (row & grid.hexagonal) * grid.rows * grid.cols + unit % grid.cols;
        double *to = b->sums + unit * b->width;
        GJ_ZERO(to, b->width);
        for (int64_t r = 0; r < grid.rows; r++)
            add_blurred(to, b->blurred + (top + r * grid.cols) * b->width, b->down[llabs(r - row)],
                        b->width);
    }
}

/* Far tails count for nothing, so that no product is subnormal. */
static double bell(double squared, double sigma)
{
    const double exponent = squared / (2 * sigma * sigma);
    return exponent < 150 ? exp(-exponent) : 0;
}

static gj_status run_blur(gj_context *ctx, blur *b, double sigma)
{
    const gj_som_grid grid = b->grid;
    const int64_t units = grid.rows * grid.cols;
    for (int64_t halves = 0; halves < 2 * grid.cols; halves++)
        b->across[halves] = bell((double)(halves * halves) / 4, sigma);
    for (int64_t r = 0; r < grid.rows; r++)
        b->down[r] = bell((double)(r * r) * gj_squared_pitch(grid), sigma);
    const double unit_ns = 2 + 0.2 * (double)b->width;
    gj_plan plan = gj_plan_loop(ctx, units * (1 + grid.hexagonal), unit_ns * (double)grid.cols);
    GJ_TRY(gj_run(ctx, &plan, blur_across, b));
    plan = gj_plan_loop(ctx, units, unit_ns * (double)grid.rows);
    return gj_run(ctx, &plan, blur_down, b);
}

/* An epoch is the assignment step of k-means, and then a blur in place of its means. */
static gj_status train_in_batches(gj_context *ctx, const gj_dataset *data,
                                  const gj_som_options *options, double *centers)
{
    const gj_som_grid grid = options->grid;
    const int64_t units = grid.rows * grid.cols, cols = data->points.x.cols;
    blur b = {grid, .width = cols + 1};
    gj_lloyd lloyd;
    double *means;
    GJ_ALLOC(ctx, b.sums, units * b.width);
    GJ_ALLOC(ctx, b.blurred, (1 + grid.hexagonal) * units * b.width);
    GJ_ALLOC(ctx, b.across, 2 * grid.cols);
    GJ_ALLOC(ctx, b.down, grid.rows);
    GJ_ALLOC_ZEROS(ctx, means, units * cols);
    GJ_TRY(gj_lloyd_init(ctx, &lloyd, data, units, gj_largest_magnitude(centers, units * cols)));
    GJ_COPY(lloyd.centers, centers, units * cols);
    GJ_TRY(gj_lloyd_restart(ctx, &lloyd));
    for (int64_t epoch = 1;; epoch++) {
        GJ_TRY(gj_lloyd_assign(ctx, &lloyd));
        GJ_TRY(gj_sums_to_centers(ctx, &lloyd.sums, false, means, lloyd.squared_moves));
        for (int64_t unit = 0; unit < units; unit++) {
            double *sum = b.sums + unit * b.width;
            sum[cols] = gj_sums_weight(&lloyd.sums, unit);
            for (int64_t j = 0; j < cols; j++)
                sum[j] = sum[cols] * (means[unit * cols + j] - data->pivot[j]);
        }
        const double progress =
            epoch < options->max_iter ? (double)(epoch - 1) / (double)(options->max_iter - 1) : 1;
        GJ_TRY(run_blur(ctx, &b, scheduled(options->sigma, options->final_sigma, progress)));
        for (int64_t unit = 0; unit < units; unit++) {
            const double *sum = b.sums + unit * b.width;
            for (int64_t j = 0; sum[cols] > 0 && j < cols; j++)
                centers[unit * cols + j] = data->pivot[j] + sum[j] / sum[cols];
        }
        GJ_TRY(gj_progress(ctx, "training", epoch, options->max_iter));
        if (epoch == options->max_iter)
            return GJ_OK;
        GJ_TRY(gj_lloyd_jump(ctx, &lloyd, centers));
    }
}

/* With weights, one draw at each of `rows` even steps of the weight. */
static void order_epoch(const gj_dataset *data, bool shuffle, gj_rng *rng, int64_t *order)
{
    const int64_t rows = data->points.x.rows;
    const double step = data->total_weight / (double)rows, phase = gj_random_uniform(rng);
    double passed = 0;
    for (int64_t i = 0, row = 0, latest = 0; i < rows; i++) {
        for (; data->weights && row < rows && passed <= ((double)i + phase) * step; row++) {
            passed += data->weights[row];
            latest = data->weights[row] > 0 ? row : latest;
        }
        const int64_t place = shuffle ? gj_random_below(rng, i + 1) : i;
        order[i] = place < i ? order[place] : 0;
        order[place] = data->weights ? latest : i;
    }
}

/* Each row adds `stride` to the progress of the schedule. */
static gj_status train_online(gj_context *ctx, const gj_dataset *data,
                              const gj_som_options *options, int64_t epochs, double progress,
                              double stride, double *centers)
{
    const gj_matrix *x = &data->points.x;
    const gj_som_grid grid = options->grid;
    const int64_t units = grid.rows * grid.cols;
    const gj_neural_kernels *kernels = gj_neural_kernels_for(ctx);
    gj_rng rng = gj_rng_stream(options->seed, 1);
    gj_bank bank;
    double *rows, *pulls, *scratch;
    int64_t *order, work = 0;
    GJ_TRY(gj_bank_init(ctx, &bank, centers, units, units, x->cols));
    GJ_ALLOC(ctx, rows, 2 * x->cols);
    GJ_ALLOC(ctx, pulls, units + GJ_BANK_PANEL);
    GJ_ALLOC(ctx, scratch, 2 * grid.cols + grid.rows + 24);
    GJ_ALLOC(ctx, order, x->rows);
    const double narrowing = pow(options->final_sigma / options->sigma, stride);
    const double slowing = pow(options->final_learning_rate / options->learning_rate, stride);
    for (int64_t epoch = 0; epoch < epochs; epoch++) {
        const double begun = progress + (double)epoch * (double)x->rows * stride;
        double sigma = scheduled(options->sigma, options->final_sigma, begun);
        double rate = scheduled(options->learning_rate, options->final_learning_rate, begun);
        order_epoch(data, options->shuffle, &rng, order);
        gj_expand_row(x, order[0], 1, rows);
        int64_t winner = gj_bank_kernels_for(ctx)->nearest(&bank, rows).slot;
        for (int64_t i = 0; i < x->rows; i++) {
            double *row = rows + i % 2 * x->cols, *next = rows + (i + 1) % 2 * x->cols;
            gj_prefetch_row(x, order[GJ_MIN(i + 4, x->rows - 1)]);
            gj_expand_row(x, order[GJ_MIN(i + 1, x->rows - 1)], 1, next);
            kernels->neighborhood(grid, winner, sigma, rate, scratch, pulls);
            winner = kernels->pull_and_search(&bank, pulls, row, next);
            const bool ended = begun + (double)(i + 1) * stride >= 1;
            sigma = ended ? options->final_sigma : sigma * narrowing;
            rate = ended ? options->final_learning_rate : rate * slowing;
            GJ_TRY(gj_bank_poll(ctx, &bank, &work));
        }
        GJ_TRY(gj_progress(ctx, "training", epoch + 1, epochs));
    }
    gj_bank_export(&bank, centers);
    return GJ_OK;
}

static bool is_between(double value, double low, double high)
{
    return value >= low && value <= high;
}

static gj_status prepare(gj_context *ctx, const gj_matrix *x, const double *weights,
                         const gj_som_options *options, bool starts, double *centers,
                         gj_dataset *data)
{
    GJ_REQUIRE(ctx, options && centers, "an option or output pointer is null");
    GJ_TRY(gj_check_grid(ctx, options->grid));
    GJ_REQUIRE(ctx, (unsigned)options->init <= GJ_SOM_GIVEN && options->max_iter >= 1,
               "init is unknown, or max_iter=%" PRId64 " is below 1", options->max_iter);
    GJ_REQUIRE(
        ctx, is_between(options->sigma, 1e-6, 1e12) && is_between(options->final_sigma, 1e-6, 1e12),
        "sigma=%g and final_sigma=%g must be from 1e-6 to 1e12", options->sigma,
        options->final_sigma);
    GJ_REQUIRE(ctx,
               is_between(options->learning_rate, 1e-12, 1) &&
                   is_between(options->final_learning_rate, 1e-12, 1),
               "learning_rate=%g and final_learning_rate=%g must be from 1e-12 to 1",
               options->learning_rate, options->final_learning_rate);
    GJ_TRY(gj_check_dense(ctx, x));
    GJ_TRY(gj_dataset_init(ctx, data, x, weights, false));
    GJ_TRY(gj_dataset_survey(ctx, data));
    return starts && options->init != GJ_SOM_GIVEN
               ? gj_som_start(ctx, data, options, centers)
               : gj_check_vectors(ctx, centers, options->grid.rows * options->grid.cols, x->cols,
                                  starts ? "init" : "cluster_centers_");
}

static gj_status fit(gj_context *ctx, const gj_matrix *x, const double *weights,
                     const gj_som_options *options, double *centers)
{
    gj_dataset data;
    GJ_TRY(prepare(ctx, x, weights, options, true, centers, &data));
    const double stride = 1 / ((double)options->max_iter * (double)x->rows);
    return options->online
               ? train_online(ctx, &data, options, options->max_iter, 0, stride, centers)
               : train_in_batches(ctx, &data, options, centers);
}

gj_status gj_som_fit(gj_context *ctx, const gj_matrix *x, const double *weights,
                     const gj_som_options *options, double *centers)
{
    return GJ_PUBLIC_CALL(ctx, fit(ctx, x, weights, options, centers));
}

static gj_status step(gj_context *ctx, const gj_matrix *x, const double *weights,
                      const gj_som_options *options, double *centers, double *progress)
{
    GJ_REQUIRE(ctx, progress && is_between(*progress, 0, 1), "progress must be from 0 to 1");
    gj_dataset data;
    GJ_TRY(prepare(ctx, x, weights, options, *progress == 0, centers, &data));
    const double stride =
        1 / (double)(STREAMED_ROWS_PER_UNIT * options->grid.rows * options->grid.cols);
    GJ_TRY(train_online(ctx, &data, options, 1, *progress, stride, centers));
    *progress = fmin(*progress + (double)x->rows * stride, 1);
    return GJ_OK;
}

gj_status gj_som_step(gj_context *ctx, const gj_matrix *x, const double *weights,
                      const gj_som_options *options, double *centers, double *progress)
{
    return GJ_PUBLIC_CALL(ctx, step(ctx, x, weights, options, centers, progress));
}
