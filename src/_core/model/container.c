/* Both architectures that the core runs on are little-endian, so records are copied as they are. */
#include "model/container.h"

#include <stddef.h>

enum {
    LONGEST_NAME = 255
};
static const char MAGIC[8] = {'\x89', 'G', 'U', 'N', 'J', 'I', 'P', '\n'};
static const int64_t MOST_VALUES = INT64_C(1) << 48;

typedef struct {
    char magic[8];
    uint32_t version, checksum;
    uint64_t size, count;
} header;

typedef struct {
    uint64_t name, values;
    uint32_t type, dimensions;
    int64_t shape[4];
} entry;

_Static_assert(sizeof(header) == GJ_HEADER_BYTES && sizeof(entry) == 56, "the records are packed");

/* The CRC-32 of zlib, eight bytes at a time, over all that follows the checksum. */
static uint32_t checksum_of(const char *bytes, size_t size)
{
    uint32_t table[8][256], crc = UINT32_MAX;
    for (uint32_t byte = 0; byte < 256; byte++) {
        table[0][byte] = byte;
        for (int bit = 0; bit < 8; bit++)
            table[0][byte] = table[0][byte] >> 1 ^ (table[0][byte] & 1) * 0xedb88320u;
    }
    for (int slice = 1; slice < 8; slice++)
        for (int byte = 0; byte < 256; byte++)
            table[slice][byte] =
                table[slice - 1][byte] >> 8 ^ table[0][table[slice - 1][byte] & 255];
    size_t at = offsetof(header, size);
    for (; at + 8 <= size; at += 8) {
        uint64_t word;
        memcpy(&word, bytes + at, 8);
        word ^= crc;
        crc = 0;
        for (int slice = 0; slice < 8; slice++)
            crc ^= table[7 - slice][word >> 8 * slice & 255];
    }
    for (; at < size; at++)
        crc = crc >> 8 ^ table[0][(crc ^ (uint8_t)bytes[at]) & 255];
    return ~crc;
}

static size_t value_size(gj_array_type type)
{
    return type == GJ_ARRAY_BYTES ? 1 : type == GJ_ARRAY_FLOAT32 || type == GJ_ARRAY_INT32 ? 4 : 8;
}

int64_t gj_array_count(const gj_array *array)
{
    if ((unsigned)array->type > GJ_ARRAY_INT64 || (unsigned)array->dimensions > 4)
        return -1;
    int64_t count = 1, room = MOST_VALUES;
    for (int axis = 0; axis < array->dimensions; axis++) {
        if (array->shape[axis] < 0 || array->shape[axis] > room)
            return -1;
        count *= array->shape[axis];
        room /= GJ_MAX(array->shape[axis], 1);
    }
    return count;
}

static size_t bytes_of(const gj_array *array)
{
    return (size_t)gj_array_count(array) * value_size(array->type);
}

gj_status gj_check_header(gj_context *ctx, const void *bytes, uint64_t size)
{
    header head;
    GJ_REQUIRE(ctx, size && !memcmp(bytes, MAGIC, (size_t)GJ_MIN(size, sizeof MAGIC)),
               size ? "this is not a gunjip model file" : "the model file is empty");
    GJ_REQUIRE(ctx, size >= sizeof head, "the model file is truncated within its header");
    memcpy(&head, bytes, sizeof head);
    GJ_REQUIRE(ctx, head.version != 0, "the model file is damaged: its format is 0");
    GJ_REQUIRE(ctx, head.version <= GJ_MODEL_FORMAT,
               "the model file is in format %" PRIu32 ", from a newer gunjip; this one reads up to "
               "format %d, so upgrade it",
               head.version, GJ_MODEL_FORMAT);
    GJ_REQUIRE(ctx, head.size == size,
               "the model file is %s: it has %" PRIu64 " bytes, and its header says %" PRIu64,
               size < head.size ? "truncated" : "damaged", size, head.size);
    GJ_REQUIRE(ctx, head.count <= (size - sizeof head) / sizeof(entry),
               "the model file is damaged: it cannot hold %" PRIu64 " arrays", head.count);
    return GJ_OK;
}

static entry entry_at(const gj_container *container, int64_t index)
{
    entry found;
    memcpy(&found, container->bytes + sizeof(header) + (size_t)index * sizeof found, sizeof found);
    return found;
}

gj_array gj_container_at(const gj_container *container, int64_t index)
{
    const entry e = entry_at(container, index);
    return (gj_array){container->bytes + e.name,
                      (gj_array_type)e.type,
                      (int)e.dimensions,
                      {e.shape[0], e.shape[1], e.shape[2], e.shape[3]},
                      container->bytes + e.values};
}

static bool is_sound(const gj_container *container, int64_t index)
{
    const entry e = entry_at(container, index);
    const size_t size = container->size;
    if (e.name >= size || e.values > size || e.values % 8 || e.type > GJ_ARRAY_INT64 ||
        e.dimensions > 4 ||
        !memchr(container->bytes + e.name, 0, GJ_MIN(size - e.name, LONGEST_NAME + 1)))
        return false;
    const gj_array array = gj_container_at(container, index);
    return gj_array_count(&array) >= 0 && bytes_of(&array) <= size - e.values &&
           (!index || strcmp(gj_container_at(container, index - 1).name, array.name) < 0);
}

gj_status gj_container_open(gj_context *ctx, const void *bytes, size_t size, gj_container *out)
{
    GJ_TRY(gj_check_header(ctx, bytes, size));
    header head;
    memcpy(&head, bytes, sizeof head);
    GJ_REQUIRE(ctx, head.checksum == checksum_of(bytes, size),
               "the model file is damaged: its checksum does not match");
    *out = (gj_container){bytes, size, (int64_t)head.count};
    for (int64_t i = 0; i < out->count; i++)
        GJ_REQUIRE(ctx, is_sound(out, i),
                   "the model file is damaged: array %" PRId64 " is out of place or out of order",
                   i);
    return GJ_OK;
}

bool gj_container_find(const gj_container *container, const char *name, gj_array *array)
{
    for (int64_t low = 0, high = container->count; low < high;) {
        const int64_t middle = low + (high - low) / 2;
        const gj_array found = gj_container_at(container, middle);
        const int order = strcmp(name, found.name);
        if (!order) {
            *array = found;
            return true;
        }
        *(order < 0 ? &high : &low) = middle + (order > 0);
    }
    return false;
}

void gj_container_seal(char *bytes, size_t size)
{
    const uint32_t checksum = checksum_of(bytes, size);
    memcpy(bytes + offsetof(header, checksum), &checksum, sizeof checksum);
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const gj_array *)a)->name, ((const gj_array *)b)->name);
}

/* Gives the size of the file. Small arrays are never shared, so that it does not depend on where
 * they happen to lie. */
static uint64_t place_entries(const gj_array *arrays, int64_t count, entry *entries)
{
    uint64_t end = sizeof(header) + (uint64_t)count * sizeof(entry);
    for (int64_t i = 0; i < count; i++) {
        entries[i] = (entry){end, 0, arrays[i].type, (uint32_t)arrays[i].dimensions, {0}};
        GJ_COPY(entries[i].shape, arrays[i].shape, arrays[i].dimensions);
        end += strlen(arrays[i].name) + 1;
    }
    for (int64_t i = 0; i < count; i++) {
        const size_t bytes = bytes_of(&arrays[i]);
        for (int64_t other = 0; bytes > 256 && other < i; other++)
            if (arrays[other].values == arrays[i].values && bytes_of(&arrays[other]) == bytes)
                entries[i].values = entries[other].values;
        if (!entries[i].values) {
            entries[i].values = (uint64_t)gj_round_up((int64_t)end, bytes > 256 ? 64 : 8);
            end = entries[i].values + bytes;
        }
    }
    return end;
}

gj_status gj_container_pack(gj_context *ctx, const gj_array *given, int64_t count, char **bytes,
                            size_t *size)
{
    GJ_REQUIRE(ctx, given && count > 0, "a model needs arrays");
    for (int64_t i = 0; i < count; i++)
        GJ_REQUIRE(ctx,
                   given[i].name && strlen(given[i].name) <= LONGEST_NAME &&
                       gj_array_count(&given[i]) >= 0 && (given[i].values || !bytes_of(&given[i])),
                   "array %" PRId64 " has a name, a type, a shape or values out of range", i);
    gj_array *arrays = (gj_array *)given;
    entry *entries;
    GJ_CLONE(ctx, arrays, count);
    GJ_ALLOC(ctx, entries, count);
    qsort(arrays, (size_t)count, sizeof *arrays, by_name);
    for (int64_t i = 1; i < count; i++)
        GJ_REQUIRE(ctx, by_name(&arrays[i - 1], &arrays[i]), "two arrays are named %s",
                   arrays[i].name);
    header head = {.version = GJ_MODEL_FORMAT,
                   .size = place_entries(arrays, count, entries),
                   .count = (uint64_t)count};
    memcpy(head.magic, MAGIC, sizeof MAGIC);
    GJ_ALLOC_ZEROS(ctx, *bytes, (int64_t)head.size);
    memcpy(*bytes, &head, sizeof head);
    memcpy(*bytes + sizeof head, entries, (size_t)count * sizeof *entries);
    for (int64_t i = 0; i < count; i++) {
        memcpy(*bytes + entries[i].name, arrays[i].name, strlen(arrays[i].name));
        if (bytes_of(&arrays[i]))
            memcpy(*bytes + entries[i].values, arrays[i].values, bytes_of(&arrays[i]));
    }
    gj_container_seal(*bytes, *size = head.size);
    return GJ_OK;
}
