/* The basic sequential algorithmic scheme (Theodoridis and Koutroumbas, 1999). */
#include "cluster/neural/checks.h"

#include "distance/bank.h"
#include "distance/dataset.h"

static gj_status learn(gj_context *ctx, const gj_matrix *x, const double *weights, double threshold,
                       gj_prototypes *means, double *masses, int32_t *labels, int64_t *next_row)
{
    GJ_TRY(gj_check_dense(ctx, x));
    GJ_TRY(gj_check_learning(ctx, x, means, x->cols, labels, next_row));
    GJ_REQUIRE(ctx, masses && threshold >= 0, "the masses are null, or the threshold is negative");
    gj_dataset data;
    double lightest, heaviest, *row;
    GJ_TRY(gj_check_weights(ctx, weights, x->rows, &lightest, &heaviest));
    GJ_TRY(gj_check_weights(ctx, masses, means->count, &lightest, &heaviest));
    GJ_TRY(gj_dataset_init(ctx, &data, x, NULL, false));
    GJ_TRY(gj_dataset_survey(ctx, &data));

    const gj_bank_kernels *kernels = gj_bank_kernels_for(ctx);
    gj_bank bank;
    GJ_TRY(gj_bank_init(ctx, &bank, means->values, means->count, means->capacity, x->cols));
    GJ_ALLOC(ctx, row, x->cols);
    int64_t i = *next_row;
    for (int64_t work = 0; i < x->rows; i++) {
        const double weight = weights ? weights[i] : 1;
        labels[i] = -1;
        if (weight == 0)
            continue;
        gj_expand_row(x, i, 1, row);
        gj_choice near = kernels->nearest(&bank, row);
        if (bank.count && (sqrt(near.value) <= threshold || !gj_may_grow(means, bank.count))) {
            gj_bank_pull(&bank, near.slot, row, weight / (masses[near.slot] += weight));
        } else if (bank.count < means->capacity) {
            masses[near.slot = gj_bank_add(&bank, row)] = weight;
        } else {
            break;
        }
        labels[i] = (int32_t)near.slot;
        GJ_TRY(gj_bank_poll(ctx, &bank, &work));
    }
    *next_row = i;
    means->count = bank.count;
    gj_bank_export(&bank, means->values);
    return GJ_OK;
}

gj_status gj_sequential_learn(gj_context *ctx, const gj_matrix *x, const double *weights,
                              double threshold, gj_prototypes *means, double *masses,
                              int32_t *labels, int64_t *next_row)
{
    return GJ_PUBLIC_CALL(ctx, learn(ctx, x, weights, threshold, means, masses, labels, next_row));
}
