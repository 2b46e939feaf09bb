"""Sharded pad could add rows, but not widen them."""

from typing import Any

from engine.errors import require
from scenarios.anchors import INPUT, after_call, at_finding, start_of
from scenarios.lazy import torch, ttnn
from scenarios.model import TT_METAL, Scenario, Stop, Variant
from scenarios.observations import raises
from scenarios.swaps import swap

CB_PADDED = 16
MESSAGE = "sharded pad does not support pad on last dim currently as that will cause perf degradation"


def script(device: Any) -> Any:
    torch.manual_seed(0)
    values = torch.rand(1, 1, 337920, 4).bfloat16()
    shards = ttnn.create_sharded_memory_config(values.shape, ttnn.CoreGrid(y=8, x=8), ttnn.ShardStrategy.HEIGHT)
    tensor = ttnn.from_torch(values, device=device, memory_config=shards)
    result = ttnn.pad(tensor, [1, 1, 337920, 16], [0, 0, 0, 0], 3)
    return ttnn.to_torch(result), torch.nn.functional.pad(values, (0, 12), value=3)


def same_width_only(today: Any, tensor: Any, shape: Any, starts: Any) -> None:
    today(tensor, shape, starts)
    if tensor.is_sharded() and not tensor.spec.tiled:
        require(
            tensor.shape[-1] == shape[-1],
            f"{MESSAGE}. Its rows would go from {tensor.shape[-1]} to {shape[-1]} values.",
        )


SCENARIO = Scenario(
    id="pad-sharded",
    title="Sharded pad refuses the last dimension",
    symptom="Padding a height-sharded [1,1,337920,4] to width 16 is refused.",
    cause="The sharded kernels only moved whole rows, by the NoC, which cannot place bytes at any offset in a row.",
    fix="The writer fills each output row with the value, and the reader copies the input row over it byte by byte.",
    link=f"{TT_METAL}/issues/12896",
    position=13,
    least_grid=(8, 8),
    variants={
        "bug": Variant(
            script, swap("engine.ops.padding.check_fit", same_width_only), raises(MESSAGE), ("invalid-program",)
        ),
        "fix": Variant(script),
    },
    tour=(
        Stop("Each of 64 cores holds 5,280 rows of 4 values.", "cores", start_of("pad", core=(0, 0), cell=(0, 3))),
        Stop(
            "Widening them changes every row of every shard. No kernel did that, so the host refuses.",
            "findings",
            at_finding("invalid-program", tensor=INPUT, cell=(0, 3)),
        ),
        Stop(
            "In the fix the writer goes first. It fills whole output rows with the value, 3, where they lie in L1.",
            "tiles",
            after_call("pad", "l1_fill", cb=CB_PADDED, cell=(0, 3)),
            "fix",
        ),
        Stop(
            "The reader waits for them, then copies the 4 input values over the start of each, without the NoC.",
            "tiles",
            after_call("pad", "l1_memmove", cb=CB_PADDED, cell=(0, 3)),
            "fix",
        ),
    ),
)
