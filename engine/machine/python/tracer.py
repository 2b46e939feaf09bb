"""Runs a kernel's Python to learn which calls it makes. It pauses only to read memory, or when far enough ahead."""

import contextlib
import inspect
import io
import reprlib
import sys
import traceback
from collections.abc import Hashable, Sequence
from contextvars import ContextVar
from types import FrameType
from typing import Any, ClassVar

from greenlet import getcurrent, greenlet

from engine.errors import refusal
from engine.events.states import CircularBuffer
from engine.hardware.chips import Chip
from engine.hardware.cores import CoreCoord
from engine.machine.python.trace import TracedCall
from engine.placement.allocator import Line
from engine.program import COMPUTE, Kernel
from engine.sources import is_engine_file

# Each greenlet has its own context, so this is the tracer of the running kernel.
current: ContextVar["Tracer"] = ContextVar("tracer")
_CALLS_AT_A_TIME = 256


class Tracer:
    running: ClassVar["Tracer | None"] = None  # Of a user's kernel. Unlike `current`, any thread can see it.

    def __init__(self, kernel: Kernel, chip: Chip, cores: Sequence[CoreCoord], cbs: dict[int, CircularBuffer]) -> None:
        self.kernel, self.chip, self.cores, self.cbs = kernel, chip, cores, cbs
        self.is_compute = kernel.role == COMPUTE
        self.lockstep = False
        self.calls: list[TracedCall] = []
        self.write_pointers = {index: cb.address for index, cb in cbs.items()}
        self.read_pointers = dict(self.write_pointers)
        self.memo: dict[Any, Any] = {}  # The tracers of a launch share it.
        self.accepted: dict[Hashable, TracedCall] = {}  # Those of one kernel with the same CBs share it.
        self.pause_at = 0
        self.error: Exception | None = None
        self.part = ""  # The one compute thread that runs the code now, inside UNPACK, MATH or PACK.
        self._noted: set[Line] = set()
        self._output = _KernelOutput(self)
        self._greenlet = greenlet(self._main)

    @property
    def finished(self) -> bool:
        return self._greenlet.dead

    def resume(self, value: Any = None, calls: int = _CALLS_AT_A_TIME) -> None:
        self.pause_at = len(self.calls) + calls
        self._greenlet.parent = getcurrent()
        arguments = (value,) if self._greenlet else ()
        if self.lockstep:
            self._greenlet.switch(*arguments)
            return
        self._output.script_stream, Tracer.running = sys.stdout, self
        try:
            with contextlib.redirect_stdout(self._output):
                self._greenlet.switch(*arguments)
        finally:
            Tracer.running = None
        self._output.add_call()

    def pause(self) -> Any:
        assert self._greenlet.parent is not None
        return self._greenlet.parent.switch()

    def line_of(self, frame: FrameType) -> tuple[str, int]:
        """Python searches a table to find a line. The memo keeps the code too, so that its id stays its own."""
        code = frame.f_code
        if (place := (id(code), frame.f_lasti)) not in self.memo:
            self.memo[place] = (code.co_filename, frame.f_lineno), code
        return self.memo[place][0]

    def state(self) -> Hashable:
        """Where the paused kernel is, and what its variables hold. A loop that comes back to a state never ends."""
        frames = (frame for frame, _ in traceback.walk_stack(self._greenlet.gr_frame))
        return tuple(
            (frame.f_lasti, *(int(v) if isinstance(v, int) else reprlib.repr(v) for v in frame.f_locals.values()))
            for frame in frames
            if not is_engine_file(frame.f_code.co_filename)
        )

    def note_once(self, name: str, *arguments: Any) -> None:
        """Add a call at the line of the user's that is running, unless that line has had one."""
        frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
        frame = next(frame for frame in frames if not is_engine_file(frame.f_code.co_filename))
        if (line := Line(frame.f_code.co_filename, frame.f_lineno)) not in self._noted:
            self._noted.add(line)
            self.calls.append(TracedCall(name, *line, arguments))

    def cb(self, index: int) -> CircularBuffer:
        if index not in self.cbs:
            defined = ", ".join(map(str, sorted(self.cbs))) or "none"
            raise refusal(f"CB {index} is not defined on core {self.cores[0]}; the program gives it: {defined}")
        return self.cbs[index]

    def _main(self) -> None:
        token = current.set(self)
        try:
            assert callable(self.kernel.code)
            self._refuse_if_lazy(self.kernel.code(**self.kernel.constants))
        except Exception as error:
            # It is raised when the machine gets this far, so that everything before it is recorded.
            self.error = error
            frames = [Line(f.filename, f.lineno or 0) for f in traceback.extract_tb(error.__traceback__)]
            own = [line for line in frames if not is_engine_file(line.file)] or frames[1:2] or frames
            self.calls.append(TracedCall("raise", *own[-1], (f"{type(error).__name__}: {error}",)))
        current.reset(token)

    def _refuse_if_lazy(self, result: Any) -> None:
        """Calling a function that holds `yield`, or an `async` one, runs none of it."""
        if inspect.isgenerator(result) or inspect.iscoroutine(result) or inspect.isasyncgen(result):
            code = next(getattr(result, name) for name in ("gi_code", "cr_code", "ag_code") if hasattr(result, name))
            getattr(result, "close", tuple)()
            word = "holds `yield`" if inspect.isgenerator(result) else "is `async`"
            message = f"{code.co_name} {word}, so none of it runs. A kernel is a plain function, whose waits block"
            self.error = refusal(message)
            self.calls.append(TracedCall("raise", code.co_filename, code.co_firstlineno, (f"RuntimeError: {message}",)))


class _KernelOutput(io.TextIOBase):
    """A kernel's `print` becomes a call, so that its text appears only if and when the machine gets there."""

    def __init__(self, tracer: Tracer) -> None:
        self._tracer, self._text, self._line = tracer, "", Line("", 0)
        self.script_stream = sys.stdout

    def write(self, text: str) -> int:
        if current.get(None) is not self._tracer:
            # Another thread of the script is printing.
            return self.script_stream.write(text)
        frame = sys._getframe(1)
        self._text, self._line = self._text + text, Line(frame.f_code.co_filename, frame.f_lineno)
        if text.endswith("\n"):
            self.add_call()
            if len(self._tracer.calls) >= self._tracer.pause_at:
                self._tracer.pause()
        return len(text)

    def flush(self) -> None:
        if current.get(None) is self._tracer:
            self.add_call()

    def add_call(self) -> None:
        if self._text:
            self._tracer.calls.append(TracedCall("print", *self._line, (self._text,)))
        self._text = ""
