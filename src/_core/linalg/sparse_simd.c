#include "linalg/sparse.h"

#include "simd/vector.h"

GJ_INLINE void multiply_columns(const gj_block_product *p, int64_t row, int64_t first, int vectors)
{
    const double *values = p->a->values, *x = p->x + first;
    double *y = p->y + row * p->width + first;
    vd sums[16 / VD_LANES];
    UNROLL
    for (int v = 0; v < vectors; v++)
        sums[v] = vd_load(x + row * p->width + v * VD_LANES) * -p->shift;
    for (int64_t at = p->a->indptr[row], end = p->a->indptr[row + 1]; at < end; at++) {
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[v] = vd_fma(vd_load(x + p->a->indices[at] * p->width + v * VD_LANES),
                             vd_all(values[at]), sums[v]);
    }
    UNROLL
    for (int v = 0; v < vectors; v++)
        vd_store(y + v * VD_LANES,
                 sums[v] * p->factor - (p->subtracts ? vd_load(y + v * VD_LANES) : vd_all(0)));
}

static void multiply_rows(void *shared, gj_chunk rows)
{
    const gj_block_product product = *(gj_block_product *)shared;
    for (int64_t row = rows.begin; row < rows.end; row++) {
        for (int64_t first = 0; first + 16 <= product.width; first += 16)
            multiply_columns(&product, row, first, 16 / VD_LANES);
        if (product.width % 16)
            multiply_columns(&product, row, product.width - 8, 8 / VD_LANES);
    }
}

const gj_sparse_kernels GJ_THIS_ISA(gj_sparse_kernels) = {multiply_rows};
