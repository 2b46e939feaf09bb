"""softmax and softmax_in_place."""

from dataclasses import dataclass

from engine.effects.contractions import PoolType
from engine.errors import require
from engine.hardware.cores import CoreCoord
from engine.hardware.formats import BFLOAT16, FLOAT32, USUAL_FLOATS
from engine.hardware.tiles import TILE
from engine.hosts.builtin.operation import expect, operation
from engine.hosts.builtin.ops import layout, pointwise, reducer, tile_padding
from engine.hosts.builtin.ops.builder import DST_TILES, Builder, Work, even_block, room_for_cbs, split, split_pages
from engine.hosts.builtin.ops.configs import NARROW_DST, ComputeKernelConfig, Config, require_grid, wide_default
from engine.hosts.builtin.ops.kernels import lines as line_kernels
from engine.hosts.builtin.ops.kernels import softmax as kernels
from engine.hosts.builtin.ops.kernels.elementwise import Step
from engine.hosts.builtin.ops.kernels.lines import CB_IN, CB_MASK, CB_MASKED, CB_SCALER, Lines
from engine.hosts.builtin.ops.kernels.tiles import CB_OUT
from engine.hosts.builtin.ops.outputs import (
    make_output,
    output_spec,
    require_dtype,
    require_shard_spec,
    require_tiled,
    require_tilizable,
    scratch,
)
from engine.hosts.builtin.ops.reducer import Reduction
from engine.hosts.builtin.tensor import Tensor
from engine.placement.config import Layout, MemoryConfig
from engine.placement.spec import TensorSpec, normalize_dim
from engine.program import READER, WRITER

LONGEST_LINE_BYTES = 256 << 10  # A longer line is not held in L1, and the op runs as several programs.


@dataclass(slots=True)
class SoftmaxProgramConfig(Config):
    pass


@dataclass(slots=True)
class SoftmaxDefaultProgramConfig(SoftmaxProgramConfig):
    pass


@dataclass(kw_only=True, slots=True)
class SoftmaxShardedMultiCoreProgramConfig(SoftmaxProgramConfig):
    compute_with_storage_grid_size: CoreCoord
    subblock_w: int
    block_h: int
    block_w: int


@dataclass(frozen=True)
class Method:
    stable: bool  # Each line's maximum is subtracted first.
    config: ComputeKernelConfig


def fused(
    tiles: Tensor, lines: Lines, work: Work, output: Tensor, method: Method, masked: bool, checked: bool = False
) -> Tensor:
    """One program. With `masked`, the writer builds a mask and compute turns the padding to -inf."""
    builder, block, held = Builder("softmax", work), even_block(lines.length, DST_TILES), layout.row_dtype(tiles.dtype)
    stable, config = method.stable, method.config
    builder.program.checked = checked
    builder.cb(CB_IN, "in", tiles.dtype, lines.length)
    builder.cb(CB_SCALER, "scaler", BFLOAT16, 1)
    if masked:
        builder.cb(CB_MASK, "mask", BFLOAT16, 1)
        builder.cb(CB_MASKED, "masked", held, 1)
    if stable:
        builder.cb(kernels.CB_MAX, "max", held, 1)
    builder.cb(kernels.CB_EXPS, "exps", held, lines.length)
    builder.cb(kernels.CB_RECIPROCAL, "1/sum", config.held, 1)
    builder.cb(CB_OUT, "out", output.dtype, 2 * block)
    builder.dataflow(READER, line_kernels.read_lines, tensor=tiles.accessor, lines=lines, block=lines.length)
    builder.compute(
        kernels.softmax,
        config.fp32_dest_acc_en,
        config.math_fidelity,
        lines=lines,
        block=block,
        stable=stable,
        masked=masked,
    )
    builder.dataflow(WRITER, line_kernels.write_lines, output=output.accessor, lines=lines, block=block, masked=masked)
    return builder.launch([tiles], output)


def composite(tiles: Tensor, dim: int, spec: TensorSpec, method: Method, given: Tensor | None) -> Tensor:
    """Any dimension and any length, from reductions and elementwise programs."""
    config, operands, steps = method.config, [tiles], [Step("exp")]
    if method.stable:
        operands.append(reducer.reduced(tiles, [dim], Reduction(PoolType.MAX, config)))
        steps.insert(0, Step("subtract"))
    exps = pointwise.run("exp", operands, steps, scratch(tiles, dtype=config.held))
    total = Reduction(PoolType.SUM, config, cuts_float32=True, steps=[Step("reciprocal")])
    operands, steps = [exps, reducer.reduced(exps, [dim], total)], [Step("multiply")]
    if not spec.dtype.is_block:
        return pointwise.run("multiply", operands, steps, spec, given, fpu=config)
    return tile_padding.narrowed(pointwise.run("multiply", operands, steps, exps.spec, fpu=config), spec, given)


def interleaved(tiles: Tensor, dim: int, spec: TensorSpec, method: Method, given: Tensor | None) -> Tensor:
    lines, count = reducer.lines_along(tiles.spec, dim)
    output, line_bytes = make_output(tiles, spec, given), lines.length * layout.row_dtype(tiles.dtype).tile_bytes
    # A line is held twice, beside blocks of the output and single tiles.
    needed = 2 * line_bytes + (2 * min(lines.length, DST_TILES) + 5) * FLOAT32.tile_bytes
    if lines.dim is None or line_bytes > LONGEST_LINE_BYTES or needed > room_for_cbs(tiles.home):
        return composite(tiles, dim, spec, method, output)
    return fused(tiles, lines, split(tiles.home, count), output, method, masked=lines.is_ragged)


def on_shards(tiles: Tensor, lines: Lines, work: Work, method: Method) -> Tensor:
    """As in ttnn 0.81.1, this kernel knows only the padded shape and has no mask, so its padding is watched."""
    return fused(tiles, lines, work, tiles, method, masked=False, checked=lines.is_ragged)


def _prepare(tensor: Tensor, dim: int) -> int:
    """Check the input and say what is expected. Returns the dimension, counted from the end."""
    require_dtype(tensor, USUAL_FLOATS, "Input tensor")
    dim = normalize_dim(dim, len(tensor.shape)) - max(len(tensor.shape), 1)
    if tensor.spec.volume:
        expect(lambda torch, x: x.softmax(dim), tensor)
    return dim


@operation
def softmax(
    input_tensor: Tensor,
    dim: int = -1,
    *,
    memory_config: MemoryConfig | None = None,
    compute_kernel_config: ComputeKernelConfig | None = None,
    numeric_stable: bool = True,
) -> Tensor:
    method = Method(numeric_stable, compute_kernel_config or wide_default(input_tensor.home.chip))
    dim, own = _prepare(input_tensor, dim), input_tensor.spec
    if len(own.shape) != 4 or dim != -1:
        require_tiled("softmax", input_tensor)
    require(
        (dim == -1 and len(own.shape) <= 4) or own.dtype is not FLOAT32 or method.config.fp32_dest_acc_en,
        "FP32 destination accumulation must be enabled when input tensor has FLOAT32 data type. Please update the "
        "compute kernel configuration.",
    )
    require_shard_spec(input_tensor, memory_config)
    require_tilizable(input_tensor)
    if own.memory.splits_rows and own.memory.shard_spec and own.shape_2d[-1] % TILE:
        require(
            own.memory.shard_spec.extent[1] == own.padded_shape[-1],
            "Changing the last dimension of a sharded tensor is not supported unless the shard width matches the input "
            f"last dimension. Input shape: {list(own.shape)}, shard width: {own.memory.shard_spec.extent[1]}. "
            "Shard it by height.",
        )
    spec = output_spec(input_tensor, memory_config, layout=Layout.TILE)
    return interleaved(reducer.plain_tiles(input_tensor), dim, spec, method, None)


@operation
def softmax_in_place(
    input_tensor: Tensor,
    dim: int = -1,
    *,
    program_config: SoftmaxProgramConfig | None = None,
    compute_kernel_config: ComputeKernelConfig | None = None,
    numeric_stable: bool = True,
) -> Tensor:
    config, own = program_config, input_tensor.spec
    sharded = isinstance(config, SoftmaxShardedMultiCoreProgramConfig)
    default = NARROW_DST if sharded else wide_default(input_tensor.home.chip)
    method = Method(numeric_stable, compute_kernel_config or default)
    dim = _prepare(input_tensor, dim)
    require_tiled("softmax", input_tensor)
    require(
        len(own.shape) == 4 and dim == -1,
        f"Invalid dimension: {dim % max(len(own.shape), 1)}. Currently softmax inplace supports dim -1, of a tensor "
        "of rank 4. Use ttnn.unsqueeze_to_4D or ttnn.softmax.",
    )
    if not isinstance(config, SoftmaxShardedMultiCoreProgramConfig):
        return interleaved(input_tensor, dim, own, method, input_tensor)
    require_grid(type(config).__name__, config.compute_with_storage_grid_size, input_tensor.home.chip)
    shard = input_tensor.buffer.pages.shard
    require(shard is not None, "The sharded softmax program config needs a sharded input")
    blocks = (config.block_h, config.block_w)
    require(
        config.subblock_w > 0 and config.block_w % config.subblock_w == 0, "block_w must be divisible by subblock_w."
    )
    require(blocks == shard, f"block_h and block_w must be the shard's size in tiles, {shard}, not {blocks}")
    lines = reducer.lines_along(own, -1)[0]
    require(config.block_w == lines.length, "shard width must equal to input tensor shape[3]! Shard it by height.")
    work = {
        core: [first // lines.length, count // lines.length, 1, 1]
        for core, (first, count, *_) in split_pages(input_tensor).items()
    }
    return on_shards(input_tensor, lines, work, method)
