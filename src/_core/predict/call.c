#include "predict/operation.h"

void *gj_call_memory(gj_call *call, int64_t count, size_t size)
{
    /* The slack is what vectors may overrun into, as with any block. */
    const int64_t slack = 8, room = GJ_CALL_STACK - slack - call->stack_used;
    if (count < 0 || count > room * 8 / (int64_t)size)
        return gj_hold(call->ctx, &call->held, count, size);
    double *block = call->stack + call->stack_used;
    call->stack_used += gj_ceil_div(count * (int64_t)size, 8);
    return block;
}

gj_status gj_new_rows(gj_call *call, int64_t width, gj_type type, gj_matrix *rows)
{
    const int64_t count = call->x.rows <= INT64_MAX / width ? call->x.rows * width : -1;
    *rows = gj_dense(gj_call_memory(call, count, gj_type_size(type)), type, call->x.rows, width);
    return rows->values ? GJ_OK : GJ_NO_MEMORY;
}

static gj_status make_dense(gj_call *call)
{
    const gj_matrix x = call->x;
    GJ_TRY(gj_require_memory(call->ctx,
                             (double)x.rows * (double)x.cols * (double)gj_type_size(x.type),
                             "A dense copy of X", "pass fewer rows at a time"));
    GJ_TRY(gj_new_rows(call, x.cols, x.type, &call->x));
    void *cells =
        memset((void *)call->x.values, 0, (size_t)(x.rows * x.cols) * gj_type_size(x.type));
    for (int64_t i = 0; i < x.rows; i++) {
        const gj_row row = gj_row_of(&x, i);
        for (int64_t p = 0; p < row.count; p++)
            gj_set_value(cells, x.type, i * x.cols + (row.columns ? row.columns[p] : p),
                         gj_value(row.values, x.type, p));
    }
    return GJ_OK;
}

static gj_status make_sparse(gj_call *call)
{
    const gj_matrix x = call->x;
    int64_t *indptr, stored = 0;
    int32_t *indices;
    for (int64_t i = 0; i < x.rows; i++)
        for (int64_t j = 0; j < x.cols; j++)
            stored += gj_value(x.values, x.type, i * x.stride + j) != 0;
    GJ_SCRATCH(call, indptr, x.rows + 1);
    GJ_SCRATCH(call, indices, stored);
    void *values = gj_call_memory(call, stored, gj_type_size(x.type));
    if (!values)
        return GJ_NO_MEMORY;
    indptr[0] = stored = 0;
    for (int64_t i = 0; i < x.rows; indptr[++i] = stored)
        for (int64_t j = 0; j < x.cols; j++) {
            const double value = gj_value(x.values, x.type, i * x.stride + j);
            if (value != 0) {
                indices[stored] = (int32_t)j;
                gj_set_value(values, x.type, stored++, value);
            }
        }
    call->x = (gj_matrix){values, x.type, x.rows, x.cols, x.cols, indptr, indices};
    return GJ_OK;
}

gj_status gj_set_layout(gj_call *call, bool sparse)
{
    if (sparse)
        return call->x.indptr ? GJ_OK : make_sparse(call);
    return call->x.indptr || call->x.stride != call->x.cols ? make_dense(call) : GJ_OK;
}

void gj_give_labels(const gj_call *call, const int32_t *found, const int64_t *names)
{
    for (int64_t i = 0; i < call->x.rows; i++)
        call->labels[i] = names ? names[found[i]] : found[i];
}
