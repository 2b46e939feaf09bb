"""The host gives a C++ kernel's CBs only numbers. Their names are what the kernels' calls have in the source."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from engine.cpp_code import bare_code
from engine.events.code import Form
from engine.events.log import Core, Events
from engine.events.tables import NONE
from engine.hardware.cores import CoreCoord
from engine.placement.allocator import Line

SourceOf = Callable[[str], str]
_NAME = re.compile(r"(?:\w+::)*([A-Za-z_]\w*)")
_ONLY_A_NUMBER = re.compile(r"c_\d+")  # ttnn's CBIndex.
_LINES_A_CALL = 8


def name_cbs(events: Events, source_of: SourceOf) -> None:
    """Names those that have no name. Cores that are set up alike share the names of the first that does anything."""
    named: set[Core] = set()
    for core, setup in events.cores.items():
        if setup in named or all(cb.name for cb in setup.cbs.values()) or not len(events.actions_on(core)):
            continue
        named.add(setup)
        names = _names_on(events, core, source_of)
        setup.cbs = {index: replace(cb, name=cb.name or names.get(index, "")) for index, cb in setup.cbs.items()}


def _names_on(events: Events, core: CoreCoord, source_of: SourceOf) -> dict[int, str]:
    actions = events.actions[events.actions_on(core)]
    actions = actions[actions["cb"] != NONE]
    places = events.calls["site"][actions["call"]].astype(np.int64) << 8 | actions["cb"]
    actions = actions[np.unique(places, return_index=True)[1]]
    names: dict[int, str] = {}
    # Pushes and pops come first. Of those, the compute kernel's, which tell an input from an output.
    uses = actions[["act", "call", "cb"]].tolist()
    for _, call, cb in sorted(
        uses, key=lambda use: (_cb_count(events, use[1]), not events.thread_of(use[1]).part, use)
    ):
        if cb not in names and (name := _name_at(events, call, cb, source_of)):
            names[cb] = name
    # A variable that stands for one CB and then for another is the name of neither.
    return {cb: name for cb, name in names.items() if list(names.values()).count(name) == 1}


def _cb_count(events: Events, call: int) -> int:
    return sum(parameter.form is Form.CB for parameter in events.site_of(call).parameters)


def _name_at(events: Events, call: int, cb: int, source_of: SourceOf) -> str:
    """What the call passes for the CB. If that is a helper's parameter, it is what the helper was passed."""
    site = events.site_of(call)
    if "::" in site.name:
        found = re.search(rf"(\w+)\s*(?:\.|->)\s*{re.escape(_bare(site.name))}\b", _text_from(site.line, source_of))
        passed = found[1] if found else ""
    else:
        passed = _argument(_text_from(site.line, source_of), site.name, _position(events, call, cb))
    frames = list(_frames(events, call))
    for (function, line), (_, caller) in zip(frames, frames[1:], strict=False):
        parameters = _parameters(function, source_of(line.file), line.number)
        if passed not in parameters:
            break
        passed = _argument(_text_from(caller, source_of), function, parameters.index(passed))
    found = _NAME.fullmatch(passed)
    return found[1] if found and not _ONLY_A_NUMBER.fullmatch(found[1]) else ""


def _position(events: Events, call: int, cb: int) -> int:
    """Among the call's arguments. Their values are slow to get, so they are looked at only if it takes several CBs."""
    forms = [one.form for one in events.site_of(call).parameters if one.form not in (Form.UNUSED, Form.WIDE)]
    if forms.count(Form.CB) == 1:
        return forms.index(Form.CB)
    arguments = events.call(call).arguments if Form.CB in forms and len(events.words) else ()
    return next((n for n, one in enumerate(arguments) if one.form is Form.CB and one.first == cb), NONE)


def _frames(events: Events, call: int) -> Iterator[tuple[str, Line]]:
    row = int(events.calls["frame"][call])
    while row != NONE:
        row, number, _ = events.frames[row].item()
        yield events.scopes[number].function, events.scopes[number].line


def _bare(function: str) -> str:
    return function.rpartition("::")[2]


@lru_cache(maxsize=64)
def _lines_of(source: str) -> list[str]:
    return bare_code(source).split("\n")


def _text_from(line: Line, source_of: SourceOf) -> str:
    return "\n".join(_lines_of(source_of(line.file))[line.number - 1 :][:_LINES_A_CALL])


def _lists(text: str, function: str) -> list[re.Match[str]]:
    """Each mention of the function, with its template's arguments, up to its opening parenthesis."""
    return list(re.finditer(rf"\b{re.escape(_bare(function))}\s*(?:<([^;(){{}}]*)>)?\s*\(", text))


def _argument(text: str, function: str, position: int) -> str:
    """It is empty if the line makes that call more than once."""
    calls = [found for found in _lists(text, function) if "\n" not in text[: found.start()]]
    arguments = _split(text, calls[0].end()) if len(calls) == 1 else []
    return arguments[position] if 0 <= position < len(arguments) else ""


@lru_cache(maxsize=1024)
def _parameters(function: str, source: str, line: int) -> list[str]:
    """Of the function that a line lies in."""
    text = "\n".join(_lines_of(source)[:line])
    declared = (_split(text, found.end()) for found in _lists(text, function)[-1:])
    return ["".join(re.findall(r"\w+", one.partition("=")[0])[-1:]) for each in declared for one in each]


def _split(text: str, start: int) -> list[str]:
    """What lies between the commas, up to the parenthesis that closes."""
    parts, depth = [], 0
    for mark in re.compile(r"[(\[{,}\])]").finditer(text, start):
        if not depth and mark[0] in ",)":
            parts.append(text[start : mark.start()].strip())
            start = mark.end()
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        if depth < 0:
            break
    return parts
