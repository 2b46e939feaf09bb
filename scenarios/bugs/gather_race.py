"""A collective with no barrier writes its output on a chip that may still be reading what lay there before."""

from functools import partial
from typing import Any

from scenarios.anchors import at_finding, end_of, start_of
from scenarios.lazy import torch, ttnn
from scenarios.meshes import dealt_out, read_back
from scenarios.model import TT_METAL, Scenario, Stop, Variant
from scenarios.observations import Observation, Run, agrees_with_torch

GATHER = "experimental.all_gather_async"


def script(mesh: Any, has_barrier: bool) -> Any:
    grid = mesh.compute_with_storage_grid_size()
    cores = ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(grid.x - 1, grid.y - 1))])
    barrier, *semaphores = (ttnn.create_global_semaphore(mesh, cores, 0) for _ in range(3))
    options = {"num_links": 1, "topology": ttnn.Topology.Linear, "barrier_semaphore": barrier if has_barrier else None}
    values = torch.tensor([3.0, 7.0]).repeat_interleave(32).expand(1, 1, 32, 64).bfloat16()
    tensor = dealt_out(values, mesh, dim=3)
    negated = ttnn.neg(tensor)
    ttnn.deallocate(tensor)
    gathered = ttnn.experimental.all_gather_async(negated, 3, semaphores, **options)
    return read_back(gathered, mesh), -values.repeat(2, 1, 1, 1)


def right_by_luck(run: Run) -> Observation:
    text, is_right = agrees_with_torch(run)
    ops = {op.name: op for op in run.recording.ops}
    gathered, freed = ops[GATHER].outputs[0].buffer, ops["neg"].inputs[0].buffer
    assert gathered is not None and freed is not None
    is_lucky = gathered.address == freed.address and ops[GATHER].arguments.endswith("barrier_semaphore=None")
    return Observation(text + ", by luck: the output lies over the input of neg" * is_lucky, is_right and is_lucky)


SCENARIO = Scenario(
    id="gather-race",
    title="A fast chip overwrites a slow one's input",
    symptom="An all_gather_async is right on most runs. Now and then, one chip's shard of it is wrong.",
    cause="With no barrier, a chip that is ahead writes the output while the other still reads a freed tensor there.",
    fix="Give the collective a barrier_semaphore.",
    link=f"{TT_METAL}/issues/48469",
    reconstruction=True,
    hosts=("installed",),
    mesh=(1, 2),
    variants={
        "bug": Variant(partial(script, has_barrier=False), observe=right_by_luck, findings=("race",)),
        "fix": Variant(partial(script, has_barrier=True)),
    },
    tour=(
        Stop("Chip 0 has the threes, and chip 1 the sevens. Each negates its own.", "tiles", start_of("neg")),
        Stop("The input is freed, and the gathered tensor gets its address on both chips.", "memory", start_of(GATHER)),
        Stop(
            "Chip 0 writes there on chip 1 at once. Nothing has told it that chip 1 is done with neg.",
            "findings",
            at_finding("race", tensor=("input", 0)),
        ),
        Stop(
            "With a barrier, each chip first hears that the other has begun. This value then crosses from chip 1.",
            "why",
            end_of(GATHER, cell=(0, 32)),
            "fix",
        ),
    ),
)
