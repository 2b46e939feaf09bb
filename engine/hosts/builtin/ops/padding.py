"""pad, in both of its call forms."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from engine.errors import require
from engine.hosts.builtin.operation import expect, operation
from engine.hosts.builtin.ops import host, mover, pointwise, tile_padding
from engine.hosts.builtin.ops.builder import Builder, split_pages
from engine.hosts.builtin.ops.kernels import padding as kernels
from engine.hosts.builtin.ops.keywords import on_chosen_cores
from engine.hosts.builtin.ops.outputs import output_spec, require_fillable, scratch
from engine.hosts.builtin.ops.reshaping import same_or_moved
from engine.hosts.builtin.tensor import Tensor, allocate, with_shape
from engine.placement.config import BufferType, MemoryConfig, ShardSpec, TensorMemoryLayout
from engine.placement.spec import TensorSpec
from engine.program import READER, WRITER

_ROWS_AT_A_TIME = 256


def check_fit(tensor: Tensor, shape: Sequence[int], starts: Sequence[int]) -> None:
    require(
        all(0 <= start <= size - own for own, size, start in zip(tensor.shape, shape, starts, strict=True)),
        f"Output size cannot fit input with offset: {list(tensor.shape)} at {list(starts)} in {list(shape)}",
    )


def surround(source: Tensor, starts: Sequence[int], output: Tensor, value: float) -> Tensor:
    """Copy the source's rows or tiles into place, and fill the boxes around them."""
    inner, outer = mover.cells(source, logical=True), mover.cells(output)
    starts = (0,) * (len(outer) - len(starts)) + tuple(starts)
    parts = [mover.runs(inner, mover.box(source), mover.box(output, starts))]
    for dim, (start, size, whole) in enumerate(zip(starts, inner, outer, strict=True)):
        for first, length in ((0, start), (start + size, whole - start - size)):
            corner = (*starts[:dim], first, *[0] * (len(outer) - dim - 1))
            parts.append(mover.runs((*inner[:dim], length, *outer[dim + 1 :]), value, mover.box(output, corner)))
    return mover.move("pad", parts, [source], output)


def pad_rows(rows: Tensor, starts: Sequence[int], spec: TensorSpec, value: float) -> Tensor:
    return surround(rows, starts, allocate(spec, rows.home), value)


def pad_shard_widths(rows: Tensor, front: int, spec: TensorSpec, value: float) -> Tensor:
    output, itemsize = allocate(spec, rows.home), spec.dtype.itemsize
    builder = Builder("pad", split_pages(output))
    builder.alias(kernels.CB_SHARD, "input shard", rows)
    builder.alias(kernels.CB_PADDED, "output shard", output)
    shared = {"pitch": output.buffer.pages.pitch, "block": _ROWS_AT_A_TIME}
    builder.dataflow(WRITER, kernels.fill_rows, value=mover.bit_pattern(value, spec.dtype), itemsize=itemsize, **shared)
    builder.dataflow(
        READER,
        kernels.overlay_rows,
        row_bytes=rows.spec.page_bytes,
        source_pitch=rows.buffer.pages.pitch,
        front=front * itemsize,
        **shared,
    )
    return builder.launch([rows], output)


def pad_tiles(tensor: Tensor, spec: TensorSpec, value: float) -> Tensor:
    """The padding inside the tiles becomes data, so it is filled first; then whole tiles are added."""
    filled = tile_padding.with_padding(tensor, value)
    filled = with_shape(filled, filled.padded_shape)
    if filled.dtype is spec.dtype:
        return surround(filled, (), allocate(spec, tensor.home), value)
    return pointwise.cast(surround(filled, (), allocate(scratch(filled, spec.shape), tensor.home), value), spec)


def _only_widens_shards(own: TensorSpec, spec: TensorSpec) -> bool:
    shards = [
        side.memory.shard_spec
        for side in (own, spec)
        if side.memory.memory_layout is TensorMemoryLayout.HEIGHT_SHARDED and side.memory.buffer_type is BufferType.L1
    ]
    alike = (
        len(shards) == 2 and len({(shard.grid, shard.extent[0], shard.orientation) for shard in shards if shard}) == 1
    )
    return alike and own.shape[:-1] == spec.shape[:-1] and own.volume > 0


def stays_in_its_tiles(own: TensorSpec, shape: Sequence[int]) -> bool:
    """Then ttnn fills the input's own padding and gives a view of it, whatever the memory config."""
    return own.tiled and not own.dtype.is_block and own.derive(shape=shape).padded_shape == own.padded_shape


def _same_shards(own: TensorSpec, shape: Sequence[int]) -> MemoryConfig:
    """Shards keep their size along each side that they cut, so a grid with no spare core is refused."""
    memory, shard = own.memory, own.memory.shard_spec
    if shard is None or memory.interleaved:
        return memory
    height, width = TensorSpec(tuple(shape), own.dtype, own.layout).matrix_shape
    extent = {
        TensorMemoryLayout.HEIGHT_SHARDED: (shard.extent[0], width),
        TensorMemoryLayout.WIDTH_SHARDED: (height, shard.extent[1]),
    }.get(memory.memory_layout, shard.extent)
    return MemoryConfig(memory.memory_layout, memory.buffer_type, ShardSpec(shard.grid, extent, shard.orientation))


@operation
@on_chosen_cores
def pad(
    input_tensor: Tensor,
    padding: Any = None,
    *rest: Any,
    value: float | None = None,
    output_padded_shape: Sequence[int] | None = None,
    input_tensor_start: Sequence[int] | None = None,
    memory_config: MemoryConfig | None = None,
) -> Tensor:
    """(tensor, [(before, after), …], value), or (tensor, shape, start, value)."""
    own, arguments = input_tensor.spec, list(rest)
    given: list[Any] = list((output_padded_shape or ()) if padding is None else padding)
    if given and not hasattr(given[0], "__len__"):
        start = arguments.pop(0) if input_tensor_start is None and arguments else input_tensor_start
        if not isinstance(start, Iterable):
            raise TypeError("ttnn.pad to a shape needs an input_tensor_start, with an index for each dimension")
        shape, starts = [int(size) for size in given], list(start)
        require(
            len(shape) == len(starts) == len(own.shape),
            f"The shape {shape} and start {starts} must have the tensor's rank, {len(own.shape)}",
        )
    else:
        require(
            len(given) <= len(own.shape),
            f"ttnn.pad: padding must be the same length as the input tensor rank, {len(own.shape)}",
        )
        pairs = [(0, 0)] * (len(own.shape) - len(given)) + given
        shape, starts = (
            [size + sum(pair) for size, pair in zip(own.shape, pairs, strict=True)],
            [pair[0] for pair in pairs],
        )
    fills = arguments if value is None else [*arguments, value]
    if len(fills) != 1:
        raise TypeError(f"ttnn.pad needs one value, and was given {len(fills)}")
    fill = fills[0]
    check_fit(input_tensor, shape, starts)
    widths = [(start, size - start - inner) for inner, size, start in zip(own.shape, shape, starts, strict=True)]
    if input_tensor.device() is None:
        return host.from_values(
            np.pad(input_tensor.snapshot.values(), widths, constant_values=fill), own.derive(shape=shape), None
        )
    require(
        not (own.tiled and any(starts)),
        "ttnn.pad: on device tile padding does not support front padding. Use ROW_MAJOR_LAYOUT.",
    )
    require_fillable(input_tensor)
    flat = [int(width) for pair in reversed(widths) for width in pair]
    expect(
        lambda torch, x: torch.nn.functional.pad(x, flat, value=fill if x.is_floating_point() else int(fill)),
        input_tensor,
    )
    if tuple(shape) == own.shape:
        return same_or_moved(input_tensor, own.shape, memory_config)
    if stays_in_its_tiles(own, shape):
        return with_shape(tile_padding.fill_padding(input_tensor, fill), shape)
    spec = output_spec(input_tensor, memory_config or _same_shards(own, shape), shape)
    if own.tiled:
        return pad_tiles(input_tensor, spec, fill)
    if _only_widens_shards(own, spec):
        return pad_shard_widths(input_tensor, starts[-1] if starts else 0, spec, fill)
    return pad_rows(input_tensor, starts, spec, fill)
