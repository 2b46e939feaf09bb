"""Cells coloured by value, hatched by state, and lettered where there is room."""

from typing import Any

import numpy as np
from matplotlib.colors import to_rgb

from views import palette
from views.figures import lettering
from views.figures.matrix import covering
from views.figures.sheet import FAINT, INK, MUTED, PAPER, SMALL, TINY, Box, Sheet, Stroke, fill_of, mix

NOT_FINITE = palette.Look("inf or NaN", "#3B2F4A", "")
NUMBER_WIDTH, NUMBER_HEIGHT = 42.0, 15.0  # A cell of this size can show its value.
# Lightened, so that numbers and hatches show on every value.
_STOPS = np.array([mix(colour, PAPER, 0.3) for colour in palette.HEAT])
_RANKED = 1 << 16  # At most about this many values are sorted to find a scale.
_PADDING_WASH = np.array(to_rgb(fill_of(palette.CELL_STATES[palette.PADDING])))
_MOST_HATCHED = 3000  # More boxes than this are each too small for a hatch.


def as_floats(values: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.asarray(values).astype(np.float64)


def reach(*arrays: np.ndarray) -> float:
    """The largest finite size, at which the colours end; 0 if there is none."""
    sizes = (np.abs(array if array.dtype == np.float32 else as_floats(array)) for array in arrays)
    return max((float(size.max(initial=0, where=np.isfinite(size))) for size in sizes), default=0.0)


def usual_reach(values: np.ndarray) -> float:
    """The same but for the largest hundredth of many values, which would leave all the others pale."""
    sizes = np.abs(as_floats(values.flat[:: values.size // _RANKED | 1]))
    sizes = np.sort(sizes[np.isfinite(sizes) & (sizes > 0)])
    return float(sizes[-1 - len(sizes) // 100]) if len(sizes) else 0.0


def colours(values: np.ndarray, limit: float) -> np.ndarray:
    places = np.linspace(-1, 1, len(_STOPS)) * (limit or 1)
    pixels = np.stack([np.interp(values, places, channel) for channel in _STOPS.T], axis=-1)
    pixels[~np.isfinite(values)] = to_rgb(NOT_FINITE.colour)
    return pixels


def wordings(value: Any) -> list[str]:
    """From the most digits to the fewest."""
    exact = [str(int(value))] if np.isfinite(value) and value == int(value) and abs(value) < 1e10 else []
    return exact + [f"{value:.{digits}g}" for digits in (4, 3, 2, 1)]


def paint(sheet: Sheet, box: Box, values: np.ndarray, states: np.ndarray, limit: float, name: str) -> None:
    values = np.where(states == palette.NEVER_WRITTEN, 0, as_floats(values))
    pixels = colours(values, limit)
    # Padding keeps only a hint of its colour, so that the data stands out.
    is_padding = states == palette.PADDING
    pixels[is_padding] += 0.75 * (_PADDING_WASH - pixels[is_padding])
    if not np.isfinite(values[~is_padding]).all():
        sheet.key(NOT_FINITE)
    sheet.image(box, pixels, name)
    width, height = box.width / values.shape[1], box.height / values.shape[0]
    lettered = width >= NUMBER_WIDTH - 8 and height >= NUMBER_HEIGHT - 4
    for state in np.unique(states):
        look = palette.CELL_STATES[state]
        if look.hatch and len(boxes := covering(states == state, box)) <= _MOST_HATCHED:
            sheet.hatch(boxes, look, name, alpha=0.3 if lettered else 0.7)
    for row, column in np.argwhere(states != palette.NEVER_WRITTEN) if lettered else ():
        cell = Box(box.x + column * width, box.y + row * height, width, height)
        is_dark = pixels[row, column] @ (0.3, 0.59, 0.11) < 0.48
        sheet.label(cell, *wordings(values[row, column]), colour=PAPER if is_dark else INK)


def draw_scale(sheet: Sheet, x: float, y: float, label: str, limit: float, signed: bool = True) -> float:
    """A colour bar, as one line of a legend. Returns where it ends."""
    low, high = f"{-limit if signed and limit else 0:.4g}", f"{limit:.4g}"
    sheet.text(x, y, label)
    x += lettering.width(label, SMALL) + 8 + lettering.width(low, TINY)
    bar = Box(x + 4, y - 4, 110, 8)
    sheet.text(x, y, low, TINY, align="right", colour=MUTED)
    sheet.image(bar, colours(np.linspace(-limit if signed else 0, limit, 65)[None], limit))
    sheet.box(bar, edge=Stroke("", FAINT, 0.5))
    sheet.text(bar.right + 4, y, high, TINY, colour=MUTED)
    return bar.right + 4 + lettering.width(high, TINY)
