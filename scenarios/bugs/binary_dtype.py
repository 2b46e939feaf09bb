"""A binary op returns its first operand's dtype, to this day."""

from typing import Any

from scenarios.anchors import after_call, end_of
from scenarios.lazy import pointwise, torch, ttnn
from scenarios.model import TT_METAL, Scenario, Stop, Variant
from scenarios.observations import Observation, Run, dtype_name
from scenarios.swaps import swap

CB_OUT = 16


def script(device: Any) -> Any:
    ones, small = torch.ones(32, 32).bfloat16(), torch.full((32, 32), 0.001)
    narrow = ttnn.from_torch(ones, layout=ttnn.TILE_LAYOUT, device=device)
    wide = ttnn.from_torch(small, layout=ttnn.TILE_LAYOUT, device=device)
    narrow_first = ttnn.add(narrow, wide)
    wide_first = ttnn.add(wide, narrow)
    print(narrow_first.dtype, wide_first.dtype)
    return [ttnn.to_torch(result) for result in (narrow_first, wide_first)], [ones + small, small + ones]


def casting_first(today: Any, name: str, a: Any, b: Any, **options: Any) -> Any:
    if all(isinstance(operand, ttnn.Tensor) and not operand.dtype.is_integer for operand in (a, b)):
        widest = max(a.dtype, b.dtype, key=lambda dtype: dtype.precision)
        a, b = pointwise.as_dtype(a, widest), pointwise.as_dtype(b, widest)
    return today(name, a, b, **options)


def order_matters(run: Run) -> Observation:
    first, second = run.got
    sums = [f"{result[0, 0]:.3f} as {dtype_name(result)}" for result in run.got]
    differ = first.dtype != second.dtype and not torch.equal(first.float(), second.float())
    return Observation("add(bf16, f32) gives {}, and add(f32, bf16) {}".format(*sums), differ)


SCENARIO = Scenario(
    id="binary-dtype",
    title="add depends on the order of its operands",
    symptom="add(bfloat16, float32) is bfloat16, and add(float32, bfloat16) is float32. ttnn 0.81.1 does this.",
    cause="A binary op gives its output the dtype of its first operand, where torch takes the wider of the two.",
    fix="None upstream. This scenario does what was proposed: cast the narrower operand first.",
    link=f"{TT_METAL}/issues/17998",
    position=15,
    variants={
        "bug": Variant(script, observe=order_matters, findings=("precision-loss",)),
        "fix": Variant(script, swap("engine.ops.elementwise.binary", casting_first)),
    },
    tour=(
        Stop(
            "With the bfloat16 operand first, the sum in DST still has the small part: 1.001.",
            "tiles",
            after_call("add", "add_tiles", dst=True),
        ),
        Stop(
            "But the output CB has the first operand's format, so the packer rounds it to 1.",
            "why",
            after_call("add", "pack_tile", cb=CB_OUT),
        ),
        Stop("With the operands swapped, the output is float32, and keeps 1.001.", "tiles", end_of("add", 1)),
        Stop(
            "The fix casts the bfloat16 operand up before the add, so the first order gives 1.001 too.",
            "tiles",
            end_of("add"),
            "fix",
        ),
    ),
)
