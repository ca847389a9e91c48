/* ART 1 and fuzzy ART. The papers try templates by falling choice value until one resonates, which
 * is one maximum over the templates that resonate. */
#include "cluster/neural/checks.h"

#include "base/parallel.h"
#include "cluster/neural/kernels.h"

typedef struct {
    double *values;
    uint64_t *bits;
    double size;
} pattern;

typedef struct {
    const gj_matrix *x;
    gj_art_options options;
    const gj_neural_kernels *kernels;
    gj_templates templates;
    int64_t width;
    pattern *patterns; /* one for each worker */
    int32_t *labels;
} network;

static double sum_in_order(const double *values, int64_t count, int64_t stride)
{
    double sum = 0;
    for (int64_t j = 0; j < count; j++)
        sum += values[j * stride];
    return sum;
}

/* Completes a pattern whose values are set. */
static void measure_pattern(const network *net, pattern *p)
{
    if (!net->options.binary) {
        p->size = sum_in_order(p->values, net->width, 1);
        return;
    }
    int64_t size = 0;
    for (int64_t first = 0; first < net->width; first += 64) {
        uint64_t word = 0;
        for (int64_t j = GJ_MIN(first + 64, net->width); j-- > first;) {
            word = word << 1 | (p->values[j] > 0);
            size += p->values[j] > 0;
        }
        p->bits[first / 64] = word;
    }
    p->size = (double)size;
}

static void read_pattern(const network *net, int64_t row, pattern *p)
{
    const gj_art_options *options = &net->options;
    const int64_t cols = net->x->cols;
    /* Complement coding needs no bounds; these only keep sums finite. */
    const double low = options->complement ? -1e100 : 0, high = options->complement ? 1e100 : 1;
    double *restrict values = p->values;
    gj_expand_row(net->x, row, 1, values);
    for (int64_t j = 0; options->binary && j < cols; j++)
        values[j] = values[j] > options->lows[j] ? 1.0 : 0.0;
    for (int64_t j = 0; !options->binary && j < cols; j++) {
        const double value = (values[j] - options->lows[j]) / options->ranges[j];
        values[j] = value < low ? low : GJ_MIN(value, high);
    }
    for (int64_t j = 0; options->complement && j < cols; j++)
        values[cols + j] = 1 - values[j];
    measure_pattern(net, p);
    p->size = options->complement ? (double)cols : p->size;
}

static int64_t choose(const network *net, const pattern *p, double needed)
{
    return net->options.binary ? net->kernels->choose_binary(&net->templates, p->bits, needed)
                               : net->kernels->choose_fuzzy(&net->templates, p->values, needed);
}

static int64_t resonate(const network *net, const pattern *p)
{
    /* A match that equals the vigilance must not fail by rounding. */
    if (p->size > 0)
        return choose(net, p, net->options.vigilance * p->size * (1 - 0x1p-44));
    for (int64_t t = 0; t < net->templates.bank.count; t++)
        if (net->templates.sizes[t] == 0)
            return t;
    return -1;
}

static int64_t commit(network *net, const pattern *p)
{
    gj_templates *all = &net->templates;
    const int64_t slot = all->bits ? all->bank.count++ : gj_bank_add(&all->bank, p->values);
    if (all->bits)
        GJ_COPY(all->bits + slot * all->words, p->bits, all->words);
    for (int64_t i = 0; slot % GJ_BANK_PANEL == 0 && i < GJ_BANK_PANEL; i++)
        all->sizes[slot + i] = INFINITY;
    all->sizes[slot] = p->size;
    return slot;
}

static void teach(network *net, int64_t slot, const pattern *p)
{
    gj_templates *all = &net->templates;
    if (all->bits) {
        int64_t size = 0;
        for (int64_t word = 0; word < all->words; word++)
            size += __builtin_popcountll(all->bits[slot * all->words + word] &= p->bits[word]);
        all->sizes[slot] = (double)size;
        return;
    }
    double *template = gj_bank_at(&all->bank, slot);
    const double kept = 1 - net->options.learning_rate;
    for (int64_t j = 0; j < net->width; j++) {
        const double old = template[j * GJ_BANK_PANEL], least = GJ_MIN(old, p->values[j]);
        template[j * GJ_BANK_PANEL] = least + kept * (old - least);
    }
    all->sizes[slot] = sum_in_order(template, net->width, GJ_BANK_PANEL);
}

static gj_status init_network(gj_context *ctx, network *net, const gj_matrix *x,
                              const gj_art_options *options)
{
    GJ_TRY(gj_check_dense(ctx, x));
    GJ_REQUIRE(ctx, options, "the options are null");
    GJ_REQUIRE(ctx,
               options->vigilance >= 0 && options->vigilance <= 1 && options->alpha > 0 &&
                   options->alpha < INFINITY &&
                   (options->binary || (options->learning_rate > 0 && options->learning_rate <= 1)),
               "vigilance=%g, alpha=%g or learning_rate=%g is out of range", options->vigilance,
               options->alpha, options->learning_rate);
    GJ_TRY(gj_check_values(ctx, x, "X", NULL));
    GJ_TRY(gj_check_vectors(ctx, options->lows, 1, x->cols, "the lower bound"));
    for (int64_t j = 0; j < x->cols; j++)
        GJ_REQUIRE(ctx, options->ranges && options->ranges[j] > 0,
                   "the range of column %" PRId64 " is not positive", j);
    *net = (network){x, *options, gj_neural_kernels_for(ctx),
                     .width = x->cols * (1 + options->complement)};
    return GJ_OK;
}

static gj_status load_templates(gj_context *ctx, network *net, const double *values, int64_t count,
                                int64_t capacity, int workers)
{
    gj_templates *all = &net->templates;
    *all = (gj_templates){.words = gj_ceil_div(net->width, 64), .alpha = net->options.alpha};
    if (net->options.binary)
        GJ_ALLOC(ctx, all->bits, capacity * all->words);
    all->bank.cols = net->width;
    if (!net->options.binary)
        GJ_TRY(gj_bank_init(ctx, &all->bank, NULL, 0, capacity, net->width));
    GJ_ALLOC(ctx, all->sizes, gj_bank_room(capacity));
    GJ_ALLOC(ctx, net->patterns, workers);
    for (int worker = 0; worker < workers; worker++) {
        GJ_ALLOC(ctx, net->patterns[worker].values, net->width);
        GJ_ALLOC(ctx, net->patterns[worker].bits, all->words);
    }
    for (int64_t t = 0; t < count; t++) {
        GJ_COPY(net->patterns->values, values + t * net->width, net->width);
        measure_pattern(net, net->patterns);
        GJ_REQUIRE(ctx, net->patterns->size + all->alpha > 0, "template %" PRId64 " is negative",
                   t);
        commit(net, net->patterns);
    }
    return GJ_OK;
}

static void export_templates(const network *net, double *values)
{
    const gj_templates *all = &net->templates;
    if (!all->bits)
        gj_bank_export(&all->bank, values);
    for (int64_t t = 0; all->bits && t < all->bank.count; t++)
        for (int64_t j = 0; j < net->width; j++)
            *values++ = (double)(all->bits[t * all->words + j / 64] >> j % 64 & 1);
}

static gj_status learn(gj_context *ctx, const gj_matrix *x, const gj_art_options *options,
                       gj_prototypes *templates, int32_t *labels, int64_t *next_row)
{
    network net;
    GJ_TRY(init_network(ctx, &net, x, options));
    GJ_TRY(gj_check_learning(ctx, x, templates, net.width, labels, next_row));
    GJ_TRY(load_templates(ctx, &net, templates->values, templates->count, templates->capacity, 1));
    const gj_bank *bank = &net.templates.bank;
    pattern *p = net.patterns;
    int64_t row = *next_row;
    for (int64_t work = 0; row < x->rows; row++) {
        read_pattern(&net, row, p);
        int64_t slot = resonate(&net, p);
        if (slot >= 0)
            teach(&net, slot, p);
        else if (!gj_may_grow(templates, bank->count))
            slot = choose(&net, p, -INFINITY);
        else if (bank->count < templates->capacity)
            slot = commit(&net, p);
        else
            break;
        labels[row] = (int32_t)slot;
        GJ_TRY(gj_bank_poll(ctx, bank, &work));
    }
    *next_row = row;
    templates->count = bank->count;
    export_templates(&net, templates->values);
    return GJ_OK;
}

gj_status gj_art_learn(gj_context *ctx, const gj_matrix *x, const gj_art_options *options,
                       gj_prototypes *templates, int32_t *labels, int64_t *next_row)
{
    return GJ_PUBLIC_CALL(ctx, learn(ctx, x, options, templates, labels, next_row));
}

static void label_rows(void *shared, gj_chunk chunk)
{
    const network *net = shared;
    pattern p = net->patterns[chunk.worker];
    for (int64_t row = chunk.begin; row < chunk.end; row++) {
        read_pattern(net, row, &p);
        const int64_t slot = resonate(net, &p);
        net->labels[row] = (int32_t)(slot >= 0 ? slot : choose(net, &p, -INFINITY));
    }
}

static gj_status predict(gj_context *ctx, const gj_matrix *x, const gj_art_options *options,
                         const double *templates, int64_t count, int32_t *labels)
{
    network net;
    GJ_TRY(init_network(ctx, &net, x, options));
    GJ_REQUIRE(ctx, labels && count <= INT32_MAX, "the output is null, or the templates too many");
    GJ_TRY(gj_check_vectors(ctx, templates, count, net.width, "the model"));
    const double pair_ns = (double)net.width * (options->binary ? 0.01 : 0.04);
    gj_plan plan = gj_plan_loop(ctx, x->rows, 20 + gj_row_ns(x) * 3 + (double)count * pair_ns);
    GJ_TRY(load_templates(ctx, &net, templates, count, count, plan.workers));
    net.labels = labels;
    return gj_run(ctx, &plan, label_rows, &net);
}

gj_status gj_art_predict(gj_context *ctx, const gj_matrix *x, const gj_art_options *options,
                         const double *templates, int64_t count, int32_t *labels)
{
    return GJ_PUBLIC_CALL(ctx, predict(ctx, x, options, templates, count, labels));
}
