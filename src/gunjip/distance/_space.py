"""A metric, with what it has learnt from the items of a fit, and items read under it."""

import functools
from collections.abc import Mapping, Sequence
from types import TracebackType
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import runtime
from gunjip._base.errors import warn
from gunjip._base.inputs import Data, dense_floats, is_sparse
from gunjip._base.state import Part
from gunjip._base.tables import refuse_dask
from gunjip._base.waiting import interruptible
from gunjip.distance import _metrics
from gunjip.distance._categories import Coding, Table
from gunjip.distance._sequences import read_series, read_strings


class Items:
    """`source` has an entry or a row for each item, and any selection from it can be read again.
    Like `Data`, it is used in a `with` block."""

    core: _core.Items

    def __init__(
        self, source: Any, data: Data | None, names: NDArray[np.object_] | None = None
    ) -> None:
        self.source, self.data, self.names = source, data, names
        self.count: int = source.shape[0]
        self.n_cols = 1 if data is None else data.n_cols
        self.dtype = np.dtype(np.float64) if data is None else data.dtype

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if self.data is not None:
            self.data.__exit__(kind, error, traceback)


class Space(Part):
    """Made by `learn`. All that is read later is measured in the same way."""

    _metric: _core.Metric | None = None

    def __init__(self, metric: Any, params: Mapping[str, Any]) -> None:
        self.name, self.params = _metrics.resolve(metric, params)
        self.function: Any = metric if self.name == "custom" else None
        self.coding: Coding | None = None
        self.weights: NDArray[np.float64] | None = None
        self.whitening: NDArray[np.float64] | None = None
        self.sparse = False
        self.n_cols = 1

    @classmethod
    def learn(
        cls, metric: Any, params: Mapping[str, Any], sets: Mapping[str, Any], n_jobs: int | None
    ) -> tuple[Self, list[Items]]:
        """The space of the named sets taken together, and their items."""
        space = cls(metric, params)
        parsed = [space.parse(X, name, n_jobs) for name, X in sets.items()]
        space.n_cols = parsed[0].n_cols
        for name, other in zip(sets, parsed, strict=True):
            _check_same_columns(parsed[0], other, name, space.name)
        if any(isinstance(p, Table) for p in parsed):
            tables = [
                Table(p.data.take(slice(None)), "X") if isinstance(p, Items) and p.data else p
                for p in parsed
            ]
            parsed = list(tables)
            space.coding = Coding(
                cast(list[Table], tables),
                space.params.get("kinds", {}),
                scaled=space.name == "gower",
            )
        else:
            space._learn_from_rows([p.data for p in parsed if isinstance(p, Items) and p.data])
        if space.params.get("w") is not None:
            space.weights = space._column_weights(space.params["w"])
        return space, [space.prepare(p) for p in parsed]

    def read(self, X: Any, n_jobs: int | None = None) -> Items:
        """For a selection from the `source` of items that were read before."""
        return self.prepare(self.parse(X, "X", n_jobs), again=True)

    def metric(self) -> _core.Metric:
        if self._metric is None:
            band = self.params.get("band")
            kind = "euclidean" if self.name == "seuclidean" else self.name
            p = self.params["p"] if self.name == "minkowski" else 2
            band = band if self.name == "dtw" and band is not None else -1
            self._metric = _core.Metric(kind, p, self.weights, self.whitening, band, self.n_cols)
        return self._metric

    def check(self, ctx: _core.Context, items: Items, n_fitted: int = 0) -> None:
        """Refuse bad values, for a caller that will not have the core read them all at once."""
        if self.name != "custom":
            like = (
                _core.Items(n_fitted)
                if self.name == "precomputed"
                else self.read(items.source[:1]).core
            )
            # With no labels set, this search reads its queries and does no more.
            _core.Index(ctx, self.metric(), like, "auto").lowest_label(ctx, items.core, 0)

    def parse(self, X: Any, name: str, n_jobs: int | None) -> Items | Table:
        """The step before `prepare`, after which the columns are known and can be checked."""
        refuse_dask(X, name)
        if self.name == "levenshtein":
            strings, text, offsets = read_strings(X, name)
            items = Items(strings, None)
            items.core = _core.Items(len(strings), text=text, offsets=offsets)
            return items
        if self.name == "dtw":
            series, steps, offsets = read_series(X, name)
            items = Items(series, steps)
            items.core = _core.Items(len(series), steps.matrix(), offsets=offsets)
            return items
        if self.name in ("gower", "hamming") and not isinstance(X, Data):
            X = Data(X, name).set_layout(sparse=False).values if is_sparse(X) else X
            table = Table(_spelt_out(X) if self.name == "hamming" else X, name)
            if self.name == "gower" or self.coding or table.cells.dtype == object:
                return table
        data = X if isinstance(X, Data) else Data(X, name, n_jobs)
        return Items(data.values, data, data.names)

    def prepare(self, parsed: Items | Table, *, again: bool = False) -> Items:
        if isinstance(parsed, Table):
            data = Data(self.coding.encode(parsed) if self.coding else parsed.cells, parsed.name)
            data.names = parsed.names
            items = Items(parsed.cells, data, parsed.names)
        else:
            items = parsed
        if items.data is None or self.name == "dtw":
            return items
        if self.name == "custom":
            values = items.data.checked().array()
            rows = [values[[i]] for i in range(items.count)] if is_sparse(values) else list(values)
            function = functools.partial(self.function, **self.params)
            items.core = _core.Items(items.count, rows=rows, function=function)
            return items
        if self.name != "precomputed":
            items.data.set_layout(sparse=self.sparse)
        if self.name in _metrics.BINARY and not again:
            _warn_unless_binary(items.data, self.name)
        items.core = _core.Items(items.count, items.data.matrix())
        if isinstance(parsed, Items) and not is_sparse(items.source):
            items.source = items.data.array()
        return items

    def _learn_from_rows(self, sets: Sequence[Data]) -> None:
        if self.name in _metrics.SPARSE and self.params.get("w") is None:
            # Narrow or full rows are searched faster as dense ones, at no great cost in memory.
            self.sparse = any(
                data.is_sparse and data.n_cols > 16 + 8 * data.values.nnz / data.n_rows
                for data in sets
            )
        if self.name == "seuclidean":
            variances = self.params.get("V")
            variances = (
                _covariance(sets, False) if variances is None else self._per_column(variances, "V")
            )
            # A constant column tells no rows of the fit apart.
            self.weights = np.divide(
                1, np.sqrt(variances), np.zeros(self.n_cols), where=variances > 0
            )
        elif self.name == "mahalanobis":
            with runtime.context(1) as ctx:
                advice = "use 'seuclidean', or reduce the columns with PCA first"
                ctx.require_memory(56 * self.n_cols**2, "The metric 'mahalanobis'", advice)
            given = next((key for key in ("VI", "V") if key in self.params), None)
            matrix = dense_floats(self.params[given], given) if given else _covariance(sets, True)
            if matrix.shape != (self.n_cols,) * 2 or not np.isfinite(matrix).all():
                raise ValueError(
                    f"{given} must be finite and of shape {(self.n_cols,) * 2}, not {matrix.shape}."
                )
            self.whitening = _root_of(matrix.astype(float), 0.5 if given == "VI" else -0.5, given)

    def _per_column(self, values: Any, name: str) -> NDArray[np.float64]:
        array = np.array(values, np.float64)
        if array.shape != (self.n_cols,) or not ((array >= 0) & np.isfinite(array)).all():
            raise ValueError(
                f"{name} must hold {self.n_cols} finite numbers that are not negative, one for "
                f"each column, not {values!r:.100}."
            )
        return array

    def _column_weights(self, w: Any) -> NDArray[np.float64]:
        """As in SciPy, a weight multiplies a column's term in the sum."""
        weights = self._per_column(w, "w")
        if self.name == "chebyshev":
            return (weights > 0).astype(np.float64)
        roots: NDArray[np.float64] = weights ** (
            1 / self.params.get("p", 2 if "euclidean" in self.name else 1)
        )
        return roots


def check_square(space: Space, items: Items) -> None:
    if space.name == "precomputed" and items.count != items.n_cols:
        raise ValueError(
            f"Precomputed distances must be square, but X has shape {items.source.shape}."
        )


def _check_same_columns(first: Items | Table, other: Items | Table, name: str, metric: str) -> None:
    if other.n_cols != first.n_cols:
        unit = "channels" if metric == "dtw" else "columns"
        raise ValueError(f"{name} has {other.n_cols} {unit}, but the other set has {first.n_cols}.")
    if (
        first.names is not None
        and other.names is not None
        and list(first.names) != list(other.names)
    ):
        raise ValueError(
            f"The columns of {name}, {list(other.names)!r:.200}, "
            "are not those of the other set, in its order."
        )


def _spelt_out(X: Any) -> Any:
    """Strings of one length, as a table with a character in each cell."""
    if (
        getattr(X, "ndim", 1) != 1
        or hasattr(type(X), "columns")
        or not isinstance(next(iter(X), None), str)
    ):
        return X
    strings = read_strings(X, "X")[0]
    if len(lengths := set(map(len, strings))) > 1:
        raise ValueError(
            f"The metric 'hamming' needs strings of one length, not of {min(lengths)} to "
            f"{max(lengths)} characters; use 'levenshtein'."
        )
    return [list(string) for string in strings]


def _warn_unless_binary(data: Data, metric: str) -> None:
    values = data.values.data if data.is_sparse else data.values
    if values.dtype != bool and ((values != 0) & (values != 1) & np.isfinite(values)).any():
        warn(
            f"The metric {metric!r} is for binary data; every value but 0 counts as 1.", UserWarning
        )


def _covariance(sets: Sequence[Data], whole: bool) -> NDArray[np.float64]:
    rows = np.concatenate([data.checked().take(slice(None)) for data in sets], dtype=np.float64)
    rows -= rows[0].copy()
    rows -= rows.mean(axis=0)
    times = interruptible(np.matmul, rows.size * rows.shape[1])
    scatter: NDArray[np.float64] = (
        times(rows.T, rows) if whole else np.einsum("ij,ij->j", rows, rows)
    )
    return scatter / max(len(rows) - 1, 1)


def _root_of(matrix: NDArray[np.float64], power: float, name: str | None) -> NDArray[np.float64]:
    """F such that F F' is the matrix, or for a negative power a generalised inverse of it. Scaling
    to a unit diagonal first keeps columns of very different units apart from singular ones."""
    scales = np.sqrt(np.abs(np.diag(matrix)))
    scales[scales == 0] = 1
    eigh = interruptible(np.linalg.eigh, 10 * len(matrix) ** 3)
    values, vectors = eigh((matrix + matrix.T) / 2 / scales / scales[:, None])
    if values[0] < -1e-6 * abs(values[-1]):
        raise ValueError(f"{name} is not positive semidefinite.")
    kept = values > len(values) * 1e-15 * values[-1]
    roots = np.where(kept, values, 1) ** power * kept
    return np.ascontiguousarray(vectors * roots * scales[:, None] ** (2 * power))
