/* Prints the microseconds that one row takes from C: k-means, 64 centres of 16 columns. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <gunjip/gunjip.h>

int main(void)
{
    enum {
        REPEATS = 200000
    };
    static double values[128][16];
    for (int i = 0; i < 128 * 16; i++)
        values[i / 16][i % 16] = rand();
    gj_context *ctx = gj_context_create(NULL);
    gj_kmeans_model model = {gj_dense(values, GJ_FLOAT64, 64, 16), GJ_KMEANS_EUCLIDEAN};
    clock_t started = clock();
    for (int i = 0; i < REPEATS; i++) {
        int32_t label;
        gj_matrix row = gj_dense(values[i % 128], GJ_FLOAT64, 1, 16);
        if (gj_kmeans_predict(ctx, &model, &row, NULL, &label, NULL) != GJ_OK ||
            (i % 128 < 64 && label != i % 128))
            return 1;
    }
    printf("%.2f\n", 1e6 * (double)(clock() - started) / CLOCKS_PER_SEC / REPEATS);
    gj_context_destroy(ctx);
    return 0;
}
