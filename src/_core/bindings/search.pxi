cdef extern from "gunjip/search.h" nogil:
    ctypedef struct gj_annealing_options:
        gj_kmeans_options kmeans
        int64_t n_steps
        double temperature
    ctypedef struct gj_genetic_options:
        gj_kmeans_options kmeans
        int64_t population, generations
        double mutation

    gj_status gj_annealing_fit(gj_context *, const gj_matrix *, const double *,
                               const gj_annealing_options *, double *, int32_t *,
                               gj_kmeans_summary *)
    gj_status gj_genetic_fit(gj_context *, const gj_matrix *, const double *,
                             const gj_genetic_options *, double *, int32_t *, gj_kmeans_summary *)


def search_fit(Context ctx not None, Matrix x not None, weights, KMeansOptions kmeans not None, *,
               n_steps=0, temperature=0, population=0, generations=0, mutation=0):
    """Anneals if there are steps, and else breeds."""
    cdef gj_kmeans_options first = kmeans.for_columns(x.view.cols)
    cdef gj_annealing_options annealing = gj_annealing_options(first, n_steps, temperature)
    cdef gj_genetic_options genetic = gj_genetic_options(first, population, generations, mutation)
    centers, labels = np.empty((first.n_clusters, x.view.cols)), np.empty(x.view.rows, np.int32)
    cdef double *means = out_doubles(centers, centers.size)
    cdef int32_t *out = out_labels(labels, x.view.rows)
    cdef const double *masses = doubles(weights, x.view.rows)
    cdef gj_kmeans_summary summary
    cdef gj_status status
    with nogil:
        if annealing.n_steps:
            status = gj_annealing_fit(ctx.handle, &x.view, masses, &annealing, means, out, &summary)
        else:
            status = gj_genetic_fit(ctx.handle, &x.view, masses, &genetic, means, out, &summary)
    ctx.check(status)
    return centers, labels, summary.inertia, summary.n_iter, summary.n_filled
