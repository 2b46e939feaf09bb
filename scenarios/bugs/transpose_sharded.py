"""Transposing the last two dimensions needed whole planes in each shard."""

import re
from typing import Any

from scenarios.anchors import INPUT, after_call, at_finding, end_of, start_of
from scenarios.lazy import torch, ttnn
from scenarios.model import TT_METAL, Scenario, Stop, Variant
from scenarios.observations import Observation, Run, agrees_with_torch, raises
from scenarios.swaps import swap, tt_fatal

CB_OUT = 16
ASSERTION = "shard_spec.shape[0] % H == 0"


def script(device: Any) -> Any:
    torch.manual_seed(0)
    values = torch.rand(1, 1, 256, 32).bfloat16()
    shards = ttnn.create_sharded_memory_config(values.shape, ttnn.CoreGrid(y=1, x=8), ttnn.ShardStrategy.HEIGHT)
    tensor = ttnn.from_torch(values, layout=ttnn.TILE_LAYOUT, device=device)
    tensor = ttnn.to_memory_config(tensor, shards)
    result = ttnn.transpose(tensor, 2, 3)
    return ttnn.to_torch(result), values.transpose(2, 3), result.memory_config()


def whole_planes_only(today: Any, tensor: Any, *rest: Any) -> Any:
    if shard := tensor.memory_config().shard_spec:
        rows, height = shard.extent[0], tensor.padded_shape[-2]
        tt_fatal(
            rows % height == 0,
            ASSERTION,
            "Error",
            f"A shard has {rows} rows, which is not a whole number of planes of H = {height}.",
        )
    return today(tensor, *rest)


def turns_its_shards(run: Run) -> Observation:
    values, memory = agrees_with_torch(run), run.result[2]
    by_width = memory.memory_layout is ttnn.TensorMemoryLayout.WIDTH_SHARDED
    return Observation(f"{values.text}; the result is {memory.describe()}", values.as_told and by_width)


SCENARIO = Scenario(
    id="transpose-sharded",
    title="Transpose refuses shards shorter than H",
    symptom="Transposing [1,1,256,32] in height shards of (32,32) is refused, with the message 'Error'.",
    cause="Each core transposed shard height // H whole planes. That is 0 here, so a check forbade it.",
    fix="Each core transposes its own strip: a shard (Hs,W) becomes (W,Hs), and the result is width-sharded.",
    link=f"{TT_METAL}/pull/15881",
    position=3,
    least_grid=(8, 1),
    variants={
        "bug": Variant(
            script,
            swap("engine.ops.permuting.transpose_tiles", whole_planes_only),
            raises(re.escape(ASSERTION)),
            ("invalid-program",),
        ),
        "fix": Variant(script, observe=turns_its_shards),
    },
    tour=(
        Stop(
            "One plane of 256 rows is cut into 8 shards of 32. Row 32 is already on the second core.",
            "cores",
            start_of("transpose", core=(1, 0), cell=(32, 0)),
        ),
        Stop(
            "The old kernel counted whole planes in a shard, and 32 // 256 is none, so the host refuses.",
            "findings",
            at_finding("invalid-program", tensor=INPUT, cell=(32, 0)),
        ),
        Stop(
            "In the fix, the second core transposes its own strip: this is the input's row 32, column 1.",
            "tiles",
            after_call("transpose", "cb_push_back", on=CB_OUT, core=(1, 0), cb=CB_OUT, cell=(1, 0)),
            "fix",
        ),
        Stop(
            "Each shard now has the full height and 32 columns: width sharding. The first fix said block sharding, "
            "which puts shard n in column n of the grid, and so is the same only if the cores form one row.",
            "cores",
            end_of("transpose", core=(1, 0), cell=(1, 32)),
            "fix",
        ),
    ),
)
