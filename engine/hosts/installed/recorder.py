"""Puts an op's launches and host writes in the recording, with snapshots of their tensors, and checks them."""

from dataclasses import replace
from itertools import product

from engine.effects.marks import DATA
from engine.hosts.installed.calls import Called
from engine.hosts.installed.decode.inner_ops import Graph, InnerOp
from engine.hosts.installed.decode.programs import Scratchpad
from engine.hosts.installed.runner import HostWrite, Runner, Started
from engine.hosts.installed.tensors.allocations import Allocation, Banks, Ledger
from engine.hosts.installed.tensors.specs import Told
from engine.judge.cases import OpCall
from engine.placement.allocator import Buffer
from engine.placement.pages import PageMap
from engine.recording.model import UNJUDGED
from engine.recording.snapshots import Snapshot
from engine.runtime.launch import Tensors, Written, record_host_write, record_launch, written_snapshot
from engine.runtime.parts import divide
from engine.runtime.running_op import RunningOp
from engine.runtime.session import Session


class Recorder:
    """For one call. With none, each launch stands alone, and nothing says what it is meant to write."""

    def __init__(self, session: Session, ledger: Ledger, called: Called | None = None, checked: bool = True) -> None:
        assert session.op is not None
        self.session, self.op, self.ledger, self._checked = session, session.op, ledger, checked
        self.called = called or Called(OpCall("", str, (), {}), self.op.index, self.op.line, [])
        self.halt: BaseException | None = None  # What ended a launch early.
        self._launches = 0  # So far.
        self._last_written: list[Snapshot] = []  # The next may be its replica, and then shares its bytes.
        self._renewed = -1  # The launch up to which reused addresses have been dealt with.

    @property
    def graph(self) -> Graph:
        return self.called.graph

    def record(self, unrecorded: list[HostWrite | Started]) -> None:
        ran = [one for one in unrecorded if isinstance(one, Started)]
        if len(ran) > len(self.graph.launched) or (len(ran) < len(self.graph.launched) and not self._has_halt(ran)):
            self.graph.launched = []
        for one in unrecorded:
            self._renew()
            if isinstance(one, HostWrite):
                record_host_write(self.op, self._written(one.allocation, one.banks, self.op.inputs))
                if not one.allocation.is_tensor:
                    # ttnn waits for its write to a global semaphore, so that no early signal is lost.
                    self.session.skew.host_waits_for([one.allocation.chip])
            else:
                self._record_launch(one)
                self._launches += 1

    def raise_halt(self) -> None:
        if self.halt is not None:
            raise self.halt

    @staticmethod
    def _has_halt(ran: list[Started]) -> bool:
        return any(one.has_halted for one in ran)

    @property
    def _inner(self) -> InnerOp:
        """That of the launch that is being recorded, or that comes next."""
        return next(iter(self.graph.launched[self._launches :]), InnerOp())

    def _renew(self) -> None:
        # A trace allocates nothing when it is replayed.
        if self._renewed < self._launches and self.called.op == self.op.index:
            self._renewed = self._launches
            for chip, place in product(self.called.places or [0], self._inner.allocated):
                if allocation := self.ledger.live.get((chip, *place)):
                    self.ledger.renew(allocation, self.session.now())

    def _told(self, allocation: Allocation) -> Told | None:
        if allocation.told is not None or allocation.chip not in (self.called.places or [0]):
            return allocation.told
        place = allocation.place
        told = (self._inner.inputs | self._inner.outputs).get(place)
        exact = [seen.told for seen in (*self.called.outputs, *self.called.inputs) if seen.place == place]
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
        program.name = started.name or (self._inner.name if not started.is_python else "") or program.name
        before = {allocation: self._before(allocation) for allocation in (*started.written, *started.read)}
        unset = {one for one, snapshot in before.items() if self._is_older(one) and snapshot.unset is not False}
        written = []
        for allocation, banks in started.written.items():
            snapshot = self._written(allocation, banks, list(before.values()))
            assert snapshot.buffer is not None
            marks = outcome.marks_of(snapshot.buffer)
            if banks.marks is not None:
                marks = self.ledger.pages_in(banks.marks, snapshot.buffer, DATA)
            written.append(Written(snapshot, marks))
        scratchpads = list(map(self._as_buffer, started.scratchpads))
        tensors = Tensors(
            list(before.values()),
            written,
            [one.contents.buffer for one in started.allocations if one.contents] + scratchpads,
            self._writable(started) + scratchpads,
            reads_unset=any(
                one in unset and not (started.is_python and one in started.written) for one in started.read
            ),
            has_true_marks=program.by_user,
            partly_unset={one.contents.buffer for one in unset},
        )
        session.skew.is_the_scripts = self.called.has_semaphores
        self.halt = record_launch(session, program, outcome, tensors, self._checked or started.is_python) or self.halt
        if op.faulty:
            session.explained += started.written

    def _before(self, allocation: Allocation) -> Snapshot:
        """An inner op may take padding for data. The script's own view of an input is the one that counts."""
        described = self.ledger.describe(allocation, self._told(allocation))
        given = (one for one in self.op.inputs if one.buffer is described.buffer and one.pages is described.pages)
        return next(given, described)

    def _is_older(self, allocation: Allocation) -> bool:
        return allocation.allocated.op < self.called.op

    def _written(self, allocation: Allocation, banks: Banks, sources: list[Snapshot] | None = None) -> Snapshot:
        described = self.ledger.describe(allocation, self._told(allocation))
        assert described.buffer is not None
        pages = self.ledger.pages_in(banks.raw, described.buffer)
        allocation.contents = written_snapshot(described, pages, self.op, [*(sources or ()), *self._last_written])
        self._last_written = [allocation.contents] if len(self.called.places) > 1 else []
        return allocation.contents

    def _as_buffer(self, scratchpad: Scratchpad) -> Buffer:
        name, address, size, cores = scratchpad
        pages = PageMap(False, size, tuple(self.session.chip.node_of[core] for core in cores), (1, 1))
        return Buffer(f"the scratchpad {name}", pages, len(cores), size, address, size, self.session.now())

    def _writable(self, started: Started) -> list[Buffer]:
        """An op's own temporaries are its own, and global semaphores and CBs are there to be written."""
        older = [one for one in started.written if self._is_older(one) and one not in started.overwritten]
        is_known = older and self.called.inputs and not started.earlier_op
        meant = self.called.may_change(set(self._inner.outputs)) if is_known else None
        kept = [one for one in older if meant is not None and one.is_tensor and one.place not in meant]
        kept += started.overrun
        return [one.contents.buffer for one in started.written if one not in kept]


def record_unnamed(session: Session, runner: Runner, ledger: Ledger) -> None:
    """Each launch or write of the host that belongs to no op that we know is an op of its own."""
    unrecorded, runner.unrecorded = runner.unrecorded, []
    for one in unrecorded:
        name = one.program.name if isinstance(one, Started) else "host write"
        earlier = one.earlier_op if isinstance(one, Started) else None
        with RunningOp(session, earlier.name if earlier else name, "", earlier.line if earlier else runner.line) as op:
            recorder = Recorder(session, ledger)
            recorder.record([one])
            for launch in op.launches:
                op.inputs = [tensor for tensor in launch.inputs if tensor.pages is not None]
                op.outputs = list(launch.outputs)
            divide(op, {chip: (0, n) for n, chip in enumerate(sorted(one.chips))} if isinstance(one, Started) else {})
            if isinstance(one, Started):
                op.verdict, op.reason = UNJUDGED, "the call that launched it is out of sight"
            recorder.raise_halt()
