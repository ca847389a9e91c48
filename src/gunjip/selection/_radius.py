"""Choosing DBSCAN's radius.

The minimum spanning tree under mutual reachability holds DBSCAN's core clusters at every `eps`.
They only merge as it grows, so the number of pairs of rows that share a cluster only rises, and two
clusterings are alike when those numbers are.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gunjip import _core
from gunjip._base import rules, runtime
from gunjip._base.errors import warn
from gunjip._base.waiting import interruptible
from gunjip.cluster._dbscan import DBSCAN
from gunjip.cluster._linkage import spanning_index
from gunjip.distance._model import METRIC_RULES
from gunjip.metrics._ranking import columns_of
from gunjip.metrics._validity import SAMPLE_RULES
from gunjip.selection._judge import Judge, census, mean_silhouette
from gunjip.selection._result import Selection

_RULES = {**METRIC_RULES, **SAMPLE_RULES, "min_samples": rules.integer(1)}
_GROWTH = 1.2  # of the pairs that share a cluster, over a stable range
_LEAST_SHARE = 0.01  # of the rows, for a group to count as a cluster
_LEAST_WIDTH = 1.1
_RANGES = 5


def _stable_ranges(
    linkage: NDArray[np.float64], cores: NDArray[np.float64], min_samples: int
) -> list[tuple[float, float]]:
    """Ranges of `eps` that do not overlap, the best first."""
    count, heights = len(linkage) + 1, linkage[:, 2]
    sides = np.r_[np.ones(count), linkage[:, 3]][linkage[:, :2].astype(np.intp)]
    pairs = np.cumsum(sides[:, 0] * sides[:, 1])
    # Once the last two real clusters have merged, the clustering is stable and says nothing.
    real = np.flatnonzero(sides.min(axis=1) >= max(min_samples, 2, _LEAST_SHARE * count))
    if not len(real) or heights[real[-1]] == 0:
        return []
    # Among exact copies, the range that starts at zero is not infinitely wide.
    lows = np.maximum(heights[: real[-1]], heights[heights > 0][0] / np.sqrt(2))
    ends = np.searchsorted(pairs, pairs[: real[-1]] * _GROWTH, "right")
    highs = np.maximum(heights[np.minimum(ends, real[-1])], lows)
    # A few clumps among noise last long, and so do a few groups of clusters. Both tell little, so a
    # range counts by its core rows' share, times the collision entropy of their clusters.
    covered = np.searchsorted(np.sort(cores), lows, "right")
    information = covered / count * np.log(covered**2 / (2 * pairs[: real[-1]] + covered))
    ranges: list[tuple[float, float]] = []
    while len(ranges) < _RANGES and (merits := np.log(highs / lows) * information).max() > 0:
        low, high = lows[merits.argmax()], highs[merits.argmax()]
        ranges.append((float(low), float(high)))
        highs = np.where(lows < low, np.minimum(highs, low), np.where(lows < high, lows, highs))
    return ranges


def choose_eps(
    X: Any,
    min_samples: int = 5,
    *,
    metric: Any = "euclidean",
    metric_params: Mapping[str, Any] | None = None,
    sample_size: int | None = 10_000,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> Selection:
    """Choose DBSCAN's `eps` from a wide range over which its clustering barely changes.

    Over such a range, the pairs of core rows that share a cluster grow by at most a fifth, and at
    least two clusters that hold 1% of the rows are still apart. Ranges are ranked by their width,
    times how much their clusters tell about the rows, and the choice is the geometric middle of the
    best. If that is under 10% wide, a warning says that the data has no clear dense clusters.

    Parameters
    ----------
    X : anything that `DBSCAN` takes
    min_samples, metric, metric_params, n_jobs
        As in `DBSCAN`. Noisy data needs a higher `min_samples`.
    sample_size : int or None, default=10_000
        The most rows on which the table's silhouettes are measured. They do not sway the choice.
    random_state : int, RandomState, Generator or None, default=None
        For that sample.

    Returns
    -------
    Selection
        With the `best` eps, the fitted DBSCAN as `model`, its `labels`, and `plot()`. The `table`
        lists up to five ranges. Noise is left out of the silhouette, and "coverage" is the share of
        the other rows.

    Examples
    --------
    >>> X, moon = gunjip.make_moons(500, noise=0.05, random_state=0)
    >>> gunjip.adjusted_rand_score(moon, gunjip.choose_eps(X).labels)
    1.0
    """
    rules.check("choose_eps", _RULES, locals())
    seed = runtime.seed_from(random_state)
    judge = Judge("choose_eps", X, metric, metric_params or {}, sample_size, seed)
    space, items = judge.space, judge.items
    if items.count < max(min_samples, 2):
        raise ValueError(
            f"Too few rows: n_samples={items.count} should be at least 2, and "
            f">= min_samples={min_samples}."
        )
    with items, runtime.context(n_jobs) as ctx:
        index = spanning_index(ctx, space, items)
        # Both 1 and 2 give single linkage, but under 2 a lone row does not count as a cluster.
        linkage, _, cores = _core.spanning_tree(ctx, index, max(min_samples, 2), 1.0)
        ranges = interruptible(_stable_ranges, 1000 * len(cores))(linkage, cores, min_samples)
        if not ranges or ranges[0][1] < _LEAST_WIDTH * ranges[0][0]:
            warn(
                f"No range of eps gives a stable clustering with min_samples={min_samples}, so X "
                "may have no dense clusters with gaps between them. Try a higher min_samples, "
                "HDBSCAN or KMeans.",
                UserWarning,
            )
        whole = float(linkage[-1, 2]) or 1.0
        entries = []
        for low, high in ranges or [(whole, whole)]:
            eps = max(low, float(np.sqrt(low) * np.sqrt(high)))
            labels = index.dbscan(ctx, None, eps, min_samples)[0]
            silhouette = judge.score(mean_silhouette, labels)
            entries.append(
                {"eps": eps, "from": low, "to": high, **census(labels), "silhouette": silhouette}
            )
    best = entries[0]["eps"]
    model = DBSCAN(
        best, min_samples=min_samples, metric=metric, metric_params=metric_params, n_jobs=n_jobs
    ).fit(X)
    table = columns_of(sorted(entries, key=lambda entry: entry["eps"]))
    return Selection(
        table, best, model, model.labels_, "stability", {"k_distances": cores * (min_samples > 1)}
    )
