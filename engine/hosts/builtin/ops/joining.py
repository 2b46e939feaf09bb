"""Putting tensors together: concat, stack and repeat."""

from collections.abc import Sequence

from engine.errors import refusal, require
from engine.hardware.tiles import TILE
from engine.hosts.builtin.operation import expect, operation
from engine.hosts.builtin.ops import layout, mover, reshaping
from engine.hosts.builtin.ops.keywords import on_chosen_cores, only_at_default
from engine.hosts.builtin.ops.outputs import output_spec, rescaled, scratch, spread
from engine.hosts.builtin.tensor import Tensor, allocate
from engine.placement.config import DRAM_MEMORY_CONFIG, MemoryConfig
from engine.placement.spec import normalize_dim


@operation
@on_chosen_cores
@only_at_default(groups=1, output_tensor=None)
def concat(tensors: Sequence[Tensor], dim: int = 0, *, memory_config: MemoryConfig | None = None) -> Tensor:
    """The result has the layout of the first tensor."""
    require(len(tensors) > 0, "ttnn.concat: expected a non-empty list of Tensors!")
    first = tensors[0]
    require(first.shape, "concat needs tensors of rank 1 or more")
    dim, rank = normalize_dim(dim, len(first.shape)), len(first.shape)
    for tensor in tensors:
        if len(tensor.shape) != rank or any(
            a != b for d, (a, b) in enumerate(zip(first.shape, tensor.shape, strict=True)) if d != dim
        ):
            raise refusal(
                "All dimensions must be the same size except for the dimension along which the contenation is taking "
                f"place. {list(first.shape)} and {list(tensor.shape)} differ outside dimension {dim}."
            )
        require(
            tensor.dtype is first.dtype,
            f"All Tensors should have same dtypes: {first.spec.describe()} and {tensor.spec.describe()}",
        )
        require(tensor.is_sharded() == first.is_sharded(), "All tensors must be sharded or all must be interleaved")
    expect(lambda torch, *parts: torch.cat(parts, dim), *tensors)
    shape = [sum(tensor.shape[dim] for tensor in tensors) if d == dim else size for d, size in enumerate(first.shape)]
    if len(tensors) == 1:
        return reshaping.same_or_moved(first, shape, memory_config or DRAM_MEMORY_CONFIG)
    whole_tiles = dim < rank - 2 or all(tensor.shape[dim] % TILE == 0 for tensor in tensors[:-1])
    unpadded = dim < rank - 2 or all(tensor.shape[dim] % TILE == 0 for tensor in tensors)
    require(
        len({tensor.layout for tensor in tensors}) == 1 or unpadded,
        "ttnn.concat: expected all input tensors to be in tile layout, since they meet within a tile",
    )
    # ttnn joins padded tensors as rows, so a block float comes back as bfloat16.
    dtype = first.dtype if unpadded and rank > 1 else layout.row_dtype(first.dtype)
    spec = output_spec(first, memory_config or DRAM_MEMORY_CONFIG, shape, dtype)
    by_tiles = whole_tiles and dtype is first.dtype and all(tensor.spec.tiled for tensor in tensors)
    sources = list(tensors) if by_tiles else [layout.as_rows(tensor) for tensor in tensors]
    output = allocate(spec if by_tiles else layout.rows_spec(first, spec), first.home)
    parts, start = [], 0
    for source in sources:
        sizes = mover.cells(source, logical=True)
        parts.append(mover.runs(sizes, mover.box(source), mover.box(output, [start] + [0] * (rank - 1 - dim))))
        start += sizes[dim - rank]
    return layout.in_layout(mover.move("concat", parts, sources, output), spec)


@operation
def stack(input_tensors: Sequence[Tensor], dim: int) -> Tensor:
    require(len(input_tensors) > 0, "Stack expects at least one tensor")
    dim = normalize_dim(dim, len(input_tensors[0].shape) + 1)
    result = concat([reshaping.unsqueeze(tensor, dim) for tensor in input_tensors], dim)
    expect(lambda torch, *parts: torch.stack(parts, dim), *input_tensors)
    return result


@operation
@only_at_default(optional_output_tensor=None)
def repeat(input_tensor: Tensor, repeat_dims: Sequence[int], *, memory_config: MemoryConfig | None = None) -> Tensor:
    repeats, own = [int(count) for count in repeat_dims], input_tensor.spec.shape
    require(min(repeats, default=0) >= 0, f"Repeat counts must not be negative: {repeats}")
    repeats = [1] * (len(own) - len(repeats)) + repeats
    padded = (1,) * (len(repeats) - len(own)) + own
    expect(lambda torch, x: x.repeat(repeats), input_tensor)
    shape = [size * count for size, count in zip(padded, repeats, strict=True)]
    if all(count == 1 for count in repeats):
        return reshaping.same_or_moved(input_tensor, shape, memory_config)
    if memory_config is None:
        spec, only_widens = scratch(input_tensor, shape), all(count == 1 for count in repeats[:-1])
        scaled = rescaled(input_tensor, spec) if only_widens else None
        spec = scaled or spread(input_tensor, spec, input_tensor.memory_config())
    else:
        spec = output_spec(input_tensor, memory_config, shape)
    by_tiles = spec.tiled and all(
        count == 1 or size % TILE == 0 for size, count in zip(padded[-2:], repeats[-2:], strict=True)
    )
    source = input_tensor if by_tiles else layout.as_rows(input_tensor)
    output = allocate(spec if by_tiles else layout.rows_spec(source, spec), source.home)
    rank = len(mover.cells(output))
    sizes, counts = ((1,) * (rank - len(part)) + tuple(part) for part in (mover.cells(source, logical=True), repeats))
    source_strides = (0,) * (rank - len(mover.cells(source))) + tuple(mover.box(source).row_strides)
    # Each dimension becomes two loops: over the copies, and within one.
    loops = [size for pair in zip(counts[:-1], sizes, strict=False) for size in pair]
    reads = [stride for own_stride in source_strides for stride in (0, own_stride)]
    writes = [
        stride * factor
        for stride, size in zip(mover.box(output).row_strides, sizes, strict=False)
        for factor in (size, 1)
    ]
    parts = mover.runs(
        (*loops, sizes[-1] * counts[-1]), mover.Box(source, reads, cycles=True), mover.Box(output, writes)
    )
    return layout.in_layout(mover.move("repeat", [parts], [source], output), spec)
