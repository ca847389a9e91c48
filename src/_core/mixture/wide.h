/* Measuring wide rows against the components with columns in the lanes, which spares transposing
 * them. Rows of floats under a model of floats are measured in floats: that errs about as much as
 * rounding the model did. */
#ifndef GJ_MIXTURE_WIDE_H
#define GJ_MIXTURE_WIDE_H

#include "mixture/kernels.h"

/* Whether this way serves the rows and is the faster, in arithmetic of `type`. */
bool gj_suits_wide(const gj_mixture *model, gj_type type, const gj_matrix *x);

/* The model's factors are of `type`. */
gj_status gj_wide_model_init(gj_context *ctx, gj_wide_model *wide, const gj_mixture *model,
                             gj_type type);

gj_status gj_wide_block_init(gj_context *ctx, gj_row_block *block, const gj_wide_model *wide);

/* In the place of the kernels' `load`. It also fills the table with squared distances. */
void gj_load_wide(gj_row_block *block, int64_t begin, int64_t end);

#endif
