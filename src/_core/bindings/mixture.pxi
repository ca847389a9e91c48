cdef extern from "gunjip/mixture.h" nogil:
    ctypedef enum gj_covariance_type:
        pass
    ctypedef enum gj_mixture_start:
        pass
    ctypedef struct gj_mixture:
        int64_t n_components, cols
        gj_covariance_type type
        double *weights
        double *means
        double *covariances
        double *factors
        double *concentrations
        double *remainders
        double *mean_precisions
        double *degrees_of_freedom
    ctypedef struct gj_mixture_prior:
        double concentration, mean_precision, degrees_of_freedom
        double *mean
        double *covariance
        int64_t batch_size
        c_bool prune
    ctypedef struct gj_mixture_options:
        gj_mixture_start start
        const double *responsibilities
        const double *given_weights
        const double *given_means
        const double *given_covariances
        int64_t n_init, max_iter
        double tol, reg_covar
        c_bool marginalize
        gj_mixture_prior *prior
        uint64_t seed
    ctypedef struct gj_mixture_summary:
        c_bool converged
        int64_t n_iter
        double bound
        double *bounds
        int64_t n_bounds
        double *ridge
        double weight_seen
    ctypedef struct gj_mixture_outputs:
        int64_t *labels
        void *responsibilities
        void *log_densities
        double *log_likelihood
        void *imputed

    gj_status gj_mixture_fit(gj_context *, const gj_matrix *, const double *,
                             const gj_mixture_options *, gj_mixture *, gj_mixture_summary *)
    gj_status gj_mixture_step_averaged(gj_context *, const gj_matrix *, const double *, c_bool,
                                       gj_mixture *, gj_mixture *, gj_mixture_summary *)
    gj_status gj_mixture_apply(gj_context *, const gj_mixture *, const gj_matrix *, const double *,
                               c_bool, const gj_mixture_outputs *)
    gj_status gj_factors_are_upper(gj_context *, const gj_matrix *, c_bool *)
    gj_status gj_mixture_apply_narrow(gj_context *, const gj_mixture *, const float *,
                                      const gj_matrix *, const double *, c_bool,
                                      const gj_mixture_outputs *)


# In the order of their enums.
cdef tuple COVARIANCE_TYPES = ("full", "tied", "diag", "spherical")
cdef tuple MIXTURE_STARTS = (
    "kmeans", "k-means++", "random_from_data", "random", "responsibilities", "model")


cdef class Mixture:
    """A view of a model's arrays, by their names in gj_mixture. A fit writes to them. For `apply`
    alone, the factors may be float32."""

    cdef gj_mixture view
    cdef const float *narrow_factors
    cdef dict arrays
    cdef int64_t one_size, all_size  # of the covariances

    def __cinit__(self, kind, dict arrays not None):
        cdef int64_t k, cols
        k, cols = arrays["means"].shape
        self.arrays = arrays.copy()
        self.one_size = cols if kind == "diag" else 1 if kind == "spherical" else cols * cols
        self.all_size = self.one_size * (1 if kind == "tied" else k)
        cdef double *factors = NULL
        if arrays["factors"].itemsize == 4:
            self.narrow_factors = <const float *>start_of(
                arrays["factors"], self.all_size, b"f", 4, 0)
        else:
            factors = self.start("factors", self.all_size)
        self.view = gj_mixture(
            k, cols, <gj_covariance_type><int>COVARIANCE_TYPES.index(kind),
            self.start("weights", k), self.start("means", k * cols),
            self.start("covariances", self.all_size), factors,
            self.start("concentrations", k), self.start("remainders", k),
            self.start("mean_precisions", k), self.start("degrees_of_freedom", k))

    cdef double *start(self, name, int64_t count) except? NULL:
        return <double *>doubles(self.arrays.get(name), count)

    def has_upper_factors(self, Context ctx not None):
        if <int>self.view.type >= 2:
            return True
        cdef gj_matrix factors
        cdef c_bool upper = False
        cdef gj_status status
        factors.values, factors.type = self.view.factors, GJ_FLOAT64
        if self.narrow_factors:
            factors.values, factors.type = self.narrow_factors, GJ_FLOAT32
        factors.cols = factors.stride = self.view.cols
        factors.rows, factors.indptr = self.all_size // self.view.cols, NULL
        with nogil:
            status = gj_factors_are_upper(ctx.handle, &factors, &upper)
        ctx.check(status)
        return upper

    def fit(self, Context ctx not None, Matrix x not None, weights, ridge, *, start,
            responsibilities, given, n_init, max_iter, tol, reg_covar, marginalize, prior, seed,
            bound, MixtureBlocks blocks=None):
        """`given` has weights, means and covariances, and `prior` the fields of its struct. With
        `blocks`, `x` is a sample of their rows."""
        cdef int64_t k = self.view.n_components, cols = self.view.cols
        cdef gj_mixture_prior priors
        if prior is not None:
            priors = gj_mixture_prior(
                prior["concentration"], prior["mean_precision"], prior["degrees_of_freedom"],
                out_doubles(prior["mean"], cols), out_doubles(prior["covariance"], self.one_size),
                prior["batch_size"], prior["prune"])
        cdef gj_mixture_options options = gj_mixture_options(
            <gj_mixture_start><int>MIXTURE_STARTS.index(start),
            doubles(responsibilities, x.view.rows * k), doubles(given[0], k),
            doubles(given[1], k * cols), doubles(given[2], self.all_size), n_init, max_iter, tol,
            reg_covar, marginalize, NULL, seed)
        if prior is not None:
            options.prior = &priors
        bounds = np.empty(min(max_iter, 1 << 20))
        cdef gj_mixture_summary summary = gj_mixture_summary(
            False, 0, bound, out_doubles(bounds, bounds.size), bounds.size,
            out_doubles(ridge, cols), 0)
        cdef const double *masses = doubles(weights, x.view.rows)
        cdef gj_status status
        with nogil:
            if blocks is None:
                status = gj_mixture_fit(ctx.handle, &x.view, masses, &options, &self.view, &summary)
            else:
                status = gj_mixture_fit_blocks(ctx.handle, &blocks.view, &x.view, masses, &options,
                                               &self.view, &summary)
        ctx.check(status)
        return (summary.converged, summary.n_iter, summary.bound, bounds[:summary.n_iter].copy(),
                summary.weight_seen)

    def step(self, Context ctx not None, Matrix x not None, weights, ridge, bint marginalize,
             double weight_seen, double bound, Mixture scout not None):
        cdef gj_mixture_summary summary = gj_mixture_summary(
            False, 0, bound, NULL, 0, <double *>doubles(ridge, self.view.cols), weight_seen)
        cdef const double *masses = doubles(weights, x.view.rows)
        cdef gj_status status
        with nogil:
            status = gj_mixture_step_averaged(ctx.handle, &x.view, masses, marginalize, &self.view,
                                              &scout.view, &summary)
        ctx.check(status)
        return summary.bound, summary.weight_seen

    def apply(self, Context ctx not None, Matrix x not None, weights, bint marginalize, wanted,
              out):
        """Fills `out` with the field of gj_mixture_outputs named by `wanted`, or returns it."""
        cdef int64_t rows = x.view.rows
        cdef double likelihood = 0
        cdef gj_mixture_outputs outputs = gj_mixture_outputs(NULL, NULL, NULL, NULL, NULL)
        if wanted == "labels":
            outputs.labels = out_longs(out, rows)
        elif wanted == "responsibilities":
            outputs.responsibilities = output_of(out, x.dtype, rows * self.view.n_components)
        elif wanted == "log_densities":
            outputs.log_densities = output_of(out, x.dtype, rows)
        elif wanted == "imputed":
            outputs.imputed = output_of(out, x.dtype, rows * x.view.cols)
        else:
            outputs.log_likelihood = &likelihood
        cdef const double *masses = doubles(weights, rows)
        cdef gj_status status
        with nogil:
            if self.narrow_factors:
                status = gj_mixture_apply_narrow(ctx.handle, &self.view, self.narrow_factors,
                                                 &x.view, masses, marginalize, &outputs)
            else:
                status = gj_mixture_apply(ctx.handle, &self.view, &x.view, masses, marginalize,
                                          &outputs)
        ctx.check(status)
        return likelihood
