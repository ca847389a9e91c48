/* The vector loops of the one-class support vector machine. */
#ifndef GJ_OUTLIER_SVM_KERNELS_H
#define GJ_OUTLIER_SVM_KERNELS_H

#include <gunjip/outlier.h>

#include "simd/dispatch.h"

/* The dual, restricted to a working set. Arrays are padded to `stride` with variables whose bound
 * is zero. */
typedef struct {
    int64_t stride;
    const double *table; /* the kernel, a row for each variable */
    const double *diagonal, *bounds;
    double *alphas, *gradients;
} gj_subproblem;

typedef struct {
    /* Turns padded rows of squared distances or dot products into kernel values, in place, and adds
     * to sums[i] the product of row i with `coefficients`. */
    void (*finish)(const gj_svm_kernel *kernel, double *values, int64_t rows, int64_t stride,
                   const double *coefficients, double *sums);

    /* Optimises pairs (Fan, Chen and Lin, 2005) until none violates the KKT conditions by `gap`,
     * and returns how many. */
    int64_t (*optimize)(const gj_subproblem *problem, double gap, int64_t most_pairs);
} gj_svm_kernels;
GJ_DISPATCH(gj_svm_kernels)

#endif
