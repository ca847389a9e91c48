#include "outlier/svm_kernels.h"

#include "simd/elementary.h"

GJ_INLINE vd kernel_of(gj_svm_kernel_kind kind, gj_svm_kernel kernel, vd value)
{
    if (kind == GJ_SVM_RBF)
        return vd_exp(value * -kernel.gamma);
    if (kind == GJ_SVM_LINEAR)
        return value;
    vd base = value * kernel.gamma + kernel.coef0, power = vd_all(1);
    if (kind == GJ_SVM_SIGMOID) {
        /* Near zero the quotient cancels, and the series does not. */
        const vd decay = vd_exp(-2 * vd_abs(base)), size = (1 - decay) / (1 + decay);
        const vd square = base * base, series = base * (1 - square * (1 / 3.0 - square * 2 / 15));
        return vd_select((vu)(square < 1e-5), series, vd_select((vu)(base < 0), -size, size));
    }
    for (int64_t left = kernel.degree; left; left /= 2, base *= base)
        power = left % 2 ? power * base : power;
    return power;
}

GJ_INLINE void finish_as(gj_svm_kernel_kind kind, gj_svm_kernel kernel, double *values,
                         int64_t rows, int64_t stride, const double *coefficients, double *sums)
{
    for (int64_t i = 0; i < rows; i++, values += stride) {
        vd sum = {0};
        for (int64_t j = 0; j < stride; j += VD_LANES) {
            const vd value = kernel_of(kind, kernel, vd_load(values + j));
            vd_store(values + j, value);
            sum = vd_fma(value, vd_load(coefficients + j), sum);
        }
        sums[i] += vd_sum(sum);
    }
}

static void finish(const gj_svm_kernel *kernel, double *values, int64_t rows, int64_t stride,
                   const double *coefficients, double *sums)
{
    if (kernel->kind == GJ_SVM_RBF)
        finish_as(GJ_SVM_RBF, *kernel, values, rows, stride, coefficients, sums);
    else if (kernel->kind == GJ_SVM_POLYNOMIAL)
        finish_as(GJ_SVM_POLYNOMIAL, *kernel, values, rows, stride, coefficients, sums);
    else if (kernel->kind == GJ_SVM_SIGMOID)
        finish_as(GJ_SVM_SIGMOID, *kernel, values, rows, stride, coefficients, sums);
    else
        finish_as(GJ_SVM_LINEAR, *kernel, values, rows, stride, coefficients, sums);
}

/* The greatest value met in each lane, and the vector that held it. */
typedef struct {
    vd value, at;
} leader;

GJ_INLINE void challenge(leader *best, vu allowed, vd value, int64_t at)
{
    const vu wins = allowed & (vu)(value > best->value);
    best->value = vd_select(wins, value, best->value);
    best->at = vd_select(wins, vd_all((double)at), best->at);
}

/* -1 if there was none. */
GJ_INLINE int64_t winner(leader best)
{
    int lane = 0;
    for (int other = 1; other < VD_LANES; other++)
        lane = best.value[other] > best.value[lane] ? other : lane;
    return best.value[lane] > -INFINITY ? (int64_t)best.at[lane] + lane : -1;
}

/* The variable that gains most by falling as `up` rises, or -1 if none violates by `gap`. */
GJ_INLINE int64_t partner_of(const gj_subproblem *p, int64_t up, double gap, double least_curve)
{
    const double *row = p->table + up * p->stride;
    leader best = {vd_all(-INFINITY), {0}};
    vd widest = {0};
    for (int64_t j = 0; j < p->stride; j += VD_LANES) {
        const vd slope = vd_load(p->gradients + j) - p->gradients[up];
        const vu allowed = (vu)(vd_load(p->alphas + j) > 0) & (vu)(slope > 0);
        const vd curve = vd_load(p->diagonal + j) + p->diagonal[up] - 2 * vd_load(row + j);
        widest = vd_max(widest, vd_where(allowed, slope));
        challenge(&best, allowed, slope * (slope / vd_max(curve, vd_all(least_curve))), j);
    }
    return vd_at_most(vd_all(gap), widest) ? winner(best) : -1;
}

static int64_t optimize(const gj_subproblem *p, double gap, int64_t most_pairs)
{
    double *const alphas = p->alphas, *const gradients = p->gradients, least_curve = DBL_MIN;
    for (int64_t j = 0; j < p->stride; j++)
        least_curve = GJ_MAX(least_curve, 1e-14 * fabs(p->diagonal[j]));
    const double *rising = p->table, *falling = p->table;
    double step = 0;
    for (int64_t pairs = 0;; pairs++) {
        leader best = {vd_all(-INFINITY), {0}};
        for (int64_t j = 0; j < p->stride; j += VD_LANES) {
            const vd change = vd_load(rising + j) - vd_load(falling + j);
            const vd gradient = vd_fma(change, vd_all(step), vd_load(gradients + j));
            vd_store(gradients + j, gradient);
            challenge(&best, (vu)(vd_load(alphas + j) < vd_load(p->bounds + j)), -gradient, j);
        }
        const int64_t up = winner(best);
        const int64_t down =
            up < 0 || pairs == most_pairs ? -1 : partner_of(p, up, gap, least_curve);
        if (down < 0)
            return pairs;
        rising = p->table + up * p->stride;
        falling = p->table + down * p->stride;
        const double curve = p->diagonal[up] + p->diagonal[down] - 2 * rising[down];
        const double room = p->bounds[up] - alphas[up];
        step = (gradients[down] - gradients[up]) / GJ_MAX(curve, least_curve);
        step = GJ_MIN(step, GJ_MIN(room, alphas[down]));
        alphas[up] = step == room ? p->bounds[up] : alphas[up] + step;
        alphas[down] -= step;
    }
}

const gj_svm_kernels GJ_THIS_ISA(gj_svm_kernels) = {finish, optimize};
