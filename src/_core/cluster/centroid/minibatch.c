/* Mini-batch k-means (Sculley, 2010): each centre is the mean of every row that ever chose it. */
#include "cluster/centroid/kmeans.h"

#include "base/sort.h"
#include "cluster/centroid/sparse_step.h"
#include "distance/nearest.h"

/* Streams of the seed. Those below these belong to the starts, and steps count up from the last. */
static const uint64_t SAMPLE_STREAM = UINT64_C(1) << 32, STEP_STREAM = UINT64_C(1) << 33;

gj_minibatch_options gj_minibatch_defaults(int64_t n_clusters)
{
    gj_minibatch_options options = {gj_kmeans_defaults(n_clusters), .batch_size = 1024,
                                    .max_no_improvement = 10, .reassignment_ratio = 0.01};
    options.kmeans.max_iter = 100;
    options.kmeans.tol = 0;
    return options;
}

typedef struct {
    const gj_minibatch_options *options;
    gj_minibatch_state *state;
    int64_t rows, cols, k;
    bool directions;
    const gj_matrix *x; /* or else the reader */
    const gj_row_reader *reader;
    gj_sampler sampler;
    gj_sums sums; /* in multiples of weight_unit */
    double weight_unit;
    double *squared_moves;
    bool centers_lag; /* behind the sums */
} learner;

static gj_status check_options(gj_context *ctx, const gj_minibatch_options *options,
                               const gj_minibatch_state *state)
{
    GJ_REQUIRE(ctx, options && state && state->centers && state->counts,
               "an option or state pointer is null");
    GJ_REQUIRE(ctx, options->batch_size >= 1, "batch_size=%" PRId64 " must be at least 1",
               options->batch_size);
    GJ_REQUIRE(ctx, options->init_size >= 0, "init_size=%" PRId64 " must not be negative",
               options->init_size);
    GJ_REQUIRE(ctx, options->reassignment_ratio >= 0, "reassignment_ratio=%g must not be negative",
               options->reassignment_ratio);
    return GJ_OK;
}

static gj_status learner_init(gj_context *ctx, learner *l, const double *weights)
{
    double lightest, heaviest;
    l->k = l->options->kmeans.n_clusters;
    l->directions = l->options->kmeans.metric == GJ_KMEANS_COSINE;
    GJ_TRY(gj_kmeans_check(ctx, &l->options->kmeans, l->state->n_steps ? INT64_MAX : l->rows,
                           l->cols));
    GJ_TRY(gj_check_fit_weights(ctx, weights, l->rows, &lightest, &heaviest));
    GJ_TRY(gj_sampler_init(ctx, &l->sampler, NULL, lightest < heaviest ? weights : NULL, l->rows));
    l->weight_unit = lightest < heaviest ? l->sampler.total / (double)l->rows : heaviest;
    GJ_REQUIRE(ctx, isfinite(l->weight_unit), "the sum of sample_weight overflows");
    GJ_ALLOC(ctx, l->squared_moves, l->k);
    return gj_sums_init(ctx, &l->sums, l->k, l->cols);
}

static gj_status read_rows(gj_context *ctx, const learner *l, const int64_t *rows, int64_t count,
                           const double *weights, gj_dataset *batch)
{
    gj_matrix x;
    if (l->x) {
        GJ_TRY(gj_take_rows(ctx, l->x, rows, count, &x));
    } else {
        if (!l->reader->read(l->reader->user, rows, count, &x))
            return gj_fail(ctx, GJ_CANCELLED, "the reader failed");
        GJ_TRY(gj_check_shape(ctx, &x));
        GJ_REQUIRE(ctx, x.rows == count && x.cols == l->cols, "the reader gave another shape");
    }
    GJ_TRY(gj_check_values(ctx, &x, "X", rows));
    return gj_dataset_init(ctx, batch, &x, weights, l->directions);
}

/* At least k rows: all of them if there are few, and otherwise draws by weight. */
static gj_status read_sample(gj_context *ctx, const learner *l, gj_rng *rng, gj_dataset *sample)
{
    const gj_minibatch_options *options = l->options;
    int64_t size =
        options->init_size ? options->init_size : 3 * GJ_MIN(options->batch_size, l->rows);
    size = GJ_MIN(size < l->k ? 3 * l->k : size, l->rows);
    int64_t *rows;
    GJ_ALLOC(ctx, rows, size);
    /* One draw from each stratum: distinct rows when the weights are equal, and in file order. */
    for (int64_t i = 0; i < size; i++) {
        int64_t begin = i * (l->rows / size) + GJ_MIN(i, l->rows % size);
        int64_t width = l->rows / size + (i < l->rows % size);
        double at = ((double)i + gj_random_uniform(rng)) / (double)size;
        rows[i] = l->sampler.weights && size < l->rows ? gj_sampler_at(&l->sampler, at)
                                                       : begin + gj_random_below(rng, width);
    }
    GJ_TRY(read_rows(ctx, l, rows, size, size == l->rows ? l->sampler.weights : NULL, sample));
    return gj_dataset_survey(ctx, sample);
}

static gj_status pick_best_start(gj_context *ctx, const learner *l, const gj_dataset *sample)
{
    const gj_kmeans_options *options = &l->options->kmeans;
    double *start, least = INFINITY;
    GJ_ALLOC(ctx, start, l->k * l->cols);
    for (int64_t attempt = 0; attempt < options->n_init; attempt++) {
        double cost = 0;
        GJ_TRY(gj_kmeans_start(ctx, sample, options, attempt, start));
        if (options->n_init > 1)
            GJ_TRY(
                gj_nearest(ctx, &sample->points, start, l->k, sample->weights, NULL, NULL, &cost));
        if (cost < least) {
            least = cost;
            GJ_COPY(l->state->centers, start, l->k * l->cols);
        }
    }
    return GJ_OK;
}

static gj_status sample_variance(gj_context *ctx, const gj_dataset *sample, double *variance)
{
    gj_sums sums;
    int32_t *labels;
    GJ_ALLOC_ZEROS(ctx, labels, sample->points.x.rows);
    GJ_TRY(gj_sums_init(ctx, &sums, 1, sample->points.x.cols));
    GJ_TRY(gj_sums_add(ctx, &sums, sample, labels, NULL));
    return gj_sums_variance(ctx, &sums, sample, variance);
}

/* Where the sample is much of all the rows, centres fitted to it `may_keep` its weight, so that the
 * first batch does not replace them by worse ones. */
static gj_status start(gj_context *ctx, learner *l, bool may_keep, double *variance)
{
    gj_mark mark = gj_here(ctx);
    gj_kmeans_options options = l->options->kmeans;
    gj_rng rng = gj_rng_stream(options.seed, SAMPLE_STREAM);
    gj_dataset sample;
    GJ_TRY(read_sample(ctx, l, &rng, &sample));
    *variance = 0;
    GJ_ZERO(l->state->counts, l->k);
    if (options.tol > 0)
        GJ_TRY(sample_variance(ctx, &sample, variance));
    /* Iterating is dear, and finds little, when the centres hold more values than the sample. */
    const gj_matrix *x = &sample.points.x;
    if (options.refine && (double)x->rows * gj_row_length(x) >= (double)(l->k * l->cols)) {
        gj_kmeans_summary summary;
        options.max_iter = 10;
        options.tol = 1e-4;
        int32_t *labels = NULL;
        if (may_keep && l->rows <= 4 * x->rows)
            GJ_ALLOC(ctx, labels, x->rows);
        GJ_TRY(gj_kmeans_solve(ctx, &sample, &options, l->state->centers, labels, &summary));
        for (int64_t row = 0; labels && row < x->rows; row++)
            l->state->counts[labels[row]] +=
                gj_weight_of(&sample, row) / sample.total_weight * (double)x->rows * l->weight_unit;
    } else {
        GJ_TRY(pick_best_start(ctx, l, &sample));
    }
    l->state->rows_since_reassignment = 0;
    return gj_release(ctx, mark, GJ_OK);
}

/* Gives each cluster that has no sums those of its centre and count. */
static gj_status resume(gj_context *ctx, learner *l)
{
    gj_mark mark = gj_here(ctx);
    gj_dataset absorbed = {
        .points = {gj_dense(l->state->centers, GJ_FLOAT64, l->k, l->cols), NULL}};
    double *weights;
    int32_t *labels;
    GJ_ALLOC(ctx, weights, l->k);
    GJ_TRY(gj_count_up(ctx, &labels, l->k));
    for (int64_t c = 0; c < l->k; c++)
        weights[c] = l->sums.of[c].members ? 0 : l->state->counts[c] / l->weight_unit;
    absorbed.weights = weights;
    GJ_TRY(gj_sums_add(ctx, &l->sums, &absorbed, labels, NULL));
    GJ_ZERO(l->sums.changed, l->k);
    return gj_release(ctx, mark, GJ_OK);
}

static gj_status update_centers(gj_context *ctx, learner *l)
{
    GJ_TRY(gj_sums_to_centers(ctx, &l->sums, l->directions, l->state->centers, l->squared_moves));
    GJ_ZERO(l->sums.changed, l->k);
    l->centers_lag = false;
    return GJ_OK;
}

/* Whether handing a centre's rows to the next centre would cost more than a new centre elsewhere
 * could be expected to save, which is under the cost of an average cluster. */
static bool earns_its_place(gj_context *ctx, const learner *l, int64_t c, double mean_cost)
{
    const double *centers = l->state->centers, *counts = l->state->counts;
    double worth = mean_cost * gj_sum(counts, l->k) / (double)l->k;
    for (int64_t other = 0; other < l->k; other++)
        if (other != c &&
            counts[c] * gj_exact_kernels_for(ctx)->between(centers + c * l->cols,
                                                           centers + other * l->cols, l->cols) <=
                worth)
            return false;
    return true;
}

/* Moves the lightest centres onto rows of the batch, drawn by their `costs` so that none lands on
 * another centre, and gives them the least surviving count. */
static gj_status reassign(gj_context *ctx, learner *l, const gj_dataset *batch, double *costs,
                          double mean_cost, gj_rng *rng)
{
    double *counts = l->state->counts;
    const double threshold = l->options->reassignment_ratio * gj_largest_magnitude(counts, l->k);
    gj_keyed *light;
    int64_t count = 0, *rows;
    GJ_ALLOC(ctx, light, l->k);
    for (int64_t c = 0; c < l->k; c++) {
        if (counts[c] >= threshold)
            continue;
        if (l->centers_lag)
            GJ_TRY(update_centers(ctx, l));
        if (!l->options->kmeans.refine || !earns_its_place(ctx, l, c, mean_cost))
            light[count++] = (gj_keyed){counts[c], c};
        GJ_TRY(gj_poll(ctx));
    }
    gj_sort_keyed(light, count);
    count = GJ_MIN(GJ_MIN(count, batch->points.x.rows / 2), l->k - 1);
    if (count == 0)
        return GJ_OK;
    GJ_ALLOC(ctx, rows, count);
    for (int64_t row = 0; row < batch->points.x.rows; row++)
        costs[row] *= gj_weight_of(batch, row);
    GJ_TRY(gj_draw_distinct(ctx, rng, costs, batch->points.x.rows, rows, 0, count));
    while (count && costs[rows[count - 1]] == 0)
        count--;
    for (int64_t i = 0; i < count; i++)
        counts[light[i].index] = INFINITY;
    double least = INFINITY;
    for (int64_t c = 0; c < l->k; c++)
        least = GJ_MIN(least, counts[c]);
    for (int64_t i = 0; i < count; i++) {
        double *center = l->state->centers + light[i].index * l->cols;
        l->squared_moves[light[i].index] = INFINITY;
        gj_expand_point(&batch->points, rows[i], center);
        counts[light[i].index] = least;
        l->sums.of[light[i].index].members = 0;
    }
    return resume(ctx, l);
}

/* The batch's weights are in multiples of l->weight_unit. */
static gj_status step(gj_context *ctx, learner *l, const gj_dataset *batch, gj_rng *rng,
                      double smoothing)
{
    gj_minibatch_state *state = l->state;
    const int64_t rows = batch->points.x.rows;
    int32_t *labels;
    double *costs, cost;
    GJ_ALLOC(ctx, labels, rows);
    GJ_ALLOC(ctx, costs, rows);
    /* A batch with few values leaves most of each centre unread, so the centres can wait. */
    const bool thin = (double)rows * gj_row_length(&batch->points.x) < 4 * (double)l->cols &&
                      batch->points.x.indptr;
    bool labelled = false;
    if (thin)
        GJ_TRY(gj_label_by_sums(ctx, &l->sums, state->centers, batch, labels, costs, &cost,
                                &labelled));
    if (!labelled) {
        if (l->centers_lag)
            GJ_TRY(update_centers(ctx, l));
        GJ_TRY(gj_nearest(ctx, &batch->points, state->centers, l->k, batch->weights, labels, costs,
                          &cost));
    }
    GJ_TRY(gj_sums_add(ctx, &l->sums, batch, labels, NULL));
    l->centers_lag = true;
    if (!thin || l->options->kmeans.tol > 0)
        GJ_TRY(update_centers(ctx, l));

    bool some_unused = false;
    for (int64_t c = 0; c < l->k; c++) {
        some_unused |= state->counts[c] == 0;
        state->counts[c] = gj_sums_weight(&l->sums, c) * l->weight_unit;
    }
    state->rows_since_reassignment += rows;
    if (batch->total_weight > 0) {
        cost /= batch->total_weight;
        if (some_unused || state->rows_since_reassignment >= 10 * l->k) {
            state->rows_since_reassignment = 0;
            GJ_TRY(reassign(ctx, l, batch, costs, cost, rng));
        }
        cost /= l->directions ? 2 : 1;
        /* The first step measures only the start. */
        state->mean_cost =
            state->n_steps < 2 ? cost : state->mean_cost + smoothing * (cost - state->mean_cost);
    }
    state->n_steps++;
    return GJ_OK;
}

static gj_status random_step(gj_context *ctx, learner *l, int64_t size)
{
    gj_rng rng = gj_rng_stream(l->options->kmeans.seed, STEP_STREAM + (uint64_t)l->state->n_steps);
    gj_dataset batch;
    int64_t *rows;
    GJ_ALLOC(ctx, rows, size);
    for (int64_t i = 0; i < size; i++)
        rows[i] = gj_sampler_at(&l->sampler, gj_random_uniform(&rng));
    GJ_TRY(read_rows(ctx, l, rows, size, NULL, &batch));
    return step(ctx, l, &batch, &rng, fmin(2 * (double)size / (double)(l->rows + 1), 1));
}

static gj_status fit(gj_context *ctx, learner *l, const double *weights)
{
    const gj_minibatch_options *options = l->options;
    gj_minibatch_state *state = l->state;
    double variance, lowest = INFINITY;
    GJ_TRY(check_options(ctx, options, state));
    state->n_steps = 0;
    state->mean_cost = 0;
    GJ_TRY(learner_init(ctx, l, weights));
    GJ_TRY(start(ctx, l, true, &variance));
    GJ_TRY(resume(ctx, l));
    const int64_t size = GJ_MIN(options->batch_size, l->rows);
    const int64_t steps = GJ_MIN(options->kmeans.max_iter, INT64_MAX / l->rows) * l->rows / size;
    for (int64_t stalled = 0; state->n_steps < steps;) {
        gj_mark mark = gj_here(ctx);
        GJ_TRY(gj_release(ctx, mark, random_step(ctx, l, size)));
        GJ_TRY(gj_progress(ctx, "batches", state->n_steps, steps));
        if (state->n_steps == 1)
            continue;
        if (options->kmeans.tol > 0 &&
            gj_sum(l->squared_moves, l->k) <= options->kmeans.tol * variance)
            break;
        stalled = state->mean_cost < lowest ? 0 : stalled + 1;
        lowest = fmin(lowest, state->mean_cost);
        if (options->max_no_improvement >= 0 && stalled >= options->max_no_improvement)
            break;
    }
    return update_centers(ctx, l);
}

static gj_status fit_matrix(gj_context *ctx, const gj_matrix *x, const double *weights,
                            const gj_minibatch_options *options, gj_minibatch_state *state)
{
    GJ_TRY(gj_check_shape(ctx, x));
    learner l = {.options = options, .state = state, .rows = x->rows, .cols = x->cols, .x = x};
    return fit(ctx, &l, weights);
}

gj_status gj_minibatch_fit(gj_context *ctx, const gj_matrix *x, const double *weights,
                           const gj_minibatch_options *options, gj_minibatch_state *state)
{
    return GJ_PUBLIC_CALL(ctx, fit_matrix(ctx, x, weights, options, state));
}

static gj_status fit_reader(gj_context *ctx, const gj_row_reader *reader, int64_t cols,
                            const double *weights, const gj_minibatch_options *options,
                            gj_minibatch_state *state)
{
    GJ_REQUIRE(ctx,
               reader && reader->read && reader->rows <= INT64_C(1) << 48 && cols >= 1 &&
                   cols <= INT32_MAX,
               "the reader is null, or its shape is out of range");
    learner l = {
        .options = options, .state = state, .rows = reader->rows, .cols = cols, .reader = reader};
    return fit(ctx, &l, weights);
}

gj_status gj_minibatch_fit_reader(gj_context *ctx, const gj_row_reader *reader, int64_t cols,
                                  const double *weights, const gj_minibatch_options *options,
                                  gj_minibatch_state *state)
{
    return GJ_PUBLIC_CALL(ctx, fit_reader(ctx, reader, cols, weights, options, state));
}

static gj_status given_step(gj_context *ctx, const gj_matrix *x, const double *weights,
                            const gj_minibatch_options *options, gj_minibatch_state *state)
{
    gj_dataset batch;
    double variance;
    GJ_TRY(check_options(ctx, options, state));
    GJ_TRY(gj_dataset_init(ctx, &batch, x, weights, options->kmeans.metric == GJ_KMEANS_COSINE));
    GJ_TRY(gj_check_values(ctx, x, "X", NULL));
    learner l = {.options = options, .state = state, .rows = x->rows, .cols = x->cols, .x = x};
    GJ_TRY(learner_init(ctx, &l, weights));
    l.weight_unit = batch.weight_unit;
    if (state->n_steps == 0) {
        GJ_TRY(start(ctx, &l, false, &variance));
    } else {
        GJ_TRY(gj_check_vectors(ctx, state->centers, l.k, l.cols, "cluster_centers_"));
        GJ_TRY(resume(ctx, &l));
    }
    gj_rng rng = gj_rng_stream(options->kmeans.seed, STEP_STREAM + (uint64_t)state->n_steps);
    GJ_TRY(step(ctx, &l, &batch, &rng, 1));
    return update_centers(ctx, &l);
}

gj_status gj_minibatch_step(gj_context *ctx, const gj_matrix *x, const double *weights,
                            const gj_minibatch_options *options, gj_minibatch_state *state)
{
    return GJ_PUBLIC_CALL(ctx, given_step(ctx, x, weights, options, state));
}
