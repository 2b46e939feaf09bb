"""An explanation, an entry under another."""

from typing import NamedTuple

import numpy as np

from engine.explain.hops import Hop
from engine.explain.places import number_text
from views import palette
from views.data.surfaces import states_of
from views.data.tensor_facts import Statistics
from views.terminal.colour_scheme import ColourScheme
from views.terminal.navigation.explanations import Explanation
from views.terminal.panes.cells import short_number
from views.terminal.sheet import Row, Sheet, flowed, paragraph

_WIDEST_HISTOGRAM = 48
_BARS = " ▁▂▃▄▅▆▇█"


class OperandPick(NamedTuple):
    fork: int
    operand: int


def why_sheet(explanation: Explanation | None, width: int, scheme: ColourScheme) -> Sheet:
    if explanation is None:
        invitation = "w asks why the cell at the cursor has its value, or why a deadlock is stuck. H lists its writes."
        invitation += " d describes the tensor."
        return Sheet(paragraph(invitation, width, scheme.dim))
    rows, anchor, entries = paragraph(explanation.remark, width, scheme.dim), range(0), explanation.entries
    rows += _statistics_rows(explanation.statistics, width, scheme) if explanation.statistics else []
    states = states_of(np.array([entry.mark for entry in entries], np.uint8)).tolist()
    for number, (entry, state) in enumerate(zip(entries, states, strict=True)):
        look, is_chosen = palette.CELL_STATES[state], number == explanation.chosen
        head = Row("▸" if is_chosen else " ", scheme.accent, number).add(entry.head, scheme.bold)
        label = "from unwritten bytes" if state == palette.NEVER_WRITTEN else look.label
        head.add("" if state == palette.DATA else f" {look.glyph}{label}", scheme.of(look.colour))
        part = [head, *paragraph(entry.text, width, scheme.text, 2, number)]
        part += _operand_rows(entry.hop, number, is_chosen, width, scheme) if entry.hop else []
        if is_chosen:
            part = [
                row.fitted(width, scheme.selected)
                for row in part + paragraph(entry.where, width, scheme.dim, 2, number)
            ]
            anchor = range(len(rows) if number else 0, len(rows) + len(part))
        rows += part
    caption = f"{explanation.chosen + 1}/{len(entries)}" if explanation.chosen >= 0 and entries else ""
    return Sheet(rows, explanation.title, caption, anchor, [], range(len(entries)), explanation.chosen)


def _operand_rows(hop: Hop, fork: int, is_chosen: bool, width: int, scheme: ColourScheme) -> list[Row]:
    """The chosen hop shows every operand as a branch, and the others only where those not followed are from."""
    rows = []
    for number, operand in enumerate(hop.operands if len(hop.operands) > 1 else ()):
        pick = OperandPick(fork, number)
        if operand.followed and is_chosen:
            rows += paragraph(f"┣ {number_text(operand.value)}, followed below", width, scheme.accent, 2, pick)
        elif operand.aside or is_chosen:
            rows += paragraph(f"├ {operand.aside or number_text(operand.value)}", width, scheme.dim, 2, pick)
    return rows


def _statistics_rows(found: Statistics, width: int, scheme: ColourScheme) -> list[Row]:
    numbers = {"min": found.lowest, "max": found.highest, "mean": found.mean, "std": found.deviation}
    items = [Row(f"{name} ", scheme.dim).add(f"{n:.5g}") for name, n in numbers.items() if found.histogram]
    for name, n in (("inf", found.infinite), ("NaN", found.not_a_number)):
        items.append(Row(f"{name} ", scheme.dim).add(f"{n:,}", scheme.error if n else scheme.text))
    items.append(Row("zero ", scheme.dim).add(f"{found.zeros:,} of {found.elements:,}"))
    rows = flowed(items, width)
    if len(found.histogram) > 1:
        columns = min(width, _WIDEST_HISTOGRAM)
        heights = np.log1p(found.histogram)[np.arange(columns) * len(found.histogram) // columns]
        eighths = np.ceil(heights / heights.max() * 16).astype(int)
        for floor in (8, 0):
            rows.append(Row("".join(_BARS[n] for n in (eighths - floor).clip(0, 8)), scheme.accent))
        low, high = (short_number(end, 7) for end in (found.lowest, found.highest))
        rows.append(Row(low + "log count".center(columns - len(low) - len(high)) + high, scheme.dim))
    return rows
