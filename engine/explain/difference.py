"""Two recordings against each other: the first place where they differ."""

from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np

from engine.explain.differing_calls import first_differing_calls
from engine.explain.patterns import describe_pattern
from engine.explain.places import index_text, number_text
from engine.recording.model import Op, Recording
from engine.recording.snapshots import Snapshot


@dataclass(frozen=True)
class Difference:
    """`ops` and `steps` give the place in each recording."""

    text: str
    ops: tuple[int, int]
    steps: tuple[int, int] = (0, 0)
    index: tuple[int, ...] | None = None  # The first output element that differs.
    calls: str = ""  # The first kernel calls that differ, which is where `steps` point.


def first_difference(first: Recording, second: Recording) -> Difference | None:
    """The first op whose name, outcome or output differs; else the first whose kernels do; else the scripts' ends."""
    difference = _of_results(first, second) or _of_kernels(first, second) or _of_endings(first, second)
    if difference and (unseen := _dropped(first.ops[: difference.ops[0]], second.ops)):
        return replace(difference, text=f"{difference.text} They may differ earlier: {unseen}.")
    return difference


def doubt(first: Recording, second: Recording) -> str:
    """Why two runs that show no difference may still have one; empty if they were compared whole."""
    unseen = _dropped(first.ops, second.ops)
    return unseen and f"The runs agree in what is kept, but may differ: {unseen}. --keep FIRST-LAST keeps ops."


def _dropped(ops: list[Op], others: list[Op]) -> str:
    numbers = [one.index for one, other in zip(ops, others, strict=False) if one.dropped or other.dropped]
    if len(numbers) > 1:
        return f"{len(numbers):,} ops between {numbers[0]} and {numbers[-1]} were dropped"
    return f"op {numbers[0]} was dropped" if numbers else ""


def _of_results(first: Recording, second: Recording) -> Difference | None:
    for one, other in zip_longest(first.ops, second.ops):
        if one is None or other is None:
            extra, side = (one, "first") if one else (other, "second")
            last = (min(extra.index, len(first.ops) - 1), min(extra.index, len(second.ops) - 1))
            return Difference(
                f"Only the {side} run goes on, with {extra.describe()}.", (max(last[0], 0), max(last[1], 0))
            )
        if found := _outcomes(first, one, other):
            parted = first_differing_calls((first, second), (one, other))
            steps, calls = parted or ((one.last_step, other.last_step), "")
            return Difference(
                f"Op {one.index}, {one.describe()}: {found[0]}.", (one.index, other.index), steps, found[1], calls
            )
    return None


def _of_kernels(first: Recording, second: Recording) -> Difference | None:
    for one, other in zip(first.ops, second.ops, strict=True):
        if parted := first_differing_calls((first, second), (one, other)):
            text = f"Every result is the same, but in op {one.index}, {one.describe()}, the kernels differ."
            return Difference(text, (one.index, other.index), parted[0], None, parted[1])
    return None


def _of_endings(first: Recording, second: Recording) -> Difference | None:
    if first.status == second.status:
        return None
    last = max(len(first.ops) - 1, 0)
    text = f"The first script ends with status {first.status}, and the second with {second.status}, after the same ops."
    return Difference(text, (last, last))


def _outcomes(recording: Recording, one: Op, other: Op) -> tuple[str, tuple[int, ...] | None] | None:
    if one.name != other.name:
        return f"the second run calls {other.describe()} instead", None
    if one.error != other.error:
        outcomes = [f"raises {op.error.splitlines()[0].rstrip('.')}" if op.error else "succeeds" for op in (one, other)]
        return f"the first {outcomes[0]}; the second {outcomes[1]}", None
    if len(one.parts) != len(other.parts):
        return f"the first has {len(one.parts) or 1} chips, and the second {len(other.parts) or 1}", None
    for ours, others in zip(one.parts, other.parts, strict=True):
        if found := _outputs(recording, ours.outputs, others.outputs):
            return f"on chip {ours.chip}, {found[0]}", found[1]
    return None if one.parts else _outputs(recording, one.outputs, other.outputs)


def _outputs(
    recording: Recording, first: list[Snapshot], second: list[Snapshot]
) -> tuple[str, tuple[int, ...] | None] | None:
    # An op that returns nothing is given an output only if it wrote something wrong.
    if first and second and len(first) != len(second):
        return f"the number of outputs is {len(first)} in the first and {len(second)} in the second", None
    for mine, theirs in zip(first, second, strict=False):
        if mine.describe() != theirs.describe():
            return f"the output is {mine.describe()} in the first and {theirs.describe()} in the second", None
        if mine.pages is not None and theirs.pages is not None and (found := _values(recording, mine, theirs)):
            return found
    return None


def _values(recording: Recording, mine: Snapshot, theirs: Snapshot) -> tuple[str, tuple[int, ...]] | None:
    if np.array_equal(mine.raw, theirs.raw):
        return None
    a, b = (snapshot.values().astype(np.float64) for snapshot in (mine, theirs))
    differs = (a != b) & ~(np.isnan(a) & np.isnan(b))
    if not differs.any():
        return None
    flags = mine.spec.paged(differs)
    index = mine.spec.first_index(flags)
    return (
        f"{int(differs.sum()):,} of {differs.size:,} elements differ "
        f"({describe_pattern(mine.spec, recording.chip, flags)}); "
        f"{index_text(index)} is {number_text(a[index].item())} in the first and {number_text(b[index].item())} in "
        "the second"
    ), index
