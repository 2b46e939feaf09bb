"""From a comparison to a golden for the recording, and to a finding that names the cause."""

import numpy as np

from engine import limits
from engine.explain import causes
from engine.explain.hops import FAN_IN, MATH
from engine.explain.places import index_text, number_text
from engine.explain.why import why_output
from engine.hardware import codec
from engine.hardware.formats import FLOAT32
from engine.judge import block_floats
from engine.judge.assessment import Comparison
from engine.judge.cases import Case
from engine.judge.operands import values_of
from engine.judge.reference import OutOfRange
from engine.nesting import each
from engine.recording.findings import WARNING, Finding
from engine.recording.model import Golden, Op, Recording
from engine.recording.replay import Replay
from engine.torch_bridge import as_numpy


def golden_of(comparison: Comparison, source: str, keeps_values: bool = False) -> Golden:
    output, wanted = comparison.output, comparison.wanted
    if wanted is None or tuple(wanted.shape) != output.spec.shape:
        return Golden(comparison.is_equal, source=source)
    if comparison.wrong is not None:
        return Golden(False, _paged(comparison), output.spec.paged(as_numpy(comparison.wrong)), source)
    if comparison.is_equal or not output.spec.volume:
        return Golden(exact=True, source=source)
    keeps_values = keeps_values or output.spec.volume <= limits.GOLDEN_ELEMENTS
    return Golden(False, _paged(comparison) if keeps_values else None, source=source)


def _paged(comparison: Comparison) -> np.ndarray:
    spec = comparison.output.spec
    wanted = comparison.wanted.long() if spec.dtype.is_integer else comparison.wanted.float()
    if comparison.is_free is not None and comparison.is_free.any():
        # Any value is right where the op leaves its result undefined, so no reader should see an error there.
        wanted = values_of(comparison.output).to(wanted.dtype).where(comparison.is_free, wanted)
    return spec.paged(codec.host_values(as_numpy(wanted), spec.dtype if spec.dtype.is_integer else FLOAT32))


def _first_wrong(comparison: Comparison, source: str) -> tuple[np.ndarray, tuple[int, ...], str]:
    spec = comparison.output.spec
    flags = spec.paged(as_numpy(comparison.wrong))
    index = spec.first_index(flags)
    return flags, index, f", where {source} gives {number_text(comparison.wanted[index].item())}"


def mismatch(
    recording: Recording, op: Op, name: str, comparison: Comparison, source: str, cause: str = "", advice: str = ""
) -> Finding:
    output = comparison.output
    if comparison.complaint:
        wanted = output.spec.shape if comparison.wanted is None else tuple(comparison.wanted.shape)
        versus = f", where {source} gives {list(wanted)}" if wanted != output.spec.shape else ""
        what = f"The output of {name} {comparison.complaint}{versus}. {cause}".strip()
        return causes.at_op(op, "golden-mismatch", what, advice, index=_surplus(output.spec.shape, wanted))
    flags, index, versus = _first_wrong(comparison, source)
    finding = causes.of_wrong_elements(recording, op, output, flags, versus, source)
    finding.what = " ".join(filter(None, (finding.what, comparison.remark, cause)))
    finding.advice = advice or finding.advice
    return finding


def doubt_of_rank(op: Op, name: str, comparison: Comparison, source: str) -> Finding | None:
    if comparison.other_shape is None:
        return None
    what = (
        f"The output of {name} has the right values, and the shape {list(comparison.output.spec.shape)}, where "
        f"{source} gives {list(comparison.other_shape)}."
    )
    return causes.at_op(op, "golden-mismatch", what, "Check which rank the ops after it expect.", WARNING)


def _surplus(shape: tuple[int, ...], wanted: tuple[int, ...]) -> tuple[int, ...] | None:
    """An element that the reference does not have."""
    longer = [dim for dim, size in enumerate(shape) if len(shape) == len(wanted) and size > wanted[dim]]
    return tuple(wanted[dim] * (dim == longer[-1]) for dim in range(len(shape))) if longer and all(shape) else None


def imprecision(
    recording: Recording, op: Op, name: str, comparison: Comparison, source: str, cause: str, advice: str
) -> Finding:
    output = comparison.output
    flags, index, versus = _first_wrong(comparison, source)
    hops = why_output(Replay(recording), op, output, index, one_op=True)
    what = (
        f"{name}'s arithmetic loses far more than the rounding of {output.spec.dtype.label} in "
        f"{causes.extent_of(recording, op, output, flags)}: {index_text(index)} is {number_text(hops[0].value)}"
        f"{versus}."
    )
    finding = causes.at_op(
        op, "precision-loss", " ".join(filter(None, (what, comparison.remark, cause))), advice, WARNING, index
    )
    calls = [hop for kind in (FAN_IN, MATH) for hop in hops if hop.kind == kind and hop.core and hop.op == op.index]
    if calls and (launch := op.launch_at(calls[0].step)):
        hop = calls[0]
        finding.what += f" The digits go in {launch.events.site_of(launch.call_of(hop.step)).name} at {hop.line}."
        finding.step, finding.core = hop.step, hop.core
        finding.kernel_file, finding.kernel_line = hop.line
    return finding


def lost_digits(recording: Recording, op: Op, comparison: Comparison, are_given: bool) -> Finding | None:
    spec = comparison.output.spec
    if not spec.dtype.is_block or comparison.is_equal or not (spec.has_padding or are_given):
        return None
    return block_floats.lost_digits(recording, op, comparison.output, _paged(comparison), are_given)


def out_of_range(op: Op, case: Case, stray: OutOfRange) -> Finding | None:
    """None if the script did not give that index, so that it is the reference's own mistake."""
    call, place = case.call, ""
    for number, operand in enumerate(case.run.operands):
        if not place and operand.spec.dtype.is_integer and len(hits := (values_of(operand) == stray.index).nonzero()):
            place = f"element {index_text(tuple(hits[0].tolist()))} of {call.argument_with(number)}"
    if not place and stray.index in each((call.args, call.kwargs), int):
        place = "an argument"
    if not place:
        return None
    what = (
        f"{call.name} is given the index {stray.index:,}, as {place}, and there are only {stray.size:,} {stray.what}. "
        "Its kernels do not check, so they read or write whatever lies there."
    )
    return causes.at_op(op, "out-of-bounds", what, f"Keep the indices from 0 to {stray.size - 1:,}.")
