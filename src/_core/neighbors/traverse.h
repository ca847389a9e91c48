/* The one traversal of the tree, for *_simd.c files to inline around their own leaf scans. */
#ifndef GJ_NEIGHBORS_TRAVERSE_H
#define GJ_NEIGHBORS_TRAVERSE_H

#include "distance/formulas.h"
#include "neighbors/kernels.h"

/* Expands `call(op, cols)` with constants for the common cases. */
#define BY_FORMULA(formula, call)                                                                  \
    ((formula).op == GJ_OP_ABSOLUTE  ? call(GJ_OP_ABSOLUTE, (formula).cols)                        \
     : (formula).op == GJ_OP_LARGEST ? call(GJ_OP_LARGEST, (formula).cols)                         \
     : (formula).op == GJ_OP_POWER   ? call(GJ_OP_POWER, (formula).cols)                           \
     : (formula).cols == 2           ? call(GJ_OP_SQUARES, 2)                                      \
     : (formula).cols == 3           ? call(GJ_OP_SQUARES, 3)                                      \
                                     : call(GJ_OP_SQUARES, (formula).cols))

typedef vd packet_values[PACKET_VECTORS];

GJ_INLINE uint64_t lanes_at_most(const vd *values, const vd *bounds)
{
    uint64_t lanes = 0;
    UNROLL
    for (int v = 0; v < PACKET_VECTORS; v++)
        lanes |= (uint64_t)vd_at_most(values[v], bounds[v]) << v * VD_LANES;
    return lanes;
}

/* The lanes of a packet that a rough value or a box does not rule out. */
GJ_INLINE uint64_t lanes_in_reach(const gj_walk *walk, int packet, const vd *values)
{
    packet_values reach;
    UNROLL
    for (int v = 0, at = packet * GJ_PACKET; v < PACKET_VECTORS; v++, at += VD_LANES)
        reach[v] =
            vd_fma(vd_load(walk->limits + at), vd_all(walk->grow), vd_load(walk->slack + at));
    return lanes_at_most(values, reach) << packet * GJ_PACKET;
}

typedef uint64_t (*enter_step)(gj_walk *walk, int32_t node, uint64_t lanes);
typedef void (*leaf_step)(gj_walk *walk, gj_op op, int64_t cols, const gj_node *leaf,
                          uint64_t lanes);

/* Depth first, starting with the child that is nearer to most lanes. `most_packets` is a constant.
 */
GJ_INLINE void traverse(gj_walk *walk, gj_op op, int64_t cols, int most_packets, enter_step enter,
                        leaf_step scan_leaf, packet_values *waiting_gaps)
{
    const gj_tree tree = walk->index->tree;
    const int packets = most_packets == 1 ? 1 : (int)gj_ceil_div(walk->count, GJ_PACKET);
    struct {
        int32_t node;
        uint64_t lanes;
    } waiting[GJ_TREE_DEPTH];
    int32_t node = 0, depth = 0;
    const bool by_node = enter && walk->visitor.limits_by_node;
    bool entered = false;
    for (uint64_t lanes = gj_first_lanes(walk->count);;) {
        if (enter && lanes && !entered)
            lanes = enter(walk, node, lanes);
        entered = false;
        const int32_t children = tree.nodes[node].children;
        if (lanes && children) {
            const double *boxes[2] = {tree.boxes + 2 * cols * children,
                                      tree.boxes + 2 * cols * (children + 1)};
            packet_values gaps[GJ_BATCH / GJ_PACKET][2];
            uint64_t reached[2] = {0};
            int lead = 0;
            for (int p = 0; p < packets; p++) {
                if (most_packets > 1 && !(lanes >> p * GJ_PACKET & 0xff)) {
                    memset(gaps[p], 0, sizeof gaps[p]);
                    continue;
                }
                measure_packet(&walk->index->box_formula, op, cols, true,
                               walk->packets + p * GJ_PACKET * cols, boxes, 2, TO_BOXES, gaps[p]);
                reached[0] |= lanes_in_reach(walk, p, gaps[p][0]);
                reached[1] |= lanes_in_reach(walk, p, gaps[p][1]);
                lead += __builtin_popcountll(lanes_at_most(gaps[p][1], gaps[p][0])) -
                        __builtin_popcountll(lanes_at_most(gaps[p][0], gaps[p][1]));
            }
            const int first = lead > 0;
            for (int p = 0; p < packets; p++)
                memcpy(waiting_gaps[depth * most_packets + p], gaps[p][!first],
                       sizeof(packet_values));
            waiting[depth].node = children + !first;
            waiting[depth].lanes = lanes & reached[!first];
            depth += waiting[depth].lanes != 0;
            node = children + first;
            lanes &= reached[first];
            continue;
        }
        if (lanes)
            scan_leaf(walk, op, cols, &tree.nodes[node], lanes);
        if (!depth--)
            return;
        node = waiting[depth].node;
        lanes = by_node ? enter(walk, node, waiting[depth].lanes) : waiting[depth].lanes;
        uint64_t reached = 0;
        for (int p = 0; p < packets; p++)
            reached |= lanes_in_reach(walk, p, waiting_gaps[depth * most_packets + p]);
        lanes &= reached;
        entered = by_node;
    }
}

#endif
