/* What the scores do with small tables of distances. */
#ifndef GJ_METRICS_KERNELS_H
#define GJ_METRICS_KERNELS_H

#include "distance/kernels.h"

/* Its rows may be read, and sums by column read and written, for a vector past their end. */
typedef struct {
    const void *values;
    gj_type type;
    int64_t rows, stride;
} gj_strip;

/* By lane: the least distance above zero so far, and the sum of (least / distance)^dimensions. */
typedef struct {
    double least[GJ_BATCH], sums[GJ_BATCH];
} gj_densities;

/* The items that a growing tree has yet to take, each with its lightest edge from the tree. A whole
 * packet past the last has infinite cores and reaches. */
typedef struct {
    int64_t count;
    int32_t *items;
    double *cores, *reaches, *sources;
} gj_frontier;

typedef struct {
    /* Adds columns [begin, end) of the strip to a sum for each row and to one for each column. */
    void (*add_up)(const gj_strip *strip, int64_t begin, int64_t end, double *by_row,
                   double *by_column);

    /* These two take the output of gj_batch_distances(). */
    void (*add_densities)(const double *distances, int count, double dimensions, gj_densities *out);
    /* Keeps each lane's least max(distance, target's core). `cores` are by item. */
    void (*lower_reaches)(const double *distances, const int32_t *targets, int count,
                          const double *cores, double *reaches);

    /* Offers the edges from a new item of the tree, and returns the place of the item to take next.
     * Both choices go to the lowest item in a tie. */
    int64_t (*relax)(const gj_frontier *frontier, const double *distances, double core,
                     double source);
} gj_score_kernels;
GJ_DISPATCH(gj_score_kernels)

#endif
