"""sum, mean, max, min, var, std and argmax. Padding never takes part: the last tile of each line is masked."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from engine.effects.contractions import PoolType, ReduceDim
from engine.errors import require
from engine.hardware.formats import BFLOAT16, FLOAT32, INT32, UINT32, DataType
from engine.ops import host, layout, mover, pointwise, reshaping
from engine.ops.builder import Builder, busiest, even_block, split
from engine.ops.kernels import lines as line_kernels
from engine.ops.kernels import reducing
from engine.ops.kernels.elementwise import Step
from engine.ops.kernels.lines import CB_IN, CB_MASK, CB_MASKED, CB_SCALER, Lines
from engine.ops.kernels.tiles import CB_OUT
from engine.ops.outputs import output_spec, scratch
from engine.placement.config import DRAM_MEMORY_CONFIG, Layout, MemoryConfig
from engine.placement.spec import TensorSpec
from engine.program import READER, WRITER
from engine.runtime.operation import expect, operation
from engine.runtime.tensor import Tensor, allocate

Dims = int | Sequence[int] | None
_FPU_BLOCK, _SFPU_BLOCK = 32, 3


def lines_along(spec: TensorSpec, dim: int) -> tuple[Lines, int]:
    """The lines along a dimension, counted from the end, and how many there are."""
    pages = spec.pages_by_dimension
    stride = math.prod(pages[dim:][1:])
    kind = {-1: ReduceDim.REDUCE_ROW, -2: ReduceDim.REDUCE_COL}.get(dim)
    lines = Lines(spec.derive().pages_by_dimension[dim], stride, pages[dim] * stride, spec.shape_2d[dim], kind)
    return lines, spec.page_count // max(pages[dim], 1)


def plain_tiles(tensor: Tensor) -> Tensor:
    """Tiled, with no tile that is wholly padding."""
    return (
        layout.as_tiles(tensor)
        if tensor.spec.padded_to is None
        else mover.copy(tensor, allocate(scratch(tensor), tensor.home))
    )


def _neutral(pool: PoolType, dtype: DataType) -> float:
    low, high = (np.iinfo(dtype.native).min, np.iinfo(dtype.native).max) if dtype.is_integer else (-math.inf, math.inf)
    return float({PoolType.MAX: low, PoolType.MIN: high}.get(pool, 0))


def reduce_dim(
    tiles: Tensor,
    dim: int,
    pool: PoolType,
    spec: TensorSpec,
    factor: float = 1,
    divisor: int = 1,
    steps: Sequence[Step] = (),
) -> Tensor:
    """One launch. `dim` counts from the end, and `spec` keeps it with size 1."""
    output, (lines, count) = allocate(spec, tiles.home), lines_along(tiles.spec, dim)
    # The FPU cuts float32 to 10 bits, which a sum can bear and a maximum cannot.
    on_fpu = (
        lines.dim
        and not tiles.dtype.is_integer
        and (pool is PoolType.SUM or (pool is PoolType.MAX and tiles.dtype is not FLOAT32))
    )
    builder = Builder(pool.name.lower(), split(tiles.home, count))
    block = even_block(lines.length, _FPU_BLOCK) if on_fpu else even_block(busiest(builder.work), _SFPU_BLOCK)
    builder.cb(CB_IN, "in", tiles.dtype, block * (1 if on_fpu else 2))
    if on_fpu:
        builder.cb(CB_SCALER, "scaler", BFLOAT16, 1)
    if lines.is_ragged:
        builder.cb(CB_MASK, "mask", BFLOAT16, 1)
    if lines.is_ragged and on_fpu:
        builder.cb(CB_MASKED, "masked", layout.row_dtype(tiles.dtype), 1)
    builder.cb(CB_OUT, "out", spec.dtype, 2 if on_fpu else block)
    builder.dataflow(
        READER,
        line_kernels.read_lines if on_fpu else reducing.read_across,
        tensor=tiles.accessor,
        lines=lines,
        block=block,
    )
    kernel = reducing.reduce_on_fpu if on_fpu else reducing.reduce_on_sfpu
    builder.compute(
        kernel,
        lines=lines,
        block=block,
        pool=pool,
        neutral=_neutral(pool, tiles.dtype),
        factor=factor,
        divisor=divisor,
        steps=steps,
    )
    builder.dataflow(WRITER, reducing.write_results, output=output.accessor, lines=lines, block=1 if on_fpu else block)
    return builder.launch([tiles], output)


def _kept(shape: Sequence[int], dims: Sequence[int]) -> list[int]:
    return [1 if dim - len(shape) in dims else size for dim, size in enumerate(shape)]


def reduced(
    tiles: Tensor,
    dims: Sequence[int],
    pool: PoolType,
    spec: TensorSpec | None = None,
    factor: float = 1,
    divisor: int = 1,
    steps: Sequence[Step] = (),
) -> Tensor:
    """Over several dimensions, the last first. Without `spec`, the result keeps them and is 32 bits wide."""
    wide = tiles.dtype if tiles.dtype.is_integer else FLOAT32
    *first, last = sorted(dims, reverse=True)
    for dim in first:
        if tiles.spec.shape_2d[dim] > 1:
            tiles = reduce_dim(
                tiles,
                dim,
                pool,
                scratch(
                    tiles, _kept(tiles.shape, [dim]), wide if pool is PoolType.SUM else layout.row_dtype(tiles.dtype)
                ),
            )
    shape = _kept(tiles.shape, dims)
    if spec is not None and spec.tiled and spec.shape == tuple(shape):
        return reduce_dim(tiles, last, pool, spec, factor, divisor, steps)
    result = reduce_dim(
        tiles, last, pool, scratch(tiles, shape, layout.row_dtype(spec.dtype) if spec else wide), factor, divisor, steps
    )
    if spec is None:
        return result
    if spec.dtype.is_block and (view := reshaping.viewed(result, spec.shape)):
        return pointwise.cast(view, spec)
    return reshaping.reshaped(result, spec)


def _dims(tensor: Tensor, dim: Dims) -> list[int]:
    """Counted from the end."""
    rank = len(tensor.shape)
    given = list(dim) if isinstance(dim, Sequence) else [] if dim is None else [dim]
    for position, one in enumerate(map(operator.index, given)):
        require(
            -max(rank, 1) <= one < max(rank, 1),
            f"Unsupported dim {one} at index {position}. After possible adjustment, needs to be at least 0 and less "
            f"than rank {rank}, or exactly 0 for a rank 0 tensor.",
        )
    return sorted({int(one) % rank - rank for one in given or range(rank)}) if rank else [-1]


def _result_spec(
    tensor: Tensor,
    dims: Sequence[int],
    keepdim: bool,
    memory: MemoryConfig | None,
    dtype: DataType | None = None,
    layout: Layout = Layout.TILE,
) -> TensorSpec:
    shape = (
        _kept(tensor.shape, dims)
        if keepdim
        else [size for d, size in enumerate(tensor.shape) if d - len(tensor.shape) not in dims]
    )
    return output_spec(tensor, memory, shape, dtype, layout)


def _centred_squares(tiles: Tensor, dims: Sequence[int], count: int) -> Tensor:
    mean = reduced(tiles, dims, PoolType.SUM, divisor=count)
    return pointwise.run(
        "squared_difference", [tiles, mean], [Step("squared_difference")], scratch(tiles, dtype=FLOAT32)
    )


def _reduction(name: str, pool: PoolType) -> Callable[..., Tensor]:
    def op(
        input_tensor: Tensor,
        dim: Dims = None,
        keepdim: bool = False,
        *,
        memory_config: MemoryConfig | None = None,
        compute_kernel_config: Any = None,
        scalar: float = 1.0,
        correction: bool = True,
    ) -> Tensor:
        dims = _dims(input_tensor, dim)
        count = math.prod(input_tensor.spec.shape_2d[d] for d in dims)
        spec = _result_spec(input_tensor, dims, keepdim, memory_config)
        spread = name in ("var", "std")
        require(
            not input_tensor.dtype.is_integer or name in ("sum", "max", "min"),
            f"Unsupported data type {input_tensor.dtype.name} for {name}. Use ttnn.typecast first.",
        )
        if not input_tensor.spec.volume:
            require(count or pool is PoolType.SUM, f"Expected reduction dim to have non-zero size for {name}")
            return host.from_values(np.full(spec.shape, 0 if name == "sum" else math.nan), spec, input_tensor.home)

        def reference(torch: Any, x: Any) -> Any:
            options = {"correction": int(correction)} if spread else {}
            x = x if scalar == 1 else x * scalar
            if spread and count <= correction:
                return x.new_full(spec.shape, math.nan)
            return getattr(torch, {"max": "amax", "min": "amin"}.get(name, name))(x, dims, keepdim=keepdim, **options)

        def slack(torch: Any, x: Any) -> Any:
            size = (x.abs() * abs(scalar)).sum(dims, keepdim=keepdim) / (1 if name == "sum" else count) / 256
            return reference(torch, x).abs() / 128 + size * (size if name == "var" else 1) if spread else size

        expect(reference, input_tensor, slack=slack if pool is PoolType.SUM and not spec.dtype.is_integer else None)
        tiles = plain_tiles(input_tensor)
        if spread:
            squares, steps = _centred_squares(tiles, dims, count), [Step("sqrt")] * (name == "std")
            return reduced(squares, dims, pool, spec, scalar * scalar, count - correction, steps)
        mirrored = {PoolType.MAX: PoolType.MIN, PoolType.MIN: PoolType.MAX}.get(pool, pool) if scalar < 0 else pool
        return reduced(tiles, dims, mirrored, spec, scalar, count if name == "mean" else 1)

    return operation(op, name)


OPS = {name: _reduction(name, PoolType.SUM) for name in ("sum", "mean", "var", "std")}
OPS |= {"max": _reduction("max", PoolType.MAX), "min": _reduction("min", PoolType.MIN)}


@operation
def argmax(
    input_tensor: Tensor, dim: int | None = None, keepdim: bool = False, *, memory_config: MemoryConfig | None = None
) -> Tensor:
    """The least index at which the maximum stands."""
    dims = _dims(input_tensor, dim)
    require(input_tensor.spec.volume, "Expected reduction dim to have non-zero size for argmax")
    spec = _result_spec(input_tensor, dims, keepdim, memory_config, dtype=UINT32, layout=Layout.ROW_MAJOR)
    expect(lambda torch, x: x.argmax(dim).reshape(spec.shape), input_tensor)
    tiles = plain_tiles(input_tensor)
    sizes = [size if d - len(tiles.shape) in dims else 1 for d, size in enumerate(tiles.shape)]
    numbers = TensorSpec(tuple(sizes), INT32, Layout.TILE, DRAM_MEMORY_CONFIG)
    positions = host.from_values(np.arange(numbers.volume).reshape(sizes), numbers, tiles.home)
    # As in torch, a NaN is the maximum: nothing but a NaN or an inf then fails to be below it.
    ceiling = [] if tiles.dtype.is_integer else [Step("nan_to_num", (math.inf, math.inf, -math.inf))]
    flags = scratch(tiles, dtype=layout.row_dtype(tiles.dtype))
    below = pointwise.run("lt", [tiles, reduced(tiles, dims, PoolType.MAX)], [Step("lt")], flags, before=[[], ceiling])
    candidates = pointwise.run(
        "where", [below, numbers.volume, positions], [Step("where")], scratch(tiles, dtype=UINT32), working=INT32
    )
    return reduced(candidates, dims, PoolType.MIN, spec)
