/* Operations that turn rows into other rows before a model sees them. */
#include <gunjip/subspace.h>

#include "predict/operation.h"

/* In the order in which they apply. Each is null, or holds a number for each column. */
enum term {
    FILL,
    SUBTRACT,
    DIVIDE,
    MULTIPLY,
    ADD,
    AT_LEAST,
    AT_MOST,
    TERMS
};
static const char *const TERM_NAMES[TERMS] = {"fill", "subtract", "divide", "multiply",
                                              "add",  "at_least", "at_most"};

typedef struct {
    const double *terms[TERMS];
    bool rounds;  /* the terms, to the type of the rows */
    bool widens;  /* the rows, to double */
    bool narrows; /* only the result, to the type of the rows */
} scaler;

static void load_scaler(gj_loader *loader, void *state)
{
    scaler *s = state;
    /* A scaler learns NaN for a column that had no values. */
    for (int term = 0; term < TERMS; term++)
        if (gj_has_field(loader, TERM_NAMES[term]))
            s->terms[term] = gj_values_field(loader, TERM_NAMES[term], GJ_ARRAY_FLOAT64,
                                             &(int64_t){loader->cols});
    s->rounds = gj_integer_field(loader, "rounds", 0, 1);
    s->widens = gj_integer_field(loader, "widens", 0, 1);
    s->narrows = gj_integer_field(loader, "narrows", 0, 1);
    loader->width = loader->cols;
}

/* Dividing by zero gives the sign, so that any change in a constant column counts in full. */
GJ_INLINE double apply_term(enum term term, double value, double by)
{
    switch (term) {
    case FILL:
        return isnan(value) ? by : value;
    case SUBTRACT:
        return value - by;
    case DIVIDE:
        return by != 0 ? value / by : isnan(value) ? value : (value > 0) - (value < 0);
    case MULTIPLY:
        return value * by;
    case ADD:
        return value + by;
    case AT_LEAST:
        return value < by ? by : value;
    default:
        return value > by ? by : value;
    }
}

static void scale_row(const scaler *s, gj_row row, gj_type from, gj_type to, void *out)
{
    const bool narrow = to == GJ_FLOAT32 && !s->narrows;
    for (int64_t p = 0; p < row.count; p++) {
        const int64_t column = row.columns ? row.columns[p] : p;
        double value = gj_value(row.values, from, p);
        _Pragma("GCC unroll 8") for (int term = 0; term < TERMS; term++)
        {
            if (!s->terms[term])
                continue;
            const double by = s->terms[term][column];
            value = apply_term(term, value, narrow && s->rounds ? (float)by : by);
            value = narrow ? (float)value : value;
        }
        gj_set_value(out, to, p, value);
    }
}

static gj_status run_scaler(gj_call *call, const void *state)
{
    const scaler *s = state;
    GJ_TRY(gj_check_present_values(call->ctx, &call->x));
    const bool keeps_zeros = !s->terms[SUBTRACT] && !s->terms[ADD];
    if (call->x.indptr && !keeps_zeros)
        GJ_TRY(gj_set_layout(call, false));
    const gj_matrix x = call->x;
    const gj_type type = s->widens ? GJ_FLOAT64 : x.type;
    if (x.indptr) {
        call->x.type = type;
        if (!(call->x.values = gj_call_memory(call, x.indptr[x.rows], gj_type_size(type))))
            return GJ_NO_MEMORY;
    } else {
        GJ_TRY(gj_new_rows(call, x.cols, type, &call->x));
    }
    for (int64_t i = 0; i < x.rows; i++)
        scale_row(s, gj_row_of(&x, i), x.type, type, (void *)gj_row_of(&call->x, i).values);
    return GJ_OK;
}

/* Each column's known values, rising, and the output column for each. */
typedef struct {
    const int64_t *offsets, *places, *spares;
    const double *levels;
    int64_t width;
} vocabulary;

static void load_sets(gj_loader *loader, void *state)
{
    vocabulary *v = state;
    const int64_t count = gj_field_length(loader, "levels", GJ_ARRAY_FLOAT64);
    v->width = loader->width = count + loader->cols;
    v->levels = gj_doubles_field(loader, "levels", count, true);
    v->offsets = gj_offsets_field(loader, "offsets", loader->cols, count, 0);
    v->places = gj_longs_field(loader, "places", count, 0, v->width - 1);
    v->spares = gj_longs_field(loader, "spares", loader->cols, 0, v->width - 1);
}

static gj_status run_sets(gj_call *call, const void *state)
{
    const vocabulary *v = state;
    GJ_TRY(gj_set_layout(call, false));
    const gj_matrix x = call->x;
    int64_t *indptr, stored = 0;
    int32_t *indices;
    float *ones;
    GJ_SCRATCH(call, indptr, x.rows + 1);
    GJ_SCRATCH(call, indices, x.rows * x.cols);
    GJ_SCRATCH(call, ones, x.rows * x.cols);
    indptr[0] = 0;
    for (int64_t i = 0; i < x.rows; indptr[++i] = stored)
        for (int64_t j = 0; j < x.cols; j++) {
            const double value = gj_value(x.values, x.type, i * x.cols + j);
            int64_t low = v->offsets[j], high = v->offsets[j + 1];
            while (low < high) {
                const int64_t middle = (low + high) / 2;
                *(v->levels[middle] < value ? &low : &high) = middle + (v->levels[middle] < value);
            }
            const bool known = low < v->offsets[j + 1] && v->levels[low] == value;
            indices[stored] = (int32_t)(known ? v->places[low] : v->spares[j]);
            ones[stored] = 1;
            stored += !isnan(value);
        }
    call->x = (gj_matrix){ones, GJ_FLOAT32, x.rows, v->width, v->width, indptr, indices};
    return gj_check_shape(call->ctx, &call->x);
}

typedef struct {
    gj_projection projection;
    const double *scales;
    double residual_scale, constant;
    gj_projection wide; /* of an exact fit, if it has an origin */
    double cutoff;
} subspace;

static void load_subspace(gj_loader *loader, void *state)
{
    subspace *s = state;
    s->projection.origin = gj_doubles_field(loader, "origin", loader->cols, false);
    s->projection.basis = gj_dense_field(loader, "basis", GJ_ANY_COUNT);
    gj_expect(loader, s->projection.basis.rows == loader->cols, "basis", "is of the wrong shape");
    loader->width = s->projection.basis.cols;
    s->scales = gj_optional_doubles(loader, "scales", loader->width);
    s->residual_scale = gj_number_field(loader, "residual_scale", 0);
    s->constant = gj_number_field(loader, "constant", 0);
    s->cutoff = gj_number_field(loader, "cutoff", 0);
    if (gj_has_field(loader, "wide_basis")) {
        s->wide = (gj_projection){s->projection.origin,
                                  gj_dense_field(loader, "wide_basis", loader->width)};
        gj_expect(loader, s->wide.basis.rows == loader->cols, "wide_basis",
                  "is of the wrong shape");
    }
}

static gj_status run_projection(gj_call *call, const void *state)
{
    const subspace *s = state;
    gj_matrix rows;
    GJ_TRY(gj_new_rows(call, s->projection.basis.cols, call->x.type, &rows));
    GJ_TRY(
        gj_project(call->ctx, &s->projection, s->scales, &call->x, rows.type, (void *)rows.values));
    call->x = rows;
    return GJ_OK;
}

static gj_status run_subspace(gj_call *call, const void *state)
{
    const subspace *s = state;
    const int64_t rows = call->x.rows;
    double *scores = call->scores, *wide = NULL;
    GJ_TRY(gj_subspace_distances(call->ctx, &s->projection, s->scales, s->residual_scale, &call->x,
                                 scores));
    if (s->wide.origin) {
        GJ_SCRATCH(call, wide, rows);
        GJ_TRY(gj_subspace_distances(call->ctx, &s->wide, s->scales, 0, &call->x, wide));
    }
    for (int64_t i = 0; i < rows; i++)
        scores[i] = (wide ? GJ_MAX(scores[i], wide[i] - s->cutoff) : scores[i]) + s->constant;
    return GJ_OK;
}

const gj_operation gj_column_operations[] = {
    {"scale", GJ_GIVES_ROWS, sizeof(scaler), load_scaler, run_scaler, NULL},
    {"sets", GJ_GIVES_ROWS, sizeof(vocabulary), load_sets, run_sets, NULL},
    {"subspace", GJ_GIVES_ROWS, sizeof(subspace), load_subspace, run_projection, NULL},
    {"subspace", GJ_GIVES_SCORES, sizeof(subspace), load_subspace, run_subspace, NULL},
    {0},
};
