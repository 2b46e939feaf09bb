"""The softmaxes that scale their input and add a mask first."""

import math
from collections.abc import Callable
from typing import Any

from engine.errors import not_modelled, require
from engine.hardware.formats import USUAL_FLOATS
from engine.hardware.tiles import TILE
from engine.hosts.builtin.operation import expect, operation
from engine.hosts.builtin.ops import layout, pointwise, reshaping, softmax
from engine.hosts.builtin.ops.configs import ComputeKernelConfig, wide_default
from engine.hosts.builtin.ops.kernels.elementwise import Step
from engine.hosts.builtin.ops.outputs import output_spec, require_dtype, require_tiled, scratch
from engine.hosts.builtin.ops.softmax import Method, SoftmaxProgramConfig, SoftmaxShardedMultiCoreProgramConfig
from engine.hosts.builtin.tensor import Tensor, with_shape
from engine.placement.config import Layout, MemoryConfig
from engine.runtime.session import current


def _mask_for(scores: Tensor, mask: Tensor, causal: bool) -> Tensor:
    """Unless it is causal, ttnn takes one row of the mask for each batch, and adds it to every row of the scores."""
    batch, width = scores.shape[0], scores.shape[-1]
    require(mask.shape[0] == batch, f"Input and mask batch sizes must match, got {scores.shape} and {mask.shape}")
    if not mask.spec.tiled:
        require(
            mask.shape[-1] == TILE and mask.spec.volume == batch * width,
            "A row-major mask must be [batch, 1, width / 32, 32]",
        )
        return reshaping.reshaped(mask, scratch(mask, [batch, 1, 1, width], layout=Layout.TILE))
    require(
        len(mask.shape) == 4 and mask.shape[1] == 1 and mask.shape[-1] == width,
        f"Non-sharded mask intermediate dimensions must be 1, and its width the input's; got {mask.shape}",
    )
    if causal:
        require(mask.shape[2] == scores.shape[2], f"A causal mask must have the input's height, got {mask.shape}")
        return mask
    require(
        mask.shape[2] <= TILE,
        f"Mask height must be 1 or input tensor tile height (32), got: {mask.shape[2]}. Say that the mask is causal.",
    )
    if mask.shape[2] > 1:
        current().note(
            "As in ttnn, a softmax adds only the first row of its mask, unless the mask is said to be causal."
        )
    return with_shape(mask, (batch, 1, 1, width))


def _masked_softmax(
    scores: Tensor,
    scale: float,
    mask: Tensor | None,
    causal: bool,
    method: Method,
    memory: MemoryConfig | None,
    in_place: bool,
) -> Tensor:
    require_tiled("softmax", scores)
    require_dtype(scores, USUAL_FLOATS, "Input tensor")
    require(len(scores.shape) == 4, f"The input must have rank 4, got {scores.shape}")
    operands = [scores] if mask is None else [scores, _mask_for(scores, mask, causal)]

    def logits(torch: Any, x: Any, shift: Any = 0) -> Any:
        return x * scale + shift

    expect(lambda torch, *tensors: logits(torch, *tensors).softmax(-1), *operands)
    steps = [Step("multiply", (float(scale),)), *([] if mask is None else [Step("add")])]
    shifted = pointwise.run("scale and mask", operands, steps, scratch(scores, dtype=layout.row_dtype(scores.dtype)))
    return softmax.interleaved(shifted, -1, output_spec(scores, memory), method, scores if in_place else None)


def _refuse_shards(config: SoftmaxProgramConfig | None) -> None:
    if isinstance(config, SoftmaxShardedMultiCoreProgramConfig):
        raise not_modelled("a masked softmax with SoftmaxShardedMultiCoreProgramConfig")


@operation
def scale_mask_softmax(
    input_tensor: Tensor,
    scale: float | None = None,
    mask: Tensor | None = None,
    *,
    memory_config: MemoryConfig | None = None,
    is_causal_mask: bool = False,
    compute_kernel_config: ComputeKernelConfig | None = None,
    numeric_stable: bool = True,
) -> Tensor:
    require(scale is None or mask is not None, "Scale value must not be set when mask is not present")
    method = Method(numeric_stable, compute_kernel_config or wide_default(input_tensor.home.chip))
    return _masked_softmax(
        input_tensor, 1 if scale is None else scale, mask, is_causal_mask, method, memory_config, False
    )


@operation
def scale_mask_softmax_in_place(
    input_tensor: Tensor,
    scale: float | None = None,
    mask: Tensor | None = None,
    *,
    program_config: SoftmaxProgramConfig | None = None,
    is_causal_mask: bool = False,
    compute_kernel_config: ComputeKernelConfig | None = None,
    numeric_stable: bool = False,
) -> Tensor:
    _refuse_shards(program_config)
    require(scale is None or mask is not None, "Scale value must not be set when mask is not present")
    method = Method(numeric_stable, compute_kernel_config or wide_default(input_tensor.home.chip))
    return _masked_softmax(input_tensor, 1 if scale is None else scale, mask, is_causal_mask, method, None, True)


def _attention_softmax(name: str, in_place: bool) -> Callable[..., Tensor]:
    def op(
        tensor: Tensor,
        *,
        head_size: int | None = None,
        attention_mask: Tensor | None = None,
        program_config: SoftmaxProgramConfig | None = None,
        causal_mask: bool = False,
        memory_config: MemoryConfig | None = None,
    ) -> Tensor:
        _refuse_shards(program_config)
        require(
            attention_mask is not None or not in_place,
            "Cannot apply divide by sqrt(head_size) using in-place version when attention_mask is not set.",
        )
        if in_place and memory_config not in (None, tensor.memory_config()):
            raise not_modelled(f"ttnn.transformer.{name}(memory_config=...)")
        scale, method = 1 / math.sqrt(head_size or 1), Method(True, wide_default(tensor.home.chip))
        return _masked_softmax(tensor, scale, attention_mask, causal_mask, method, memory_config, in_place)

    return operation(op, name)


attention_softmax = _attention_softmax("attention_softmax", in_place=False)
attention_softmax_ = _attention_softmax("attention_softmax_", in_place=True)
