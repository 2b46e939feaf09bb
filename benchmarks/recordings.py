"""CPU time to save and open a recording and to answer `why` in it, from small runs to large ones.

Run: python benchmarks/recordings.py [JOB …]
"""

# ruff: noqa: E402 (the process is tuned before torch is imported, as in the commands)

import sys
import tempfile
import time
from pathlib import Path

from workbench.tuning import tune_process

tune_process()

import torch

from engine import ttnn
from engine.explain.why import why_output
from engine.recording import archive
from engine.recording.replay import Replay
from engine.runtime.session import Session


def chain(x, rounds):
    for _ in range(rounds):
        x = ttnn.tanh(x + x)


def blocks(x, rounds):
    weights = x / 16
    for _ in range(rounds):
        x = ttnn.layer_norm(x + ttnn.gelu(ttnn.softmax(x) @ weights))


# Each job has the side of its square input, and what is done with that.
JOBS = {
    "softmax, 64×64": (64, ttnn.softmax),
    "softmax, 1024×1024": (1024, ttnn.softmax),
    "matmul, 1024×1024": (1024, lambda x: x @ x),
    "add, 4096×4096": (4096, lambda x: x + x),
    "2,000 ops, 64×64": (64, lambda x: chain(x, 1000)),
    "500 ops of a model, 256×256": (256, lambda x: blocks(x, 100)),
}


def timed(function, *arguments, **options):
    start = time.process_time()
    result = function(*arguments, **options)
    return time.process_time() - start, result


def run(side, job):
    with Session().active() as session:
        values = torch.randn(side, side, generator=torch.Generator().manual_seed(0))
        job(ttnn.from_torch(values, dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=ttnn.open_device()))
    return session.recording


def why(recording):
    op = recording.ops[-1]
    return why_output(Replay(recording), op, op.outputs[0], (40, 50))


def measure(side, job, path):
    running, recording = timed(run, side, job)
    why_live, saving = timed(why, recording)[0], timed(archive.save, recording, path)[0]
    opening, opened = timed(archive.load, path, lazily=True)
    seconds = (running, why_live, saving, opening, timed(why, opened)[0], timed(archive.load, path)[0])
    return " | ".join(f"{figure:.2f}" for figure in seconds) + f" | {path.stat().st_size / 2**20:.1f}"


if __name__ == "__main__":
    print("| job | run | why, live | save | open | why, saved | check whole | MiB |\n|---|" + "--:|" * 7)
    with tempfile.TemporaryDirectory() as folder:
        measure(64, lambda x: blocks(x, 1), Path(folder, "warm.tsrec"))
        for name, (side, job) in JOBS.items():
            if any(word in name for word in sys.argv[1:] or [""]):
                print(f"| {name} | {measure(side, job, Path(folder, 'run.tsrec'))} |", flush=True)
