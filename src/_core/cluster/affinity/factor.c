/* L D L' of a sparse matrix, a row at a time. A row's entries lie
 * on the elimination tree's paths from those of the matrix up to the row itself. */
#include <gunjip/affinity.h>

#include "base/parallel.h"
#include "cluster/affinity/elimination.h"
#include "cluster/affinity/pieces.h"

enum {
    GROUP = 6, /* columns that share one pass over their rows */
    WIDTH = 8  /* columns solved for at once */
};

struct gj_sparse_factor {
    gj_keeper keeper;
    int64_t n;
    int32_t *order;
    int64_t *starts; /* of the columns of L, without its diagonal */
    int32_t *rows;
    double *values, *pivots;
};

typedef struct {
    const gj_matrix *a;
    gj_sparse_factor *f;
    int32_t *places, *parents, *seen, *pattern;
} factoring;

/* Leaves the row's columns at the end of `pattern`, each before its ancestors, and returns where
 * they start. A column without a parent gets this row. */
static int64_t find_pattern(const factoring *s, int32_t row)
{
    const gj_row given = gj_row_of(s->a, s->f->order[row]);
    int64_t top = s->f->n;
    s->seen[row] = row;
    for (int64_t p = 0; p < given.count; p++) {
        int32_t length = 0;
        for (int32_t j = s->places[given.columns[p]]; j < row && s->seen[j] != row;
             j = s->parents[j]) {
            s->parents[j] = s->parents[j] < 0 ? row : s->parents[j];
            s->seen[s->pattern[length++] = j] = row;
        }
        while (length)
            s->pattern[--top] = s->pattern[--length];
    }
    return top;
}

static gj_status count_entries(gj_context *ctx, const factoring *s)
{
    const gj_sparse_factor *f = s->f;
    gj_watch watch = {ctx, 0};
    for (int32_t row = 0; row < f->n; row++) {
        const int64_t top = find_pattern(s, row);
        for (int64_t at = top; at < f->n; at++)
            f->starts[s->pattern[at] + 1]++;
        if (gj_gives_up(&watch, 100 + 5 * (f->n - top)))
            return ctx->stop;
    }
    for (int64_t j = 0; j < f->n; j++)
        f->starts[j + 1] += f->starts[j];
    return GJ_OK;
}

/* Whether the pattern goes on with GROUP columns that have the same rows below the last of them. */
static bool starts_group(const factoring *s, const int64_t *ends, int64_t at)
{
    const int64_t *starts = s->f->starts;
    const int32_t j = s->pattern[at];
    bool same = at + GROUP <= s->f->n && ends[j] - starts[j] > 2 * GROUP;
    for (int i = 1; same && i < GROUP; i++)
        same = s->pattern[at + i] == j + i && s->parents[j + i - 1] == j + i &&
               ends[j + i] - starts[j + i] == ends[j] - starts[j] - i;
    return same;
}

/* Takes `size` such columns from `first` out of the row in `work`, and appends its entries to them.
 */
GJ_INLINE void eliminate(const gj_sparse_factor *f, int64_t *ends, int32_t first, int size,
                         int32_t row, double *restrict work)
{
    const int32_t last = first + size - 1, *rows = f->rows + f->starts[last];
    const int64_t count = ends[last] - f->starts[last];
    const double *values[GROUP];
    double entries[GROUP];
    for (int32_t i = 0, j = first; i < size; i++, j++) {
        entries[i] = work[j];
        work[j] = 0;
        values[i] = f->values + f->starts[j];
        for (int32_t later = j + 1; later <= last; later++)
            work[later] -= *values[i]++ * entries[i];
        work[row] -= entries[i] * (f->values[ends[j]] = entries[i] / f->pivots[j]);
        f->rows[ends[j]++] = row;
    }
    for (int64_t p = 0; p < count; p++) {
        double sum = values[0][p] * entries[0];
        for (int i = 1; i < size; i++)
            sum += values[i][p] * entries[i];
        work[rows[p]] -= sum;
    }
}

static gj_status fill_entries(gj_context *ctx, const factoring *s, double diagonal)
{
    const gj_sparse_factor *f = s->f;
    gj_watch watch = {ctx, 0};
    int64_t *ends = f->starts;
    double *work;
    GJ_CLONE(ctx, ends, f->n);
    GJ_ALLOC_FILLED(ctx, work, f->n, 0);
    for (int32_t row = 0; row < f->n; row++) {
        const gj_row given = gj_row_of(s->a, f->order[row]);
        work[row] = diagonal;
        for (int64_t p = 0; p < given.count; p++)
            if (s->places[given.columns[p]] <= row)
                work[s->places[given.columns[p]]] -= gj_value(given.values, s->a->type, p);
        for (int64_t at = find_pattern(s, row), size; at < f->n; at += size) {
            const int32_t j = s->pattern[at];
            size = starts_group(s, ends, at) ? GROUP : 1;
            size > 1 ? eliminate(f, ends, j, GROUP, row, work)
                     : eliminate(f, ends, j, 1, row, work);
            if (gj_gives_up(&watch, size * (20 + ends[j] - f->starts[j])))
                return ctx->stop;
        }
        f->pivots[row] = work[row];
        work[row] = 0;
        GJ_REQUIRE(ctx, isnormal(f->pivots[row]), "the matrix is singular");
    }
    return GJ_OK;
}

static gj_status factor(gj_context *ctx, const gj_matrix *a, double diagonal,
                        gj_sparse_factor **out)
{
    GJ_TRY(gj_check_graph(ctx, a, out));
    const int64_t n = a->rows;
    factoring s = {a, .f = NULL};
    GJ_ALLOC(ctx, s.places, n);
    GJ_ALLOC(ctx, s.pattern, n);
    GJ_ALLOC(ctx, s.seen, n);
    GJ_ALLOC_FILLED(ctx, s.parents, n, 0xff);
    const gj_mark kept = gj_here(ctx);
    gj_sparse_factor *f;
    GJ_ALLOC_ZEROS(ctx, f, 1);
    GJ_ALLOC(ctx, f->order, f->n = n);
    GJ_ALLOC(ctx, f->pivots, n);
    GJ_ALLOC_FILLED(ctx, f->starts, n + 1, 0);
    gj_mark mark = gj_here(ctx);
    GJ_TRY(gj_release(ctx, mark, gj_order_elimination(ctx, a, f->order)));
    for (int32_t place = 0; place < n; place++)
        s.places[f->order[place]] = place;
    s.f = f;
    GJ_TRY(count_entries(ctx, &s));
    GJ_TRY(gj_require_memory(ctx, 12 * (double)f->starts[n], "Factoring the graph",
                             "use fewer edges, or KMeans"));
    GJ_ALLOC_FILLED(ctx, f->rows, f->starts[n], 0);
    GJ_ALLOC_FILLED(ctx, f->values, f->starts[n], 0);
    mark = gj_here(ctx);
    GJ_TRY(gj_release(ctx, mark, fill_entries(ctx, &s, diagonal)));
    gj_keep(ctx, kept, &f->keeper);
    *out = f;
    return GJ_OK;
}

gj_status gj_sparse_factor_create(gj_context *ctx, const gj_matrix *a, double diagonal,
                                  gj_sparse_factor **out)
{
    return GJ_PUBLIC_CALL(ctx, factor(ctx, a, diagonal, out));
}

int64_t gj_sparse_factor_entries(const gj_sparse_factor *f)
{
    return f->starts[f->n];
}

void gj_sparse_factor_destroy(gj_sparse_factor *f)
{
    if (f)
        gj_free_kept(f->keeper);
}

typedef struct {
    gj_context *ctx;
    const gj_sparse_factor *f;
    double *block, (*scratch)[WIDTH];
    int64_t width;
} solve_job;

static void solve_columns(void *shared, gj_chunk chunk)
{
    const solve_job *job = shared;
    const gj_sparse_factor *f = job->f;
    double (*x)[WIDTH] = job->scratch + chunk.worker * f->n, own[WIDTH],
           *block = job->block + chunk.begin;
    gj_watch watch = {job->ctx, 0};
    for (int64_t j = 0; j < f->n && !gj_gives_up(&watch, 50); j++)
        GJ_COPY(x[j], block + f->order[j] * job->width, WIDTH);
    for (int64_t j = 0;
         j < f->n && !gj_gives_up(&watch, 10 + 4 * (f->starts[j + 1] - f->starts[j])); j++) {
        GJ_COPY(own, x[j], WIDTH);
        for (int64_t p = f->starts[j]; p < f->starts[j + 1]; p++) {
            const double value = f->values[p];
            for (int c = 0; c < WIDTH; c++)
                x[f->rows[p]][c] -= value * own[c];
        }
    }
    for (int64_t j = f->n - 1;
         j >= 0 && !gj_gives_up(&watch, 50 + 4 * (f->starts[j + 1] - f->starts[j])); j--) {
        for (int c = 0; c < WIDTH; c++)
            own[c] = x[j][c] / f->pivots[j];
        for (int64_t p = f->starts[j]; p < f->starts[j + 1]; p++)
            for (int c = 0; c < WIDTH; c++)
                own[c] -= f->values[p] * x[f->rows[p]][c];
        GJ_COPY(x[j], own, WIDTH);
        GJ_COPY(block + f->order[j] * job->width, own, WIDTH);
    }
}

static gj_status solve(gj_context *ctx, solve_job *job)
{
    GJ_REQUIRE(ctx, job->f && job->block && job->width > 0 && job->width % WIDTH == 0,
               "an argument is null, or the width is not a multiple of 8");
    const gj_plan plan =
        gj_plan_chunks(ctx, job->width, WIDTH, (double)gj_sparse_factor_entries(job->f));
    GJ_ALLOC(ctx, job->scratch, plan.workers * job->f->n);
    return gj_run(ctx, &plan, solve_columns, job);
}

gj_status gj_sparse_factor_solve(gj_context *ctx, const gj_sparse_factor *f, double *block,
                                 int64_t width)
{
    return GJ_PUBLIC_CALL(ctx, solve(ctx, &(solve_job){ctx, f, block, NULL, width}));
}
