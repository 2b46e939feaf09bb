"""The programs that reduce. Padding never takes part: the last tile of each line is masked."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.effects.contractions import PoolType, ReduceDim
from engine.hardware.formats import BFLOAT16, FLOAT32, DataType
from engine.hosts.builtin.ops import layout, mover, pointwise, reshaping
from engine.hosts.builtin.ops.builder import Builder, busiest, even_block, split
from engine.hosts.builtin.ops.configs import ComputeKernelConfig
from engine.hosts.builtin.ops.kernels import lines as line_kernels
from engine.hosts.builtin.ops.kernels import reducing
from engine.hosts.builtin.ops.kernels.elementwise import Step
from engine.hosts.builtin.ops.kernels.lines import CB_IN, CB_MASK, CB_MASKED, CB_SCALER, Lines
from engine.hosts.builtin.ops.kernels.tiles import CB_OUT
from engine.hosts.builtin.ops.outputs import scratch
from engine.hosts.builtin.tensor import Tensor, allocate
from engine.placement.spec import TensorSpec
from engine.program import READER, WRITER

_FPU_BLOCK, _SFPU_BLOCK = 32, 3


@dataclass(frozen=True)
class Reduction:
    pool: PoolType
    config: ComputeKernelConfig
    cuts_float32: bool = False  # The FPU may take float32, of which it keeps 10 fraction bits.
    factor: float = 1
    divisor: int = 1
    steps: Sequence[Step] = ()

    def on_fpu(self, dtype: DataType) -> bool:
        if dtype.is_integer or self.pool is PoolType.MIN:
            return False
        return dtype is not FLOAT32 or self.cuts_float32 or not self.config.fp32_dest_acc_en


def lines_along(spec: TensorSpec, dim: int) -> tuple[Lines, int]:
    """The lines along a dimension, counted from the end, and how many there are."""
    pages = spec.pages_by_dimension
    stride = math.prod(pages[dim:][1:])
    kind = {-1: ReduceDim.REDUCE_ROW, -2: ReduceDim.REDUCE_COL}.get(dim)
    lines = Lines(spec.derive().pages_by_dimension[dim], stride, pages[dim] * stride, spec.shape_2d[dim], kind)
    return lines, spec.page_count // max(pages[dim], 1)


def plain_tiles(tensor: Tensor) -> Tensor:
    """Tiled, with no tile that is wholly padding."""
    return layout.as_tiles(tensor) if tensor.spec.padded_to is None else mover.copied(tensor, scratch(tensor))


def _neutral(pool: PoolType, dtype: DataType) -> float:
    low, high = (np.iinfo(dtype.native).min, np.iinfo(dtype.native).max) if dtype.is_integer else (-math.inf, math.inf)
    return float({PoolType.MAX: low, PoolType.MIN: high}.get(pool, 0))


def reduce_dim(tiles: Tensor, dim: int, how: Reduction, spec: TensorSpec) -> Tensor:
    """One launch. `dim` counts from the end, and `spec` keeps it with size 1."""
    output, (lines, count) = allocate(spec, tiles.home), lines_along(tiles.spec, dim)
    pool, on_fpu = how.pool, lines.dim is not None and how.on_fpu(tiles.dtype)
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
    shared: dict[str, Any] = {"lines": lines, "block": block, "pool": pool, "neutral": _neutral(pool, tiles.dtype)}
    shared |= {"factor": how.factor, "divisor": how.divisor, "steps": how.steps}
    fp32 = how.config.fp32_dest_acc_en or tiles.dtype.is_integer
    if on_fpu:
        builder.compute(reducing.reduce_on_fpu, fp32, how.config.math_fidelity, **shared)
    else:
        builder.compute(reducing.reduce_on_sfpu, rounds=not fp32, **shared)
    builder.dataflow(WRITER, reducing.write_results, output=output.accessor, lines=lines, block=1 if on_fpu else block)
    return builder.launch([tiles], output)


def kept(shape: Sequence[int], dims: Sequence[int]) -> list[int]:
    return [1 if dim - len(shape) in dims else size for dim, size in enumerate(shape)]


def reduced(tiles: Tensor, dims: Sequence[int], how: Reduction, spec: TensorSpec | None = None) -> Tensor:
    """Over several dimensions, the last first. Without `spec`, the result keeps them and is as wide as DST."""
    tiles = plain_tiles(tiles)
    wide = tiles.dtype if tiles.dtype.is_integer else how.config.held
    partly = Reduction(how.pool, how.config, how.cuts_float32)
    *first, last = sorted(dims, reverse=True)
    for dim in first:
        if tiles.spec.shape_2d[dim] > 1:
            dtype = wide if how.pool is PoolType.SUM else layout.row_dtype(tiles.dtype)
            tiles = reduce_dim(tiles, dim, partly, scratch(tiles, kept(tiles.shape, [dim]), dtype))
    shape = kept(tiles.shape, dims)
    if spec is not None and spec.tiled and spec.shape == tuple(shape):
        return reduce_dim(tiles, last, how, spec)
    result = reduce_dim(tiles, last, how, scratch(tiles, shape, layout.row_dtype(spec.dtype) if spec else wide))
    if spec is None:
        return result
    if spec.dtype.is_block and (view := reshaping.viewed(result, spec.shape)):
        return pointwise.cast(view, spec)
    return reshaping.reshaped(result, spec)
