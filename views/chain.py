"""A why-chain as lines of text. Its forks, which are the hops with operands, count from 1, as do their operands."""

from collections.abc import Callable
from itertools import accumulate

from engine.events.code import InnerValue
from engine.explain.hops import MOVE, ORIGIN, Hop, Operand, fold_copies
from engine.explain.inside import inner_text
from engine.explain.places import number_text
from engine.explain.why import MOST_HOPS
from views.report import wrapped
from views.text import count, plain

SCREENFUL = 22
_WIDEST_SOURCE = 70
_INDENT = " " * 14
_BRANCH = " " * 12 + "│ "
Branch = Callable[[Operand], list[Hop]]
Inside = Callable[[Hop], list[tuple[InnerValue, str]]]  # Each with the text of its line.


def hop_place(hop: Hop) -> str:
    return f"op {hop.op} step {hop.step}" + (f", core {hop.core}" if hop.core else "") + f", {hop.line}"


def is_cut_short(hops: list[Hop]) -> bool:
    return len(hops) >= MOST_HOPS - 1 and hops[-1].kind != ORIGIN


def chain_lines(
    hops: list[Hop], whole: bool = False, branch: Branch | None = None, inside: Inside | None = None
) -> list[str]:
    """Unless it is wanted whole, copies are folded. With `branch`, each operand not followed has its own chain."""
    shown = hops if whole else fold_copies(hops)
    forks = accumulate(bool(hop.operands) for hop in shown)
    entries = [
        _entry(hop) + _inner_lines(inside(hop) if inside else []) + _operands(hop, fork, branch)
        for hop, fork in zip(shown, forks, strict=True)
    ]
    if not whole and branch is None and inside is None and sum(map(len, entries)) > SCREENFUL:
        entries = _shortened(shown, entries)
    if is_cut_short(hops):
        entries.append([f"(the chain goes on before op {hops[-1].op}; ask again with --op {hops[-1].op})"])
    return [plain(line) for entry in entries for line in entry]


def _shortened(hops: list[Hop], entries: list[list[str]]) -> list[list[str]]:
    """To fit a screen, moves are left out first, and then the middle of the chain."""
    kept = [
        entry
        for n, (hop, entry) in enumerate(zip(hops, entries, strict=True))
        if hop.kind != MOVE or hop.operands or n == 0
    ]
    moves, middle = len(entries) - len(kept), 0
    while sum(map(len, kept)) > SCREENFUL - 2 and len(kept) > 2:
        del kept[len(kept) * 2 // 3 - (len(kept) == 3)]
        middle += 1
    if middle:
        kept.insert(max((len(kept) + 1) * 2 // 3 - (len(kept) == 2), 1), [f"{'⋮':>11}   {count(middle, 'hop')}"])
    return [*kept, [f"({count(moves + middle, 'hop')} left out; --all shows them)"]]


def _entry(hop: Hop) -> list[str]:
    lines = wrapped(f"{hop.text}  [{hop_place(hop)}]", _INDENT).split("\n")
    return [f"{number_text(hop.value):>11} ← {lines[0].lstrip()}", *lines[1:]]


def _inner_lines(values: list[tuple[InnerValue, str]]) -> list[str]:
    lines = []
    for inner, source in values:
        remark = f"  ◀ the first {number_text(inner.value)}" * inner.spoils
        lines.append(f"{_BRANCH}{number_text(inner.value):>12} ← {inner_text(inner)}  [{inner.line}]{remark}")
        lines += [f"{_BRANCH}{'':15}{source[:_WIDEST_SOURCE]}"] * bool(source)
    return lines


def _operands(hop: Hop, fork: int, branch: Branch | None) -> list[str]:
    lines = []
    for number, operand in enumerate(hop.operands, 1):
        option = f"[--take {fork}.{number}]"
        if branch is not None and not operand.followed:
            lines.append(f"{' ' * 12}┌ and {number_text(operand.value)}  {option}")
            lines += [_BRANCH + line for own in fold_copies(branch(operand)) for line in _entry(own)]
        elif operand.aside:
            lines += wrapped(f"and {operand.aside}  {option}", _INDENT).split("\n")
    return lines
