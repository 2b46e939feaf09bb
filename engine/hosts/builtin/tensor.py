"""Tensors. Views share one storage, whose memory is freed when the last reference to it goes."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any
from weakref import WeakValueDictionary

from engine.checks.lifetimes import USE_AFTER_FREE
from engine.errors import refusal, unknown_name
from engine.hardware.formats import DataType
from engine.hosts.builtin.device import Device
from engine.placement.allocator import Buffer
from engine.placement.config import Layout, MemoryConfig
from engine.placement.pages import Accessor
from engine.placement.spec import TensorSpec
from engine.recording.snapshots import Snapshot
from engine.runtime.session import current


class Shape(tuple[int, ...]):
    def __new__(cls, sizes: Iterable[int] = ()) -> "Shape":
        return super().__new__(cls, map(int, sizes))

    @property
    def rank(self) -> int:
        return len(self)

    def to_rank(self, rank: int) -> "Shape":
        if math.prod(self[: max(len(self) - rank, 0)]) != 1:
            raise refusal(f"Can't convert shape rank: {self!r} has no {rank}-dimensional form")
        return Shape(((1,) * rank + self)[len(self) :])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, tuple | list) and tuple(self) == tuple(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__

    def __repr__(self) -> str:
        return f"Shape({list(self)})"


class Storage:
    def __init__(self, contents: Snapshot, device: Device | None) -> None:
        self.device, self.buffer = device, contents.buffer
        self.views: WeakValueDictionary[int, Tensor] = WeakValueDictionary()
        self._contents = contents
        self._recording = current().recording
        if device and contents.buffer:
            device.storages[contents.buffer] = self

    @property
    def contents(self) -> Snapshot:
        if (recording := current().recording) is not self._recording:
            self._contents, self._recording = replace(self._contents, data_op=-1, padding_op=-1), recording
        return self._contents

    @contents.setter
    def contents(self, contents: Snapshot) -> None:
        self._contents, self._recording = contents, current().recording

    def release(self) -> None:
        if self.device and self.buffer and self.buffer.freed is None:
            self.device.release(self.buffer)

    __del__ = release


class Tensor:
    """`api.methods` adds the operators, and the methods that call ops."""

    spec: TensorSpec
    storage: Storage
    _view: tuple[Snapshot, Snapshot] | None = None
    __array_ufunc__ = None  # So a numpy scalar on the left defers to the operators here.

    @classmethod
    def over(cls, spec: TensorSpec, storage: Storage) -> "Tensor":
        tensor = object.__new__(cls)
        tensor.spec, tensor.storage = spec, storage
        storage.views[id(tensor)] = tensor
        return tensor

    @property
    def snapshot(self) -> Snapshot:
        contents = self.storage.contents
        if contents.spec == self.spec:
            return contents
        if self._view is None or self._view[0] is not contents:
            self._view = contents, replace(contents, spec=self.spec)
        return self._view[1]

    def read(self) -> Snapshot:
        """The snapshot, with whatever the memory holds if nothing was ever written."""
        contents, device = self.storage.contents, self.storage.device
        if contents.pages is None and device is not None:
            self.storage.contents = replace(contents, pages=device.read(self.buffer))
        return self.snapshot

    def require_allocated(self) -> None:
        if (buffer := self.storage.buffer) and buffer.freed:
            raise refusal(
                f"Buffer must be allocated on device! This {self.spec.describe()} tensor, allocated at "
                f"{buffer.allocated.line}, was freed at {buffer.freed.line}. Free it only after its last use; "
                "a view made by reshape shares the same buffer.",
                USE_AFTER_FREE if len(self.storage.views) > 1 else "invalid-program",
            )

    @property
    def buffer(self) -> Buffer:
        self.require_allocated()
        if self.storage.buffer is None:
            raise refusal(
                f"Tensor must be on device, and this {self.spec.describe()} one is on the host. Use ttnn.to_device."
            )
        return self.storage.buffer

    @property
    def home(self) -> Device:
        assert self.buffer and self.storage.device
        return self.storage.device

    @property
    def accessor(self) -> Accessor:
        return Accessor(self.buffer.pages, self.buffer.address)

    # The rest is ttnn's interface.

    @property
    def shape(self) -> Shape:
        return Shape(self.spec.shape)

    @property
    def padded_shape(self) -> Shape:
        return Shape(self.spec.padded_shape)

    @property
    def dtype(self) -> DataType:
        return self.spec.dtype

    @property
    def layout(self) -> Layout:
        return self.spec.layout

    def get_dtype(self) -> DataType:
        return self.dtype

    def get_layout(self) -> Layout:
        return self.layout

    def memory_config(self) -> MemoryConfig:
        return self.spec.memory

    def device(self) -> Device | None:
        return self.storage.device

    def volume(self) -> int:
        return math.prod(self.spec.padded_shape)

    def logical_volume(self) -> int:
        return self.spec.volume

    def element_size(self) -> int:
        return self.dtype.itemsize

    def is_sharded(self) -> bool:
        return self.spec.memory.is_sharded()

    def is_allocated(self) -> bool:
        return self.storage.buffer is None or self.storage.buffer.freed is None

    def buffer_address(self) -> int:
        return self.buffer.address

    def buffer_num_pages(self) -> int:
        return self.buffer.page_count

    def buffer_page_size(self) -> int:
        return self.buffer.page_bytes

    def buffer_aligned_page_size(self) -> int:
        return self.buffer.pages.pitch

    def __getattr__(self, name: str) -> Any:
        raise unknown_name("ttnn.Tensor", name, dir(type(self)))


def with_shape(tensor: Tensor, shape: Iterable[int]) -> Tensor:
    """The same pages under another logical shape, which the caller knows to fit them."""
    return Tensor.over(tensor.spec.derive(shape=tuple(shape)), tensor.storage)


def on_host(spec: TensorSpec, pages: Any, like: Snapshot | None = None) -> Tensor:
    """`like` is where the values and the padding came from, if not from the running op."""
    op = current().now().op
    origin = (like.data_op, like.padding_op) if like else (op, op)
    return Tensor.over(spec, Storage(Snapshot(spec, None, pages, *origin), None))


def allocate(spec: TensorSpec, device: Device) -> Tensor:
    if not isinstance(device, Device):
        raise TypeError(f"expected a ttnn device, got {device!r}")
    session = current()
    op = session.now().op
    label = f"the {list(spec.shape)} {spec.dtype.label} tensor" + (f" of {session.op.name}" if session.op else "")
    return Tensor.over(spec, Storage(Snapshot(spec, device.allocate(spec, label), None, op, op, unset=True), device))
