/* The concentration step of Fast-MCD: from an ellipse to its nearest rows, and back. */
#ifndef GJ_OUTLIER_ELLIPSE_H
#define GJ_OUTLIER_ELLIPSE_H

#include "base/sort.h"
#include "linalg/dense.h"
#include "outlier/projection.h"

typedef struct {
    double *mean, *covariance;
    double log_volume; /* the log determinant, with the ridge */
    bool settled;      /* a step no longer shrinks it */
} gj_ellipse;

gj_status gj_ellipse_init(gj_context *ctx, gj_ellipse *ellipse, int64_t cols);

/* Scratch for steps on rows that have been checked. A `shared` fitter belongs to the calling thread
 * and spreads its passes over the others; the rest run within the task of `worker`. */
typedef struct {
    gj_context *ctx;
    bool shared, zero_mean;
    int worker, workers;
    gj_matrix x;
    const double *ridge;   /* keeps singular covariances invertible */
    const double *weights; /* null for ones */
    gj_projector projector;
    int64_t groups;
    double *blocks, *partials, *ridged, *lower, *factor, *distances, *ranked, *origin;
    int64_t *chosen, n_chosen;
    double *shares; /* with weights: by row, how much of a chosen row's weight counts */
    gj_keyed *order;
} gj_fitter;

/* Completes a fitter of which the fields up to `weights` are set, but for `workers`. Afterwards `x`
 * may be replaced by fewer rows. */
gj_status gj_fitter_init(gj_fitter *fitter);

/* Sets the ellipse to the mean and covariance of the chosen rows. They are summed about
 * its present mean, which must lie among them. */
gj_status gj_fit_chosen(gj_fitter *fitter, gj_ellipse *ellipse);

/* Sets the ellipse's volume, and leaves its factor in the fitter. */
void gj_factor_ellipse(gj_fitter *fitter, gj_ellipse *ellipse);

/* The squared distances of all rows from the ellipse that was factored last. */
gj_status gj_measure_rows(gj_fitter *fitter, const gj_ellipse *ellipse);

/* Up to `steps` steps, each of which keeps `count` rows, or that much weight. Ends with the result
 * factored. */
gj_status gj_concentrate(gj_fitter *fitter, int64_t count, int steps, gj_ellipse *ellipse);

#endif
