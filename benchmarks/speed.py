"""CPU time of examples/time_ops.py under `tilescope run`, against stored times of ttnn on the vendor's simulator.

The built-in ttnn is judged by its first calls. The stored times were taken on a machine where tt-lang's simulator took
142 ms for its add, so this runs that add here and scales them by the ratio. That needs the `benchmark` extra.

The installed ttnn is judged by its warm calls, since a first call may compile kernels. The stored times are not scaled,
since tt-lang's simulator does not run on Python 3.10.

Run: python benchmarks/speed.py [--ttnn installed|builtin]. The exit status is 1 if a goal is missed.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

from workbench import hosts

HERE = Path(__file__).parent
TIME_OPS = HERE.parent / "examples" / "time_ops.py"
YARDSTICK_MS = 142
TTNN_MS = {"add": 66, "exp": 128, "softmax": 315, "layer_norm": 413, "sum": 223, "matmul": 929}
TTNN_MS |= {"transpose": 33, "untilize": 42, "permute": 225, "pad": 103, "shard": 13}


def printed_by(*command):
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()[-1])


def printed_on(host, script):
    return printed_by(sys.executable, "-m", "workbench", "run", script, "--ttnn", host)


def least_times(tables, name):
    """The op's first call and its warm one."""
    return tuple(min(table[name][column] for table in tables) for column in (0, 1))


def meets_goals(ratios, mean_goal, least_goal):
    mean, least = statistics.geometric_mean(ratios), min(ratios)
    print(f"\nGeometric mean: {mean:.1f} times; least: {least:.1f} times (goals: {mean_goal} and {least_goal}).")
    return mean >= mean_goal and least >= least_goal


def time_installed(runs):
    tables = [printed_on(hosts.INSTALLED, TIME_OPS) for _ in range(runs)]
    print("| op | vendor's simulator, stored (ms) | tilescope, warm (ms) | times faster |\n|---|--:|--:|--:|")
    ratios = []
    for name, theirs in TTNN_MS.items():
        _, warm = least_times(tables, name)
        ratios.append(theirs / warm)
        print(f"| {name} | {theirs} | {warm:.0f} | {ratios[-1]:.1f} |")
    return meets_goals(ratios, mean_goal=4, least_goal=1.5)


def time_builtin(runs):
    simulator = shutil.which("tt-lang-sim", path=Path(sys.executable).parent) or shutil.which("tt-lang-sim")
    if simulator is None:
        sys.exit("tt-lang-sim is missing. Install it with: pip install -e '.[benchmark]' (it needs Python 3.11)")
    yardsticks, tables, kernels = zip(
        *(
            (
                printed_by(simulator, HERE / "workloads" / "tt_lang_add.py"),
                printed_on(hosts.BUILTIN, TIME_OPS),
                printed_on(hosts.BUILTIN, HERE / "workloads" / "user_kernel.py"),
            )
            for _ in range(runs)
        ),
        strict=True,
    )
    yardstick, kernel = min(yardsticks), min(kernels)
    print(f"tt-lang-sim: {yardstick:.0f} ms, so ttnn's times are scaled by {yardstick / YARDSTICK_MS:.2f}\n")
    print("| op | vendor's simulator, scaled (ms) | tilescope, first call (ms) | warm (ms) | times faster |")
    print("|---|--:|--:|--:|--:|")
    ratios = []
    for name, theirs in TTNN_MS.items():
        first, warm = least_times(tables, name)
        scaled = theirs * yardstick / YARDSTICK_MS
        ratios.append(scaled / first)
        print(f"| {name} | {scaled:.0f} | {first:.1f} | {warm:.1f} | {ratios[-1]:.1f} |")
    ops_are_fast = meets_goals(ratios, mean_goal=5, least_goal=2)
    print(f"A user's own kernels: {kernel:.0f} ms, {yardstick / kernel:.1f} times faster than tt-lang-sim (goal: 2).")
    return ops_are_fast and yardstick >= 2 * kernel


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ttnn", choices=hosts.HOSTS, help="default: as for `tilescope run`")
    parser.add_argument("--runs", type=int, default=7, help="fresh processes; the least time counts")
    arguments = parser.parse_args()
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    try:
        host = hosts.choose(arguments.ttnn)
    except hosts.UsageError as error:
        parser.error(str(error))
    time_host = time_installed if host == hosts.INSTALLED else time_builtin
    return 0 if time_host(arguments.runs) else 1


if __name__ == "__main__":
    sys.exit(main())
