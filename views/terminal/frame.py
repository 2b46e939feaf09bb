"""A sheet in a box of a given size, with its title, its caption and a scroll bar."""

from engine.hardware.addresses import ceil_div
from views.terminal.colour_scheme import ColourScheme
from views.terminal.sheet import Row, Sheet

_LIGHT, _HEAVY = "╭╮╰╯─│┃", "┏┓┗┛━┃▐"


def framed(
    sheet: Sheet, label: str, top: int, width: int, height: int, focused: bool, scheme: ColourScheme
) -> list[Row]:
    top_left, top_right, bottom_left, bottom_right, across, down, thumb = tuple(_HEAVY if focused else _LIGHT)
    style, inner = scheme.accent if focused else scheme.border, width - 2

    def edge(left: str, text: Row, right: str) -> Row:
        text = text.fitted(min(text.width, inner - 1))
        return Row(left + across, style).join(text).add(across * (inner - 1 - text.width) + right, style)

    heading = Row(f" {label} ", scheme.accent if focused else scheme.dim).add(
        f"{sheet.title} " if sheet.title else "", scheme.bold
    )
    footer = sheet.footer[: max(height - 3, 0)]
    room, count = height - 2 - len(footer), len(sheet.rows)
    bar = range(top * room // count, ceil_div((top + room) * room, count)) if count > room > 0 else range(0)
    body = [sheet.rows[number] if number < count else Row() for number in range(top, top + room)] + footer
    return [
        edge(top_left, heading, top_right),
        *(
            Row(down, style).join(row.fitted(inner)).add(thumb if number in bar else down, style)
            for number, row in enumerate(body)
        ),
        edge(bottom_left, Row(f" {sheet.caption} " if sheet.caption else "", scheme.dim), bottom_right),
    ]
