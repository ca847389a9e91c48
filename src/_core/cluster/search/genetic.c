/* A genetic search on the k-means cost, with the crossover of Franti (2000). */
#include "cluster/search/explorer.h"

#include "cluster/hierarchy/agglomerate.h"
#include "graph/sets.h"

gj_genetic_options gj_genetic_defaults(int64_t n_clusters)
{
    return (gj_genetic_options){gj_kmeans_defaults(n_clusters), 8, 6, 0.3};
}

typedef struct {
    double cost, *centers;
    int32_t *labels;
    float *distances; /* in units of the first solution's mean cost */
} individual;

typedef struct {
    gj_explorer explorer;
    individual *members;
    int64_t count;
    double inverse_unit;
    /* The clusters of two parents together. */
    gj_sums sums;
    int32_t *labels;
    double *means, *masses, *squared_moves;
} population;

static void keep_present(const population *p, individual *member)
{
    const gj_explorer *e = &p->explorer;
    const int64_t rows = e->data.points.x.rows;
    member->cost = e->cost;
    GJ_COPY(member->centers, e->lloyd.centers, e->size);
    GJ_COPY(member->labels, e->lloyd.assigner.labels, rows);
    for (int64_t row = 0; row < rows; row++)
        member->distances[row] = (float)GJ_MIN(e->distances[row] * p->inverse_unit, FLT_MAX);
}

/* The present solution takes the place of the worst, if it is better and not there already. */
static bool admit_present(population *p)
{
    const double cost = p->explorer.cost;
    individual *worst = p->members;
    for (individual *member = p->members; member < p->members + p->count; member++) {
        if (!gj_is_cheaper(cost, member->cost) && !gj_is_cheaper(member->cost, cost))
            return false;
        worst = member->cost > worst->cost ? member : worst;
    }
    if (cost > worst->cost)
        return false;
    keep_present(p, worst);
    return true;
}

/* Merges the 2k pooled clusters into k, cheapest first, and writes their means to `centers`. */
static gj_status merge_pool(gj_context *ctx, population *p, double *centers)
{
    const int64_t k = p->explorer.lloyd.k, cols = p->explorer.lloyd.cols;
    const gj_items items = gj_rows(gj_dense(p->means, GJ_FLOAT64, 2 * k, cols));
    gj_agglomeration ward = {GJ_WARD, 2 * k, .sizes = p->squared_moves};
    gj_space space;
    gj_keyed *order;
    gj_link *sets;
    GJ_COPY(ward.sizes, p->masses, 2 * k);
    GJ_TRY(gj_space_init(ctx, &space, &(gj_metric){.kind = GJ_EUCLIDEAN}, &items, NULL));
    GJ_TRY(gj_merges_init(ctx, &ward.merges, 2 * k));
    GJ_TRY(gj_merge_by_centers(ctx, &ward, &space));
    GJ_TRY(gj_sets_init(ctx, &sets, 2 * k));
    GJ_ALLOC(ctx, order, ward.merges.count);
    for (int64_t i = 0; i < ward.merges.count; i++)
        order[i] = (gj_keyed){ward.merges.edges[i].height, i};
    gj_sort_keyed(order, ward.merges.count);
    for (int64_t i = 0; i < k; i++)
        gj_join(sets, ward.merges.edges[order[i].index].a, ward.merges.edges[order[i].index].b);
    for (int32_t c = 0; c < 2 * k; c++) {
        const int64_t root = gj_root(sets, c);
        const double share = root == c ? 0 : p->masses[c] / (p->masses[root] += p->masses[c]);
        for (int64_t j = 0; j < cols; j++)
            p->means[root * cols + j] +=
                share * (p->means[c * cols + j] - p->means[root * cols + j]);
    }
    for (int32_t c = 0; c < 2 * k; c++)
        if (gj_root(sets, c) == c) {
            GJ_COPY(centers, p->means + c * cols, cols);
            centers += cols;
        }
    return GJ_OK;
}

/* Each row goes with the parent that serves it better. */
static gj_status cross(gj_context *ctx, population *p, const individual *a, const individual *b)
{
    gj_explorer *e = &p->explorer;
    const int32_t k = (int32_t)e->lloyd.k;
    for (int64_t row = 0; row < e->data.points.x.rows; row++) {
        const int32_t from_b = -(b->distances[row] < a->distances[row]);
        p->labels[row] = (from_b & (k + b->labels[row])) | (~from_b & a->labels[row]);
    }
    GJ_COPY(p->means, a->centers, e->size);
    GJ_COPY(p->means + e->size, b->centers, e->size);
    gj_sums_clear(&p->sums);
    GJ_TRY(gj_sums_add(ctx, &p->sums, &e->data, p->labels, NULL));
    GJ_TRY(gj_sums_to_centers(ctx, &p->sums, false, p->means, p->squared_moves));
    /* An empty cluster merges first, and moves nothing. */
    for (int64_t c = 0; c < 2 * k; c++)
        p->masses[c] = fmax(gj_sums_weight(&p->sums, c), 1e-60);
    gj_mark mark = gj_here(ctx);
    GJ_TRY(gj_release(ctx, mark, merge_pool(ctx, p, e->trial)));
    return gj_explorer_descend(ctx, e, e->trial);
}

static gj_status breed(gj_context *ctx, population *p, double mutation, bool *survived)
{
    gj_explorer *e = &p->explorer;
    /* One parent wins a tournament of two, and the other is any of the rest. */
    int64_t first = gj_random_below(&e->rng, p->count);
    const int64_t rival = gj_random_below(&e->rng, p->count);
    first = p->members[rival].cost < p->members[first].cost ? rival : first;
    const int64_t second = (first + 1 + gj_random_below(&e->rng, p->count - 1)) % p->count;
    GJ_TRY(cross(ctx, p, &p->members[first], &p->members[second]));
    *survived |= admit_present(p);
    if (gj_random_uniform(&e->rng) >= mutation)
        return GJ_OK;
    GJ_TRY(gj_swaps_price(ctx, &e->swaps, &e->lloyd, &e->rng));
    GJ_COPY(e->trial, e->lloyd.centers, e->size);
    gj_explorer_relocate(e, e->trial);
    GJ_TRY(gj_explorer_descend(ctx, e, e->trial));
    *survived |= admit_present(p);
    return GJ_OK;
}

static gj_status found_population(gj_context *ctx, population *p)
{
    gj_explorer *e = &p->explorer;
    const int64_t rows = e->data.points.x.rows, k = e->lloyd.k;
    GJ_TRY(gj_require_memory(ctx, 8 * (double)p->count * (double)(rows + e->size), "The population",
                             "use a smaller one"));
    GJ_ALLOC(ctx, p->members, p->count);
    GJ_ALLOC(ctx, p->labels, rows);
    GJ_ALLOC(ctx, p->means, 2 * e->size);
    GJ_ALLOC(ctx, p->masses, 2 * k);
    GJ_ALLOC(ctx, p->squared_moves, 2 * k);
    GJ_TRY(gj_sums_init(ctx, &p->sums, 2 * k, e->lloyd.cols));
    p->inverse_unit = fmin(e->data.total_weight / e->cost, DBL_MAX);
    for (int64_t i = 0; i < p->count; i++) {
        GJ_ALLOC(ctx, p->members[i].centers, e->size);
        GJ_ALLOC(ctx, p->members[i].labels, rows);
        GJ_ALLOC(ctx, p->members[i].distances, rows);
        if (i > 0)
            GJ_TRY(gj_explorer_restart(ctx, e, i));
        keep_present(p, &p->members[i]);
        GJ_TRY(gj_progress(ctx, "founding", i + 1, p->count));
    }
    return GJ_OK;
}

static gj_status fit(gj_context *ctx, const gj_matrix *x, const double *weights,
                     const gj_genetic_options *options, double *centers, int32_t *labels,
                     gj_kmeans_summary *summary)
{
    GJ_REQUIRE(ctx, options && centers && labels && summary, "an option or output pointer is null");
    GJ_REQUIRE(ctx,
               options->population >= 2 && options->generations >= 1 && options->mutation >= 0 &&
                   options->mutation <= 1,
               "population=%" PRId64 ", generations=%" PRId64 " or mutation=%g is out of range",
               options->population, options->generations, options->mutation);
    population p = {.count = options->population};
    gj_explorer *e = &p.explorer;
    GJ_TRY(gj_explorer_init(ctx, e, x, weights, &options->kmeans, centers));
    bool survived = e->lloyd.k > 1 && e->cost > 0;
    if (survived)
        GJ_TRY(found_population(ctx, &p));
    int64_t generation = 0;
    while (survived && generation < options->generations) {
        survived = false;
        for (int64_t child = 0; child < p.count; child++)
            GJ_TRY(breed(ctx, &p, options->mutation, &survived));
        GJ_TRY(gj_progress(ctx, "breeding", ++generation, options->generations));
    }
    GJ_TRY(gj_explorer_move_rows(ctx, e, 0, 0));
    GJ_TRY(gj_explorer_finish(ctx, e, labels, summary));
    summary->n_iter = GJ_MAX(generation, 1);
    return GJ_OK;
}

gj_status gj_genetic_fit(gj_context *ctx, const gj_matrix *x, const double *weights,
                         const gj_genetic_options *options, double *centers, int32_t *labels,
                         gj_kmeans_summary *summary)
{
    return GJ_PUBLIC_CALL(ctx, fit(ctx, x, weights, options, centers, labels, summary));
}
