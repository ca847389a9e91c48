/* Distances among the members of a search, who are some or all of a space's items. They come from a
 * table or are measured as they are wanted. */
#ifndef GJ_MEDOID_SOURCE_H
#define GJ_MEDOID_SOURCE_H

#include "distance/batch.h"

/* One worker's members in lanes. */
typedef struct {
    _Alignas(64) double distances[GJ_BATCH_TARGETS * GJ_BATCH];
    gj_batch batch;
    int32_t members[GJ_BATCH];
    int count;
    bool consecutive;
} gj_lanes;

typedef struct {
    gj_context *ctx;
    const gj_space *space;
    const int32_t *items; /* of the members; null for all */
    int64_t count;
    gj_matrix table; /* has no values if there is none */
    bool table_of_members;
    double pair_ns;
    int workers;
    gj_lanes *lanes;
} gj_source;

/* `passes` says whether all pairs will be wanted several times, which may repay a table. */
gj_status gj_source_init(gj_context *ctx, gj_source *source, const gj_space *space,
                         const int32_t *items, int64_t count, bool passes);

/* A loop over members, each of which is measured against `lanes` others. */
gj_plan gj_source_plan(const gj_source *source, int64_t count, int64_t grain, int64_t lanes);

/* Costs little if the worker has these members already. */
gj_lanes *gj_source_load(const gj_source *source, int worker, const int32_t *members, int count);

/* Leaves in lanes->distances those of up to GJ_BATCH_TARGETS members, as gj_batch_measure() lays
 * them out. They are reduced unless they come from a table; see gj_source_finish(). */
void gj_source_measure(const gj_source *source, gj_lanes *lanes, const int32_t *members, int count);

static inline void gj_source_finish(const gj_source *source, double *distances, int64_t count)
{
    if (!source->table.values)
        gj_space_finish(source->space, distances, count);
}

/* A member's nearest two medoids, by their labels. With one medoid, `second` is infinite. */
typedef struct {
    double first, second;
    int32_t label, runner_up;
} gj_standing;

GJ_INLINE gj_standing gj_with_medoid(gj_standing s, int32_t label, double distance)
{
    if (GJ_UNLIKELY(distance < s.second))
        return distance < s.first ? (gj_standing){distance, s.first, label, s.label}
                                  : (gj_standing){s.first, distance, s.label, label};
    return s;
}

/* Writes the standings of the listed members, at their places in the list. A null list is all. */
gj_status gj_source_rank(const gj_source *source, const int32_t *medoids, int64_t k,
                         const int32_t *members, int64_t count, gj_standing *standings);

/* Every member's distance to one. */
gj_status gj_source_column(const gj_source *source, int32_t member, double *distances);

#endif
