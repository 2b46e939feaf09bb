"""The call stack, from the API call through the kernel's frames to the script's, with the chosen frame's locals."""

import numpy as np

from engine.events.tables import BY_FABRIC, NONE, Act
from engine.explain.places import locate
from engine.recording.launches import Launch
from views.terminal.colour_scheme import ColourScheme
from views.terminal.navigation.scene import Scene
from views.terminal.navigation.stack import shown_call, shown_role, stack_of
from views.terminal.panes.locals import local_row, locals_of, named_call_text
from views.terminal.sheet import Row, Sheet, flowed, paragraph

API = -1  # What a click on the API call picks.
_MOST_ACTIONS = 64
_READS = (Act.READ, Act.WRITE, Act.LOAD, Act.UNPACK, Act.AWAIT_EQUAL, Act.AWAIT_AT_LEAST, Act.AWAIT_CHANGE)
_WRITES = (Act.READ, Act.WRITE, Act.INCREMENT, Act.STORE, Act.PACK)


def stack_sheet(scene: Scene, is_unfolded: bool, width: int, scheme: ColourScheme) -> Sheet:
    stack, rows = stack_of(scene), _api_rows(scene, is_unfolded, width, scheme)
    chosen, anchor = min(scene.cursor.frame, len(stack) - 1), range(0)
    for number, level in enumerate(stack):
        if number and level.in_script and not stack[number - 1].in_script:
            rows.append(Row(f" {scene.op.name} ".center(width, "┄"), scheme.border))
        parts = [Row(level.function or "script", scheme.bold), Row(str(level.line), scheme.dim)]
        parts += [Row(level.rounds, scheme.accent)] if level.rounds else []
        for position, part in enumerate(flowed(parts, width - 1, " ")):
            row = Row("▸" if number == chosen and not position else " ", scheme.accent, number).join(part)
            rows.append(row.fitted(width, scheme.selected) if number == chosen else row)
        if number == chosen:
            anchor = range(len(rows) - 1 if number else 0, len(rows))
    values = [local_row(local, scheme) for local in locals_of(scene)]
    rows += [Row(" locals ".center(width, "┄"), scheme.border)] if values else []
    for value in values:
        rows += [Row(" ").join(value)] if value.width < width else paragraph(value.text, width, scheme.text, 1)
    return Sheet(rows, shown_role(scene), "", anchor, [], range(len(stack)), chosen)


def _api_rows(scene: Scene, is_unfolded: bool, width: int, scheme: ColourScheme) -> list[Row]:
    """A call to the vendor's API is one row, until it is unfolded into what it did."""
    state, launch = scene.threads.get(shown_role(scene)), scene.launch
    if state is None or launch is None or (number := shown_call(scene, state)) == NONE:
        return []
    call = launch.events.call(number)
    if not call.name:
        return []
    if not is_unfolded:
        return [Row(f"+{call.name}", scheme.accent, API).add(" z unfolds", scheme.dim)]
    rows = paragraph(f"−{named_call_text(scene, call)}", width, scheme.accent, 0, API)
    actions = launch.events.actions[launch.events.actions_of(number)]
    texts = [_action_text(scene, launch, action) for action in actions[:_MOST_ACTIONS]]
    texts += [f"and {len(actions) - _MOST_ACTIONS:,} more"] if len(actions) > _MOST_ACTIONS else []
    return rows + [row for text in texts for row in paragraph(text, width, scheme.text, 2)]


def _action_text(scene: Scene, launch: Launch, action: np.void) -> str:
    act = Act(action["act"])
    words = [act.name.lower().replace("_", " ")]
    if act <= Act.POP:
        return f"{words[0]} {action['value']} of CB {action['cb']}"
    if act in (Act.INCREMENT, Act.AWAIT_EQUAL, Act.AWAIT_AT_LEAST):
        words.append(str(action["value"]))
    elif action["size"]:
        words.append(f"{action['size']:,} B")
    for acts, end, word in ((_READS, "source", "from"), (_WRITES, "target", "to")):
        if act in acts and action[end] > 0:
            words.append(f"{word} {locate(scene.chip, launch, int(action[end])).label}")
    if Act.READ <= act <= Act.ATOMIC_BARRIER:
        words.append("over the fabric" if action["noc"] & BY_FABRIC else f"on NoC {action['noc']}")
    return " ".join(words)
