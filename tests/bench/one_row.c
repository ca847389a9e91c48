/* Prints the microseconds that a loaded model takes for one row of 16 columns: k-means with 64
 * centres, and a forest of 100 trees. Fails if either allocates. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <gunjip/gunjip.h>

enum {
    ROWS = 4096,
    COLS = 16,
    REPEATS = 500000
};
static double values[ROWS][COLS];
static long allocations;

static void *counted(void *user, size_t bytes)
{
    (void)user;
    allocations++;
    return malloc(bytes);
}

static void release(void *user, void *block)
{
    (void)user;
    free(block);
}

static bool time_rows(gj_context *ctx, const gj_model *model)
{
    const long before = allocations;
    const clock_t started = clock();
    for (int i = 0; i < REPEATS; i++) {
        int64_t label;
        const gj_matrix row = gj_dense(values[i % ROWS], GJ_FLOAT64, 1, COLS);
        if (gj_model_predict(ctx, model, &row, &label) != GJ_OK)
            return false;
    }
    printf("%.3f\n", 1e6 * (double)(clock() - started) / CLOCKS_PER_SEC / REPEATS);
    return allocations == before;
}

int main(void)
{
    for (int i = 0; i < ROWS * COLS; i++)
        values[i / COLS][i % COLS] = rand();
    gj_context *ctx = gj_context_create(
        &(gj_context_options){.threads = 1, .allocator = {counted, release, NULL}});
    const gj_matrix x = gj_dense(values, GJ_FLOAT64, ROWS, COLS);
    const gj_kmeans_model centers = {gj_dense(values, GJ_FLOAT64, 64, COLS), GJ_KMEANS_EUCLIDEAN};
    const gj_forest_options options = gj_forest_defaults();
    gj_forest *trees = NULL;
    gj_model *kmeans = NULL, *forest = NULL;
    const bool done = gj_model_of_kmeans(ctx, &centers, &kmeans) == GJ_OK &&
                      gj_forest_fit(ctx, &x, NULL, &options, &trees) == GJ_OK &&
                      gj_model_of_forest(ctx, trees, &forest) == GJ_OK && time_rows(ctx, kmeans) &&
                      time_rows(ctx, forest);
    gj_model_destroy(kmeans);
    gj_model_destroy(forest);
    gj_forest_destroy(trees);
    gj_context_destroy(ctx);
    return !done;
}
