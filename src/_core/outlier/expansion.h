/* Sums of a kernel between rows and a group of weighted vectors: scores, and gradients. */
#ifndef GJ_OUTLIER_EXPANSION_H
#define GJ_OUTLIER_EXPANSION_H

#include "linalg/product.h"
#include "outlier/svm_kernels.h"

enum {
    GJ_GROUP = 256
};

typedef struct {
    gj_context *ctx;
    gj_svm_kernel kernel;
    const gj_matrix *x; /* the rows, which have been checked */
    int64_t capacity, count, stride;
    /* The group. Its values are transposed. */
    double *values, *lengths, *coefficients;
    double *origin;   /* that the group and the rows are taken from */
    bool by_products; /* for distances, as opposed to differences */
    int workers;
    double *scratch;
} gj_expansion;

gj_status gj_check_svm_kernel(gj_context *ctx, const gj_svm_kernel *kernel, const gj_matrix *x);

/* For groups from among `n_vectors`, of which a group then holds up to `capacity`. */
gj_status gj_expansion_init(gj_context *ctx, gj_expansion *expansion, const gj_svm_kernel *kernel,
                            const gj_matrix *x, int64_t n_vectors);

/* The rows of an expansion against listed vectors. Null lists count from zero. */
typedef struct {
    const int64_t *rows;
    int64_t n_rows;
    const gj_matrix *source; /* not read if the kernel is precomputed */
    const int64_t *vectors;
    const double *coefficients; /* by place in the list */
    int64_t n_vectors;
    double *sums; /* null, or gains each row's sum, by the row's number */
    double *
        *columns;  /* null, or for each vector null or where its values go, by the row's number */
    double *table; /* null, or gets all values, by places in the lists */
    int64_t table_stride;
} gj_kernel_pass;

gj_status gj_expand(gj_expansion *expansion, const gj_kernel_pass *pass);

#endif
