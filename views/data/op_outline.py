"""The ops of a run, grouped by the calls of the script's functions and the rounds of its loops."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from engine.recording.model import Op


@dataclass(frozen=True)
class Group:
    label: str
    ops: range
    depth: int


class Outline(NamedTuple):
    """The members of each group, and under None those of the whole run. A number is an op."""

    members: dict[Group | None, list[Group | int]]
    around: list[tuple[Group, ...]]  # For each op, the groups that hold it, outermost first.

    def listed(self, is_open: Callable[[Group], bool], group: Group | None = None) -> Iterator[Group | int]:
        for member in self.members[group]:
            yield member
            if isinstance(member, Group) and is_open(member):
                yield from self.listed(is_open, member)


class _Turn(NamedTuple):
    """One call of a function or one round of a loop."""

    identity: tuple[int, ...]
    label: str


def _path(op: Op) -> list[_Turn]:
    path = []
    for depth, frame in enumerate(reversed(op.stack)):
        if frame.function or depth:
            path.append(_Turn((frame.first_op,), frame.function or str(frame.line).partition(":")[0]))
        path += [_Turn((loop.line, loop.number), loop.label) for loop in frame.loops]
    return path


def outline_of(ops: Sequence[Op]) -> Outline:
    """A call or a round with one op makes no group, and one that only wraps another is joined with it."""
    paths, outline = [_path(op) for op in ops], Outline({}, [()] * len(ops))

    def shared_depth(span: range, start: int) -> int:
        first, last = paths[span[0]], paths[span[-1]]
        depth = start
        while depth < min(len(first), len(last)) and first[depth] == last[depth]:
            if any(paths[number][depth : depth + 1] != [first[depth]] for number in span):
                break
            depth += 1
        return depth

    def fill(around: tuple[Group, ...], span: range, depth: int) -> None:
        members = outline.members[around[-1] if around else None] = []
        for turn, numbers in groupby(span, lambda number: paths[number][depth : depth + 1]):
            own = list(numbers)
            if not turn or len(own) == 1:
                members += own
                outline.around[own[0] : own[-1] + 1] = [around] * len(own)
                continue
            inner = range(own[0], own[-1] + 1)
            end = shared_depth(inner, depth)
            members.append(group := Group(" ".join(one.label for one in paths[own[0]][depth:end]), inner, len(around)))
            fill((*around, group), inner, end)

    fill((), range(len(ops)), shared_depth(range(len(ops)), 0) if ops else 0)
    return outline
