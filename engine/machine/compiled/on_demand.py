"""A sequence whose entries are made when they are first asked for."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

Entry = TypeVar("Entry")


class OnDemand(Sequence[Entry]):
    """Most launches are never looked at, and debugging information is slow to read."""

    def __init__(self, count: int, make: Callable[[int], Entry]) -> None:
        self._count, self._make, self._made = count, make, dict[int, Entry]()

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, position: Any) -> Any:
        position = range(self._count)[position]
        if position not in self._made:
            self._made[position] = self._make(position)
        return self._made[position]
