"""Fills the cache from other processes, since numba compiles on one core at a time."""

import gc
import importlib
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from typing import Any

_ROOT = Path(__file__).parents[2]
_SECONDS_BETWEEN_REPORTS = 0.2


def build_apart(jobs: Sequence[partial[Any]], report: Callable[[int], object]) -> None:
    """Each job is a module's function with texts as arguments. `report` is told often how many are done.

    A job that fails is passed over: its error is raised when what it builds is wanted.
    """
    environment = os.environ | {"PYTHONPATH": str(_ROOT)}
    run = partial(subprocess.run, env=environment, capture_output=True, cwd=os.sep, check=False)
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        commands = ([sys.executable, "-m", __name__, job.func.__module__, job.func.__name__, *job.args] for job in jobs)
        running = [pool.submit(run, command) for command in commands]
        while unfinished := wait(running, _SECONDS_BETWEEN_REPORTS).not_done:
            report(len(jobs) - len(unfinished))
    finally:
        pool.shutdown(cancel_futures=True)


if __name__ == "__main__":
    gc.disable()
    getattr(importlib.import_module(sys.argv[1]), sys.argv[2])(*sys.argv[3:])
    # All is saved, and Python would take long to free what the compiler made.
    os._exit(0)
