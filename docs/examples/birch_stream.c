/* Summarises a stream with BIRCH in fixed memory, clusters the summary, and saves the result, which
 * gunjip.load() opens as a KMeans.
 *
 *     cc birch_stream.c $(pkg-config --cflags --libs gunjip) -o birch_stream
 *     ./birch_stream towns.gunjip */
#include <stdio.h>
#include <stdlib.h>

#include <gunjip/gunjip.h>

enum {
    BATCHES = 200,
    BATCH_ROWS = 1000,
    MOST_SUBCLUSTERS = 500,
    CLUSTERS = 4
};

/* Stands for a file or a socket: points in four squares. */
static void next_batch(float rows[BATCH_ROWS][2])
{
    for (int i = 0; i < BATCH_ROWS; i++)
        for (int j = 0; j < 2; j++)
            rows[i][j] = (float)(rand() / (RAND_MAX / 2 + 1) * 5 + rand() / (double)RAND_MAX);
}

static gj_status summarise(gj_context *ctx, gj_birch_tree **tree)
{
    const gj_birch_options options = {.branching_factor = 50, .max_subclusters = MOST_SUBCLUSTERS};
    static float rows[BATCH_ROWS][2];
    const gj_matrix batch = gj_dense(rows, GJ_FLOAT32, BATCH_ROWS, 2);
    for (int i = 0; i < BATCHES; i++) {
        gj_birch_tree *grown;
        next_batch(rows);
        const gj_status status = gj_birch_insert(ctx, *tree, &batch, NULL, &options, &grown);
        if (status != GJ_OK)
            return status;
        gj_birch_destroy(*tree);
        *tree = grown;
    }
    return GJ_OK;
}

/* A subcluster is a row of weight, deviation and mean, so its means form a matrix with a stride. */
static gj_status cluster(gj_context *ctx, const gj_birch_tree *tree, gj_model **model)
{
    const int64_t stride = tree->cols + 2, count = tree->n_subclusters;
    const double *subclusters = tree->entries + (tree->n_entries - count) * stride;
    gj_matrix means = gj_dense(subclusters + 2, GJ_FLOAT64, count, tree->cols);
    means.stride = stride;
    double weights[MOST_SUBCLUSTERS], centers[CLUSTERS][2];
    int32_t labels[MOST_SUBCLUSTERS];
    for (int64_t i = 0; i < count; i++)
        weights[i] = subclusters[i * stride];

    const gj_kmeans_options options = gj_kmeans_defaults(CLUSTERS);
    const gj_kmeans_model kmeans = {gj_dense(centers, GJ_FLOAT64, CLUSTERS, 2), options.metric};
    gj_kmeans_summary summary;
    const gj_status status =
        gj_kmeans_fit(ctx, &means, weights, &options, centers[0], labels, &summary);
    return status == GJ_OK ? gj_model_of_kmeans(ctx, &kmeans, model) : status;
}

int main(int argc, char **argv)
{
    gj_context *ctx = gj_context_create(NULL);
    gj_birch_tree *tree = NULL;
    gj_model *model = NULL;
    const bool done = summarise(ctx, &tree) == GJ_OK && cluster(ctx, tree, &model) == GJ_OK &&
                      gj_model_save(ctx, model, argc > 1 ? argv[1] : "towns.gunjip") == GJ_OK;
    if (done)
        printf("%d rows became %d subclusters, and those %d clusters\n", BATCHES * BATCH_ROWS,
               (int)tree->n_subclusters, CLUSTERS);
    else
        fprintf(stderr, "%s\n", gj_context_message(ctx));
    gj_model_destroy(model);
    gj_birch_destroy(tree);
    gj_context_destroy(ctx);
    return !done;
}
