"""embedding."""

from enum import Enum
from typing import Any

from engine.errors import require
from engine.hardware.formats import UINT32, DataType
from engine.ops import layout as layouts
from engine.ops import mover, pointwise
from engine.ops.builder import Builder, busiest, split
from engine.ops.kernels import lookup
from engine.ops.kernels.moves import READ_ALIGNMENT
from engine.ops.outputs import output_spec, scratch
from engine.placement.config import Layout, MemoryConfig
from engine.program import READER, WRITER
from engine.runtime.operation import expect, operation
from engine.runtime.tensor import Tensor, allocate


class EmbeddingsType(Enum):
    GENERIC = 0
    PADDED = 1
    BINARY = 2


@operation
def embedding(
    input_tensor: Tensor,
    weight: Tensor,
    *,
    padding_idx: int | None = None,
    layout: Layout | None = None,
    embeddings_type: Any = None,
    dtype: DataType | None = None,
    memory_config: MemoryConfig | None = None,
) -> Tensor:
    """As in torch's forward pass, the row at padding_idx is looked up like any other."""
    *outer, vocabulary, width = weight.spec.shape_2d
    require(all(size == 1 for size in outer), f"The weight must be one matrix, not {list(weight.shape)}")
    chosen = input_tensor.read().values().astype("int64")
    require(
        not chosen.size or 0 <= chosen.min() <= chosen.max() < vocabulary,
        f"The indices run from {chosen.min(initial=0)} to {chosen.max(initial=0)}, but the weight has {vocabulary} "
        "rows",
    )
    tokens = input_tensor.spec.shape
    shape = (tokens[0], tokens[-1], width) if len(tokens) == 4 and tokens[1:3] == (1, 1) else (*tokens, width)
    expect(
        lambda torch, ids, table: table.reshape(vocabulary, width)[ids.long()].reshape(shape),
        input_tensor,
        weight,
        moves=True,
    )
    spec = output_spec(input_tensor, memory_config, shape, dtype or weight.dtype, layout or weight.layout)
    indices = (
        input_tensor
        if input_tensor.dtype.is_integer and input_tensor.dtype.bits == 32
        else pointwise.as_dtype(input_tensor, UINT32)
    )
    indices, table = (layouts.whole_rows(layouts.as_rows(tensor)) for tensor in (indices, weight))
    direct = not spec.tiled and spec.page_grid[1] == 1 and spec.dtype is table.dtype
    rows = allocate(spec if direct else scratch(table, shape), table.home)
    builder, slot = (
        Builder("embedding", split(rows.home, rows.spec.page_count)),
        mover.slot_bytes(table.spec.page_bytes, aligned=True),
    )
    block = mover.slots_a_block(busiest(builder.work), slot)
    builder.cb(lookup.CB_ROWS, "rows", table.dtype, block, slot)
    builder.cb(lookup.CB_INDICES, "indices", UINT32, block, READ_ALIGNMENT)
    shared = {"row_bytes": table.spec.page_bytes, "slot": slot, "block": block}
    builder.dataflow(
        READER,
        lookup.gather_rows,
        indices=indices.accessor,
        per_row=indices.spec.shape_2d[-1],
        table=table.accessor,
        **shared,
    )
    builder.dataflow(WRITER, lookup.write_rows, output=rows.accessor, **shared)
    builder.launch([indices, table], rows)
    if direct or (spec.tiled and not pointwise.conversion(rows.dtype, spec.dtype)):
        return layouts.in_layout(rows, spec)
    return mover.copy(rows, allocate(spec, rows.home)) if spec.dtype is rows.dtype else pointwise.cast(rows, spec)
