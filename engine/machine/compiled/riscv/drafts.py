"""What every stencil of an instruction has: a thread's record, its memory and its fuel."""

from typing import Any

from engine.machine.compiled.records.thread import THREAD
from engine.machine.compiled.riscv.decoding import FIRST_SHIFT
from engine.machine.compiled.state import WORD
from engine.native import stencils
from engine.native.stencils import Value


class Draft(stencils.Draft):
    """`draft["pc"]` is a field of the thread."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self.thread, self.local, self.fuel = self.arguments

    def place_of(self, field: str) -> Value:
        return self.thread + THREAD.fields[field][1]  # type: ignore[index]

    def __getitem__(self, field: str) -> Value:
        return self.read(self.place_of(field))

    def __setitem__(self, field: str, value: Value | int) -> None:
        self.write(self.place_of(field), value)

    def place_of_register(self, register: str | int) -> Value:
        """By its number, or by the name of the hole that holds its offset."""
        return self.place_of("x") + (self.hole(register) if isinstance(register, str) else 8 * register)

    def register(self, register: str | int) -> Value:
        return self.read(self.place_of_register(register))

    def put(self, result: Value, then: str = stencils.NEXT) -> None:
        self.write(self.place_of_register("rd"), result)
        self.go_to(then)

    def ask(self, task: int, first: Value | None = None, second: Value | int = 0) -> Value:
        """Hand a task over to the processor's entry point. If the answer is negative, the thread must stop."""
        packed = self.hole("task") + task if first is None else (first & WORD) << FIRST_SHIFT | self.hole("task") + task
        return self.call(self["processor"], self.place_of("answer"), self.thread, packed, second)

    def stop(self) -> None:
        self.finish(self.fuel)
