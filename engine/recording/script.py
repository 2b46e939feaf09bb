"""Where in the user's script an op was called."""

from typing import NamedTuple

from engine.placement.allocator import Line


class LoopRound(NamedTuple):
    line: int  # Of the `for` or the `while`.
    number: int  # From 0, among the rounds that called an op.
    values: str  # Such as "block=1"; empty if the loop's variables hold no numbers.

    @property
    def label(self) -> str:
        return self.values or f"round {self.number}"


class ScriptFrame(NamedTuple):
    function: str  # With its class; empty at the top of a module.
    line: Line
    first_op: int  # The first op of this call of the function, which tells the call from others.
    loops: tuple[LoopRound, ...] = ()  # Outermost first.

    @property
    def rounds(self) -> str:
        return ", ".join(loop.label for loop in self.loops)

    def __str__(self) -> str:
        place = f"{self.line} in {self.function}" if self.function else str(self.line)
        return f"{place} ({self.rounds})" if self.loops else place
