#include "mixture/wide.h"

#include "linalg/dense.h"
#include "linalg/product.h"

enum {
    /* A factor is packed so many columns at a time, down to its diagonal. */
    BAND = 64,
    /* Added to a stride, so that rows do not share the cache's sets. */
    SKEW = 16
};

bool gj_suits_wide(const gj_mixture *model, gj_type type, const gj_matrix *x)
{
    const bool narrow = type == GJ_FLOAT32;
    if (model->type == GJ_TIED || x->rows < 2 || (narrow && x->type != GJ_FLOAT32))
        return false;
    if (model->type == GJ_FULL)
        return x->cols >= (narrow ? 160 : 320);
    if (x->cols < (narrow ? 64 : GJ_MAX(128, 8 * model->n_components)))
        return false;
    for (int64_t i = 0; narrow && i < model->n_components * model->cols; i++)
        if ((float)model->means[i] != model->means[i])
            return false;
    return true;
}

static gj_status pad_rows(gj_context *ctx, const gj_wide_model *wide, const void *values,
                          gj_type type, const void **padded)
{
    const gj_matrix rows = gj_dense(values, type, wide->model->n_components, wide->model->cols);
    void *out;
    GJ_ALLOC_BYTES(ctx, out, rows.rows * wide->stride, gj_type_size(wide->type));
    for (int64_t c = 0; c < rows.rows; c++) {
        const void *from = gj_row_of(&rows, c).values;
        float *narrow = (float *)out + c * wide->stride;
        char *to = (char *)gj_offset(out, wide->type, c * wide->stride);
        const size_t size = gj_type_size(wide->type);
        if (type == wide->type)
            memcpy(to, from, (size_t)rows.cols * size);
        for (int64_t j = 0; type != wide->type && j < rows.cols; j++)
            narrow[j] = (float)((const double *)from)[j];
        memset(to + (size_t)rows.cols * size, 0, (size_t)(wide->stride - rows.cols) * size);
    }
    *padded = out;
    return GJ_OK;
}

gj_status gj_wide_model_init(gj_context *ctx, gj_wide_model *wide, const gj_mixture *model,
                             gj_type type)
{
    *wide = (gj_wide_model){ctx, model, type, gj_padded(model->cols, type), .means = NULL};
    GJ_ALLOC_ZEROS(ctx, wide->zeros, model->cols);
    if (model->type == GJ_DIAGONAL)
        GJ_TRY(pad_rows(ctx, wide, model->factors, type, &wide->scales));
    return model->type == GJ_FULL ? GJ_OK
                                  : pad_rows(ctx, wide, model->means, GJ_FLOAT64, &wide->means);
}

gj_status gj_wide_block_init(gj_context *ctx, gj_row_block *block, const gj_wide_model *wide)
{
    const size_t size = gj_type_size(wide->type);
    block->wide = wide;
    GJ_ALLOC(ctx, block->whitened, 2 * wide->model->cols);
    GJ_ALLOC_BYTES(ctx, block->moved, block->capacity * (wide->stride + SKEW), size);
    if (wide->model->type != GJ_FULL)
        return GJ_OK;
    GJ_ALLOC_BYTES(ctx, block->band, wide->model->cols * (BAND + SKEW), size);
    GJ_ALLOC_BYTES(ctx, block->products, block->capacity * BAND, size);
    return GJ_OK;
}

static void pack_band(const gj_row_block *block, const void *factor, int64_t first, int64_t width)
{
    const gj_type type = block->wide->type;
    const size_t size = gj_type_size(type), bytes = (size_t)width * size;
    const int64_t cols = block->wide->model->cols;
    for (int64_t j = 0; j < first + width; j++) {
        char *to = (char *)gj_offset(block->band, type, j * (BAND + SKEW));
        const char *soon = gj_offset(factor, type, GJ_MIN(j + 8, cols - 1) * cols + first);
        for (size_t at = 0; at < bytes; at += 64)
            __builtin_prefetch(soon + at);
        memcpy(to, gj_offset(factor, type, j * cols + first), bytes);
        if (width < BAND)
            memset(to + bytes, 0, BAND * size - bytes);
    }
}

static void measure_full(gj_row_block *block, gj_window window, int64_t component)
{
    const gj_wide_model *wide = block->wide;
    const gj_typed_product_kernels *kernels = &gj_product_kernels_for(wide->ctx)->of[wide->type];
    const int64_t cols = window.end, stride = wide->stride + SKEW;
    const void *factor = gj_offset(wide->model->factors, wide->type, component * cols * cols);
    double *squares = block->table + component * block->pitch;
    window.origin = wide->model->means + component * cols;
    block->suspect |= !kernels->center(&window, block->moved, stride);
    GJ_ZERO(squares, block->count);
    for (int64_t first = 0; first < cols; first += BAND) {
        const int64_t width = GJ_MIN(BAND, cols - first), padded = gj_padded(width, wide->type);
        pack_band(block, factor, first, width);
        kernels->multiply(&(gj_product){block->count,
                                        padded,
                                        first + width,
                                        block->moved,
                                        stride,
                                        1,
                                        block->band,
                                        BAND + SKEW,
                                        block->products,
                                        padded,
                                        {0}});
        gj_wide_kernels_for(wide->ctx)->add_lengths(block->products, wide->type, block->count,
                                                    padded, squares);
    }
}

/* For a square that floats could not hold. */
static double measure_in_double(const gj_row_block *block, int64_t row, int64_t component)
{
    const gj_wide_model *wide = block->wide;
    const gj_mixture *model = wide->model;
    const gj_dense_kernels *kernels = gj_dense_kernels_for(wide->ctx);
    const void *factor = gj_offset(model->factors, wide->type, gj_covariance_at(model, component));
    const int64_t cols = model->cols;
    double *gaps = block->whitened;
    gj_expand_row(block->pass->x, row, 1, gaps);
    for (int64_t j = 0; j < cols; j++)
        gaps[j] =
            (gaps[j] - model->means[component * cols + j]) *
            (model->type == GJ_FULL ? 1
                                    : gj_value(factor, wide->type, j * gj_diagonal_step(model)));
    return model->type == GJ_FULL
               ? kernels->whitened_length(gaps, factor, wide->type, cols, gaps + cols)
               : kernels->dot(gaps, gaps, cols);
}

void gj_load_wide(gj_row_block *block, int64_t begin, int64_t end)
{
    const gj_wide_model *wide = block->wide;
    const gj_mixture *model = wide->model;
    const gj_pass *pass = block->pass;
    const gj_typed_product_kernels *kernels = &gj_product_kernels_for(wide->ctx)->of[wide->type];
    const int64_t count = block->count = end - begin, padded = gj_round_up(count, 8);
    const gj_window window = {pass->x, NULL, begin, count, 0, model->cols, wide->zeros, NULL, NULL};
    for (int64_t i = 0; i < padded; i++) {
        block->numbers[i] = begin + i;
        block->weights[i] = i >= count ? 0 : pass->weights ? pass->weights[begin + i] : 1;
    }
    void *rows = block->rows ? block->rows : block->moved;
    const int64_t stride = block->rows ? block->stride : wide->stride + SKEW;
    if (block->rows || model->type != GJ_FULL)
        block->suspect |= !kernels->center(&window, rows, stride);
    if (model->type != GJ_FULL)
        gj_wide_kernels_for(wide->ctx)->measure(block, rows, stride);
    for (int64_t c = 0; c < model->n_components && !block->suspect; c++) {
        double *squares = block->table + c * block->pitch;
        if (model->type == GJ_FULL)
            measure_full(block, window, c);
        const double scale =
            model->type == GJ_SPHERICAL ? gj_value(model->factors, wide->type, c) : 1;
        for (int64_t i = 0; i < count; i++)
            squares[i] = wide->type == GJ_FLOAT32 && !(squares[i] > 1e-25 && squares[i] < 1e38)
                             ? measure_in_double(block, begin + i, c)
                             : squares[i] * scale * scale;
        GJ_ZERO(squares + count, padded - count);
    }
}
