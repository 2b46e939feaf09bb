"""A call of one of ttnn's ops, as the judge needs to know it. It holds none of the script's device tensors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from engine.hosts.installed.bench import Bench
from engine.hosts.installed.decode.inner_ops import Graph, Place
from engine.hosts.installed.tensors.objects import Seen
from engine.judge.arithmetic import Arithmetic
from engine.judge.cases import Case, OpCall, Operand, Run
from engine.judge.reference import OUTPUT_KEYWORD, Collective, Reference
from engine.nesting import each
from engine.placement.allocator import Line
from engine.recording.launches import Launch
from engine.recording.snapshots import Snapshot


@dataclass
class Called:
    call: OpCall  # With an Operand for each of the inputs.
    op: int
    line: Line
    inputs: list[Seen]
    reference: Reference | Collective | str = "it has no reference"
    bench: Bench | None = None
    places: dict[int, tuple[int, int]] = field(default_factory=dict)  # The row and column of each chip of its device.
    scratch: list[int] = field(default_factory=list)  # The operands that a collective may use as it likes.
    # These are known once it has returned.
    outputs: list[Seen] = field(default_factory=list)
    graph: Graph = field(default_factory=Graph)
    cache_hit: Callable[[], str] | None = None

    @property
    def chips(self) -> list[int]:
        """Those of its device that hold any of its tensors."""
        held = {chip for seen in (*self.inputs, *self.outputs) if seen.place for chip in seen.chips}
        return [chip for chip in self.places if chip in held or not held] or [0]

    @property
    def has_semaphores(self) -> bool:
        given = (*self.call.args, *self.call.kwargs.values())
        items = (one for value in given for one in (value if isinstance(value, list | tuple) else [value]))
        return any("semaphore" in type(one).__name__.lower() for one in items)

    def on(self, chip: int) -> "Called":
        """As if that chip were the only one."""
        if len(self.places) < 2:
            return self
        inputs, outputs = ([seen.on(chip) for seen in side] for side in (self.inputs, self.outputs))
        bench = self.bench and replace(self.bench, operands=[seen.on(chip) for seen in self.bench.operands])
        return replace(self, inputs=inputs, outputs=outputs, bench=bench)

    @property
    def given_outputs(self) -> list[int]:
        """The operands that the op is to put its results in, as far as their keywords tell."""
        given = [value for keyword, value in self.call.kwargs.items() if OUTPUT_KEYWORD.fullmatch(keyword)]
        return [one.number for one in each(given, Operand)]

    def may_change(self, returned_within: set[Place]) -> set[Place | None]:
        """The places of the script's tensors whose data the op is meant to change."""
        from engine.judge.references.table import updates_in_place

        reference, places = self.reference, [seen.place for seen in self.inputs]
        meant = {places[number] for number in self.given_outputs}
        if isinstance(reference, Reference) and reference.keeps_values:
            return meant
        if isinstance(reference, Reference) and reference.updates:
            meant |= {places[number] for number in reference.updates}
        elif not self.outputs or updates_in_place(self.call.name):
            meant |= set(places)
        elif not isinstance(reference, Reference):
            meant |= returned_within | {places[number] for number in self.scratch}
        return meant | {seen.place for seen in self.outputs}

    def case(
        self,
        chip: int,
        arithmetic: Arithmetic,
        operands: Sequence[Snapshot],
        returned: Sequence[Snapshot],
        launches: Sequence[Launch],
        readable: Callable[[Seen, Snapshot], Snapshot],
    ) -> Case:
        """`launches` are all of this call's, with the host's writes. `readable` gives a written tensor's elements."""
        assert self.bench is not None
        last = {_place_of(one): one for launch in launches for one in launch.outputs if one.chip == chip}
        read = {_place_of(one) for launch in launches for one in launch.inputs if one.chip == chip}
        places = [seen.place for seen in self.inputs]
        written = {
            number: next(
                (one for one, out in zip(returned, self.outputs, strict=True) if out.place == seen.place), None
            )
            or readable(seen, last[seen.place])
            for number, seen in enumerate(self.inputs)
            if seen.place in last
        }
        unused = [
            number
            for number in self.given_outputs
            if places[number] and places[number] not in read | last.keys() and places.count(places[number]) == 1
            if all(self.inputs[number].told.shape)
        ]
        run = Run(operands, returned, arithmetic, written)
        with_kernels = [launch for launch in launches if launch.deferred or not launch.make_events]
        reference = "" if isinstance(self.reference, Collective) else self.reference
        return Case(self.call, self.line, reference, run, with_kernels, self.bench, unused, self.cache_hit)


def _place_of(snapshot: Snapshot) -> Any:
    return snapshot.buffer and (snapshot.buffer.pages.in_dram, snapshot.buffer.address)
