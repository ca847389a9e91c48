/* CURE, ROCK and Chameleon through the public interface, and Chameleon's two phases apart. */
#include "check.h"
#include "gunjip/shapes.h"

#include "cluster/shape/pieces.h"
#include "graph/partition.h"

enum {
    ROWS = 203,
    COLS = 3,
    SIDE = 24,
    CELLS = SIDE * SIDE
};
static gj_items items;
static const gj_metric euclidean = {.kind = GJ_EUCLIDEAN};
static int64_t labels[ROWS], others[ROWS];

static void check_clumps(const int64_t *found)
{
    for (int i = 0; i < ROWS; i++)
        CHECK(found[i] == i % 8);
}

static gj_status cure(gj_context *ctx)
{
    static double points[8 * 10 * COLS];
    static int32_t owners[8 * 10], found[ROWS];
    gj_cure_options options = gj_cure_defaults(8);
    gj_representatives representatives = {points, owners, 0};
    options.max_samples = 190;
    GJ_TRY(gj_cure_fit(ctx, &items.x, &options, &representatives, found));
    CHECK(representatives.count == 80);
    for (int i = 0; i < ROWS; i++)
        CHECK(found[i] == found[i % 8] && (i % 8 == 0 || found[i] != found[i - 1]));
    return GJ_OK;
}

static gj_status rock_and_chameleon(gj_context *ctx)
{
    static int64_t merges[2 * (ROWS - 1)];
    const gj_rock_options rock = {8, 0.5, 1, 0.1};
    const gj_chameleon_options chameleon = gj_chameleon_defaults(8);
    gj_index *index;
    GJ_TRY(gj_rock_fit(ctx, &euclidean, &items, &rock, labels, merges));
    check_clumps(labels);
    CHECK(merges[2 * (ROWS - 9)] >= 0 && merges[2 * (ROWS - 8)] == -1);
    GJ_TRY(gj_index_create(ctx, &euclidean, &items, GJ_SEARCH_AUTO, &index));
    gj_status status = gj_rock_predict(ctx, index, labels, &rock, &items, others);
    if (status == GJ_OK)
        check_clumps(others);
    status = status ? status : gj_chameleon_fit(ctx, index, &chameleon, labels, others);
    gj_index_destroy(index);
    GJ_TRY(status);
    check_clumps(labels);
    return GJ_OK;
}

/* A lattice of random weights, with a light seam after column 8. */
static gj_graph lattice(gj_context *ctx)
{
    static gj_arc arcs[2 * CELLS];
    gj_rng rng = {5};
    int64_t count = 0;
    for (int32_t cell = 0; cell < CELLS; cell++) {
        if (cell % SIDE < SIDE - 1)
            arcs[count++] = (gj_arc){
                cell, cell + 1, cell % SIDE == 8 ? 0.125f : (float)(1 + gj_random_uniform(&rng))};
        if (cell + SIDE < CELLS)
            arcs[count++] = (gj_arc){cell, cell + SIDE, (float)(1 + gj_random_uniform(&rng))};
    }
    gj_graph graph;
    CHECK(gj_graph_init(ctx, &graph, CELLS, count) == GJ_OK);
    CHECK(gj_graph_fill(ctx, &graph, arcs, count) == GJ_OK);
    return graph;
}

static void check_bisection(gj_context *ctx, const gj_graph *graph)
{
    uint8_t sides[CELLS];
    gj_bundle cut;
    CHECK(gj_bisect(ctx, graph, sides, &cut) == GJ_OK);
    CHECK(cut.strands == SIDE && cut.weight == SIDE * 0.125);
    for (int cell = 0; cell < CELLS; cell++)
        CHECK((sides[cell] == sides[0]) == (cell % SIDE <= 8));
}

static gj_bundle bisector(gj_context *ctx, const gj_graph *graph, const int32_t *clusters,
                          int32_t cluster, double *size)
{
    int32_t members[CELLS], places[CELLS], count = 0;
    uint8_t sides[CELLS];
    gj_graph inside;
    gj_bundle cut;
    for (int32_t cell = 0; cell < CELLS; cell++) {
        places[cell] = -1;
        if (clusters[cell] == cluster)
            members[count++] = cell;
    }
    CHECK(gj_graph_among(ctx, graph, members, count, places, &inside) == GJ_OK);
    CHECK(gj_bisect(ctx, &inside, sides, &cut) == GJ_OK);
    *size = count;
    return cut;
}

/* The paper's relative interconnectivity times the square of its relative closeness. */
static double similarity(gj_context *ctx, const gj_graph *graph, const int32_t *clusters, int32_t a,
                         int32_t b)
{
    double weight = 0, edges = 0, m, n;
    for (int32_t cell = 0; cell < CELLS; cell++)
        GJ_EACH_EDGE (edge, graph, cell)
            if (clusters[cell] == a && clusters[graph->targets[edge]] == b) {
                weight += graph->weights[edge];
                edges++;
            }
    if (!edges)
        return 0;
    const gj_bundle i = bisector(ctx, graph, clusters, a, &m),
                    j = bisector(ctx, graph, clusters, b, &n);
    const double closeness =
        weight / edges / (m / (m + n) * i.weight / i.strands + n / (m + n) * j.weight / j.strands);
    return 2 * weight / (i.weight + j.weight) * closeness * closeness;
}

static void check_merges(gj_context *ctx, const gj_graph *graph)
{
    int32_t clusters[CELLS], members[CELLS], listed = 0;
    int64_t count;
    gj_graph between;
    gj_merges merges;
    CHECK(gj_partition(ctx, graph, 50, clusters, &count) == GJ_OK && count >= CELLS / 50);
    for (int32_t piece = 0; piece < count; piece++)
        for (int32_t cell = 0; cell < CELLS; cell++)
            if (clusters[cell] == piece)
                members[listed++] = cell;
    CHECK(gj_graph_collapse(ctx, graph, members, CELLS, clusters, &between) == GJ_OK);
    CHECK(gj_merge_pieces(ctx, graph, clusters, &between, 2, &merges) == GJ_OK);
    CHECK(merges.count == count - 1);
    for (const gj_edge *merge = merges.edges; merge < merges.edges + merges.count; merge++) {
        const double taken = similarity(ctx, graph, clusters, merge->a, merge->b);
        CHECK(fabs(log(taken) + merge->height) < 1e-5);
        for (int32_t a = 0; a < count; a++)
            for (int32_t b = 0; b < a; b++)
                CHECK(similarity(ctx, graph, clusters, a, b) <= taken * (1 + 1e-5));
        for (int cell = 0; cell < CELLS; cell++)
            clusters[cell] = clusters[cell] == merge->b ? merge->a : clusters[cell];
    }
}

int main(void)
{
    double *values = clumped_rows(ROWS, COLS, 1);
    items = gj_rows(gj_dense(values, GJ_FLOAT64, ROWS, COLS));
    gj_context *ctx = with_threads(3);
    CHECK(cure(ctx) == GJ_OK && rock_and_chameleon(ctx) == GJ_OK);
    CHECK(gj_rock_fit(ctx, &euclidean, &items, &(gj_rock_options){ROWS + 1, 0.5, 1, 0}, labels,
                      NULL) == GJ_INVALID);
    CHECK(gj_chameleon_fit(ctx, NULL, NULL, labels, others) == GJ_INVALID);
    const gj_graph graph = lattice(ctx);
    check_bisection(ctx, &graph);
    check_merges(ctx, &graph);
    gj_release(ctx, NULL, GJ_OK);
    gj_context_destroy(ctx);
    check_allocation_failures(cure);
    check_allocation_failures(rock_and_chameleon);
    free(values);
    return 0;
}
