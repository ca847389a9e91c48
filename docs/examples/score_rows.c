/* Scores comma-separated rows, one at a time, with a detector that Python saved.
 *
 *     gunjip.save(detector, "detector.gunjip")
 *
 *     cc score_rows.c $(pkg-config --cflags --libs gunjip) -o score_rows
 *     ./score_rows detector.gunjip < rows.csv */
#include <stdio.h>
#include <stdlib.h>

#include <gunjip/gunjip.h>

static bool read_row(double *row, int64_t cols)
{
    for (int64_t j = 0; j < cols; j++)
        if (scanf(j ? " ,%lf" : "%lf", &row[j]) != 1)
            return false;
    return true;
}

int main(int argc, char **argv)
{
    gj_context *ctx = gj_context_create(NULL);
    gj_model *model = NULL;
    gj_status status = gj_model_load(ctx, argc > 1 ? argv[1] : "detector.gunjip", &model);

    const int64_t cols = status == GJ_OK ? gj_model_info_of(model)->cols : 1;
    double *row = malloc((size_t)cols * sizeof *row);
    const gj_matrix x = gj_dense(row, GJ_FLOAT64, 1, cols);
    while (status == GJ_OK && row && read_row(row, cols)) {
        double score;
        int64_t label;
        if ((status = gj_model_score(ctx, model, &x, &score)) == GJ_OK &&
            (status = gj_model_predict(ctx, model, &x, &label)) == GJ_OK)
            printf("%.17g %s\n", score, label < 0 ? "outlier" : "normal");
    }

    const bool failed = status != GJ_OK || !feof(stdin);
    if (failed)
        fprintf(stderr, "%s\n", status != GJ_OK ? gj_context_message(ctx) : "a row is malformed");
    free(row);
    gj_model_destroy(model);
    gj_context_destroy(ctx);
    return failed;
}
