"""Choosing the number of clusters, a radius or a model."""

from gunjip.selection._compare import compare
from gunjip.selection._count import choose_k
from gunjip.selection._radius import choose_eps

__all__ = ["choose_eps", "choose_k", "compare"]
