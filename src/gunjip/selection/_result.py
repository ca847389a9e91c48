"""What a choice among models returns."""

from typing import Any

from gunjip.metrics._ranking import Ranking


class Selection(Ranking):
    """The result of `choose_k`, `choose_eps` or `compare`. It prints as a table.

    Attributes
    ----------
    table : dict of arrays
        An entry for each candidate, named in the first array. `pandas.DataFrame` and
        `polars.DataFrame` take it. A score that does not exist is NaN.
    best : int, float or str
        The chosen k, `eps` or model's name.
    model : estimator
        That model, fitted.
    labels : ndarray of shape (n_samples,)
        Its label for each row.
    criterion : str
        What the choice was made by.
    """

    def plot(self, ax: Any = None) -> Any:
        """Draw the evidence for the choice, on `ax` or in a new figure, and return the axes.

        The result of `compare` takes and returns an array of axes, one for each model.
        """
        from gunjip import plot

        if "eps" in self.table:
            return plot.k_distance(self, ax=ax)
        if "model" in self.table:
            return plot.comparison(self, axes=ax)
        by_criterion = {"silhouette": plot.silhouette_by_k, "elbow": plot.elbow}
        return by_criterion.get(self.criterion, plot.information_criteria)(self, ax=ax)
