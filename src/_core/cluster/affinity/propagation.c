/* Affinity propagation's messages, exactly, without touching most of them.
 *
 * No availability off the diagonal is positive. So an entry whose similarity has always been below
 * its row's best offer has never been that offer, nor had a positive responsibility. Its
 * responsibility is then `scale` times its similarity less a term of the row, and its availability
 * depends only on the column. With rows sorted by similarity, only a prefix of each is stored. */
#include "base/parallel.h"
#include "base/random.h"
#include "base/sort.h"
#include "cluster/affinity/exemplars.h"

enum {
    BANDS = 32,  /* of rows, each with its own column sums */
    WINDOW = 10, /* iterations in which oscillation is looked for */
    FIRST_SORTED = 256
};

typedef struct {
    double responsibility, availability;
} message;

typedef struct {
    double preference, offset;
    message own;
    int64_t stored, sorted;
    int flips;
} row_state;

typedef struct {
    gj_context *ctx;
    const gj_matrix *table;
    int64_t n;
    double *similarities; /* by row, the highest first as far as they are sorted */
    int32_t *columns;
    message *messages;
    row_state *rows;
    double *totals, *availabilities; /* by column: all the support, and the unstored availability */
    double *partial;
    gj_keyed *scratch;
    double scale, damping, earlier_damping;
} network;

/* Sorts at least twice as much of a row as before. Equal similarities stay together. */
static void sort_more(const network *net, int64_t i, int worker)
{
    const int64_t n = net->n, done = net->rows[i].sorted,
                  wanted = GJ_MIN(GJ_MAX(3 * done, FIRST_SORTED), n - 1);
    const void *values = gj_row_of(net->table, i).values;
    gj_keyed *entries = net->scratch + worker * n;
    double *keys = (double *)entries, *sorted = net->similarities + i * n;
    const double last = done ? sorted[done - 1] : INFINITY;
    for (int64_t k = 0; k < n; k++)
        keys[k] = k == i ? INFINITY : -gj_value(values, net->table->type, k);
    const double least = -gj_select(keys, n, wanted - 1);
    int64_t count = 0;
    for (int64_t k = 0; k < n; k++) {
        const double value = gj_value(values, net->table->type, k);
        entries[count] = (gj_keyed){-value, k};
        count += (value >= least) & (value < last) & (k != i);
    }
    gj_sort_keyed(entries, count);
    for (int64_t p = 0; p < count; p++) {
        sorted[done + p] = -entries[p].key;
        net->columns[i * n + done + p] = (int32_t)entries[p].index;
    }
    net->rows[i].sorted += count;
}

GJ_INLINE double damped(double damping, double before, double now)
{
    return damping * before + (1 - damping) * now;
}

GJ_INLINE double next_availability(const network *net, message m, int32_t column)
{
    return damped(net->earlier_damping, m.availability,
                  GJ_MIN(net->totals[column] - GJ_MAX(m.responsibility, 0), 0));
}

/* Finishes the last iteration's availabilities, and sends this one's responsibilities. */
static void pass_row(const network *net, int64_t i, int worker, double *restrict support)
{
    row_state *row = &net->rows[i];
    const double *similarities = net->similarities + i * net->n, damping = net->damping;
    const int32_t *columns = net->columns + i * net->n;
    message *messages = net->messages + i * net->n;
    double best = row->preference + row->own.availability, second = -INFINITY;
    int64_t leader = -1, p = 0;
    for (; p < net->n - 1; p++) {
        if (p == row->sorted)
            sort_more(net, i, worker);
        if (p >= row->stored && similarities[p] < second)
            break;
        if (p < row->stored)
            messages[p].availability = next_availability(net, messages[p], columns[p]);
        const double offer = similarities[p] + (p < row->stored ? messages[p].availability
                                                                : net->availabilities[columns[p]]);
        second = GJ_MAX(second, GJ_MIN(offer, best));
        leader = offer > best ? p : leader;
        best = GJ_MAX(best, offer);
    }
    for (; row->stored < p && similarities[row->stored] >= best; row->stored++)
        messages[row->stored] = (message){net->scale * similarities[row->stored] - row->offset,
                                          net->availabilities[columns[row->stored]]};
    for (p = 0; p < row->stored; p++) {
        const double sent = messages[p].responsibility = damped(
            damping, messages[p].responsibility, similarities[p] - (p == leader ? second : best));
        support[columns[p]] += GJ_MAX(sent, 0);
    }
    row->own.responsibility =
        damped(damping, row->own.responsibility, row->preference - (leader < 0 ? second : best));
    row->offset = damped(damping, row->offset, best);
}

static void pass_band(void *shared, gj_chunk chunk)
{
    const network net = *(network *)shared;
    double *support = net.partial + chunk.index * net.n;
    GJ_ZERO(support, net.n);
    for (int64_t i = chunk.begin;
         i < chunk.end && !(i % 64 == 63 && gj_stopping(net.ctx, chunk.worker)); i++)
        pass_row(&net, i, chunk.worker, support);
}

/* Returns how many items changed their minds. */
static int64_t pass_columns(network *net, int64_t bands, bool *chosen, int64_t *count)
{
    int64_t changed = *count = 0;
    for (int64_t band = 1; band < bands; band++)
        for (int64_t k = 0; k < net->n; k++)
            net->partial[k] += net->partial[band * net->n + k];
    for (int64_t k = 0; k < net->n; k++) {
        message *own = &net->rows[k].own;
        net->totals[k] = own->responsibility + net->partial[k];
        net->availabilities[k] =
            damped(net->damping, net->availabilities[k], GJ_MIN(net->totals[k], 0));
        own->availability = damped(net->damping, own->availability, net->partial[k]);
        const bool now = own->availability + own->responsibility > 0;
        net->rows[k].flips += now != chosen[k];
        changed += now != chosen[k];
        *count += chosen[k] = now;
    }
    net->scale = damped(net->damping, net->scale, 1);
    net->earlier_damping = net->damping;
    return changed;
}

static bool oscillates(const network *net)
{
    bool found = false;
    for (int64_t k = 0; k < net->n; k++) {
        found |= net->rows[k].flips > 2;
        net->rows[k].flips = net->rows[k].flips > 2 ? 0 : net->rows[k].flips;
    }
    return found;
}

static void write_messages(const network *net, const gj_affinity_result *out)
{
    for (int64_t i = 0, n = net->n; i < n; i++) {
        const row_state *row = &net->rows[i];
        double *responsibilities = out->responsibilities + i * n,
               *availabilities = out->availabilities + i * n;
        gj_expand_row(net->table, i, net->scale, responsibilities);
        for (int64_t k = 0; k < n; k++)
            responsibilities[k] -= row->offset;
        GJ_COPY(availabilities, net->availabilities, n);
        for (int64_t p = i * n; p < i * n + row->stored; p++) {
            responsibilities[net->columns[p]] = net->messages[p].responsibility;
            availabilities[net->columns[p]] =
                next_availability(net, net->messages[p], net->columns[p]);
        }
        responsibilities[i] = row->own.responsibility;
        availabilities[i] = row->own.availability;
    }
}

/* Returns whether all similarities are one value, and all preferences another. */
static bool set_preferences(const network *net, const gj_affinity_options *options)
{
    gj_rng rng = gj_rng_stream(options->seed, 0);
    const double first = gj_value(net->table->values, net->table->type, net->n > 1);
    bool level = true;
    for (int64_t i = 0; i < net->n; i++) {
        const double preference = options->preferences[i],
                     other = gj_value(gj_row_of(net->table, i).values, net->table->type,
                                      (i + 1) % net->n);
        net->rows[i] = (row_state){preference + 1e-9 * fmax(fabs(preference), fabs(other)) *
                                                    (gj_random_uniform(&rng) - 0.5),
                                   .offset = 0};
        level &= preference == options->preferences[0];
        for (int64_t k = 0; level && k < net->n; k++)
            level =
                k == i || gj_value(gj_row_of(net->table, i).values, net->table->type, k) == first;
    }
    return level;
}

static gj_status iterate(network *net, const gj_affinity_options *options, bool *chosen,
                         gj_affinity_result *out)
{
    gj_context *ctx = net->ctx;
    const gj_plan plan =
        gj_plan_chunks(ctx, net->n, gj_ceil_div(net->n, BANDS), 20 + (double)net->n / 8);
    GJ_ALLOC(ctx, net->scratch, plan.workers * net->n);
    for (int64_t unchanged = 0; out->n_iter < options->max_iter && !out->converged;) {
        GJ_TRY(gj_run(ctx, &plan, pass_band, net));
        unchanged = pass_columns(net, plan.chunks, chosen, &out->n_exemplars) ? 1 : unchanged + 1;
        /* Messages that are damped more take longer to show a change. */
        const double patience = (double)options->convergence_iter *
                                (options->damping < 0 ? fmin(0.5 / (1 - net->damping), 3) : 1);
        out->converged = ++out->n_iter > options->convergence_iter &&
                         (double)unchanged >= patience && out->n_exemplars;
        if (options->damping < 0 && out->n_iter % WINDOW == 0 && !out->converged && oscillates(net))
            net->damping = fmin(1 - 0.65 * (1 - net->damping), 0.95);
        GJ_TRY(gj_progress(ctx, "passing messages", out->n_iter, options->max_iter));
    }
    return GJ_OK;
}

static gj_status propagate(gj_context *ctx, const gj_matrix *table,
                           const gj_affinity_options *options, gj_affinity_result *out)
{
    GJ_TRY(gj_check_shape(ctx, table));
    const int64_t n = table->rows;
    GJ_REQUIRE(ctx, !table->indptr && table->cols == n,
               "the similarities must be dense and square");
    GJ_REQUIRE(ctx,
               options && options->preferences && options->damping < 1 && options->max_iter >= 1 &&
                   out && out->exemplars && out->labels &&
                   !out->responsibilities == !out->availabilities,
               "an argument is null, or an option is out of range");
    GJ_TRY(gj_check_vectors(ctx, options->preferences, n, 1, "preference"));
    GJ_TRY(gj_check_values(ctx, table, "X", NULL));
    GJ_TRY(gj_require_memory(
        ctx, 28 * (double)n * (double)n, "Affinity propagation",
        "MeanShift and HDBSCAN also choose the number of clusters, in linear memory"));
    network net = {ctx, table, n, .damping = options->damping < 0 ? 0.5 : options->damping};
    bool *chosen;
    GJ_ALLOC(ctx, net.similarities, n * n);
    GJ_ALLOC(ctx, net.columns, n * n);
    GJ_ALLOC(ctx, net.messages, n * n);
    GJ_ALLOC(ctx, net.rows, n);
    GJ_ALLOC(ctx, net.totals, n);
    GJ_ALLOC(ctx, net.partial, BANDS * n);
    GJ_ALLOC_ZEROS(ctx, net.availabilities, n);
    GJ_ALLOC_ZEROS(ctx, chosen, n);
    out->n_iter = 0;
    /* Then messages would favour no item, and the best is one exemplar or all. */
    out->converged = set_preferences(&net, options);
    for (int64_t k = out->n_exemplars = 0; out->converged && k < n; k++)
        out->n_exemplars += chosen[k] =
            k == 0 || options->preferences[0] > gj_value(table->values, table->type, 1);
    GJ_TRY(iterate(&net, options, chosen, out));
    out->damping = net.damping;
    if (out->responsibilities)
        write_messages(&net, out);
    for (int64_t i = 0; i < n; i++)
        out->labels[i] = -1;
    return out->n_exemplars
               ? gj_settle_exemplars(ctx, table, options->preferences, chosen, out->converged, out)
               : GJ_OK;
}

gj_status gj_affinity_propagation(gj_context *ctx, const gj_matrix *similarities,
                                  const gj_affinity_options *options, gj_affinity_result *result)
{
    return GJ_PUBLIC_CALL(ctx, propagate(ctx, similarities, options, result));
}
