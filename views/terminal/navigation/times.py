"""The launch at the cursor in estimated time, and the way from a stall to its step."""

from functools import lru_cache

import numpy as np

from engine.events.tables import NONE
from engine.hardware.chips import Chip
from engine.recording.launches import Launch
from engine.timing.estimates import BUILT_IN, Account
from engine.timing.spans import giver_of, is_stall, span_name, spans_of
from views.terminal.navigation.scene import Scene
from views.terminal.navigation.stepping import Scope, arrive
from views.timing.wording import duration

_SHORTEST_STALL_NS = 20


@lru_cache(maxsize=2)
def _account(chip: Chip, launch: Launch) -> Account:
    return Account(chip, launch)


def account_at(scene: Scene) -> Account | str:
    """Or why the launch has no time."""
    if scene.recording.ttnn == "builtin":
        return BUILT_IN
    if scene.launch is None or not scene.launch.events.threads:
        return "This op's steps were dropped." if scene.op.dropped else "No kernel runs here."
    account = _account(scene.chip, scene.launch)
    return account.reason or account


def other_stall(scene: Scene, direction: int) -> tuple[Scene | None, str]:
    """The next call of this core that stalls, in the order in which calls end on the model, and what to say of it."""
    if isinstance(account := account_at(scene), str):
        return None, account
    schedule, events = account.schedule, account.launch.events
    spans = spans_of(schedule, events.threads_on.get(scene.core, []))
    stalls = spans[is_stall(spans["kind"]) & (spans["end"] - spans["start"] >= _SHORTEST_STALL_NS)]
    calls, here = stalls["call"], NONE if scene.call is None else scene.call
    ends, now = schedule.call_ends[calls], 0 if here == NONE else schedule.call_ends[here]
    ahead = np.flatnonzero(np.where(ends == now, calls - here, ends - now) * direction > 0)
    if not len(ahead):
        return None, f"Core {scene.core} has no {'later' if direction > 0 else 'earlier'} stall in this launch."
    call = int(calls[ahead[np.lexsort((direction * calls[ahead], direction * ends[ahead]))[0]]])
    own = stalls[calls == call]
    longest, thread = own[(own["end"] - own["start"]).argmax()], events.thread_of(call)
    text = f"{thread.label} {span_name(schedule, longest)}"
    if (giver := giver_of(schedule, longest)) != NONE:
        other = events.threads[giver]
        text += f", from {other.label}{f' on core {other.core}' * (other.core != thread.core)}"
    length = duration(float((own["end"] - own["start"]).sum()))
    there = arrive(scene, scene.op.index, account.launch.step_of_call(call), Scope.CORE, True)
    return there, f"For about {length}, {text}.{' It is on the critical path.' * bool(own['is_critical'].any())}"
