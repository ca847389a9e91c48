/* The lowest label within a radius. */
#ifndef GJ_NEIGHBORS_LABELS_H
#define GJ_NEIGHBORS_LABELS_H

#include "neighbors/search.h"

/* Writes a label, or -1, for each chosen query: by item, to all copies if the queries are sites. */
gj_status gj_find_lowest_labels(gj_context *ctx, gj_search *search, gj_site_labels known,
                                double limit, int64_t *labels);

#endif
