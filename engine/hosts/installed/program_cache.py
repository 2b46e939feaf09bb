"""Which call built each program of ttnn's program cache."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

from engine.hosts.installed.tensors import specs
from engine.hosts.installed.tensors.specs import Told
from engine.judge.cases import OpCall, Operand
from engine.program import Program
from engine.recording.model import Op
from engine.runtime.running_op import arguments_text

_MOST_BUILDERS = 64  # Of programs with the same kernels and CBs.


class _Use(NamedTuple):
    op: str
    call: OpCall
    tensors: Sequence[Told]


class ProgramCache:
    def __init__(self, text: Callable[[Any], str | None]) -> None:
        """`text` describes one of ttnn's objects."""
        self._text, self._builders = text, dict[Hashable, list[_Use]]()

    def note(
        self, op: Op, call: OpCall, tensors: Sequence[Told], programs: Sequence[Program], new_entries: int
    ) -> Callable[[], str] | None:
        """If one of the op's programs came from the cache, gives a function that says where it is from."""
        use, keys = _Use(f"op {op.index}, {op.describe()}", call, tensors), list(map(_key, programs))
        earlier = [builder for key in keys for builder in self._builders.get(key, ())]
        for key in keys if new_entries else ():
            self._builders[key] = [*self._builders.get(key, ())[-_MOST_BUILDERS:], use]
        return partial(self._origin, use, earlier) if earlier and new_entries < len(programs) else None

    def _origin(self, use: _Use, builders: list[_Use]) -> str:
        """Of the calls that built such a program, it is the one most like this that is not the same."""
        mine, found = self._arguments(use), []
        for builder in builders:
            theirs = self._arguments(builder)
            names = [name for name in mine | theirs if mine.get(name) != theirs.get(name)]
            changes = [
                f"{name} was {theirs.get(name, 'left out')}, and is {mine.get(name, 'left out')}" for name in names
            ]
            found.append((not changes, len(changes), builder.op, changes))
        _, _, builder_op, changes = min(found, key=lambda one: one[:2])
        differences = "; ".join(changes) or "only the tensors' addresses and values differ"
        return f"It was built for {builder_op}, where {differences}."

    def _arguments(self, use: _Use) -> dict[str, str]:
        def own_text(value: Any) -> str | None:
            if not isinstance(value, Operand):
                is_ttnns = type(value).__module__.startswith("ttnn") and " at 0x" not in repr(value)
                return self._text(value) or (repr(value) if is_ttnns else None)
            told = use.tensors[value.number]
            place = specs.memory_text(told.memory) if told.memory else "on the host"
            return f"{told.describe()} {told.layout.lower()} ({place})"

        named = use.call.named_arguments()
        return {"the op": use.call.name} | {
            name: arguments_text([value], {}, own_text) for name, value in named.items()
        }


def _key(program: Program) -> Hashable:
    return tuple(kernel.code for kernel in program.kernels), tuple((cb.index, cb.size) for cb, _ in program.layout)
