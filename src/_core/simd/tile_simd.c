#include "simd/tile.h"

#include "simd/vector.h"

enum {
    PANEL_VECTORS = GJ_PANEL_BYTES / GJ_VECTOR_BYTES,
    /* Rows whose sums fit in the registers. */
    MAX_HEIGHT = BY_ISA(3, 6, 12, 6),
    DIRECT_HEIGHT = BY_ISA(1, 2, 4, 2),
    /* Rows reduced together: a multiple of every height and vector width. */
    BATCH = 48,
    /* A form is one of these, or the number of columns of a direct frame. */
    DOT = 0,
    SPARSE = -1
};

enum move {
    IN_FLOAT32,
    IN_FLOAT64,
    SCALED
};

enum epilogue {
    STORE,
    BEST_TWO,
    HITS
};

typedef struct {
    void *values; /* STORE */
    int64_t stride;
    vf *best, *second;   /* BEST_TWO: per row and lane, with the slot in the low bits */
    const float *limits; /* HITS */
    gj_hit *hits;
} sink;

#define STORE_SUMS(REAL, V, LANES)                                                                 \
    UNROLL                                                                                         \
    for (int r = 0; r < height; r++) {                                                             \
        REAL *to = (REAL *)out->values + (at + GJ_MIN(r, live - 1)) * out->stride;                 \
        UNROLL                                                                                     \
        for (int v = 0; v < vectors; v++)                                                          \
            V##_store(to + (slot - tile->begin) + v * LANES, sums[r][v]);                          \
    }

GJ_INLINE void keep_best_two(vf *best, vf *second, const vf *sums, int vectors, int32_t slot)
{
    vf low = *best, next = *second;
    UNROLL
    for (int v = 0; v < vectors; v++) {
        vi slots = vi_lane_numbers() + v * VF_LANES + slot;
        vf key = (vf)(((vi)sums[v] & -GJ_SEGMENT) | slots);
        next = vf_min_key(next, vf_max_key(low, key));
        low = vf_min_key(low, key);
    }
    *best = low;
    *second = next;
}

GJ_INLINE void float_epilogue(enum epilogue epilogue, sink *out, const gj_tile *tile, int64_t at,
                              const int32_t *rows, int live, int height, int64_t slot, int vectors,
                              vf sums[MAX_HEIGHT][PANEL_VECTORS])
{
    if (epilogue == STORE) {
        STORE_SUMS(float, vf, VF_LANES)
    } else if (epilogue == BEST_TWO) {
        UNROLL
        for (int r = 0; r < height; r++)
            keep_best_two(&out->best[at + r], &out->second[at + r], sums[r], vectors,
                          (int32_t)(slot - tile->begin));
    } else {
        uint64_t bits[(MAX_HEIGHT + 3) / 4] = {0};
        UNROLL
        for (int r = 0; r < height; r++) {
            vf limit = vf_all(r < live ? out->limits[rows[r]] : -INFINITY);
            UNROLL
            for (int v = 0; v < vectors; v++)
                bits[r / 4] |= (uint64_t)vf_at_most(sums[r][v], limit)
                               << (r % 4 * GJ_PANEL + v * VF_LANES);
        }
        if (!(bits[0] | bits[(height - 1) / 8] | bits[(height - 1) / 4]))
            return;
        float values[MAX_HEIGHT * GJ_PANEL];
        UNROLL
        for (int i = 0; i < height * vectors; i++)
            vf_store(values + i / vectors * GJ_PANEL + i % vectors * VF_LANES,
                     sums[i / vectors][i % vectors]);
        UNROLL
        for (int word = 0; word < (height + 3) / 4; word++)
            for (uint64_t left = bits[word]; left; left &= left - 1) {
                int bit = 64 * word + __builtin_ctzll(left);
                *out->hits++ = (gj_hit){tile->rows[at + bit / GJ_PANEL],
                                        (int32_t)slot + bit % GJ_PANEL, values[bit]};
            }
    }
}

GJ_INLINE void double_epilogue(sink *out, const gj_tile *tile, int64_t at, int live, int height,
                               int64_t slot, int vectors, vd sums[MAX_HEIGHT][PANEL_VECTORS])
{
    STORE_SUMS(double, vd, VD_LANES)
}

#define REAL float
#define V vf
#define EPILOGUE float_epilogue
#include "simd/tile_typed.h"

#define REAL double
#define V vd
#define EPILOGUE(epilogue, out, tile, at, rows, ...)                                               \
    ((void)epilogue, double_epilogue(out, tile, at, __VA_ARGS__))
#include "simd/tile_typed.h"

static int64_t hits(const gj_tile *tile, const float *limits, gj_hit *list)
{
    sink out = {.limits = limits, .hits = list};
    sweep_vf(tile, HITS, &out);
    return out.hits - list;
}

static __attribute__((noinline)) void sweep_best_two(const gj_tile *tile, vf *restrict best,
                                                     vf *restrict second)
{
    sweep_vf(tile, BEST_TWO, &(sink){.best = best, .second = second});
}

/* Leaves the two least keys of row i in lane i of `least` and `next`. */
GJ_INLINE void reduce_best_two(const vf *rows_best, const vf *rows_second, vf *least, vf *next)
{
    vf best[VF_LANES], second[VF_LANES];
    UNROLL
    for (int level = 0; level < VF_LEVELS; level++) {
        const vf *b = level ? best : rows_best, *s = level ? second : rows_second;
        const int pairs = VF_LANES >> (level + 1);
        UNROLL
        for (int i = 0; i < pairs; i++) {
            vf even = vf_halve(b[2 * i], b[2 * i + 1], level, false);
            vf odd = vf_halve(b[2 * i], b[2 * i + 1], level, true);
            vf runner_up = vf_min_key(vf_halve(s[2 * i], s[2 * i + 1], level, false),
                                      vf_halve(s[2 * i], s[2 * i + 1], level, true));
            second[i] = vf_min_key(runner_up, vf_max_key(even, odd));
            best[i] = vf_min_key(even, odd);
        }
    }
    *least = best[0];
    *next = second[0];
}

/* Turns values into lower bounds on distances, and writes upper bounds for `best`. */
GJ_INLINE void to_bounds(const gj_frame *frame, vf lengths, vf *best, vf *second, float *upper)
{
    const vf slack = lengths * frame->slack + GJ_LEAST_SLACK, zero = {0};
    vf_store(upper, vf_sqrt((vf_max(*best, zero) + slack) * frame->grow));
    *best = vf_sqrt(vf_max(*best - slack, zero) * frame->shrink);
    *second = vf_sqrt(vf_max(*second - slack, zero) * frame->shrink);
}

/* Until the last segment, out->lower and out->second hold raw values. */
static void best_two_of_batch(const gj_tile *batch, int64_t at, bool first, bool last,
                              const gj_best_two *out)
{
    const gj_frame *frame = batch->block->frame;
    vf rows_best[BATCH], rows_second[BATCH];
    float lengths[BATCH];
    int64_t padded = GJ_MIN(gj_round_up(batch->count + MAX_HEIGHT, VF_LANES), BATCH);
    for (int64_t i = 0; i < padded; i++) {
        rows_best[i] = rows_second[i] = vf_all(0x1p127f);
        lengths[i] = ((float *)batch->block->lengths)[batch->rows[GJ_MIN(i, batch->count - 1)]];
    }
    sweep_best_two(batch, rows_best, rows_second);
    for (int64_t i = 0; i < batch->count; i += VF_LANES, at += VF_LANES) {
        vf best, second;
        reduce_best_two(rows_best + i, rows_second + i, &best, &second);
        vi slot = ((vi)best & (GJ_SEGMENT - 1)) + (int32_t)batch->begin;
        if (!first) {
            vf earlier = vf_load(out->lower + at);
            slot = vi_select(best < earlier, slot, vi_load(out->slot + at));
            second = vf_min(vf_min(second, vf_load(out->second + at)), vf_max(best, earlier));
            best = vf_min(best, earlier);
        }
        if (last)
            to_bounds(frame, vf_load(lengths + i), &best, &second, out->upper + at);
        vi_store(out->slot + at, slot);
        vf_store(out->lower + at, best);
        vf_store(out->second + at, second);
    }
}

static void best_two(const gj_tile *tile, const gj_best_two *out)
{
    const int64_t cached_floats = 48 << 10; /* of panels, to stay in a second-level cache */
    int64_t panels = gj_clamp(cached_floats / GJ_PANEL / tile->block->frame->cols, 1, 16);
    gj_tile batch = *tile;
    for (; batch.begin < tile->end; batch.begin = batch.end) {
        batch.end = GJ_MIN(batch.begin + panels * GJ_PANEL, tile->end);
        for (int64_t at = 0; at < tile->count; at += BATCH) {
            batch.rows = tile->rows + at;
            batch.count = GJ_MIN(BATCH, tile->count - at);
            best_two_of_batch(&batch, at, batch.begin == tile->begin, batch.end == tile->end, out);
        }
    }
}

GJ_INLINE vf moved_vector(const gj_frame *frame, const void *row, gj_type type, enum move how,
                          double scale, int64_t j)
{
    if (how == IN_FLOAT32)
        return (vf_load((const float *)row + j) - vf_load(frame->origin32 + j)) *
               (float)frame->unit;
    vd halves[2];
    UNROLL
    for (int half = 0; half < 2; half++, j += VD_LANES)
        halves[half] =
            (vd_load_as(row, type, j) * scale - vd_load(frame->origin + j)) * frame->unit;
    return vf_narrow(halves[0], halves[1]);
}

/* Lane i gets the sum of vector i. */
GJ_INLINE vf add_across(const vf *vectors)
{
    vf sums[VF_LANES / 2];
    UNROLL
    for (int level = 0; level < VF_LEVELS; level++) {
        const vf *from = level ? sums : vectors;
        const int pairs = VF_LANES >> (level + 1);
        UNROLL
        for (int i = 0; i < pairs; i++)
            sums[i] = vf_halve(from[2 * i], from[2 * i + 1], level, false) +
                      vf_halve(from[2 * i], from[2 * i + 1], level, true);
    }
    return sums[0];
}

/* Two rows' products with `width` slots go to sums[slot + 1 ...], and their squares to sums[0], all
 * still spread over the lanes. Rows and slots past the last repeat it. A row's last vector overlaps
 * the one before it, and is masked. */
GJ_INLINE void multiply_thin(const gj_tile *tile, const gj_frame *frame, gj_type type,
                             enum move how, int64_t at, int64_t slot, int width,
                             vf (*sums)[VF_LANES])
{
    const gj_points *points = tile->block->points;
    const int64_t cols = frame->cols, lead = cols > 256 ? 2 : cols > 64 ? 8 : 24;
    const void *rows[2], *ahead[2];
    const float *vectors[4];
    double scales[2];
    vf held[5][2] = {{{0}}};
    UNROLL
    for (int r = 0; r < 2; r++) {
#define ROW(place) (tile->block->first + tile->rows[GJ_MIN(place, tile->count - 1)])
        rows[r] = gj_offset(points->x.values, type, ROW(at + r) * points->x.stride);
        ahead[r] = gj_offset(points->x.values, type, ROW(at + r + lead) * points->x.stride);
        scales[r] = how == SCALED ? gj_scale_of(points, ROW(at + r)) : 1;
    }
    UNROLL
    for (int c = 0; c < width; c++)
        vectors[c] =
            (const float *)tile->panels->values + GJ_MIN(slot + c, tile->end - 1) * frame->stride;
#define ADD_VECTOR(j, mask)                                                                        \
    UNROLL                                                                                         \
    for (int r = 0; r < 2; r++) {                                                                  \
        __builtin_prefetch(gj_offset(ahead[r], type, j + VF_LANES - 1));                           \
        if (VF_LANES * gj_type_size(type) > 64)                                                    \
            __builtin_prefetch(gj_offset(ahead[r], type, j + VD_LANES - 1));                       \
        const vf value = (vf)((vi)moved_vector(frame, rows[r], type, how, scales[r], j) & (mask)); \
        held[0][r] = vf_fma(value, value, held[0][r]);                                             \
        UNROLL                                                                                     \
        for (int c = 0; c < width; c++)                                                            \
            held[1 + c][r] = vf_fma(value, vf_load(vectors[c] + j), held[1 + c][r]);               \
    }
    __builtin_prefetch(ahead[0]);
    __builtin_prefetch(ahead[1]);
    const int64_t last = cols - VF_LANES;
    for (int64_t j = 0; j <= last; j += VF_LANES) {
        ADD_VECTOR(j, ~(vi){0})
    }
    if (cols % VF_LANES) {
        ADD_VECTOR(last, vi_lane_numbers() >= (int32_t)(VF_LANES - cols % VF_LANES))
    }
    UNROLL
    for (int i = 0; i < 2 * (1 + width); i++)
        sums[i < 2 ? 0 : slot + i / 2][at % VF_LANES + i % 2] = held[i / 2][i % 2];
}

GJ_INLINE bool search_thin(const gj_tile *shared, gj_type type, enum move how,
                           const gj_best_two *out)
{
    const gj_tile tile = *shared;
    const gj_frame frame = *tile.block->frame;
    const float *slot_lengths = tile.panels->lengths;
    vf sums[1 + GJ_MOST_THIN][VF_LANES];
    memset(sums, 0, sizeof *sums * (size_t)(1 + tile.end));
    unsigned near = ~0u;
    for (int64_t first = 0; first < tile.count; first += VF_LANES) {
        for (int64_t at = first; at < GJ_MIN(first + VF_LANES, tile.count); at += 2)
            for (int64_t slot = 0; slot < tile.end; slot += 4)
                tile.end - slot > 2 ? multiply_thin(&tile, &frame, type, how, at, slot, 4, sums)
                                    : multiply_thin(&tile, &frame, type, how, at, slot, 2, sums);
        vf lengths = add_across(sums[0]), best = vf_all(0x1p127f), second = best;
        const vi held = lengths < GJ_FAR;
        vi nearest = {0};
        lengths = (vf)vi_select(held, (vi)lengths, (vi)vf_all(GJ_FAR));
        near &= ~vf_at_most(vf_all(GJ_FAR), lengths);
        for (int32_t slot = 0; slot < tile.end; slot++) {
            const vf value =
                (vf)((vi)add_across(sums[1 + slot]) & held) + slot_lengths[slot] + lengths;
            nearest = vi_select(value < best, vi_all(slot), nearest);
            second = vf_min(second, vf_max(best, value));
            best = vf_min(best, value);
        }
        to_bounds(&frame, lengths, &best, &second, out->upper + first);
        vi_store(out->slot + first, nearest);
        vf_store(out->lower + first, best);
        vf_store(out->second + first, second);
    }
    return near == ~0u;
}

static bool best_two_of_few(const gj_tile *tile, const gj_best_two *out)
{
    const gj_points *points = tile->block->points;
    if (points->x.type == GJ_FLOAT64)
        return points->scales ? search_thin(tile, GJ_FLOAT64, SCALED, out)
                              : search_thin(tile, GJ_FLOAT64, IN_FLOAT64, out);
    return tile->block->frame->origin32 ? search_thin(tile, GJ_FLOAT32, IN_FLOAT32, out)
                                        : search_thin(tile, GJ_FLOAT32, SCALED, out);
}

const gj_tile_kernels GJ_THIS_ISA(gj_tile_kernels) = {
    .of = {[GJ_FLOAT32] = {load_vf, pack_vf, store_vf, finish_vf},
           [GJ_FLOAT64] = {load_vd, pack_vd, store_vd, finish_vd}},
    .best_two = best_two,
    .best_two_of_few = best_two_of_few,
    .hits = hits,
};
