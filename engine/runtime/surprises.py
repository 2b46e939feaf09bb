"""Warnings of what ttnn does on purpose, and a user of torch does not expect. Both hosts give them."""

from collections.abc import Sequence

from engine.explain import causes
from engine.explain.places import op_text
from engine.hardware.formats import DataType
from engine.recording.findings import WARNING
from engine.recording.snapshots import Snapshot
from engine.runtime.session import current

COMPARISONS = ("eq", "ne", "gt", "ge", "lt", "le", "logical_and", "logical_or", "logical_xor")


def warn(kind: str, what: str, advice: str) -> None:
    session = current()
    assert session.op is not None
    session.report(causes.at_op(session.op, kind, what, advice, WARNING))


def warn_if_narrowed(name: str, first: DataType, last: DataType, result: DataType) -> None:
    """For a binary op that was not told which dtype to give."""
    if name not in COMPARISONS and not last.is_integer and (result.is_integer or result.precision < last.precision):
        warn(
            "precision-loss",
            f"{name} of {first.label} and {last.label} gives {result.label}, the first operand's dtype, so the "
            f"{last.label} values are narrowed. With the operands swapped, it would give {last.label}.",
            f"Pass dtype=ttnn.{last.label}, or typecast the first operand.",
        )


def warn_of_stops(stops: Sequence[int], sliced: Snapshot) -> None:
    warn(
        "padding-leak",
        f"The stop {list(stops)} is past the logical shape {list(sliced.spec.shape)}. ttnn does not clamp it, so "
        f"padding written by {op_text(current().recording, sliced.padding_op)} comes back as data.",
        "Keep the stops within the logical shape.",
    )
