"""From the trace of a launch, which has one entry for a whole gang, to events, which have one for each core."""

import inspect
from functools import cache, cached_property

import numpy as np

import engine.machine.python.calls  # noqa: F401  (Importing it fills the table.)
from engine.events.code import Form, Parameter
from engine.events.log import Core, Events, Thread
from engine.events.tables import HOST
from engine.hardware.chips import Chip
from engine.machine.python.table import CALLS, CB, OptionalCB
from engine.machine.python.trace import Trace
from engine.recording import lockstep
from engine.recording.deferred import DeferredWrites

_ADDRESSES = ("l1", "address", "source", "target")
_BYTES_A_WRITE = 100


class _EventsWithLateWrites(Events):
    """The checks of a launch do not read its writes, and most launches are never looked at."""

    def __init__(self, trace: Trace, deferred: DeferredWrites) -> None:
        super().__init__()
        del self.rules, self.writes, self.sources
        self._trace, self._deferred = trace, deferred

    rules = cached_property(lambda self: self._of_writes.rules)
    writes = cached_property(lambda self: self._of_writes.writes)
    sources = cached_property(lambda self: self._of_writes.sources)

    @cached_property
    def _of_writes(self) -> Events:
        made, numbers = Events(), self._trace.call_numbers
        self._deferred.tabulate(made, self._trace.first_calls)
        if numbers is not None:
            for column in ("issued", "landed"):
                made.writes[column] = np.where(made.writes[column] == HOST, HOST, numbers[made.writes[column]])
        return made

    @property
    def nbytes(self) -> int:
        return super().nbytes + _BYTES_A_WRITE * self._deferred.first_writes[-1]


def expand(trace: Trace, deferred: DeferredWrites, chip: Chip, by_user: bool) -> Events:
    events = _EventsWithLateWrites(trace, deferred)
    for thread in trace.threads:
        gang = trace.gangs[thread.gang]
        events.cores |= dict.fromkeys(gang.cores, Core(gang.cbs, gang.dst_capacity))
        events.threads += [
            Thread(
                core, thread.role, thread.name, thread.home, arguments, thread.constants, "", by_user, thread.finished
            )
            for core, arguments in zip(gang.cores, thread.runtime_args, strict=True)
        ]
    streams = [lockstep.Stream(len(trace.gangs[thread.gang].cores), thread.calls) for thread in trace.threads]
    lockstep.tabulate_calls(events, streams, trace.ticks, _declared)
    lockstep.tabulate_waits(events, chip)
    trace.actions.add_to(events, trace.first_calls)
    lockstep.tabulate_changes(events, (c for gang in trace.gangs for c in gang.changes), trace.first_calls)
    if trace.call_numbers is not None:
        _put_in_order(events, trace.call_numbers)
    return events


def _put_in_order(events: Events, numbers: np.ndarray) -> None:
    events.calls[numbers] = events.calls.copy()
    for table in (events.actions, events.changes):
        table["call"] = numbers[table["call"]]
    events.actions, events.changes = (
        t.take(t["call"].argsort(kind="stable")) for t in (events.actions, events.changes)
    )


@cache
def _declared(name: str) -> list[lockstep.Declared]:
    return [(Parameter(parameter.name, _form(parameter)), parameter.default) for parameter in CALLS[name].parameters]


def _form(parameter: inspect.Parameter) -> Form:
    if parameter.annotation in (CB, OptionalCB):
        return Form.CB
    return Form.ADDRESS if parameter.name in _ADDRESSES else Form.SIGNED
