/* The arithmetic of each gj_op on a packet, for *_simd.c files to inline. */
#ifndef GJ_DISTANCE_FORMULAS_H
#define GJ_DISTANCE_FORMULAS_H

#include "distance/kernels.h"
#include "simd/elementary.h"

enum {
    PACKET_VECTORS = GJ_PACKET / VD_LANES,
    MOST_TARGETS = BY_ISA(2, 4, 8, 4) /* whose sums fit in the registers */
};

/* Whole powers by squaring, and others through logarithms; `x` is in [0, 1]. */
GJ_INLINE vd power(vd x, double p)
{
    if (p > 64 || p != (int)p)
        return vd_where((vu)(x > 0), vd_exp(vd_log(x) * p));
    vd result = (int)p % 2 ? x : vd_all(1);
    for (int rest = (int)p / 2; rest; rest /= 2) {
        x *= x;
        result = rest % 2 ? result * x : result;
    }
    return result;
}

/* `other` is a second sum, or for GJ_OP_POWER the inverse of the largest gap. */
GJ_INLINE void add_column(gj_op op, bool fused, double parameter, vd a, vd b, vd *sum, vd *other)
{
    const vd gap = a - b;
    switch (op) {
    case GJ_OP_SQUARES:
        *sum = fused ? vd_fma(gap, gap, *sum) : *sum + gap * gap;
        break;
    case GJ_OP_ABSOLUTE:
        *sum += vd_abs(gap);
        break;
    case GJ_OP_LARGEST:
        *sum = vd_max(*sum, vd_abs(gap));
        break;
    case GJ_OP_POWER:
        *sum += power(vd_abs(gap) * *other, parameter);
        break;
    case GJ_OP_UNEQUAL:
        *sum += vd_where((vu)(a != b), vd_all(parameter));
        *other += parameter;
        break;
    case GJ_OP_CANBERRA:
        *sum += vd_abs(gap) / vd_max(vd_abs(a) + vd_abs(b), vd_all(DBL_MIN));
        break;
    case GJ_OP_BRAY_CURTIS:
        *sum += vd_abs(gap);
        *other += vd_abs(a + b);
        break;
    case GJ_OP_GOWER:
        *sum += vd_min(vd_where((vu)(gap == gap), vd_abs(gap)), vd_all(1)) * parameter;
        *other += vd_where((vu)(gap == gap), vd_all(parameter));
        break;
    }
}

/* What a packet's lanes are measured against. A box is `cols` lower ends, then the upper ends. */
enum source {
    TO_ROWS,
    TO_OWN_ROWS, /* one target, made of a row for each lane */
    TO_BOXES,
    TO_FAR_CORNERS
};

GJ_INLINE vd target_column(enum source source, const double *const *targets, int t, int v,
                           int64_t cols, int64_t j, vd a)
{
    if (source == TO_OWN_ROWS) {
        vd b = {0};
        UNROLL
        for (int lane = 0; lane < VD_LANES; lane++)
            b[lane] = targets[v * VD_LANES + lane][j];
        return b;
    }
    const vd low = vd_all(targets[t][j]);
    if (source == TO_ROWS)
        return low;
    const vd high = vd_all(targets[t][cols + j]);
    const vu low_is_farther = (vu)(a - low > high - a);
    return source == TO_BOXES ? vd_min(vd_max(a, low), high) : vd_select(low_is_farther, low, high);
}

GJ_INLINE void add_columns(const gj_formula *formula, gj_op op, int64_t begin, int64_t cols,
                           bool fused, const double *packet, const double *const *targets,
                           int count, enum source source, vd sums[][PACKET_VECTORS],
                           vd others[][PACKET_VECTORS])
{
    for (int64_t j = begin; j < cols; j++) {
        double parameter =
            op == GJ_OP_UNEQUAL || op == GJ_OP_GOWER ? formula->weights[j] : formula->p;
        UNROLL
        for (int t = 0; t < count; t++) {
            UNROLL
            for (int v = 0; v < PACKET_VECTORS; v++) {
                vd a = vd_load(packet + j * GJ_PACKET + v * VD_LANES);
                add_column(op, fused, parameter, a,
                           target_column(source, targets, t, v, cols, j, a), &sums[t][v],
                           &others[t][v]);
            }
        }
    }
}

/* Whole groups of GJ_FEW_COLS columns, in the order of the reference distance. */
GJ_INLINE vd sum_in_parts(int64_t cols, const double *packet, const double *const *targets, int t,
                          int v, enum source source)
{
    vd parts[GJ_FEW_COLS] = {{0}};
    for (int64_t j = 0; j + GJ_FEW_COLS <= cols; j += GJ_FEW_COLS) {
        UNROLL
        for (int part = 0; part < GJ_FEW_COLS; part++) {
            vd a = vd_load(packet + (j + part) * GJ_PACKET + v * VD_LANES);
            vd gap = a - target_column(source, targets, t, v, cols, j + part, a);
            parts[part] += gap * gap;
        }
    }
    return ((parts[0] + parts[1]) + (parts[2] + parts[3])) +
           ((parts[4] + parts[5]) + (parts[6] + parts[7]));
}

/* A `rough` result is within GJ_ROUGHNESS of the distance. Only `cols`, `packet` and `targets` may
 * vary at run time. */
GJ_INLINE void measure_packet(const gj_formula *formula, gj_op op, int64_t cols, bool rough,
                              const double *packet, const double *const *targets, int count,
                              enum source source, vd sums[][PACKET_VECTORS])
{
#define EACH_VECTOR                                                                                \
    UNROLL                                                                                         \
    for (int i = 0, t = 0, v = 0; i < count * PACKET_VECTORS;                                      \
         i++, t = i / PACKET_VECTORS, v = i % PACKET_VECTORS)
    vd others[MOST_TARGETS][PACKET_VECTORS], largest[MOST_TARGETS][PACKET_VECTORS];
    EACH_VECTOR
    sums[t][v] = others[t][v] = largest[t][v] = (vd){0};
    if (op == GJ_OP_POWER) {
        /* Powers of gaps relative to the largest neither overflow nor vanish. */
        add_columns(formula, GJ_OP_LARGEST, 0, cols, false, packet, targets, count, source, largest,
                    others);
        EACH_VECTOR
        others[t][v] = 1 / vd_max(largest[t][v], vd_all(DBL_MIN));
    }
    const int64_t begin = op == GJ_OP_SQUARES && !rough ? cols - cols % GJ_FEW_COLS : 0;
    if (begin) {
        EACH_VECTOR
        sums[t][v] = sum_in_parts(cols, packet, targets, t, v, source);
    }
    add_columns(formula, op, begin, cols, rough, packet, targets, count, source, sums, others);
    EACH_VECTOR
    {
        vd *sum = &sums[t][v], other = others[t][v];
        if (op == GJ_OP_POWER) {
            /* Dividing by the largest gap's own term makes a gap along one axis exact. */
            vd relative = *sum / vd_max(power(largest[t][v] * other, formula->p), vd_all(0x1p-100));
            *sum = largest[t][v] * vd_exp(vd_min(vd_log(relative) / formula->p, vd_all(709)));
        } else if (op == GJ_OP_UNEQUAL || op == GJ_OP_BRAY_CURTIS) {
            *sum = vd_where((vu)(*sum > 0), *sum / other);
        } else if (op == GJ_OP_GOWER) {
            *sum = vd_where((vu)(other > 0), *sum / other) + vd_where((vu)(other == 0), vd_all(1));
        }
    }
#undef EACH_VECTOR
}

#endif
