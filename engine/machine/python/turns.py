"""Runs gangs whose cores wait for one another, as along a chain or round a ring.

A gang's calls are rehearsed once, as far as its foremost core has come. Each core then goes through them at its own
pace. Those that are furthest behind go first, so that cores come together again after each wait.
"""

import random
from collections.abc import Callable

from engine.hardware.addresses import NODE_SHIFT
from engine.machine.python import scheduler
from engine.machine.python.execution import Execution
from engine.machine.python.gangs import AWAITS
from engine.machine.python.processor import Cores, Processor
from engine.machine.python.rehearsal import Rehearsal, Stretch, Wait, wait_of


class _Gang:
    def __init__(self, cores: Cores) -> None:
        self.cores, self.nodes = cores, (cores.bases[:, 0] >> NODE_SHIFT).tolist()
        self.stretches: list[Stretch] = []
        self.open_waits: list[tuple[Processor, Wait]] = []  # Where its kernels stand after the last stretch.
        self.ready: dict[int, list[int]] = {}  # The lanes that can go through each stretch.


class Turns:
    def __init__(self, execution: Execution, chance: random.Random | None, progress: Callable[[], None]) -> None:
        self._execution, self._chance, self._progress = execution, chance, progress
        self._rehearsal = Rehearsal(execution)
        self._gangs = [_Gang(cores) for cores in execution.cores]
        self._gang_of = {node: gang for gang in self._gangs for node in gang.nodes}
        self._blocked: dict[int, tuple[_Gang, int, int]] = {}  # For a node: its gang, its lane and its next stretch.
        self._turn = 0

    def run(self) -> bool:
        """Says whether every kernel ended. If so, the trace has the order of the calls."""
        execution = self._execution
        execution.held_back = self._rehearsal.deeds
        for gang in self._gangs:
            self._rehearse(gang)
            for lane in range(len(gang.nodes)):
                self._arrive(gang, lane, 0)
        self._take_turns()
        while any(any([self._resort(gang, last) for gang in self._gangs]) for last in scheduler.TO_UNBLOCK):  # noqa: C419
            self._wake(list(self._blocked))
            self._take_turns()
        execution.held_back = None
        if any(gang.open_waits or position < len(gang.stretches) for gang, _, position in self._blocked.values()):
            return False
        execution.trace.call_numbers = self._rehearsal.call_numbers()
        return all(thread.finished for thread in execution.trace.threads)

    def _rehearse(self, gang: _Gang, wait: Wait | None = None) -> None:
        processors = gang.cores.processors
        scheduler.run_to_waits(processors, self._chance, self._progress)
        gang.stretches += self._rehearsal.cut(len(gang.nodes), wait)
        waiting = [one for one in processors if not one.record.finished and one.call_name in AWAITS]
        if self._chance:
            self._chance.shuffle(waiting)
        gang.open_waits = [(one, wait_of(gang.cores, one.tracer.calls[one.position])) for one in waiting]

    def _resort(self, gang: _Gang, resort: Callable[[Processor], bool]) -> bool:
        if moved := bool(sum(map(resort, gang.cores.processors))):
            self._rehearse(gang)
        return moved

    def _take_turns(self) -> None:
        """A gang keeps the turn until it is blocked, or until it signals a core of another."""
        while able := [gang for gang in self._gangs if gang.ready]:
            self._progress()
            gang = self._chance.choice(able) if self._chance else able[0]
            while gang.ready:
                gang = self._take_turn(gang)

    def _take_turn(self, gang: _Gang) -> _Gang:
        position = min(gang.ready)
        stretch, lanes = gang.stretches[position], sorted(gang.ready.pop(position))
        for deed in stretch.deeds:
            self._rehearsal.play(deed, lanes)
        self._turn += 1
        for lane in lanes:
            stretch.turns[lane] = self._turn
        # The waits that it ends have a turn of their own, between this one and the next.
        self._turn += 1
        for lane in lanes:
            self._arrive(gang, lane, position + 1)
        return self._wake([node for lane in lanes for node in stretch.signalled.get(lane, ())]) or gang

    def _wake(self, nodes: list[int]) -> _Gang | None:
        """Gives the gang of one of these cores, if it can go on. It may have to catch up before it sees its signal."""
        for node in nodes:
            if place := self._blocked.pop(node, None):
                self._arrive(*place)
        for node in nodes:
            if self._gang_of[node].ready:
                return self._gang_of[node]
        return None

    def _arrive(self, gang: _Gang, lane: int, position: int) -> None:
        """A core passes a wait at once, since a later signal might hide the value."""
        while position < len(gang.stretches) or self._extend(gang, lane):
            stretch = gang.stretches[position]
            if stretch.wait is None:
                gang.ready.setdefault(position, []).append(lane)
                return
            if not self._is_met(stretch.wait, lane):
                break
            stretch.turns[lane], position = self._turn, position + 1
        self._blocked[gang.nodes[lane]] = gang, lane, position

    def _extend(self, gang: _Gang, lane: int) -> bool:
        """The first core to pass one of the open waits decides which of the gang's kernels goes on."""
        for processor, wait in gang.open_waits:
            if self._is_met(wait, lane):
                processor.released = True
                processor.advance(1)
                self._rehearse(gang, wait)
                return True
        return False

    def _is_met(self, wait: Wait, lane: int) -> bool:
        word = self._execution.memory.word(wait.addresses[lane])
        return word == wait.values[lane] if wait.is_exact else word >= wait.values[lane]
