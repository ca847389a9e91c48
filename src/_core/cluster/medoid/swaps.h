/* The search for medoids among the members of a source. */
#ifndef GJ_MEDOID_SWAPS_H
#define GJ_MEDOID_SWAPS_H

#include <gunjip/medoids.h>

#include "base/random.h"
#include "cluster/medoid/source.h"

/* Starts as options->init says, and swaps. `medoids` are members, and `weights` is not null. */
gj_status gj_search_medoids(const gj_source *source, const double *weights,
                            const gj_medoids_options *options, gj_rng *rng, int32_t *medoids,
                            gj_medoids_summary *summary);

#endif
