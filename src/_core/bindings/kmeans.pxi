cdef extern from "gunjip/kmeans.h" nogil:
    ctypedef enum gj_kmeans_metric:
        GJ_KMEANS_EUCLIDEAN
        GJ_KMEANS_COSINE
    ctypedef enum gj_kmeans_init:
        GJ_INIT_PLUSPLUS
        GJ_INIT_RANDOM
        GJ_INIT_GIVEN
    ctypedef struct gj_kmeans_options:
        int64_t n_clusters
        gj_kmeans_metric metric
        gj_kmeans_init init
        const double *starts
        int64_t n_init, max_iter
        double tol
        c_bool refine
        uint64_t seed
    ctypedef struct gj_kmeans_summary:
        double inertia
        int64_t n_iter, n_filled
    ctypedef struct gj_kmeans_model:
        gj_matrix centers
        gj_kmeans_metric metric
    ctypedef struct gj_minibatch_options:
        gj_kmeans_options kmeans
        int64_t batch_size, init_size, max_no_improvement
        double reassignment_ratio
    ctypedef struct gj_minibatch_state:
        double *centers
        double *counts
        int64_t n_steps, rows_since_reassignment
        double mean_cost
    ctypedef struct gj_bisecting_options:
        gj_kmeans_options kmeans
        c_bool by_size
        c_bool (*start)(void *, const int64_t *, int64_t, double *) noexcept nogil
        void *user
        c_bool along_axis
    ctypedef struct gj_bisecting_model:
        int64_t n_clusters
        double *centers
        int64_t *children
        double *scores

    gj_status gj_bisecting_fit(gj_context *, const gj_matrix *, const double *,
                               const gj_bisecting_options *, const gj_bisecting_model *, int32_t *,
                               gj_kmeans_summary *)
    gj_status gj_bisecting_predict(gj_context *, const gj_bisecting_model *, const gj_matrix *,
                                   int32_t *)
    gj_status gj_kmeans_fit(gj_context *, const gj_matrix *, const double *,
                            const gj_kmeans_options *, double *, int32_t *, gj_kmeans_summary *)
    gj_status gj_kmeans_plusplus(gj_context *, const gj_matrix *, const double *, int64_t, int64_t,
                                 uint64_t, int64_t *)
    gj_status gj_kmeans_predict(gj_context *, const gj_kmeans_model *, const gj_matrix *,
                                const double *, int32_t *, double *)
    gj_status gj_kmeans_transform(gj_context *, const gj_kmeans_model *, const gj_matrix *, void *)
    gj_status gj_minibatch_fit(gj_context *, const gj_matrix *, const double *,
                               const gj_minibatch_options *, gj_minibatch_state *)
    gj_status gj_minibatch_fit_reader(gj_context *, const gj_row_reader *, int64_t, const double *,
                                      const gj_minibatch_options *, gj_minibatch_state *)
    gj_status gj_minibatch_step(gj_context *, const gj_matrix *, const double *,
                                const gj_minibatch_options *, gj_minibatch_state *)


cdef gj_kmeans_metric kmeans_metric(metric) except *:
    return {"euclidean": GJ_KMEANS_EUCLIDEAN, "cosine": GJ_KMEANS_COSINE}[metric]


cdef class KMeansOptions:
    """`init` is "k-means++", "random", or a flat array of n_init sets of centres."""

    cdef gj_kmeans_options view
    cdef object starts

    def __cinit__(self, *, n_clusters, metric, init, n_init, max_iter, tol, refine, seed):
        self.view.n_clusters, self.view.metric = n_clusters, kmeans_metric(metric)
        self.view.n_init, self.view.max_iter, self.view.tol = n_init, max_iter, tol
        self.view.refine, self.view.seed = refine, seed
        if isinstance(init, str):
            self.view.init = GJ_INIT_RANDOM if init == "random" else GJ_INIT_PLUSPLUS
            self.starts = None
        else:
            self.view.init, self.starts = GJ_INIT_GIVEN, init

    cdef gj_kmeans_options for_columns(self, int64_t cols) except *:
        cdef gj_kmeans_options options = self.view
        options.starts = doubles(self.starts, options.n_init * options.n_clusters * cols)
        return options


def kmeans_fit(Context ctx not None, Matrix x not None, weights,
               KMeansOptions options not None):
    centers = np.empty((options.view.n_clusters, x.view.cols))
    labels = np.empty(x.view.rows, np.int32)
    cdef double[:, ::1] centers_out = centers
    cdef int32_t[::1] labels_out = labels
    cdef const double *row_weights = doubles(weights, x.view.rows)
    cdef gj_kmeans_options chosen = options.for_columns(x.view.cols)
    cdef gj_kmeans_summary summary
    cdef gj_status status
    with nogil:
        status = gj_kmeans_fit(ctx.handle, &x.view, row_weights, &chosen, &centers_out[0, 0],
                               &labels_out[0], &summary)
    ctx.check(status)
    return centers, labels, summary.inertia, summary.n_iter, summary.n_filled


def kmeans_plusplus(Context ctx not None, Matrix x not None, weights, int64_t k,
                    int64_t trials, uint64_t seed):
    rows = np.empty(k, np.int64)
    cdef int64_t[::1] out = rows
    cdef const double *row_weights = doubles(weights, x.view.rows)
    cdef gj_status status
    with nogil:
        status = gj_kmeans_plusplus(ctx.handle, &x.view, row_weights, k, trials, seed, &out[0])
    ctx.check(status)
    return rows


def kmeans_predict(Context ctx not None, Matrix centers not None, metric, Matrix x not None,
                   weights, int32_t[::1] labels, bint want_inertia):
    """Fills `labels` unless it is None, and returns the inertia if it is wanted."""
    cdef gj_kmeans_model model = gj_kmeans_model(centers.view, kmeans_metric(metric))
    cdef const double *row_weights = doubles(weights, x.view.rows)
    cdef int32_t *labels_out = NULL
    cdef double inertia = 0
    cdef gj_status status
    if labels is not None:
        expect_size(labels.shape[0], x.view.rows)
        labels_out = &labels[0]
    with nogil:
        status = gj_kmeans_predict(ctx.handle, &model, &x.view, row_weights, labels_out,
                                   &inertia if want_inertia else NULL)
    ctx.check(status)
    return inertia


def kmeans_transform(Context ctx not None, Matrix centers not None, metric, Matrix x not None, out):
    cdef gj_kmeans_model model = gj_kmeans_model(centers.view, kmeans_metric(metric))
    cdef void *distances = output_of(out, x.dtype, x.view.rows * centers.view.rows)
    cdef gj_status status
    with nogil:
        status = gj_kmeans_transform(ctx.handle, &model, &x.view, distances)
    ctx.check(status)


def minibatch_advance(Context ctx not None, source not None, weights,
                      KMeansOptions kmeans not None, double[:, ::1] centers not None,
                      double[::1] counts not None, *, bint one_step, batch_size, init_size,
                      max_no_improvement, reassignment_ratio, n_steps, rows_since_reassignment):
    """A whole fit on a Matrix or Reader, or one step on a Matrix. Updates both arrays."""
    cdef Reader reader = source if isinstance(source, Reader) and not one_step else None
    cdef Matrix x = source if reader is None else None
    cdef int64_t rows = x.view.rows if reader is None else reader.view.rows
    cdef int64_t cols = x.view.cols if reader is None else reader.cols
    cdef const double *row_weights = doubles(weights, rows)
    cdef gj_minibatch_options options = gj_minibatch_options(
        kmeans.for_columns(cols), batch_size, init_size, max_no_improvement, reassignment_ratio)
    cdef gj_minibatch_state state = gj_minibatch_state(
        &centers[0, 0], &counts[0], n_steps, rows_since_reassignment, 0)
    cdef gj_status status
    expect_size(counts.shape[0], options.kmeans.n_clusters)
    expect_size(centers.shape[0] * centers.shape[1], options.kmeans.n_clusters * cols)
    with nogil:
        if one_step:
            status = gj_minibatch_step(ctx.handle, &x.view, row_weights, &options, &state)
        elif reader is None:
            status = gj_minibatch_fit(ctx.handle, &x.view, row_weights, &options, &state)
        else:
            status = gj_minibatch_fit_reader(ctx.handle, &reader.view, cols, row_weights, &options,
                                             &state)
    ctx.check(status)
    return state.n_steps, state.rows_since_reassignment, state.mean_cost


cdef c_bool start_bisection(void *user, const int64_t *rows, int64_t count,
                            double *centers) noexcept with gil:
    try:
        start = (<object>user)(np.frombuffer((<const char *>rows)[:8 * count], np.int64))
        for i, value in enumerate(start.tolist()):
            centers[i] = value
    except BaseException as error:
        pending.error = error
        return False
    return True


def bisecting_fit(Context ctx not None, Matrix x not None, weights, KMeansOptions kmeans not None,
                  bint by_size, bint along_axis, start):
    """`start`, unless None, takes row numbers and gives two centres as a flat array."""
    cdef int64_t nodes = 2 * kmeans.view.n_clusters - 1
    centers, scores = np.empty((nodes, x.view.cols)), np.empty(nodes)
    children, labels = np.empty(nodes, np.int64), np.empty(x.view.rows, np.int32)
    cdef int32_t[::1] labels_out = labels
    cdef gj_bisecting_model model = gj_bisecting_model(
        kmeans.view.n_clusters, out_doubles(centers, centers.size), out_longs(children, nodes),
        out_doubles(scores, nodes))
    cdef gj_bisecting_options options = gj_bisecting_options(
        kmeans.view, by_size, NULL, NULL, along_axis)
    cdef const double *row_weights = doubles(weights, x.view.rows)
    cdef gj_kmeans_summary summary
    cdef gj_status status
    if start is not None:
        options.start, options.user = start_bisection, <void *>start
    with nogil:
        status = gj_bisecting_fit(ctx.handle, &x.view, row_weights, &options, &model,
                                  &labels_out[0], &summary)
    ctx.check(status)
    return centers, children, scores, labels, summary.inertia, summary.n_iter, summary.n_filled


def bisecting_predict(Context ctx not None, centers not None, children not None, Matrix x not None,
                      int32_t[::1] labels not None):
    cdef int64_t k = (len(children) + 1) // 2
    cdef gj_bisecting_model model = gj_bisecting_model(
        k, <double *>doubles(centers, (2 * k - 1) * x.view.cols),
        <int64_t *>longs(children, 2 * k - 1), NULL)
    cdef gj_status status
    expect_size(labels.shape[0], x.view.rows)
    with nogil:
        status = gj_bisecting_predict(ctx.handle, &model, &x.view, &labels[0])
    ctx.check(status)
