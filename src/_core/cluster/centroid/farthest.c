#include "cluster/centroid/farthest.h"

/* Where `distance` is, or belongs, in a list by falling key. */
static int64_t place_of(const gj_keyed *farthest, int64_t count, double distance)
{
    int64_t low = 0;
    for (int64_t high = count; low < high;) {
        int64_t middle = (low + high) / 2;
        if (farthest[middle].key > distance)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int64_t find_farthest(const gj_dataset *data, const double *distances, int64_t wanted,
                             gj_keyed *farthest)
{
    int64_t count = 0;
    /* Scaling to unit length leaves equal directions a rounding error apart. */
    double least = data->points.scales ? 0x1p-90 : 0;
    for (int64_t row = 0; row < data->points.x.rows; row++) {
        if (distances[row] <= least || gj_weight_of(data, row) == 0)
            continue;
        int64_t place = place_of(farthest, count, distances[row]);
        if (place < count && farthest[place].key == distances[row])
            continue;
        count = GJ_MIN(count + 1, wanted);
        memmove(farthest + place + 1, farthest + place,
                (size_t)(count - 1 - place) * sizeof *farthest);
        farthest[place] = (gj_keyed){distances[row], row};
        least = count == wanted ? farthest[count - 1].key : least;
    }
    return count;
}

gj_status gj_choose_farthest(gj_context *ctx, const gj_dataset *data, const double *distances,
                             const gj_sums *sums, int64_t empty, gj_farthest *farthest)
{
    GJ_ALLOC(ctx, farthest->rows, empty);
    GJ_ALLOC(ctx, farthest->takers, empty);
    farthest->count = find_farthest(data, distances, empty, farthest->rows);
    GJ_ALLOC(ctx, farthest->values, farthest->count * sums->cols);
    for (int32_t i = 0, cluster = 0; i < farthest->count; i++) {
        while (sums->of[cluster].members)
            cluster++;
        farthest->takers[i] = cluster++;
        gj_expand_point(&data->points, farthest->rows[i].index, farthest->values + i * sums->cols);
    }
    return GJ_OK;
}

int64_t gj_farthest_at(const gj_farthest *farthest, double distance)
{
    const int64_t place = place_of(farthest->rows, farthest->count, distance);
    return place < farthest->count && farthest->rows[place].key == distance ? place : -1;
}
