"""What a card has under fast dispatch, and ttnn leaves out under the slow dispatch that the stand-in needs."""

import ctypes
import functools
import os
from collections.abc import Callable, Collection
from types import ModuleType
from typing import Any

from engine.hosts.installed.releases.symbols import metal_functions
from engine.hosts.queues import Clock, Queues
from engine.runtime.op_lock import op_lock
from engine.runtime.session import current

Function = Callable[..., Any]
_SLOW = "TT_METAL_SLOW_DISPATCH_MODE"
_CONTEXT = "_ZN2tt8tt_metal12MetalContext8instanceEN4ttsl10StrongTypeIiNS0_12ContextIdTagEEE"
_SET_FAST_DISPATCH = "_ZN2tt8tt_metal12MetalContext22set_fast_dispatch_modeEb"


class Dispatch:
    def __init__(self, ttnn: ModuleType, wait_for: Callable[[Collection[int]], None]) -> None:
        self._ttnn, self.queues, self._wait_for = ttnn, Queues(), wait_for
        self._launched_before: dict[int, tuple[list[int], int]] = {}  # Each event's chips, and the launches so far.
        self._events: dict[int, Clock] = {}  # By the id of ttnn's object.

    def queue(self, given: Any = None) -> int:
        return int(self._ttnn.get_current_command_queue_id_for_thread() if given is None else given)

    def check_queue(self, device: Any, given: Any) -> None:
        """For a call that ttnn never sees. It refuses an event on a queue that the device lacks."""
        if queue := self.queue(given):
            self._ttnn._ttnn.events.record_event(device, queue)

    def wrappers(self) -> list[tuple[Any, str, Callable[[Function], Function]]]:
        """Each owner and name of ttnn's, with what makes our function of the original."""
        ttnn = self._ttnn
        around: list[tuple[Any, str, Function]] = [
            (ttnn, "record_event", self._record_event),
            (ttnn, "wait_for_event", self._wait_for_event),
            (ttnn, "event_synchronize", self._event_synchronize),
            (ttnn, "synchronize_device", self._synchronize_device),
            (ttnn.MeshDevice, "load_sub_device_manager", _as_under_fast_dispatch),
            (ttnn.MeshDevice, "clear_loaded_sub_device_manager", _as_under_fast_dispatch),
        ]
        return [(owner, name, functools.partial(_wrapped, ours)) for owner, name, ours in around]

    def _record_event(self, original: Function, mesh_device: Any, cq_id: Any = None, *args: Any, **kwargs: Any) -> Any:
        event = original(mesh_device, cq_id, *args, **kwargs)
        self._events[id(event)] = self.queues.record_event(self.queue(cq_id))
        self._launched_before[id(event)] = mesh_device.get_device_ids(), current().skew.launches
        return event

    def _wait_for_event(self, original: Function, cq_id: Any = None, mesh_event: Any = None) -> None:
        original(cq_id, mesh_event)
        self.queues.wait_for_event(self.queue(cq_id), self._events.get(id(mesh_event), Clock()))

    def _event_synchronize(self, original: Function, mesh_event: Any) -> None:
        original(mesh_event)
        current().skew.host_waits_for(*self._launched_before.get(id(mesh_event), ([], 0)))
        self.queues.wait_on_host(self._events.get(id(mesh_event), Clock()))

    def _synchronize_device(
        self, original: Function, device: Any, cq_id: Any = None, *args: Any, **kwargs: Any
    ) -> None:
        original(device, cq_id, *args, **kwargs)
        self.queues.synchronize(None if cq_id is None else int(cq_id))
        self._wait_for(device.get_device_ids())


def _wrapped(ours: Function, original: Function) -> Function:
    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with op_lock:
            return ours(original, *args, **kwargs)

    return wrapper


def run_unrefused(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """An op may refuse slow dispatch, which it knows by the variable alone, before it has done anything."""
    try:
        return original(*args, **kwargs)
    except RuntimeError as error:
        if f'getenv("{_SLOW}") == nullptr' not in str(error):
            raise
    os.unsetenv(_SLOW)
    try:
        return original(*args, **kwargs)
    finally:
        os.putenv(_SLOW, "1")


def _as_under_fast_dispatch(original: Function, *args: Any, **kwargs: Any) -> Any:
    """ttnn refuses to load sub-devices under slow dispatch, though its queue there needs nothing for them."""
    find_context, set_fast_dispatch = metal_functions(_CONTEXT, _SET_FAST_DISPATCH, needed_for="a sub-device manager")
    find_context.restype = ctypes.c_void_p
    context = ctypes.c_void_p(find_context(0))
    set_fast_dispatch(context, True)
    try:
        return original(*args, **kwargs)
    finally:
        set_fast_dispatch(context, False)
