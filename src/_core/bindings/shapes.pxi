cdef extern from "gunjip/shapes.h" nogil:
    ctypedef struct gj_cure_options:
        int64_t n_clusters, n_representatives
        double shrink, min_share
        int64_t max_samples
        uint64_t seed
    ctypedef struct gj_representatives:
        double *points
        int32_t *labels
        int64_t count
    ctypedef struct gj_rock_options:
        int64_t n_clusters
        double theta, radius, min_share
    ctypedef struct gj_chameleon_options:
        int64_t n_clusters, n_neighbors, n_subclusters
        double alpha, min_share

    gj_status gj_cure_fit(gj_context *, const gj_matrix *, const gj_cure_options *,
                          gj_representatives *, int32_t *)
    gj_status gj_rock_fit(gj_context *, const gj_metric *, const gj_items *,
                          const gj_rock_options *, int64_t *, int64_t *)
    gj_status gj_rock_predict(gj_context *, const gj_index *, const int64_t *,
                              const gj_rock_options *, const gj_items *, int64_t *)
    gj_status gj_chameleon_fit(gj_context *, const gj_index *, const gj_chameleon_options *,
                               int64_t *, int64_t *)


def cure_fit(Context ctx not None, Matrix x not None, *, n_clusters, n_representatives, shrink,
             min_share, max_samples, seed):
    cdef gj_cure_options options = gj_cure_options(
        n_clusters, n_representatives, shrink, min_share, max_samples, seed)
    # No row stands for two clusters, or twice for one.
    room = min(int(n_clusters) * int(n_representatives), x.view.rows)
    points, owners = np.empty((room, x.view.cols)), np.empty(room, np.int32)
    labels = np.empty(x.view.rows, np.int32)
    cdef gj_representatives found = gj_representatives(
        out_doubles(points, points.size), out_labels(owners, room), 0)
    cdef int32_t *out = out_labels(labels, x.view.rows)
    cdef gj_status status
    with nogil:
        status = gj_cure_fit(ctx.handle, &x.view, &options, &found, out)
    ctx.check(status)
    return points[:found.count], owners[:found.count], labels


def rock_fit(Context ctx not None, Metric metric not None, Items items not None, n_clusters, theta,
             radius, min_share):
    cdef gj_rock_options options = gj_rock_options(n_clusters, theta, radius, min_share)
    labels, merges = np.empty(items.count, np.int64), np.empty((items.count - 1, 2), np.int64)
    cdef int64_t *out = out_longs(labels, items.count)
    cdef int64_t *pairs = out_longs(merges, merges.size)
    cdef const gj_metric *measured = metric.on(items)
    cdef gj_status status
    with nogil:
        status = gj_rock_fit(ctx.handle, measured, &items.view, &options, out, pairs)
    ctx.check(status)
    return labels, merges[merges[:, 0] >= 0]


def rock_predict(Context ctx not None, Index index not None, members not None, theta, radius,
                 Items queries not None):
    cdef gj_rock_options options = gj_rock_options(0, theta, radius, 0)
    labels = np.empty(queries.count, np.int64)
    cdef int64_t *out = out_longs(labels, queries.count)
    cdef const int64_t *known = longs(members, index.items.count)
    cdef gj_status status
    with nogil:
        status = gj_rock_predict(ctx.handle, index.handle, known, &options, &queries.view, out)
    ctx.check(status)
    return labels


def chameleon_fit(Context ctx not None, Index index not None, *, n_clusters, n_neighbors,
                  n_subclusters, alpha, min_share):
    cdef gj_chameleon_options options = gj_chameleon_options(
        n_clusters, n_neighbors, n_subclusters, alpha, min_share)
    labels, pieces = np.empty(index.items.count, np.int64), np.empty(index.items.count, np.int64)
    cdef int64_t *out = out_longs(labels, labels.size)
    cdef int64_t *parts = out_longs(pieces, pieces.size)
    cdef gj_status status
    with nogil:
        status = gj_chameleon_fit(ctx.handle, index.handle, &options, out, parts)
    ctx.check(status)
    return labels, pieces
