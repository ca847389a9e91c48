/* Bisecting k-means (Steinbach, Karypis and Kumar, 2000). */
#include "base/heap.h"
#include "cluster/centroid/axis_start.h"
#include "cluster/centroid/kmeans.h"

typedef struct {
    int64_t begin, end; /* of its rows in the order */
    double inertia;
} part;

typedef struct {
    const gj_bisecting_options *options;
    const gj_bisecting_model *model;
    gj_dataset data;
    int64_t *order;
    part *parts;
    gj_kmeans_summary *summary;
} bisection;

/* Runs k-means with `k` of 1 or 2 on a node's rows, and makes nodes of its clusters from `first`.
 */
static gj_status cluster_part(gj_context *ctx, const bisection *b, part whole, int64_t k,
                              int64_t first)
{
    gj_mark mark = gj_here(ctx);
    const int64_t count = whole.end - whole.begin, cols = b->data.points.x.cols;
    int64_t *rows = b->order + whole.begin, *spare;
    double *weights = NULL, *costs, *starts, *centers = b->model->centers + first * cols;
    int32_t *labels;
    GJ_ALLOC(ctx, labels, count);
    GJ_ALLOC(ctx, costs, count);
    GJ_ALLOC(ctx, spare, count);
    if (b->data.weights)
        GJ_ALLOC(ctx, weights, count);
    for (int64_t i = 0; weights && i < count; i++)
        weights[i] = b->data.weights[rows[i]];
    gj_dataset subset = b->data;
    if (count < b->data.points.x.rows)
        GJ_TRY(gj_dataset_subset(ctx, &b->data, rows, weights, count, &subset));
    gj_kmeans_options options = b->options->kmeans;
    options.n_clusters = k;
    options.seed = gj_rng_stream(options.seed, (uint64_t)first).counter;
    if (k == 2 && (b->options->start || b->options->along_axis)) {
        options.init = GJ_INIT_GIVEN;
        GJ_ALLOC(ctx, starts, options.n_init * 2 * cols);
        for (int64_t i = 0; i < options.n_init; i++)
            if (!b->options->start)
                GJ_TRY(gj_start_along_axis(ctx, &subset, gj_rng_stream(options.seed, (uint64_t)i),
                                           starts + i * 2 * cols));
            else if (!b->options->start(b->options->user, rows, count, starts + i * 2 * cols))
                return gj_fail(ctx, GJ_CANCELLED, "the start failed");
        options.starts = starts;
        if (b->options->start)
            GJ_TRY(gj_kmeans_check(ctx, &options, count, cols));
    }
    gj_kmeans_summary run;
    GJ_TRY(gj_kmeans_solve(ctx, &subset, &options, centers, labels, &run));
    b->summary->n_iter = GJ_MAX(b->summary->n_iter, run.n_iter);
    gj_centers found;
    double cost, inertias[2] = {0};
    GJ_TRY(gj_centers_init(ctx, &found, centers, k, &subset.points, NULL));
    GJ_TRY(gj_centers_refresh(ctx, &found, NULL));
    GJ_TRY(gj_labelled_cost(ctx, &found, labels, NULL, costs, &cost));
    int64_t sizes[2] = {0};
    for (int64_t i = 0; i < count; i++) {
        inertias[labels[i]] += costs[i] * (weights ? weights[i] : 1) * b->data.weight_unit;
        rows[sizes[0]] = spare[sizes[1]] = rows[i];
        sizes[0] += !labels[i];
        sizes[1] += labels[i];
    }
    GJ_COPY(rows + sizes[0], spare, sizes[1]);
    for (int64_t c = 0; c < k; c++)
        b->parts[first + c] =
            (part){whole.begin + c * sizes[0], c ? whole.end : whole.begin + sizes[0], inertias[c]};
    return gj_release(ctx, mark, GJ_OK);
}

static double score_of(const bisection *b, int64_t node)
{
    const part *own = &b->parts[node];
    double weight = 0;
    for (int64_t i = own->begin; b->options->by_size && i < own->end; i++)
        weight += gj_weight_of(&b->data, b->order[i]) * b->data.weight_unit;
    return own->inertia == 0 ? 0 : b->options->by_size ? weight : own->inertia;
}

static gj_status fit(gj_context *ctx, const gj_matrix *x, const double *weights, bisection *b,
                     int32_t *labels)
{
    const gj_bisecting_model *model = b->model;
    GJ_REQUIRE(ctx,
               b->options && model && model->centers && model->children && model->scores &&
                   labels && b->summary,
               "an argument is null");
    const int64_t k = b->options->kmeans.n_clusters;
    GJ_REQUIRE(ctx,
               b->options->kmeans.metric == GJ_KMEANS_EUCLIDEAN &&
                   b->options->kmeans.init != GJ_INIT_GIVEN && model->n_clusters == k,
               "bisecting takes no cosine metric and no given centres, and its model must have "
               "n_clusters");
    GJ_TRY(gj_dataset_init(ctx, &b->data, x, weights, false));
    GJ_TRY(gj_dataset_survey(ctx, &b->data));
    GJ_TRY(gj_kmeans_check(ctx, &b->options->kmeans, x->rows, x->cols));
    *b->summary = (gj_kmeans_summary){0};
    gj_heap heap;
    GJ_TRY(gj_heap_init(ctx, &heap, 2 * k));
    GJ_ALLOC(ctx, b->parts, 2 * k);
    GJ_ALLOC(ctx, b->order, x->rows);
    for (int64_t i = 0; i < x->rows; i++)
        b->order[i] = i;
    GJ_TRY(cluster_part(ctx, b, (part){0, x->rows, 0}, 1, 0));
    for (int64_t count = 1, scored = 0;; count += 2) {
        for (; scored < count; scored++) {
            model->children[scored] = 0;
            gj_heap_set(&heap, scored, -(model->scores[scored] = score_of(b, scored)));
        }
        if (count == 2 * k - 1)
            break;
        const int64_t node = heap.entries[0].index;
        const part whole = b->parts[node];
        gj_heap_remove(&heap, node);
        model->children[node] = count;
        if (whole.inertia > 0 && whole.end - whole.begin > 1) {
            GJ_TRY(cluster_part(ctx, b, whole, 2, count));
        } else {
            /* Equal rows cannot part, so the second child stays empty. */
            b->parts[count] = whole;
            b->parts[count + 1] = (part){whole.end, whole.end, 0};
            for (int64_t child = count; child < count + 2; child++)
                GJ_COPY(model->centers + child * x->cols, model->centers + node * x->cols, x->cols);
        }
        GJ_TRY(gj_progress(ctx, "bisecting", count / 2 + 1, k - 1));
    }
    for (int64_t node = 0, label = 0; node < 2 * k - 1; node++) {
        if (model->children[node])
            continue;
        for (int64_t i = b->parts[node].begin; i < b->parts[node].end; i++)
            labels[b->order[i]] = (int32_t)label;
        b->summary->inertia += b->parts[node].inertia;
        b->summary->n_filled += b->parts[node].end > b->parts[node].begin;
        model->children[node] = -label++;
    }
    return GJ_OK;
}

gj_status gj_bisecting_fit(gj_context *ctx, const gj_matrix *x, const double *weights,
                           const gj_bisecting_options *options, const gj_bisecting_model *model,
                           int32_t *labels, gj_kmeans_summary *summary)
{
    return GJ_PUBLIC_CALL(
        ctx, fit(ctx, x, weights, &(bisection){options, model, .summary = summary}, labels));
}

typedef struct {
    gj_centers centers;
    const int64_t *children;
    int32_t *labels;
} descent;

/* A run of rows goes down a level at a time, so that their distances overlap in the pipeline. */
static void descend(void *shared, gj_chunk chunk)
{
    const descent *job = shared;
    const gj_centers *centers = &job->centers;
    int32_t rows[256], nodes[256];
    double distances[2][256];
    int64_t count = chunk.end - chunk.begin;
    for (int32_t i = 0; i < count; i++)
        rows[i] = i, nodes[i] = 0;
    for (;;) {
        int64_t left = 0;
        for (int64_t i = 0; i < count; i++) {
            const int32_t row = rows[left] = rows[i],
                          next = nodes[row] = (int32_t)job->children[nodes[row]];
            job->labels[chunk.begin + row] = -next;
            left += next > 0;
        }
        if (!(count = left))
            return;
        for (int side = 0; side < 2; side++) {
            gj_targets targets = {gj_center(centers, side),
                                  centers->targets.lengths ? centers->targets.lengths + 2 * side
                                                           : NULL};
            centers->exact->to_labels(centers->points, chunk.begin, rows, count, targets, nodes,
                                      distances[side]);
        }
        for (int64_t i = 0; i < count; i++)
            nodes[rows[i]] += distances[1][i] < distances[0][i];
    }
}

static gj_status predict(gj_context *ctx, const gj_bisecting_model *model, const gj_matrix *x,
                         int32_t *labels)
{
    GJ_REQUIRE(ctx,
               model && model->centers && model->children && model->n_clusters >= 1 &&
                   model->n_clusters < 1 << 30 && labels,
               "an argument is null or out of range");
    const int64_t nodes = 2 * model->n_clusters - 1;
    for (int64_t node = 0; node < nodes; node++) {
        const int64_t child = model->children[node];
        GJ_REQUIRE(ctx, child > 0 ? child > node && child < nodes - 1 : child > -model->n_clusters,
                   "the tree is malformed");
    }
    gj_points points;
    descent job = {.children = model->children, .labels = labels};
    GJ_TRY(gj_points_init(ctx, &points, x, false));
    GJ_TRY(gj_check_values(ctx, x, "X", NULL));
    GJ_TRY(gj_centers_init(ctx, &job.centers, model->centers, nodes, &points, NULL));
    GJ_TRY(gj_centers_refresh(ctx, &job.centers, NULL));
    gj_plan plan = gj_plan_chunks(ctx, x->rows, 256, 2 * gj_row_ns(x) * log2((double)nodes + 1));
    return gj_run(ctx, &plan, descend, &job);
}

gj_status gj_bisecting_predict(gj_context *ctx, const gj_bisecting_model *model, const gj_matrix *x,
                               int32_t *labels)
{
    return GJ_PUBLIC_CALL(ctx, predict(ctx, model, x, labels));
}
