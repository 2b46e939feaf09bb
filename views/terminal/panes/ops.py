"""The ops that the script called, folded by function and loop round, or narrowed to those that match a search."""

from dataclasses import dataclass, field
from typing import NamedTuple

from engine.recording.agreement import error_text
from engine.recording.model import UNJUDGED, Op
from views import palette
from views.data.op_outline import Group, Outline, outline_of
from views.data.op_search import search
from views.data.tensor_facts import own_error
from views.terminal.colour_scheme import ColourScheme
from views.terminal.navigation.breakpoints import Breakpoint
from views.terminal.navigation.line_breaks import LineBreak
from views.terminal.navigation.scene import Scene
from views.terminal.sheet import LazyRows, Row, Sheet, at_most, paragraph
from views.text import count
from views.verdicts import tally_of, unjudged_count

_MARKS = palette.SEVERITIES | {UNJUDGED: palette.UNJUDGED}
_ROWS_FOR_SOURCE = 9  # A pane this tall shows the op's line of the script.
_OPS_UNFOLDED = 40  # A run of more ops starts folded.
_LEAST_NAME = 12  # A longer name is cut before the shape is.
_WIDEST = {"name": 24, "shape": 20, "variable": 14, "format": 10, "memory": 12, "line": 26, "error": 8, "total": 5}
_ORDER = ("shape", "variable", "format", "memory", "line", "error", "total")
_BY_NEED = ("shape", "variable", "format", "line", "error", "total", "memory")
_AFTER_A_DEPARTURE = ("total", "error", "shape", "variable", "line", "format", "memory")


@dataclass
class OpsListing:
    """How the user has folded or narrowed the list."""

    query: str = ""
    all_open: bool | None = None  # None leaves it to the size of the run.
    opened: dict[Group, bool] = field(default_factory=dict)
    heading: Group | None = None  # The group that is selected in place of its first op.

    def selected(self, scene: Scene) -> Group | int:
        is_current = self.heading is not None and not self.query and self.heading in groups_around(scene)
        return self.heading if is_current and self.heading and self.heading.ops[0] == scene.op.index else scene.op.index

    def groups_in_use(self, scene: Scene) -> tuple[Group, ...]:
        """Those that must be open for the selected row to show."""
        selected = self.selected(scene)
        return groups_around(scene)[: selected.depth if isinstance(selected, Group) else None]

    def is_open(self, scene: Scene, group: Group) -> bool:
        usual = len(scene.ops) <= _OPS_UNFOLDED if self.all_open is None else self.all_open
        return self.opened.get(group, usual) or (scene.op.index in group.ops and group in self.groups_in_use(scene))

    def items(self, scene: Scene) -> list[Group | int]:
        if self.query:
            return [*scene.remembered(("search", self.query), lambda: search(scene.ops, self.query))]
        key = ("listing", self.all_open, frozenset(self.opened.items()), self.groups_in_use(scene))
        return scene.remembered(key, lambda: list(_outline(scene).listed(lambda group: self.is_open(scene, group))))


def _outline(scene: Scene) -> Outline:
    return scene.remembered("outline", lambda: outline_of(scene.ops))


def groups_around(scene: Scene) -> tuple[Group, ...]:
    return _outline(scene).around[scene.op.index]


def severities(scene: Scene) -> dict[int, str]:
    """The worst severity of each op that has one."""

    def find() -> dict[int, str]:
        worst = {finding.op: finding.severity for finding in scene.recording.findings if finding.op is not None}
        errors = [finding.op for finding in scene.recording.errors if finding.op is not None]
        return worst | dict.fromkeys(errors + [op.index for op in scene.ops if op.faulty], "error")

    return scene.remembered("severities", find)


def _marks(scene: Scene) -> dict[int, str]:
    return {op.index: UNJUDGED for op in scene.ops if op.verdict == UNJUDGED} | severities(scene)


def _cells(op: Op) -> dict[str, str]:
    output = op.outputs[0] if op.outputs else None
    shapes = " ".join(f"[{','.join(map(str, snapshot.spec.shape))}]" for snapshot in op.outputs)
    memory = "host" if output else ""
    if output and output.buffer:
        memory = ("DRAM" if output.buffer.pages.in_dram else "L1") + (" sharded" if output.buffer.pages.shard else "")
    return {
        "name": op.name,
        "shape": "raised" if op.error else "dropped" if op.dropped else shapes,
        "variable": op.variable,
        "format": output.spec.dtype.label if output else "",
        "memory": memory,
        "line": str(op.line),
        "total": error_text(op.agreement.error) if op.agreement and op.inputs else "",
    }


def _error_text(op: Op) -> str:
    if op.agreement and op.agreement.own:
        return error_text(op.agreement.own)
    if (error := own_error(op)) is None:
        return ""
    if error.is_sampled:
        return f"~{error.share:.2%}"
    return f"{error.share:.2%}" if error.share else "exact"


class _Table(NamedTuple):
    cells: list[dict[str, str]]
    widths: dict[str, int]


def _table(scene: Scene) -> _Table:
    """A column is as wide as nearly all its cells need."""
    cells, widths = [_cells(op) for op in scene.ops], {"error": _WIDEST["error"]}
    for column in cells[0]:
        sizes = [len(own[column]) for own in cells]
        if column == "name":
            sizes = [size + len(groups) for size, groups in zip(sizes, _outline(scene).around, strict=True)]
        usual = sorted(sizes)[-1 - len(sizes) // 20] if column == "shape" else max(sizes)
        widths[column] = min(max(usual, len(column)), _WIDEST[column]) if usual else 0
    return _Table(cells, widths)


class OpsView:
    def __init__(
        self, scene: Scene, listing: OpsListing, breakpoints: list[Breakpoint], width: int, scheme: ColourScheme
    ) -> None:
        self._scene, self._listing, self._width, self._scheme = scene, listing, width, scheme
        self._stops = {breakpoint.line for breakpoint in breakpoints if isinstance(breakpoint, LineBreak)}
        self._table = scene.remembered("op table", lambda: _table(scene))
        self._worst = scene.remembered("marks", lambda: _marks(scene))
        self._selected, self._digits = listing.selected(scene), len(str(len(scene.ops) - 1))
        comparison = scene.recording.comparison
        by_need = _AFTER_A_DEPARTURE if comparison and comparison.first is not None else _BY_NEED
        beside_shape = max(width - self._digits - 6 - self._table.widths[by_need[0]], _LEAST_NAME)
        self._name_width = max(min(self._table.widths["name"], beside_shape, width - self._digits - 7), 1)
        room, fitting = width - self._digits - self._name_width - 6, [by_need[0]]
        for column in by_need:
            room -= self._table.widths[column] + 1 if self._table.widths[column] else 0
            if room >= (-6 if column == "variable" else 0) and self._table.widths[column]:
                fitting.append(column)
        self._columns = [column for column in _ORDER if column in fitting]

    def sheet(self, height: int) -> Sheet:
        scene, scheme, width, query = self._scene, self._scheme, self._width, self._listing.query
        if not scene.recording.ops:
            return Sheet(paragraph("The script ran no op.", width, scheme.dim))
        items, footer = self._listing.items(scene), []
        if height >= _ROWS_FOR_SOURCE:
            lines, source = 3 if height > 10 else 2, scene.recording.source_line(*scene.op.line)
            if scene.op.verdict == UNJUDGED:
                source = f"Not judged: {scene.op.reason}. {source}"
            shown = at_most(paragraph(source, width), lines, width)
            footer = [self._legend(), *shown, *[Row()] * (lines - len(shown))]
        chosen = items.index(self._selected) if self._selected in items else -1
        rows = LazyRows(len(items), lambda number: self._row(items[number]))
        title = f"/{query} · {len(items):,} found" if query else ""
        if unjudged := scene.remembered("unjudged", lambda: unjudged_count(tally_of(scene.ops))):
            title = title or f"{unjudged:,} not judged"
        return Sheet(rows, title, str(scene.op.line), range(max(chosen, 0), chosen + 1), footer, items, chosen)

    def _legend(self) -> Row:
        """The rule under the list names its columns."""
        row = Row("┄" * (self._digits + self._name_width + 6), self._scheme.border)
        for column in self._columns if len(self._columns) > 2 or "total" in self._columns else ():
            name = column[: self._table.widths[column]]
            row.add(name, self._scheme.dim).add("┄" * (self._table.widths[column] + 1 - len(name)), self._scheme.border)
        return row.add("┄" * (self._width - row.width), self._scheme.border)

    def _row(self, item: Group | int) -> Row:
        row = Row("▸" if item == self._selected else " ", self._scheme.accent, pick=item)
        row.join(self._group(item) if isinstance(item, Group) else self._op(self._scene.ops[item]))
        return row.fitted(self._width, self._scheme.selected) if item == self._selected else row

    def _mark(self, ops: range) -> Row:
        found = {self._worst.get(number) for number in ops}
        look = next((look for severity, look in _MARKS.items() if severity in found), None)
        return Row(f"{look.glyph} ", self._scheme.of(look.colour, True)) if look else Row("  ")

    def _group(self, group: Group) -> Row:
        scheme, glyph = self._scheme, "−" if self._listing.is_open(self._scene, group) else "+"
        row = Row(f" {group.ops[0]:>{self._digits}} {' ' * group.depth}", scheme.dim)
        label = Row(f"{glyph} {group.label} ", scheme.accent)
        row.join(label.fitted(min(label.width, self._width - row.width - 3))).join(self._mark(group.ops))
        totals = (self._table.cells[number]["total"] for number in reversed(group.ops))
        total = next(filter(None, totals), "") if "total" in self._columns else ""
        return row.add(f"{total} after " if total else "", scheme.dim).add(count(len(group.ops), "op"), scheme.dim)

    def _op(self, op: Op) -> Row:
        scheme, cells = self._scheme, self._table.cells[op.index]
        row = Row("●" if op.line in self._stops else " ", scheme.error).add(f"{op.index:>{self._digits}} ", scheme.dim)
        indent = 0 if self._listing.query else len(_outline(self._scene).around[op.index])
        style = scheme.dim if op.dropped else scheme.bold if op.index == self._scene.op.index else scheme.text
        row.join(Row(" " * indent + op.name, style).fitted(self._name_width))
        row.add(" ").join(self._mark(range(op.index, op.index + 1)))
        for column in self._columns:
            if column == "error" and column not in cells:
                cells[column] = _error_text(op)
            cell = Row(cells[column], scheme.text if column == "variable" else scheme.dim)
            if column == "total" and op.agreement and op.agreement.departed:
                cell = Row(cells[column], scheme.error)
            row.join(cell if column == self._columns[-1] else cell.fitted(self._table.widths[column]).add(" "))
        return row
