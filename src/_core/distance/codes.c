#include "distance/codes.h"

#include "distance/dataset.h"

enum {
    SAMPLE = 64
};

gj_status gj_coder_init(gj_context *ctx, gj_coder *coder, const gj_frame *frame,
                        const gj_points *points)
{
    const int64_t cols = frame->cols, count = GJ_MIN(SAMPLE, points->x.rows);
    *coder = (gj_coder){cols, gj_round_up(cols, 32) + 32, .corner = NULL};
    GJ_ALLOC_ZEROS(ctx, coder->corner, cols);
    gj_mark mark = gj_here(ctx);
    double *row, *far_corner, widest = 1;
    GJ_ALLOC(ctx, row, cols);
    GJ_ALLOC_ZEROS(ctx, far_corner, cols);
    for (int64_t i = 0; i < count; i++) {
        gj_expand_point(points, i * points->x.rows / count, row);
        for (int64_t j = 0; j < cols; j++) {
            const double value = (row[j] - frame->origin[j]) * frame->unit;
            coder->corner[j] = GJ_MIN(coder->corner[j], (float)value);
            far_corner[j] = GJ_MAX(far_corner[j], value);
            widest = GJ_MAX(widest, far_corner[j] - coder->corner[j]);
        }
    }
    coder->scale = (float)(255 / widest);
    coder->steps = coder->scale * frame->unit;
    return gj_release(ctx, mark, GJ_OK);
}
