"""What the machine keeps of a launch: far less than its events, which `expansion` makes from it when they are read.

Cores that make the same calls form a gang, and a tick is one call made by a whole gang. The user sees a tick as one
step for each of those cores, in turn.
"""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

from engine.effects.effect import Effect
from engine.recording.launches import Call as Call
from engine.recording.launches import Gang as Gang
from engine.recording.launches import Thread as Thread


@dataclass(eq=False)
class Trace:
    gangs: list[Gang] = field(default_factory=list)
    threads: list[Thread] = field(default_factory=list)
    ticks: list[int] = field(default_factory=list)  # The thread of each.
    effects: list[Effect] = field(default_factory=list)

    @cached_property
    def first_calls(self) -> list[int]:
        """For each tick, the number among the events of its first core's call. Ask only once the run is over."""
        widths = [len(self.gangs[thread.gang].cores) for thread in self.threads]
        return list(accumulate((widths[thread] for thread in self.ticks), initial=0))

    @cached_property
    def last_ticks(self) -> dict[int, int]:
        """Of each thread that made a call. Ask only once the run is over."""
        return {thread: tick for tick, thread in enumerate(self.ticks)}
