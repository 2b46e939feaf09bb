"""How quickly the TUI answers, in a real pseudo-terminal: python benchmarks/tui.py [add|model|attention|mesh]

A time runs from writing a key to the last byte of the frame that answers it. The exit status is 1 past a budget.
`attention` and `mesh` need the installed ttnn.
"""

import argparse
import fcntl
import os
import pty
import random
import re
import select
import signal
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path

from commands import TILESCOPE, usage_of_children

HEADER = """
import torch, ttnn
device = ttnn.open_device(device_id=0)
torch.manual_seed(0)
def put(*shape):
    return ttnn.from_torch(torch.randn(shape).bfloat16(), layout=ttnn.TILE_LAYOUT, device=device)
"""
MODEL = """
def attention(x, weights):
    queries, keys, values = (ttnn.matmul(x, weight) for weight in weights[:3])
    scores = ttnn.matmul(queries, ttnn.transpose(keys, -2, -1))
    return ttnn.matmul(ttnn.softmax(scores * 0.1, -1), values)
def block(x, weights):
    x = ttnn.layer_norm(x + attention(x, weights))
    hidden = ttnn.gelu(ttnn.matmul(x, weights[3]))
    return ttnn.layer_norm(x + ttnn.matmul(hidden, weights[4]))
x = put(1, 64, 128)
for layer in range(100):
    x = block(x, [put(128, 128) for _ in range(5)])
"""
ATTENTION = """
q, k, v = (put(1, 8, 512, 64) for _ in range(3))
ttnn.transformer.scaled_dot_product_attention(q, k, v, is_causal=True)
"""
MESH = """
ttnn.close_device(device)
ttnn.set_fabric_config(ttnn.FabricConfig.FABRIC_1D)
mesh = ttnn.open_mesh_device(ttnn.MeshShape(1, 8))
dealt = ttnn.ShardTensorToMesh(mesh, dim=3)
x = ttnn.from_torch(torch.randn(1, 1, 512, 1024).bfloat16(), layout=ttnn.TILE_LAYOUT, mesh_mapper=dealt)
ttnn.all_gather(ttnn.to_device(x, mesh), dim=3)
"""
RIGHT, LEFT, DOWN, PAGE_UP, PAGE_DOWN = "\x1b[C", "\x1b[D", "\x1b[B", "\x1b[5~", "\x1b[6~"
POSITION = r"op +\d+/(\d+) \S+ +step +\d+/(\d+)"
QUIET_SECONDS = 0.08  # of silence, after which a frame is whole
ESCAPES = re.compile(r"\x1b\[[0-9;?<>=]*[ -/]*[@-~]")


class Terminal:
    counts_cpu = False

    def __init__(self, arguments, size):
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", size[1], size[0], 0, 0))
        environment = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES")}
        environment |= {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
        self.began = time.perf_counter()
        self._process = subprocess.Popen(
            [*TILESCOPE, *arguments], stdin=slave, stdout=slave, stderr=slave, env=environment
        )
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.kill(self._process.pid, signal.SIGKILL)
        self.usage = usage_of_children(self.began)
        os.close(self._master)

    def _read(self, seconds):
        return os.read(self._master, 1 << 20) if select.select([self._master], [], [], seconds)[0] else b""

    def until(self, pattern):
        seen = b""
        while not (found := re.search(pattern, ESCAPES.sub("", seen.decode(errors="replace")))):
            if not (block := self._read(300)):
                raise TimeoutError(f"the screen never said {pattern}")
            seen += block
        return found

    def send(self, keys):
        os.write(self._master, keys.encode())

    def answer(self, keys, quiet_seconds=QUIET_SECONDS):
        """In seconds. With `counts_cpu`, it is the CPU time up to the first bytes of the frame.

        `until_frame` is then the wall time up to those.
        """
        began, used = time.perf_counter(), self.cpu_seconds()
        self.send(keys)
        if not self._read(10):
            raise TimeoutError(f"{keys!r} changed nothing")
        last, used = time.perf_counter(), self.cpu_seconds() - used
        self.until_frame = last - began
        while self._read(quiet_seconds):
            last = time.perf_counter()
        return used if self.counts_cpu else last - began

    def cpu_seconds(self):
        """Of the TUI's threads, and of its children that have ended."""
        if not self.counts_cpu:
            return 0
        process = Path(f"/proc/{self._process.pid}")
        own = sum(int(task.read_text().split()[0]) for task in process.glob("task/*/schedstat")) / 1e9
        children_user, children_system = (process / "stat").read_text().rpartition(")")[2].split()[13:15]
        return own + (int(children_user) + int(children_system)) / os.sysconf("SC_CLK_TCK")

    def go_to(self, place):
        self.answer("g")
        self.answer(place)
        return self.answer("\r")

    def timed(self, series):
        for name, keys in series.items():
            yield f"{name} (p95)", p95([self.answer(key) for key in keys]), 0.05

    def drain(self, seconds=0.5):
        while self._read(seconds):
            pass


def first_frame(arguments, size):
    with Terminal(arguments, size) as terminal:
        terminal.until("quit")
        return time.perf_counter() - terminal.began


def p95(times):
    return statistics.quantiles(times, n=20)[-1]


def slowest_jump(terminal):
    """It leaves the cursor near the middle of the op, since the very middle may be a core's last step."""
    steps = int(terminal.until(r"step +0/(\d+)")[1])
    terminal.drain()
    jumps = [terminal.go_to(str(step)) for step in [*random.Random(0).sample(range(steps), 25), steps * 9 // 20]]
    return f"jump to any of {steps:,} steps (slowest)", max(jumps), 0.25


def measure_add(recording, size):
    """Each name with its seconds and its budget."""
    yield "first frame, picker (median)", statistics.median(first_frame([], size) for _ in range(5)), 0.7
    yield (
        "first frame, debug (median)",
        statistics.median(first_frame(["debug", recording], size) for _ in range(5)),
        0.7,
    )
    with Terminal(["debug", recording], size) as terminal:
        yield slowest_jump(terminal)
        yield "step (p95)", p95([terminal.answer(key) for key in [RIGHT] * 70 + [LEFT] * 30]), 0.05
        for key in "G3":
            terminal.answer(key)
        for zoom in ("numbers", "heat map", "tiles"):
            keys = [PAGE_DOWN] * 4 + [DOWN, RIGHT] * 20 + ["\x1b[1;2C"] * 2
            terminal.go_to("[1,1]")
            yield f"scroll, {zoom} (p95)", p95([terminal.answer(key) for key in keys]), 0.05
            if zoom != "tiles":
                terminal.answer("-")


def measure_model(recording, size):
    with Terminal(["debug", recording], size) as terminal:
        ops = int(terminal.until(r"op +\d+/(\d+)")[1])
        terminal.drain()
        jumps = [terminal.go_to(f"op {op}") for op in [*random.Random(0).sample(range(ops), 25), ops // 2]]
        yield f"jump to any of {ops + 1:,} ops (slowest)", max(jumps), 0.25
        yield from terminal.timed({"next and previous op": "]" * 60 + "[" * 20, "step": [RIGHT] * 70 + [LEFT] * 30})
        yield from terminal.timed({"producer and consumer": "^" * 20 + "$" * 20, "describe a tensor": "]d" * 20})
        terminal.answer("1")
        yield from terminal.timed({"move and fold in the ops": ["z", *"lh" * 10, *[DOWN] * 30, *"z" * 11]})
        yield from terminal.timed({"page through the ops": [PAGE_UP] * 15 + [PAGE_DOWN] * 15})


def measure_attention(recording, size):
    with Terminal(["debug", recording], size) as terminal:
        yield slowest_jump(terminal)
        yield from terminal.timed({"step": [RIGHT] * 70 + [LEFT] * 30})
        terminal.answer("K")
        yield from terminal.timed({"step, with the stack and locals": "n" * 70 + "p" * 30})
        yield from terminal.timed({"step by line": ")" * 30 + "(" * 30 + "NNNNNPPPPP" * 2, "other core": ">" * 30})


def measure_mesh(recording, size):
    with Terminal(["debug", recording], size) as terminal:
        yield slowest_jump(terminal)
        yield from terminal.timed({"step": [RIGHT] * 70 + [LEFT] * 30, "other chip": "M" * 24 + "O" * 16})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", nargs="?", choices=("add", "model", "attention", "mesh"), default="add")
    parser.add_argument("--size", default="200x50", help="of the terminal")
    parser.add_argument("--side", type=int, default=4096, help="of the add's tensors")
    parser.add_argument("--cpu", action="store_true", help="on a busy Linux machine, count the TUI's CPU time for keys")
    args = parser.parse_args()
    Terminal.counts_cpu = args.cpu
    text, host, measure = {
        "add": (f"ttnn.add(put({args.side}, {args.side}), put({args.side}, {args.side}))", "builtin", measure_add),
        "model": (MODEL, "builtin", measure_model),
        "attention": (ATTENTION, "installed", measure_attention),
        "mesh": (MESH, "installed", measure_mesh),
    }[args.run]
    with tempfile.TemporaryDirectory() as folder:
        script, recording = Path(folder, f"{args.run}.py"), str(Path(folder, "run.tsrec"))
        script.write_text(HEADER + text)
        subprocess.run([*TILESCOPE, "run", str(script), "--ttnn", host, "--save", recording], check=True)
        print(f"{args.run} on a {args.size} terminal")
        missed = False
        for name, seconds, budget in measure(recording, tuple(map(int, args.size.split("x")))):
            missed |= seconds > budget
            print(f"{name:<44}{seconds * 1000:7.0f} ms   budget {budget * 1000:.0f}{'  MISSED' * (seconds > budget)}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
