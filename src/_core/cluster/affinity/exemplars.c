#include "cluster/affinity/exemplars.h"

#include "base/parallel.h"

typedef struct {
    const gj_matrix *table;
    const double *preferences;
    bool *chosen;
    gj_affinity_result *out;
    double *best, *second;   /* each item's similarity to its exemplar, and to the best other one */
    double *gains, *closest; /* by candidate */
} choice;

GJ_INLINE double similarity(const choice *c, int64_t i, int64_t k)
{
    return i == k ? c->preferences[i]
                  : gj_value(c->table->values, c->table->type, i * c->table->stride + k);
}

static void assign(const choice *c)
{
    gj_affinity_result *out = c->out;
    out->n_exemplars = 0;
    for (int64_t k = 0; k < c->table->rows; k++)
        if (c->chosen[k])
            out->exemplars[out->n_exemplars++] = k;
    for (int64_t i = 0; i < c->table->rows; i++) {
        c->best[i] = c->second[i] = -INFINITY;
        for (int64_t e = 0; e < out->n_exemplars; e++) {
            const double value = similarity(c, i, out->exemplars[e]);
            const bool leads = c->chosen[i] ? out->exemplars[e] == i : value > c->best[i];
            c->second[i] = fmax(c->second[i], leads ? c->best[i] : value);
            c->best[i] = leads ? value : c->best[i];
            out->labels[i] = leads ? e : out->labels[i];
        }
    }
}

static gj_status for_candidates(gj_context *ctx, choice *c, void (*task)(void *, gj_chunk))
{
    const int64_t n = c->table->rows;
    const gj_plan plan = gj_plan_chunks(ctx, n, 128, (double)n);
    GJ_ZERO(c->gains, n);
    return gj_run(ctx, &plan, task, c);
}

static void price_promotions(void *shared, gj_chunk chunk)
{
    const choice c = *(choice *)shared;
    double closest = -INFINITY;
    for (int64_t i = 0; i < c.table->rows; i++)
        for (int64_t k = chunk.begin; k < chunk.end; k++) {
            const double value = similarity(&c, i, k);
            closest = k == i ? closest : GJ_MAX(closest, value);
            c.gains[k] += c.chosen[k] || c.chosen[i] ? 0
                          : k == i                   ? value - c.best[i]
                                                     : GJ_MAX(value - c.best[i], 0);
        }
    for (int64_t k = chunk.begin; k < chunk.end; k++)
        c.closest[k] = closest;
}

/* Equal candidates tell each other to be the exemplar, so that a group can end with none, or all.
 * The item whose change of role gains most, if that is over half of an exemplar's price; or -1. */
static gj_status find_grossest_fault(gj_context *ctx, choice *c, int64_t *worst)
{
    const int64_t n = c->table->rows;
    double closest = -INFINITY, most = 0;
    GJ_TRY(for_candidates(ctx, c, price_promotions));
    for (int64_t i = 0; i < n; i++) {
        closest = GJ_MAX(closest, c->closest[i]);
        c->gains[c->out->exemplars[c->out->labels[i]]] += c->second[i] - c->best[i];
    }
    *worst = -1;
    for (int64_t k = 0; k < n; k++)
        if (c->gains[k] > most && c->gains[k] > fabs(closest - c->preferences[k]) / 2)
            most = c->gains[ *worst = k];
    return GJ_OK;
}

static void sum_within_clusters(void *shared, gj_chunk chunk)
{
    const choice c = *(choice *)shared;
    const int64_t *labels = c.out->labels;
    for (int64_t i = 0; i < c.table->rows; i++)
        for (int64_t k = chunk.begin; k < chunk.end; k++)
            c.gains[k] += labels[i] == labels[k] ? similarity(&c, i, k) : 0;
}

static gj_status choose_central_members(gj_context *ctx, choice *c)
{
    const int64_t n = c->table->rows, *labels = c->out->labels;
    GJ_TRY(for_candidates(ctx, c, sum_within_clusters));
    for (int64_t k = n - 1; k >= 0; k--) {
        int64_t *exemplar = &c->out->exemplars[labels[k]];
        *exemplar = c->gains[k] >= c->gains[*exemplar] ? k : *exemplar;
    }
    GJ_ZERO(c->chosen, n);
    for (int64_t e = 0; e < c->out->n_exemplars; e++)
        c->chosen[c->out->exemplars[e]] = true;
    return GJ_OK;
}

gj_status gj_settle_exemplars(gj_context *ctx, const gj_matrix *similarities,
                              const double *preferences, bool *chosen, bool repairs,
                              gj_affinity_result *result)
{
    choice c = {similarities, preferences, chosen, result, .best = NULL};
    GJ_ALLOC(ctx, c.best, similarities->rows);
    GJ_ALLOC(ctx, c.second, similarities->rows);
    GJ_ALLOC(ctx, c.gains, similarities->rows);
    GJ_ALLOC(ctx, c.closest, similarities->rows);
    assign(&c);
    for (int64_t item, left = similarities->rows; repairs && left--;) {
        GJ_TRY(find_grossest_fault(ctx, &c, &item));
        if (item < 0)
            break;
        chosen[item] = !chosen[item];
        assign(&c);
    }
    GJ_TRY(choose_central_members(ctx, &c));
    assign(&c);
    return GJ_OK;
}
