/* From scores to the threshold that separates outliers. */
#ifndef GJ_OUTLIER_OFFSET_H
#define GJ_OUTLIER_OFFSET_H

#include <gunjip/outlier.h>

#include "base/context.h"

/* Interpolates between ranks. Both reorder the scores. */
double gj_quantile(double *scores, int64_t count, double share);
double gj_offset_of(double *scores, int64_t count, double contamination);

gj_status gj_check_contamination(gj_context *ctx, double contamination);

#endif
