/* Operations that measure new rows against kept ones, under any metric. */
#include <gunjip/density.h>
#include <gunjip/hierarchy.h>
#include <gunjip/shapes.h>

#include "predict/operation.h"

enum {
    TABLE_CELLS = 1 << 21,
    /* Searching sparse rows takes memory for each column, so a file has a byte for each beyond
     * these. */
    FREE_COLUMNS = 1 << 20,
    LABEL_INFINITE = -2,
    LABEL_MISSING = -3
};
static const double OUT_OF_REACH = 1e140;

typedef struct {
    gj_metric metric;
    gj_items items;
    gj_index *index;
    const int64_t *labels;
    bool wide; /* results are double whatever the rows are */
    union {
        double radius;
        gj_rock_options rock;
        gj_hdbscan_model hdbscan;
        gj_lof_model lof;
        struct {
            gj_density_options options;
            double constant;
        } density;
        struct {
            gj_groups groups;
            const int64_t *columns; /* of precomputed rows */
            int64_t kernel;         /* 0 for the metric, or else an `enum affinity` */
            double gamma, coef0, degree;
        } table;
    };
} search;

static void load_items(gj_loader *loader, search *s)
{
    const int64_t cols = loader->cols;
    s->metric.kind = (gj_metric_kind)gj_integer_field(loader, "metric", 0, GJ_PRECOMPUTED);
    gj_expect(loader, s->metric.kind != GJ_LEVENSHTEIN, "metric", "is not for numbers");
    s->metric.p = gj_number_field(loader, "p", 2);
    s->metric.band = gj_integer_field(loader, "band", -1, INT32_MAX);
    s->wide = gj_integer_field(loader, "wide", 0, 1);
    if (s->metric.kind == GJ_PRECOMPUTED) {
        s->items.count = cols;
    } else if (s->metric.kind == GJ_DTW) {
        loader->series = true;
        s->items.x = gj_dense_field(loader, "rows", 1);
        s->items.count = gj_field_length(loader, "offsets", GJ_ARRAY_INT64) - 1;
        s->items.offsets = gj_offsets_field(loader, "offsets", s->items.count, s->items.x.rows, 1);
    } else {
        s->metric.weights = gj_optional_doubles(loader, "column_weights", cols);
        s->metric.whitening = gj_optional_doubles(loader, "whitening", cols * cols);
        s->items = gj_rows(gj_matrix_field(loader, "rows", cols));
        gj_expect(loader, cols <= FREE_COLUMNS + (int64_t)loader->file->size, "rows",
                  "is too wide for the file's size");
    }
}

static void load_index(gj_loader *loader, search *s, gj_search_algorithm algorithm)
{
    load_items(loader, s);
    /* Every indexed item has a label, so the file's size bounds their number. */
    s->labels = gj_longs_field(loader, "labels", s->items.count, -1, INT32_MAX);
    if (gj_loaded(loader))
        loader->status = gj_index_create(loader->ctx, &s->metric, &s->items, algorithm, &s->index);
}

static void load_search(gj_loader *loader, void *state)
{
    load_index(loader, state, GJ_SEARCH_AUTO);
}

static void destroy_search(void *state)
{
    gj_index_destroy(((search *)state)->index);
}

/* The call's rows, in the form of the kept ones. */
static gj_status queries_of(gj_call *call, const search *s, gj_items *queries)
{
    call->narrow &= !s->wide;
    GJ_REQUIRE(call->ctx, call->x.rows <= INT32_MAX, "a search takes under 2^31 rows at a time");
    if (s->metric.kind == GJ_DTW ||
        (s->metric.kind != GJ_PRECOMPUTED && !call->x.indptr != !s->items.x.indptr))
        GJ_TRY(gj_set_layout(call, s->items.x.indptr));
    *queries = gj_rows(call->x);
    if (s->metric.kind == GJ_DTW) {
        int64_t *offsets;
        GJ_SCRATCH(call, offsets, queries->count + 1);
        for (int64_t i = 0; i <= queries->count; i++)
            offsets[i] = i * call->x.cols;
        queries->offsets = offsets;
        queries->x = gj_dense(call->x.values, call->x.type, offsets[queries->count], 1);
    }
    return GJ_OK;
}

static gj_status run_neighbors(gj_call *call, const void *state)
{
    const search *s = state;
    gj_items queries;
    GJ_TRY(queries_of(call, s, &queries));
    GJ_TRY(gj_index_nearest(call->ctx, s->index, &queries, call->k, call->labels, GJ_FLOAT64,
                            call->scores));
    for (int64_t i = 0; i < queries.count * call->k; i++)
        call->labels[i] = s->labels[call->labels[i]];
    return GJ_OK;
}

static void load_radius(gj_loader *loader, void *state)
{
    search *s = state;
    load_search(loader, s);
    s->radius = gj_number_field(loader, "radius", 0);
    if (gj_loaded(loader))
        loader->status = gj_index_set_labels(loader->ctx, s->index, s->labels);
}

static gj_status run_radius(gj_call *call, const void *state)
{
    const search *s = state;
    gj_items queries;
    GJ_TRY(queries_of(call, s, &queries));
    return gj_index_lowest_label(call->ctx, s->index, &queries, s->radius, call->labels);
}

static void load_links(gj_loader *loader, void *state)
{
    search *s = state;
    load_search(loader, s);
    gj_longs_field(loader, "labels", s->items.count, -1, s->items.count - 1);
    s->rock.theta = gj_number_field(loader, "theta", 0);
    s->rock.radius = gj_number_field(loader, "radius", 0);
}

static gj_status run_links(gj_call *call, const void *state)
{
    const search *s = state;
    gj_items queries;
    GJ_TRY(queries_of(call, s, &queries));
    return gj_rock_predict(call->ctx, s->index, s->labels, &s->rock, &queries, call->labels);
}

static void load_hdbscan(gj_loader *loader, void *state)
{
    search *s = state;
    gj_hdbscan_model *model = &s->hdbscan;
    load_search(loader, s);
    model->weights = gj_optional_doubles(loader, "weights", s->items.count);
    model->min_samples =
        gj_integer_field(loader, "min_samples", 1, model->weights ? INT64_MAX : s->items.count);
    model->alpha = gj_number_field(loader, "alpha", 1);
    model->core_distances = gj_doubles_field(loader, "core_distances", s->items.count, true);
    model->n_clusters = GJ_ANY_COUNT;
    model->reaches = gj_values_field(loader, "reaches", GJ_ARRAY_FLOAT64, &model->n_clusters);
    model->labels = gj_longs_field(loader, "labels", s->items.count, -1, model->n_clusters - 1);
}

/* Replaces the values that are not finite, in a copy, and notes the label that they give a row. */
static gj_status mend_rows(gj_call *call, bool precomputed, int8_t *special)
{
    const gj_matrix x = call->x;
    const gj_type type = precomputed ? GJ_FLOAT64 : x.type;
    call->x.type = type;
    call->x.stride = x.cols;
    if (!(call->x.values = gj_call_memory(call, x.indptr ? x.indptr[x.rows] : x.rows * x.cols,
                                          gj_type_size(type))))
        return GJ_NO_MEMORY;
    for (int64_t i = 0; i < x.rows; i++) {
        const gj_row row = gj_row_of(&x, i);
        for (int64_t p = 0; p < row.count; p++) {
            double value = gj_value(row.values, x.type, p);
            if (precomputed) {
                value = value == INFINITY ? OUT_OF_REACH : value;
            } else if (!isfinite(value)) {
                special[i] =
                    isnan(value) || special[i] == LABEL_MISSING ? LABEL_MISSING : LABEL_INFINITE;
                value = 0;
            }
            gj_set_value((void *)gj_row_of(&call->x, i).values, type, p, value);
        }
    }
    return GJ_OK;
}

static gj_status run_hdbscan(gj_call *call, const void *state)
{
    const search *s = state;
    const gj_metric_kind kind = s->metric.kind;
    const int64_t rows = call->x.rows;
    int8_t *special;
    GJ_SCRATCH(call, special, rows);
    GJ_ZERO(special, rows);
    if (kind != GJ_GOWER && kind != GJ_DTW && kind != GJ_HAMMING &&
        gj_matrix_check(call->ctx, &call->x) == GJ_INVALID)
        GJ_TRY(mend_rows(call, kind == GJ_PRECOMPUTED, special));
    gj_items queries;
    GJ_TRY(queries_of(call, s, &queries));
    GJ_TRY(gj_hdbscan_predict(call->ctx, s->index, &s->hdbscan, &queries, call->labels));
    for (int64_t i = 0; i < rows; i++)
        call->labels[i] = special[i] ? special[i] : call->labels[i];
    return GJ_OK;
}

static void load_lof(gj_loader *loader, void *state)
{
    search *s = state;
    load_search(loader, s);
    s->lof.weights = gj_optional_doubles(loader, "weights", s->items.count);
    s->lof.k = gj_integer_field(loader, "k", 1, s->lof.weights ? INT64_MAX : s->items.count - 1);
    s->lof.k_distances = (double *)gj_doubles_field(loader, "k_distances", s->items.count, true);
    s->lof.spreads = (double *)gj_doubles_field(loader, "spreads", s->items.count, true);
}

static gj_status run_lof(gj_call *call, const void *state)
{
    const search *s = state;
    gj_items queries;
    GJ_TRY(queries_of(call, s, &queries));
    GJ_TRY(gj_lof_score(call->ctx, s->index, &s->lof, &queries, call->scores));
    for (int64_t i = 0; i < queries.count; i++)
        call->scores[i] = -call->scores[i];
    return GJ_OK;
}

static void load_density(gj_loader *loader, void *state)
{
    search *s = state;
    gj_density_options *options = &s->density.options;
    load_items(loader, s);
    gj_expect(loader, s->metric.kind < GJ_GOWER && !s->items.x.indptr, "rows",
              "must be dense rows of numbers");
    const double *weights = gj_doubles_field(loader, "weights", s->items.count, false);
    options->kernel = (gj_kernel)gj_integer_field(loader, "kernel", 0, GJ_KERNEL_COSINE);
    options->bandwidth = gj_number_field(loader, "bandwidth", 1);
    options->rtol = gj_number_field(loader, "rtol", 0);
    options->atol = gj_number_field(loader, "atol", 0);
    s->density.constant = gj_number_field(loader, "constant", 0);
    if (gj_loaded(loader))
        loader->status =
            gj_index_create(loader->ctx, &s->metric, &s->items, GJ_SEARCH_UNTILED, &s->index);
    if (gj_loaded(loader))
        loader->status = gj_index_set_weights(loader->ctx, s->index, weights);
}

static gj_status run_density(gj_call *call, const void *state)
{
    const search *s = state;
    gj_items queries;
    GJ_TRY(queries_of(call, s, &queries));
    GJ_TRY(gj_kernel_density(call->ctx, s->index, &queries, &s->density.options, call->scores));
    for (int64_t i = 0; i < queries.count; i++)
        call->scores[i] += s->density.constant;
    return GJ_OK;
}

static void load_table(gj_loader *loader, void *state)
{
    search *s = state;
    load_items(loader, s);
    loader->width = s->items.count;
    if (s->metric.kind == GJ_PRECOMPUTED) {
        loader->width = s->items.count = gj_field_length(loader, "columns", GJ_ARRAY_INT64);
        s->table.columns = gj_longs_field(loader, "columns", s->items.count, 0, loader->cols - 1);
    }
}

enum affinity {
    POLYNOMIAL = 1,
    SIGMOID,
    CHI_SQUARE,
    COSINE,
    GIVEN
};

static void load_groups(gj_loader *loader, void *state)
{
    search *s = state;
    gj_groups *groups = &s->table.groups;
    load_table(loader, s);
    groups->count = gj_field_length(loader, "labels", GJ_ARRAY_INT64);
    s->labels = gj_longs_field(loader, "labels", groups->count, -1, INT64_MAX);
    groups->offsets = gj_offsets_field(loader, "groups", groups->count, s->items.count, 1);
    groups->factors = gj_optional_doubles(loader, "factors", s->items.count);
    s->table.kernel = gj_integer_field(loader, "affinity", 0, GIVEN);
    gj_expect(loader,
              !s->table.kernel || s->table.kernel >= COSINE || s->metric.kind == GJ_EUCLIDEAN,
              "affinity", "does not suit the metric");
    s->table.gamma = gj_number_field(loader, "gamma", 1);
    s->table.coef0 = gj_number_field(loader, "coef0", 0);
    s->table.degree = gj_number_field(loader, "degree", 1);
}

static double affinity_of(const search *s, const double *a, const double *b, int64_t cols)
{
    double sum = 0;
    for (int64_t j = 0; j < cols; j++)
        sum += s->table.kernel == CHI_SQUARE
                   ? (a[j] - b[j]) * (a[j] - b[j]) / fmax(a[j] + b[j], 1e-300)
                   : a[j] * b[j];
    if (s->table.kernel == CHI_SQUARE)
        return exp(-s->table.gamma * sum);
    sum = s->table.gamma * sum + s->table.coef0;
    return s->table.kernel == SIGMOID ? tanh(sum) : pow(sum, s->table.degree);
}

/* For rows [begin, end) of the queries. `pair` has room for two rows. */
static gj_status fill_table(gj_call *call, const search *s, gj_items queries, int64_t begin,
                            int64_t end, double *pair, gj_matrix table)
{
    void *cells = (void *)table.values;
    const int64_t cols = call->x.cols, width = table.cols, kernel = s->table.kernel;
    if (pair) {
        for (int64_t i = begin; i < end; i++) {
            gj_expand_row(&queries.x, i, 1, pair);
            for (int64_t j = 0; j < width; j++) {
                if (!s->table.columns)
                    gj_expand_row(&s->items.x, j, 1, pair + cols);
                gj_set_value(cells, table.type, (i - begin) * width + j,
                             s->table.columns ? pair[s->table.columns[j]]
                                              : affinity_of(s, pair, pair + cols, cols));
            }
        }
        return GJ_OK;
    }
    queries.count = end - begin;
    queries.x = queries.offsets ? gj_slice_rows(&queries.x, begin * cols, end * cols)
                                : gj_slice_rows(&queries.x, begin, end);
    GJ_TRY(gj_pairwise(call->ctx, &s->metric, &queries, &s->items, table.type, cells));
    for (int64_t i = 0; kernel == COSINE && i < queries.count * width; i++)
        gj_set_value(cells, table.type, i, 1 - gj_value(cells, table.type, i));
    return GJ_OK;
}

/* Gives room for two rows if the table is not one of a metric's distances, and otherwise null. */
static gj_status begin_table(gj_call *call, const search *s, gj_items *queries, double **pair)
{
    const int64_t kernel = s->table.kernel;
    GJ_TRY(queries_of(call, s, queries));
    *pair = NULL;
    if (s->metric.kind != GJ_GOWER && s->metric.kind != GJ_DTW)
        GJ_TRY(gj_check_values(call->ctx, &call->x, "X", NULL));
    if (!s->table.columns && (!kernel || kernel >= COSINE))
        return GJ_OK;
    GJ_REQUIRE(call->ctx, kernel || !call->x.indptr, "these precomputed distances must be dense");
    if (!kernel || kernel == CHI_SQUARE)
        GJ_TRY(gj_check_not_negative(call->ctx, &call->x));
    GJ_SCRATCH(call, *pair, 2 * call->x.cols);
    return GJ_OK;
}

static gj_status run_table(gj_call *call, const void *state)
{
    const search *s = state;
    gj_items queries;
    gj_matrix table;
    double *pair;
    GJ_TRY(begin_table(call, s, &queries, &pair));
    GJ_TRY(gj_new_rows(call, s->items.count, call->x.type, &table));
    GJ_TRY(fill_table(call, s, queries, 0, queries.count, pair, table));
    call->x = table;
    return GJ_OK;
}

static gj_status run_groups(gj_call *call, const void *state)
{
    const search *s = state;
    gj_items queries;
    double *pair, *cells;
    GJ_TRY(begin_table(call, s, &queries, &pair));
    const int64_t width = s->items.count, step = gj_clamp(TABLE_CELLS / width, 1, queries.count);
    GJ_SCRATCH(call, cells, step * width);
    for (int64_t begin = 0; begin < queries.count; begin += step) {
        const int64_t end = GJ_MIN(begin + step, queries.count);
        const gj_matrix table = gj_dense(cells, GJ_FLOAT64, end - begin, width);
        GJ_TRY(fill_table(call, s, queries, begin, end, pair, table));
        GJ_TRY(gj_nearest_group(call->ctx, &s->table.groups, &table, call->labels + begin));
    }
    for (int64_t i = 0; i < queries.count; i++)
        call->labels[i] = s->labels[call->labels[i]];
    return GJ_OK;
}

#define SEARCH(name, output, load, run) {name, output, sizeof(search), load, run, destroy_search}

const gj_operation gj_search_operations[] = {
    SEARCH("nearest", GJ_GIVES_NEIGHBORS, load_search, run_neighbors),
    SEARCH("nearest", GJ_GIVES_LABELS, load_search, run_neighbors),
    SEARCH("radius", GJ_GIVES_LABELS, load_radius, run_radius),
    SEARCH("links", GJ_GIVES_LABELS, load_links, run_links),
    SEARCH("hdbscan", GJ_GIVES_LABELS, load_hdbscan, run_hdbscan),
    SEARCH("lof", GJ_GIVES_SCORES, load_lof, run_lof),
    SEARCH("kernel_density", GJ_GIVES_SCORES, load_density, run_density),
    SEARCH("table", GJ_GIVES_ROWS, load_table, run_table),
    SEARCH("table", GJ_GIVES_LABELS, load_groups, run_groups),
    {0},
};
