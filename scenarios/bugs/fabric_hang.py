"""A worker that has no tile never signals, and its twin on the other chip waits for it."""

from functools import partial
from typing import Any

from scenarios.anchors import after_call, at_finding, end_of, start_of
from scenarios.exchange import exchange
from scenarios.lazy import torch
from scenarios.meshes import dealt_out, read_back
from scenarios.model import TT_METAL, Scenario, Stop, Variant
from scenarios.observations import raises


def script(mesh: Any, always_signals: bool) -> Any:
    values = torch.tensor([3.0, 7.0]).reshape(2, 1, 1).expand(2, 32, 32).bfloat16()
    exchanged = exchange(mesh, dealt_out(values, mesh, dim=0), always_signals)
    return read_back(exchanged, mesh), values.flip(0)


SCENARIO = Scenario(
    id="fabric-hang",
    title="An idle worker hangs two chips",
    symptom="An exchange of tiles between two chips hangs when the tensor is small, and works when it is large.",
    cause="A worker signals only behind its tiles, so one that has none never signals. Its twin waits all the same.",
    fix="Signal whatever the count of tiles.",
    link=f"{TT_METAL}/issues/55091",
    reconstruction=True,
    hosts=("installed",),
    mesh=(1, 2),
    variants={
        "bug": Variant(partial(script, always_signals=False), observe=raises("deadlock"), findings=("deadlock",)),
        "fix": Variant(partial(script, always_signals=True)),
    },
    tour=(
        Stop("Each chip has one tile for its two workers. Chip 0's holds threes.", "tiles", start_of("generic_op")),
        Stop(
            "The first worker sends the tile to the other chip, and signals behind it.",
            "kernels",
            after_call("generic_op", "fabric_unicast_noc_unicast_atomic_inc", cb=0),
        ),
        Stop(
            "The second worker has no tile, and does not signal. It waits for its twin, which did the same.",
            "findings",
            at_finding("deadlock", tensor=("input", 0)),
        ),
        Stop(
            "When every worker signals, both chips end, and chip 0 has chip 1's sevens.",
            "why",
            end_of("generic_op"),
            "fix",
        ),
    ),
)
