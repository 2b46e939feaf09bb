"""What a host tells the judge of an op: its call, its tensors, and the arithmetic that ran."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol

from engine.judge.arithmetic import Arithmetic
from engine.nesting import each, mapped
from engine.placement.allocator import Line
from engine.recording.launches import Launch
from engine.recording.snapshots import Snapshot

if TYPE_CHECKING:
    from engine.judge.reference import Reference


@dataclass(frozen=True)
class Operand:
    """It stands for a tensor among an op's arguments, and keeps no memory allocated."""

    number: int
    imaginary: int | None = None  # For a complex tensor, the number of its second part.


@dataclass(frozen=True)
class OpCall:
    name: str
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def run(self) -> Any:
        return self.function(*self.args, **self.kwargs)

    def replacing(self, kind: Any, change: Callable[[Any], Any]) -> "OpCall":
        args, kwargs = mapped((self.args, self.kwargs), kind, change)
        return replace(self, args=args, kwargs=kwargs)

    def with_keywords(self, **keywords: Any) -> "OpCall":
        return replace(self, kwargs=self.kwargs | keywords)

    def named_arguments(self) -> dict[str, Any]:
        """Each as the user would know it."""
        places = {f"argument {position}": value for position, value in enumerate(self.args, 1)}
        return places | {f"`{keyword}`": value for keyword, value in self.kwargs.items()}

    def argument_with(self, number: int) -> str:
        places = self.named_arguments()
        return next((name for name, value in places.items() if Operand(number) in each(value, Operand)), "an input")


@dataclass
class Run:
    """One run of an op."""

    operands: Sequence[Snapshot]  # As they were before it.
    returned: Sequence[Snapshot]
    arithmetic: Arithmetic
    written: Mapping[int, Snapshot] = field(default_factory=dict)  # The operands that it wrote, as it left them.


class Bench(Protocol):
    """A second chip, on which an op can be run again and leave no mark on the script's run."""

    @property
    def ttnn(self) -> Any: ...

    def takes(self, call: OpCall, keyword: str) -> bool: ...

    def run(self, call: OpCall, operands: Sequence[Snapshot]) -> Run | None:
        """With an empty program cache. None if the op refuses, or does not end."""


@dataclass
class Case:
    call: OpCall  # With an Operand for each tensor.
    line: Line  # Where the script made the call.
    reference: "Reference | str"  # Or why there is none.
    run: Run
    launches: Sequence[Launch]  # Those that ran kernels.
    bench: Bench
    unused_outputs: Sequence[int] = ()  # The operands that were given as outputs, and that no launch touched.
    cache_hit: Callable[[], str] | None = None  # If a program came from the cache, this says which call built it.

    @property
    def by_user(self) -> bool:
        return any(launch.by_user for launch in self.launches)
