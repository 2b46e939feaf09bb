"""Which rows or columns of a grid fit on the screen, with the lines between faces, tiles and shards."""

from dataclasses import dataclass
from typing import NamedTuple

NO_LINE, FACE_LINE, TILE_LINE, SHARD_LINE = range(4)


class Border(NamedTuple):
    weight: int


@dataclass(frozen=True)
class Axis:
    count: int
    cell: int  # The size of a cell on the screen; a line takes 1.
    periods: dict[int, int]  # For each weight of line, the cells between two such lines.

    def _line_before(self, index: int) -> int:
        return max((weight for weight, period in self.periods.items() if index % period == 0), default=NO_LINE)

    def _fitting(self, start: int, room: int, direction: int) -> list[int | Border]:
        entries: list[int | Border] = [start]
        room -= self.cell
        for index in range(start + direction, self.count if direction > 0 else -1, direction):
            weight = self._line_before(index + 1 if direction < 0 else index)
            room -= self.cell + 1 if weight else self.cell
            if room < 0:
                break
            entries += [Border(weight), index] if weight else [index]
        return entries

    def window(self, start: int, cursor: int, room: int) -> list[int | Border]:
        """From `start`, or as near to it as shows the cursor. After a jump, from the last line before the cursor."""
        earliest, last_start = (cells(self._fitting(end, room, -1))[-1] for end in (cursor, self.count - 1))
        if not earliest - 1 <= start <= cursor + 1:
            lines = (cursor - cursor % period for period in sorted(self.periods.values(), reverse=True))
            start = next((line for line in (0, *lines) if line >= earliest), (earliest + cursor + 1) // 2)
        return self._fitting(min(max(start, earliest), cursor, last_start), room, 1)


def cells(entries: list[int | Border]) -> list[int]:
    return [entry for entry in entries if isinstance(entry, int)]
