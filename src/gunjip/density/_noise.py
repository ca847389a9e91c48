"""Draws from each kernel."""

import numpy as np
from numpy.typing import NDArray

from gunjip._base.waiting import interruptible


def _radii(
    generator: "np.random.Generator", kernel: str, count: int, cols: int
) -> NDArray[np.float64]:
    """Their density is the kernel times the radius to the power cols - 1."""
    if kernel == "exponential":
        return generator.gamma(cols, size=count)
    if kernel == "epanechnikov":
        return np.sqrt(generator.beta(cols / 2, 2, count))
    radii = generator.beta(cols, 1 if kernel == "tophat" else 2, count)
    if kernel == "cosine":
        # The linear kernel, times pi / 2, lies above it.
        rejected = generator.random(count) > np.sinc((1 - radii) / 2)
        if rejected.any():
            radii[rejected] = _radii(generator, kernel, int(rejected.sum()), cols)
    return radii


def of_kernel(
    generator: "np.random.Generator", kernel: str, count: int, cols: int
) -> NDArray[np.float64]:
    draw = interruptible(generator.standard_normal, 300 * count * cols)
    noise: NDArray[np.float64] = draw((count, cols))
    if kernel != "gaussian":
        noise *= (_radii(generator, kernel, count, cols) / np.linalg.norm(noise, axis=1))[:, None]
    return noise
