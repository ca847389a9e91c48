/* The inner loops of maps and of adaptive resonance. */
#ifndef GJ_NEURAL_KERNELS_H
#define GJ_NEURAL_KERNELS_H

#include <gunjip/neural.h>

#include "distance/bank.h"

/* The squared distance between rows of the grid. */
static inline double gj_squared_pitch(gj_som_grid grid)
{
    return grid.hexagonal ? 0.75 : 1;
}

/* How far the units of a row lie to the right. */
static inline double gj_row_shift(gj_som_grid grid, int64_t row)
{
    return grid.hexagonal && row % 2 ? 0.5 : 0;
}

/* Templates of real values in a bank, or of bits. */
typedef struct {
    gj_bank bank;
    uint64_t *bits; /* null, or `words` for each template; the bank then only counts them */
    int64_t words;
    double *sizes; /* with room for whole panels; infinite in a vacant slot */
    double alpha;
} gj_templates;

typedef struct {
    /* Writes rate * exp(-squared grid distance to `winner` / (2 sigma^2)) for each unit, and zeros
     * to the end of the panel. `pulls` has room for a further panel, and `scratch` for
     * 2 * cols + rows + 24 values. */
    void (*neighborhood)(gj_som_grid grid, int64_t winner, double sigma, double rate,
                         double *scratch, double *pulls);

    /* Moves each unit by its pull towards `row`, and returns the one then nearest to `next`. */
    int64_t (*pull_and_search)(const gj_bank *units, const double *pulls, const double *row,
                               const double *next);

    /* The template of the highest choice value among those that overlap the pattern by at least
     * `needed`, or -1. */
    int64_t (*choose_fuzzy)(const gj_templates *templates, const double *pattern, double needed);
    int64_t (*choose_binary)(const gj_templates *templates, const uint64_t *pattern, double needed);
} gj_neural_kernels;
GJ_DISPATCH(gj_neural_kernels)

#endif
