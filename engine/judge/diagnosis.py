"""A result is outside its budget. Is the op at fault, or only its arithmetic?"""

import math
import re
from dataclasses import replace
from enum import Enum
from typing import Any, NamedTuple

import torch

from engine.hardware.fpu import MathFidelity
from engine.judge.allowance import bits_for
from engine.judge.arithmetic import MATRIX_UNIT_BITS
from engine.judge.assessment import Assessment, Comparison, propagated
from engine.judge.budget import Budget, excess, usual_size
from engine.judge.cases import Case, OpCall, Run
from engine.judge.experiments import finer_settings, trial, with_ordinary_values
from engine.judge.operands import values_of
from engine.judge.propagation import sizes
from engine.judge.reference import NoAnswer, OutOfRange, Reference
from engine.nesting import each
from engine.recording.model import AGREES, DIFFERS, INEXACT, UNJUDGED

# An approximation may be off by this share of a value and of its function's usual size, or more if asked for.
_APPROXIMATION, _ASKED_APPROXIMATION = 1 / 16, 1 / 4
_LARGEST = torch.finfo(torch.float32).max
_ASKS_FOR_SPEED = re.compile("approx|fast", re.IGNORECASE)


class Diagnosis(NamedTuple):
    verdict: str
    cause: str = ""
    advice: str = ""


def diagnose(case: Case, reference: Reference, assessment: Assessment) -> Diagnosis:
    call, run, bench = case.call, case.run, case.bench
    if (
        case.cache_hit
        and (again := trial(bench, call, list(run.operands), reference))
        and not again.assessment.failures
    ):
        cause = f"The program came from the program cache, and without the cache the op is right. {case.cache_hit()}"
        advice = "ttnn's key for this program leaves something out. Call device.clear_program_cache() between the two."
        return Diagnosis(DIFFERS, cause, advice)
    has_complaint = any(one.complaint for one in assessment.failures)
    if not has_complaint and (found := _imprecision(case, reference, assessment)):
        return found
    if reference.unnamed:
        bare = replace(call, kwargs={key: one for key, one in call.kwargs.items() if key not in reference.unnamed})
        if (again := trial(bench, bare, list(run.operands), reference)) is None or not again.assessment.failures:
            return Diagnosis(UNJUDGED, f"{reference.source} ignores `{'`, `'.join(reference.unnamed)}`")
    return Diagnosis(DIFFERS)


def _imprecision(case: Case, reference: Reference, assessment: Assessment) -> Diagnosis | None:
    call, run, bench, survey = case.call, case.run, case.bench, assessment.survey
    if survey.has_functions and _asks_for_speed(call):
        ordinary = _on_ordinary_values(reference, run, assessment)
        if _is_approximation(assessment, _ASKED_APPROXIMATION, ordinary):
            return Diagnosis(AGREES)
    if _loses_only_specials(reference, run, assessment):
        cause = "The chip takes inf and NaN for very large numbers, and zero times anything for zero."
        return Diagnosis(INEXACT, cause, "Keep them out of this op, or use a large finite value.")
    finest = run
    for setting in finer_settings(bench, call, run):
        if again := trial(bench, setting.call, list(run.operands), reference):
            if not again.assessment.failures:
                return Diagnosis(INEXACT, "", f"Set {setting.text}: with that, the op agrees with its reference.")
            finest = again.run
    # If finer arithmetic leaves the op wrong, only what even that may lose is an excuse.
    if _is_rounding(reference, finest, survey.has_sums) and (
        finest is run or _is_rounding(reference, run, survey.has_sums)
    ):
        return _of_rounding(run, survey.has_sums)
    if survey.has_functions and _is_approximate(case, reference, assessment):
        cause = "The chip's function is an approximation, which is poor for these inputs."
        return Diagnosis(INEXACT, cause, "If these digits matter, move the inputs' range or use another form of it.")
    return None


def _asks_for_speed(call: OpCall) -> bool:
    """By a keyword that is True, or by the name of a variant."""
    flags = (keyword for keyword, value in call.kwargs.items() if value is True)
    variants = (one.name for one in each((call.args, call.kwargs), Enum))
    return any(map(_ASKS_FOR_SPEED.search, (*flags, *variants)))


def _is_rounding(reference: Reference, run: Run, has_sums: bool) -> bool:
    for dtype in (torch.float64, torch.float32):
        try:
            return not propagated(reference, run, dtype, has_sums, at_worst=True).failures
        except NoAnswer:
            continue
    return False


def _of_rounding(run: Run, has_sums: bool) -> Diagnosis:
    arithmetic, bits = run.arithmetic, bits_for(run, has_sums, at_worst=True)
    if bits < bits_for(run, has_sums, at_worst=False):
        cause = f"It keeps only {bits} of the 24 bits of float32 on the way."
        return Diagnosis(INEXACT, cause, "If these digits matter, use ops that work in float32 throughout.")
    cause = f"Values keep {bits} bits on the way, and for these inputs that is too few."
    if arithmetic.fidelity is not MathFidelity.HiFi4 or arithmetic.has_narrow_dst:
        return Diagnosis(
            INEXACT, cause, "Scale or centre the inputs first, or work in float32 with fp32_dest_acc_en=True."
        )
    return Diagnosis(INEXACT, cause, "Scale or centre the inputs first.")


def _loses_only_specials(reference: Reference, run: Run, assessment: Assessment) -> bool:
    """Whether all that is wrong is an inf or a NaN that the chip's own rules for them do away with."""
    survey = assessment.survey
    if bits_for(run, survey.has_sums, at_worst=True) > MATRIX_UNIT_BITS and not survey.is_exact:
        return False
    if any((one.wrong & one.wanted.isfinite()).any() for one in assessment.failures):
        return False
    if all(values_of(one).isfinite().all() for one in run.operands):
        return False

    def reading(nan: float) -> list[Comparison]:
        def as_large_numbers(operand: Any) -> Any:
            if not operand.is_floating_point():
                return operand
            return operand.nan_to_num(nan, _LARGEST, _LARGEST).copysign(operand)

        return propagated(reference, run, torch.float64, survey.has_sums, True, as_large_numbers).comparisons

    try:
        readings = zip(assessment.comparisons, reading(_LARGEST), reading(math.nan), strict=True)
    except NoAnswer:
        return False
    for first, as_numbers, with_nans in readings:
        if first.wrong is not None and as_numbers.wrong is not None:
            # A NaN that the reference made out of infs stands for no value in particular, and one that it was given
            # lies somewhere past the largest number.
            is_vague = ~with_nans.wanted.isnan() | (values_of(first.output).abs() > _LARGEST / 16)
            if (first.wrong & as_numbers.wrong & ~(first.wanted.isnan() & is_vague)).any():
                return False
    return True


def _is_approximate(case: Case, reference: Reference, assessment: Assessment) -> bool:
    """An approximation errs by the size that its function usually has, and is sound where it has that size."""
    if _is_approximation(assessment, _APPROXIMATION):
        return True
    if not _is_approximation(assessment, _APPROXIMATION, _on_ordinary_values(reference, case.run, assessment)):
        return False
    again = trial(case.bench, case.call, list(map(with_ordinary_values, case.run.operands)), reference)
    return again is None or _is_approximation(again.assessment, _APPROXIMATION)


def _on_ordinary_values(reference: Reference, run: Run, assessment: Assessment) -> Assessment:
    ordinary = Run(list(map(with_ordinary_values, run.operands)), run.returned, run.arithmetic, run.written)
    try:
        return propagated(reference, ordinary, torch.float32, assessment.survey.has_sums)
    except (NoAnswer, OutOfRange):
        return assessment


def _is_approximation(assessment: Assessment, share: float, ordinary: Assessment | None = None) -> bool:
    for one, other in zip(assessment.comparisons, (ordinary or assessment).comparisons, strict=True):
        if one.agrees:
            continue
        if one.complaint or one.output.spec.dtype.is_integer:
            return False
        bound = share * (sizes(one.wanted) + max(usual_size(one.wanted), usual_size(other.wanted)))
        found = excess(values_of(one.output, one.wanted.dtype), one.wanted, Budget(bound))
        if found and (found.wrong & one.wrong).any():
            return False
    return True
