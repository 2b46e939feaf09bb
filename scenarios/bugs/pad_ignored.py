"""Tiled pad filled only the tiles that it added."""

from typing import Any

from scenarios.anchors import INPUT, after_call, at_finding, end_of, start_of
from scenarios.bugs.pad_fill import OLD_PRINTING
from scenarios.lazy import layout, pointwise, torch, ttnn
from scenarios.model import TT_METAL, Scenario, Stop, Variant
from scenarios.observations import holds
from scenarios.swaps import swap, together

CB_EDGE_TILES = 0


def script(device: Any) -> Any:
    ones = torch.ones(1, 2, 3, 4)
    tensor = ttnn.from_torch(ones, dtype=ttnn.float32, layout=ttnn.TILE_LAYOUT, device=device)
    result = ttnn.pad(tensor, [1, 2, 32, 32], [0, 0, 0, 0], value=3)
    print(result)
    return ttnn.to_torch(result), torch.nn.functional.pad(ones, (0, 28, 0, 29), value=3)


def left_as_it_is(today: Any, tensor: Any, value: float) -> Any:
    return pointwise.as_dtype(tensor, layout.row_dtype(tensor.dtype))


NO_FILL = together(
    swap("engine.ops.padding.stays_in_its_tiles", lambda today, own, shape: False),
    swap("engine.ops.tile_padding.with_padding", left_as_it_is, only_in="pad"),
    OLD_PRINTING,
)
SCENARIO = Scenario(
    id="pad-ignored",
    title="Tiled pad ignores the value",
    symptom="Padding a tiled [1,2,3,4] to [1,2,32,32] with 3 gives zeros.",
    cause="The padded shape already matched, so nothing was filled. The logical shape just grew over the old padding.",
    fix="Fill the tiles' own padding with the value before it becomes data.",
    link=f"{TT_METAL}/issues/15511",
    position=11,
    variants={"bug": Variant(script, NO_FILL, holds({0: 2024, 1: 24}), ("padding-leak",)), "fix": Variant(script)},
    tour=(
        Stop(
            "from_torch has already padded each 3×4 plane to 32×32, with zeros.",
            "tiles",
            start_of("pad", cell=(0, 4)),
        ),
        Stop(
            "No new tile is needed, so the tiles pass through unchanged, and the value 3 is never used.",
            "findings",
            at_finding("padding-leak", cb=None, tensor=INPUT, cell=(0, 4)),
        ),
        Stop(
            "The same zero is now data. Its chain ends in from_torch's padding.",
            "why",
            end_of("pad", cell=(0, 4)),
        ),
        Stop(
            "The fix first stores 3 in the padding of each edge tile.",
            "tiles",
            after_call("pad", "l1_fill", cb=CB_EDGE_TILES, cell=(0, 4)),
            "fix",
        ),
    ),
)
