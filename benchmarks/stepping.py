"""Opens any SOURCE in the TUI, visits every op that has steps, and gives the time of the keys and the peak memory.

    python benchmarks/stepping.py benchmarks/models.py --ttnn installed -- block
    python benchmarks/stepping.py block.tsrec

The arguments are those of `tilescope debug`. A key's time runs until its frame begins, and its CPU time includes
that of a thread that works meanwhile. It needs Linux.
"""

import sys
import time
from collections import defaultdict

from tui import POSITION, Terminal, p95

HURRIED_SECONDS = 0.03  # Between keys, as when one is held down.


def steps_of_op(terminal):
    """Switching the theme draws the whole screen again, where other keys send only the lines that change."""
    terminal.send("D")
    steps = int(terminal.until(POSITION)[2])
    terminal.drain(seconds=0.1)
    return steps


def visit_every_op(terminal, last_op):
    times = defaultdict(list)

    def note(name, cpu):
        times[name].append((cpu, terminal.until_frame))

    def while_a_thread_works(name, key):
        note(name, terminal.answer(key, HURRIED_SECONDS))
        for step in "pn" * 3:
            note(f"a step just after {name}", terminal.answer(step, HURRIED_SECONDS))
        terminal.drain(seconds=0.3)

    terminal.go_to("op 0")
    for op in range(last_op + 1):
        if (steps := steps_of_op(terminal)) > 10:
            note("into the middle of an op", terminal.go_to(str(steps // 2)))
            for key in "nnp":
                note("a step", terminal.answer(key))
            while_a_thread_works("the time", "L")
            terminal.answer("L")
            terminal.go_to(f"{op}:0")
            note("to the end of an op", terminal.answer("G"))
            while_a_thread_works("why", "w")
        if op < last_op:
            note("the next op", terminal.answer("]"))
    return times


if __name__ == "__main__":
    Terminal.counts_cpu = True
    with Terminal(["debug", *sys.argv[1:]], (200, 50)) as terminal:
        last_op = int(terminal.until(POSITION)[1])
        print(f"first frame: {terminal.cpu_seconds():.1f} CPU s, {time.perf_counter() - terminal.began:.1f} s in all")
        terminal.drain()
        print("| key | CPU ms: 95th percentile | most | wall ms: 95th percentile | most |\n|---|--:|--:|--:|--:|")
        for name, times in visit_every_op(terminal, last_op).items():
            figures = (one for own in zip(*times, strict=True) for one in (min(p95(own), max(own)), max(own)))
            print(f"| {name} | {' | '.join(f'{1000 * figure:.0f}' for figure in figures)} |")
    print(f"largest process: {terminal.usage.gib:.1f} GiB")
