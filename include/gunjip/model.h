/* Models in files: load one that Python saved and run it on new rows, or save one that C fitted.
 *
 * A model is immutable, so any number of threads may run it at once, each through a context of its
 * own. On one instruction set, its results have the bits of Python's for the same rows. Ties, and
 * the cost of a row, are those of the function that the model's kind is built on.
 * docs/model-format.md describes the file. */
#ifndef GUNJIP_MODEL_H
#define GUNJIP_MODEL_H

#include "kmeans.h"
#include "mixture.h"
#include "outlier.h"

#ifdef __cplusplus
extern "C" {
#endif

/** The newest format that this library reads, and the one that it writes. */
#define GJ_MODEL_FORMAT 1

/** Holds its memory from the allocator of the context that made it, and may outlive that context.
 */
typedef struct gj_model gj_model;

/** Reads and checks a file. One that cannot be read, or is truncated, altered, foreign or of a
 * newer format, gives GJ_INVALID. Memory is linear in the file's size, and so is time but for
 * building a neighbour index.
 *
 * @param path   As fopen() takes it.
 * @param model  Out, for gj_model_destroy(). */
GJ_API gj_status gj_model_load(gj_context *ctx, const char *path, gj_model **model);

/** The same from a file's bytes, which are copied. */
GJ_API gj_status gj_model_load_memory(gj_context *ctx, const void *bytes, size_t size,
                                      gj_model **model);

/** Accepts null. */
GJ_API void gj_model_destroy(gj_model *model);

/** Lasts as long as its model. */
typedef struct {
    const char *kind; /**< The Python class, such as "KMeans" or "Pipeline". */
    int64_t cols; /**< Of the rows that it takes. Under GJ_DTW, a row is a series of any length. */
    bool predicts, scores, finds_neighbors;
    int64_t transform_width, probability_width; /**< 0 where it has no such output. */
    const void *bytes;                          /**< The file. */
    size_t size;
} gj_model_info;

/** Null for null. */
GJ_API const gj_model_info *gj_model_info_of(const gj_model *model);

/* In the next five, `x` is borrowed, and is dense or, where the Python class takes that, sparse.
 * Outputs are row-major and the caller's. Where Python gives float32, they hold those values. A
 * model that lacks the method gives GJ_INVALID. */

/** Python's predict(): a cluster, -1 for noise, or for a detector 1 if normal and -1 if not.
 *
 * One dense row allocates nothing under Euclidean centres or a forest, behind any scalers, with up
 * to 256 columns. */
GJ_API gj_status gj_model_predict(gj_context *ctx, const gj_model *model, const gj_matrix *x,
                                  int64_t *labels);

/** Python's score_samples(): a log density, or a detector's score, higher for more normal rows. */
GJ_API gj_status gj_model_score(gj_context *ctx, const gj_model *model, const gj_matrix *x,
                                double *scores);

/** Python's transform(): `transform_width` values for each row. */
GJ_API gj_status gj_model_transform(gj_context *ctx, const gj_model *model, const gj_matrix *x,
                                    double *values);

/** Python's predict_proba(): `probability_width` values for each row. */
GJ_API gj_status gj_model_probabilities(gj_context *ctx, const gj_model *model, const gj_matrix *x,
                                        double *probabilities);

/** Python's kneighbors() or search(): `k` fitted rows for each row, nearest first. */
GJ_API gj_status gj_model_neighbors(gj_context *ctx, const gj_model *model, const gj_matrix *x,
                                    int64_t k, int64_t *indices, double *distances);

/** Writes a new file beside `path`, flushes it to the disk and renames it over `path`. So after any
 * failure, which gives GJ_INVALID and the system's reason, a file that was there is whole. */
GJ_API gj_status gj_model_save(gj_context *ctx, const gj_model *model, const char *path);

/* The next five make a model of what a fit gave, in time linear in its arrays, which are copied.
 * Python loads it as the estimator of the same name. */

GJ_API gj_status gj_model_of_kmeans(gj_context *ctx, const gj_kmeans_model *kmeans,
                                    gj_model **model);
GJ_API gj_status gj_model_of_mixture(gj_context *ctx, const gj_mixture *mixture, gj_model **model);
GJ_API gj_status gj_model_of_forest(gj_context *ctx, const gj_forest *forest, gj_model **model);

/** Keeps only the support vectors of the rows `x` that gj_svm_fit() was given. */
GJ_API gj_status gj_model_of_svm(gj_context *ctx, const gj_matrix *x, const double *coefficients,
                                 const gj_svm_summary *summary, gj_model **model);

/** An elliptic envelope that flags what lies beyond mcd->cutoff. */
GJ_API gj_status gj_model_of_mcd(gj_context *ctx, const gj_mcd *mcd, int64_t cols,
                                 gj_model **model);

typedef enum {
    GJ_ARRAY_BYTES,
    GJ_ARRAY_FLOAT32,
    GJ_ARRAY_FLOAT64,
    GJ_ARRAY_INT32,
    GJ_ARRAY_INT64
} gj_array_type;

/** Contiguous and row-major. With no dimensions it is one value. */
typedef struct {
    const char *name;
    gj_array_type type;
    int dimensions; /**< At most 4. */
    int64_t shape[4];
    const void *values;
} gj_array;

/** Makes a model of any other kind from the arrays that docs/model-format.md lists for it, which
 * are checked and copied. Python loads it as a gunjip.NativeModel. */
GJ_API gj_status gj_model_create(gj_context *ctx, const gj_array *arrays, int64_t count,
                                 gj_model **model);

/** Whether the model has an array of this name, such as "state/cluster_centers_" or
 * "predict/offset". If so, `array` points into the model. Takes logarithmic time. */
GJ_API bool gj_model_array(const gj_model *model, const char *name, gj_array *array);

#ifdef __cplusplus
}
#endif
#endif
