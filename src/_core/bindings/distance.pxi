cdef extern from "gunjip/distance.h" nogil:
    ctypedef enum gj_metric_kind:
        pass
    ctypedef struct gj_metric:
        gj_metric_kind kind
        double p
        const double *weights
        const double *whitening
        int64_t band
        c_bool (*measure)(void *, int64_t, void *, int64_t, double *) noexcept nogil
    ctypedef struct gj_items:
        int64_t count
        gj_matrix x
        const uint32_t *text
        const int64_t *offsets
        void *user

    gj_status gj_pairwise(gj_context *, const gj_metric *, const gj_items *, const gj_items *,
                          gj_type, void *)


# In the order of gj_metric_kind.
cdef tuple METRIC_KINDS = (
    "euclidean", "sqeuclidean", "cosine", "manhattan", "chebyshev", "jaccard", "dice", "matching",
    "rogerstanimoto", "sokalsneath", "yule", "minkowski", "correlation", "mahalanobis", "haversine",
    "hamming", "canberra", "braycurtis", "gower", "levenshtein", "dtw", "precomputed", "custom")


cdef class Metric:
    cdef gj_metric view
    cdef object owner
    cdef int64_t cols

    def __cinit__(self, kind, double p, weights, whitening, int64_t band, int64_t cols):
        self.owner, self.cols = (weights, whitening), cols
        self.view = gj_metric(<gj_metric_kind><int>METRIC_KINDS.index(kind), p,
                              doubles(weights, cols), doubles(whitening, cols * cols), band,
                              measure)

    cdef const gj_metric *on(self, Items items) except NULL:
        if self.view.weights or self.view.whitening:
            expect_size(items.view.x.cols, self.cols)
        return &self.view


cdef class Items:
    """Rows, strings or series. Under a custom metric, `function` gets two entries of `rows`."""

    cdef gj_items view
    cdef object owner, rows, function
    cdef readonly int64_t count

    def __cinit__(self, int64_t count, Matrix x=None, *, text=None, offsets=None, rows=None,
                  function=None):
        self.owner, self.rows, self.function = (x, text, offsets), rows, function
        self.view.count = self.count = count
        self.view.user = <void *>self
        self.view.offsets = longs(offsets, count + 1)
        if x is not None:
            self.view.x = x.view
        if text is not None:
            self.view.text = <const uint32_t *>start_of(text, offsets[count], b"IL", 4, 0)


cdef const gj_items *optional_items(Items items) noexcept:
    return NULL if items is None else &items.view


cdef c_bool measure(void *left, int64_t i, void *right, int64_t j,
                    double *distance) noexcept with gil:
    try:
        distance[0] = (<Items>left).function((<Items>left).rows[i], (<Items>right).rows[j])
    except BaseException as error:
        pending.error = error
        return False
    return True


def pairwise(Context ctx not None, Metric metric not None, Items a not None, Items b, out):
    cdef void *table = output_of(out, out.dtype, a.count * (a if b is None else b).count)
    cdef const gj_metric *chosen = metric.on(a)
    cdef const gj_items *columns = optional_items(b)
    cdef gj_type kind = type_of(out.dtype)
    cdef gj_status status
    with nogil:
        status = gj_pairwise(ctx.handle, chosen, &a.view, columns, kind, table)
    ctx.check(status)
