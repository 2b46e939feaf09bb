"""How many ops were judged, and which were not, and why."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from views.text import count

if TYPE_CHECKING:
    from engine.recording.model import Op

# The number of ops for each name and reason. Judged ops have neither.
Tally = Counter[tuple[str, str]]
_JUDGED = ("", "")
_MOST_NAMES = 5


def tally_of(ops: Iterable[Op]) -> Tally:
    return Counter((op.name, op.reason) if op.verdict == "unjudged" else _JUDGED for op in ops if op.verdict)


def unjudged_count(tally: Tally) -> int:
    return tally.total() - tally[_JUDGED]


def tally_text(tally: Tally) -> str:
    names = defaultdict(list)
    for (name, reason), number in tally.most_common():
        if name:
            names[reason].append(name if number == 1 else f"{name} ×{number:,}")
    reasons = [f"{_listed(own)} ({reason})" for reason, own in names.items()]
    counts = f"{count(tally[_JUDGED], 'op')} judged, {unjudged_count(tally):,} not judged"
    return f"{counts}: {'; '.join(reasons)}" if reasons else counts


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMES]) + (f" and {len(names) - _MOST_NAMES} more" if names[_MOST_NAMES:] else "")
