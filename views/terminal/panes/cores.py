"""The core grid and the DRAM banks: who holds the tensor at the cursor, and what each core is doing."""

from engine.events.log import Events
from engine.events.tables import NONE
from engine.hardware.addresses import node_on_chip, split_address
from engine.hardware.cores import CoreCoord
from views import palette
from views.data.placement import Owner, owners
from views.terminal.colour_scheme import ColourScheme
from views.terminal.navigation.scene import Scene
from views.terminal.panes.mesh import mesh_rows
from views.terminal.sheet import Row, Sheet, flowed, paragraph
from views.text import count

_IDLE, _NOT_BEGUN, _WORKING, _DONE, _FAULT = STATES = (
    palette.Look("idle", palette.GREY, "·"),
    palette.Look("not begun", palette.GREY, "○"),
    palette.Look("working", palette.SKY, "●"),
    palette.Look("done", palette.GREEN, "✓"),
    palette.Look("fault", palette.VERMILION, "✗"),
)


def _spans(events: Events) -> dict[CoreCoord, tuple[int, int, bool]]:
    """For each core, its first and last call, and whether all its threads came to their end."""
    spans = {}
    for core, threads in events.threads_on.items():
        made = [events.calls_by_thread[thread] for thread in threads]
        ends = [int(calls[end]) for calls in made if len(calls) for end in (0, -1)] or [NONE]
        spans[core] = min(ends), max(ends), all(events.threads[thread].finished for thread in threads)
    return spans


def _core_states(scene: Scene) -> dict[CoreCoord, palette.Look]:
    launch, states = scene.launch, {}
    if launch is None:
        return {}
    now = launch.call_of(scene.step)
    for core, (first, last, is_finished) in scene.remembered(("spans", launch), lambda: _spans(launch.events)).items():
        states[core] = _DONE if is_finished and now >= last else _NOT_BEGUN if now < first else _WORKING
        if scene.is_deadlocked and not is_finished:
            states[core] = _FAULT
    reached = (f for f in scene.recording.errors if f.op == scene.op.index and f.step <= scene.step)
    return states | {finding.core: _FAULT for finding in reached if finding.core}


def _chip_states(scene: Scene, states: dict[CoreCoord, palette.Look]) -> dict[int, palette.Look]:
    found = {}
    for part in scene.op.parts:
        own = {look for core, look in states.items() if core.chip == part.chip}
        found[part.chip] = _FAULT if _FAULT in own else _WORKING if len(own) > 1 else next(iter(own), _IDLE)
    return found


def _holders(scene: Scene) -> dict[int, Owner]:
    """By node."""
    snapshot = scene.tensor.snapshot if scene.tensor else None
    if snapshot is None or snapshot.buffer is None or not snapshot.spec.page_count:
        return {}
    found = scene.remembered(("owners", snapshot.spec), lambda: owners(snapshot.spec, scene.chip))
    return {node: owner for node, owner in zip(snapshot.buffer.pages.nodes, found, strict=True) if owner.pages}


def cores_sheet(scene: Scene, width: int, scheme: ColourScheme) -> Sheet:
    chip, states, holders = scene.chip, _core_states(scene), _holders(scene)
    snapshot = scene.tensor.snapshot if scene.tensor else None
    is_sharded = bool(snapshot and snapshot.buffer and snapshot.buffer.pages.shard)
    pitch = max(min((width - 2) // chip.grid.x, 5), 2)
    here = split_address(scene.element.address)[0] if scene.element else None
    rows = [
        Row(
            "  "
            + "".join(f"{x if pitch > 2 else x % 10:>{max(pitch - 1, 2)}}".ljust(pitch) for x in range(chip.grid.x)),
            scheme.dim,
        )
    ]
    for y in range(chip.grid.y):
        rows.append(Row(f"{y:<2}", scheme.dim))
        for core in (CoreCoord(x, y).on_chip(scene.core.chip) for x in range(chip.grid.x)):
            node, look = chip.node_of[core], states.get(core, _IDLE)
            text, style, uneven = look.glyph, scheme.of(look.colour), False
            if owner := holders.get(node):
                style, uneven = scheme.on(palette.owner_colour(owner.number)), is_sharded and owner.pages < owner.room
                fits = len(str(owner.number)) + (1 if uneven and core == scene.core else 0) < pitch
                if look is not _FAULT and (is_sharded or look is _IDLE):
                    text = str(owner.number) if is_sharded and fits else "▪"
            text = f"{'▸' if core == scene.core else ''}{text}{'*' if uneven else ''}"
            text = text.rjust(pitch if uneven else max(pitch - 1, 2)).ljust(pitch)[:pitch]
            rows[-1].add(text, style + scheme.cursor if core == scene.core else style, node)
    banks = [Row("DRAM", scheme.dim)]
    dram_nodes = [node_on_chip(node, scene.core.chip) for node in chip.dram_nodes]
    for number, node in enumerate(dram_nodes):
        owner = holders.get(node)
        style = scheme.on(palette.owner_colour(owner.number)) if owner else scheme.border
        banks.append(
            Row(f"{'▸' if node == here else ''}{number}", style + scheme.cursor if node == here else style, node)
        )
    rows += flowed(banks, width, " ")
    on_bank = here in dram_nodes
    anchor = range(scene.core.y + 1, scene.core.y + 2)
    if (owner := holders.get(here if on_bank and here else chip.node_of[scene.core])) and scene.tensor:
        shard = f"shard {owner.number}, " if is_sharded else ""
        share = f"{owner.pages:,} of {count(owner.room, 'page')}" if is_sharded else count(owner.pages, "page")
        rows += paragraph(f"{owner.name}: {shard}{share} of {scene.tensor}", width)
    legend = [scheme.key_to(look) for look in STATES if look is _IDLE or look in states.values()]
    if is_sharded and any(owner.pages < owner.room for owner in holders.values()):
        legend.append(Row("* uneven shard", scheme.dim))
    caption = "" if snapshot is None else snapshot.spec.memory.describe() if snapshot.buffer else "on the host"
    if len(caption) > width - 3:
        caption, _, shards = caption.partition(", ")
        rows += paragraph(shards, width)
    mesh = mesh_rows(scene, _chip_states(scene, states), width, scheme) if len(scene.op.parts) > 1 else []
    return Sheet(rows + flowed(legend, width, " "), str(scene.tensor or ""), caption, anchor, mesh)
