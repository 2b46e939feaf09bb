"""Small screens over the debugger: a line to type, a list to choose from, and help."""

from collections.abc import Callable, Sequence

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.suggester import Suggester
from textual.widgets import Input

from views.terminal.ink import Ink
from views.terminal.sheet import Row, Sheet, paragraph, wrap
from workbench.tui.keymap import KeyTable
from workbench.tui.themes import ink_of
from workbench.tui.widgets import Bar, Card

Table = Sequence[tuple[str, str]]


def table_rows(table: Table, width: int, ink: Ink, least: int = 0) -> list[Row]:
    first = min(max(least, *(len(left) for left, _ in table)) + 2, width // 2) if table else 0
    return [
        Row(f" {'' if number else left}".ljust(first + 1), ink.accent).add(line)
        for left, right in table
        for number, line in enumerate(wrap(right, width - first - 1))
    ]


class Dialog(ModalScreen[None]):
    DEFAULT_CSS = """
    Dialog { align: center middle; background: transparent; }
    Dialog > * { width: 78; max-width: 100%; max-height: 100%; }
    """
    BINDINGS = [Binding("escape", "close", priority=True)]

    def action_close(self) -> None:
        if self.is_active:
            self.dismiss()


class Prompt(Dialog):
    """`accept` acts on the text, or else returns what is wrong with it."""

    DEFAULT_CSS = """
    Prompt > Vertical { height: auto; border: heavy $accent; background: $background; }
    Prompt Input, Prompt Input:focus { height: 1; border: none; padding: 0 1; background: $panel; }
    """

    def __init__(
        self,
        question: str,
        accept: Callable[[str], str | None],
        examples: Table = (),
        text: str = "",
        suggester: Suggester | None = None,
    ) -> None:
        super().__init__()
        self._question, self._accept, self._examples, self._problem = question, accept, examples, ""
        self._input = Input(text, suggester=suggester, select_on_focus=bool(text))
        self._below = Bar(self._rows_below)
        self._below.styles.height = len(examples) + 2

    def compose(self) -> ComposeResult:
        with Vertical() as box:
            box.border_title, box.border_subtitle = self._question, "enter accepts · esc cancels"
            yield self._input
            yield self._below

    def on_mount(self) -> None:
        self.set_focus(self._input)

    def _rows_below(self, width: int, height: int) -> list[Row]:
        ink = ink_of(self.app)
        problem = [*paragraph(self._problem, width, ink.error, 1), Row(), Row()][:2]
        return problem + table_rows(self._examples, width, ink)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if not self.is_active:
            return
        self._problem = (self._accept(event.value) if event.value.strip() else None) or ""
        self._below.redraw()
        if not self._problem:
            self.action_close()


class Menu(Dialog):
    """The chosen entry's action runs when the menu has closed."""

    BINDINGS = [
        Binding("up,k", "move(-1)", priority=True),
        Binding("down,j", "move(1)", priority=True),
        Binding("enter", "choose", priority=True),
        Binding("q", "close", priority=True),
    ]

    def __init__(self, question: str, entries: Sequence[tuple[str, Callable[[], object]]]) -> None:
        super().__init__()
        self._entries, self._chosen = entries, 0
        self._card = Card(question, self._sheet, self._choose)
        self._card.styles.height = len(entries) + 2

    def compose(self) -> ComposeResult:
        yield self._card

    def _sheet(self, width: int) -> Sheet:
        ink, chosen = ink_of(self.app), self._chosen
        rows = [
            Row("▸ " if n == chosen else "  ", ink.accent, n).add(text) for n, (text, _) in enumerate(self._entries)
        ]
        rows[chosen] = rows[chosen].fitted(width, ink.selected)
        return Sheet(rows, "", "enter chooses · esc cancels", range(chosen, chosen + 1))

    def action_move(self, direction: int) -> None:
        self._chosen = (self._chosen + direction) % len(self._entries)
        self._card.redraw()

    def action_choose(self) -> None:
        self._choose(self._chosen)

    def _choose(self, number: int) -> None:
        if self.is_active:
            self.dismiss()
            self._entries[number][1]()


class Help(Dialog):
    DEFAULT_CSS = "Help > * { height: 100%; }"
    BINDINGS = [
        Binding("up,k", "scroll(-1)", priority=True),
        Binding("down,j", "scroll(1)", priority=True),
        Binding("pageup", "turn(-1)", priority=True),
        Binding("pagedown,space", "turn(1)", priority=True),
        Binding("q,question_mark", "close", priority=True),
    ]

    def __init__(self, subject: str, about: str, own_keys: Table, keys: KeyTable) -> None:
        super().__init__()
        self._subject, self._about = subject, about
        self._tables = {"": own_keys} | {name: [(key.shown, key.does) for key in group] for name, group in keys.items()}
        self._card = Card("help", self._sheet)

    def compose(self) -> ComposeResult:
        yield self._card

    def _sheet(self, width: int) -> Sheet:
        ink = ink_of(self.app)
        rows = paragraph(self._about, width - 1, ink.text, 1)
        least = max(len(keys) for table in self._tables.values() for keys, _ in table)
        for heading, table in self._tables.items():
            if table:
                rows += [Row(), *paragraph(heading, width, ink.bold, 1), *table_rows(table, width, ink, least)]
        return Sheet(rows, self._subject, "↑↓ scroll · esc closes")

    def action_scroll(self, rows: int) -> None:
        self._card.scroll_rows(rows)

    def action_turn(self, direction: int) -> None:
        self._card.turn_page(direction)
