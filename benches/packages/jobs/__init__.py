"""One module for each package, with the functions `small` and `large`.

Each prepares an input of that size and gives a step: one piece of the package's ordinary work. A step gives the same
result each time, and several threads may take steps at once.
"""

import os
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Result: TypeAlias = NDArray[Any]
Step: TypeAlias = Callable[[], Result]

# For packages that must be told, because they would not take more threads than there are cores.
THREADS = int(os.environ["OMP_NUM_THREADS"])


def random_array(*shape: int) -> NDArray[np.float32]:
    """Numbers from 0 to 1 that depend only on the shape."""
    return np.random.default_rng(shape).random(shape, dtype=np.float32)


def regression_problem(rows: int, columns: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Features, and a target that trees can learn from them."""
    features = random_array(rows, columns)
    return features, np.sin(6 * features[:, 0]) + features[:, 1] * features[:, 2] + features[:, 3]
