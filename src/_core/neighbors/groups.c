/* The nearest group of a table's columns. */
#include <gunjip/hierarchy.h>

#include "base/matrix.h"
#include "base/parallel.h"
#include "linalg/dense.h"

typedef struct {
    const gj_dense_kernels *kernels;
    const gj_groups *groups;
    const gj_matrix *table;
    double *rows; /* one for each worker */
    int64_t *labels;
} group_job;

static double cost_of(const group_job *job, const double *row, int64_t begin, int64_t end)
{
    if (job->groups->factors)
        return job->kernels->dot(row + begin, job->groups->factors + begin, end - begin);
    double greatest = row[begin];
    for (int64_t j = begin + 1; j < end; j++)
        greatest = GJ_MAX(greatest, row[j]);
    return greatest;
}

static void choose_groups(void *shared, gj_chunk chunk)
{
    const group_job *job = shared;
    const int64_t *offsets = job->groups->offsets;
    double *row = job->rows + chunk.worker * job->table->cols;
    for (int64_t i = chunk.begin; i < chunk.end; i++) {
        gj_expand_row(job->table, i, 1, row);
        double least = INFINITY;
        job->labels[i] = 0;
        for (int64_t g = 0; g < job->groups->count; g++) {
            const double cost = cost_of(job, row, offsets[g], offsets[g + 1]);
            job->labels[i] = cost < least ? g : job->labels[i];
            least = cost < least ? cost : least;
        }
    }
}

static gj_status nearest_group(gj_context *ctx, const gj_groups *groups, const gj_matrix *table,
                               int64_t *labels)
{
    GJ_TRY(gj_check_shape(ctx, table));
    GJ_REQUIRE(ctx, groups && groups->offsets && groups->count >= 1 && labels,
               "an argument is null or empty");
    for (int64_t g = 0; g < groups->count; g++)
        GJ_REQUIRE(ctx,
                   groups->offsets[g] >= 0 && groups->offsets[g] < groups->offsets[g + 1] &&
                       groups->offsets[g + 1] <= table->cols,
                   "group %" PRId64 " is empty or runs past the table's columns", g);
    group_job job = {gj_dense_kernels_for(ctx), groups, table, NULL, labels};
    const gj_plan plan = gj_plan_loop(ctx, table->rows, 4 + (double)table->cols / 2);
    GJ_ALLOC(ctx, job.rows, plan.workers * table->cols);
    return gj_run(ctx, &plan, choose_groups, &job);
}

gj_status gj_nearest_group(gj_context *ctx, const gj_groups *groups, const gj_matrix *table,
                           int64_t *labels)
{
    return GJ_PUBLIC_CALL(ctx, nearest_group(ctx, groups, table, labels));
}
