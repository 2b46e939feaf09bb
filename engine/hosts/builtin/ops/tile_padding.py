"""Filling the padding inside a tensor's tiles."""

from dataclasses import replace

from engine.errors import not_modelled, require
from engine.hosts.builtin.operation import expect, operation
from engine.hosts.builtin.ops import layout, mover, pointwise
from engine.hosts.builtin.ops.builder import DST_TILES, Builder, busiest, split
from engine.hosts.builtin.ops.kernels import tile_padding as kernels
from engine.hosts.builtin.ops.outputs import require_fillable
from engine.hosts.builtin.tensor import Tensor
from engine.placement.config import (
    DRAM_MEMORY_CONFIG,
    MemoryConfig,
)
from engine.placement.spec import TensorSpec
from engine.program import READER


def fill_padding(tensor: Tensor, value: float) -> Tensor:
    """In place."""
    spec = tensor.spec
    if not spec.tiled or not spec.has_padding or not spec.volume:
        return tensor
    if spec.dtype.is_block:
        return pointwise.cast(with_padding(tensor, value), spec, tensor)
    rows, columns = spec.pages_by_dimension[-2:]
    edges = kernels.Edges(rows, columns, *spec.shape_2d[-2:])
    builder = Builder("fill_padding", split(tensor.home, spec.page_count // (rows * columns) * edges.in_a_plane))
    block = min(busiest(builder.work), DST_TILES)
    builder.cb(kernels.CB_EDGES, "edge tiles", spec.dtype, block)
    pattern, data_op = mover.bit_pattern(value, spec.dtype), tensor.snapshot.data_op
    builder.dataflow(
        READER,
        kernels.fill_padding,
        tensor=tensor.accessor,
        edges=edges,
        value=pattern,
        itemsize=spec.dtype.itemsize,
        block=block,
    )
    builder.launch([tensor], tensor).storage.contents.data_op = data_op
    return tensor


def with_padding(tensor: Tensor, value: float) -> Tensor:
    """A copy whose padding holds this value. A block float becomes bfloat16, so that no data loses digits."""
    if tensor.dtype.is_block:
        return fill_padding(pointwise.as_dtype(tensor, layout.row_dtype(tensor.dtype)), value)
    return fill_padding(mover.copied(tensor, replace(tensor.spec, memory=DRAM_MEMORY_CONFIG)), value)


def narrowed(result: Tensor, spec: TensorSpec, given: Tensor | None = None) -> Tensor:
    """An op's 32-bit result in its final format. The padding is zeroed first, so that it cannot set an exponent."""
    return pointwise.cast(fill_padding(result, 0), spec, given)


@operation
def fill_implicit_tile_padding(
    input_tensor: Tensor, fill_value: float, *, memory_config: MemoryConfig | None = None
) -> Tensor:
    require(input_tensor.buffer and input_tensor.spec.tiled, "FillPad should only be used for tile layout")
    if memory_config not in (None, input_tensor.memory_config()):
        raise not_modelled("ttnn.fill_implicit_tile_padding(memory_config=...)")
    require_fillable(input_tensor)
    expect(None, input_tensor)
    if input_tensor.dtype.is_block and input_tensor.spec.has_padding:
        return pointwise.cast(with_padding(input_tensor, fill_value), input_tensor.spec)
    return fill_padding(input_tensor, fill_value)
