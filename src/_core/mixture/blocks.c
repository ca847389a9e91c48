/* A pass over rows that are held elsewhere: from the fit to a request, and from that to a block. */
#include "distance/nearest.h"
#include "mixture/start.h"

gj_status gj_ask_blocks(gj_context *ctx, const gj_mixture_blocks *blocks,
                        const gj_mixture_request *request, double *sums)
{
    return blocks->sum(blocks->user, request, sums)
               ? GJ_OK
               : gj_fail(ctx, GJ_CANCELLED, "the blocks could not be read");
}

gj_status gj_pass_over_all(gj_context *ctx, const gj_mixture_problem *problem, const gj_pass *pass)
{
    if (!problem->blocks)
        return gj_run_pass(ctx, pass);
    const gj_mixture *model = pass->model;
    const gj_mixture_sharing sharing = pass->offsets            ? GJ_SHARE_BY_DENSITY
                                       : pass->labels           ? GJ_SHARE_BY_NEAREST_MEAN
                                       : pass->responsibilities ? GJ_SHARE_AS_GIVEN
                                                                : GJ_SHARE_AT_RANDOM;
    const gj_mixture_request request = {sharing,
                                        model->n_components,
                                        model->cols,
                                        model->type,
                                        model->means,
                                        pass->offsets ? model->weights : NULL,
                                        pass->offsets ? model->factors : NULL,
                                        pass->offsets,
                                        pass->marginalize,
                                        pass->seed,
                                        pass->moments->size};
    return gj_ask_blocks(ctx, problem->blocks, &request, pass->moments->totals);
}

static gj_status accumulate(gj_context *ctx, const gj_mixture_request *request, const gj_matrix *x,
                            const double *weights, int64_t first_row,
                            const double *responsibilities, double *sums)
{
    GJ_REQUIRE(ctx, request && sums && (unsigned)request->sharing <= GJ_SHARE_NOTHING,
               "the request or the sums are null, or the sharing is unknown");
    const gj_mixture_sharing sharing = request->sharing;
    const bool by_density = sharing == GJ_SHARE_BY_DENSITY;
    double lightest, heaviest, *means = (double *)request->means;
    /* Only densities read the weights and the factors, which otherwise need a stand-in. */
    const gj_mixture model = {request->n_components,
                              request->cols,
                              request->type,
                              by_density ? (double *)request->weights : means,
                              means,
                              .factors = by_density ? (double *)request->factors : means};
    GJ_TRY(gj_check_model(ctx, &model, x, false));
    GJ_REQUIRE(ctx,
               (!by_density || request->offsets) &&
                   (sharing != GJ_SHARE_AS_GIVEN || responsibilities),
               "the offsets or the responsibilities are null");
    GJ_TRY(gj_check_weights(ctx, weights, x->rows, &lightest, &heaviest));
    GJ_REQUIRE(ctx, heaviest <= 1e20, "the largest sample_weight, %g, must be from 1e-100 to 1e20",
               heaviest);
    gj_moments moments = {.size = gj_column_sums_size(x->cols)};
    if (sharing != GJ_SHARE_NOTHING)
        GJ_TRY(gj_moments_init(ctx, &moments, &model));
    GJ_REQUIRE(ctx, request->n_sums == moments.size, "n_sums does not match the request");
    if (sharing == GJ_SHARE_NOTHING)
        return gj_sum_columns(ctx, x, weights, request->marginalize, means, sums);

    int32_t *labels = NULL;
    if (sharing == GJ_SHARE_BY_NEAREST_MEAN) {
        GJ_ALLOC(ctx, labels, x->rows);
        GJ_TRY(gj_nearest(ctx, &(gj_points){*x, NULL}, means, model.n_components, NULL, labels,
                          NULL, NULL));
    }
    GJ_TRY(
        gj_run_pass(ctx, &(gj_pass){&model, x, weights, by_density && request->marginalize,
                                    by_density ? request->offsets : NULL, labels,
                                    sharing == GJ_SHARE_AS_GIVEN ? responsibilities : NULL,
                                    request->seed, .moments = &moments, .first_row = first_row}));
    GJ_COPY(sums, moments.totals, moments.size);
    return GJ_OK;
}

gj_status gj_mixture_accumulate(gj_context *ctx, const gj_mixture_request *request,
                                const gj_matrix *x, const double *weights, int64_t first_row,
                                const double *responsibilities, double *sums)
{
    return GJ_PUBLIC_CALL(ctx,
                          accumulate(ctx, request, x, weights, first_row, responsibilities, sums));
}
