import numpy as np
from numpy.typing import NDArray

from .base import Context, Matrix, _Doubles
from .kmeans import KMeansOptions

def search_fit(
    ctx: Context,
    x: Matrix,
    weights: _Doubles | None,
    kmeans: KMeansOptions,
    *,
    n_steps: int = 0,
    temperature: float = 0,
    population: int = 0,
    generations: int = 0,
    mutation: float = 0,
) -> tuple[_Doubles, NDArray[np.int32], float, int, int]: ...
