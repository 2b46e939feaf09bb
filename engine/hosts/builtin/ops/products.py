"""The program that multiplies matrices, for matmul, convolution and attention."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from engine.hardware.addresses import ceil_div, round_up
from engine.hardware.cores import CoreCoord, as_range_set
from engine.hardware.formats import BFLOAT16, DataType
from engine.hardware.tiles import TILE
from engine.hosts.builtin.ops import tile_padding
from engine.hosts.builtin.ops.builder import DST_TILES, Builder, even_block, split
from engine.hosts.builtin.ops.configs import ComputeKernelConfig
from engine.hosts.builtin.ops.kernels import matmul as kernels
from engine.hosts.builtin.ops.kernels.elementwise import Step
from engine.hosts.builtin.ops.kernels.tiles import CB_OUT
from engine.hosts.builtin.ops.kernels.walks import Walk
from engine.hosts.builtin.tensor import Tensor
from engine.program import READER, WRITER

_DEPTH_STEP = 8


@dataclass(frozen=True)
class Accumulation:
    """The order and the formats in which products are summed. These decide the bits of the result."""

    config: ComputeKernelConfig
    block: int | None = None  # After each block of this many tiles along K, the sums leave DST. None: they never do.
    partial: DataType = BFLOAT16  # The format in which they then wait in L1.
    in_l1: bool = False  # The packer adds to them there. Otherwise they are loaded into DST again.


def _builder(
    a: Tensor,
    b: Tensor,
    output: Tensor,
    tiling: kernels.Blocking,
    cores: Sequence[CoreCoord],
    group: int,
    bias: Tensor | None,
) -> Builder:
    chip, batch = a.home.chip, output.spec.pages_by_dimension[:-2]
    units, multicast = math.prod(batch) * tiling.row_blocks * ceil_div(tiling.n, tiling.columns), None
    if len(cores) > 1 and units:
        builder = Builder(
            "matmul", {core: [first, units // len(cores), 1, len(cores)] for first, core in enumerate(cores)}
        )
        multicast = kernels.Multicast(chip.noc_coordinates(cores[0]), chip.noc_coordinates(cores[-1]), len(cores) - 1)
        builder.semaphore(kernels.READY)
        builder.semaphore(kernels.SENT)
    else:
        builder = Builder("matmul", split(a.home, units))
    builder.cb(kernels.CB_A, "a", a.dtype, tiling.rows * tiling.step)
    builder.cb(kernels.CB_B, "b", b.dtype, tiling.step * tiling.columns)
    if bias is not None:
        builder.cb(kernels.CB_BIAS, "bias", bias.dtype, tiling.columns)
    builder.cb(CB_OUT, "out", output.dtype, tiling.rows * tiling.columns)
    if group > 1:
        b_matrix = Walk.over([math.prod(batch) // group, group], [1, 0])
    else:
        b_matrix = Walk.broadcasting(b.spec.shape_2d[:-2], batch)
    builder.dataflow(
        READER,
        kernels.read_operands,
        a=a.accessor,
        b=b.accessor,
        bias=None if bias is None else bias.accessor,
        a_matrix=Walk.broadcasting(a.spec.shape_2d[:-2], batch),
        b_matrix=b_matrix,
        tiling=tiling,
        multicast=multicast,
    )
    builder.dataflow(WRITER, kernels.write_blocks, output=output.accessor, tiling=tiling)
    return builder


def product(
    a: Tensor,
    b: Tensor,
    output: Tensor,
    how: Accumulation,
    bias: Tensor | None = None,
    steps: Sequence[Step] = (),
    grid: CoreCoord | None = None,
    group: int = 1,
) -> Tensor:
    """`bias` is one row. With a grid, its cores share each block of B by multicast. Each matrix of B serves `group`
    consecutive matrices of A."""
    if a.shape[-1] % TILE:
        # Zeros on both sides, since padding may hold anything.
        a, b = (tile_padding.with_padding(side, 0) for side in (a, b))
    (m, n), depth, config = output.spec.pages_by_dimension[-2:], a.spec.page_grid[1], how.config
    block = how.block or depth
    # Smaller blocks give the same result in less of L1.
    for tiles, most_steps in ((DST_TILES, _DEPTH_STEP), (2, 2), (1, 1)):
        rows = min(m, 1 if grid else min(tiles, 2) if n > 2 else max(tiles // n, 1))
        row_blocks = ceil_div(m, rows)
        cores = (
            as_range_set((min(grid.x, row_blocks), min(grid.y, ceil_div(row_blocks, grid.x)))).cores() if grid else []
        )
        sizes = (
            rows,
            even_block(block, most_steps),
            even_block(n, tiles // rows),
            round_up(row_blocks, len(cores) or 1),
        )
        tiling = kernels.Blocking(m, depth, n, *sizes, block)
        builder = _builder(a, b, output, tiling, cores, group, bias)
        if block < depth or bias is not None:
            builder.cb(kernels.CB_PARTIAL, "partial sums", how.partial, tiling.rows * tiling.columns)
        if builder.fits(a.home):
            break
    settings = {"tiling": tiling, "in_l1": how.in_l1, "biased": bias is not None, "steps": steps}
    builder.compute(kernels.multiply, config.fp32_dest_acc_en, config.math_fidelity, **settings)
    return builder.launch([a, b, *([] if bias is None else [bias])], output)
