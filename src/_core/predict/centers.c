/* Operations on centres. */
#include <gunjip/retrieval.h>

#include "linalg/product.h"
#include "predict/operation.h"
#include "simd/exact.h"

enum {
    FEW_ROWS = 4,
    STRIP = 256
};

typedef struct {
    gj_kmeans_model model;
    const int64_t *labels; /* null, or each centre's */
    double radius;         /* beyond which a row is noise */
    /* For a few rows: the centres in double, and their transpose. */
    double *rows, *columns;
    int64_t stride;
} centers;

static void load_centers(gj_loader *loader, void *state)
{
    gj_kmeans_model *model = state;
    model->centers = gj_dense_field(loader, "centers", loader->cols);
    model->metric = (gj_kmeans_metric)gj_integer_field(loader, "cosine", 0, 1);
    loader->width = model->centers.rows;
    gj_expect(loader,
              gj_loaded(loader) && gj_check_values(loader->ctx, &model->centers, "", NULL) == GJ_OK,
              "centers", "is too large");
}

static void load_labelled_centers(gj_loader *loader, void *state)
{
    centers *c = state;
    load_centers(loader, &c->model);
    const int64_t k = c->model.centers.rows, cols = loader->cols;
    c->labels =
        gj_has_field(loader, "labels") ? gj_longs_field(loader, "labels", k, -1, INT64_MAX) : NULL;
    c->radius = gj_number_field(loader, "radius", INFINITY);
    c->stride = gj_padded(k, GJ_FLOAT64);
    c->rows = gj_model_memory(loader, k * cols, sizeof(double));
    c->columns = gj_model_memory(loader, c->stride * cols, sizeof(double));
    for (int64_t i = 0; gj_loaded(loader) && i < k; i++) {
        gj_expand_row(&c->model.centers, i, 1, c->rows + i * cols);
        for (int64_t j = 0; j < cols; j++)
            c->columns[j * c->stride + i] = c->rows[i * cols + j];
    }
}

/* The product kernel sums in its own order, so centres within its rounding of the least are settled
 * by the reference distance. -1 if the row has a bad value. */
static int32_t nearest_alone(const gj_context *ctx, const centers *c, const double *row,
                             double limit)
{
    const gj_product_kernels *kernels = gj_product_kernels_for(ctx);
    const int64_t k = c->model.centers.rows, cols = c->model.centers.cols;
    bool sound = true;
    for (int64_t j = 0; j < cols; j++)
        sound &= fabs(row[j]) <= limit;
    double best = INFINITY;
    int32_t nearest = -1;
    for (int64_t first = 0; sound && first < k; first += STRIP) {
        _Alignas(64) double distances[STRIP];
        const int64_t count = GJ_MIN(STRIP, k - first);
        kernels->squared_distances(&(gj_product){
            1, count, cols, row, cols, 1, c->columns + first, c->stride, distances, STRIP, {0}});
        const double reach = fmin(kernels->least(distances, count), best) *
                                 (1 + (double)(cols + 8) * 2 * DBL_EPSILON) +
                             DBL_MIN;
        for (int64_t i = 0; i < count; i++) {
            if (!GJ_UNLIKELY(distances[i] <= reach))
                continue;
            const double exact =
                gj_exact_kernels_for(ctx)->between(row, c->rows + (first + i) * cols, cols);
            nearest = exact < best ? (int32_t)(first + i) : nearest;
            best = GJ_MIN(exact, best);
        }
    }
    return nearest;
}

static gj_status run_labels(gj_call *call, const void *state)
{
    const centers *c = state;
    const gj_matrix *x = &call->x;
    int32_t *found;
    double *row = NULL;
    GJ_SCRATCH(call, found, x->rows);
    const bool alone = x->rows < FEW_ROWS && !x->indptr && c->model.metric == GJ_KMEANS_EUCLIDEAN;
    if (alone || c->radius < INFINITY)
        GJ_SCRATCH(call, row, x->cols);
    for (int64_t i = 0; alone && i < x->rows; i++) {
        gj_expand_row(x, i, 1, row);
        if ((found[i] = nearest_alone(call->ctx, c, row, gj_largest_allowed(x->type))) < 0)
            return gj_check_values(call->ctx, x, "X", NULL);
    }
    if (!alone)
        GJ_TRY(gj_kmeans_predict(call->ctx, &c->model, x, NULL, found, NULL));
    gj_give_labels(call, found, c->labels);
    for (int64_t i = 0; c->radius < INFINITY && i < x->rows; i++) {
        gj_expand_row(x, i, 1, row);
        const double *center = c->rows + found[i] * x->cols;
        if (sqrt(gj_exact_kernels_for(call->ctx)->between(row, center, x->cols)) > c->radius)
            call->labels[i] = -1;
    }
    return GJ_OK;
}

static gj_status run_distances(gj_call *call, const void *state)
{
    const gj_kmeans_model *model = state;
    gj_matrix table;
    GJ_TRY(gj_new_rows(call, model->centers.rows, call->x.type, &table));
    GJ_TRY(gj_kmeans_transform(call->ctx, model, &call->x, (void *)table.values));
    call->x = table;
    return GJ_OK;
}

static gj_status run_scores(gj_call *call, const void *state)
{
    GJ_TRY(gj_kmeans_distances(call->ctx, state, &call->x, call->scores));
    for (int64_t i = 0; i < call->x.rows; i++)
        call->scores[i] = -call->scores[i];
    return GJ_OK;
}

static void load_tree(gj_loader *loader, void *state)
{
    gj_bisecting_model *tree = state;
    const int64_t nodes = gj_field_length(loader, "children", GJ_ARRAY_INT64);
    tree->n_clusters = (nodes + 1) / 2;
    tree->children = (int64_t *)gj_longs_field(loader, "children", 2 * tree->n_clusters - 1,
                                               1 - tree->n_clusters, GJ_MAX(nodes - 2, 0));
    for (int64_t node = 0; gj_loaded(loader) && node < nodes; node++)
        gj_expect(loader, tree->children[node] <= 0 || tree->children[node] > node, "children",
                  "has a cycle");
    tree->centers = (double *)gj_doubles_field(loader, "centers", nodes * loader->cols, false);
}

static gj_status run_tree(gj_call *call, const void *state)
{
    int32_t *found;
    GJ_SCRATCH(call, found, call->x.rows);
    GJ_TRY(gj_bisecting_predict(call->ctx, state, &call->x, found));
    gj_give_labels(call, found, NULL);
    return GJ_OK;
}

typedef struct {
    gj_matrix rows, centers;
    gj_cluster_index *index;
    int64_t n_probe;
} filed_rows;

static void load_filed(gj_loader *loader, void *state)
{
    filed_rows *filed = state;
    filed->rows = gj_dense_field(loader, "rows", loader->cols);
    filed->centers = gj_dense_field(loader, "centers", loader->cols);
    filed->n_probe = gj_integer_field(loader, "n_probe", 1, INT64_MAX);
    int64_t count = filed->rows.rows;
    const int32_t *labels = gj_values_field(loader, "labels", GJ_ARRAY_INT32, &count);
    const bool cosine = gj_integer_field(loader, "cosine", 0, 1);
    if (gj_loaded(loader))
        loader->status = gj_cluster_index_create(loader->ctx, &filed->rows, &filed->centers, labels,
                                                 cosine, &filed->index);
}

static gj_status run_filed(gj_call *call, const void *state)
{
    const filed_rows *filed = state;
    GJ_TRY(gj_set_layout(call, false));
    return gj_cluster_index_search(call->ctx, filed->index, &call->x, call->k, filed->n_probe,
                                   call->labels, GJ_FLOAT64, call->scores);
}

static void destroy_filed(void *state)
{
    gj_cluster_index_destroy(((filed_rows *)state)->index);
}

const gj_operation gj_center_operations[] = {
    {"centers", GJ_GIVES_LABELS, sizeof(centers), load_labelled_centers, run_labels, NULL},
    {"centers", GJ_GIVES_ROWS, sizeof(gj_kmeans_model), load_centers, run_distances, NULL},
    {"centers", GJ_GIVES_SCORES, sizeof(gj_kmeans_model), load_centers, run_scores, NULL},
    {"bisection", GJ_GIVES_LABELS, sizeof(gj_bisecting_model), load_tree, run_tree, NULL},
    {"cluster_index", GJ_GIVES_NEIGHBORS, sizeof(filed_rows), load_filed, run_filed, destroy_filed},
    {0},
};
