cdef extern from "gunjip/neural.h" nogil:
    ctypedef struct gj_som_grid:
        int64_t rows, cols
        c_bool hexagonal
    ctypedef enum gj_som_init:
        pass
    ctypedef struct gj_som_options:
        gj_som_init init
        c_bool online, shuffle
        int64_t max_iter
        double sigma, final_sigma, learning_rate, final_learning_rate
        uint64_t seed
    ctypedef struct gj_som_errors:
        double quantization, topographic
    ctypedef struct gj_prototypes:
        double *values
        int64_t count, capacity, most
    ctypedef struct gj_art_options:
        c_bool binary, complement
        const double *lows
        const double *ranges
        double vigilance, alpha, learning_rate

    gj_som_options gj_som_defaults(gj_som_grid)
    gj_status gj_som_fit(gj_context *, const gj_matrix *, const double *, const gj_som_options *,
                         double *)
    gj_status gj_som_step(gj_context *, const gj_matrix *, const double *, const gj_som_options *,
                          double *, double *)
    gj_status gj_som_assess(gj_context *, gj_som_grid, const double *, const gj_matrix *,
                            const double *, int32_t *, gj_som_errors *, double *)
    gj_status gj_sequential_learn(gj_context *, const gj_matrix *, const double *, double,
                                  gj_prototypes *, double *, int32_t *, int64_t *)
    gj_status gj_art_learn(gj_context *, const gj_matrix *, const gj_art_options *,
                           gj_prototypes *, int32_t *, int64_t *)
    gj_status gj_art_predict(gj_context *, const gj_matrix *, const gj_art_options *,
                             const double *, int64_t, int32_t *)


def som_train(Context ctx not None, Matrix x not None, weights, tuple grid not None,
              centers not None, progress, *, init, online, shuffle, max_iter, sigma, final_sigma,
              learning_rate, final_learning_rate, seed):
    """A whole fit if `progress` is None, and else one step. Returns the progress."""
    cdef gj_som_options options = gj_som_defaults(gj_som_grid(grid[0], grid[1], grid[2]))
    options.init = <gj_som_init><int>("pca", "random", "given").index(init)
    options.online, options.shuffle, options.max_iter = online, shuffle, max_iter
    options.sigma = max(options.sigma, final_sigma) if sigma is None else sigma
    options.final_sigma, options.seed = final_sigma, seed
    options.learning_rate, options.final_learning_rate = learning_rate, final_learning_rate
    cdef double *units = out_doubles(centers, grid[0] * grid[1] * x.view.cols)
    cdef const double *row_weights = doubles(weights, x.view.rows)
    cdef bint whole = progress is None
    cdef double done = 1 if whole else progress
    cdef gj_status status
    with nogil:
        status = (gj_som_fit(ctx.handle, &x.view, row_weights, &options, units) if whole else
                  gj_som_step(ctx.handle, &x.view, row_weights, &options, units, &done))
    ctx.check(status)
    return done


def som_assess(Context ctx not None, tuple grid not None, centers not None, Matrix x not None,
               weights):
    labels, u_matrix = np.empty(x.view.rows, np.int32), np.empty(grid[:2])
    cdef gj_som_grid shape = gj_som_grid(grid[0], grid[1], grid[2])
    cdef const double *units = doubles(centers, u_matrix.size * x.view.cols)
    cdef const double *row_weights = doubles(weights, x.view.rows)
    cdef int32_t *out = out_labels(labels, x.view.rows)
    cdef double *heights = out_doubles(u_matrix, u_matrix.size)
    cdef gj_som_errors errors
    cdef gj_status status
    with nogil:
        status = gj_som_assess(ctx.handle, shape, units, &x.view, row_weights, out, &errors,
                               heights)
    ctx.check(status)
    return labels, errors.quantization, errors.topographic, u_matrix


cdef gj_prototypes prototypes_in(room, int64_t cols, int64_t count, int64_t most) except *:
    return gj_prototypes(out_doubles(room, len(room) * cols), count, len(room), most)


def sequential_learn(Context ctx not None, Matrix x not None, weights, double threshold,
                     int64_t most, labels not None, int64_t next_row, int64_t count,
                     means not None, masses not None):
    """Returns the next row and the count of clusters."""
    cdef gj_prototypes kept = prototypes_in(means, x.view.cols, count, most)
    cdef double *totals = out_doubles(masses, kept.capacity)
    cdef const double *row_weights = doubles(weights, x.view.rows)
    cdef int32_t *out = out_labels(labels, x.view.rows)
    cdef gj_status status
    with nogil:
        status = gj_sequential_learn(ctx.handle, &x.view, row_weights, threshold, &kept, totals,
                                     out, &next_row)
    ctx.check(status)
    return next_row, kept.count


cdef gj_art_options art_options(dict settings, int64_t cols) except *:
    return gj_art_options(
        settings["binary"], settings["complement"], doubles(settings["lows"], cols),
        doubles(settings["ranges"], cols), settings["vigilance"], settings["alpha"],
        settings["learning_rate"])


def art_learn(Context ctx not None, Matrix x not None, dict settings not None, int64_t most,
              labels not None, int64_t next_row, int64_t count, templates not None):
    """Returns the next row and the count of templates."""
    cdef gj_art_options options = art_options(settings, x.view.cols)
    cdef gj_prototypes kept = prototypes_in(
        templates, x.view.cols * (2 if options.complement else 1), count, most)
    cdef int32_t *out = out_labels(labels, x.view.rows)
    cdef gj_status status
    with nogil:
        status = gj_art_learn(ctx.handle, &x.view, &options, &kept, out, &next_row)
    ctx.check(status)
    return next_row, kept.count


def art_predict(Context ctx not None, Matrix x not None, dict settings not None,
                templates not None, labels not None):
    cdef gj_art_options options = art_options(settings, x.view.cols)
    cdef int64_t count = len(templates)
    cdef const double *values = doubles(
        templates, count * x.view.cols * (2 if options.complement else 1))
    cdef int32_t *out = out_labels(labels, x.view.rows)
    cdef gj_status status
    with nogil:
        status = gj_art_predict(ctx.handle, &x.view, &options, values, count, out)
    ctx.check(status)
