"""The first screen: the scenarios with their stories, and a way to open a script or a recording."""

from __future__ import annotations

import glob
import os
import shlex
from dataclasses import replace
from typing import ClassVar

from textual.geometry import Region

from scenarios.catalog import all_scenarios
from views.terminal.sheet import Row, Sheet, paragraph
from workbench import sources
from workbench.errors import UsageError
from workbench.sources import RECORDING_SUFFIX, Request
from workbench.tui.dialogs import Prompt
from workbench.tui.keyed_screen import KeyedScreen
from workbench.tui.keymap import Key, KeyTable, hints_row
from workbench.tui.themes import scheme_of
from workbench.tui.widgets import Bar, Card, RowsView

_SIDE_BY_SIDE = 130  # With this many columns, the story goes beside the list.
_ABOUT = (
    "Each scenario is a real fault: a historic kernel or check put back, or a live bug of the installed ttnn. "
    "Open one to step through it, or open a script of your own: tilescope is its device."
)
_PICKER_KEYS: list[Key[PickerScreen]] = [
    Key("enter", "Run the scenario and debug it", lambda screen: screen.open_chosen()),
    Key("down j", "Next scenario", lambda screen: screen.move(1)),
    Key("up k", "Previous scenario", lambda screen: screen.move(-1)),
    Key("pagedown", "Scroll the story down", lambda screen: screen.story.turn_page(1)),
    Key("pageup", "Scroll the story up", lambda screen: screen.story.turn_page(-1)),
    Key("o", "Open a script or a recording", lambda screen: screen.ask_for_file()),
    Key("escape", "Back to the open run", lambda screen: screen.covers_a_run and screen.app.pop_screen()),
    Key("D", "Switch between the dark and the light theme", lambda screen: screen.app.switch_theme()),
    Key(": ctrl+p", "Command palette", lambda screen: screen.show_palette()),
    Key("?", "Help", lambda screen: screen.show_help("the picker", _ABOUT)),
    Key("q", "Quit", lambda screen: screen.app.exit()),
]


def _rest_of_path(text: str) -> str:
    start = os.path.expanduser(text)
    for path in sorted(glob.glob(glob.escape(start) + "*")) if text else ():
        if path.endswith((".py", RECORDING_SUFFIX)) or (os.path.isdir(path) and not path.endswith("__")):
            return path[len(start) :] + ("/" if os.path.isdir(path) else "")
    return ""


class PickerScreen(KeyedScreen):
    KEYS: ClassVar[KeyTable] = {"In the picker": _PICKER_KEYS}
    story: Card

    def __init__(self, defaults: Request) -> None:
        super().__init__()
        # A host that was named for one script says nothing of the scenarios, most of which run on only one.
        scenarios_ttnn = None if defaults.source else defaults.ttnn
        self._defaults = Request("", None, defaults.chip, defaults.grid, defaults.schedule, ttnn=scenarios_ttnn)
        self._ttnn = defaults.ttnn
        self._arguments = () if defaults.source else defaults.arguments
        self._scenarios, self._chosen = list(all_scenarios().values()), 0
        self._list, self.story = Card("scenarios", self._list_sheet, self._clicked), Card("story", self._story_sheet)
        self.views = [Bar(self._heading_rows), self._list, self.story, Bar(self._hint_rows)]
        self.story.is_lit = False

    @property
    def covers_a_run(self) -> bool:
        return self.app.screen_stack[0] is not self

    def regions(self, area: Region) -> dict[RowsView, Region]:
        heading, body = area.split_horizontal(1)
        body, hints = body.split_horizontal(-1)
        parts: tuple[Region, Region]
        if body.width >= _SIDE_BY_SIDE:
            parts = body.split_vertical(min(body.width * 3 // 5, 90))
        else:
            parts = body.split_horizontal(min(len(self._scenarios) + 2, max(body.height - 12, body.height // 2)))
        return dict(zip(self.views, (heading, *parts, hints), strict=True))

    def _heading_rows(self, width: int, height: int) -> list[Row]:
        scheme = scheme_of(self.app)
        return [
            Row(" tilescope ", scheme.accent).add(
                "step through a Tenstorrent program, both ways, with no hardware", scheme.dim
            )
        ]

    def _hint_rows(self, width: int, height: int) -> list[Row]:
        hints = [("↑↓", "choose"), ("enter", "debug it"), ("o", "open your own script")]
        hints += [("esc", "back")] if self.covers_a_run else []
        return [hints_row(hints, [("?", "help"), ("q", "quit")], width, scheme_of(self.app))]

    def _list_sheet(self, width: int) -> Sheet:
        scheme, chosen, rows = scheme_of(self.app), self._chosen, []
        ids = max(len(scenario.id) for scenario in self._scenarios)
        for number, scenario in enumerate(self._scenarios):
            row = Row("▸ " if number == chosen else "  ", scheme.accent, number).add(
                f"{scenario.id:<{ids}}  ", scheme.bold
            )
            rows.append(row.add(scenario.title).fitted(width, scheme.selected if number == chosen else None))
        return Sheet(rows, "", f"{chosen + 1}/{len(rows)}", range(chosen, chosen + 1))

    def _story_sheet(self, width: int) -> Sheet:
        scheme, scenario, rows = scheme_of(self.app), self._scenarios[self._chosen], list[Row]()
        parts = {"Symptom": scenario.symptom, "Cause": scenario.cause, "Fix": scenario.fix, "Source": scenario.link}
        if scenario.is_live:
            parts = {"Needs": "The installed ttnn: pip install 'tilescope[real]'"} | parts
        for heading, text in parts.items():
            for number, row in enumerate(
                paragraph(text, width - 10, scheme.dim if heading == "Source" else scheme.text)
            ):
                rows.append(Row(f" {'' if number else heading:<8}", scheme.accent).join(row))
            rows += [Row()] if self.story.size.height > 16 else []
        return Sheet(rows, scenario.title, f"{scenario.origin} · variants: {', '.join(scenario.variants)}")

    def move(self, direction: int) -> None:
        self.story.rewind()
        self._chosen = (self._chosen + direction) % len(self._scenarios)
        self.redraw()

    def _clicked(self, number: int) -> None:
        if number == self._chosen:
            self.open_chosen()
        self.move(number - self._chosen)

    def open_chosen(self) -> None:
        self.app.open(replace(self._defaults, source=self._scenarios[self._chosen].id))

    def ask_for_file(self) -> None:
        examples = [
            ("model.py --batch 2", "a script and its arguments"),
            ("run.tsrec", "a recording"),
            ("tab", "completes a path"),
        ]
        self.ask(Prompt("Open", self._open_file, examples, complete=_rest_of_path))

    def _open_file(self, text: str) -> str | None:
        try:
            source, *arguments = [text] if os.path.isfile(os.path.expanduser(text)) else shlex.split(text)
            request, kind = Request(source, arguments=tuple(arguments)), sources.kind_of(Request(source))
            if kind != "recording":
                arguments = arguments or list(self._arguments if kind == "script" else ())
                request = replace(self._defaults, source=source, arguments=tuple(arguments))
                request = replace(request, ttnn=self._ttnn) if kind == "script" else request
            sources.kind_of(request)
        except (UsageError, ValueError, OSError, RuntimeError) as error:
            return str(error)
        self.app.open(request)
        return None
