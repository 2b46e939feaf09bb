"""CPU seconds of whole commands on conv2d, attention, sort and a scalar kernel, at an odd size and at ten times that.

Run: python benchmarks/jobs.py [--ttnn installed|builtin] [JOB …]. It needs Linux and pytest.
"""

import argparse
import os
import tempfile

from commands import JOBS_SCRIPT, TILESCOPE, usage_of, usage_under_pytest
from tui import RIGHT, Terminal

from workbench import hosts

# The built-in ttnn has no sort, and runs no C++.
JOBS = {
    hosts.BUILTIN: ("conv2d", "attention", "topk", "scalar"),
    hosts.INSTALLED: ("conv2d", "attention", "sort", "scalar_cpp"),
}
COLUMNS = (
    "run",
    "pytest",
    "compare",
    "run and save",
    "open and why",
    "TUI",
    "slowest key (ms)",
    "file (MiB)",
    "peak (GiB)",
)


def in_the_tui(*arguments):
    """The CPU seconds up to the debugger's first frame, and those of the slowest of some keys."""
    with Terminal(["debug", *arguments], (200, 50)) as terminal:
        steps = int(terminal.until(r"step +\d+/(\d+)")[1])
        opening = terminal.cpu_seconds()
        terminal.drain()
        answers = [terminal.answer(RIGHT), terminal.go_to(str(steps // 2))]
        return opening, max(*answers, *map(terminal.answer, "nnnGw?"))


def row(host, job, scale, file):
    source, arguments = (JOBS_SCRIPT, "--ttnn", host), ("--", job, str(scale))
    run = (*TILESCOPE, "run", *source)
    if host == hosts.INSTALLED:
        # This compiles the kernels.
        usage_of(*run, *arguments)
    usages = [
        usage_of(*run, *arguments),
        usage_under_pytest(job, scale, host, os.path.dirname(file)),
        usage_of(*TILESCOPE, "compare", *source, *arguments),
        usage_of(*run, "--save", file, *arguments),
        usage_of(*TILESCOPE, "why", file),
    ]
    opening, key = in_the_tui(*source, *arguments)
    seconds = [*(usage.cpu for usage in usages), opening]
    sizes = f"{os.path.getsize(file) / 2**20:.0f}", f"{max(usage.gib for usage in usages):.1f}"
    return f"{job} ×{scale}", *(f"{one:.1f}" for one in seconds), f"{1000 * key:.0f}", *sizes


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help="default: all that the host can run")
    parser.add_argument("--ttnn", choices=hosts.HOSTS, help="default: as for `tilescope run`")
    arguments = parser.parse_args()
    host, Terminal.counts_cpu = hosts.choose(arguments.ttnn), True
    print(f"| {host} | {' | '.join(COLUMNS)} |\n|---|{'--:|' * len(COLUMNS)}")
    with tempfile.TemporaryDirectory() as folder:
        for job in arguments.jobs or JOBS[host]:
            for scale in (1, 10):
                print(f"| {' | '.join(row(host, job, scale, f'{folder}/run.tsrec'))} |", flush=True)


if __name__ == "__main__":
    main()
