"""Data for examples and tests."""

from gunjip.datasets._generated import make_blobs, make_moons
from gunjip.datasets._penguins import load_penguins

__all__ = ["load_penguins", "make_blobs", "make_moons"]
