/* The model file: named arrays behind a header with a version and a checksum. */
#ifndef GJ_MODEL_CONTAINER_H
#define GJ_MODEL_CONTAINER_H

#include <gunjip/model.h>

#include "base/context.h"

enum {
    GJ_HEADER_BYTES = 32
};

/* A file that has been checked. Its bytes are aligned to 8. */
typedef struct {
    const char *bytes;
    size_t size;
    int64_t count;
} gj_container;

/* Refuses a file of `size` bytes by the first GJ_HEADER_BYTES, or all if there are fewer. */
gj_status gj_check_header(gj_context *ctx, const void *header, uint64_t size);

gj_status gj_container_open(gj_context *ctx, const void *bytes, size_t size, gj_container *out);

/* In the order of their names. */
gj_array gj_container_at(const gj_container *container, int64_t index);

bool gj_container_find(const gj_container *container, const char *name, gj_array *array);

/* The number of values, or -1 if the type or the shape is out of range. */
int64_t gj_array_count(const gj_array *array);

/* Lays the arrays out in memory from the context. Arrays that are the same memory are stored once.
 */
gj_status gj_container_pack(gj_context *ctx, const gj_array *arrays, int64_t count, char **bytes,
                            size_t *size);

/* Sets the checksum of a file that is otherwise complete. */
void gj_container_seal(char *bytes, size_t size);

/* Reads a whole file into memory from the context, once its header has passed. */
gj_status gj_read_container(gj_context *ctx, const char *path, char **bytes, size_t *size);

gj_status gj_write_atomically(gj_context *ctx, const char *path, const void *bytes, size_t size);

#endif
