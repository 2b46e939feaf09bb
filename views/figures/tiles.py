"""The tiles view: the logical shape inside its padding, then one tile with its faces, then some of its values."""

from functools import partial

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from engine.effects import marks as marking
from engine.explain.places import index_text, number_text
from engine.hardware import codec
from engine.hardware.addresses import ceil_div
from engine.hardware.tiles import FACE, TILE
from engine.recording.model import Op
from engine.recording.replay import Replay
from engine.recording.snapshots import Snapshot
from views import palette
from views.data.choices import choose_tensor, findings_of, op_title, require_detail, written_by
from views.data.surfaces import TensorSurface
from views.errors import NotApplicable
from views.figures import heat
from views.figures.matrix import Matrix, covering, index_margin, proportioned, window_around
from views.figures.sheet import BODY, LEFT, MUTED, PAPER, RIGHT, TINY, Box, Sheet, enlargement, fill_of
from views.figures.subject import Subject
from views.layout_report import padding_text

_ENLARGED = enlargement("to the right")
_SIDE = 288.0  # The enlarged tile is this many points wide.
_NUMBER_ROWS, _NUMBER_COLUMNS = 16, 6
_PADDING_READ = 1 << 21  # At most this many elements are read to describe the padding.
_LABELLED_PAGES = 144


def draw(subject: Subject) -> Figure:
    recording, op = subject.recording, subject.op
    require_detail(recording, op)
    step = subject.step
    name, snapshot = choose_tensor(recording, op, subject.tensor, partial(_interest, op, step))
    if step is not None and name.startswith("input"):
        raise NotApplicable(f"It draws {name} as the op found it, so it takes no step. An output does.")
    spec = snapshot.spec
    if not spec.volume:
        raise NotApplicable(f"{op_title(op)} has an empty {name}, {spec.describe()}, so there is no tile to draw.")
    surface = TensorSurface(Replay(recording), op, snapshot, step)
    sheet = subject.sheet(
        f"{'Tiles' if spec.tiled else 'Rows'} of {op.name}'s {name}" + (f" at step {step}" if step is not None else "")
    )
    pages = (
        "Tiles: {:,} down, {:,} across.".format(*spec.page_grid)
        if spec.tiled
        else "Row-major data has no tiles or faces."
    )
    sheet.paragraph(f"{snapshot.describe()}. {pages} {padding_text(spec)} {_what_padding_holds(surface, name)}")

    focus = _focus(subject, surface)
    rows, columns = (
        range(at // TILE * TILE, min(at // TILE * TILE + TILE, size))
        for at, size in zip(focus, spec.matrix_shape, strict=True)
    )
    near = window_around(rows, focus[0], _NUMBER_ROWS), window_around(columns, focus[1], _NUMBER_COLUMNS)
    cells = surface.window(rows, columns)
    is_padding = cells.states == palette.PADDING
    limit = heat.reach(cells.values[~is_padding]) or heat.reach(cells.values)

    top, margin = sheet.y + 40, index_margin(spec)
    numbers_left = RIGHT - _NUMBER_COLUMNS * heat.NUMBER_WIDTH
    tile_left = numbers_left - margin - 14 - _SIDE
    whole = _draw_whole(sheet, surface, Box(LEFT + margin, top, tile_left - LEFT - 2 * margin - 14, _SIDE))
    tile_box = proportioned(len(rows), len(columns), Box(tile_left, top, _SIDE, _SIDE))
    tile = Matrix(sheet, spec, tile_box, rows, columns)
    numbers_box = Box(numbers_left, top, len(near[1]) * heat.NUMBER_WIDTH, len(near[0]) * _SIDE / _NUMBER_ROWS)
    numbers = Matrix(sheet, spec, numbers_box, *near)
    for matrix, shown, gid in ((tile, cells, "tile"), (numbers, surface.window(*near), "values")):
        heat.paint(sheet, matrix.box, shown.values, shown.states, limit, gid)
        matrix.draw_lines(faces=True)
        matrix.outline_data()
        matrix.draw_indices()
    sheet.box(whole.part(rows, columns).at_least(3).grown(1.5), edge=_ENLARGED)
    sheet.box(tile.part(*near).grown(1.5), edge=_ENLARGED)

    page = spec.page_of(*focus)[0]
    titles = (
        (whole, "Whole tensor" + (", not to scale" if whole.is_stretched else "")),
        (tile, f"Tile {page:,}" if spec.tiled else f"{len(rows)}×{len(columns)} of its elements"),
        (numbers, f"Values near {index_text(spec.index_of(*focus))}"),
    )
    for (matrix, title), end in zip(titles, (tile_left - 8, numbers_left - 8, RIGHT), strict=True):
        sheet.text(matrix.box.x, top - 24, title, BODY, bold=True, room=end - matrix.box.x)
    if spec.tiled:
        for face in range(2):
            x = tile_box.x + (face + 0.5) * FACE * tile.columns.pitch
            sheet.text(x, tile_box.bottom + 9, f"faces {face} and {face + 2}", TINY, align="center", colour=MUTED)
    sheet.y = max(matrix.box.bottom for matrix, _ in titles) + 14
    sheet.legend()
    if limit:
        heat.draw_scale(sheet, LEFT, sheet.y + 6, "value, where enlarged", limit)
        sheet.y += 14
    return sheet.finish()


def _interest(op: Op, step: int | None, snapshot: Snapshot) -> bool:
    """An op that did not finish has only its inputs to show, and a faulty one its output; or else tiles come first."""
    if step is not None:
        return snapshot in written_by(op)
    return snapshot in op.inputs if op.error else op.faulty or snapshot.spec.tiled


def _focus(subject: Subject, surface: TensorSurface) -> tuple[int, int]:
    """The first wrong element, or else the corner where the padding begins."""
    spec = surface.spec
    if surface.golden is not None and surface.golden.wrong is not None:
        return spec.cell_of(spec.first_index(surface.golden.wrong))
    blamed = [finding.index for finding in findings_of(subject.recording, subject.op) if finding.index is not None]
    if blamed and surface.snapshot in subject.op.outputs[:1]:
        return spec.cell_of(blamed[0])
    row, column = (
        size - 1 if size < padded else 0 for size, padded in zip(spec.shape_2d[-2:], spec.padded_2d[-2:], strict=True)
    )
    return row, column


def _draw_whole(sheet: Sheet, surface: TensorSurface, room: Box) -> Matrix:
    spec, (height, width) = surface.spec, surface.spec.matrix_shape
    matrix = Matrix(sheet, spec, proportioned(height, width, room), range(height), range(width))
    states = (
        _states_by_page(surface, matrix) if matrix.is_sampled else surface.window(range(height), range(width)).states
    )
    looks = list(palette.CELL_STATES)
    looks[palette.DATA] = looks[palette.DATA]._replace(colour=palette.SKY)
    # One wrong element may be a single pixel, too small for a hatch.
    fills = [look.colour if state == palette.WRONG else fill_of(look) for state, look in enumerate(looks)]
    sheet.image(matrix.box, np.array([to_rgb(fill) for fill in fills])[states], "whole")
    for state in np.unique(states):
        sheet.key(looks[state])
        if looks[state].hatch:
            sheet.hatch(covering(states == state, matrix.box), looks[state], "whole")
    matrix.draw_lines()
    matrix.draw_indices()
    for page in matrix.visible_pages(_LABELLED_PAGES) if spec.tiled else ():
        sheet.label(matrix.page_box(page), f"tile {page}", str(page), backing=PAPER)
    return matrix


def _states_by_page(surface: TensorSurface, matrix: Matrix) -> np.ndarray:
    """Each sample takes the worst state of the pages that it stands for, so that one wrong element still shows."""
    states = surface.page_states()
    states[states == palette.PADDING] = palette.DATA
    for axis, ruler in enumerate((matrix.rows, matrix.columns)):
        states = np.maximum.reduceat(states, ruler.samples // surface.spec.page_shape[axis], axis)
    return np.where(matrix.logical(), states, palette.PADDING)


def _what_padding_holds(surface: TensorSurface, name: str) -> str:
    spec = surface.spec
    if not spec.has_padding:
        return ""
    rows, columns = np.divmod(np.arange(spec.page_count), spec.page_grid[1])
    height, width = spec.page_shape
    padded = np.flatnonzero(~spec.is_logical((rows + 1) * height - 1, (columns + 1) * width - 1))
    pages = padded[:: ceil_div(len(padded) * spec.page_elements, _PADDING_READ)]
    raw, marks = surface.pages(pages)
    written = ~spec.logical_elements(pages) & (marking.of_elements(marks, spec.dtype) & marking.UNWRITTEN == 0)
    if not written.any():
        return "Nothing has written the padding."
    values = np.unique(heat.as_floats(codec.unpack(raw, spec.dtype)[written]))
    finite = values[np.isfinite(values)]
    named = [number_text(value) for value in values.tolist() if len(finite) <= 3 or not np.isfinite(value)]
    if len(finite) > 3:
        named.insert(0, f"values from {number_text(finite[0])} to {number_text(finite[-1])}")
    held = " and ".join(filter(None, [", ".join(named[:-1]), named[-1]]))
    ops, number = surface.replay.recording.ops, surface.snapshot.padding_op
    writer = f", left by op {number}, {ops[number].name}" if surface.step is None and 0 <= number < len(ops) else ""
    sample = f" (judging by {len(pages):,} of {len(padded):,} pages)" if len(pages) < len(padded) else ""
    return f"The padding of {name} holds {held}{sample}{writer}."
