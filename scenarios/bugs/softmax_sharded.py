"""The sharded softmax kernel has no mask, to this day."""

from functools import partial
from typing import Any

from scenarios.anchors import after_call, end_of, start_of
from scenarios.lazy import pages, sessions, softmax, torch, ttnn
from scenarios.model import TT_METAL, Scenario, Stop, Variant
from scenarios.observations import Observation, Run, agrees_with_torch, near_torch, row_sums
from scenarios.swaps import swap

CB_EXPS = 24
SHARD_SHAPES = {"HEIGHT": (32, 32), "WIDTH": (1024, 32)}


def sharded_scores(device: Any, strategy: str) -> Any:
    """Three columns of attention scores over 8×4 cores, and torch's softmax of them."""
    torch.manual_seed(0)
    scores = torch.rand(1, 32, 32, 32).bfloat16()
    shards = ttnn.create_sharded_memory_config(
        SHARD_SHAPES[strategy],
        ttnn.CoreGrid(y=4, x=8),
        ttnn.ShardStrategy[strategy],
        use_height_and_width_as_shard_shape=True,
    )
    tensor = ttnn.from_torch(scores, layout=ttnn.TILE_LAYOUT, device=device)
    tensor = ttnn.to_memory_config(tensor, shards)
    return tensor[:, :, :, :3], scores[:, :, :, :3].softmax(dim=-1)


def script(device: Any) -> Any:
    tensor, wanted = sharded_scores(device, "HEIGHT")
    config = ttnn.SoftmaxShardedMultiCoreProgramConfig(
        compute_with_storage_grid_size=(8, 4), subblock_w=1, block_h=1, block_w=1
    )
    result = ttnn.softmax_in_place(tensor, program_config=config, numeric_stable=False)
    return ttnn.to_torch(result), wanted


def by_way_of_interleaved(device: Any) -> Any:
    tensor, wanted = sharded_scores(device, "HEIGHT")
    interleaved = ttnn.to_memory_config(tensor, ttnn.DRAM_MEMORY_CONFIG)
    result = ttnn.softmax(interleaved, dim=-1)
    result = ttnn.to_memory_config(result, tensor.memory_config())
    return ttnn.to_torch(result), wanted


def as_reported(device: Any, strategy: str) -> Any:
    """With no program config, so the sharded kernel is never chosen."""
    from models.utility_functions import comp_pcc  # type: ignore[import-not-found]

    tensor, wanted = sharded_scores(device, strategy)
    result = ttnn.softmax(tensor, dim=-1, memory_config=ttnn.DRAM_MEMORY_CONFIG)
    got = ttnn.to_torch(result)
    passing, pcc = comp_pcc(wanted, got)
    print(f"PCC = {pcc}: {'passes' if passing else 'fails'}")
    return got, wanted, pcc


def with_a_mask(today: Any, tiles: Any, lines: Any, work: Any, method: Any) -> Any:
    return softmax.fused(tiles, lines, work, tiles, method, masked=lines.is_ragged)


def read_as_interleaved(today: Any, tensor: Any, **rest: Any) -> None:
    """The old default reader took tile t from bank t, however the tensor was placed."""
    banks = pages.interleaved(sessions.current().chip, tensor.pages.in_dram, tensor.pages.pitch)
    today(pages.Accessor(banks, tensor.address), **rest)


def rows_sum_to_three_in_32(run: Run) -> Observation:
    mean = row_sums(run).mean().item()
    return Observation(f"rows sum to {mean:.3f} on average, and 3/32 is {3 / 32:.3f}", abs(mean - 3 / 32) < 0.005)


def scores_pcc(run: Run, passes: bool) -> Observation:
    values, pcc = agrees_with_torch(run, 0.02), run.result[2]
    verdict = "passes" if pcc >= 0.99 else "fails"
    return Observation(f"PCC {pcc:.2f} {verdict}, and {values.text}", not values.as_told and (pcc >= 0.99) == passes)


OLD_READER = swap("engine.ops.kernels.lines.read_lines", read_as_interleaved, only_in="softmax")
SCENARIO = Scenario(
    id="softmax-sharded",
    title="Sharded softmax has no mask",
    symptom="On a height-sharded [1,32,32,32] tensor sliced to width 3, rows sum to about 3/32. ttnn 0.81.1 does this.",
    cause="The sharded kernel knows only the padded shape, and the slice left 29 columns of old data as padding.",
    fix="None upstream. This scenario gives the sharded kernel the mask of the interleaved one.",
    link=f"{TT_METAL}/issues/8515",
    position=2,
    least_grid=(8, 4),
    hosts=("builtin", "installed"),
    variants={
        "bug": Variant(script, observe=rows_sum_to_three_in_32, findings=("padding-leak",)),
        "workaround": Variant(
            by_way_of_interleaved, observe=near_torch(0.02), note="Go interleaved for the softmax, and shard again."
        ),
        "fix": Variant(script, swap("engine.ops.softmax.on_shards", with_a_mask), near_torch(0.02)),
        "wrong-banks": Variant(
            partial(as_reported, strategy="HEIGHT"),
            OLD_READER,
            partial(scores_pcc, passes=False),
            ("uninitialized-read",),
            "The report's own test: an interleaved reader on height shards reads other shards, or unused L1.",
            reconstruction=True,
        ),
        "false-pass": Variant(
            partial(as_reported, strategy="WIDTH"),
            OLD_READER,
            partial(scores_pcc, passes=True),
            ("uninitialized-read",),
            "The same reader never finds the one width shard. Every output is 1/3, and a constant scores a PCC of 1.",
            reconstruction=True,
        ),
    },
    tour=(
        Stop(
            "Each of 32 cores holds one tile of the scores, and will work on that tile alone.",
            "cores",
            start_of("softmax_in_place", core=(0, 0)),
        ),
        Stop(
            "The slice kept whole tiles, so from column 3 on, the padding is the old data and not zero.",
            "tiles",
            start_of("softmax_in_place", cell=(0, 3)),
        ),
        Stop(
            "With no mask, each padding column has an exponential like any other, and the sum takes in all 32.",
            "tiles",
            after_call("softmax_in_place", "cb_push_back", on=CB_EXPS, cb=CB_EXPS, cell=(0, 3)),
        ),
        Stop(
            "So each output is near 1/32 instead of 1/3. The rest of the row's weight went to the padding.",
            "why",
            end_of("softmax_in_place"),
        ),
        Stop(
            "With a mask, the same padding column holds 0 when the row is summed.",
            "tiles",
            after_call("softmax_in_place", "cb_push_back", on=CB_EXPS, cb=CB_EXPS, cell=(0, 3)),
            "fix",
        ),
        Stop(
            "A reconstruction of why width sharding seemed to work: unused L1 gives a constant 1/3, which PCC passes.",
            "why",
            end_of("softmax", cell=(0, 1)),
            "false-pass",
        ),
    ),
)
