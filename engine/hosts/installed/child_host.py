"""A host in another process, as far as its stand-in tells of it: its buffers, its launches and its traces."""

import struct
from dataclasses import replace

import numpy as np

from engine.errors import facts_of, not_modelled, refusal
from engine.hosts import trace_limits
from engine.hosts.installed.boot.driver import ALLOCATED, BEGIN_CAPTURE, END_CAPTURE, FREED, REPLAY, Driver
from engine.hosts.installed.recorder import record_unnamed
from engine.hosts.installed.runner import Runner, Started
from engine.hosts.installed.tensors.allocations import Ledger
from engine.hosts.installed.tensors.announced import Announced, AnnouncedBuffers
from engine.placement.allocator import Line
from engine.program import CppSource
from engine.runtime.session import Session

MESSAGE = struct.Struct("8Q")  # A reason and its values.
_Captured = list[tuple[Started, dict[int, bytes]]]  # Each launch, with what the host wrote below the buffers.


class ChildHost:
    def __init__(self, driver: Driver) -> None:
        self._driver, self._ledger = driver, Ledger(driver.mapping)
        self._runner = driver.listener = Runner(driver, self._ledger)
        self._runner.postpones = self._keep
        self._buffers = AnnouncedBuffers(self._ledger)
        self._traces: dict[int, _Captured] = {}
        self._open: _Captured | None = None
        self._has_run: set[object] = set()  # The code of each kernel.

    def answer(self, session: Session, line: Line, reason: int, *values: int) -> None:
        """`line` is where the script waits for the process."""
        self._runner.line = line
        self._ledger.enter(session)
        self._driver.finish()
        # A buffer's format is known once a launch has used it.
        if any(isinstance(one, Started) for one in self._runner.unrecorded):
            self.record(session)
        if reason == ALLOCATED:
            self._buffers.add(values[0], Announced(*values[1:]), self._runner.now())
        elif reason == FREED:
            self._buffers.free(values[0], self._runner.now())
        elif reason == BEGIN_CAPTURE:
            self._open = self._traces[values[0]] = []
        elif reason == END_CAPTURE:
            self._open = None
        elif reason == REPLAY:
            self._replay(session, self._traces[values[0]])

    def record(self, session: Session) -> None:
        if self._driver.chip.grid != session.chip.grid:
            session.use_chip(replace(session.chip, grid=self._driver.chip.grid))
        # A launch that has only been captured is no op.
        self._runner.unrecorded = [one for one in self._runner.unrecorded if getattr(one, "outcome", True)]
        for started in (one for one in self._runner.unrecorded if isinstance(one, Started)):
            self._buffers.learn_from(started)
        record_unnamed(session, self._runner, self._ledger)

    def _keep(self, started: Started, writes: np.ndarray) -> bool:
        if started.chips != {0}:
            error = refusal(str(not_modelled("A launch on a mesh by a program that is not Python")))
            facts_of(error).line = self._runner.line
            raise error
        codes = {kernel.code for kernel in started.program.kernels if isinstance(kernel.code, CppSource)}
        if self._open is None:
            self._has_run |= codes
            return False
        if not codes <= self._has_run:
            error = trace_limits.cold(started.program.name)
            facts_of(error).line = self._runner.line
            raise error
        self._open.append((started, self._driver.mapping.settings_among(writes)))
        return True

    def _replay(self, session: Session, trace: _Captured) -> None:
        for captured, settings in trace:
            self._driver.mapping.restore(settings)
            started = Started(captured.programs, captured.scratchpads, list(self._ledger.live.values()))
            self._runner.run(started)
            self._runner.unrecorded.append(started)
            self.record(session)
