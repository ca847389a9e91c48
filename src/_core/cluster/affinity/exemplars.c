#include "cluster/affinity/exemplars.h"

typedef struct {
    const gj_matrix *table;
    const double *preferences;
    bool *chosen;
    gj_affinity_result *out;
    double *best, *second; /* each item's similarity to its exemplar, and to the best other one */
    double *gains;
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

/* Equal candidates tell each other to be the exemplar, so that a group can end with none, or all.
 * The item whose change of role gains most, if that is over half of an exemplar's price; or -1. */
static int64_t grossest_fault(const choice *c)
{
    const int64_t n = c->table->rows;
    double closest = -INFINITY, most = 0;
    GJ_ZERO(c->gains, n);
    for (int64_t i = 0; i < n; i++) {
        for (int64_t k = 0; k < n; k++) {
            const double value = similarity(c, i, k);
            closest = k == i ? closest : GJ_MAX(closest, value);
            c->gains[k] += c->chosen[k] || c->chosen[i] ? 0
                           : k == i                     ? value - c->best[i]
                                                        : GJ_MAX(value - c->best[i], 0);
        }
        c->gains[c->out->exemplars[c->out->labels[i]]] += c->second[i] - c->best[i];
    }
    int64_t worst = -1;
    for (int64_t k = 0; k < n; k++)
        if (c->gains[k] > most && c->gains[k] > fabs(closest - c->preferences[k]) / 2)
            most = c->gains[worst = k];
    return worst;
}

static void choose_central_members(const choice *c)
{
    const int64_t n = c->table->rows, *labels = c->out->labels;
    GJ_ZERO(c->gains, n);
    for (int64_t i = 0; i < n; i++)
        for (int64_t k = 0; k < n; k++)
            c->gains[k] += labels[i] == labels[k] ? similarity(c, i, k) : 0;
    for (int64_t k = n - 1; k >= 0; k--) {
        int64_t *exemplar = &c->out->exemplars[labels[k]];
        *exemplar = c->gains[k] >= c->gains[*exemplar] ? k : *exemplar;
    }
    GJ_ZERO(c->chosen, n);
    for (int64_t e = 0; e < c->out->n_exemplars; e++)
        c->chosen[c->out->exemplars[e]] = true;
}

gj_status gj_settle_exemplars(gj_context *ctx, const gj_matrix *similarities,
                              const double *preferences, bool *chosen, bool repairs,
                              gj_affinity_result *result)
{
    choice c = {similarities, preferences, chosen, result, NULL, NULL, NULL};
    GJ_ALLOC(ctx, c.best, similarities->rows);
    GJ_ALLOC(ctx, c.second, similarities->rows);
    GJ_ALLOC(ctx, c.gains, similarities->rows);
    assign(&c);
    for (int64_t item, left = similarities->rows;
         repairs && left-- && (item = grossest_fault(&c)) >= 0;) {
        chosen[item] = !chosen[item];
        assign(&c);
        GJ_TRY(gj_poll(ctx));
    }
    choose_central_members(&c);
    assign(&c);
    return GJ_OK;
}
