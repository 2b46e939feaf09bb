"""Why is this value what it is? Walks back from an element, through every move and operation, to where it began.

Where operands meet, the chain follows one of them, which `forks` chooses, and sums up the others.
"""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from engine.effects import marks as marking
from engine.effects.marks import DATA, PAD, STALE, UNSET
from engine.effects.moves import EXPIRE
from engine.explain.arguments import argument_with
from engine.explain.float_bits import with_float
from engine.explain.forks import Fork, origin_text
from engine.explain.history import author_of
from engine.explain.hops import MOVE, ORIGIN, TENSOR, Cursor, Hop, Operand
from engine.explain.moments import writer_of
from engine.explain.places import Element, Place, index_text, locate, op_text, tensor_element, value_of
from engine.explain.suspects import WrongElement, wrong_element
from engine.explain.terms import derivation_of
from engine.hardware.formats import DataType
from engine.recording.launches import Launch
from engine.recording.model import Op
from engine.recording.pieces import Page, Piece
from engine.recording.replay import Moment, Replay
from engine.recording.snapshots import Snapshot
from engine.recording.writes import Write

MOST_HOPS = 400


def why_output(replay: Replay, op: Op, snapshot: Snapshot, index: tuple[int, ...], one_op: bool = False) -> list[Hop]:
    """The chain behind an element of one of an op's tensors, as it was when the op ended."""
    walk = _Walk(replay, op.index if one_op else None)
    launch = writer_of(op, snapshot) if snapshot not in op.inputs else None
    cursor = walk.cross(snapshot, index, op, launch, op.last_step)
    return walk.follow(cursor)


def why(replay: Replay, launch: Launch, step: int, element: Element) -> list[Hop]:
    """The chain behind any element of a CB, of DST or of a tensor, just after a step."""
    return _Walk(replay, None).follow((Moment(launch, step=step), element))


def why_operand(replay: Replay, operand: Operand) -> list[Hop]:
    """The chain behind any of a hop's operands."""
    return _Walk(replay, None).follow(operand.cursor)


def take_operand(replay: Replay, hops: list[Hop], position: int, number: int) -> list[Hop]:
    """The chain as far as one of its hops, and from there on behind that hop's operand of this number."""
    hop = hops[position]
    operands = [
        replace(
            old, followed=n == number, origin=origin_text(branch(replay, old.cursor)) if old.followed else old.origin
        )
        for n, old in enumerate(hop.operands)
    ]
    return [*hops[:position], replace(hop, operands=operands), *why_operand(replay, operands[number])]


def branch(replay: Replay, cursor: Cursor) -> list[Hop]:
    """A bare chain that ends at the edge of its op: enough to say where an operand is from."""
    return _Walk(replay, cursor[0].launch.op, in_detail=False).follow(cursor)


class _Walk:
    def __init__(self, replay: Replay, only_op: int | None, in_detail: bool = True) -> None:
        self._replay, self._recording, self._only_op = replay, replay.recording, only_op
        self._branch = cache(partial(branch, replay)) if in_detail else None
        self._wrong: WrongElement | None = None
        self.hops: list[Hop] = []

    def follow(self, cursor: Cursor | None) -> list[Hop]:
        while cursor is not None and len(self.hops) < MOST_HOPS:
            if self.hops and self._only_op not in (None, cursor[0].launch.op):
                break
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
        from_host = snapshot.buffer is None or (launch is not None and not launch.events.threads)
        if is_padding:
            where = f"{index_text(index)} of a {list(written.spec.shape)} tensor"
            text = f"padding at {where}, written by {op_text(recording, maker)}"
        elif snapshot.unset is True:
            text = f"{index_text(index)} of a tensor that nothing has written since {op_text(recording, maker)}"
        else:
            text = f"{'host value ' if from_host else ''}{index_text(index)} of {op_text(recording, maker)}"
        if launch is None and not from_host and snapshot.unset is not True and maker >= 0:
            text += ", whose steps were dropped to save memory" if recording.ops[maker].dropped else ""
        if snapshot.chip is not None and (op.parts or snapshot.chip):
            text += f", on chip {snapshot.chip}"
        at = recording.ops[launch.op] if launch else op
        hop = Hop(
            ORIGIN if from_host or launch is None else TENSOR,
            text,
            at.index,
            launch.last_step if launch else step,
            recording.ops[maker].line if maker >= 0 else at.line,
            value,
            mark & ~DATA | PAD if is_padding else mark,
            Place(index_text(index), slot=page, byte=spec.dtype.byte_of(number), tensor=snapshot, number=number),
            tensor_element(snapshot, index) if snapshot.buffer else None,
            padding_op=maker if is_padding else None,
        )
        self.hops.append(hop)
        self._note_crossing(hop, snapshot, index, at)
        return (Moment(launch), hop.element) if launch and hop.element and not from_host else None

    def _note_crossing(self, hop: Hop, snapshot: Snapshot, index: tuple[int, ...], maker: Op) -> None:
        wrong = self._wrong
        if self._branch is None or (wrong is not None and wrong.op is maker):
            return
        if wrong is not None and wrong.is_users and wrong.is_out_of_line(hop, wrong.sums):
            hop.is_misplaced = True
            hop.text += f", which is not in line with the output's {index_text(wrong.index)}"
        self._wrong = wrong_element(maker, snapshot, index)

    def _producer(self, snapshot: Snapshot, op: Op) -> Launch | None:
        if snapshot.buffer is None or snapshot.pages is None or snapshot.unset is True:
            return None
        for number in range(op.index, max(snapshot.buffer.allocated.op, 0) - 1, -1):
            for launch in reversed(self._recording.ops[number].launches):
                if any(s.pages is snapshot.pages and s.buffer is snapshot.buffer for s in launch.outputs):
                    return launch
        # A host that cannot tell which launch wrote a tensor names only the op.
        launches = self._recording.ops[snapshot.data_op].launches if snapshot.data_op >= 0 else []
        return launches[-1] if launches and self._recording.has_unlisted_tensors else None

    def _back(self, moment: Moment, element: Element) -> Cursor | None:
        launch = moment.launch
        piece = next(iter(self._replay.pieces(moment, element.address, 1)), None)
        if piece is None or piece.stale:
            self._end_unset(moment, element, piece)
            return None
        if isinstance(piece.source, Page):
            snapshot, page = piece.source
            number = snapshot.spec.dtype.element_at(element.address - piece.origin)
            # Two elements of a 4-bit format share a byte.
            number += element.number % 2 if element.dtype.bits == snapshot.spec.dtype.bits == 4 else 0
            index = snapshot.spec.index_of(*snapshot.spec.cell_at(page, number))
            cursor = self.cross(snapshot, index, self._recording.ops[launch.op], None, launch.first_step)
            held, read_as = snapshot.spec.dtype, element.dtype
            if read_as.bits < held.bits and read_as.is_integer and held.is_integer:
                self.hops[-1].text += f", a {held.label} that is read as {read_as.label}"
            elif held is DataType.UINT8 and read_as.bits > held.bits and cursor is None:
                self._end_in_plain_bytes(moment, element, snapshot)
            return cursor
        return self._through(piece.source, element, *value_of(self._replay, moment, element))

    def _end_in_plain_bytes(self, moment: Moment, element: Element, snapshot: Snapshot) -> None:
        """Bytes whose tensor the host never showed are what the kernel takes them for."""
        hop, maker = self.hops[-1], op_text(self._recording, snapshot.data_op)
        hop.value = value_of(self._replay, moment, element)[0]
        if hop.text.startswith("host value"):
            hop.text = f"a {element.dtype.label} that the host wrote in {maker}"

    def _through(self, write: Write, element: Element, value: float, mark: int) -> Cursor | None:
        launch, chip = write.launch, self._recording.chip
        author = author_of(self._recording, write)
        place = locate(chip, launch, element.address, int(write.row["issued"]))
        hop = Hop(MOVE, "", launch.op, write.step, author.line, value, mark, place, element, author.core)
        before, derivation = Moment(launch, before=write.number), derivation_of(write, element.address)
        if write.rule == EXPIRE and mark & STALE and not value_of(self._replay, before, element)[1] & UNSET:
            hop.kind, hop.text = ORIGIN, f"stale bytes in {place.label}, left from an earlier lap"
            self._end_in_gap(hop, before)
            return None
        if write.rule == EXPIRE or (derivation is not None and derivation.untouched):
            return before, element
        self.hops.append(hop)
        if self._wrong:
            self._wrong.hops.append(hop)
        fork = Fork(self._replay, hop, write, author.call, self._branch, self._wrong)
        if derivation is not None:
            return fork.through_math(derivation, element)
        if write.is_copy:
            source = element._replace(address=write.copied_from(element.address))
            return fork.with_indices(element, fork.move_from((Moment(launch, before=write.sources[0].before), source)))
        if write.sources:
            return fork.with_indices(element, fork.through_loads(element))
        hop.kind = ORIGIN
        hop.text = f"{'a constant' if author.core else 'a host value'} that {author.call} put in {place.label}"
        if author.core and not element.dtype.is_block:
            hop.text += self._argument_text(write, element)
        return fork.with_indices(element, None)

    def _argument_text(self, write: Write, element: Element) -> str:
        size, thread = element.dtype.itemsize, write.launch.events.thread_of(int(write.row["issued"]))
        stored = self._replay.read(Moment(write.launch, before=write.number + 1), element.address, size).raw
        if (argument := argument_with(thread, int.from_bytes(stored.tobytes(), "little"), size)) is None:
            return ""
        return f", from the {thread.noun}'s {argument[0]}, {with_float(argument[1], hex(argument[1]))}"

    def _end_unset(self, moment: Moment, element: Element, piece: Piece | None) -> None:
        launch = moment.launch
        op, place = self._recording.ops[launch.op], locate(self._recording.chip, launch, element.address)
        text = f"never written: nothing put a value in {place.label}"
        if piece is not None:
            left_by = piece.source.launch.op if isinstance(piece.source, Write) else piece.source.snapshot.data_op
            text = f"stale bytes in {place.label}, left there by {op_text(self._recording, left_by)}"
        value, mark = value_of(self._replay, moment, element)
        hop = Hop(ORIGIN, text, op.index, launch.first_step, op.line, value, mark, place, element)
        if self.hops:
            hop.step, hop.line, hop.core = self.hops[-1].step, self.hops[-1].line, self.hops[-1].core
        self._end_in_gap(hop, moment)

    def _end_in_gap(self, hop: Hop, moment: Moment) -> None:
        """Bytes of a CB page that nothing filled: the cause is the last write that filled only part of that page."""
        self.hops.append(hop)
        launch, place = moment.launch, hop.place
        if place.cb is None or place.core is None or hop.element is None:
            return
        size, start = launch.cbs_on(place.core)[place.cb].page_size, hop.element.address - place.byte
        while True:
            pieces = self._replay.pieces(moment, start, size)
            written = [(p.source, p.end - p.start) for p in pieces if isinstance(p.source, Write) and not p.stale]
            if not written:
                return
            latest = written[0][0]
            if latest.rule != EXPIRE:
                break
            moment = Moment(launch, before=latest.number)
        covered = sum(length for write, length in written if write.row["issued"] == latest.row["issued"])
        author = author_of(self._recording, latest)
        hop.text += f": {author.call} at {author.line} wrote only {covered} B of its {size} B"
        hop.step, hop.line, hop.core = author.step, author.line, author.core
