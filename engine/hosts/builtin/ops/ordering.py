"""argmax and topk."""

from typing import Any

from engine.errors import require
from engine.hardware.addresses import round_up
from engine.hardware.formats import BFLOAT16, FLOAT32, INT32, UINT32, USUAL_FLOATS, DataType
from engine.hosts.builtin.operation import expect, operation
from engine.hosts.builtin.ops import layout, mover, permuting, pointwise, reshaping
from engine.hosts.builtin.ops.builder import Builder, busiest, split
from engine.hosts.builtin.ops.kernels import ordering as kernels
from engine.hosts.builtin.ops.kernels.moves import READ_ALIGNMENT
from engine.hosts.builtin.ops.keywords import on_chosen_cores, only_at_default
from engine.hosts.builtin.ops.outputs import make_output, output_spec, require_dtype, scratch
from engine.hosts.builtin.ops.reductions import reduced_dims, reduced_shape
from engine.hosts.builtin.tensor import Tensor, allocate
from engine.placement.config import Layout, MemoryConfig
from engine.placement.spec import normalize_dim
from engine.program import READER

_CHUNK_BYTES = 16384


def _swapped(rows: Tensor, dim: int) -> Tensor:
    """A row-major tensor in which this dimension has changed places with the last."""
    order = list(range(len(rows.shape)))
    if not order or dim == order[-1]:
        return layout.whole_rows(rows)
    order[dim], order[-1] = order[-1], order[dim]
    return permuting.permuted(rows, order, scratch(rows, [rows.shape[d] for d in order]), 0)


def _choose(name: str, rows: Tensor, keep: int, largest: bool, with_values: bool) -> tuple[Tensor, Tensor | None]:
    """The positions of the best values of each row, and those values."""
    shape, size = (*rows.shape[:-1], keep), rows.dtype.itemsize
    indices = allocate(scratch(rows, shape, UINT32), rows.home)
    values = allocate(scratch(rows, shape), rows.home) if with_values else None
    builder = Builder(name, split(rows.home, indices.spec.page_count))
    chunk_bytes, pitch = min(round_up(rows.spec.page_bytes, READ_ALIGNMENT), _CHUNK_BYTES), indices.accessor.page_size
    block = mover.slots_a_block(busiest(builder.work), max(chunk_bytes, keep * READ_ALIGNMENT))
    builder.cb(kernels.CB_ROW, "rows", rows.dtype, block, chunk_bytes, chunk_bytes // size)
    builder.cb(kernels.CB_INDICES, "indices", UINT32, block, pitch, pitch // 4)
    if values is not None:
        builder.cb(kernels.CB_VALUES, "values", rows.dtype, block, pitch, pitch // size)
        builder.cb(kernels.CB_LANDING, "unaligned", rows.dtype, block * keep, READ_ALIGNMENT)
    builder.dataflow(
        READER,
        kernels.choose,
        rows=rows.accessor,
        indices=indices.accessor,
        values=None if values is None else values.accessor,
        width=rows.spec.shape_2d[-1],
        dtype=rows.dtype,
        keep=keep,
        largest=largest,
        chunk=chunk_bytes // size,
        block=block,
    )
    return builder.launch([rows], indices, *([] if values is None else [values])), values


@operation
@on_chosen_cores
@only_at_default(enable_secondary_dm=None)
def argmax(
    input_tensor: Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    memory_config: MemoryConfig | None = None,
    output_tensor: Tensor | None = None,
) -> Tensor:
    """The least index at which the maximum stands. As in torch, a NaN is the maximum."""
    own, dims = input_tensor.spec, reduced_dims(input_tensor, dim)
    require(own.volume, "Expected reduction dim to have non-zero size for argmax")
    require(dim is not None or not own.tiled, "For inputs with TILE layout, dim parameter must be specified!")
    allowed = (BFLOAT16, FLOAT32) if own.tiled else (BFLOAT16, FLOAT32, INT32, UINT32, DataType.UINT16)
    require_dtype(input_tensor, allowed, f"An input of argmax with {own.layout.name} layout")
    require(not input_tensor.is_sharded(), "Only INTERLEAVED memory layout is supported for inputs of argmax")
    spec = output_spec(
        input_tensor, memory_config, reduced_shape(input_tensor, dims, keepdim), UINT32, Layout.ROW_MAJOR
    )
    expect(lambda torch, x: x.argmax(dim).reshape(spec.shape), input_tensor)
    rows = layout.as_rows(input_tensor)
    if dim is None:
        rows = reshaping.reshaped(rows, scratch(rows, [own.volume]))
    axis = dims[-1] % max(len(rows.shape), 1)
    indices = _choose("argmax", _swapped(rows, axis), 1, largest=True, with_values=False)[0]
    result = reshaping.reshaped(_swapped(indices, axis), spec)
    return result if output_tensor is None else mover.copy(result, make_output(result, spec, output_tensor))


@operation
@on_chosen_cores
@only_at_default(indices_tensor=None, output_tensor=None)
def topk(
    input_tensor: Tensor,
    k: int = 32,
    dim: int = -1,
    largest: bool = True,
    sorted: bool = True,
    *,
    memory_config: MemoryConfig | None = None,
    stable: bool = False,
) -> list[Tensor]:
    """The values and their indices. They are always sorted, and ties keep their order, as any setting allows."""
    own = input_tensor.spec
    require(own.tiled, "The input must be in tiled format")
    require_dtype(input_tensor, USUAL_FLOATS, "Input tensor")
    require(own.shape and not input_tensor.is_sharded(), "topk takes an interleaved tensor of rank 1 or more")
    dim = normalize_dim(dim, len(own.shape))
    require(
        0 <= k <= own.shape[dim], f"K cannot be larger than the dimension size! K={k}, dimension size={own.shape[dim]}"
    )
    spec = output_spec(input_tensor, memory_config, [*own.shape[:dim], k, *own.shape[dim + 1 :]])
    narrow = own.dtype is not FLOAT32 and own.padded_shape[dim - len(own.shape)] < 1 << 16
    index_spec = spec.derive(dtype=DataType.UINT16 if narrow else UINT32)
    if not spec.volume:
        return [Builder("topk", {}).launch([], allocate(empty, input_tensor.home)) for empty in (spec, index_spec)]

    def reference(torch: Any, x: Any) -> Any:
        return x.topk(k, dim, largest)

    expect(reference, input_tensor)
    indices, values = _choose("topk", _swapped(layout.as_rows(input_tensor), dim), k, largest, with_values=True)
    assert values is not None
    return [layout.tilized(_swapped(values, dim), spec), pointwise.cast(_swapped(indices, dim), index_spec)]
