"""Prepares data before any use of OpenMP, and then has two of joblib's workers call a library's region."""

import ctypes
import importlib
import sys
import time


def call_kernel(library: str) -> None:
    ctypes.CDLL(library).kernel(300_000)


def prepare() -> None:
    while time.thread_time() < 1:
        sum(range(100_000))


if __name__ == "__main__":
    prepare()
    ctypes.CDLL(sys.argv[1]).kernel(20_000)
    joblib = importlib.import_module("joblib")
    joblib.Parallel(n_jobs=2)(joblib.delayed(call_kernel)(sys.argv[1]) for _ in range(4))
