"""Samples of weighted rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gunjip._base import runtime
from gunjip._base.inputs import Data
from gunjip._base.weights import are_counts, rows_at

Weights = NDArray[np.float64] | None


class Population:
    """The rows as `size` equal members, as in the core's `gj_population`.

    If the weights are whole, a row of weight 2 is two members. Otherwise the weights are relative,
    and there are as many members as rows that have any.
    """

    def __init__(self, data: Data, weights: Weights) -> None:
        self.data, self.weights, self.size = data, weights, data.n_rows
        if weights is not None:
            whole = are_counts(weights) and weights.sum() < 2**48
            self.size = int(weights.sum() if whole else np.count_nonzero(weights))

    def _take(self, members: NDArray[Any]) -> NDArray[Any]:
        if self.weights is not None:
            members = rows_at(self.weights, (members + 0.5) / self.size)
        return self.data.take(members)

    def drawn(self, most: int, seed: int) -> NDArray[Any]:
        """The rows of up to `most` members, in random order."""
        return self._take(runtime.shuffled_rows(self.size, most, seed))

    def spaced(self, most: int) -> NDArray[Any]:
        """The rows of up to `most` members, evenly spaced."""
        step = -(-self.size // most)
        if self.weights is None:
            return self.data.take(slice(None, None, step))
        return self._take(np.arange(0, self.size, step))
