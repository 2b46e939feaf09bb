"""The tensor or slot at the cursor as a grid. Only the cells in view are read, so any size is as quick."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from engine.hardware.tiles import FACE, TILE
from engine.placement.spec import TensorSpec
from views import palette
from views.data.placement import page_owners
from views.data.surfaces import SlotSurface, Surface, TensorSurface
from views.terminal.colour_scheme import ColourScheme
from views.terminal.navigation.cursor import CbSlot, DstSlot, OpTensor
from views.terminal.navigation.scene import Scene
from views.terminal.panes import cells as looks
from views.terminal.panes.axes import FACE_LINE, SHARD_LINE, TILE_LINE, Axis, Border, cells
from views.terminal.panes.cells import Mode, Painted
from views.terminal.sheet import Row, Sheet, paragraph

_DROPPED = "This op was dropped. r runs the script again and keeps it."
# By weight of line.
_DOWN, _ACROSS = " ┊│┃", " ┈─━"
_CROSSINGS = ("", " ┼│┃", " ─┼╂", " ━┿╋")


class Zoom(IntEnum):
    PAGES, HEAT, NUMBERS = range(3)


@dataclass
class Lens:
    """How the grid is looked at. `origin` is its top left cell, which drawing keeps up with the cursor."""

    zoom: Zoom = Zoom.NUMBERS
    mode: Mode = Mode.VALUE
    origin: tuple[int, int] = (0, 0)

    def zoom_on(self, scene: Scene) -> Zoom:
        """A slot is one page."""
        return self.zoom if isinstance(scene.target, OpTensor) else max(self.zoom, Zoom.HEAT)

    def reset(self) -> None:
        self.zoom, self.mode, self.origin = Zoom.NUMBERS, Mode.VALUE, (0, 0)

    def zoom_by(self, direction: int, scene: Scene) -> None:
        self.zoom = Zoom(max(min(self.zoom_on(scene) + direction, Zoom.NUMBERS), Zoom.PAGES))

    def switch_mode(self) -> None:
        """Whole pages have no value to show, so it zooms in from them."""
        modes = list(Mode)
        self.mode, self.zoom = modes[(modes.index(self.mode) + 1) % len(modes)], max(self.zoom, Zoom.HEAT)

    def stride(self, scene: Scene) -> tuple[int, int]:
        """The elements that one cell on the screen stands for."""
        return scene.surface.spec.page_shape if scene.surface and self.zoom_on(scene) is Zoom.PAGES else (1, 1)


def tiles_sheet(scene: Scene, lens: Lens, remark: str, width: int, height: int, scheme: ColourScheme) -> Sheet:
    surface = scene.surface
    if surface is None:
        reason = "The tensor has no element." if scene.target else "There is no tensor here."
        return Sheet(paragraph(_DROPPED if scene.op.dropped else reason, width, scheme.dim))
    spec, zoom, stride = surface.spec, lens.zoom_on(scene), lens.stride(scene)
    cursor = (scene.cell[0] // stride[0], scene.cell[1] // stride[1])
    here = surface.window(*(range(at, at + 1) for at in scene.cell))
    has_golden = here.golden is not None or lens.mode in (Mode.VALUE, Mode.BITS)
    mode = lens.mode if has_golden else Mode.VALUE
    gutter = len(_row_label(spec, spec.matrix_shape[0] - 1)) + 1
    down, across = _axes(spec, zoom, mode, width - gutter)
    footer_rows = 2 if height > 8 else 1
    rows = down.window(lens.origin[0], cursor[0], height - 1 - footer_rows)
    columns = across.window(lens.origin[1], cursor[1], width - gutter)
    spans = [range(cells(entries)[0], cells(entries)[-1] + 1) for entries in (rows, columns)]
    lens.origin = spans[0].start, spans[1].start
    painted, legend = _paint(scene, surface, zoom, mode, spans, across.cell, scheme)
    text, style = painted[cursor[0] - spans[0].start][cursor[1] - spans[1].start]
    painted[cursor[0] - spans[0].start][cursor[1] - spans[1].start] = _marked(text), style + scheme.cursor
    lines = [Row(" " * gutter).join(_ruler(columns, across.cell, stride[1], cursor[1], scheme))]
    for entry in rows:
        if isinstance(entry, Border):
            lines.append(Row(" " * gutter + _rule(entry, columns, across.cell), scheme.border))
            continue
        line = Row(
            f"{_row_label(spec, entry * stride[0]):>{gutter - 1}} ", scheme.accent if entry == cursor[0] else scheme.dim
        )
        for column in columns:
            if isinstance(column, Border):
                line.add(_DOWN[column.weight], scheme.border)
            else:
                line.add(
                    *painted[entry - spans[0].start][column - spans[1].start], (entry * stride[0], column * stride[1])
                )
        lines.append(line)
    footer = [looks.reading(here, (0, 0), spec.dtype, scheme), legend][:footer_rows]
    shown = (
        ("tiles" if spec.tiled else "sticks")
        if zoom is Zoom.PAGES
        else mode.value + (" heat" if zoom is Zoom.HEAT else "")
    )
    caption = " · ".join(filter(None, (shown, "" if has_golden else f"no {lens.mode.value} here", remark)))
    return Sheet(lines, _title(scene, spec), caption, footer=footer)


def _title(scene: Scene, spec: TensorSpec) -> str:
    if isinstance(scene.target, OpTensor):
        return f"{scene.target}{' at the end' if scene.target.final else ''} · {spec.describe()}"
    name = scene.state.layout[scene.target.cb].name if isinstance(scene.target, CbSlot) and scene.state else ""
    return " · ".join(filter(None, (scene.target_name, name, _format_text(scene, spec))))


def _format_text(scene: Scene, spec: TensorSpec) -> str:
    """A recording widens what a 16-bit DST holds."""
    if isinstance(scene.surface, SlotSurface) and scene.surface.cleared:
        return "cleared"
    if isinstance(scene.target, DstSlot) and scene.launch and scene.launch.events.cores[scene.core].dst_bits == 16:
        return f"16-bit, shown as {spec.dtype.label}"
    return spec.dtype.label


def _row_label(spec: TensorSpec, row: int) -> str:
    """Every index but the last, each as wide as it gets."""
    index = np.unravel_index(row, spec.padded_2d[:-1])
    return ",".join(f"{at:>{len(str(size - 1))}}" for at, size in zip(index, spec.padded_2d, strict=False))


def _axes(spec: TensorSpec, zoom: Zoom, mode: Mode, room: int) -> tuple[Axis, Axis]:
    shard = None if spec.memory.interleaved or spec.memory.shard_spec is None else spec.memory.shard_spec.extent
    counts, stride = (spec.page_grid, spec.page_shape) if zoom is Zoom.PAGES else (spec.matrix_shape, (1, 1))
    width = looks.number_width(spec.dtype, mode)
    if zoom is Zoom.HEAT:
        # One column a cell, where that is what it takes to show a whole tile.
        width = 2 if room > 2 * min(counts[1], TILE) else 1
    elif zoom is Zoom.PAGES:
        labelled = len(str(spec.page_count - 1)) + 2
        width = labelled if labelled * counts[1] < room else 2
    periods: list[dict[int, int]] = [{}, {}]
    for axis, found in enumerate(periods):
        if spec.tiled and zoom is not Zoom.PAGES:
            found |= {FACE_LINE: FACE, TILE_LINE: TILE}
        elif axis == 0 and spec.padded_2d[-2] > stride[0]:
            found[TILE_LINE] = spec.padded_2d[-2] // stride[0]
        if shard:
            found[SHARD_LINE] = max(shard[axis] // stride[axis], 1)
    return Axis(counts[0], 1, periods[0]), Axis(counts[1], width, periods[1])


def _paint(
    scene: Scene, surface: Surface, zoom: Zoom, mode: Mode, spans: list[range], width: int, scheme: ColourScheme
) -> tuple[Painted, Row]:
    spec, legend = surface.spec, Row()
    if zoom is Zoom.PAGES:
        assert isinstance(surface, TensorSurface)
        window, shards, kin = np.ix_(*spans), None, np.zeros([len(span) for span in spans], bool)
        if buffer := surface.snapshot.buffer:
            owners = scene.remembered(("page owners", spec), lambda: page_owners(spec, scene.chip))
            shards, kin = owners[window] if buffer.pages.shard else None, owners[window] == owners.flat[scene.page]
            legend.add(f"■ in the cursor's {'shard' if buffer.pages.shard else 'bank'}", scheme.dim)
        states = surface.page_states()[window]
        labels = window[0] * spec.page_grid[1] + window[1] if width > 2 else None
        painted = looks.pages(states, shards, kin, labels, width, scheme)
    else:
        found = surface.window(*spans)
        states = found.states
        if zoom is Zoom.HEAT:
            painted, legend = looks.heat(found, mode, width, scheme)
        else:
            painted = looks.numbers(found, mode, spec.dtype, scheme)
            legend.add(
                "shared exponent:sign and digits" if mode is Mode.BITS and spec.dtype.is_block else "", scheme.dim
            )
    for state in np.unique(states[states != palette.DATA]).tolist():
        legend.add("  " if legend.width else "").join(scheme.key_to(palette.CELL_STATES[state]))
    return painted, legend


def _marked(text: str) -> str:
    """The cursor has a glyph of its own, so that it shows without colour."""
    return "◆".ljust(len(text)) if text.isspace() or len(text) == 1 else text[:-1] + "◂"


def _rule(line: Border, columns: list[int | Border], width: int) -> str:
    crossings, across = _CROSSINGS[line.weight], _ACROSS[line.weight]
    return "".join(crossings[column.weight] if isinstance(column, Border) else across * width for column in columns)


def _ruler(columns: list[int | Border], width: int, stride: int, cursor: int, scheme: ColourScheme) -> Row:
    """Every column's number where there is room, and otherwise every eighth."""
    row, reached = Row(), 0
    is_roomy = len(str(cells(columns)[-1] * stride)) < width
    for column in columns:
        if isinstance(column, int) and (is_roomy or column % 8 == 0) and reached >= row.width:
            label = f"{column * stride} "
            row.add(" " * (reached - row.width))
            row.add(label.rjust(width) if width > 2 else label, scheme.accent if column == cursor else scheme.dim)
        reached += 1 if isinstance(column, Border) else width
    return row
