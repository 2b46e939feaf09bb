"""Attention."""

from typing import Any

import torch

from engine.judge.references.table import reference


@reference("transformer.scaled_dot_product_attention")
def _attention(
    input_tensor_q: Any,
    input_tensor_k: Any,
    input_tensor_v: Any,
    *,
    attn_mask: Any = None,
    is_causal: bool = True,
    scale: float | None = None,
) -> Any:
    group = input_tensor_q.shape[1] // input_tensor_k.shape[1]
    keys, values = (side.repeat_interleave(group, dim=1) for side in (input_tensor_k, input_tensor_v))
    attend = torch.nn.functional.scaled_dot_product_attention
    return attend(input_tensor_q, keys, values, attn_mask=attn_mask, is_causal=is_causal, scale=scale)
