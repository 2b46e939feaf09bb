"""A long sum in a 16-bit DST stops growing."""

from functools import partial
from typing import Any

from scenarios.anchors import Anchor, after_call, at_finding, in_working_dst, start_of
from scenarios.lazy import torch, ttnn
from scenarios.model import TT_METAL, Scenario, Stop, Variant
from scenarios.observations import holds


def script(device: Any, in_float32: bool) -> Any:
    ones = torch.ones(32, 16384).bfloat16()
    config = ttnn.WormholeComputeKernelConfig(
        math_fidelity=ttnn.MathFidelity.HiFi4, fp32_dest_acc_en=in_float32, packer_l1_acc=False
    )
    left = ttnn.from_torch(ones, layout=ttnn.TILE_LAYOUT, device=device)
    right = ttnn.from_torch(ones.T.contiguous(), layout=ttnn.TILE_LAYOUT, device=device)
    result = ttnn.matmul(left, right, compute_kernel_config=config)
    return ttnn.to_torch(result), torch.full((32, 32), 16384).bfloat16()


def after_tiles(count: int) -> Anchor:
    return in_working_dst(after_call("matmul", "matmul_block", nth=count - 1, by="math"))


SCENARIO = Scenario(
    id="sum-stalls",
    title="A long sum stops growing",
    symptom="A HiFi4 matmul that sums 16,384 ones gives 8,192.",
    cause="The sum is kept in a bfloat16 DST, with 8 significant bits. At 8,192 its values are 64 apart, and each 16 "
    "that is added is rounded away.",
    fix="Set fp32_dest_acc_en=True in the compute kernel config.",
    link=TT_METAL,
    position=2004,
    hosts=("installed",),
    variants={
        "bug": Variant(partial(script, in_float32=False), observe=holds({8192: 1024}), findings=("precision-loss",)),
        "workaround": Variant(partial(script, in_float32=True), note="With fp32_dest_acc_en, DST holds float32."),
    },
    tour=(
        Stop("Each row is 16,384 ones, in 512 tiles. One core adds them all up.", "tiles", start_of("matmul")),
        Stop(
            "Each matmul_block adds a tile's 32 ones to DST. After 128, the sum is exact: 4,096.",
            "tiles",
            after_tiles(128),
        ),
        Stop(
            "The next adds 64, not 32. Values are now 32 apart, and the matrix unit twice adds 16 and rounds up.",
            "tiles",
            after_tiles(129),
        ),
        Stop(
            "From 8,192 on, values are 64 apart, and adding 16 changes nothing. 320 more tiles leave the sum here.",
            "tiles",
            after_tiles(192),
        ),
        Stop(
            "The finding names the call and the setting that cures it.",
            "findings",
            in_working_dst(at_finding("precision-loss")),
        ),
        Stop("In a float32 DST, the last tile brings the sum to 16,384.", "tiles", after_tiles(512), "workaround"),
    ),
)
