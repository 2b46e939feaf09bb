"""The budget of one result, from the arithmetic that ran and the kind of work that its reference does."""

import math
from typing import Any

import torch

from engine.hardware.formats import BFLOAT16, FLOAT32
from engine.judge.arithmetic import MATRIX_UNIT_BITS, step_of
from engine.judge.block_floats import group_sizes, stored_steps
from engine.judge.budget import Budget, usual_size
from engine.judge.cases import Run
from engine.judge.propagation import FLOAT32_FUNCTION, Propagation, Rounding, sizes
from engine.judge.survey import Survey
from engine.recording.snapshots import Snapshot

# Work on float32 promises this many bits, whichever units do it, but for sums that go through the matrix unit.
PROMISED_BITS = 16
_ROUNDINGS = 2.5  # What an op's few roundings may add up to in one direction, in steps.
_HARMLESS_STEPS = 4  # Of the tensor's usual size, by which a function may be off where it is itself small.
# A sum that is off by more than these, all one way, is worth a warning even if rounding is why.
_MOST_GROWTH, _MOST_SHRINKAGE = 0.055, 0.08
_TRUNCATING_BITS = 4  # The packer cuts a block float of so few bits, and does not round it.


def bits_for(run: Run, has_sums: bool, at_worst: bool) -> int:
    """The precision that an op is held to."""
    floats = [one.spec.dtype for one in run.returned or run.written.values() if not one.spec.dtype.is_integer]
    bits = min([run.arithmetic.bits, *(max(dtype.precision, BFLOAT16.precision) for dtype in floats)])
    if has_sums:
        # Even in float32 a running sum is rounded at each term, and at a size that may be far above the total.
        return min(bits, MATRIX_UNIT_BITS if run.arithmetic.uses_matrix_unit else PROMISED_BITS)
    given = [one.spec.dtype for one in run.operands if not one.spec.dtype.is_integer]
    is_promised = not at_worst and bool(floats) and all(dtype is FLOAT32 for dtype in (*given, *floats))
    return max(bits, PROMISED_BITS) if is_promised else bits


def plain_share(survey: Survey, rounding: Rounding) -> float:
    """Of its own size, by which any element may be off."""
    if survey.is_exact:
        return 0.0
    return max(_ROUNDINGS * rounding.step, FLOAT32_FUNCTION * survey.has_functions)


def budget_for(output: Snapshot, wanted: Any, survey: Survey, rounding: Rounding, propagated: Any) -> Budget:
    """`propagated` is the bound that the survey has carried to the result, if it is one that does so."""
    dtype, arithmetic = output.spec.dtype, rounding.arithmetic
    if dtype.is_integer:
        return Budget(torch.zeros(()) if propagated is None else propagated)
    share, size = plain_share(survey, rounding), sizes(wanted)
    if survey.is_exact:
        # A value that the formats can hold must arrive as it is.
        is_held = torch.frexp(size).mantissa.mul_(2.0**rounding.bits).frac_() == 0
        bound, share = size.masked_fill_(is_held, 0).mul_(rounding.step), rounding.step
    else:
        bound = size.mul_(share)
    bound = bound if propagated is None else torch.maximum(bound, propagated.to(bound.dtype))
    steady: Any = 0.0
    if not survey.is_exact and (survey.has_functions or (arithmetic.stages > 1 and not survey.has_sums)):
        # An approximation, and a difference between two stages, errs by the size of the other values.
        steady = max(_HARMLESS_STEPS * rounding.step, FLOAT32_FUNCTION) * usual_size(wanted)
    growth = shrinkage = share
    if survey.has_sums and isinstance(survey, Propagation):
        lean = share + rounding.drift(survey.roundings) + rounding.of_fast_form
        growth, shrinkage = lean, lean + arithmetic.dropped
        if not rounding.at_worst:
            growth = min(growth, _MOST_GROWTH - arithmetic.dropped / 4)
            shrinkage = min(shrinkage, max(_MOST_GROWTH, min(arithmetic.dropped + share, _MOST_SHRINKAGE)))
        growth, shrinkage = growth + 2 * survey.stall, shrinkage + 2 * survey.stall
    elif not survey.is_exact:
        shrinkage += rounding.of_dropping
    if block_bits := min(filter(None, (arithmetic.block_bits, dtype.precision * dtype.is_block)), default=0):
        steps = stored_steps(output) if dtype.is_block else step_of(block_bits) * group_sizes(wanted)
        steady = steady + (2 if arithmetic.stages else 1) * steps
        shrinkage += step_of(block_bits) * (1.5 if block_bits <= _TRUNCATING_BITS else 0.5)
        growth += step_of(block_bits) / 2
    if rounding.at_worst and survey.has_functions:
        # A function can magnify errors that all go one way, and its bound already allows for that.
        growth = math.inf
    return Budget(bound + steady, growth, shrinkage, 2 if survey.has_sums else 1, steady, not rounding.at_worst)
