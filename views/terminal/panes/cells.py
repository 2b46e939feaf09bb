"""How one cell of a grid looks, at each zoom and in each mode."""

import math
from enum import Enum
from functools import cache

import numpy as np
from rich.style import Style

from engine.explain.places import number_text
from engine.hardware.formats import DataType
from views import palette
from views.data.surfaces import Cells
from views.terminal.colour_scheme import HEAT_LEVELS, ColourScheme
from views.terminal.sheet import Row

Painted = list[list[tuple[str, Style]]]
_EXPONENT_BIAS = 127
_SIZES = "▁▂▃▄▅▆▇█"


class Mode(Enum):
    VALUE = "value"
    GOLDEN = "golden"
    ERROR = "error"
    BITS = "bits"


def number_width(dtype: DataType, mode: Mode) -> int:
    """With a column for the state's glyph and one of space."""
    if mode is Mode.BITS:
        return 2 + (3 if dtype.is_block else 0) + dtype.bits // 4
    return 2 + (len(str(-(1 << dtype.bits - 1))) if dtype.is_integer else 7)


def short_number(value: float, room: int) -> str:
    if isinstance(value, int) or not math.isfinite(value):
        return str(value)
    if value == round(value) and len(whole := f"{value:.0f}") <= room:
        return whole
    texts = (
        f"{value:.{digits}g}".replace("e-0", "e-").replace("e+0", "e").replace("e+", "e") for digits in (4, 3, 2, 1)
    )
    return next(text for text in texts if len(text) <= room)


def _bits_text(bits: int, exponent: int | None, dtype: DataType) -> str:
    return ("" if exponent is None else f"{exponent:02x}:") + f"{bits:0{dtype.bits // 4}x}"


def _quantity(cells: Cells, mode: Mode) -> np.ndarray:
    """In the mode of bits, a block float's shared exponent."""
    if mode is Mode.BITS:
        return cells.bits if cells.exponents is None else cells.exponents.astype(np.int64) - _EXPONENT_BIAS
    if mode is Mode.VALUE or cells.golden is None:
        return cells.values
    wide = np.int64 if cells.values.dtype.kind in "iu" else np.float64
    with np.errstate(all="ignore"):
        error = np.where(cells.values == cells.golden, 0, cells.values.astype(wide) - cells.golden)
    return cells.golden if mode is Mode.GOLDEN else error


def _has_no_number(cells: Cells, mode: Mode) -> np.ndarray:
    """A golden has no padding. What was never written has no value, but what a kernel made of it may have."""
    unwritten = (cells.states == palette.NEVER_WRITTEN) & (cells.bits == 0) & (mode is not Mode.GOLDEN)
    return unwritten | (cells.states == palette.PADDING) & (mode in (Mode.GOLDEN, Mode.ERROR))


def numbers(cells: Cells, mode: Mode, dtype: DataType, scheme: ColourScheme) -> Painted:
    room = number_width(dtype, mode) - 2
    styles = [scheme.of(look.colour, state == palette.WRONG) for state, look in enumerate(palette.CELL_STATES)]
    styles[palette.DATA] = scheme.text
    if mode is Mode.BITS:
        exponents = np.full(cells.bits.shape, None) if cells.exponents is None else cells.exponents
        pairs = zip(cells.bits.ravel().tolist(), exponents.ravel().tolist(), strict=True)
        texts = [_bits_text(bits, exponent, dtype) for bits, exponent in pairs]
    else:
        texts = [short_number(value, room) for value in _quantity(cells, mode).ravel().tolist()]
    states, blank = cells.states.ravel().tolist(), _has_no_number(cells, mode).ravel().tolist()
    flat = [
        (f"{palette.CELL_STATES[state].glyph}{'' if is_blank else text} ".rjust(room + 2), styles[state])
        for text, state, is_blank in zip(texts, states, blank, strict=True)
    ]
    columns = cells.states.shape[1]
    return [flat[start : start + columns] for start in range(0, len(flat), columns)]


def heat(cells: Cells, mode: Mode, width: int, scheme: ColourScheme) -> tuple[Painted, Row]:
    """The cells and their scale, which is that of the data in view."""
    with np.errstate(all="ignore"):
        values = _quantity(cells, mode).astype(np.float64)
        blank, finite = _has_no_number(cells, mode), np.isfinite(values)
        usable = finite & ~blank
        data = usable & ~np.isin(cells.states, (palette.PADDING, palette.STALE))
        scale = float(np.abs(values[data]).max(initial=0) or np.abs(values[usable]).max(initial=0))
        middle = HEAT_LEVELS // 2
        steps = np.clip(np.nan_to_num(values / (scale or 1)), -1, 1) * middle
    levels = (np.sign(steps) * np.ceil(np.abs(steps))).astype(np.int64)

    def look(level: int, state: int, is_blank: bool, is_finite: bool) -> tuple[str, Style]:
        glyph = palette.CELL_STATES[state].glyph
        if is_blank:
            return glyph.ljust(width, glyph if state == palette.PADDING else " "), scheme.dim
        if state == palette.PADDING:
            return glyph * width, scheme.heat(middle + level) + scheme.dim
        size = "∞" if not is_finite else " " if scheme.coloured or not level else _SIZES[abs(level) - 1]
        sign = "-" if level < 0 and not scheme.coloured else size if is_finite else " "
        return (glyph + size if state != palette.DATA else (sign + size)[-width:])[:width], scheme.heat(middle + level)

    rows = zip(levels.tolist(), cells.states.tolist(), blank.tolist(), finite.tolist(), strict=True)
    keys = [list(zip(*row, strict=True)) for row in rows]
    looks = {key: look(*key) for key in {key for row in keys for key in row}}
    legend = Row(f"-{short_number(scale, 7)} " if scheme.coloured else "0 ", scheme.dim)
    for level in range(0, HEAT_LEVELS, 2) if scheme.coloured else ():
        legend.add(" ", scheme.heat(level))
    legend.add(f"{'' if scheme.coloured else _SIZES} {short_number(scale, 7)}", scheme.dim)
    return [[looks[key] for key in row] for row in keys], legend


def pages(
    states: np.ndarray,
    shards: np.ndarray | None,
    kin: np.ndarray,
    labels: np.ndarray | None,
    width: int,
    scheme: ColourScheme,
) -> Painted:
    """A cell a page, coloured by its shard if it has one. `kin` are the pages that lie where the cursor's does."""

    @cache
    def look(state: int, shard: int, is_kin: bool) -> tuple[str, Style]:
        glyph, colour = palette.CELL_STATES[state].glyph, palette.CELL_STATES[state].colour
        glyph = glyph if state != palette.DATA else "■" if is_kin else "▪" if labels is None else " "
        if state == palette.WRONG and shard < 0:
            return glyph, scheme.on(colour)
        is_held = shard >= 0 and state not in (palette.NEVER_WRITTEN, palette.WRONG)
        return glyph, scheme.on(palette.owner_colour(shard)) if is_held else scheme.of(colour, is_kin)

    numbers = np.full(states.shape, -1) if shards is None else shards
    texts = np.full(states.shape, "") if labels is None else labels
    painted: Painted = []
    for row in zip(states.tolist(), numbers.tolist(), kin.tolist(), texts.tolist(), strict=True):
        styled = ((look(state, shard, is_kin), text) for state, shard, is_kin, text in zip(*row, strict=True))
        painted.append([(f"{glyph}{text} ".rjust(width), style) for (glyph, style), text in styled])
    return painted


def reading(cells: Cells, at: tuple[int, int], dtype: DataType, scheme: ColourScheme) -> Row:
    """One cell in full."""
    state = int(cells.states[at])
    look, row = palette.CELL_STATES[state], Row()
    has_number = not _has_no_number(cells, Mode.VALUE)[at]
    if has_number:
        row.add(f"{number_text(cells.values[at].item())} ", scheme.bold)
    row.add("" if state == palette.DATA else f"{look.glyph}{look.label} ", scheme.of(look.colour))
    if cells.golden is not None and state != palette.PADDING:
        row.add("golden ", scheme.dim).add(f"{number_text(cells.golden[at].item())} ")
    exponent = None if cells.exponents is None else int(cells.exponents[at])
    if exponent is not None and has_number:
        row.add("shared exponent ", scheme.dim).add(f"2^{exponent - _EXPONENT_BIAS} ")
    return row.add(f"0x{_bits_text(int(cells.bits[at]), None, dtype)}" if has_number else "", scheme.dim)
