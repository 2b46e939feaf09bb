"""What an edit did to the estimated time."""

from difflib import SequenceMatcher
from typing import Any

from engine.timing.estimates import OpTime, Profile
from views.report import wrapped
from views.text import aligned, plain
from views.timing.wording import ESTIMATE, duration

_MOST_OPS = 8
Pair = tuple[OpTime | None, OpTime | None]


def _ns(time: OpTime | None) -> int:
    return round(time.ns or 0) if time else 0


def _changed(first: Profile, second: Profile) -> list[Pair]:
    """Ops are paired by name, in order. The largest change comes first."""
    ones, others = ([time for time in profile.times if time.ns] for profile in (first, second))
    names, other_names = ([time.op.name for time in times] for times in (ones, others))
    pairs: list[Pair] = []
    for tag, start, end, other_start, other_end in SequenceMatcher(None, names, other_names).get_opcodes():
        own, theirs = ones[start:end], others[other_start:other_end]
        if tag == "equal":
            pairs += zip(own, theirs, strict=True)
        else:
            pairs += [*((one, None) for one in own), *((None, one) for one in theirs)]
    return sorted((pair for pair in pairs if _ns(pair[0]) != _ns(pair[1])), key=lambda p: -abs(_ns(p[0]) - _ns(p[1])))


def _reason(*profiles: Profile) -> str:
    untimed = (time for profile in profiles for time in profile.times if time.reason)
    return next((f"Op {time.op.index}, {time.op.describe()}, has no time. {time.reason}" for time in untimed), "")


def difference_text(first: Profile, second: Profile) -> str:
    if reason := _reason(first, second):
        return plain(wrapped(f"The times cannot be compared. {reason}", ""))
    change = f" ({second.ns / first.ns - 1:+.0%})" if first.ns else ""
    lines = [wrapped(f"Kernel time: {duration(first.ns)}, and then {duration(second.ns)}{change}. {ESTIMATE}", "")]
    rows = []
    for pair in _changed(first, second)[:_MOST_OPS]:
        op = next(time.op for time in reversed(pair) if time)
        sides = (f"{duration(_ns(time))} ({time.bound_by})" if time else "absent" for time in pair)
        rows.append((f"  op {op.index}, {op.describe()}", " → ".join(sides)))
    return plain("\n".join(lines + aligned(rows, "<<")))


def difference_answer(first: Profile, second: Profile) -> dict[str, Any]:
    if reason := _reason(first, second):
        return {"ns": None, "ops": [], "reason": reason}
    ops = [
        [
            time and {"index": time.op.index, "name": time.op.name, "ns": _ns(time), "bound_by": time.bound_by}
            for time in pair
        ]
        for pair in _changed(first, second)
    ]
    return {"ns": [round(first.ns), round(second.ns)], "ops": ops, "reason": None}
