#include "distance/sketch.h"

enum {
    SAMPLE_ROWS = 768,
    STRIP = 48
};
/* With less of the variance in the sketch, its bounds rule out too little. */
static const double LEAST_CAPTURED = 0.6;

static double dot(const double *a, const double *b, int64_t count)
{
    double parts[8] = {0};
    int64_t j = 0;
    for (; j + 8 <= count; j += 8)
        for (int part = 0; part < 8; part++)
            parts[part] += a[j + part] * b[j + part];
    for (; j < count; j++)
        parts[0] += a[j] * b[j];
    return gj_sum(parts, 8);
}

/* Gram-Schmidt. A vector that all but lies in the span of the earlier ones becomes zero, which
 * keeps the rest orthogonal far beyond float32's precision. */
static void orthonormalize(double *vectors, int64_t count, int64_t cols)
{
    for (double *vector = vectors; vector < vectors + count * cols; vector += cols) {
        double before = dot(vector, vector, cols), after = before, previous;
        do {
            for (const double *earlier = vectors; earlier < vector; earlier += cols) {
                double overlap = dot(vector, earlier, cols);
                for (int64_t j = 0; j < cols; j++)
                    vector[j] -= overlap * earlier[j];
            }
            previous = after;
            after = dot(vector, vector, cols);
        } while (after < 1e-4 * previous && after > 1e-14 * before);
        double scale = after > 1e-14 * before ? 1 / sqrt(after) : 0;
        for (int64_t j = 0; j < cols; j++)
            vector[j] *= scale;
    }
}

/* Panels without lengths turn the tile into a plain matrix product. */
static void set_basis(const gj_sketch *sketch, const double *vectors)
{
    const int64_t cols = sketch->full->cols, width = sketch->frame.cols;
    for (int64_t slot = 0; slot < width; slot++) {
        float *to = (float *)sketch->basis.values + slot / GJ_PANEL * GJ_PANEL * cols;
        for (int64_t j = 0; j < cols; j++)
            to[j * GJ_PANEL + slot % GJ_PANEL] =
                slot < width - 1 ? (float)vectors[slot * cols + j] : 0;
    }
    GJ_ZERO((float *)sketch->basis.lengths, width);
}

typedef struct {
    const gj_sketch *sketch;
    const gj_tile_kernels *tile;
    const gj_block *sketches;
    gj_block *blocks; /* per worker */
    int32_t *all_rows;
} sketch_job;

void gj_sketch_block(const gj_sketch *sketch, const gj_tile_kernels *kernels, const gj_block *block,
                     const int32_t *all_rows, int64_t count, gj_block out)
{
    const int64_t width = sketch->frame.cols;
    float *lengths = out.lengths;
    GJ_COPY(lengths, (float *)block->lengths, count);
    GJ_ZERO((float *)block->lengths, count);
    gj_tile tile = {block, all_rows, count, &sketch->basis, 0, width};
    kernels->of[GJ_FLOAT32].store(&tile, out.values, width);
    for (int64_t i = 0; i < count; i++) {
        float *row = (float *)out.values + i * width, parts[8] = {0}, rest = lengths[i];
        for (int64_t j = 0; j < width; j += 8)
            for (int part = 0; part < 8; part++)
                parts[part] += row[j + part] * row[j + part];
        for (int part = 0; part < 8; part++)
            rest -= parts[part];
        /* Rounded up by more than the subtraction can have lost. */
        rest = GJ_MAX(rest, 0) + sketch->frame.slack / 2 * lengths[i];
        row[width - 1] = lengths[i] < GJ_FAR ? sqrtf(rest) : 0;
    }
}

static void sketch_rows(void *shared, gj_chunk chunk)
{
    const sketch_job *job = shared;
    gj_block *block = &job->blocks[chunk.worker];
    const int64_t count = chunk.end - chunk.begin;
    block->first = chunk.begin;
    job->tile->of[GJ_FLOAT32].load(block, job->all_rows, count);
    gj_sketch_block(job->sketch, job->tile, block, job->all_rows, count,
                    gj_block_from(job->sketches, chunk.begin));
}

gj_status gj_sketch_points(gj_context *ctx, const gj_sketch *sketch, const gj_points *points,
                           const gj_block *sketches)
{
    gj_mark mark = gj_here(ctx);
    gj_plan plan =
        gj_plan_chunks(ctx, points->x.rows, STRIP, gj_tile_ns(points, sketch->frame.cols));
    sketch_job job = {sketch, gj_tile_kernels_for(ctx), sketches, NULL, NULL};
    GJ_TRY(gj_count_up(ctx, &job.all_rows, STRIP));
    GJ_ALLOC(ctx, job.blocks, plan.workers);
    for (int worker = 0; worker < plan.workers; worker++)
        GJ_TRY(gj_block_init(ctx, &job.blocks[worker], sketch->full, points, STRIP));
    return gj_release(ctx, mark, gj_run(ctx, &plan, sketch_rows, &job));
}

void gj_sketch_pack(const gj_block *sketches, const int32_t *order, const gj_panels *panels)
{
    const int64_t width = sketches->frame->cols;
    for (int64_t slot = 0; slot < gj_round_up(panels->count, GJ_PANEL); slot++) {
        bool live = slot < panels->count;
        gj_block from = gj_block_from(sketches, !live ? 0 : order ? order[slot] : slot);
        float *to = (float *)panels->values + slot / GJ_PANEL * GJ_PANEL * width + slot % GJ_PANEL;
        for (int64_t j = 0; j < width; j++)
            to[j * GJ_PANEL] = live ? -2 * ((float *)from.values)[j] : 0;
        ((float *)panels->lengths)[slot] = live ? *(float *)from.lengths : GJ_EMPTY_SLOT;
    }
}

/* Subspace iteration on a sample (Halko, Martinsson and Tropp, 2011). */
typedef struct {
    gj_points points;
    gj_block rows, sketches;
    double *vectors;
    float *sums;
} sample;

/* Each vector becomes the sum of the rows, weighted by their projections on it. */
static void multiply_back(void *shared, gj_chunk chunk)
{
    const sample *s = shared;
    const int64_t cols = s->points.x.cols;
    GJ_ZERO(s->sums + chunk.begin * cols, (chunk.end - chunk.begin) * cols);
    for (int64_t i = 0; i < SAMPLE_ROWS; i++) {
        const float *restrict row = gj_block_from(&s->rows, i).values;
        for (int64_t v = chunk.begin; v < chunk.end; v++) {
            float weight = ((float *)gj_block_from(&s->sketches, i).values)[v];
            float *restrict sum = s->sums + v * cols;
            for (int64_t j = 0; j < cols; j++)
                sum[j] += weight * row[j];
        }
    }
    for (int64_t j = chunk.begin * cols; j < chunk.end * cols; j++)
        s->vectors[j] = s->sums[j];
}

/* By the mean over rows, so that a few long ones do not speak for the rest. */
static double captured_share(const sample *s)
{
    double lost = 0;
    for (int64_t i = 0; i < SAMPLE_ROWS; i++) {
        gj_block row = gj_block_from(&s->sketches, i);
        double rest = ((float *)row.values)[row.frame->cols - 1];
        lost += rest * rest / (*(float *)row.lengths + GJ_LEAST_SLACK);
    }
    return 1 - lost / SAMPLE_ROWS;
}

static gj_status find_basis(gj_context *ctx, const gj_sketch *sketch, const gj_points *points,
                            double *captured)
{
    const int64_t cols = points->x.cols, count = sketch->frame.cols - 1;
    sample s;
    int64_t *rows;
    int32_t *all_rows;
    GJ_ALLOC(ctx, rows, SAMPLE_ROWS);
    for (int64_t i = 0; i < SAMPLE_ROWS; i++)
        rows[i] = (2 * i + 1) * points->x.rows / (2 * SAMPLE_ROWS);
    GJ_TRY(gj_take_points(ctx, points, rows, SAMPLE_ROWS, &s.points));
    GJ_TRY(gj_block_init(ctx, &s.rows, sketch->full, &s.points, SAMPLE_ROWS));
    GJ_TRY(gj_block_init(ctx, &s.sketches, &sketch->frame, NULL, SAMPLE_ROWS));
    GJ_TRY(gj_count_up(ctx, &all_rows, SAMPLE_ROWS));
    GJ_ALLOC(ctx, s.vectors, count * cols);
    GJ_ALLOC(ctx, s.sums, count * cols);
    gj_tile_kernels_for(ctx)->of[GJ_FLOAT32].load(&s.rows, all_rows, SAMPLE_ROWS);
    for (int64_t v = 0; v < count; v++)
        for (int64_t j = 0; j < cols; j++)
            s.vectors[v * cols + j] =
                ((float *)gj_block_from(&s.rows, v * SAMPLE_ROWS / count).values)[j];

    gj_plan plan = gj_plan_chunks(ctx, count, 4, 0.1 * SAMPLE_ROWS * (double)cols);
    for (int step = 0;; step++) {
        orthonormalize(s.vectors, count, cols);
        set_basis(sketch, s.vectors);
        GJ_TRY(gj_sketch_points(ctx, sketch, &s.points, &s.sketches));
        *captured = captured_share(&s);
        /* Iterating adds a fifth or so to what rows of the sample capture. */
        if (step == 2 || *captured < LEAST_CAPTURED - 0.25)
            return GJ_OK;
        GJ_TRY(gj_run(ctx, &plan, multiply_back, &s));
    }
}

gj_status gj_sketch_create(gj_context *ctx, const gj_frame *frame, const gj_points *points,
                           double pairs, gj_sketch **out)
{
    *out = NULL;
    if (frame->sparse || frame->cols < 128 || frame->cols > 16384 || pairs < 2e6)
        return GJ_OK;
    gj_mark without = gj_here(ctx);
    const int64_t width = frame->cols < 384 ? 32 : 64;
    gj_sketch *sketch;
    GJ_ALLOC(ctx, sketch, 1);
    *sketch =
        (gj_sketch){.full = frame, .frame = {.type = GJ_FLOAT32, .cols = width, .stride = width}};
    /* Each of the m projections is off by at most g|x|, where g is the full frame's, so the sketch
     * is off by sqrt(m) g|x|. The lengths and the sketches' own product add under 4g. */
    gj_frame_bound_errors(&sketch->frame,
                          (int64_t)((sqrt((double)width) + 4) * (double)(frame->cols + 12)));
    GJ_TRY(gj_panels_init(ctx, &sketch->basis, frame, width));
    gj_mark with = gj_here(ctx);
    double captured;
    GJ_TRY(find_basis(ctx, sketch, points, &captured));
    *out = captured >= LEAST_CAPTURED ? sketch : NULL;
    return gj_release(ctx, *out ? with : without, GJ_OK);
}
