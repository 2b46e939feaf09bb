"""addcmul, addcdiv and lerp."""

from collections.abc import Callable, Sequence

from engine.errors import require
from engine.hardware.formats import DataType
from engine.hosts.builtin.operation import expect, operation
from engine.hosts.builtin.ops import pointwise
from engine.hosts.builtin.ops.functions import scalar_for, torch_operands
from engine.hosts.builtin.ops.kernels.elementwise import Step
from engine.hosts.builtin.ops.outputs import require_ternary_layout
from engine.hosts.builtin.ops.pointwise import Value
from engine.hosts.builtin.tensor import Tensor
from engine.placement.config import MemoryConfig


def _common_dtype(name: str, *operands: Tensor) -> DataType:
    require_ternary_layout(*operands)
    require(
        len({operand.dtype for operand in operands}) == 1,
        f"{name.capitalize()} TTT requires all input tensors to have the same dtype. Got "
        + ", ".join(operand.dtype.name for operand in operands),
    )
    dtype = operands[0].dtype
    require(name == "addcmul" or not dtype.is_integer, f"{name.capitalize()} TTT does not support {dtype.name} inputs.")
    return dtype


def _run(
    name: str,
    operands: Sequence[Value],
    steps: Sequence[Step],
    dtype: DataType,
    memory_config: MemoryConfig | None,
    given: Tensor | None,
) -> Tensor:
    result = dtype if given is None else given.dtype
    spec = pointwise.result_spec(operands, result, memory_config)
    return pointwise.run(name, operands, [*steps, *pointwise.conversion(dtype, result)], spec, given)


def _added(name: str, function: str) -> Callable[..., Tensor]:
    def op(
        input_a: Tensor,
        input_b: Tensor,
        input_c: Tensor,
        *,
        value: float = 1.0,
        memory_config: MemoryConfig | None = None,
        output_tensor: Tensor | None = None,
    ) -> Tensor:
        operands = [input_a, input_b, input_c]
        dtype = _common_dtype(name, *operands)
        factor = int(value) if dtype.is_integer else float(value)
        expect(lambda torch, a, b, c: a + getattr(torch, function)(b, c) * factor, *operands)
        steps = [Step(function, at=1), Step("multiply", (factor,), at=1), Step("add")]
        return _run(name, operands, steps, dtype, memory_config, output_tensor)

    return operation(op, name)


addcmul, addcdiv = _added("addcmul", "multiply"), _added("addcdiv", "divide")


@operation
def lerp(
    input: Tensor,
    end: Tensor,
    weight: Value,
    *,
    memory_config: MemoryConfig | None = None,
    output_tensor: Tensor | None = None,
) -> Tensor:
    tensors = [operand for operand in (input, end, weight) if isinstance(operand, Tensor)]
    dtype = _common_dtype("lerp", *tensors)
    share = weight if isinstance(weight, Tensor) else scalar_for(weight, DataType.FLOAT32)
    expect(
        lambda torch, *given: torch.lerp(*torch_operands(torch, [input, end, share], given, floats=True)),
        *tensors,
    )
    operands = [input, share, end, input]
    steps = [Step("subtract", at=2), Step("multiply", at=1), Step("add")]
    return _run("lerp", operands, steps, dtype, memory_config, output_tensor)
