"""What every check works from, and the words that they share."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from engine.events.log import Thread
from engine.events.states import CBState, CircularBuffer
from engine.events.tables import NONE, Act
from engine.explain.core_log import core_log
from engine.hardware.addresses import chip_of, is_dram, split_address
from engine.hardware.cores import CoreCoord
from engine.placement.allocator import GLOBAL_SEMAPHORE, Buffer, Line
from engine.recording.findings import ERROR, WARNING, Finding
from engine.recording.launches import Launch
from engine.recording.model import Recording
from engine.recording.replay import Moment, Replay

_HAZARDS = ("race", "cb-protocol", "out-of-bounds")


def pages_text(count: int, adjective: str = "") -> str:
    return f"{count} {adjective}page{'' if count == 1 else 's'}"


def sentence(text: str) -> str:
    """A function's name keeps its spelling."""
    return text if "_" in text.partition(" ")[0] else text[0].upper() + text[1:]


class Action(NamedTuple):
    """A row of the ACTION table, with the thread and the call that it came from."""

    row: int
    act: Act
    noc: int
    cb: int
    call: int
    size: int
    source: int
    target: int
    value: int
    thread: Thread
    name: str
    line: Line

    def __str__(self) -> str:
        return f"{self.name} at {self.line}"

    @property
    def who(self) -> str:
        return f"the {self.thread.noun} on core {self.thread.core}"

    def address(self, at_target: bool) -> int:
        return self.target if at_target else self.source


@dataclass(eq=False)
class Evidence:
    recording: Recording
    launch: Launch
    buffers: Sequence[Buffer]
    findings: list[Finding] = field(default_factory=list)
    _subjects: set[Hashable] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.events, self.chip = self.launch.events, self.recording.chip

    def action(self, row: int) -> Action:
        act, noc, _, cb, call, size, source, target, value = self.events.actions[row].item()
        site, thread = self.events.site_of(call), self.events.thread_of(call)
        return Action(int(row), Act(act), noc & 1, cb, call, size, source, target, value, thread, site.name, site.line)

    def at_call(self, call: int) -> Action:
        """A place to report, for a call that may have no action."""
        site = self.events.site_of(call)
        return Action(NONE, Act.LOAD, 0, NONE, call, 0, 0, 0, 0, self.events.thread_of(call), site.name, site.line)

    def are_held_to_harm(self, rows: np.ndarray) -> np.ndarray:
        held = np.array([thread.held_to_harm for thread in self.events.threads])
        return held[self.events.calls["thread"][self.events.actions["call"][rows]]]

    def first_at_each_site(self, rows: np.ndarray, *details: np.ndarray) -> list[int]:
        """Of rows that repeat one another, on other cores or in later rounds of a loop, only the first."""
        _, firsts = np.unique(np.stack([self.sites_of(rows), *details], axis=1), axis=0, return_index=True)
        return rows[np.sort(firsts)].tolist()

    def threads_of(self, rows: np.ndarray) -> list[int]:
        """The numbers of the threads that made these actions."""
        return np.unique(self.events.calls["thread"][self.events.actions["call"][rows]]).tolist()

    def sites_of(self, rows: np.ndarray) -> np.ndarray:
        return self.events.calls["site"][self.events.actions["call"][rows]]

    def rows_on(self, core: CoreCoord, *acts: Act, cb: int | None = None, stuck: bool = False) -> np.ndarray:
        """A core's actions of these kinds, in order. Those of calls that never ended count only with `stuck`."""
        rows = self.events.actions_on(core)
        actions = self.events.actions[rows]
        chosen = np.isin(actions["act"], acts) & (stuck | (actions["call"] < self.events.steps))
        return rows[chosen if cb is None else chosen & (actions["cb"] == cb)]

    def cb(self, core: CoreCoord, index: int) -> CircularBuffer:
        return self.events.cores[core].cbs[index]

    def state_before(self, action: Action, cb: int) -> CBState:
        return core_log(self.events, action.thread.core).cbs[cb].before_action(action.row)

    def cbs_on(self, node: int) -> list[CircularBuffer]:
        core = self.events.cores.get(self.chip.core_at.get(node))  # type: ignore[arg-type]
        return list(core.cbs.values()) if core else []

    def cb_at(self, address: int) -> CircularBuffer | None:
        node, offset = split_address(address)
        return next((cb for cb in self.cbs_on(node) if cb.address <= offset < cb.end), None)

    def cb_of(self, action: Action, address: int) -> CircularBuffer | None:
        return self.cb_at(address) if action.cb == NONE else self.cb(action.thread.core, action.cb)

    def buffer_at(self, address: int) -> Buffer | None:
        node, offset = split_address(address)
        memory = chip_of(node), is_dram(node)
        alike = (buffer for buffer in self.buffers if (buffer.chip, buffer.pages.in_dram) == memory)
        return next((buffer for buffer in alike if buffer.address <= offset < buffer.end), None)

    def semaphore_at(self, address: int) -> str | None:
        node, offset = split_address(address)
        core = self.events.cores.get(self.chip.core_at.get(node))  # type: ignore[arg-type]
        return next((f"semaphore {n}" for n, at in (core.semaphores.items() if core else ()) if at == offset), None)

    def word_name(self, address: int) -> str:
        if (buffer := self.buffer_at(address)) and buffer.label == GLOBAL_SEMAPHORE:
            return buffer.describe()
        return self.semaphore_at(address) or f"the word at {self.chip.address_name(address)}"

    def occupant(self, address: int) -> str:
        node, offset = split_address(address)
        if buffer := self.buffer_at(address):
            if buffer.label == GLOBAL_SEMAPHORE:
                return buffer.describe()
            page = buffer.page_at(address)
            return f"page {page[0]} of {buffer.describe()}" if page else f"the spare room of {buffer.describe()}"
        if cb := self.cb_at(address):
            return f"page {cb.slot_at(offset)} of {cb}"
        return self.semaphore_at(address) or f"unallocated {'DRAM' if is_dram(node) else 'L1'}"

    def word_at_the_end(self, address: int) -> int:
        return self._replay.word(Moment(self.launch, step=self.launch.last_step), address)

    @cached_property
    def _replay(self) -> Replay:
        return Replay(self.recording)

    @cached_property
    def script_line(self) -> Line:
        return self.recording.ops[self.launch.op].line

    def source(self, file: str) -> str:
        """As it was at this launch, since a kernel may be edited while the script runs."""
        return self.recording.source(file, self.launch.op)

    def is_news(self, *subjects: Hashable) -> bool:
        """One root cause is one finding: more trouble with the same line, CB or topic follows from the first."""
        known = self.is_explained(*subjects)
        self.set_explained(*subjects)
        return not known

    def set_explained(self, *subjects: Hashable) -> None:
        self._subjects.update(subject for subject in subjects if subject is not None)

    def is_explained(self, *subjects: Hashable) -> bool:
        return not self._subjects.isdisjoint(subjects)

    def report(self, at: Action, kind: str, what: str, advice: str, cb: int | None = None) -> Finding:
        launch, thread = self.launch, at.thread
        # ttnn's own kernels are not the user's to mend, so a hazard in one is an error only by the harm that it does.
        severity = WARNING if kind in _HAZARDS and thread.held_to_harm else ERROR
        step = launch.step_showing(at.call)
        finding = Finding(kind, severity, sentence(what), advice, launch.op, step, *at.line, thread.core, cb)
        if not thread.by_user:
            finding.move_to_script(self.script_line, f"{launch.name}'s {thread.noun}")
        self.findings.append(finding)
        return finding


def index_of(cb: CircularBuffer | None) -> int | None:
    return None if cb is None else cb.index


def cb_subject(index: int | None) -> Hashable:
    return None if index is None else ("cb", index)


def astray(thread: Thread) -> Hashable:
    """The subject that a kernel has lost its place in a CB, which explains wherever else its accesses go."""
    return ("astray", thread.role)
