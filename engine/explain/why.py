"""Why is this value what it is? Walks back from an element, through every move and operation, to where it began.

Where operands meet, the chain follows the one that spoiled the result, or else the largest, and sums up the others.
"""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from engine.effects import marks as marking
from engine.effects.contractions import Contraction, Matmul
from engine.effects.marks import CRUSHED, DATA, LEAK, PAD, STALE, UNWRITTEN
from engine.effects.moves import Copy, Expire
from engine.effects.packing import Pack
from engine.explain.history import author_of
from engine.explain.moments import writer_of
from engine.explain.places import Element, Place, index_text, locate, number_text, tensor_element, value_of
from engine.explain.terms import Terms, fan_in, result_number, terms_of
from engine.hardware.cores import CoreCoord
from engine.placement.allocator import Line
from engine.recording.launches import Launch
from engine.recording.model import Op, Recording
from engine.recording.replay import Moment, Replay
from engine.recording.snapshots import Snapshot
from engine.recording.writes import Write

TENSOR, MOVE, MATH, FAN_IN, ORIGIN = "tensor", "move", "math", "fan-in", "origin"
MOST_HOPS = 400
Cursor = tuple[Moment, Element]


@dataclass
class Hop:
    kind: str
    text: str
    op: int
    step: int
    line: Line
    value: float
    mark: int
    place: Place  # where the value is, after that step
    element: Element | None = None
    core: CoreCoord | None = None
    asides: list[str] = field(default_factory=list)  # where the operands that are not followed came from
    padding_op: int | None = None  # set when this is a tensor's padding


def why_output(replay: Replay, op: Op, snapshot: Snapshot, index: tuple[int, ...], one_op: bool = False) -> list[Hop]:
    """The chain behind an element of one of an op's tensors, as it was when the op ended."""
    walk = _Walk(replay, op.index if one_op else None)
    launch = writer_of(op, snapshot) if snapshot not in op.inputs else None
    cursor = walk.cross(snapshot, index, op, launch, op.last_step)
    return walk.follow(cursor)


def why(replay: Replay, launch: Launch, step: int, element: Element) -> list[Hop]:
    """The chain behind any element of a CB, of DST or of a tensor, just after a step."""
    return _Walk(replay, None).follow((Moment(launch, step=step), element))


def op_text(recording: Recording, op: int) -> str:
    return recording.ops[op].describe() if op >= 0 else "an op before this recording"


class _Walk:
    def __init__(self, replay: Replay, only_op: int | None, with_asides: bool = True) -> None:
        self._replay, self._recording = replay, replay.recording
        self._only_op, self._with_asides = only_op, with_asides
        self.hops: list[Hop] = []

    def follow(self, cursor: Cursor | None) -> list[Hop]:
        while cursor is not None and len(self.hops) < MOST_HOPS and self._only_op in (None, cursor[0].launch.op):
            cursor = self._back(*cursor)
        return self.hops

    def cross(
        self, snapshot: Snapshot, index: tuple[int, ...], op: Op, launch: Launch | None, step: int
    ) -> Cursor | None:
        """An element of a tensor between launches; go on in the launch that wrote it."""
        spec, recording = snapshot.spec, self._recording
        cell = spec.cell_of(index)
        page, number = spec.page_of(*cell)
        launch = launch or self._producer(snapshot, op)
        written = next((s for s in launch.outputs if s.buffer is snapshot.buffer), snapshot) if launch else snapshot
        # A view may call data what its writer called padding.
        is_padding = not spec.is_logical(*cell) or not written.spec.is_logical(*written.spec.cell_at(page, number))
        maker = written.padding_op if is_padding else written.data_op
        value = spec.element_value(snapshot.pages[page], number) if snapshot.pages is not None else 0.0
        mark = int(marking.of_elements(snapshot.marks(np.array([page])), spec.dtype)[0, number])
        from_host = snapshot.buffer is None or (launch is not None and not launch.ticks)
        if is_padding:
            where = f"{index_text(index)} of a {list(written.spec.shape)} tensor"
            text = f"padding at {where}, written by {op_text(recording, maker)}"
        elif snapshot.unset is True:
            text = f"{index_text(index)} of a tensor that nothing has written since {op_text(recording, maker)}"
        else:
            text = f"{'host value ' * from_host}{index_text(index)} of {op_text(recording, maker)}"
        if launch is None and not from_host and snapshot.unset is not True and maker >= 0:
            text += ", whose steps were dropped to save memory"
        at = recording.ops[launch.op] if launch else op
        hop = Hop(
            ORIGIN if from_host or launch is None else TENSOR,
            text,
            at.index,
            launch.last_step if launch else step,
            recording.ops[maker].line if maker >= 0 else at.line,
            value,
            mark & ~DATA | PAD if is_padding else mark,
            Place(index_text(index), slot=page, byte=spec.dtype.byte_of(number), tensor=snapshot),
            tensor_element(snapshot, index) if snapshot.buffer else None,
            padding_op=maker if is_padding else None,
        )
        self.hops.append(hop)
        return (Moment(launch), hop.element) if launch and hop.element and not from_host else None

    def _producer(self, snapshot: Snapshot, op: Op) -> Launch | None:
        if snapshot.buffer is None or snapshot.pages is None or snapshot.unset is True:
            return None
        for number in range(op.index, max(snapshot.buffer.allocated.op, 0) - 1, -1):
            for launch in reversed(self._recording.ops[number].launches):
                if any(s.pages is snapshot.pages and s.buffer is snapshot.buffer for s in launch.outputs):
                    return launch
        return None

    def _back(self, moment: Moment, element: Element) -> Cursor | None:
        launch = moment.launch
        op = self._recording.ops[launch.op]
        piece = next(iter(self._replay.pieces(moment, element.address, 1)), None)
        if piece is not None and not piece.stale and not isinstance(piece.source, Write):
            snapshot, page = piece.source
            cell = snapshot.spec.cell_at(page, snapshot.spec.dtype.element_at(element.address - piece.origin))
            return self.cross(snapshot, snapshot.spec.index_of(*cell), op, None, launch.first_step)
        value, mark = value_of(self._replay, moment, element)
        place = locate(self._recording.chip, launch, element.address)
        if piece is None or piece.stale:
            text = f"never written: nothing put a value in {place.label}"
            if piece is not None:
                left_by = piece.source.launch.op if isinstance(piece.source, Write) else piece.source[0].data_op
                text = f"stale bytes in {place.label}, left there by {op_text(self._recording, left_by)}"
            hop = Hop(ORIGIN, text, op.index, launch.first_step, op.line, value, mark, place, element)
            if self.hops:
                hop.step, hop.line, hop.core = self.hops[-1].step, self.hops[-1].line, self.hops[-1].core
            self._end_in_gap(hop, moment)
            return None
        write = piece.source
        assert isinstance(write, Write)
        author = author_of(self._recording, write)
        hop = Hop(MOVE, "", op.index, write.step, author.line, value, mark, place, element, author.core)
        rule, before = write.effect.rule, Moment(launch, before=write.number)
        if isinstance(rule, Expire):
            if mark & STALE and not value_of(self._replay, before, element)[1] & (STALE | UNWRITTEN):
                hop.kind, hop.text = ORIGIN, f"stale bytes in {place.label}, left from an earlier lap"
                self._end_in_gap(hop, before)
                return None
            return before, element
        self.hops.append(hop)
        if isinstance(rule, Copy):
            sources = write.effect.sources[0].addresses[write.row]
            source = int(sources[write.item % len(sources)]) + element.address - write.address
            hop.text = f"{author.call}: {locate(self._recording.chip, launch, source).label} → {place.label}"
            return before, element._replace(address=source)
        if rule.output is None:
            hop.kind, hop.text = (
                ORIGIN,
                f"{'a constant' if author.core else 'a host value'} that {author.call} put in {place.label}",
            )
            return None
        return self._through_math(hop, write, author.call, element)

    def _end_in_gap(self, hop: Hop, moment: Moment) -> None:
        """Bytes of a CB page that nothing filled: the cause is the last write that filled only part of that page."""
        self.hops.append(hop)
        launch, place = moment.launch, hop.place
        if place.cb is None or place.core is None or hop.element is None:
            return
        size, start = launch.cbs_on(place.core)[place.cb].page_size, hop.element.address - place.byte
        pieces = [p for p in self._replay.pieces(moment, start, size) if isinstance(p.source, Write) and not p.stale]
        latest = next((p.source for p in pieces if isinstance(p.source, Write)), None)
        if latest is None:
            return
        if isinstance(latest.effect.rule, Expire):
            self.hops.pop()
            self._end_in_gap(hop, Moment(launch, before=latest.number))
            return
        covered = sum(p.end - p.start for p in pieces if p.source[:2] == latest[:2])
        author = author_of(self._recording, latest)
        hop.text += f": {author.call} at {author.line} wrote only {covered} B of its {size} B"
        hop.step, hop.line, hop.core = author.step, author.line, author.core

    def _through_math(self, hop: Hop, write: Write, call: str, element: Element) -> Cursor | None:
        rule, number = write.effect.rule, result_number(write, element.address)
        counted: list[Terms] = []
        if isinstance(rule, Contraction):
            counted, others = fan_in(self._replay, write, number)
        else:
            others = terms_of(self._replay, write, number)
        if not counted + others:
            hop.kind, hop.text = ORIGIN, f"a zero that {call} leaves outside a reduction's results"
            return None
        scores = [terms.suspicion(hop.mark) for terms in counted + others]
        # Among plain operands, the first is the one that people expect.
        # But if several are spoiled, the last is the reduction that did the harm.
        order = range(len(scores))[:: -1 if hop.mark & LEAK and not counted else 1]
        best = max(order, key=lambda n: scores[n].max() if counted else scores[n].max() // 2)
        followed = (counted + others)[best]
        cursor = followed.element(int(scores[best].argmax()))
        source = locate(self._recording.chip, write.launch, cursor[1].address).label
        if counted:
            hop.kind, hop.text = FAN_IN, self._fan_in_text(rule.verb, counted, isinstance(rule, Matmul))
            if isinstance(rule, Matmul) and followed in counted and self._with_asides:
                partner = counted[best ^ 1]
                hop.asides.append(self._aside(partner, int(scores[best].argmax())))
        elif isinstance(rule, Pack) or rule.verb == "copy":
            hop.text = f"{call}: {source} → {hop.place.label}"
            if rule.formats[0] is not rule.output and number_text(followed.values.item()) != number_text(hop.value):
                hop.kind, hop.text = MATH, f"{hop.text}, {number_text(followed.values.item())} rounded"
                hop.text += " to zero by the exponent that it shares with padding" if hop.mark & CRUSHED else ""
        else:
            operands = ", ".join(number_text(terms.values.item()) for terms in others)
            hop.kind, hop.text = MATH, f"{rule.verb}({operands}) by {call}"
            if self._with_asides:
                hop.asides = [self._aside(terms, 0) for terms in others if terms is not followed]
        if rule.output is not element.dtype and rule.output is not None:
            hop.kind, hop.text = MATH, f"{hop.text}; written as {rule.output.label} but read as {element.dtype.label}"
        return cursor

    def _fan_in_text(self, verb: str, counted: list[Terms], paired: bool) -> str:
        marks = np.concatenate([terms.marks for terms in (counted[::2] if paired else counted)])
        if paired:
            marks = marks | np.concatenate([terms.marks for terms in counted[1::2]])
        kinds = Counter(marking.describe(mark) for mark in marks.tolist())
        parts = [f"{count} {name}" for name, count in sorted(kinds.items(), key=lambda kind: kind[0] != "data")]
        text = f"{verb} of {len(marks)} {'pairs' if paired else 'values'}: {', '.join(parts)}"
        padded = next((terms for terms in counted if (terms.marks & PAD).any()), None)
        if padded and self._with_asides:
            hops = self._branch(padded, int(np.argmax(padded.marks & PAD)))
            if (writer := next((hop.padding_op for hop in hops if hop.padding_op is not None), None)) is not None:
                text += f", written by {op_text(self._recording, writer)}"
        return text

    def _branch(self, terms: Terms, position: int) -> list[Hop]:
        return _Walk(self._replay, terms.write.launch.op, with_asides=False).follow(terms.element(position))

    def _aside(self, terms: Terms, position: int) -> str:
        hops = self._branch(terms, position)
        landmark = next((hop for hop in hops if hop.kind == FAN_IN), hops[-1])
        return f"{number_text(terms.values[position].item())} is from {landmark.text}"
