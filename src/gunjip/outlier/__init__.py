"""Outlier and novelty detection."""

from gunjip.outlier._lof import LocalOutlierFactor

__all__ = ["LocalOutlierFactor"]
