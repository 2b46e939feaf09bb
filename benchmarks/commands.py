"""Runs whole commands for the benchmarks, and says what they used. It needs Linux."""

import ctypes
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

TILESCOPE = (sys.executable, "-m", "workbench")
JOBS_SCRIPT = str(Path(__file__).parent / "workloads" / "jobs.py")
_PR_SET_CHILD_SUBREAPER = 36


class Usage(NamedTuple):
    cpu: float
    wall: float
    gib: float  # The peak of the largest process.


def adopt_orphans():
    """`shrink` kills its worker with that one's supervisor, so nothing else would count the worker's time."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def usage_of_children(began):
    """It waits for all of them."""
    usages = []
    with suppress(ChildProcessError):
        while True:
            usages.append(os.wait3(0)[2])
    cpu = sum(usage.ru_utime + usage.ru_stime for usage in usages)
    return Usage(cpu, time.perf_counter() - began, max(usage.ru_maxrss for usage in usages) / 2**20)


def usage_of(*command, status=0, **environment):
    """Of a command and its children. It must end with that status."""
    with tempfile.TemporaryFile("w+") as output:
        began = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=output, env=os.environ | environment)
        ended = os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        usage = usage_of_children(began)
        if ended.si_status != status:
            output.seek(0)
            sys.exit(f"{' '.join(map(str, command))} ended with status {ended.si_status}:\n{output.read()}")
    return usage


def usage_under_pytest(job, scale, host, folder, status=0):
    words = ("-m", "pytest", JOBS_SCRIPT, "-o", f"cache_dir={folder}", "--tilescope", "--tilescope-ttnn", host)
    return usage_of(sys.executable, *words, status=status, JOB=f"{job} {scale}")
