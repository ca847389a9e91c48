/* Keeping every row labelled with its nearest centre while the centres move.
 *
 * Each row has a bound above the distance to its own centre, and for each group of centres a bound
 * below the distance to the others in it. It meets a group only when those cross. With one group
 * this is Hamerly's method (2010); with more, simplified Yinyang (Ding et al., 2015; Newling and
 * Fleuret, 2016). */
#ifndef GJ_CENTROID_ASSIGN_H
#define GJ_CENTROID_ASSIGN_H

#include "cluster/centroid/sums.h"
#include "distance/nearest.h"
#include "distance/sketch.h"

typedef struct {
    const gj_dataset *data;
    const gj_centroid_kernels *kernels;
    gj_frame frame;
    gj_centers centers;
    int32_t *labels;
    gj_moves moves; /* of the last gj_assign(), unless that was the first since a reset */
    bool fresh;

    int64_t groups, group_size;
    int32_t *order, *group_of, *all_rows;
    float *upper, *lower;
    gj_drift *drifts; /* since the last gj_assign(), as are the groups' moves */
    float *group_moves;
    gj_sketch *sketch; /* may be null */
    gj_block row_sketches, center_sketches;
    gj_panels sketch_panels;
    gj_plan plan;
    struct gj_assign_worker *workers;
} gj_assigner;

/* `data` is surveyed. Borrows `centers`, whose coordinates will never exceed `largest`. */
gj_status gj_assigner_init(gj_context *ctx, gj_assigner *assigner, const gj_dataset *data,
                           double *centers, int64_t count, double largest);

/* Forgets all labels and bounds, and takes up the present centres. */
gj_status gj_assigner_reset(gj_context *ctx, gj_assigner *assigner);

/* To be called after the centres flagged in `changed` have moved, by these squared distances. */
gj_status gj_assigner_moved(gj_context *ctx, gj_assigner *assigner, const bool *changed,
                            const double *squared_moves);

/* Gives one row a label that need not be its nearest. */
void gj_assigner_relabel(gj_assigner *assigner, int64_t row, int32_t label);

gj_status gj_assign(gj_context *ctx, gj_assigner *assigner);

#endif
