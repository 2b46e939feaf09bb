"""Saving, opening, `profile`, a mesh and `shrink`, through each interface, at an odd size and at ten times that.

Run: python benchmarks/interfaces.py [JOB …]. It needs Linux, pytest and the installed ttnn.

A row for the TUI is a whole session: from its start, through the keys, to their answer.
"""

import argparse
import os
import tempfile
from functools import partial

from commands import JOBS_SCRIPT, TILESCOPE, adopt_orphans, usage_of, usage_under_pytest
from tui import POSITION, Terminal

from workbench.hosts import INSTALLED

SCALES = (1, 10)
SAVED = "run.tsrec"


def in_the_tui(*arguments, keys="", answer=None):
    with Terminal(["debug", *arguments], (200, 50)) as terminal:
        terminal.until(POSITION)
        if keys:
            terminal.drain(seconds=0.1)
            terminal.send(keys)
            terminal.until(answer)
    return terminal.usage


def ways_to_use(job, scale):
    """The name of each, and what measures it. They are to be called in order, in a folder of their own."""
    script = (JOBS_SCRIPT, "--ttnn", INSTALLED, "--", job, str(scale))
    status = int(job == "faulty_power")
    command, pytest = partial(usage_of, *TILESCOPE), partial(usage_under_pytest, job, scale, INSTALLED, os.getcwd())
    yield "`run`", partial(command, "run", *script, status=status)
    if status:
        yield "pytest, which saves the failure", partial(pytest, status=status)
        yield "`shrink`", partial(command, "shrink", "-o", "small.py", *script)
        yield "`debug`, and `Z` to shrink", partial(in_the_tui, *script, keys="Z\r", answer=r"after \d+ trials")
        return
    yield "pytest", pytest
    yield "`run --save`", partial(command, "run", "--save", SAVED, *script)
    yield "`debug`", partial(in_the_tui, *script)
    yield "`profile`", partial(command, "profile", *script)
    yield "`why`, saved", partial(command, "why", SAVED)
    yield "`profile`, saved", partial(command, "profile", SAVED)
    yield "`debug`, saved", partial(in_the_tui, SAVED)
    yield "`debug`, saved, and `L` for the time", partial(in_the_tui, SAVED, keys="L", answer="an estimate")


def measure(job, scale):
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        ways = dict(ways_to_use(job, scale))
        # These compile the kernels and the time model.
        for name in ("`run`", "`profile`", "`shrink`") if scale == 1 else ("`run`",):
            ways.get(name, lambda: None)()
        return {name: use() for name, use in ways.items()}


def main():
    titles = {"mlp": "an MLP", "mesh_mlp": "the MLP on 8 chips", "faulty_power": "a wrong `pow`"}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"default: {', '.join(titles)}")
    jobs = parser.parse_args().jobs or titles
    adopt_orphans()
    print("| Job | Through | ×1: CPU s | wall s | GiB | ×10: CPU s | wall s | GiB |\n|---|---|" + "--:|" * 6)
    for job in jobs:
        by_scale = [measure(job, scale) for scale in SCALES]
        for number, name in enumerate(by_scale[0]):
            figures = " | ".join(f"{figure:.1f}" for usages in by_scale for figure in usages[name])
            print(f"| {'' if number else titles.get(job, job)} | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
