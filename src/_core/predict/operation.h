/* The operations that a loaded model is made of.
 *
 * They call the core's public functions, each of which frees all of the context's memory. So their
 * own scratch is held by the call. */
#ifndef GJ_PREDICT_OPERATION_H
#define GJ_PREDICT_OPERATION_H

#include "base/matrix.h"
#include "predict/fields.h"

enum {
    GJ_CALL_STACK = 1024
};

typedef struct {
    gj_context *ctx;
    gj_matrix
        x; /* an operation may replace it by another form; one that gives rows leaves them here */
    bool narrow; /* whether Python's result is float32; at first, whether `x` is */
    int64_t k;   /* neighbours */
    int64_t *labels;
    double *scores;
    gj_keeper held;
    double *stack; /* GJ_CALL_STACK doubles, which spare one row any allocation */
    int64_t stack_used;
} gj_call;

void *gj_call_memory(gj_call *call, int64_t count, size_t size);

#define GJ_SCRATCH(call, pointer, count)                                                           \
    do {                                                                                           \
        if (!((pointer) = gj_call_memory(call, count, sizeof *(pointer))))                         \
            return GJ_NO_MEMORY;                                                                   \
    } while (0)

/* Room for `width` values for each of the call's rows. */
gj_status gj_new_rows(gj_call *call, int64_t width, gj_type type, gj_matrix *rows);

/* Makes the call's rows sparse, or dense and contiguous. */
gj_status gj_set_layout(gj_call *call, bool sparse);

/* Copies labels to the call's, through `names` unless that is null. */
void gj_give_labels(const gj_call *call, const int32_t *found, const int64_t *names);

/* A score as Python gives it. Float32's largest number stands for finite ones beyond it. */
static inline double gj_as_given(double score, bool narrow)
{
    return !narrow || !isfinite(score) ? score : (float)GJ_MAX(GJ_MIN(score, FLT_MAX), -FLT_MAX);
}

typedef enum {
    GJ_GIVES_LABELS,
    GJ_GIVES_SCORES,
    GJ_GIVES_ROWS,
    GJ_GIVES_NEIGHBORS /* their numbers as labels, and their distances as scores */
} gj_output;

typedef struct {
    const char *name;
    gj_output output;
    size_t state_size;
    void (*load)(gj_loader *loader, void *state); /* which is zero at first */
    gj_status (*run)(gj_call *call, const void *state);
    void (*destroy)(void *state); /* may be null; also called after a load that failed */
} gj_operation;

/* Each list ends in an operation without a name. */
extern const gj_operation gj_center_operations[], gj_column_operations[], gj_fitted_operations[],
    gj_search_operations[];

#endif
