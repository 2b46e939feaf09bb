"""matmul and linear."""

import math
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from engine.errors import refusal, require
from engine.hardware.addresses import ceil_div, round_up
from engine.hardware.cores import CoreCoord, GridLike, as_range_set
from engine.hardware.formats import FLOAT32, DataType
from engine.hardware.fpu import MathFidelity
from engine.hardware.tiles import TILE
from engine.ops import conversions, functions, host, permuting, pointwise, reductions, reshaping
from engine.ops.builder import DST_TILES, Builder, even_block, split
from engine.ops.kernels import matmul as kernels
from engine.ops.kernels.elementwise import Step
from engine.ops.kernels.tiles import CB_OUT
from engine.ops.kernels.walks import Walk
from engine.ops.outputs import make_output, output_spec, scratch
from engine.placement.config import DRAM_MEMORY_CONFIG, Layout, MemoryConfig
from engine.placement.spec import TensorSpec
from engine.program import READER, WRITER
from engine.runtime.operation import expect, operation
from engine.runtime.tensor import Tensor

_DEPTH_STEP = 8


class MatmulMultiCoreReuseProgramConfig(SimpleNamespace):
    """Of a program config, the grid and the fused activation count; block sizes cannot change the result."""


class MatmulMultiCoreReuseMultiCastProgramConfig(MatmulMultiCoreReuseProgramConfig):
    pass


class MatmulMultiCoreReuseMultiCast1DProgramConfig(MatmulMultiCoreReuseMultiCastProgramConfig):
    pass


def _multicast_cores(device_grid: CoreCoord, grid: GridLike, row_blocks: int) -> list[CoreCoord]:
    """A rectangle from (0,0), no larger than the rows of A need."""
    x, y = as_range_set(grid).bounding_box().grid_size()
    require(
        x <= device_grid.x and y <= device_grid.y,
        f"The matmul's {x}×{y} grid must fit in the device's {device_grid.x}×{device_grid.y}",
    )
    return as_range_set((min(x, row_blocks), min(y, ceil_div(row_blocks, x)))).cores()


def product(
    a: Tensor, b: Tensor, output: Tensor, fidelity: MathFidelity, steps: Sequence[Step], grid: GridLike | None
) -> Tensor:
    """With a grid, the cores share each block of B by multicast."""
    chip, (*batch, m, n), depth = a.home.chip, output.spec.pages_by_dimension, a.spec.page_grid[1]
    rows = min(m, 1 if grid else 2 if n > 2 else DST_TILES // max(n, 1)) or 1
    columns, row_blocks = even_block(n, DST_TILES // rows), ceil_div(m, rows)
    cores = _multicast_cores(chip.grid, grid, row_blocks) if grid and row_blocks else []
    tiling = kernels.Blocking(
        m, depth, n, rows, even_block(depth, _DEPTH_STEP), columns, round_up(row_blocks, len(cores) or 1)
    )
    units, multicast = math.prod(batch) * tiling.row_blocks * ceil_div(n, columns), None
    if len(cores) > 1 and units:
        builder = Builder(
            "matmul", {core: [first, units // len(cores), 1, len(cores)] for first, core in enumerate(cores)}
        )
        multicast = kernels.Multicast(chip.noc_coordinates(cores[0]), chip.noc_coordinates(cores[-1]), len(cores) - 1)
        builder.semaphore(kernels.READY)
        builder.semaphore(kernels.SENT)
    else:
        builder = Builder("matmul", split(a.home, units))
    builder.cb(kernels.CB_A, "a", a.dtype, rows * tiling.step)
    builder.cb(kernels.CB_B, "b", b.dtype, tiling.step * columns)
    builder.cb(CB_OUT, "out", output.dtype, rows * columns)
    a_matrix, b_matrix = (Walk.broadcasting(side.spec.shape_2d[:-2], batch) for side in (a, b))
    builder.dataflow(
        READER,
        kernels.read_operands,
        a=a.accessor,
        b=b.accessor,
        a_matrix=a_matrix,
        b_matrix=b_matrix,
        tiling=tiling,
        multicast=multicast,
    )
    builder.compute(kernels.multiply, fidelity=fidelity, tiling=tiling, steps=steps)
    builder.dataflow(WRITER, kernels.write_blocks, output=output.accessor, tiling=tiling)
    return builder.launch([a, b], output)


def _matrix(tensor: Tensor, transposed: bool) -> Tensor:
    tiles = reductions.plain_tiles(tensor)
    if len(tiles.shape) == 1:
        tiles = Tensor.over(tiles.spec.derive(shape=tiles.spec.shape_2d), tiles.storage)
    return permuting.transpose(tiles, -2, -1, memory_config=DRAM_MEMORY_CONFIG) if transposed else tiles


def _shapes(a: Tensor, b: Tensor, transpose_a: bool, transpose_b: bool) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Of the product of matrices, and of the result, which lacks the dimensions that a vector was given."""
    (m, width), (height, n) = (
        t.spec.shape_2d[-2:][:: -1 if flip else 1] for t, flip in ((a, transpose_a), (b, transpose_b))
    )
    require(
        width == height,
        f"The width of the first tensor must be equal to the height of the second tensor. Mismatch: width={width} "
        f"height={height}",
    )
    try:
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    except ValueError:
        raise refusal(
            f"bmm (non-bcast matmul) expects input tensors of shapes BCMK*BCKN=BCMN, not {list(a.shape)} and "
            f"{list(b.shape)}"
        ) from None
    return (*batch, m, n), (*batch, *[m] * (len(a.shape) > 1), *[n] * (len(b.shape) > 1))


def _linear(
    input_tensor_a: Tensor,
    input_tensor_b: Tensor,
    *,
    bias: Tensor | None = None,
    transpose_a: bool = False,
    transpose_b: bool = False,
    memory_config: MemoryConfig | None = None,
    dtype: DataType | None = None,
    program_config: Any = None,
    activation: Any = None,
    compute_kernel_config: Any = None,
    core_grid: GridLike | None = None,
    optional_output_tensor: Tensor | None = None,
) -> Tensor:
    a, b, given = input_tensor_a, input_tensor_b, optional_output_tensor
    for operand in (a, b):
        require(
            isinstance(operand, Tensor) and operand.spec.tiled and operand.shape,
            "Inputs to matmul must be tilized, and of rank 1 or more",
        )
        require(not operand.dtype.is_integer, f"Unsupported data format {operand.dtype.name} for matmul")
    flips = (transpose_a and len(a.shape) > 1, transpose_b or len(b.shape) == 1)
    full_shape, shape = _shapes(a, b, *flips)
    if bias is not None:
        wanted = (1,) * len(bias.shape) + full_shape
        fits = all(size in (1, whole) for size, whole in zip(bias.shape[::-1], wanted[::-1], strict=False))
        require(fits, f"The bias of shape {list(bias.shape)} does not broadcast to the output, {list(full_shape)}")
    fidelity = getattr(compute_kernel_config, "math_fidelity", None) or (
        MathFidelity.HiFi4 if FLOAT32 in (a.dtype, b.dtype) else MathFidelity.HiFi2
    )
    steps = functions.activation_steps(activation) + functions.activation_steps(
        getattr(program_config, "fused_activation", None)
    )
    spec = output_spec(
        a, memory_config or DRAM_MEMORY_CONFIG, shape, given.dtype if given is not None else dtype, Layout.TILE
    )

    def plain(torch: Any, x: Any, y: Any, shift: Any = 0) -> Any:
        x, y = (
            side.transpose(-2, -1) if flip and side.dim() > 1 else side
            for side, flip in zip((x, y), flips, strict=True)
        )
        return ((x @ y).reshape(full_shape) + shift).reshape(shape)

    def slack(torch: Any, *tensors: Any) -> Any:
        error = plain(torch, *(tensor.abs() for tensor in tensors)) / {
            MathFidelity.LoFi: 10,
            MathFidelity.HiFi2: 48,
        }.get(fidelity, 200)
        if not steps:
            return error
        near = torch.stack(
            [functions.chained(torch, plain(torch, *tensors) + side * error, steps) for side in (-1, 0, 1)]
        )
        return near.amax(0) - near.amin(0) + error

    expect(
        lambda torch, *tensors: functions.chained(torch, plain(torch, *tensors), steps),
        a,
        b,
        *([] if bias is None else [bias]),
        slack=slack,
    )
    a, b = map(_matrix, (a, b), flips)
    if a.shape[-1] % TILE:
        # Zeros on both sides, since padding may hold inf, and inf times 0 is NaN.
        a, b = (conversions.with_padding(side, 0) for side in (a, b))
    multicasts = isinstance(program_config, MatmulMultiCoreReuseMultiCastProgramConfig)
    grid = getattr(program_config, "compute_with_storage_grid_size", a.home.chip.grid) if multicasts else core_grid
    # A block float's exponents are chosen last, once the padding cannot dwarf the data.
    crushable = spec.dtype.is_block and full_shape[-1] % 16 != 0
    direct = bias is None and shape == full_shape and not crushable and a.shape[-1] > 0
    if direct:
        return product(a, b, make_output(a, spec, given), fidelity, steps, grid)
    wide = scratch(a, full_shape, FLOAT32)
    result = (
        product(a, b, make_output(a, wide), fidelity, (), grid)
        if a.shape[-1]
        else host.from_values(np.zeros(full_shape), wide, a.home)
    )
    return _finish(result, bias, steps, spec, given, crushable)


def _finish(
    result: Tensor, bias: Tensor | None, steps: Sequence[Step], spec: TensorSpec, given: Tensor | None, crushable: bool
) -> Tensor:
    values, steps = ([result], steps) if bias is None else ([result, bias], [Step("add"), *steps])
    shape = np.broadcast_shapes(*(value.shape for value in values))
    if shape == spec.shape and not crushable:
        return pointwise.run("bias", values, steps, spec, given)
    if steps:
        result = pointwise.run("bias", values, steps, scratch(result, shape))
    return conversions.narrowed(reshaping.reshaped(result, scratch(result, spec.shape)), spec, given)


linear, matmul = operation(_linear, "linear"), operation(_linear, "matmul")
