"""Event tables from calls that several cores made as one: a tick, which becomes one row for each of those cores.

The Python machine keeps its launches so, and so do the files of format version 1.
"""

from array import array
from collections.abc import Callable, Iterable, Sequence
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from engine.events import tables
from engine.events.code import Form, Parameter, Site
from engine.events.log import Events
from engine.events.states import DstState
from engine.events.tables import NONE, Act
from engine.hardware.addresses import noc_address
from engine.hardware.chips import Chip
from engine.hardware.formats import DataType
from engine.placement.allocator import Line

# (name, file, line, arguments). An argument that differs between cores, or within a burst, is a 2-D array.
CallRow = tuple[str, str, int, tuple[Any, ...]]
Declared = tuple[Parameter, Any]  # A parameter and its default.

_WAITS = {
    "cb_reserve_back": Act.RESERVE,
    "cb_push_back": Act.PUSH,
    "cb_wait_front": Act.WAIT,
    "cb_pop_front": Act.POP,
    "noc_semaphore_wait": Act.AWAIT_EQUAL,
    "noc_semaphore_wait_min": Act.AWAIT_AT_LEAST,
}


class Stream(NamedTuple):
    """The calls of one kernel on several cores: those made, and then the one that it never came back from."""

    cores: int
    calls: Sequence[CallRow]


def tabulate_calls(
    events: Events, streams: list[Stream], ticks: list[int], declared: Callable[[str], Sequence[Declared]]
) -> None:
    """`ticks` has the stream of each. The events' threads are those of the first stream, then the second, and so on."""
    remaining = [iter(stream.calls) for stream in streams]
    made = [next(remaining[stream]) for stream in ticks]
    unfinished = {stream: call for stream, calls in enumerate(remaining) if (call := next(calls, None))}
    owners = np.array([*ticks, *unfinished], np.int64)
    cores = np.array([stream.cores for stream in streams], np.int64)
    first_threads, widths = cores.cumsum() - cores, cores[owners]
    first_rows = widths.cumsum() - widths
    words = _Words(declared)
    entries = [
        words.add(call, width) for call, width in zip([*made, *unfinished.values()], widths.tolist(), strict=True)
    ]
    sites, starts, strides = np.array(entries, np.int64).reshape(-1, 3).T.repeat(widths, axis=1)
    lanes = np.arange(len(sites)) - first_rows.repeat(widths)
    calls = events.calls = np.zeros(len(lanes), tables.CALL)
    calls["thread"], calls["site"] = first_threads[owners].repeat(widths) + lanes, sites
    calls["frame"], calls["words"] = NONE, starts + lanes * strides
    events.steps, events.sites, events.words = int(widths[: len(ticks)].sum()), words.sites, words.joined()
    for row, thread in enumerate(calls["thread"][events.steps :].tolist(), events.steps):
        events.threads[thread].unfinished_call = row


class _Words:
    """The sites and words of a launch. Equal calls share their words, and so do cores that agree on all of them."""

    def __init__(self, declared: Callable[[str], Sequence[Declared]]) -> None:
        self.sites: list[Site] = []
        self._declared = declared
        self._site_numbers: dict[tuple[Any, ...], int] = {}
        self._known: dict[tuple[Any, ...], tuple[int, int, int]] = {}
        self._words = array("q")

    def add(self, call: CallRow, cores: int) -> tuple[int, int, int]:
        """The call's site, where its first core's words start, and how far on each next core's do."""
        types = tuple(map(type, call[-1]))
        if np.ndarray in types:
            return self._add(call, cores)
        if (entry := self._known.get((call, types))) is None:
            entry = self._known[call, types] = self._add(call, 1)
        return entry

    def _add(self, call: CallRow, cores: int) -> tuple[int, int, int]:
        name, file, number, arguments = call
        parameters, values, rounds, has_arrays = [], [], 1, False
        for (parameter, default), argument in zip(self._declared(name), arguments, strict=False):
            if isinstance(argument, np.ndarray):
                rounds, has_arrays = max(rounds, argument.shape[1]), True
            elif argument == default:
                continue
            elif type(argument) is not int or abs(argument) >= 1 << 63:
                parameters.append(Parameter(parameter.name, Form.TEXT, _text(argument)))
                continue
            parameters.append(parameter)
            values.append(argument)
        site = self._site_numbers.setdefault((name, file, number, rounds, *parameters), len(self.sites))
        if site == len(self.sites):
            self.sites.append(Site(name, Line(file, number), tuple(parameters), rounds))
        start = len(self._words)
        if not has_arrays:
            self._words.extend(values)
            return site, start, 0
        block = np.empty((cores, len(values), min(rounds, 2)), np.int64)
        for position, value in enumerate(values):
            block[:, position] = value[:, :: max(value.shape[1] - 1, 1)] if isinstance(value, np.ndarray) else value
        self._words.frombytes(block.tobytes())
        return site, start, block[0].size if cores > 1 else 0

    def joined(self) -> np.ndarray:
        return np.array(self._words, np.int64)


def _text(value: Any) -> str:
    if isinstance(value, Enum):
        return value.name
    return repr(value) if isinstance(value, str) else f"{value:g}" if isinstance(value, float) else str(value)


def tabulate_waits(events: Events, chip: Chip) -> None:
    """The actions of the calls on CBs and of the waits for semaphores, whose two words say all there is to say."""
    acts = [
        _WAITS.get(site.name, NONE) if all(p.form is not Form.TEXT for p in site.parameters) else NONE
        for site in events.sites
    ]
    each = np.array(acts, np.int8)[events.calls["site"]]
    rows = np.flatnonzero(each != NONE)
    starts, on_cb = events.calls["words"][rows], each[rows] <= Act.POP
    subjects = events.words[starts]
    actions = events.actions = np.zeros(len(rows), tables.ACTION)
    actions["act"], actions["call"], actions["transaction"] = each[rows], rows, NONE
    actions["cb"], actions["value"] = np.where(on_cb, subjects, NONE), events.words[starts + 1]
    if not on_cb.all():
        nodes = np.array([chip.node_of[thread.core] for thread in events.threads])[events.calls["thread"][rows]]
        actions["source"], actions["size"] = np.where(on_cb, 0, noc_address(nodes, subjects)), np.where(on_cb, 0, 4)


def tabulate_changes(events: Events, changes: Iterable[tuple[int, int | str, Any]], first_calls: Sequence[int]) -> None:
    """A change is (tick, key, value); those of CBs, whose keys are numbers, are left to the actions.

    `first_calls` has the call of each tick's first core, and then the number of steps.
    """
    keys: dict[str, int] = {}
    values: dict[DstState | str, int] = {}
    numbered = [
        (tick, keys.setdefault(key, len(keys)), values.setdefault(_shown(value), len(values)))
        for tick, key, value in changes
        if isinstance(key, str) and tick < len(first_calls) - 1
    ]
    ticks, key_numbers, value_numbers = np.array(numbered, np.int64).reshape(-1, 3).T
    calls = np.asarray(first_calls)
    widths = calls[ticks + 1] - calls[ticks]
    rows = np.zeros(widths.sum(), tables.CHANGE)
    rows["call"] = np.arange(len(rows)) + (calls[ticks] - widths.cumsum() + widths).repeat(widths)
    rows["key"], rows["value"] = key_numbers.repeat(widths), value_numbers.repeat(widths)
    events.keys, events.values, events.changes = list(keys), list(values), rows[rows["call"].argsort(kind="stable")]


def _shown(value: Any) -> DstState | str:
    return value if isinstance(value, DstState) else _setting_text(value)


def _setting_text(value: Any) -> str:
    if isinstance(value, tuple):
        return " ".join(filter(None, map(_setting_text, value)))
    if isinstance(value, DataType):
        return value.label
    return "" if not value else "on" if value is True else value.name if isinstance(value, Enum) else str(value)
