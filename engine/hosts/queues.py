"""Command queues. Here each op ends before the next begins. On a card, only events and waits order two queues."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from engine.errors import refusal
from engine.explain.causes import at_op
from engine.judge.cases import OpCall
from engine.placement.allocator import Buffer
from engine.recording.findings import Finding
from engine.recording.model import Op
from engine.runtime.reading_back import READS_BACK
from engine.runtime.session import current

Clock = Counter[int]  # How many commands of each queue are known to have ended.
MOST_QUEUES = 2
_READS = (*READS_BACK, "copy_device_to_host_tensor")
# Where these arguments stand, in the calls that also take them by position.
_QUEUE_POSITIONS = {"copy_host_to_device_tensor": 2, "copy_device_to_host_tensor": 3, "cpu": 2, "to": 3}
_BLOCKING_POSITIONS = {"from_device": 1, "cpu": 1, "copy_device_to_host_tensor": 2}


class _Use(NamedTuple):
    count: int  # type: ignore[assignment]  # Its place among the commands of its queue.
    op: str
    is_first_fill: bool


def queue_of(call: OpCall, default: int) -> int:
    given = _argument(call, ("queue_id", "cq_id"), _QUEUE_POSITIONS)
    return default if given is None else int(given)


def _argument(call: OpCall, keywords: tuple[str, ...], positions: dict[str, int]) -> Any:
    by_position = call.args[positions.get(call.name, len(call.args)) :]
    return next(iter([call.kwargs[keyword] for keyword in keywords if keyword in call.kwargs] or by_position), None)


class Queues:
    def __init__(self, count: int = MOST_QUEUES) -> None:
        self._count = count
        self.capturing: int | None = None  # The queue on which a trace is being captured.
        self._clocks, self._host = defaultdict[int, Clock](Counter), Clock()
        # The last read and the last write of each buffer on each queue.
        self._uses: WeakKeyDictionary[Buffer, dict[tuple[int, bool], _Use]] = WeakKeyDictionary()

    def check(self, queue: int) -> None:
        if not 0 <= queue < self._count:
            advice = f"The device was opened with num_command_queues={self._count}."
            raise refusal(f"cq_id {queue} is out of range.", advice=advice)

    def record_event(self, queue: int) -> Clock:
        self._refuse_events(queue)
        return self._clocks[queue] | self._host

    def wait_for_event(self, queue: int, event: Clock) -> None:
        self._refuse_events(queue)
        self._clocks[queue] |= event

    def wait_on_host(self, event: Clock) -> None:
        self._host |= event

    def synchronize(self, queue: int | None) -> None:
        """None stands for every queue."""
        self._refuse_events(self.capturing if queue is None else queue)
        for one in list(self._clocks) if queue is None else [queue]:
            self.wait_on_host(self._clocks[one])

    def refuse_captured_read(self, call: OpCall, op: Op, queue: int) -> None:
        if queue == self.capturing and call.name in _READS and any(one.buffer for one in op.inputs):
            advice = "A trace holds only programs. Read the tensor after the trace has been executed."
            raise refusal("Reads are not supported during trace capture.", advice=advice)

    def note(self, call: OpCall, op: Op, queue: int) -> bool:
        """The op has returned. It reports a tensor that another queue may still be at work on.

        Returns whether the script has waited for the op.
        """
        reads_back = call.name in _READS
        read = [*(one for launch in op.launches for one in launch.inputs), *(op.inputs if reads_back else ())]
        written = [one for launch in op.launches for one in launch.outputs]
        accesses = {one.buffer: side is written for side in (read, written) for one in side if one.buffer}
        if not accesses:
            return False
        clock = self._clocks[queue] = self._clocks[queue] | self._host
        clock[queue] += 1
        for buffer, writes in accesses.items():
            uses = self._uses.setdefault(buffer, {})
            for (other, wrote), use in uses.items():
                # A tensor is often made on one queue only to give the other a place to write.
                if use.count > clock[other] and (wrote or writes) and not (writes and use.is_first_fill):
                    current().report(_race(op, buffer, (queue, writes), use.op, (other, wrote)))
            uses[queue, writes] = _Use(clock[queue], op.describe(), writes and buffer.allocated.op == op.index)
        blocking = _argument(call, ("blocking",), _BLOCKING_POSITIONS)
        waits = (reads_back or call.name == "execute_trace") and (blocking is None or bool(blocking))
        if waits:
            self.wait_on_host(clock)
        return waits

    def _refuse_events(self, queue: int | None) -> None:
        self.check(queue or 0)
        if queue is not None and queue == self.capturing:
            advice = "A trace holds only programs. Record events and wait before the capture begins, or after it ends."
            raise refusal("Event Synchronization is not supported during trace capture.", advice=advice)


def _race(op: Op, buffer: Buffer, access: tuple[int, bool], other_op: str, other_access: tuple[int, bool]) -> Finding:
    (queue, writes), (other, wrote) = access, other_access
    what = (
        f"{op.name} {'writes' if writes else 'reads'} {buffer.describe()} on command queue {queue}, while {other_op} "
        f"may still be {'writing' if wrote else 'reading'} it on queue {other}. No event orders the two queues."
    )
    advice = f"Between the two, call ttnn.wait_for_event({queue}, ttnn.record_event(device, {other}))."
    return at_op(op, "race", what, advice)
