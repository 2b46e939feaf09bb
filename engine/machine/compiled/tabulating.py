"""Turns the machine's tables into a launch's events, in which calls are numbered by the order in which they ended."""

import numpy as np

from engine.events import tables
from engine.events.code import Scope, Site
from engine.events.log import Events
from engine.events.tables import NONE
from engine.machine.compiled import remarks, rows, state
from engine.machine.compiled.hardware import Hardware
from engine.machine.compiled.image import Image
from engine.machine.compiled.on_demand import OnDemand

_TABLES = {
    "statuses": (state.STATUSES, rows.STATUS),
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
    "indices": (state.INDICES, tables.INDEX),
    "work": (state.WORK, tables.WORK),
}
_ACCESS_NAMES = {rows.LOAD_SITE: "load", rows.STORE_SITE: "store", rows.LINE_SITE: ""}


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


def detail(hardware: Hardware, but: str = "") -> dict[str, np.ndarray]:
    numbers = _call_numbers(hardware)
    found = {name: _kept(hardware, numbers, *DETAIL[name]) for name in DETAIL if name not in ("work", but)}
    return found | {"work": work_of(hardware)}


def work_of(hardware: Hardware) -> np.ndarray:
    """None of it, if there was too much to keep."""
    if hardware.table_size(state.WORK) >= hardware.world["most_bytes"]:
        return tables.empty(tables.WORK)
    return _kept(hardware, _call_numbers(hardware), state.WORK, tables.WORK)


def remarks_of(hardware: Hardware) -> np.ndarray:
    return _kept(hardware, _call_numbers(hardware), state.REMARKS, remarks.REMARK)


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

    events.sites, events.scopes = OnDemand(len(places), site), OnDemand(len(places), scope)
