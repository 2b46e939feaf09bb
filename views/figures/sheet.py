"""A page that is filled from the top down. Places are in points, from its top left corner.

Everything is measured and placed here, not by a layout engine: that is fast, and a label that does not fit is
shortened or left out before it can overlap another.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import PathPatch, Rectangle
from matplotlib.path import Path
from matplotlib.text import Text

from views.figures import lettering
from views.figures.rendering import DPI, NotebookFigure
from views.palette import PURPLE, Look

WIDTH, MARGIN = 900.0, 24.0
LEFT, RIGHT, ROOM = MARGIN, WIDTH - MARGIN, WIDTH - 2 * MARGIN
TITLE, BODY, SMALL, TINY = 14.0, 9.5, 8.0, 7.0
LEADING = 1.35
INK, MUTED, FAINT, PAPER = "#1A1A1A", "#595959", "#C8C8C8", "#FFFFFF"
# What lies over what.
FILL, HATCH, LINES, MARKS, BACKING, WORDS = range(1, 7)

Colour = str | tuple[float, float, float]
Point = tuple[float, float]


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.x + self.width

    @property
    def bottom(self) -> float:
        return self.y + self.height

    @property
    def centre(self) -> Point:
        return self.x + self.width / 2, self.y + self.height / 2

    def grown(self, by: float) -> "Box":
        return Box(self.x - by, self.y - by, self.width + 2 * by, self.height + 2 * by)

    def at_least(self, side: float) -> "Box":
        (x, y), width, height = self.centre, max(self.width, side), max(self.height, side)
        return Box(x - width / 2, y - height / 2, width, height)


class Stroke(NamedTuple):
    label: str
    colour: Colour
    width: float
    dashes: Any = "solid"


def mix(colour: Colour, other: Colour, share: float) -> tuple[float, float, float]:
    red, green, blue = (a + (b - a) * share for a, b in zip(to_rgb(colour), to_rgb(other), strict=True))
    return red, green, blue


def enlargement(where: str) -> Stroke:
    """Round the part that is shown again, larger."""
    return Stroke(f"enlarged {where}", mix(PURPLE, INK, 0.35), 1.5)


def tint(colour: Colour) -> tuple[float, float, float]:
    """Light enough to write on."""
    return mix(colour, PAPER, 0.5)


def fill_of(look: Look) -> Colour:
    return mix(look.colour, PAPER, 0.7) if look.hatch else look.colour


class Sheet:
    def __init__(self) -> None:
        self.y = MARGIN - 6  # Where the next thing goes.
        self._figure = NotebookFigure(dpi=DPI, facecolor=PAPER)
        FigureCanvasAgg(self._figure)
        self._axes = self._figure.add_axes((0, 0, 1, 1), autoscale_on=False)
        self._axes.set_axis_off()
        self._keys: dict[str, Look | Stroke] = {}
        self._backings: dict[Colour, list[Box]] = {}

    def add(self, artist: Artist) -> None:
        artist.set_clip_on(False)
        self._axes.add_artist(artist)

    def text(
        self,
        x: float,
        y: float,
        text: str,
        size: float = SMALL,
        *,
        align: str = "left",
        colour: Colour = INK,
        bold: bool = False,
        room: float = ROOM,
        upright: bool = False,
    ) -> None:
        """One line whose middle is at height y, cut short if it is wider than `room`. Upright text reads upward."""
        # By the baseline, so that labels line up whatever letters they have.
        x, y = (x + 0.36 * size, y) if upright else (x, y + 0.36 * size)
        style: dict[str, Any] = {"family": lettering.FAMILY, "size": size, "weight": "bold" if bold else "normal"}
        style |= {"ha": align, "va": "baseline", "rotation": 90 if upright else 0, "rotation_mode": "anchor"}
        shown = lettering.shorten(text, room, size, bold)
        self.add(Text(x, y, shown, color=colour, parse_math=False, usetex=False, zorder=WORDS, **style))

    def label(
        self, box: Box, *wordings: str, size: float = TINY, colour: Colour = INK, backing: Colour | None = None
    ) -> bool:
        """The first wording that fits in the box, if any does. `backing` hides the hatches and lines behind it."""
        for wording in wordings:
            lines, pitch = wording.split("\n"), size * LEADING
            width, height = max(lettering.width(line, size) for line in lines), len(lines) * pitch
            if width <= box.width - 3 and height <= box.height:
                x, y = box.centre
                if backing is not None:
                    behind = Box(x - width / 2 - 1, y - height / 2 + 0.5, width + 2, height - 1)
                    self._backings.setdefault(backing, []).append(behind)
                for number, line in enumerate(lines):
                    self.text(x, y + (number - (len(lines) - 1) / 2) * pitch, line, size, align="center", colour=colour)
                return True
        return False

    def heading(self, text: str, size: float = TITLE) -> None:
        self.text(LEFT, self.y + size * LEADING / 2, text, size, bold=True)
        self.y += size * LEADING + 3

    def paragraph(self, text: str, colour: Colour = INK, most_lines: int = 4, size: float = BODY) -> None:
        for line in lettering.wrap(text, ROOM, size, most_lines):
            self.text(LEFT, self.y + size * LEADING / 2, line, size, colour=colour)
            self.y += size * LEADING
        self.y += 2

    def box(self, box: Box, fill: Colour = "none", edge: Stroke | None = None, name: str | None = None) -> None:
        """`name` becomes the patch's gid, and its id in an SVG."""
        layer = MARKS if fill == "none" else FILL
        self.add(Rectangle(box[:2], *box[2:], facecolor=fill, zorder=layer, gid=name, **self._pen(edge)))

    def boxes(self, boxes: Sequence[Box] | np.ndarray, name: str | None = None, **style: Any) -> None:
        """Any number, as one patch."""
        if len(boxes):
            x, y, width, height = np.asarray(boxes, float).T
            xs, ys = np.stack([x, x + width, x + width, x], 1), np.stack([y, y, y + height, y + height], 1)
            path = Path.make_compound_path_from_polys(np.stack([xs, ys], 2))
            self.add(PathPatch(path, gid=name, **{"linewidth": 0, "zorder": FILL} | style))

    def areas(self, boxes: Sequence[Box] | np.ndarray, look: Look, name: str | None = None) -> None:
        """Filled and hatched as the palette says, with an entry in the legend."""
        if len(boxes):
            self.boxes(boxes, name, facecolor=fill_of(look), edgecolor=look.colour, hatch=look.hatch or None)
            self.key(look)

    def hatch(self, boxes: Sequence[Box] | np.ndarray, look: Look, panel: str, alpha: float = 0.8) -> None:
        """Over a fill that stays visible."""
        if len(boxes):
            colour = (*mix(look.colour, INK, 0.3), alpha)
            name = f"{panel}-{look.label.replace(' ', '-')}"
            self.boxes(boxes, name, facecolor="none", edgecolor=colour, hatch=look.hatch, zorder=HATCH)
            self.key(look)

    def lines(self, lines: Iterable[Sequence[Point]], stroke: Stroke, name: str | None = None) -> None:
        if paths := [Path(np.array(line, float)) for line in lines]:
            self.add(
                PathPatch(Path.make_compound_path(*paths), fill=False, zorder=LINES, gid=name, **self._pen(stroke))
            )

    def image(self, box: Box, pixels: np.ndarray, name: str | None = None) -> None:
        image = AxesImage(
            self._axes, interpolation="none", origin="upper", extent=(box.x, box.right, box.bottom, box.y)
        )
        image.set(data=np.rint(pixels * 255).astype(np.uint8), zorder=FILL, gid=name)
        self._axes.add_image(image)

    def key(self, entry: Look | Stroke) -> None:
        """An entry for the legend, which lists only what was drawn."""
        if entry.label:
            self._keys.setdefault(entry.label, entry)

    def _pen(self, stroke: Stroke | None) -> dict[str, Any]:
        if stroke is None:
            return {"linewidth": 0, "edgecolor": "none"}
        self.key(stroke)
        return {"linewidth": stroke.width, "edgecolor": stroke.colour, "linestyle": stroke.dashes}

    def legend(self) -> None:
        x, y = LEFT, self.y + 14
        for label, entry in sorted(self._keys.items(), key=lambda item: isinstance(item[1], Stroke)):
            needed = 23 + lettering.width(label, SMALL)
            if x + needed > RIGHT:
                x, y = LEFT, y + 16
            if isinstance(entry, Look):
                self.areas([Box(x, y - 5, 18, 10)], entry)
            else:
                self.lines([[(x, y), (x + 18, y)]], entry)
            self.text(x + 23, y, label)
            x += needed + 16
        self.y = y + 12

    def finish(self) -> Figure:
        for colour, boxes in self._backings.items():
            self.boxes(boxes, facecolor=colour, alpha=0.85, zorder=BACKING)
        height = round(self.y + MARGIN / 2)
        self._figure.set_size_inches(WIDTH / 72, height / 72)
        self._axes.set(xlim=(0, WIDTH), ylim=(height, 0))
        return self._figure
