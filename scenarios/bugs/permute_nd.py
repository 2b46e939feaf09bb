"""Above rank 4, permute could only copy whole rows, and did that on one core."""

import re
from typing import Any

from scenarios.anchors import INPUT, after_call, at_finding, op_named, start_of
from scenarios.lazy import mover, torch, ttnn
from scenarios.model import TT_METAL, Scenario, Stop, Variant
from scenarios.observations import Observation, Run, agrees_with_torch, raises
from scenarios.swaps import swap, together, tt_fatal

CB_ROWS, CB_TURNED = 0, 2
ASSERTION = "attributes.dims.back() == tensor_args.input_tensor.get_logical_shape().rank() - 1"


def script(device: Any) -> Any:
    torch.manual_seed(0)
    values = torch.rand(2, 3, 3, 40, 48).bfloat16()
    tensor = ttnn.from_torch(values, device=device)
    rows_moved = ttnn.permute(tensor, (2, 1, 0, 3, 4))
    width_moved = ttnn.permute(tensor, (0, 4, 2, 1, 3))
    got = [ttnn.to_torch(result) for result in (rows_moved, width_moved)]
    return got, [values.permute(2, 1, 0, 3, 4), values.permute(0, 4, 2, 1, 3)]


ON_ONE_CORE = together(
    swap("engine.ops.mover.split", lambda today, device, units: today(device, units, device.chip.cores_by_column[:1])),
    swap("engine.ops.mover.split_pages", lambda today, tensor: mover.split(tensor.home, tensor.spec.page_count)),
)


def rows_only(today: Any, tensor: Any, dims: Any, *rest: Any) -> Any:
    if len(dims) <= 4:
        return today(tensor, dims, *rest)
    tt_fatal(
        dims[-1] == len(dims) - 1,
        ASSERTION,
        "",
        f"Above rank 4 only whole rows can move, and {list(dims)} puts dimension {dims[-1]} last.",
    )
    with ON_ONE_CORE():
        return today(tensor, dims, *rest)


def cores_used(run: Run, which: int) -> int:
    return len(op_named(run.recording, "permute", which).launches[0].events.cores)


def refused_and_slow(run: Run) -> Observation:
    refusal, cores = raises(re.escape(ASSERTION))(run), cores_used(run, 0)
    return Observation(
        f"rows are copied on {cores} core; moving the width {refusal.text}", refusal.as_told and cores == 1
    )


def spread_over_the_grid(run: Run) -> Observation:
    values, (rows, blocks) = agrees_with_torch(run), (cores_used(run, which) for which in (0, 1))
    spread = min(rows, blocks) > 1
    return Observation(f"{values.text}; rows use {rows} cores, and 32×32 blocks {blocks}", values.as_told and spread)


SCENARIO = Scenario(
    id="permute-nd",
    title="Rank-5 permute cannot move the width",
    symptom="A rank-5 permute that moves the last dimension is refused. One that keeps it runs on a single core.",
    cause="The only kernel above rank 4 copied whole rows, and a row is the last dimension.",
    fix="Gather 32×32 blocks of the old and the new width, transpose each and scatter its rows, on all cores.",
    link=f"{TT_METAL}/issues/15165",
    position=4,
    least_grid=(1, 2),
    variants={
        "bug": Variant(
            script, swap("engine.ops.permuting.permuted", rows_only), refused_and_slow, ("invalid-program",)
        ),
        "fix": Variant(script, observe=spread_over_the_grid),
    },
    tour=(
        Stop(
            "While the width stays last, rows move whole. One core copies all 720, and the others are idle.",
            "cores",
            after_call("permute", "cb_push_back", cb=CB_ROWS),
        ),
        Stop(
            "Each page is one row of 48 values. Moving the width would send each of them to a different page.",
            "tiles",
            start_of("permute", 1, cell=(0, 1)),
        ),
        Stop(
            "No kernel could split a row, so the host refuses.",
            "findings",
            at_finding("invalid-program", tensor=INPUT, cell=(0, 1)),
        ),
        Stop(
            "The fix gives each core 32×32 blocks: 32 steps along the axis that becomes last, by 32 of the width.",
            "cores",
            after_call("permute", "cb_push_back", on=CB_ROWS, which=1, cb=CB_ROWS, cell=(0, 1)),
            "fix",
        ),
        Stop(
            "Tilized, transposed and untilized, that value is in row 1. Each row is now part of an output row.",
            "tiles",
            after_call("permute", "cb_push_back", on=CB_TURNED, which=1, cb=CB_TURNED, cell=(1, 0)),
            "fix",
        ),
    ),
)
