"""From addresses to what a person calls them, and back."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from engine.effects.marks import UNSET
from engine.events.states import CircularBuffer
from engine.hardware import codec
from engine.hardware.addresses import (
    DST_BASE,
    DST_SLOT_BYTES,
    DST_SLOTS,
    dst_offset,
    is_dram,
    noc_address,
    split_address,
)
from engine.hardware.chips import Chip
from engine.hardware.cores import CoreCoord
from engine.hardware.formats import EXPONENT_BYTES, DataType
from engine.hardware.tiles import FACE, TILE_ELEMENTS
from engine.recording.launches import Launch
from engine.recording.model import Recording
from engine.recording.replay import Moment, Replay
from engine.recording.snapshots import Bytes, Snapshot

_CLOSE = 2048  # Bytes.


class Element(NamedTuple):
    """One value in memory. `number` is its place in its tile or row."""

    address: int
    dtype: DataType
    number: int = 0

    @property
    def page_address(self) -> int:
        return self.address - self.dtype.byte_of(self.number)


def element_in_page(page_address: int, dtype: DataType, number: int) -> Element:
    return Element(int(page_address + dtype.byte_of(number)), dtype, int(number))


def tensor_element(snapshot: Snapshot, index: tuple[int, ...]) -> Element:
    assert snapshot.buffer is not None
    page, number = snapshot.spec.page_of(*snapshot.spec.cell_of(index))
    return element_in_page(snapshot.buffer.page_address(page), snapshot.spec.dtype, number)


def cb_slot_address(chip: Chip, core: CoreCoord, cb: CircularBuffer, slot: int) -> int:
    return noc_address(chip.node_of[core], cb.address + slot * cb.page_size)


def dst_slot_address(chip: Chip, core: CoreCoord, slot: int) -> int:
    return noc_address(chip.node_of[core], dst_offset(slot))


def value_of(replay: Replay, moment: Moment, element: Element) -> tuple[float, int]:
    """An element's value and mark."""
    values, marks = values_at(replay, moment, np.array([element.address]), np.array([element.number]), element.dtype)
    return values.item(), marks.item()


def values_at(
    replay: Replay, moment: Moment, addresses: np.ndarray, numbers: np.ndarray, dtype: DataType
) -> tuple[np.ndarray, np.ndarray]:
    """The values and marks of elements. `numbers` has the place of each in its tile."""
    if not dtype.is_block:
        raw, marks = _gather(replay, moment, addresses, dtype.itemsize)
        return codec.unpack(raw, dtype)[:, 0], np.bitwise_or.reduce(marks, axis=1)
    numbers, count = numbers % TILE_ELEMENTS, len(addresses)
    exponents = addresses - dtype.byte_of(numbers) + numbers // FACE
    raw, marks = (part[:, 0] for part in _gather(replay, moment, np.concatenate([addresses, exponents]), 1))
    # Each element is decoded in a group of its own, in made-up tiles.
    tile, group = np.divmod(np.arange(count), EXPONENT_BYTES)
    places = group * FACE + numbers % FACE
    tiles = np.zeros((tile[-1] + 1, dtype.tile_bytes), np.uint8)
    tiles[tile, dtype.byte_of(places)], tiles[tile, group] = raw[:count], raw[count:]
    return codec.decode(tiles, dtype)[tile, places], marks[:count] | marks[count:] & UNSET


def _gather(replay: Replay, moment: Moment, addresses: np.ndarray, size: int) -> Bytes:
    """`size` bytes at each address. Those that lie close together are read at once."""
    if len(addresses) == 1:
        return Bytes(*(part[None] for part in replay.read(moment, addresses.item(), size)))
    found = Bytes(*np.zeros((2, len(addresses), size), np.uint8))
    order = addresses.argsort()
    for near in np.split(order, np.flatnonzero(np.diff(addresses[order]) > _CLOSE) + 1):
        start = int(addresses[near[0]])
        raw, marks = replay.read(moment, start, int(addresses[near[-1]]) + size - start)
        offsets = (addresses[near] - start)[:, None] + np.arange(size)
        found.raw[near], found.marks[near] = raw[offsets], marks[offsets]
    return found


@dataclass(frozen=True)
class Place:
    """A CB slot, a DST slot, a tensor's page, or failing those a bare address."""

    label: str
    core: CoreCoord | None = None
    cb: int | None = None
    dst: bool = False
    slot: int = 0  # the slot, or the tensor's page
    byte: int = 0  # within it
    tensor: Snapshot | None = None
    number: int | None = None  # The element in the page, if that is known: a byte may hold two.

    @property
    def index(self) -> tuple[int, ...] | None:
        if self.tensor is None:
            return None
        spec = self.tensor.spec
        number = spec.dtype.element_at(self.byte) if self.number is None else self.number
        return spec.index_of(*spec.cell_at(self.slot, number))


def kernel_slot(launch: Launch, core: CoreCoord | None, slot: int) -> int:
    """The number by which a kernel knows a slot of DST. It counts from the start of the section."""
    cores = launch.events.cores
    return slot % (cores[core].dst_capacity or DST_SLOTS) if core in cores else slot


def locate(chip: Chip, launch: Launch, address: int, call: int | None = None) -> Place:
    """Of CBs that share their memory, it names the one that `call` was given."""
    node, offset = split_address(address)
    core = chip.core_at.get(node)
    if not is_dram(node) and offset >= DST_BASE:
        slot, byte = divmod(offset - DST_BASE, DST_SLOT_BYTES)
        return Place(f"DST {kernel_slot(launch, core, slot)}", core, dst=True, slot=slot, byte=byte)
    if cbs := [cb for cb in launch.cbs_on(core).values() if cb.address <= offset < cb.end and not cb.aliased]:
        given = launch.events.call(call).cbs if len(cbs) > 1 and call is not None and call >= 0 else []
        cb = next((cb for cb in cbs if cb.index in given), cbs[0])
        slot, byte = divmod(offset - cb.address, cb.page_size)
        return Place(f"{cb} slot {slot}", core, cb.index, slot=slot, byte=byte)
    for snapshot in (*launch.outputs, *launch.inputs):
        if snapshot.buffer and (found := snapshot.buffer.page_at(address)):
            return Place(f"page {found[0]} in {chip.node_name(node)}", core, None, False, *found, snapshot)
    return Place(chip.address_name(address), core)


def number_text(value: float) -> str:
    return str(value) if isinstance(value, int) else f"{value:.6g}"


def index_text(index: tuple[int, ...]) -> str:
    return f"[{','.join(map(str, index))}]"


def op_text(recording: Recording, op: int) -> str:
    return recording.ops[op].describe() if op >= 0 else "an op before this recording"
