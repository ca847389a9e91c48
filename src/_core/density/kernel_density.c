#include "base/special.h"
#include "neighbors/sums.h"

/* The log of d times the integral of r^(d - 1) K(r), which is the kernel's mass in unit balls. */
static double log_radial_mass(gj_kernel kernel, double d)
{
    const double quarter_turn = 1.5707963267948966;
    double sum = 0, term = quarter_turn / (d + 1);
    switch (kernel) {
    case GJ_KERNEL_GAUSSIAN:
        return d / 2 * GJ_LOG_TWO + gj_log_gamma(d / 2 + 1);
    case GJ_KERNEL_EXPONENTIAL:
        return gj_log_gamma(d + 1);
    case GJ_KERNEL_TOPHAT:
        return 0;
    case GJ_KERNEL_EPANECHNIKOV:
        return log(2 / (d + 2));
    case GJ_KERNEL_LINEAR:
        return -log(d + 1);
    default:
        for (int n = 2; n < 30; n += 2) {
            sum += term;
            term *= -quarter_turn * quarter_turn / ((d + n) * (d + n + 1));
        }
        return log(sum);
    }
}

static double log_mass(const gj_space *space, const gj_density_options *options)
{
    const gj_metric *metric = &space->metric;
    const double d = (double)space->items.x.cols;
    const double p = metric->kind == GJ_MANHATTAN   ? 1
                     : metric->kind == GJ_CHEBYSHEV ? INFINITY
                     : metric->kind == GJ_MINKOWSKI ? metric->p
                                                    : 2;
    double ball = d * (GJ_LOG_TWO + gj_log_gamma(1 + 1 / p) + log(options->bandwidth)) -
                  gj_log_gamma(1 + d / p);
    for (int64_t j = 0;
         metric->weights && space->formula.op <= GJ_OP_POWER && j < space->items.x.cols; j++)
        ball -= metric->weights[j] > 0 ? log(metric->weights[j]) : 0;
    return ball + log_radial_mass(options->kernel, d);
}

typedef struct {
    double log_constant, *out;
} density_job;

static void take_sums(const gj_walk *walk, const gj_batch_sums *sums, void *shared)
{
    const density_job *job = shared;
    for (int lane = 0; lane < walk->count; lane++)
        job->out[walk->queries[lane]] =
            log(sums->totals[lane]) - sums->offsets[lane] - job->log_constant;
}

static gj_status estimate(gj_context *ctx, const gj_index *index, const gj_items *queries,
                          const gj_density_options *options, double *out)
{
    GJ_REQUIRE(ctx, index && queries && options && out && index->node_weights[0] > 0,
               "an argument is null, or the index has no weights");
    GJ_REQUIRE(ctx, index->space.family == GJ_VECTORS || index->space.family == GJ_BITS,
               "a density needs dense rows of numbers");
    GJ_REQUIRE(ctx,
               (unsigned)options->kernel <= GJ_KERNEL_COSINE && options->bandwidth >= 1e-150 &&
                   options->bandwidth <= 1e150 && options->rtol >= 0 && options->atol >= 0,
               "the kernel, a tolerance or bandwidth=%g is out of range", options->bandwidth);
    gj_search search;
    GJ_TRY(gj_search_init(ctx, &search, index, queries));
    density_job job = {log_mass(&index->space, options) + log(index->node_weights[0]), out};
    /* Errors are judged against a total that may itself be too high by the tolerance. */
    const double rtol = fmax(options->rtol / (1 + 2 * options->rtol), 1e-15);
    const gj_sum_options sums = {options->kernel,
                                 options->bandwidth,
                                 gj_space_reduce(&index->space, nextafter(options->bandwidth, 0)),
                                 options->skips_equal ? 0 : -1,
                                 rtol,
                                 log(options->atol * (1 - rtol)) + job.log_constant,
                                 NULL,
                                 NULL};
    return gj_sum_kernel(ctx, &search, &sums, take_sums, &job);
}

gj_status gj_kernel_density(gj_context *ctx, const gj_index *index, const gj_items *queries,
                            const gj_density_options *options, double *log_densities)
{
    return GJ_PUBLIC_CALL(ctx, estimate(ctx, index, queries, options, log_densities));
}
