"""References for ops whose golden function is missing in some version of ttnn, or is not what the op does."""

import re
from collections.abc import Callable
from typing import Any

from engine.torch_bridge import load_torch

# Their results are random, or are left in part undefined.
UNJUDGED = re.compile(
    r"(experimental\.)?(rand.*|uniform|bernoulli|dropout|sampling|empty.*|nonzero|generic_op|manual_seed)"
)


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


_KEEP_VALUES = (
    *("from_torch", "to_layout", "to_memory_config", "clone", "reshard", "reallocate", "move"),
    *("interleaved_to_sharded", "sharded_to_interleaved", "fill_implicit_tile_padding"),
)
OWN: dict[str, Callable[..., Any]] = dict.fromkeys(_KEEP_VALUES, _same)
OWN["transformer.scaled_dot_product_attention"] = _attention
