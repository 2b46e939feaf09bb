"""Some rows and columns of a tensor's padded matrix, laid over a box: their lines, their indices and their padding."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.hardware.addresses import ceil_div
from engine.hardware.tiles import FACE, TILE
from engine.placement.spec import TensorSpec
from views import palette
from views.figures import lettering
from views.figures.sheet import INK, MUTED, TINY, Box, Sheet, Stroke

CELL_LINE = Stroke("", "#BDBDBD", 0.25)
FACE_LINE = Stroke("face, 16×16", MUTED, 0.7, (0, (4, 2)))
TILE_LINE = Stroke("tile, 32×32", INK, 0.9)
SHARD_LINE = Stroke("shard", INK, 2.0)
DATA_EDGE = Stroke("edge of the logical shape", palette.BLUE, 2.0)
FRAME = Stroke("", INK, 0.9)
MOST_SAMPLES = 512  # A matrix with a longer side is sampled.
_SHORTEST_SIDE = 120.0

Indices = Any  # Rising row or column numbers: a range or an array.


@dataclass(frozen=True)
class Ruler:
    """One side of a matrix."""

    cells: Indices
    start: float
    length: float

    @property
    def pitch(self) -> float:
        return self.length / len(self.cells)

    @property
    def stride(self) -> int:
        """Odd, so that samples do not all fall at one place in their tiles."""
        return ceil_div(len(self.cells), MOST_SAMPLES) | 1

    @property
    def samples(self) -> np.ndarray:
        return np.array(self.cells[:: self.stride], np.int64)

    def at(self, index: int) -> float:
        """Where a row or column begins."""
        return self.start + bisect_left(self.cells, index) * self.pitch

    def borders(self, period: int, closest: float) -> list[float]:
        """Between blocks of `period` cells; none if they would be closer than so many points."""
        blocks = range(int(self.cells[0]) // period + 1, int(self.cells[-1]) // period + 1)
        return [self.at(block * period) for block in blocks] if len(blocks) * closest <= self.length else []

    def blocks_a_line(self, period: int) -> int:
        """1 if there is room for a line after every block; otherwise a power of two that leaves ample room."""
        blocks = int(self.cells[-1]) // period - int(self.cells[0]) // period
        return 1 if blocks * 6 <= self.length else 1 << int(blocks * 12 / self.length).bit_length()

    def ticks(self, spacing: float, period: int) -> list[tuple[int, float]]:
        """Some cells and their middles: every 2ⁿ-th, or the first of every 2ⁿ-th run of `period`."""
        step = 1
        while step * self.pitch < spacing:
            step = period if step < period < 4 * step else step * 2
        return [(int(self.cells[n]), self.start + (n + 0.5) * self.pitch) for n in range(0, len(self.cells), step)]


def proportioned(rows: int, columns: int, room: Box, largest_cell: float = 24.0) -> Box:
    """Square cells, unless that would leave a sliver."""
    cell = min(room.width / columns, room.height / rows, largest_cell)
    width, height = (max(count * cell, min(_SHORTEST_SIDE, count * largest_cell)) for count in (columns, rows))
    return Box(room.x, room.y, min(width, room.width), min(height, room.height))


def row_name(spec: TensorSpec, row: int) -> str:
    """A row of the matrix is an index into every dimension but the last."""
    return ",".join(map(str, np.unravel_index(row, spec.padded_2d[:-1])))


def index_margin(spec: TensorSpec) -> float:
    """The room that row indices need to the left of a matrix."""
    return lettering.width(row_name(spec, spec.matrix_shape[0] - 1), TINY) + 6


class Matrix:
    def __init__(self, sheet: Sheet, spec: TensorSpec, box: Box, rows: Indices, columns: Indices) -> None:
        self.sheet, self.spec, self.box = sheet, spec, box
        self.rows, self.columns = Ruler(rows, box.y, box.height), Ruler(columns, box.x, box.width)

    @property
    def is_sampled(self) -> bool:
        return self.rows.stride * self.columns.stride > 1

    @property
    def is_stretched(self) -> bool:
        return not 0.9 < self.rows.pitch / self.columns.pitch < 1.1

    def part(self, rows: Indices, columns: Indices) -> Box:
        x, y = self.columns.at(columns[0]), self.rows.at(rows[0])
        return Box(x, y, self.columns.at(columns[-1] + 1) - x, self.rows.at(rows[-1] + 1) - y)

    def page_box(self, page: int) -> Box:
        (row, column), (height, width) = self.spec.cell_at(page, 0), self.spec.page_shape
        return self.part(range(row, row + height), range(column, column + width))

    def visible_pages(self, most: int) -> list[int]:
        """Empty if there are too many to label. The rows and columns must be unbroken runs."""
        rows, columns = (
            range(ruler.cells[0] // size, ruler.cells[-1] // size + 1)
            for ruler, size in zip((self.rows, self.columns), self.spec.page_shape, strict=True)
        )
        if len(rows) * len(columns) > most:
            return []
        return [row * self.spec.page_grid[1] + column for row in rows for column in columns]

    def logical(self) -> np.ndarray:
        """For each sample, whether it is data."""
        return self.spec.is_logical(self.rows.samples[:, None], self.columns.samples)

    def hatch_padding(self) -> None:
        self.sheet.hatch(covering(~self.logical(), self.box), palette.CELL_STATES[palette.PADDING], "tensor")

    def rule(self, height: int, width: int, stroke: Stroke, closest: float = 4.0) -> None:
        """Lines round blocks of this many cells."""
        box = self.box
        across = [[(box.x, y), (box.right, y)] for y in self.rows.borders(height, closest)]
        down = [[(x, box.y), (x, box.bottom)] for x in self.columns.borders(width, closest)]
        self.sheet.lines(across + down, stroke)

    def draw_lines(self, cells: bool = True, faces: bool = False) -> None:
        """Thin for cells, thick for tiles, thicker for shards. Where they would crowd, the finer ones give way."""
        shard = self.spec.memory.shard_spec if self.spec.memory.is_sharded() else None
        crowded = shard and min(shard.extent[0] * self.rows.pitch, shard.extent[1] * self.columns.pitch) < 10
        if cells:
            self.rule(1, 1, CELL_LINE, closest=5)
        if self.spec.tiled and faces:
            self.rule(FACE, FACE, FACE_LINE, closest=20)
        if self.spec.tiled and not crowded:
            down, across = (ruler.blocks_a_line(TILE) for ruler in (self.rows, self.columns))
            if down == across == 1:
                self.rule(TILE, TILE, TILE_LINE)
            elif shard is None:
                self.rule(down * TILE, across * TILE, Stroke(f"{down:,}×{across:,} tiles", MUTED, 0.5))
        if shard:
            self.rule(*shard.extent, SHARD_LINE._replace(width=0.4) if crowded else SHARD_LINE, closest=2)
        self.sheet.box(self.box, edge=FRAME)

    def outline_data(self) -> None:
        """Where the logical shape meets its padding."""
        inside, box = self.logical(), self.box
        width, height = box.width / inside.shape[1], box.height / inside.shape[0]
        down = [[(c + 1, r), (c + 1, r + 1)] for r, c in np.argwhere(inside[:, 1:] != inside[:, :-1])]
        across = [[(c, r + 1), (c + 1, r + 1)] for r, c in np.argwhere(inside[1:] != inside[:-1])]
        edges = [[(box.x + x * width, box.y + y * height) for x, y in edge] for edge in down + across]
        self.sheet.lines(edges, DATA_EDGE)

    def draw_indices(self, rows: bool = True) -> None:
        """Columns above, rows to the left."""
        sheet, spec, box = self.sheet, self.spec, self.box
        widest = lettering.width(str(self.columns.cells[-1]), TINY)
        for column, x in self.columns.ticks(widest + 8, 1):
            if x + widest / 2 < box.right + 6:
                sheet.text(x, box.y - 7, str(column), TINY, align="center", colour=MUTED)
        batch = bisect_left(self.rows.cells, spec.padded_2d[-2]) if len(spec.shape) > 2 else 1
        for row, y in self.rows.ticks(12 if self.rows.pitch >= 12 else 22, batch) if rows else ():
            sheet.text(box.x - 4, y, row_name(spec, row), TINY, align="right", colour=MUTED)


def covering(flags: np.ndarray, box: Box) -> np.ndarray:
    """Boxes, one a row, that cover the set cells of a matrix that fills `box`. Equal neighbouring rows share theirs."""
    height, width = flags.shape
    tops = np.flatnonzero(np.concatenate([[True], (flags[1:] != flags[:-1]).any(axis=1)]))
    bottoms = np.append(tops[1:], height)
    edges = np.diff(flags[tops].astype(np.int8), axis=1, prepend=0, append=0)
    (band, lefts), (_, rights) = np.nonzero(edges > 0), np.nonzero(edges < 0)
    cells = np.stack([lefts, tops[band], rights - lefts, (bottoms - tops)[band]], axis=1)
    return cells * np.tile([box.width / width, box.height / height], 2) + (box.x, box.y, 0, 0)


def window_around(cells: Indices, focus: int, size: int) -> Indices:
    """So many of the cells, with the focus near their middle."""
    first = max(min(bisect_left(cells, focus) - (size - 1) // 2, len(cells) - size), 0)
    return cells[first : first + size]
