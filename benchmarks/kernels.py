"""CPU time of a user's Python add kernels with semaphores and with --schedule, against the same without either.

Run: python benchmarks/kernels.py [--runs N]. The exit status is 1 if one of them costs more than twice as much.
"""

import argparse
import subprocess
import sys
from pathlib import Path

WORKLOAD = Path(__file__).parent / "workloads" / "semaphores.py"
PROTOCOLS, ROWS, GOAL = ("none", "neighbours", "leader", "pipeline", "ring"), (1024, 10240), 2


def milliseconds(protocol, rows, options):
    command = (sys.executable, "-m", "workbench", "run", WORKLOAD, "--ttnn", "builtin", *options)
    return float(subprocess.run([*command, "--", protocol, str(rows)], check=True, capture_output=True).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=3, help="fresh processes; the least time counts")
    runs = range(max(parser.parse_args().runs, 1))
    columns = [(rows, options) for rows in ROWS for options in ((), ("--schedule", "1"))]
    titles = (f"{rows}×1024{', `--schedule`' if options else ''}" for rows, options in columns)
    print(f"| semaphores | {' | '.join(titles)} |\n|---|{'--:|' * len(columns)}")
    plain, worst = {}, 1
    for protocol in PROTOCOLS:
        cells = []
        for rows, options in columns:
            least = min(milliseconds(protocol, rows, options) for _ in runs)
            ratio = least / plain.setdefault(rows, least)
            worst = max(worst, ratio)
            cells.append(f"{least:.0f} ms, {ratio:.1f}×")
        print(f"| {protocol} | {' | '.join(cells)} |", flush=True)
    return int(worst > GOAL)


if __name__ == "__main__":
    sys.exit(main())
