/* The exactly nearest centre of each row, found with the float32 tile. Ties go to the lowest index.
 */
#ifndef GJ_DISTANCE_NEAREST_H
#define GJ_DISTANCE_NEAREST_H

#include "distance/centers.h"

/* One worker's scratch. */
typedef struct {
    gj_block block;
    gj_best_two found;
    float *limits;
} gj_searcher;

gj_status gj_searcher_init(gj_context *ctx, gj_searcher *searcher, const gj_centers *centers,
                           int64_t capacity);

typedef struct {
    int32_t center;
    double distance; /* squared, in the data's unit */
} gj_match;

/* The nearest of `match` and the centres in slots [begin, end), for one loaded row. Centres beyond
 * `reach`, in the frame's unit, are not considered. */
gj_match gj_settle_tie(const gj_centers *centers, gj_searcher *searcher, int32_t row, int64_t begin,
                       int64_t end, float reach, gj_match match);

/* For the listed rows, already loaded, leaves the nearest centre of slots [begin, end) in
 * found.slot, and in the rest of `found` the bounds that go with it. */
void gj_search_block(const gj_centers *centers, gj_searcher *searcher, const int32_t *rows,
                     int64_t count, int64_t begin, int64_t end);

/* Loads the listed rows and searches all the centres, also in a thin frame. False if a row is too
 * far for the frame. */
bool gj_search_all(const gj_centers *centers, gj_searcher *searcher, const int32_t *rows,
                   int64_t count);

/* Labels all points with the nearest of `count` dense centres, and refuses bad values among them.
 * Any output may be null; the others are as in gj_labelled_cost(). */
gj_status gj_nearest(gj_context *ctx, const gj_points *points, double *centers, int64_t count,
                     const double *weights, int32_t *labels, double *distances, double *cost);

#endif
