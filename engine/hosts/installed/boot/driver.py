"""Our side of the stand-in simulator. It is the chips of one process of the host."""

import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np

from engine.hardware.cards import DISPATCHES, under
from engine.hardware.chips import Chip
from engine.hosts.installed.boot import routers
from engine.hosts.installed.boot.chip_mapping import ChipMapping
from engine.hosts.installed.boot.installation import Installation
from engine.hosts.installed.decode.programs import Decoder
from engine.hosts.installed.releases import fabric_layout, mailbox
from engine.machine.compiled.board import Board
from engine.machine.interface import ChipState

_BANK_ENTRY_BYTES = 8  # A coordinate for each NoC, and an offset.
_COORDINATE_SHIFTS = {"wormhole": 4, "blackhole": 0}
SERVE, STARTING, ALLOCATED, FREED, BEGIN_CAPTURE, END_CAPTURE, REPLAY = range(7)  # The reasons of standins/shared.h.
_KEPT_WRITES = 1 << 15
_SIGNAL_BYTE, _DONE = 3, 0  # In the go message.


class Listener(Protocol):
    def starting(self) -> None:
        """The host is starting the first core of a launch."""

    def serve(self, writes: np.ndarray, nodes: list[int]) -> None:
        """The host has made these writes, and has then started these cores, if any."""


class Driver:
    def __init__(self, ttnn: Installation, chip: Chip, space: Path) -> None:
        self.installation = ttnn
        self._become(chip, space)
        self.listener: Listener
        self.stand_in: Driver | None = None  # While it is set, the host talks to that one's chip.
        self._error: BaseException | None = None

    def _become(self, chip: Chip, space: Path) -> None:
        self.chip, self._space, self._first_chip = chip, space, chip
        self._mailbox = mailbox.read(self.installation, chip, space)
        self.mapping = ChipMapping(self.installation, chip, self._mailbox)
        self.decoder = Decoder(self.mapping, self._mailbox, space.parent / "root", self.installation.root)
        self.path = f"/proc/{os.getpid()}/fd/{self.mapping.file}"  # The stand-in maps it.
        self._followed, self._router_starts = b"", 0
        vars(self).pop("board", None)

    def change_chips(self, chip: Chip, space: Path) -> None:
        """The host has let go of the old ones."""
        old = self.mapping
        self._become(chip, space)
        old.discard()

    def twin(self) -> "Driver":
        return Driver(self.installation, self._first_chip, self._space)

    @cached_property
    def board(self) -> Board:
        """It is known once the host has booted the chip."""
        chip, mapping = self.chip, self.mapping
        table = mapping.shared["bank_table"][: (chip.dram_banks + len(chip.cores)) * _BANK_ENTRY_BYTES].tobytes()
        memory = mapping.bytes, mapping.starts, mapping.marks_distance
        return Board(chip, self.installation.root, *memory, mapping.kernel_endpoints, table)

    def states(self) -> list[ChipState]:
        return [ChipState(self.chip, memory) for memory in self.mapping.memories]

    def follow_fabric(self, afresh: bool = False) -> None:
        """Before a launch. After one that did not end, the routers start `afresh`."""
        starts = int(self.mapping.shared["router_starts"]) if self.chip.count > 1 else 0
        if starts and (afresh or starts != self._router_starts):
            layout = fabric_layout.read(self.installation, self.chip, self._space)
            self._router_starts, self.board.fabric = starts, routers.start(self.mapping, layout)

    def follow_boot(self) -> None:
        """Dispatch settings choose the grid, and the table of banks that the host writes at boot tells which it is."""
        shared = self.mapping.shared
        if shared["has_booted"] and (table := shared["bank_table"].tobytes()) != self._followed:
            self._followed = table
            # The coordinates of L1's banks follow those of DRAM's, which are there for both NoCs.
            listed = np.frombuffer(table, np.uint16)[2 * self.chip.dram_banks :] >> _COORDINATE_SHIFTS[self.chip.name]
            chips = (under(self.chip, dispatch) for dispatch in DISPATCHES)
            chip = next((one for one in chips if one.l1_nodes == tuple(listed[: len(one.cores)])), self.chip)
            if chip.grid != self.chip.grid:
                self.chip = chip
                self.mapping.change_grid(chip)
                vars(self).pop("board", None)

    def boot_like(self, other: "Driver") -> None:
        """Makes this chip what the host has made the other, but for its buffers."""
        for name in ("has_booted", "bank_table", "register_count", "registers"):
            self.mapping.shared[name] = other.mapping.shared[name]
        self.follow_boot()
        base = other.chip.l1_base
        for own, theirs in zip(self.mapping.memories, other.mapping.memories, strict=True):
            own.rows(False)[:, :base] = theirs.rows(False)[:, :base]

    def adopt(self, l1_base: int, dram_base: int) -> None:
        """Where buffers start depends on ttnn's version, and on how the device was opened."""
        self.chip = self.mapping.chip = self.board.chip = replace(self.chip, l1_base=l1_base, dram_base=dram_base)
        self.mapping.shared["l1_base"] = l1_base

    def answer(self, reason: int) -> None:
        """No exception may unwind through ttnn, so the first is kept for later."""
        if self.stand_in is not None:
            return self.stand_in.answer(reason)
        try:
            self.follow_boot()
            self._serve() if reason == SERVE else self.listener.starting()
        except BaseException as error:
            self._error = self._error or error

    def _serve(self) -> None:
        shared = self.mapping.shared
        if not shared["write_count"] and not shared["started_count"]:
            return
        writes = shared["writes"][: shared["write_count"]].copy()
        nodes = shared["started"][: shared["started_count"]].tolist()
        shared["write_count"] = shared["started_count"] = 0
        if len(writes) == len(shared["writes"]) and not nodes:
            # The list is full, and its end may be the first arguments of a launch.
            shared["writes"][:_KEPT_WRITES], shared["write_count"] = writes[-_KEPT_WRITES:], _KEPT_WRITES
        try:
            # After an error, the rest of the op would only run on damaged data.
            self.listener.serve(self.decoder.without_firmware(writes), [] if self._error else nodes)
        finally:
            for node in nodes:
                self.mapping.raw[self.mapping.offsets[node] + self._mailbox.go_address + _SIGNAL_BYTE] = _DONE

    def finish(self) -> None:
        """The host does not wait for an op's last launch, so this runs it. It raises what any launch raised."""
        self.answer(SERVE)
        error, self._error = self._error, None
        if error is not None:
            raise error
