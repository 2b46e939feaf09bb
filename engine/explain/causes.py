"""From spoiled or wrong output elements to findings that name the cause and the step at which it got in."""

from dataclasses import replace
from itertools import takewhile

import numpy as np

from engine.effects import marks as marking
from engine.effects.marks import CRUSHED, LEAK, PAD, UNSET
from engine.explain.hops import FAN_IN, MATH, Hop
from engine.explain.inside import inner_text, look_inside
from engine.explain.moments import page_steps, writer_of
from engine.explain.patterns import describe_pattern
from engine.explain.places import index_text, number_text, op_text
from engine.explain.why import why_output
from engine.hardware.tiles import FACE
from engine.recording.findings import ERROR, WARNING, Finding
from engine.recording.launches import Launch
from engine.recording.model import Op, Recording
from engine.recording.replay import Replay
from engine.recording.snapshots import Snapshot

_PADDING_ADVICE = "Mask the padding, or first set it to a neutral value with ttnn.fill_implicit_tile_padding."


def at_op(
    op: Op, kind: str, what: str, advice: str, severity: str = ERROR, index: tuple[int, ...] | None = None
) -> Finding:
    return Finding(kind, severity, what, advice, op.index, op.last_step, *op.line, index=index, chip=op.chip)


def _at_hop(
    op: Op, hop: Hop, kind: str, what: str, advice: str, index: tuple[int, ...], cb: int | None = None
) -> Finding:
    finding = at_op(op, kind, what, advice, index=index)
    if hop.op != op.index:
        return finding
    launch = op.launch_at(hop.step)
    line = hop.line if launch and launch.by_user and hop.core else op.line
    if launch and hop.core and not launch.by_user:
        finding.kernel_file, finding.kernel_line = hop.line
        if len(launch.events.frames):
            thread = launch.events.thread_of(launch.call_of(hop.step))
            finding.what += f" (In {launch.name}'s {thread.noun}, {hop.line}.)"
    return replace(finding, step=hop.step, core=hop.core, file=line.file, line=line.number, cb=cb)


def extent_of(recording: Recording, op: Op, output: Snapshot, flags: np.ndarray) -> str:
    rounds = None
    if (launch := writer_of(op, output)) and launch.events.threads and output.spec.page_count < 1 << 20:
        rounds = _rounds(Replay(recording), launch, output)
    pattern = describe_pattern(output.spec, recording.chip, flags, rounds)
    return f"{int(flags.sum()):,} of {output.spec.volume:,} output elements ({pattern})"


def _rounds(replay: Replay, launch: Launch, output: Snapshot) -> np.ndarray | None:
    """For each page, 0 if it was finished by the first write barrier of its core, and 1 if later."""
    last = page_steps(replay, launch, output)[1]
    firsts: dict[object, int] = {}
    rounds = {}
    for step in np.unique(last[last > launch.first_step]).tolist():
        rounds[step] = int(firsts.setdefault(launch.events.thread_of(launch.call_of(step)).core, step) != step)
    return np.array([rounds.get(step, 1) for step in last.tolist()]) if any(rounds.values()) else None


def from_marks(recording: Recording, op: Op, output: Snapshot, marks: np.ndarray, report_unset: bool) -> Finding | None:
    """`marks` has one for each logical element that a launch wrote, and one row a page."""
    for bits in (UNSET if report_unset else 0, PAD | LEAK, CRUSHED):
        if (flags := marks & bits != 0).any():
            index = output.spec.first_index(flags)
            if bits == CRUSHED:
                return crushed(recording, op, output, flags, None)
            hops = why_output(Replay(recording), op, output, index, one_op=True)
            extent = extent_of(recording, op, output, flags)
            return _unset(op, hops, extent, index) if bits == UNSET else _leak(recording, op, hops, extent, index, "")
    return None


def _unset(op: Op, hops: list[Hop], extent: str, index: tuple[int, ...]) -> Finding:
    origin = hops[-1]
    what = f"{extent} come from bytes that were given no value. {index_text(index)} goes back to: {origin.text}."
    advice = "Check the address of each transfer before it, and that the sizes cover the whole page."
    return _at_hop(op, origin, "uninitialized-read", what, advice, index, origin.place.cb)


def _leak(recording: Recording, op: Op, hops: list[Hop], extent: str, index: tuple[int, ...], versus: str) -> Finding:
    paddings = [n for n, hop in enumerate(hops) if hop.padding_op is not None]
    position = next((n for n in paddings if hops[n].padding_op != op.index), next(iter(paddings), len(hops) - 1))
    padding = hops[position]
    writer = (
        f"written by {op_text(recording, padding.padding_op)}" if padding.padding_op is not None else "from an input"
    )
    meetings = [n for n, hop in enumerate(hops[:position]) if hop.kind == FAN_IN and hops[n + 1].mark & PAD]
    entry = meetings[-1] if meetings else next((n for n in range(position) if hops[n].kind == MATH), min(1, position))
    how = (
        f"It gets in at a {hops[entry].text.partition(', written by')[0]}"
        if meetings
        else "It is used as if it were data"
    )
    what = (
        f"{extent} {'are wrong, the first through' if versus else 'depend on'} padding: {index_text(index)} is "
        f"{number_text(hops[0].value)}{versus}. {how}. "
        f"The padding holds {number_text(padding.value)}, {writer}."
    )
    advice = _PADDING_ADVICE if meetings else "Work from the logical shape, not the padded one."
    cb = hops[entry + 1].place.cb if meetings else None
    return _at_hop(op, hops[entry], "padding-leak", what, advice, index, cb)


def crushed(
    recording: Recording,
    op: Op,
    output: Snapshot,
    flags: np.ndarray,
    wanted: np.ndarray | None,
    by_padding: bool = True,
) -> Finding:
    spec, index = output.spec, output.spec.first_index(flags)
    page, number = spec.page_of(*spec.cell_of(index))
    group = range(number // FACE * FACE, number // FACE * FACE + FACE)
    neighbour = max(
        group, key=lambda other: np.nan_to_num(abs(spec.element_value(output.raw[page], other)), nan=np.inf)
    )
    large, got = (spec.element_value(output.raw[page], at) for at in (neighbour, number))
    versus = "" if wanted is None else f" instead of {number_text(wanted[page, number].item())}"
    whose = f"padding, which {op.name} made {number_text(large)}" if by_padding else f"data of {number_text(large)}"
    what = (
        f"{extent_of(recording, op, output, flags)} lost their digits: {index_text(index)} is "
        f"{number_text(got)}{versus}. "
        f"In {spec.dtype.label} 16 values share one exponent, and the neighbour at "
        f"{index_text(spec.index_of(*spec.cell_at(page, neighbour)))} is {whose}."
    )
    advice = "Use bfloat16 for values of such different sizes."
    if by_padding:
        advice = "Give the input a harmless pad_value (such as 1) or fill its padding, or use bfloat16."
    hops = why_output(Replay(recording), op, output, index, one_op=True)
    pack = next((hop for hop in hops if hop.place.cb is not None and hop.packs), hops[0])
    finding = _at_hop(op, pack, "shared-exponent", what, advice, index, pack.place.cb)
    return finding if by_padding and pack is not hops[0] else replace(finding, severity=WARNING)


def of_wrong_elements(
    recording: Recording, op: Op, output: Snapshot, flags: np.ndarray, versus: str, source: str
) -> Finding:
    """`versus` says what the first of them should be, and `source` who says so."""
    index = output.spec.first_index(flags)
    hops = why_output(Replay(recording), op, output, index, one_op=True)
    extent = extent_of(recording, op, output, flags)
    if any(hop.padding_op not in (None, op.index) for hop in hops):
        return _leak(recording, op, hops, extent, index, versus)
    if hops[-1].mark & UNSET:
        return _unset(op, hops, extent, index)
    overflow = _first_not_finite(hops)
    hops = hops[: hops.index(overflow) + 1] if overflow else hops
    cause = overflow or _likeliest_cause(op, hops)
    via = f"through {cause.text} " if (cause.calculates or cause.operands) and cause is not hops[-1] else ""
    origin = (
        hops[-1].text
        if hops[-1].value == hops[0].value or overflow
        else f"{number_text(hops[-1].value)}, {hops[-1].text}"
    )
    what = (
        f"{extent} differ from {source} on the same inputs: {index_text(index)} is "
        f"{number_text(hops[0].value)}{versus}. It goes back {via}to {origin}."
    )
    if overflow and (first := next((one for one in look_inside(recording, overflow) or () if one.spoils), None)):
        what += f" Within it, the first {number_text(first.value)} is {inner_text(first)} at {first.line}."
    return _at_hop(op, cause, "golden-mismatch", what, "`tilescope why` shows the whole chain.", index, cause.place.cb)


def _likeliest_cause(op: Op, hops: list[Hop]) -> Hop:
    own, origin = [hop for hop in hops if hop.op == op.index and hop.core], hops[-1]
    forks = [hop for hop in own if hop.calculates and hop.operands]
    if steered := [hop for hop in own if any(one.chooses and one.followed for one in hop.operands)]:
        return steered[0]
    if origin.is_misplaced and own and (not forks or _is_partly_unread(op, own[-1], origin)):
        return own[-1]
    if (origin.is_misplaced or origin.is_blank) and forks:
        return forks[-1]
    roundings = [hop for hop in hops if hop.kind == MATH]
    last_resort = origin if origin.op == op.index else hops[min(1, len(hops) - 1)]
    return next((hop for hop in roundings if hop.calculates), next(iter(roundings), last_resort))


def _is_partly_unread(op: Op, read: Hop, origin: Hop) -> bool:
    """A reader that takes wrong pages leaves others out. If it took them all, their user mixed them up."""
    launch, tensor = op.launch_at(read.step), origin.place.tensor
    if launch is None or tensor is None or tensor.buffer is None:
        return False
    return not np.isin(tensor.buffer.page_addresses()[:, 0], launch.events.actions["source"]).all()


def naming_inner_op(op: Op, finding: Finding) -> Finding:
    launch = op.launch_at(finding.step)
    if launch is not None and finding.core is not None and len(op.launches) > 1 and len(launch.events.frames):
        ran = [one for one in op.launches if one.events.threads]
        if len(ran) > 1 and launch in ran:
            finding.what += f" It happens in the inner op {launch.name}, launch {ran.index(launch) + 1} of {len(ran)}."
    return finding


def _first_not_finite(hops: list[Hop]) -> Hop | None:
    """If the chain starts from inf or NaN, the call that made that out of something else."""
    # The packer turns NaN into inf, so a NaN further back is the cause of an inf.
    spoiled = list(takewhile(lambda hop: not np.isfinite(hop.value), hops))
    nans = [hop for hop in spoiled if np.isnan(hop.value)]
    return next((hop for hop in (nans or spoiled)[-1:] if hop.kind in (MATH, FAN_IN)), None)


def unset_elements(snapshot: Snapshot) -> np.ndarray:
    """Which logical elements hold no value, with one row a page."""
    pages = np.arange(snapshot.spec.page_count)
    marks = marking.of_elements(np.array(snapshot.marks(pages)), snapshot.spec.dtype)
    return (marks & UNSET != 0) & snapshot.spec.logical_elements(pages)


def read_unset(recording: Recording, op: Op, snapshot: Snapshot) -> Finding | None:
    """The host reads a tensor that is not wholly written. The op that should have written it is blamed."""
    flags = unset_elements(snapshot)
    if not flags.any():
        return None
    index = snapshot.spec.first_index(flags)
    hops = why_output(Replay(recording), op, snapshot, index)
    # The earliest program on the way either left the gap or read a tensor that nothing had written.
    maker = recording.ops[hops[-1].op if hops[-1].op != op.index or snapshot.data_op < 0 else snapshot.data_op]
    origin, first_op = hops[-1].text, snapshot.buffer.allocated.op if snapshot.buffer else -1
    if first_op >= 0 and not recording.ops[first_op].launches and all(hop.core is None for hop in hops):
        # The script asked for a tensor with no values. Whatever lay there before is no part of the story.
        maker = recording.ops[first_op]
        origin = f"a place that nothing has written since {maker.describe()}"
    what = (
        f"{op.describe()} reads {extent_of(recording, op, snapshot, flags)} that were never given a "
        f"value. {index_text(index)} goes back to: {origin}."
    )
    shown = index if maker.index == snapshot.data_op else None
    advice = "Write every page before it is read, or start from ttnn.zeros."
    return at_op(maker, "uninitialized-read", what, advice, ERROR if maker.launches else WARNING, shown)
