"""What one core does over the steps of an op: each kernel's calls and stalls, and how full each CB is."""

from dataclasses import dataclass, field

import numpy as np

from engine.hardware.cores import CoreCoord
from engine.recording.launches import Launch

_BLOCKING = ("cb_wait_front", "cb_reserve_back")


@dataclass
class Activity:
    calls: dict[str, np.ndarray] = field(default_factory=dict)  # role → the steps at which it makes a call
    stalls: dict[str, list[tuple[int, int, int]]] = field(default_factory=dict)  # role → (from step, to step, CB)
    fills: dict[int, tuple[np.ndarray, np.ndarray]] = field(
        default_factory=dict
    )  # CB → (steps, filled pages from then)


def activity(launch: Launch, core: CoreCoord) -> Activity:
    found = Activity()
    if core not in launch.seats:
        return found
    number, lane = launch.seats[core]
    gang, starts = launch.gangs[number], np.array(launch.tick_starts) + lane
    for index in gang.cbs:
        changes = gang.changes_by_key.get(index, [])
        steps = np.array([launch.first_step, *(starts[tick] for tick, _ in changes)])
        found.fills[index] = steps, np.array([0, *(state.received - state.acked for _, state in changes)])
    for thread, ticks in zip(launch.threads, launch.thread_ticks, strict=True):
        if thread.gang != number:
            continue
        made = found.calls[thread.role] = starts[np.array(ticks, np.int64)]
        stalls = found.stalls[thread.role] = []
        for position, (name, _, _, args) in enumerate(thread.calls):
            if name in _BLOCKING:
                since = int(made[position - 1]) if position else launch.first_step
                steps, filled = found.fills[args[0]]
                now = filled[steps.searchsorted(since, side="right") - 1]
                if (now if name == "cb_wait_front" else gang.cbs[args[0]].capacity - now) < args[1]:
                    stalls.append((since, int(made[position]) if position < len(made) else launch.last_step, args[0]))
    return found
