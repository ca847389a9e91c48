#include "neighbors/traverse.h"

enum {
    LEAF_TARGETS = BY_ISA(2, 4, 4, 4)
};

/* Lists the leaf's sites that are in reach of any lane, by rough distances. */
GJ_INLINE int screen_leaf(gj_walk *walk, gj_op op, int64_t cols, const gj_node *leaf,
                          uint64_t lanes, packet_values *distances, int32_t *positions)
{
    const double *coords = walk->index->tree.coords, *packet = walk->packets;
    const gj_formula formula = walk->index->box_formula;
    const int32_t end = leaf->end;
    packet_values reach;
    UNROLL
    for (int v = 0; v < PACKET_VECTORS; v++)
        reach[v] = vd_load(walk->limits + v * VD_LANES) * walk->grow + DBL_MIN;
    int count = 0;
    for (int32_t first = leaf->begin; first < end; first += LEAF_TARGETS) {
        const double *targets[LEAF_TARGETS];
        packet_values sums[LEAF_TARGETS];
        UNROLL
        for (int t = 0; t < LEAF_TARGETS; t++)
            targets[t] = coords + (first + t) * cols;
        if (cols < GJ_FEW_COLS && __builtin_constant_p(cols))
            measure_packet(&formula, op, cols, false, packet, targets, LEAF_TARGETS, TO_ROWS, sums);
        else
            measure_packet(&formula, op, cols, true, packet, targets, LEAF_TARGETS, TO_ROWS, sums);
        UNROLL
        for (int t = 0; t < LEAF_TARGETS; t++) {
            memcpy(distances[count], sums[t], sizeof sums[t]);
            positions[count] = first + t;
            count += (lanes_at_most(sums[t], reach) & lanes) != 0;
        }
    }
    while (count && positions[count - 1] >= end)
        count--;
    walk->scanned += end - leaf->begin;
    return count;
}

GJ_INLINE void meet_leaf(gj_walk *walk, gj_op op, int64_t cols, const gj_node *leaf, uint64_t lanes)
{
    packet_values distances[GJ_PACKET_LEAF + LEAF_TARGETS];
    int32_t positions[GJ_PACKET_LEAF + LEAF_TARGETS];
    gj_meeting found[GJ_PACKET_LEAF];
    const int screened = screen_leaf(walk, op, cols, leaf, lanes, distances, positions);
    int count = 0;
    for (int i = 0; i < screened; i++) {
        const double *row = walk->index->tree.coords + positions[i] * cols;
        if (op == GJ_OP_SQUARES && !(cols < GJ_FEW_COLS && __builtin_constant_p(cols)))
            measure_packet(&walk->index->box_formula, op, cols, false, walk->packets, &row, 1,
                           TO_ROWS, &distances[i]);
        found[count] = (gj_meeting){positions[i],
                                    lanes & lanes_at_most(distances[i], (const vd *)walk->limits),
                                    (double *)distances[i]};
        count += found[count].lanes != 0;
    }
    if (count)
        walk->meet(walk, found, count);
}

static void walk_packet(gj_walk *walk)
{
    packet_values waiting[GJ_TREE_DEPTH];
#define WALK(op, cols) traverse(walk, op, cols, 1, walk->visitor.enter, meet_leaf, waiting)
    BY_FORMULA(walk->index->box_formula, WALK);
}

GJ_INLINE void scan_leaf(gj_walk *walk, gj_op op, int64_t cols, const gj_node *leaf, uint64_t lanes)
{
    (void)op, (void)cols;
    walk->scan(walk, leaf, lanes);
    if (++walk->leaves % 16 == 0 && gj_stopping(walk->ctx, walk->worker))
        walk->grow = NAN; /* Nothing is in reach from now on. */
}

static void walk_batch(gj_walk *walk)
{
    enum {
        PACKETS = GJ_BATCH / GJ_PACKET
    };
    packet_values waiting[GJ_TREE_DEPTH * PACKETS];
    const gj_formula *formula = &walk->index->box_formula;
    if (formula->op == GJ_OP_SQUARES)
        traverse(walk, GJ_OP_SQUARES, formula->cols, PACKETS, walk->visitor.enter, scan_leaf,
                 waiting);
    else
        traverse(walk, GJ_OP_ABSOLUTE, formula->cols, PACKETS, walk->visitor.enter, scan_leaf,
                 waiting);
}

static uint64_t covers(const gj_walk *walk, int32_t node)
{
    const double *box = gj_box(&walk->index->tree, node);
    packet_values farthest[1];
#define FARTHEST(op, cols)                                                                         \
    measure_packet(&walk->index->box_formula, op, cols, true, walk->packets, &box, 1,              \
                   TO_FAR_CORNERS, farthest)
    BY_FORMULA(walk->index->box_formula, FARTHEST);
    for (int v = 0; v < PACKET_VECTORS; v++)
        farthest[0][v] = farthest[0][v] * walk->grow + DBL_MIN;
    return lanes_at_most(farthest[0], (const vd *)walk->limits);
}

static uint64_t within(const double *limits, const double *distances)
{
    uint64_t lanes = 0;
    UNROLL
    for (int at = 0; at < GJ_BATCH; at += VD_LANES)
        lanes |= (uint64_t)vd_at_most(vd_load(distances + at), vd_load(limits + at)) << at;
    return lanes;
}

/* Each lane's least keys in rising order, kept without a branch. A key is a rough distance with a
 * position in its low bits. One key more than `k` shows whether the last place is in doubt. */
typedef struct {
    int k;
    uint64_t low_bits;
    packet_values keys[GJ_MOST_RANKED + 1];
} ranking;

GJ_INLINE vd key_of(const ranking *ranks, vd distance, int32_t position)
{
    return (vd)(((vu)vd_max(distance, vd_all(DBL_MIN)) & ~ranks->low_bits) | (uint64_t)position);
}

GJ_INLINE void rank_leaf(gj_walk *walk, gj_op op, int64_t cols, const gj_node *leaf, uint64_t lanes)
{
    ranking *ranks = walk->state;
    packet_values distances[GJ_PACKET_LEAF + LEAF_TARGETS];
    int32_t positions[GJ_PACKET_LEAF + LEAF_TARGETS];
    const int count = screen_leaf(walk, op, cols, leaf, lanes, distances, positions), k = ranks->k;
    if (!count)
        return;
    positions[count] = 0;
    UNROLL
    for (int v = 0; v < PACKET_VECTORS; v++) {
        distances[count][v] = vd_all(DBL_MAX);
        for (int i = 0; i < count; i += 2) {
            const vd a = key_of(ranks, distances[i][v], positions[i]);
            const vd b = key_of(ranks, distances[i + 1][v], positions[i + 1]);
            const vd low = vd_min(a, b), high = vd_max(a, b);
            vd last = {0}, before_last = {0};
            UNROLL_BY_FOUR
            for (int rank = 0; rank <= k; rank++) {
                const vd old = ranks->keys[rank][v];
                ranks->keys[rank][v] =
                    vd_min(vd_min(old, vd_max(last, low)), vd_max(before_last, high));
                before_last = last;
                last = old;
            }
        }
        const vd limit = (vd)((vu)ranks->keys[k - 1][v] | ranks->low_bits) * walk->grow;
        vd_store(walk->limits + v * VD_LANES, limit);
    }
}

GJ_INLINE void rank_with(gj_walk *walk, gj_op op, int64_t cols, ranking *ranks, gj_keyed *nearest,
                         int64_t stride)
{
    const gj_tree *tree = &walk->index->tree;
    packet_values waiting[GJ_TREE_DEPTH], distances[1];
    traverse(walk, op, cols, 1, NULL, rank_leaf, waiting);
    for (int rank = 0; rank < ranks->k; rank++) {
        const double *rows[GJ_PACKET];
        uint64_t keys[GJ_PACKET];
        memcpy(keys, ranks->keys[rank], sizeof keys);
        UNROLL
        for (int lane = 0; lane < GJ_PACKET; lane++) {
            const int32_t position = (int32_t)(keys[lane] & ranks->low_bits);
            rows[lane] = tree->coords + position * cols;
            nearest[lane * stride + rank].index = gj_site_id(tree->items[position], position);
        }
        measure_packet(&walk->index->box_formula, op, cols, false, walk->packets, rows, 1,
                       TO_OWN_ROWS, distances);
        UNROLL
        for (int lane = 0; lane < GJ_PACKET; lane++)
            nearest[lane * stride + rank].key = distances[0][lane / VD_LANES][lane % VD_LANES];
    }
}

static void rank(gj_walk *walk, int k, gj_keyed *nearest, int64_t stride)
{
    ranking ranks;
    ranks.k = k;
    ranks.low_bits = UINT64_MAX >> __builtin_clzll((uint64_t)walk->index->tree.count);
    for (int v = 0; v < PACKET_VECTORS; v++) {
        for (int i = 0; i <= k; i++)
            ranks.keys[i][v] = key_of(&ranks, vd_all(DBL_MAX), 0);
        vd_store(walk->limits + v * VD_LANES, vd_all(INFINITY));
    }
    walk->state = &ranks;
#define RANK(op, cols) rank_with(walk, op, cols, &ranks, nearest, stride)
    BY_FORMULA(walk->index->box_formula, RANK);
    for (int v = 0; v < PACKET_VECTORS; v++)
        ranks.keys[k][v] = (vd)((vu)ranks.keys[k][v] & ~ranks.low_bits);
    const uint64_t doubtful = lanes_in_reach(walk, 0, ranks.keys[k]) & gj_first_lanes(walk->count);
    for (int lane = 0; lane < GJ_PACKET; lane++)
        walk->limits[lane] = doubtful >> lane & 1 ? walk->limits[lane] : GJ_DONE;
}

const gj_walk_kernels GJ_THIS_ISA(gj_walk_kernels) = {walk_packet, walk_batch, covers, within,
                                                      rank};
