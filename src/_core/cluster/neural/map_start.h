/* Where the units of a map start. */
#ifndef GJ_NEURAL_MAP_START_H
#define GJ_NEURAL_MAP_START_H

#include <gunjip/neural.h>

#include "distance/dataset.h"

gj_status gj_som_start(gj_context *ctx, const gj_dataset *data, const gj_som_options *options,
                       double *centers);

#endif
