"""Opening, closing and inspecting the device."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from engine.effects.effect import Region
from engine.errors import HOW_TO_INSTALL, require
from engine.hardware import cards, fpu
from engine.hardware.addresses import noc_address, noc_node, round_up, split_address
from engine.hardware.chips import CHIPS
from engine.hosts.builtin.api.dispatch import DispatchCoreConfig, dispatch_of
from engine.hosts.builtin.device import Device
from engine.hosts.builtin.ops.keywords import only_at_default
from engine.hosts.queues import MOST_QUEUES
from engine.placement.config import BufferType
from engine.runtime import session as sessions
from engine.runtime.op_lock import op_lock


class MeshShape(tuple[int, ...]):
    def __new__(cls, *sizes: Any) -> "MeshShape":
        return super().__new__(cls, sizes[0] if len(sizes) == 1 and not isinstance(sizes[0], int) else sizes)


def open_device(
    device_id: int = 0,
    l1_small_size: int = 0,
    trace_region_size: int = 0,
    num_command_queues: int = 1,
    dispatch_core_config: DispatchCoreConfig | None = None,
    worker_l1_size: int = 0,
) -> Device:
    require(device_id == 0, f"Device {device_id} does not exist: tilescope models one chip, device 0")
    require(1 <= num_command_queues <= MOST_QUEUES, f"num_command_queues is 1 or 2, not {num_command_queues}")
    with op_lock:
        session = sessions.current()
        if session.device is None or not session.device.is_open:
            fpu.load()
            chip = cards.under(session.chip, dispatch_of(dispatch_core_config))
            require(0 <= worker_l1_size <= chip.l1_size, f"worker_l1_size {worker_l1_size} does not fit in L1")
            base = chip.l1_size - worker_l1_size if worker_l1_size else CHIPS[chip.name].l1_base
            session.use_chip(replace(chip, l1_base=round_up(base, chip.dram_alignment)))
            session.device = Device(session, l1_small_size, trace_region_size, num_command_queues)
        return session.device


@only_at_default(offset=None)
def open_mesh_device(
    mesh_shape: Any = None, *options: Any, physical_device_ids: Sequence[int] = (), **named_options: Any
) -> Device:
    """The options are those of open_device."""
    if any(size != 1 for size in mesh_shape or ()):
        raise NotImplementedError(
            f"a mesh of {'×'.join(map(str, mesh_shape))} devices is not modelled by tilescope's built-in ttnn. "
            f"The installed ttnn runs it. {HOW_TO_INSTALL}"
        )
    return open_device(max(physical_device_ids, default=0), *options, **named_options)


def CreateDevice(
    device_id: int = 0,
    num_command_queues: int = 1,
    l1_small_size: int = 0,
    trace_region_size: int = 0,
    dispatch_core_config: DispatchCoreConfig | None = None,
    *,
    worker_l1_size: int = 0,
) -> Device:
    return open_device(
        device_id, l1_small_size, trace_region_size, num_command_queues, dispatch_core_config, worker_l1_size
    )


def close_device(device: Device) -> None:
    with op_lock:
        device.close()
    if sessions.current().default_device is device:
        SetDefaultDevice(None)
    sessions.end_implicit()


@contextmanager
def manage_device(device_id: int = 0, **options: Any) -> Iterator[Device]:
    device = open_device(device_id, **options)
    try:
        yield device
    finally:
        close_device(device)


def SetDefaultDevice(device: Device | None) -> None:
    sessions.current().default_device = device


def GetDefaultDevice() -> Device | None:
    return sessions.current().default_device


def synchronize_device(device: Device, cq_id: int | None = None, sub_device_ids: Any = ()) -> None:
    device.settle()
    device.queues.synchronize(cq_id)


def get_num_devices() -> int:
    return 1


def get_device_ids() -> list[int]:
    return [0]


def get_arch_name() -> str:
    return "wormhole_b0" if sessions.current().chip.name == "wormhole" else "blackhole"


def is_wormhole_b0(device: Device | None = None) -> bool:
    return get_arch_name() == "wormhole_b0"


def is_blackhole(device: Device | None = None) -> bool:
    return get_arch_name() == "blackhole"


@dataclass
class OnOneDevice:
    """A mesh mapper or composer. On a 1×1 mesh, each leaves the tensor whole."""

    mesh_device: Device
    dim: int | None = None


class BufferPage(NamedTuple):
    device_id: int
    address: int
    core_x: int
    core_y: int
    bank_id: int
    page_index: int
    page_address: int
    page_size: int
    buffer_type: BufferType


def get_buffer_pages(devices: Any) -> list[BufferPage]:
    """Every page in L1."""
    device = devices if isinstance(devices, Device) else devices[0]
    device.settle()
    chip, pages = device.chip, []
    for buffer in device.l1.buffers:
        for page, address in enumerate(buffer.page_addresses().ravel().tolist()):
            node, offset = split_address(address)
            (x, y), bank = chip.core_at[node], chip.l1_nodes.index(node)
            pages.append(BufferPage(0, buffer.address, x, y, bank, page, offset, buffer.page_bytes, BufferType.L1))
    return pages


def read_from_core(device_id: int, x: int, y: int, address: int, size: int) -> bytes:
    """Bytes of a core's L1, by its NoC coordinates."""
    session = sessions.current()
    require(noc_node(x, y) in session.chip.core_at, f"There is no worker core at NoC coordinates ({x},{y})")
    require(size > 0 and 0 <= address <= session.chip.l1_size - size, f"{size} B at {address:#x} is not within L1")
    return session.memory.read(Region(np.array([[noc_address(noc_node(x, y), address)]]), size)).tobytes()
