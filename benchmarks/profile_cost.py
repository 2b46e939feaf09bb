"""The CPU seconds of `tilescope profile` beside those of `tilescope run`, on the installed ttnn.

Run: python benchmarks/profile_cost.py [WEIGHTS], where WEIGHTS is as for benchmarks/models.py.
"""

import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
OP = HERE / "workloads" / "sized_op.py"
JOBS = {
    "add, 2,048 tiles": (OP, "--", "add", "1"),
    "add, 20,480 tiles": (OP, "--", "add", "10"),
    "matmul, 512×512×512": (OP, "--", "matmul", "1"),
    "matmul, 512×5,120×512": (OP, "--", "matmul", "10"),
}


def seconds(verb, words):
    command = [sys.executable, "-m", "workbench", verb, "--ttnn", "installed", *words]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert not status, command
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    print("| Job | `run` (s) | `profile` (s) | Ratio |\n|---|--:|--:|--:|")
    models = {"ResNet-18": (HERE / "models.py", "--", "resnet", *sys.argv[1:])} if sys.argv[1:] else {}
    for name, words in (JOBS | models).items():
        # The first round may have kernels to compile.
        rounds = [[seconds(verb, words) for verb in ("run", "profile")] for _ in range(2)]
        run, profile = map(min, zip(*rounds, strict=True))
        print(f"| {name} | {run:.1f} | {profile:.1f} | {profile / run:.2f} |", flush=True)
