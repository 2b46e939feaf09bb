"""Rotary position embeddings."""

from typing import Any

from engine.errors import require
from engine.hardware.formats import BFLOAT16, FLOAT32
from engine.hardware.tiles import TILE
from engine.hosts.builtin.operation import expect, operation
from engine.hosts.builtin.ops import joining, pointwise, slicing
from engine.hosts.builtin.ops.configs import NARROW_DST, ComputeKernelConfig
from engine.hosts.builtin.ops.kernels.elementwise import Step
from engine.hosts.builtin.ops.outputs import output_spec, require_tiled, scratch
from engine.hosts.builtin.tensor import Tensor, with_shape
from engine.judge import formulas
from engine.placement.config import DRAM_MEMORY_CONFIG, MemoryConfig


def _part(tensor: Tensor, dim: int, start: int, stop: int) -> Tensor:
    ranges = [range(size) for size in tensor.shape]
    ranges[dim] = range(start, stop)
    return slicing.sliced(tensor, ranges, DRAM_MEMORY_CONFIG)


def _half_turned(tensor: Tensor, memory: MemoryConfig) -> Tensor:
    width = tensor.shape[-1]
    second = _part(tensor, -1, width // 2, width)
    negated = pointwise.run("neg", [second], [Step("neg")], second.spec)
    return joining.concat([negated, _part(tensor, -1, 0, width // 2)], -1, memory_config=memory)


@operation
def rotate_half(input: Tensor, *, memory_config: MemoryConfig | None = None) -> Tensor:
    require_tiled("rotate_half", input)
    require(input.shape and input.shape[-1] % (2 * TILE) == 0, "Input X dimension must be divisible by 64 for tiling.")
    expect(lambda torch, x: formulas.half_turned(x), input)
    return _half_turned(input, memory_config or input.memory_config())


@operation
def rotary_embedding(
    input_tensor: Tensor,
    cos_cache: Tensor,
    sin_cache: Tensor,
    token_index: int | None = None,
    *,
    memory_config: MemoryConfig | None = None,
    compute_kernel_config: ComputeKernelConfig | None = None,
) -> Tensor:
    """As in ttnn, the result has the input's padded shape, so rows of padding come back as data."""
    require_tiled("rotary_embedding", input_tensor, cos_cache, sin_cache)
    require(len(input_tensor.shape) == 4, f"Input tensor must have rank 4. Shape: {input_tensor.shape}")
    (batch, _, rows, width), config = input_tensor.padded_shape, compute_kernel_config or NARROW_DST
    require(
        input_tensor.shape[-1] == TILE or input_tensor.shape[-1] % (2 * TILE) == 0,
        f"Input X dimension ({input_tensor.shape[-1]}) must be either 32 (single tile) or divisible by 64",
    )
    require(
        cos_cache.shape == sin_cache.shape and (*cos_cache.shape[:-2], cos_cache.shape[-1]) == (1, 1, width),
        f"Cosine cache dimensions must match input dimensions and the sine cache's. Expected (1, 1, n, {width})",
    )
    require(token_index is None or batch == 1, f"When token index is provided, sequence length must be 1, not {batch}.")
    start, stop = (0, rows) if token_index is None else (token_index, token_index + 1)
    require(
        0 <= start < stop <= cos_cache.padded_shape[-2],
        f"Cosine cache must cover the input sequence length, {stop}, but it has {cos_cache.shape[-2]} positions.",
    )
    x, cos, sin = (with_shape(t, t.padded_shape) for t in (input_tensor, cos_cache, sin_cache))

    def reference(torch: Any, x: Any, cos: Any, sin: Any) -> Any:
        return x * cos[:, :, start:stop] + formulas.half_turned(x) * sin[:, :, start:stop]

    expect(reference, x, cos, sin)
    held = scratch(x, dtype=FLOAT32 if x.dtype is FLOAT32 else BFLOAT16)
    products = [
        pointwise.run("multiply", [side, _part(angle, -2, start, stop)], [Step("multiply")], held, fpu=config)
        for side, angle in ((x, cos), (_half_turned(x, DRAM_MEMORY_CONFIG), sin))
    ]
    return pointwise.run("add", products, [Step("add")], output_spec(x, memory_config), fpu=config)
