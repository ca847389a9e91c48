#include "simd/tile.h"

#include "simd/vector.h"

enum {
    PANEL_VECTORS = GJ_PANEL_BYTES / GJ_VECTOR_BYTES,
    /* Rows whose sums fit in the registers. */
    MAX_HEIGHT = BY_ISA(3, 6, 12, 6),
    DIRECT_HEIGHT = BY_ISA(1, 2, 4, 2),
    /* Rows reduced together: a multiple of every height and vector width. */
    BATCH = 48,
    THIN_HEIGHT = 3,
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

/* The first rows of a block against `width` slots, the last repeated if there are fewer. Meanwhile
 * it fetches the rows at `ahead`, of which `pace` bytes make a column. */
GJ_INLINE void multiply_thin(const gj_block *block, const gj_panels *panels, int64_t slot,
                             int width, uintptr_t *ahead, uintptr_t pace, float (*values)[BATCH],
                             int lane)
{
    const int64_t stride = block->frame->stride;
    const float *rows = block->values, *vectors[4];
    vf sums[THIN_HEIGHT][4] = {{{0}}};
    UNROLL
    for (int c = 0; c < width; c++)
        vectors[c] = (const float *)panels->values + GJ_MIN(slot + c, panels->count - 1) * stride;
    for (int64_t first = 0; first < stride; first += GJ_PANEL) {
        UNROLL
        for (int r = 0; r < THIN_HEIGHT; r++) {
            __builtin_prefetch((const void *)(ahead[r] += pace * GJ_PANEL), 0, 2);
            if (pace > sizeof(float))
                __builtin_prefetch((const void *)(ahead[r] + 64), 0, 2);
        }
        for (int64_t j = first; j < first + GJ_PANEL; j += VF_LANES) {
            UNROLL
            for (int i = 0; i < THIN_HEIGHT * width; i++) {
                const int r = i % THIN_HEIGHT, c = i / THIN_HEIGHT;
                sums[r][c] =
                    vf_fma(vf_load(rows + r * stride + j), vf_load(vectors[c] + j), sums[r][c]);
            }
        }
    }
    UNROLL
    for (int i = 0; i < THIN_HEIGHT * width; i++)
        values[slot + i / THIN_HEIGHT][lane + i % THIN_HEIGHT] =
            vf_sum(sums[i % THIN_HEIGHT][i / THIN_HEIGHT]);
}

static bool best_two_of_few(const gj_tile *tile, const gj_best_two *out)
{
    const gj_frame *frame = tile->block->frame;
    const gj_matrix *x = &tile->block->points->x;
    const int64_t count = tile->panels->count, sweeps = gj_ceil_div(count, 4);
    bool near = true;
    for (int64_t at = 0; at < tile->count; at += BATCH) {
        const int batch = (int)GJ_MIN(BATCH, tile->count - at);
        float values[GJ_MOST_THIN][BATCH], lengths[BATCH];
        const int padded = (int)gj_round_up(batch, VF_LANES);
        GJ_ZERO(lengths + batch, padded - batch);
        for (int64_t slot = 0; slot < count; slot++)
            GJ_ZERO(values[slot] + batch, padded - batch);
        for (int i = 0; i < batch; i += THIN_HEIGHT) {
            uintptr_t ahead[THIN_HEIGHT];
            for (int r = 0; r < THIN_HEIGHT; r++) {
                const int64_t own = GJ_MIN(at + i + r, tile->count - 1),
                              next = GJ_MIN(own + THIN_HEIGHT, tile->count - 1);
                const gj_block lone = {
                    frame, tile->block->points, tile->block->first + tile->rows[own],
                    (float *)tile->block->values + r * frame->stride, lengths + i + r};
                near &= load_vf(&lone, &(int32_t){0}, 1);
                ahead[r] = (uintptr_t)gj_row_of(x, tile->block->first + tile->rows[next]).values;
            }
            const uintptr_t pace = gj_type_size(x->type) / (uintptr_t)GJ_MIN(sweeps, 2);
            for (int64_t slot = 0; slot < count; slot += 4)
                count - slot > 2
                    ? multiply_thin(tile->block, tile->panels, slot, 4, ahead, pace, values, i)
                    : multiply_thin(tile->block, tile->panels, slot, 2, ahead, pace, values, i);
        }
        for (int i = 0; i < batch; i += VF_LANES) {
            vf best = vf_all(0x1p127f), second = best;
            vi nearest = {0};
            for (int32_t slot = 0; slot < count; slot++) {
                const vf value = vf_load(values[slot] + i) +
                                 ((const float *)tile->panels->lengths)[slot] +
                                 vf_load(lengths + i);
                nearest = vi_select(value < best, vi_all(slot), nearest);
                second = vf_min(second, vf_max(best, value));
                best = vf_min(best, value);
            }
            to_bounds(frame, vf_load(lengths + i), &best, &second, out->upper + at + i);
            vi_store(out->slot + at + i, nearest);
            vf_store(out->lower + at + i, best);
            vf_store(out->second + at + i, second);
        }
    }
    return near;
}

const gj_tile_kernels GJ_THIS_ISA(gj_tile_kernels) = {
    .of = {[GJ_FLOAT32] = {load_vf, pack_vf, store_vf, finish_vf},
           [GJ_FLOAT64] = {load_vd, pack_vd, store_vd, finish_vd}},
    .best_two = best_two,
    .best_two_of_few = best_two_of_few,
    .hits = hits,
};
