"""The torch forms of ops, which ttnn's own tests ask for, and which a fallback runs on the host."""

from collections.abc import Callable
from typing import Any

from engine.errors import not_modelled
from engine.hardware import sfpu
from engine.hosts.builtin.ops import host
from engine.hosts.builtin.ops.functions import golden_of, step_for, without_approximations
from engine.hosts.builtin.ops.kernels.elementwise import Step
from engine.hosts.builtin.tensor import Tensor
from engine.torch_bridge import load_torch

_TORCH_FORMS: dict[str, Callable[..., Any]] = {
    "reshape": lambda input_tensor, shape: input_tensor.reshape(tuple(shape)),
    "permute": lambda input_tensor, dims: input_tensor.permute(tuple(dims)).contiguous(),
    "transpose": lambda input_tensor, dim1, dim2: input_tensor.transpose(dim1, dim2),
    "softmax": lambda input_tensor, dim=-1: input_tensor.softmax(dim),
    "matmul": lambda input_tensor_a, input_tensor_b: input_tensor_a @ input_tensor_b,
    "tril": lambda input_tensor, diagonal=0: input_tensor.tril(diagonal),
    "triu": lambda input_tensor, diagonal=0: input_tensor.triu(diagonal),
}


def get_golden_function(op: Callable[..., Tensor]) -> Callable[..., Any]:
    name = op.__name__.rstrip("_")
    if name in _TORCH_FORMS:
        return _TORCH_FORMS[name]
    if name not in sfpu.UNARY | sfpu.BINARY:
        raise not_modelled(f"get_golden_function(ttnn.{name})")

    def golden(x: Any, *args: Any, device: Any = None, **kwargs: Any) -> Any:
        torch = load_torch()
        if name in sfpu.UNARY:
            return golden_of(step_for(name, args, without_approximations(kwargs)))(torch, x)
        return golden_of(Step(name))(torch, x, torch.as_tensor(*args, **kwargs)).to(x.dtype)

    return golden


def get_fallback_function(op: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """The result has the dtype, layout and device of the first tensor."""
    golden = get_golden_function(op)

    def on_host(value: Any) -> Any:
        return host.to_torch(value) if isinstance(value, Tensor) else value

    def fallback(*args: Any, **kwargs: Any) -> Tensor:
        like = next(value for value in (*args, *kwargs.values()) if isinstance(value, Tensor))
        result = golden(*map(on_host, args), **{key: on_host(value) for key, value in kwargs.items()})
        return host.from_torch(result, like.dtype, layout=like.layout, device=like.device())

    return fallback
