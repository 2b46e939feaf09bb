"""Wall time of a small softmax script on the installed ttnn, with a cache of its own that starts empty.

Run: python benchmarks/start.py. The exit status is 1 if a goal is missed.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SCRIPT = Path(__file__).parent / "workloads" / "small_softmax.py"
RUNS = 5


def seconds(cache, compiles_kernels=False):
    if compiles_kernels:
        shutil.rmtree(Path(cache, "kernels"))
    command, start = [sys.executable, "-m", "workbench", "run", SCRIPT, "--ttnn", "installed"], time.perf_counter()
    subprocess.run(command, check=True, env=os.environ | {"TILESCOPE_CACHE": cache})
    return time.perf_counter() - start


def main():
    with tempfile.TemporaryDirectory() as cache:
        rows = [
            ("nothing", seconds(cache), 60),
            ("the machine, and no kernel", min(seconds(cache, compiles_kernels=True) for _ in range(RUNS)), 4.5),
            ("all", min(seconds(cache) for _ in range(RUNS)), 2.2),
        ]
    print("| in the cache | whole command (s) | goal (s) |\n|---|--:|--:|")
    for held, taken, goal in rows:
        print(f"| {held} | {taken:.2f} | {goal} |")
    return int(any(taken > goal for _, taken, goal in rows))


if __name__ == "__main__":
    sys.exit(main())
