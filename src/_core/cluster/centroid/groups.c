#include "cluster/centroid/groups.h"

#include "base/sort.h"
#include "simd/exact.h"

typedef struct {
    const gj_exact_kernels *exact;
    const double *centers;
    int64_t cols, group_size;
    double *near, *far;
} splitter;

static void set_mean(const splitter *s, const gj_keyed *items, int64_t count, double *restrict mean)
{
    const double share = 1 / (double)count;
    GJ_ZERO(mean, s->cols);
    for (int64_t i = 0; i < count; i++)
        for (int64_t j = 0; j < s->cols; j++)
            mean[j] += s->centers[items[i].index * s->cols + j] * share;
}

/* A few steps of 2-means under a fixed size for each side, then the same within each side. */
static gj_status split(gj_context *ctx, const splitter *s, gj_keyed *items, int64_t count)
{
    if (count <= s->group_size)
        return GJ_OK;
    const int64_t left = gj_ceil_div(count, s->group_size) / 2 * s->group_size;
    set_mean(s, items, count, s->near);
    for (int step = 0; step < 4; step++) {
        for (int64_t i = 0; i < count; i++) {
            const double *center = s->centers + items[i].index * s->cols;
            items[i].key = s->exact->between(center, s->near, s->cols) -
                           (step ? s->exact->between(center, s->far, s->cols) : 0);
        }
        gj_sort_keyed(items, count);
        if (step == 0) {
            GJ_COPY(s->far, s->centers + items[count - 1].index * s->cols, s->cols);
        } else if (step < 3) {
            set_mean(s, items, left, s->near);
            set_mean(s, items + left, count - left, s->far);
        }
        GJ_TRY(gj_poll(ctx));
    }
    GJ_TRY(split(ctx, s, items, left));
    return split(ctx, s, items + left, count - left);
}

gj_status gj_group_centers(gj_context *ctx, const double *centers, int64_t count, int64_t cols,
                           int64_t group_size, int32_t *order)
{
    gj_mark mark = gj_here(ctx);
    splitter s = {gj_exact_kernels_for(ctx), centers, cols, group_size, NULL, NULL};
    gj_keyed *items;
    GJ_ALLOC(ctx, s.near, cols);
    GJ_ALLOC(ctx, s.far, cols);
    GJ_ALLOC(ctx, items, count);
    for (int64_t i = 0; i < count; i++)
        items[i] = (gj_keyed){0, i};
    GJ_TRY(split(ctx, &s, items, count));
    for (int64_t i = 0; i < count; i++)
        order[i] = (int32_t)items[i].index;
    return gj_release(ctx, mark, GJ_OK);
}
