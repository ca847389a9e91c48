/* FasterPAM (Schubert and Rousseeuw, 2021), with 64 candidates priced at once.
 *
 * Swaps are still made in the candidates' order. After one, only the members whose standing it
 * changed are priced again, for the rest of the batch. */
#include "cluster/medoid/swaps.h"

#include "cluster/medoid/kernels.h"

enum {
    MOST_PARTS = 32
};
/* A swap must gain this share of the cost, so that rounding cannot lead round in a circle. */
static const double LEAST_GAIN = 0x1p-42;

/* Members to be priced, with the standings and weights at their places in the list. */
typedef struct {
    int32_t *members;
    gj_standing *standings;
    const double *weights;
    int64_t count;
} roster;

typedef struct {
    const gj_source *source;
    const gj_medoid_kernels *kernels;
    int64_t k; /* medoids so far */
    int32_t *medoids;
    bool *barred; /* medoids, and members of no weight */
    roster all, changed, listed;
    double *changed_weights, *column, *losses, cost;
    int32_t candidates[GJ_BATCH];
    int n_candidates;
    double *prices, *parts; /* see kernels.h; and the same from each part of a roster */
    int64_t most_parts;
} search;

static int64_t price_count(const search *s)
{
    return (1 + GJ_MAX(s->k, 1)) * GJ_BATCH;
}

static void price_part(void *shared, gj_chunk chunk)
{
    const search *s = shared;
    const gj_source *source = s->source;
    const roster *list = &s->listed;
    const bool roots = !source->table.values && source->space->metric.kind == GJ_EUCLIDEAN;
    double *prices = chunk.index ? s->parts + (chunk.index - 1) * price_count(s) : s->prices;
    gj_lanes *lanes = gj_source_load(source, chunk.worker, s->candidates, s->n_candidates);
    if (chunk.index)
        GJ_ZERO(prices, price_count(s));
    for (int64_t first = chunk.begin; first < chunk.end; first += GJ_BATCH_TARGETS) {
        const int count = (int)GJ_MIN(GJ_BATCH_TARGETS, chunk.end - first);
        gj_source_measure(source, lanes, list->members + first, count);
        for (int t = 0; !roots && t < count; t++)
            gj_source_finish(source, lanes->distances + t * GJ_BATCH, s->n_candidates);
        s->kernels->add_members(lanes->distances, roots, list->standings + first,
                                list->weights + first, count, prices);
        if ((source->pair_ns > 50 || first % 1024 == 0) && gj_stopping(source->ctx, chunk.worker))
            return;
    }
}

static gj_status add_prices(search *s, roster list)
{
    const int64_t least = GJ_MAX(4 * s->k, 256), even = gj_ceil_div(list.count, s->most_parts);
    const int64_t grain = gj_round_up(GJ_MAX(least, even), GJ_BATCH_TARGETS), size = price_count(s);
    gj_plan plan = gj_source_plan(s->source, list.count, grain, GJ_BATCH / 4);
    s->listed = list;
    GJ_TRY(gj_run(s->source->ctx, &plan, price_part, s));
    double *restrict prices = s->prices;
    for (int64_t part = 0; part + 1 < plan.chunks; part++)
        for (int64_t i = 0; i < size; i++)
            prices[i] += s->parts[part * size + i];
    return GJ_OK;
}

static gj_status price_candidates(search *s, int64_t first, int64_t end)
{
    s->n_candidates = (int)GJ_MIN(GJ_BATCH, end - first);
    GJ_COPY(s->candidates, s->all.members + first, s->n_candidates);
    GJ_ZERO(s->prices, price_count(s));
    return add_prices(s, s->all);
}

static void total_up(search *s)
{
    double cost = 0;
    GJ_ZERO(s->losses, s->k);
    for (int64_t i = 0; i < s->all.count; i++) {
        const gj_standing standing = s->all.standings[i];
        cost += s->all.weights[i] * standing.first;
        s->losses[standing.label] += s->all.weights[i] * (gj_fallback(standing) - standing.first);
    }
    s->cost = cost;
}

/* Prices have gathered rounding errors, so a swap is made on this direct sum. */
static double change_in_cost(const search *s, int32_t label)
{
    double change = 0;
    for (int64_t i = 0; i < s->all.count; i++) {
        const gj_standing *standing = &s->all.standings[i];
        const double kept = standing->label == label ? standing->second : standing->first;
        change += s->all.weights[i] * (GJ_MIN(s->column[i], kept) - standing->first);
    }
    return change;
}

static gj_status swap(search *s, int32_t label, int32_t candidate)
{
    s->barred[s->medoids[label]] = s->all.weights[s->medoids[label]] == 0;
    s->barred[s->medoids[label] = candidate] = true;
    /* The roster starts with those who lose one of their nearest two, and must look afresh. */
    roster *changed = &s->changed;
    int64_t bereft = 0, outbid = s->all.count;
    for (int32_t i = 0; i < s->all.count; i++) {
        const gj_standing *standing = &s->all.standings[i];
        const bool loses = (standing->label == label) | (standing->runner_up == label);
        if (GJ_UNLIKELY(loses | (s->column[i] < standing->second)))
            changed->members[loses ? bereft++ : --outbid] = i;
    }
    changed->count = bereft + s->all.count - outbid;
    memmove(changed->members + bereft, changed->members + outbid,
            (size_t)(s->all.count - outbid) * sizeof *changed->members);
    for (int64_t i = 0; i < changed->count; i++) {
        changed->standings[i] = s->all.standings[changed->members[i]];
        s->changed_weights[i] = -s->all.weights[changed->members[i]];
    }
    GJ_TRY(add_prices(s, *changed));
    GJ_TRY(
        gj_source_rank(s->source, s->medoids, s->k, changed->members, bereft, changed->standings));
    for (int64_t i = 0; i < changed->count; i++) {
        const int32_t member = changed->members[i];
        if (i >= bereft)
            changed->standings[i] = gj_with_medoid(changed->standings[i], label, s->column[member]);
        s->all.standings[member] = changed->standings[i];
        s->changed_weights[i] = s->all.weights[member];
    }
    total_up(s);
    return add_prices(s, *changed);
}

static int32_t cheapest_label(const search *s, int lane)
{
    int32_t best = 0;
    const double *prices = s->prices + GJ_BATCH + lane;
    for (int64_t label = 1; label < s->k; label++)
        if (prices[label * GJ_BATCH] + s->losses[label] <
            prices[(int64_t)best * GJ_BATCH] + s->losses[best])
            best = (int32_t)label;
    return best;
}

/* `*latest` becomes the candidate of the last swap made. */
static gj_status try_candidates(search *s, int64_t *latest, int64_t *n_swaps)
{
    double least[GJ_BATCH];
    s->kernels->cheapest(s->prices, s->losses, s->k, least);
    for (int lane = 0; lane < s->n_candidates; lane++) {
        const int32_t candidate = s->candidates[lane];
        if (s->barred[candidate] || !(least[lane] < -LEAST_GAIN * s->cost))
            continue;
        const int32_t label = cheapest_label(s, lane);
        GJ_TRY(gj_source_column(s->source, candidate, s->column));
        if (!(change_in_cost(s, label) < -LEAST_GAIN * s->cost))
            continue;
        GJ_TRY(swap(s, label, candidate));
        s->kernels->cheapest(s->prices, s->losses, s->k, least);
        *latest = candidate;
        ++*n_swaps;
    }
    return GJ_OK;
}

/* Ends once every candidate has been tried since the latest swap. */
static gj_status descend(search *s, int64_t max_iter, gj_medoids_summary *summary)
{
    const int64_t count = s->all.count;
    for (int64_t pass = 1, latest = count; pass <= max_iter; pass++) {
        const int64_t swaps_before = summary->n_swaps;
        summary->n_iter = GJ_MAX(summary->n_iter, pass);
        for (int64_t first = 0; first < count; first += GJ_BATCH) {
            if (s->cost == 0 || (summary->n_swaps == swaps_before && first >= latest))
                break;
            GJ_TRY(price_candidates(s, first, count));
            GJ_TRY(try_candidates(s, &latest, &summary->n_swaps));
            GJ_TRY(gj_progress(s->source->ctx, "swapping", first + s->n_candidates, count));
        }
        if (summary->n_swaps == swaps_before)
            break;
    }
    return GJ_OK;
}

static gj_status best_addition(search *s, int64_t *best)
{
    double lowest = INFINITY;
    /* Before any medoid, each member is at 0 from label 0, whose price is the sum of distances. */
    const double *prices = s->k ? s->prices : s->prices + GJ_BATCH;
    for (int64_t first = 0; first < s->all.count; first += GJ_BATCH) {
        GJ_TRY(price_candidates(s, first, s->all.count));
        for (int lane = 0; lane < s->n_candidates; lane++)
            if (!s->barred[first + lane] && prices[lane] < lowest) {
                lowest = prices[lane] - LEAST_GAIN * fabs(prices[lane]);
                *best = first + lane;
            }
    }
    return GJ_OK;
}

/* Adds medoids one at a time, and returns with fewer than `wanted` if no member would gain. */
static gj_status grow(search *s, bool greedy, int64_t wanted, gj_rng *rng, int64_t *chosen)
{
    gj_context *ctx = s->source->ctx;
    double *gaps = s->changed_weights;
    gj_sampler sampler;
    for (int64_t i = 0; i < s->all.count; i++) {
        s->all.standings[i] = (gj_standing){0, INFINITY, 0, -1};
        gaps[i] = 1;
    }
    GJ_TRY(gj_sampler_init(ctx, &sampler, gaps, s->all.weights, s->all.count));
    for (; s->k < wanted && sampler.total > 0; s->k++) {
        chosen[s->k] = gj_sampler_at(&sampler, gj_random_uniform(rng));
        if (greedy)
            GJ_TRY(best_addition(s, &chosen[s->k]));
        s->barred[chosen[s->k]] = true;
        GJ_TRY(gj_source_column(s->source, (int32_t)chosen[s->k], s->column));
        for (int64_t i = 0; i < s->all.count; i++) {
            const double gap =
                s->k ? GJ_MIN(s->all.standings[i].first, s->column[i]) : s->column[i];
            s->all.standings[i] = (gj_standing){gap, gap, 0, -1};
            gaps[i] = s->barred[i] ? 0 : gap;
        }
        GJ_TRY(gj_sampler_update(ctx, &sampler));
        GJ_TRY(gj_progress(ctx, "starting", s->k + 1, wanted));
    }
    return GJ_OK;
}

static gj_status start(search *s, const gj_medoids_options *options, gj_rng *rng)
{
    gj_context *ctx = s->source->ctx;
    const int64_t k = options->n_clusters;
    if (options->init != GJ_MEDOIDS_GIVEN) {
        int64_t *chosen;
        GJ_ALLOC(ctx, chosen, k);
        if (options->init != GJ_MEDOIDS_RANDOM)
            GJ_TRY(grow(s, options->init == GJ_MEDOIDS_BUILD, k, rng, chosen));
        GJ_TRY(gj_draw_distinct(ctx, rng, s->all.weights, s->all.count, chosen, s->k, k));
        for (int64_t label = 0; label < k; label++)
            s->medoids[label] = (int32_t)chosen[label];
    }
    for (s->k = 0; s->k < k; s->k++)
        s->barred[s->medoids[s->k]] = true;
    GJ_TRY(gj_source_rank(s->source, s->medoids, k, NULL, s->all.count, s->all.standings));
    total_up(s);
    return GJ_OK;
}

gj_status gj_search_medoids(const gj_source *source, const double *weights,
                            const gj_medoids_options *options, gj_rng *rng, int32_t *medoids,
                            gj_medoids_summary *summary)
{
    gj_context *ctx = source->ctx;
    const int64_t count = source->count, k = options->n_clusters;
    search s = {source, gj_medoid_kernels_for(ctx), .medoids = medoids,
                .all = {.weights = weights, .count = count},
                .most_parts = gj_clamp(count / GJ_MAX(16 * k, 256), 2, MOST_PARTS)};
    GJ_TRY(gj_count_up(ctx, &s.all.members, count));
    GJ_ALLOC(ctx, s.all.standings, count);
    GJ_ALLOC(ctx, s.changed.members, count);
    GJ_ALLOC(ctx, s.changed.standings, count);
    GJ_ALLOC(ctx, s.changed_weights, count);
    GJ_ALLOC(ctx, s.barred, count);
    GJ_ALLOC(ctx, s.column, count);
    GJ_ALLOC(ctx, s.losses, k);
    GJ_ALLOC(ctx, s.prices, (1 + k) * GJ_BATCH);
    GJ_ALLOC(ctx, s.parts, (s.most_parts - 1) * (1 + k) * GJ_BATCH);
    s.changed.weights = s.changed_weights;
    for (int64_t i = 0; i < count; i++)
        s.barred[i] = weights[i] == 0;
    GJ_TRY(start(&s, options, rng));
    return descend(&s, options->max_iter, summary);
}
