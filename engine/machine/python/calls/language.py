"""What a kernel's Python does besides calling: it prints, fails, overflows, and gives code to one compute thread."""

from collections.abc import Callable

from engine.errors import facts_of, require
from engine.events import log
from engine.machine.python.processor import Processor
from engine.machine.python.table import define, query, running


def _on_one_thread(part: str, code: Callable[[], object]) -> None:
    tracer, name = running(), part.upper()
    require(tracer.is_compute, f"{name} cannot be called from a {tracer.kernel.role} kernel")
    if not callable(code):
        raise TypeError(f"{name} takes a function, as in k.{name}(lambda: k.cb_pop_front(0, 1)), not {code!r}")
    outer = tracer.part
    if outer in ("", part):
        tracer.part = part
        try:
            code()
        finally:
            tracer.part = outer


@query
def UNPACK(code: Callable[[], object]) -> None:
    """Run a function on the unpack thread alone. The other threads' calls do nothing in it."""
    _on_one_thread(log.UNPACK, code)


@query
def MATH(code: Callable[[], object]) -> None:
    """The same for the math thread."""
    _on_one_thread(log.MATH, code)


@query
def PACK(code: Callable[[], object]) -> None:
    """The same for the pack thread."""
    _on_one_thread(log.PACK, code)


def _print(processor: Processor, text: str) -> None:
    if not processor.execution.holds_back(text):
        processor.execution.print(text * len(processor.cores.bases))


def _raise(processor: Processor, message: str) -> None:
    error = processor.tracer.error
    kind = (error and facts_of(error).kind) or "invalid-program"
    advice = "Check the condition that should end this loop." if kind == "deadlock" else ""
    processor.halt(kind, f"The {processor.noun} stopped with {message.rstrip('.')}.", advice, cause=error)


def _integer_wraps(processor: Processor, answers: str, is_sure: bool) -> None:
    processor.report(
        "invalid-program",
        f"{answers} in C++, where arguments and loads are uint32_t and wrap at 32 bits.",
        "Write `& 0xFFFFFFFF` to wrap as C++ does, or int(…) where C++ would cast to a signed or a wider type.",
        is_error=is_sure,
    )


define("print", _print, roles=())
define("raise", _raise, roles=())
define("integer_wraps", _integer_wraps, roles=())
