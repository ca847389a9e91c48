cdef extern from "gunjip/density.h" nogil:
    ctypedef enum gj_kernel:
        pass
    ctypedef struct gj_density_options:
        gj_kernel kernel
        double bandwidth, rtol, atol
        c_bool skips_equal
    ctypedef struct gj_mean_shift_options:
        double bandwidth
        c_bool gaussian
        const gj_matrix *seeds
        double min_bin_weight
        int64_t max_iter
    ctypedef struct gj_histogram:
        const double *edges
        const int64_t *offsets
        int64_t n_cells
        const int32_t *cells
        const double *log_densities

    gj_status gj_histogram_density(gj_context *, const gj_histogram *, const gj_matrix *, double *)
    gj_status gj_index_set_weights(gj_context *, gj_index *, const double *)
    gj_status gj_kernel_density(gj_context *, const gj_index *, const gj_items *,
                                const gj_density_options *, double *)
    gj_status gj_mean_shift(gj_context *, const gj_matrix *, const double *,
                            const gj_mean_shift_options *, double *, int64_t *, int64_t *)


# In the order of gj_kernel.
KERNELS = ("gaussian", "exponential", "tophat", "epanechnikov", "linear", "cosine")


def set_weights(Context ctx not None, Index index not None, weights):
    ctx.check(gj_index_set_weights(ctx.handle, index.handle, doubles(weights, index.items.count)))


def kernel_density(Context ctx not None, Index index not None, Items queries not None, kernel,
                   double bandwidth, double rtol, double atol, bint skips_equal=False):
    densities = np.empty(queries.count)
    cdef double *out = out_doubles(densities, queries.count)
    cdef gj_density_options options = gj_density_options(
        <gj_kernel><int>KERNELS.index(kernel), bandwidth, rtol, atol, skips_equal)
    cdef gj_status status
    with nogil:
        status = gj_kernel_density(ctx.handle, index.handle, &queries.view, &options, out)
    ctx.check(status)
    return densities


def mean_shift(Context ctx not None, Matrix x not None, weights, *, bandwidth, gaussian,
               Matrix seeds, min_bin_weight, max_iter):
    cdef gj_mean_shift_options options = gj_mean_shift_options(
        bandwidth, gaussian, NULL, min_bin_weight, max_iter)
    if seeds is not None:
        options.seeds = &seeds.view
    modes = np.empty(((x if seeds is None else seeds).view.rows, x.view.cols))
    cdef double *out = out_doubles(modes, modes.size)
    cdef const double *masses = doubles(weights, x.view.rows)
    cdef int64_t count, n_iter
    cdef gj_status status
    with nogil:
        status = gj_mean_shift(ctx.handle, &x.view, masses, &options, out, &count, &n_iter)
    ctx.check(status)
    return modes[:count].copy(), n_iter


def histogram_density(Context ctx not None, Matrix x not None, *, edges, offsets, cells,
                      log_densities):
    cdef int64_t count = len(log_densities), cols = x.view.cols
    cdef gj_histogram grid = gj_histogram(
        doubles(edges, offsets[cols]), longs(offsets, cols + 1), count,
        <const int32_t *>start_of(cells, count * cols, b"il", 4, 0), doubles(log_densities, count))
    found = np.empty(x.view.rows)
    cdef double *out = out_doubles(found, x.view.rows)
    cdef gj_status status
    with nogil:
        status = gj_histogram_density(ctx.handle, &grid, &x.view, out)
    ctx.check(status)
    return found
