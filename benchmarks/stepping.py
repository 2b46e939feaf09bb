"""Opens any SOURCE in the TUI, visits every op that has steps, and gives the CPU time of the keys and the peak memory.

    python benchmarks/stepping.py benchmarks/models.py --ttnn installed -- block
    python benchmarks/stepping.py block.tsrec

The arguments are those of `tilescope debug`. A key's time runs until its frame begins. It needs Linux.
"""

import sys
import time
from collections import defaultdict

from tui import POSITION, Terminal, p95


def steps_of_op(terminal):
    """Switching the theme draws the whole screen again, where other keys send only the lines that change."""
    terminal.send("D")
    steps = int(terminal.until(POSITION)[2])
    terminal.drain(seconds=0.1)
    return steps


def visit_every_op(terminal, last_op):
    times = defaultdict(list)
    terminal.go_to("op 0")
    for op in range(last_op + 1):
        if (steps := steps_of_op(terminal)) > 10:
            times["into the middle of an op"].append(terminal.go_to(str(steps // 2)))
            times["a step"] += [terminal.answer(key) for key in "nnp"]
            times["to the end of an op"].append(terminal.answer("G"))
            times["why"].append(terminal.answer("w"))
            terminal.drain(seconds=0.3)
        if op < last_op:
            times["the next op"].append(terminal.answer("]"))
    return times


if __name__ == "__main__":
    Terminal.counts_cpu = True
    with Terminal(["debug", *sys.argv[1:]], (200, 50)) as terminal:
        last_op = int(terminal.until(POSITION)[1])
        print(f"first frame: {terminal.cpu_seconds():.1f} CPU s, {time.perf_counter() - terminal.began:.1f} s in all")
        terminal.drain()
        for name, times in visit_every_op(terminal, last_op).items():
            usual, slowest = 1000 * min(p95(times), max(times)), 1000 * max(times)
            print(f"{name}: {usual:.0f} ms at the 95th percentile, {slowest:.0f} at most")
    print(f"largest process: {terminal.usage.gib:.1f} GiB")
