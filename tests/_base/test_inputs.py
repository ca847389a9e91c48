import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gunjip._base.inputs import Data


@pytest.mark.parametrize("cols", [2, 3, 4, 7, 8, 13, 150])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rows_held_by_columns_are_read_exactly_at_every_width(cols, dtype):
    X = np.random.default_rng(0).random((9003, cols)).astype(dtype)
    assert_array_equal(Data(np.asfortranarray(X)[1:]).array(), X[1:])
