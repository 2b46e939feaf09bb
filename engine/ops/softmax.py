"""softmax and softmax_in_place."""

from dataclasses import dataclass
from typing import Any

from engine.effects.contractions import PoolType
from engine.errors import not_modelled, require
from engine.hardware.formats import BFLOAT16, FLOAT32
from engine.hardware.tiles import TILE
from engine.ops import conversions, layout, pointwise, reductions
from engine.ops.builder import DST_TILES, Builder, Work, even_block, split, split_pages
from engine.ops.kernels import lines as line_kernels
from engine.ops.kernels import softmax as kernels
from engine.ops.kernels.elementwise import Step
from engine.ops.kernels.lines import CB_IN, CB_MASK, CB_MASKED, CB_SCALER, Lines
from engine.ops.kernels.tiles import CB_OUT
from engine.ops.outputs import make_output, output_spec, scratch
from engine.placement.config import Layout, MemoryConfig
from engine.placement.spec import TensorSpec, normalize_dim
from engine.program import READER, WRITER
from engine.runtime.operation import expect, operation
from engine.runtime.tensor import Tensor

LONGEST_LINE_BYTES = 256 << 10  # a longer line is not held in L1; the op then runs as several programs


@dataclass
class SoftmaxDefaultProgramConfig:
    pass


@dataclass
class SoftmaxShardedMultiCoreProgramConfig:
    compute_with_storage_grid_size: Any
    subblock_w: int
    block_h: int
    block_w: int


def fused(
    tiles: Tensor, lines: Lines, work: Work, output: Tensor, stable: bool, masked: bool, checked: bool = False
) -> Tensor:
    """One program. With `masked`, the writer builds a mask and compute turns the padding to -inf."""
    builder, block, held = Builder("softmax", work), even_block(lines.length, DST_TILES), layout.row_dtype(tiles.dtype)
    builder.program.checked = checked
    builder.cb(CB_IN, "in", tiles.dtype, lines.length)
    builder.cb(CB_SCALER, "scaler", BFLOAT16, 1)
    if masked:
        builder.cb(CB_MASK, "mask", BFLOAT16, 1)
        builder.cb(CB_MASKED, "masked", held, 1)
    if stable:
        builder.cb(kernels.CB_MAX, "max", held, 1)
    builder.cb(kernels.CB_EXPS, "exps", held, lines.length)
    builder.cb(kernels.CB_RECIPROCAL, "1/sum", FLOAT32, 1)
    builder.cb(CB_OUT, "out", output.dtype, 2 * block)
    builder.dataflow(READER, line_kernels.read_lines, tensor=tiles.accessor, lines=lines, block=lines.length)
    builder.compute(kernels.softmax, lines=lines, block=block, stable=stable, masked=masked)
    builder.dataflow(WRITER, line_kernels.write_lines, output=output.accessor, lines=lines, block=block, masked=masked)
    return builder.launch([tiles], output)


def composite(tiles: Tensor, dim: int, spec: TensorSpec, given: Tensor | None) -> Tensor:
    """Any dimension and any length, from reductions and elementwise programs."""
    largest = reductions.reduced(tiles, [dim], PoolType.MAX)
    exps = pointwise.run("exp", [tiles, largest], [Step("subtract"), Step("exp")], scratch(tiles, dtype=FLOAT32))
    operands = [exps, reductions.reduced(exps, [dim], PoolType.SUM)]
    if not spec.dtype.is_block:
        return pointwise.run("divide", operands, [Step("divide")], spec, given)
    return conversions.narrowed(pointwise.run("divide", operands, [Step("divide")], exps.spec), spec, given)


def interleaved(tiles: Tensor, dim: int, spec: TensorSpec, stable: bool, given: Tensor | None) -> Tensor:
    lines, count = reductions.lines_along(tiles.spec, dim)
    if lines.dim is None or lines.length * tiles.dtype.tile_bytes > LONGEST_LINE_BYTES:
        return composite(tiles, dim, spec, given)
    return fused(
        tiles, lines, split(tiles.home, count), make_output(tiles, spec, given), stable, masked=lines.is_ragged
    )


def on_shards(tiles: Tensor, lines: Lines, work: Work, stable: bool) -> Tensor:
    """As in ttnn 0.81.1, this kernel knows only the padded shape and has no mask, so its padding is watched."""
    return fused(tiles, lines, work, tiles, stable, masked=False, checked=lines.is_ragged)


def _prepare(tensor: Tensor, dim: int, stable: bool) -> int:
    """Check the input and say what is expected. Returns the dimension, counted from the end."""
    require(not tensor.dtype.is_integer, f"Unsupported data type {tensor.dtype.name} for softmax")
    dim = normalize_dim(dim, len(tensor.shape)) - max(len(tensor.shape), 1)

    def reference(torch: Any, x: Any) -> Any:
        return x.softmax(dim)

    def slack(torch: Any, x: Any) -> Any:
        # The FPU keeps 10 bits of x - max, and exp turns that absolute error into a relative one.
        largest = x.nan_to_num(neginf=0).abs().amax(dim, keepdim=True)
        overflows = 0 if stable else torch.where(largest > 80, torch.inf, 0)
        return reference(torch, x) * ((largest / 256).expm1() + 1 / 128) + overflows

    if tensor.spec.volume:
        expect(reference, tensor, slack=slack, peaked=True)
    return dim


@operation
def softmax(
    input_tensor: Tensor,
    dim: int = -1,
    *,
    memory_config: MemoryConfig | None = None,
    compute_kernel_config: Any = None,
    numeric_stable: bool = True,
) -> Tensor:
    dim, own = _prepare(input_tensor, dim, numeric_stable), input_tensor.spec
    if own.memory.splits_rows and own.memory.shard_spec and own.shape_2d[-1] % TILE:
        require(
            own.memory.shard_spec.extent[1] == own.padded_shape[-1],
            "Changing the last dimension of a sharded tensor is not supported unless the shard width matches the input "
            f"last dimension. Input shape: {list(own.shape)}, shard width: {own.memory.shard_spec.extent[1]}. "
            "Shard it by height.",
        )
    spec = output_spec(input_tensor, memory_config, layout=Layout.TILE)
    return interleaved(reductions.plain_tiles(input_tensor), dim, spec, numeric_stable, None)


@operation
def softmax_in_place(
    input_tensor: Tensor,
    dim: int = -1,
    *,
    program_config: Any = None,
    compute_kernel_config: Any = None,
    numeric_stable: bool = True,
) -> Tensor:
    dim, own = _prepare(input_tensor, dim, numeric_stable), input_tensor.spec
    require(own.tiled and dim == -1, "softmax_in_place takes a tiled tensor and its last dimension")
    if not isinstance(program_config, SoftmaxShardedMultiCoreProgramConfig):
        return interleaved(input_tensor, dim, own, numeric_stable, input_tensor)
    shard = input_tensor.buffer.pages.shard
    require(shard is not None, "The sharded softmax program config needs a sharded input")
    blocks = (program_config.block_h, program_config.block_w)
    require(blocks == shard, f"block_h and block_w must be the shard's size in tiles, {shard}, not {blocks}")
    require(
        program_config.subblock_w > 0 and blocks[1] % program_config.subblock_w == 0,
        "block_w must be divisible by subblock_w.",
    )
    lines = reductions.lines_along(own, -1)[0]
    if blocks[1] != lines.length:
        raise not_modelled("the sharded softmax on shards that are narrower than a row")
    work = {
        core: [first // lines.length, count // lines.length, 1, 1]
        for core, (first, count, *_) in split_pages(input_tensor).items()
    }
    return on_shards(input_tensor, lines, work, numeric_stable)
