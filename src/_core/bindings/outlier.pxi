cdef extern from "gunjip/subspace.h" nogil:
    ctypedef struct gj_projection:
        const double *origin
        gj_matrix basis

    gj_status gj_moments(gj_context *, const gj_matrix *, const double *, double *, double *)
    gj_status gj_project(gj_context *, const gj_projection *, const double *, const gj_matrix *,
                         gj_type, void *)
    gj_status gj_subspace_distances(gj_context *, const gj_projection *, const double *, double,
                                    const gj_matrix *, double *)


cdef extern from "gunjip/outlier.h" nogil:
    ctypedef struct gj_forest:
        pass
    ctypedef struct gj_forest_nodes:
        int64_t n_trees, cols
        const int64_t *roots
        const int64_t *tests
        const double *thresholds
        const int32_t *lefts
        const int32_t *counts
        double offset
    ctypedef struct gj_forest_options:
        int64_t n_trees, max_samples, max_features
        c_bool bootstrap
        double contamination
        const gj_forest *previous
        uint64_t seed
    ctypedef enum gj_svm_kernel_kind:
        pass
    ctypedef struct gj_svm_kernel:
        gj_svm_kernel_kind kind
        double gamma, coef0
        int64_t degree
    ctypedef struct gj_svm_options:
        gj_svm_kernel kernel
        double nu, tol
        c_bool shrinking
        double cache_bytes
        int64_t max_iter
    ctypedef struct gj_svm_summary:
        gj_svm_kernel kernel
        double offset
        int64_t n_iter
        c_bool converged
    ctypedef struct gj_svm:
        gj_svm_kernel kernel
        int64_t count
        gj_matrix vectors
        const int64_t *support
        const double *coefficients
    ctypedef struct gj_mcd_options:
        int64_t support
        c_bool assume_centered
        uint64_t seed
    ctypedef struct gj_mcd:
        double *raw_location
        double *raw_covariance
        c_bool *raw_support
        double *location
        double *covariance
        c_bool *support
        double *factor
        double *wide_factor
        double *distances
        c_bool singular
        double cutoff, raw_share

    gj_status gj_score_offset(gj_context *, const double *, const double *, int64_t, double,
                              double *)
    gj_status gj_forest_fit(gj_context *, const gj_matrix *, const double *,
                            const gj_forest_options *, gj_forest **)
    gj_status gj_forest_create(gj_context *, const gj_forest_nodes *, gj_forest **)
    const gj_forest_nodes *gj_forest_nodes_of(const gj_forest *)
    void gj_forest_destroy(gj_forest *)
    gj_status gj_forest_score(gj_context *, const gj_forest *, const gj_matrix *, double *)
    gj_status gj_forest_explain(gj_context *, const gj_forest *, const gj_matrix *, double *)
    gj_status gj_svm_fit(gj_context *, const gj_matrix *, const double *, const gj_svm_options *,
                         double *, gj_svm_summary *)
    gj_status gj_svm_score(gj_context *, const gj_svm *, const gj_matrix *, double *)
    gj_status gj_mcd_fit(gj_context *, const gj_matrix *, const double *, const gj_mcd_options *,
                         gj_mcd *)


def moments(Context ctx not None, Matrix x not None, weights):
    mean, scatter = np.empty(x.view.cols), np.empty((x.view.cols, x.view.cols))
    cdef double *to_mean = out_doubles(mean, mean.size)
    cdef double *to_scatter = out_doubles(scatter, scatter.size)
    cdef const double *masses = doubles(weights, x.view.rows)
    cdef gj_status status
    with nogil:
        status = gj_moments(ctx.handle, &x.view, masses, to_mean, to_scatter)
    ctx.check(status)
    return mean, scatter


def project(Context ctx not None, origin, Matrix basis not None, scales, Matrix x not None, out):
    cdef gj_projection projection = gj_projection(doubles(origin, basis.view.rows), basis.view)
    cdef const double *factors = doubles(scales, basis.view.cols)
    cdef void *values = output_of(out, out.dtype, x.view.rows * basis.view.cols)
    cdef gj_type kind = type_of(out.dtype)
    cdef gj_status status
    with nogil:
        status = gj_project(ctx.handle, &projection, factors, &x.view, kind, values)
    ctx.check(status)


def subspace_distances(Context ctx not None, origin, Matrix basis not None, scales,
                       double residual_scale, Matrix x not None, out):
    cdef gj_projection projection = gj_projection(doubles(origin, basis.view.rows), basis.view)
    cdef const double *factors = doubles(scales, basis.view.cols)
    cdef double *values = out_doubles(out, x.view.rows)
    cdef gj_status status
    with nogil:
        status = gj_subspace_distances(
            ctx.handle, &projection, factors, residual_scale, &x.view, values)
    ctx.check(status)


def score_offset(Context ctx not None, scores, weights, double contamination):
    cdef int64_t count = len(scores)
    cdef double offset
    ctx.check(gj_score_offset(
        ctx.handle, doubles(scores, count), doubles(weights, count), count, contamination, &offset))
    return offset


cdef object copy_of(const void *values, int64_t count, dtype):
    return np.frombuffer((<const char *>values)[:count * np.dtype(dtype).itemsize], dtype)


cdef class Forest:
    cdef gj_forest *handle

    def __dealloc__(self):
        gj_forest_destroy(self.handle)

    @staticmethod
    def fit(Context ctx not None, Matrix x not None, weights, Forest previous, *, n_trees,
            max_samples, max_features, bootstrap, contamination, seed):
        cdef gj_forest_options options = gj_forest_options(
            n_trees, max_samples, max_features, bootstrap, contamination, NULL, seed)
        if previous is not None:
            options.previous = previous.handle
        cdef const double *masses = doubles(weights, x.view.rows)
        cdef Forest forest = Forest()
        cdef gj_status status
        with nogil:
            status = gj_forest_fit(ctx.handle, &x.view, masses, &options, &forest.handle)
        ctx.check(status)
        return forest

    @staticmethod
    def of(Context ctx not None, cols, roots, tests, thresholds, lefts, counts):
        cdef int64_t total = roots[len(roots) - 1]
        cdef gj_forest_nodes nodes = gj_forest_nodes(
            len(roots) - 1, cols, longs(roots, len(roots)), longs(tests, total),
            doubles(thresholds, total), <const int32_t *>start_of(lefts, total, b"il", 4, 0),
            <const int32_t *>start_of(counts, total, b"il", 4, 0), 0)
        cdef Forest forest = Forest()
        ctx.check(gj_forest_create(ctx.handle, &nodes, &forest.handle))
        return forest

    def nodes(self):
        """The arrays that `of` takes, and the offset."""
        if self.handle == NULL:
            raise ValueError("the forest is empty")
        cdef const gj_forest_nodes *nodes = gj_forest_nodes_of(self.handle)
        cdef int64_t total = nodes.roots[nodes.n_trees]
        arrays = {
            "roots": copy_of(nodes.roots, nodes.n_trees + 1, np.int64),
            "tests": copy_of(nodes.tests, total, np.int64),
            "thresholds": copy_of(nodes.thresholds, total, np.float64),
            "lefts": copy_of(nodes.lefts, total, np.int32),
            "counts": copy_of(nodes.counts, total, np.int32),
        }
        return arrays, nodes.offset

    def score(self, Context ctx not None, Matrix x not None, out):
        cdef double *scores = out_doubles(out, x.view.rows)
        cdef gj_status status
        with nogil:
            status = gj_forest_score(ctx.handle, self.handle, &x.view, scores)
        ctx.check(status)

    def explain(self, Context ctx not None, Matrix x not None, out):
        cdef double *gains = out_doubles(out, x.view.rows * x.view.cols)
        cdef gj_status status
        with nogil:
            status = gj_forest_explain(ctx.handle, self.handle, &x.view, gains)
        ctx.check(status)


# In the order of gj_svm_kernel_kind.
SVM_KERNELS = ("rbf", "linear", "poly", "sigmoid", "precomputed")


cdef gj_svm_kernel svm_kernel(kernel) except *:
    return gj_svm_kernel(<gj_svm_kernel_kind><int>SVM_KERNELS.index(kernel["kind"]),
                         kernel["gamma"], kernel["coef0"], kernel["degree"])


def svm_fit(Context ctx not None, Matrix x not None, weights, kernel, *, nu, tol, shrinking,
            cache_bytes, max_iter):
    cdef gj_svm_options options = gj_svm_options(
        svm_kernel(kernel), nu, tol, shrinking, cache_bytes, max_iter)
    coefficients = np.empty(x.view.rows)
    cdef double *out = out_doubles(coefficients, x.view.rows)
    cdef const double *masses = doubles(weights, x.view.rows)
    cdef gj_svm_summary summary
    cdef gj_status status
    with nogil:
        status = gj_svm_fit(ctx.handle, &x.view, masses, &options, out, &summary)
    ctx.check(status)
    return coefficients, summary.kernel.gamma, summary.offset, summary.n_iter, summary.converged


def svm_score(Context ctx not None, kernel, Matrix vectors, support, coefficients,
              Matrix x not None, out):
    cdef gj_svm model
    model.kernel, model.count = svm_kernel(kernel), len(coefficients)
    model.vectors = (x if vectors is None else vectors).view
    model.support = longs(support, model.count)
    model.coefficients = doubles(coefficients, model.count)
    cdef double *scores = out_doubles(out, x.view.rows)
    cdef gj_status status
    with nogil:
        status = gj_svm_score(ctx.handle, &model, &x.view, scores)
    ctx.check(status)


def mcd_fit(Context ctx not None, Matrix x not None, weights, support, assume_centered, seed):
    cdef int64_t rows = x.view.rows, cols = x.view.cols
    found = {name: np.empty(cols) for name in ("raw_location", "location")}
    for name in ("raw_covariance", "covariance", "factor", "wide_factor"):
        found[name] = np.empty((cols, cols))
    found |= {name: np.empty(rows, bool) for name in ("raw_support", "support")}
    found["dist"] = np.empty(rows)
    cdef gj_mcd_options options = gj_mcd_options(support, assume_centered, seed)
    cdef gj_mcd model = gj_mcd(
        out_doubles(found["raw_location"], cols),
        out_doubles(found["raw_covariance"], cols * cols),
        <c_bool *>start_of(found["raw_support"], rows, b"?", 1, PyBUF_WRITABLE),
        out_doubles(found["location"], cols),
        out_doubles(found["covariance"], cols * cols),
        <c_bool *>start_of(found["support"], rows, b"?", 1, PyBUF_WRITABLE),
        out_doubles(found["factor"], cols * cols),
        out_doubles(found["wide_factor"], cols * cols),
        out_doubles(found["dist"], rows),
        False,
        0,
        0)
    cdef const double *masses = doubles(weights, rows)
    cdef gj_status status
    with nogil:
        status = gj_mcd_fit(ctx.handle, &x.view, masses, &options, &model)
    ctx.check(status)
    if not model.singular:
        del found["wide_factor"]
    return found, model.cutoff, model.raw_share
