"""Finding the events that tours stop at. `look` is the rest of a Spot: the CB, slot, tensor and cell to look at.

An anchor raises LookupError if its event did not happen, as on a chip that does not have the bug.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from scenarios.model import Spot

if TYPE_CHECKING:
    from engine.recording.model import Op, Recording

Anchor = Callable[["Recording"], Spot]
INPUT = ("input", 0)


def op_named(recording: Recording, name: str, which: int = 0) -> Op:
    return [op for op in recording.ops if op.name == name][which]


def start_of(name: str, which: int = 0, **look: Any) -> Anchor:
    """Before an op's first call; by default, looking at its first input."""
    return lambda recording: Spot(op_named(recording, name, which).index, 0, **{"tensor": INPUT, **look})


def end_of(name: str, which: int = 0, **look: Any) -> Anchor:
    def find(recording: Recording) -> Spot:
        op = op_named(recording, name, which)
        return Spot(op.index, op.last_step, **look)

    return find


def after_call(
    name: str, call: str, on: int | None = None, nth: int = 0, which: int = 0, by: str | None = None, **look: Any
) -> Anchor:
    """Just after the nth such call that one core makes in an op: core (0,0), unless `look` names another.

    With `on`, only calls whose first CB is that one count, and with `by`, only those of that thread, such as "math".
    A C++ method goes by its bare name.
    """
    look = {"core": (0, 0), **look}

    def find(recording: Recording) -> Spot:
        op, steps = op_named(recording, name, which), []
        for launch in op.launches:
            events = launch.events
            for thread in events.threads_on.get(look["core"], ()):
                if by not in (None, events.threads[thread].label):
                    continue
                for number in events.calls_by_thread[thread].tolist():
                    called = events.site_of(number).name.rpartition("::")[2]
                    if called == call and (on is None or events.call(number).cbs[:1] == [on]):
                        steps.append(launch.step_of_call(number))
        return Spot(op.index, int(sorted(steps)[nth]), **look)

    return find


def in_working_dst(anchor: Anchor) -> Anchor:
    """Looking at the first slot of the half of DST that the math thread holds, whichever that is."""

    def find(recording: Recording) -> Spot:
        from engine.explain.moments import core_state
        from engine.hardware.cores import CoreCoord
        from engine.recording.replay import Replay

        spot = anchor(recording)
        launch = recording.ops[spot.op].launch_at(spot.step)
        assert launch is not None and spot.core is not None
        state = core_state(Replay(recording), launch, CoreCoord(*spot.core), spot.step)
        assert state is not None
        return replace(spot, dst=True, slot=state.dst.sections[-1])

    return find


def at_finding(kind: str, **look: Any) -> Anchor:
    """Where the first finding of a kind was made; by default, looking at the CB that it names."""

    def find(recording: Recording) -> Spot:
        finding = {finding.kind: finding for finding in reversed(recording.findings)}[kind]
        assert finding.op is not None
        own: dict[str, Any] = {"core": finding.core, "cb": finding.cb, "chip": finding.chip}
        return Spot(finding.op, int(finding.step), **own | look)

    return find
