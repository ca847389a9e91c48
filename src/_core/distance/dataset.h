/* Checked rows and weights, ready for a fit. */
#ifndef GJ_DISTANCE_DATASET_H
#define GJ_DISTANCE_DATASET_H

#include "distance/centers.h"

typedef struct {
    gj_points points;      /* has scales when the rows are taken as directions */
    const double *weights; /* null when all are equal; otherwise the largest is in [1, 2) */
    double weight_unit;    /* the caller's weight for a weight of 1 */
    double total_weight;
    /* From gj_dataset_survey(): */
    double largest; /* no coordinate is larger */
    double *pivot;  /* the heaviest row */
    double scatter; /* the weighted sum of squared distances to it */
} gj_dataset;

/* With `directions`, scales each row to unit length, or by zero if it is all zeros, and refuses bad
 * values. Otherwise it reads no values. */
gj_status gj_points_init(gj_context *ctx, gj_points *points, const gj_matrix *x, bool directions);

/* As gj_points_init(), and checks the weights. Rows of zeros have no direction, so no weight. */
gj_status gj_dataset_init(gj_context *ctx, gj_dataset *data, const gj_matrix *x,
                          const double *weights, bool directions);

/* One pass that refuses bad values, data whose squared distances vanish, and data of no weight. */
gj_status gj_dataset_survey(gj_context *ctx, gj_dataset *data);

/* A copy of some rows under new weights, which are borrowed. */
gj_status gj_dataset_subset(gj_context *ctx, const gj_dataset *data, const int64_t *rows,
                            const double *weights, int64_t count, gj_dataset *subset);

static inline double gj_weight_of(const gj_dataset *data, int64_t row)
{
    return data->weights ? data->weights[row] : 1;
}

static inline void gj_expand_point(const gj_points *points, int64_t row, double *out)
{
    gj_expand_row(&points->x, row, gj_scale_of(points, row), out);
}

#endif
