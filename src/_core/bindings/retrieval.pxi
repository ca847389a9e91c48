cdef extern from "gunjip/retrieval.h" nogil:
    ctypedef struct gj_cluster_index:
        pass

    gj_status gj_cluster_index_create(gj_context *, const gj_matrix *, const gj_matrix *,
                                      const int32_t *, c_bool, gj_cluster_index **)
    void gj_cluster_index_destroy(gj_cluster_index *)
    gj_status gj_cluster_index_search(gj_context *, const gj_cluster_index *, const gj_matrix *,
                                      int64_t, int64_t, int64_t *, gj_type, void *)


cdef class InvertedFile:
    cdef gj_cluster_index *handle
    cdef object owner

    def __cinit__(self, Context ctx not None, Matrix x not None, Matrix centers not None,
                  const int32_t[::1] labels not None, bint cosine):
        expect_size(labels.shape[0], x.view.rows)
        self.owner = (x, centers)
        cdef gj_status status
        with nogil:
            status = gj_cluster_index_create(ctx.handle, &x.view, &centers.view, &labels[0], cosine,
                                             &self.handle)
        ctx.check(status)

    def __dealloc__(self):
        gj_cluster_index_destroy(self.handle)

    def search(self, Context ctx not None, Matrix queries not None, int64_t k, int64_t n_probe):
        indices = np.empty((queries.view.rows, k), np.int64)
        distances = np.empty(indices.shape, queries.dtype)
        cdef int64_t *found = out_longs(indices, indices.size)
        cdef void *gaps = output_of(distances, queries.dtype, indices.size)
        cdef gj_status status
        with nogil:
            status = gj_cluster_index_search(ctx.handle, self.handle, &queries.view, k, n_probe,
                                             found, queries.view.type, gaps)
        ctx.check(status)
        return distances, indices
