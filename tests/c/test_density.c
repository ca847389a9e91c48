/* Kernel sums, mean shift and affinity propagation through the public interface. */
#include "check.h"
#include "gunjip/gunjip.h"

enum {
    ROWS = 203,
    COLS = 3
};
static double *values, densities[ROWS], modes[ROWS * COLS], table[ROWS * ROWS];

static gj_status estimate_densities(gj_context *ctx)
{
    const gj_items items = {ROWS, .x = gj_dense(values, GJ_FLOAT64, ROWS, COLS)};
    const gj_density_options options = {GJ_KERNEL_GAUSSIAN, .bandwidth = 1};
    gj_index *index;
    GJ_TRY(gj_index_create(ctx, &(gj_metric){.kind = GJ_EUCLIDEAN}, &items, GJ_SEARCH_UNTILED,
                           &index));
    gj_status status = gj_index_set_weights(ctx, index, NULL);
    status = status ? status : gj_kernel_density(ctx, index, &items, &options, densities);
    gj_index_destroy(index);
    GJ_TRY(status);
    for (int64_t i = 0; i < ROWS; i++) {
        double sum = 0;
        for (int64_t j = 0; j < ROWS; j++)
            sum += exp(table[i * ROWS + j] / 2);
        CHECK(fabs(densities[i] - log(sum / ROWS) + COLS * log(8 * atan(1)) / 2) < 1e-12);
    }
    return GJ_OK;
}

static gj_status shift_means(gj_context *ctx)
{
    const gj_matrix x = gj_dense(values, GJ_FLOAT64, ROWS, COLS);
    for (int variant = 0; variant < 4; variant++) {
        const gj_mean_shift_options options = {variant % 2 ? 0.6 : 1.5, variant % 2, NULL,
                                               variant > 1, 300};
        int64_t n_modes, n_iter;
        GJ_TRY(gj_mean_shift(ctx, &x, NULL, &options, modes, &n_modes, &n_iter));
        CHECK(n_modes == 8);
    }
    return GJ_OK;
}

static gj_status propagate(gj_context *ctx)
{
    static double preferences[ROWS];
    static int64_t exemplars[ROWS], labels[ROWS];
    for (int64_t i = 0; i < ROWS; i++)
        preferences[i] = -20;
    const gj_matrix similarities = gj_dense(table, GJ_FLOAT64, ROWS, ROWS);
    gj_affinity_result result = {exemplars, .labels = labels};
    GJ_TRY(gj_affinity_propagation(ctx, &similarities,
                                   &(gj_affinity_options){preferences, -1, 1000, 15, 1}, &result));
    CHECK(result.converged && result.n_exemplars == 8);
    for (int64_t i = 0; i < ROWS; i++)
        CHECK(exemplars[labels[i]] % 8 == i % 8);
    return GJ_OK;
}

/* Two paths, of the even and the odd vertices. */
static gj_status survey_paths(gj_context *ctx)
{
    int64_t indptr[ROWS + 1] = {0}, found[ROWS];
    int32_t indices[2 * ROWS];
    double ones[2 * ROWS], block[ROWS][8] = {{0}};
    double band;
    for (int32_t v = 0; v < ROWS; v++) {
        indptr[v + 1] = indptr[v];
        for (int32_t other = v - 2; other <= v + 2; other += 4)
            if (other >= 0 && other < ROWS) {
                ones[indptr[v + 1]] = 1;
                indices[indptr[v + 1]++] = other;
                block[v][7] -= other;
            }
        block[v][7] += 3 * v;
    }
    const gj_matrix a = {ones, GJ_FLOAT64, ROWS, ROWS, .indptr = indptr, .indices = indices};
    GJ_TRY(gj_graph_pieces(ctx, &a, found));
    for (int64_t v = 0; v < ROWS; v++)
        CHECK(found[v] == v % 2);
    GJ_TRY(gj_graph_band(ctx, &a, &band));
    CHECK(band == 1);
    gj_sparse_factor *factor;
    GJ_TRY(gj_sparse_factor_create(ctx, &a, 3, &factor));
    /* Taking a path from its ends fills nothing in. */
    CHECK(gj_sparse_factor_entries(factor) == ROWS - 2);
    const gj_status status = gj_sparse_factor_solve(ctx, factor, block[0], 8);
    gj_sparse_factor_destroy(factor);
    GJ_TRY(status);
    for (int v = 0; v < ROWS; v++)
        CHECK(fabs(block[v][7] - v) < 1e-10);
    return GJ_OK;
}

int main(void)
{
    values = clumped_rows(ROWS, COLS, 1);
    for (int64_t i = 0; i < ROWS * ROWS; i++)
        for (int64_t j = 0; j < COLS; j++)
            table[i] -= pow(values[i / ROWS * COLS + j] - values[i % ROWS * COLS + j], 2);
    gj_status (*const calls[])(gj_context *) = {estimate_densities, shift_means, propagate,
                                                survey_paths};
    for (int i = 0; i < 4; i++) {
        gj_context *ctx = with_threads(3);
        CHECK(calls[i](ctx) == GJ_OK);
        gj_context_destroy(ctx);
        check_allocation_failures(calls[i]);
    }
    free(values);
    return 0;
}
