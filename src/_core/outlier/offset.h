/* From scores to the threshold that separates outliers. */
#ifndef GJ_OUTLIER_OFFSET_H
#define GJ_OUTLIER_OFFSET_H

#include <gunjip/outlier.h>

#include "base/context.h"

/* Interpolates between ranks. Reorders the scores. */
double gj_quantile(double *scores, int64_t count, double share);

gj_status gj_check_contamination(gj_context *ctx, double contamination);

#endif
