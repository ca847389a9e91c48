"""The package's own exception and warning classes."""

import sys
import warnings
from types import FrameType

from gunjip._base import sklearn_bridge


class NotFittedError(ValueError, AttributeError):
    """A method that needs a fitted model was called before `fit`.

    scikit-learn's class of this name catches it too.

    Examples
    --------
    >>> try:
    ...     gunjip.KMeans().predict([[0.0]])
    ... except gunjip.NotFittedError as error:
    ...     print(error)
    This KMeans is not fitted yet; call fit first.
    """


class ConvergenceWarning(UserWarning):
    """A fit ended with less than was asked of it.

    Filters on scikit-learn's class of this name apply to it too.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=gunjip.ConvergenceWarning):
    ...     gunjip.KMeans(2).fit([[1.0], [1.0]]).labels_.tolist()
    [0, 0]
    """


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the caller's line outside this package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith("gunjip."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, sklearn_bridge.twin(category), stacklevel=level)
