"""A core's circular buffers as rings of slots, its DST slots, and its sticky settings."""

from typing import Any

from engine.events.states import CircularBuffer
from engine.explain.moments import CoreState, cb_users, slot_states
from engine.hardware.formats import DataType
from views import palette
from views.terminal.colour_scheme import ColourScheme
from views.terminal.navigation.cursor import CbSlot, DstSlot
from views.terminal.navigation.scene import Scene
from views.terminal.navigation.stepping import pointed_slot
from views.terminal.sheet import Row, Sheet, flowed, paragraph, window_start
from views.text import count


def cbs_sheet(scene: Scene, watched: set[int], width: int, height: int, scheme: ColourScheme) -> Sheet:
    """`watched` are the CBs that have a breakpoint."""
    state = scene.state
    if scene.op.refused_cbs and scene.step == scene.op.last_step:
        return _refused(scene.op.refused_cbs, width, scheme)
    if state is None:
        idle = scene.launch is not None and scene.launch.events.cores
        return Sheet(paragraph(f"Core {scene.core} is idle." if idle else "No kernel runs here.", width, scheme.dim))
    cbs = sorted(state.layout.values(), key=lambda cb: cb.index)
    names = min(max((len(cb.name) for cb in cbs), default=0), width // 3)
    settings = _settings(state, width, scheme)
    is_roomy = 3 * len(cbs) + 2 + len(settings) <= height
    rows: list[Row] = []
    choices: list[Any] = []
    anchor, chosen = range(0), -1
    for cb in cbs:
        is_open = isinstance(scene.target, CbSlot) and scene.target.cb == cb.index
        choices.append(pointed_slot(scene, cb.index, reading=True))
        row = Row("▸" if is_open else " ", scheme.accent, choices[-1]).add(
            "●" if cb.index in watched else " ", scheme.error
        )
        row.add(f"{cb.index:>2} ", scheme.bold).join(Row(cb.name).fitted(names)).add(" " if names else "")
        entry = [_with_ring(row, scene, cb, width, scheme)]
        entry += _details(scene, cb, width, scheme, choices[-1]) if is_open or is_roomy else []
        if is_open:
            anchor, chosen = range(len(rows), len(rows) + len(entry)), len(choices) - 1
        rows += entry
    if state.dst_capacity:
        choices.append(scene.dst_slot(0))
        if isinstance(scene.target, DstSlot):
            anchor, chosen = range(len(rows), len(rows) + 1), len(choices) - 1
        rows.append(_dst(scene, state, scheme, choices[-1]))
    legend = flowed(map(scheme.key_to, palette.SLOT_STATES.values()), width, " ")
    footer = legend if len(rows) + len(settings) + len(legend) <= height else []
    return Sheet(rows + settings, f"core {scene.core}", "", anchor, footer, choices, chosen)


def _with_ring(row: Row, scene: Scene, cb: CircularBuffer, width: int, scheme: ColourScheme) -> Row:
    assert scene.state is not None
    state = scene.state.cbs[cb.index]
    slots, fill = slot_states(cb, state), f" {state.received - state.acked}/{cb.capacity}"
    opened = scene.target.slot if isinstance(scene.target, CbSlot) and scene.target.cb == cb.index else None
    room = max(width - row.width - len(fill), 3)
    pitch = 2 if 2 * len(slots) <= room else 1
    room = room - 2 if len(slots) > room else room
    centre = opened if opened is not None else cb.slot_at(state.read_pointer)
    first = window_start(centre - room // 2, room, len(slots), range(0))
    row.add("‹" if first > 0 else "", scheme.dim)
    for number, name in enumerate(slots[first : first + room], first):
        look, pick = palette.SLOT_STATES[name], CbSlot(cb.index, number)
        style = scheme.of(look.colour) + scheme.cursor if number == opened else scheme.of(look.colour)
        row.add(look.glyph, style, pick).add(" " * (pitch - 1), pick=pick)
    row.add("›" if first + room < len(slots) else "", scheme.dim)
    return row.add(fill, scheme.dim if 0 <= state.received - state.acked <= cb.capacity else scheme.error)


def _details(scene: Scene, cb: CircularBuffer, width: int, scheme: ColourScheme, pick: Any) -> list[Row]:
    launch = scene.launch
    assert launch is not None and scene.state is not None
    state = scene.state.cbs[cb.index]
    users = scene.remembered((launch, scene.core, cb.index), lambda: cb_users(launch.events, scene.core, cb.index))
    # A kernel that was stopped might have come to it later.
    nobody = "nobody" if all(own.thread.finished for own in scene.state.threads) else "?"
    producers, consumers = ("+".join(thread.label for thread in side) or nobody for side in users)
    writing, reading = cb.slot_at(state.write_pointer), cb.slot_at(state.read_pointer)
    texts = [
        f"{producers}→{consumers}" if any(users) else "no push or pop",
        cb.dtype.label,
        *(["on a tensor"] if cb.aliased else []),
        f"wr@{writing} rd@{reading}",
    ]
    texts.append(f"pushed {state.received} popped {state.acked}")
    return [
        Row("   ", pick=pick).join(row) for row in flowed((Row(text, scheme.dim) for text in texts), width - 3, " ")
    ]


def _dst(scene: Scene, state: CoreState, scheme: ColourScheme, pick: DstSlot) -> Row:
    dst, opened = state.dst, scene.target.slot if isinstance(scene.target, DstSlot) else None
    row = Row(" " if opened is None else "▸", scheme.accent, pick).add("DST ", scheme.bold)
    for slot, held in _usable_slots(state):
        row.add(" " if slot and not state.kernel_slot(slot) else "")
        look = palette.SLOT_STATES["filled" if held else "free"]
        acquired = any(start <= slot < start + state.dst_capacity for start in dst.sections)
        style = scheme.of(look.colour) + scheme.cursor if slot == opened else scheme.of(look.colour)
        row.add(look.glyph if held or acquired else "·", style, DstSlot(slot))
    phases = (["math"] if dst.computing else []) + (["pack"] if dst.packing else [])
    return row.add(f" {'+'.join(phases) or ('committed' if dst.sections else 'free')}", scheme.dim)


def _usable_slots(state: CoreState) -> list[tuple[int, DataType | None]]:
    """Section by section. Values of 32 bits leave half of the numbers unused."""
    dst, bits = state.dst, state.launch.events.cores[state.core].dst_bits
    section = state.dst_capacity * (2 if bits == 32 else 1)
    return [(slot, held) for slot, held in enumerate(dst.formats) if held or slot % section < state.dst_capacity]


def _settings(state: CoreState, width: int, scheme: ColourScheme) -> list[Row]:
    settings = (Row(f"{name} ", scheme.dim).add(value) for name, value in sorted(state.settings.items()))
    rows = flowed(settings, width - 1)
    parts = ([row] if row.width < width else paragraph(row.text, width - 1) for row in rows)
    return [Row(" ").join(row) for part in parts for row in part]


def _refused(cbs: list[CircularBuffer], width: int, scheme: ColourScheme) -> Sheet:
    rows = paragraph(f"These {sum(cb.size for cb in cbs):,} B did not fit in L1:", width, scheme.error)
    for cb in cbs:
        rows.append(Row(f"{cb.index:>3} ", scheme.bold).add(cb.name))
        rows.append(Row(f"    {cb.size:,} B in {count(cb.capacity, 'page')}", scheme.dim))
    return Sheet(rows, "refused")
