"""From the trace of a launch, which has one entry for a whole gang, to events, which have one for each core."""

import inspect
from functools import cache, partial

import engine.machine.python.calls  # noqa: F401  (Importing it fills the table.)
from engine.events.code import Form, Parameter
from engine.events.log import Core, Events, Thread
from engine.hardware.chips import Chip
from engine.machine.python.table import CALLS, CB, OptionalCB
from engine.machine.python.trace import Trace
from engine.recording import lockstep
from engine.recording.deferred import DeferredWrites
from engine.recording.launches import Launch

_ADDRESSES = ("l1", "address", "source", "target")


def attach(launch: Launch, trace: Trace, chip: Chip) -> None:
    """Let a launch that has ended make its events, and work out its results, when they are wanted."""
    launch.steps = trace.first_calls[-1]
    launch.deferred, launch.held_bytes = DeferredWrites(trace.effects), trace.nbytes
    launch.make_events = partial(expand, trace, launch.deferred, chip, launch.by_user)


def expand(trace: Trace, deferred: DeferredWrites, chip: Chip, by_user: bool) -> Events:
    events = Events()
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
    deferred.tabulate(events, trace.first_calls)
    return events


@cache
def _declared(name: str) -> list[lockstep.Declared]:
    return [(Parameter(parameter.name, _form(parameter)), parameter.default) for parameter in CALLS[name].parameters]


def _form(parameter: inspect.Parameter) -> Form:
    if parameter.annotation in (CB, OptionalCB):
        return Form.CB
    return Form.ADDRESS if parameter.name in _ADDRESSES else Form.SIGNED
