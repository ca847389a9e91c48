"""Colour segmentation."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gunjip._base import rules, runtime
from gunjip._base.inputs import Data
from gunjip.cluster._centroids import nearest_centers
from gunjip.cluster._kmeans import KMeans
from gunjip.metrics._labels import distinct_rows

_RULES = {
    "n_colors": rules.integer(1),
    "random_state": rules.RANDOM_STATE,
    "n_jobs": rules.N_JOBS,
}


class Segmentation(NamedTuple):
    """The result of `segment_colors`."""

    image: NDArray[Any]
    labels: NDArray[np.int32]
    palette: NDArray[Any]


def _pixels(image: Any) -> NDArray[Any]:
    # A Pillow image in these modes holds indices, or a fourth channel that is not alpha.
    if getattr(image, "mode", None) in ("P", "PA", "CMYK", "RGBX"):
        has_alpha = image.mode == "PA" or "transparency" in image.info
        image = image.convert("RGBA" if has_alpha else "RGB")
    pixels = np.asarray(image)
    if pixels.dtype.kind not in "biuf":
        raise TypeError(f"image must hold numbers, not {pixels.dtype}; read a file into an array.")
    if pixels.ndim not in (2, 3) or pixels.shape[2:] > (4,) or not pixels.size:
        raise ValueError(
            "image must have the shape (height, width) or (height, width, channels), with pixels "
            f"and up to 4 channels, not {pixels.shape}. Put the channels last."
        )
    if pixels.dtype.kind == "f" and not (finite := np.isfinite(pixels)).all():
        row, column, *_ = np.unravel_index(finite.argmin(), pixels.shape)
        raise ValueError(f"image contains NaN or infinity at row {row}, column {column}.")
    return np.ascontiguousarray(pixels)


def _palette(model: KMeans, colors: NDArray[Any], weights: NDArray[Any]) -> NDArray[Any]:
    """Distinct colours of the image's own dtype, from dark to light."""
    centers = colors.compress(weights > 0, axis=0)
    # Zeros of either sign have different bytes.
    if len(centers) > model.n_clusters and colors.dtype.kind == "f":
        centers = centers[distinct_rows(centers + 0.0)[1]]
    if len(centers) > model.n_clusters:
        centers = model.fit(colors, sample_weight=weights).cluster_centers_
        centers = centers if colors.dtype.kind == "f" else np.rint(centers)
    palette = np.unique(centers.astype(colors.dtype), axis=0)
    return palette[np.argsort(palette.sum(axis=1, dtype=np.float64), kind="stable")]


def segment_colors(
    image: Any, n_colors: int = 8, *, random_state: Any = None, n_jobs: int | None = None
) -> Segmentation:
    """Repaint an image in a few colours, chosen by k-means.

    It clusters the distinct colours, each weighted by its pixels, which is the same problem as
    clustering the pixels and far smaller.

    Parameters
    ----------
    image : array or Pillow image of shape (height, width) or (height, width, channels)
        Grey or RGB, of any numeric dtype. The last of 2 or 4 channels is alpha. It is kept as it
        is, and weighs each pixel, so hidden pixels take up no colours.
    n_colors : int, default=8
        An image that has no more is returned unchanged.
    random_state : int, RandomState, Generator or None, default=None
    n_jobs : int or None, default=None
        Threads for k-means.

    Returns
    -------
    image : ndarray
        Of the same shape and dtype.
    labels : ndarray of shape (height, width)
        Each pixel's nearest colour in the palette.
    palette : ndarray of up to `n_colors` colours
        From dark to light, without alpha. `palette[labels]` is the colours of the image.

    Examples
    --------
    >>> image, labels, palette = gunjip.segment_colors([[0, 10], [200, 250]], 2, random_state=0)
    >>> image.tolist(), labels.tolist(), palette.tolist()
    ([[5, 5], [225, 225]], [[0, 0], [1, 1]], [5, 225])
    """
    rules.check("segment_colors", _RULES, locals())
    whole = _pixels(image)
    pixels = whole.reshape(whole.shape[0] * whole.shape[1], -1)
    has_alpha = pixels.shape[1] in (2, 4)
    visible = pixels[:, : pixels.shape[1] - has_alpha]
    codes, firsts = distinct_rows(visible)
    colors = visible[firsts]
    opacities = np.maximum(pixels[:, -1], 0, dtype=np.float64) if has_alpha else None
    weights = np.bincount(codes, opacities if opacities is not None and opacities.any() else None)

    palette = _palette(KMeans(n_colors, random_state=random_state, n_jobs=n_jobs), colors, weights)
    # Rounding may have changed which is nearest.
    with runtime.context(n_jobs) as ctx:
        nearest = nearest_centers(ctx, palette.astype(np.float64), Data(colors))
    labels = nearest.take(codes)
    padded = np.pad(palette, ((0, 0), (0, int(has_alpha))))
    repainted = padded.take(labels, axis=0)
    if has_alpha:
        repainted[:, -1] = pixels[:, -1]
    return Segmentation(
        repainted.reshape(whole.shape),
        labels.reshape(whole.shape[:2]),
        palette if whole.ndim == 3 else palette[:, 0],
    )
