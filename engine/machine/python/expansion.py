"""From the trace of a launch, which has one entry for a whole gang, to events, which have one for each core."""

import inspect
from enum import Enum
from typing import Any

import numpy as np

import engine.machine.python.calls  # noqa: F401  (Importing it fills the table.)
from engine.events import tables
from engine.events.code import Form, Parameter, Site
from engine.events.log import Core, Events, Thread
from engine.events.states import DstState
from engine.events.tables import NONE, Act
from engine.hardware.addresses import noc_address
from engine.hardware.chips import Chip
from engine.hardware.formats import DataType
from engine.machine.python.table import CALLS, CB, OptionalCB
from engine.placement.allocator import Line
from engine.recording.launches import Call, Launch

_ADDRESSES = ("l1", "address", "source", "target")
_CB_ACTS = {
    "cb_reserve_back": Act.RESERVE,
    "cb_push_back": Act.PUSH,
    "cb_wait_front": Act.WAIT,
    "cb_pop_front": Act.POP,
}
_SEMAPHORE_ACTS = {"noc_semaphore_wait": Act.AWAIT_EQUAL, "noc_semaphore_wait_min": Act.AWAIT_AT_LEAST}


def expand(trace: Launch, chip: Chip) -> Events:
    events = Events(trace.steps if trace.threads else 0)
    first_threads = []
    for thread in trace.threads:
        gang = trace.gangs[thread.gang]
        first_threads.append(len(events.threads))
        for core, arguments in zip(gang.cores, thread.runtime_args, strict=True):
            events.cores.setdefault(core, Core(gang.cbs, gang.dst_capacity))
            own = Thread(core, thread.role, thread.name, thread.home, arguments, thread.constants)
            own.by_user, own.finished = trace.by_user, thread.finished
            events.threads.append(own)
    if trace.threads:
        _expand_calls(trace, chip, events, first_threads)
        _expand_changes(trace, events)
    return events


def _expand_calls(trace: Launch, chip: Chip, events: Events, first_threads: list[int]) -> None:
    remaining = [iter(thread.calls) for thread in trace.threads]
    made = [(thread, next(remaining[thread])) for thread in trace.ticks]
    unfinished = [(thread, call) for thread, calls in enumerate(remaining) if (call := next(calls, None))]
    bases = [noc_address(np.array([chip.node_of[core] for core in gang.cores]), 0) for gang in trace.gangs]
    sites: dict[Site, int] = {}
    calls, words, actions = [], [], []
    row = word_count = 0
    for thread, call in made + unfinished:
        own_bases = bases[trace.threads[thread].gang]
        lanes = np.arange(len(own_bases))
        site, own_words = _site(call, len(lanes))
        rows = np.zeros(len(lanes), tables.CALL)
        rows["thread"], rows["site"] = first_threads[thread] + lanes, sites.setdefault(site, len(sites))
        rows["frame"], rows["words"] = NONE, word_count + lanes * own_words.shape[1]
        calls.append(rows)
        words.append(own_words.ravel())
        actions.append(_actions(call, row + lanes, own_bases))
        if row >= trace.steps:
            for lane in lanes.tolist():
                events.threads[first_threads[thread] + lane].unfinished_call = row + lane
        row, word_count = row + len(lanes), word_count + own_words.size
    if calls:
        events.sites = list(sites)
        events.calls, events.words, events.actions = map(np.concatenate, (calls, words, actions))


def _site(call: Call, lanes: int) -> tuple[Site, np.ndarray]:
    """Also the words of the call, with one row for each core."""
    name, file, number, arguments = call
    declared = CALLS[name].parameters
    rounds = max((argument.shape[1] for argument in arguments if isinstance(argument, np.ndarray)), default=1)
    parameters, columns = [], [np.zeros((lanes, 0), np.int64)]
    for parameter, argument in zip(declared, arguments, strict=True):
        if isinstance(argument, np.ndarray) or (type(argument) is int and abs(argument) < 1 << 63):
            if np.ndim(argument) or argument != parameter.default:
                parameters.append(Parameter(parameter.name, _form(parameter)))
                columns.append(np.broadcast_to(argument, (lanes, rounds))[:, [0, -1] if rounds > 1 else [0]])
        elif argument != parameter.default:
            parameters.append(Parameter(parameter.name, Form.TEXT, _text(argument)))
    return Site(name, Line(file, number), tuple(parameters), rounds), np.concatenate(columns, axis=1)


def _form(parameter: inspect.Parameter) -> Form:
    if parameter.annotation in (CB, OptionalCB):
        return Form.CB
    return Form.ADDRESS if parameter.name in _ADDRESSES else Form.SIGNED


def _text(value: Any) -> str:
    if isinstance(value, Enum):
        return value.name
    return repr(value) if isinstance(value, str) else f"{value:g}" if isinstance(value, float) else str(value)


def _actions(call: Call, rows: np.ndarray, bases: np.ndarray) -> np.ndarray:
    name, _, _, arguments = call
    actions = np.zeros(len(rows) if name in _CB_ACTS or name in _SEMAPHORE_ACTS else 0, tables.ACTION)
    if len(actions):
        actions["call"], actions["value"], actions["transaction"] = rows, np.ravel(arguments[1]), NONE
        if name in _CB_ACTS:
            actions["act"], actions["cb"] = _CB_ACTS[name], arguments[0]
        else:
            actions["act"], actions["cb"] = _SEMAPHORE_ACTS[name], NONE
            actions["source"], actions["size"] = bases + np.ravel(arguments[0]), 4
    return actions


def _expand_changes(trace: Launch, events: Events) -> None:
    keys: dict[str, int] = {}
    values: dict[DstState | str, int] = {}
    changes = [tables.empty(tables.CHANGE)]
    for gang in trace.gangs:
        for tick, key, value in gang.changes:
            if isinstance(key, str) and tick < len(trace.ticks):
                shown = value if isinstance(value, DstState) else _setting_text(value)
                rows = np.zeros(len(gang.cores), tables.CHANGE)
                rows["call"] = trace.step_of(tick, np.arange(len(rows))) - trace.first_step - 1
                rows["key"], rows["value"] = keys.setdefault(key, len(keys)), values.setdefault(shown, len(values))
                changes.append(rows)
    merged = np.concatenate(changes)
    events.keys, events.values, events.changes = list(keys), list(values), merged[merged["call"].argsort(kind="stable")]


def _setting_text(value: Any) -> str:
    if isinstance(value, tuple):
        return " ".join(filter(None, map(_setting_text, value)))
    if isinstance(value, DataType):
        return value.label
    return "" if not value else "on" if value is True else value.name if isinstance(value, Enum) else str(value)
