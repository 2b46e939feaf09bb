"""cumsum."""

from collections.abc import Sequence
from typing import Any

from engine.errors import require
from engine.hardware.formats import FLOAT32, DataType
from engine.hosts.builtin.operation import expect, operation
from engine.hosts.builtin.ops import layout, mover, pointwise, tile_padding
from engine.hosts.builtin.ops.kernels.elementwise import Step
from engine.hosts.builtin.ops.keywords import only_at_default
from engine.hosts.builtin.ops.outputs import (
    output_spec,
    scratch,
)
from engine.hosts.builtin.tensor import Tensor, allocate
from engine.placement.config import MemoryConfig
from engine.placement.spec import normalize_dim


def _shifted(rows: Tensor, dim: int, distance: int) -> Tensor:
    """The values moved along a dimension, with zeros in the places that they leave."""
    output, shape = allocate(scratch(rows), rows.home), rows.spec.shape_2d

    def along(size: int, others: Sequence[int]) -> list[int]:
        return [*others[:dim], size, *others[dim:][1:]]

    origin, gap = [0] * len(shape), abs(distance)
    source, target, empty = (0, gap, 0) if distance > 0 else (gap, 0, shape[dim] - gap)
    boxes = mover.box(rows, along(source, origin)), mover.box(output, along(target, origin))
    zeros = mover.runs(along(gap, shape), 0, mover.box(output, along(empty, origin)))
    return mover.move("shift", [mover.runs(along(shape[dim] - gap, shape), *boxes), zeros], [rows], output)


@operation
@only_at_default(disable_compensated_sum=False)
def cumsum(
    input: Tensor,
    dim: int,
    *,
    dtype: DataType | None = None,
    reverse_order: bool = False,
    out: Tensor | None = None,
    memory_config: MemoryConfig | None = None,
) -> Tensor:
    """Each round adds the sums so far to themselves, moved twice as far as in the round before."""
    require(input.spec.tiled, "The provided input tensor has a non-tile layout: ROW_MAJOR.")
    require(
        not input.is_sharded(), "ttnn accumulation operations (cumprod, cumsum) do not support sharded input tensors."
    )
    dim = normalize_dim(dim, len(input.shape)) - max(len(input.shape), 1)
    spec = output_spec(input, memory_config, dtype=dtype if out is None else out.dtype)
    wide = spec.dtype if spec.dtype.is_integer else FLOAT32

    def sums(torch: Any, x: Any) -> Any:
        x = x.long() if wide.is_integer else x.double()
        return x.flip(dim).cumsum(dim).flip(dim) if reverse_order else x.cumsum(dim)

    expect(sums, input)
    rows = layout.as_rows(pointwise.as_dtype(input, wide))
    for level in range(max(spec.shape_2d[dim] - 1, 0).bit_length() if spec.volume else 0):
        moved = _shifted(rows, dim, -(1 << level) if reverse_order else 1 << level)
        rows = pointwise.run("add", [rows, moved], [Step("add")], rows.spec)
    return tile_padding.narrowed(layout.as_tiles(rows), spec, out)
