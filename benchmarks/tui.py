"""How quickly the TUI answers, in a real pseudo-terminal: python benchmarks/tui.py [--size 200x50] [--side 4096]

A time runs from writing a key to the last byte of the frame that answers it. The exit status is 1 past a budget.
"""

import argparse
import fcntl
import os
import pty
import random
import re
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path

SCRIPT = """
import torch, ttnn
device = ttnn.open_device(device_id=0)
torch.manual_seed(0)
a, b = (ttnn.from_torch(torch.randn({0}, {0}).bfloat16(), layout=ttnn.TILE_LAYOUT, device=device) for _ in range(2))
ttnn.add(a, b)
"""
TILESCOPE = [sys.executable, "-m", "workbench"]
RIGHT, LEFT, DOWN, PAGE_DOWN = "\x1b[C", "\x1b[D", "\x1b[B", "\x1b[6~"
QUIET_SECONDS = 0.08  # of silence, after which a frame is whole
ESCAPES = re.compile(r"\x1b\[[0-9;?<>=]*[ -/]*[@-~]")


class Terminal:
    def __init__(self, arguments, size):
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", size[1], size[0], 0, 0))
        environment = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES")}
        environment |= {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
        self.began = time.perf_counter()
        self._process = subprocess.Popen(
            TILESCOPE + arguments, stdin=slave, stdout=slave, stderr=slave, env=environment
        )
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        os.close(self._master)

    def _read(self, seconds):
        return os.read(self._master, 1 << 20) if select.select([self._master], [], [], seconds)[0] else b""

    def until(self, pattern):
        seen = b""
        while not (found := re.search(pattern, ESCAPES.sub("", seen.decode(errors="replace")))):
            if not (block := self._read(60)):
                raise TimeoutError(f"the screen never said {pattern}")
            seen += block
        return found

    def answer(self, keys):
        """In seconds."""
        began = time.perf_counter()
        os.write(self._master, keys.encode())
        if not self._read(10):
            raise TimeoutError(f"{keys!r} changed nothing")
        last = time.perf_counter()
        while self._read(QUIET_SECONDS):
            last = time.perf_counter()
        return last - began

    def drain(self):
        while self._read(0.5):
            pass


def first_frame(arguments, size):
    with Terminal(arguments, size) as terminal:
        terminal.until("quit")
        return time.perf_counter() - terminal.began


def p95(times):
    return statistics.quantiles(times, n=20)[-1]


def measure(recording, size):
    """Each name with its seconds and its budget."""
    yield "first frame, picker (median)", statistics.median(first_frame([], size) for _ in range(5)), 0.7
    yield (
        "first frame, debug (median)",
        statistics.median(first_frame(["debug", recording], size) for _ in range(5)),
        0.7,
    )
    with Terminal(["debug", recording], size) as terminal:
        steps = int(terminal.until(r"step +0/(\d+)")[1])
        terminal.drain()
        jumps = []
        for step in [*random.Random(0).sample(range(steps), 25), steps // 2]:
            terminal.answer("g")
            terminal.answer(str(step))
            jumps.append(terminal.answer("\r"))
        yield f"jump to any of {steps:,} steps (slowest)", max(jumps), 0.25
        yield "step (p95)", p95([terminal.answer(key) for key in [RIGHT] * 70 + [LEFT] * 30]), 0.05
        for key in "G3":
            terminal.answer(key)
        for zoom in ("numbers", "heat map", "tiles"):
            keys = [PAGE_DOWN] * 4 + [DOWN, RIGHT] * 20 + ["\x1b[1;2C"] * 2
            terminal.answer("g")
            terminal.answer("[1,1]")
            terminal.answer("\r")
            yield f"scroll, {zoom} (p95)", p95([terminal.answer(key) for key in keys]), 0.05
            if zoom != "tiles":
                terminal.answer("-")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", default="200x50", help="of the terminal")
    parser.add_argument("--side", type=int, default=4096, help="of the tensors")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        script, recording = Path(folder, "add.py"), str(Path(folder, "add.tsrec"))
        script.write_text(SCRIPT.format(args.side))
        subprocess.run([*TILESCOPE, "run", str(script), "--save", recording], check=True)
        print(f"A {args.side}×{args.side} add on a {args.size} terminal")
        missed = False
        for name, seconds, budget in measure(recording, tuple(map(int, args.size.split("x")))):
            missed |= seconds > budget
            print(f"{name:<44}{seconds * 1000:7.0f} ms   budget {budget * 1000:.0f}{'  MISSED' * (seconds > budget)}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
