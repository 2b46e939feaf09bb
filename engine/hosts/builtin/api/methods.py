"""Python's operators and ttnn's methods on Tensor. They call ops, which the class itself cannot import."""

from collections.abc import Callable
from enum import Enum
from typing import Any

import numpy as np

from engine.hardware.formats import DataType
from engine.hosts.builtin.api.printing import tensor_text
from engine.hosts.builtin.device import Device
from engine.hosts.builtin.ops import conversions, creation, elementwise, host, matmul, reshaping, slicing
from engine.hosts.builtin.tensor import Tensor
from engine.placement.config import Layout, MemoryConfig, Tile

StorageType = Enum("StorageType", ["HOST", "DEVICE"])
_OPERATORS = {"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "mod": "remainder"}
_COMPARISONS = ("eq", "ne", "gt", "ge", "lt", "le")
_CONSTRUCTOR_OPTIONS: dict[str, Any] = {
    "shape": list | tuple,
    "dtype": DataType,
    "layout": Layout,
    "device": Device,
    "memory_config": MemoryConfig,
    "tile": Tile,
    "pad_value": int | float,
}


def _construct(self: Tensor, tensor: Any, *args: Any, cq_id: int | None = None, **kwargs: Any) -> None:
    """ttnn.Tensor(torch tensor, dtype, …) or ttnn.Tensor(values, shape, dtype, layout, …); the rest goes by type."""
    options: dict[str, Any] = {} if cq_id is None else {"cq_id": cq_id}
    for value in (one for one in (*args, *kwargs.values()) if one is not None):
        keyword = next((name for name, kind in _CONSTRUCTOR_OPTIONS.items() if isinstance(value, kind)), None)
        if keyword is None or keyword in options:
            raise TypeError(f"ttnn.Tensor cannot take the argument {value!r}")
        options[keyword] = value
    if isinstance(tensor, list):
        if "shape" not in options:
            raise TypeError("ttnn.Tensor needs a shape for a list of values")
        tensor = np.array(tensor).reshape(options.pop("shape"))
    made = host.from_torch(tensor, **options)
    self.spec, self.storage = made.spec, made.storage
    self.storage.views[id(self)] = self


def _to(self: Tensor, target: Any, memory_config: MemoryConfig | None = None) -> Tensor:
    return (
        conversions.to_layout(self, target)
        if isinstance(target, Layout)
        else host.to_device(self, target, memory_config)
    )


def _reshape(self: Tensor, *shape: Any) -> Tensor:
    return reshaping.reshape(self, shape[0] if len(shape) == 1 else shape)


def _forward(op: Callable[..., Tensor]) -> Callable[..., Any]:
    return lambda self, other: NotImplemented if other is None else op(self, other)


def _reflected(op: Callable[..., Tensor]) -> Callable[..., Any]:
    return lambda self, other: op(other, self)


def install() -> None:
    methods: dict[str, Any] = {
        "__init__": _construct,
        "__repr__": tensor_text,
        "__getitem__": slicing.index,
        "__matmul__": _forward(matmul.matmul),
        "__pow__": _forward(elementwise.pow),
        "__neg__": elementwise.OPS["neg"],
        "to": _to,
        "cpu": host.from_device,
        "reshape": _reshape,
        "deallocate": lambda self, force=False: creation.deallocate(self, force),
        "to_torch": host.to_torch,
        "to_torch_with_padded_shape": host.to_torch_with_padded_shape,
        "to_list": lambda self: host.to_torch(self).tolist(),
        "tolist": lambda self: host.to_torch(self).tolist(),
        "item": lambda self: host.to_torch(self).item(),
        "storage_type": lambda self: StorageType.HOST if self.device() is None else StorageType.DEVICE,
    }
    for symbol, name in _OPERATORS.items():
        methods |= {
            f"__{symbol}__": _forward(elementwise.OPS[name]),
            f"__r{symbol}__": _reflected(elementwise.OPS[name]),
        }
    methods |= {f"__{name}__": _forward(elementwise.OPS[name]) for name in _COMPARISONS}
    for name, method in methods.items():
        setattr(Tensor, name, method)
