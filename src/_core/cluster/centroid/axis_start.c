/* From two random rows, k-means often settles with its boundary through a cluster. The cut of least
 * squared error along one axis can be found exactly, and tends to lie in a gap. */
#include "cluster/centroid/axis_start.h"

#include "base/sort.h"

enum {
    LEAST_ROWS = 8,
    MOST_ROWS = 128
};

typedef struct {
    const gj_matrix *x;
    const double
        *origin; /* one of the rows, so that sums do not cancel; zeros if they are sparse */
    int64_t count, rows[MOST_ROWS];
    double shares[MOST_ROWS]; /* they sum to 1 */
    gj_keyed along[MOST_ROWS];
} sample;

static gj_status draw(gj_context *ctx, const gj_dataset *data, gj_rng *rng, sample *s)
{
    /* A sampled row costs some passes of k-means, so a few wide rows lend only a part. */
    const int64_t n = s->x->rows, affordable = (int64_t)(2048 / (1 + gj_row_length(s->x))),
                  most = gj_clamp(GJ_MAX(affordable, n / 16), LEAST_ROWS, MOST_ROWS);
    gj_sampler sampler;
    if (n > most)
        GJ_TRY(gj_sampler_init(ctx, &sampler, NULL, data->weights, n));
    for (int64_t i = 0; i < GJ_MIN(n, most); i++) {
        const double fraction = ((double)i + gj_random_uniform(rng)) / (double)most;
        s->rows[s->count] = n > most ? gj_sampler_at(&sampler, fmin(fraction, 1 - 0x1p-53)) : i;
        s->shares[s->count] = n > most ? 1 : gj_weight_of(data, i);
        s->count += s->shares[s->count] > 0;
    }
    const double total = gj_sum(s->shares, s->count);
    for (int64_t i = 0; i < s->count; i++)
        s->shares[i] /= total;
    return GJ_OK;
}

static void add_row(const sample *s, int64_t i, double factor, double *restrict sum)
{
    const gj_row row = gj_row_of(s->x, s->rows[i]);
    for (int64_t p = 0; row.columns && p < row.count; p++)
        sum[row.columns[p]] += factor * gj_value(row.values, s->x->type, p);
    for (int64_t j = 0; !row.columns && j < row.count; j++)
        sum[j] += factor * (gj_value(row.values, s->x->type, j) - s->origin[j]);
}

static double product(const sample *s, int64_t i, const double *vector)
{
    const gj_row row = gj_row_of(s->x, s->rows[i]);
    double parts[8] = {0};
    int64_t p = 0;
    for (; !row.columns && p + 8 <= row.count; p += 8)
        for (int64_t j = 0; j < 8; j++)
            parts[j] +=
                vector[p + j] * (gj_value(row.values, s->x->type, p + j) - s->origin[p + j]);
    for (; p < row.count; p++)
        parts[0] += vector[row.columns ? row.columns[p] : p] *
                    (gj_value(row.values, s->x->type, p) - s->origin[p]);
    return gj_sum(parts, 8);
}

/* Takes the axis to a scale at which no product overflows, and the rows' places on it from their
 * mean. */
static void project(sample *s, double *axis)
{
    const double largest = gj_largest_magnitude(axis, s->x->cols);
    double mean = 0;
    for (int64_t j = 0; largest > 0 && j < s->x->cols; j++)
        axis[j] /= largest;
    for (int64_t i = 0; i < s->count; i++) {
        s->along[i] = (gj_keyed){product(s, i, axis), i};
        mean += s->shares[i] * s->along[i].key;
    }
    for (int64_t i = 0; i < s->count; i++)
        s->along[i].key -= mean;
}

/* How many of the sorted rows lie before the cut that saves the most squared error, in all columns.
 * That is |sum - share * mean|^2 / (share (1 - share)), whose terms are updated a row at a time. */
static int64_t best_cut(const sample *s, const double *mean, double *sum)
{
    double share = 0, squared = 0, overlap = 0, mean_squared = 0, most = 0;
    int64_t best = 1;
    GJ_ZERO(sum, s->x->cols);
    for (int64_t j = 0; j < s->x->cols; j++)
        mean_squared += mean[j] * mean[j];
    for (int64_t cut = 1; cut < s->count; cut++) {
        const int64_t i = s->along[cut - 1].index;
        squared += s->shares[i] * product(s, i, sum);
        add_row(s, i, s->shares[i], sum);
        squared += s->shares[i] * product(s, i, sum);
        overlap += s->shares[i] * product(s, i, mean);
        share += s->shares[i];
        const double gain = (squared - share * (2 * overlap - share * mean_squared)) /
                            fmax(share * (1 - share), 1e-9);
        if (gain > most)
            most = gain, best = cut;
    }
    return best;
}

static void write_mean(const sample *s, int64_t begin, int64_t end, double *center)
{
    double share = 0;
    for (int64_t i = begin; i < end; i++)
        share += s->shares[s->along[i].index];
    GJ_COPY(center, s->origin, s->x->cols);
    for (int64_t i = begin; share > 0 && i < end; i++)
        add_row(s, s->along[i].index, s->shares[s->along[i].index] / share, center);
}

gj_status gj_start_along_axis(gj_context *ctx, const gj_dataset *data, gj_rng rng, double *centers)
{
    gj_mark mark = gj_here(ctx);
    const int64_t cols = data->points.x.cols;
    double *origin, *axis = centers, *mean = centers + cols;
    GJ_ALLOC_ZEROS(ctx, origin, cols);
    sample s = {&data->points.x, origin, .count = 0};
    GJ_TRY(draw(ctx, data, &rng, &s));
    const int64_t first = gj_random_below(&rng, s.count);
    if (!s.x->indptr)
        gj_expand_row(s.x, s.rows[first], 1, origin);
    GJ_ZERO(mean, cols);
    for (int64_t i = 0; i < s.count; i++)
        add_row(&s, i, s.shares[i], mean);
    /* One step of the power method, from the direction of a random row. */
    GJ_COPY(axis, mean, cols);
    add_row(&s, first, -1, axis);
    project(&s, axis);
    GJ_ZERO(axis, cols);
    for (int64_t i = 0; i < s.count; i++)
        add_row(&s, i, s.shares[i] * s.along[i].key, axis);
    project(&s, axis);
    gj_sort_keyed(s.along, s.count);
    const int64_t cut = best_cut(&s, mean, centers);
    write_mean(&s, 0, cut, centers);
    write_mean(&s, cut, s.count, centers + cols);
    return gj_release(ctx, mark, GJ_OK);
}
