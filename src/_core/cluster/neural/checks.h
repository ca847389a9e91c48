/* What the competitive learners refuse. */
#ifndef GJ_NEURAL_CHECKS_H
#define GJ_NEURAL_CHECKS_H

#include <gunjip/neural.h>

#include "base/matrix.h"

static inline gj_status gj_check_dense(gj_context *ctx, const gj_matrix *x)
{
    GJ_TRY(gj_check_shape(ctx, x));
    GJ_REQUIRE(ctx, !x->indptr, "this method does not take sparse rows");
    return GJ_OK;
}

static inline gj_status gj_check_grid(gj_context *ctx, gj_som_grid grid)
{
    GJ_REQUIRE(ctx, grid.rows >= 1 && grid.cols >= 1 && grid.rows <= (1 << 24) / grid.cols,
               "grid=(%" PRId64 ", %" PRId64 ") must have from 1 to 2^24 units", grid.rows,
               grid.cols);
    return GJ_OK;
}

/* The arguments that learning calls share. */
static inline gj_status gj_check_learning(gj_context *ctx, const gj_matrix *x,
                                          const gj_prototypes *kept, int64_t cols,
                                          const int32_t *labels, const int64_t *next_row)
{
    GJ_REQUIRE(ctx, kept && kept->values && labels && next_row, "an argument is null");
    GJ_REQUIRE(ctx,
               kept->count >= 0 && kept->count <= kept->capacity && kept->capacity >= 1 &&
                   kept->capacity <= INT32_MAX && kept->most >= 0,
               "there cannot be %" PRId64 " prototypes in room for %" PRId64 ", at most %" PRId64,
               kept->count, kept->capacity, kept->most);
    GJ_REQUIRE(ctx, *next_row >= 0 && *next_row <= x->rows, "X has no row %" PRId64, *next_row);
    return kept->count ? gj_check_vectors(ctx, kept->values, kept->count, cols, "the model")
                       : GJ_OK;
}

static inline bool gj_may_grow(const gj_prototypes *kept, int64_t count)
{
    return !kept->most || count < kept->most;
}

#endif
