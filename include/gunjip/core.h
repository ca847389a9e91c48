/* Status codes, the context that every call takes, and the matrix that holds its input. */
#ifndef GUNJIP_CORE_H
#define GUNJIP_CORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(_WIN32) && defined(GJ_BUILDING_SHARED)
#define GJ_API __declspec(dllexport)
#elif defined(GJ_BUILDING_SHARED)
#define GJ_API __attribute__((visibility("default")))
#else
#define GJ_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/** After any status but GJ_OK, outputs are unspecified and gj_context_message() has the reason. */
typedef enum {
    GJ_OK = 0,
    GJ_INVALID,
    GJ_NO_MEMORY,
    GJ_CANCELLED
} gj_status;

/** Owns threads, scratch memory and the last error. One call at a time may use a context, and it
 * must not cross a fork once a call has used it. */
typedef struct gj_context gj_context;

/** Runs on the calling thread about 40 times a second. `stage` is a static string, empty for a call
 * that has no stages. Return false to end the call with GJ_CANCELLED. */
typedef bool (*gj_progress_fn)(void *user, const char *stage, int64_t done, int64_t total);

/** Called by one thread at a time. Blocks need no particular alignment. */
typedef struct {
    void *(*allocate)(void *user, size_t bytes);
    void (*release)(void *user, void *block);
    void *user;
} gj_allocator;

/** All zero is the default. */
typedef struct {
    int threads; /**< 0 for gj_available_threads(). Results do not depend on it. */
    gj_progress_fn progress;
    void *progress_user;
    bool report_every_step; /**< Call `progress` at each iteration, however short. */
    gj_allocator allocator; /**< malloc and free when `allocate` is null. */
} gj_context_options;

/** Starts no thread until a call has work for one. `options` may be null.
 *
 * The environment variable GUNJIP_SIMD ("baseline", "avx2" or "avx512") is read here and caps the
 * instruction set. Returns null when memory runs out. */
GJ_API gj_context *gj_context_create(const gj_context_options *options);

/** Joins the context's threads. Accepts null. */
GJ_API void gj_context_destroy(gj_context *ctx);

/** Why the last call failed; valid until the next call on `ctx`. */
GJ_API const char *gj_context_message(const gj_context *ctx);

/** The instruction set in use: "baseline" (SSE2 or NEON), "avx2" or "avx512". */
GJ_API const char *gj_context_simd(const gj_context *ctx);

/** The cores this process may use: the least of its affinity mask, its container's quota and
 * OMP_NUM_THREADS. */
GJ_API int gj_available_threads(void);

/** Fails with GJ_NO_MEMORY, in a message that names `purpose`, both sizes and `advice`, unless the
 * machine, any container and the process's limits leave that many bytes. Where memory is
 * overcommitted, an allocation would succeed and the process be killed later. */
GJ_API gj_status gj_require_memory(gj_context *ctx, double bytes, const char *purpose,
                                   const char *advice);

GJ_API const char *gj_version(void);

typedef enum {
    GJ_FLOAT32,
    GJ_FLOAT64
} gj_type;

/** Borrowed rows, never written to: dense, or compressed sparse rows when `indptr` is set.
 *
 * Calls that take one refuse NaN, infinity, and magnitudes above 1e19 (float32) or 1e140
 * (float64), with a message that ends in " at row R, column C". */
typedef struct {
    const void *values;
    gj_type type;
    int64_t rows;
    int64_t cols;           /**< Below 2^31. */
    int64_t stride;         /**< Dense: elements from one row to the next, at least `cols`. */
    const int64_t *indptr;  /**< Sparse: rows + 1 offsets into `values` and `indices`. */
    const int32_t *indices; /**< Sparse: columns, strictly increasing within a row. */
} gj_matrix;

/** A contiguous row-major matrix. */
GJ_API gj_matrix gj_dense(const void *values, gj_type type, int64_t rows, int64_t cols);

/** Checks the shape and every value of `x`, as other calls do for the rows that they read. */
GJ_API gj_status gj_matrix_check(gj_context *ctx, const gj_matrix *x);

/** Checks weights as a fit does: finite, not negative, and not all zero. Null stands for ones. */
GJ_API gj_status gj_weights_check(gj_context *ctx, const double *weights, int64_t count);

/** Refuses rows of this type whose `widest` difference is not zero, yet has no normal square, as a
 * fit does: under 1e-19 (float32) or 1e-140 (float64). */
GJ_API gj_status gj_spread_check(gj_context *ctx, gj_type type, double widest);

/** Writes the transpose of dense `x`, contiguous and of its type: the way in for data that is held
 * by columns. */
GJ_API gj_status gj_matrix_transpose(gj_context *ctx, const gj_matrix *x, void *out);

/** Rows that are fetched on demand, from a file or any storage that is not a gj_matrix. */
typedef struct {
    int64_t rows;
    /** Runs on the calling thread and points `out` at the requested rows, in that order. They must
     * stay valid until the next read. Return false to end the call with GJ_CANCELLED. */
    bool (*read)(void *user, const int64_t *rows, int64_t count, gj_matrix *out);
    void *user;
} gj_row_reader;

#ifdef __cplusplus
}
#endif
#endif
