"""where was two multiplies and an add, and each took the dtype of its first operand: the predicate."""

from functools import partial
from typing import Any

from scenarios.anchors import after_call, at_finding, end_of, start_of
from scenarios.lazy import torch, ttnn
from scenarios.model import Scenario, Stop, Variant
from scenarios.observations import raises
from scenarios.swaps import swap

CB_OUT = 16
SHAPE = (1, 12, 1, 48)


def script(device: Any, cast_predicate: bool = False) -> Any:
    torch.manual_seed(0)
    keep = (torch.arange(48) < 40).expand(SHAPE)
    scores, floor = torch.rand(SHAPE), torch.full(SHAPE, -1000.1)
    predicate = ttnn.from_torch(keep.bfloat16(), layout=ttnn.TILE_LAYOUT, device=device)
    if_true = ttnn.from_torch(scores, layout=ttnn.TILE_LAYOUT, device=device)
    if_false = ttnn.from_torch(floor, layout=ttnn.TILE_LAYOUT, device=device)
    if cast_predicate:
        predicate = ttnn.typecast(predicate, ttnn.float32)
    result = ttnn.where(predicate, if_true, if_false)
    return memcpy(torch.empty(SHAPE), ttnn.to_torch(result)), torch.where(keep, scores, floor)


def memcpy(target: Any, source: Any) -> Any:
    """As a compiler's runtime hands back a result: into a buffer of the dtype that its graph promised."""
    if source.nbytes != target.nbytes:
        sizes = " != ".join(f"{side.numel()} * {side.element_size()}" for side in (source, target))
        raise RuntimeError(f"Input output tensor size mismatch in memcpy: {sizes}")
    return target.copy_(source)


def by_arithmetic(
    today: Any, predicate: Any, values: Any, dtype: Any, memory_config: Any, given: Any, value_first: bool = False
) -> Any:
    def kept(test: Any, value: Any) -> Any:
        operands = (test(predicate), value)
        return ttnn.multiply(*(operands[::-1] if value_first and isinstance(value, ttnn.Tensor) else operands))

    terms = kept(ttnn.gtz, values[0]), kept(ttnn.lez, values[1])
    return ttnn.add(*terms, memory_config=memory_config, output_tensor=given)


OLD_WHERE = swap("engine.ops.selecting.select", by_arithmetic)
SCENARIO = Scenario(
    id="where-dtype",
    title="where takes the predicate's dtype",
    symptom="With a bfloat16 predicate and float32 values, copying the result out fails: 576 * 2 != 576 * 4.",
    cause="where was add(mul(gtz(p), t), mul(lez(p), f)), and a binary op returns its first operand's dtype.",
    fix="One ternary kernel, whose result has the dtype of the values.",
    link="https://github.com/tenstorrent/tt-mlir/issues/2195",
    position=14,
    variants={
        "bug": Variant(
            script,
            OLD_WHERE,
            raises(r"size mismatch in memcpy: 576 \* 2 != 576 \* 4"),
            ("precision-loss", "golden-mismatch"),
        ),
        "workaround": Variant(
            partial(script, cast_predicate=True), OLD_WHERE, note="Cast the predicate to the values' dtype."
        ),
        "swapped": Variant(
            script,
            swap("engine.ops.selecting.select", partial(by_arithmetic, value_first=True)),
            note="Only ever proposed: with the value first in each multiply, the products take its dtype.",
        ),
        "fix": Variant(script),
    },
    tour=(
        Stop(
            "The values are float32, with 24 significant bits. The predicate is a boolean, lowered to bfloat16.",
            "tiles",
            start_of("where", tensor=("input", 1)),
        ),
        Stop(
            "The first multiply is predicate × value, so its output CB is bfloat16, and the value keeps 8 bits.",
            "tiles",
            after_call("where", "cb_push_back", on=CB_OUT, nth=1, cb=CB_OUT),
        ),
        Stop(
            "The add follows suit. The result has 2 B an element, and the caller's buffer has 4.",
            "findings",
            at_finding("golden-mismatch"),
        ),
        Stop(
            "With the multiply's operands swapped, the same CB is float32, and the value is whole.",
            "tiles",
            after_call("where", "cb_push_back", on=CB_OUT, nth=1, cb=CB_OUT),
            "swapped",
        ),
        Stop("Today one kernel selects the value, with no arithmetic on it.", "why", end_of("where"), "fix"),
    ),
)
