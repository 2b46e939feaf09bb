"""layer_norm and rms_norm."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from engine.effects.contractions import PoolType
from engine.errors import require
from engine.hardware.formats import BFLOAT16, FLOAT32, USUAL_FLOATS
from engine.hardware.tiles import FACE, TILE
from engine.hosts.builtin.operation import expect, operation
from engine.hosts.builtin.ops import layout, norm_configs, pointwise, reducer, reshaping, tile_padding
from engine.hosts.builtin.ops.builder import DST_TILES, Builder, even_block, split
from engine.hosts.builtin.ops.configs import NARROW_DST, WIDE_DST, ComputeKernelConfig
from engine.hosts.builtin.ops.kernels import lines as line_kernels
from engine.hosts.builtin.ops.kernels import norms as kernels
from engine.hosts.builtin.ops.kernels.elementwise import Step
from engine.hosts.builtin.ops.kernels.lines import CB_IN, CB_MASK, CB_MASKED, CB_SCALER
from engine.hosts.builtin.ops.kernels.tiles import CB_OUT
from engine.hosts.builtin.ops.keywords import only_at_default, refuse_changed_fields
from engine.hosts.builtin.ops.norm_configs import LayerNormProgramConfig
from engine.hosts.builtin.ops.outputs import make_output, output_spec, require_dtype, require_shard_spec, scratch
from engine.hosts.builtin.ops.reducer import Reduction
from engine.hosts.builtin.tensor import Tensor, with_shape
from engine.placement.config import Layout, MemoryConfig
from engine.program import READER, WRITER

_LONGEST_LINE = 48  # In tiles. A longer line is not held in L1, and the op runs as several programs.


@dataclass(frozen=True)
class _Norm:
    centre: bool
    epsilon: float
    affine: dict[int, Tensor]  # The weight and the bias, by their CBs.
    config: ComputeKernelConfig


def _fused(tiles: Tensor, norm: _Norm, output: Tensor) -> Builder:
    (lines, count), config = reducer.lines_along(tiles.spec, -1), norm.config
    builder = Builder("layer_norm" if norm.centre else "rms_norm", split(tiles.home, count))
    block = even_block(lines.length, DST_TILES - 1 if lines.is_ragged else DST_TILES)
    builder.cb(CB_IN, "in", tiles.dtype, lines.length)
    builder.cb(CB_SCALER, "scaler", BFLOAT16, 1)
    if lines.is_ragged:
        builder.cb(CB_MASK, "mask", BFLOAT16, 1)
        builder.cb(CB_MASKED, "masked", layout.row_dtype(tiles.dtype), 1)
    for cb, row in norm.affine.items():
        builder.cb(cb, "weight" if cb == kernels.CB_WEIGHT else "bias", row.dtype, lines.length)
    if norm.affine:
        builder.cb(kernels.CB_SCALED, "scaled", config.held, block)
    builder.cb(kernels.CB_CENTRED, "centred", config.held, lines.length)
    builder.cb(kernels.CB_SQUARES, "squares", config.held, lines.length)
    builder.cb(kernels.CB_STATISTIC, "mean, scale", config.held, 1)
    builder.cb(CB_OUT, "out", output.dtype, 2 * block)
    affine = {cb: row.accessor for cb, row in norm.affine.items()}
    builder.dataflow(READER, kernels.read_inputs, tensor=tiles.accessor, lines=lines, affine=affine)
    settings = {"lines": lines, "block": block, "centre": norm.centre, "epsilon": norm.epsilon, "affine": list(affine)}
    builder.compute(kernels.normalise, config.fp32_dest_acc_en, config.math_fidelity, **settings)
    builder.dataflow(
        WRITER, line_kernels.write_lines, output=output.accessor, lines=lines, block=block, masked=lines.is_ragged
    )
    return builder


def _composite(tiles: Tensor, norm: _Norm, output: Tensor) -> Tensor:
    held = scratch(tiles, dtype=norm.config.held)
    average = Reduction(PoolType.SUM, norm.config, cuts_float32=True, divisor=tiles.spec.shape_2d[-1])

    def on_fpu(name: str, a: Tensor, b: Tensor) -> Tensor:
        return pointwise.run(name, [a, b], [Step(name)], held, fpu=norm.config)

    if norm.centre:
        tiles = on_fpu("subtract", tiles, reducer.reduced(tiles, [-1], average))
    variance = reducer.reduced(on_fpu("multiply", tiles, tiles), [-1], average)
    scale = pointwise.run("rsqrt", [variance], [Step("add", (norm.epsilon,)), Step("rsqrt")], scratch(variance))
    for cb, operand in ((kernels.CB_WEIGHT, scale), *norm.affine.items()):
        tiles = on_fpu("multiply" if cb == kernels.CB_WEIGHT else "add", tiles, operand)
    return tile_padding.narrowed(tiles, output.spec, output)


def _as_row(parameter: Tensor, width: int, name: str) -> Tensor:
    """ttnn takes a weight or bias as the first row of one row of tiles, or row-major in rows of 32."""
    own, row = parameter.spec, scratch(parameter, [width], layout=Layout.TILE)
    if own.tiled:
        require(
            own.matrix_shape == row.matrix_shape and own.shape_2d[-1] >= width,
            f"Input and {name} padded widths must match, and {name} must be one row of tiles. The input's width is "
            f"{width}, and {name}'s shape is {list(own.shape)}.",
        )
        return with_shape(parameter, (width,))
    require(
        own.shape_2d[-1] == TILE and own.volume == row.padded_shape[-1],
        f"{name.capitalize()}'s last padded dim needs to equal tile width and {name}'s volume needs to align with "
        f"last padded dim of input. Reshape it from {list(own.shape)} to [1, 1, {row.page_count}, 32], or tilize it.",
    )
    return Tensor.over(row, reshaping.reshaped(parameter, row.derive(shape=(own.volume,))).storage)


def _expect(norm: _Norm, tensor: Tensor, residual: list[Tensor]) -> None:
    def reference(torch: Any, x: Any, *rest: Any) -> Any:
        x, rows = x + rest[0] if residual else x, dict(zip(norm.affine, rest[len(residual) :], strict=True))
        if norm.centre:
            normal = torch.nn.functional.layer_norm(x, x.shape[-1:], eps=norm.epsilon)
        else:
            normal = x * (x.square().mean(-1, keepdim=True) + norm.epsilon).rsqrt()
        normal = normal * rows[kernels.CB_WEIGHT] if kernels.CB_WEIGHT in rows else normal
        return (normal + rows[kernels.CB_BIAS] if kernels.CB_BIAS in rows else normal).reshape(tensor.shape)

    expect(reference, tensor, *residual, *norm.affine.values())


def _check(name: str, tensor: Tensor, residual: list[Tensor], affine: list[Tensor]) -> None:
    require_dtype(tensor, USUAL_FLOATS, "Input tensor")
    if not tensor.spec.tiled:
        require(name == "layer_norm", f"ttnn::{name} does not support ROW_MAJOR input tensors. Use TILE layout.")
        width = tensor.spec.shape_2d[-1]
        require(width % TILE == 0, f"ROW_MAJOR input requires W ({width}) to be a multiple of tile width (32)")
        require(not tensor.is_sharded(), "ROW_MAJOR input is not supported with sharded tensors")
    require(len({row.layout for row in affine}) <= 1, "Gamma and beta must have the same layout!")
    for other in residual:
        require(other.spec.tiled, "Residual tensor must have TILE layout, got: Layout::ROW_MAJOR")
        require(other.shape == tensor.shape, "The residual must have the input's shape")
        require(
            not tensor.is_sharded() or other.memory_config() == tensor.memory_config(),
            "residual tensor b should be sharded if input a is sharded, and in the same way",
        )


def _norm(name: str, centre: bool) -> Callable[..., Tensor]:
    @only_at_default(recip_tensor=None)
    def op(
        input_tensor: Tensor,
        *,
        epsilon: float = 1e-12,
        weight: Tensor | None = None,
        bias: Tensor | None = None,
        residual_input_tensor: Tensor | None = None,
        memory_config: MemoryConfig | None = None,
        program_config: LayerNormProgramConfig | None = None,
        compute_kernel_config: ComputeKernelConfig | None = None,
    ) -> Tensor:
        config = compute_kernel_config or (WIDE_DST if centre else NARROW_DST)
        residual = [] if residual_input_tensor is None else [residual_input_tensor]
        _check(name, input_tensor, residual, [row for row in (weight, bias) if row is not None])
        require(
            input_tensor.spec.tiled or input_tensor.dtype is not FLOAT32 or config.fp32_dest_acc_en,
            "ROW_MAJOR float32 input requires fp32_dest_acc_en=True in the compute kernel config",
        )
        require_shard_spec(input_tensor, memory_config)
        norm_configs.check_shards(input_tensor, memory_config or input_tensor.memory_config(), program_config, config)
        if program_config is not None:
            refuse_changed_fields(program_config, asdict(LayerNormProgramConfig()))
        width, spec = input_tensor.spec.shape_2d[-1], output_spec(input_tensor, memory_config)
        given = {kernels.CB_WEIGHT: (weight, "gamma"), kernels.CB_BIAS: (bias, "beta")}
        affine = {cb: _as_row(row, width, label) for cb, (row, label) in given.items() if row is not None}
        norm = _Norm(centre, float(epsilon), affine, config)
        if spec.volume:
            _expect(norm, input_tensor, residual)
        in_place = getattr(program_config, "inplace", False)
        output = make_output(input_tensor, layout.tiles_spec(input_tensor, spec), input_tensor if in_place else None)
        if input_tensor.is_sharded():
            norm_configs.require_room_for_shards(input_tensor, centre, [r.dtype for r in affine.values()], config.held)
        tiles = reducer.plain_tiles(input_tensor)
        if residual:
            tiles = pointwise.run(
                "add", [tiles, *residual], [Step("add")], scratch(tiles, dtype=config.held), fpu=config
            )
        dirty_padding_could_crush = spec.dtype.is_block and affine and width % FACE
        builder = _fused(tiles, norm, output)
        fits = builder.fits(tiles.home)
        if not fits and not input_tensor.is_sharded():
            norm_configs.require_room_to_stream(tiles, centre, len(affine))
        if tiles.spec.page_grid[1] <= _LONGEST_LINE and not dirty_padding_could_crush and fits:
            return layout.in_layout(builder.launch([tiles, *affine.values()], output), spec)
        return layout.in_layout(_composite(tiles, norm, output), spec)

    return operation(op, name)


layer_norm, rms_norm = _norm("layer_norm", centre=True), _norm("rms_norm", centre=False)
