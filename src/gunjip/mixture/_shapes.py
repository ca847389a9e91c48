"""The four forms of covariance, and the checks on parameters that users give in them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]


def has_matrices(kind: str) -> bool:
    return kind in ("full", "tied")


def one_shape(kind: str, cols: int) -> tuple[int, ...]:
    return (cols, cols) if has_matrices(kind) else (cols,) if kind == "diag" else ()


def all_shape(kind: str, k: int, cols: int) -> tuple[int, ...]:
    return one_shape(kind, cols) if kind == "tied" else (k, *one_shape(kind, cols))


def as_matrix(covariances: Any, kind: str, component: int, cols: int) -> Doubles:
    own = np.asarray(covariances if kind == "tied" else covariances[component], np.float64)
    return own if has_matrices(kind) else np.eye(cols) * own


def upper_factors(factors: Doubles) -> Doubles:
    """Upper triangular U with U U' = F F', for any F."""
    triangles = np.linalg.qr(np.swapaxes(factors[..., ::-1, :], -1, -2), mode="r")
    upper = np.swapaxes(triangles, -1, -2)[..., ::-1, ::-1]
    return np.ascontiguousarray(
        upper * np.sign(np.diagonal(upper, axis1=-2, axis2=-1))[..., None, :]
    )


def finite_array(values: Any, name: str, shape: tuple[int, ...]) -> Doubles:
    try:
        array = np.array(values, np.float64, order="C")
    except (TypeError, ValueError):
        raise TypeError(f"{name} must hold numbers, not {values!r:.100}.") from None
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}.")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    return array


def positive_array(values: Any, name: str, kind: str, shape: tuple[int, ...]) -> Doubles:
    """Covariances or precisions."""
    array = finite_array(values, name, shape)
    diagonal = np.diagonal(array, axis1=-2, axis2=-1) if has_matrices(kind) else array
    sound = bool((diagonal > 0).all())
    if sound and has_matrices(kind):
        scaled = array / np.sqrt(diagonal[..., None]) / np.sqrt(diagonal[..., None, :])
        symmetric = np.allclose(scaled, np.swapaxes(scaled, -1, -2), rtol=0, atol=1e-5)
        sound = symmetric and np.linalg.eigvalsh(scaled).min() > 0
    if not sound:
        quality = "symmetric and positive definite" if has_matrices(kind) else "positive"
        raise ValueError(f"{name} must be {quality}.")
    return array
