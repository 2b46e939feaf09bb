"""Shares an op on a mesh out among its chips."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from engine.recording.model import AGREES, DIFFERS, INEXACT, UNJUDGED, Op, Part

WORST_FIRST = (DIFFERS, INEXACT, UNJUDGED, AGREES, None)


def divide(op: Op, places: Mapping[int, tuple[int, int]]) -> None:
    """So far the op lists the tensors of all its chips. `places` has each chip's row and column."""
    if op.parts or list(places) in ([], [0]):
        return
    sides = op.inputs, op.outputs
    op.parts = tuple(
        Part(chip, place, *([one for one in side if one.chip in (None, chip)] for side in sides))  # type: ignore[arg-type]
        for chip, place in places.items()
    )
    op.show(op.parts[0])


@contextmanager
def viewing(op: Op, chip: int) -> Iterator[None]:
    """Within it, the op is only that chip's part."""
    part = next((one for one in op.parts if one.chip == chip), None)
    if part is None:
        yield
        return
    op.show(part)
    try:
        yield
    finally:
        part.golden, part.verdict, part.reason = op.golden, op.verdict, op.reason
        op.show(min(op.parts, key=lambda one: WORST_FIRST.index(one.verdict)))
