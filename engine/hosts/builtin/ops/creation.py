"""Making tensors from nothing, and freeing them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.errors import require
from engine.hardware import codec
from engine.hardware.formats import BFLOAT16, DataType
from engine.hosts.builtin.device import Device
from engine.hosts.builtin.operation import operation
from engine.hosts.builtin.ops.host import copy_host_to_device_tensor, from_values, placed_spec
from engine.hosts.builtin.tensor import Tensor, allocate
from engine.placement.config import Layout, MemoryConfig
from engine.placement.spec import TensorSpec
from engine.runtime.session import current


def _filled(spec: TensorSpec, value: float, device: Device | None, pad_value: float = 0) -> Tensor:
    values = np.broadcast_to(codec.host_values(np.array(value), spec.dtype), spec.shape)
    return from_values(values, spec, device, pad_value)


@operation
def full(
    shape: Sequence[int],
    fill_value: float,
    dtype: DataType | None = None,
    layout: Layout | None = None,
    device: Device | None = None,
    memory_config: MemoryConfig | None = None,
    optional_tensor: Tensor | None = None,
) -> Tensor:
    if optional_tensor is not None:
        filled = full(shape, fill_value, dtype or optional_tensor.dtype, layout or optional_tensor.layout)
        return copy_host_to_device_tensor(filled, optional_tensor)
    return _filled(placed_spec(shape, dtype or BFLOAT16, layout, device, memory_config), fill_value, device)


@operation
def full_like(
    tensor: Tensor,
    fill_value: float,
    dtype: DataType | None = None,
    layout: Layout | None = None,
    device: Device | None = None,
    memory_config: MemoryConfig | None = None,
    optional_tensor: Tensor | None = None,
) -> Tensor:
    """As in ttnn, the padding of a tiled tensor on the device is filled too."""
    if optional_tensor is not None:
        return full(tensor.shape, fill_value, dtype, layout, optional_tensor=optional_tensor)
    device = device or tensor.device()
    spec = placed_spec(
        tensor.shape, dtype or tensor.dtype, layout or tensor.layout, device, memory_config or tensor.memory_config()
    )
    return _filled(spec, fill_value, device, fill_value if tensor.device() and tensor.spec.tiled else 0)


@operation
def zeros(shape: Sequence[int], *args: Any, **kwargs: Any) -> Tensor:
    return full(shape, 0, *args, **kwargs)


@operation
def ones(shape: Sequence[int], *args: Any, **kwargs: Any) -> Tensor:
    return full(shape, 1, *args, **kwargs)


@operation
def zeros_like(tensor: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    return full_like(tensor, 0, *args, **kwargs)


@operation
def ones_like(tensor: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    return full_like(tensor, 1, *args, **kwargs)


@operation
def empty(
    shape: Sequence[int],
    dtype: DataType = BFLOAT16,
    layout: Layout | None = None,
    device: Device | None = None,
    memory_config: MemoryConfig | None = None,
) -> Tensor:
    device = device or current().default_device
    if device is None:
        raise TypeError("ttnn.empty needs a device")
    return allocate(placed_spec(shape, dtype, layout, device, memory_config), device)


@operation
def allocate_tensor_on_device(shape: Any, *args: Any, **kwargs: Any) -> Tensor:
    """(shape, dtype, layout, device, memory_config), or (spec, device)."""
    kwargs = {"device" if key == "mesh_device" else key: value for key, value in kwargs.items()}
    return allocate(shape, *args, **kwargs) if isinstance(shape, TensorSpec) else empty(shape, *args, **kwargs)


@operation
def empty_like(
    tensor: Tensor,
    dtype: DataType | None = None,
    layout: Layout | None = None,
    device: Device | None = None,
    memory_config: MemoryConfig | None = None,
) -> Tensor:
    return empty(
        tensor.shape,
        dtype or tensor.dtype,
        layout or tensor.layout,
        device or tensor.device(),
        memory_config or tensor.memory_config(),
    )


@operation
def arange(
    start: int = 0,
    end: int | None = None,
    step: int = 1,
    dtype: DataType = BFLOAT16,
    device: Device | None = None,
    memory_config: MemoryConfig | None = None,
    layout: Layout = Layout.ROW_MAJOR,
) -> Tensor:
    start, end = (0, start) if end is None else (start, end)
    require(step != 0, "Step must be nonzero")
    spec = placed_spec([max(math.ceil((end - start) / step), 0)], dtype, layout, device, memory_config)
    return from_values(start + step * np.arange(spec.volume), spec, device)


@operation
def deallocate(tensor: Tensor, force: bool = True) -> None:
    """With force=False, only if no view shares its memory."""
    if force or len(tensor.storage.views) == 1:
        tensor.storage.release()
