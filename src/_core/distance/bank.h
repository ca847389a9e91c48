/* Vectors that change after every row, for the methods that learn one row at a time.
 *
 * They are held once, in double, with a vector to each lane, so an edit needs no repacking. Sums
 * run in column order and unfused, and have the same bits on every instruction set. */
#ifndef GJ_DISTANCE_BANK_H
#define GJ_DISTANCE_BANK_H

#include "simd/dispatch.h"

enum {
    GJ_BANK_PANEL = 32
};

/* Fills the slots that hold no vector: farther than any row can be. */
#define GJ_BANK_VACANT 1e150

typedef struct {
    int64_t count, cols;
    double *values;
} gj_bank;

typedef struct {
    int64_t slot;
    double value;
} gj_choice;

/* Arrays by slot have room for whole panels. Ties go to the lowest slot. */
typedef struct {
    /* The least squared distance to `row`. */
    gj_choice (*nearest)(const gj_bank *bank, const double *row);

    /* The same without slot `own`, each times its scale if there are scales. `all`, if not null,
     * gets every one, and infinity for `own`. */
    gj_choice (*nearest_other)(const gj_bank *bank, const double *row, const double *scales,
                               int64_t own, double *all);

    /* Lists the slots whose squared distance is at most (reach + radius)^2, and returns how many.
     * The list needs room for 16 more. */
    int64_t (*reached)(const gj_bank *bank, const double *squared, const double *radii,
                       double reach, int32_t *slots);
} gj_bank_kernels;
GJ_DISPATCH(gj_bank_kernels)

static inline int64_t gj_bank_room(int64_t count)
{
    return gj_round_up(count, GJ_BANK_PANEL);
}

/* Column j of the vector is at [j * GJ_BANK_PANEL]. */
GJ_INLINE double *gj_bank_at(const gj_bank *bank, int64_t slot)
{
    const int64_t lane = slot & (GJ_BANK_PANEL - 1);
    return bank->values + (slot - lane) * bank->cols + lane;
}

static inline void gj_bank_set(const gj_bank *bank, int64_t slot, const double *vector)
{
    double *to = gj_bank_at(bank, slot);
    for (int64_t j = 0; j < bank->cols; j++)
        to[j * GJ_BANK_PANEL] = vector[j];
}

static inline void gj_bank_get(const gj_bank *bank, int64_t slot, double *vector)
{
    const double *from = gj_bank_at(bank, slot);
    for (int64_t j = 0; j < bank->cols; j++)
        vector[j] = from[j * GJ_BANK_PANEL];
}

/* Moves a vector by `share` of its way to `row`, or away from it if that is negative. */
static inline void gj_bank_pull(const gj_bank *bank, int64_t slot, const double *row, double share)
{
    double *to = gj_bank_at(bank, slot);
    for (int64_t j = 0; j < bank->cols; j++)
        to[j * GJ_BANK_PANEL] += share * (row[j] - to[j * GJ_BANK_PANEL]);
}

/* The bank must have room for one more. */
static inline int64_t gj_bank_add(gj_bank *bank, const double *vector)
{
    if (bank->count % GJ_BANK_PANEL == 0)
        for (int64_t i = 0; i < GJ_BANK_PANEL * bank->cols; i++)
            bank->values[bank->count * bank->cols + i] = GJ_BANK_VACANT;
    gj_bank_set(bank, bank->count, vector);
    return bank->count++;
}

/* Starts with `count` row-major vectors, and has room for `capacity`. */
static inline gj_status gj_bank_init(gj_context *ctx, gj_bank *bank, const double *vectors,
                                     int64_t count, int64_t capacity, int64_t cols)
{
    *bank = (gj_bank){0, cols, NULL};
    GJ_ALLOC_BYTES(ctx, bank->values, gj_bank_room(capacity), (size_t)cols * sizeof(double));
    while (bank->count < count)
        if (gj_bank_add(bank, vectors + bank->count * cols) % 4096 == 4095)
            GJ_TRY(gj_poll(ctx));
    return GJ_OK;
}

static inline void gj_bank_export(const gj_bank *bank, double *vectors)
{
    for (int64_t slot = 0; slot < bank->count; slot++)
        gj_bank_get(bank, slot, vectors + slot * bank->cols);
}

/* For a serial loop: adds one scan to `*work`, and lets the caller cancel now and then. */
static inline gj_status gj_bank_poll(gj_context *ctx, const gj_bank *bank, int64_t *work)
{
    if ((*work += (bank->count + GJ_BANK_PANEL) * bank->cols) < 1 << 20)
        return GJ_OK;
    *work = 0;
    return gj_poll(ctx);
}

#endif
