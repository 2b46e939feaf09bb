"""Turns the machine's tables into a launch's events, in which calls are numbered by the order in which they ended."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from engine.events import states, tables
from engine.events.code import Scope, Site
from engine.events.log import Events
from engine.events.tables import NONE
from engine.machine.compiled import rows, state
from engine.machine.compiled.hardware import Hardware
from engine.machine.compiled.image import Image
from engine.machine.compiled.tensix import status

Entry = TypeVar("Entry")
_TABLES = {
    "frames": (state.FRAMES, tables.FRAME),
    "actions": (state.ACTIONS, tables.ACTION),
    "writes": (state.WRITES, tables.WRITE),
    "sources": (state.SOURCES, tables.SOURCE),
}
DETAIL: dict[str, tuple[int, np.dtype]] = {
    "words": (state.WORDS, np.dtype("i8")),
    "results": (state.RESULTS, np.dtype("u1")),
    "links": (state.LINKS, tables.LINK),
    "locals": (state.LOCALS, tables.LOCAL),
}
_ACCESS_NAMES = {rows.LOAD_SITE: "load", rows.STORE_SITE: "store", rows.LINE_SITE: ""}
_KEYS = (states.DST, *status.SETTING_KEYS)
_SETTING_TEXTS = tuple(status.setting_text(key, code) for key in status.SETTING_KEYS for code in range(16))


class _OnDemand(Sequence[Entry]):
    """Most launches are never looked at, and debugging information is slow to read."""

    def __init__(self, count: int, make: Callable[[int], Entry]) -> None:
        self._count, self._make, self._made = count, make, dict[int, Entry]()

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, position: Any) -> Any:
        position = range(self._count)[position]
        if position not in self._made:
            self._made[position] = self._make(position)
        return self._made[position]


def _call_numbers(hardware: Hardware) -> np.ndarray:
    """Of each call, in the order in which they began. The last entry serves HOST, which is -1."""
    steps = hardware.table(state.CALLS, rows.BEGUN_CALL)["step"]
    numbers, unfinished = np.append(steps, np.int32(tables.HOST)), np.flatnonzero(steps == NONE)
    numbers[unfinished] = hardware.world["steps"] + np.arange(len(unfinished))
    return numbers


def _kept(hardware: Hardware, numbers: np.ndarray, table: int, row: np.dtype) -> np.ndarray:
    # numpy copies bytes much faster than it copies records.
    found = hardware.table(table, np.dtype("u1")).copy().view(row)
    for column in {"call", "issued"}.intersection(row.names or ()):
        found[column] = numbers.take(found[column])
    return found


def detail(hardware: Hardware) -> dict[str, np.ndarray]:
    numbers = _call_numbers(hardware)
    return {name: _kept(hardware, numbers, table, row) for name, (table, row) in DETAIL.items()}


def fill(events: Events, hardware: Hardware, images: list[Image]) -> None:
    """All but the detail. `images` has the binary of each thread."""
    begun, numbers = hardware.table(state.CALLS, rows.BEGUN_CALL), _call_numbers(hardware)
    order = np.empty(len(begun), np.int64)
    order[numbers[:-1]] = np.arange(len(begun))
    ended, events.calls = begun.take(order), np.empty(len(begun), tables.CALL)
    for column in ("thread", "site", "frame"):
        events.calls[column] = ended[column]
    events.calls["words"] = order * rows.WORDS_A_CALL
    events.steps, events.rules = int(hardware.world["steps"]), rows.RULES
    for name, (table, row) in _TABLES.items():
        setattr(events, name, _kept(hardware, numbers, table, row))
    np.minimum(events.writes["landed"], events.steps - 1, out=events.writes["landed"])
    _add_sites(events, hardware.table(state.SITES, rows.SITE).tolist(), images)
    _add_changes(events, hardware, numbers)
    for thread, is_finished in zip(
        events.threads, (hardware.threads["state"] == state.FINISHED).tolist(), strict=False
    ):
        thread.finished = is_finished
    for call in range(events.steps, len(begun)):
        events.thread_of(call).unfinished_call = call


def _add_sites(events: Events, places: list[tuple[int, int, int]], thread_images: list[Image]) -> None:
    images = [thread_images[thread] for thread, _, _ in places]

    def site(number: int) -> Site:
        info, (_, place, callee) = images[number].debug_info, places[number]
        if callee in _ACCESS_NAMES:
            return Site(_ACCESS_NAMES[callee], info.line_at(place))
        function = info.function_at(callee)
        return Site(function.name, info.line_at(place), function.parameters)

    def scope(number: int) -> Scope:
        return images[number].debug_info.scope_at(places[number][1])

    events.sites, events.scopes = _OnDemand(len(places), site), _OnDemand(len(places), scope)


def _add_changes(events: Events, hardware: Hardware, numbers: np.ndarray) -> None:
    statuses = hardware.table(state.STATUSES, rows.STATUS)
    if not len(statuses):
        return
    calls = numbers.take(statuses["call"]).astype(np.int64)
    cores = (hardware.threads["core"][: len(events.threads)] - hardware.cores.ctypes.data) // hardware.cores.itemsize
    owners = cores.take(events.calls["thread"].take(calls))
    order = np.argsort(owners.astype(np.uint8), kind="stable")
    # A call that began earlier may end later, but a core's states must stay in the order in which it had them.
    calls = np.sort(owners << 32 | calls) & 0xFFFFFFFF
    is_first = np.diff(owners.take(order), prepend=NONE) != 0
    held, settings = statuses["dst"].take(order), statuses["settings"].take(order)
    changed = np.flatnonzero(is_first | (np.diff(held, prepend=0) != 0))
    dst_words, dst_values = np.unique(held.take(changed), return_inverse=True)
    parts = [(calls.take(changed), np.zeros(len(changed), np.int64), len(_SETTING_TEXTS) + dst_values)]
    changed = np.flatnonzero(is_first | (np.diff(settings, prepend=0) != 0))
    codes = settings.take(changed)[:, None] >> 4 * np.arange(len(status.SETTING_KEYS)) & 15
    row, key = np.nonzero(is_first.take(changed)[:, None] | (np.diff(codes, axis=0, prepend=0) != 0))
    parts.append((calls.take(changed).take(row), key + 1, 16 * key + codes[row, key]))
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
    order, events.changes = np.argsort(columns[0], kind="stable"), np.empty(len(columns[0]), tables.CHANGE)
    for name, column in zip(("call", "key", "value"), columns, strict=True):
        events.changes[name] = column.take(order)
    words = dst_words.tolist()
    events.keys = _KEYS
    events.values = _OnDemand(
        len(_SETTING_TEXTS) + len(words),
        lambda n: _SETTING_TEXTS[n] if n < len(_SETTING_TEXTS) else status.dst_state(words[n - len(_SETTING_TEXTS)]),
    )
