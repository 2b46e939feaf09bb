"""After its detour through rank 4, permute dropped the user's leading 1s along with its own."""

from typing import Any

from scenarios.anchors import at_finding, end_of, start_of
from scenarios.lazy import tensors, torch, ttnn
from scenarios.model import TT_METAL, Scenario, Stop, Variant
from scenarios.observations import has_shapes
from scenarios.swaps import swap

CASES = (((1, 1, 3), (0, 1, 2)), ((1, 32, 256), (0, 2, 1)), ((3,), (0,)), ((1, 0, 32, 32), (1, 0, 3, 2)))


def script(device: Any) -> Any:
    torch.manual_seed(0)
    got, wanted = [], []
    for shape, dims in CASES:
        values = torch.rand(shape).bfloat16()
        tensor = ttnn.from_torch(values, layout=ttnn.TILE_LAYOUT, device=device)
        result = ttnn.permute(tensor, dims)
        print(f"{list(shape)} by {dims} gives {list(result.shape)}")
        got.append(ttnn.to_torch(result))
        wanted.append(values.permute(dims))
    return got, wanted


def squeezing_every_leading_one(today: Any, *arguments: Any) -> Any:
    result = today(*arguments)
    shape = result.spec.shape
    if len(shape) >= 4:
        return result
    while len(shape) > 1 and shape[0] == 1:
        shape = shape[1:]
    return tensors.with_shape(result, shape)


SCENARIO = Scenario(
    id="permute-rank",
    title="Permute drops leading 1s",
    symptom="[1,1,3] permuted by (0,1,2) comes back as [3], and [1,32,256] by (0,2,1) as [256,32].",
    cause="Tensors below rank 4 were unsqueezed for the op, and every leading 1 was squeezed away afterwards.",
    fix="Squeeze to exactly the input's rank, and return at once if nothing moves. Rank 1 and empty tensors work too.",
    link=f"{TT_METAL}/issues/15590",
    position=6,
    variants={
        "bug": Variant(
            script,
            swap("engine.ops.permuting.permuted", squeezing_every_leading_one, only_in="permute"),
            has_shapes([3], [256, 32], [3], [0, 1, 32, 32]),
            ("golden-mismatch",),
        ),
        "fix": Variant(script),
    },
    tour=(
        Stop("The input is [1,1,3], and (0,1,2) asks for no change at all.", "ops", start_of("permute")),
        Stop(
            "No kernel runs and the values are right, but the shape is [3]. A comparison that broadcasts would pass.",
            "findings",
            at_finding("golden-mismatch"),
        ),
        Stop(
            "It happens to real permutes too: [1,32,256] becomes [256,32], with its leading 1 gone.",
            "ops",
            end_of("permute", 1),
        ),
        Stop("The fix keeps the input's rank: [1,1,3].", "ops", end_of("permute"), "fix"),
    ),
)
