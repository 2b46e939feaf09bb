"""The table of kernel calls. Each is defined once, as a function that gives its effect and makes its checks.

From that function's signature come the stub that a kernel calls, the argument checks, and the names that are shown.
"""

import inspect
import operator
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType
from typing import Annotated, Any, TypeVar

import numpy as np

from engine.errors import refusal
from engine.machine.python.integers import Origin, Uint32, plain
from engine.machine.python.lanes import Lanes
from engine.machine.python.parts import parts_of
from engine.machine.python.trace import TracedCall
from engine.machine.python.tracer import Tracer, current
from engine.program import COMPUTE, READER, ROLES, WRITER

# Kinds of parameter, beside bool, float, enums and Accessor. A plain int is the same on all the cores of a gang.
Word = Annotated[Any, "word"]  # may differ between cores, and between the calls of a burst
Slot = Annotated[Any, "slot"]  # a DST slot: may differ within a burst
CB = Annotated[int, "cb"]  # must be defined on the core
OptionalCB = Annotated[Any, "optional cb"]
Noc = Annotated[Any, "noc"]  # 0 or 1; by default the kernel's own
Scalar = Annotated[Any, "scalar"]  # an int or a float, kept as it is

# Metalium's own names for some template arguments.
_SYNONYMS = {"reduce_type": "pool", "pool_type": "pool", "reduce_dim": "dim", "bcast_type": "bcast"}

DATAFLOW = (READER, WRITER)
ONLY_COMPUTE = (COMPUTE,)
Function = TypeVar("Function", bound=Callable[..., Any])
_INTEGERS = (int, Word, Slot, CB, OptionalCB, Noc)


@dataclass(frozen=True)
class KernelCall:
    name: str
    execute: Callable[..., Any]
    signature: inspect.Signature
    roles: tuple[str, ...]
    on_trace: Callable[..., Any] | None  # What the kernel itself must know at once.
    parts: frozenset[str]  # The threads of a compute kernel that make it.

    @property
    def parameters(self) -> list[inspect.Parameter]:
        return list(self.signature.parameters.values())


CALLS: dict[str, KernelCall] = {}
QUERIES: dict[str, Any] = {}  # what a kernel can ask without the machine


def define(
    name: str, execute: Callable[..., Any], roles: tuple[str, ...] = ROLES, on_trace: Callable[..., Any] | None = None
) -> None:
    """`execute` takes the processor and then the call's arguments."""
    signature = inspect.signature(execute)
    fixed = getattr(execute, "keywords", {})
    shown = [parameter for parameter in list(signature.parameters.values())[1:] if parameter.name not in fixed]
    parts = parts_of(name, getattr(execute, "func", execute).__module__)
    CALLS[name] = KernelCall(name, execute, signature.replace(parameters=shown), roles, on_trace, parts)


def call(
    roles: tuple[str, ...] = ROLES, *aliases: str, on_trace: Callable[..., Any] | None = None
) -> Callable[[Function], Function]:
    def register(execute: Function) -> Function:
        for name in (execute.__name__, *aliases):
            define(name, execute, roles, on_trace)
        return execute

    return register


def query(function: Function) -> Function:
    QUERIES[function.__name__] = function
    return function


def running() -> Tracer:
    try:
        return current.get()
    except LookupError:
        raise refusal("Kernel calls work only inside a kernel that ttnn.generic_op is running") from None


def _checked(entry: KernelCall, parameter: inspect.Parameter, value: Any) -> Any:
    kind = parameter.annotation
    try:
        if kind in (Word, Slot) and isinstance(value, Lanes):
            return value.view(np.ndarray).astype(np.int64, copy=False)
        if value is None and parameter.default is None:
            return None
        if kind in _INTEGERS:
            return operator.index(plain(value))
        if kind in (bool, float, str):
            return kind(value)
        if kind is Scalar:
            return operator.index(value) if hasattr(value, "__index__") else float(value)
        if isinstance(value, kind):
            return value
    except TypeError:
        pass
    wanted = (
        "an integer" if kind in _INTEGERS else "a number" if kind is Scalar else f"a {getattr(kind, '__name__', kind)}"
    )
    raise TypeError(f"{entry.name}: `{parameter.name}` must be {wanted}, not {value!r}")


class _StoreOfLoads(TracedCall):
    """A call whose value was worked out from loads."""

    origins: tuple[Origin, ...]


def _is_made_by(entry: KernelCall, part: str) -> bool:
    if part in entry.parts and len(entry.parts) > 1 and COMPUTE in entry.roles:
        raise refusal(f"{entry.name} is the work of several threads, and is not modelled on the {part} thread alone")
    return part in entry.parts


def stub(entry: KernelCall, depth: int = 1) -> Callable[..., Any]:
    """What a kernel calls: it checks the arguments and appends the call to the kernel's trace."""
    name, parameters, roles, on_trace = entry.name, entry.parameters, entry.roles, entry.on_trace
    defaults = [parameter.default for parameter in parameters]
    required = defaults.count(inspect.Parameter.empty)
    kinds = tuple(int if p.annotation in (*_INTEGERS, Scalar) else p.annotation for p in parameters)
    # For each way to call it with plain positional arguments, the defaults that complete them.
    completions = {kinds[:count]: tuple(defaults[count:]) for count in range(required, len(kinds) + 1)}
    cb_positions = [
        position for position, parameter in enumerate(parameters) if parameter.annotation in (CB, OptionalCB)
    ]
    # Most calls recur with the same arguments, which need checking only once.
    repeats = not any(p.annotation is Scalar or (p.annotation is Word and READER in roles) for p in parameters)
    stored = list(entry.signature.parameters).index("value") if name in ("l1_store", "l1_fill") else None
    get_frame, current_tracer = sys._getframe, current.get

    def complete(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        if kwargs or not required <= len(args) <= len(parameters):
            try:
                bound = entry.signature.bind(*args, **{_SYNONYMS.get(key, key): kwargs[key] for key in kwargs})
            except TypeError as error:
                raise TypeError(f"{name}({', '.join(entry.signature.parameters)}): {error}") from None
            bound.apply_defaults()
            args = bound.args
        values = (*args, *defaults[len(args) :])
        return tuple(
            value if type(value) is kind else _checked(entry, parameter, value)
            for parameter, kind, value in zip(parameters, kinds, values, strict=True)
        )

    def accept(tracer: Tracer, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        if Uint32 in (types := tuple(map(type, args))):
            args = tuple(map(plain, args))
            types = tuple(map(type, args))
        rest = None if kwargs else completions.get(types)
        args = complete(args, kwargs) if rest is None else args + rest
        if tracer.kernel.role not in roles:
            raise refusal(f"{name} cannot be called from a {tracer.kernel.role} kernel")
        for position in cb_positions:
            if args[position] is not None:
                tracer.cb(args[position])
        return args

    def record_of(tracer: Tracer, frame: FrameType, given: tuple[Any, ...], kwargs: dict[str, Any]) -> TracedCall:
        record = TracedCall(name, *tracer.line_of(frame), accept(tracer, given, kwargs))
        if stored is not None and (
            origins := getattr(kwargs.get("value") if "value" in kwargs else given[stored], "origins", None)
        ):
            record = _StoreOfLoads(*record)
            record.origins = origins
        return record

    def traced(*given: Any, **kwargs: Any) -> Any:
        tracer = current_tracer(None) or running()
        if tracer.part and not _is_made_by(entry, tracer.part):
            return None
        frame, calls = get_frame(depth), tracer.calls
        if repeats and not kwargs and not tracer.lockstep:
            as_made = (name, id(frame.f_code), frame.f_lasti, given)
            try:
                record = tracer.accepted[as_made]
            except (KeyError, TypeError):  # The second is for an unhashable argument, which `accept` will name.
                record = None
            if record is None:
                record = tracer.accepted[as_made] = record_of(tracer, frame, given, kwargs)
        else:
            record = record_of(tracer, frame, given, kwargs)
        calls.append(record)
        result = on_trace and on_trace(tracer, *record.arguments)
        if len(calls) >= tracer.pause_at:
            tracer.pause()
        return result

    traced.__name__ = traced.__qualname__ = name
    traced.__doc__ = entry.execute.__doc__
    traced.__signature__ = entry.signature  # type: ignore[attr-defined]
    return traced
