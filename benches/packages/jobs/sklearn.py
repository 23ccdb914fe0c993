"""scikit-learn: boosted trees predict a few rows; k-means clusters many."""

import numpy as np
from sklearn.cluster import KMeans
from sklearn.ensemble import HistGradientBoostingRegressor

from . import Step, random_array, regression_problem


def small() -> Step:
    features, target = regression_problem(400, 8)
    model = HistGradientBoostingRegressor(max_iter=30, max_leaf_nodes=6, random_state=0).fit(features, target)
    return lambda: model.predict(features[:100])


def large() -> Step:
    points = random_array(60_000, 16).astype(np.float64)
    return lambda: KMeans(32, init=points[:32], n_init=1, max_iter=6, tol=0).fit(points).cluster_centers_
