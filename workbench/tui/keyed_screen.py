"""A screen that is run by a table of keys, and can show a dialog."""

from __future__ import annotations

from functools import partial
from typing import Any, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.geometry import Region
from textual.screen import Screen

from views.terminal.sheet import Sheet
from workbench.tui.base_app import BaseApp
from workbench.tui.dialogs import Dialog, Help, Palette, Table
from workbench.tui.keymap import Key, KeyTable, keys_in
from workbench.tui.right_of_way import right_of_way
from workbench.tui.themes import scheme_of
from workbench.tui.widgets import Card, RowsView

_DIALOG_WIDTH = 80
_SCROLLS = {"down": 1, "j": 1, "up": -1, "k": -1}
_PAGES = {"pagedown": 1, "space": 1, "pageup": -1}


class KeyedScreen(Screen[None]):
    KEYS: ClassVar[KeyTable] = {}
    DEFAULT_CSS = """
    KeyedScreen { overflow: hidden hidden; layers: views dialog; }
    KeyedScreen > RowsView { position: absolute; }
    KeyedScreen > .dialog { layer: dialog; }
    """
    app: BaseApp

    def __init__(self) -> None:
        super().__init__()
        self.views: list[RowsView] = []
        self.dialog: Dialog | None = None
        self._box = Card("", self._dialog_sheet, self._dialog_picked).add_class("dialog")
        self._placed: dict[RowsView, Region | None] = {}
        self._is_stale = False

    def regions(self, area: Region) -> dict[RowsView, Region]:
        """Of the views that are in sight."""
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        yield from (*self.views, self._box)

    def on_mount(self) -> None:
        self.draw()

    def on_resize(self) -> None:
        self.draw()

    def redraw(self) -> None:
        """Once, however many things change before the next message."""
        if not self._is_stale:
            self._is_stale = True
            self.call_later(self.draw)

    def draw(self) -> None:
        right_of_way.claim()
        self._is_stale, area = False, self.app.size.region
        regions = self.regions(area)
        if self.dialog is not None:
            width = min(_DIALOG_WIDTH, area.width)
            height = min(len(self._dialog_sheet(width - 2).rows) + 2, area.height)
            regions[self._box] = Region((area.width - width) // 2, (area.height - height) // 3, width, height)
        for view in (*self.views, self._box):
            region = regions.get(view)
            if view not in self._placed or region != self._placed[view]:
                self._placed[view] = region
                view.place(region)
            elif region is not None:
                view.redraw()
        self.call_after_refresh(right_of_way.release)

    async def on_key(self, event: events.Key) -> None:
        """Not through Textual's bindings, which let a key overtake the one that opens or closes a dialog."""
        right_of_way.claim()
        event.stop()
        event.prevent_default()
        name = event.character if event.character and event.is_printable and event.key != "space" else event.key
        if self.dialog is not None:
            self._press_in(self.dialog, name)
        elif self.is_active and (key := next((k for k in keys_in(self.KEYS) if name in k.keys.split()), None)):
            await self.perform(key)

    @property
    def key_target(self) -> object:
        """What the keys act on."""
        return self

    async def perform(self, key: Key[Any]) -> None:
        key.run(self.key_target)
        self.redraw()

    def ask(self, dialog: Dialog) -> None:
        self.dialog, self._box.label = dialog, dialog.label
        self._box.rewind()
        self.redraw()

    def show_palette(self) -> None:
        self.ask(Palette([(key.shown, key.does, partial(key.run, self.key_target)) for key in keys_in(self.KEYS)]))

    def show_help(self, subject: str, about: str, own_keys: Table = ()) -> None:
        tables: dict[str, Table] = {name: [(key.shown, key.does) for key in keys] for name, keys in self.KEYS.items()}
        self.ask(Help(subject, about, {"": own_keys} | tables))

    def _dialog_sheet(self, width: int) -> Sheet:
        return self.dialog.sheet(width, scheme_of(self.app)) if self.dialog else Sheet([])

    def _press_in(self, dialog: Dialog, key: str) -> None:
        if not dialog.press(key):
            self._box.scroll_rows(_SCROLLS.get(key, 0) + _PAGES.get(key, 0) * self._box.page_rows)
            dialog.is_open = key not in ("escape", "q", "?")
        self._close_if_done()

    def _dialog_picked(self, pick: Any) -> None:
        if self.dialog is not None:
            self.dialog.pick(pick)
            self._close_if_done()

    def on_paste(self, event: events.Paste) -> None:
        if self.dialog is not None:
            self.dialog.paste(event.text)
            self.redraw()

    def _close_if_done(self) -> None:
        if self.dialog is not None and not self.dialog.is_open:
            self.dialog = None
        self.redraw()
