#include "cluster/medoid/kernels.h"

#include "simd/vector.h"

enum {
    VECTORS = GJ_BATCH / VD_LANES
};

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

const gj_medoid_kernels GJ_THIS_ISA(gj_medoid_kernels) = {add_members, cheapest};
