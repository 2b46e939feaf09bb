"""New shapes for the same values. Where the pages stay as they are, the result is a view, as in ttnn."""

import math
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum
from typing import Any

from engine.errors import require
from engine.hardware.tiles import TILE
from engine.hosts.builtin.operation import expect, operation
from engine.hosts.builtin.ops import host, layout, mover
from engine.hosts.builtin.ops.keywords import on_chosen_cores, only_at_default
from engine.hosts.builtin.ops.outputs import output_spec
from engine.hosts.builtin.tensor import Tensor, allocate
from engine.placement.config import MemoryConfig, TensorMemoryLayout
from engine.placement.fitting import without_idle_cores
from engine.placement.spec import TensorSpec, normalize_dim

TileReshapeMapMode = Enum("TileReshapeMapMode", ["CACHE", "RECREATE"])


def _resolved(shape: Any, volume: int) -> tuple[int, ...]:
    sizes = [int(size) for size in (shape if hasattr(shape, "__iter__") else [shape])]
    known = math.prod(size for size in sizes if size != -1)
    if sizes.count(-1) == 1 and known > 0:
        sizes[sizes.index(-1)] = volume // known
    require(
        math.prod(sizes) == volume and min(sizes, default=0) >= 0,
        f"Invalid arguments to reshape: the shape {list(shape) if hasattr(shape, '__iter__') else shape} does not "
        f"hold {volume} elements",
    )
    return tuple(sizes)


def viewed(tensor: Tensor, shape: Sequence[int]) -> Tensor | None:
    """The same storage under a new shape, if that puts every value in its right place."""
    own, spec = tensor.spec, tensor.spec.derive(shape=tuple(shape))
    heights = (own.shape_2d[-2], spec.shape_2d[-2])
    same_rows = not own.tiled or heights[0] == heights[1] or heights[0] % TILE == heights[1] % TILE == 0
    if own.shape_2d[-1] == spec.shape_2d[-1] and same_rows and own.matrix_shape == spec.matrix_shape:
        return Tensor.over(spec, tensor.storage)
    return None


def same_or_moved(tensor: Tensor, shape: Sequence[int], memory: MemoryConfig | None) -> Tensor:
    """The result of an op that changes nothing. As in ttnn it shares its input's memory, unless it must move."""
    return reshaped(tensor, output_spec(tensor, memory, shape))


def reshaped(tensor: Tensor, spec: TensorSpec, pad_value: float = 0) -> Tensor:
    if tensor.layout is spec.layout and (view := viewed(tensor, spec.shape)):
        return view if view.spec.memory == spec.memory else mover.copied(view, spec)
    return first_elements(layout.as_rows(tensor), spec, pad_value)


def first_elements(rows: Tensor, spec: TensorSpec, pad_value: float = 0) -> Tensor:
    """As many of a row-major tensor's elements as `spec` holds, in order."""
    if not (spec.tiled and (view := viewed(rows, spec.shape))):
        view = allocate(layout.rows_spec(rows, spec), rows.home)
        mover.move("reshape", mover.in_order(rows, view, spec.volume), [rows], view)
    return layout.in_layout(view, spec, pad_value)


@operation
@on_chosen_cores
@only_at_default(reshape_tile_mode=TileReshapeMapMode.CACHE, skip_padding_fill=False)
def reshape(
    input_tensor: Tensor,
    shape: Any = None,
    padded_shape: Any = None,
    *,
    logical_shape: Any = None,
    memory_config: MemoryConfig | None = None,
    pad_value: float | None = None,
) -> Tensor:
    """With the same number of elements, a padded shape changes nothing. With another, the pages get a new shape."""
    shape = logical_shape if shape is None else shape
    if padded_shape is not None and math.prod(shape) != input_tensor.spec.volume:
        return _relabelled(input_tensor, tuple(shape), tuple(padded_shape))
    sizes = _resolved(shape, input_tensor.spec.volume)
    expect(lambda torch, x: x.reshape(sizes), input_tensor)
    if memory_config in (None, input_tensor.memory_config()) and (view := viewed(input_tensor, sizes)):
        return view
    if input_tensor.device() is None:
        return host.from_values(
            input_tensor.snapshot.values().reshape(sizes), input_tensor.spec.derive(shape=sizes), None
        )
    spec = output_spec(input_tensor, memory_config, sizes)
    trims = memory_config is None and spec.memory.memory_layout is TensorMemoryLayout.BLOCK_SHARDED
    return reshaped(input_tensor, without_idle_cores(spec) if trims else spec, pad_value or 0)


def _relabelled(tensor: Tensor, shape: tuple[int, ...], padded: tuple[int, ...]) -> Tensor:
    """The two-shape form: the same pages, with another logical shape."""
    spec = tensor.spec.derive(shape=shape)
    spec = spec if spec.padded_shape == padded else replace(spec, padded_to=padded)
    fits = len(padded) == len(spec.shape_2d) and all(
        size <= most for size, most in zip(spec.shape_2d, padded, strict=True)
    )
    require(
        fits and (spec.matrix_shape, spec.page_shape) == (tensor.spec.matrix_shape, tensor.spec.page_shape),
        f"Invalid arguments to reshape: {list(shape)} padded to {list(padded)} does not fit the pages of "
        f"{tensor.spec.describe()}",
    )
    return Tensor.over(spec, tensor.storage)


@operation
def view(input_tensor: Tensor, shape: Any) -> Tensor:
    sizes = _resolved(shape, input_tensor.spec.volume)
    result = viewed(input_tensor, sizes)
    require(
        result is not None,
        f"Invalid view: {list(input_tensor.shape)} cannot become {list(sizes)} in place. The last dimension must not "
        "change, and in tile layout the second to last must stay the same or be a multiple of 32. Use ttnn.reshape.",
    )
    return result  # type: ignore[return-value]


def _reshape_as_part(tensor: Tensor, shape: Sequence[int]) -> Tensor:
    expect(lambda torch, x: x.reshape(tuple(shape)), tensor)
    return reshape(tensor, shape)


@operation
def squeeze(input_tensor: Tensor, dim: int | Sequence[int] | None = None) -> Tensor:
    shape = input_tensor.spec.shape
    dims = (
        range(len(shape))
        if dim is None
        else [normalize_dim(d, len(shape)) for d in (dim if isinstance(dim, Sequence) else [dim])]
    )
    return _reshape_as_part(input_tensor, [size for d, size in enumerate(shape) if size != 1 or d not in dims])


@operation
def unsqueeze(input_tensor: Tensor, dim: int) -> Tensor:
    shape = input_tensor.spec.shape
    position = normalize_dim(dim, len(shape) + 1)
    return _reshape_as_part(input_tensor, (*shape[:position], 1, *shape[position:]))


@operation
def unsqueeze_to_4D(input_tensor: Tensor) -> Tensor:
    require(len(input_tensor.shape) <= 4, "Tensor rank is greater than 4")
    return _reshape_as_part(input_tensor, input_tensor.shape.to_rank(4))
