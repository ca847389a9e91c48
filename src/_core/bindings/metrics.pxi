cdef extern from "gunjip/metrics.h" nogil:
    gj_status gj_silhouettes(gj_context *, const gj_metric *, const gj_items *, const int32_t *,
                             int64_t, double *)
    gj_status gj_density_validities(gj_context *, const gj_metric *, const gj_items *,
                                    const int32_t *, int64_t, double, double *)
    gj_status gj_cluster_means(gj_context *, const gj_matrix *, const int32_t *, int64_t, double *,
                               double *)
    gj_status gj_expected_mutual_information(gj_context *, const int64_t *, int64_t,
                                             const int64_t *, int64_t, double *)
    gj_status gj_number_distinct(gj_context *, const void *, int64_t, int64_t, int64_t, int32_t *,
                                 int32_t *, int64_t *)


def silhouettes(Context ctx not None, Metric metric not None, Items items not None,
                const int32_t[::1] labels not None, int64_t n_clusters):
    expect_size(labels.shape[0], items.count)
    result = np.empty(items.count)
    cdef double *out = out_doubles(result, items.count)
    cdef const gj_metric *measured = metric.on(items)
    cdef gj_status status
    with nogil:
        status = gj_silhouettes(ctx.handle, measured, &items.view, &labels[0], n_clusters, out)
    ctx.check(status)
    return result


def density_validities(Context ctx not None, Metric metric not None, Items items not None,
                       const int32_t[::1] labels not None, int64_t n_clusters, double dimensions):
    expect_size(labels.shape[0], items.count)
    result = np.empty(n_clusters)
    cdef double *out = out_doubles(result, n_clusters)
    cdef const gj_metric *measured = metric.on(items)
    cdef gj_status status
    with nogil:
        status = gj_density_validities(ctx.handle, measured, &items.view, &labels[0], n_clusters,
                                       dimensions, out)
    ctx.check(status)
    return result


def cluster_means(Context ctx not None, Matrix x not None, const int32_t[::1] labels not None,
                  int64_t n_clusters):
    expect_size(labels.shape[0], x.view.rows)
    means, squares = np.empty((n_clusters, x.view.cols)), np.empty(x.view.rows)
    cdef double *centers = out_doubles(means, means.size)
    cdef double *gaps = out_doubles(squares, x.view.rows)
    cdef gj_status status
    with nogil:
        status = gj_cluster_means(ctx.handle, &x.view, &labels[0], n_clusters, centers, gaps)
    ctx.check(status)
    return means, squares


def expected_mutual_information(Context ctx not None, const int64_t[::1] sizes not None,
                                const int64_t[::1] other_sizes not None):
    cdef double expected
    cdef gj_status status
    with nogil:
        status = gj_expected_mutual_information(ctx.handle, &sizes[0], sizes.shape[0],
                                                &other_sizes[0], other_sizes.shape[0], &expected)
    ctx.check(status)
    return expected


def number_distinct(Context ctx not None, const unsigned char[:, :] records not None):
    """Each row of bytes is a record."""
    if records.shape[1] > 1 and records.strides[1] != 1:
        raise ValueError("the bytes of a record must be contiguous")
    codes, firsts = np.empty(records.shape[0], np.int32), np.empty(records.shape[0], np.int32)
    cdef int32_t[::1] numbers = codes, examples = firsts
    cdef int64_t distinct
    cdef gj_status status
    with nogil:
        status = gj_number_distinct(ctx.handle, &records[0, 0], records.shape[0], records.shape[1],
                                    records.strides[0], &numbers[0], &examples[0], &distinct)
    ctx.check(status)
    return codes, firsts[:distinct]
