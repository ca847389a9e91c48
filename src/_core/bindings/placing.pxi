cdef extern from "gunjip/gunjip.h" nogil:
    ctypedef struct gj_hdbscan_model:
        int64_t min_samples, n_clusters
        double alpha
        const int64_t *labels
        const double *core_distances
        const double *reaches
        const double *weights
    ctypedef struct gj_groups:
        int64_t count
        const int64_t *offsets
        const double *factors

    gj_status gj_hdbscan_predict(gj_context *, const gj_index *, const gj_hdbscan_model *,
                                 const gj_items *, int64_t *)
    gj_status gj_nearest_group(gj_context *, const gj_groups *, const gj_matrix *, int64_t *)
    gj_status gj_kmeans_distances(gj_context *, const gj_kmeans_model *, const gj_matrix *,
                                  double *)


def hdbscan_predict(Context ctx not None, Index index not None, Items queries not None, reach):
    cdef int64_t count = index.items.count, n_clusters = len(reach["limits"])
    cdef gj_hdbscan_model model = gj_hdbscan_model(
        reach["k"], n_clusters, reach["alpha"], longs(reach["labels"], count),
        doubles(reach["cores"], count), doubles(reach["limits"], n_clusters),
        doubles(reach.get("weights"), count))
    labels = np.empty(queries.count, np.int64)
    cdef int64_t *out = out_longs(labels, queries.count)
    cdef gj_status status
    with nogil:
        status = gj_hdbscan_predict(ctx.handle, index.handle, &model, &queries.view, out)
    ctx.check(status)
    return labels


def nearest_group(Context ctx not None, offsets, factors, Matrix table not None):
    cdef gj_groups groups = gj_groups(
        len(offsets) - 1, longs(offsets, len(offsets)), doubles(factors, table.view.cols))
    labels = np.empty(table.view.rows, np.int64)
    cdef int64_t *out = out_longs(labels, table.view.rows)
    cdef gj_status status
    with nogil:
        status = gj_nearest_group(ctx.handle, &groups, &table.view, out)
    ctx.check(status)
    return labels


def kmeans_distances(Context ctx not None, Matrix centers not None, metric, Matrix x not None, out):
    cdef gj_kmeans_model model = gj_kmeans_model(centers.view, kmeans_metric(metric))
    cdef double *distances = out_doubles(out, x.view.rows)
    cdef gj_status status
    with nogil:
        status = gj_kmeans_distances(ctx.handle, &model, &x.view, distances)
    ctx.check(status)
