from cpython.buffer cimport (PyBUF_C_CONTIGUOUS, PyBUF_FORMAT, PyBUF_WRITABLE, PyBuffer_Release,
                             PyObject_GetBuffer)
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

import threading

import numpy as np


cdef extern from "gunjip/core.h" nogil:
    ctypedef bint c_bool "bool"
    ctypedef enum gj_status:
        GJ_OK
        GJ_INVALID
        GJ_NO_MEMORY
    ctypedef struct gj_context:
        pass
    ctypedef struct gj_context_options:
        int threads
        c_bool (*progress)(void *, const char *, int64_t, int64_t) noexcept nogil
        void *progress_user
        c_bool report_every_step
    ctypedef enum gj_type:
        GJ_FLOAT32
        GJ_FLOAT64
    ctypedef struct gj_matrix:
        const void *values
        gj_type type
        int64_t rows, cols, stride
        const int64_t *indptr
        const int32_t *indices
    ctypedef struct gj_row_reader:
        int64_t rows
        c_bool (*read)(void *, const int64_t *, int64_t, gj_matrix *) noexcept nogil
        void *user

    gj_context *gj_context_create(const gj_context_options *)
    void gj_context_destroy(gj_context *)
    const char *gj_context_message(const gj_context *)
    const char *gj_context_simd(const gj_context *)
    int gj_available_threads()
    const char *gj_version()
    gj_status gj_require_memory(gj_context *, double, const char *, const char *)
    gj_status gj_matrix_check(gj_context *, const gj_matrix *)
    gj_status gj_weights_check(gj_context *, const double *, int64_t)
    gj_status gj_spread_check(gj_context *, gj_type, double)
    gj_status gj_matrix_transpose(gj_context *, const gj_matrix *, void *)


# What a callback raised, to be raised again once the core has returned.
cdef object pending = threading.local()


def version():
    return gj_version().decode()


def available_threads():
    return gj_available_threads()


cdef c_bool poll(void *user, const char *stage, int64_t done, int64_t total) noexcept with gil:
    cdef Context ctx = <Context>user
    try:
        PyErr_CheckSignals()
        if ctx.reporter is not None:
            ctx.reporter.report(stage.decode(), done, total)
    except BaseException as error:
        pending.error = error
        return False
    return True


cdef class Context:
    """The threads of one `with` block. `reporter` has `report(stage, done, total)` and `close`."""

    cdef gj_context *handle
    cdef object reporter

    def __cinit__(self, int threads, reporter=None):
        cdef gj_context_options options = no_options
        options.threads = threads
        options.progress = poll
        options.progress_user = <void *>self
        options.report_every_step = reporter is not None
        self.reporter = reporter
        self.handle = gj_context_create(&options)
        if self.handle == NULL:
            raise MemoryError

    def __dealloc__(self):
        gj_context_destroy(self.handle)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        gj_context_destroy(self.handle)
        self.handle = NULL
        if self.reporter is not None:
            self.reporter.close()

    def simd(self):
        return gj_context_simd(self.handle).decode() if self.handle else None

    def require_memory(self, double size, str purpose, str advice):
        self.check(gj_require_memory(self.handle, size, purpose.encode(), advice.encode()))

    def check_weights(self, weights):
        self.check(gj_weights_check(self.handle, doubles(weights, len(weights)), len(weights)))

    def check_spread(self, dtype, double widest):
        self.check(gj_spread_check(self.handle, type_of(dtype), widest))

    cdef int check(self, gj_status status) except -1:
        if status == GJ_OK:
            return 0
        error = vars(pending).pop("error", None)
        if error is None:
            message = gj_context_message(self.handle).decode()
            error = MemoryError(message) if status == GJ_NO_MEMORY else ValueError(message)
        raise error


cdef gj_context_options no_options


cdef class Matrix:
    """A view of a float array with contiguous rows, or of the three arrays of a CSR matrix."""

    cdef gj_matrix view
    cdef object owner
    cdef readonly object dtype

    def __cinit__(self, values, const int64_t[::1] indptr=None, const int32_t[::1] indices=None,
                  int64_t cols=0):
        cdef const float[:, :] narrow
        cdef const double[:, :] wide
        self.owner = (values, indptr, indices)
        self.dtype = values.dtype
        if indptr is not None:
            values = values.reshape(1, -1)
        if values.itemsize == 4:
            narrow = values
            self.view.values, self.view.type = &narrow[0, 0], GJ_FLOAT32
        else:
            # On Windows and Apple silicon, NumPy passes long double off as equal to float64.
            is_alias = values.dtype.char == "g" and values.itemsize == 8
            wide = values.view(np.float64) if is_alias else values
            self.view.values, self.view.type = &wide[0, 0], GJ_FLOAT64
        self.view.rows, self.view.cols = values.shape
        row_step, col_step = values.strides
        if self.view.cols > 1 and col_step != values.itemsize:
            raise ValueError("the rows of a Matrix must be contiguous")
        self.view.stride = row_step // values.itemsize if self.view.rows > 1 else self.view.cols
        if indptr is None:
            return
        if indptr[indptr.shape[0] - 1] > min(self.view.cols, indices.shape[0]):
            raise ValueError("the sparse matrix's offsets run past its values")
        self.view.rows, self.view.cols = indptr.shape[0] - 1, cols
        self.view.indptr, self.view.indices = &indptr[0], &indices[0]

    def check(self, Context ctx not None):
        cdef gj_status status
        with nogil:
            status = gj_matrix_check(ctx.handle, &self.view)
        ctx.check(status)

    def transposed(self, Context ctx not None):
        result = np.empty((self.view.cols, self.view.rows), self.dtype)
        cdef void *out = output_of(result, self.dtype, self.view.rows * self.view.cols)
        cdef gj_status status
        with nogil:
            status = gj_matrix_transpose(ctx.handle, &self.view, out)
        ctx.check(status)
        return result


cdef class Reader:
    """Rows on demand: `fetch` takes an array of row numbers and returns a Matrix of those rows."""

    cdef gj_row_reader view
    cdef int64_t cols
    cdef object fetch
    cdef Matrix latest

    def __cinit__(self, fetch, int64_t rows, int64_t cols):
        self.view.rows, self.view.read, self.view.user = rows, read_rows, <void *>self
        self.cols, self.fetch = cols, fetch


cdef c_bool read_rows(void *user, const int64_t *rows, int64_t count,
                      gj_matrix *out) noexcept with gil:
    cdef Reader reader = <Reader>user
    cdef Matrix fetched
    try:
        fetched = reader.fetch(np.frombuffer((<const char *>rows)[:8 * count], np.int64))
        reader.latest = fetched
        out[0] = fetched.view
    except BaseException as error:
        pending.error = error
        return False
    return True


cdef int expect_size(int64_t size, int64_t wanted) except -1:
    if size != wanted:
        raise ValueError(f"expected an array of {wanted} values, got {size}")
    return 0


cdef void *start_of(array, int64_t count, bytes codes, int size, int flags) except? NULL:
    """Null for None. The array must be contiguous, and must outlive the pointer."""
    cdef Py_buffer view
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT | flags)
    cdef void *start = view.buf
    cdef bint typed = view.itemsize == size and view.format[0] in codes
    cdef int64_t length = view.len // size
    PyBuffer_Release(&view)
    if not typed:
        raise TypeError(f"an array of {array.dtype} is not of the expected type")
    expect_size(length, count)
    return start


cdef const double *doubles(array, int64_t count) except? NULL:
    return <const double *>start_of(array, count, b"dg", 8, 0)


cdef const int64_t *longs(array, int64_t count) except? NULL:
    return <const int64_t *>start_of(array, count, b"lq", 8, 0)


cdef double *out_doubles(array, int64_t count) except? NULL:
    return <double *>start_of(array, count, b"d", 8, PyBUF_WRITABLE)


cdef int64_t *out_longs(array, int64_t count) except? NULL:
    return <int64_t *>start_of(array, count, b"lq", 8, PyBUF_WRITABLE)


cdef void *output_of(array, dtype, int64_t count) except? NULL:
    """For an array of either float type."""
    return start_of(array, count, b"fd", dtype.itemsize, PyBUF_WRITABLE)


cdef gj_type type_of(dtype) except *:
    return GJ_FLOAT32 if dtype.itemsize == 4 else GJ_FLOAT64
