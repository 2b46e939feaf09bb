"""permute's `composite` flag skipped the preparation of the input, and it was on by default."""

from typing import Any

from scenarios.anchors import at_finding, end_of, start_of
from scenarios.lazy import outputs, tensors, torch, ttnn
from scenarios.model import TT_METAL, Scenario, Stop, Variant
from scenarios.observations import has_shapes
from scenarios.swaps import swap, tt_fatal


def script(device: Any) -> Any:
    values = torch.arange(1, 25).reshape(1, 2, 3, 4).bfloat16()
    tensor = ttnn.from_torch(values, layout=ttnn.TILE_LAYOUT, device=device)
    result = ttnn.permute(tensor, (0, 2, 1, 3))
    print(result.shape)
    return ttnn.to_torch(result), values.permute(0, 2, 1, 3)


def unprepared(today: Any, tensor: Any, dims: Any, spec: Any, pad_value: float) -> Any:
    """Neither unsqueezed to rank 4 nor untilized, so the padded shape is all that the transposes see."""
    tt_fatal(
        len(dims) >= 4, "dims.size() == 4", "Only 4D tensor are supported for permute.", f"Its rank is {len(dims)}."
    )
    if tensor.spec.has_padding:
        tensor = tensors.with_shape(tensor, tensor.padded_shape)
        spec = outputs.output_spec(
            tensor, spec.memory if spec.memory.interleaved else None, [tensor.shape[d] for d in dims]
        )
    return today(tensor, dims, spec, pad_value)


SCENARIO = Scenario(
    id="permute-composite",
    title="Permute turns padding into data",
    symptom="A tiled [1,2,3,4] permuted by (0,2,1,3) comes back as [1,32,2,32], not [1,3,2,4].",
    cause="With composite=true, the default for C++ callers, the output's shape came from the padded shape.",
    fix="The flag is gone, and the padding is always taken off before dimensions move.",
    link=f"{TT_METAL}/issues/15750",
    position=5,
    variants={
        "bug": Variant(
            script,
            swap("engine.ops.permuting.permuted", unprepared, only_in="permute"),
            has_shapes([1, 32, 2, 32]),
            ("golden-mismatch",),
        ),
        "fix": Variant(script),
    },
    tour=(
        Stop(
            "Each 3×4 plane is padded to 32×32. Column 4 is padding, and so is every row from 3 on.",
            "tiles",
            start_of("permute", cell=(0, 4)),
        ),
        Stop(
            "The padded sizes are what get permuted, so the output is [1,32,2,32].",
            "findings",
            at_finding("golden-mismatch"),
        ),
        Stop(
            "Column 4 now counts as data. Its chain ends in the padding that from_torch wrote.",
            "why",
            end_of("permute", cell=(0, 4)),
        ),
        Stop(
            "In the fix the output is [1,3,2,4], and column 4 is padding still.",
            "tiles",
            end_of("permute", cell=(0, 4)),
            "fix",
        ),
    ),
)
