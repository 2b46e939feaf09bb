"""Softmaxes."""

from typing import Any

from engine.judge.references.table import fallback, reference

reference("softmax", "softmax_in_place")(lambda input_tensor, dim=-1: input_tensor.softmax(dim))
fallback("moreh_softmax")(lambda input_tensor, dim, *, strategy=None: input_tensor.softmax(dim))
fallback("moreh_softmin")(lambda input_tensor, dim, *, strategy=None: (-input_tensor).softmax(dim))
fallback("moreh_logsoftmax")(lambda input_tensor, dim, *, strategy=None: input_tensor.log_softmax(dim))


@reference("scale_mask_softmax", "scale_mask_softmax_in_place")
def _scale_mask_softmax(
    input_tensor: Any, scale: float | None = None, mask: Any = None, *, is_causal_mask: bool = False
) -> Any:
    """Unless it is told that its mask is causal, it adds the mask's first row to every row."""
    scores = input_tensor if scale is None else input_tensor * scale
    if mask is not None and mask.shape[-1] != scores.shape[-1]:
        # A row-major mask has its row cut into sticks of one tile's width.
        mask = mask.reshape(mask.shape[0], 1, 1, -1)[..., : scores.shape[-1]]
    if mask is not None:
        scores = scores + (mask if is_causal_mask else mask[..., :1, :])
    return scores.softmax(-1)


@reference("transformer.attention_softmax", "transformer.attention_softmax_")
def _attention_softmax(
    tensor: Any, *, head_size: int | None = None, attention_mask: Any = None, causal_mask: bool | None = False
) -> Any:
    scale = None if head_size is None else head_size**-0.5
    return _scale_mask_softmax(tensor, scale, attention_mask, is_causal_mask=bool(causal_mask))


@reference("scale_causal_mask_hw_dims_softmax_in_place")
def _with_one_causal_mask(input_tensor: Any, scale: float | None = None, mask: Any = None) -> Any:
    blocks = input_tensor if mask is None else input_tensor.reshape(-1, 1, *mask.shape[-2:])
    return _scale_mask_softmax(blocks, scale, mask, is_causal_mask=True).reshape(input_tensor.shape)
