"""Calls every op of the installed ttnn with small tensors, and says which run and which agree with torch.

Then it calls some again, with arguments that pick their other kernels.

Run: python benchmarks/library_sweep RESULTS.jsonl
It goes on from where the results file ends. Delete an op's lines to call it again.
"""

import argparse
import os
import signal
import subprocess
import sys
from pathlib import Path

import kernel_files
import table
from report import report

CALLING = Path(__file__).with_name("calling.py")


def size_of(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def call_ops(options: argparse.Namespace, setup: str) -> bool:
    """One process calls ops until it ends or hangs. False if it had none to call."""
    chip = table.SETUPS[setup].chip
    command = (sys.executable, "-m", "workbench", "run", "--ttnn", "installed", "--chip", chip, CALLING)
    first = last = size_of(options.results)
    with subprocess.Popen((*command, "--", options.results, options.only, setup), start_new_session=True) as process:
        try:
            while True:
                try:
                    process.wait(options.patience)
                    break
                except subprocess.TimeoutExpired:
                    if last == (last := size_of(options.results)):
                        break
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    return size_of(options.results) > first


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--only", default=".", help="a pattern for the names of the ops to call")
    parser.add_argument("--patience", type=float, default=240, help="seconds after which an op counts as hung")
    parser.add_argument("--report", action="store_true", help="call nothing, and report the results so far")
    options = parser.parse_args()
    for setup in () if options.report else table.SETUPS:
        while call_ops(options, setup):
            pass
    if not (results := table.read(options.results)):
        sys.exit(f"{options.results} holds no results.")
    variants = list(table.read_variants(options.results).values())
    print(report(list(results.values()), variants), kernel_files.report([*results.values(), *variants]), sep="\n\n")


if __name__ == "__main__":
    main()
