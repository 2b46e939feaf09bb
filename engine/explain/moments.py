"""The state of a core or a tensor just after any step."""

from bisect import bisect_right
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np

import engine.machine.python.calls  # noqa: F401  (fills the table)
from engine.effects.marks import UNWRITTEN
from engine.events.states import DST, CBState, CircularBuffer, DstState
from engine.hardware.addresses import noc_address, split_address
from engine.hardware.chips import Chip
from engine.hardware.cores import CoreCoord
from engine.machine.python.table import CALLS
from engine.placement.allocator import Line
from engine.recording.launches import Call, Gang, Launch, Thread
from engine.recording.model import Op
from engine.recording.replay import Bytes, Moment, Replay
from engine.recording.snapshots import Snapshot

FREE, RESERVED, FILLED, BEING_READ = "free", "reserved", "filled", "being read"
_ADDRESSES = ("l1", "address", "source", "target")


@dataclass(frozen=True)
class ThreadState:
    number: int  # in the launch
    thread: Thread
    made: int  # calls so far
    blocked_on: str | None

    @property
    def last_call(self) -> Call | None:
        return self.thread.calls[self.made - 1] if self.made else None

    @property
    def next_call(self) -> Call | None:
        return self.thread.calls[self.made] if self.made < len(self.thread.calls) else None

    @property
    def done(self) -> bool:
        return self.thread.finished and self.next_call is None

    @property
    def line(self) -> Line:
        """Of the call that it is blocked in, or else of the last that it made."""
        call = self.next_call if self.blocked_on else self.last_call
        return Line(*call[1:3]) if call else self.thread.home


@dataclass(frozen=True)
class CoreState:
    gang: Gang
    lane: int
    threads: list[ThreadState]
    cbs: dict[int, CBState]
    dst: DstState
    sticky: dict[str, tuple[Any, int]]  # each setting that is on, and the step that set it


def core_state(replay: Replay, launch: Launch, core: CoreCoord, step: int) -> CoreState | None:
    """None for a core that the program does not use."""
    if core not in launch.seats:
        return None
    number, lane = launch.seats[core]
    gang, tick = launch.gangs[number], launch.last_tick(step, lane)
    latest = {}
    for key, changes in gang.changes_by_key.items():
        if position := bisect_right(changes, tick, key=lambda change: change[0]):
            latest[key] = changes[position - 1]
    always: list[int | str] = [*gang.cbs, DST]
    values = {key: latest[key][1] if key in latest else gang.initial(key) for key in always}
    cbs = {index: values[index] for index in gang.cbs}
    threads = []
    for position, thread in enumerate(launch.threads):
        if thread.gang == number:
            made = bisect_right(launch.thread_ticks[position], tick)
            blocked = None
            if made < len(thread.calls):
                blocked = _blocked_on(replay, Moment(launch, step=step), core, gang, cbs, thread.calls[made], lane)
            threads.append(ThreadState(position, thread, made, blocked))
    sticky = {
        str(key): (value, launch.step_of(at, lane))
        for key, (at, value) in latest.items()
        if key not in values and value
    }
    return CoreState(gang, lane, threads, cbs, values[DST], sticky)


def _blocked_on(
    replay: Replay, moment: Moment, core: CoreCoord, gang: Gang, cbs: dict[int, CBState], call: Call, lane: int
) -> str | None:
    name, args = call[0], call[3]
    if name == "cb_wait_front" and cbs[args[0]].filled < args[1]:
        return f"CB {args[0]}: needs {args[1]} filled, has {cbs[args[0]].filled}"
    if name == "cb_reserve_back" and not cbs[args[0]].has_room(gang.cbs[args[0]], args[1]):
        return f"CB {args[0]}: needs {args[1]} free, has {gang.cbs[args[0]].capacity - cbs[args[0]].filled}"
    if name.startswith("noc_semaphore_wait"):
        address, wanted = (lane_values(argument, lane)[0] for argument in args)
        held = replay.read(moment, noc_address(replay.recording.chip.node_of[core], address), 4).raw.view(np.uint32)[0]
        if held < wanted if name.endswith("min") else held != wanted:
            return f"semaphore at {address:#x}: needs {wanted}, has {held}"
    return None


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


def cb_users(launch: Launch, gang: int, cb: int) -> tuple[list[str], list[str]]:
    """The roles that produce into a CB, and those that consume from it."""

    def roles(*names: str) -> list[str]:
        own = (thread for thread in launch.threads if thread.gang == gang)
        return [thread.role for thread in own if any(call[0] in names and call[3][0] == cb for call in thread.calls)]

    return roles("cb_push_back", "cb_reserve_back"), roles("cb_pop_front", "cb_wait_front")


def lane_values(argument: Any, lane: int) -> list[Any]:
    """An argument as one core sees it: one value, or one for each call of a burst."""
    return argument[lane % len(argument)].tolist() if isinstance(argument, np.ndarray) else [argument]


def call_text(chip: Chip, call: Call, lane: int) -> str:
    """A call with the values that one core gave it."""
    name, _, _, args = call
    parameters = CALLS[name].parameters if name in CALLS else []
    shown, count = [], 1
    for position, argument in enumerate(args):
        parameter = parameters[position] if position < len(parameters) else None
        values = lane_values(argument, lane)
        if parameter and len(values) == 1 and values[0] == parameter.default:
            continue
        count = max(count, len(values))
        first, last = (_argument_text(chip, parameter.name if parameter else "", v) for v in (values[0], values[-1]))
        shown.append((f"{parameter.name}=" if parameter else "") + (first if first == last else f"{first}…{last}"))
    return f"{name}({', '.join(shown)})" + (f" ×{count}" if count > 1 else "")


def _argument_text(chip: Chip, name: str, value: Any) -> str:
    if name in _ADDRESSES and isinstance(value, int):
        node, offset = split_address(value)
        return f"{chip.node_name(node)}@{offset:#x}" if node else f"{offset:#x}"
    if isinstance(value, Enum):
        return value.name
    return repr(value) if isinstance(value, str) else f"{value:g}" if isinstance(value, float) else str(value)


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
