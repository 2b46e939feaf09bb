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


def fill(events: Events, hardware: Hardware, images: list[Image]) -> None:
    """`images` has the binary of each thread."""
    begun, events.steps = hardware.table(state.CALLS, rows.BEGUN_CALL), int(hardware.world["steps"])
    # The last entry serves HOST, which is -1.
    numbers = np.append(begun["step"], np.int32(tables.HOST))
    unfinished = np.flatnonzero(begun["step"] == NONE)
    numbers[unfinished] = events.steps + np.arange(len(unfinished))
    order = np.empty(len(begun), np.int64)
    order[numbers[:-1]] = np.arange(len(begun))
    ended, events.calls = begun.take(order), np.empty(len(begun), tables.CALL)
    for column in ("thread", "site", "frame"):
        events.calls[column] = ended[column]
    events.calls["words"] = order * rows.WORDS_A_CALL

    def kept(table: int, row: np.dtype, call_column: str = "") -> np.ndarray:
        # numpy copies bytes much faster than it copies records.
        found = hardware.table(table, np.dtype("u1")).copy().view(row)
        if call_column:
            found[call_column] = numbers.take(found[call_column])
        return found

    events.words, events.frames = kept(state.WORDS, np.dtype("i8")), kept(state.FRAMES, tables.FRAME)
    events.actions = kept(state.ACTIONS, tables.ACTION, "call")
    events.writes, events.sources = kept(state.WRITES, tables.WRITE, "issued"), kept(state.SOURCES, tables.SOURCE)
    np.minimum(events.writes["landed"], events.steps - 1, out=events.writes["landed"])
    events.rules = rows.RULES
    if not hardware.world["undetailed"]:
        events.results, events.links = kept(state.RESULTS, np.dtype("u1")), kept(state.LINKS, tables.LINK, "call")
        events.locals = kept(state.LOCALS, tables.LOCAL, "call")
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
