#include "outlier/ellipse.h"

#include "base/parallel.h"
#include "base/random.h"

enum {
    BLOCK = GJ_PROJECTED_ROWS,
    MOST_GROUPS = 64
};

gj_status gj_ellipse_init(gj_context *ctx, gj_ellipse *ellipse, int64_t cols)
{
    *ellipse = (gj_ellipse){0};
    GJ_ALLOC_ZEROS(ctx, ellipse->mean, cols);
    GJ_ALLOC_ZEROS(ctx, ellipse->covariance, cols * cols);
    return GJ_OK;
}

static double row_ns(const gj_fitter *f)
{
    return 4 + (double)f->x.cols * (0.3 + (double)f->x.cols / 40);
}

gj_status gj_fitter_init(gj_fitter *f)
{
    gj_context *ctx = f->ctx;
    const int64_t rows = f->x.rows, cols = f->x.cols;
    GJ_TRY(gj_projector_init(ctx, &f->projector, GJ_FLOAT64, cols, cols));
    for (int64_t j = 0; j < cols; j++)
        f->projector.scales[j] = 1;
    f->workers = f->shared ? gj_plan_chunks(ctx, rows, 1, row_ns(f)).workers : 1;
    f->groups = f->shared
                    ? gj_clamp(GJ_MIN(rows / 1024, (2 << 20) / (cols * cols)), 2, MOST_GROUPS) & -2
                    : 1;
    GJ_ALLOC(ctx, f->blocks, f->workers * gj_projector_scratch(&f->projector));
    GJ_ALLOC(ctx, f->partials, f->groups * (cols + 1) * f->projector.stride);
    GJ_ALLOC(ctx, f->ridged, cols * cols);
    GJ_ALLOC(ctx, f->lower, cols * cols);
    GJ_ALLOC(ctx, f->factor, cols * cols);
    GJ_ALLOC(ctx, f->origin, cols);
    GJ_ALLOC(ctx, f->distances, rows);
    GJ_ALLOC(ctx, f->ranked, rows);
    GJ_ALLOC(ctx, f->chosen, rows + 1);
    if (f->weights) {
        GJ_ALLOC(ctx, f->shares, rows);
        GJ_ALLOC(ctx, f->order, rows);
    }
    return GJ_OK;
}

typedef struct {
    const gj_fitter *fitter;
    int64_t count;
} pass;

static gj_status run_groups(gj_fitter *f, double nanoseconds, void (*task)(void *, gj_chunk),
                            void *job)
{
    if (!f->shared) {
        task(job, (gj_chunk){.end = 1});
        return f->ctx->stop;
    }
    gj_plan plan = gj_plan_chunks(f->ctx, f->groups, 1, nanoseconds / (double)f->groups);
    plan.workers = GJ_MIN(plan.workers, f->workers);
    return gj_run(f->ctx, &plan, task, job);
}

static gj_status run_pass(gj_fitter *f, int64_t count, void (*task)(void *, gj_chunk))
{
    return run_groups(f, row_ns(f) * (double)count, task, &(pass){f, count});
}

/* Moves `window` to the next block of the chunk's group, unless there is none. */
static bool next_block(const pass *job, gj_chunk chunk, gj_window *window)
{
    const gj_fitter *f = job->fitter;
    const int64_t end = (chunk.index + 1) * job->count / f->groups;
    window->first = window->count ? window->first + BLOCK : chunk.index * job->count / f->groups;
    window->count = GJ_MIN(BLOCK, end - window->first);
    const bool polls = f->x.cols > 64 || window->first / BLOCK % 64 == 63;
    return window->count > 0 && !(polls && gj_stopping(f->ctx, f->worker + chunk.worker));
}

static void sum_group(void *shared, gj_chunk chunk)
{
    const pass *job = shared;
    const gj_fitter *f = job->fitter;
    const gj_typed_product_kernels *kernels = &f->projector.kernels->of[GJ_FLOAT64];
    const int64_t cols = f->x.cols, stride = f->projector.stride;
    double *block = f->blocks + chunk.worker * gj_projector_scratch(&f->projector);
    double *partial = f->partials + chunk.index * (cols + 1) * stride;
    GJ_ZERO(partial, (cols + 1) * stride);
    gj_window window = {&f->x,     f->chosen, .end = cols,
                        f->origin, f->shares, partial + cols * stride};
    while (next_block(job, chunk, &window)) {
        kernels->center(&window, block, stride);
        kernels->accumulate(
            &(gj_product){
                cols, cols, window.count, block, 1, stride, block, stride, partial, stride, {0}},
            true);
    }
}

gj_status gj_fit_chosen(gj_fitter *f, gj_ellipse *ellipse)
{
    const int64_t cols = f->x.cols, stride = f->projector.stride, size = (cols + 1) * stride;
    double *total = f->partials, *shifts = total + cols * stride;
    double weight = f->weights ? 0 : (double)f->n_chosen;
    for (int64_t i = 0; f->weights && i < f->n_chosen; i++)
        weight += f->shares[f->chosen[i]];
    for (bool cancelled = true, again = false; cancelled; again = true) {
        for (int64_t j = 0; j < cols; j++)
            f->origin[j] = f->zero_mean ? 0 : ellipse->mean[j];
        GJ_TRY(run_pass(f, f->n_chosen, sum_group));
        for (int64_t group = 1; group < f->groups; group++)
            for (int64_t i = 0; i < size; i++)
                total[i] += total[group * size + i];
        cancelled = false;
        for (int64_t i = cols - 1; i >= 0; i--) {
            shifts[i] = f->zero_mean ? 0 : shifts[i] / weight;
            ellipse->mean[i] = f->origin[i] + shifts[i];
            for (int64_t j = i; j < cols; j++)
                ellipse->covariance[i * cols + j] = ellipse->covariance[j * cols + i] =
                    total[i * stride + j] / weight - shifts[i] * shifts[j];
            double *variance = &ellipse->covariance[i * cols + i];
            cancelled |= !again && shifts[i] * shifts[i] > 64 * (*variance + f->ridge[i]);
            *variance = fmax(*variance, 0);
        }
    }
    return GJ_OK;
}

void gj_factor_ellipse(gj_fitter *f, gj_ellipse *ellipse)
{
    const int64_t cols = f->x.cols;
    const gj_dense_kernels *kernels = gj_dense_kernels_for(f->ctx);
    GJ_COPY(f->ridged, ellipse->covariance, cols * cols);
    /* Doubling the diagonal a few times over always succeeds. */
    for (double lift = 1e-13; lift < 1e9; lift *= 100) {
        for (int64_t j = 0; j < cols; j++)
            f->ridged[j * cols + j] = ellipse->covariance[j * cols + j] * (1 + lift) + f->ridge[j];
        if (kernels->inverse_factor(f->ridged, cols, f->lower, f->factor))
            break;
    }
    ellipse->log_volume = 0;
    for (int64_t j = 0; j < cols; j++) {
        ellipse->log_volume += 2 * log(f->lower[j * cols + j]);
        GJ_COPY((double *)f->projector.basis + j * f->projector.stride, f->factor + j * cols, cols);
    }
}

static void measure_group(void *shared, gj_chunk chunk)
{
    const pass *job = shared;
    const gj_fitter *f = job->fitter;
    double *block = f->blocks + chunk.worker * gj_projector_scratch(&f->projector);
    gj_window window = {.x = &f->x};
    while (next_block(job, chunk, &window)) {
        double *distances = f->distances + window.first;
        gj_projected_lengths(&f->projector, window, block, distances);
        for (int64_t i = 0; i < window.count; i++)
            distances[i] = distances[i] < DBL_MAX ? distances[i] : DBL_MAX;
    }
}

gj_status gj_measure_rows(gj_fitter *f, const gj_ellipse *ellipse)
{
    f->projector.origin = ellipse->mean;
    return run_pass(f, f->x.rows, measure_group);
}

/* By group of rows: how many distances are below `low`, and how many from there to `high`. */
typedef struct {
    const gj_fitter *fitter;
    double low, high;
    int64_t below[MOST_GROUPS], inside[MOST_GROUPS], taken[MOST_GROUPS];
} bracket;

static int64_t first_row_of(const gj_fitter *f, int64_t group)
{
    return group * f->x.rows / f->groups;
}

/* Also lists those inside, in the group's own part of `ranked`. */
static void count_group(void *shared, gj_chunk chunk)
{
    bracket *b = shared;
    const gj_fitter *f = b->fitter;
    const int64_t first = first_row_of(f, chunk.index), end = first_row_of(f, chunk.index + 1);
    const double low = b->low, high = b->high, *distances = f->distances;
    double *ranked = f->ranked + first;
    int64_t below = 0, inside = 0;
    for (int64_t i = first; i < end; i++) {
        ranked[inside] = distances[i];
        below += distances[i] < low;
        inside += (distances[i] >= low) & (distances[i] <= high);
    }
    b->below[chunk.index] = below;
    b->inside[chunk.index] = inside;
}

static void choose_in_group(void *shared, gj_chunk chunk)
{
    const bracket *b = shared;
    const gj_fitter *f = b->fitter;
    const double limit = b->low, *distances = f->distances;
    int64_t ties = b->inside[chunk.index], *next = f->chosen + b->taken[chunk.index];
    const int64_t *const end = next + b->below[chunk.index] + ties;
    for (int64_t i = first_row_of(f, chunk.index); next < end; i++) {
        *next = i;
        next += distances[i] < limit;
        if (GJ_UNLIKELY(distances[i] == limit) && ties-- > 0)
            next++;
    }
}

/* Closes the bracket on the distance of that rank. A sample comes first, so that only the rows near
 * it need be ranked. */
static gj_status close_on(gj_fitter *f, int64_t rank, bracket *b)
{
    const int64_t rows = f->x.rows, sample = 1024, margin = 64, middle = rank * sample / rows;
    double *ranked = f->ranked;
    if (rows >= 8 * sample) {
        for (int64_t i = 0; i < sample; i++)
            ranked[i] = f->distances[i * rows / sample];
        b->low = middle >= margin ? gj_select(ranked, sample, middle - margin) : b->low;
        b->high = middle + margin < sample ? gj_select(ranked, sample, middle + margin) : b->high;
    }
    for (;; b->low = -INFINITY, b->high = INFINITY) {
        GJ_TRY(run_groups(f, (double)rows, count_group, b));
        int64_t below = 0, inside = 0;
        for (int64_t group = 0; group < f->groups; inside += b->inside[group++]) {
            below += b->below[group];
            memmove(ranked + inside, ranked + first_row_of(f, group),
                    (size_t)b->inside[group] * sizeof *ranked);
        }
        if (rank >= below && rank < below + inside) {
            b->low = b->high = gj_select(ranked, inside, rank - below);
            return run_groups(f, (double)rows, count_group, b);
        }
    }
}

/* Chooses the rows of the `count` least distances, in rising order of row. */
static gj_status choose_nearest(gj_fitter *f, int64_t count)
{
    bracket b;
    b.fitter = f, b.low = -INFINITY, b.high = INFINITY;
    GJ_TRY(close_on(f, count - 1, &b));
    int64_t ties = f->n_chosen = count;
    for (int64_t group = 0; group < f->groups; group++)
        ties -= b.below[group];
    for (int64_t group = 0, taken = 0; group < f->groups; group++) {
        ties -= b.inside[group] = GJ_MIN(b.inside[group], ties);
        b.taken[group] = taken;
        taken += b.below[group] + b.inside[group];
    }
    return run_groups(f, (double)f->x.rows, choose_in_group, &b);
}

/* Quickselect for the item in which the weight, summed in rising order, reaches `*wanted`. Leaves
 * there what is wanted of that item. */
static gj_keyed select_by_weight(gj_keyed *items, int64_t count, const double *weights,
                                 double *wanted)
{
    gj_rng rng = gj_rng_stream(0, 0);
    for (;;) {
        const int64_t at = gj_random_below(&rng, count);
        const gj_keyed pivot = items[at];
        items[at] = items[--count];
        int64_t below = 0;
        double weight = 0;
        for (int64_t i = 0; i < count; i++) {
            const gj_keyed item = items[i];
            const bool precedes = gj_precedes(item, pivot);
            items[i] = items[below];
            items[below] = item;
            below += precedes;
            weight += weights[item.index] * precedes;
        }
        if (weight >= *wanted) {
            count = below;
            continue;
        }
        *wanted -= weight;
        if (*wanted <= weights[pivot.index] || below == count)
            return pivot;
        *wanted -= weights[pivot.index];
        items += below, count -= below;
    }
}

static gj_status choose_by_weight(gj_fitter *f, double wanted)
{
    int64_t count = 0;
    for (int64_t i = 0; i < f->x.rows; i++) {
        f->order[count] = (gj_keyed){f->distances[i], i};
        count += f->weights[i] > 0;
    }
    const gj_keyed last = select_by_weight(f->order, count, f->weights, &wanted);
    for (int64_t i = count = 0; i < f->x.rows; i++) {
        f->chosen[count] = i;
        count += (f->weights[i] > 0) & !gj_precedes(last, (gj_keyed){f->distances[i], i});
    }
    f->n_chosen = count;
    GJ_COPY(f->shares, f->weights, f->x.rows);
    f->shares[last.index] = fmin(wanted, f->weights[last.index]);
    return GJ_OK;
}

gj_status gj_concentrate(gj_fitter *f, int64_t count, int steps, gj_ellipse *ellipse)
{
    gj_factor_ellipse(f, ellipse);
    ellipse->settled = false;
    for (int step = 0; step < steps && !ellipse->settled; step++) {
        const double before = ellipse->log_volume;
        GJ_TRY(gj_measure_rows(f, ellipse));
        GJ_TRY(f->weights ? choose_by_weight(f, (double)count) : choose_nearest(f, count));
        GJ_TRY(gj_fit_chosen(f, ellipse));
        gj_factor_ellipse(f, ellipse);
        /* The first step may come from other rows, whose volume says nothing of these. */
        ellipse->settled = step > 0 && ellipse->log_volume > before - 1e-7 * (double)f->x.cols;
    }
    return GJ_OK;
}
