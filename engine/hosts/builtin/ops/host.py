"""Between torch, the host and the device."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from engine.errors import not_modelled, refusal, require
from engine.explain import causes
from engine.hardware import codec
from engine.hardware.formats import BFLOAT16, FLOAT32, UINT32, DataType
from engine.hosts.builtin.device import Device
from engine.hosts.builtin.operation import operation
from engine.hosts.builtin.ops.keywords import only_at_default
from engine.hosts.builtin.tensor import Tensor, allocate, on_host
from engine.judge.block_floats import lost_digits
from engine.placement.config import DRAM_MEMORY_CONFIG, Layout, MemoryConfig, Tile
from engine.placement.spec import TensorSpec
from engine.recording.snapshots import Snapshot
from engine.runtime.session import current
from engine.torch_bridge import as_numpy, as_torch, load_torch

_DEFAULT_DTYPES = {dtype.label: dtype for dtype in DataType} | {
    "int64": UINT32,
    "float64": FLOAT32,
    "float16": BFLOAT16,
    "int16": DataType.UINT16,
    "bool": DataType.UINT8,
}


def from_values(values: np.ndarray, spec: TensorSpec, device: Device | None, pad_value: float = 0) -> Tensor:
    """The host converts and tilizes; a device, if there is one, gets the bytes."""
    if device is None:
        tensor = on_host(spec, spec.to_pages(values, pad_value))
    else:
        tensor = allocate(spec, device)
        contents = replace(tensor.snapshot, pages=spec.to_pages(values, pad_value), unset=False)
        tensor.storage.contents = device.write(tensor.buffer, contents)
    if spec.dtype.is_block and spec.volume:
        _warn_of_lost_digits(values, tensor)
    return tensor


def _warn_of_lost_digits(values: np.ndarray, tensor: Tensor) -> None:
    session, wanted = current(), tensor.spec.paged(codec.host_values(values, FLOAT32))
    if session.op:
        session.report(lost_digits(session.recording, session.op, tensor.snapshot, wanted, are_given=True))


def placed_spec(
    shape: Sequence[int], dtype: DataType, layout: Layout | None, device: Device | None, memory: MemoryConfig | None
) -> TensorSpec:
    if layout is None:
        layout = Layout.TILE if getattr(dtype, "is_block", False) else Layout.ROW_MAJOR
    return TensorSpec(
        tuple(shape), dtype, layout, memory if memory is not None and device is not None else DRAM_MEMORY_CONFIG
    )


@operation
@only_at_default(preserve_nan_values=False, col_tilize=False, enable_bfloat_opt=False)
def from_torch(
    tensor: Any,
    dtype: DataType | None = None,
    *,
    pad_value: float | None = None,
    layout: Layout | None = None,
    device: Device | None = None,
    memory_config: MemoryConfig | None = None,
    mesh_mapper: Any = None,
    tile: Tile | None = None,
    spec: TensorSpec | None = None,
) -> Tensor:
    if tensor is None:
        return None  # type: ignore[return-value]
    if not isinstance(tensor, np.ndarray | load_torch().Tensor):
        raise TypeError(f"ttnn.from_torch takes a torch.Tensor, not {type(tensor).__name__}")
    if tile not in (None, Tile()):
        raise not_modelled(f"a {'transposed ' if tile.transpose_tile else ''}tile of {tile.tile_shape}")
    if spec is not None:
        require(
            dtype is layout is memory_config is None, "ttnn.from_torch: pass a spec, or dtype, layout and memory_config"
        )
        require(spec.shape == tuple(tensor.shape), f"ttnn.from_torch: the spec's shape is not {list(tensor.shape)}")
        dtype, layout, memory_config = spec.dtype, spec.layout, spec.memory
    kind = str(tensor.dtype).removeprefix("torch.")
    if "complex" in kind or (dtype is None and kind not in _DEFAULT_DTYPES):
        raise refusal(f"Unsupported DataType: {kind}. Convert it in torch first, or pass dtype=.")
    spec = placed_spec(tensor.shape, dtype or _DEFAULT_DTYPES[kind], layout, device, memory_config)
    return from_values(tensor if isinstance(tensor, np.ndarray) else as_numpy(tensor), spec, device, pad_value or 0)


@operation
def as_tensor(
    tensor: Any,
    dtype: DataType | None = None,
    *,
    layout: Layout | None = None,
    device: Device | None = None,
    memory_config: MemoryConfig | None = None,
    cache_file_name: Any = None,
    preprocess: Any = None,
    mesh_mapper: Any = None,
) -> Tensor:
    """A cache file only saves converting the tensor again, so none is read or written."""
    return from_torch(
        preprocess(tensor) if preprocess else tensor, dtype, layout=layout, device=device, memory_config=memory_config
    )


def _read_back(tensor: Tensor) -> Snapshot:
    """Reading what nothing wrote is a finding."""
    session, snapshot = current(), tensor.read()
    if snapshot.unset is not False and session.op:
        session.report(causes.read_unset(session.recording, session.op, snapshot))
    return snapshot


def read_values(tensor: Tensor, padded: bool = False) -> np.ndarray:
    """A fresh array."""
    snapshot = _read_back(tensor)
    values = snapshot.padded_values() if padded else snapshot.values()
    return (
        np.array(values, order="C")
        if np.may_share_memory(values, snapshot.raw) or not values.flags.c_contiguous
        else values
    )


@operation
def to_torch(
    tensor: Tensor,
    dtype: Any = None,
    *,
    torch_rank: int | None = None,
    mesh_composer: Any = None,
    device: Device | None = None,
) -> Any:
    result = as_torch(read_values(tensor))
    if torch_rank is not None and torch_rank < result.dim():
        extra = result.dim() - torch_rank
        require(math.prod(result.shape[:extra]) == 1, "ttnn: Unable to squeeze to desired rank!")
        result = result.reshape(result.shape[extra:])
    return result if dtype is None else result.to(dtype)


@operation
def to_torch_with_padded_shape(tensor: Tensor) -> Any:
    return as_torch(read_values(tensor, padded=True))


def repaged(tensor: Tensor, spec: TensorSpec) -> np.ndarray:
    """The same bytes, where only the memory config differs; split rows are cut again."""
    snapshot = tensor.read()
    return snapshot.raw if spec.page_shape == tensor.spec.page_shape else spec.to_pages(snapshot.values())


@operation
def to_device(tensor: Tensor, device: Device, memory_config: MemoryConfig | None = None) -> Tensor:
    if tensor.device() is not None:
        return tensor
    output = allocate(replace(tensor.spec, memory=memory_config or DRAM_MEMORY_CONFIG), device)
    return copy_host_to_device_tensor(tensor, output)


@operation
def copy_host_to_device_tensor(host_tensor: Tensor, device_tensor: Tensor, cq_id: int | None = None) -> Tensor:
    spec, own = device_tensor.spec, host_tensor.spec
    require(host_tensor.device() is None, "copy_host_to_device_tensor takes a tensor that is on the host")
    require(
        (own.shape, own.dtype, own.layout) == (spec.shape, spec.dtype, spec.layout),
        f"Host tensor has different shape, dtype or layout: {own.describe()}, against {spec.describe()} on the device",
    )
    contents = replace(host_tensor.snapshot, spec=spec, pages=repaged(host_tensor, spec))
    if spec.page_shape != own.page_shape:
        contents.unset = False
    device_tensor.storage.contents = device_tensor.home.write(device_tensor.buffer, contents)
    return device_tensor


@operation
def from_device(tensor: Tensor, blocking: bool = True) -> Tensor:
    if tensor.device() is None:
        return tensor
    snapshot = _read_back(tensor)
    spec = replace(tensor.spec, memory=DRAM_MEMORY_CONFIG)
    return on_host(spec, repaged(tensor, spec), like=snapshot)


def convert_on_host(
    tensor: Tensor, dtype: DataType | None = None, layout: Layout | None = None, pad_value: float = 0
) -> Tensor:
    spec = tensor.spec.derive(dtype=dtype or tensor.dtype, layout=layout or tensor.layout)
    output = from_values(tensor.snapshot.values(), spec, None, pad_value)
    output.storage.contents.data_op = tensor.snapshot.data_op
    return output
