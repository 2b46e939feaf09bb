"""Puts the host between the script and ttnn. ttnn's own hooks run only in its slow mode, so they are of no use."""

import functools
import os
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from engine.hosts.installed import refusals
from engine.hosts.installed.dispatch import run_unrefused
from engine.hosts.installed.host import Host
from engine.hosts.installed.releases import interface
from engine.judge.cases import OpCall
from engine.runtime.op_lock import op_lock
from engine.runtime.reading_back import GIVES_VALUES
from engine.runtime.session import current
from engine.sources import NOT_THE_USERS

# These use the device too, though ttnn does not register them as ops.
_METHODS = ("to", "cpu", "deallocate", "reshape", *GIVES_VALUES)
_FUNCTIONS = (
    *("prepare_conv_weights", "prepare_conv_bias", "prepare_conv_transpose2d_weights", "prepare_conv_transpose2d_bias"),
    *("create_global_semaphore", "reset_global_semaphore_value", "distribute_tensor", "apply_device_delay"),
    *("execute_trace", "create_socket_pair"),
)
_CLOSERS = ("close_device", "close_mesh_device", "CloseDevice", "CloseDevices")
_OPENERS = ("open_mesh_device", "CreateDevices", "open_device", "CreateDevice")


def wrap(ttnn: ModuleType, host: Host) -> list[tuple[Any, str, Any]]:
    """Returns what it replaced: each owner, name and original."""
    interface.check_package(ttnn)
    host.take(ttnn)
    package = os.path.join(ttnn.__path__[0], "")
    for module in list(sys.modules.values()):
        if isinstance(module, ModuleType) and str(vars(module).get("__file__")).startswith(package):
            setattr(module, NOT_THE_USERS, True)
    originals = []

    def replace(owner: Any, name: str, wrapper: Callable[[Any], Any]) -> None:
        if hasattr(owner, name):
            originals.append((owner, name, getattr(owner, name)))
            setattr(owner, name, wrapper(getattr(owner, name)))

    for kind in (ttnn.decorators.FastOperation, ttnn.decorators.Operation):
        replace(kind, "__call__", functools.partial(_registered, host))
    for name, function in host.traces.functions(ttnn, host.dispatch).items():
        replace(ttnn, name, lambda original, ours=function: ours)  # type: ignore[misc]
    for owner, name, wrapper in host.dispatch.wrappers() + host.cluster.wrappers(ttnn):
        replace(owner, name, wrapper)
    for owner, names in ((ttnn.Tensor, _METHODS), (ttnn, _FUNCTIONS)):
        for name in names:
            replace(owner, name, functools.partial(_plain, host, name))
    for name in _OPENERS:
        replace(ttnn, name, functools.partial(_opener, host))
    for name in _CLOSERS:
        replace(ttnn, name, functools.partial(_closer, host))
    replace(ttnn.MeshDevice, "get_submeshes", functools.partial(_without_second_chip, host))
    replace(ttnn.Tensor, "__init__", functools.partial(_constructor, host))
    replace(ttnn.KernelDescriptor, "__init__", functools.partial(host.python_kernels.allowing, ttnn))
    return originals


def _registered(host: Host, call: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(call)
    def recorded(operation: Any, /, *args: Any, **kwargs: Any) -> Any:
        name = operation.python_fully_qualified_name.removeprefix("ttnn.").replace("Tensor.__getitem__", "slice")
        return host.call(OpCall(name, functools.partial(run_unrefused, call, operation), args, kwargs), operation)

    return recorded


def _plain(host: Host, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def recorded(*args: Any, **kwargs: Any) -> Any:
        return host.call(OpCall(name, function, args, kwargs))

    return recorded


def _without_second_chip(host: Host, get_submeshes: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(get_submeshes)
    def scripts_own(device: Any) -> list[Any]:
        ours = [one.id() for one in host.second_chip.submeshes.values()]
        return [one for one in get_submeshes(device) if one.id() not in ours]

    return scripts_own


def _opener(host: Host, open_chip: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(open_chip)
    def opening(*args: Any, **kwargs: Any) -> Any:
        host.refuse_if_forked()
        with op_lock, refusals.of_opening():
            host.cluster.make_room(current().chip, args, kwargs)
            host.traces.note_opening(open_chip.__name__, args, kwargs)
            opened = open_chip(*args, **kwargs)
            host.cluster.note_opened(opened)
            return opened

    return opening


def _closer(host: Host, close: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(close)
    def closing(*args: Any, **kwargs: Any) -> Any:
        with op_lock:
            # Without a device, it is for ttnn to say what is wrong.
            if (device := next(iter((*args, *kwargs.values())), None)) is not None:
                host.close(device)
            return close(*args, **kwargs)

    return closing


def _constructor(host: Host, initialise: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(initialise)
    def recorded(tensor: Any, /, *args: Any, **kwargs: Any) -> None:
        def construct(*args: Any, **kwargs: Any) -> Any:
            initialise(tensor, *args, **kwargs)
            return tensor

        host.call(OpCall("Tensor", construct, args, kwargs))

    return recorded
