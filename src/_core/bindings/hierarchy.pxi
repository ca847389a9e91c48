cdef extern from "gunjip/hierarchy.h" nogil:
    ctypedef enum gj_linkage_method:
        pass
    ctypedef struct gj_linkage_options:
        gj_linkage_method method
        const double *weights
        const int64_t *pairs
        int64_t n_pairs
    ctypedef struct gj_hdbscan_options:
        int64_t min_cluster_size, max_cluster_size
        double epsilon
        c_bool leaves, allow_single_cluster
        const double *weights
        const double *core_distances
    ctypedef struct gj_condensed_row:
        pass
    ctypedef struct gj_hdbscan_result:
        int64_t *labels
        double *probabilities
        double *outlier_scores
        gj_condensed_row *tree
        double *reaches
        int64_t tree_rows, n_clusters
        double *tree_weights

    gj_status gj_linkage(gj_context *, const gj_metric *, const gj_items *,
                         const gj_linkage_options *, double *)
    gj_status gj_linkage_of_condensed(gj_context *, const double *, int64_t, gj_linkage_method,
                                      double *)
    gj_status gj_order_leaves(gj_context *, const double *, int64_t, double *)
    gj_status gj_divisive(gj_context *, const gj_metric *, const gj_items *, const double *,
                          double *)
    gj_status gj_cut(gj_context *, const double *, int64_t, int64_t, int64_t *, int64_t *,
                     int64_t *)
    gj_status gj_spanning_tree(gj_context *, const gj_index *, const double *, int64_t, double,
                               double *, int64_t *, double *)
    gj_status gj_inconsistency(gj_context *, const double *, const int64_t *, const double *,
                               int64_t, int64_t, double, double, double, double *)
    gj_status gj_cut_edges(gj_context *, const int64_t *, const double *, const double *, int64_t,
                           int64_t, double, int64_t *)
    gj_status gj_hdbscan(gj_context *, const double *, int64_t, const gj_hdbscan_options *,
                         gj_hdbscan_result *)


cdef extern from "gunjip/birch.h" nogil:
    ctypedef struct gj_birch_options:
        double threshold
        int64_t branching_factor, max_subclusters
        c_bool refine
        double outlier_fraction
    ctypedef struct gj_birch_tree:
        int64_t cols, n_nodes, n_entries, n_subclusters, n_outliers
        double threshold
        const int64_t *node_sizes
        const double *entries

    gj_status gj_birch_insert(gj_context *, const gj_birch_tree *, const gj_matrix *,
                              const double *, const gj_birch_options *, gj_birch_tree **)
    gj_status gj_birch_merge(gj_context *, const gj_birch_tree *, const gj_birch_tree *,
                             const gj_birch_options *, gj_birch_tree **)
    void gj_birch_destroy(gj_birch_tree *)


# In the order of gj_linkage_method.
LINKAGE_METHODS = ("single", "complete", "average", "weighted", "ward", "centroid", "median")


cdef gj_linkage_method linkage_method(name) except *:
    return <gj_linkage_method><int>LINKAGE_METHODS.index(name)


def linkage(Context ctx not None, Metric metric not None, Items items not None, method,
            weights=None, pairs=None):
    """`method` may also be "divisive"."""
    matrix = np.empty((items.count - 1, 4))
    cdef double *out = out_doubles(matrix, matrix.size)
    cdef const gj_metric *measured = metric.on(items)
    cdef bint divisive = method == "divisive"
    cdef int64_t n_pairs = 0 if pairs is None else len(pairs)
    cdef gj_linkage_options options = gj_linkage_options(
        linkage_method("single" if divisive else method), doubles(weights, items.count),
        longs(pairs, 2 * n_pairs), n_pairs)
    cdef gj_status status
    with nogil:
        status = (gj_divisive(ctx.handle, measured, &items.view, options.weights, out)
                  if divisive else gj_linkage(ctx.handle, measured, &items.view, &options, out))
    ctx.check(status)
    return matrix


def order_leaves(Context ctx not None, distances not None, matrix not None):
    """In place."""
    cdef int64_t n = len(matrix) + 1
    cdef const double *condensed = doubles(distances, n * (n - 1) // 2)
    cdef double *rows = out_doubles(matrix, 4 * (n - 1))
    cdef gj_status status
    with nogil:
        status = gj_order_leaves(ctx.handle, condensed, n, rows)
    ctx.check(status)


def linkage_of_condensed(Context ctx not None, distances not None, int64_t n, method):
    matrix = np.empty((n - 1, 4))
    cdef double *out = out_doubles(matrix, matrix.size)
    cdef const double *given = doubles(distances, n * (n - 1) // 2)
    cdef gj_linkage_method chosen = linkage_method(method)
    cdef gj_status status
    with nogil:
        status = gj_linkage_of_condensed(ctx.handle, given, n, chosen, out)
    ctx.check(status)
    return matrix


def cut(Context ctx not None, matrix not None, int64_t n_clusters):
    cdef int64_t n = len(matrix) + 1
    labels, depths = np.empty(n, np.int64), np.empty(n, np.int64)
    roots = np.empty(min(n_clusters, n), np.int64)
    ctx.check(gj_cut(ctx.handle, doubles(matrix, 4 * (n - 1)), n, n_clusters, out_longs(labels, n),
                     out_longs(roots, roots.size), out_longs(depths, n)))
    return labels, roots, depths


def spanning_tree(Context ctx not None, Index index not None, int64_t min_samples, double alpha,
                  weights=None):
    cdef int64_t n = index.items.count
    matrix, pairs, cores = np.empty((n - 1, 4)), np.empty((n - 1, 2), np.int64), np.empty(n)
    cdef double *out = out_doubles(matrix, matrix.size)
    cdef int64_t *ends = out_longs(pairs, pairs.size)
    cdef double *reaches = out_doubles(cores, n)
    cdef const double *masses = doubles(weights, n)
    cdef gj_status status
    with nogil:
        status = gj_spanning_tree(ctx.handle, index.handle, masses, min_samples, alpha, out, ends,
                                  reaches)
    ctx.check(status)
    return matrix, pairs, cores


def inconsistency(Context ctx not None, matrix not None, pairs not None, weights, int64_t depth,
                  double factor, double deviations, double group_factor):
    cdef int64_t edges = len(matrix)
    scores = np.empty(edges)
    cdef const double *tree = doubles(matrix, 4 * edges)
    cdef const int64_t *ends = longs(pairs, 2 * edges)
    cdef double *out = out_doubles(scores, edges)
    cdef const double *masses = doubles(weights, edges + 1)
    cdef gj_status status
    with nogil:
        status = gj_inconsistency(ctx.handle, tree, ends, masses, edges + 1, depth, factor,
                                  deviations, group_factor, out)
    ctx.check(status)
    return scores


def cut_edges(Context ctx not None, pairs not None, scores not None, weights, int64_t n_clusters,
              double min_share):
    cdef int64_t edges = len(pairs)
    labels = np.empty(edges + 1, np.int64)
    cdef const int64_t *ends = longs(pairs, 2 * edges)
    cdef const double *keys = doubles(scores, edges)
    cdef int64_t *out = out_longs(labels, edges + 1)
    cdef const double *masses = doubles(weights, edges + 1)
    cdef gj_status status
    with nogil:
        status = gj_cut_edges(ctx.handle, ends, keys, masses, edges + 1, n_clusters, min_share, out)
    ctx.check(status)
    return labels


def hdbscan(Context ctx not None, matrix not None, weights, cores, *, int64_t min_cluster_size,
            max_cluster_size, epsilon, leaves, allow_single_cluster):
    """Under weights, the condensed tree's sizes are weights."""
    cdef int64_t n = len(matrix) + 1
    cdef int64_t most = n // (max(min_cluster_size, 1) if weights is None else 1) + 1
    sizes = None if weights is None else np.empty(n + 2 * most)
    labels, probabilities, scores = np.empty(n, np.int64), np.empty(n), np.empty(n)
    rows, reaches = np.empty((n + 2 * most, 4), np.int64), np.empty(most)
    cdef const double *tree = doubles(matrix, 4 * (n - 1))
    cdef gj_hdbscan_options options = gj_hdbscan_options(
        min_cluster_size, max_cluster_size, epsilon, leaves, allow_single_cluster,
        doubles(weights, n), doubles(cores, n))
    cdef gj_hdbscan_result result = gj_hdbscan_result(
        out_longs(labels, n), out_doubles(probabilities, n), out_doubles(scores, n),
        <gj_condensed_row *>out_longs(rows, rows.size), out_doubles(reaches, most), 0, 0,
        out_doubles(sizes, len(rows)))
    cdef gj_status status
    with nogil:
        status = gj_hdbscan(ctx.handle, tree, n, &options, &result)
    ctx.check(status)
    kind = "i8" if weights is None else "f8"
    fields = [("parent", "i8"), ("child", "i8"), ("lambda_val", "f8"), ("child_size", kind)]
    condensed = rows[:result.tree_rows].view(fields)[:, 0]
    if weights is not None:
        condensed = condensed.copy()
        condensed["child_size"] = sizes[:result.tree_rows]
    return labels, probabilities, scores, condensed, reaches[:result.n_clusters].copy()


cdef gj_birch_tree birch_view(dict tree) except *:
    sizes, entries = tree["node_sizes"], tree["entries"]
    return gj_birch_tree(
        entries.shape[1] - 2, len(sizes), len(entries) - tree["n_outliers"], tree["n_subclusters"],
        tree["n_outliers"], tree["threshold"], longs(sizes, len(sizes)),
        doubles(entries, entries.size))


def birch_insert(Context ctx not None, dict tree, added not None, weights, *, threshold,
                 branching_factor, max_subclusters, refine, outlier_fraction):
    """Adds a Matrix of rows, or another tree. A tree is a dict of the fields of gj_birch_tree that
    its arrays' shapes do not give."""
    cdef gj_birch_options options = gj_birch_options(
        threshold, branching_factor, max_subclusters, refine, outlier_fraction)
    cdef gj_birch_tree before, second
    cdef gj_birch_tree *after = NULL
    cdef const gj_birch_tree *earlier = NULL
    cdef const double *masses
    cdef Matrix x
    cdef gj_status status
    if tree is not None:
        before = birch_view(tree)
        earlier = &before
    if isinstance(added, dict):
        second = birch_view(added)
        with nogil:
            status = gj_birch_merge(ctx.handle, earlier, &second, &options, &after)
    else:
        x = added
        masses = doubles(weights, x.view.rows)
        with nogil:
            status = gj_birch_insert(ctx.handle, earlier, &x.view, masses, &options, &after)
    ctx.check(status)
    cdef int64_t size = 8 * (after.n_entries + after.n_outliers) * (after.cols + 2)
    try:
        sizes = np.frombuffer((<const char *>after.node_sizes)[:8 * after.n_nodes], np.int64)
        entries = np.frombuffer((<const char *>after.entries)[:size]).reshape(-1, after.cols + 2)
        return {"node_sizes": sizes, "entries": entries, "n_subclusters": after.n_subclusters,
                "n_outliers": after.n_outliers, "threshold": after.threshold}
    finally:
        gj_birch_destroy(after)
