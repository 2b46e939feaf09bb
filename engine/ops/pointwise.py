"""The program behind every elementwise op: broadcasting, mixed formats, and the choice of FPU or SFPU."""

import math
from collections.abc import Sequence

import numpy as np

from engine.effects.operands import BroadcastType
from engine.errors import refusal
from engine.hardware.formats import FLOAT32, DataType
from engine.hardware.sfpu import FUNCTIONS
from engine.hardware.tiles import TILE
from engine.ops import layout
from engine.ops.builder import DST_TILES, Builder, busiest, even_block, split_pages
from engine.ops.kernels import elementwise, tiles
from engine.ops.kernels.elementwise import Input, Step
from engine.ops.kernels.tiles import CB_OUT, Stream
from engine.ops.kernels.walks import Walk
from engine.ops.mover import copy
from engine.ops.outputs import make_output, output_spec, scratch
from engine.ops.reshaping import reshaped
from engine.placement.config import Layout, MemoryConfig
from engine.placement.spec import TensorSpec
from engine.program import READER, WRITER
from engine.runtime.tensor import Tensor

Value = Tensor | float
_BLOCK = 4  # tiles; larger blocks only touch more of L1
_NARROW = 8  # elements a row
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
    fast: bool = False,
) -> Tensor:
    """The first step takes all the values; `before` has steps for each of them alone.

    `working` is their common format. With `fast`, 16-bit sums and products may use the FPU.
    """
    if given is None and (flat := _flattened(values, spec)):
        wide = scratch(flat[0], flat[0].shape, spec.dtype)
        parts = iter(flat)
        values = [next(parts) if isinstance(value, Tensor) else value for value in values]
        return reshaped(run(name, values, steps, wide, None, before, working, seed, fast), spec)
    operands = [layout.as_tiles(value) if isinstance(value, Tensor) else value for value in values]
    tensors = [operand for operand in operands if isinstance(operand, Tensor)]
    direct = given is None or (given.spec.tiled and spec.tiled)
    output = make_output(tensors[0], layout.tiles_spec(tensors[0], spec), given if direct else None)
    builder = Builder(name, split_pages(output))
    builder.precise_pack = not steps and output.dtype is DataType.BFLOAT8_B  # as ttnn's typecast
    block = even_block(busiest(builder.work), min(_BLOCK, DST_TILES // len(values)))
    inputs, streams = [], []
    for cb, operand in enumerate(operands):
        if isinstance(operand, Tensor):
            own_steps = tuple(before[cb]) if cb < len(before) else ()
            inputs.append(Input(cb, _broadcast(operand.spec, output.spec), own_steps))
            streams.append(Stream(cb, operand.accessor, _pages_for(operand.spec, output.spec)))
        else:
            inputs.append(Input(None, constant=operand, dtype=working))
    formats = [tensor.dtype for tensor in (*tensors, output)]
    narrow = all(dtype.precision <= 8 and not dtype.is_integer for dtype in formats)
    on_fpu = fast and narrow and len(streams) == 2 == len(values) and steps[0].function in _FPU
    on_fpu = on_fpu and inputs[0].bcast is BroadcastType.NONE and not any(before)
    depth = block * (1 + (busiest(builder.work) > block))
    for stream, tensor in zip(streams, tensors, strict=True):
        builder.cb(stream.cb, "in" if len(streams) == 1 else f"in{stream.cb}", tensor.dtype, depth)
    builder.cb(CB_OUT, "out", output.dtype, depth)
    builder.dataflow(READER, tiles.read_tiles, streams=streams, block=block)
    # A chain keeps its intermediate results in 32 bits, and so does a sum that a 16-bit DST would truncate.
    truncates = not on_fpu and any(FUNCTIONS[step.function].truncates for step in steps if step.function in FUNCTIONS)
    fp32 = not narrow or len(steps) > 1 or any(before) or truncates
    if on_fpu:
        builder.compute(
            elementwise.fpu_compute,
            fp32,
            op=_FPU[steps[0].function],
            bcast=inputs[1].bcast,
            steps=steps[1:],
            block=block,
        )
    else:
        builder.compute(elementwise.sfpu_compute, fp32, inputs=inputs, steps=steps, block=block, seed=seed)
    builder.dataflow(WRITER, tiles.write_tiles, output=output.accessor, block=block)
    builder.launch(tensors, output)
    if direct:
        return layout.in_layout(output, spec)
    assert given is not None
    return copy(
        layout.in_layout(output, scratch(output, layout=given.layout)),
        make_output(output, spec.derive(layout=given.layout), given),
    )


def _flattened(values: Sequence[Value], spec: TensorSpec) -> list[Tensor]:
    """Many short rows, such as an image's channels, would be mostly padding as tiles; so they are joined first."""
    tensors = [value for value in values if isinstance(value, Tensor)]
    *outer, height, width = spec.shape_2d
    if spec.tiled or width > _NARROW or height < TILE or any(tensor.spec.shape != spec.shape for tensor in tensors):
        return []
    return (
        [reshaped(tensor, scratch(tensor, (math.prod(outer), height * width))) for tensor in tensors]
        if math.prod(outer) >= TILE
        else []
    )


def _broadcast(own: TensorSpec, whole: TensorSpec) -> BroadcastType:
    repeated = tuple(mine == 1 < size for mine, size in zip(own.shape_2d[-2:], whole.shape_2d[-2:], strict=True))
    return _BROADCASTS.get(repeated, BroadcastType.NONE)  # type: ignore[arg-type]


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
