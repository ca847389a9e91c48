#include "neighbors/sums.h"

#include "neighbors/traverse.h"

GJ_INLINE vu lanes_as_mask(uint64_t lanes, int first)
{
    static const uint64_t bits[] = {1, 2, 4, 8, 16, 32, 64, 128};
    vu own;
    memcpy(&own, bits, sizeof own);
    return (vu)((own & lanes >> first) != 0);
}

/* Whether reduced distances are the squares of the metric's. */
GJ_INLINE bool has_squares(const gj_space *space)
{
    return space->metric.kind == GJ_EUCLIDEAN || space->metric.kind == GJ_MAHALANOBIS;
}

/* Minus the log of an unbounded kernel, or the value of a bounded one. */
GJ_INLINE vd shape(gj_kernel kernel, bool squares, const gj_space *space, vd inverse, vd reduced)
{
    if (kernel == GJ_KERNEL_TOPHAT)
        return vd_all(1);
    if (!squares && space->formula.op == GJ_OP_SQUARES) {
        double values[VD_LANES];
        vd_store(values, reduced);
        gj_space_finish(space, values, VD_LANES);
        reduced = vd_load(values);
    }
    if (kernel == GJ_KERNEL_GAUSSIAN || kernel == GJ_KERNEL_EPANECHNIKOV) {
        const vd squared = vd_min(squares ? reduced * inverse * inverse
                                          : (reduced * inverse) * (reduced * inverse),
                                  vd_all(1e300));
        return kernel == GJ_KERNEL_GAUSSIAN ? squared / 2 : vd_max(1 - squared, vd_all(0));
    }
    const vd r = (squares ? vd_sqrt(reduced) : reduced) * inverse, left = vd_max(1 - r, vd_all(0));
    if (kernel != GJ_KERNEL_COSINE)
        return kernel == GJ_KERNEL_LINEAR ? left : r;
    /* The sine of what is left, which stays accurate at the edge. */
    const vd angle = left * 1.5707963267948966;
    vd sum = vd_all(1);
    UNROLL
    for (int n = 22; n > 0; n -= 2)
        sum = vd_fma(sum, angle * angle * (-1.0 / (n * (n + 1))), vd_all(1));
    return sum * angle;
}

GJ_INLINE vd kernel_at(gj_kernel kernel, bool squares, const gj_space *space, vd inverse,
                       vd offsets, vd reduced)
{
    const vd value = shape(kernel, squares, space, inverse, reduced);
    return gj_is_bounded(kernel) ? value : vd_exp(vd_min(offsets - value, vd_all(0)));
}

/* Half the tolerance goes to the sites beyond the limit, even if they had all the weight. */
GJ_INLINE void tighten(gj_walk *walk, const gj_batch_sums *sums, int first)
{
    const gj_sum_options *options = sums->options;
    const vd spare =
        (vd_load(sums->totals + first) * options->rtol + vd_load(sums->allowances + first)) / 2;
    const vd exponent = vd_max(
        vd_load(sums->offsets + first) - vd_log(spare / walk->index->node_weights[0]), vd_all(0));
    const vd distance = (options->kernel == GJ_KERNEL_GAUSSIAN ? vd_sqrt(2 * exponent) : exponent) *
                        (options->bandwidth * (1 + 0x1p-48));
    const bool plain = walk->space->formula.op != GJ_OP_SQUARES;
    /* On a sphere a chord is shorter than its arc, and under cosine half the square is the
     * distance. */
    const vd limit = plain                                        ? distance
                     : walk->space->points.scales                 ? 2 * distance
                     : walk->space->metric.kind == GJ_SQEUCLIDEAN ? distance
                                                                  : distance * distance;
    vd_store(walk->limits + first, vd_min(vd_load(walk->limits + first), limit));
}

GJ_INLINE void add_sites(gj_walk *walk, gj_kernel kernel, bool squares, const gj_meeting *found,
                         int count)
{
    gj_batch_sums *sums = walk->state;
    const gj_sum_options options = *sums->options;
    const double *weights = walk->index->site_weights;
    const int64_t cols = options.rows ? walk->space->formula.cols : 0;
    const vd inverse = vd_all(1 / options.bandwidth);
    for (int first = 0; first < walk->count; first += VD_LANES) {
        const vd offsets = vd_load(sums->offsets + first);
        vd terms[GJ_PACKET_LEAF], total = {0};
        for (int i = 0; i < count; i++) {
            const vd given = vd_load(found[i].distances + first);
            const vu counts = lanes_as_mask(found[i].lanes, first) & (vu)(given > options.beyond);
            const vd value =
                kernel_at(kernel, squares, walk->space, inverse, offsets, vd_where(counts, given));
            total += terms[i] = vd_where(counts, value * weights[found[i].position]);
        }
        vd_store(sums->totals + first, vd_load(sums->totals + first) + total);
        for (int64_t j = 0; j < cols; j += 4) {
            vd moments[4] = {{0}};
            for (int i = 0; i < count; i++) {
                UNROLL
                for (int part = 0; part < 4; part++)
                    moments[part] =
                        vd_fma(terms[i], vd_all(options.rows[found[i].position * cols + j + part]),
                               moments[part]);
            }
            for (int part = 0; part < GJ_MIN(4, cols - j); part++) {
                double *to = sums->moments + (j + part) * GJ_BATCH + first;
                vd_store(to, vd_load(to) + moments[part]);
            }
        }
        if (!gj_is_bounded(kernel))
            tighten(walk, sums, first);
    }
}

static void meet(gj_walk *walk, const gj_meeting *found, int count)
{
    const gj_kernel kernel = ((gj_batch_sums *)walk->state)->options->kernel;
    const bool squares = has_squares(walk->space);
    if (kernel == GJ_KERNEL_TOPHAT)
        add_sites(walk, GJ_KERNEL_TOPHAT, true, found, count);
    else if (kernel == GJ_KERNEL_GAUSSIAN && squares)
        add_sites(walk, GJ_KERNEL_GAUSSIAN, true, found, count);
    else if (kernel == GJ_KERNEL_EPANECHNIKOV && squares)
        add_sites(walk, GJ_KERNEL_EPANECHNIKOV, true, found, count);
    else
        add_sites(walk, kernel, squares, found, count);
}

static uint64_t take_covered(gj_walk *walk, int32_t node, uint64_t lanes)
{
    gj_batch_sums *sums = walk->state;
    const uint64_t covered = lanes & gj_walk_covers(walk, node);
    const int64_t cols = sums->options->rows ? walk->space->formula.cols : 0;
    for (int first = 0; covered && first < GJ_PACKET; first += VD_LANES) {
        const vu mask = lanes_as_mask(covered, first);
        vd_store(sums->totals + first, vd_load(sums->totals + first) +
                                           vd_where(mask, vd_all(walk->index->node_weights[node])));
        for (int64_t j = 0; j < cols; j++) {
            double *to = sums->moments + j * GJ_BATCH + first;
            vd_store(to, vd_load(to) +
                             vd_where(mask, vd_all(sums->options->node_moments[node * cols + j])));
        }
    }
    return lanes & ~covered;
}

/* The other half of the tolerance is shared by weight among nodes over which the kernel is nearly
 * level (Gray and Moore, 2003). Such a node counts as the middle of its bounds. */
static uint64_t take_level(gj_walk *walk, int32_t node, uint64_t lanes)
{
    gj_batch_sums *sums = walk->state;
    const gj_sum_options *options = sums->options;
    const gj_index *index = walk->index;
    const double *box = gj_box(&index->tree, node), weight = index->node_weights[node];
    packet_values ends[2];
#define ENDS(op, cols)                                                                             \
    (measure_packet(&index->box_formula, op, cols, true, walk->packets, &box, 1, TO_BOXES,         \
                    &ends[0]),                                                                     \
     measure_packet(&index->box_formula, op, cols, true, walk->packets, &box, 1, TO_FAR_CORNERS,   \
                    &ends[1]))
    BY_FORMULA(index->box_formula, ENDS);
    uint64_t taken = 0;
    for (int v = 0, first = 0; v < PACKET_VECTORS; v++, first += VD_LANES) {
        vd bounds[2], total = vd_load(sums->totals + first);
        for (int end = 0; end < 2; end++)
            bounds[end] = kernel_at(options->kernel, has_squares(walk->space), walk->space,
                                    vd_all(1 / options->bandwidth), vd_load(sums->offsets + first),
                                    ends[end][v]);
        /* Half of the relative share is of the node's own sum, and half of the total so far. */
        const vd spare = (total * (options->rtol / 2) + vd_load(sums->allowances + first)) /
                             index->node_weights[0] +
                         bounds[1] * (options->rtol / 2);
        const uint64_t level = lanes & (uint64_t)vd_at_most(bounds[0] - bounds[1], spare) << first;
        vd_store(sums->totals + first, total + vd_where(lanes_as_mask(level, first),
                                                        (bounds[0] + bounds[1]) * (weight / 2)));
        taken |= level;
    }
    return lanes & ~taken;
}

static void add_up(gj_walk *walk, gj_batch_sums *sums, const double *nearest)
{
    const gj_sum_options *options = sums->options;
    const bool bounded = gj_is_bounded(options->kernel);
    for (int first = 0; first < gj_round_up(walk->count, GJ_PACKET); first += VD_LANES) {
        const vd offsets = bounded
                               ? vd_all(0)
                               : shape(options->kernel, has_squares(walk->space), walk->space,
                                       vd_all(1 / options->bandwidth), vd_load(nearest + first));
        vd_store(sums->offsets + first, offsets);
        vd_store(sums->allowances + first,
                 vd_exp(vd_min(offsets + options->log_atol, vd_all(600))));
        vd_store(sums->totals + first, vd_all(0));
        for (int64_t j = 0; options->rows && j < walk->space->formula.cols; j++)
            vd_store(sums->moments + j * GJ_BATCH + first, vd_all(0));
    }
    for (int lane = 0; lane < walk->count; lane++)
        walk->limits[lane] = bounded ? options->reach : INFINITY;
    const bool boxed =
        walk->index->scan == GJ_BY_PACKETS && options->beyond < 0 && !walk->space->points.scales;
    const bool loose = !options->rows && (options->rtol > 1e-6 || options->log_atol > -INFINITY);
    gj_walk_tree(walk,
                 (gj_visitor){!boxed                                ? NULL
                              : options->kernel == GJ_KERNEL_TOPHAT ? take_covered
                              : loose                               ? take_level
                                                                    : NULL,
                              meet, false},
                 sums);
}

const gj_sum_kernels GJ_THIS_ISA(gj_sum_kernels) = {add_up};
