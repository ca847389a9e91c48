/* How well a map fits rows, and its U-matrix (Ultsch and Siemon, 1990). */
#include "cluster/neural/checks.h"

#include "cluster/neural/kernels.h"
#include "neighbors/nearest.h"

static bool are_neighbors(gj_som_grid grid, int64_t a, int64_t b)
{
    const int64_t row = a / grid.cols, other = b / grid.cols;
    const double across = (double)(a % grid.cols - b % grid.cols) + gj_row_shift(grid, row) -
                          gj_row_shift(grid, other);
    return llabs(row - other) <= 1 && fabs(across) <= 1;
}

static void write_u_matrix(const gj_context *ctx, gj_som_grid grid, const double *centers,
                           int64_t cols, double *u_matrix)
{
    const gj_exact_kernels *exact = gj_exact_kernels_for(ctx);
    for (int64_t unit = 0; unit < grid.rows * grid.cols; unit++) {
        const int64_t row = unit / grid.cols, col = unit % grid.cols;
        double sum = 0, count = 0;
        for (int64_t r = GJ_MAX(row - 1, 0); r < GJ_MIN(row + 2, grid.rows); r++)
            for (int64_t c = GJ_MAX(col - 1, 0); c < GJ_MIN(col + 2, grid.cols); c++) {
                const int64_t other = r * grid.cols + c;
                if (other == unit || !are_neighbors(grid, unit, other))
                    continue;
                sum += sqrt(exact->between(centers + unit * cols, centers + other * cols, cols));
                count++;
            }
        u_matrix[unit] = count ? sum / count : 0;
    }
}

typedef struct {
    gj_som_grid grid;
    const gj_dataset *data;
    int32_t *labels;
    double *distances, *folds; /* times the row's weight */
} assess_job;

static void take_best_two(const gj_walk *walk, int lane, gj_keyed *nearest, int64_t count,
                          void *shared)
{
    const assess_job *job = shared;
    const int32_t row = walk->items[lane];
    const double weight = gj_weight_of(job->data, row);
    job->labels[row] = gj_item_of(nearest[0]);
    job->distances[row] = weight * sqrt(nearest[0].key);
    job->folds[row] =
        are_neighbors(job->grid, job->labels[row], gj_item_of(nearest[count > 1])) ? 0 : weight;
}

static gj_status assess(gj_context *ctx, gj_som_grid grid, const double *centers,
                        const gj_matrix *x, const double *weights, int32_t *labels,
                        gj_som_errors *errors, double *u_matrix)
{
    GJ_REQUIRE(ctx, labels && errors, "an output pointer is null");
    GJ_TRY(gj_check_grid(ctx, grid));
    GJ_TRY(gj_check_dense(ctx, x));
    const int64_t units = grid.rows * grid.cols;
    GJ_TRY(gj_check_vectors(ctx, centers, units, x->cols, "cluster_centers_"));
    const gj_items items = gj_rows(gj_dense(centers, GJ_FLOAT64, units, x->cols)),
                   queries = gj_rows(*x);
    gj_dataset data;
    gj_index index;
    gj_search search;
    assess_job job = {grid, &data, .labels = labels};
    GJ_TRY(gj_dataset_init(ctx, &data, x, weights, false));
    GJ_ALLOC(ctx, job.distances, x->rows);
    GJ_ALLOC(ctx, job.folds, x->rows);
    GJ_TRY(gj_index_init(ctx, &index, &(gj_metric){.kind = GJ_EUCLIDEAN}, &items,
                         x->cols > 16 ? GJ_SEARCH_BRUTE : GJ_SEARCH_TREE, true));
    GJ_TRY(gj_search_init(ctx, &search, &index, &queries));
    GJ_TRY(gj_find_nearest(ctx, &search,
                           &(gj_nearest_query){GJ_MIN(units, 2), -1, take_best_two, &job, NULL}));
    *errors = (gj_som_errors){gj_sum(job.distances, x->rows) / data.total_weight,
                              gj_sum(job.folds, x->rows) / data.total_weight};
    if (u_matrix)
        write_u_matrix(ctx, grid, centers, x->cols, u_matrix);
    return GJ_OK;
}

gj_status gj_som_assess(gj_context *ctx, gj_som_grid grid, const double *centers,
                        const gj_matrix *x, const double *weights, int32_t *labels,
                        gj_som_errors *errors, double *u_matrix)
{
    return GJ_PUBLIC_CALL(ctx, assess(ctx, grid, centers, x, weights, labels, errors, u_matrix));
}
