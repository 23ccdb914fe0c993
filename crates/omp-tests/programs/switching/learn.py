"""Trains with scikit-learn and LightGBM, and prints what it finds as JSON. With `first`, it imports ferromp."""

import importlib
import json
import multiprocessing
import os
import sys
from typing import Any

os.environ["OMP_PROC_BIND"] = "true"
if "first" in sys.argv:
    importlib.import_module("ferromp")


def train() -> dict[str, Any]:
    cluster, datasets = (importlib.import_module(f"sklearn.{name}") for name in ["cluster", "datasets"])
    lightgbm, threadpoolctl = importlib.import_module("lightgbm"), importlib.import_module("threadpoolctl")
    helpers = importlib.import_module("sklearn.utils._openmp_helpers")
    points, labels = datasets.make_blobs(2000, random_state=1)
    inertia = cluster.KMeans(3, random_state=1).fit(points).inertia_
    score = lightgbm.LGBMClassifier(n_estimators=3, n_jobs=2, verbose=-1).fit(points, labels).score(points, labels)
    with threadpoolctl.ThreadpoolController().select(prefix="libgomp").limit(limits=1):
        limited = helpers._openmp_effective_n_threads()
    with open("/proc/self/maps") as maps:
        files = {line[line.index("/") : -1] for line in maps if "/libgomp" in line or "/libomp" in line}
    return {"results": [round(inertia), score, limited], "runtimes": sorted(files)}


if __name__ == "__main__":
    joblib = importlib.import_module("joblib")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        runs = [pool.apply(train), *joblib.Parallel(n_jobs=2)([joblib.delayed(train)()]), train()]
    threads = os.listdir("/proc/self/task")
    processors = set().union(*(os.sched_getaffinity(int(thread)) for thread in threads))
    status = sys.modules["ferromp"].status() if "ferromp" in sys.modules else ""
    print(json.dumps({"runs": runs, "processors": len(processors), "status": status}))
