"""Where cores and DRAM banks lie on the NoC's torus, and the links that a packet takes between them.

The places are those of ttnn's descriptors of the two chips. Which rows or columns a card has lost differs from card to
card, so the last ones are taken to be missing.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from engine.hardware.addresses import NODE_COUNT
from engine.hardware.chips import Chip
from engine.native.compiling import inlined, with_arrays

# A router has four links on each NoC: from its tile, along its row, along its column, and to its tile.
ENTRY, ALONG_ROW, ALONG_COLUMN, EXIT = range(4)
NOCS, LINKS_A_ROUTER = 2, 4
ELSEWHERE = 0  # No core or bank has this router. It stands for the Ethernet cores, whose places are not modelled.


class _Die(NamedTuple):
    width: int
    columns: tuple[int, ...]
    rows: tuple[int, ...]
    banks: tuple[tuple[int, int, int], ...]  # Each one's column, and its row on either NoC.


_HEIGHT = 12
_WORMHOLE_BANKS = ((0, 11), (0, 1), (0, 5), (0, 7), *((5, row) for row in (1, 11, 2, 9, 8, 3, 5, 7)))
_DIES = {
    "wormhole": _Die(
        10, (1, 2, 3, 4, 6, 7, 8, 9), (1, 2, 3, 4, 5, 7, 8, 9, 10, 11), tuple((x, y, y) for x, y in _WORMHOLE_BANKS)
    ),
    "blackhole": _Die(
        17,
        (*range(1, 8), *range(10, 17)),
        tuple(range(2, 12)),
        ((0, 11, 1), (0, 2, 10), (0, 9, 4), (0, 5, 7), (9, 11, 1), (9, 3, 10), (9, 8, 4), (9, 6, 7)),
    ),
}


class FloorPlan(NamedTuple):
    """A router is `y * width + x`."""

    width: int
    height: int
    routers: np.ndarray  # Of each node of one chip, on either NoC.

    @property
    def link_count(self) -> int:
        """Of one chip."""
        return NOCS * self.width * self.height * LINKS_A_ROUTER


class Link(NamedTuple):
    chip: int
    noc: int
    x: int
    y: int
    way: int


@cache
def floor_plan(chip: Chip) -> FloorPlan:
    die, routers = _DIES[chip.name], np.zeros((NOCS, NODE_COUNT), np.int64)
    for core in chip.cores:
        routers[:, chip.node_of[core]] = die.rows[core.y] * die.width + die.columns[core.x]
    for node, (x, *rows) in zip(chip.dram_nodes, die.banks, strict=False):
        routers[:, node] = [y * die.width + x for y in rows]
    return FloorPlan(die.width, _HEIGHT, routers)


@inlined
def link_number(plan: FloorPlan, chip: int, noc: int, router: int, way: int) -> int:
    return ((chip * NOCS + noc) * plan.width * plan.height + router) * LINKS_A_ROUTER + way


def link_at(plan: FloorPlan, number: int) -> Link:
    parts = np.unravel_index(number % plan.link_count, (NOCS, plan.height, plan.width, LINKS_A_ROUTER))
    noc, y, x, way = map(int, parts)
    return Link(number // plan.link_count, noc, x, y, way)


def link_name(chip: Chip, number: int) -> str:
    plan = floor_plan(chip)
    link = link_at(plan, number)
    router = link.y * plan.width + link.x
    nodes = np.flatnonzero(plan.routers[link.noc] == router).tolist() if router != ELSEWHERE else []
    place = chip.node_name(nodes[0]) if nodes else f"router ({link.x},{link.y})"
    ways = ("from", "along the row at", "along the column at", "into")
    return f"NoC {link.noc} {ways[link.way]} {place}{f' of chip {link.chip}' if link.chip else ''}"


@inlined
def next_hop(plan: FloorPlan, noc: int, router: int, goal: int) -> tuple[int, int]:
    """The way and the next router. NoC 0 goes right and then down, and NoC 1 up and then left."""
    if router == goal:
        return EXIT, goal
    x, y, step = router % plan.width, router // plan.width, 1 - 2 * noc
    if x != goal % plan.width and (noc == 0 or y == goal // plan.width):
        return ALONG_ROW, y * plan.width + (x + step) % plan.width
    return ALONG_COLUMN, (y + step) % plan.height * plan.width + x


@inlined
def hops(plan: FloorPlan, noc: int, router: int, goal: int) -> int:
    step = 1 - 2 * noc
    across = step * (goal % plan.width - router % plan.width) % plan.width
    return across + step * (goal // plan.width - router // plan.width) % plan.height


@with_arrays
def tally_links(
    plan: FloorPlan,
    nocs: np.ndarray,
    sources: np.ndarray,
    targets: np.ndarray,
    sizes: np.ndarray,
    repeats: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Each link's row has its bytes, its packets and its last packet. A multicast crosses a link once."""
    packet = 0
    for row in range(len(sizes)):
        packet += not repeats[row]
        noc, chip, way = nocs[row], sources[row] // NODE_COUNT, ENTRY
        router = following = plan.routers[noc, sources[row] % NODE_COUNT]
        goal = plan.routers[noc, targets[row] % NODE_COUNT]
        while targets[row] // NODE_COUNT == chip:
            total = totals[link_number(plan, chip, noc, router, way)]
            if total[2] != packet:
                total[0], total[1], total[2] = total[0] + sizes[row], total[1] + 1, packet
            if way == EXIT or goal == ELSEWHERE:
                break
            router = following
            way, following = next_hop(plan, noc, router, goal)
