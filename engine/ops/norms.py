"""layer_norm and rms_norm."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from engine.effects.contractions import PoolType
from engine.errors import require
from engine.hardware.formats import BFLOAT16, FLOAT32
from engine.ops import conversions, layout, pointwise, reductions, reshaping
from engine.ops.builder import DST_TILES, Builder, even_block, split
from engine.ops.kernels import lines as line_kernels
from engine.ops.kernels import norms as kernels
from engine.ops.kernels.elementwise import Step
from engine.ops.kernels.lines import CB_IN, CB_MASK, CB_MASKED, CB_SCALER
from engine.ops.kernels.tiles import CB_OUT
from engine.ops.outputs import output_spec, scratch
from engine.placement.config import Layout, MemoryConfig
from engine.placement.spec import TensorSpec
from engine.program import READER, WRITER
from engine.runtime.operation import expect, operation
from engine.runtime.tensor import Tensor, allocate

_LONGEST_LINE = 48  # tiles; a longer line is not held in L1, and the op runs as several programs


class LayerNormProgramConfig(SimpleNamespace):
    """Its grid and block sizes cannot change the result."""


def _fused(tiles: Tensor, affine: dict[int, Tensor], spec: TensorSpec, centre: bool, epsilon: float) -> Tensor:
    output, (lines, count) = allocate(spec, tiles.home), reductions.lines_along(tiles.spec, -1)
    builder, block = (
        Builder("layer_norm" if centre else "rms_norm", split(tiles.home, count)),
        even_block(lines.length, DST_TILES // 2),
    )
    builder.cb(CB_IN, "in", tiles.dtype, lines.length)
    builder.cb(CB_SCALER, "scaler", BFLOAT16, 1)
    if lines.is_ragged:
        builder.cb(CB_MASK, "mask", BFLOAT16, 1)
        builder.cb(CB_MASKED, "masked", layout.row_dtype(tiles.dtype), 1)
    for cb, row in affine.items():
        builder.cb(cb, "weight" if cb == kernels.CB_WEIGHT else "bias", row.dtype, lines.length)
    builder.cb(kernels.CB_CENTRED, "centred", FLOAT32, lines.length)
    builder.cb(kernels.CB_SQUARES, "squares", layout.row_dtype(tiles.dtype), lines.length)
    builder.cb(kernels.CB_STATISTIC, "mean, scale", FLOAT32, 1)
    builder.cb(CB_OUT, "out", spec.dtype, 2 * block)
    builder.dataflow(
        READER,
        kernels.read_inputs,
        tensor=tiles.accessor,
        lines=lines,
        affine={cb: row.accessor for cb, row in affine.items()},
    )
    builder.compute(kernels.normalise, lines=lines, block=block, centre=centre, epsilon=epsilon, affine=list(affine))
    builder.dataflow(
        WRITER, line_kernels.write_lines, output=output.accessor, lines=lines, block=block, masked=lines.is_ragged
    )
    return builder.launch([tiles, *affine.values()], output)


def _composite(tiles: Tensor, affine: dict[int, Tensor], spec: TensorSpec, centre: bool, epsilon: float) -> Tensor:
    wide, width = scratch(tiles, dtype=FLOAT32), tiles.spec.shape_2d[-1]
    if centre:
        tiles = pointwise.run(
            "subtract", [tiles, reductions.reduced(tiles, [-1], PoolType.SUM, divisor=width)], [Step("subtract")], wide
        )
    variance = reductions.reduced(
        pointwise.run("square", [tiles], [Step("square")], wide), [-1], PoolType.SUM, divisor=width
    )
    scale = pointwise.run("rsqrt", [variance, epsilon], [Step("add"), Step("rsqrt")], scratch(variance))
    for cb, operand in ((kernels.CB_WEIGHT, scale), *affine.items()):
        name = "multiply" if cb == kernels.CB_WEIGHT else "add"
        tiles = pointwise.run(name, [tiles, operand], [Step(name)], wide)
    return conversions.narrowed(tiles, spec)


def _as_row(parameter: Tensor, width: int, name: str) -> Tensor:
    """ttnn takes a weight or bias as one tiled row, or row-major in rows of 32."""
    spec = parameter.spec
    is_row = spec.shape_2d[-1] == width and (spec.volume == width or (spec.tiled and spec.volume == 32 * width))
    require(
        is_row or spec.volume == width,
        f"The {name} must have the input's width, {width}, but its shape is {list(spec.shape)}",
    )
    if is_row and spec.tiled:
        return Tensor.over(spec.derive(shape=(width,)), parameter.storage) if spec.padded_to is None else parameter
    return reshaping.reshaped(parameter, scratch(parameter, [width], layout=Layout.TILE))


def _norm(name: str, centre: bool) -> Callable[..., Tensor]:
    def op(
        input_tensor: Tensor,
        *,
        epsilon: float = 1e-12,
        weight: Tensor | None = None,
        bias: Tensor | None = None,
        residual_input_tensor: Tensor | None = None,
        memory_config: MemoryConfig | None = None,
        program_config: Any = None,
        compute_kernel_config: Any = None,
    ) -> Tensor:
        require(not input_tensor.dtype.is_integer, f"Unsupported data type {input_tensor.dtype.name} for {name}")
        width, spec = input_tensor.spec.shape_2d[-1], output_spec(input_tensor, memory_config, layout=Layout.TILE)
        given = {kernels.CB_WEIGHT: (weight, "weight"), kernels.CB_BIAS: (bias, "bias")}
        affine = {cb: _as_row(tensor, width, label) for cb, (tensor, label) in given.items() if tensor is not None}
        residual = [] if residual_input_tensor is None else [residual_input_tensor]
        require(
            all(other.shape == input_tensor.shape for other in residual), "The residual must have the input's shape"
        )

        def parts(torch: Any, x: Any, *rest: Any) -> tuple[Any, Any, Any, Any]:
            x, rows = x + rest[0] if residual else x, dict(zip(affine, rest[len(residual) :], strict=True))
            centred = x - x.mean(-1, keepdim=True) if centre else x
            scale = (centred.square().mean(-1, keepdim=True) + epsilon).rsqrt() * rows.get(kernels.CB_WEIGHT, 1)
            return x, centred, scale, rows.get(kernels.CB_BIAS, 0)

        def reference(torch: Any, *tensors: Any) -> Any:
            _, centred, scale, shift = parts(torch, *tensors)
            return (centred * scale + shift).reshape(spec.shape)

        def slack(torch: Any, *tensors: Any) -> Any:
            x, centred, scale, _ = parts(torch, *tensors)
            return ((x.abs().mean(-1, keepdim=True) + 2 * centred.abs()) * scale.abs() / 256).reshape(spec.shape)

        if spec.volume:
            expect(reference, input_tensor, *residual, *affine.values(), slack=slack)
        tiles = reductions.plain_tiles(input_tensor)
        if residual:
            tiles = pointwise.run("add", [tiles, *residual], [Step("add")], scratch(tiles, dtype=FLOAT32))
        dirty_padding_could_crush = spec.dtype.is_block and affine and width % 16
        fits = tiles.spec.page_grid[1] <= _LONGEST_LINE and not dirty_padding_could_crush
        return (_fused if fits else _composite)(tiles, affine, spec, centre, float(epsilon))

    return operation(op, name)


layer_norm, rms_norm = _norm("layer_norm", centre=True), _norm("rms_norm", centre=False)
