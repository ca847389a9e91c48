/* From the items that affinity propagation's messages favour to clusters. */
#ifndef GJ_AFFINITY_EXEMPLARS_H
#define GJ_AFFINITY_EXEMPLARS_H

#include <gunjip/affinity.h>

#include "base/matrix.h"

/* With `repairs`, first mends the gross faults that ties leave. Then each cluster takes its most
 * central member as exemplar. `chosen` flags at least one item, and is overwritten. */
gj_status gj_settle_exemplars(gj_context *ctx, const gj_matrix *similarities,
                              const double *preferences, bool *chosen, bool repairs,
                              gj_affinity_result *result);

#endif
