"""The chip takes inf and NaN for very large numbers. This tells what comes of that from a fault."""

import math
from dataclasses import replace
from typing import Any

import torch

from engine.judge.allowance import bits_for
from engine.judge.arithmetic import MATRIX_UNIT_BITS
from engine.judge.assessment import Assessment, Comparison, propagated
from engine.judge.cases import Case
from engine.judge.operands import values_of
from engine.judge.reference import NoAnswer, Reference
from engine.nesting import each, mapped

_LARGEST = torch.finfo(torch.float32).max


class _AsLargeNumbers(torch.overrides.TorchFunctionMode):
    """Makes a large number of each inf, and `nan` of each NaN. A reference may hold its op's scalars anywhere."""

    def __init__(self, nan: float) -> None:
        super().__init__()
        self._nan = nan

    def tensor(self, operand: Any) -> Any:
        if not operand.is_floating_point():
            return operand
        return operand.nan_to_num(self._nan, _LARGEST, _LARGEST).copysign(operand)

    def _scalar(self, value: float) -> float:
        return value if math.isfinite(value) else math.copysign(self._nan if math.isnan(value) else _LARGEST, value)

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        args, kwargs = mapped((args, kwargs or {}), float, self._scalar)
        return function(*args, **kwargs)

    def around(self, reference: Reference) -> Reference:
        def function(*args: Any, **kwargs: Any) -> Any:
            with self:
                return reference.function(*args, **kwargs)

        return replace(reference, function=function)


def loses_only_specials(case: Case, reference: Reference, assessment: Assessment) -> bool:
    """Whether all that is wrong is an inf or a NaN that the chip's own rules for them do away with."""
    run, survey = case.run, assessment.survey
    if bits_for(run, survey.has_sums, at_worst=True) > MATRIX_UNIT_BITS and not survey.is_exact:
        return False
    if any((one.wrong & one.wanted.isfinite()).any() for one in assessment.failures):
        return False
    has_finite_scalars = all(map(math.isfinite, each((case.call.args, case.call.kwargs), float)))
    if has_finite_scalars and all(values_of(one).isfinite().all() for one in run.operands):
        return False

    def reading(nan: float) -> list[Comparison]:
        large = _AsLargeNumbers(nan)
        changed = reference if has_finite_scalars else large.around(reference)
        return propagated(changed, run, torch.float64, survey.has_sums, True, large.tensor).comparisons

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
