"""Padding that an op turns into infinity takes the shared exponent from the data beside it."""

from functools import partial
from typing import Any

from scenarios.anchors import after_call, at_finding, end_of, start_of
from scenarios.lazy import torch, ttnn
from scenarios.model import TT_METAL, Scenario, Stop, Variant
from scenarios.observations import Observation, Run, near_torch


def script(device: Any, dtype: str = "bfloat8_b", pad_value: float = 0) -> Any:
    torch.manual_seed(0)
    values = torch.randint(8, 16, (32, 20)) / 8
    tensor = ttnn.from_torch(values, getattr(ttnn, dtype), layout=ttnn.TILE_LAYOUT, device=device, pad_value=pad_value)
    result = ttnn.reciprocal(tensor)
    return ttnn.to_torch(result).float(), 1 / values


def last_columns_vanish(run: Run) -> Observation:
    lost = (run.got == 0).all(dim=0).nonzero().flatten().tolist()
    return Observation(
        f"columns {lost} are all 0, where torch's least is {run.wanted.min():.2f}", lost == [16, 17, 18, 19]
    )


SCENARIO = Scenario(
    id="bfp8-padding",
    title="Padding takes a shared exponent",
    symptom="The reciprocal of a bfloat8_b [32,20] tensor is 0 in its last four columns.",
    cause="16 values share one exponent. The padding's 1/0 is infinite, and sets the exponent of columns 16 to 31.",
    fix="Pad with a value that the op keeps small, such as 1.",
    link=TT_METAL,
    reconstruction=True,
    position=19,
    variants={
        "bug": Variant(script, observe=last_columns_vanish, findings=("shared-exponent",)),
        "workaround": Variant(
            partial(script, dtype="bfloat16"),
            observe=near_torch(0.01),
            note="In bfloat16, each value has its own exponent.",
        ),
        "fix": Variant(partial(script, pad_value=1), observe=near_torch(0.03)),
    },
    tour=(
        Stop(
            "Columns 16 to 19 are data, and share their exponent with 12 zeros of padding, from this one on.",
            "tiles",
            start_of("reciprocal", cell=(0, 20)),
        ),
        Stop(
            "The SFPU works on the whole tile, so the padding becomes 1/0. In DST, the data beside it is still right.",
            "tiles",
            after_call("reciprocal", "recip_tile", dst=True, cell=(0, 20)),
        ),
        Stop(
            "The packer gives the group infinity's exponent, and this value has no digit left.",
            "why",
            at_finding("shared-exponent", cell=(0, 16)),
        ),
        Stop("With padding of 1, the same value survives.", "tiles", end_of("reciprocal", cell=(0, 16)), "fix"),
    ),
)
