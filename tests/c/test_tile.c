/* The bounds of the tile and of sketches hold against distances in long double. */
#include "check.h"

#include "distance/nearest.h"
#include "distance/sketch.h"

enum {
    ROWS = 800,
    CENTERS = 275
};

static double distance(const double *a, const double *b, int64_t cols)
{
    long double sum = 0;
    for (int64_t j = 0; j < cols; j++)
        sum += ((long double)a[j] - b[j]) * ((long double)a[j] - b[j]);
    return sqrt((double)sum);
}

static void check_tile(gj_context *ctx, const gj_tile *tile, const gj_best_two *found,
                       const gj_centers *centers, bool is_sketch)
{
    static float limits[ROWS];
    static gj_hit hits[GJ_SEGMENT];
    const double *rows = centers->points->x.values, unit = centers->frame->unit;
    const int64_t cols = centers->frame->cols;
    gj_tile_kernels_for(ctx)->best_two(tile, found);
    for (int32_t i = 0; i < ROWS; i += 7) {
        double reach = distance(rows + i * cols, gj_center(centers, i % GJ_SEGMENT), cols) * unit;
        limits[i] = gj_hit_limit(tile->block, i, reach * reach);
        gj_tile one = {tile->block, &i, 1, tile->panels, 0, GJ_SEGMENT};
        int64_t count = gj_tile_kernels_for(ctx)->hits(&one, limits, hits), next = 0;
        for (int64_t c = 0; c < CENTERS; c++) {
            double d = distance(rows + i * cols, gj_center(centers, c), cols) * unit;
            CHECK((c == found->slot[i] ? found->lower[i] : found->second[i]) <= d);
            CHECK(is_sketch || c != found->slot[i] || d <= found->upper[i]);
            bool listed = next < count && hits[next].slot == c && hits[next++].row == i;
            CHECK(listed || c >= GJ_SEGMENT || d > reach);
        }
        CHECK(next == count);
    }
}

static void check_bounds(int64_t cols, double separation)
{
    gj_context *ctx = with_threads(1);
    double *values = clumped_rows(ROWS + CENTERS, cols, (uint64_t)cols);
    for (int64_t i = 0; i < (ROWS + CENTERS) * cols; i++)
        values[i] += i / cols % 3 ? 0 : separation;
    gj_points points = {gj_dense(values, GJ_FLOAT64, ROWS, cols), NULL};
    gj_points others = {gj_dense(values + (ROWS - 9) * cols, GJ_FLOAT64, CENTERS, cols), NULL};
    gj_centers centers;
    gj_searcher searcher;
    gj_sketch *sketch;
    int32_t *rows;
    CHECK(!gj_centers_around(ctx, &centers, GJ_FLOAT32, false, (double *)others.x.values, CENTERS,
                             &points));
    CHECK(!gj_searcher_init(ctx, &searcher, &centers, ROWS) && !gj_count_up(ctx, &rows, ROWS));
    CHECK(centers.tile->of[GJ_FLOAT32].load(&searcher.block, rows, ROWS));
    gj_tile tile = {&searcher.block, rows, ROWS, &centers.panels, 0, CENTERS};
    check_tile(ctx, &tile, &searcher.found, &centers, false);

    CHECK(!gj_sketch_create(ctx, centers.frame, &points, 1e9, &sketch));
    CHECK(sketch || cols < 128 || separation > 1e3);
    if (sketch) {
        gj_block left, right;
        gj_panels panels;
        CHECK(!gj_block_init(ctx, &left, &sketch->frame, NULL, ROWS));
        CHECK(!gj_block_init(ctx, &right, &sketch->frame, NULL, CENTERS));
        CHECK(!gj_panels_init(ctx, &panels, &sketch->frame, CENTERS));
        CHECK(!gj_sketch_points(ctx, sketch, &points, &left));
        CHECK(!gj_sketch_points(ctx, sketch, &others, &right));
        gj_sketch_pack(&right, NULL, &panels);
        tile.block = &left;
        tile.panels = &panels;
        check_tile(ctx, &tile, &searcher.found, &centers, true);
    }
    gj_release(ctx, NULL, GJ_OK);
    gj_context_destroy(ctx);
    free(values);
}

static void check_thin(int64_t cols, int64_t count, double separation)
{
    gj_context *ctx = with_threads(1);
    double *values = clumped_rows(ROWS, cols, (uint64_t)cols);
    for (int64_t i = 0; i < ROWS * cols; i++)
        values[i] += i / cols % 3 ? 0 : separation;
    const gj_points points = {gj_dense(values, GJ_FLOAT64, ROWS, cols), NULL};
    gj_centers centers;
    gj_searcher searcher;
    int32_t *rows;
    CHECK(!gj_centers_around(ctx, &centers, GJ_FLOAT32, true, values, count, &points));
    CHECK(!gj_searcher_init(ctx, &searcher, &centers, ROWS) && !gj_count_up(ctx, &rows, ROWS));
    CHECK(centers.frame->thin && gj_search_all(&centers, &searcher, rows, ROWS - 3));
    const gj_best_two found = searcher.found;
    for (int64_t i = 0; i < ROWS - 3; i++)
        for (int64_t c = 0; c < count; c++) {
            double d = distance(values + i * cols, values + c * cols, cols) * centers.frame->unit;
            CHECK(c == found.slot[i] ? found.lower[i] <= d && d <= found.upper[i]
                                     : found.second[i] <= d);
        }
    gj_release(ctx, NULL, GJ_OK);
    gj_context_destroy(ctx);
    free(values);
}

int main(void)
{
    const int64_t widths[] = {1, 2, 3, 4, 5, 16, 19, 131, 400};
    for (size_t i = 0; i < sizeof widths / sizeof *widths; i++)
        for (double separation = 1; separation < 1e12; separation *= 300) {
            check_bounds(widths[i], separation);
            if (widths[i] >= GJ_PANEL)
                check_thin(widths[i], widths[i] > 128 ? 7 : 3, separation);
        }
    return 0;
}
