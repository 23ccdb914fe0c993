"""Runs one package's jobs for `cargo xtask bench packages`, on the OpenMP runtime that is preloaded.

Usage: worker.py PACKAGE. Each line of input is a request in JSON, which gets one line of JSON in reply.
"""

import importlib
import json
import resource
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
from jobs import Result, Step

# A request that takes longer has hung, and the alarm ends the process.
PATIENCE_SECONDS = 120
SUMMARY_LENGTH = 256


def cpu_seconds() -> float:
    """The time that this process and the commands that it has run have spent on a CPU."""
    commands = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + commands.ru_utime + commands.ru_stime


def summarize(result: Result) -> list[float]:
    """The sums of consecutive parts of a result, which every element counts in."""
    return [float(part.sum(dtype=np.float64)) for part in np.array_split(np.ravel(result), SUMMARY_LENGTH)]


def repeat(step: Step, deadline: float) -> tuple[int, Result]:
    """Takes steps until the deadline, and at least one. Gives their number and the last one's result."""
    steps, result = 1, step()
    while time.perf_counter() < deadline:
        steps, result = steps + 1, step()
    return steps, result


@cache
def application_threads(count: int) -> ThreadPoolExecutor:
    """Threads that last from one request to the next, as a server's do, and so keep their teams."""
    return ThreadPoolExecutor(count)


def repeat_side_by_side(step: Step, deadline: float, callers: int) -> list[tuple[int, Result]]:
    # Without the barrier, a thread that is done early could take another one's turn.
    all_here = threading.Barrier(callers)

    def call(_: int) -> tuple[int, Result]:
        all_here.wait()
        return repeat(step, deadline)

    return list(application_threads(callers).map(call, range(callers)))


def measure(step: Step, seconds: float, callers: int) -> dict[str, object]:
    cpu_start, start = cpu_seconds(), time.perf_counter()
    deadline = start + seconds
    runs = [repeat(step, deadline)] if callers == 1 else repeat_side_by_side(step, deadline, callers)
    return {
        "seconds": time.perf_counter() - start,
        "cpu_seconds": cpu_seconds() - cpu_start,
        "steps": sum(steps for steps, _ in runs),
        "results": [summarize(result) for _, result in runs],
    }


def settle() -> None:
    """Waits until the runtime's idle threads have stopped spinning, which would slow the next process down."""
    interval, deadline = 0.01, time.perf_counter() + 1
    while time.perf_counter() < deadline:
        before = time.process_time()
        time.sleep(interval)
        if time.process_time() - before < interval / 10:
            return


def main() -> None:
    package = importlib.import_module(f"jobs.{sys.argv[1]}")

    @cache
    def step_for(size: str) -> Step:
        step: Step = getattr(package, size)()
        return step

    for request in map(json.loads, sys.stdin):
        signal.alarm(PATIENCE_SECONDS)
        reply = None
        if request == "settle":
            settle()
        else:
            run = request["run"]
            reply = measure(step_for(run["size"]), run["seconds"], run["callers"])
        signal.alarm(0)
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
