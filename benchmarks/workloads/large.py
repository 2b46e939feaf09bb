"""One large job, chosen by name. Prints what it has to say about itself."""

import sys
import time

import torch
import ttnn

from engine.explain.moments import core_state
from engine.explain.why import why_output
from engine.recording.replay import Replay
from engine.runtime.session import current

device = ttnn.open_device(device_id=0)


def add():
    values = torch.randn(8192, 8192, dtype=torch.bfloat16)
    a, b = (ttnn.from_torch(values, layout=ttnn.TILE_LAYOUT, device=device) for _ in range(2))
    start = time.perf_counter()
    result = ttnn.to_torch(ttnn.add(a, b))
    added = time.perf_counter()
    recording = current().recording
    op, replay = recording.ops[2], Replay(recording)
    core_state(replay, op.launches[0], ttnn.CoreCoord(3, 4), op.last_step // 2)
    hops = why_output(replay, op, op.outputs[0], (5000, 7000))
    explained = time.perf_counter()
    assert hops[-1].value == values[5000, 7000] and torch.equal(result[::64], 2 * values[::64])
    print(
        f"the add and read-back take {added - start:.1f} s; a first seek and why-chain in its {op.steps:,} steps, "
        f"{explained - added:.2f} s"
    )


def pad():
    values, grid = torch.randn(1, 1, 337920, 4, dtype=torch.bfloat16), ttnn.CoreGrid(y=8, x=8)
    narrow, wide = (
        ttnn.create_sharded_memory_config((337920, width), grid, ttnn.ShardStrategy.HEIGHT) for width in (4, 16)
    )
    x = ttnn.from_torch(values, device=device, memory_config=narrow)
    start = time.perf_counter()
    result = ttnn.to_torch(ttnn.pad(x, [(0, 0), (0, 0), (0, 0), (0, 12)], 0, memory_config=wide))
    print(f"the pad and read-back take {time.perf_counter() - start:.2f} s")
    assert torch.equal(result, torch.nn.functional.pad(values, (0, 12)))


def loop(ops=5000, side=64):
    x = ttnn.from_torch(torch.randn(side, side), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device)
    times = [time.perf_counter()]
    for _ in range(5):
        for _ in range(ops // 10):
            x = ttnn.tanh(x + x)
        times.append(time.perf_counter())
    print(
        "ms an op, by fifths: "
        + ", ".join(f"{(b - a) * 5000 / ops:.2f}" for a, b in zip(times, times[1:], strict=False))
    )


def overflow():
    loop(ops=1000, side=1024)
    print(f"; {sum(op.dropped for op in current().recording.ops)} oldest ops lost their detail")


globals()[sys.argv[1]]()
