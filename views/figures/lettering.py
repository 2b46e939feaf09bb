"""How wide text is, and how to make it fit. Sizes are in points; the font is the one that matplotlib ships."""

from functools import cache

from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.ft2font import FT2Font

from views.text import plain

FAMILY = "DejaVu Sans"
_MEASURED_AT = 100
_CONTROL_PICTURES = range(0x2400, 0x2420)


def _font(bold: bool) -> FT2Font:
    return get_font(findfont(FontProperties(family=FAMILY, weight="bold" if bold else "normal")))


@cache
def _glyph(character: str) -> str:
    code = ord(character)
    if code in _CONTROL_PICTURES:
        return f"\\x{code - _CONTROL_PICTURES.start:02x}"
    known = character.isprintable() and all(_font(bold).get_char_index(code) for bold in (False, True))
    return character if known else ascii(character)[1:-1]


def drawable(text: str) -> str:
    """On one line, with an escape such as \\x1b for each character that the font would draw as an empty box."""
    return "".join(map(_glyph, plain(text).replace("\n", " ").replace("\t", " ")))


@cache
def _advance(character: str, bold: bool) -> float:
    font = _font(bold)
    font.set_size(_MEASURED_AT, 72)
    return font.load_char(ord(character)).linearHoriAdvance / 65536 / _MEASURED_AT


def width(text: str, size: float, bold: bool = False) -> float:
    return size * sum(_advance(character, bold) for character in drawable(text))


def _fitting(text: str, room: float, size: float, bold: bool) -> int:
    """How many characters of drawable text fit."""
    for position, character in enumerate(text):
        room -= size * _advance(character, bold)
        if room < 0:
            return position
    return len(text)


def shorten(text: str, room: float, size: float, bold: bool = False) -> str:
    text = drawable(text)
    if _fitting(text, room, size, bold) == len(text):
        return text
    return text[: _fitting(text, room - width("…", size, bold), size, bold)].rstrip() + "…"


def wrap(text: str, room: float, size: float, most_lines: int) -> list[str]:
    rest, lines = drawable(text).strip(), list[str]()
    while len(lines) < most_lines - 1 and (end := _fitting(rest, room, size, False)) < len(rest):
        cut = space if (space := rest.rfind(" ", 0, end + 1)) > 0 else end
        lines.append(rest[:cut])
        rest = rest[cut:].lstrip()
    return [*lines, shorten(rest, room, size)]
