/* Choosing the rows that k-means starts from. */
#ifndef GJ_CENTROID_SEEDING_H
#define GJ_CENTROID_SEEDING_H

#include "base/random.h"
#include "distance/dataset.h"

/* Greedy k-means++ on a surveyed dataset; see gj_kmeans_plusplus(). */
gj_status gj_seed_plusplus(gj_context *ctx, const gj_dataset *data, int64_t k, int64_t trials,
                           gj_rng *rng, int64_t *rows);

#endif
