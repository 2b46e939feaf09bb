"""How a device is dispatched to: the cores that dispatch takes, and the events between its queues."""

from dataclasses import dataclass
from enum import Enum
from typing import Any

from engine.hardware import cards
from engine.hosts.builtin.device import Device
from engine.hosts.queues import Clock
from engine.runtime.session import current

DispatchCoreType = Enum("DispatchCoreType", ["WORKER", "ETH"])
DispatchCoreAxis = Enum("DispatchCoreAxis", ["ROW", "COL"])


class DispatchCoreConfig:
    def __init__(self, type: Any = None, axis: Any = None, fabric_tensix_config: Any = None) -> None:
        if type is DispatchCoreType.ETH and axis is DispatchCoreAxis.COL:
            raise ValueError("COL axis is not supported for ETH dispatch core type")
        self.type = type or DispatchCoreType.WORKER
        self.axis = axis or (DispatchCoreAxis.ROW if current().chip.name == "wormhole" else DispatchCoreAxis.COL)


def dispatch_of(config: DispatchCoreConfig | None) -> str | None:
    if config is None:
        return None
    return cards.ETHERNET if config.type is DispatchCoreType.ETH else config.axis.name.lower()


@dataclass
class MeshEvent:
    device: Device
    clock: Clock


def record_event(mesh_device: Device, cq_id: int | None = None) -> MeshEvent:
    return MeshEvent(mesh_device, mesh_device.queues.record_event(cq_id or 0))


def wait_for_event(cq_id: int | None, mesh_event: MeshEvent) -> None:
    mesh_event.device.queues.wait_for_event(cq_id or 0, mesh_event.clock)


def event_synchronize(mesh_event: MeshEvent) -> None:
    mesh_event.device.queues.wait_on_host(mesh_event.clock)
