cdef extern from "gunjip/neighbors.h" nogil:
    ctypedef struct gj_index:
        pass
    ctypedef enum gj_search_algorithm:
        GJ_SEARCH_AUTO
        GJ_SEARCH_TREE
        GJ_SEARCH_BRUTE
        GJ_SEARCH_UNTILED
        GJ_SEARCH_SCAN
    ctypedef struct gj_lof_model:
        int64_t k
        double *k_distances
        double *spreads
        const double *weights

    gj_status gj_index_create(gj_context *, const gj_metric *, const gj_items *,
                              gj_search_algorithm, gj_index **)
    void gj_index_destroy(gj_index *)
    const char *gj_index_method(const gj_index *)
    gj_status gj_index_nearest(gj_context *, const gj_index *, const gj_items *, int64_t, int64_t *,
                               gj_type, void *)
    gj_status gj_index_count_within(gj_context *, const gj_index *, const gj_items *,
                                    const double *, int64_t, int64_t *)
    gj_status gj_index_list_within(gj_context *, const gj_index *, const gj_items *, const double *,
                                   int64_t, const int64_t *, c_bool, int64_t *, double *)
    gj_status gj_dbscan(gj_context *, const gj_index *, const double *, double, double, int64_t *,
                        c_bool *)
    gj_status gj_index_set_labels(gj_context *, gj_index *, const int64_t *)
    gj_status gj_index_lowest_label(gj_context *, const gj_index *, const gj_items *, double,
                                    int64_t *)
    gj_status gj_lof_fit(gj_context *, const gj_index *, const gj_lof_model *, double *)
    gj_status gj_lof_score(gj_context *, const gj_index *, const gj_lof_model *, const gj_items *,
                           double *)


cdef dict ALGORITHMS = {
    "auto": GJ_SEARCH_AUTO, "kd_tree": GJ_SEARCH_TREE, "ball_tree": GJ_SEARCH_TREE,
    "brute": GJ_SEARCH_BRUTE, "untiled": GJ_SEARCH_UNTILED, "scan": GJ_SEARCH_SCAN}


cdef class Index:
    """Where `queries` is None, they are the indexed items."""

    cdef gj_index *handle
    cdef Metric metric
    cdef Items items

    def __cinit__(self, Context ctx not None, Metric metric not None, Items items not None,
                  algorithm):
        cdef gj_search_algorithm chosen = <gj_search_algorithm><int>ALGORITHMS[algorithm]
        cdef const gj_metric *measured = metric.on(items)
        cdef gj_status status
        self.metric, self.items = metric, items
        with nogil:
            status = gj_index_create(ctx.handle, measured, &items.view, chosen, &self.handle)
        ctx.check(status)

    def __dealloc__(self):
        gj_index_destroy(self.handle)

    cdef int64_t rows_for(self, Items queries) noexcept:
        return (self.items if queries is None else queries).count

    def method(self):
        return gj_index_method(self.handle).decode()

    def nearest(self, Context ctx not None, Items queries, int64_t k, dtype):
        """Gives no distances if `dtype` is None."""
        indices = np.empty((self.rows_for(queries), k), np.int64)
        distances = None if dtype is None else np.empty(indices.shape, dtype)
        cdef int64_t *found = out_longs(indices, indices.size)
        cdef void *gaps = NULL if dtype is None else output_of(distances, dtype, indices.size)
        cdef gj_type kind = GJ_FLOAT64 if dtype is None else type_of(dtype)
        cdef const gj_items *asked = optional_items(queries)
        cdef gj_status status
        with nogil:
            status = gj_index_nearest(ctx.handle, self.handle, asked, k, found, kind, gaps)
        ctx.check(status)
        return distances, indices

    def count_within(self, Context ctx not None, Items queries, const double[::1] radii not None):
        offsets = np.empty(self.rows_for(queries) + 1, np.int64)
        cdef int64_t *out = out_longs(offsets, offsets.size)
        cdef const gj_items *asked = optional_items(queries)
        cdef gj_status status
        with nogil:
            status = gj_index_count_within(ctx.handle, self.handle, asked, &radii[0],
                                           radii.shape[0], out)
        ctx.check(status)
        return offsets

    def list_within(self, Context ctx not None, Items queries, const double[::1] radii not None,
                    offsets not None, bint by_distance, bint with_distances):
        cdef const int64_t *starts = longs(offsets, self.rows_for(queries) + 1)
        indices = np.empty(starts[self.rows_for(queries)], np.int64)
        distances = np.empty(indices.size) if with_distances else None
        cdef int64_t *found = out_longs(indices, indices.size)
        cdef double *gaps = out_doubles(distances, indices.size)
        cdef const gj_items *asked = optional_items(queries)
        cdef gj_status status
        with nogil:
            status = gj_index_list_within(ctx.handle, self.handle, asked, &radii[0], radii.shape[0],
                                          starts, by_distance, found, gaps)
        ctx.check(status)
        return distances, indices

    def dbscan(self, Context ctx not None, weights, double eps, double min_samples):
        cdef int64_t count = self.items.count
        labels, core = np.empty(count, np.int64), np.empty(count, bool)
        cdef const double *masses = doubles(weights, count)
        cdef int64_t *out = out_longs(labels, count)
        cdef c_bool *flags = <c_bool *>start_of(core, count, b"?", 1, PyBUF_WRITABLE)
        cdef gj_status status
        with nogil:
            status = gj_dbscan(ctx.handle, self.handle, masses, eps, min_samples, out, flags)
        ctx.check(status)
        return labels, core

    def set_labels(self, Context ctx not None, labels):
        ctx.check(gj_index_set_labels(ctx.handle, self.handle, longs(labels, self.items.count)))

    def lowest_label(self, Context ctx not None, Items queries not None, double radius):
        labels = np.empty(queries.count, np.int64)
        cdef int64_t *out = out_longs(labels, queries.count)
        cdef gj_status status
        with nogil:
            status = gj_index_lowest_label(ctx.handle, self.handle, &queries.view, radius, out)
        ctx.check(status)
        return labels

    def outlier_factors(self, Context ctx not None, Items queries, int64_t k, k_distances, spreads,
                        weights):
        """Fits, and fills both arrays, when there are no queries."""
        cdef int64_t count = self.items.count
        cdef bint fitting = queries is None
        cdef int access = PyBUF_WRITABLE if fitting else 0
        cdef gj_lof_model model = gj_lof_model(
            k, <double *>start_of(k_distances, count, b"d", 8, access),
            <double *>start_of(spreads, count, b"d", 8, access), doubles(weights, count))
        factors = np.empty(self.rows_for(queries))
        cdef double *out = out_doubles(factors, factors.size)
        cdef const gj_items *asked = optional_items(queries)
        cdef gj_status status
        with nogil:
            status = (gj_lof_fit(ctx.handle, self.handle, &model, out) if fitting else
                      gj_lof_score(ctx.handle, self.handle, &model, asked, out))
        ctx.check(status)
        return factors
