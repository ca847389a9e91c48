#include "cluster/centroid/kernels.h"

#include "simd/vector.h"

/* These outweigh the rounding of the one or two operations that they go with. */
static const float UP = 1 + 0x1p-22f, DOWN = 1 - 0x1p-22f;

/* A product with a weight of one, or minus one, has no error to keep. */
GJ_INLINE void add_term(double *high, double *low, double value, double weight, bool plain)
{
    gj_add_exactly(high, low, value * weight);
    if (!plain)
        *low += product_error(value, weight);
}

GJ_INLINE void add_typed(const gj_points *points, gj_type type, bool plain, const double *weights,
                         const gj_addition *additions, int64_t count, double *all_high,
                         double *all_low)
{
    const gj_matrix x = points->x;
    for (int64_t i = 0; i < count; i++) {
        gj_prefetch_row(&x, additions[GJ_MIN(i + 8, count - 1)].row);
        const gj_addition add = additions[i];
        const gj_row row = gj_row_of(&x, add.row);
        const double weight = weights ? add.sign * weights[add.row] : add.sign;
        const double scale = plain ? 1 : gj_scale_of(points, add.row);
        double *restrict high = all_high + add.cluster * gj_sums_stride(x.cols);
        double *restrict low = all_low + add.cluster * gj_sums_stride(x.cols);
        if (row.columns)
            for (int64_t p = 0; p < row.count; p++)
                add_term(high + row.columns[p], low + row.columns[p],
                         gj_value(row.values, type, p) * scale, weight, plain);
        else
            for (int64_t j = 0; j < row.count; j++)
                add_term(high + j, low + j, gj_value(row.values, type, j) * scale, weight, plain);
        if (plain)
            high[x.cols] += weight;
        else
            gj_add_exactly(high + x.cols, low + x.cols, weight);
    }
}

static void add_rows(const gj_points *points, const double *weights, const gj_addition *additions,
                     int64_t count, double *high, double *low)
{
    bool plain = !weights && !points->scales;
    if (points->x.type == GJ_FLOAT32)
        plain ? add_typed(points, GJ_FLOAT32, true, NULL, additions, count, high, low)
              : add_typed(points, GJ_FLOAT32, false, weights, additions, count, high, low);
    else
        plain ? add_typed(points, GJ_FLOAT64, true, NULL, additions, count, high, low)
              : add_typed(points, GJ_FLOAT64, false, weights, additions, count, high, low);
}

/* One correction by the exact remainder rounds the quotient as a single division would, so equal
 * values have exactly their own value as their mean. */
static double divide(const double *restrict high, const double *restrict low,
                     const double divisor[2], int64_t cols, double *restrict center)
{
    const double by = divisor[0], by_low = divisor[1], inverse = 1 / by;
    double move = 0, steps[64];
    for (int64_t begin = 0; begin < cols; begin += 64) {
        int64_t count = GJ_MIN(64, cols - begin);
        for (int64_t i = 0, j = begin; i < count; i++, j++) {
            double guess = (high[j] + low[j]) * inverse;
            double remainder = (high[j] - guess * by) + low[j] - product_error(guess, by);
            double mean = guess + (remainder - guess * by_low) * inverse;
            steps[i] = (mean - center[j]) * (mean - center[j]);
            center[j] = mean;
        }
        move += gj_sum(steps, count);
    }
    return move;
}

GJ_INLINE unsigned lanes_below(int64_t count)
{
    return count < VF_LANES ? (1u << count) - 1 : ~0u;
}

GJ_INLINE vf minus_at_most(vf a, vf b)
{
    return vf_fma(a, vf_all(DOWN), -b);
}

static int64_t loosen(const gj_bounds *shared, const gj_drift *drifts, const float *group_moves,
                      int32_t *open)
{
    const gj_bounds bounds = *shared;
    int64_t count = 0;
    for (int64_t i = 0; i < bounds.count; i += VF_LANES) {
        vf fields[4];
        vf_gather_records(&drifts->move, bounds.labels + i, fields);
        const vf move = fields[0], gap = fields[1], near_move = fields[2], far_gap = fields[3];
        const vf upper = (vf_load(bounds.upper + i) + move) * UP;
        vf lowest = vf_all(INFINITY);
        vf_store(bounds.upper + i, upper);
        for (int64_t group = 0; group < bounds.groups; group++) {
            float *at = bounds.lower + group * bounds.stride + i;
            vf lower = minus_at_most(vf_load(at), vf_all(group_moves[group]));
            if (bounds.groups == 1) {
                /* A near centre moved little, and a far one is out of reach however it moved. */
                vf local =
                    vf_min(minus_at_most(vf_load(at), near_move), minus_at_most(far_gap, upper));
                lower = vf_max(vf_max(lower, local), minus_at_most(gap, upper));
            }
            vf_store(at, lower);
            lowest = vf_min(lowest, lower);
        }
        unsigned bits = vf_at_most(lowest, upper) & lanes_below(bounds.count - i);
        count += append_lanes(open + count, bits, (int32_t)i);
    }
    return count;
}

static int64_t list_open(const float *lower, const float *upper, int64_t rows, int32_t *open)
{
    int64_t count = 0, i = 0;
    for (; i + VF_LANES < rows; i += VF_LANES)
        count += append_lanes(open + count, vf_at_most(vf_load(lower + i), vf_load(upper + i)),
                              (int32_t)i);
    unsigned last = vf_at_most(vf_load(lower + i), vf_load(upper + i)) & lanes_below(rows - i);
    return count + append_lanes(open + count, last, (int32_t)i);
}

const gj_centroid_kernels GJ_THIS_ISA(gj_centroid_kernels) = {add_rows, divide, loosen, list_open};
