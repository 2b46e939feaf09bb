"""The mapping that the host's driver sees as its chips: what answers at each NoC coordinate, and what it says."""

import ctypes
import mmap
import os
from collections.abc import Iterator
from contextlib import suppress
from enum import IntEnum
from itertools import product
from typing import Any

import numpy as np

from engine.hardware.addresses import (
    NODE_COUNT,
    ceil_div,
    dram_node,
    is_dram,
    noc_node,
    node_on_chip,
    round_up,
    router_node,
)
from engine.hardware.chips import CHIPS, Chip
from engine.hosts.installed.boot import descriptors
from engine.hosts.installed.boot.installation import Installation
from engine.hosts.installed.releases.mailbox import Mailbox
from engine.machine.memory import CORE_BYTES, SharedMemory

# These follow standins/shared.h.
HOST_WRITE = np.dtype([("address", "i8"), ("size", "u4"), ("node", "u4")])
_SHARED = np.dtype(
    [
        *((name, "u8") for name in ("marks_distance", "chip_distance")),
        *((name, "u4") for name in ("chip_count", "router_starts", "router_status", "starting_routers")),
        *((name, "u4") for name in ("is_blackhole", "go_address", "bank_table_address", "l1_base")),
        *((name, "u4") for name in ("register_count", "write_count", "started_count", "has_booted")),
        ("started", "u4", 2048),
        ("bank_table", "u1", 4096),
        ("endpoints", [("offset", "u8"), ("size", "u8"), ("kind", "u4"), ("node", "u4")], NODE_COUNT),
        ("registers", [("address", "u8"), ("node", "u4"), ("value", "u4")], 1 << 15),
        ("writes", HOST_WRITE, 1 << 20),
    ]
)
_PCI_NODE = NODE_COUNT - 1
_ETHERNET_BYTES = 16 << 20
_MOST_WORKERS = 140
Place = tuple[int, int]


class Kind(IntEnum):
    WORKER = 1
    DRAM = 2
    ETHERNET = 3
    MANAGER = 4


class ChipMapping:
    """After the header, each chip has its Ethernet cores, its memory, the workers outside its grid, and its marks."""

    def __init__(self, installation: Installation, chip: Chip, mailbox: Mailbox) -> None:
        self.chip, self._is_blackhole = chip, chip.name == "blackhole"
        self._spare = round_up(_SHARED.itemsize, mmap.PAGESIZE)
        self._start = self._spare + _ETHERNET_BYTES
        room = _MOST_WORKERS * CORE_BYTES + CHIPS[chip.name].dram_banks * chip.dram_size
        marks_distance = self.marks_distance = round_up(_ETHERNET_BYTES + room, mmap.PAGESIZE)
        # Some builds of Python lack os.memfd_create.
        self.file = ctypes.CDLL(None).memfd_create(b"tilescope-chip", 1)
        self.starts = [self._start + number * 2 * marks_distance for number in range(chip.count)]
        os.ftruncate(self.file, self.starts[-1] + 2 * marks_distance)
        self.raw = mmap.mmap(self.file, 0)
        # The host maps it too, and would abort if there were no room.
        mmap.mmap(self.file, 0).close()
        self.bytes = np.frombuffer(self.raw, np.uint8)
        self.address = self.bytes.ctypes.data
        self.shared: Any = np.frombuffer(self.raw, _SHARED, 1)[0]
        self.offsets: dict[int, int] = {}  # Where the memory of each node starts in the mapping.
        self.shared["marks_distance"], self.shared["is_blackhole"] = marks_distance, self._is_blackhole
        self.shared["go_address"], self.shared["bank_table_address"] = mailbox.go_address, mailbox.bank_table_address
        self.shared["l1_base"], self.shared["chip_count"] = chip.l1_base, chip.count
        self.shared["chip_distance"] = 2 * marks_distance
        soc = self._soc = descriptors.load(installation.soc_descriptor(chip))
        self.ethernet_nodes: list[int] = []  # By channel.
        self.ethernet_bytes = soc["eth_l1_size"]
        self._add_ethernet(soc)
        self._add_manager(_place(soc["arc"][0]))
        self._lay_out()

    def _lay_out(self) -> None:
        self.memories, self.marks = (
            [SharedMemory(self.chip, self.bytes[start + shift :], number) for number, start in enumerate(self.starts)]
            for shift in (0, self.marks_distance)
        )
        routers = enumerate(self.ethernet_nodes if self.chip.count > 1 else ())
        self.kernel_endpoints = {node: router_node(channel) for channel, node in routers}
        self._spare = self._start + SharedMemory.size(self.chip)
        self._add_workers(self._soc)
        self._add_dram(self._soc)

    def change_grid(self, chip: Chip) -> None:
        """Cores lie in the order of their banks, so all memory moves. The host has only just booted the chip."""
        endpoints = self.shared["endpoints"]
        nodes = np.unique(endpoints["node"][np.isin(endpoints["kind"], (Kind.WORKER, Kind.DRAM))]).tolist()
        kept = [
            (node, start - self.offsets[node], self.raw[start:end].rstrip(b"\0"))
            for node in self.chip.on_every_chip(nodes)
            for shift in (0, self.marks_distance)
            for start, end in self._used(self.offsets[node] + shift, self.chip.l1_size)
        ]
        for start in self.starts:
            self.raw.madvise(mmap.MADV_REMOVE, start, 2 * self.marks_distance - _ETHERNET_BYTES)
        self.chip = chip
        self._lay_out()
        for node, offset, content in kept:
            self.raw[self.offsets[node] + offset : self.offsets[node] + offset + len(content)] = content

    def _used(self, start: int, size: int) -> Iterator[tuple[int, int]]:
        """The runs of these bytes that take room. To read the others would make them take it too."""
        end = start + size
        with suppress(OSError):  # Nothing follows.
            while (first := os.lseek(self.file, start, os.SEEK_DATA)) < end:
                start = os.lseek(self.file, first, os.SEEK_HOLE)
                yield first, min(start, end)

    def settings_among(self, writes: np.ndarray) -> dict[int, bytes]:
        """What the host has written below the buffers for a launch, by its place in the mapping."""
        settings = writes[~is_dram(writes["node"]) & (writes["address"] < self.chip.l1_base)]
        starts = ((self.offsets[node] + address, size) for address, size, node in settings.tolist())
        return {at: self.raw[at : at + size] for at, size in starts}

    def restore(self, settings: dict[int, bytes]) -> None:
        for start, raw in settings.items():
            self.raw[start : start + len(raw)] = raw

    def set_word(self, node: int, address: int, word: int) -> None:
        self.bytes[self.offsets[node] + address :][:4].view(np.uint32)[0] = word

    def discard(self) -> None:
        """Give the memory back. Arrays may still refer to the mapping, which then reads as zeros."""
        self.raw.madvise(mmap.MADV_REMOVE)
        os.close(self.file)

    def _add(self, kind: Kind, node: int, places: list[Place], size: int) -> None:
        if kind in (Kind.WORKER, Kind.DRAM) and node in self.memories[0].offsets:
            offset = self._start + self.memories[0].offsets[node]
        else:
            offset, self._spare = self._spare, self._spare + size
        self.offsets |= {node_on_chip(node, n): offset + start - self._start for n, start in enumerate(self.starts)}
        for place in places:
            self.shared["endpoints"][noc_node(*place)] = (self.offsets[node], size, kind, node)

    def _add_workers(self, soc: dict[str, Any]) -> None:
        places = [_place(text) for text in soc["functional_workers"]]
        columns, rows = (sorted(set(axis)) for axis in zip(*places, strict=True))
        for x, y in places:
            translated = (x, y) if self._is_blackhole else (18 + columns.index(x), 18 + rows.index(y))
            self._add(Kind.WORKER, noc_node(*translated), [translated, (x, y)], soc["worker_l1_size"])
        self.kernel_endpoints |= {node: node for node in self.chip.l1_nodes}

    def _add_dram(self, soc: dict[str, Any]) -> None:
        banks_each = ceil_div(self.chip.dram_banks, len(soc["dram"]))
        width, height = soc["grid"]["x_size"], soc["grid"]["y_size"]
        for channel, ports in enumerate(soc["dram"]):
            node, places = dram_node(channel * banks_each), [_place(text) for text in ports]
            if self._is_blackhole:
                for_kernels = [(17 + channel // 4, 12 + channel % 4 * 3 + port) for port in range(len(ports))]
                places += for_kernels
            else:
                # Wormhole does not translate DRAM's coordinates, and NoC 1 counts from the opposite corner.
                for_kernels = places + [(width - 1 - x, height - 1 - y) for x, y in places]
            self._add(Kind.DRAM, node, places, min(soc["dram_bank_size"], banks_each * self.chip.dram_size))
            self.kernel_endpoints |= {noc_node(*place): node for place in for_kernels if node in self.chip.dram_nodes}

    def _add_ethernet(self, soc: dict[str, Any]) -> None:
        """Their firmware has started. The host learns of their links from the descriptor of its cluster."""
        columns = sorted({_place(text)[0] for text in soc["functional_workers"]})
        words = {0x7CC00: 0xC0DEA000, 0x7CC04: 3}
        if not self._is_blackhole:
            words = {0x210: 6 << 16 | 14 << 12, 0x1104: 3, 0x1C: 0xABCD0000}
        for number, (x, y) in enumerate(map(_place, soc["eth"])):
            translated = (20 + number, 25) if self._is_blackhole else (18 + columns.index(x), 17 if y else 16)
            node = noc_node(*translated)
            self._add(Kind.ETHERNET, node, [translated, (x, y)], soc["eth_l1_size"])
            self.ethernet_nodes.append(node)
            for own, (address, word) in product(self.chip.on_every_chip([node]), words.items()):
                self.set_word(own, address, word)

    def _add_manager(self, place: Place) -> None:
        """What the driver's discovery asks of the management processor."""
        node, table = noc_node(*place), 0x10000000
        self._add(Kind.MANAGER, node, [place], 0)
        telemetry = _BLACKHOLE_TELEMETRY if self._is_blackhole else _WORMHOLE_TELEMETRY
        seen_at = table if self._is_blackhole else 0x800000000 + table
        own = {seen_at + 0x100: 1, seen_at + 0x104: len(telemetry)}
        for position, (tag, value) in enumerate(telemetry.items()):
            own |= {seen_at + 0x108 + 4 * position: position << 16 | tag, seen_at + 0x200 + 4 * position: value}
        translation_is_on = 1 << 14
        if self._is_blackhole:
            # The boot status; where the telemetry's values and tags are; and where the message queues are.
            own |= {0x80030408: 5, 0x80030430: table + 0x200, 0x80030434: table + 0x100}
            own |= {0x8003042C: table + 0x300, table + 0x300: table + 0x400, table + 0x304: 0x408}
            others = [(0x1FD04100, _PCI_NODE, translation_is_on), (0x1FD04044, _PCI_NODE, 2)]
        else:
            own |= {0x880030060: 0xC0DE0001, 0x8800301D0: table + 0x100, 0x8800301D4: table + 0x200}
            own |= {seen_at + 49 * 4: telemetry[_FIRMWARE_VERSION], 0x880050100: translation_is_on}
            others = [(0x1000A0100, dram_node(0), translation_is_on)]
        registers = [(address, node, value) for address, value in own.items()] + others
        registers = [(at, one, value) for at, node, value in registers for one in self.chip.on_every_chip([node])]
        self.shared["registers"][: len(registers)] = registers
        self.shared["register_count"] = len(registers)


def _place(text: str) -> Place:
    x, y = text.split("-")
    return int(x), int(y)


# The driver's telemetry tags.
_BOARD_HIGH, _BOARD_LOW, _ASIC_ID, _HARVESTING, _TEMPERATURE, _BOARD_TEMPERATURE = 1, 2, 3, 4, 11, 13
_AI_CLOCK, _AXI_CLOCK, _MANAGER_CLOCK, _ETHERNET_STATUS, _DRAM_STATUS, _FIRMWARE_VERSION = 14, 15, 16, 21, 22, 28
_HEARTBEAT, _ENABLED_ETHERNET, _PCIE_USAGE, _LOCATION, _ASIC_HIGH, _ASIC_LOW = 32, 35, 38, 52, 61, 62
_TELEMETRY = {_BOARD_LOW: 1, _ASIC_ID: 1, _HARVESTING: 0, _TEMPERATURE: 40 << 16, _BOARD_TEMPERATURE: 35 << 16}
_TELEMETRY |= {_AI_CLOCK: 1000, _AXI_CLOCK: 900, _MANAGER_CLOCK: 540, _HEARTBEAT: 1, _LOCATION: 0}
_WORMHOLE_TELEMETRY = _TELEMETRY | {_BOARD_HIGH: 0x180, _FIRMWARE_VERSION: 0x12040000}
_WORMHOLE_TELEMETRY |= {_ETHERNET_STATUS: 0xFFFF, _DRAM_STATUS: 0x555}
_BLACKHOLE_TELEMETRY = _TELEMETRY | {_BOARD_HIGH: 0x400, _FIRMWARE_VERSION: 0x12050000}
_BLACKHOLE_TELEMETRY |= {_ETHERNET_STATUS: 0xFFF, _DRAM_STATUS: 0x5555, _ENABLED_ETHERNET: 0xFFF}
_BLACKHOLE_TELEMETRY |= {_PCIE_USAGE: 1, _ASIC_HIGH: 0, _ASIC_LOW: 1}
