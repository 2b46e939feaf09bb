"""First-call CPU time under `tilescope run`, against real ttnn on the vendor's simulator.

The ttnn times were taken on a machine where tt-lang's simulator took 142 ms for its add. This runs that add here, and
scales them by the ratio. Needs the `benchmark` extra. Run: python benchmarks/speed.py
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
YARDSTICK_MS = 142
TTNN_MS = {"add": 66, "exp": 128, "softmax": 315, "layer_norm": 413, "sum": 223, "matmul": 929}
TTNN_MS |= {"transpose": 33, "untilize": 42, "permute": 225, "pad": 103, "shard": 13}


def printed_by(*command):
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=7, help="fresh processes; the least time counts")
    runs = range(parser.parse_args().runs)
    simulator = shutil.which("tt-lang-sim", path=Path(sys.executable).parent) or shutil.which("tt-lang-sim")
    if simulator is None:
        sys.exit("tt-lang-sim is missing. Install it with: pip install -e '.[benchmark]' (it needs Python 3.11)")
    run = (sys.executable, "-m", "workbench", "run")
    yardsticks, tables, kernels = zip(
        *(
            (
                printed_by(simulator, HERE / "workloads" / "tt_lang_add.py"),
                printed_by(*run, HERE.parent / "examples" / "time_ops.py"),
                printed_by(*run, HERE / "workloads" / "user_kernel.py"),
            )
            for _ in runs
        ),
        strict=True,
    )
    yardstick, kernel = min(yardsticks), min(kernels)
    print(f"tt-lang-sim: {yardstick:.0f} ms, so ttnn's times are scaled by {yardstick / YARDSTICK_MS:.2f}\n")
    print("| op | ttnn, scaled (ms) | tilescope, first call (ms) | warm (ms) | times faster |\n|---|--:|--:|--:|--:|")
    ratios = []
    for name, theirs in TTNN_MS.items():
        first, warm = (min(table[name][column] for table in tables) for column in (0, 1))
        scaled = theirs * yardstick / YARDSTICK_MS
        ratios.append(scaled / first)
        print(f"| {name} | {scaled:.0f} | {first:.1f} | {warm:.1f} | {ratios[-1]:.1f} |")
    mean = statistics.geometric_mean(ratios)
    print(f"\nGeometric mean: {mean:.1f} times; least: {min(ratios):.1f} times (goals: 5 and 2).")
    print(f"A user's own kernels: {kernel:.0f} ms, {yardstick / kernel:.1f} times faster than tt-lang-sim (goal: 2).")
    return int(mean < 5 or min(ratios) < 2 or yardstick < 2 * kernel)


if __name__ == "__main__":
    sys.exit(main())
