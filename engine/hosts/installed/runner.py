"""Runs launches as the host starts them. They are recorded when the op returns and its tensors are known."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from engine.effects.marks import UNWRITTEN
from engine.errors import not_modelled
from engine.events.log import Events
from engine.hardware.addresses import chip_of, is_dram, noc_address
from engine.hosts.installed.boot.driver import Driver
from engine.hosts.installed.boot.first_build import prepare
from engine.hosts.installed.decode.programs import Scratchpad
from engine.hosts.installed.tensors import accesses
from engine.hosts.installed.tensors.accesses import Accesses
from engine.hosts.installed.tensors.allocations import Allocation, Banks, Ledger
from engine.machine.compiled.board import Board
from engine.machine.compiled.machine import CompiledMachine
from engine.machine.interface import Outcome
from engine.placement.allocator import Event, Line
from engine.program import CppSource, Program
from engine.recording.model import Op
from engine.runtime.launch import conditions_of
from engine.runtime.session import current

PYTHON_KERNEL = "// This stands for Python kernel "


@cache
def _is_python(source: CppSource) -> bool:
    return source.file.parent == source.builds[0].folder.parent and PYTHON_KERNEL.encode() in source.file.read_bytes()


@dataclass
class HostWrite:
    allocation: Allocation
    banks: Banks


@dataclass
class Started:
    """A launch. It has no outcome if it is left for later, as one of Python kernels or of a trace is."""

    programs: list[Program]  # One for each of its chips.
    scratchpads: list[Scratchpad]
    allocations: list[Allocation]  # All that were alive.
    outcome: Outcome | None = None
    name: str = ""  # Of its inner op, if the running op cannot tell it.
    read: list[Allocation] = field(default_factory=list)
    written: dict[Allocation, Banks] = field(default_factory=dict)
    overwritten: list[Allocation] = field(default_factory=list)  # By a trace, which was captured before they were made.
    overrun: list[Allocation] = field(default_factory=list)  # In another process, by writes meant for the buffer below.
    earlier_op: Op | None = None  # The one that began it, if that has returned.

    @property
    def program(self) -> Program:
        """The one that stands for all: the user's, or else the one with most kernels."""
        return max(self.programs, key=lambda program: (program.by_user, len(program.kernels)))

    @property
    def chips(self) -> set[int]:
        return {program.chip_number for program in self.programs}

    @property
    def is_python(self) -> bool:
        return any(isinstance(kernel.code, CppSource) and _is_python(kernel.code) for kernel in self.program.kernels)

    @property
    def events(self) -> Events:
        """Of C++ kernels that have run."""
        assert self.outcome is not None and isinstance(self.outcome.events, Events)
        return self.outcome.events

    def is_given(self, address: int) -> bool:
        """As that of a CB, or as an argument of a kernel's first core."""
        lists = (
            words for one in self.program.kernels for words in (one.common_args, *islice(one.runtime_args.values(), 1))
        )
        return any(cb.aliased and cb.address == address for cb, _ in self.program.layout) or any(
            address in words for words in lists
        )

    @property
    def has_halted(self) -> bool:
        return self.outcome is not None and (self.outcome.halt is not None or not self.outcome.has_finished)


class Waiting(NamedTuple):
    """A launch that cannot end until a later op has started on other chips. It has been undone, to run with that."""

    started: Started
    op: Op


class Runner:
    def __init__(self, driver: Driver, ledger: Ledger) -> None:
        self._driver, self._ledger = driver, ledger
        self.unrecorded: list[HostWrite | Started] = []
        self.inputs: list[Allocation] = []  # Those of the running op.
        self.ask_allocator: Callable[[], Any] | None = None  # It is set while an op with a device runs.
        self.chips: Collection[int] = ()  # Those of that device.
        self.line: Line | None = None  # If the host is another process, where the script waits for it.
        self.postpones: Callable[[Started, np.ndarray], bool] = lambda started, writes: False
        self.may_wait = False  # The running op's kernels may be waiting for a later op's.
        self.waiting: Waiting | None = None
        self.is_aside = self._is_last = self._was_cut_short = False
        self._machines: dict[Board, CompiledMachine] = {}

    @property
    def infers_buffers(self) -> bool:
        """The allocator of another process cannot be asked."""
        return self.line is not None

    @property
    def _machine(self) -> CompiledMachine:
        """Another grid is another board."""
        if (board := self._driver.board) not in self._machines:
            prepare(current().progress)
            self._machines = {board: CompiledMachine(board)}
        return self._machines[board]

    @contextmanager
    def aside(self) -> Iterator[None]:
        """What tilescope itself asks of ttnn on this chip is run, and left out of the recording."""
        self.is_aside = True
        try:
            yield
        finally:
            try:
                self._driver.finish()
            finally:
                self.is_aside = False

    def finish(self) -> None:
        """An op has returned, and what it did is about to be recorded."""
        self._is_last = True
        try:
            self._driver.finish()
        finally:
            self._is_last = False

    def update_ledger(self) -> None:
        if self.ask_allocator is not None and not self.is_aside:
            self._ledger.update(self.ask_allocator(), self.now(), self.chips)

    def starting(self) -> None:
        self.update_ledger()

    def serve(self, writes: np.ndarray, nodes: list[int]) -> None:
        self._note_host_writes(writes, has_launch=bool(nodes))
        if not nodes or any(isinstance(one, Started) and one.has_halted for one in self.unrecorded):
            return
        in_l1 = [one for one in self._ledger.live.values() if not one.in_dram]
        programs, scratchpads = self._driver.decoder.decode(
            nodes,
            writes,
            lambda chip, address: any(one.address <= address < one.end and one.chip == chip for one in in_l1),
        )
        if self.is_aside:
            self._machine.run(programs, self._driver.states(), conditions_of(current()))
            return
        started = Started(programs, scratchpads, list(self._ledger.live.values()))
        if self.postpones(started, writes) or self.run(self._with_waiting(started), self.may_wait):
            self.unrecorded.append(started)

    def _with_waiting(self, started: Started) -> Started:
        if self.waiting is not None:
            earlier, op = self.waiting
            if earlier.chips & started.chips:
                raise not_modelled(
                    f"A launch that is queued behind {op.describe()}, which still waits for another chip (start that "
                    "chip's op first, or call ttnn.synchronize_device to see the deadlock),"
                )
            started.programs, started.scratchpads = (
                earlier.programs + started.programs,
                earlier.scratchpads + started.scratchpads,
            )
            started.allocations = list(dict.fromkeys(earlier.allocations + started.allocations))
            started.earlier_op, self.waiting = op, None
        return started

    def stop_waiting(self, chips: Collection[int]) -> bool:
        """The script waits for these chips, so a launch that is waiting on one of them runs to its deadlock."""
        if self.waiting is None or self.waiting.started.chips.isdisjoint(chips):
            return False
        (started, op), self.waiting = self.waiting, None
        started.earlier_op = op
        self.run(started)
        self.unrecorded.append(started)
        return True

    def run(self, started: Started, may_wait: bool = False) -> bool:
        """Returns False if the launch has been left waiting."""
        session = current()
        self._ledger.mark_new(started.is_given)
        for _, address, size, cores in started.scratchpads:
            rows = [self._driver.chip.l1_nodes.index(self._driver.chip.node_of[core.on_chip(0)]) for core in cores]
            self._driver.mapping.marks[cores[0].chip].rows(in_dram=False)[rows, address : address + size] = UNWRITTEN
        states = self._driver.states()
        may_wait = may_wait and len(started.chips) < len(states)
        # Only what a launch has kept can be put back.
        for number in () if may_wait else started.chips:
            states[number].known = self._ledger.known_bytes(one for one in self.inputs if one.chip == number)
        try:
            self._driver.follow_fabric(afresh=self._was_cut_short)
            self._was_cut_short = True
            started.outcome = self._machine.run(started.programs, states, conditions_of(session))
            self._was_cut_short = started.has_halted
        finally:
            session.activity = ""
        if may_wait and session.op and self._driver.board.fabric and self._machine.undo(started.outcome):
            self.waiting, started.outcome = Waiting(started, session.op), None
            return False
        events = started.events
        ends = [cb.end for cb, _ in started.program.layout if not cb.aliased] + [self._driver.chip.l1_base]
        ends += [scratchpad.address + scratchpad.size for scratchpad in started.scratchpads]
        lowest = max(ends) if self.infers_buffers else self._lowest_in_l1(started.allocations)
        read = accesses.of(events.sources["address"], events.sources["size"], self._driver.chip, lowest)
        written = accesses.of(events.writes["target"], events.writes["size"], self._driver.chip, lowest)
        if self.infers_buffers:
            self._ledger.infer(accesses.runs(written), self.now())
            started.allocations = list(self._ledger.live.values())
        elif self.ask_allocator is None:
            self._ledger.missed_writes |= started.chips
        started.read = accesses.touched(started.allocations, read)
        self.keep_written(started, started.allocations, written)
        return True

    def keep_written(self, started: Started, allocations: list[Allocation], written: Accesses) -> None:
        for allocation in accesses.touched(allocations, written):
            allocation.is_written, allocation.marked = True, None
            started.written[allocation] = self._kept(self._ledger.look(allocation, with_marks=True))

    def _note_host_writes(self, writes: np.ndarray, has_launch: bool) -> None:
        chip = self._driver.chip
        # The host names a DRAM channel, which may hold two banks.
        offsets = writes["address"] % chip.dram_size
        # Below the buffers lie the launch's settings, and the words that the driver uses as barriers.
        is_data = offsets >= np.where(is_dram(writes["node"]), chip.dram_alignment, chip.l1_base)
        addresses = noc_address(writes["node"][is_data].astype(np.int64), offsets[is_data])
        written = accesses.of(addresses, writes["size"][is_data], chip, chip.l1_base)
        if not len(written.starts):
            return
        if self.infers_buffers:
            self._ledger.infer(accesses.runs(written), self.now())
        elif self.is_aside or self.ask_allocator is None:
            self._ledger.missed_writes.update(np.unique(chip_of(writes["node"][is_data])).tolist())
        elif not has_launch:
            self.update_ledger()
        for allocation in accesses.touched(self._ledger.live.values(), written) if not self.is_aside else ():
            allocation.is_written, allocation.marked = True, None
            if (
                self.unrecorded
                and isinstance(self.unrecorded[-1], HostWrite)
                and self.unrecorded[-1].allocation is allocation
            ):
                self.unrecorded.pop()
            self.unrecorded.append(
                HostWrite(allocation, self._kept(self._ledger.look(allocation), is_followed=has_launch))
            )

    def _kept(self, banks: Banks, is_followed: bool = False) -> Banks:
        """What an op does last is recorded before memory can change again, so it needs no copy."""
        return banks if self._is_last and not is_followed else banks.copy()

    def _lowest_in_l1(self, allocations: list[Allocation]) -> int:
        return min((one.address for one in allocations if not one.in_dram), default=self._driver.chip.l1_size)

    def now(self) -> Event:
        now = current().now()
        return now._replace(launch=now.launch + len(self.unrecorded), line=self.line or now.line)
