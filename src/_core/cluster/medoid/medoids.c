/* k-medoids on all the items, or on samples (Kaufman and Rousseeuw's CLARA, 1990). */
#include "cluster/medoid/swaps.h"

#include "distance/nearest.h"

gj_medoids_options gj_medoids_defaults(int64_t n_clusters)
{
    return (gj_medoids_options){.n_clusters = n_clusters, .max_iter = 300, .n_draws = 5};
}

typedef struct {
    gj_context *ctx;
    gj_space space;
    gj_medoids_options options;
    double *weights; /* the heaviest is 1 */
    double *gaps;    /* to the nearest of the medoids judged last */
    int32_t *labels;
    gj_rng rng;
} problem;

/* Labels all the items, exactly whatever table the search used. */
static gj_status judge(problem *p, const int32_t *medoids, double *cost)
{
    gj_context *ctx = p->ctx;
    gj_mark mark = gj_here(ctx);
    const gj_space *space = &p->space;
    const int64_t count = space->count, k = p->options.n_clusters, cols = space->formula.cols;
    if (space->family == GJ_VECTORS && space->formula.op == GJ_OP_SQUARES &&
        !space->has_zero_rows) {
        double *centers;
        GJ_ALLOC(ctx, centers, k * cols);
        for (int64_t label = 0; label < k; label++)
            gj_expand_point(&space->points, medoids[label], centers + label * cols);
        GJ_TRY(gj_nearest(ctx, &space->points, centers, k, NULL, p->labels, p->gaps, NULL));
        gj_space_finish(space, p->gaps, count);
    } else {
        gj_source source;
        gj_standing *standings;
        GJ_ALLOC(ctx, standings, count);
        GJ_TRY(gj_source_init(ctx, &source, space, NULL, count, false));
        GJ_TRY(gj_source_rank(&source, medoids, k, NULL, count, standings));
        for (int64_t i = 0; i < count; i++) {
            p->labels[i] = standings[i].label;
            p->gaps[i] = standings[i].first;
        }
    }
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += p->weights[i] * p->gaps[i];
    *cost = sum;
    return gj_release(ctx, mark, GJ_OK);
}

/* Turns `gaps` into the chances of being drawn. Half follow the cost and half are shared equally
 * among the clusters, so that a small, far clump is not missed (Bachem, Lucic and Krause, 2018). */
static gj_status weigh_chances(problem *p, double cost)
{
    const int64_t k = p->options.n_clusters;
    double *shares;
    GJ_ALLOC_ZEROS(p->ctx, shares, k);
    for (int64_t i = 0; i < p->space.count; i++)
        shares[p->labels[i]] += p->weights[i];
    for (int64_t label = 0; label < k; label++)
        shares[label] = fmin(1 / ((double)k * shares[label]), 1e150);
    for (int64_t i = 0; i < p->space.count; i++)
        p->gaps[i] = (cost > 0 ? p->gaps[i] / cost : 0) + shares[p->labels[i]];
    return GJ_OK;
}

/* Replaces `medoids` by those of a sample. If it does not `start` from them, they are not read. */
static gj_status search_sample(problem *p, bool starts, double cost, int32_t *medoids,
                               gj_medoids_summary *summary)
{
    gj_context *ctx = p->ctx;
    gj_medoids_options options = p->options;
    const int64_t k = options.n_clusters, room = options.sample_size + k;
    gj_sampler sampler;
    gj_source source;
    int64_t *drawn;
    int32_t *items;
    double *weights;
    GJ_ALLOC(ctx, drawn, room);
    GJ_ALLOC(ctx, items, room);
    GJ_ALLOC_ZEROS(ctx, weights, room);
    for (int64_t i = 0; !starts && i < p->space.count; i++)
        p->gaps[i] = 1;
    if (starts)
        GJ_TRY(weigh_chances(p, cost));
    GJ_TRY(gj_sampler_init(ctx, &sampler, p->gaps, p->weights, p->space.count));
    int64_t count = gj_sampler_thin(&sampler, &p->rng, options.sample_size, drawn, weights);
    if (count < k && !starts) {
        GJ_TRY(gj_draw_distinct(ctx, &p->rng, p->weights, p->space.count, drawn, count, k));
        count = k;
    }
    /* Eager swaps converge slowly on sorted items. */
    for (int64_t i = count - 1; i >= 0; i--) {
        const int64_t place = gj_random_below(&p->rng, i + 1);
        const double weight = weights[place];
        items[i] = (int32_t)drawn[place];
        drawn[place] = drawn[i];
        weights[place] = weights[i];
        weights[i] = weight;
    }
    for (int64_t label = 0; starts && label < k; label++) {
        int32_t member = 0;
        while (member < count && items[member] != medoids[label])
            member++;
        count += member == count;
        items[member] = medoids[label];
        medoids[label] = member;
    }
    options.init = starts ? GJ_MEDOIDS_GIVEN : options.init;
    GJ_TRY(gj_source_init(ctx, &source, &p->space, items, count, options.max_iter > 0));
    GJ_TRY(gj_search_medoids(&source, weights, &options, &p->rng, medoids, summary));
    for (int64_t label = 0; label < k; label++)
        medoids[label] = items[medoids[label]];
    return GJ_OK;
}

static gj_status search_samples(problem *p, int32_t *best, gj_medoids_summary *summary)
{
    const int64_t k = p->options.n_clusters;
    int32_t *trial;
    double cost = INFINITY;
    GJ_ALLOC(p->ctx, trial, k);
    if (p->options.init == GJ_MEDOIDS_GIVEN)
        GJ_TRY(judge(p, best, &cost));
    summary->cost = cost;
    for (int64_t draw = 0; draw < p->options.n_draws && summary->cost > 0; draw++) {
        gj_mark mark = gj_here(p->ctx);
        GJ_COPY(trial, best, k);
        GJ_TRY(gj_release(p->ctx, mark, search_sample(p, cost < INFINITY, cost, trial, summary)));
        GJ_TRY(judge(p, trial, &cost));
        if (cost <= summary->cost) {
            summary->cost = cost;
            GJ_COPY(best, trial, k);
        }
    }
    return cost == summary->cost ? GJ_OK : judge(p, best, &summary->cost);
}

static gj_status search_all(problem *p, int32_t *medoids, gj_medoids_summary *summary)
{
    gj_source source;
    GJ_TRY(gj_source_init(p->ctx, &source, &p->space, NULL, p->space.count,
                          p->options.max_iter > 0 || p->options.init == GJ_MEDOIDS_BUILD));
    GJ_TRY(gj_search_medoids(&source, p->weights, &p->options, &p->rng, medoids, summary));
    return judge(p, medoids, &summary->cost);
}

static gj_status check(gj_context *ctx, const gj_space *space, const gj_medoids_options *options)
{
    const int64_t k = options->n_clusters;
    GJ_TRY(gj_check_cluster_count(ctx, k, space->count));
    GJ_REQUIRE(ctx, (unsigned)options->init <= GJ_MEDOIDS_GIVEN && options->max_iter >= 0,
               "init is unknown, or max_iter=%" PRId64 " is negative", options->max_iter);
    GJ_REQUIRE(ctx, !options->sample_size || (options->sample_size >= k && options->n_draws >= 1),
               "sample_size=%" PRId64 " must be at least n_clusters=%" PRId64
               ", in 1 or more draws",
               options->sample_size, k);
    GJ_REQUIRE(ctx, space->family != GJ_GIVEN || (space->items.x.values && !space->items.x.indptr),
               "k-medoids needs dense precomputed distances, not sparse ones");
    return GJ_OK;
}

static gj_status read_start(problem *p, const int64_t *given, int32_t *medoids)
{
    GJ_ZERO(p->labels, p->space.count);
    for (int64_t label = 0; label < p->options.n_clusters; label++) {
        GJ_REQUIRE(p->ctx,
                   given[label] >= 0 && given[label] < p->space.count && !p->labels[given[label]]++,
                   "init must list distinct rows below n_samples=%" PRId64 ", but has %" PRId64,
                   p->space.count, given[label]);
        medoids[label] = (int32_t)given[label];
    }
    return GJ_OK;
}

static gj_status fit(gj_context *ctx, const gj_metric *metric, const gj_items *items,
                     const double *weights, const gj_medoids_options *options, int64_t *medoids,
                     int32_t *labels, gj_medoids_summary *summary)
{
    GJ_REQUIRE(ctx, options && medoids && labels && summary, "an option or output pointer is null");
    problem p = {ctx, .options = *options, .labels = labels,
                 .rng = gj_rng_stream(options->seed, 0)};
    double lightest, heaviest;
    int32_t *chosen;
    GJ_TRY(gj_space_init(ctx, &p.space, metric, items, NULL));
    GJ_TRY(check(ctx, &p.space, options));
    GJ_TRY(gj_check_fit_weights(ctx, weights, items->count, &lightest, &heaviest));
    GJ_ALLOC(ctx, p.weights, items->count);
    GJ_ALLOC(ctx, p.gaps, items->count);
    GJ_ALLOC_ZEROS(ctx, chosen, options->n_clusters);
    for (int64_t i = 0; i < items->count; i++)
        p.weights[i] = weights ? weights[i] / heaviest : 1;
    if (options->init == GJ_MEDOIDS_GIVEN)
        GJ_TRY(read_start(&p, medoids, chosen));
    *summary = (gj_medoids_summary){0};
    GJ_TRY(options->sample_size && options->sample_size < items->count
               ? search_samples(&p, chosen, summary)
               : search_all(&p, chosen, summary));
    summary->cost *= heaviest;
    for (int64_t label = 0; label < options->n_clusters; label++)
        medoids[label] = chosen[label];
    return GJ_OK;
}

gj_status gj_medoids_fit(gj_context *ctx, const gj_metric *metric, const gj_items *items,
                         const double *weights, const gj_medoids_options *options, int64_t *medoids,
                         int32_t *labels, gj_medoids_summary *summary)
{
    return GJ_PUBLIC_CALL(ctx, fit(ctx, metric, items, weights, options, medoids, labels, summary));
}
