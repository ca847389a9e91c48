/* Looking rows up in a histogram that keeps only its filled cells. */
#include <gunjip/density.h>

#include "base/matrix.h"
#include "base/parallel.h"

typedef struct {
    const gj_histogram *grid;
    const gj_matrix *x;
    double *out;
} lookup;

/* The first cell in [low, high) whose bin in `column` is at least `bin`. */
static int64_t first_from(const int32_t *column, int64_t stride, int64_t low, int64_t high,
                          int64_t bin)
{
    for (int64_t count = high - low; count > 0;) {
        const int64_t half = count / 2;
        const bool before = column[(low + half) * stride] < bin;
        low += before ? half + 1 : 0;
        count = before ? count - half - 1 : half;
    }
    return low;
}

/* Each column narrows the run of cells that agree with the row so far. */
static double density_at(const gj_histogram *grid, gj_row row, gj_type type)
{
    int64_t low = 0, high = grid->n_cells;
    for (int64_t j = 0; j < row.count && low < high; j++) {
        const double value = gj_value(row.values, type, j), *edges = grid->edges + grid->offsets[j];
        const int64_t bins = grid->offsets[j + 1] - grid->offsets[j] - 1;
        if (value < edges[0] || value > edges[bins])
            return -INFINITY;
        int64_t bin = 0;
        for (int64_t count = bins; count > 1; count -= count / 2)
            bin += edges[bin + count / 2] <= value ? count / 2 : 0;
        low = first_from(grid->cells + j, row.count, low, high, bin);
        high = first_from(grid->cells + j, row.count, low,
                          j + 1 < row.count ? high : GJ_MIN(low + 1, high), bin + 1);
    }
    return low < high ? grid->log_densities[low] : -INFINITY;
}

static void look_up(void *shared, gj_chunk chunk)
{
    const lookup *job = shared;
    for (int64_t i = chunk.begin; i < chunk.end; i++)
        job->out[i] = density_at(job->grid, gj_row_of(job->x, i), job->x->type);
}

static gj_status density(gj_context *ctx, const gj_histogram *grid, const gj_matrix *x, double *out)
{
    GJ_REQUIRE(ctx,
               grid && grid->edges && grid->offsets && grid->cells && grid->log_densities && out,
               "the histogram, one of its arrays or the output is null");
    GJ_TRY(gj_check_shape(ctx, x));
    GJ_REQUIRE(ctx, !x->indptr, "a histogram does not take sparse rows");
    for (int64_t j = 0; j < x->cols; j++)
        GJ_REQUIRE(ctx, grid->offsets[j] >= 0 && grid->offsets[j + 1] - 2 >= grid->offsets[j],
                   "column %" PRId64 " has fewer than two edges", j);
    GJ_TRY(gj_check_values(ctx, x, "X", NULL));
    const gj_plan plan = gj_plan_loop(ctx, x->rows, 30 * (double)x->cols);
    return gj_run(ctx, &plan, look_up, &(lookup){grid, x, out});
}

gj_status gj_histogram_density(gj_context *ctx, const gj_histogram *histogram, const gj_matrix *x,
                               double *log_densities)
{
    return GJ_PUBLIC_CALL(ctx, density(ctx, histogram, x, log_densities));
}
