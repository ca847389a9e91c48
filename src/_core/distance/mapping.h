/* The maps that turn a metric into a plainer one on other rows. */
#ifndef GJ_DISTANCE_MAPPING_H
#define GJ_DISTANCE_MAPPING_H

#include <gunjip/distance.h>

#include "base/context.h"

/* Gives new rows of doubles, or `x` itself if the metric needs no map. A linear map first subtracts
 * `*origin`, so that an offset costs no accuracy; if that is null, it is set. */
gj_status gj_map_rows(gj_context *ctx, const gj_metric *metric, const gj_matrix *x,
                      const double **origin, gj_matrix *mapped);

#endif
