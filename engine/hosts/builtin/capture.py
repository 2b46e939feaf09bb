"""A trace: the ops that were called while it was captured, to be run later on the memory that they named."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from engine.checks.lifetimes import USE_AFTER_FREE, overwritten_by_trace
from engine.errors import not_modelled, refusal, require
from engine.hosts import trace_limits
from engine.hosts.builtin.device import Device
from engine.hosts.builtin.tensor import Storage, Tensor
from engine.nesting import each, mapped
from engine.placement.allocator import Buffer
from engine.placement.spec import TensorSpec
from engine.runtime.session import current

_WRITES = ("from_torch", "as_tensor", "to_device", "copy_host_to_device_tensor", "full", "zeros", "ones", "arange")
_ALLOCATIONS = ("empty", "empty_like", "allocate_tensor_on_device")


@dataclass(frozen=True)
class _Place:
    """Where a tensor was. It does not keep that memory allocated."""

    spec: TensorSpec
    buffer: Buffer


def _place_of(tensor: Tensor) -> Any:
    return tensor if tensor.storage.buffer is None else _Place(tensor.spec, tensor.storage.buffer)


def _without_shapes(key: tuple[Any, ...]) -> list[Any]:
    name, *specs = key
    return [name, *((spec.dtype, spec.layout) for spec in specs)]


@dataclass(frozen=True)
class _Call:
    op: Callable[..., Any]
    arguments: tuple[tuple[Any, ...], dict[str, Any]]
    results: Any


@dataclass
class Capture:
    device: Device
    first_op: int
    end_op: int = 0
    calls: list[_Call] = field(default_factory=list)
    least_bytes: int = 0

    def add_launch(self, key: tuple[Any, ...]) -> None:
        """Some of ttnn's programs serve every shape, so only one that has never run in these formats is cold."""
        if not any(_without_shapes(cached) == _without_shapes(key) for cached in self.device.program_cache):
            raise trace_limits.cold(key[0])
        self.least_bytes += trace_limits.LEAST_LAUNCH_BYTES

    def add(self, op: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], result: Any) -> None:
        call = _Call(op, mapped((args, kwargs), Tensor, _place_of), mapped(result, Tensor, _place_of))
        if op.__name__ != "deallocate" and any(each((call.arguments, call.results), _Place)):
            require(
                op.__name__ not in _WRITES,
                f"Writes are not supported during trace capture. Call {op.__name__} outside the capture.",
            )
            self.calls.append(call)

    def replay(self, copy: Callable[[Tensor, Tensor], Any]) -> None:
        """A result that the script still holds is copied to where it was captured. The others are temporaries."""
        last_use = {
            place.buffer: number for number, call in enumerate(self.calls) for place in each(call.arguments, _Place)
        }
        temporaries: dict[Buffer, Storage] = {}
        self.device.settle()
        read = {(buffer.pages.in_dram, buffer.address) for buffer in last_use if buffer.allocated.op < self.first_op}
        held = (*self.device.dram.buffers, *self.device.l1.buffers)
        bystanders = [
            one for one in held if one.allocated.op >= self.end_op and (one.pages.in_dram, one.address) not in read
        ]

        def tensor_at(place: _Place) -> Tensor:
            return Tensor.over(place.spec, temporaries.get(place.buffer) or self._storage_at(place))

        for number, call in enumerate(self.calls):
            given = {place.buffer for place in each(call.arguments, _Place)}
            if call.op.__name__ in _ALLOCATIONS and call.results.buffer.freed is None:
                continue
            if call.op.__name__ == "generic_op" and given & temporaries.keys():
                raise not_modelled("a trace whose generic_op uses a tensor that has since been freed")
            args, kwargs = mapped(call.arguments, _Place, tensor_at)
            made = (tensor for tensor in each(call.op(*args, **kwargs), Tensor) if tensor.storage.buffer)
            for place, tensor in zip(each(call.results, _Place), made, strict=True):
                if place.buffer not in given and place.buffer.freed is None:
                    copy(tensor, tensor_at(place))
                elif place.buffer not in given:
                    temporaries[place.buffer] = tensor.storage
                    self._warn_of_victims(place.buffer, bystanders)
            for buffer in [buffer for buffer in temporaries if last_use.get(buffer, -1) <= number]:
                temporaries.pop(buffer).release()

    def _warn_of_victims(self, temporary: Buffer, bystanders: list[Buffer]) -> None:
        """Here a temporary gets new memory at each replay. On a card it has the address that it had in the capture."""
        session = current()
        for victim in bystanders:
            is_within = victim.address < temporary.end and temporary.address < victim.end
            is_captured = any(one and one.first_op <= victim.allocated.op < one.end_op for one in self.device.traces)
            if is_within and victim.pages.in_dram == temporary.pages.in_dram and not is_captured:
                session.report(overwritten_by_trace(session.recording.ops[-1], victim, temporary))

    def _storage_at(self, place: _Place) -> Storage:
        """A trace knows only addresses, so a new tensor can take the place of a freed one."""
        self.device.settle()
        old = place.buffer
        now = (
            old
            if old.freed is None
            else (self.device.dram if old.pages.in_dram else self.device.l1).buffer_at(old.address)
        )
        if now is None or (now.address, now.pages, now.page_count) != (old.address, old.pages, old.page_count):
            raise refusal(
                f"The trace reads {old.describe()}, which has been freed.",
                USE_AFTER_FREE,
                advice="Keep a trace's inputs, or allocate a like tensor at the same address, before it runs.",
            )
        return self.device.storages[now]
