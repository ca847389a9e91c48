"""Density estimation."""

from gunjip.density._histogram import HistogramDensity
from gunjip.density._kernel import KernelDensity

__all__ = ["HistogramDensity", "KernelDensity"]
