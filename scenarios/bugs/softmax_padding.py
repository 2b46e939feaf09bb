"""Softmax took the padded width for the real one."""

import math
from typing import Any

from scenarios.anchors import after_call, at_finding, end_of, start_of
from scenarios.lazy import softmax, tile_padding, torch, ttnn
from scenarios.model import TT_METAL, Scenario, Stop, Variant
from scenarios.observations import Observation, Run, near_torch, row_sums
from scenarios.swaps import running_op, swap, together

CB_EXPS, CB_MASKED = 24, 27


def script(device: Any) -> Any:
    torch.manual_seed(0)
    logits = torch.empty(8, 2, 2).uniform_(-10, 10).bfloat16()
    tensor = ttnn.from_torch(logits)
    tensor = ttnn.to_layout(tensor, ttnn.TILE_LAYOUT)
    tensor = ttnn.to_device(tensor, device)
    result = ttnn.softmax(tensor, dim=-1, numeric_stable=False)
    return ttnn.to_torch(result), logits.softmax(dim=-1)


def without_the_mask(today: Any, tiles: Any, *rest: Any, **options: Any) -> Any:
    if not running_op().inputs[0].spec.tiled:
        # The old op padded row-major input itself, and knew to use -inf.
        tile_padding.fill_padding(tiles, -math.inf)
    return today(tiles, *rest, **options | {"masked": False})


def falling_back(today: Any, tiles: Any, dim: int, spec: Any, method: Any, given: Any) -> Any:
    """Upstream's second softmax was moreh_softmax. Here it is the one made of reductions."""
    if tiles.spec.has_padding:
        return softmax.composite(tiles, dim, spec, method, given)
    return today(tiles, dim, spec, method, given)


def rows_fall_short(run: Run) -> Observation:
    sums = row_sums(run)
    short = int((sums < 0.98).sum())
    return Observation(f"{short} of {sums.numel()} rows do not sum to 1; the least sum is {sums.min():.2g}", short > 0)


OLD_KERNEL = swap("engine.ops.softmax.fused", without_the_mask)
SCENARIO = Scenario(
    id="softmax-padding",
    title="Softmax counts tile padding",
    symptom="Rows of a [8,2,2] softmax do not sum to 1.",
    cause="The kernel summed all 32 columns of the tile, and each of the 30 padding zeros added exp(0) = 1.",
    fix="The writer builds a mask, and compute turns the padding to -inf before the exponential.",
    link=f"{TT_METAL}/issues/4599",
    position=1,
    variants={
        "bug": Variant(script, OLD_KERNEL, rows_fall_short, ("padding-leak",)),
        "workaround": Variant(
            script,
            together(OLD_KERNEL, swap("engine.ops.softmax.interleaved", falling_back)),
            near_torch(0.02),
            note="Padded tiles go to a second softmax, which knows the logical shape.",
        ),
        "fix": Variant(script, observe=near_torch(0.02)),
    },
    tour=(
        Stop(
            "Each 2×2 matrix sits in the corner of a 32×32 tile. to_layout filled the rest with zeros.",
            "tiles",
            start_of("softmax", cell=(0, 2)),
        ),
        Stop(
            "The kernel takes exp of the whole tile, so the 30 padding columns now hold exp(0) = 1.",
            "tiles",
            after_call("softmax", "cb_push_back", on=CB_EXPS, cb=CB_EXPS, cell=(0, 2)),
        ),
        Stop(
            "Here the padding gets in: the reduction adds all 32 columns, so this row's sum is 30 too large.",
            "tiles",
            at_finding("padding-leak", cb=None, dst=True),
        ),
        Stop(
            "Each output is divided by that sum, so it is too small. The chain leads back to the padding.",
            "why",
            end_of("softmax", cell=(0, 1)),
        ),
        Stop(
            "The fix masks the row's last tile first, and its padding becomes -inf.",
            "tiles",
            after_call("softmax", "cb_push_back", on=CB_MASKED, cb=CB_MASKED, cell=(0, 2)),
            "fix",
        ),
        Stop(
            "exp(-inf) is 0, so the padding adds nothing to the sum.",
            "tiles",
            after_call("softmax", "cb_push_back", on=CB_EXPS, cb=CB_EXPS, cell=(0, 2)),
            "fix",
        ),
    ),
)
