"""Density by counting in the cells of a grid."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules, runtime
from gunjip._base.estimator import Estimator
from gunjip._base.waiting import interruptible
from gunjip._base.weights import as_repeats, checked_weights, rows_at

_RUN = 1 << 17  # rows that one thread counts at a time
_MOST_BINS = 10**7


class HistogramDensity(Estimator):
    """Estimate a density as the share of the rows in each cell of a grid, over its volume.

    It suits one or two columns and any number of rows. Only cells that hold rows are stored.

    Parameters
    ----------
    bins : str, int or array of edges, or a list with one of those per column, default="auto"
        The names are NumPy's rules, applied to each column: "auto", "fd", "doane", "scott",
        "stone", "rice", "sturges" and "sqrt". A bin holds its lower edge, and the last both.
    range : array of shape (n_features, 2) or (2,), optional
        The ends of the grid, by default those of the rows. Rows outside it are left out.
    n_jobs : int or None, default=None
        Threads. None and -1 mean all the cores that the process may use, -2 all but one.

    Attributes
    ----------
    bin_edges_ : list of ndarrays, one for each column
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> model = gunjip.HistogramDensity(bins=2).fit([[0.0], [1.0], [1.5], [4.0]])
    >>> import numpy as np
    >>> np.exp(model.score_samples([[1.0], [3.0], [5.0]]))
    array([0.375, 0.125, 0.   ])
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        "bins": rules.one_of("auto", "fd", "doane", "scott", "stone", "rice", "sturges", "sqrt")
        | rules.integer(1)
        | rules.ARRAY,
        "range": rules.NONE | rules.ARRAY,
        "n_jobs": rules.N_JOBS,
    }
    _kind: ClassVar[str | None] = "density_estimator"

    bin_edges_: list[NDArray[np.float64]]
    _cells: NDArray[np.int32]  # the bins of each cell that holds rows, in the order of their keys
    _shares: NDArray[np.float64]
    _log_densities: NDArray[np.float64]

    def __init__(self, bins: Any = "auto", *, range: Any = None, n_jobs: int | None = None) -> None:
        self.bins = bins
        self.range = range
        self.n_jobs = n_jobs

    def _edges(
        self, rows: NDArray[Any], weights: NDArray[np.float64] | None
    ) -> list[NDArray[np.float64]]:
        cols, bins = rows.shape[1], self.bins
        if np.isscalar(bins) or (len(bins) != cols and all(np.isscalar(edge) for edge in bins)):
            bins = [bins] * cols
        if len(bins) != cols or (
            self.range is not None and np.shape(self.range) not in ((2,), (cols, 2))
        ):
            raise ValueError(f"bins and range must suit the {cols} columns of X.")
        ranges = [None] * cols if self.range is None else np.broadcast_to(self.range, (cols, 2))
        present = slice(None) if weights is None else weights > 0
        counted = (
            slice(None)
            if weights is None
            else as_repeats(weights, len(rows), max(len(rows), 10**6))
        )

        def edges_of(j: int) -> NDArray[np.float64]:
            column, rule, ends = np.ascontiguousarray(rows[:, j]), bins[j], ranges[j]
            ends = (column[present].min(), column[present].max()) if ends is None else ends
            values = column[counted].astype(np.float64)
            if isinstance(rule, str) and rule in ("auto", "fd"):
                quartiles = np.percentile(values, [75, 25], overwrite_input=True)
                width = 2 * np.subtract(*quartiles) / len(values) ** (1 / 3)
                if 0 < width < (ends[1] - ends[0]) / _MOST_BINS:
                    raise ValueError(
                        f"Outliers make bins={rule!r} ask for over {_MOST_BINS} bins; give a range."
                    )
            edges = np.histogram_bin_edges(values, rule, (float(ends[0]), float(ends[1])))
            if len(edges) < 2 or not (np.diff(edges) > 0).all():
                raise ValueError(f"The edges of column {j} must rise, and be two or more.")
            return edges.astype(np.float64)

        return runtime.mapped(edges_of, range(cols), self.n_jobs if len(rows) > _RUN else 1)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Count the rows of `X`. A weight of 2 repeats a row."""
        data = self._fit_input(X)
        rows, weights = data.checked().array(), checked_weights(sample_weight, data.n_rows)
        edges = self._edges(rows, weights)

        def count(first: int) -> tuple[NDArray[np.int32], NDArray[Any]]:
            bins, inside = _locate(rows[first : first + _RUN], edges)
            own = np.ones(len(bins)) if weights is None else weights[first : first + _RUN]
            inside &= own > 0
            return _merged(bins[inside], own[inside], edges)

        parts = runtime.mapped(count, range(0, len(rows), _RUN), self.n_jobs)
        cells, masses = parts[0]
        if len(parts) > 1:
            cells, masses = map(np.concatenate, zip(*parts, strict=True))
            del parts
            cells, masses = _merged(cells, masses, edges)
        if not len(cells):
            raise ValueError("No row of X lies inside the bins.")
        volumes = sum(np.log(np.diff(e))[column] for e, column in zip(edges, cells.T, strict=True))
        shares = masses / masses.sum()
        return self._set_fitted(
            data,
            bin_edges_=edges,
            _cells=cells,
            _shares=shares,
            _log_densities=np.log(shares) - volumes,
        )

    def _grid(self) -> dict[str, NDArray[Any]]:
        return {
            "edges": np.concatenate(self.bin_edges_),
            "offsets": np.cumsum([0, *map(len, self.bin_edges_)], dtype=np.int64),
            "cells": self._cells,
            "log_densities": self._log_densities,
        }

    def score_samples(self, X: Any) -> NDArray[Any]:
        """The log density at each row; -inf in an empty cell or outside the grid."""
        with self._new_input(X) as data, self._context() as ctx:
            found = _core.histogram_density(ctx, data.matrix(), **self._grid())
        return found.astype(data.dtype, copy=False)

    def score(self, X: Any, y: Any = None) -> float:
        """The total log density of the rows."""
        return float(self.score_samples(X).sum(dtype=np.float64))

    def sample(self, n_samples: int = 1, random_state: Any = None) -> NDArray[np.float64]:
        """Draw rows from the density."""
        self._check_fitted()
        rules.check("sample", runtime.SAMPLING_RULES, locals())
        generator = np.random.default_rng(runtime.seed_from(random_state))
        cells = self._cells[rows_at(self._shares, generator.random(n_samples))]
        return np.column_stack(
            [
                generator.uniform(e[bins], e[bins + 1])
                for e, bins in zip(self.bin_edges_, cells.T, strict=True)
            ]
        )


def _locate(
    rows: NDArray[Any], edges: list[NDArray[np.float64]]
) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
    bins, inside = np.empty(rows.shape, np.int32), np.ones(len(rows), bool)
    for j, (column, ends) in enumerate(zip(rows.T, edges, strict=True)):
        bins[:, j] = np.searchsorted(ends[1:-1], column, "right")
        inside &= (column >= ends[:1]) & (column <= ends[-1:])
    return bins, inside


def _merged(
    bins: NDArray[np.int32], masses: NDArray[Any], edges: list[NDArray[np.float64]]
) -> tuple[NDArray[np.int32], NDArray[Any]]:
    """The distinct cells in the order of their keys, and the mass in each."""
    if not len(bins):
        return bins, masses
    keys = _keys(bins, edges)
    order = interruptible(keys.argsort, 5e3 * len(keys))()
    keys = keys[order]
    firsts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
    return bins[order[firsts]], np.add.reduceat(masses[order], firsts)


def _keys(bins: NDArray[np.int32], edges: list[NDArray[np.float64]]) -> NDArray[Any]:
    """One sortable value for each cell: its number, or its bytes if there are too many cells."""
    sizes = [len(ends) - 1 for ends in edges]
    if len(sizes) < 32 and np.log2(sizes).sum() < 62:
        return np.asarray(np.ravel_multi_index(tuple(bins.T), sizes))
    return np.ascontiguousarray(bins, ">i4").view(f"V{4 * len(sizes)}")[:, 0]
