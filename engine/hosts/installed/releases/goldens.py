"""The reference for a call of the installed ttnn: ours where we have one, and otherwise ttnn's golden function."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING, Any

from engine.hardware.formats import BFLOAT16, DataType
from engine.judge.cases import OpCall, Operand
from engine.judge.reference import OUTPUT_KEYWORD, TTNN_GOLDEN, Collective, NoAnswer, Reference
from engine.nesting import each, mapped

if TYPE_CHECKING:
    from engine.judge.references.mesh_table import Overload

_SCRATCH = re.compile("persistent|intermediate|buffer|stats")
_ACROSS = re.compile("cluster_axis|Topology|global_semaphore")
_TOLD_SCRATCH = re.compile(r"^\s*(\w+)[^:\n]*:.*\b(?:persistent|scratch)\b", re.IGNORECASE | re.MULTILINE)
_BACKWARD = ("_bw", "_backward")
_DTYPE_KEYWORDS = ("dtype", "output_dtype")


def reference_for(
    ttnn: ModuleType, operation: Any, call: OpCall, formats: list[str], preprocessed: Callable[[Any], Any]
) -> Reference | str:
    """Or why there is none. `call` has Operands of these formats, and `preprocessed` runs ttnn's own preparation."""
    from engine.judge.references.table import own_reference

    why = "it has no reference"
    golden = operation and operation.golden_function
    try:
        reference = own_reference(call, golden)
    except NoAnswer as refusal:
        reference, why = None, str(refusal)
    if reference is None and golden:
        reference = _golden(ttnn, operation, call, preprocessed)
        why = f"{TTNN_GOLDEN} fails on this call"
    return (
        replace(reference, dtypes=_dtypes(ttnn, operation, call, formats + [one.name for one in reference.dtypes]))
        if reference
        else why
    )


def _golden(ttnn: ModuleType, operation: Any, call: OpCall, preprocessed: Callable[[Any], Any]) -> Reference | None:
    from engine.judge.references.table import says_only_how

    golden, preprocess = operation.golden_function, operation.preprocess_golden_function_inputs
    arguments = call.args, call.kwargs
    if preprocess not in (None, ttnn.decorators.default_preprocess_golden_function_inputs):
        try:
            arguments = preprocessed(preprocess)
        except Exception:
            # It takes only some of its op's calls, and fails on the others in any way.
            return None
    # A golden would round its result to a block float outside torch, where the bounds on its error cannot follow.
    blocks = (ttnn.bfloat8_b, ttnn.bfloat4_b)
    args, kwargs = mapped(arguments, ttnn.DataType, lambda dtype: ttnn.float32 if dtype in blocks else dtype)
    unnamed = tuple(
        keyword
        for keyword, value in call.kwargs.items()
        if keyword in kwargs and keyword not in _parameters(golden)
        if not says_only_how(keyword, value) and not isinstance(value, bool)
    )
    return Reference(
        golden, tuple(args), dict(kwargs), TTNN_GOLDEN, needs_gradients=call.name.endswith(_BACKWARD), unnamed=unnamed
    )


@cache
def _parameters(function: Callable[..., Any]) -> frozenset[str]:
    try:
        return frozenset(inspect.signature(function).parameters)
    except (TypeError, ValueError):
        return frozenset()


def _dtypes(ttnn: ModuleType, operation: Any, call: OpCall, formats: list[str]) -> tuple[DataType, ...]:
    """A result has the dtype that is asked for. Otherwise a float has that of an input, or the op's default."""
    given = [one for keyword, one in call.kwargs.items() if OUTPUT_KEYWORD.fullmatch(keyword) and one is not None]
    asked = [one.name for keyword in _DTYPE_KEYWORDS for one in each(call.kwargs.get(keyword), ttnn.DataType)]
    names = asked + [formats[one.number] for one in each(given, Operand)]
    if not asked:
        names += [*formats, *(one.name for one in each((call.args, call.kwargs), ttnn.DataType))]
        names += re.findall(r"DataType\.(\w+)", signatures_of(operation))
    if not names or not set(names) <= DataType.__members__.keys():
        return ()
    dtypes = [DataType[name] for name in names]
    if not asked:
        if all(dtype.is_integer for dtype in dtypes):
            return ()
        dtypes += [dtype for dtype in DataType if dtype.is_integer] + [BFLOAT16] * any(one.is_block for one in dtypes)
    return tuple(dtypes)


@cache
def signatures_of(operation: Any) -> str:
    """The text of each overload that nanobind has for an op, or the signature of one that is written in Python."""
    if operation is None:
        return ""
    function = getattr(operation.function, "__wrapped__", operation.function)
    for candidate in (function, function.__call__):
        if overloads := getattr(candidate, "__nb_signature__", None):
            return "\n".join(f"{text} {defaults!r}" for text, _, defaults in overloads)
    return " ".join(_parameters(function))


def collective_for(ttnn: ModuleType, operation: Any, call: OpCall) -> Collective | str | None:
    """None for an op that each chip of a mesh does by itself. ttnn's goldens are for the whole mesh, so none serves."""
    from engine.judge.references.mesh_table import collective_reference

    if call.name == "from_torch" and call.kwargs.get("mesh_mapper") is not None:
        return _of_mapper(ttnn, call)
    try:
        found = collective_reference(call, _overloads(operation))
    except NoAnswer as refusal:
        return str(refusal)
    return found or ("it has no reference across chips" if _ACROSS.search(signatures_of(operation)) else None)


def scratch_of(operation: Any, call: OpCall) -> list[int]:
    """The operands that a collective is given as room for its own use, as their parameters' names or manual tell."""
    from engine.judge.references.mesh_table import by_name

    try:
        named = by_name(call, _overloads(operation))
    except NoAnswer:
        named = dict(call.kwargs)
    told = _TOLD_SCRATCH.findall(operation.__doc__ or "")
    room = [value for name, value in named.items() if _SCRATCH.search(name) or name in told]
    return [one.number for one in each(room, Operand)]


def _of_mapper(ttnn: ModuleType, call: OpCall) -> Collective:
    """ttnn's mapper says, on the host, which part of the torch tensor each chip is to have."""
    from engine.judge.references.table import same_values

    @cache
    def shards() -> list[Any]:
        given = next(iter((*call.args, call.kwargs.get("tensor"))))
        return ttnn.get_device_tensors(ttnn.from_torch(given, mesh_mapper=call.kwargs["mesh_mapper"]))

    def on(place: tuple[int, int], firsts: Mapping[tuple[int, int], int]) -> Reference:
        if len(shards()) != len(firsts):
            raise NoAnswer("its mapper leaves some chips out")
        return Reference(same_values, (shards()[sorted(firsts).index(place)].to_torch(),), variant=place)

    return Collective(on)


@cache
def _overloads(operation: Any) -> list["Overload"]:
    from engine.judge.references.mesh_table import Overload

    found = []
    for text in re.findall(r"^def \w+\((.*)\) ->", signatures_of(operation), re.MULTILINE):
        parameters = [one for one in re.split(r", (?=\*|\w+:)", text) if one != "self"]
        names = [one.partition(":")[0] for one in parameters]
        required = {name for name, one in zip(names, parameters, strict=True) if " = " not in one} - {"*"}
        found.append(Overload(names[: [*names, "*"].index("*")], set(names), required))
    return found
