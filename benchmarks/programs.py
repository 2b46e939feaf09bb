"""Whole programs on the installed ttnn, with no kernel cached and with all, and a run after an edit to one kernel.

Run: python benchmarks/programs.py [--runs N] [SCRIPT [-- ARGUMENTS]]. A SCRIPT is timed beside the usual ones.

It has a cache of its own, which starts with the machine and with what one small softmax leaves in it.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from engine.cache import cache_folder

ROOT = Path(__file__).resolve().parents[1]
PROGRAMS = [[ROOT / "examples/llama_layer.py"], [ROOT / "benchmarks/models.py", "--", "block"]]


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(words, cache):
    """Its CPU time, with the compiler's, and its wall time."""
    command = [sys.executable, "-m", "workbench", "run", "--ttnn", "installed", *words]
    cpu, wall = cpu_seconds(), time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, env=os.environ | {"TILESCOPE_CACHE": str(cache)})
    return cpu_seconds() - cpu, time.perf_counter() - wall


def row(name, words, cache, prepare, runs):
    firsts, agains = [], []
    for _ in range(runs):
        prepare()
        firsts.append(timed(words, cache))
        agains += [timed(words, cache) for _ in range(2)]
    cells = (f"{min(column):.1f}" for times in (firsts, agains) for column in zip(*times, strict=True))
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=3, help="the least time counts")
    parser.add_argument("script", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        cache, example = Path(folder, "cache"), Path(folder, "add_cpp")
        shutil.copytree(cache_folder("native"), cache / "native")
        timed([ROOT / "benchmarks/workloads/small_softmax.py"], cache)
        print("| program | compiling: CPU (s) | wall (s) | cached: CPU (s) | wall (s) |\n|---|--:|--:|--:|--:|")
        for words in filter(None, (*PROGRAMS, arguments.script)):
            row(Path(words[0]).name, words, cache, lambda: shutil.rmtree(cache / "kernels"), arguments.runs)
        kernel = shutil.copytree(ROOT / "examples/add_cpp", example) / "compute.cpp"
        timed([example / "add.py"], cache)

        def edit():
            kernel.write_text(f"{kernel.read_text()}// An edit.\n")

        row("add.py, after an edit to its compute kernel", [example / "add.py"], cache, edit, 3 * arguments.runs)


if __name__ == "__main__":
    main()
