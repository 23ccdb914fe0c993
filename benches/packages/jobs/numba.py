"""Numba: heat spreads over a grid, with one parallel loop for each sweep."""

import numba
import numpy as np
from numpy.typing import NDArray

from . import Result, Step, random_array


def diffuse(grid: NDArray[np.float32], sweeps: int) -> Result:
    old, new = grid.copy(), grid.copy()
    for _ in range(sweeps):
        for y in numba.prange(1, grid.shape[0] - 1):
            for x in range(1, grid.shape[1] - 1):
                new[y, x] = (old[y - 1, x] + old[y + 1, x] + old[y, x - 1] + old[y, x + 1]) / 4
        old, new = new, old
    return old


def diffusion(side: int, sweeps: int) -> Step:
    grid, compiled = random_array(side, side), numba.njit(parallel=True, nogil=True, cache=True)(diffuse)
    return lambda: compiled(grid, sweeps)


def small() -> Step:
    return diffusion(side=64, sweeps=50)


def large() -> Step:
    return diffusion(side=1200, sweeps=20)
