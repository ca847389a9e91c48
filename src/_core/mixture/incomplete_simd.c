/* Rows with missing cells (Ghahramani and Jordan, 1994).
 *
 * With P the precision and m the missing columns, those have conditional covariance inverse(P_mm),
 * and their conditional mean minimises the Mahalanobis distance. The observed cells' density is the
 * joint one there, over the conditional one. So a row factors only P_mm. */
#include "base/special.h"
#include "mixture/kernels.h"
#include "simd/elementary.h"

/* Entry `i` of an array in the lanes' layout, for the components from `c`. */
#define AT(array, i) (*(vd *)((array) + (i) * width + c))

/* Fills in the missing gaps, and returns the log determinant of the factor of P_mm. That factor is
 * left in `roots`, with its diagonal inverted. */
GJ_INLINE vd condition(const gj_incomplete *s, int64_t cols, int64_t count, int64_t width,
                       int64_t c)
{
    const double *precisions = s->model->precisions;
    const int32_t *missing = s->missing;
    vd log_determinant = {0}, *solution = (vd *)s->inverse;
    for (int64_t a = 0; a < count; a++) {
        vd pull = {0};
        for (int64_t j = 0; j < cols; j++)
            pull = vd_fma(AT(precisions, missing[a] * cols + j), AT(s->gaps, j), pull);
        for (int64_t b = 0; b <= a; b++) {
            const vd entry = AT(precisions, missing[a] * cols + missing[b]);
            vd rest = entry;
            for (int64_t t = 0; t < b; t++)
                rest = vd_fma(-AT(s->roots, a * count + t), AT(s->roots, b * count + t), rest);
            if (b < a) {
                AT(s->roots, a * count + b) = rest * AT(s->roots, b * count + b);
                pull = vd_fma(AT(s->roots, a * count + b), solution[b], pull);
            } else {
                rest = vd_max(rest, entry * 0x1p-52);
                log_determinant += vd_log(rest) / 2;
                AT(s->roots, a * count + a) = 1 / vd_sqrt(rest);
            }
        }
        solution[a] = -pull * AT(s->roots, a * count + a);
    }
    for (int64_t a = count - 1; a >= 0; a--) {
        for (int64_t b = a + 1; b < count; b++)
            solution[a] = vd_fma(-AT(s->roots, b * count + a), solution[b], solution[a]);
        AT(s->gaps, missing[a]) = solution[a] *= AT(s->roots, a * count + a);
    }
    return log_determinant;
}

GJ_INLINE vd log_density(const gj_incomplete *s, int64_t count, int64_t width, int64_t c)
{
    const int64_t cols = s->pass->model->cols;
    const double *factors = s->model->factors;
    const bool matrices = gj_has_matrices(s->pass->model);
    vd log_determinant = matrices ? condition(s, cols, count, width, c) : vd_all(0), squares = {0};
    for (int64_t a = 0; !matrices && a < count; a++)
        log_determinant += vd_log(AT(factors, s->missing[a]));
    for (int64_t i = 0; i < cols; i++) {
        vd whitened = AT(s->gaps, i) * AT(factors, matrices ? i * cols + i : i);
        for (int64_t j = 0; matrices && j < i; j++)
            whitened = vd_fma(AT(s->gaps, j), AT(factors, j * cols + i), whitened);
        squares = vd_fma(whitened, whitened, squares);
    }
    return AT(s->model->offsets, 0) - vd_min(squares, vd_all(1e300)) / 2 - log_determinant +
           (double)count * GJ_LOG_TWO_PI / 2;
}

GJ_INLINE void add_conditional_covariance(const gj_incomplete *s, int64_t cols, int64_t count,
                                          vd share, double *scatter, int64_t width, int64_t c)
{
    vd *inverse = (vd *)s->inverse; /* row a is column a of the factor's inverse */
    for (int64_t a = 0; a < count; a++) {
        for (int64_t i = a; i < count; i++) {
            vd rest = vd_all(i == a);
            for (int64_t t = a; t < i; t++)
                rest = vd_fma(-AT(s->roots, i * count + t), inverse[a * count + t], rest);
            inverse[a * count + i] = rest * AT(s->roots, i * count + i);
        }
        for (int64_t b = 0; b <= a; b++) {
            vd entry = {0};
            for (int64_t i = a; i < count; i++)
                entry = vd_fma(inverse[a * count + i], inverse[b * count + i], entry);
            AT(scatter, s->missing[a] * cols + s->missing[b]) += share * entry;
        }
    }
}

GJ_INLINE void add_moments(const gj_incomplete *s, int64_t count, vd share, int64_t width,
                           int64_t c)
{
    const int64_t cols = s->pass->model->cols;
    const bool matrices = gj_has_matrices(s->pass->model);
    double *sums = s->moments + width, *scatter = sums + cols * width;
    const double *gaps = s->gaps;
    AT(s->moments, 0) += share;
    for (int64_t i = 0; i < cols; i++) {
        const vd weighted = share * AT(gaps, i);
        AT(sums, i) += weighted;
        for (int64_t j = matrices ? 0 : i, row = matrices ? i * cols : 0; j <= i; j++)
            AT(scatter, row + j) = vd_fma(weighted, AT(gaps, j), AT(scatter, row + j));
    }
    if (matrices)
        add_conditional_covariance(s, cols, count, share, scatter, width, c);
    for (int64_t a = 0; !matrices && a < count; a++)
        AT(scatter, s->missing[a]) +=
            share / (AT(s->model->factors, s->missing[a]) * AT(s->model->factors, s->missing[a]));
}

static void write_outputs(const gj_incomplete *s, int64_t row, int64_t count, int64_t label,
                          double log_density, double share)
{
    const gj_mixture_outputs *out = &s->pass->outputs;
    const gj_matrix *x = s->pass->x;
    const int64_t k = s->pass->model->n_components, width = s->model->width;
    if (out->labels)
        out->labels[row] = label;
    if (out->log_densities)
        gj_set_value(out->log_densities, x->type, row, log_density);
    for (int64_t c = 0; out->responsibilities && c < k; c++)
        gj_set_value(out->responsibilities, x->type, row * k + c, s->densities[c] * share);
    for (int64_t a = 0; out->imputed && a < count; a++) {
        const double *means = s->model->means + s->missing[a] * width,
                     *gaps = s->gaps + s->missing[a] * width;
        double shift = 0;
        for (int64_t c = 0; c < k; c++)
            shift += s->densities[c] * share * (means[c] - means[label] + gaps[c]);
        gj_set_value(out->imputed, x->type, row * x->cols + s->missing[a], means[label] + shift);
    }
}

static void take(const gj_incomplete *shared, int64_t row, double *totals)
{
    const gj_incomplete scratch = *shared, *s = &scratch;
    const gj_matrix *x = s->pass->x;
    const void *values = gj_row_of(x, row).values;
    const int64_t k = s->pass->model->n_components, width = s->model->width;
    int64_t count = 0, label = 0;
    for (int32_t j = 0; j < x->cols; j++) {
        const vd value = vd_all(gj_value(values, x->type, j));
        s->missing[count] = j;
        count += isnan(value[0]) != 0;
        for (int64_t c = 0; c < k; c += VD_LANES)
            AT(s->gaps, j) = vd_where((vu)(value == value), value - AT(s->model->means, j));
    }
    for (int64_t c = 0; c < k; c += VD_LANES)
        AT(s->densities, 0) = log_density(s, count, width, c);
    for (int64_t c = 1; c < k; c++)
        label = s->densities[c] > s->densities[label] ? c : label;
    const double highest = s->densities[label],
                 weight = s->pass->weights ? s->pass->weights[row] : 1;
    vd sums = {0};
    for (int64_t c = 0; c < k; c += VD_LANES)
        sums += AT(s->densities, 0) = vd_exp(AT(s->densities, 0) - highest);
    const double sum = vd_sum(sums), likelihood = highest + log(sum);
    totals[GJ_LOG_LIKELIHOOD] += weight * likelihood;
    write_outputs(s, row, count, label, likelihood, 1 / sum);
    for (int64_t c = 0; s->pass->moments && c < k; c += VD_LANES) {
        const vd relative = AT(s->densities, 0);
        if (vd_at_most(vd_all(GJ_NEGLIGIBLE), relative))
            add_moments(s, count,
                        vd_where((vu)(relative >= GJ_NEGLIGIBLE), relative) * (weight / sum), width,
                        c);
    }
}

const gj_incomplete_kernels GJ_THIS_ISA(gj_incomplete_kernels) = {take};
