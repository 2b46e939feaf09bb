"""A gang's calls, made once for all its cores with their effects on memory held back, and cut into stretches."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from engine.effects.effect import Effect
from engine.hardware.addresses import NODE_SHIFT
from engine.machine.python.execution import Deed, EarlyRead, Execution, Payload, WordsSent
from engine.machine.python.gangs import AWAITS
from engine.machine.python.processor import Cores
from engine.machine.python.trace import TracedCall


class Wait(NamedTuple):
    """A wait for a semaphore, with an address and a value for each lane."""

    addresses: list[int]
    values: list[int]
    is_exact: bool


def wait_of(cores: Cores, call: TracedCall) -> Wait:
    address, value = call.arguments
    values = np.broadcast_to(value, cores.bases.shape)
    return Wait((cores.bases + address)[:, 0].tolist(), values[:, 0].tolist(), call.name == "noc_semaphore_wait")


@dataclass(eq=False)
class Stretch:
    """Ticks that a core goes through in one turn: a wait by itself, or others up to a write to an awaited word."""

    turns: list[int]  # The turn in which each lane went through it.
    wait: Wait | None = None
    deeds: list[Deed] = field(default_factory=list)
    signalled: dict[int, list[int]] = field(default_factory=dict)  # For each lane, the nodes whose words it writes.


class Rehearsal:
    def __init__(self, execution: Execution) -> None:
        self.execution = execution
        self.deeds: list[tuple[int, Deed]] = []  # With their ticks, until they are in a stretch.
        self.stretch_of_tick: list[Stretch] = []
        awaited = [
            cores.bases + call.arguments[0]
            for cores in execution.cores
            for processor in cores.processors
            for call in processor.tracer.calls
            if call.name in AWAITS
        ]
        self._awaited = np.unique(np.concatenate(awaited, axis=None))
        self._rows: dict[Effect, dict[int, list[int]]] = {}
        self._early: dict[Effect, dict[int, tuple[Effect, Payload, int]]] = {}

    def cut(self, lanes: int, wait: Wait | None = None) -> list[Stretch]:
        """Makes stretches of the ticks since the last cut. They are all of one gang, and the first may be a wait."""
        of_tick = defaultdict(list)
        for tick, deed in self.deeds:
            of_tick[tick].append(deed)
        self.deeds.clear()
        stretches: list[Stretch] = []
        for tick in range(len(self.stretch_of_tick), len(self.execution.trace.ticks)):
            if not stretches or stretches[-1].wait or stretches[-1].signalled:
                stretches.append(Stretch([0] * lanes, None if stretches else wait))
            self.stretch_of_tick.append(stretches[-1])
            for deed in of_tick.get(tick, ()):
                stretches[-1].deeds.append(deed)
                if isinstance(deed, Effect):
                    self._note_signals(deed, stretches[-1].signalled)
        return stretches

    def _note_signals(self, effect: Effect, signalled: dict[int, list[int]]) -> None:
        starts, size = effect.target
        covers = self._awaited.searchsorted(starts - 3) < self._awaited.searchsorted(starts + size)
        lanes = effect.lane_of(covers.nonzero()[0])
        for lane, node in zip(lanes.tolist(), (starts[covers] >> NODE_SHIFT).tolist(), strict=True):
            signalled.setdefault(lane, []).append(node)

    def play(self, deed: Deed, lanes: list[int]) -> None:
        """Does to memory what these lanes held back."""
        if isinstance(deed, str):
            self.execution.print(deed * len(lanes))
            return
        effect = deed if isinstance(deed, Effect) else deed.effect
        if not (rows := lanes if effect.lanes is None else self._rows_of(effect, lanes)):
            return
        if isinstance(deed, WordsSent):
            deed.words[rows] = self.execution.words_in(effect.part(rows).sources[0])
        elif isinstance(deed, EarlyRead):
            payload = self.execution.read_now(part := effect.part(rows))
            self._early.setdefault(effect, {}).update((row, (part, payload, n)) for n, row in enumerate(rows))
        elif effect in self._early:
            self._land(effect, rows)
        else:
            self.execution.apply(effect.part(rows))

    def _rows_of(self, effect: Effect, lanes: list[int]) -> list[int]:
        if effect not in self._rows:
            self._rows[effect] = {}
            for row, lane in enumerate(effect.lane_of(np.arange(len(effect.target.addresses))).tolist()):
                self._rows[effect].setdefault(lane, []).append(row)
        return [row for lane in lanes for row in self._rows[effect].get(lane, ())]

    def _land(self, effect: Effect, rows: list[int]) -> None:
        """Rows whose bytes left their sources in different turns land as different effects."""
        groups: dict[Effect, tuple[Payload, list[int]]] = {}
        for part, payload, position in map(self._early[effect].pop, rows):
            groups.setdefault(part, (payload, []))[1].append(position)
        for part, (payload, positions) in groups.items():
            own = Payload([raw[positions] for raw in payload.sources], [marks[positions] for marks in payload.marks])
            self.execution.apply(part.part(positions), own)

    def call_numbers(self) -> np.ndarray:
        """For each call, counted tick by tick, its number in the order of the turns."""
        turns = {stretch: np.array(stretch.turns) for stretch in set(self.stretch_of_tick)}
        order = np.concatenate([turns[stretch] for stretch in self.stretch_of_tick]).argsort(kind="stable")
        numbers = np.empty_like(order)
        numbers[order] = np.arange(len(order))
        return numbers
