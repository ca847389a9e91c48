#include "neighbors/labels.h"

typedef struct {
    gj_site_labels known;
    double limit;
    bool sites;
    int64_t *labels;
} label_job;

static uint64_t enter(gj_walk *walk, int32_t node, uint64_t lanes)
{
    const uint32_t *lowest = walk->state, least = ((label_job *)walk->job)->known.of_nodes[node];
    uint64_t improvable = 0;
    for (int lane = 0; lane < walk->count; lane++)
        improvable |= (uint64_t)(least < lowest[lane]) << lane;
    return lanes & improvable;
}

static void meet(gj_walk *walk, const gj_meeting *found, int count)
{
    const uint32_t *labels = ((label_job *)walk->job)->known.of_sites;
    uint32_t *lowest = walk->state;
    for (const gj_meeting *site = found; site < found + count; site++)
        GJ_EACH_LANE (lane, labels[site->position] == UINT32_MAX ? 0 : site->lanes)
            lowest[lane] = GJ_MIN(lowest[lane], labels[site->position]);
}

static void label_batch(gj_walk *walk)
{
    const label_job *job = walk->job;
    uint32_t lowest[GJ_BATCH];
    for (int lane = 0; lane < walk->count; lane++) {
        walk->limits[lane] = job->limit;
        lowest[lane] = UINT32_MAX;
    }
    if (job->known.of_nodes[0] != UINT32_MAX)
        gj_walk_tree(walk, (gj_visitor){enter, meet, false}, lowest);
    for (int lane = 0; lane < walk->count; lane++)
        for (int32_t item = walk->items[lane]; item >= 0;
             item = job->sites ? gj_next_copy(walk->index, item) : -1)
            job->labels[item] = lowest[lane] == UINT32_MAX ? -1 : (int64_t)lowest[lane];
}

gj_status gj_find_lowest_labels(gj_context *ctx, gj_search *search, gj_site_labels known,
                                double limit, int64_t *labels)
{
    return gj_search_run(ctx, search, label_batch,
                         &(label_job){known, limit, !search->space, labels});
}

typedef struct {
    const gj_index *index;
    const int64_t *labels;
} site_job;

static void label_sites(void *shared, gj_chunk chunk)
{
    const site_job *job = shared;
    for (int64_t position = chunk.begin; position < chunk.end; position++) {
        uint32_t lowest = UINT32_MAX;
        GJ_EACH_COPY (item, job->index, position)
            lowest = job->labels[item] < 0 ? lowest : GJ_MIN(lowest, (uint32_t)job->labels[item]);
        job->index->labels.of_sites[position] = lowest;
    }
}

static gj_status set_labels(gj_context *ctx, gj_index *index, const int64_t *labels)
{
    GJ_REQUIRE(ctx, index && labels, "the index or the labels are null");
    for (int64_t item = 0; item < index->space.count; item++)
        GJ_REQUIRE(ctx, labels[item] <= INT32_MAX, "the label %" PRId64 " is not below 2^31",
                   labels[item]);
    const gj_plan plan = gj_plan_loop(ctx, index->tree.count, 4);
    GJ_TRY(gj_run(ctx, &plan, label_sites, &(site_job){index, labels}));
    gj_tree_least(&index->tree, index->labels.of_sites, index->labels.of_nodes);
    return GJ_OK;
}

gj_status gj_index_set_labels(gj_context *ctx, gj_index *index, const int64_t *labels)
{
    return GJ_PUBLIC_CALL(ctx, set_labels(ctx, index, labels));
}

static gj_status lowest_label(gj_context *ctx, const gj_index *index, const gj_items *queries,
                              double radius, int64_t *labels)
{
    GJ_REQUIRE(ctx, queries && labels && radius >= 0,
               "an argument is null, or the radius is negative");
    gj_search search;
    GJ_TRY(gj_search_init(ctx, &search, index, queries));
    return gj_find_lowest_labels(ctx, &search, index->labels,
                                 gj_space_reduce(&index->space, radius), labels);
}

gj_status gj_index_lowest_label(gj_context *ctx, const gj_index *index, const gj_items *queries,
                                double radius, int64_t *labels)
{
    return GJ_PUBLIC_CALL(ctx, lowest_label(ctx, index, queries, radius, labels));
}
