"""An explanation, an entry under another."""

import numpy as np

from views import palette
from views.data.surfaces import states_of
from views.terminal.colour_scheme import ColourScheme
from views.terminal.navigation.explanations import Explanation
from views.terminal.sheet import Row, Sheet, paragraph


def why_sheet(explanation: Explanation | None, width: int, scheme: ColourScheme) -> Sheet:
    if explanation is None:
        invitation = "w asks why the cell at the cursor has its value, or why a deadlock is stuck. H lists its writes."
        return Sheet(paragraph(invitation, width, scheme.dim))
    rows, anchor, entries = paragraph(explanation.remark, width, scheme.dim), range(0), explanation.entries
    states = states_of(np.array([entry.mark for entry in entries], np.uint8)).tolist()
    for number, (entry, state) in enumerate(zip(entries, states, strict=True)):
        look, is_chosen = palette.CELL_STATES[state], number == explanation.chosen
        head = Row("▸" if is_chosen else " ", scheme.accent, number).add(entry.head, scheme.bold)
        label = "from unwritten bytes" if state == palette.NEVER_WRITTEN else look.label
        head.add("" if state == palette.DATA else f" {look.glyph}{label}", scheme.of(look.colour))
        part = [head, *paragraph(entry.text, width, scheme.text, 2, number)]
        part += [row for aside in entry.asides for row in paragraph(aside, width, scheme.dim, 2, number)]
        if is_chosen:
            part = [
                row.fitted(width, scheme.selected)
                for row in part + paragraph(entry.where, width, scheme.dim, 2, number)
            ]
            anchor = range(len(rows) if number else 0, len(rows) + len(part))
        rows += part
    caption = f"{explanation.chosen + 1}/{len(entries)}" if entries else ""
    return Sheet(rows, explanation.title, caption, anchor, [], range(len(entries)), explanation.chosen)
