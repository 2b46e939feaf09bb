"""ttnn's objects that outlive their card. Their destructors would use what ttnn has freed, so they must never run."""

import ctypes
import gc
import sys
import traceback
from collections.abc import Iterator
from typing import Any


def keep_for_ever() -> None:
    """A script or a failed test may still hold tensors and semaphores of a device that it has closed."""
    gc.collect()
    for one in {id(one): one for one in _held_objects() if _may_own_device_memory(one)}.values():
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(one))


def _held_objects() -> Iterator[Any]:
    """The collector lists neither ttnn's objects, nor a container that has only those, nor a running frame."""
    frames = (frame for top in sys._current_frames().values() for frame, _ in traceback.walk_stack(top))
    holders = [*gc.get_objects(), *(frame.f_locals for frame in frames)]
    while held := [one for one in gc.get_referents(*holders) if type(one) not in (int, str, float)]:
        yield from held
        holders = [one for one in held if type(one) in (dict, tuple) and not gc.is_tracked(one)]


def _may_own_device_memory(one: Any) -> bool:
    if not str(type(one).__module__).startswith("ttnn._ttnn"):
        return False
    return type(one).__name__ != "Tensor" or one.storage_type().name == "DEVICE"
