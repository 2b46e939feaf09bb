"""A why-chain as lines of text."""

from engine.explain.places import number_text
from engine.explain.why import MOST_HOPS, MOVE, ORIGIN, Hop
from views.report import wrapped
from views.text import count, plain

SCREENFUL = 22


def hop_place(hop: Hop) -> str:
    return f"op {hop.op} step {hop.step}" + (f", core {hop.core}" if hop.core else "") + f", {hop.line}"


def chain_lines(hops: list[Hop], most: int | None = SCREENFUL) -> list[str]:
    """To fit in `most` lines, plain moves are left out first, and then the middle of the chain."""
    entries = [_entry(hop) for hop in hops]
    if most is not None and sum(map(len, entries)) > most:
        kept = [entry for n, (hop, entry) in enumerate(zip(hops, entries, strict=True)) if hop.kind != MOVE or n == 0]
        moves, middle = len(entries) - len(kept), 0
        while sum(map(len, kept)) > most - 2 and len(kept) > 2:
            del kept[len(kept) * 2 // 3 - (len(kept) == 3)]
            middle += 1
        if middle:
            kept.insert(max((len(kept) + 1) * 2 // 3 - (len(kept) == 2), 1), [f"{'⋮':>11}   {count(middle, 'hop')}"])
        entries = [*kept, [f"({count(moves + middle, 'hop')} left out; --all shows them)"]]
    if len(hops) >= MOST_HOPS and hops[-1].kind != ORIGIN:
        entries.append([f"(the chain goes on before op {hops[-1].op}; ask again with --op {hops[-1].op})"])
    return [plain(line) for entry in entries for line in entry]


def _entry(hop: Hop) -> list[str]:
    indent = " " * 14
    lines = wrapped(f"{hop.text}  [{hop_place(hop)}]", indent).split("\n")
    lines[0] = f"{number_text(hop.value):>11} ← {lines[0].lstrip()}"
    return lines + [line for aside in hop.asides for line in wrapped(f"and {aside}", indent).split("\n")]
