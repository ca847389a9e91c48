/* Rows filed in lists, and the exactly nearest rows of each query within some of the lists. */
#ifndef GJ_RETRIEVAL_LISTS_H
#define GJ_RETRIEVAL_LISTS_H

#include "base/sort.h"
#include "distance/space.h"

/* Each list starts a panel. */
typedef struct {
    gj_space space;
    gj_frame frame;
    gj_panels panels;
    int64_t count;
    int64_t *starts, *sizes;
    int32_t *rows; /* by slot */
} gj_lists;

/* Null labels put all rows in one list. */
gj_status gj_lists_init(gj_context *ctx, gj_lists *lists, const gj_metric *metric,
                        const gj_matrix *x, const int32_t *labels, int64_t count);

typedef struct {
    int32_t query, list;
} gj_probe;

/* Writes `k` rows from nearest[query * k] for each query that has a probe; if `ranked`, in order
 * and keyed by squared distance. A query's lists must differ, and together hold at least `k` rows.
 */
gj_status gj_lists_search(gj_context *ctx, const gj_lists *lists, const gj_points *queries,
                          const gj_probe *probes, int64_t n_probes, int64_t k, bool ranked,
                          gj_keyed *nearest);

#endif
