"""The stages inside torch's fused calls, which a ttnn model may well compute one by one.

Each function takes the call's arguments by the names of its schema, and gives its stages in order.
"""

from collections.abc import Callable, Iterator
from typing import Any

import torch

Stages = Iterator[tuple[str, Any]]


def _addmm(mat1: Any, mat2: Any, **_: Any) -> Stages:
    yield "product before the bias", mat1 @ mat2


def _baddbmm(batch1: Any, batch2: Any, alpha: float = 1, **_: Any) -> Stages:
    yield "product", (product := batch1 @ batch2)
    if alpha != 1:
        yield "scaled product", product * alpha


def _convolution(bias: Any, result: Any, **_: Any) -> Stages:
    if bias is not None:
        yield "sum before the bias", result - bias.reshape(-1, *[1] * (result.dim() - 2))


def _layer_norm(input: Any, normalized_shape: list[int], weight: Any, bias: Any, eps: float, **_: Any) -> Stages:
    dims = list(range(-len(normalized_shape), 0))
    yield "mean", (mean := input.mean(dims, keepdim=True))
    yield "centred input", (centred := input - mean)
    yield "squares", (squares := centred.square())
    yield "variance", (variance := squares.mean(dims, keepdim=True))
    yield "reciprocal deviation", (scale := (variance + eps).rsqrt())
    if weight is not None:
        yield "values before the weight", centred * scale
        if bias is not None:
            yield "values before the bias", centred * scale * weight


def _softmax(self: Any, dim: int, **_: Any) -> Stages:
    yield "shifted input", (shifted := self - self.amax(dim, keepdim=True))
    yield "exponentials", shifted.exp()


def _silu(self: Any, **_: Any) -> Stages:
    yield "sigmoid", self.sigmoid()


def _attention(
    query: Any, key: Any, is_causal: bool = False, attn_mask: Any = None, scale: float | None = None, **_: Any
) -> Stages:
    key = key.repeat_interleave(query.shape[-3] // key.shape[-3], -3)
    scale = query.shape[-1] ** -0.5 if scale is None else scale
    yield "scores", (scores := query @ key.mT)
    yield "scaled scores", (scores := scores * scale)
    if is_causal:
        scores = scores.masked_fill(torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1), -torch.inf)
    if attn_mask is not None:
        scores = scores + attn_mask
    if is_causal or attn_mask is not None:
        yield "masked scores", scores
    yield "probabilities", scores.softmax(-1)


STAGES: dict[str, Callable[..., Stages]] = {
    "addmm": _addmm,
    "baddbmm": _baddbmm,
    "convolution": _convolution,
    "native_layer_norm": _layer_norm,
    "_softmax": _softmax,
    "silu": _silu,
    "_scaled_dot_product_flash_attention_for_cpu": _attention,
}
