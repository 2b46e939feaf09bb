"""Golden functions for ops whose golden function is missing in some version of ttnn, or is not what the op does."""

import re
from collections.abc import Callable
from typing import Any

from engine.hosts.installed.pool_goldens import POOLS
from engine.torch_bridge import load_torch

# Their results are random, or are left in part undefined.
UNJUDGED = re.compile(
    r"(experimental\.)?(rand.*|uniform|bernoulli|dropout|sampling|empty.*|nonzero|generic_op|manual_seed)"
)
_HAIR = 2.0**-12  # Of the step between two integers.


def _same(*args: Any, **kwargs: Any) -> Any:
    return next(value for value in (*args, *kwargs.values()) if isinstance(value, load_torch().Tensor))


def _attention(
    query: Any, key: Any, value: Any, *, attn_mask: Any = None, is_causal: bool = True, scale: Any = None, **rest: Any
) -> Any:
    if rest.keys() - {"memory_config", "program_config", "compute_kernel_config"}:
        return None
    key, value = (side.repeat_interleave(query.shape[1] // side.shape[1], dim=1) for side in (key, value))
    attend = load_torch().nn.functional.scaled_dot_product_attention
    return attend(query, key, value, attn_mask=attn_mask, is_causal=is_causal, scale=scale)


def _concat_heads(heads: Any, **rest: Any) -> Any:
    return heads.transpose(1, 2).flatten(2).unsqueeze(1)


def _rotate_half(values: Any, **rest: Any) -> Any:
    first, second = values.chunk(2, dim=-1)
    return load_torch().cat([-second, first], dim=-1)


def _sum_over(values: Any, *, dims: list[int], **rest: Any) -> Any:
    return values.sum(dims, keepdim=True)


def _with_first_mask_row(golden: Callable[..., Any], scores: Any, *args: Any, **kwargs: Any) -> Any:
    """Unless a softmax is told that its mask is causal, it adds the mask's first row to every row."""

    def first_row(value: Any) -> Any:
        is_mask = isinstance(value, load_torch().Tensor) and value.shape[-1] == scores.shape[-1]
        return (
            value[..., :1, :] if is_mask and not (kwargs.get("is_causal_mask") or kwargs.get("causal_mask")) else value
        )

    return golden(scores, *map(first_row, args), **{name: first_row(value) for name, value in kwargs.items()})


def _free_at_ties(golden: Callable[..., Any], integers: Any, *args: Any, **kwargs: Any) -> Any:
    """The chip rounds a half away from zero, and torch to even. A NaN leaves the chip free."""
    lower, higher = (golden(integers.double() + step, *args, **kwargs).double() for step in (-_HAIR, _HAIR))
    return lower.where(lower == higher, float("nan"))


_KEEP_VALUES = (
    *("from_torch", "to_layout", "to_memory_config", "clone", "reshard", "reallocate", "move"),
    *("interleaved_to_sharded", "sharded_to_interleaved", "fill_implicit_tile_padding"),
)
OWN: dict[str, Callable[..., Any]] = dict.fromkeys(_KEEP_VALUES, _same) | {
    **POOLS,
    "transformer.scaled_dot_product_attention": _attention,
    "experimental.nlp_concat_heads": _concat_heads,
    "experimental.rotate_half": _rotate_half,
    "experimental.fast_reduce_nc": _sum_over,
}
# These are given ttnn's golden function first.
_MASKED = (
    "scale_mask_softmax",
    "scale_mask_softmax_in_place",
    "transformer.attention_softmax",
    "transformer.attention_softmax_",
)
CORRECTED: dict[str, Callable[..., Any]] = dict.fromkeys(_MASKED, _with_first_mask_row) | {"requantize": _free_at_ties}
