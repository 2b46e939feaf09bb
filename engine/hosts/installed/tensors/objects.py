"""The installed ttnn's own Python objects: the tensors among an op's arguments, and their snapshots."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any

import numpy as np

from engine.hosts.installed.decode.inner_ops import Place
from engine.hosts.installed.tensors import specs
from engine.hosts.installed.tensors.allocations import Allocation, Ledger
from engine.hosts.installed.tensors.host_pages import HostPages
from engine.hosts.installed.tensors.specs import Told
from engine.judge.cases import OpCall, Operand
from engine.placement.spec import TensorSpec
from engine.recording.snapshots import Snapshot
from engine.torch_bridge import as_numpy


# It is equal only to itself, since to compare two of ttnn's tensors is to run an op.
@dataclass(frozen=True, eq=False)
class Seen:
    """A tensor as it was when we looked. ttnn's own object changes when it is freed."""

    tensor: Any
    told: Told
    place: Place | None  # None on the host.
    memory_config: Any = None
    chips: tuple[int, ...] = (0,)  # Those of its shards, in their order. None are named for a plain one on the host.
    shard: int | None = None  # If it stands for only one of the tensor's shards, that one's position.

    @property
    def parts(self) -> list["Seen"]:
        return [self.on(chip) for chip in self.chips] or [self]

    def on(self, chip: int) -> "Seen":
        """The part that a chip has. A tensor of one shard serves every chip."""
        if len(self.chips) < 2:
            return self
        position = self.chips.index(chip) if chip in self.chips else 0
        return replace(self, chips=(self.chips[position],), shard=position)

    def is_on(self, chip: int) -> bool:
        return not self.chips or chip in self.chips

    def kept(self) -> "Seen":
        """One that does not keep the tensor's memory on the device allocated."""
        return replace(self, tensor=None) if self.place else self


class Tensors:
    def __init__(self, ttnn: ModuleType, ledger: Ledger) -> None:
        self._ttnn, self._ledger = ttnn, ledger
        self._host_pages = HostPages(ttnn)
        self.last_mesh: tuple[int, ...] = ()  # The chips of the device that was used last.

    def among(self, value: Any) -> Iterator[Any]:
        if isinstance(value, self._ttnn.Tensor):
            yield value
        elif isinstance(value, list | tuple):
            for item in value:
                yield from self.among(item)
        elif type(value).__name__ == "ComplexTensor":
            yield from (value.real, value.imag)

    def seen_in(self, value: Any) -> list[Seen]:
        """Tensors that have been freed are left out."""
        found = []
        for tensor in self.among(value):
            if tensor.is_allocated():
                on_device = tensor.storage_type() == self._ttnn.StorageType.DEVICE
                memory_config = tensor.memory_config() if on_device else None
                told = specs.told_by(tensor, memory_config)
                place = (told.in_dram, tensor.buffer_address()) if on_device else None
                found.append(Seen(tensor, told, place, memory_config, self._chips_of(tensor, on_device)))
        return found

    def _chips_of(self, tensor: Any, on_device: bool) -> tuple[int, ...]:
        if self._ledger.mapping.chip.count == 1:
            return (0,) if on_device else ()
        if on_device:
            return tuple(map(tensor.device().get_device_id, tensor.device_coords()))
        count = len(self._ttnn.get_device_tensors(tensor))
        return () if count < 2 else self.last_mesh if count == len(self.last_mesh) else tuple(range(count))

    def object_of(self, seen: Seen) -> Any:
        return seen.tensor if seen.shard is None else self._ttnn.get_device_tensors(seen.tensor)[seen.shard]

    def abstracted(self, call: OpCall) -> tuple[OpCall, list[Seen]]:
        """The call with an Operand for each tensor, and those tensors."""
        tensors: list[Seen] = []

        def operand(value: Any) -> Operand | None:
            first = len(tensors)
            tensors.extend(self.seen_in(value))
            return Operand(*range(first, len(tensors))) if len(tensors) > first else None

        return call.replacing((self._ttnn.Tensor, self._ttnn._ttnn.operations.complex.ComplexTensor), operand), tensors

    def device_in(self, values: tuple[Any, ...], seen: list[Seen]) -> Any:
        given = (value for value in values if isinstance(value, self._ttnn.MeshDevice))
        return next(given, None) or next((one.tensor.device() for one in seen if one.place), None)

    def allocation_of(self, seen: Seen) -> Allocation | None:
        """That of its first chip."""
        return self._ledger.live.get((seen.chips[0], *seen.place)) if seen.place and all(seen.told.shape) else None

    def snapshot(self, seen: Seen, op: int, like: Snapshot | None = None) -> Snapshot:
        """`like` is where a tensor on the host has its values from, if not from this op."""
        if (allocation := self.allocation_of(seen)) is None:
            snapshot = self._on_host(seen, op, like)
            snapshot.shard = None if seen.shard is None else seen.chips[0]
            return snapshot
        snapshot = self._ledger.describe(allocation, seen.told)
        if snapshot.pages is None and allocation.is_written and snapshot.buffer:
            pages = self._ledger.pages_in(self._ledger.look(allocation).raw, snapshot.buffer)
            snapshot = allocation.contents = replace(snapshot, pages=pages, unset=False)
        return snapshot

    def _on_host(self, seen: Seen, op: int, like: Snapshot | None) -> Snapshot:
        makers = (like.data_op, like.padding_op) if like else (op, op)
        spec = specs.spec_of(replace(seen.told, memory=""))
        if spec is None or seen.place or not spec.volume:
            return replace(self.values_of(seen, op), data_op=makers[0], padding_op=makers[1])
        return Snapshot(spec, None, self._host_pages.of(self.object_of(seen), spec), *makers)

    def values_of(self, seen: Seen, op: int) -> Snapshot:
        """Any tensor's values, as ttnn reads them, in a plain spec of ours."""
        shape = seen.told.shape
        plain = specs.plain_spec(seen.told)
        if not all(shape):
            return Snapshot(plain, None, plain.to_pages(np.zeros(shape)), op, op)
        tensor = self.object_of(seen).cpu() if seen.place else self.object_of(seen)
        if seen.told.dtype.startswith("FP8"):
            tensor = self._ttnn.to_dtype(tensor, self._ttnn.float32)
        return Snapshot(plain, None, plain.to_pages(as_numpy(tensor.to_torch())), op, op)

    def text(self, value: Any) -> str | None:
        """How one of ttnn's objects is shown among an op's arguments."""
        ttnn = self._ttnn
        if isinstance(value, ttnn.Tensor):
            return f"{list(value.shape)} {value.dtype.name.lower()}"
        if isinstance(value, ttnn.DataType):
            return str(value.name.lower())
        if isinstance(value, ttnn.Shape):
            return str(list(value))
        return specs.memory_text(str(value)) if isinstance(value, ttnn.MemoryConfig) else None


def is_faithful(snapshot: Snapshot, told: Told) -> bool:
    """Whether the snapshot holds the tensor's elements, and not just its banks."""
    spec: TensorSpec | None = specs.spec_of(told)
    return spec is not None and spec == snapshot.spec
