"""tril multiplies by a mask, and 0 times -inf is NaN."""

from typing import Any

from scenarios.anchors import after_call, end_of, start_of
from scenarios.lazy import torch, ttnn
from scenarios.model import TT_METAL, Scenario, Stop, Variant
from scenarios.observations import wrong_in

CB_MASK = 1
ABOVE_THE_DIAGONAL = (0, 1)


def script(device: Any) -> Any:
    values = torch.full((32, 32), -torch.inf)
    tensor = ttnn.from_torch(values, dtype=ttnn.float32, layout=ttnn.TILE_LAYOUT, device=device)
    result = ttnn.tril(tensor)
    return ttnn.to_torch(result), values.tril()


def by_selecting(device: Any) -> Any:
    values = torch.full((32, 32), -torch.inf)
    tensor = ttnn.from_torch(values, dtype=ttnn.float32, layout=ttnn.TILE_LAYOUT, device=device)
    keep = ttnn.from_torch(torch.ones(32, 32).tril(), dtype=ttnn.float32, layout=ttnn.TILE_LAYOUT, device=device)
    result = ttnn.where(keep, tensor, 0.0)
    return ttnn.to_torch(result), values.tril()


SCENARIO = Scenario(
    id="tril-nan",
    title="tril of -inf is NaN",
    symptom="tril of a float32 [32,32] tensor of -inf has NaN in the 496 places that should be 0.",
    cause="tril multiplies its input by a mask of ones and zeros, and 0 times -inf is NaN.",
    fix="None in ttnn 0.81.1. Select with ttnn.where, which does no arithmetic.",
    link=f"{TT_METAL}/issues/52038",
    position=2003,
    hosts=("installed",),
    variants={
        "bug": Variant(script, observe=wrong_in(496), findings=("golden-mismatch",)),
        "workaround": Variant(by_selecting, note="ttnn.where selects by the same mask, and multiplies nothing."),
    },
    tour=(
        Stop(
            "Every value is -inf, as when a mask is built. Above the diagonal, tril should give 0.",
            "tiles",
            start_of("tril", cell=ABOVE_THE_DIAGONAL),
        ),
        Stop(
            "tril has no kernel of its own. The host wrote this mask, and the reader of a binary op has fetched it.",
            "tiles",
            after_call("tril", "push_back", on=CB_MASK, cb=CB_MASK, cell=ABOVE_THE_DIAGONAL),
        ),
        Stop(
            "mul_binary_tile multiplies the two in DST. Where the mask is 0, -inf × 0 is NaN.",
            "tiles",
            after_call("tril", "mul_binary_tile", dst=True, cell=ABOVE_THE_DIAGONAL),
        ),
        Stop(
            "The output's chain shows that multiply as the first call to make a NaN.",
            "why",
            end_of("tril", cell=ABOVE_THE_DIAGONAL),
        ),
        Stop(
            "where_tile picks one of two values by the same mask, so the same element is 0.",
            "tiles",
            after_call("where", "where_tile", dst=True, cell=ABOVE_THE_DIAGONAL),
            "workaround",
        ),
    ),
)
