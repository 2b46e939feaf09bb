"""embedding."""

from enum import Enum

from engine.errors import not_modelled, require
from engine.hardware.formats import BFLOAT16, UINT32, DataType
from engine.hosts.builtin.operation import expect, operation
from engine.hosts.builtin.ops import layout as layouts
from engine.hosts.builtin.ops import mover, pointwise
from engine.hosts.builtin.ops.builder import Builder, busiest, split
from engine.hosts.builtin.ops.kernels import lookup
from engine.hosts.builtin.ops.kernels.moves import READ_ALIGNMENT
from engine.hosts.builtin.ops.keywords import only_at_default
from engine.hosts.builtin.ops.outputs import output_spec, scratch
from engine.hosts.builtin.tensor import Tensor, allocate
from engine.placement.config import Layout, MemoryConfig
from engine.program import READER, WRITER


class EmbeddingsType(Enum):
    GENERIC = 0
    PADDED = 1
    BINARY = 2


def _check(indices: Tensor, weight: Tensor, kind: EmbeddingsType, padding_idx: int | None) -> None:
    *outer, vocabulary, _ = weight.spec.shape_2d
    require(all(size == 1 for size in outer), f"The weight must be one matrix, not {list(weight.shape)}")
    require(indices.dtype in (UINT32, BFLOAT16), f"Input must be UINT32 or BFLOAT16, not {indices.dtype.name}")
    require(
        layouts.row_dtype(weight.dtype) is BFLOAT16, f"Weights tensor must have BFLOAT16 dtype, not {weight.dtype.name}"
    )
    require(
        kind is not EmbeddingsType.PADDED or padding_idx is not None,
        "Pad token must be specified when PADDED Embeddings Type is specified",
    )
    require(
        kind is not EmbeddingsType.BINARY or vocabulary == 2,
        "Weight tensor must have 2 embeddings for BINARY Embeddings Type",
    )
    if any(size != 1 for size in indices.shape[1:-1]):
        raise not_modelled(f"ttnn.embedding of indices of shape {list(indices.shape)}, for which ttnn drops rows,")
    if not indices.home.capture:
        chosen = indices.read().values().astype("int64")
        if chosen.size:
            low, high = chosen.min(), chosen.max()
            require(
                0 <= low <= high < vocabulary,
                f"The indices run from {low} to {high}, but the weight has {vocabulary} rows",
            )


@operation
@only_at_default(output_tensor=None)
def embedding(
    input_tensor: Tensor,
    weight: Tensor,
    *,
    padding_idx: int | None = None,
    layout: Layout | None = None,
    embeddings_type: EmbeddingsType = EmbeddingsType.GENERIC,
    dtype: DataType | None = None,
    memory_config: MemoryConfig | None = None,
) -> Tensor:
    """As in torch's forward pass, the row at padding_idx is looked up like any other."""
    _check(input_tensor, weight, embeddings_type, padding_idx)
    (vocabulary, width), tokens = weight.spec.shape_2d[-2:], input_tensor.spec.shape
    shape = (tokens[0], tokens[-1], width) if len(tokens) > 2 else (*tokens, width)
    require(
        dtype in (None, BFLOAT16) or (layout or weight.layout) is Layout.TILE,
        "Can only typecast output embeddings when producing TILE_LAYOUT output",
    )
    expect(
        lambda torch, ids, table: table.reshape(vocabulary, width)[ids.long()].reshape(shape),
        input_tensor,
        weight,
    )
    spec = output_spec(input_tensor, memory_config, shape, dtype or BFLOAT16, layout or weight.layout)
    indices = pointwise.as_dtype(input_tensor, UINT32)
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
    return mover.copied(rows, spec) if spec.dtype is rows.dtype else pointwise.cast(rows, spec)
