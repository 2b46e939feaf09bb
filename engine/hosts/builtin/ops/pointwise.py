"""The program behind every elementwise op: broadcasting, mixed formats, and the choice of FPU or SFPU."""

from collections.abc import Sequence

import numpy as np

from engine.effects.operands import BroadcastType
from engine.errors import refusal
from engine.hardware.addresses import ceil_div
from engine.hardware.formats import BFLOAT16, FLOAT32, DataType
from engine.hardware.sfpu import FUNCTIONS
from engine.hardware.tiles import TILE, TILE_ELEMENTS
from engine.hosts.builtin.ops import layout, mover
from engine.hosts.builtin.ops.builder import DST_TILES, Builder, busiest, even_block, split_pages
from engine.hosts.builtin.ops.configs import ComputeKernelConfig
from engine.hosts.builtin.ops.kernels import elementwise, tiles
from engine.hosts.builtin.ops.kernels.elementwise import Input, Step
from engine.hosts.builtin.ops.kernels.tiles import CB_OUT, Stream
from engine.hosts.builtin.ops.kernels.walks import Walk
from engine.hosts.builtin.ops.outputs import make_output, output_spec, scratch
from engine.hosts.builtin.tensor import Tensor, allocate
from engine.placement.config import Layout, MemoryConfig
from engine.placement.spec import TensorSpec
from engine.program import READER, WRITER

Value = Tensor | float
_BLOCK = 4  # In tiles. Larger blocks only touch more of L1.
_FPU = {"add": "add", "subtract": "sub", "multiply": "mul"}
_BROADCASTS = {(True, False): BroadcastType.ROW, (False, True): BroadcastType.COL, (True, True): BroadcastType.SCALAR}


def result_spec(values: Sequence[Value], dtype: DataType, memory_config: MemoryConfig | None) -> TensorSpec:
    tensors = [value for value in values if isinstance(value, Tensor)]
    shapes = [tensor.spec.shape for tensor in tensors]
    try:
        shape = np.broadcast_shapes(*shapes)
    except ValueError:
        last = [{own[-dim] for own in shapes if len(own) >= dim} - {1} for dim in (1, 2)]
        words = "Invalid subtile broadcast type" if max(map(len, last)) > 1 else "Broadcasting rule violation"
        raise refusal(
            f"{words}: the shapes {' and '.join(str(list(own)) for own in shapes)} do not broadcast"
        ) from None
    whole = [tensor for tensor in tensors if tensor.spec.shape == shape]
    like = next((tensor for tensor in (tensors[0], *whole) if tensor.is_sharded()), tensors[0])
    tiled = dtype.is_block or any(tensor.spec.tiled for tensor in tensors)
    return output_spec(like, memory_config, shape, dtype, Layout.TILE if tiled else Layout.ROW_MAJOR)


def run(
    name: str,
    values: Sequence[Value],
    steps: Sequence[Step],
    spec: TensorSpec,
    given: Tensor | None = None,
    before: Sequence[Sequence[Step]] = (),
    working: DataType | None = None,
    seed: int | None = None,
    fpu: ComputeKernelConfig | None = None,
) -> Tensor:
    """The first step takes all the values; `before` has steps for each of them alone.

    `working` is their common format. With `fpu`, a first step that is a sum or a product runs there if it can.
    """
    tensors = [value for value in values if isinstance(value, Tensor)]
    flat = not spec.tiled and spec.volume > 0 and all(not t.spec.tiled and t.spec.shape == spec.shape for t in tensors)
    operands = [(_as_runs if flat else layout.as_tiles)(v) if isinstance(v, Tensor) else v for v in values]
    like = next(operand for operand in operands if isinstance(operand, Tensor))
    direct = spec.tiled and (given is None or given.spec.tiled)
    if direct:
        output = make_output(like, spec, given)
    else:
        output = allocate(scratch(like, like.shape if flat else spec.shape, spec.dtype), like.home)
    _launch(name, operands, steps, output, before, working, seed, fpu)
    if direct:
        return output
    if flat:
        rows = Tensor.over(_rows_of_runs(output.spec), output.storage)
        return mover.recut(rows, make_output(like, spec, given), spec.volume)
    if given is None:
        return layout.in_layout(output, spec)
    result = layout.in_layout(output, scratch(output, layout=given.layout))
    return mover.copy(result, make_output(output, spec.derive(layout=given.layout), given))


def _launch(
    name: str,
    operands: Sequence[Value],
    steps: Sequence[Step],
    output: Tensor,
    before: Sequence[Sequence[Step]],
    working: DataType | None,
    seed: int | None,
    fpu: ComputeKernelConfig | None,
) -> None:
    builder = Builder(name, split_pages(output))
    builder.precise_pack = not steps and output.dtype is DataType.BFLOAT8_B  # ttnn's typecast does so.
    block = even_block(busiest(builder.work), min(_BLOCK, DST_TILES // len(operands)))
    depth = 2 * block if busiest(builder.work) > block else block
    tensors = [operand for operand in operands if isinstance(operand, Tensor)]
    if fpu and _broadcast(operands[0], output) and steps[0].function != "subtract" and not any(before):
        operands = operands[::-1]
    if any(before) or _broadcast(operands[0], output):
        fpu = None
    inputs, streams = [], []
    for cb, operand in enumerate(operands):
        own_steps = tuple(before[cb]) if cb < len(before) else ()
        if isinstance(operand, Tensor):
            inputs.append(Input(cb, _broadcast(operand, output) or BroadcastType.NONE, own_steps))
            streams.append(Stream(cb, operand.accessor, _pages_for(operand.spec, output.spec)))
            builder.cb(cb, "in" if len(tensors) == 1 else f"in{cb}", operand.dtype, depth)
        else:
            inputs.append(Input(None, steps=own_steps, constant=operand, dtype=working))
    builder.cb(CB_OUT, "out", output.dtype, depth)
    if fpu and len(streams) == 1:
        cb, dtype = 1 - streams[0].cb, layout.row_dtype(tensors[0].dtype)
        builder.cb(cb, "scalar", dtype, 1)
        constant = {"cb": cb, "pattern": mover.bit_pattern(inputs[cb].constant, dtype), "itemsize": dtype.itemsize}
        builder.dataflow(READER, elementwise.read_with_constant, streams=streams, block=block, **constant)
    else:
        builder.dataflow(READER, tiles.read_tiles, streams=streams, block=block)
    wide = any(tensor.dtype.precision > 8 or tensor.dtype.is_integer for tensor in (*tensors, output))
    if fpu:
        shared = {"op": _FPU[steps[0].function], "inputs": inputs, "steps": steps[1:], "block": block}
        builder.compute(elementwise.fpu_compute, fpu.fp32_dest_acc_en or wide, fpu.math_fidelity, **shared)
    else:
        # A 16-bit DST would cut a sum short, where ttnn rounds it to even. A chain keeps 32 bits between its steps.
        truncates = any(FUNCTIONS[step.function].truncates for step in steps if step.function in FUNCTIONS)
        fp32 = wide or len(steps) > 1 or truncates
        if fp32 and not wide and output.dtype is BFLOAT16:
            steps = [*steps, Step("typecast", (BFLOAT16,))]
        builder.compute(elementwise.sfpu_compute, fp32, inputs=inputs, steps=steps, block=block, seed=seed)
    builder.dataflow(WRITER, tiles.write_tiles, output=output.accessor, block=block)
    builder.launch(tensors, output)


def _rows_of_runs(tiled: TensorSpec) -> TensorSpec:
    return tiled.derive(shape=(tiled.page_count, TILE_ELEMENTS), layout=Layout.ROW_MAJOR)


def _as_runs(rows: Tensor) -> Tensor:
    """Each run of 1,024 elements stands for a tile. Their order does not matter to an elementwise op, so as in ttnn
    nothing is tilized, which would flush denormals and leave short rows mostly padding."""
    tiled = scratch(rows, (ceil_div(rows.spec.volume, TILE_ELEMENTS) * TILE, TILE), layout=Layout.TILE)
    runs = mover.recut(rows, allocate(_rows_of_runs(tiled), rows.home), rows.spec.volume)
    return Tensor.over(tiled, runs.storage)


def _broadcast(operand: Value, output: Tensor) -> BroadcastType | None:
    if not isinstance(operand, Tensor):
        return None
    sizes = zip(operand.spec.shape_2d[-2:], output.spec.shape_2d[-2:], strict=True)
    return _BROADCASTS.get(tuple(own == 1 < whole for own, whole in sizes))  # type: ignore[arg-type]


def _pages_for(own: TensorSpec, whole: TensorSpec) -> Walk:
    return Walk.broadcasting(own.derive().pages_by_dimension, whole.pages_by_dimension, own.pages_by_dimension)


def conversion(source: DataType, target: DataType) -> list[Step]:
    """What DST needs so that values of one format can be packed as, or combined with, another."""
    return [Step("typecast", (target,))] if source is not target and (source.is_integer or target.is_integer) else []


def cast(tensor: Tensor, spec: TensorSpec, given: Tensor | None = None) -> Tensor:
    exact = spec.dtype is FLOAT32 or spec.dtype.is_block or tensor.dtype.is_block
    steps = conversion(tensor.dtype, spec.dtype) or ([] if exact else [Step("typecast", (spec.dtype,))])
    return run("typecast", [tensor], steps, spec, given)


def as_dtype(tensor: Tensor, dtype: DataType) -> Tensor:
    return tensor if tensor.dtype is dtype else cast(tensor, scratch(tensor, dtype=dtype))
