"""pykdtree: the nearest neighbours of points in space."""

import numpy as np
from pykdtree.kdtree import KDTree

from . import Step, random_array


def search(points: int, queries: int) -> Step:
    tree, wanted = KDTree(random_array(points, 3)), random_array(queries, 3)
    return lambda: np.asarray(tree.query(wanted, k=4)[0])


def small() -> Step:
    return search(points=5000, queries=300)


def large() -> Step:
    return search(points=200_000, queries=50_000)
