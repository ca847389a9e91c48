#include "predict/fields.h"

#include <stdio.h>

#include "base/matrix.h"

void gj_expect(gj_loader *loader, bool sound, const char *name, const char *fault)
{
    if (!sound && gj_loaded(loader))
        loader->status = gj_fail(loader->ctx, GJ_INVALID, "the model is malformed: %s/%s %s",
                                 loader->folder, name, fault);
}

static bool find(const gj_loader *loader, const char *name, gj_array *array)
{
    char path[96];
    snprintf(path, sizeof path, "%s/%s", loader->folder, name);
    return gj_container_find(loader->file, path, array);
}

bool gj_has_field(const gj_loader *loader, const char *name)
{
    gj_array array;
    return find(loader, name, &array);
}

const void *gj_values_field(gj_loader *loader, const char *name, gj_array_type type, int64_t *count)
{
    gj_array array = {0};
    gj_expect(loader, find(loader, name, &array), name, "is missing");
    gj_expect(loader, array.type == type, name, "is of the wrong type");
    gj_expect(loader, *count == GJ_ANY_COUNT || *count == gj_array_count(&array), name,
              "is of the wrong size");
    *count = gj_loaded(loader) ? gj_array_count(&array) : 0;
    return gj_loaded(loader) ? array.values : NULL;
}

const double *gj_doubles_field(gj_loader *loader, const char *name, int64_t count, bool unbounded)
{
    const double *values = gj_values_field(loader, name, GJ_ARRAY_FLOAT64, &count);
    for (int64_t i = 0; i < count; i++)
        gj_expect(loader, unbounded ? !isnan(values[i]) : isfinite(values[i]), name,
                  "is not finite");
    return gj_loaded(loader) ? values : NULL;
}

const int64_t *gj_longs_field(gj_loader *loader, const char *name, int64_t count, int64_t low,
                              int64_t high)
{
    const int64_t *values = gj_values_field(loader, name, GJ_ARRAY_INT64, &count);
    for (int64_t i = 0; i < count; i++)
        gj_expect(loader, values[i] >= low && values[i] <= high, name, "is out of range");
    return gj_loaded(loader) ? values : NULL;
}

int64_t gj_field_length(gj_loader *loader, const char *name, gj_array_type type)
{
    int64_t count = GJ_ANY_COUNT;
    gj_values_field(loader, name, type, &count);
    gj_expect(loader, count > 0 && count <= INT32_MAX, name, "is empty or too long");
    return gj_loaded(loader) ? count : 1;
}

const int64_t *gj_offsets_field(gj_loader *loader, const char *name, int64_t count, int64_t total,
                                int64_t least_step)
{
    const int64_t *offsets = gj_longs_field(loader, name, count + 1, 0, total);
    for (int64_t i = 0; offsets && i < count; i++)
        gj_expect(loader, offsets[i + 1] - offsets[i] >= least_step, name, "does not rise");
    gj_expect(loader, offsets && offsets[0] == 0 && offsets[count] == total, name,
              "does not span its values");
    return gj_loaded(loader) ? offsets : NULL;
}

const double *gj_optional_doubles(gj_loader *loader, const char *name, int64_t count)
{
    return gj_has_field(loader, name) ? gj_doubles_field(loader, name, count, false) : NULL;
}

double gj_number_field(gj_loader *loader, const char *name, double otherwise)
{
    const double *value = gj_optional_doubles(loader, name, 1);
    return value ? *value : otherwise;
}

int64_t gj_integer_field(gj_loader *loader, const char *name, int64_t low, int64_t high)
{
    const int64_t *value =
        gj_has_field(loader, name) ? gj_longs_field(loader, name, 1, low, high) : NULL;
    return value ? *value : low;
}

const char *gj_text_field(gj_loader *loader, const char *name)
{
    if (!gj_has_field(loader, name))
        return "";
    int64_t count = GJ_ANY_COUNT;
    const char *text = gj_values_field(loader, name, GJ_ARRAY_BYTES, &count);
    gj_expect(loader, count > 0 && !text[count - 1], name, "does not end");
    for (int64_t i = 0; i + 1 < count; i++)
        gj_expect(loader, text[i] >= ' ' && text[i] <= '~', name, "is not plain text");
    return gj_loaded(loader) ? text : "";
}

static gj_matrix floats_of(gj_loader *loader, const char *name, int dimensions)
{
    gj_array array = {0};
    gj_expect(loader, find(loader, name, &array), name, "is missing");
    gj_expect(loader,
              (array.type == GJ_ARRAY_FLOAT32 || array.type == GJ_ARRAY_FLOAT64) &&
                  array.dimensions == dimensions,
              name, "is not a table of floats");
    return gj_dense(array.values, array.type == GJ_ARRAY_FLOAT32 ? GJ_FLOAT32 : GJ_FLOAT64,
                    array.shape[0], array.shape[1]);
}

static gj_matrix sparse_field(gj_loader *loader, const char *name, int64_t cols)
{
    char values[48], indices[48], indptr[48];
    snprintf(values, sizeof values, "%s/values", name);
    snprintf(indices, sizeof indices, "%s/indices", name);
    snprintf(indptr, sizeof indptr, "%s/indptr", name);
    gj_matrix x = floats_of(loader, values, 1);
    int64_t stored = gj_loaded(loader) ? x.rows : 0;
    x.indices = gj_values_field(loader, indices, GJ_ARRAY_INT32, &stored);
    x.rows = gj_field_length(loader, indptr, GJ_ARRAY_INT64) - 1;
    x.indptr = gj_offsets_field(loader, indptr, x.rows, stored, 0);
    x.cols = x.stride = cols;
    return x;
}

static gj_matrix checked(gj_loader *loader, const char *name, gj_matrix x, int64_t cols)
{
    gj_expect(loader,
              gj_loaded(loader) && (cols == GJ_ANY_COUNT || x.cols == cols) &&
                  x.rows <= INT32_MAX && gj_check_shape(loader->ctx, &x) == GJ_OK,
              name, "is of the wrong shape");
    return gj_loaded(loader) ? x : gj_dense(NULL, GJ_FLOAT64, 1, 1);
}

gj_matrix gj_matrix_field(gj_loader *loader, const char *name, int64_t cols)
{
    const bool dense = gj_has_field(loader, name);
    return checked(loader, name,
                   dense ? floats_of(loader, name, 2) : sparse_field(loader, name, cols), cols);
}

gj_matrix gj_dense_field(gj_loader *loader, const char *name, int64_t cols)
{
    const gj_matrix x = checked(loader, name, floats_of(loader, name, 2), cols);
    for (int64_t i = 0; gj_loaded(loader) && i < x.rows * x.cols; i++)
        gj_expect(loader, isfinite(gj_value(x.values, x.type, i)), name, "is not finite");
    return x;
}

void *gj_model_memory(gj_loader *loader, int64_t count, size_t size)
{
    if (!gj_loaded(loader))
        return NULL;
    void *block = gj_hold(loader->ctx, loader->memory, count, size);
    loader->status = block ? GJ_OK : GJ_NO_MEMORY;
    return block ? memset(block, 0, (size_t)count * size) : NULL;
}
