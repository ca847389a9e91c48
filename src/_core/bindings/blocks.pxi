# Fits over rows that are held elsewhere. A request travels as a dict of its struct's fields.

from libc.string cimport memcpy


cdef extern from "gunjip/kmeans.h" nogil:
    ctypedef struct gj_kmeans_request:
        gj_kmeans_metric metric
        int64_t n_clusters
        const double *centers
        int64_t n_taken
        const double *taken
        const int32_t *takers
    ctypedef struct gj_kmeans_blocks:
        int64_t rows, cols
        gj_type type
        c_bool (*sum)(void *, const gj_kmeans_request *, double *) noexcept nogil
        c_bool (*farthest)(void *, const gj_kmeans_request *, int64_t, gj_matrix *) noexcept nogil
        void *user

    gj_status gj_kmeans_accumulate(gj_context *, const gj_kmeans_request *, const gj_matrix *,
                                   const double *, double *, double *)
    gj_status gj_kmeans_merge(gj_context *, int64_t, int64_t, double *, const double *)
    gj_status gj_kmeans_fit_blocks(gj_context *, const gj_kmeans_blocks *,
                                   const gj_kmeans_options *, double *, gj_kmeans_summary *)


cdef extern from "gunjip/mixture.h" nogil:
    enum: GJ_SPACED_ROWS
    ctypedef enum gj_mixture_sharing:
        GJ_SHARE_AS_GIVEN
    ctypedef struct gj_mixture_request:
        gj_mixture_sharing sharing
        int64_t n_components, cols
        gj_covariance_type type
        const double *means
        const double *weights
        const double *factors
        const double *offsets
        c_bool marginalize
        uint64_t seed
        int64_t n_sums
    ctypedef struct gj_mixture_blocks:
        int64_t rows
        gj_matrix spaced
        const double *spaced_weights
        c_bool (*sum)(void *, const gj_mixture_request *, double *) noexcept nogil
        void *user

    gj_status gj_mixture_accumulate(gj_context *, const gj_mixture_request *, const gj_matrix *,
                                    const double *, int64_t, const double *, double *)
    gj_status gj_mixture_fit_blocks(gj_context *, const gj_mixture_blocks *, const gj_matrix *,
                                    const double *, const gj_mixture_options *, gj_mixture *,
                                    gj_mixture_summary *)


SPACED_ROWS = GJ_SPACED_ROWS


cdef object copy_of_doubles(const double *values, int64_t count):
    return None if values == NULL else np.frombuffer((<const char *>values)[:8 * count])


cdef int copy_doubles_to(double *out, values, int64_t count) except -1:
    expect_size(values.size, count)
    memcpy(out, doubles(values, count), 8 * count)
    return 0


def kmeans_accumulate(Context ctx not None, Matrix x not None, weights, distances=None, *, metric,
                      centers not None, taken=None, const int32_t[::1] takers=None):
    """Returns the sums, and fills `distances` unless it is None."""
    cdef int64_t k = len(centers), cols = x.view.cols
    cdef gj_kmeans_request request = gj_kmeans_request(
        kmeans_metric(metric), k, doubles(centers, k * cols), 0, NULL, NULL)
    if takers is not None:
        request.n_taken, request.takers = takers.shape[0], &takers[0]
        request.taken = doubles(taken, request.n_taken * cols)
    sums = np.empty((2, k + 1, cols + 2))
    cdef double *table = out_doubles(sums, sums.size)
    cdef double *gaps = out_doubles(distances, x.view.rows)
    cdef const double *masses = doubles(weights, x.view.rows)
    cdef gj_status status
    with nogil:
        status = gj_kmeans_accumulate(ctx.handle, &request, &x.view, masses, table, gaps)
    ctx.check(status)
    return sums


def kmeans_merge(Context ctx not None, first not None, second not None):
    sums = first.copy()
    cdef int64_t k = sums.shape[1] - 1, cols = sums.shape[2] - 2, size = 2 * (k + 1) * (cols + 2)
    ctx.check(gj_kmeans_merge(ctx.handle, k, cols, out_doubles(sums, size), doubles(second, size)))
    return sums


cdef class KMeansBlocks:
    """`summed(request)` gives the merged sums, and `farthest(request, count)` a Matrix."""

    cdef gj_kmeans_blocks view
    cdef object summed, farthest
    cdef Matrix latest

    def __cinit__(self, int64_t rows, int64_t cols, dtype, summed, farthest):
        self.view = gj_kmeans_blocks(rows, cols, type_of(dtype), sum_clusters, find_farthest,
                                     <void *>self)
        self.summed, self.farthest = summed, farthest

    cdef dict fields(self, const gj_kmeans_request *request):
        cdef int64_t cols = self.view.cols, n_taken = request.n_taken
        fields = {
            "metric": "cosine" if request.metric == GJ_KMEANS_COSINE else "euclidean",
            "centers": copy_of_doubles(request.centers, request.n_clusters * cols).reshape(-1, cols)
        }
        if n_taken:
            fields["taken"] = copy_of_doubles(request.taken, n_taken * cols)
            fields["takers"] = np.frombuffer((<const char *>request.takers)[:4 * n_taken], np.int32)
        return fields

    def fit(self, Context ctx not None, KMeansOptions options not None):
        centers = np.empty((options.view.n_clusters, self.view.cols))
        cdef double *out = out_doubles(centers, centers.size)
        cdef gj_kmeans_options chosen = options.for_columns(self.view.cols)
        cdef gj_kmeans_summary summary
        cdef gj_status status
        with nogil:
            status = gj_kmeans_fit_blocks(ctx.handle, &self.view, &chosen, out, &summary)
        ctx.check(status)
        return centers, summary.inertia, summary.n_iter, summary.n_filled


cdef c_bool sum_clusters(void *user, const gj_kmeans_request *request,
                         double *sums) noexcept with gil:
    cdef KMeansBlocks blocks = <KMeansBlocks>user
    try:
        copy_doubles_to(sums, blocks.summed(blocks.fields(request)),
                        2 * (request.n_clusters + 1) * (blocks.view.cols + 2))
    except BaseException as error:
        pending.error = error
        return False
    return True


cdef c_bool find_farthest(void *user, const gj_kmeans_request *request, int64_t count,
                          gj_matrix *out) noexcept with gil:
    cdef KMeansBlocks blocks = <KMeansBlocks>user
    try:
        blocks.latest = blocks.farthest(blocks.fields(request), count)
        out[0] = blocks.latest.view
    except BaseException as error:
        pending.error = error
        return False
    return True


cdef int64_t factors_size(const gj_mixture_request *request) noexcept:
    cdef int64_t k = request.n_components, cols = request.cols
    cdef int64_t[4] sizes = [k * cols * cols, cols * cols, k * cols, k]
    return sizes[<int>request.type & 3]


def mixture_accumulate(Context ctx not None, dict fields not None, Matrix x not None, weights,
                       int64_t first_row, responsibilities):
    cdef int64_t k = fields["n_components"], cols = x.view.cols
    cdef gj_mixture_request request = gj_mixture_request(
        <gj_mixture_sharing><int>fields["sharing"], k, cols,
        <gj_covariance_type><int>fields["type"], doubles(fields["means"], k * cols),
        doubles(fields["weights"], k), NULL, doubles(fields["offsets"], k), fields["marginalize"],
        fields["seed"], fields["n_sums"])
    request.factors = doubles(fields["factors"], factors_size(&request))
    sums = np.empty(request.n_sums)
    cdef double *out = out_doubles(sums, sums.size)
    cdef const double *masses = doubles(weights, x.view.rows)
    cdef const double *given = NULL
    if request.sharing == GJ_SHARE_AS_GIVEN:
        given = doubles(responsibilities, x.view.rows * k)
    cdef gj_status status
    with nogil:
        status = gj_mixture_accumulate(ctx.handle, &request, &x.view, masses, first_row, given, out)
    ctx.check(status)
    return sums


cdef class MixtureBlocks:
    """`summed(request)` gives the sum of all blocks' sums."""

    cdef gj_mixture_blocks view
    cdef object summed, owner

    def __cinit__(self, int64_t rows, Matrix spaced not None, weights, summed):
        self.view = gj_mixture_blocks(rows, spaced.view, doubles(weights, spaced.view.rows),
                                      sum_components, <void *>self)
        self.summed, self.owner = summed, (spaced, weights)


cdef c_bool sum_components(void *user, const gj_mixture_request *request,
                           double *sums) noexcept with gil:
    cdef int64_t k = request.n_components
    try:
        fields = {
            "sharing": <int>request.sharing, "n_components": k, "type": <int>request.type,
            "means": copy_of_doubles(request.means, k * request.cols),
            "weights": copy_of_doubles(request.weights, k),
            "factors": copy_of_doubles(request.factors, factors_size(request)),
            "offsets": copy_of_doubles(request.offsets, k),
            "marginalize": request.marginalize, "seed": request.seed, "n_sums": request.n_sums,
        }
        copy_doubles_to(sums, (<MixtureBlocks>user).summed(fields), request.n_sums)
    except BaseException as error:
        pending.error = error
        return False
    return True
