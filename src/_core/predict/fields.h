/* Reading an operation's arrays out of a container, and checking them.
 *
 * The first failure sticks in `status`. After it, readers give null or their least value, so a
 * loader reads on and need test the status only before it uses what it read. */
#ifndef GJ_PREDICT_FIELDS_H
#define GJ_PREDICT_FIELDS_H

#include "model/container.h"

typedef struct {
    gj_context *ctx;
    const gj_container *file;
    gj_keeper *memory; /* the model's */
    const char *folder;
    int64_t cols;  /* of the rows that the operation takes */
    int64_t width; /* of those that it gives, which its loader sets */
    bool series;   /* likewise: whether it takes rows of any length */
    gj_status status;
} gj_loader;

enum {
    GJ_ANY_COUNT = -1
};

static inline bool gj_loaded(const gj_loader *loader)
{
    return loader->status == GJ_OK;
}

/* Fails in the name of a field, unless `sound`. */
void gj_expect(gj_loader *loader, bool sound, const char *name, const char *fault);

bool gj_has_field(const gj_loader *loader, const char *name);

/* Of any shape. `*count` is the number of values wanted, or GJ_ANY_COUNT, and then the number
 * found. */
const void *gj_values_field(gj_loader *loader, const char *name, gj_array_type type,
                            int64_t *count);

/* None may be NaN, nor unless `unbounded` infinite. */
const double *gj_doubles_field(gj_loader *loader, const char *name, int64_t count, bool unbounded);

/* Each from `low` to `high`. */
const int64_t *gj_longs_field(gj_loader *loader, const char *name, int64_t count, int64_t low,
                              int64_t high);

/* How many values a field of the type has, which must be one or more. */
int64_t gj_field_length(gj_loader *loader, const char *name, gj_array_type type);

/* `count` + 1 values that rise from 0 to `total` by `least_step` or more. */
const int64_t *gj_offsets_field(gj_loader *loader, const char *name, int64_t count, int64_t total,
                                int64_t least_step);

/* Null if the field is absent. */
const double *gj_optional_doubles(gj_loader *loader, const char *name, int64_t count);

/* Finite, and `otherwise` if absent. */
double gj_number_field(gj_loader *loader, const char *name, double otherwise);

/* `low` if absent. */
int64_t gj_integer_field(gj_loader *loader, const char *name, int64_t low, int64_t high);

/* Bytes that end in zero; empty if absent. */
const char *gj_text_field(gj_loader *loader, const char *name);

/* A table of floats, or the folder of a sparse one. Its shape is checked, and not its values. */
gj_matrix gj_matrix_field(gj_loader *loader, const char *name, int64_t cols);

/* The same, dense and finite. */
gj_matrix gj_dense_field(gj_loader *loader, const char *name, int64_t cols);

/* Zeroed memory that lasts as long as the model, or null. */
void *gj_model_memory(gj_loader *loader, int64_t count, size_t size);

#endif
