"""Puts an op's launches and host writes in the recording, with snapshots of their tensors, and checks them."""

import re
from dataclasses import dataclass, field, replace
from functools import partial

from engine.checks.launch import check_launch, hang_error
from engine.effects.marks import DATA
from engine.errors import facts_of, refusal
from engine.installed.allocations import Allocation, Banks, Ledger
from engine.installed.decoding import Scratchpad
from engine.installed.inner_ops import Graph, InnerOp, Place
from engine.installed.running import HostWrite, Runner, Started
from engine.installed.specs import Told
from engine.installed.tensors import Seen
from engine.machine.compiled.interface import Fault
from engine.placement.allocator import Buffer
from engine.placement.pages import PageMap
from engine.program import CppSource
from engine.recording.findings import ERROR, Finding
from engine.recording.launches import Launch
from engine.recording.model import Op
from engine.recording.snapshots import Snapshot
from engine.runtime.launching import judge_marks, keep_unset, shared_with_source
from engine.runtime.running_op import RunningOp, record_host_write
from engine.runtime.session import Session

# These ops are meant to change tensors that they do not return.
_WORKS_IN_PLACE = re.compile(
    r"_$|cache|in_?place|batch_norm|generic_op|plus_one|moreh_(adam|sgd|clip)|execute_trace|prefix_scan"
)
ONLY_PADS = "FillPad"  # This inner op returns its input, and may change only the padding.


@dataclass
class Recorder:
    session: Session
    op: Op
    ledger: Ledger
    graph: Graph = field(default_factory=Graph)
    inputs: list[Seen] = field(default_factory=list)
    outputs: list[Seen] = field(default_factory=list)
    halt: Exception | None = None  # What ended a launch early.
    is_whole: bool = True  # No launch was too large to keep its values.
    _launches: int = 0  # So far.
    _renewed: int = -1  # The launch up to which reused addresses have been dealt with.

    def record(self, unrecorded: list[HostWrite | Started]) -> None:
        ran = [one for one in unrecorded if isinstance(one, Started)]
        if len(ran) > len(self.graph.launched) or (len(ran) < len(self.graph.launched) and not self._has_halt(ran)):
            self.graph.launched = []
        for one in unrecorded:
            self._renew()
            if isinstance(one, HostWrite):
                record_host_write(self.op, self._written(one.allocation, one.banks))
            else:
                self._record_launch(one)
                self._launches += 1

    def drop_if_not_whole(self) -> None:
        """Its launches have been checked, and cannot be replayed."""
        if not self.is_whole:
            self.op.launches, self.op.dropped = [], True
            self.session.note(f"Op {self.op.index}, {self.op.describe()}, was too large to keep its steps.")

    def raise_halt(self) -> None:
        if self.halt is not None:
            facts_of(self.halt).reported = True
            raise self.halt

    @staticmethod
    def _has_halt(ran: list[Started]) -> bool:
        return any(one.has_halted for one in ran)

    @property
    def _inner(self) -> InnerOp:
        """That of the launch that is being recorded, or that comes next."""
        return next(iter(self.graph.launched[self._launches :]), InnerOp())

    def _renew(self) -> None:
        if self._renewed < self._launches:
            self._renewed = self._launches
            for place in self._inner.allocated & self.ledger.live.keys():
                self.ledger.renew(self.ledger.live[place], self.session.now())

    def _told(self, allocation: Allocation) -> Told | None:
        place = allocation.place
        told = (self._inner.inputs | self._inner.outputs).get(place)
        exact = [seen.told for seen in (*self.outputs, *self.inputs) if seen.place == place]
        if told is not None:
            # A tensor that Python can see also tells its padded shape and its tiles.
            return next((one for one in exact if replace(one, padded_shape=None, has_plain_tiles=True) == told), told)
        if allocation.contents is not None:
            return None
        return exact[0] if exact and allocation.freed is None else self.graph.tensors.get(place)

    def _record_launch(self, started: Started) -> None:
        session, op, program, outcome = self.session, self.op, started.program, started.outcome
        if outcome is None:
            for allocation in started.allocations:
                if allocation.place in self._inner.inputs | self._inner.outputs:
                    self.ledger.describe(allocation, self._told(allocation))
            return
        sources = [kernel.code for kernel in program.kernels if isinstance(kernel.code, CppSource)]
        by_user = any(source.by_user for source in sources)
        name = started.name or self._inner.name or program.name
        launch = Launch(name, op.index, op.last_step, steps=outcome.events.steps, by_user=by_user, checked=True)
        launch.events = outcome.events
        self.is_whole &= outcome.is_whole
        operands = dict.fromkeys([*started.written, *started.read])
        before = {allocation: self._before(allocation) for allocation in operands}
        launch.inputs = list(before.values())
        is_dirty = any(
            before[allocation].unset is not False for allocation in started.read if self._is_older(allocation)
        )
        launch.outputs = [
            self._written(allocation, banks, launch.inputs) for allocation, banks in started.written.items()
        ]
        op.launches.append(launch)
        op.last_step = launch.last_step
        for source in sources:
            session.keep_source(str(source.file))
        session.recording.gather_sources = partial(_gather_sources, session)
        self._check(started, launch)
        for (allocation, banks), output in zip(started.written.items(), launch.outputs, strict=True):
            if banks.marks is not None and output.buffer is not None:
                marks = self.ledger.pages_in(banks.marks, output.buffer, DATA)
                # A library's kernels mask garbage in ways that marks cannot follow, so there only a golden decides.
                if by_user or is_dirty or (self._is_older(allocation) and before[allocation].unset is not False):
                    keep_unset(output, marks)
                if by_user and self.is_whole and not op.faulty:
                    session.report(judge_marks(session, launch, output, marks, report_unset=not is_dirty))
        if op.faulty:
            session.explained += started.written

    def _before(self, allocation: Allocation) -> Snapshot:
        """An inner op may take padding for data. The script's own view of an input is the one that counts."""
        described = self.ledger.describe(allocation, self._told(allocation))
        given = (one for one in self.op.inputs if one.buffer is described.buffer and one.pages is described.pages)
        return next(given, described)

    def _is_older(self, allocation: Allocation) -> bool:
        return allocation.allocated.op < self.op.index

    def _written(self, allocation: Allocation, banks: Banks, sources: list[Snapshot] | None = None) -> Snapshot:
        described = self.ledger.describe(allocation, self._told(allocation))
        assert described.buffer is not None
        pages = shared_with_source(self.ledger.pages_in(banks.raw, described.buffer), described.buffer, sources or ())
        allocation.contents = Snapshot(described.spec, described.buffer, pages, self.op.index, self.op.index)
        return allocation.contents

    def _check(self, started: Started, launch: Launch) -> None:
        assert started.outcome is not None
        fault = started.outcome.fault
        known = [self._finding(fault, launch)] if fault else []
        buffers = [allocation.contents.buffer for allocation in started.allocations if allocation.contents]
        scratchpads = list(map(self._as_buffer, started.scratchpads))
        writable = self._writable(started) + scratchpads
        findings = check_launch(self.session.recording, launch, buffers + scratchpads, writable, known, bool(fault))
        for finding in findings:
            self.session.report(finding)
        if fault is not None:
            self.halt = refusal(f"{fault.kind}: {known[0].message}", fault.kind)
        elif started.has_halted:
            self.halt = hang_error(launch, findings)

    def _as_buffer(self, scratchpad: Scratchpad) -> Buffer:
        name, address, size, cores = scratchpad
        pages = PageMap(False, size, tuple(self.session.chip.node_of[core] for core in cores), (1, 1))
        return Buffer(f"the scratchpad {name}", pages, len(cores), size, address, size, self.session.now())

    def _writable(self, started: Started) -> list[Buffer]:
        places: set[Place | None] = {seen.place for seen in self.outputs} | self._inner.outputs.keys()
        if _WORKS_IN_PLACE.search(self.op.name):
            places |= {seen.place for seen in self.inputs}
        if self._inner.name == ONLY_PADS:
            return []
        # With no tensor in sight, as under a C++ program, nothing says what a launch is meant to write.
        is_blind = not self.inputs
        return [
            allocation.contents.buffer
            for allocation in started.written
            if is_blind or allocation.place in places or not self._is_older(allocation)
        ]

    def _finding(self, fault: Fault, launch: Launch) -> Finding:
        thread = None if fault.thread is None else launch.events.threads[fault.thread]
        finding = Finding(fault.kind, ERROR, fault.what, fault.advice, launch.op, launch.last_step, *fault.line)
        finding.core = thread.core if thread else None
        self.session.keep_source(fault.line.file)
        if not fault.by_user:
            finding.move_to_script(self.op.line, f"{launch.name}'s {thread.noun if thread else 'kernel'}")
        return finding


def record_unnamed(session: Session, runner: Runner, ledger: Ledger) -> None:
    """Each launch or write of the host that belongs to no op that we know is an op of its own."""
    unrecorded, runner.unrecorded = runner.unrecorded, []
    for one in unrecorded:
        name = one.program.name if isinstance(one, Started) else "host write"
        with RunningOp(session, name, "", runner.line) as op:
            recorder = Recorder(session, op, ledger)
            recorder.record([one])
            for launch in op.launches:
                op.inputs = [tensor for tensor in launch.inputs if tensor.pages is not None]
                op.outputs = list(launch.outputs)
            recorder.drop_if_not_whole()
            recorder.raise_halt()


def _gather_sources(session: Session) -> None:
    launches = (launch for op in session.recording.ops for launch in op.launches if launch.make_events is None)
    for events in (launch.events for launch in launches):
        for file in {place.line.file for places in (events.sites, events.scopes) for place in places}:
            session.keep_source(file)
