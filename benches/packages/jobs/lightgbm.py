"""LightGBM: training."""

import lightgbm
import numpy as np

from . import THREADS, Result, Step, regression_problem


def training(rows: int, trees: int) -> Step:
    features, target = regression_problem(rows, 16)
    # Left to itself, it picks the layout by timing both.
    settings = {"num_threads": THREADS, "force_col_wise": True, "verbose": -1}
    settings["bin_construct_sample_cnt"] = 2000

    def step() -> Result:
        model = lightgbm.train(settings, lightgbm.Dataset(features, target), trees)
        return np.asarray(model.predict(features[:256], num_threads=THREADS))

    return step


def small() -> Step:
    return training(rows=500, trees=5)


def large() -> Step:
    return training(rows=60_000, trees=4)
