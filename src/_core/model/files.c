/* Containers on the disk. */
#ifndef _WIN32
#define _POSIX_C_SOURCE 200809L
#else
#define _CRT_SECURE_NO_WARNINGS
#endif
#include "model/container.h"

#include <errno.h>
#include <stdio.h>

#include "base/system.h"

#ifdef _WIN32
#include <io.h>
#include <windows.h>

#undef fseeko
#undef ftello
#define fseeko _fseeki64
#define ftello _ftelli64

static bool reach_disk(FILE *file, const char *path)
{
    (void)path;
    return !_commit(_fileno(file));
}

/* rename() will not replace a file here. */
static bool replace(const char *from, const char *to)
{
    errno = EACCES;
    return MoveFileExA(from, to, MOVEFILE_REPLACE_EXISTING);
}
#else
#include <sys/stat.h>
#include <unistd.h>

/* A model can hold the rows of its fit, so it stays as private as the file that it replaces. */
static bool reach_disk(FILE *file, const char *path)
{
    struct stat old;
    return (stat(path, &old) || !fchmod(fileno(file), old.st_mode & 0777)) && !fsync(fileno(file));
}

static bool replace(const char *from, const char *to)
{
    return !rename(from, to);
}
#endif

static gj_status failed_to(gj_context *ctx, const char *verb, const char *path)
{
    return gj_fail(ctx, GJ_INVALID, "cannot %s %.200s: %s", verb, path, strerror(errno));
}

static gj_status read_open(gj_context *ctx, FILE *file, const char *path, char **bytes,
                           size_t *size)
{
    char header[GJ_HEADER_BYTES] = {0};
    const size_t begun = fread(header, 1, sizeof header, file);
    const int64_t end = ferror(file) || fseeko(file, 0, SEEK_END) ? -1 : ftello(file);
    if (end < 0 || fseeko(file, 0, SEEK_SET))
        return failed_to(ctx, "read", path);
    GJ_TRY(gj_check_header(ctx, header, begun < sizeof header ? begun : (uint64_t)end));
    GJ_ALLOC(ctx, *bytes, end);
    *size = fread(*bytes, 1, (size_t)end, file);
    return ferror(file) ? failed_to(ctx, "read", path) : GJ_OK;
}

gj_status gj_read_container(gj_context *ctx, const char *path, char **bytes, size_t *size)
{
    GJ_REQUIRE(ctx, path, "the path is null");
    FILE *file = fopen(path, "rb");
    if (!file)
        return failed_to(ctx, "open", path);
    const gj_status status = read_open(ctx, file, path, bytes, size);
    fclose(file);
    return status;
}

gj_status gj_write_atomically(gj_context *ctx, const char *path, const void *bytes, size_t size)
{
    GJ_REQUIRE(ctx, path, "the path is null");
    const size_t room = strlen(path) + 48;
    char *draft;
    GJ_ALLOC(ctx, draft, (int64_t)room);
    snprintf(draft, room, "%s.%" PRIxPTR "-%" PRIx64 ".tmp", path, (uintptr_t)ctx,
             (uint64_t)(gj_seconds() * 1e9));
    FILE *file = fopen(draft, "wbx");
    if (!file)
        return failed_to(ctx, "write beside", path);
    const bool written = reach_disk(file, path) && fwrite(bytes, 1, size, file) == size &&
                         !fflush(file) && reach_disk(file, path);
    gj_status status = written ? GJ_OK : failed_to(ctx, "write", path);
    if ((fclose(file) || (written && !replace(draft, path))) && written)
        status = failed_to(ctx, "write", path);
    if (status != GJ_OK)
        remove(draft);
    return status;
}
