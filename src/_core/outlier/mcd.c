/* Fast-MCD: many starts on small samples, of which ever fewer go on to ever larger ones.
 *
 * Samples are drawn from a population's members, so counts get the draws that repeated rows would.
 */
#include <gunjip/outlier.h>

#include "base/parallel.h"
#include "base/quantiles.h"
#include "base/random.h"
#include "base/sort.h"
#include "outlier/ellipse.h"
#include "outlier/population.h"

enum {
    SUBSETS = 5,
    SPREAD_ROWS = 1024,
    MOST_STEPS = 100,
    TAIL_BINS = 256,
    BAND = 4, /* of those bins: a factor of 1.5 */
    GAP = 7   /* a factor of 2 */
};
static const double KEPT_SHARE = 0.975;
static const double RIDGE = 1e-12; /* of a squared spread */

typedef struct {
    gj_context *ctx;
    const gj_matrix *x;
    const gj_mcd_options *options;
    gj_population all;
    double *weights; /* null, or the members in each row */
    int64_t support;
    double leavers;
    bool is_discrete; /* leaving a subspace says nothing of a row */
    double *median, *spread, *ridge;
    gj_ellipse *ellipses;
    int64_t count;
    /* The stage in hand, whose sample is cut into `subsets`. */
    gj_matrix sample;
    const double *sample_weights;
    int64_t subsets, subset_size; /* the latter in members */
    int steps;
    bool starting;
    gj_fitter *fitters;
} search;

/* A column's median absolute deviation or, where most values are equal, the median of the rest. */
static void describe_column(search *s, int64_t j, const int64_t *rows, int64_t count)
{
    const gj_matrix *x = s->x;
    double values[SPREAD_ROWS];
    int64_t differing = 0;
    for (int64_t i = 0; i < count; i++)
        values[i] = gj_value(x->values, x->type, rows[i] * x->stride + j);
    const double median = s->options->assume_centered ? 0 : gj_select(values, count, count / 2);
    for (int64_t i = 0; i < count; i++)
        if ((values[differing] = fabs(values[i] - median)) > 0)
            differing++;
    for (int64_t i = 0; !differing && i < x->rows; i++)
        differing =
            (values[0] = fabs(gj_value(x->values, x->type, i * x->stride + j) - median)) > 0 &&
            gj_members_in(&s->all, i) > 0;
    s->median[j] = median;
    s->spread[j] = differing ? gj_select(values, differing, (differing - 1) / 2) : 0;
}

/* A constant column borrows the others' unit. */
static gj_status describe_columns(search *s)
{
    const int64_t cols = s->x->cols, count = GJ_MIN(s->all.size, SPREAD_ROWS);
    int64_t rows[SPREAD_ROWS];
    double widest = 0, largest = 0;
    for (int64_t i = 0; i < count; i++)
        rows[i] = gj_row_of_member(&s->all, gj_run_start(&s->all, i, count));
    GJ_ALLOC(s->ctx, s->median, cols);
    GJ_ALLOC(s->ctx, s->spread, cols);
    GJ_ALLOC(s->ctx, s->ridge, cols);
    for (int64_t j = 0; j < cols; j++) {
        GJ_TRY(gj_poll(s->ctx));
        describe_column(s, j, rows, count);
        widest = fmax(widest, s->spread[j]);
        largest = fmax(largest, fabs(s->median[j]));
    }
    GJ_TRY(gj_check_spread(s->ctx, s->x->type, widest));
    for (int64_t j = 0; j < cols; j++) {
        s->spread[j] = s->spread[j] ? s->spread[j] : widest ? widest : largest ? largest : 1;
        s->ridge[j] = fmax(RIDGE * s->spread[j] * s->spread[j], 1e-300);
    }
    return GJ_OK;
}

/* Each subset's first two starts need no luck: the coordinatewise median, and all of its rows. The
 * others are random, by turns of as few rows as span the columns and of half the rows. */
static gj_status start(const search *s, gj_fitter *f, int64_t number, gj_ellipse *ellipse)
{
    const int64_t cols = f->x.cols, rows = f->x.rows, turn = number / s->subsets;
    GJ_COPY(ellipse->mean, s->median, cols);
    if (turn == 0) {
        for (int64_t j = 0; j < cols; j++)
            ellipse->covariance[j * cols + j] = s->spread[j] * s->spread[j];
        return GJ_OK;
    }
    gj_rng rng = gj_rng_stream(s->options->seed, (uint64_t)number + SUBSETS);
    const int64_t count =
        turn == 1 ? rows : GJ_MIN(turn % 4 ? cols + 1 : (rows + cols) / 2 + 1, rows);
    for (int64_t i = 0; i < rows; i++)
        f->chosen[i] = i;
    for (int64_t i = 0; i < count; i++) {
        const int64_t other = i + gj_random_below(&rng, rows - i), row = f->chosen[other];
        f->chosen[other] = f->chosen[i];
        f->chosen[i] = row;
    }
    f->n_chosen = count;
    return gj_fit_chosen(f, ellipse);
}

static int64_t support_among(const search *s, int64_t rows)
{
    const double share = (double)s->support / (double)s->all.size;
    return rows == s->all.size ? s->support
                               : gj_clamp((int64_t)ceil(share * (double)rows), 1, rows);
}

static void advance(void *shared, gj_chunk chunk)
{
    const search *s = shared;
    gj_fitter *f = &s->fitters[chunk.worker];
    const int64_t size = s->sample.rows / s->subsets, subset = chunk.index % s->subsets;
    gj_ellipse *ellipse = &s->ellipses[chunk.index];
    f->x = gj_slice_rows(&s->sample, subset * size, (subset + 1) * size);
    if (!s->starting || start(s, f, chunk.index, ellipse) == GJ_OK)
        gj_concentrate(f, support_among(s, s->subset_size), s->steps, ellipse);
}

static gj_status new_fitter(const search *s, gj_matrix x, const double *weights, bool shared,
                            int worker, gj_fitter *f)
{
    *f =
        (gj_fitter){s->ctx, shared, s->options->assume_centered, worker, .x = x, s->ridge, weights};
    return gj_fitter_init(f);
}

/* Subsets are dealt from a stratified draw, so that each spans rows that may be sorted. Unless the
 * caller `needs_rows`, a sample that outnumbers the rows is kept as weights on them. */
static gj_status draw_sample(search *s, int64_t size, bool needs_rows)
{
    const int64_t count = size * s->subsets;
    s->sample = *s->x;
    s->sample_weights = needs_rows ? NULL : s->weights;
    s->subset_size = size;
    if (size == s->all.size && !(needs_rows && s->weights))
        return GJ_OK;
    int64_t *drawn = NULL;
    double *tallies = NULL;
    if (needs_rows || count <= s->x->rows)
        GJ_ALLOC(s->ctx, drawn, count);
    else
        GJ_ALLOC_ZEROS(s->ctx, tallies, s->x->rows);
    gj_rng rng = gj_rng_stream(s->options->seed ^ (uint64_t)count, 0);
    for (int64_t i = 0, begin = 0; i < count; i++) {
        const int64_t end = gj_run_start(&s->all, i + 1, count);
        const int64_t row = gj_row_of_member(&s->all, begin + gj_random_below(&rng, end - begin));
        if (drawn)
            drawn[i % s->subsets * size + i / s->subsets] = row;
        else
            tallies[row]++;
        begin = end;
    }
    s->sample_weights = tallies;
    return drawn ? gj_take_rows(s->ctx, s->x, drawn, count, &s->sample) : GJ_OK;
}

/* Keeps each subset's smallest ellipses, but no two alike. */
static gj_status keep_best(search *s, int64_t survivors)
{
    gj_keyed *order;
    gj_ellipse *before = s->ellipses;
    GJ_CLONE(s->ctx, before, s->count);
    GJ_ALLOC(s->ctx, order, s->count);
    int64_t kept = 0;
    for (int64_t subset = 0; subset < s->subsets; subset++) {
        int64_t count = 0;
        for (int64_t i = subset; i < s->count; i += s->subsets)
            order[count++] = (gj_keyed){before[i].log_volume, i};
        gj_sort_keyed(order, count);
        for (int64_t i = 0, left = survivors; i < count && left; i++)
            if (!i || order[i].key > order[i - 1].key + 1e-9)
                s->ellipses[kept++] = before[order[i].index], left--;
    }
    s->count = kept;
    return GJ_OK;
}

static gj_status run_stage(search *s, int64_t size, int64_t subsets, int steps, int64_t survivors)
{
    gj_context *ctx = s->ctx;
    const gj_mark mark = gj_here(ctx);
    GJ_TRY(gj_progress(ctx, "concentrating", size, s->all.size));
    s->subsets = subsets;
    s->steps = steps;
    GJ_TRY(draw_sample(s, size, s->starting));
    const int64_t rows = s->sample.rows / subsets;
    const double cols = (double)s->x->cols;
    const double ellipse_ns = steps * (double)rows * (10 + cols + cols * cols / 30);
    const gj_plan plan = gj_plan_chunks(ctx, s->count, 1, ellipse_ns);
    GJ_ALLOC(ctx, s->fitters, plan.workers);
    for (int worker = 0; worker < plan.workers; worker++)
        GJ_TRY(new_fitter(s, gj_slice_rows(&s->sample, 0, rows), s->sample_weights, false, worker,
                          &s->fitters[worker]));
    GJ_TRY(gj_run(ctx, &plan, advance, s));
    s->starting = false;
    return gj_release(ctx, mark, keep_best(s, survivors));
}

/* In one column the best rows are a run of the sorted values. Each run of over half holds the
 * middle one, so sums that grow outwards from it never have an outlier taken back out. */
static gj_status choose_run(search *s)
{
    const int64_t rows = s->all.size, middle = rows / 2, h = s->support;
    gj_keyed *order;
    double (*sums)[2], least = INFINITY;
    GJ_ALLOC(s->ctx, s->ellipses, 1);
    GJ_TRY(gj_ellipse_init(s->ctx, s->ellipses, 1));
    const gj_mark mark = gj_here(s->ctx);
    s->subsets = 1;
    GJ_TRY(draw_sample(s, rows, true));
    GJ_ALLOC(s->ctx, order, rows);
    GJ_ALLOC_ZEROS(s->ctx, sums, rows + 1);
    for (int64_t i = 0; i < rows; i++)
        order[i] = (gj_keyed){gj_value(s->sample.values, s->sample.type, i * s->sample.stride), i};
    gj_sort_keyed(order, rows);
    for (int64_t step = 0; step < rows; step++) {
        const int64_t i = step < middle ? middle - 1 - step : step;
        const int64_t to = i + (i >= middle), from = i + (i < middle);
        const double gap = order[i].key - order[middle].key;
        sums[to][0] = sums[from][0] + gap;
        sums[to][1] = sums[from][1] + gap * gap;
    }
    for (int64_t i = 0; i + h <= rows; i++) {
        const double mean = (sums[i][0] + sums[i + h][0]) / (double)h;
        const double variance = (sums[i][1] + sums[i + h][1]) / (double)h - mean * mean;
        if (variance < least) {
            *s->ellipses->mean = order[middle].key + mean;
            *s->ellipses->covariance = fmax(least = variance, 0);
        }
    }
    return gj_release(s->ctx, mark, GJ_OK);
}

/* Leaves the best ellipse first. */
static gj_status narrow_down(search *s)
{
    const int64_t rows = s->all.size, cols = s->x->cols, small = GJ_MAX(300, 5 * cols);
    /* With many columns a random start is hardly ever clean, so few are worth their cost. */
    s->count = gj_clamp(500 * 24 * 24 / (cols * cols), cols > 400 ? 4 : 20, 500);
    GJ_TRY(gj_require_memory(s->ctx, 8.0 * (double)(s->count + 32) * (double)cols * (double)cols,
                             "A robust covariance", "reduce the columns with PCA first"));
    GJ_ALLOC(s->ctx, s->ellipses, s->count);
    for (int64_t i = 0; i < s->count; i++)
        GJ_TRY(gj_ellipse_init(s->ctx, &s->ellipses[i], cols));
    s->starting = true;
    const int64_t few = gj_clamp(s->count / 10, 2, 10);
    if (rows < 2 * small) {
        GJ_TRY(run_stage(s, rows, 1, 3, few));
    } else {
        GJ_TRY(run_stage(s, small, GJ_MIN(rows / small, GJ_MIN(SUBSETS, s->count / 2)), 3, few));
        GJ_TRY(run_stage(s, GJ_MIN(rows, SUBSETS * small), 1, 4, few));
    }
    const int64_t large = GJ_MIN(rows, 25 * small);
    GJ_TRY(run_stage(s, large, 1, large == rows ? MOST_STEPS : 12, large == rows ? 1 : 4));
    return large == rows ? GJ_OK : run_stage(s, GJ_MIN(rows, 8 * large), 1, 4, 1);
}

/* What the covariance of the nearest `share` of normal rows must be multiplied by (Croux and
 * Haesbroeck, 1999). */
static double consistency(double share, double rank)
{
    return share >= 1 ? 1
                      : share / gj_chi_square_cdf(gj_chi_square_quantile(share, rank), rank + 2);
}

static int64_t least_support(const search *s)
{
    return GJ_MIN((s->all.size + s->x->cols + 2) / 2, s->all.size);
}

/* A new row's distance is close to a multiple of F (Hardin and Rocke, 2005). The degrees of freedom
 * are fitted to simulations, as Pison, Van Aelst and Willems (2002) fit their factors: 1 to 40
 * columns, and from 3 rows more than columns to 30 times as many. A larger support gives more of
 * them, up to those of an ordinary covariance. */
static double cutoff_of(const search *s, double rank)
{
    const double spare = fmax((double)s->all.size - rank, 1), least = (double)least_support(s);
    const double fitted = fmin(0.7 + spare / 7 * (1 + spare / 200), spare);
    const double extra = fmax((double)s->support - least, 0) / fmax((double)s->all.size - least, 1);
    const double freedom = fitted + (spare - fitted) * pow(extra, 4) * 0.8;
    return rank * (freedom + rank - 1) / freedom * gj_f_quantile(KEPT_SHARE, rank, freedom);
}

/* Of the ellipse that was factored last: the directions that are not all ridge. */
static double rank_of(const gj_fitter *f, const gj_ellipse *ellipse)
{
    const int64_t cols = f->x.cols;
    double rank = (double)cols;
    for (int64_t j = 0; j < cols; j++) {
        const double added = f->ridged[j * cols + j] - ellipse->covariance[j * cols + j];
        for (int64_t k = j; k < cols; k++)
            rank -= added * f->factor[j * cols + k] * f->factor[j * cols + k];
    }
    return round(rank);
}

static void report(const gj_fitter *f, const gj_ellipse *ellipse, double *location,
                   double *covariance, bool *support)
{
    GJ_COPY(location, ellipse->mean, f->x.cols);
    GJ_COPY(covariance, ellipse->covariance, f->x.cols * f->x.cols);
    GJ_ZERO(support, f->x.rows);
    for (int64_t i = 0; i < f->n_chosen; i++)
        support[f->chosen[i]] = true;
}

/* Real rows have heavier tails than normal ones, so the cutoff moves out to where they thin: the
 * first place from which a distance half as large again takes in at most 3% more of them. Over a
 * tenth of the rows may lie beyond it only if a gap sets them apart, in which twice the distance
 * takes in at most 2% more. Otherwise they are likelier a second kind of normal row. */
static double past_the_tail(const search *s, const double *distances, double cutoff)
{
    const double bin_width = log(1.5) / BAND;
    double counts[TAIL_BINS + GAP] = {0}, beyond = 0;
    for (int64_t i = 0; i < s->x->rows; i++) {
        const double bin =
            distances[i] > cutoff ? log(distances[i] / cutoff) / bin_width : INFINITY;
        if (bin < TAIL_BINS)
            counts[(int)bin] += gj_members_in(&s->all, i);
        beyond += distances[i] > cutoff ? gj_members_in(&s->all, i) : 0;
    }
    const double size = (double)s->all.size;
    bool has_thinned = false;
    for (int first = 0;; beyond -= counts[first++]) {
        has_thinned |= gj_sum(counts + first, BAND) <= 2 + 0.03 * size;
        if (has_thinned && (beyond <= 0.1 * size || gj_sum(counts + first, GAP) <= 2 + 0.02 * size))
            return cutoff * exp(first * bin_width);
    }
}

/* With R the ridge and P the precision, R P R is R across the subspace and next to nothing in it.
 */
static gj_status widen(gj_fitter *f, gj_ellipse *ellipse)
{
    const int64_t cols = f->x.cols;
    const gj_dense_kernels *kernels = gj_dense_kernels_for(f->ctx);
    for (int64_t i = 0; i < cols; i++)
        for (int64_t j = 0; j < cols; j++)
            f->lower[i * cols + j] = f->factor[i * cols + j] * (f->ridge[i] / sqrt(RIDGE));
    for (int64_t i = 0; i < cols; i++)
        for (int64_t j = 0; j < cols; j++)
            ellipse->covariance[i * cols + j] +=
                kernels->dot(f->lower + i * cols, f->lower + j * cols, cols);
    gj_factor_ellipse(f, ellipse);
    return gj_measure_rows(f, ellipse);
}

/* Of the ellipse that was factored and measured last. */
static void report_distances(const gj_fitter *f, gj_mcd *model)
{
    GJ_COPY(model->factor, f->factor, f->x.cols * f->x.cols);
    GJ_COPY(model->distances, f->distances, f->x.rows);
}

/* Puts the rows that leave the subspace beyond the cutoff, and counts them. */
static double mark_leavers(const search *s, const gj_fitter *wide, gj_mcd *model)
{
    double leavers = 0;
    GJ_COPY(model->wide_factor, wide->factor, wide->x.cols * wide->x.cols);
    for (int64_t i = 0; i < wide->x.rows; i++) {
        if (model->distances[i] > wide->distances[i] + model->cutoff)
            leavers += gj_members_in(&s->all, i);
        model->distances[i] = fmin(model->distances[i], wide->distances[i] + model->cutoff);
    }
    return leavers;
}

static gj_status reweight(search *s, gj_fitter *f, gj_ellipse *ellipse, gj_mcd *model)
{
    const int64_t rows = s->x->rows, cols = s->x->cols;
    const double share = model->raw_share = (double)s->support / (double)s->all.size,
                 rank = fmax(rank_of(f, ellipse), 1);
    const double limit = consistency(share, rank) * gj_chi_square_quantile(KEPT_SHARE, rank);
    GJ_TRY(gj_measure_rows(f, ellipse));
    int64_t kept = 0;
    for (int64_t i = 0; i < rows; i++) {
        f->chosen[kept] = i;
        kept += (f->distances[i] < limit) & (!s->weights || s->weights[i] > 0);
    }
    f->n_chosen = kept;
    if (s->weights)
        GJ_COPY(f->shares, s->weights, rows);
    GJ_TRY(gj_fit_chosen(f, ellipse));
    const double correction = consistency(KEPT_SHARE, rank);
    for (int64_t i = 0; i < cols * cols; i++)
        ellipse->covariance[i] *= correction;
    report(f, ellipse, model->location, model->covariance, model->support);
    gj_factor_ellipse(f, ellipse);
    GJ_TRY(gj_measure_rows(f, ellipse));
    report_distances(f, model);
    const double final_rank = rank_of(f, ellipse);
    model->singular = final_rank < (double)cols;
    if (model->singular)
        GJ_TRY(widen(f, ellipse));
    model->cutoff = past_the_tail(s, f->distances, cutoff_of(s, fmax(final_rank, 1)));
    if (model->singular && s->is_discrete) {
        GJ_COPY(model->covariance, ellipse->covariance, cols * cols);
        report_distances(f, model);
        model->singular = false;
    }
    s->leavers = model->singular ? mark_leavers(s, f, model) : 0;
    return GJ_OK;
}

static gj_status estimate(search *s, gj_mcd *model)
{
    const gj_matrix *x = s->x;
    const gj_mark mark = gj_here(s->ctx);
    const bool sorts = x->cols == 1 && 2 * s->support > s->all.size && s->all.size <= 1 << 17 &&
                       !s->options->assume_centered;
    GJ_TRY(sorts ? choose_run(s) : narrow_down(s));
    gj_fitter fitter;
    GJ_TRY(new_fitter(s, *x, s->weights, true, 0, &fitter));
    GJ_TRY(gj_concentrate(&fitter, s->support, MOST_STEPS, s->ellipses));
    /* Summing about the median makes the bits depend on the support alone, not on the way to it. */
    GJ_COPY(s->ellipses->mean, s->median, x->cols);
    GJ_TRY(gj_fit_chosen(&fitter, s->ellipses));
    gj_factor_ellipse(&fitter, s->ellipses);
    report(&fitter, s->ellipses, model->raw_location, model->raw_covariance, model->raw_support);
    return gj_release(s->ctx, mark, reweight(s, &fitter, s->ellipses, model));
}

static gj_status fit(gj_context *ctx, const gj_matrix *x, const double *weights,
                     const gj_mcd_options *options, gj_mcd *model)
{
    GJ_REQUIRE(ctx,
               options && model && model->raw_location && model->raw_covariance &&
                   model->raw_support && model->location && model->covariance && model->support &&
                   model->factor && model->wide_factor && model->distances,
               "the options, the model or one of its arrays is null");
    GJ_TRY(gj_check_shape(ctx, x));
    search s = {.ctx = ctx, .x = x, .options = options, .support = options->support};
    GJ_TRY(gj_population_init(ctx, &s.all, weights, x->rows));
    const int64_t size = s.all.size;
    GJ_REQUIRE(ctx, !x->indptr && size >= 2 && x->rows <= INT64_C(1) << 40,
               "a covariance needs 2 or more dense rows, and n_samples=%" PRId64, size);
    GJ_REQUIRE(ctx, options->support >= 0 && options->support <= size,
               "the support must be from 0 to the %" PRId64 " rows", size);
    GJ_TRY(gj_check_values(ctx, x, "X", NULL));
    if (weights)
        GJ_ALLOC(ctx, s.weights, x->rows);
    for (int64_t i = 0; weights && i < x->rows; i++)
        s.weights[i] = gj_members_in(&s.all, i);
    s.support = s.support ? s.support : least_support(&s);
    GJ_TRY(describe_columns(&s));
    GJ_TRY(estimate(&s, model));
    if (options->support || 4 * s.leavers <= (double)size)
        return GJ_OK;
    /* So many are not outliers. Columns of few values gave a flat half, however ill it fits. */
    s.is_discrete = true;
    s.support = GJ_MAX(s.support, size - size / 4);
    return estimate(&s, model);
}

gj_status gj_mcd_fit(gj_context *ctx, const gj_matrix *x, const double *weights,
                     const gj_mcd_options *options, gj_mcd *model)
{
    return GJ_PUBLIC_CALL(ctx, fit(ctx, x, weights, options, model));
}
