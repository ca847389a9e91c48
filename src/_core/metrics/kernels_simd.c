#include "metrics/kernels.h"

#include "distance/formulas.h"

enum {
    HEIGHT = 4
};

GJ_INLINE void add_up_rows(const void *values, gj_type type, int64_t stride, int height,
                           int64_t begin, int64_t end, double *by_row, double *by_column)
{
    vd sums[HEIGHT] = {{0}};
    for (int64_t j = begin; j < end; j += VD_LANES) {
        const vu live = (vu)(vd_lane_numbers() < (double)(end - j));
        vd column = {0};
        UNROLL
        for (int r = 0; r < height; r++) {
            const vd value = vd_where(live, vd_load_as(values, type, r * stride + j));
            sums[r] += value;
            column += value;
        }
        vd_store(by_column + j, vd_load(by_column + j) + column);
    }
    UNROLL
    for (int r = 0; r < height; r++)
        by_row[r] += vd_sum(sums[r]);
}

GJ_INLINE void add_up_typed(gj_strip strip, gj_type type, int64_t begin, int64_t end,
                            double *by_row, double *by_column)
{
    int64_t row = 0;
    for (; row + HEIGHT <= strip.rows; row += HEIGHT)
        add_up_rows(gj_offset(strip.values, type, row * strip.stride), type, strip.stride, HEIGHT,
                    begin, end, by_row + row, by_column);
    for (; row < strip.rows; row++)
        add_up_rows(gj_offset(strip.values, type, row * strip.stride), type, strip.stride, 1, begin,
                    end, by_row + row, by_column);
}

static void add_up(const gj_strip *strip, int64_t begin, int64_t end, double *by_row,
                   double *by_column)
{
    if (strip->type == GJ_FLOAT32)
        add_up_typed(*strip, GJ_FLOAT32, begin, end, by_row, by_column);
    else
        add_up_typed(*strip, GJ_FLOAT64, begin, end, by_row, by_column);
}

/* Ratios to the least distance are at most 1, so no power overflows. Those whose power would not
 * count are raised to a floor, since subnormal numbers are slow. */
static void add_densities(const double *distances, int count, double dimensions, gj_densities *out)
{
    const vd floor = vd_all(exp2(-100 / dimensions));
    for (int lane = 0; lane < GJ_BATCH; lane += VD_LANES) {
        const vd before = vd_load(out->least + lane);
        vd least = before;
        for (int t = 0; t < count; t++) {
            const vd distance = vd_load(distances + t * GJ_BATCH + lane);
            least = vd_min(least, vd_select((vu)(distance > 0), distance, before));
        }
        vd sum = vd_load(out->sums + lane) * power(vd_max(least / before, floor), dimensions);
        for (int t = 0; t < count; t++) {
            const vd distance = vd_load(distances + t * GJ_BATCH + lane);
            const vd ratio = vd_max(least / vd_max(distance, least), floor);
            sum += vd_where((vu)(distance > 0), power(ratio, dimensions));
        }
        vd_store(out->least + lane, least);
        vd_store(out->sums + lane, sum);
    }
}

static void lower_reaches(const double *distances, const int32_t *targets, int count,
                          const double *cores, double *reaches)
{
    for (int lane = 0; lane < GJ_BATCH; lane += VD_LANES) {
        vd least = vd_load(reaches + lane);
        for (int t = 0; t < count; t++)
            least = vd_min(
                least, vd_max(vd_load(distances + t * GJ_BATCH + lane), vd_all(cores[targets[t]])));
        vd_store(reaches + lane, least);
    }
}

static int64_t relax(const gj_frontier *frontier, const double *distances, double core,
                     double source)
{
    const gj_frontier f = *frontier;
    vd least = vd_all(INFINITY);
    for (int64_t i = 0; i < f.count; i += VD_LANES) {
        const vd reach = vd_max(vd_load(distances + i), vd_max(vd_load(f.cores + i), vd_all(core)));
        const vd before = vd_load(f.reaches + i), from = vd_load(f.sources + i);
        const vu wins = (vu)(reach < before) | ((vu)(reach == before) & (vu)(source < from));
        vd_store(f.sources + i, vd_select(wins, vd_all(source), from));
        vd_store(f.reaches + i, vd_min(reach, before));
        least = vd_min(least, vd_min(reach, before));
    }
    double lightest = INFINITY;
    for (int lane = 0; lane < VD_LANES; lane++)
        lightest = GJ_MIN(lightest, least[lane]);
    int64_t best = -1;
    for (int64_t i = 0; i < f.count; i += VD_LANES)
        for (unsigned bits = vd_at_most(vd_load(f.reaches + i), vd_all(lightest)); bits;
             bits &= bits - 1) {
            const int64_t at = i + __builtin_ctz(bits);
            best = at < f.count && (best < 0 || f.items[at] < f.items[best]) ? at : best;
        }
    return best;
}

const gj_score_kernels GJ_THIS_ISA(gj_score_kernels) = {add_up, add_densities, lower_reaches,
                                                        relax};
