"""XGBoost: training."""

import numpy as np
import xgboost

from . import THREADS, Result, Step, regression_problem


def training(rows: int, trees: int) -> Step:
    features, target = regression_problem(rows, 12)

    def step() -> Result:
        data = xgboost.DMatrix(features, target, nthread=THREADS)
        model = xgboost.train({"nthread": THREADS, "max_depth": 5, "max_bin": 64}, data, trees)
        return np.asarray(model.inplace_predict(features[:256]))

    return step


def small() -> Step:
    return training(rows=500, trees=5)


def large() -> Step:
    return training(rows=40_000, trees=5)
