/* Clusters six points, then assigns a new one.
 *
 *     cc kmeans.c $(pkg-config --cflags --libs gunjip) -o kmeans */
#include <stdio.h>

#include <gunjip/gunjip.h>

int main(void)
{
    const float points[6][2] = {{0, 0}, {1, 0}, {2, 3}, {10, 10}, {11, 10}, {12, 13}};
    const float new_point[2] = {9, 9};
    double centers[2][2];
    int32_t labels[6], label;

    gj_context *ctx = gj_context_create(NULL);
    gj_matrix x = gj_dense(points, GJ_FLOAT32, 6, 2);
    gj_kmeans_options options = gj_kmeans_defaults(2);
    gj_kmeans_summary summary;
    gj_status status = gj_kmeans_fit(ctx, &x, NULL, &options, centers[0], labels, &summary);

    gj_kmeans_model model = {gj_dense(centers, GJ_FLOAT64, 2, 2), options.metric};
    gj_matrix query = gj_dense(new_point, GJ_FLOAT32, 1, 2);
    if (status == GJ_OK)
        status = gj_kmeans_predict(ctx, &model, &query, NULL, &label, NULL);

    if (status == GJ_OK)
        printf("inertia %g; (9, 9) joins the centre (%g, %g)\n", summary.inertia, centers[label][0],
               centers[label][1]);
    else
        fprintf(stderr, "%s\n", gj_context_message(ctx));
    gj_context_destroy(ctx);
    return status != GJ_OK;
}
