"""The state of a core or a tensor just after any step."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.effects.marks import UNWRITTEN
from engine.events.log import COMPUTE_PARTS, Events, Thread
from engine.events.states import DST, CBState, CircularBuffer, DstState
from engine.events.tables import NONE, Act
from engine.explain.core_log import core_log
from engine.explain.places import kernel_slot
from engine.explain.stalls import Block, block_at
from engine.hardware.cores import CoreCoord
from engine.placement.allocator import Line
from engine.recording.launches import Launch
from engine.recording.model import Op
from engine.recording.replay import Moment, Replay
from engine.recording.snapshots import Bytes, Snapshot

FREE, RESERVED, FILLED, BEING_READ = "free", "reserved", "filled", "being read"
THREAD_ORDER = ("reader", "compute", *COMPUTE_PARTS, "writer")


class ThreadState:
    """`last_call` and `next_call` are rows of the CALL table, or NONE."""

    def __init__(self, replay: Replay, launch: Launch, number: int, step: int) -> None:
        self._replay, self._launch, self._step = replay, launch, step
        self.number, self.thread, calls = number, launch.events.threads[number], launch.events.calls_by_thread[number]
        self.made = int(calls.searchsorted(launch.call_of(step), side="right"))
        self.total = len(calls) if self.thread.unfinished_call == NONE else len(calls) + 1
        self.last_call = int(calls[self.made - 1]) if self.made else NONE
        self.next_call = int(calls[self.made]) if self.made < len(calls) else self.thread.unfinished_call

    @cached_property
    def blocked_on(self) -> Block | None:
        if self.next_call == NONE:
            return None
        return block_at(self._replay, self._launch, self.number, self.next_call, self._step)

    @property
    def done(self) -> bool:
        return self.thread.finished and self.next_call == NONE

    @property
    def current_call(self) -> int:
        """The call that it is blocked in, or else the last that it made."""
        return self.next_call if self.blocked_on else self.last_call

    @property
    def line(self) -> Line:
        return self.thread.home if self.current_call == NONE else self._launch.events.site_of(self.current_call).line


@dataclass(frozen=True)
class CoreState:
    """Each part is worked out when it is first asked for."""

    replay: Replay
    launch: Launch
    core: CoreCoord
    step: int

    @property
    def layout(self) -> dict[int, CircularBuffer]:
        return dict(self.launch.events.cores[self.core].cbs)

    @property
    def dst_capacity(self) -> int:
        return self.launch.events.cores[self.core].dst_capacity

    @cached_property
    def threads(self) -> list[ThreadState]:
        return [ThreadState(self.replay, self.launch, n, self.step) for n in threads_on(self.launch.events, self.core)]

    @cached_property
    def cbs(self) -> dict[int, CBState]:
        logs = core_log(self.launch.events, self.core).cbs
        return {index: log.after(self.launch.call_of(self.step)) for index, log in logs.items()}

    @property
    def dst(self) -> DstState:
        state = self._latest(DST)
        return state if isinstance(state, DstState) else DstState()

    def kernel_slot(self, slot: int) -> int:
        return kernel_slot(self.launch, self.core, slot)

    def physical_slot(self, slot: int, packing: bool = False) -> int:
        """The slot that the kernel means by a number now. The packer may be a section behind the math."""
        return (self.dst.sections or (0,))[0 if packing else -1] + slot

    @property
    def settings(self) -> dict[str, str]:
        """The sticky settings that are on."""
        latest = {key: self._latest(key) for key in core_log(self.launch.events, self.core).changes}
        return {key: value for key, value in latest.items() if value and isinstance(value, str)}

    def _latest(self, key: str) -> DstState | str:
        if (changes := core_log(self.launch.events, self.core).changes.get(key)) is None:
            return ""
        calls, values = changes
        count = calls.searchsorted(self.launch.call_of(self.step), side="right")
        return self.launch.events.values[int(values[count - 1])] if count else ""


def core_state(replay: Replay, launch: Launch, core: CoreCoord, step: int) -> CoreState | None:
    """None for a core that the program does not use."""
    return CoreState(replay, launch, core, step) if core in launch.events.cores else None


def threads_on(events: Events, core: CoreCoord) -> list[int]:
    """In the order in which data passes through them."""
    return sorted(events.threads_on.get(core, []), key=lambda number: THREAD_ORDER.index(events.threads[number].label))


def slot_states(cb: CircularBuffer, state: CBState) -> list[str]:
    slots = [FREE] * cb.capacity
    writing, reading = cb.slot_at(state.write_pointer), cb.slot_at(state.read_pointer)
    filled = max(state.received - state.acked, 0)
    for start, count, name in (
        (writing, state.reserved, RESERVED),
        (reading, filled, FILLED),
        (reading, state.waited, BEING_READ),
    ):
        for slot in range(start, start + min(count, cb.capacity)):
            slots[slot % cb.capacity] = name
    return slots


def cb_users(events: Events, core: CoreCoord, cb: int) -> tuple[list[Thread], list[Thread]]:
    """The threads that produce into a CB, and those that consume from it."""
    log = core_log(events, core).cbs[cb]
    producers, consumers = log.threads_that(Act.RESERVE, Act.PUSH), log.threads_that(Act.WAIT, Act.POP)
    return [events.threads[n] for n in producers], [events.threads[n] for n in consumers]


def writer_of(op: Op, snapshot: Snapshot) -> Launch | None:
    """The last launch of an op that wrote a tensor."""
    writers = (launch for launch in reversed(op.launches) if any(s.buffer is snapshot.buffer for s in launch.outputs))
    return next(writers, None)


def page_steps(replay: Replay, launch: Launch, snapshot: Snapshot) -> tuple[np.ndarray, np.ndarray]:
    """For each page of a tensor, the steps of the first and the last write to it in a launch; -1 if there is none."""
    assert snapshot.buffer is not None
    return replay.index(launch).page_steps(snapshot.buffer)


def tensor_pages(replay: Replay, launch: Launch | None, snapshot: Snapshot, step: int, pages: np.ndarray) -> Bytes:
    """Pages of a snapshot, which may be a launch's output, at a step. Only pages in mid-change are replayed."""
    raw = (
        snapshot.pages[pages]
        if snapshot.pages is not None
        else np.zeros((len(pages), snapshot.spec.page_bytes), np.uint8)
    )
    found = Bytes(raw, np.array(snapshot.marks(pages)))
    if launch is None or snapshot.buffer is None or not any(s.buffer is snapshot.buffer for s in launch.outputs):
        return found
    first, last = (steps[pages] for steps in page_steps(replay, launch, snapshot))
    before = next((s for s in launch.inputs if s.buffer is snapshot.buffer and s.pages is not None), None)
    untouched = first > step
    if before is not None and before.pages is not None:
        found.raw[untouched], found.marks[untouched] = before.pages[pages[untouched]], before.marks(pages[untouched])
    else:
        found.raw[untouched], found.marks[untouched] = 0, UNWRITTEN
    for row in np.flatnonzero((first <= step) & (step < last)):
        address = snapshot.buffer.page_address(int(pages[row]))
        found.raw[row], found.marks[row] = replay.read(Moment(launch, step=step), address, snapshot.spec.page_bytes)
    return found
