/* A loaded model: steps that turn rows into other rows, and then an operation for each method. */
#include <stdio.h>

#include "predict/operation.h"

enum {
    MOST_STEPS = 32
};

typedef enum {
    SCORE, /* first, since a threshold needs it */
    PREDICT,
    TRANSFORM,
    PROBABILITIES,
    NEIGHBORS,
    METHODS
} method;

static const struct {
    const char *folder;
    gj_output output;
} FOLDERS[METHODS] = {{"score", GJ_GIVES_SCORES},
                      {"predict", GJ_GIVES_LABELS},
                      {"transform", GJ_GIVES_ROWS},
                      {"probabilities", GJ_GIVES_ROWS},
                      {"neighbors", GJ_GIVES_NEIGHBORS}};

typedef struct {
    const gj_operation *operation;
    void *state;
} stage;

struct gj_model {
    gj_keeper memory;
    gj_container file;
    gj_model_info info;
    const char *limit; /* why a method that Python has is absent */
    bool takes_series; /* of any length, one to a row */
    int n_steps;
    stage steps[MOST_STEPS], methods[METHODS];
};

typedef struct {
    const stage *score;
    double offset;
    bool rounds; /* the offset, to the type of the scores */
} threshold;

static void load_threshold(gj_loader *loader, void *state)
{
    threshold *rule = state;
    const double *offset = gj_doubles_field(loader, "offset", 1, true);
    rule->offset = offset ? *offset : 0;
    rule->rounds = gj_integer_field(loader, "rounds", 0, 1);
}

static gj_status run_threshold(gj_call *call, const void *state)
{
    const threshold *rule = state;
    const int64_t rows = call->x.rows;
    GJ_SCRATCH(call, call->scores, rows);
    GJ_TRY(rule->score->operation->run(call, rule->score->state));
    const double offset = gj_as_given(rule->offset, rule->rounds && call->narrow);
    for (int64_t i = 0; i < rows; i++)
        call->labels[i] = gj_as_given(call->scores[i], call->narrow) < offset ? -1 : 1;
    return GJ_OK;
}

static const gj_operation THRESHOLD[] = {
    {"threshold", GJ_GIVES_LABELS, sizeof(threshold), load_threshold, run_threshold, NULL}, {0}};

static const gj_operation *operation_named(const char *name, gj_output output)
{
    const gj_operation *const lists[] = {THRESHOLD, gj_center_operations, gj_column_operations,
                                         gj_fitted_operations, gj_search_operations};
    for (size_t list = 0; list < sizeof lists / sizeof *lists; list++)
        for (const gj_operation *each = lists[list]; each->name; each++)
            if (each->output == output && !strcmp(each->name, name))
                return each;
    return NULL;
}

/* False if the folder holds no operation. */
static bool load_stage(gj_loader *loader, const char *folder, gj_output output, stage *out)
{
    loader->folder = folder;
    loader->width = 0;
    loader->series = false;
    if (!gj_loaded(loader) || !gj_has_field(loader, "op"))
        return false;
    const gj_operation *operation = operation_named(gj_text_field(loader, "op"), output);
    gj_expect(loader, operation, "op", "is unknown");
    if (operation && (out->state = gj_model_memory(loader, 1, operation->state_size)))
        (out->operation = operation)->load(loader, out->state);
    gj_expect(loader, output != GJ_GIVES_ROWS || (loader->width >= 1 && loader->width <= INT32_MAX),
              "op", "gives no columns or too many");
    return gj_loaded(loader);
}

static gj_status load_stages(gj_context *ctx, gj_model *model)
{
    gj_loader loader = {
        .ctx = ctx, .file = &model->file, .memory = &model->memory, .folder = "model"};
    gj_model_info *info = &model->info;
    info->kind = gj_text_field(&loader, "kind");
    gj_expect(&loader, *info->kind, "kind", "is missing");
    info->cols = loader.cols = gj_integer_field(&loader, "cols", 0, INT32_MAX);
    model->limit = gj_text_field(&loader, "limit");
    const int n_steps = (int)gj_integer_field(&loader, "steps", 0, MOST_STEPS);
    char folder[24];
    while (info->cols && model->n_steps < n_steps && gj_loaded(&loader)) {
        snprintf(folder, sizeof folder, "steps/%d", model->n_steps);
        const bool found =
            load_stage(&loader, folder, GJ_GIVES_ROWS, &model->steps[model->n_steps++]);
        gj_expect(&loader, found, "op", "is missing");
        loader.cols = loader.width;
    }
    int64_t widths[METHODS] = {0};
    model->takes_series = !n_steps;
    for (int m = 0; info->cols && m < METHODS; m++)
        if (load_stage(&loader, FOLDERS[m].folder, FOLDERS[m].output, &model->methods[m])) {
            widths[m] = loader.width;
            model->takes_series &= loader.series || model->methods[m].operation == THRESHOLD;
        }
    info->predicts = model->methods[PREDICT].operation;
    info->scores = model->methods[SCORE].operation;
    info->finds_neighbors = model->methods[NEIGHBORS].operation;
    info->transform_width = widths[TRANSFORM];
    info->probability_width = widths[PROBABILITIES];
    if (model->methods[PREDICT].operation == THRESHOLD) {
        ((threshold *)model->methods[PREDICT].state)->score = &model->methods[SCORE];
        loader.folder = "score";
        gj_expect(&loader, info->scores, "op", "is missing");
    }
    return loader.status;
}

static gj_status open_model(gj_context *ctx, const char *bytes, size_t size, gj_model **model)
{
    GJ_ALLOC_ZEROS(ctx, *model, 1);
    (*model)->info = (gj_model_info){.bytes = bytes, .size = size};
    return gj_container_open(ctx, bytes, size, &(*model)->file);
}

/* Ends a public call that has left a file's bytes in the context, unless `status` says it failed.
 */
static gj_status adopt(gj_context *ctx, gj_status status, const char *bytes, size_t size,
                       gj_model **out)
{
    gj_model *model = NULL;
    if (status != GJ_OK || (status = open_model(ctx, bytes, size, &model)) != GJ_OK)
        return gj_release(ctx, NULL, status);
    gj_keep(ctx, NULL, &model->memory);
    if ((status = load_stages(ctx, model)) == GJ_OK)
        *out = model;
    else
        gj_model_destroy(model);
    return gj_release(ctx, NULL, status);
}

static gj_status begin_making(gj_context *ctx, gj_model **model)
{
    GJ_TRY(gj_begin_call(ctx));
    GJ_REQUIRE(ctx, model, "the output pointer is null");
    *model = NULL;
    return GJ_OK;
}

gj_status gj_model_load(gj_context *ctx, const char *path, gj_model **model)
{
    GJ_TRY(begin_making(ctx, model));
    char *bytes = NULL;
    size_t size = 0;
    const gj_status status = gj_read_container(ctx, path, &bytes, &size);
    return adopt(ctx, status, bytes, size, model);
}

gj_status gj_model_load_memory(gj_context *ctx, const void *bytes, size_t size, gj_model **model)
{
    GJ_TRY(begin_making(ctx, model));
    GJ_REQUIRE(ctx, bytes || !size, "the bytes are null");
    GJ_TRY(gj_check_header(ctx, bytes, size));
    const char *copy = bytes;
    GJ_CLONE(ctx, copy, (int64_t)size);
    return adopt(ctx, GJ_OK, copy, size, model);
}

gj_status gj_model_create(gj_context *ctx, const gj_array *arrays, int64_t count, gj_model **model)
{
    GJ_TRY(begin_making(ctx, model));
    char *bytes = NULL;
    size_t size = 0;
    const gj_status status = gj_container_pack(ctx, arrays, count, &bytes, &size);
    return adopt(ctx, status, bytes, size, model);
}

static void destroy_stages(const stage *stages, int count)
{
    for (int i = 0; i < count; i++)
        if (stages[i].operation && stages[i].operation->destroy)
            stages[i].operation->destroy(stages[i].state);
}

void gj_model_destroy(gj_model *model)
{
    if (!model)
        return;
    destroy_stages(model->steps, model->n_steps);
    destroy_stages(model->methods, METHODS);
    gj_free_kept(model->memory);
}

const gj_model_info *gj_model_info_of(const gj_model *model)
{
    return model ? &model->info : NULL;
}

bool gj_model_array(const gj_model *model, const char *name, gj_array *array)
{
    return model && name && array && gj_container_find(&model->file, name, array);
}

static gj_status save(gj_context *ctx, const gj_model *model, const char *path)
{
    GJ_REQUIRE(ctx, model, "the model is null");
    return gj_write_atomically(ctx, path, model->info.bytes, model->info.size);
}

gj_status gj_model_save(gj_context *ctx, const gj_model *model, const char *path)
{
    return GJ_PUBLIC_CALL(ctx, save(ctx, model, path));
}

static gj_status run_stages(gj_call *call, const gj_model *model, method wanted, double *out)
{
    const int64_t rows = call->x.rows;
    for (int i = 0; i <= model->n_steps; i++) {
        const stage *next = i < model->n_steps ? &model->steps[i] : &model->methods[wanted];
        call->narrow = call->x.type == GJ_FLOAT32;
        GJ_TRY(next->operation->run(call, next->state));
    }
    if (FOLDERS[wanted].output == GJ_GIVES_ROWS)
        for (int64_t i = 0; i < rows; i++)
            gj_expand_row(&call->x, i, 1, out + i * call->x.cols);
    else
        for (int64_t i = 0; out && call->narrow && i < rows * call->k; i++)
            out[i] = gj_as_given(out[i], true);
    return GJ_OK;
}

static gj_status apply(gj_context *ctx, const gj_model *model, method wanted, const gj_matrix *x,
                       int64_t k, int64_t *labels, double *values)
{
    GJ_TRY(gj_begin_call(ctx));
    GJ_REQUIRE(ctx,
               model && (labels || (wanted != PREDICT && wanted != NEIGHBORS)) &&
                   (values || wanted == PREDICT),
               "the model or an output is null");
    GJ_REQUIRE(ctx, model->methods[wanted].operation, "this %.40s has no method %s in C%s%.200s",
               model->info.kind, FOLDERS[wanted].folder, *model->limit ? ": " : "", model->limit);
    GJ_TRY(gj_check_shape(ctx, x));
    GJ_REQUIRE(ctx, x->cols == model->info.cols || model->takes_series,
               "X has %" PRId64 " columns, but the model takes %" PRId64, x->cols,
               model->info.cols);
    double stack[GJ_CALL_STACK];
    gj_call call = {
        .ctx = ctx, .x = *x, .k = k, .labels = labels, .scores = values, .stack = stack};
    const gj_status status = run_stages(&call, model, wanted, values);
    gj_free_kept(call.held);
    return status;
}

gj_status gj_model_predict(gj_context *ctx, const gj_model *model, const gj_matrix *x,
                           int64_t *labels)
{
    return apply(ctx, model, PREDICT, x, 1, labels, NULL);
}

gj_status gj_model_score(gj_context *ctx, const gj_model *model, const gj_matrix *x, double *scores)
{
    return apply(ctx, model, SCORE, x, 1, NULL, scores);
}

gj_status gj_model_transform(gj_context *ctx, const gj_model *model, const gj_matrix *x,
                             double *values)
{
    return apply(ctx, model, TRANSFORM, x, 1, NULL, values);
}

gj_status gj_model_probabilities(gj_context *ctx, const gj_model *model, const gj_matrix *x,
                                 double *probabilities)
{
    return apply(ctx, model, PROBABILITIES, x, 1, NULL, probabilities);
}

gj_status gj_model_neighbors(gj_context *ctx, const gj_model *model, const gj_matrix *x, int64_t k,
                             int64_t *indices, double *distances)
{
    return apply(ctx, model, NEIGHBORS, x, k, indices, distances);
}
