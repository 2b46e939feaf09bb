"""The shards view: a tensor cut into shards or pages, beside the cores or banks that hold them."""

import numpy as np
from matplotlib.figure import Figure

from engine.hardware.addresses import ceil_div
from engine.hardware.cores import CoreCoord
from engine.recording.snapshots import Snapshot
from views import palette
from views.data.choices import choose_tensor, op_title, ops_that, outputs_and_inputs
from views.data.placement import Owner
from views.errors import NotApplicable
from views.figures import lettering
from views.figures.matrix import Matrix, Ruler, index_margin, proportioned
from views.figures.sheet import BODY, FAINT, LEFT, MUTED, RIGHT, SMALL, TINY, Box, Sheet, Stroke, tint
from views.figures.subject import Subject, severity_ink
from views.layout_report import Footprint, config_expression, padding_text
from views.text import count

_HOLDERS_LEFT, _HEIGHT = 450.0, 400.0
# So much of an interleaved tensor is drawn, as the pattern only repeats beyond it.
_PAGES_DOWN, _PAGES_ACROSS, _ROWS_DOWN = 12, 8, 32
_LABELLED_PAGES = 200
_OUTLINE = Stroke("", MUTED, 0.6)
_UNUSED = Stroke("", FAINT, 0.6)
_IDLE = Stroke("in the shard grid, but given no shard", MUTED, 1.0, (0, (3, 2)))
_HOLE = palette.Look("allocated, but holds no page", palette.GREY, "", "....")


def draw(subject: Subject) -> Figure:
    recording, op = subject.recording, subject.op
    name, snapshot = choose_tensor(recording, op, subject.tensor, _interest)
    if snapshot.buffer is None or not snapshot.spec.volume:
        why = "is on the host" if snapshot.buffer is None else "is empty"
        others = ops_that(
            recording, lambda op: any(map(_interest, outputs_and_inputs(op).values())), "use device memory"
        )
        raise NotApplicable(f"{op_title(op)} has no pages to place: its {name} {why}. {others}")
    footprint = Footprint(snapshot.spec, recording.chip)
    sheet = subject.sheet(f"{'Shards' if footprint.pages.shard else 'Pages'} of {op.name}'s {name}")
    sheet.paragraph(f"{snapshot.describe()}, at {snapshot.buffer.address:#x}. {footprint.spread_text()}")
    _draw_placement(sheet, footprint)
    return sheet.finish()


def _interest(snapshot: Snapshot) -> int:
    """Zero without pages on the device, and the most if they are sharded."""
    if not snapshot.buffer or not snapshot.spec.volume:
        return 0
    return 2 if snapshot.spec.memory.is_sharded() else 1


def draw_layout(footprint: Footprint, remark: str = "") -> Figure:
    spec, sheet = footprint.spec, Sheet()
    if not spec.volume:
        raise NotApplicable(f"A {spec.describe()} tensor is empty, so there is no page to draw.")
    sheet.heading(f"{spec.describe()}, {spec.memory.describe()}, on {footprint.chip.name}")
    sheet.paragraph(f"{remark} {padding_text(spec)} {footprint.spread_text()}".strip())
    sheet.paragraph(footprint.fit_text(), MUTED if footprint.fits else severity_ink("error"))
    _draw_placement(sheet, footprint)
    sheet.paragraph(config_expression(spec.memory, one_line=True), MUTED, size=SMALL)
    return sheet.finish()


def _draw_placement(sheet: Sheet, footprint: Footprint) -> None:
    top, margin = sheet.y + 40, index_margin(footprint.spec)
    room = Box(LEFT + margin, top, _HOLDERS_LEFT - LEFT - margin - 64, _HEIGHT)
    title, bottom = (_draw_shards if footprint.pages.shard else _draw_pages)(sheet, footprint, room)
    sheet.text(room.x, top - 24, title, BODY, bold=True, room=_HOLDERS_LEFT - room.x - 10)
    holders = Box(_HOLDERS_LEFT, top, RIGHT - _HOLDERS_LEFT, _HEIGHT)
    in_dram = footprint.pages.in_dram
    sheet.text(holders.x, top - 24, "DRAM banks" if in_dram else "L1 of the cores, by x and y", BODY, bold=True)
    sheet.y = max(bottom, (_draw_banks if in_dram else _draw_cores)(sheet, footprint, holders)) + 4
    sheet.legend()
    note = "A bank or core lists its pages in the order of their addresses; – is room that holds none."
    sheet.paragraph(note, MUTED, size=SMALL)


def _gid(owner: Owner) -> str:
    return owner.name.replace("(", "").replace(")", "").replace(",", "-").replace(" ", "-")


def _short_name(owner: Owner) -> str:
    return str(owner.core) if owner.core else owner.name.removeprefix("DRAM ")


def _fill(owner: Owner) -> tuple[float, float, float]:
    return tint(palette.owner_colour(owner.number))


def _label_page(sheet: Sheet, cell: Box, page: int, owner: Owner) -> None:
    held = _short_name(owner)
    in_full = owner.name.removeprefix("DRAM ")
    wordings = (
        f"page {page}\n{in_full}",
        f"page {page}\n{held}",
        f"page {page} in {held}",
        f"{page}\n{held}",
        str(page),
    )
    sheet.label(cell, *wordings, backing=_fill(owner))


def _draw_pages(sheet: Sheet, footprint: Footprint, room: Box) -> tuple[str, float]:
    spec = footprint.spec
    down = min(spec.page_grid[0], _PAGES_DOWN if spec.tiled else _ROWS_DOWN)
    across = min(spec.page_grid[1], _PAGES_ACROSS)
    box = room._replace(height=min(down * 24, room.height))
    if spec.tiled:
        side = min(room.width / across, room.height / down, 120)
        box = room._replace(width=across * max(side, min(44, room.width / across)), height=down * side)
    matrix = Matrix(sheet, spec, box, range(down * spec.page_shape[0]), range(across * spec.page_shape[1]))
    for page in matrix.visible_pages(down * across):
        owner, cell = footprint.owners[footprint.pages.owner_and_slot(page)[0]], matrix.page_box(page)
        sheet.box(cell, _fill(owner), None if spec.tiled else _OUTLINE, f"page-{page}-{_gid(owner)}")
        _label_page(sheet, cell, page, owner)
    matrix.hatch_padding()
    matrix.draw_lines(cells=False)
    matrix.draw_indices()
    if (down, across) == spec.page_grid:
        return f"The tensor, a {'tile' if spec.tiled else 'row'} a page", box.bottom
    rows, columns = spec.page_grid
    return f"The first {down}×{across} of its {rows:,}×{columns:,} pages", box.bottom


def _draw_shards(sheet: Sheet, footprint: Footprint, room: Box) -> tuple[str, float]:
    spec, across = footprint.spec, footprint.pages.shards_across
    assert spec.memory.shard_spec is not None
    (height, width), (shard_height, shard_width) = spec.matrix_shape, spec.memory.shard_spec.extent
    down = ceil_div(height, shard_height)
    # Uneven last shards keep their full size, and so reach past the tensor; by at most as much again, in the picture.
    rows, columns = min(down * shard_height, 2 * height), min(across * shard_width, 2 * width)
    full = proportioned(rows, columns, room)
    full = full._replace(
        width=max(full.width, min(across * 96, room.width)), height=max(full.height, min(down * 32, room.height))
    )
    box = full._replace(width=full.width * width / columns, height=full.height * height / rows)
    beyond = [
        Box(box.right, box.y, full.right - box.right, full.height),
        box._replace(y=box.bottom, height=full.bottom - box.bottom),
    ]
    sheet.areas([hole for hole in beyond if min(hole.width, hole.height) > 1e-6], _HOLE, "holes")
    matrix = Matrix(sheet, spec, box, range(height), range(width))
    pages = matrix.visible_pages(_LABELLED_PAGES)
    first = matrix.page_box(0)
    numbered = bool(pages) and first.height >= 10 and first.width >= lettering.width(str(pages[-1]), TINY) + 4
    named = True
    for owner in footprint.owners:
        row, column = divmod(owner.number, across)
        part = matrix.part(
            range(row * shard_height, (row + 1) * shard_height), range(column * shard_width, (column + 1) * shard_width)
        )
        sheet.box(part, _fill(owner), name=f"shard-{owner.number}-{_gid(owner)}")
        if not numbered:
            shard, held = f"shard {owner.number}", _short_name(owner)
            wordings = (f"{shard}\n{owner.name}", f"{shard} in {owner.name}", held, f"#{owner.number}")
            named &= sheet.label(part, *wordings, backing=_fill(owner))
    for page in pages if numbered else ():
        _label_page(sheet, matrix.page_box(page), page, footprint.owners[footprint.pages.owner_and_slot(page)[0]])
    matrix.hatch_padding()
    if not spec.tiled:
        matrix.rule(*spec.page_shape, Stroke("page", MUTED, 0.4), closest=6)
    matrix.draw_lines(cells=False)
    matrix.draw_indices()
    if numbered or not named:
        _number_shards(sheet, full, down, across)
    return "The tensor" + (", not to scale" if matrix.is_stretched else ""), full.bottom + 12


def _number_shards(sheet: Sheet, box: Box, down: int, across: int) -> None:
    """In the margin, where the shards themselves have no room for it."""
    if across == 1:
        for number, y in Ruler(range(down), box.y, box.height).ticks(12, 1):
            sheet.text(box.right + 5, y, f"shard {number}", TINY, colour=MUTED)
    elif down == 1:
        for number, x in Ruler(range(across), box.x, box.width).ticks(42, 1):
            sheet.text(x, box.bottom + 9, f"shard {number}", TINY, align="center", colour=MUTED)


def _draw_cores(sheet: Sheet, footprint: Footprint, room: Box) -> float:
    grid, shard = footprint.chip.grid, footprint.spec.memory.shard_spec
    held = {owner.core: owner for owner in footprint.owners if owner.pages}
    left = room.x + 12
    width, height = min((room.right - left) / grid.x, 80), min(room.height / grid.y, 44)
    for x in range(grid.x):
        sheet.text(left + (x + 0.5) * width, room.y - 7, str(x), TINY, align="center", colour=MUTED)
    for y in range(grid.y):
        sheet.text(left - 3, room.y + (y + 0.5) * height, str(y), TINY, align="right", colour=MUTED)
    for core in footprint.chip.cores:
        cell = Box(left + core.x * width, room.y + core.y * height, width, height).grown(-1.5)
        if core in held:
            owner = held[core]
            name = f"{'shard' if footprint.pages.shard else 'bank'} {owner.number}"
            _draw_holder(sheet, footprint, owner, cell, [name, f"#{owner.number}"])
        else:
            idle = footprint.pages.shard and shard and shard.grid.contains(core)
            sheet.box(cell, edge=_IDLE if idle else _UNUSED, name=f"{'idle' if idle else 'unused'}-{core.x}-{core.y}")
    return room.y + grid.y * height


def _draw_banks(sheet: Sheet, footprint: Footprint, room: Box) -> float:
    chip, shard = footprint.chip, footprint.spec.memory.shard_spec
    held = {owner.name: owner for owner in footprint.owners if owner.pages}
    height = 24.0
    for bank, node in enumerate(chip.dram_nodes):
        cell = Box(room.x + 40, room.y + bank * height, room.width - 40, height).grown(-1.5)
        sheet.text(room.x, cell.centre[1], f"bank {bank}")
        if owner := held.get(chip.node_name(node)):
            _draw_holder(sheet, footprint, owner, cell, [f"shard {owner.number}" if footprint.pages.shard else ""])
        else:
            idle = footprint.pages.shard and shard and shard.grid.contains(CoreCoord(bank, 0))
            sheet.box(cell, edge=_IDLE if idle else _UNUSED)
    return room.y + chip.dram_banks * height


def _draw_holder(sheet: Sheet, footprint: Footprint, owner: Owner, cell: Box, names: list[str]) -> None:
    """A core or a bank, with its pages in the order of their addresses, as far as there is room."""
    sheet.box(cell, _fill(owner), _OUTLINE, _gid(owner))
    pages = footprint.pages.page_at(owner.number, np.arange(min(owner.room, 24)))
    slots = [str(page) if 0 <= page < footprint.spec.page_count else "–" for page in pages.tolist()]
    total = count(owner.pages, "page")
    if owner.pages < owner.room and footprint.pages.shard:
        total = f"{owner.pages:,} of {owner.room:,}"
    if cell.width > 4 * cell.height:
        listings = [
            ", ".join(slots[:shown]) + (", …" if shown < owner.room else "") for shown in range(len(slots), 0, -1)
        ]
        sheet.label(cell, *(f"{names[0]}  {total}: {listing}".strip() for listing in listings), size=SMALL)
        return
    contents = ([",".join(slots)] if len(slots) == owner.room else []) + [f"{slots[0]},…\n{total}", f"{slots[0]},…"]
    sheet.label(cell, *(f"{name}\n{content}" for name in names for content in contents), *names)
