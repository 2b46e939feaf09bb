"""Measuring what a run showed, from its values and messages."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from scenarios.lazy import torch

if TYPE_CHECKING:
    from engine.recording.model import Recording


class Observation(NamedTuple):
    text: str
    as_told: bool  # it is what the story says


@dataclass(frozen=True)
class Run:
    """`result` is what the script returned: the device's answer, then torch's, then anything else to be measured.

    An answer is a torch tensor or a list of them.
    """

    recording: Recording
    result: Any = None

    @property
    def got(self) -> Any:
        return self.result[0]

    @property
    def wanted(self) -> Any:
        return self.result[1]

    @property
    def pairs(self) -> list[tuple[Any, Any]]:
        return list(zip(self.got, self.wanted, strict=True)) if isinstance(self.got, list) else [self.result[:2]]

    @property
    def findings(self) -> tuple[str, ...]:
        return tuple(finding.kind for finding in self.recording.findings)

    @property
    def error(self) -> str:
        """The exception that ended the script, on one line."""
        lines = (self.recording.failure or "").splitlines()
        last_frame = max((number for number, line in enumerate(lines) if line.startswith("  ")), default=0)
        return " ".join(lines[last_frame + 1 :])


def agrees_with_torch(run: Run, tolerance: float = 0.0) -> Observation:
    """`tolerance` is relative. Shapes and dtypes must match."""
    for got, wanted in run.pairs:
        if (got.shape, got.dtype) != (wanted.shape, wanted.dtype):
            return Observation(f"{_described(got)}, where torch gives {_described(wanted)}", False)
    got, wanted = (torch.cat([tensor.flatten().double() for tensor in side]) for side in zip(*run.pairs, strict=True))
    if torch.equal(got, wanted):
        return Observation(f"all {len(got):,} values equal torch's", True)
    errors = ((got - wanted) / wanted)[got != wanted].abs().nan_to_num(torch.inf)
    if (error := errors.max().item()) <= tolerance:
        return Observation(f"all {len(got):,} values are within {error:.1%} of torch's", True)
    return Observation(f"{int((errors > tolerance).sum()):,} of {len(got):,} values differ from torch's", False)


def near_torch(tolerance: float) -> Callable[[Run], Observation]:
    return lambda run: agrees_with_torch(run, tolerance)


def wrong_in(count: int) -> Callable[[Run], Observation]:
    """That many values are not even close to torch's. The first of them is named."""

    def observe(run: Run) -> Observation:
        got, wanted = run.got.double(), run.wanted.double()
        places = (~torch.isclose(got, wanted, rtol=0.01, atol=1e-3)).nonzero().tolist()
        if not places:
            return Observation(f"all {got.numel():,} values are close to torch's", count == 0)
        first = tuple(places[0])
        text = f"{len(places):,} of {got.numel():,} values are wrong: {places[0]} is {got[first]:g}"
        return Observation(f"{text}, not {wanted[first]:g}", len(places) == count)

    return observe


def raises(pattern: str) -> Callable[[Run], Observation]:
    """The script ends with an error that matches a regular expression."""

    def observe(run: Run) -> Observation:
        if found := re.search(pattern, run.error):
            return Observation(f"raises: {found[0]}", True)
        return Observation(run.error or "raises nothing", False)

    return observe


def has_shapes(*shapes: list[int]) -> Callable[[Run], Observation]:
    def observe(run: Run) -> Observation:
        got, wanted = ([list(tensor.shape) for tensor in side] for side in zip(*run.pairs, strict=True))
        wrong = [f"gives {mine}, not {its}" for mine, its in zip(got, wanted, strict=True) if mine != its]
        return Observation("; ".join(wrong) or "the shapes are torch's", got == list(shapes))

    return observe


def dtype_name(tensor: Any) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def _described(tensor: Any) -> str:
    return f"{list(tensor.shape)} {dtype_name(tensor)}"


def tally(tensor: Any) -> dict[float, int]:
    """How often each value occurs, with the values as ttnn prints them."""
    values, counts = tensor.unique(return_counts=True)
    return {round(value, 5): count for value, count in zip(values.tolist(), counts.tolist(), strict=True)}


def holds(counts: dict[float, int]) -> Callable[[Run], Observation]:
    """The result has each of these values that many times, and no other."""

    def observe(run: Run) -> Observation:
        got, wanted = (", ".join(f"{n} × {value:g}" for value, n in tally(side).items()) for side in run.result)
        return Observation(f"holds {got}, where torch has {wanted}", tally(run.got) == counts)

    return observe


def row_sums(run: Run) -> Any:
    return run.got.double().sum(dim=-1)
