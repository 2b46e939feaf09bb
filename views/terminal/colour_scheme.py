"""The palette as terminal styles, on a dark or a light background, or with no colour at all."""

from functools import cache

from rich.color import Color, blend_rgb
from rich.style import Style

from views import palette
from views.palette import Look
from views.terminal.sheet import Row

HEAT_LEVELS = 17
# Background, text, dim text, and the background of a selected row.
DARK = ("#14171C", "#DDE1E6", "#8E97A3", "#2B3442")
LIGHT = ("#FBFAF7", "#1E2227", "#646B75", "#DCE5F0")


def _blend(first: str, second: str, share: float) -> str:
    return blend_rgb(Color.parse(first).get_truecolor(), Color.parse(second).get_truecolor(), share).hex


def _brightness(colour: str) -> float:
    red, green, blue = Color.parse(colour).get_truecolor().normalized
    return 0.299 * red + 0.587 * green + 0.114 * blue


class ColourScheme:
    def __init__(self, dark: bool, coloured: bool) -> None:
        self.dark, self.coloured = dark, coloured
        self._background, foreground, dim, self._selected = DARK if dark else LIGHT
        self.of, self.on, self.heat = cache(self._of), cache(self._on), cache(self._heat)
        self.base = Style(color=foreground, bgcolor=self._background) if coloured else Style()
        self.dim = Style(color=dim) if coloured else Style(dim=True)
        self.border = Style(color=_blend(dim, self._background, 0.45)) if coloured else self.dim
        self.selected = Style(bgcolor=self._selected) if coloured else Style(bold=True)
        self.current = self.on(_blend(palette.ORANGE, self._background, 0.75)) if coloured else Style(bold=True)
        self.text, self.bold, self.cursor = Style(), Style(bold=True), Style(reverse=True, bold=True)
        self.accent = self.of(palette.SKY if dark else palette.BLUE, True)
        self.error = self.of(palette.VERMILION, True)

    def _of(self, colour: str, bold: bool = False) -> Style:
        """Text in a colour, lightened or darkened as far as it takes to be read."""
        brightness = _brightness(colour)
        if self.dark and brightness < 0.55:
            colour = _blend(colour, "#FFFFFF", (0.55 - brightness) / (1 - brightness))
        elif not self.dark and brightness > 0.42:
            colour = _blend(colour, "#000000", 1 - 0.42 / brightness)
        return Style(color=colour if self.coloured else None, bold=bold or None)

    def _on(self, colour: str) -> Style:
        if not self.coloured:
            return Style()
        return Style(color="#101010" if _brightness(colour) > 0.5 else "#F5F5F5", bgcolor=colour)

    def _heat(self, level: int) -> Style:
        """Zero is the middle level, and is close to the background."""
        stops = list(palette.HEAT)
        if self.dark:
            stops = [stops[1], stops[0], self._selected, stops[4], stops[3]]
        position = level * (len(stops) - 1) / (HEAT_LEVELS - 1)
        low = min(int(position), len(stops) - 2)
        return self.on(_blend(stops[low], stops[low + 1], position - low))

    def key_to(self, look: Look) -> Row:
        """An entry of a legend."""
        return Row(look.glyph, self.of(look.colour)).add(f" {look.label}", self.dim)


scheme_for = cache(ColourScheme)
