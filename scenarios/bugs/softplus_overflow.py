"""The float32 softplus does not clamp the argument of its exponential."""

from typing import Any

from scenarios.anchors import after_call, end_of, start_of
from scenarios.lazy import torch, ttnn
from scenarios.model import TT_METAL, Scenario, Stop, Variant
from scenarios.observations import wrong_in

VALUES = [[-1e7, -8.8e6, -1.5e7, 0.0]]


def script(device: Any) -> Any:
    values = torch.tensor(VALUES)
    tensor = ttnn.from_torch(values, dtype=ttnn.float32, layout=ttnn.TILE_LAYOUT, device=device)
    result = ttnn.softplus(tensor)
    return ttnn.to_torch(result), torch.nn.functional.softplus(values)


def clamped_first(device: Any) -> Any:
    values = torch.tensor(VALUES)
    tensor = ttnn.from_torch(values, dtype=ttnn.float32, layout=ttnn.TILE_LAYOUT, device=device)
    tensor = ttnn.clamp(tensor, min=-200.0)
    result = ttnn.softplus(tensor)
    return ttnn.to_torch(result), torch.nn.functional.softplus(values)


SCENARIO = Scenario(
    id="softplus-overflow",
    title="softplus far below zero is inf",
    symptom="The float32 softplus of -1e7 is inf, where 0 is due.",
    cause="Its exponential rounds x / ln 2 by adding 2²³ + 2²². Below about -8.7e6 that sum is negative, and its bits "
    "are read as a large positive exponent.",
    fix="None in ttnn 0.81.1. Clamp the input at -200, where softplus is already 0 in float32.",
    link=f"{TT_METAL}/issues/55798",
    position=2002,
    hosts=("installed",),
    variants={
        "bug": Variant(script, observe=wrong_in(2), findings=("golden-mismatch",)),
        "workaround": Variant(clamped_first, observe=wrong_in(0), note="The input is clamped at -200 first."),
    },
    tour=(
        Stop(
            "The first value is -1e7, as an attention mask might hold. Its softplus is 0.",
            "tiles",
            start_of("softplus"),
        ),
        Stop(
            "ttnn's compute kernel has copied the tile to DST, and the value has arrived whole.",
            "tiles",
            after_call("softplus", "copy_tile", by="math", dst=True),
        ),
        Stop(
            "One SFPU call later it is inf. softplus_tile takes exp(-1e7), and its range reduction overflows.",
            "tiles",
            after_call("softplus", "softplus_tile", dst=True),
        ),
        Stop(
            "The packer and the writer only pass it on: softplus_tile is the one link that changes the value.",
            "why",
            end_of("softplus"),
        ),
        Stop(
            "Clamped to -200, the argument is in range, and the same call gives 0.",
            "tiles",
            after_call("softplus", "softplus_tile", dst=True),
            "workaround",
        ),
    ),
)
