#include "cluster/neural/kernels.h"

#include "distance/bank_lanes.h"
#include "simd/elementary.h"

/* Relative to the rate, a pull below this moves no unit by more than rounding. */
static const double NEGLIGIBLE = 0x1p-56;

static void gaussian(double center, double factor, int64_t count, double *out)
{
    for (int64_t i = 0; i < count; i += VD_LANES) {
        const vd gap = vd_lane_numbers() + ((double)i - center), value = vd_exp(gap * gap * factor);
        vd_store(out + i, vd_where((vu)(value > NEGLIGIBLE), value));
    }
}

/* A Gaussian is the product of one across the grid and one down it. */
static void neighborhood(gj_som_grid grid, int64_t winner, double sigma, double rate,
                         double *scratch, double *pulls)
{
    const int64_t own_row = winner / grid.cols, width = gj_round_up(grid.cols, VD_LANES);
    const double x = (double)(winner - own_row * grid.cols) + gj_row_shift(grid, own_row);
    const double factor = -0.5 / (sigma * sigma);
    double *down = scratch + 2 * width;
    for (int parity = 0; parity <= grid.hexagonal; parity++)
        gaussian(x - gj_row_shift(grid, parity), factor, grid.cols, scratch + parity * width);
    gaussian((double)own_row, factor * gj_squared_pitch(grid), grid.rows, down);
    for (int64_t row = 0; row < grid.rows; row++) {
        const double *across = scratch + (row & grid.hexagonal) * width;
        for (int64_t c = 0; c < grid.cols; c += VD_LANES)
            vd_store(pulls + row * grid.cols + c, vd_load(across + c) * (rate * down[row]));
    }
    for (int i = 0; i < GJ_BANK_PANEL; i += VD_LANES)
        vd_store(pulls + grid.rows * grid.cols + i, vd_all(0));
}

static int64_t pull_and_search(const gj_bank *units, const double *pulls, const double *row,
                               const double *next)
{
    lane_minima least = no_minima();
    const int64_t cols = units->cols;
    for (int64_t first = 0; first < units->count; first += STRIP) {
        double *strip = gj_bank_at(units, first);
        vd sums[STRIP_VECTORS] = {{0}}, shares[STRIP_VECTORS], any = {0};
        UNROLL
        for (int v = 0; v < STRIP_VECTORS; v++)
            any += shares[v] = vd_load(pulls + first + v * VD_LANES);
        if (vd_at_most(any, vd_all(0)) == (1u << VD_LANES) - 1)
            measure_strip(strip, cols, next, sums);
        else
            for (int64_t j = 0; j < cols; j++, strip += GJ_BANK_PANEL) {
                const vd taught = vd_all(row[j]), sought = vd_all(next[j]);
                UNROLL
                for (int v = 0; v < STRIP_VECTORS; v++) {
                    vd unit = vd_load(strip + v * VD_LANES);
                    unit = vd_fma(shares[v], taught - unit, unit);
                    vd_store(strip + v * VD_LANES, unit);
                    sums[v] = vd_fma(unit - sought, unit - sought, sums[v]);
                }
            }
        UNROLL
        for (int v = 0; v < STRIP_VECTORS; v++)
            offer(&least, sums[v], first + v * VD_LANES);
    }
    return least_of(least).slot;
}

static int64_t choose_fuzzy(const gj_templates *templates, const double *pattern, double needed)
{
    const gj_bank *bank = &templates->bank;
    lane_minima least = no_minima();
    for (int64_t first = 0; first < bank->count; first += STRIP) {
        const double *strip = gj_bank_at(bank, first);
        vd overlaps[STRIP_VECTORS] = {{0}};
        for (int64_t j = 0; j < bank->cols; j++, strip += GJ_BANK_PANEL) {
            UNROLL
            for (int v = 0; v < STRIP_VECTORS; v++)
                overlaps[v] += vd_min(vd_load(strip + v * VD_LANES), vd_all(pattern[j]));
        }
        UNROLL
        for (int v = 0; v < STRIP_VECTORS; v++) {
            if (!vd_at_most(vd_all(needed), overlaps[v]))
                continue;
            const vd sizes = vd_load(templates->sizes + first + v * VD_LANES);
            const vu out = (vu)(overlaps[v] < needed) | (vu)(sizes == INFINITY);
            const vd barred = vd_where(out, vd_all(INFINITY));
            offer(&least, barred - overlaps[v] / (sizes + templates->alpha), first + v * VD_LANES);
        }
    }
    const gj_choice best = least_of(least);
    return best.value < INFINITY ? best.slot : -1;
}

GJ_INLINE int64_t choose_among_words(const gj_templates *templates, int64_t words,
                                     const uint64_t *pattern, int64_t needed)
{
    int64_t best = -1;
    double highest = -1;
    for (int64_t t = 0; t < templates->bank.count; t++) {
        int64_t overlap = 0;
        UNROLL_BY_FOUR
        for (int64_t word = 0; word < words; word++)
            overlap += __builtin_popcountll(templates->bits[t * words + word] & pattern[word]);
        if (GJ_UNLIKELY(overlap >= needed)) {
            const double choice = (double)overlap / (templates->sizes[t] + templates->alpha);
            best = choice > highest ? t : best;
            highest = GJ_MAX(highest, choice);
        }
    }
    return best;
}

static int64_t choose_binary(const gj_templates *templates, const uint64_t *pattern, double needed)
{
    const int64_t bits = needed > 0 ? (int64_t)ceil(needed) : 0;
    return templates->words == 1   ? choose_among_words(templates, 1, pattern, bits)
           : templates->words == 2 ? choose_among_words(templates, 2, pattern, bits)
                                   : choose_among_words(templates, templates->words, pattern, bits);
}

const gj_neural_kernels GJ_THIS_ISA(gj_neural_kernels) = {neighborhood, pull_and_search,
                                                          choose_fuzzy, choose_binary};
