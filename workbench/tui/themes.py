"""Textual's own widgets in the colours of the panes."""

from textual.app import App
from textual.theme import Theme

from views import palette
from views.terminal.colour_scheme import DARK, LIGHT, ColourScheme, scheme_for

COLOURLESS = "ansi-dark"  # It leaves the terminal its own background.


def _theme(name: str, accent: str, colours: tuple[str, str, str, str]) -> Theme:
    background, foreground, _, selected = colours
    return Theme(
        name,
        primary=accent,
        accent=accent,
        warning=palette.ORANGE,
        error=palette.VERMILION,
        success=palette.GREEN,
        foreground=foreground,
        background=background,
        surface=background,
        panel=selected,
        dark=colours is DARK,
    )


DARK_THEME = _theme("tilescope-dark", palette.SKY, DARK)
LIGHT_THEME = _theme("tilescope-light", palette.BLUE, LIGHT)


def scheme_of(app: App) -> ColourScheme:
    return scheme_for(app.current_theme.dark, not app.no_color)
