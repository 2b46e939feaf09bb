"""Core coordinates, rectangles of cores, and how ttnn splits work among them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from engine.errors import require


class CoreCoord(NamedTuple):
    x: int
    y: int

    def __str__(self) -> str:
        return f"({self.x},{self.y})"

    @property
    def chip(self) -> int:
        return 0

    def on_chip(self, chip: int) -> "CoreCoord":
        """The core of that chip which is in the same place."""
        return tuple.__new__(_MeshCore, (self.x, self.y, chip)) if chip else CoreCoord(self.x, self.y)


class _MeshCore(CoreCoord):
    """A core of any chip but the first. Its third member keeps it apart from the others as a key."""

    __slots__ = ()

    def __str__(self) -> str:
        return f"({self.x},{self.y}) of chip {self.chip}"

    def __repr__(self) -> str:
        return f"{self.on_chip(0)!r}.on_chip({self.chip})"

    def __reduce__(self) -> tuple[Any, ...]:
        return self.on_chip(0).on_chip, (self.chip,)

    @property
    def chip(self) -> int:
        return self[-1]


@dataclass(frozen=True, kw_only=True)
class CoreGrid:
    x: int
    y: int

    @property
    def num_cores(self) -> int:
        return self.x * self.y


@dataclass(frozen=True, order=True)
class CoreRange:
    """A rectangle of cores, both corners included."""

    start: CoreCoord
    end: CoreCoord

    def __post_init__(self) -> None:
        object.__setattr__(self, "start", CoreCoord(*self.start))
        object.__setattr__(self, "end", CoreCoord(*self.end))
        require(
            self.start.x <= self.end.x and self.start.y <= self.end.y,
            f"Invalid core range for start_coord: {self.start}, end_coord: {self.end}",
        )

    def __str__(self) -> str:
        return f"[{self.start.x}-{self.start.y} - {self.end.x}-{self.end.y}]"

    def grid_size(self) -> CoreCoord:
        return CoreCoord(self.end.x - self.start.x + 1, self.end.y - self.start.y + 1)

    def contains(self, core: CoreCoord) -> bool:
        return self.start.x <= core.x <= self.end.x and self.start.y <= core.y <= self.end.y

    def intersects(self, other: "CoreRange") -> bool:
        return all(self.start[axis] <= other.end[axis] and other.start[axis] <= self.end[axis] for axis in (0, 1))

    def cores(self, row_wise: bool = True) -> list[CoreCoord]:
        xs, ys = range(self.start.x, self.end.x + 1), range(self.start.y, self.end.y + 1)
        if row_wise:
            return [CoreCoord(x, y) for y in ys for x in xs]
        return [CoreCoord(x, y) for x in xs for y in ys]


@dataclass(frozen=True, init=False)
class CoreRangeSet:
    rectangles: tuple[CoreRange, ...]

    def __init__(self, rectangles: Iterable[CoreRange] | CoreRange = ()) -> None:
        if isinstance(rectangles, CoreRange):
            rectangles = [rectangles]
        ordered = tuple(sorted(rectangles) if isinstance(rectangles, set | frozenset) else rectangles)
        for position, first in enumerate(ordered):
            for second in ordered[position + 1 :]:
                require(
                    not first.intersects(second),
                    f"Cannot create CoreRangeSet with specified core ranges because {first} and {second} overlap!",
                )
        object.__setattr__(self, "rectangles", ordered)

    def __str__(self) -> str:
        return "{" + ", ".join(map(str, self.rectangles)) + "}"

    def ranges(self) -> list[CoreRange]:
        return list(self.rectangles)

    def size(self) -> int:
        return len(self.rectangles)

    def empty(self) -> bool:
        return not self.rectangles

    def num_cores(self) -> int:
        return sum(size.x * size.y for size in map(CoreRange.grid_size, self.rectangles))

    def contains(self, core: CoreCoord) -> bool:
        return any(rectangle.contains(core) for rectangle in self.rectangles)

    def intersects(self, other: "CoreRangeSet") -> bool:
        return any(mine.intersects(theirs) for mine in self.rectangles for theirs in other.rectangles)

    def bounding_box(self) -> CoreRange:
        xs, ys = zip(
            *(corner for rectangle in self.rectangles for corner in (rectangle.start, rectangle.end)), strict=True
        )
        return CoreRange(CoreCoord(min(xs), min(ys)), CoreCoord(max(xs), max(ys)))

    def cores(self, row_wise: bool = True) -> list[CoreCoord]:
        return [core for rectangle in self.rectangles for core in rectangle.cores(row_wise)]


GridLike = CoreRangeSet | CoreRange | CoreGrid | CoreCoord | tuple[int, int] | list[int]


def as_range_set(grid: GridLike) -> CoreRangeSet:
    """A range set as it is; a size (x, y) as the rectangle that starts at core (0,0)."""
    if isinstance(grid, CoreRangeSet):
        return grid
    if isinstance(grid, CoreRange):
        return CoreRangeSet(grid)
    x, y = (grid.x, grid.y) if isinstance(grid, CoreGrid) else grid
    return CoreRangeSet(CoreRange(CoreCoord(0, 0), CoreCoord(x - 1, y - 1)))


@lru_cache(maxsize=1024)
def range_set_of(cores: tuple[CoreCoord, ...]) -> CoreRangeSet:
    """Of cores in any order. Launches ask for the same few again and again."""
    return covering(sorted(cores))


def covering(cores: Iterable[CoreCoord], row_wise: bool = False) -> CoreRangeSet:
    """Rectangles that cover cores given row by row, or column by column."""
    corners = [(core, core) for core in cores]
    for along in (0, 1) if row_wise else (1, 0):
        across = 1 - along
        joined: list[tuple[CoreCoord, CoreCoord]] = []
        for start, end in corners:
            if joined:
                first, last = joined[-1]
                if start[along] == last[along] + 1 and (start[across], end[across]) == (first[across], last[across]):
                    joined[-1] = (first, end)
                    continue
            joined.append((start, end))
        corners = joined
    return CoreRangeSet([CoreRange(start, end) for start, end in corners])


def corerange_to_cores(cores: CoreRangeSet, max_cores: int | None = None, row_wise: bool = False) -> list[CoreCoord]:
    return as_range_set(cores).cores(row_wise)[:max_cores]


def num_cores_to_corerangeset(count: int, grid: GridLike, row_wise: bool = False) -> CoreRangeSet:
    cores = as_range_set(grid).cores(row_wise)
    require(count <= len(cores), f"Target number of cores {count} is greater than total number of available cores")
    return covering(cores[:count], row_wise)


def shares(units: int, cores: int) -> list[int]:
    """How many units each used core takes: the first few take one more than the rest."""
    used = min(units, cores)
    each, extra = divmod(units, used) if used else (0, 0)
    return [each + 1] * extra + [each] * (used - extra)


def split_work_to_cores(
    grid: GridLike, units: int, row_wise: bool = False
) -> tuple[int, CoreRangeSet, CoreRangeSet, CoreRangeSet, int, int]:
    cores = as_range_set(grid).cores(row_wise)
    counts = shares(units, len(cores))
    used, most = cores[: len(counts)], max(counts, default=0)
    busiest = counts.count(most)
    groups = (covering(group, row_wise) for group in (used, used[:busiest], used[busiest:]))
    return len(used), next(groups), next(groups), next(groups), most, most - 1 if busiest < len(used) else 0
