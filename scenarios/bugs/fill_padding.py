"""fill_implicit_tile_padding takes column-major shards for row-major ones, and fills the wrong core."""

from functools import partial
from typing import Any

from scenarios.anchors import after_call, at_finding, end_of, start_of
from scenarios.lazy import torch, ttnn
from scenarios.model import TT_METAL, Scenario, Stop, Variant
from scenarios.observations import wrong_in

FILL = "fill_implicit_tile_padding"
CB_MASK = 1
DAMAGED_CORE, PADDED_CORE = (0, 1), (1, 0)
FIRST_DAMAGED, FIRST_PADDING = (36, 128), (100, 0)


def in_blocks(device: Any, order: str) -> Any:
    """100 rows over 2×2 cores. Rows 100 to 127 are padding, and hold 7."""
    torch.manual_seed(0)
    values = torch.rand(1, 1, 100, 256).bfloat16()
    cores = ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(1, 1))])
    shards = ttnn.ShardSpec(cores, (64, 128), getattr(ttnn.ShardOrientation, order))
    memory = ttnn.MemoryConfig(ttnn.TensorMemoryLayout.BLOCK_SHARDED, ttnn.BufferType.L1, shards)
    tensor = ttnn.from_torch(values, layout=ttnn.TILE_LAYOUT, device=device, pad_value=7.0)
    return ttnn.to_memory_config(tensor, memory), values


def script(device: Any, order: str) -> Any:
    tensor, values = in_blocks(device, order)
    filled = ttnn.fill_implicit_tile_padding(tensor, 0.0)
    return ttnn.to_torch(filled), values


def only_summed(device: Any) -> Any:
    tensor, values = in_blocks(device, "COL_MAJOR")
    ttnn.sum(tensor, dim=2, keepdim=True, memory_config=ttnn.DRAM_MEMORY_CONFIG)
    return ttnn.to_torch(tensor), values


SCENARIO = Scenario(
    id="fill-padding",
    title="Filling padding overwrites data",
    symptom="Zeroing the padding of a block-sharded [1,1,100,256] tensor zeroes 3,584 of its values.",
    cause="The op takes the grid's last row of cores for the tensor's bottom edge. With COL_MAJOR shards, that edge "
    "is the last column.",
    fix="None in ttnn 0.81.1. Shard with ROW_MAJOR orientation.",
    link=f"{TT_METAL}/issues/53110",
    position=2001,
    least_grid=(2, 2),
    hosts=("installed",),
    variants={
        "bug": Variant(partial(script, order="COL_MAJOR"), observe=wrong_in(3582), findings=("input-overwritten",)),
        "workaround": Variant(
            partial(script, order="ROW_MAJOR"), note="With ROW_MAJOR shards, the bottom edge is where the op expects."
        ),
        "sum": Variant(
            only_summed,
            observe=wrong_in(3582),
            findings=("input-overwritten",),
            note="ttnn.sum fills its input's padding first, and so damages a tensor that it should only read.",
        ),
    },
    tour=(
        Stop(
            "Rows 100 to 127 are padding, and hold 7. With COL_MAJOR shards, they lie on cores (1,0) and (1,1).",
            "tiles",
            start_of(FILL, core=PADDED_CORE, cell=FIRST_PADDING),
        ),
        Stop(
            "But the op gave the work to cores (0,1) and (1,1). The writer on (0,1) masks a tile from row 4 down.",
            "tiles",
            after_call(FILL, "push_back", on=CB_MASK, core=DAMAGED_CORE, cb=CB_MASK, cell=(4, 0)),
        ),
        Stop(
            "Core (0,1) holds rows 0 to 63, all data. Here ttnn's writer puts the masked tile back over rows 32 to 63.",
            "kernels",
            at_finding("input-overwritten", cell=FIRST_DAMAGED),
        ),
        Stop(
            "So [36,128] is 0. Its chain shows where_tile putting the fill value in the place of the data.",
            "why",
            end_of(FILL, core=DAMAGED_CORE, cell=FIRST_DAMAGED),
        ),
        Stop(
            "Core (1,0) did nothing, so the padding that was to be zeroed still holds 7.",
            "tiles",
            end_of(FILL, core=PADDED_CORE, cell=FIRST_PADDING),
        ),
        Stop(
            "With ROW_MAJOR shards, core (0,1) does hold the bottom edge. The padding is 0, and the data is whole.",
            "tiles",
            end_of(FILL, core=DAMAGED_CORE, cell=FIRST_PADDING),
            "workaround",
        ),
    ),
)
