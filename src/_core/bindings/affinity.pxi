cdef extern from "gunjip/affinity.h" nogil:
    ctypedef struct gj_affinity_options:
        const double *preferences
        double damping
        int64_t max_iter, convergence_iter
        uint64_t seed
    ctypedef struct gj_affinity_result:
        int64_t *exemplars
        int64_t *labels
        double *responsibilities
        double *availabilities
        int64_t n_exemplars, n_iter
        double damping
        c_bool converged
    ctypedef struct gj_sparse_factor:
        pass

    gj_status gj_affinity_propagation(gj_context *, const gj_matrix *, const gj_affinity_options *,
                                      gj_affinity_result *)
    gj_status gj_chebyshev_filter(gj_context *, const gj_matrix *, double, double, int64_t,
                                  double *, int64_t)
    gj_status gj_graph_pieces(gj_context *, const gj_matrix *, int64_t *)
    gj_status gj_graph_band(gj_context *, const gj_matrix *, double *)
    gj_status gj_sparse_factor_create(gj_context *, const gj_matrix *, double, gj_sparse_factor **)
    int64_t gj_sparse_factor_entries(const gj_sparse_factor *)
    gj_status gj_sparse_factor_solve(gj_context *, const gj_sparse_factor *, double *, int64_t)
    void gj_sparse_factor_destroy(gj_sparse_factor *)


def affinity_propagation(Context ctx not None, Matrix table not None, preferences not None,
                         responsibilities, availabilities, *, damping, max_iter, convergence_iter,
                         seed):
    """Fills the two tables of messages unless they are None."""
    cdef int64_t n = table.view.rows
    exemplars, labels = np.empty(n, np.int64), np.empty(n, np.int64)
    cdef gj_affinity_options options = gj_affinity_options(
        doubles(preferences, n), damping, max_iter, convergence_iter, seed)
    cdef gj_affinity_result result = gj_affinity_result(
        out_longs(exemplars, n), out_longs(labels, n), out_doubles(responsibilities, n * n),
        out_doubles(availabilities, n * n), 0, 0, 0, False)
    cdef gj_status status
    with nogil:
        status = gj_affinity_propagation(ctx.handle, &table.view, &options, &result)
    ctx.check(status)
    return (exemplars[:result.n_exemplars].copy(), labels, result.n_iter, result.damping,
            result.converged)


def chebyshev_filter(Context ctx not None, Matrix a not None, double low, double high,
                     int64_t degree, block not None):
    cdef int64_t width = block.shape[1]
    cdef double *values = out_doubles(block, a.view.rows * width)
    cdef gj_status status
    with nogil:
        status = gj_chebyshev_filter(ctx.handle, &a.view, low, high, degree, values, width)
    ctx.check(status)


def graph_pieces(Context ctx not None, Matrix a not None):
    pieces = np.empty(a.view.rows, np.int64)
    cdef int64_t *out = out_longs(pieces, a.view.rows)
    cdef gj_status status
    with nogil:
        status = gj_graph_pieces(ctx.handle, &a.view, out)
    ctx.check(status)
    return pieces


def graph_band(Context ctx not None, Matrix a not None):
    cdef double band = 0
    cdef gj_status status
    with nogil:
        status = gj_graph_band(ctx.handle, &a.view, &band)
    ctx.check(status)
    return band


cdef class SparseFactor:
    """Of `diagonal` times the identity minus `a`."""

    cdef gj_sparse_factor *handle
    cdef int64_t rows
    cdef readonly int64_t entries

    def __cinit__(self, Context ctx not None, Matrix a not None, double diagonal):
        cdef gj_status status
        with nogil:
            status = gj_sparse_factor_create(ctx.handle, &a.view, diagonal, &self.handle)
        ctx.check(status)
        self.rows, self.entries = a.view.rows, gj_sparse_factor_entries(self.handle)

    def __dealloc__(self):
        gj_sparse_factor_destroy(self.handle)

    def solve(self, Context ctx not None, block not None):
        """In place. Returns the block."""
        cdef int64_t width = block.shape[1]
        cdef double *values = out_doubles(block, self.rows * width)
        cdef gj_status status
        with nogil:
            status = gj_sparse_factor_solve(ctx.handle, self.handle, values, width)
        ctx.check(status)
        return block
