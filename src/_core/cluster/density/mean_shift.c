/* All seeds step together, so that neighbours share a walk, and those that meet go on as one. */
#include "base/sort.h"
#include "neighbors/sums.h"

static const gj_metric EUCLIDEAN = {.kind = GJ_EUCLIDEAN};

/* Points are taken from `origin`, so that an offset costs no accuracy. */
typedef struct {
    const gj_mean_shift_options *options;
    int64_t cols;
    double *origin;
    gj_index index;
    gj_sum_options sums;
    double *seeds, *densities; /* of those that are moving; a density is a logarithm */
    bool *settled;
    int64_t moving;
    double *ends; /* a density and then a row, for each that has stopped */
    int64_t stopped;
} climb;

static gj_items rows_at(const climb *c, const double *values, int64_t count)
{
    return gj_rows(gj_dense(values, GJ_FLOAT64, count, c->cols));
}

static void move_row(const climb *c, const gj_matrix *x, int64_t row, double *out)
{
    gj_expand_row(x, row, 1, out);
    for (int64_t j = 0; j < c->cols; j++)
        out[j] -= c->origin[j];
}

/* Keeps the first of equal seeds. With `weights`, only if together they weigh enough. */
static gj_status drop_copies(gj_context *ctx, climb *c, const double *weights)
{
    gj_mark mark = gj_here(ctx);
    const gj_space space = {EUCLIDEAN, rows_at(c, c->seeds, c->moving), GJ_VECTORS,
                            .count = c->moving, .pair_ns = (double)c->cols / 4};
    gj_copies copies;
    GJ_TRY(gj_link_copies(ctx, &space, &copies));
    c->moving = 0;
    for (int64_t i = 0; i < copies.distinct; i++) {
        double weight = 0;
        for (int32_t seed = copies.firsts[i]; weights && seed >= 0; seed = copies.next[seed]) {
            weight += weights[seed];
            GJ_POLL_AT(ctx, seed);
        }
        if (!weights || weight >= c->options->min_bin_weight)
            memmove(c->seeds + c->moving++ * c->cols, c->seeds + copies.firsts[i] * c->cols,
                    (size_t)c->cols * sizeof(double));
    }
    return gj_release(ctx, mark, GJ_OK);
}

static gj_status set_seeds(gj_context *ctx, climb *c, const gj_matrix *x, const double *weights,
                           const gj_matrix *rows)
{
    const gj_matrix *given = c->options->seeds;
    const double side = c->options->bandwidth;
    if (!given && c->options->min_bin_weight > 0 && side > 0) {
        for (int64_t row = 0; row < x->rows; row++) {
            double *seed = c->seeds + row * c->cols;
            gj_expand_row(x, row, 1, seed);
            for (int64_t j = 0; j < c->cols; j++)
                seed[j] = rint(seed[j] / side) * side - c->origin[j] + 0.0;
            GJ_POLL_AT(ctx, row);
        }
        c->moving = x->rows;
        GJ_TRY(drop_copies(ctx, c, weights));
        /* With a bin for each row, the rows are the better seeds. */
        if (c->moving < rows->rows)
            return GJ_OK;
    }
    c->moving = given ? given->rows : rows->rows;
    for (int64_t row = 0; row < c->moving; row++) {
        given ? move_row(c, given, row, c->seeds + row * c->cols)
              : gj_expand_row(rows, row, 1, c->seeds + row * c->cols);
        GJ_POLL_AT(ctx, row);
    }
    return GJ_OK;
}

static gj_status prepare_sums(gj_context *ctx, climb *c, const gj_matrix *rows,
                              const double *weights)
{
    const gj_tree *tree = &c->index.tree;
    const gj_items items = gj_rows(*rows);
    const int64_t cols = c->cols;
    double *sites, *moments;
    GJ_TRY(gj_index_init(ctx, &c->index, &EUCLIDEAN, &items, GJ_SEARCH_UNTILED, true));
    GJ_TRY(gj_weigh_index(ctx, &c->index, weights));
    GJ_ALLOC_FILLED(ctx, sites, tree->count * cols + 4, 0);
    GJ_ALLOC_ZEROS(ctx, moments, tree->n_nodes * cols);
    for (int64_t site = 0; site < tree->count; site++) {
        gj_expand_row(rows, tree->items[site], 1, sites + site * cols);
        GJ_POLL_AT(ctx, site);
    }
    for (int32_t number = tree->n_nodes - 1; number >= 0; number--) {
        const gj_node *node = &tree->nodes[number];
        for (int64_t i = 0; i < (node->children ? 2 : node->end - node->begin); i++)
            for (int64_t j = 0; j < cols; j++)
                moments[number * cols + j] += node->children
                                                  ? moments[(node->children + i) * cols + j]
                                                  : c->index.site_weights[node->begin + i] *
                                                        sites[(node->begin + i) * cols + j];
    }
    const double bandwidth = c->options->bandwidth;
    c->sums = (gj_sum_options){c->options->gaussian && bandwidth > 0 ? GJ_KERNEL_GAUSSIAN
                                                                     : GJ_KERNEL_TOPHAT,
                               bandwidth,
                               gj_space_reduce(&c->index.space, bandwidth),
                               -1,
                               1e-9,
                               -INFINITY,
                               sites,
                               moments};
    return GJ_OK;
}

static void take_step(const gj_walk *walk, const gj_batch_sums *sums, void *shared)
{
    const climb *c = shared;
    for (int lane = 0; lane < walk->count; lane++) {
        double *seed = c->seeds + walk->queries[lane] * c->cols, moved = 0;
        for (int64_t j = 0; sums->totals[lane] > 0 && c->options->bandwidth > 0 && j < c->cols;
             j++) {
            const double mean = sums->moments[j * GJ_BATCH + lane] / sums->totals[lane];
            moved += (mean - seed[j]) * (mean - seed[j]);
            seed[j] = mean;
        }
        c->densities[walk->queries[lane]] = log(sums->totals[lane]) - sums->offsets[lane];
        c->settled[walk->queries[lane]] = sqrt(moved) <= 1e-3 * c->options->bandwidth;
    }
}

static gj_status step(gj_context *ctx, climb *c, bool last)
{
    gj_mark mark = gj_here(ctx);
    GJ_TRY(drop_copies(ctx, c, NULL));
    const gj_items queries = rows_at(c, c->seeds, c->moving);
    gj_search search;
    GJ_TRY(gj_search_init(ctx, &search, &c->index, &queries));
    GJ_TRY(gj_sum_kernel(ctx, &search, &c->sums, take_step, c));
    c->moving = 0;
    for (int64_t i = 0; i < queries.count; i++) {
        const bool stops = last || c->settled[i];
        GJ_POLL_AT(ctx, i);
        if (c->densities[i] == -INFINITY)
            continue;
        double *to =
            stops ? c->ends + c->stopped++ * (c->cols + 1) : c->seeds + c->moving++ * c->cols;
        if (stops)
            *to++ = c->densities[i];
        memmove(to, c->seeds + i * c->cols, (size_t)c->cols * sizeof *to);
    }
    return gj_release(ctx, mark, GJ_OK);
}

/* By falling density and then coordinates, a column at a time among those still tied. */
static gj_status sort_ends(gj_context *ctx, const climb *c, gj_keyed *order, int64_t count,
                           int64_t column)
{
    for (; count > 1 && column <= c->cols; column++) {
        for (int64_t i = 0; i < count; i++)
            order[i].key = -c->ends[order[i].index * (c->cols + 1) + column];
        GJ_TRY(gj_sort_polling(ctx, order, count));
        if (order[0].key != order[count - 1].key)
            break;
    }
    for (int64_t begin = 0, end; count > 1 && column < c->cols && begin < count; begin = end) {
        for (end = begin + 1; end < count && order[end].key == order[begin].key;)
            end++;
        GJ_TRY(sort_ends(ctx, c, order + begin, end - begin, column + 1));
        GJ_POLL_AT(ctx, begin);
    }
    return GJ_OK;
}

typedef struct {
    double reach;
    bool *covered;
} cover_job;

static void cover_sites(gj_walk *walk, const gj_meeting *found, int count)
{
    for (const gj_meeting *site = found; site < found + count; site++)
        GJ_EACH_COPY (item, walk->index, site->position)
            ((cover_job *)walk->job)->covered[item] = true;
}

static void cover_around(gj_walk *walk)
{
    walk->limits[0] = ((cover_job *)walk->job)->reach;
    gj_walk_tree(walk, (gj_visitor){NULL, cover_sites, false}, NULL);
}

static gj_status choose_modes(gj_context *ctx, const climb *c, double *modes, int64_t *count)
{
    gj_items ends = rows_at(c, c->ends + 1, c->stopped);
    ends.x.stride = c->cols + 1;
    gj_index index;
    gj_keyed *order;
    cover_job job = {c->sums.reach, NULL};
    GJ_TRY(gj_index_init(ctx, &index, &EUCLIDEAN, &ends, GJ_SEARCH_TREE, true));
    GJ_ALLOC_ZEROS(ctx, job.covered, c->stopped);
    GJ_ALLOC(ctx, order, c->stopped);
    for (int64_t i = 0; i < c->stopped; i++)
        order[i].index = i;
    GJ_TRY(sort_ends(ctx, c, order, c->stopped, 0));
    for (int64_t i = 0; i < c->stopped; i++) {
        if (job.covered[order[i].index])
            continue;
        gj_mark mark = gj_here(ctx);
        const double *end = gj_row_of(&ends.x, order[i].index).values;
        const gj_items query = rows_at(c, end, 1);
        gj_search search;
        GJ_TRY(gj_search_init(ctx, &search, &index, &query));
        GJ_TRY(gj_release(ctx, mark, gj_search_run(ctx, &search, cover_around, &job)));
        for (int64_t j = 0; j < c->cols; j++)
            modes[*count * c->cols + j] = end[j] + c->origin[j];
        ++*count;
    }
    return GJ_OK;
}

static gj_status mean_shift(gj_context *ctx, const gj_matrix *x, const double *weights,
                            const gj_mean_shift_options *options, double *modes, int64_t *n_modes,
                            int64_t *n_iter)
{
    GJ_REQUIRE(ctx,
               options && modes && n_modes && n_iter && options->bandwidth >= 0 &&
                   options->bandwidth <= 1e150 && options->max_iter >= 0,
               "an argument is null, or an option is out of range");
    gj_dataset data;
    GJ_TRY(gj_dataset_init(ctx, &data, x, weights, false));
    GJ_TRY(gj_dataset_survey(ctx, &data));
    if (options->seeds) {
        GJ_TRY(gj_check_shape(ctx, options->seeds));
        GJ_REQUIRE(ctx, options->seeds->cols == x->cols,
                   "seeds has %" PRId64 " columns, and X %" PRId64, options->seeds->cols, x->cols);
        GJ_TRY(gj_check_values(ctx, options->seeds, "seeds", NULL));
    }
    const int64_t seeds = options->seeds ? options->seeds->rows : x->rows;
    climb c = {options, x->cols, .seeds = NULL};
    double *values, *kept_weights, *all_weights;
    int64_t kept = 0;
    GJ_ALLOC(ctx, values, x->rows * c.cols);
    GJ_ALLOC(ctx, kept_weights, x->rows);
    GJ_ALLOC(ctx, all_weights, x->rows);
    GJ_ALLOC(ctx, c.origin, c.cols);
    GJ_TRY(gj_median_point(ctx, &data.points, c.origin));
    for (int64_t row = 0; row < x->rows; row++) {
        move_row(&c, x, row, values + kept * c.cols);
        all_weights[row] = weights ? weights[row] : 1;
        kept += (kept_weights[kept] = gj_weight_of(&data, row)) > 0;
        GJ_POLL_AT(ctx, row);
    }
    const gj_matrix rows = gj_dense(values, GJ_FLOAT64, kept, c.cols);
    GJ_ALLOC(ctx, c.seeds, seeds * c.cols);
    GJ_TRY(set_seeds(ctx, &c, x, all_weights, &rows));
    GJ_TRY(prepare_sums(ctx, &c, &rows, kept_weights));
    GJ_ALLOC(ctx, c.densities, c.moving);
    GJ_ALLOC(ctx, c.settled, c.moving);
    GJ_ALLOC(ctx, c.ends, c.moving * (c.cols + 1));
    *n_modes = *n_iter = 0;
    for (int64_t steps = 0; c.moving; *n_iter = steps++)
        GJ_TRY(step(ctx, &c, steps == options->max_iter));
    return c.stopped ? choose_modes(ctx, &c, modes, n_modes) : GJ_OK;
}

gj_status gj_mean_shift(gj_context *ctx, const gj_matrix *x, const double *weights,
                        const gj_mean_shift_options *options, double *modes, int64_t *n_modes,
                        int64_t *n_iter)
{
    return GJ_PUBLIC_CALL(ctx, mean_shift(ctx, x, weights, options, modes, n_modes, n_iter));
}
