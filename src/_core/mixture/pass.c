#include "mixture/pass.h"

#include "base/random.h"
#include "linalg/dense.h"
#include "mixture/wide.h"

enum {
    MOST_BLOCK_ROWS = 256,
    TOTALS = 8
};

static gj_moments moments_at(const gj_mixture *model, double *block)
{
    const int64_t k = model->n_components, stride = gj_round_up(model->cols, 8),
                  masses = gj_round_up(k, 8);
    const int64_t scatters =
        gj_covariance_count(model) * stride * (gj_has_matrices(model) ? stride : 1);
    gj_moments moments = {stride, TOTALS + masses + k * stride + scatters, block, NULL, NULL, NULL};
    if (block) {
        moments.masses = block + TOTALS;
        moments.sums = moments.masses + masses;
        moments.scatters = moments.sums + k * stride;
    }
    return moments;
}

gj_status gj_moments_init(gj_context *ctx, gj_moments *moments, const gj_mixture *model)
{
    double *block;
    GJ_ALLOC(ctx, block, moments_at(model, NULL).size);
    *moments = moments_at(model, block);
    return GJ_OK;
}

typedef struct {
    gj_row_block block;
    gj_incomplete incomplete;
} worker;

typedef struct {
    gj_context *ctx;
    gj_pass pass;
    gj_lane_model lanes;
    gj_wide_model wide; /* all zero unless it is used */
    worker *workers;
    double *partial; /* `size` values for each chunk */
    int64_t size, chunks;
} pass_job;

static void give_responsibilities(gj_row_block *block)
{
    const gj_pass *pass = block->pass;
    const int64_t k = pass->model->n_components;
    GJ_ZERO(block->table, k * block->pitch);
    for (int64_t i = 0; i < block->count; i++) {
        const int64_t row = block->numbers[i];
        if (pass->labels || k == 1) {
            block->table[(pass->labels ? pass->labels[row] : 0) * block->pitch + i] =
                block->weights[i];
            continue;
        }
        gj_rng rng = gj_rng_stream(pass->seed, (uint64_t)(pass->first_row + row));
        double sum = 0;
        for (int64_t c = 0; c < k; c++)
            sum += block->table[c * block->pitch + i] = pass->responsibilities
                                                            ? pass->responsibilities[row * k + c]
                                                            : 1 - gj_random_uniform(&rng);
        for (int64_t c = 0; sum > 0 && c < k; c++)
            block->table[c * block->pitch + i] *= block->weights[i] / sum;
    }
}

static int64_t lane_entries(const gj_mixture *model)
{
    return gj_has_matrices(model) ? model->cols * model->cols : model->cols;
}

static void fold_lanes(const gj_incomplete *scratch, const gj_moments *moments)
{
    const gj_mixture *model = scratch->pass->model;
    const int64_t width = scratch->model->width, cols = model->cols;
    for (int64_t c = 0; c < model->n_components; c++) {
        const double *from = scratch->moments + c;
        double *scatter = gj_scatter_of(moments, model, c);
        moments->masses[c] += from[0];
        for (int64_t j = 0; j < cols; j++)
            moments->sums[c * moments->stride + j] += from[(1 + j) * width];
        for (int64_t i = 0; i < lane_entries(model); i++)
            scatter[i / cols * moments->stride + i % cols] += from[(1 + cols + i) * width];
    }
    GJ_ZERO(scratch->moments, (1 + cols + lane_entries(model)) * width);
}

static bool has_bad_cell(const gj_matrix *x, int64_t row)
{
    bool bad = false;
    for (int64_t j = 0; j < x->cols; j++)
        bad |= fabs(gj_value(gj_row_of(x, row).values, x->type, j)) > gj_largest_allowed(x->type);
    return bad;
}

static void pass_over_chunk(void *shared, gj_chunk chunk)
{
    const pass_job *job = shared;
    const gj_pass *pass = &job->pass;
    const gj_mixture_kernels *kernels = gj_mixture_kernels_for(job->ctx);
    gj_row_block *block = &job->workers[chunk.worker].block;
    const gj_incomplete *scratch = &job->workers[chunk.worker].incomplete;
    double *totals = job->partial + chunk.index * job->size;
    const gj_moments moments = moments_at(pass->model, pass->moments ? totals : NULL);
    GJ_ZERO(totals, job->size);
    for (int64_t first = chunk.begin, blocks = 0; first < chunk.end; first += block->capacity) {
        const int64_t end = GJ_MIN(first + block->capacity, chunk.end);
        int64_t incomplete[MOST_BLOCK_ROWS];
        const int64_t listed = block->wide ? 0 : kernels->load(block, first, end, incomplete);
        if (block->wide)
            gj_load_wide(block, first, end);
        totals[GJ_WEIGHT] +=
            pass->weights ? gj_sum(pass->weights + first, end - first) : (double)(end - first);
        for (int64_t row = first; pass->outputs.imputed && row < end; row++)
            memcpy((void *)gj_offset(pass->outputs.imputed, pass->x->type, row * pass->x->cols),
                   gj_row_of(pass->x, row).values,
                   (size_t)pass->x->cols * gj_type_size(pass->x->type));
        for (int64_t i = 0; i < listed && !(block->suspect |= has_bad_cell(pass->x, incomplete[i]));
             i++) {
            gj_incomplete_kernels_for(job->ctx)->take(scratch, incomplete[i], totals);
            if (pass->x->cols > 32 && gj_stopping(job->ctx, chunk.worker))
                return;
        }
        if (block->suspect ||
            ((++blocks % 16 == 0 || job->size > 1 << 14) && gj_stopping(job->ctx, chunk.worker)))
            return;
        if (block->count)
            pass->offsets ? kernels->expect(block, totals) : give_responsibilities(block);
        if (block->count && pass->moments)
            kernels->accumulate(block, &moments);
    }
    if (pass->marginalize && pass->moments)
        fold_lanes(scratch, &moments);
}

static double *merged(const pass_job *job)
{
    return job->pass.moments ? job->pass.moments->totals : job->partial + job->chunks * job->size;
}

static void merge_chunks(void *shared, gj_chunk chunk)
{
    const pass_job *job = shared;
    double *restrict to = merged(job);
    GJ_COPY(to + chunk.begin, job->partial + chunk.begin, chunk.end - chunk.begin);
    for (const double *from = job->partial + job->size;
         from < job->partial + job->chunks * job->size; from += job->size)
        for (int64_t i = chunk.begin; i < chunk.end; i++)
            to[i] += from[i];
}

static void set_lanes(void *shared, gj_chunk chunk)
{
    const pass_job *job = shared;
    const gj_mixture *model = job->pass.model;
    const gj_lane_model *lanes = &job->lanes;
    const int64_t cols = model->cols, width = lanes->width;
    for (int64_t lane = 0; lane < width; lane++) {
        const int64_t c = GJ_MIN(lane, model->n_components - 1);
        const double *factor = model->factors + gj_covariance_at(model, c);
        if (chunk.index == 0)
            lanes->offsets[lane] = c == lane ? job->pass.offsets[c] : -INFINITY;
        for (int64_t i = chunk.begin; i < chunk.end; i++) {
            lanes->means[i * width + lane] = model->means[c * cols + i];
            if (!gj_has_matrices(model))
                lanes->factors[i * width + lane] = factor[i * gj_diagonal_step(model)];
            for (int64_t j = 0; gj_has_matrices(model) && j < cols; j++) {
                const int64_t from = GJ_MAX(i, j), at = (i * cols + j) * width + lane;
                lanes->factors[at] = factor[i * cols + j];
                lanes->precisions[at] =
                    c < lane ? lanes->precisions[at - 1]
                             : gj_dense_kernels_for(job->ctx)->dot(
                                   factor + i * cols + from, factor + j * cols + from, cols - from);
            }
        }
    }
}

static gj_status prepare_for_missing(gj_context *ctx, pass_job *job, int workers)
{
    const gj_mixture *model = job->pass.model;
    const int64_t cols = model->cols, entries = lane_entries(model);
    const int64_t width = job->lanes.width = gj_round_up(model->n_components, 8);
    GJ_ALLOC(ctx, job->lanes.offsets, width);
    GJ_ALLOC(ctx, job->lanes.means, cols * width);
    GJ_ALLOC(ctx, job->lanes.factors, entries * width);
    GJ_ALLOC(ctx, job->lanes.precisions, entries * width);
    for (int i = 0; i < workers; i++) {
        gj_incomplete *scratch = &job->workers[i].incomplete;
        *scratch = (gj_incomplete){&job->pass, &job->lanes, .missing = NULL};
        GJ_ALLOC(ctx, scratch->missing, cols);
        GJ_ALLOC(ctx, scratch->gaps, cols * width);
        GJ_ALLOC(ctx, scratch->roots, entries * width);
        GJ_ALLOC(ctx, scratch->inverse, entries * 8);
        GJ_ALLOC(ctx, scratch->densities, width);
        GJ_ALLOC_ZEROS(ctx, scratch->moments, job->pass.moments ? (1 + cols + entries) * width : 0);
    }
    gj_plan plan = gj_plan_loop(ctx, cols, (double)(width * (entries + 30)) / 8);
    return gj_run(ctx, &plan, set_lanes, job);
}

/* The means times the tied factor, followed by the origin that they and the rows are taken from. */
static gj_status whiten_means(gj_context *ctx, const gj_mixture *model, double **centers)
{
    const int64_t k = model->n_components, cols = model->cols;
    int64_t heaviest = 0;
    for (int64_t c = 1; c < k; c++)
        heaviest = model->weights[c] > model->weights[heaviest] ? c : heaviest;
    double *gaps;
    GJ_ALLOC(ctx, gaps, cols);
    GJ_ALLOC(ctx, *centers, (k + 1) * cols);
    const double *origin = GJ_COPY(*centers + k * cols, model->means + heaviest * cols, cols);
    for (int64_t c = 0; c < k; c++) {
        for (int64_t j = 0; j < cols; j++)
            gaps[j] = model->means[c * cols + j] - origin[j];
        gj_dense_kernels_for(ctx)->whitened_length(gaps, model->factors, GJ_FLOAT64, cols,
                                                   *centers + c * cols);
    }
    return GJ_OK;
}

static gj_status init_block(gj_context *ctx, gj_row_block *block, const pass_job *job,
                            int64_t capacity, const double *centers)
{
    const gj_pass *pass = &job->pass;
    const gj_mixture *model = pass->model;
    const int64_t stride = gj_round_up(model->cols, 8) | (model->cols > 16 ? 8 : 0);
    *block = (gj_row_block){pass, 0, capacity, stride, capacity + 8, .centers = centers};
    GJ_ALLOC(ctx, block->numbers, capacity);
    GJ_ALLOC_ZEROS(ctx, block->weights, capacity);
    if (job->wide.model)
        GJ_TRY(gj_wide_block_init(ctx, block, &job->wide));
    else
        GJ_ALLOC(ctx, block->columns, model->cols * block->pitch);
    GJ_ALLOC(ctx, block->table, model->n_components * block->pitch);
    if (centers)
        GJ_ALLOC(ctx, block->whitened, model->cols * block->pitch);
    if (!pass->moments)
        return GJ_OK;
    GJ_ALLOC_ZEROS(ctx, block->rows, (capacity + 1) * block->stride);
    GJ_ALLOC(ctx, block->active, capacity);
    if (!gj_has_matrices(model))
        return GJ_OK;
    GJ_ALLOC_ZEROS(ctx, block->gaps, capacity * stride);
    GJ_ALLOC_ZEROS(ctx, block->weighted_gaps, capacity * stride);
    return GJ_OK;
}

/* A chunk has moments of its own, so there are few chunks, and fewer when moments are large. */
static gj_plan plan_pass(gj_context *ctx, const pass_job *job, int64_t *capacity)
{
    const gj_mixture *model = job->pass.narrow ? job->pass.narrow : job->pass.model;
    const int64_t k = model->n_components, cols = model->cols, rows = job->pass.x->rows;
    const double row_ns =
        2 + (double)cols +
        (double)k * (1 + (double)lane_entries(model) / 40) * (job->pass.marginalize ? 6 : 1);
    *capacity = job->wide.model && model->type == GJ_FULL ? MOST_BLOCK_ROWS / 2
                : cols > 64 && gj_has_matrices(model)     ? MOST_BLOCK_ROWS
                : cols > 256 || k > 512                   ? GJ_ROW_GROUP
                : cols > 16 || cols <= 8                  ? 128
                                                          : 96;
    /* Few rows that are slow to score are still shared among threads. */
    const int64_t part =
        job->pass.moments || row_ns < 1e3 ? rows : GJ_MAX(rows / 8, GJ_MIN(rows / 2 + 1, 64));
    *capacity = GJ_MIN(*capacity, gj_round_up(part, GJ_ROW_GROUP));
    const int64_t most_chunks = gj_clamp((8 << 20) / job->size, 4, 128);
    const int64_t grain = GJ_MAX(gj_ceil_div(rows, most_chunks),
                                 (int64_t)((30e3 + 40 * (double)job->size) / row_ns) + 1);
    return gj_plan_chunks(ctx, rows, gj_round_up(grain, *capacity), row_ns);
}

gj_status gj_run_pass(gj_context *ctx, const gj_pass *pass)
{
    gj_mark mark = gj_here(ctx);
    pass_job job = {ctx, *pass, .size = pass->moments ? pass->moments->size : TOTALS};
    if (pass->narrow)
        GJ_TRY(gj_wide_model_init(ctx, &job.wide, pass->narrow, GJ_FLOAT32));
    else if (pass->offsets && !pass->marginalize && gj_suits_wide(pass->model, GJ_FLOAT64, pass->x))
        GJ_TRY(gj_wide_model_init(ctx, &job.wide, pass->model, GJ_FLOAT64));
    int64_t capacity;
    gj_plan plan = plan_pass(ctx, &job, &capacity);
    double *centers = NULL;
    if (pass->offsets && pass->model->type == GJ_TIED)
        GJ_TRY(whiten_means(ctx, pass->model, &centers));
    job.chunks = plan.chunks;
    const bool merges = !pass->moments || plan.chunks > 1;
    if (merges)
        GJ_ALLOC(ctx, job.partial, plan.chunks * job.size + TOTALS);
    else
        job.partial = pass->moments->totals;
    GJ_ALLOC(ctx, job.workers, plan.workers);
    for (int i = 0; i < plan.workers; i++)
        GJ_TRY(init_block(ctx, &job.workers[i].block, &job, capacity, centers));
    if (pass->marginalize)
        GJ_TRY(prepare_for_missing(ctx, &job, plan.workers));
    GJ_TRY(gj_run(ctx, &plan, pass_over_chunk, &job));
    for (int i = 0; i < plan.workers; i++)
        if (job.workers[i].block.suspect) {
            GJ_TRY(gj_check_cells(ctx, pass->x, pass->marginalize));
            return gj_fail(ctx, GJ_INVALID, "X changed while it was being read");
        }
    plan = gj_plan_loop(ctx, job.size, 0.2 * (double)job.chunks);
    if (merges)
        GJ_TRY(gj_run(ctx, &plan, merge_chunks, &job));
    if (pass->outputs.log_likelihood)
        *pass->outputs.log_likelihood = merged(&job)[GJ_LOG_LIKELIHOOD];
    return gj_release(ctx, mark, GJ_OK);
}

gj_status gj_check_cells(gj_context *ctx, const gj_matrix *x, bool marginalize)
{
    if (!marginalize)
        return gj_check_values(ctx, x, "X", NULL);
    for (int64_t row = 0; row < x->rows; row++) {
        if (!has_bad_cell(x, row))
            continue;
        gj_matrix copy;
        GJ_TRY(gj_take_rows(ctx, x, &row, 1, &copy));
        for (int64_t j = 0; j < x->cols; j++)
            if (isnan(gj_value(copy.values, x->type, j)))
                gj_set_value((void *)copy.values, x->type, j, 0);
        return gj_check_values(ctx, &copy, "X", &row);
    }
    return GJ_OK;
}
