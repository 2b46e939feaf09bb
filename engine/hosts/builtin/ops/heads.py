"""Splitting a projection into attention heads, and joining them again."""

from collections.abc import Sequence

from engine.errors import not_modelled, require
from engine.hardware.formats import USUAL_FLOATS
from engine.hardware.tiles import TILE
from engine.hosts.builtin.operation import expect, operation
from engine.hosts.builtin.ops import permuting, reducer
from engine.hosts.builtin.ops.kernels.walks import Walk
from engine.hosts.builtin.ops.keywords import only_at_default
from engine.hosts.builtin.ops.outputs import output_spec, require_dtype, require_tiled
from engine.hosts.builtin.tensor import Tensor
from engine.placement.config import MemoryConfig


def _heads(source: Tensor, first: int, count: int, size: int, transposed: bool, memory: MemoryConfig | None) -> Tensor:
    """`count` heads of `size` columns each, from column `first`, as [batch, heads, sequence, size]."""
    batch, length, (rows, columns) = source.shape[0], source.shape[-2], source.spec.pages_by_dimension[-2:]
    sizes, strides, shape = [rows, size // TILE], [columns, 1], [length, size]
    order = -1 if transposed else 1
    walk = Walk.over([batch, count, *sizes[::order]], [rows * columns, size // TILE, *strides[::order]], first // TILE)
    spec = output_spec(source, memory, [batch, count, *shape[::order]])
    return permuting.gather_tiles("split_heads", source, walk, spec, transposed)


def _split(
    queries: Tensor,
    others: Tensor | None,
    heads: int,
    kv_heads: int | None,
    transpose_key: bool,
    memory: MemoryConfig | None,
) -> tuple[Tensor, Tensor, Tensor]:
    sources, kv_heads = [tensor for tensor in (queries, others) if tensor is not None], kv_heads or heads
    require_tiled("the splitting of heads", *sources)
    require_dtype(queries, USUAL_FLOATS, "The input")
    if any(source.is_sharded() for source in sources):
        raise not_modelled("splitting a sharded tensor into heads, whose columns ttnn takes in another order,")
    shares = heads + 2 * kv_heads if others is None else heads
    require(
        heads > 0 and queries.shape[-1] % shares == 0,
        f"Unsupported input shape: {list(queries.shape)} does not hold {shares} equal heads",
    )
    size = queries.shape[-1] // shares
    require(size % TILE == 0, f"Invalid head size: {size}. The head size must be a multiple of the tile width (32).")
    require(
        others is None or others.shape == (*queries.shape[:-1], 2 * kv_heads * size),
        f"The keys and values must have the batch and sequence of the queries, and {2 * kv_heads} heads of {size}",
    )
    expect(
        lambda torch, x: x[..., : heads * size].reshape(x.shape[0], -1, heads, size).transpose(1, 2),
        queries,
    )
    rest, first = reducer.plain_tiles(sources[-1]), heads * size if others is None else 0
    return (
        _heads(reducer.plain_tiles(queries), 0, heads, size, False, memory),
        _heads(rest, first, kv_heads, size, transpose_key, memory),
        _heads(rest, first + kv_heads * size, kv_heads, size, False, memory),
    )


@operation
@only_at_default(use_falcon7b_backend=False)
def split_query_key_value_and_split_heads(
    input_tensor: Tensor,
    kv_input_tensor: Tensor | None = None,
    *,
    num_heads: int,
    num_kv_heads: int | None = None,
    transpose_key: bool = True,
    memory_config: MemoryConfig | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    rank = len(input_tensor.shape)
    require(rank == 3, f"Invalid input tensor: expected 3 dimensions, but found {rank}.")
    return _split(input_tensor, kv_input_tensor, num_heads, num_kv_heads, transpose_key, memory_config)


@operation
@only_at_default(kv_tied=False, output_tensors=None)
def nlp_create_qkv_heads(
    input: Tensor,
    input_kv: Tensor | None = None,
    *,
    num_heads: int,
    num_kv_heads: int | None = None,
    transpose_k_heads: bool = True,
    memory_config: MemoryConfig | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    require(
        len(input.shape) == 4 and input.shape[1] == 1,
        f"Unsupported input shape {list(input.shape)}: it must be [batch, 1, sequence, width]",
    )
    return _split(input, input_kv, num_heads, num_kv_heads, transpose_k_heads, memory_config)


def _joined(tensor: Tensor, middle: Sequence[int], memory: MemoryConfig | None) -> Tensor:
    require(len(tensor.shape) == 4, f"Input tensor must have rank 4. Shape: {tensor.shape}")
    require_tiled("the joining of heads", tensor)
    require_dtype(tensor, USUAL_FLOATS, "The input")
    batch, heads, length, size = tensor.shape
    require(size % TILE == 0, f"Head size must be a multiple of 32 but was found to be {size}.")
    spec, tiles = output_spec(tensor, memory, [batch, *middle, length, heads * size]), reducer.plain_tiles(tensor)
    expect(lambda torch, x: x.transpose(1, 2).reshape(spec.shape), tensor)
    rows, columns = tiles.spec.pages_by_dimension[-2:]
    walk = Walk.over([batch, rows, heads, columns], [heads * rows * columns, columns, rows * columns, 1])
    return permuting.gather_tiles("join_heads", tiles, walk, spec)


@operation
def concatenate_heads(input_tensor: Tensor, *, memory_config: MemoryConfig | None = None) -> Tensor:
    return _joined(input_tensor, [], memory_config)


@operation
def nlp_concat_heads(input_tensor: Tensor, *, memory_config: MemoryConfig | None = None) -> Tensor:
    return _joined(input_tensor, [1], memory_config)
