#include "linalg/sparse.h"

#include <gunjip/affinity.h>

#include "base/matrix.h"

static gj_status filter(gj_context *ctx, const gj_matrix *a, double low, double high,
                        int64_t degree, double *block, int64_t width)
{
    GJ_TRY(gj_check_shape(ctx, a));
    GJ_REQUIRE(ctx, a->indptr && a->type == GJ_FLOAT64 && a->rows == a->cols,
               "the matrix must be sparse, square and of doubles");
    GJ_REQUIRE(ctx, block && low < high && degree >= 0 && width > 0 && width % 8 == 0,
               "the block is null, or an argument is out of range");
    double *blocks[2];
    for (int i = 0; i < 2; i++)
        GJ_ALLOC(ctx, blocks[i], a->rows * width);
    GJ_TRY(gj_copy_many(ctx, blocks[0], block, a->rows * width, sizeof *block));
    const gj_plan plan = gj_plan_loop(ctx, a->rows, 3 + gj_row_length(a) * (double)width / 16);
    for (int64_t done = 0; done < degree; done++) {
        gj_block_product product = {a,
                                    blocks[done % 2],
                                    blocks[1 - done % 2],
                                    width,
                                    (done ? 4 : 2) / (high - low),
                                    (high + low) / 2,
                                    done > 0};
        GJ_TRY(gj_run(ctx, &plan, gj_sparse_kernels_for(ctx)->multiply_rows, &product));
    }
    return gj_copy_many(ctx, block, blocks[degree % 2], a->rows * width, sizeof *block);
}

gj_status gj_chebyshev_filter(gj_context *ctx, const gj_matrix *a, double low, double high,
                              int64_t degree, double *block, int64_t width)
{
    return GJ_PUBLIC_CALL(ctx, filter(ctx, a, low, high, degree, block, width));
}
