cdef extern from "gunjip/medoids.h" nogil:
    ctypedef enum gj_medoids_init:
        pass
    ctypedef struct gj_medoids_options:
        int64_t n_clusters
        gj_medoids_init init
        int64_t max_iter, sample_size, n_draws
        uint64_t seed
    ctypedef struct gj_medoids_summary:
        double cost
        int64_t n_iter

    gj_status gj_medoids_fit(gj_context *, const gj_metric *, const gj_items *, const double *,
                             const gj_medoids_options *, int64_t *, int32_t *, gj_medoids_summary *)


cdef int32_t *out_labels(array, int64_t count) except? NULL:
    return <int32_t *>start_of(array, count, b"il", 4, PyBUF_WRITABLE)


def medoids_fit(Context ctx not None, Metric metric not None, Items items not None, weights,
                medoids not None, *, init, max_iter, sample_size, n_draws, seed):
    """Fills `medoids`, which hold the start if `init` is "given"."""
    cdef int start = ("k-medoids++", "random", "build", "given").index(init)
    cdef gj_medoids_options options = gj_medoids_options(
        len(medoids), <gj_medoids_init>start, max_iter, sample_size, n_draws, seed)
    labels = np.empty(items.count, np.int32)
    cdef int32_t *out = out_labels(labels, items.count)
    cdef int64_t *chosen = out_longs(medoids, options.n_clusters)
    cdef const double *masses = doubles(weights, items.count)
    cdef const gj_metric *measured = metric.on(items)
    cdef gj_medoids_summary summary
    cdef gj_status status
    with nogil:
        status = gj_medoids_fit(ctx.handle, measured, &items.view, masses, &options, chosen, out,
                                &summary)
    ctx.check(status)
    return labels, summary.cost, summary.n_iter
