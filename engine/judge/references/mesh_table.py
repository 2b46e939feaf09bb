"""The references of ops across chips, by name.

One is written as any other, for one chip. But each parameter that is named in `across` is a list, with the tensor of
every chip in this chip's line: those along `cluster_axis`, or else the whole mesh, row by row. It may also ask for
`line`, their rows and columns, and for `place`, its own position among them.
"""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from engine.judge.cases import OpCall, Operand
from engine.judge.reference import Collective, NoAnswer, Reference
from engine.judge.references.table import Function, says_only_how
from engine.nesting import mapped

Place = tuple[int, int]
_ONLY_HOW = re.compile(
    r".*(semaphores?|links|topology|grid_offset|memory_config.*|mem_config)|persistent_.*|intermediate_.*|buffer_tensor"
    r"|cluster_axis|(sub_?device)_id|num_(devices|workers_per_link|buffers_per_channel)|chunks_per_sync|sub_core_grid"
    r"|use_(l1_small_for_semaphores|optimal_ccl_for_llama|broadcast|noc1_only)|fp32_dest_acc|mm_.*|chunk_width_.*|config"
    r"|force_transpose|read_local_slice_from_input|using_persistent_buffers|output_tensor_\w|input_mux_cores|stats"
    r"|num_preferred_links|mesh_device|ccl_core_grid_offset|use_column_major_ccl"
)


class Overload(NamedTuple):
    by_position: list[str]
    names: set[str]
    required: set[str]


class _Entry(NamedTuple):
    function: Callable[..., Any]
    across: tuple[str, ...]


_ENTRIES: dict[str, _Entry] = {}


def collective(*names: str, across: tuple[str, ...] = ("input_tensor",)) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        _ENTRIES.update(dict.fromkeys(names, _Entry(function, across)))
        return function

    return register


def collective_reference(call: OpCall, overloads: Sequence[Overload]) -> Collective | None:
    """Raises NoAnswer if there is one, and it does not take this call."""
    if (entry := _ENTRIES.get(call.name)) is None:
        return None
    given, taken = by_name(call, overloads), inspect.signature(entry.function).parameters
    unknown = (key for key, value in given.items() if key not in taken and value is not False)
    if names := [key for key in unknown if not (says_only_how(key, given[key]) or _ONLY_HOW.fullmatch(key))]:
        raise NoAnswer(f"the reference does not take `{'` `'.join(names)}`")
    return Collective(partial(_for_one_chip, entry, given))


def by_name(call: OpCall, overloads: Sequence[Overload]) -> dict[str, Any]:
    keywords = {key: value for key, value in call.kwargs.items() if key not in ("queue_id", "cq_id")}
    for by_position, names, required in overloads:
        given = dict(zip(by_position, call.args, strict=False)) | keywords
        if len(given) == len(call.args) + len(keywords) and required <= given.keys() <= names:
            return given
    raise NoAnswer("the reference does not take this call")


def _for_one_chip(entry: _Entry, given: dict[str, Any], own: Place, firsts: Mapping[Place, int]) -> Reference:
    taken, axis = inspect.signature(entry.function).parameters, given.get("cluster_axis")
    if isinstance(axis, list | tuple):
        if len(axis) != 1:
            raise NoAnswer("the reference takes only one axis")
        axis = axis[0]
    line = sorted(one for one in firsts if axis is None or one[1 - axis % 2] == own[1 - axis % 2])
    kwargs = {key: value for key, value in given.items() if key in taken}
    for key in kwargs.keys() & entry.across:
        kwargs[key] = [mapped(kwargs[key], Operand, partial(_moved, firsts[place])) for place in line]
    asked = {key: value for key, value in (("line", line), ("place", line.index(own))) if key in taken}
    return Reference(entry.function, (), kwargs | asked, variant=(*line, asked.get("place")))


def _moved(first: int, operand: Operand) -> Operand:
    return replace(operand, number=first + operand.number)
