"""Watches a reference run, to learn what kind of arithmetic its op is. Importing this imports torch."""

from enum import Enum, auto
from functools import cache
from typing import Any, NamedTuple

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from engine.judge.reference import OutOfRange
from engine.nesting import each


class Kind(Enum):
    """What one of torch's basic operations asks of the chip."""

    VIEW = auto()
    MAKES = auto()  # Its values do not come from a tensor.
    EXACT = auto()  # It moves, compares or selects.
    PLAIN = auto()  # An elementwise sum or product, which is only rounded.
    FUNCTION = auto()  # An elementwise function, which the chip approximates.
    SUM = auto()  # A sum of terms or of products.
    MIXES = auto()  # Anything else, such as a norm. It has sums, and may have functions.


_NAMES = {
    Kind.VIEW: "detach alias _unsafe_view lift_fresh squeeze unsqueeze transpose t _local_scalar_dense equal item",
    Kind.MAKES: """empty empty_like empty_strided new_empty zeros zeros_like new_zeros ones ones_like new_ones full
        full_like new_full fill zero scalar_tensor arange eye linspace resize set""",
    Kind.EXACT: """_to_copy copy clone lift_fresh_copy cat stack repeat repeat_interleave flip roll constant_pad_nd tril
        triu index index_select index_put _index_put_impl index_fill index_copy gather scatter embedding take
        masked_fill masked_select masked_scatter nonzero im2col slice_scatter select_scatter slice_backward
        select_backward reflection_pad2d replication_pad2d upsample_nearest2d pixel_shuffle pixel_unshuffle diag_embed
        max min amax amin argmax argmin sort topk any all isin max_pool2d_with_indices adaptive_max_pool2d bincount
        where neg abs sign sgn signbit copysign relu clamp clamp_min clamp_max hardtanh threshold maximum minimum fmax
        fmin hardshrink heaviside floor ceil round trunc frac eq ne gt ge lt le isnan isinf isposinf isneginf nan_to_num
        logical_and logical_or logical_xor logical_not bitwise_and bitwise_or bitwise_xor bitwise_not bitwise_left_shift
        bitwise_right_shift __lshift__ __rshift__ gcd lcm complex _conj_physical threshold_backward hardtanh_backward
        hardshrink_backward softshrink_backward""",
    Kind.PLAIN: """add sub rsub mul addcmul lerp leaky_relu leaky_relu_backward softshrink _prelu_kernel deg2rad rad2deg
        remainder fmod""",
    # Releases of torch differ in which of these they tag as elementwise.
    Kind.FUNCTION: """gelu elu celu silu mish softplus hardsigmoid hardswish log_sigmoid_forward elu_backward
        mish_backward softplus_backward hardsigmoid_backward hardswish_backward log_sigmoid_backward glu polar
        floor_divide nextafter""",
    Kind.SUM: "mm bmm mv dot addmm baddbmm convolution sum mean cumsum",
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
_ALONG_A_DIMENSION = [
    "index_select",
    "gather",
    "scatter",
    "scatter_add",
    "scatter_reduce",
    "index_add",
    "index_fill",
    "index_copy",
]
# Where each of these has its dimension among its arguments, and what it takes if none is given.
_SELECTS = {
    "sort": (1, -1),
    "topk": (2, -1),
    "max": (1, None),
    "min": (1, None),
    "argmax": (1, None),
    "argmin": (1, None),
}


@cache
def classified(function: Any) -> tuple[str, Kind]:
    name = function.overloadpacket.__name__
    name = name if name.startswith("__") else name.removesuffix("_")
    if function.is_view:
        return name, Kind.VIEW
    return name, _KINDS.get(name, Kind.FUNCTION if torch.Tag.pointwise in function.tags else Kind.MIXES)


class Selection(NamedTuple):
    """Indices that a reference chose along a dimension of a tensor."""

    source: Any
    dim: int
    indices: Any


class HasSums(BaseException):
    """It ends a survey that is of no use for sums. A golden function may catch any Exception."""


class Survey(TorchDispatchMode):
    def __init__(self, stops_at_sums: bool = False) -> None:
        super().__init__()
        self._stops_at_sums = stops_at_sums
        self.kinds: set[Kind] = set()  # Of the operations on floats.
        self.is_elementwise = True
        self.selections: list[Selection] = []

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise torch imports its compiler, which takes seconds."""
        return False

    @property
    def has_sums(self) -> bool:
        return not self.kinds.isdisjoint((Kind.SUM, Kind.MIXES))

    @property
    def has_functions(self) -> bool:
        return not self.kinds.isdisjoint((Kind.FUNCTION, Kind.MIXES))

    @property
    def is_exact(self) -> bool:
        return self.kinds <= {Kind.VIEW, Kind.MAKES, Kind.EXACT}

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, (name, kind) = kwargs or {}, classified(function)
        if kind in (Kind.SUM, Kind.MIXES) and self._stops_at_sums and has_floats(args):
            raise HasSums
        is_pointwise = torch.Tag.pointwise in function.tags or name in ("_to_copy", "detach", "scalar_tensor")
        self.is_elementwise &= is_pointwise or (kind is Kind.FUNCTION and name != "glu")
        try:
            result = self.run(function, name, kind, args, kwargs)
        except (IndexError, RuntimeError):
            _check_indices(name, args)
            raise
        if has_floats(result):
            self.kinds.add(kind)
        if name in _SELECTS and (name.startswith("arg") or isinstance(result, tuple)):
            position, default = _SELECTS[name]
            dim = kwargs.get("dim", args[position] if len(args) > position else default)
            source = args[0].detach().reshape(-1) if dim is None else args[0].detach()
            self.selections.append(Selection(source, dim or 0, result if name.startswith("arg") else result[1]))
        return result

    def run(self, function: Any, name: str, kind: Kind, args: Any, kwargs: dict[str, Any]) -> Any:
        return function(*args, **kwargs)


def is_inexact(tensor: Any) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def tensors_in(value: Any) -> list[Any]:
    """torch returns some results in tuples of its own classes."""
    return each(list(value) if isinstance(value, tuple) else value, torch.Tensor)


def has_floats(value: Any) -> bool:
    return any(map(is_inexact, tensors_in(value)))


def _check_indices(name: str, args: Any) -> None:
    """torch has refused a call. If an index is why, the chip has gone wherever that index led."""
    if name == "embedding":
        indexed = [(args[1], 0, 0)]
    elif name in _ALONG_A_DIMENSION and args[0].dim():
        indexed = [(args[2], args[1], 0)]
    elif name in ("index", "index_put"):
        indexed = [(index, dim, -args[0].shape[dim]) for dim, index in enumerate(args[1][: args[0].dim()])]
    else:
        return
    for index, dim, lowest in indexed:
        if index is not None and index.dtype in (torch.int32, torch.int64) and -args[0].dim() <= dim < args[0].dim():
            size = args[0].shape[dim]
            if len(outside := index[(index < lowest) | (index >= size)]):
                what = "rows of the table" if name == "embedding" else f"places along dimension {dim}"
                raise OutOfRange(int(outside[0]), size, what)
