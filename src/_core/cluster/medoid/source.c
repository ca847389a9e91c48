#include "cluster/medoid/source.h"

#include "cluster/medoid/kernels.h"
#include "distance/pairwise.h"

/* A table's page faults and reads cost about as much as three passes at this time for a pair. */
static const double DEAR_NS = 5, MOST_TABLE_BYTES = 2e9;

static gj_status make_table(gj_context *ctx, gj_source *source)
{
    const gj_space *space = source->space;
    const gj_type type = space->family == GJ_VECTORS ? space->points.x.type : GJ_FLOAT64;
    const double bytes = (double)source->count * (double)source->count * (double)gj_type_size(type);
    if (bytes > MOST_TABLE_BYTES || gj_require_memory(ctx, bytes, "A table", "") != GJ_OK)
        return GJ_OK;
    void *values;
    GJ_ALLOC_BYTES(ctx, values, source->count * source->count, gj_type_size(type));
    source->table = gj_dense(values, type, source->count, source->count);
    source->table_of_members = true;
    return gj_fill_square(ctx, space, source->items, source->count, type, values);
}

gj_status gj_source_init(gj_context *ctx, gj_source *source, const gj_space *space,
                         const int32_t *items, int64_t count, bool passes)
{
    *source = (gj_source){ctx, space, items, count, .workers = 1};
    if (space->family == GJ_GIVEN)
        source->table = space->items.x;
    else if (passes && (space->pair_ns > DEAR_NS || space->family == GJ_SPARSE_VECTORS))
        GJ_TRY(make_table(ctx, source));
    source->pair_ns = source->table.values ? 1 : space->pair_ns;
    if (source->table.values || space->family != GJ_OPAQUE)
        source->workers =
            gj_plan_chunks(ctx, count, GJ_BATCH_TARGETS, GJ_BATCH * source->pair_ns).workers;
    GJ_ALLOC_ZEROS(ctx, source->lanes, source->workers);
    for (int worker = 0; !source->table.values && worker < source->workers; worker++) {
        GJ_TRY(gj_batch_init(ctx, &source->lanes[worker].batch, space, space));
        source->lanes[worker].batch.other_first = true;
    }
    return GJ_OK;
}

gj_plan gj_source_plan(const gj_source *source, int64_t count, int64_t grain, int64_t lanes)
{
    gj_plan plan = gj_plan_chunks(source->ctx, count, grain, (double)lanes * source->pair_ns);
    plan.workers = GJ_MIN(plan.workers, source->workers);
    return plan;
}

/* What the table or the space calls these members. */
static const int32_t *names_of(const gj_source *source, const int32_t *members, int count,
                               int32_t *room)
{
    if (!source->items || source->table_of_members)
        return members;
    for (int i = 0; i < count; i++)
        room[i] = source->items[members[i]];
    return room;
}

gj_lanes *gj_source_load(const gj_source *source, int worker, const int32_t *members, int count)
{
    gj_lanes *lanes = &source->lanes[worker];
    int32_t room[GJ_BATCH];
    const int32_t *names = names_of(source, members, count, room);
    if (count == lanes->count && !memcmp(names, lanes->members, (size_t)count * sizeof *names))
        return lanes;
    GJ_COPY(lanes->members, names, lanes->count = count);
    lanes->consecutive = true;
    for (int lane = 1; lane < count; lane++)
        lanes->consecutive &= names[lane] == names[0] + lane;
    if (!source->table.values)
        gj_batch_load(&lanes->batch, names, count);
    return lanes;
}

GJ_INLINE void look_up(const gj_lanes *lanes, const void *row, gj_type type, double *restrict out)
{
    const int count = lanes->count;
    const int64_t first = lanes->members[0];
    if (lanes->consecutive)
        for (int lane = 0; lane < count; lane++)
            out[lane] = gj_value(row, type, first + lane);
    else
        for (int lane = 0; lane < count; lane++)
            out[lane] = gj_value(row, type, lanes->members[lane]);
}

void gj_source_measure(const gj_source *source, gj_lanes *lanes, const int32_t *members, int count)
{
    const gj_space *space = source->space;
    const gj_matrix *table = &source->table;
    int32_t room[GJ_BATCH_TARGETS];
    const int32_t *names = names_of(source, members, count, room);
    if (table->values) {
        /* Rows lie too far apart for the hardware to fetch ahead. */
        for (int t = 0; lanes->consecutive && t < count; t++)
            for (int lane = 0; lane < lanes->count; lane += 8)
                __builtin_prefetch(gj_offset(table->values, table->type,
                                             names[t] * table->stride + lanes->members[lane]));
        for (int t = 0; t < count; t++) {
            const void *row = gj_offset(table->values, table->type, names[t] * table->stride);
            double *out = lanes->distances + t * GJ_BATCH;
            table->type == GJ_FLOAT32 ? look_up(lanes, row, GJ_FLOAT32, out)
                                      : look_up(lanes, row, GJ_FLOAT64, out);
        }
        return;
    }
    if (lanes->count == GJ_BATCH && space->family == GJ_VECTORS &&
        space->formula.op == GJ_OP_SQUARES && !space->points.scales) {
        gj_medoid_kernels_for(source->ctx)->squares(&lanes->batch, names, count, lanes->distances);
        return;
    }
    gj_batch_measure(&lanes->batch, gj_first_lanes(lanes->count), names, count, lanes->distances);
    for (int t = 0; space->has_zero_rows && t < count; t++)
        for (int lane = 0; lane < lanes->count; lane++)
            if (gj_is_zero_row(space, names[t]) != gj_is_zero_row(space, lanes->members[lane]))
                lanes->distances[t * GJ_BATCH + lane] = 2;
}

typedef struct {
    const gj_source *source;
    const int32_t *medoids, *members;
    int64_t k;
    gj_standing *standings;
    double *column;
} measure_job;

static void rank_chunk(void *shared, gj_chunk chunk)
{
    const measure_job *job = shared;
    const gj_source *source = job->source;
    for (int64_t i = chunk.begin; i < chunk.end; i++)
        job->standings[i] = (gj_standing){INFINITY, INFINITY, 0, -1};
    for (int64_t base = 0; base < job->k; base += GJ_BATCH) {
        gj_lanes *lanes = gj_source_load(source, chunk.worker, job->medoids + base,
                                         (int)GJ_MIN(GJ_BATCH, job->k - base));
        for (int64_t first = chunk.begin; first < chunk.end; first += GJ_BATCH_TARGETS) {
            const int count = (int)GJ_MIN(GJ_BATCH_TARGETS, chunk.end - first);
            int32_t members[GJ_BATCH_TARGETS];
            for (int t = 0; t < count; t++)
                members[t] = job->members ? job->members[first + t] : (int32_t)(first + t);
            gj_source_measure(source, lanes, members, count);
            for (int t = 0; t < count; t++) {
                gj_standing s = job->standings[first + t];
                for (int32_t lane = 0; lane < lanes->count; lane++)
                    s = gj_with_medoid(s, (int32_t)base + lane,
                                       lanes->distances[t * GJ_BATCH + lane]);
                job->standings[first + t] = s;
            }
        }
    }
    for (gj_standing *s = job->standings + chunk.begin; s < job->standings + chunk.end; s++) {
        double both[] = {s->first, s->second};
        gj_source_finish(source, both, job->k > 1 ? 2 : 1);
        s->first = both[0];
        s->second = both[1];
    }
}

/* Whole calls of gj_source_measure(), worth some tens of microseconds. */
static int64_t grain_for(const gj_source *source, int64_t lanes)
{
    return gj_round_up(1 + (int64_t)(3e4 / ((double)lanes * source->pair_ns)), GJ_BATCH_TARGETS);
}

gj_status gj_source_rank(const gj_source *source, const int32_t *medoids, int64_t k,
                         const int32_t *members, int64_t count, gj_standing *standings)
{
    const int64_t lanes = k + GJ_PACKET;
    gj_plan plan = gj_source_plan(source, count, grain_for(source, GJ_MIN(lanes, GJ_BATCH)), lanes);
    return gj_run(source->ctx, &plan, rank_chunk,
                  &(measure_job){source, medoids, members, k, standings, NULL});
}

static void measure_column(void *shared, gj_chunk chunk)
{
    const measure_job *job = shared;
    const gj_source *source = job->source;
    gj_lanes *lanes = gj_source_load(source, chunk.worker, job->medoids, 1);
    for (int64_t first = chunk.begin; first < chunk.end; first += GJ_BATCH_TARGETS) {
        const int count = (int)GJ_MIN(GJ_BATCH_TARGETS, chunk.end - first);
        int32_t members[GJ_BATCH_TARGETS];
        for (int t = 0; t < GJ_BATCH_TARGETS; t++)
            members[t] = (int32_t)(first + t);
        gj_source_measure(source, lanes, members, count);
        for (int t = 0; t < count; t++)
            job->column[first + t] = lanes->distances[t * GJ_BATCH];
    }
    gj_source_finish(source, job->column + chunk.begin, chunk.end - chunk.begin);
}

gj_status gj_source_column(const gj_source *source, int32_t member, double *distances)
{
    gj_plan plan = gj_source_plan(source, source->count, grain_for(source, GJ_PACKET), 3);
    return gj_run(source->ctx, &plan, measure_column,
                  &(measure_job){source, &member, .column = distances});
}
