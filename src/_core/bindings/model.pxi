from cpython.buffer cimport PyBuffer_FillInfo


cdef extern from "gunjip/model.h" nogil:
    ctypedef struct gj_model:
        pass
    ctypedef struct gj_model_info:
        const char *kind
        int64_t cols
        c_bool predicts, scores, finds_neighbors
        int64_t transform_width, probability_width
        const void *bytes
        size_t size
    ctypedef enum gj_array_type:
        pass
    ctypedef struct gj_array:
        const char *name
        gj_array_type type
        int dimensions
        int64_t shape[4]
        const void *values

    gj_status gj_model_load_memory(gj_context *, const void *, size_t, gj_model **)
    gj_status gj_model_create(gj_context *, const gj_array *, int64_t, gj_model **)
    void gj_model_destroy(gj_model *)
    const gj_model_info *gj_model_info_of(const gj_model *)
    c_bool gj_model_array(const gj_model *, const char *, gj_array *)
    gj_status gj_model_predict(gj_context *, const gj_model *, const gj_matrix *, int64_t *)
    gj_status gj_model_score(gj_context *, const gj_model *, const gj_matrix *, double *)
    gj_status gj_model_transform(gj_context *, const gj_model *, const gj_matrix *, double *)
    gj_status gj_model_probabilities(gj_context *, const gj_model *, const gj_matrix *, double *)
    gj_status gj_model_neighbors(gj_context *, const gj_model *, const gj_matrix *, int64_t,
                                 int64_t *, double *)


cdef extern from "model/container.h" nogil:
    enum:
        GJ_HEADER_BYTES
    gj_status gj_check_header(gj_context *, const void *, uint64_t)


HEADER_BYTES = GJ_HEADER_BYTES
# In the order of gj_array_type.
ARRAY_TYPES = tuple(map(np.dtype, ("u1", "<f4", "<f8", "<i4", "<i8")))


def check_header(Context ctx not None, bytes start not None, uint64_t size):
    cdef bytes header = start.ljust(GJ_HEADER_BYTES, b"\0")
    ctx.check(gj_check_header(ctx.handle, <const char *>header, size))


def metric_fields(Metric metric not None):
    weights, whitening = metric.owner
    return {"metric": <int>metric.view.kind, "p": metric.view.p, "band": metric.view.band,
            "column_weights": weights, "whitening": whitening}


def item_fields(Items items not None):
    cdef Matrix x = items.owner[0]
    values, indptr, indices = x.owner
    if indptr is None:
        return {"rows": values, "offsets": items.owner[2]}
    return {"rows/values": values[:indptr[len(indptr) - 1]], "rows/indptr": np.asarray(indptr),
            "rows/indices": np.asarray(indices)[:indptr[len(indptr) - 1]]}


cdef class Model:
    """As a buffer, it is its file."""

    cdef gj_model *handle

    def __cinit__(self, Context ctx not None, source not None):
        """From a file's bytes, or from a dict of contiguous arrays."""
        if isinstance(source, dict):
            self.create(ctx, source)
        else:
            self.load(ctx, source)

    cdef load(self, Context ctx, const unsigned char[::1] file):
        cdef gj_status status
        with nogil:
            status = gj_model_load_memory(ctx.handle, &file[0], file.shape[0], &self.handle)
        ctx.check(status)

    cdef create(self, Context ctx, dict named):
        names = [name.encode("ascii") for name in named]
        cdef int64_t count = len(names), i
        cdef unsigned char[::1] room = np.zeros(count * sizeof(gj_array), np.uint8)
        cdef gj_array *arrays = <gj_array *>&room[0]
        for i, values in enumerate(named.values()):
            if values.ndim > 4:
                raise ValueError("an array of a model may have four dimensions")
            arrays[i].name, arrays[i].dimensions = names[i], values.ndim
            arrays[i].type = <gj_array_type><int>ARRAY_TYPES.index(values.dtype)
            for axis, size in enumerate(values.shape):
                arrays[i].shape[axis] = size
            arrays[i].values = start_of(values, values.size, b"Bfdilq", values.itemsize, 0)
        cdef gj_status status
        with nogil:
            status = gj_model_create(ctx.handle, arrays, count, &self.handle)
        ctx.check(status)

    def __dealloc__(self):
        gj_model_destroy(self.handle)

    def __getbuffer__(self, Py_buffer *view, int flags):
        cdef const gj_model_info *info = gj_model_info_of(self.handle)
        PyBuffer_FillInfo(view, self, <void *>info.bytes, info.size, 1, flags)

    def info(self):
        cdef const gj_model_info *info = gj_model_info_of(self.handle)
        return {"kind": info.kind.decode(), "cols": info.cols, "predict": info.predicts,
                "score_samples": info.scores, "kneighbors": info.finds_neighbors,
                "transform": info.transform_width, "predict_proba": info.probability_width}

    def array(self, str name not None):
        """A read-only view, or None."""
        cdef gj_array found
        if not gj_model_array(self.handle, name.encode(), &found):
            return None
        cdef const char *start = <const char *>gj_model_info_of(self.handle).bytes
        shape = [found.shape[axis] for axis in range(found.dimensions)]
        return np.ndarray(shape, ARRAY_TYPES[<int>found.type], self,
                          <const char *>found.values - start)

    def run(self, Context ctx not None, str method not None, Matrix x not None, int64_t k=1):
        cdef int64_t rows = x.view.rows
        cdef int choice = ("predict", "score_samples", "transform", "predict_proba",
                           "kneighbors").index(method)
        shape = (rows,) if choice < 2 else (rows, k if choice == 4 else self.info()[method])
        labels = np.empty(shape if choice in (0, 4) else 0, np.int64)
        values = np.empty(shape if choice else 0)
        cdef int64_t *to_labels = out_longs(labels, labels.size)
        cdef double *out = out_doubles(values, values.size)
        cdef gj_status status
        with nogil:
            if choice == 0:
                status = gj_model_predict(ctx.handle, self.handle, &x.view, to_labels)
            elif choice == 1:
                status = gj_model_score(ctx.handle, self.handle, &x.view, out)
            elif choice == 2:
                status = gj_model_transform(ctx.handle, self.handle, &x.view, out)
            elif choice == 3:
                status = gj_model_probabilities(ctx.handle, self.handle, &x.view, out)
            else:
                status = gj_model_neighbors(ctx.handle, self.handle, &x.view, k, to_labels, out)
        ctx.check(status)
        return labels if choice == 0 else (values, labels) if choice == 4 else values
