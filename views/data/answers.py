"""What the commands answer, as plain data for their JSON."""

import math
from collections.abc import Sequence
from typing import Any

from engine.effects import marks
from engine.events.code import InnerValue
from engine.explain.difference import Difference
from engine.explain.history import Change
from engine.explain.hops import Hop
from engine.explain.inside import inner_text
from engine.hardware.cores import CoreCoord
from engine.placement.allocator import Line


def number(value: Any) -> float | int | str:
    """JSON has no inf or NaN, so those are strings."""
    value = value.item() if hasattr(value, "item") else value
    return value if math.isfinite(value) else str(value)


def where(line: Line) -> dict[str, Any]:
    return {"file": line.file, "line": line.number}


def core_of(core: CoreCoord | None) -> list[int] | None:
    return None if core is None else [int(core.x), int(core.y)]


def hop_answer(hop: Hop, inside: Sequence[InnerValue] = ()) -> dict[str, Any]:
    operands = [
        {"value": number(one.value), "followed": one.followed, "origin": one.origin, "is_index": bool(one.chooses)}
        for one in hop.operands
    ]
    return {
        "kind": hop.kind,
        "text": hop.text,
        "op": int(hop.op),
        "step": int(hop.step),
        **where(hop.line),
        "core": core_of(hop.core),
        "chip": hop.core.chip if hop.core else hop.place.tensor and hop.place.tensor.chip,
        "place": hop.place.label,
        "value": number(hop.value),
        "mark": marks.describe(hop.mark),
        "operands": operands,
        "inside": [
            {"text": inner_text(one), "value": number(one.value), **where(one.line), "is_first_not_finite": one.spoils}
            for one in inside
        ],
    }


def change_answer(change: Change) -> dict[str, Any]:
    author = change.author
    return {
        "op": int(author.op),
        "step": int(change.step),
        "call": author.call,
        "role": author.role,
        **where(author.line),
        "core": core_of(author.core),
        "chip": author.core and author.core.chip,
        "old": None if change.old_mark & marks.UNWRITTEN else number(change.old),
        "new": number(change.new),
        "mark": marks.describe(change.new_mark),
    }


def difference_answer(difference: Difference) -> dict[str, Any]:
    return {
        "message": difference.text,
        "ops": list(map(int, difference.ops)),
        "steps": list(map(int, difference.steps)),
        "index": difference.index and list(map(int, difference.index)),
        "calls": difference.calls,
    }
