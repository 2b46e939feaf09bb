"""The functions that the installed ttnn's kernel headers declare."""

import importlib.util
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

_COMMENTS = re.compile(r"//[^\n]*|/\*.*?\*/|\[\[.*?\]\]", re.DOTALL)
_FUNCTION = re.compile(
    r"(?:template\s*<(?P<template>[^{};]*?)>\s*)?(?:(?:(?:ALWI|FORCE_INLINE|inline|constexpr|static)\s+)+"
    r"[\w:<>*&\s]+?|\bvoid\s+)\b(?P<name>\w+)\s*\((?P<parameters>[^{};]*?)\)\s*\{"
)


class Parameter(NamedTuple):
    type: str
    name: str
    default: str


class Overload(NamedTuple):
    template: list[Parameter]
    parameters: list[Parameter]


def _parameters(text):
    while re.search(r"\([^()]*\)|<[^<>]*>", text):
        text = re.sub(r"\([^()]*\)|<[^<>]*>", "", text)
    found = []
    for part in filter(str.strip, text.split(",")):
        declaration, _, default = part.partition("=")
        *kind, name = declaration.replace("&", " ").replace("*", "* ").split()
        # The debug build's line number is no argument of the call.
        if name != "call_line":
            found.append(Parameter(" ".join(kind), name, default.strip()))
    return found


def declared_functions():
    api = Path(importlib.util.find_spec("ttnn").origin).parent / "tt_metal" / "hw" / "inc" / "api"
    functions = defaultdict(list)
    for file in sorted(api.rglob("*.h")):
        for match in _FUNCTION.finditer(_COMMENTS.sub("", file.read_text(encoding="utf-8"))):
            overload = Overload(_parameters(match["template"] or ""), _parameters(match["parameters"]))
            functions[match["name"]].append(overload)
    return dict(functions)
