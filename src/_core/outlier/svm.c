/* The dual of the one-class machine: minimise a'Ka / 2, with 0 <= a <= weights and a fixed sum.
 *
 * SMO runs on a working set whose kernel fits in the processor's cache, and the gradient of all
 * other rows then follows in one threaded pass (Joachims, 1999). A row's gradient is also its
 * score. */
#include "base/parallel.h"
#include "base/random.h"
#include "base/sort.h"
#include "outlier/expansion.h"

enum {
    SET = 256,
    /* With fewer values in a row, reading a kernel from memory takes longer than computing it. */
    CACHED_FROM = 24
};
static const double DEFAULT_NU = 0.05, DEFAULT_FLAGGED = 0.04;

typedef struct {
    gj_context *ctx;
    const gj_matrix *x;
    const gj_svm_options *options;
    gj_expansion expansion;
    double *alphas, *gradients, *bounds, total;
    double kernel_size; /* the mean of the diagonal over the first working set */
    int64_t *active, n_active;
    double *ranked;
    int64_t *listed; /* scratch, as long as `ranked` */
    bool *in_set;
    int64_t set[SET], n_set;
    gj_subproblem local;
    /* Kernel columns of free variables, which keep changing. Valid for the active rows. */
    double **cached, **spare;
    int64_t n_spare, unallocated;
} solver;

/* The weighted variance of all cells, about a first guess at their mean. */
static double cell_variance(const solver *s, double origin, double *mean)
{
    const gj_matrix *x = s->x;
    double weight = 0, sum = 0, squares = 0;
    for (int64_t i = 0; i < x->rows; i++) {
        const gj_row row = gj_row_of(x, i);
        const double absent = (double)(x->cols - row.count);
        double row_sum = -origin * absent, row_squares = origin * origin * absent;
        for (int64_t p = 0; p < row.count; p++) {
            const double moved = gj_value(row.values, x->type, p) - origin;
            row_sum += moved;
            row_squares += moved * moved;
        }
        weight += s->bounds[i] * (double)x->cols;
        sum += s->bounds[i] * row_sum;
        squares += s->bounds[i] * row_squares;
    }
    *mean = origin + sum / weight;
    return squares / weight - sum / weight * (sum / weight);
}

static gj_status choose_gamma(const solver *s, gj_svm_kernel *kernel)
{
    const gj_matrix *x = s->x;
    if (kernel->kind == GJ_SVM_PRECOMPUTED) {
        GJ_REQUIRE(s->ctx, x->rows == x->cols,
                   "a precomputed kernel must be square, not %" PRId64 " by %" PRId64, x->rows,
                   x->cols);
        kernel->gamma = 0;
        return GJ_OK;
    }
    const gj_row first = gj_row_of(x, 0);
    const double corner = first.count == x->cols ? gj_value(first.values, x->type, 0) : 0;
    double widest = 0, mean = corner;
    for (int64_t i = 0; i < x->rows && widest < gj_smallest_allowed(x->type); i++)
        for (int64_t p = 0; p < gj_row_of(x, i).count; p++)
            widest = fmax(widest, fabs(gj_value(gj_row_of(x, i).values, x->type, p) - corner));
    GJ_TRY(gj_check_spread(s->ctx, x->type, widest));
    if (kernel->gamma < 0) {
        cell_variance(s, mean, &mean);
        const double variance = cell_variance(s, mean, &mean);
        kernel->gamma = variance > 0 ? 1 / (variance * (double)x->cols) : 1;
    }
    return GJ_OK;
}

/* Every row that counts becomes active, and those that were not get their gradient afresh. */
static gj_status activate_all(solver *s)
{
    const gj_mark mark = gj_here(s->ctx);
    int64_t *stale, n_stale = 0, n_support = 0, at = 0;
    GJ_ALLOC(s->ctx, stale, s->x->rows);
    for (int64_t i = 0; i < s->x->rows; i++) {
        if (at < s->n_active && s->active[at] == i) {
            at++;
        } else if (s->bounds[i] > 0) {
            stale[n_stale++] = i;
            s->gradients[i] = 0;
        }
        if (s->alphas[i] > 0) {
            s->listed[n_support] = i;
            s->ranked[n_support++] = s->alphas[i];
        }
        if (s->cached[i])
            s->spare[s->n_spare++] = s->cached[i];
        s->cached[i] = NULL;
    }
    s->n_active = 0;
    for (int64_t i = 0; i < s->x->rows; i++)
        if (s->bounds[i] > 0)
            s->active[s->n_active++] = i;
    const gj_kernel_pass pass = {
        stale, n_stale, s->x, s->listed, s->ranked, n_support, .sums = s->gradients};
    return gj_release(s->ctx, mark, gj_expand(&s->expansion, &pass));
}

/* Orders the rows by their score under the first few. The lowest are the likeliest support. */
static gj_status rank_by_probes(solver *s, int64_t probes)
{
    const gj_mark mark = gj_here(s->ctx);
    const int64_t rows = s->x->rows;
    gj_keyed *order;
    GJ_ALLOC(s->ctx, order, rows);
    for (int64_t v = 0; v < probes; v++)
        s->ranked[v] = s->bounds[s->listed[v]];
    GJ_ZERO(s->gradients, rows);
    GJ_TRY(gj_expand(&s->expansion, &(gj_kernel_pass){NULL, rows, s->x, s->listed, s->ranked,
                                                      probes, .sums = s->gradients}));
    for (int64_t i = 0; i < rows; i++)
        order[i] = (gj_keyed){s->gradients[i], i};
    GJ_TRY(gj_sort_many(s->ctx, order, rows));
    for (int64_t i = 0; i < rows; i++)
        s->listed[i] = order[i].index;
    return gj_release(s->ctx, mark, GJ_OK);
}

/* Fills rows to their bounds, in a fixed, scattered order unless a better one is cheap. */
static gj_status start(solver *s)
{
    gj_rng rng = {0};
    const int64_t rows = s->x->rows;
    for (int64_t i = 0; i < rows; i++) {
        const int64_t other = gj_random_below(&rng, i + 1);
        s->listed[i] = i;
        s->listed[i] = s->listed[other];
        s->listed[other] = i;
    }
    const int64_t probes = (int64_t)((double)rows * s->total / gj_sum(s->bounds, rows) / 4);
    if (s->expansion.kernel.kind == GJ_SVM_RBF && rows > SET && probes >= 8)
        GJ_TRY(rank_by_probes(s, GJ_MIN(probes, SET)));
    double left = s->total;
    for (int64_t i = 0; i < rows && left > 0; i++)
        left -= s->alphas[s->listed[i]] = fmin(s->bounds[s->listed[i]], left);
    return GJ_OK;
}

typedef struct {
    double lowest;  /* gradient among the variables that can rise */
    double highest; /* among those that can fall */
    double mean;    /* over the support, which is the size of a score */
} kkt_state;

static kkt_state survey(const solver *s)
{
    kkt_state found = {INFINITY, -INFINITY, 0};
    double mass = 0;
    for (int64_t at = 0; at < s->n_active; at++) {
        const int64_t i = s->active[at];
        const double alpha = s->alphas[i], gradient = s->gradients[i];
        found.lowest = alpha < s->bounds[i] && gradient < found.lowest ? gradient : found.lowest;
        found.highest = alpha > 0 && gradient > found.highest ? gradient : found.highest;
        found.mean += alpha * gradient;
        mass += alpha;
    }
    found.mean /= mass > 0 ? mass : 1;
    return found;
}

/* Sets aside the variables at a bound that no violating pair could now include. */
static void shrink(solver *s, kkt_state kkt)
{
    int64_t kept = 0;
    for (int64_t at = 0; at < s->n_active; at++) {
        const int64_t i = s->active[at];
        const double alpha = s->alphas[i], gradient = s->gradients[i],
                     gap = kkt.highest - kkt.lowest;
        s->active[kept] = i;
        kept += s->in_set[i] || !((alpha == 0 && gradient > kkt.highest + gap) ||
                                  (alpha == s->bounds[i] && gradient < kkt.lowest - gap));
    }
    s->n_active = kept;
}

/* Adds the `wanted` variables of highest gradient that can fall, or of lowest that can rise. */
static void add_extremes(solver *s, bool falling, int64_t wanted)
{
    int64_t count = 0;
    const double sign = falling ? -1 : 1;
    for (int64_t at = 0; at < s->n_active; at++) {
        const int64_t i = s->listed[count] = s->active[at];
        s->ranked[count] = sign * s->gradients[i];
        count += (!s->in_set[i]) & (falling ? s->alphas[i] > 0 : s->alphas[i] < s->bounds[i]);
    }
    const double limit = count > wanted ? gj_select(s->ranked, count, wanted - 1) : INFINITY;
    for (int ties = 0; ties < 2; ties++)
        for (int64_t at = 0; at < count && wanted; at++) {
            const double key = sign * s->gradients[s->listed[at]];
            if (ties ? key == limit : key < limit) {
                s->in_set[s->set[s->n_set++] = s->listed[at]] = true;
                wanted--;
            }
        }
}

static bool is_free(const solver *s, int64_t i)
{
    return s->alphas[i] > 0 && s->alphas[i] < s->bounds[i];
}

/* The newest free variables stay, or the method would zigzag. */
static void choose_set(solver *s)
{
    int64_t kept = 0, n_free = 0;
    for (int64_t at = 0; at < s->n_set; at++)
        n_free += is_free(s, s->set[at]);
    for (int64_t at = 0; at < s->n_set; at++) {
        const int64_t i = s->set[kept] = s->set[at];
        kept += s->in_set[i] = is_free(s, i) && n_free-- <= SET / 2;
    }
    s->n_set = kept;
    add_extremes(s, true, (SET - s->n_set) / 2);
    add_extremes(s, false, SET - s->n_set);
}

static gj_status load_set(solver *s)
{
    gj_subproblem *local = &s->local;
    double *table = (double *)local->table, *diagonal = (double *)local->diagonal;
    const int64_t stride = local->stride = gj_padded(s->n_set, GJ_FLOAT64);
    GJ_TRY(gj_expand(&s->expansion, &(gj_kernel_pass){s->set, s->n_set, s->x, s->set, NULL,
                                                      s->n_set, .table = table, stride}));
    for (int64_t at = 0; at < stride; at++) {
        const bool live = at < s->n_set;
        const int64_t i = s->set[live ? at : 0];
        local->alphas[at] = live ? s->alphas[i] : 0;
        local->gradients[at] = s->gradients[i];
        ((double *)local->bounds)[at] = live ? s->bounds[i] : 0;
        diagonal[at] = live ? table[at * stride + at] : 0;
        if (live)
            GJ_ZERO(table + at * stride + s->n_set, stride - s->n_set);
    }
    return GJ_OK;
}

typedef struct {
    const solver *solver;
    const double *columns[SET];
    double changes[SET];
    int64_t count;
} cached_update;

static void add_cached(void *shared, gj_chunk chunk)
{
    const cached_update *job = shared;
    const int64_t *active = job->solver->active;
    double *gradients = job->solver->gradients;
    const bool all = job->solver->n_active == job->solver->x->rows;
    for (int64_t v = 0; v < job->count; v++) {
        const double change = job->changes[v], *column = job->columns[v];
        for (int64_t i = chunk.begin; all && i < chunk.end; i++)
            gradients[i] += change * column[i];
        for (int64_t at = chunk.begin; !all && at < chunk.end; at++)
            gradients[active[at]] += change * column[active[at]];
    }
}

/* Stores the set's new values, and has the gradient follow them. */
static gj_status store_set(solver *s)
{
    cached_update known = {.solver = s};
    int64_t moved[SET], n_moved = 0;
    double changes[SET], *columns[SET];
    bool fills = false;
    for (int64_t at = 0; at < s->n_set; at++) {
        const int64_t i = s->set[at];
        const double change = s->local.alphas[at] - s->alphas[i];
        s->alphas[i] = s->local.alphas[at];
        if (change != 0 && s->cached[i]) {
            known.columns[known.count] = s->cached[i];
            known.changes[known.count++] = change;
        } else if (change != 0) {
            if (is_free(s, i) && !s->n_spare && s->unallocated-- > 0)
                GJ_ALLOC(s->ctx, s->spare[s->n_spare++], s->x->rows);
            columns[n_moved] = s->cached[i] =
                is_free(s, i) && s->n_spare ? s->spare[--s->n_spare] : NULL;
            fills |= s->cached[i] != NULL;
            moved[n_moved] = i;
            changes[n_moved++] = change;
        }
    }
    const gj_plan plan = gj_plan_chunks(s->ctx, s->n_active, 2048, 0.5 * (double)known.count);
    GJ_TRY(gj_run(s->ctx, &plan, add_cached, &known));
    GJ_TRY(gj_expand(&s->expansion,
                     &(gj_kernel_pass){s->active, s->n_active, s->x, moved, changes, n_moved,
                                       s->gradients, fills ? columns : NULL, NULL, 0}));
    for (int64_t at = 0; at < s->n_set; at++)
        if (s->cached[s->set[at]] && !is_free(s, s->set[at])) {
            s->spare[s->n_spare++] = s->cached[s->set[at]];
            s->cached[s->set[at]] = NULL;
        }
    return GJ_OK;
}

/* Scores fall with nu and with the kernel's size, so the tolerance must follow them down. */
static double tolerance_at(const solver *s, kkt_state kkt)
{
    const double most = s->total * s->kernel_size;
    const double score = fmax(fabs(kkt.mean), most / (double)s->x->rows);
    return fmax(s->options->tol * fmin(score, 1), fmax(1e-13 * most, DBL_MIN));
}

static gj_status solve(solver *s, gj_svm_summary *summary)
{
    const int64_t most_pairs = s->options->max_iter < 0 ? INT64_MAX : s->options->max_iter;
    GJ_TRY(start(s));
    GJ_TRY(activate_all(s));
    int64_t everyone = s->n_active;
    bool stuck = false;
    for (int64_t round = 0;; round++) {
        const kkt_state kkt = survey(s);
        GJ_REQUIRE(s->ctx, isfinite(kkt.mean), "the kernel's values overflow; rescale the data");
        const double gap = kkt.highest - kkt.lowest;
        summary->converged = stuck || (round && gap < tolerance_at(s, kkt));
        if (summary->converged || summary->n_iter >= most_pairs) {
            if (s->n_active == everyone)
                return GJ_OK;
            GJ_TRY(activate_all(s));
            stuck = false;
            continue;
        }
        GJ_TRY(gj_progress(s->ctx, "optimising", everyone - s->n_active, everyone));
        if (s->options->shrinking && round)
            shrink(s, kkt);
        choose_set(s);
        GJ_TRY(load_set(s));
        for (int64_t at = 0; !round && at < s->n_set; at++)
            s->kernel_size += fabs(s->local.diagonal[at]) / (double)s->n_set;
        const double local_gap = fmax(tolerance_at(s, kkt), s->n_set == everyone ? 0 : gap / 10);
        const int64_t pairs = gj_svm_kernels_for(s->ctx)->optimize(
            &s->local, local_gap, GJ_MIN(most_pairs - summary->n_iter, 16 * SET));
        summary->n_iter += pairs;
        stuck = !pairs;
        GJ_TRY(store_set(s));
    }
}

/* With few rows or many columns, much of a support vector's score is its own term, which a new row
 * lacks. Taking that term out gives the scores that new rows can expect. */
static gj_status leave_one_out_offset(solver *s, double *offset)
{
    gj_keyed *order;
    GJ_ALLOC(s->ctx, order, s->n_active);
    int64_t count = 0;
    double weight = s->total / DEFAULT_NU, lightest = 1;
    for (int64_t at = 0; at < s->n_active; at++)
        lightest = fmin(lightest, s->bounds[s->active[at]]);
    for (int64_t at = 0; at < s->n_active; at++) {
        const int64_t i = s->active[at];
        if (s->alphas[i] == 0)
            continue;
        double own;
        GJ_TRY(gj_expand(&s->expansion,
                         &(gj_kernel_pass){&i, 1, s->x, &i, NULL, 1, .table = &own, 1}));
        const double alpha = lightest < 1 ? s->alphas[i] : fmin(s->alphas[i], 1);
        order[count++] = (gj_keyed){s->gradients[i] - alpha * own, i};
    }
    gj_sort_keyed(order, count);
    int64_t at = 0;
    for (double left = DEFAULT_FLAGGED * weight; at + 1 < count; at++)
        if ((left -= s->bounds[order[at].index]) < s->bounds[order[at + 1].index])
            break;
    *offset = fmin(*offset, order[at].key);
    return GJ_OK;
}

static gj_status allocate(solver *s, const double *weights)
{
    gj_context *ctx = s->ctx;
    const int64_t rows = s->x->rows, set = gj_padded(GJ_MIN(SET, rows), GJ_FLOAT64);
    GJ_ALLOC(ctx, s->bounds, rows);
    for (int64_t i = 0; i < rows; i++)
        s->bounds[i] = weights ? weights[i] : 1;
    GJ_ALLOC(ctx, s->gradients, rows);
    GJ_ALLOC(ctx, s->active, rows);
    GJ_ALLOC(ctx, s->ranked, rows);
    GJ_ALLOC(ctx, s->listed, rows);
    GJ_ALLOC_ZEROS(ctx, s->in_set, rows);
    GJ_ALLOC_ZEROS(ctx, s->cached, rows);
    if (s->options->kernel.kind != GJ_SVM_PRECOMPUTED && gj_row_length(s->x) >= CACHED_FROM &&
        rows > SET)
        s->unallocated = (int64_t)fmin(s->options->cache_bytes / 8 / (double)rows, (double)rows);
    GJ_ALLOC(ctx, s->spare, s->unallocated + 1);
    GJ_ALLOC(ctx, s->local.table, set * set);
    GJ_ALLOC(ctx, s->local.diagonal, set);
    GJ_ALLOC(ctx, s->local.bounds, set);
    GJ_ALLOC(ctx, s->local.alphas, set);
    GJ_ALLOC(ctx, s->local.gradients, set);
    return GJ_OK;
}

static gj_status fit(gj_context *ctx, const gj_matrix *x, const double *weights,
                     const gj_svm_options *options, double *coefficients, gj_svm_summary *summary)
{
    GJ_REQUIRE(ctx, options && coefficients && summary, "the options or an output is null");
    GJ_REQUIRE(
        ctx, options->nu >= 0 && options->nu <= 1 && options->tol > 0 && options->cache_bytes >= 0,
        "nu must be from 0 to 1, tol positive, and the cache's size not negative");
    GJ_TRY(gj_check_svm_kernel(ctx, &options->kernel, x));
    double lightest, heaviest;
    GJ_TRY(gj_check_fit_weights(ctx, weights, x->rows, &lightest, &heaviest));
    solver s = {.ctx = ctx, .x = x, .options = options, .alphas = coefficients};
    GJ_TRY(allocate(&s, weights));
    GJ_ZERO(coefficients, x->rows);
    s.total = (options->nu ? options->nu : DEFAULT_NU) * gj_sum(s.bounds, x->rows);
    GJ_REQUIRE(ctx, s.total >= DBL_MIN && s.total <= DBL_MAX,
               "nu times the total weight is out of range");
    *summary = (gj_svm_summary){.kernel = options->kernel};
    GJ_TRY(choose_gamma(&s, &summary->kernel));
    GJ_TRY(gj_expansion_init(ctx, &s.expansion, &summary->kernel, x, x->rows));
    GJ_TRY(solve(&s, summary));
    /* Anything between the two is optimal. Where they cross, the lower one flags only rows at their
     * bounds, and so keeps the promise of nu. The margin covers the order of summation. */
    const kkt_state kkt = survey(&s);
    summary->offset =
        kkt.lowest == INFINITY ? kkt.highest : fmin(kkt.lowest, (kkt.lowest + kkt.highest) / 2);
    if (!options->nu)
        GJ_TRY(leave_one_out_offset(&s, &summary->offset));
    summary->offset -= 1e-12 * s.total * s.kernel_size;
    return GJ_OK;
}

gj_svm_options gj_svm_defaults(void)
{
    return (gj_svm_options){.kernel = {GJ_SVM_RBF, -1, 0, 3},
                            .tol = 1e-3,
                            .shrinking = true,
                            .cache_bytes = 200 << 20,
                            .max_iter = -1};
}

gj_status gj_svm_fit(gj_context *ctx, const gj_matrix *x, const double *weights,
                     const gj_svm_options *options, double *coefficients, gj_svm_summary *summary)
{
    return GJ_PUBLIC_CALL(ctx, fit(ctx, x, weights, options, coefficients, summary));
}
