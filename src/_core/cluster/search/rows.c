/* Moving one row at a time, with both means following at once (Hartigan, 1975).
 *
 * A row x of weight w that leaves cluster A for B changes the cost by w times
 *
 *     |x - mean B|^2 B / (B + w)  -  |x - mean A|^2 A / (A - w),
 *
 * where A and B also stand for the clusters' weights. Unlike Lloyd's test, this sees a gain for
 * many rows that are already with their nearest mean. */
#include "cluster/search/explorer.h"

#include "distance/bank.h"

enum {
    ALL_ROWS_EVERY = 8, /* sweeps; the others try only the rows that were near to moving */
    MOST_COLD_SWEEPS = 400
};
/* In temperatures, and in shares of the row's own cost. */
static const double FAR_TEMPERATURES = 6, FAR_SHARE = 0.2;

typedef struct {
    const gj_dataset *data;
    const gj_bank_kernels *kernels;
    gj_bank means; /* about the pivot */
    double *masses;
    int64_t *members;
    double *shrinks, shrunk_for; /* B / (B + w) for each cluster, and that w */
    double *row;
    int32_t *labels;
    bool *restless;
    int64_t moves, work;
} mover;

static void set_shrink(mover *m, int64_t cluster)
{
    m->shrinks[cluster] = m->masses[cluster] / (m->masses[cluster] + m->shrunk_for);
}

static void transfer(mover *m, int64_t cluster, double weight)
{
    m->masses[cluster] += weight;
    m->members[cluster] += weight > 0 ? 1 : -1;
    gj_bank_pull(&m->means, cluster, m->row, weight / m->masses[cluster]);
    set_shrink(m, cluster);
}

static void try_row(mover *m, int64_t row, double temperature, gj_rng *rng)
{
    const double weight = gj_weight_of(m->data, row);
    const int32_t own = m->labels[row];
    const double rest = m->masses[own] - weight;
    m->restless[row] = false;
    /* A mean cannot be recovered from under a row that is nearly all of its weight. */
    if (weight == 0 || m->members[own] < 2 || rest < 0x1p-20 * weight)
        return;
    if (weight != m->shrunk_for) {
        m->shrunk_for = weight;
        for (int64_t cluster = 0; cluster < m->means.count; cluster++)
            set_shrink(m, cluster);
    }
    const double *mean = gj_bank_at(&m->means, own);
    double saved = 0;
    gj_expand_row(&m->data->points.x, row, 1, m->row);
    for (int64_t j = 0; j < m->means.cols; j++) {
        m->row[j] -= m->data->pivot[j];
        saved += (m->row[j] - mean[j * GJ_BANK_PANEL]) * (m->row[j] - mean[j * GJ_BANK_PANEL]);
    }
    saved *= m->masses[own] / rest;
    const gj_choice other = m->kernels->nearest_other(&m->means, m->row, m->shrinks, own, NULL);
    const double rise = other.value - saved;
    m->restless[row] = rise < FAR_TEMPERATURES * temperature + FAR_SHARE * saved;
    if (!m->restless[row] || !(gj_is_cheaper(other.value, saved) ||
                               (temperature > 0 && rise < gj_allowed_rise(rng, temperature))))
        return;
    transfer(m, own, -weight);
    transfer(m, m->labels[row] = (int32_t)other.slot, weight);
    m->moves++;
}

static gj_status sweep(gj_context *ctx, mover *m, bool all, double temperature, gj_rng *rng)
{
    m->moves = 0;
    for (int64_t row = 0; row < m->data->points.x.rows; row++)
        if (all || m->restless[row]) {
            try_row(m, row, temperature, rng);
            GJ_TRY(gj_bank_poll(ctx, &m->means, &m->work));
        }
    return GJ_OK;
}

/* From the partition of the best centres. */
static gj_status init_mover(gj_context *ctx, gj_explorer *e, mover *m)
{
    gj_lloyd *lloyd = &e->lloyd;
    const int64_t rows = e->data.points.x.rows, k = lloyd->k;
    *m = (mover){&e->data, gj_bank_kernels_for(ctx), .shrunk_for = -1};
    GJ_TRY(gj_lloyd_jump(ctx, lloyd, e->best));
    GJ_TRY(gj_lloyd_assign(ctx, lloyd));
    GJ_COPY(e->trial, e->best, e->size);
    GJ_TRY(gj_sums_to_centers(ctx, &lloyd->sums, false, e->trial, lloyd->squared_moves));
    for (int64_t i = 0; i < e->size; i++)
        e->trial[i] -= e->data.pivot[i % lloyd->cols];
    GJ_TRY(gj_bank_init(ctx, &m->means, e->trial, k, k, lloyd->cols));
    GJ_ALLOC(ctx, m->masses, k);
    GJ_ALLOC(ctx, m->members, k);
    GJ_ALLOC(ctx, m->shrinks, gj_bank_room(k));
    GJ_ALLOC(ctx, m->row, lloyd->cols);
    GJ_ALLOC(ctx, m->labels, rows);
    GJ_ALLOC(ctx, m->restless, rows);
    GJ_COPY(m->labels, lloyd->assigner.labels, rows);
    for (int64_t cluster = 0; cluster < k; cluster++) {
        m->masses[cluster] = gj_sums_weight(&lloyd->sums, cluster);
        m->members[cluster] = lloyd->sums.of[cluster].members;
    }
    for (int64_t slot = k; slot < gj_bank_room(k); slot++)
        m->shrinks[slot] = 1;
    return GJ_OK;
}

gj_status gj_explorer_move_rows(gj_context *ctx, gj_explorer *e, double temperature,
                                int64_t n_steps)
{
    gj_mark mark = gj_here(ctx);
    mover m;
    GJ_TRY(init_mover(ctx, e, &m));
    /* Clusters are empty only when there are no more distinct rows. */
    if (e->lloyd.k < 2 || gj_lloyd_empty_clusters(&e->lloyd))
        return gj_release(ctx, mark, GJ_OK);
    temperature *= e->best_cost / e->data.total_weight;
    for (int64_t step = 0; step < n_steps; step++) {
        GJ_TRY(sweep(ctx, &m, step % ALL_ROWS_EVERY == 0, temperature * gj_cooled(step, n_steps),
                     &e->rng));
        GJ_TRY(gj_progress(ctx, "moving rows", step + 1, n_steps));
    }
    for (int count = 0, all = true; count < MOST_COLD_SWEEPS; count++) {
        GJ_TRY(sweep(ctx, &m, all, 0, &e->rng));
        if (all && !m.moves)
            break;
        all = !m.moves;
    }
    gj_bank_export(&m.means, e->trial);
    for (int64_t i = 0; i < e->size; i++)
        e->trial[i] += e->data.pivot[i % m.means.cols];
    gj_release(ctx, mark, GJ_OK);
    return gj_explorer_descend(ctx, e, e->trial);
}
