"""The folder is not named dask, which would hide that package, since tests/ is on the path."""

import dask
import dask.array as da
import numpy as np
import pytest


@pytest.fixture(autouse=True, scope="module")
def in_process():
    """Most tests need no workers. A client takes over from this."""
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def chopped():
    """Makes a Dask array of uneven chunks, among them an empty one and a single row."""

    def chop(values, parts=5):
        cuts = np.random.default_rng(parts).integers(1, len(values), parts)
        sizes = np.diff(np.sort([0, 1, *cuts, cuts[0], len(values)]))
        return da.from_array(values, (tuple(sizes.tolist()), *values.shape[1:]))

    return chop
