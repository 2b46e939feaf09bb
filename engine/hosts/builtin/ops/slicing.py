"""Taking tensors apart: slice, indexing, split and chunk."""

import builtins
import operator
from collections.abc import Sequence
from typing import Any

from engine.errors import not_modelled, require
from engine.hardware.addresses import ceil_div
from engine.hardware.tiles import TILE
from engine.hosts.builtin.operation import expect, operation
from engine.hosts.builtin.ops import host, layout, mover, reshaping
from engine.hosts.builtin.ops.keywords import on_chosen_cores, only_at_default
from engine.hosts.builtin.ops.outputs import make_output, output_spec
from engine.hosts.builtin.tensor import Tensor, allocate
from engine.placement.config import DRAM_MEMORY_CONFIG, MemoryConfig, ShardSpec, TensorMemoryLayout
from engine.placement.spec import TensorSpec, normalize_dim


def _ranges(tensor: Tensor, starts: Sequence[int], stops: Sequence[int], steps: Sequence[int]) -> list[range]:
    spec = tensor.spec
    require(
        len(starts) == len(stops) == len(steps) == len(spec.shape),
        f"Input rank {len(spec.shape)} and the numbers of begins ({len(starts)}), ends ({len(stops)}) and steps "
        f"({len(steps)}) must match",
    )
    room = spec.padded_shape[len(spec.padded_shape) - len(spec.shape) :] if spec.tiled else spec.shape
    ranges = []
    for size, most, *bounds, step in zip(spec.shape, room, starts, stops, steps, strict=True):
        start, stop = (max(operator.index(at) + size, 0) if at < 0 else operator.index(at) for at in bounds)
        require(step > 0, f"Step must be positive, not {step}")
        require(stop <= most, f"Ends {stop} must be less than or equal to the shape of the tensor {most}")
        ranges.append(range(start, max(stop, start), step))
    return ranges


def _sliced_spec(tensor: Tensor, shape: Sequence[int], memory_config: MemoryConfig | None) -> TensorSpec:
    """A height-sharded tensor keeps its shard height, and its shards take the new width."""
    memory, shard = tensor.spec.memory, tensor.spec.memory.shard_spec
    if memory_config is None and shard and memory.memory_layout is TensorMemoryLayout.HEIGHT_SHARDED:
        height, width = tensor.spec.derive(shape=tuple(shape), memory=DRAM_MEMORY_CONFIG).matrix_shape
        if height == tensor.spec.matrix_shape[0] and width:
            memory_config = MemoryConfig(
                memory.memory_layout,
                memory.buffer_type,
                ShardSpec(shard.grid, (shard.extent[0], width), shard.orientation),
            )
    return output_spec(tensor, memory_config, shape)


def sliced(
    tensor: Tensor, ranges: Sequence[range], memory_config: MemoryConfig | None = None, pad_value: float = 0
) -> Tensor:
    shape = tuple(map(len, ranges))
    parts = tuple(builtins.slice(part.start, part.stop, part.step) for part in ranges)
    tensor = layout.widened(tensor, [part.stop if part else 0 for part in ranges])
    expect(lambda torch, x: x[parts], tensor)
    if tensor.device() is None:
        return host.from_values(tensor.snapshot.values()[parts], tensor.spec.derive(shape=shape), None)
    spec = _sliced_spec(tensor, shape, memory_config)
    if (
        shape == tensor.spec.shape
        and spec.padded_shape == tensor.spec.padded_shape
        and spec.memory == tensor.spec.memory
    ):
        return Tensor.over(spec, tensor.storage)
    starts, steps = [part.start for part in ranges], [part.step for part in ranges]
    require(max(steps, default=1) == 1 or not spec.dtype.is_block, "Strided slice is not supported for BFLOAT8 tensors")
    if spec.tiled and all(part.start % TILE == 0 and part.step == 1 for part in ranges[-2:]):
        # Whole tiles are copied, so what was cut off stays behind as padding.
        starts[-2:] = [start // TILE for start in starts[-2:]]
        output = allocate(spec, tensor.home)
    else:
        # As in ttnn, a block float that is cut as rows comes back as bfloat16.
        tensor, spec = layout.as_rows(tensor), spec.derive(dtype=layout.row_dtype(spec.dtype))
        output = allocate(layout.rows_spec(tensor, spec), tensor.home)
    mover.move(
        "slice",
        [mover.runs(mover.cells(output), mover.box(tensor, starts, steps), mover.box(output))],
        [tensor],
        output,
    )
    return layout.in_layout(output, spec, pad_value)


@operation
@on_chosen_cores
@only_at_default(slice_dim=None, num_devices=None)
def slice(
    input_tensor: Tensor,
    slice_start: Sequence[int] = (),
    slice_end: Sequence[int] = (),
    slice_step: Sequence[int] | None = None,
    *,
    starts: Sequence[int] | None = None,
    ends: Sequence[int] | None = None,
    steps: Sequence[int] | None = None,
    memory_config: MemoryConfig | None = None,
    output_tensor: Tensor | None = None,
    pad_value: float | None = None,
) -> Tensor:
    """The bounds go by either of ttnn's two sets of names."""
    if any(isinstance(bound, Tensor) for bound in (slice_start, starts)):
        raise not_modelled("ttnn.slice with its bounds in tensors")
    starts, ends = starts or slice_start, ends or slice_end
    ranges = _ranges(input_tensor, starts, ends, steps or slice_step or [1] * len(starts))
    result = sliced(input_tensor, ranges, memory_config, pad_value or 0)
    return result if output_tensor is None else mover.copy(result, make_output(result, result.spec, output_tensor))


def _index(tensor: Tensor, key: Any) -> Tensor:
    keys, shape = list(key) if isinstance(key, tuple) else [key], tensor.spec.shape
    if odd := [
        part for part in keys if not (isinstance(part, builtins.slice) or part is Ellipsis or _is_integer(part))
    ]:
        raise not_modelled(f"indexing a tensor with {type(odd[0]).__name__}")
    given = sum(part is not Ellipsis for part in keys)
    if given > len(shape) or len(keys) - given > 1:
        raise IndexError(f"Too many indices for a tensor of shape {list(shape)}")
    gap = keys.index(Ellipsis) if Ellipsis in keys else len(keys)
    keys[gap : gap + 1] = [builtins.slice(None)] * (len(shape) - given)
    bounds = []
    for part, size in zip(keys, shape, strict=True):
        if isinstance(part, builtins.slice):
            bounds.append(
                (part.start or 0, size if part.stop is None else part.stop, 1 if part.step is None else part.step)
            )
        elif -size <= part < size:
            bounds.append((part % size, part % size + 1, 1))
        else:
            raise IndexError(f"Index {part} is out of bounds for a dimension of size {size}")
    ranges = _ranges(tensor, *(zip(*bounds, strict=True) if bounds else ((), (), ())))
    kept = [len(part) for part, given_as in zip(ranges, keys, strict=True) if isinstance(given_as, builtins.slice)]
    if len(kept) == len(ranges):
        return sliced(tensor, ranges)
    tensor = layout.widened(tensor, [part.stop if part else 0 for part in ranges])
    expect(
        lambda torch, x: x[tuple(builtins.slice(p.start, p.stop, p.step) for p in ranges)].reshape(kept),
        tensor,
    )
    return reshaping.reshape(sliced(tensor, ranges), kept)


def _is_integer(value: Any) -> bool:
    return hasattr(value, "__index__") and not isinstance(value, bool) and not getattr(value, "ndim", 0)


index = operation(_index, "slice")


@operation
def split(
    input_tensor: Tensor, split_size: int | Sequence[int], dim: int = 0, *, memory_config: MemoryConfig | None = None
) -> list[Tensor]:
    shape = input_tensor.spec.shape
    require(shape, "split needs a tensor of rank 1 or more")
    dim = normalize_dim(dim, len(shape))
    if isinstance(split_size, Sequence):
        sizes = list(split_size)
        require(
            sum(sizes) == shape[dim] and min(sizes) >= 0,
            f"The split sizes {sizes} must add up to the dimension's size, {shape[dim]}",
        )
    else:
        require(split_size > 0, f"split_size must be greater than 0, not {split_size}")
        sizes = [min(split_size, shape[dim] - start) for start in range(0, max(shape[dim], 1), split_size)]
    parts, start = [], 0
    for size in sizes:
        parts.append(
            sliced(
                input_tensor,
                [range(start, start + size) if d == dim else range(n) for d, n in enumerate(shape)],
                memory_config,
            )
        )
        start += size
    return parts


@operation
def chunk(input_tensor: Tensor, chunks: int, dim: int = 0) -> list[Tensor]:
    require(chunks > 0, f"Number of chunks must be greater than 0, not {chunks}")
    return split(
        input_tensor, max(ceil_div(input_tensor.shape[normalize_dim(dim, len(input_tensor.shape))], chunks), 1), dim
    )
