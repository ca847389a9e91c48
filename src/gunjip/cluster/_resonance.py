"""Adaptive resonance: ART 1 and fuzzy ART."""

import functools
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules
from gunjip._base.inputs import Data, cell_name
from gunjip._base.roles import Clusterer
from gunjip._base.waiting import column_ends
from gunjip.cluster._growing import learn_with_room


class Resonance(Clusterer):
    """A subclass says how its rows become patterns."""

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        "vigilance": rules.number(0, 1),
        "alpha": rules.number(0, closed="neither"),
        "complement_coding": rules.BOOLEAN,
        "max_clusters": rules.NONE | rules.integer(1),
        "max_iter": rules.integer(1),
        "n_jobs": rules.N_JOBS,
        "verbose": rules.VERBOSE,
    }

    vigilance: float
    alpha: float
    complement_coding: bool
    max_clusters: int | None
    max_iter: int
    _templates: NDArray[np.float64]
    _settings: dict[str, Any]  # the core's options

    def _coding(self, data: Data) -> dict[str, Any]:
        """The settings that the first call fixes."""
        raise NotImplementedError

    def _check_rows(self, ctx: _core.Context, data: Data, settings: dict[str, Any]) -> None:
        pass

    def _described(
        self, templates: NDArray[np.float64], settings: dict[str, Any], dtype: Any
    ) -> dict[str, Any]:
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        """Show the rows of `X` in order, until no template changes or for `max_iter` passes."""
        return self._learn(self._fit_input(X), self.max_iter, first=True)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Show the rows of `X` once, to the templates learnt so far."""
        if not self.__sklearn_is_fitted__():
            return self._learn(self._fit_input(X), 1, first=True)
        self._check_params()
        return self._learn(self._new_input(X), 1, first=False)

    def predict(self, X: Any) -> NDArray[np.int32]:
        """The cluster that each row would join or, if it resonates with none, its first choice."""
        with self._new_input(X) as data, self._context() as ctx:
            self._check_rows(ctx, data, self._settings)
            return data.by_blocks(
                ctx,
                lambda block, out: _core.art_predict(
                    ctx, block, self._settings, self._templates, out
                ),
                dtype=np.int32,
            )

    def _learn(self, data: Data, passes: int, *, first: bool) -> Self:
        with data, self._context(fitting=True) as ctx:
            if first:
                data.check_values(ctx)
                settings = self._coding(data) | {"complement": bool(self.complement_coding)}
                templates = np.empty((0, data.n_cols * (2 if self.complement_coding else 1)))
            else:
                settings, templates = self._settings, self._templates
            settings = settings | {
                "vigilance": float(self.vigilance),
                "alpha": float(self.alpha),
                "learning_rate": float(getattr(self, "learning_rate", 1)),
            }
            self._check_rows(ctx, data, settings)
            learn = functools.partial(
                _core.art_learn, ctx, data.matrix(), settings, self.max_clusters or 0
            )
            n_iter, before = 0, np.empty((0, 0))
            while n_iter < passes and not np.array_equal(before, templates):
                n_iter, before = n_iter + 1, templates
                labels, (templates,) = learn_with_room(learn, data.n_rows, before)
        return self._set_fitted(
            data if first else None,
            **self._described(templates, settings, data.dtype),
            labels_=labels,
            n_clusters_=len(templates),
            n_iter_=n_iter,
            _templates=templates,
            _settings=settings,
        )


class ART1(Resonance):
    """Cluster binary rows as they come, by the features that a cluster's rows all share (ART 1).

    A cluster's template is the intersection of its rows. A row joins the template that it best
    covers, among those that hold at least `vigilance` of its ones, or else starts a cluster. The
    result depends on the order of the rows, and noise wears templates down.

    Parameters
    ----------
    vigilance : float, default=0.5
        From 0 to 1; higher gives more, and purer, clusters.
    alpha : float, default=1.0
        Templates are tried by falling overlap / (alpha + size). It is L - 1 in the paper.
    complement_coding : bool, default=False
        Let shared zeros count as shared ones do.
    binarize : float or None, default=None
        Values above this count as 1, and the rest as 0. With None, they must be 0 or 1 already.
    max_clusters : int or None, default=None
        Once there are so many, a row that resonates with none takes its first choice's label.
    max_iter : int, default=1
        Most passes of `fit`.
    n_jobs : int or None, default=None
        Threads for new rows; learning runs on one.
    verbose : bool or int, default=False
        Show a progress bar.

    Attributes
    ----------
    templates_ : boolean ndarray of shape (n_clusters_, n_features)
        Twice as wide under complement coding.
    labels_ : ndarray of shape (n_samples,)
        The cluster that each row joined in the last pass.
    n_clusters_, n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> model = gunjip.ART1(0.6).fit([[1, 1, 1, 0], [0, 0, 1, 1], [1, 1, 0, 0]])
    >>> model.labels_.tolist(), model.templates_.astype(int).tolist()
    ([0, 1, 0], [[1, 1, 0, 0], [0, 0, 1, 1]])
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        **Resonance._rules,
        "binarize": rules.NONE | rules.number(),
    }

    def __init__(
        self,
        vigilance: float = 0.5,
        *,
        alpha: float = 1.0,
        complement_coding: bool = False,
        binarize: float | None = None,
        max_clusters: int | None = None,
        max_iter: int = 1,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.vigilance = vigilance
        self.alpha = alpha
        self.complement_coding = complement_coding
        self.binarize = binarize
        self.max_clusters = max_clusters
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _coding(self, data: Data) -> dict[str, Any]:
        return {
            "binary": True,
            "strict": self.binarize is None,
            "lows": np.full(data.n_cols, float(self.binarize or 0)),
            "ranges": np.ones(data.n_cols),
        }

    def _check_rows(self, ctx: _core.Context, data: Data, settings: dict[str, Any]) -> None:
        values = data.values
        if settings["strict"] and values.dtype != bool and (bad := values != (values > 0)).any():
            data.check_values(ctx)
            row, column = divmod(int(bad.argmax()), data.n_cols)
            raise ValueError(
                f"ART1 takes only 0 and 1, but X contains {values[row, column]} at "
                f"{cell_name(row, column, data.names)}; set binarize, or use FuzzyART."
            )

    def _described(
        self, templates: NDArray[np.float64], settings: dict[str, Any], dtype: Any
    ) -> dict[str, Any]:
        return {"templates_": templates > 0}


class FuzzyART(Resonance):
    """Cluster rows as they come into boxes of a bounded size (fuzzy ART).

    Columns are scaled to [0, 1]. A row joins the box that suits it best, among those whose mean
    side would stay within 1 - `vigilance`, or else starts one. Boxes only grow, so old clusters
    are never forgotten; but they may overlap, and they depend on the order of the rows.

    Parameters
    ----------
    vigilance : float, default=0.75
        From 0 to 1; higher gives more, and smaller, boxes.
    alpha : float, default=0.001
        Templates are tried by falling overlap / (alpha + size).
    learning_rate : float, default=1.0
        How much of the way a box grows towards a row.
    complement_coding : bool, default=True
        Without it a template is only a box's lower corner, and values are clipped to the bounds.
    bounds : (low, high) or None, default=None
        The values, for all columns or for each, that become 0 and 1. None takes each column's
        range in the first call, so give them for a stream that starts small.
    max_clusters : int or None, default=None
        Once there are so many, a row that resonates with none takes its first choice's label.
    max_iter : int, default=1
        Most passes of `fit`.
    n_jobs : int or None, default=None
        Threads for new rows; learning runs on one.
    verbose : bool or int, default=False
        Show a progress bar.

    Attributes
    ----------
    templates_ : ndarray of shape (n_clusters_, 2 * n_features)
        The paper's weights, on the scaled columns; half as wide without complement coding.
    boxes_ : ndarray of shape (n_clusters_, 2, n_features)
        Lower and upper corners, in the data's units. Only under complement coding.
    labels_ : ndarray of shape (n_samples,)
        The cluster that each row joined in the last pass.
    n_clusters_, n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> model = gunjip.FuzzyART(0.75).fit([[0.0], [14.0], [2.0], [16.0]])
    >>> model.labels_.tolist(), model.boxes_[:, :, 0].tolist()
    ([0, 1, 0, 1], [[0.0, 2.0], [14.0, 16.0]])
    """

    _rules: ClassVar[Mapping[str, rules.Rule]] = {
        **Resonance._rules,
        "learning_rate": rules.number(0, 1, closed="high"),
        "bounds": rules.NONE | rules.ARRAY,
    }

    def __init__(
        self,
        vigilance: float = 0.75,
        *,
        alpha: float = 0.001,
        learning_rate: float = 1.0,
        complement_coding: bool = True,
        bounds: Any = None,
        max_clusters: int | None = None,
        max_iter: int = 1,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.vigilance = vigilance
        self.alpha = alpha
        self.learning_rate = learning_rate
        self.complement_coding = complement_coding
        self.bounds = bounds
        self.max_clusters = max_clusters
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _given_bounds(self, n_cols: int) -> NDArray[np.float64]:
        try:
            ends = np.array([np.broadcast_to(end, n_cols) for end in self.bounds], np.float64)
        except (TypeError, ValueError):
            ends = np.empty(0)
        if len(ends) != 2 or not (np.isfinite(ends).all() and (ends[0] < ends[1]).all()):
            raise ValueError(
                f"bounds must be (low, high), each a finite number or {n_cols} of them, with low "
                f"below high, not {self.bounds!r:.100}."
            )
        return ends

    def _coding(self, data: Data) -> dict[str, Any]:
        if self.bounds is None:
            lows, highs = column_ends(data.array())
            lows = lows.astype(np.float64)
        else:
            lows, highs = self._given_bounds(data.n_cols)
        ranges = highs - lows
        # A constant column has no unit of its own, so it borrows the widest.
        ranges[ranges == 0] = ranges.max() or 1
        return {"binary": False, "lows": lows, "ranges": ranges}

    def _described(
        self, templates: NDArray[np.float64], settings: dict[str, Any], dtype: Any
    ) -> dict[str, Any]:
        boxes = None
        if settings["complement"]:
            lower, upper = np.hsplit(templates, 2)
            corners = np.stack([lower, 1 - upper], axis=1)
            boxes = (corners * settings["ranges"] + settings["lows"]).astype(dtype)
        return {"templates_": templates.astype(dtype), "boxes_": boxes}
