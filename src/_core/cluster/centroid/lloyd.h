/* Lloyd's iterations (1982) over one dataset, from any number of starts. */
#ifndef GJ_CENTROID_LLOYD_H
#define GJ_CENTROID_LLOYD_H

#include "cluster/centroid/assign.h"

typedef struct {
    const gj_dataset *data; /* null, with no assigner, when the rows are held elsewhere */
    int64_t k, cols;
    bool directions;
    double *centers;
    gj_assigner assigner;
    gj_sums sums; /* agree with assigner.labels after every assignment */
    bool *jumped;
    double *squared_moves;
    double variance; /* negative until it is needed */
} gj_lloyd;

/* `data` is surveyed, and no start will have a coordinate above max(largest, data->largest). */
gj_status gj_lloyd_init(gj_context *ctx, gj_lloyd *lloyd, const gj_dataset *data, int64_t k,
                        double largest);

/* The part of it that needs no rows. */
gj_status gj_lloyd_init_centers(gj_context *ctx, gj_lloyd *lloyd, int64_t k, int64_t cols,
                                bool directions);

/* Starts afresh from whatever the caller has written to lloyd->centers. */
gj_status gj_lloyd_restart(gj_context *ctx, gj_lloyd *lloyd);

/* Moves to these centres, keeping the bounds that still hold. */
gj_status gj_lloyd_jump(gj_context *ctx, gj_lloyd *lloyd, const double *centers);

/* Labels every row with its nearest centre. */
gj_status gj_lloyd_assign(gj_context *ctx, gj_lloyd *lloyd);

typedef struct {
    int64_t max_iter;
    double tol;
    const char *stage; /* for progress reports; null for none */
} gj_lloyd_limits;

/* Iterates, and ends with labels that match the centres. */
gj_status gj_lloyd_run(gj_context *ctx, gj_lloyd *lloyd, gj_lloyd_limits limits, int64_t *n_iter);

/* The steps that read rows. Both bring the sums up to date. */
typedef struct {
    gj_status (*assign)(gj_context *ctx, gj_lloyd *lloyd);
    gj_status (*refill)(gj_context *ctx, gj_lloyd *lloyd, int64_t empty, int64_t *refilled);
} gj_lloyd_steps;

/* The loop of gj_lloyd_run(), from sums that match the centres. */
gj_status gj_lloyd_iterate(gj_context *ctx, gj_lloyd *lloyd, gj_lloyd_steps steps,
                           gj_lloyd_limits limits, int64_t *n_iter);

int64_t gj_lloyd_empty_clusters(const gj_lloyd *lloyd);

/* `distances` may be null. */
gj_status gj_lloyd_cost(gj_context *ctx, const gj_lloyd *lloyd, double *distances, double *cost);

#endif
