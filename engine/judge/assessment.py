"""Holds one run of an op against its reference. Importing this imports torch."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from engine import limits
from engine.hardware import codec
from engine.hardware.tiles import TILE
from engine.judge import indices
from engine.judge.allowance import bits_for, budget_for, plain_share
from engine.judge.budget import excess, is_within
from engine.judge.cases import Run
from engine.judge.operands import Operands, doubt_in, values_of, widened
from engine.judge.propagation import Propagation, Rounding
from engine.judge.reference import NoAnswer, Partly, Reference
from engine.judge.survey import HasSums, Survey
from engine.placement.spec import TensorSpec
from engine.recording.snapshots import Snapshot
from engine.torch_bridge import as_numpy, as_torch

_CHUNK_ELEMENTS = 1 << 17


@dataclass
class Comparison:
    """One result beside its reference. The tensors are torch's, in the result's shape."""

    output: Snapshot
    wanted: Any = None  # None if the result agrees, and is too large to be worth it.
    wrong: Any = None  # None if every element is within its budget.
    remark: str = ""  # What else is known of the wrong elements.
    complaint: str = ""  # About the shape or the dtype.
    other_shape: tuple[int, ...] | None = None  # The reference's, if it has another rank and may be mistaken.
    is_equal: bool = False
    is_free: Any = None  # The elements of which the reference says nothing, if it knows of any.

    @property
    def agrees(self) -> bool:
        return self.wrong is None and not self.complaint


class Assessment(NamedTuple):
    comparisons: list[Comparison]
    survey: Survey

    @property
    def failures(self) -> list[Comparison]:
        return [one for one in self.comparisons if not one.agrees]


def assess(reference: Reference, run: Run, keeps_wanted: bool = False) -> Assessment:
    """A run agrees if it does so under any reading of the reference. The quickest come first.

    Raises NoAnswer or OutOfRange, as the reference does.
    """
    if not keeps_wanted and (assessment := _by_pages(reference, run)):
        return assessment
    operands, has_sums = Operands(reference, run, torch.float32), False
    try:
        assessment = _read(reference, run, operands.take(), Survey(stops_at_sums=True), _plain_rounding(run))
    except HasSums:
        assessment, has_sums = _propagated(reference, run, operands.take(), torch.float32, True, False), True
    except NoAnswer:
        if reference.is_ours:
            raise
        return _as_stored(reference, run)
    del operands
    for dtype in (torch.float64,) if has_sums else (torch.float32, torch.float64):
        if assessment.failures and not assessment.failures[0].complaint:
            assessment = _or_else(partial(propagated, reference, run, dtype, has_sums), assessment)
    if assessment.failures and not reference.is_ours:
        as_stored = _or_else(lambda: _as_stored(reference, run), assessment)
        return assessment if as_stored.failures else as_stored
    return assessment


def propagated(
    reference: Reference,
    run: Run,
    dtype: Any,
    has_sums: bool,
    at_worst: bool = False,
    change: Callable[[Any], Any] = lambda operand: operand,
) -> Assessment:
    with torch.inference_mode(False):
        operands = {number: change(one) for number, one in Operands(reference, run, dtype).take().items()}
    return _propagated(reference, run, operands, dtype, has_sums, at_worst)


def _propagated(
    reference: Reference, run: Run, operands: dict[int, Any], dtype: Any, has_sums: bool, at_worst: bool
) -> Assessment:
    rounding = Rounding(run.arithmetic, bits_for(run, has_sums, at_worst), at_worst)
    return _read(reference, run, operands, Propagation(rounding, dtype), rounding)


def _plain_rounding(run: Run) -> Rounding:
    return Rounding(run.arithmetic, bits_for(run, has_sums=False, at_worst=False))


def _as_stored(reference: Reference, run: Run) -> Assessment:
    """Some golden functions follow the chip only when they are given its own formats."""
    return _read(reference, run, Operands(reference, run, None).take(), Survey(), _plain_rounding(run))


def _or_else(reading: Callable[[], Assessment], otherwise: Assessment) -> Assessment:
    try:
        return reading()
    except NoAnswer:
        return otherwise


def _share_for(spec: TensorSpec, survey: Survey, rounding: Rounding) -> float:
    return 0 if spec.dtype.is_integer else plain_share(survey, rounding)


def _by_pages(reference: Reference, run: Run) -> Assessment | None:
    """An elementwise op gives the same on pages as on matrices, so a large one need not be untilized."""
    if len(run.returned) != 1 or reference.updates or reference.needs_gradients:
        return None
    numbers = reference.operand_numbers
    spec, snapshots = run.returned[0].spec, [*(run.operands[number] for number in numbers), *run.returned]
    cuts = {(one.spec.shape, one.spec.padded_shape, one.spec.page_shape) for one in snapshots}
    if spec.volume <= limits.GOLDEN_ELEMENTS or len(cuts) > 1 or spec.has_padding or spec.dtype.is_block:
        return None
    rounding, step = _plain_rounding(run), max(_CHUNK_ELEMENTS // spec.page_elements, 1)
    raws, survey = [one.raw for one in snapshots], Survey(stops_at_sums=True)
    for start in range(0, spec.page_count, step):
        *operands, got = (
            codec.decode(raw[start : start + step], one.spec.dtype) for raw, one in zip(raws, snapshots, strict=True)
        )
        try:
            with torch.inference_mode(False):
                answer = reference.evaluate(
                    {n: widened(one, torch.float32) for n, one in zip(numbers, operands, strict=True)}, survey
                )
        except (Exception, HasSums):
            return None
        wanted = answer.returned[0].values if len(answer.returned) == 1 and answer.returned[0] else None
        if wanted is None or wanted.shape != got.shape or not survey.is_elementwise:
            return None
        if not is_within(
            widened(got, torch.int64 if spec.dtype.is_integer else None), wanted, _share_for(spec, survey, rounding)
        ):
            return None
    return Assessment(
        [Comparison(run.returned[0], complaint=_dtype_complaint(reference, run.returned[0]), is_equal=survey.is_exact)],
        survey,
    )


@torch.inference_mode(False)
def _read(reference: Reference, run: Run, operands: dict[int, Any], survey: Survey, rounding: Rounding) -> Assessment:
    for number, operand in operands.items():
        operand.stored_as = run.operands[number].spec
        if isinstance(survey, Propagation):
            survey.set_bound(operand, doubt_in(operand, run.operands[number], rounding))
        operand.requires_grad_(reference.needs_gradients and operand.is_floating_point())
    answer = reference.evaluate(operands, survey)
    pairs = list(_paired(answer.returned, run))
    pairs += [(run.written.get(number, run.operands[number]), one) for number, one in answer.updated.items()]
    if not pairs:
        raise NoAnswer(f"{'the reference' if reference.is_ours else reference.source} gives other results than the op")
    with torch.no_grad():
        comparisons = [
            _compare(output, _in_rank_of(output, one, reference, run), survey, rounding) for output, one in pairs
        ]
    for comparison, (output, expected) in zip(comparisons, pairs, strict=True):
        if comparison.agrees and tuple(expected.values.shape) != output.spec.shape:
            comparison.other_shape = tuple(expected.values.shape)
    if run.returned and comparisons[0].output is run.returned[0]:
        comparisons[0].complaint = comparisons[0].complaint or _dtype_complaint(reference, run.returned[0])
    return Assessment(comparisons, survey)


def _paired(expected: list[Partly | None], run: Run) -> Iterator[tuple[Snapshot, Partly]]:
    """An op that returns no tensor has its results in those that it wrote."""
    outputs = run.returned or list(run.written.values())
    if len(expected) > len(outputs):
        expected = [one for one in expected if one is not None]
    if len(expected) <= len(outputs) or len(outputs) == 1:
        yield from ((output, one) for output, one in zip(outputs, expected, strict=False) if one is not None)


def _in_rank_of(output: Snapshot, expected: Partly, reference: Reference, run: Run) -> Partly:
    """Golden functions are careless of dimensions of size one. An op that keeps its input's rank may well be right."""
    shape, wanted = output.spec.shape, expected.values
    if reference.is_ours or (run.operands and len(run.operands[0].spec.shape) != len(shape) and wanted.dim()):
        return expected
    if [size for size in wanted.shape if size != 1] != [size for size in shape if size != 1]:
        return expected
    defined = expected.defined if expected.defined is None else expected.defined.expand(wanted.shape).reshape(shape)
    return Partly(wanted.reshape(shape), defined)


def _dtype_complaint(reference: Reference, output: Snapshot) -> str:
    if not reference.dtypes or output.spec.dtype in reference.dtypes:
        return ""
    return f"has dtype {output.spec.dtype.label}, where {reference.dtypes[0].label} is expected"


def _compare(output: Snapshot, expected: Partly, survey: Survey, rounding: Rounding) -> Comparison:
    spec, wanted = output.spec, expected.values.detach()
    carried = survey.bound_of(wanted) if isinstance(survey, Propagation) else None
    if tuple(wanted.shape) != spec.shape:
        return Comparison(output, wanted, complaint=f"has shape {list(spec.shape)}")
    is_free = None if expected.defined is None else ~expected.defined.expand(wanted.shape)
    if not spec.volume:
        return Comparison(output, wanted)
    if spec.dtype.is_integer:
        got = values_of(output)
        if comparison := _compare_indices(output, got, wanted, survey, rounding):
            return comparison
        wanted = _wrapped(wanted, spec.dtype.bits, spec.dtype.native.kind == "i")
    else:
        wanted = wanted if wanted.dtype is torch.float64 else wanted.float()
        got = as_torch(output.values())
    share = _share_for(spec, survey, rounding)
    if is_within(got, wanted, share):
        return Comparison(output, wanted, is_equal=not share, is_free=is_free)
    is_only_moved = survey.is_exact and carried is None and is_free is None
    if is_only_moved and _unequal_part_agrees(output, got, wanted, survey, rounding):
        return Comparison(output, wanted)
    budget = budget_for(output, wanted, survey, rounding, carried)
    if is_free is not None:
        budget.bound = budget.bound.expand(spec.shape).masked_fill(is_free, math.inf)
    common = torch.float64 if spec.dtype.is_integer else wanted.dtype
    wrong, trend = excess(got.to(common), wanted.to(common), budget) or (None, "")
    return Comparison(output, wanted, wrong, trend, is_free=budget.bound.isinf().expand(spec.shape))


def _unequal_part_agrees(output: Snapshot, got: Any, wanted: Any, survey: Survey, rounding: Rounding) -> bool:
    """An update leaves most rows of a cache's tiles as they were. Without those, the rest is held to no less."""
    spec = output.spec
    if not spec.dtype.is_block or spec.has_padding:
        return False
    got, wanted = (side.reshape(spec.page_grid[0], -1) for side in (got, wanted))
    rows = np.flatnonzero((as_numpy(got) != as_numpy(wanted)).any(axis=1))
    if not 0 < len(rows) <= len(got) // 2:
        return False
    part = TensorSpec((len(rows) * TILE, spec.shape[-1]), spec.dtype, spec.layout)
    pages = output.raw.reshape(len(got), -1)[rows].reshape(part.page_count, part.page_bytes)
    got, wanted = (side[rows].view(part.shape) for side in (got.to(wanted.dtype), wanted))
    budget = budget_for(replace(output, spec=part, pages=pages), wanted, survey, rounding, None)
    return excess(got, wanted, budget) is None


def _compare_indices(output: Snapshot, got: Any, wanted: Any, survey: Survey, rounding: Rounding) -> Comparison | None:
    for selection in () if wanted.is_floating_point() else survey.selections:
        if torch.equal(selection.indices.reshape(-1), wanted.reshape(-1).long()):
            # The chip may compare with fewer bits than the values have.
            is_cut = (
                selection.source.is_floating_point() and not (selection.source.bfloat16() == selection.source).all()
            )
            wrong, remark = indices.against_selection(got, selection, rounding.step * is_cut) or (None, "")
            return Comparison(output, wanted, wrong, remark)
    return None


def _wrapped(values: Any, bits: int, is_signed: bool) -> Any:
    """Integers wrap at their width. A float that is out of range stays so, and matches nothing."""
    if values.is_floating_point():
        return values.double().trunc()
    lowest = -(1 << bits - 1) * is_signed
    return (values.long() - lowest & (1 << bits) - 1) + lowest
