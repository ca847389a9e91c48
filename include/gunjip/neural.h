/* Competitive learning: self-organising maps, the sequential scheme, and adaptive resonance.
 *
 * Rows are dense and borrowed. `weights` is null or holds a finite, non-negative number per row.
 * Outputs go into the caller's buffers, and ties go to the lowest index. To place new rows on a
 * map or among sequential clusters, give the centres to gj_kmeans_predict(). */
#ifndef GUNJIP_NEURAL_H
#define GUNJIP_NEURAL_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Unit r * cols + c lies at (c, r). On a hexagonal grid, odd rows are half a unit to the right
 * and rows are sqrt(3) / 2 apart. A unit has up to eight neighbours, or six. */
typedef struct {
    int64_t rows, cols;
    bool hexagonal;
} gj_som_grid;

typedef enum {
    GJ_SOM_PCA,    /**< Spread over the plane of a sample's two main axes. */
    GJ_SOM_RANDOM, /**< On rows drawn by weight. */
    GJ_SOM_GIVEN   /**< Where `centers` has them. */
} gj_som_init;

/** The neighbourhood is a Gaussian on the grid. Its width, and the online learning rate, fall
 * geometrically from their first values to their last. */
typedef struct {
    gj_som_grid grid;
    gj_som_init init;
    bool online;
    bool shuffle;     /**< Online: take each epoch's rows in a random order. */
    int64_t max_iter; /**< Epochs. */
    double sigma, final_sigma;
    double learning_rate, final_learning_rate;
    uint64_t seed;
} gj_som_options;

/** 20 batch epochs from the main axes; widths from a third of the longer side down to 0.6; rates
 * from 0.5 to 0.01. */
GJ_API gj_som_options gj_som_defaults(gj_som_grid grid);

/** Trains a map (Kohonen, 1982). An epoch takes O(rows * cols * units) time, on all threads if it
 * is a batch and on one if it is online. An online epoch with weights shows as many rows as there
 * are, each as often as its share of the weight.
 *
 * @param centers  In for GJ_SOM_GIVEN, and out: row-major, units by x->cols. */
GJ_API gj_status gj_som_fit(gj_context *ctx, const gj_matrix *x, const double *weights,
                            const gj_som_options *options, double *centers);

/** One online epoch, of a schedule that lasts 100 rows a unit and then stays at its last values.
 *
 * @param progress  In and out: the share of the schedule that is done. At 0, the units are first
 *                  started from `x`. */
GJ_API gj_status gj_som_step(gj_context *ctx, const gj_matrix *x, const double *weights,
                             const gj_som_options *options, double *centers, double *progress);

/** Weighted means over the rows. */
typedef struct {
    double quantization; /**< The distance to the nearest unit. */
    double topographic;  /**< Whether the nearest two units are not neighbours. */
} gj_som_errors;

/** @param labels    Out, each row's nearest unit.
 *  @param u_matrix  Out, each unit's mean distance to its neighbours; may be null. */
GJ_API gj_status gj_som_assess(gj_context *ctx, gj_som_grid grid, const double *centers,
                               const gj_matrix *x, const double *weights, int32_t *labels,
                               gj_som_errors *errors, double *u_matrix);

/** Prototypes that grow in number, in the caller's row-major array.
 *
 * A learning call takes rows in order from `*next_row`, writes their labels, and leaves
 * `*next_row` at the end. If a row needs a prototype beyond `capacity`, the call succeeds with
 * `*next_row` at that row, to be made again with more room. */
typedef struct {
    double *values;
    int64_t count, capacity;
    int64_t most; /**< Rows start no prototype beyond so many; 0 for no limit. */
} gj_prototypes;

/** The basic sequential scheme (Theodoridis and Koutroumbas, 1999). A row joins the cluster whose
 * mean is nearest, if within `threshold` or there are the most allowed, and else starts one. A row
 * of no weight changes nothing and is labelled -1. Time O(rows * cols * clusters), on one thread.
 *
 * @param masses  In and out, room for means->capacity: the weight of each cluster. */
GJ_API gj_status gj_sequential_learn(gj_context *ctx, const gj_matrix *x, const double *weights,
                                     double threshold, gj_prototypes *means, double *masses,
                                     int32_t *labels, int64_t *next_row);

/** A row's pattern is (x - low) / range, column by column. If `binary`, it is then 1 where that is
 * positive and 0 elsewhere; without `complement`, it is clipped to [0, 1]. With `complement` it is
 * followed by one minus itself, so templates have twice the columns.
 *
 * With |.| the sum and ^ the minimum, a template w resonates with a pattern I if
 * |I ^ w| >= vigilance * |I|, and its choice value is |I ^ w| / (alpha + |w|). A pattern of zeros
 * resonates only with a template of zeros. */
typedef struct {
    bool binary, complement;
    const double *lows, *ranges; /**< One per column; ranges are positive. */
    double vigilance, alpha;
    double learning_rate; /**< In (0, 1]; not used if `binary`. */
} gj_art_options;

/** ART 1 if options->binary (Carpenter and Grossberg, 1987), and else fuzzy ART (with Rosen, 1991).
 *
 * The resonating template of the highest choice value learns the row. If there is none, the row
 * becomes a template or, given the most allowed, takes the label of the highest choice value and
 * teaches nothing. Time O(rows * cols * templates), on one thread. */
GJ_API gj_status gj_art_learn(gj_context *ctx, const gj_matrix *x, const gj_art_options *options,
                              gj_prototypes *templates, int32_t *labels, int64_t *next_row);

/** Labels rows as gj_art_learn() does when it may start no template, and learns nothing. */
GJ_API gj_status gj_art_predict(gj_context *ctx, const gj_matrix *x, const gj_art_options *options,
                                const double *templates, int64_t count, int32_t *labels);

#ifdef __cplusplus
}
#endif
#endif
