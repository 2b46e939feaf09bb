"""Reducing a row-major tensor whose rows are so short that its tiles would be nearly all padding."""

import math
from collections.abc import Callable, Sequence
from itertools import groupby

from engine.hardware.addresses import ceil_div
from engine.hardware.tiles import FACE, TILE
from engine.hosts.builtin.ops import mover, permuting, reshaping
from engine.hosts.builtin.ops.layout import row_dtype
from engine.hosts.builtin.ops.outputs import scratch
from engine.hosts.builtin.tensor import Tensor, allocate, with_shape
from engine.placement.config import Layout
from engine.placement.spec import TensorSpec

# Takes a tensor, its dimensions to reduce, counted from the end, and the spec of the result.
Reduce = Callable[[Tensor, Sequence[int], TensorSpec], Tensor]
_FEWEST_ROWS = 4096  # Below this the further launches cost more than the padding.
_LONGEST_ROW = 1024


def reduced_densely(tensor: Tensor, dims: Sequence[int], spec: TensorSpec, reduce: Reduce) -> Tensor:
    """What `reduce` gives. Short rows are first joined into long ones."""
    own = tensor.spec
    if own.tiled or own.shape_2d[-1] >= FACE or own.volume < _FEWEST_ROWS * own.shape_2d[-1]:
        return reduce(tensor, dims, spec)
    axes = [dim for dim in range(-len(own.shape), 0) if own.shape[dim] > 1]
    runs = [(goes, math.prod(own.shape[dim] for dim in run)) for goes, run in groupby(axes, dims.__contains__)]
    pattern, sizes = [goes for goes, _ in runs], [size for _, size in runs]
    if pattern in ([False, True], [False, True, False]) and math.prod(sizes[1:]) <= 2 * TILE:
        return _across_tiles(tensor, sizes[0], sizes[1], math.prod(sizes[2:]), spec, reduce)
    if pattern == [True]:
        width = next(width for width in range(_LONGEST_ROW, 0, -1) if own.volume % width == 0)
        pattern, sizes = [True, True], [own.volume // width, width]
    joined = scratch(tensor, sizes, layout=Layout.TILE)
    if not any(pattern) or joined.page_count >= scratch(tensor, layout=Layout.TILE).page_count:
        return reduce(tensor, dims, spec)
    rows = reshaping.reshaped(tensor, scratch(tensor, sizes))
    return reduce(rows, [dim - len(sizes) for dim, goes in enumerate(pattern) if goes], spec)


def _across_tiles(rows: Tensor, outer: int, count: int, inner: int, spec: TensorSpec, reduce: Reduce) -> Tensor:
    """[outer, count, inner] is turned so that `count` is a batch dimension, along which whole tiles meet."""
    groups, width = ceil_div(outer, TILE), TILE * count * inner
    packed = mover.recut(rows, allocate(scratch(rows, [groups, width]), rows.home), rows.spec.volume)
    turned = with_shape(_transposed(packed), [TILE, count, inner, groups])
    layers = permuting.copy_pages(turned, [1, 0, 2, 3], scratch(rows, [count, TILE, inner, groups]))
    results = scratch(rows, [1, TILE * inner, groups], row_dtype(spec.dtype))
    folded = reduce(with_shape(layers, [count, TILE * inner, groups]), [-3], results)
    in_order = _transposed(with_shape(folded, [TILE * inner, groups]))
    return reshaping.first_elements(in_order, spec)


def _transposed(matrix: Tensor) -> Tensor:
    return permuting.turn_rows(matrix, [1, 0], scratch(matrix, matrix.spec.shape[::-1]))
