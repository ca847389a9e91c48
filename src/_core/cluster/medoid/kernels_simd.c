#include "cluster/medoid/kernels.h"

#include "simd/vector.h"

enum {
    VECTORS = GJ_BATCH / VD_LANES
};

GJ_INLINE void squares_typed(const gj_batch *batch, gj_type type, const int32_t *items, int count,
                             double *out)
{
    enum {
        WIDE = BY_ISA(4, 4, 8, 8) /* vectors, for each of two rows */
    };
    const gj_matrix *x = &batch->other->points.x;
    const int64_t cols = x->cols;
    for (int t = 0; t < count; t += 2) {
        const void *rows[] = {gj_row_of(x, items[t]).values,
                              gj_row_of(x, items[GJ_MIN(t + 1, count - 1)]).values};
        for (int first = 0; first < GJ_BATCH; first += WIDE * VD_LANES) {
            vd sums[2][WIDE] = {{{0}}};
            for (int64_t j = 0; j < cols; j++) {
                const double a = gj_value(rows[0], type, j), b = gj_value(rows[1], type, j);
                UNROLL
                for (int v = 0; v < WIDE; v++) {
                    const int packet = v * VD_LANES / GJ_PACKET * GJ_PACKET;
                    const vd lanes = vd_load(batch->packets + (first + packet) * cols +
                                             j * GJ_PACKET + (v * VD_LANES - packet));
                    sums[0][v] = vd_fma(lanes - a, lanes - a, sums[0][v]);
                    sums[1][v] = vd_fma(lanes - b, lanes - b, sums[1][v]);
                }
            }
            UNROLL
            for (int v = 0; v < WIDE; v++) {
                vd_store(out + t * GJ_BATCH + first + v * VD_LANES, sums[0][v]);
                vd_store(out + (t + 1) * GJ_BATCH + first + v * VD_LANES, sums[1][v]);
            }
        }
    }
}

static void squares(const gj_batch *batch, const int32_t *items, int count, double *out)
{
    if (batch->other->points.x.type == GJ_FLOAT32)
        squares_typed(batch, GJ_FLOAT32, items, count, out);
    else
        squares_typed(batch, GJ_FLOAT64, items, count, out);
}

static void add_members(const double *distances, bool roots, const gj_standing *standings,
                        const double *weights, int count, double *prices)
{
    for (int t = 0; t < count; t++, distances += GJ_BATCH) {
        const gj_standing s = standings[t];
        const vd first = vd_all(s.first), second = vd_all(s.second);
        const vd limit = roots ? second * second : second;
        const double weight = weights[t], fallback = gj_fallback(s);
        uint64_t near = 0;
        UNROLL
        for (int v = 0; v < VECTORS; v++)
            near |= (uint64_t)(vd_at_most(vd_load(distances + v * VD_LANES), limit) != 0) << v;
        for (double *own = prices + (1 + (int64_t)s.label) * GJ_BATCH; near; near &= near - 1) {
            const int lane = __builtin_ctzll(near) * VD_LANES;
            vd distance = vd_load(distances + lane);
            distance = roots ? vd_sqrt(distance) : distance;
            const vd held = vd_min(vd_max(distance, first), second);
            vd_store(prices + lane,
                     vd_load(prices + lane) + weight * (vd_min(distance, first) - first));
            vd_store(own + lane, vd_load(own + lane) + weight * (held - fallback));
        }
    }
}

static void cheapest(const double *prices, const double *losses, int64_t k, double *least)
{
    for (int lane = 0; lane < GJ_BATCH; lane += VD_LANES) {
        vd lowest = vd_all(INFINITY);
        for (int64_t label = 0; label < k; label++)
            lowest =
                vd_min(lowest, vd_load(prices + (1 + label) * GJ_BATCH + lane) + losses[label]);
        vd_store(least + lane, lowest + vd_load(prices + lane));
    }
}

const gj_medoid_kernels GJ_THIS_ISA(gj_medoid_kernels) = {squares, add_members, cheapest};
