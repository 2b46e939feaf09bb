"""Wormhole and Blackhole as data."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from engine.hardware.addresses import chip_of, dram_node, is_router, noc_node, node_on_chip, split_address
from engine.hardware.cores import CoreCoord, as_range_set

L1_ALIGNMENT = 16
SEMAPHORES = 16
SEMAPHORE_BASE = 0x8000
SEMAPHORE_PITCH = 16


@dataclass(frozen=True)
class Chip:
    name: str
    grid: CoreCoord
    l1_size: int
    l1_base: int
    dram_banks: int
    dram_size: int
    dram_base: int
    dram_alignment: int
    cb_count: int
    noc_columns: tuple[int, ...]
    noc_first_row: int
    packer_per_face: bool
    count: int = 1  # The chips of this kind in the mesh.
    card: str = field(default="", compare=False)  # If it is named, the script's dispatch settings choose the grid.
    may_grow: bool = field(default=False, compare=False)  # Nobody chose the card, so a mesh gets one that holds it.

    def with_grid(self, x: int, y: int) -> "Chip":
        largest = CHIPS[self.name].grid
        if not (1 <= x <= largest.x and 1 <= y <= largest.y):
            raise ValueError(f"a {self.name} grid is between 1x1 and {largest.x}x{largest.y}, not {x}x{y}")
        return replace(self, grid=CoreCoord(x, y), card="")

    @cached_property
    def cores(self) -> tuple[CoreCoord, ...]:
        """Those of one chip, row by row."""
        return tuple(as_range_set(self.grid).cores())

    @cached_property
    def cores_by_column(self) -> tuple[CoreCoord, ...]:
        return tuple(sorted(self.cores))

    def noc_coordinates(self, core: CoreCoord) -> CoreCoord:
        return CoreCoord(self.noc_columns[core.x], self.noc_first_row + core.y)

    @cached_property
    def node_of(self) -> dict[CoreCoord, int]:
        """For the cores of every chip."""
        nodes = {core: noc_node(*self.noc_coordinates(core)) for core in self.cores}
        return {core.on_chip(n): node_on_chip(node, n) for n in range(self.count) for core, node in nodes.items()}

    @cached_property
    def core_at(self) -> dict[int, CoreCoord]:
        return {node: core for core, node in self.node_of.items()}

    @cached_property
    def dram_nodes(self) -> tuple[int, ...]:
        return tuple(map(dram_node, range(self.dram_banks)))

    @cached_property
    def l1_nodes(self) -> tuple[int, ...]:
        """The node of each L1 bank, in bank order."""
        owners = sorted(zip(_bank_shuffle(len(self.cores)), self.cores, strict=True))
        return tuple(self.node_of[core] for _, core in owners)

    def on_every_chip(self, nodes: Sequence[int]) -> list[int]:
        return [node_on_chip(node, chip) for chip in range(self.count) for node in nodes]

    def node_name(self, node: int) -> str:
        if node in self.core_at:
            return f"core {self.core_at[node]}"
        if is_router(node):
            name = f"router {node & 63}"
        elif node in self.on_every_chip(self.dram_nodes):
            name = f"DRAM bank {self.dram_nodes.index(node_on_chip(node, 0))}"
        else:
            return f"NoC node {node:#x}"
        return f"{name} of chip {chip_of(node)}" if chip_of(node) else name

    def address_name(self, address: int) -> str:
        node, offset = split_address(address)
        return f"{self.node_name(node)} @ {offset:#x}"


def _bank_shuffle(count: int) -> list[int]:
    """The bank of each core: the fixed shuffle that a minimal-standard generator gives the real allocator."""
    banks, state = list(range(count)), 1

    def draw(bound: int) -> int:
        nonlocal state
        state = state * 16807 % 2147483647
        return (state - 1) // (2147483645 // bound)

    def swap(first: int, second: int) -> None:
        banks[first], banks[second] = banks[second], banks[first]

    if count % 2 == 0:
        swap(1, draw(2))
    for position in range(2 - count % 2, count, 2):
        first, second = divmod(draw((position + 1) * (position + 2)), position + 2)
        swap(position, first)
        swap(position + 1, second)
    return banks


WORMHOLE = Chip(
    name="wormhole",
    grid=CoreCoord(8, 9),
    l1_size=1499136,
    l1_base=105824,
    dram_banks=12,
    dram_size=1073741824,
    dram_base=1048640,
    dram_alignment=32,
    cb_count=32,
    noc_columns=tuple(range(18, 26)),
    noc_first_row=18,
    packer_per_face=True,
)
BLACKHOLE = Chip(
    name="blackhole",
    grid=CoreCoord(13, 10),
    l1_size=1572864,
    l1_base=111744,
    dram_banks=8,
    dram_size=4278190080,
    dram_base=1048704,
    dram_alignment=64,
    cb_count=64,
    noc_columns=(*range(1, 8), *range(10, 16)),
    noc_first_row=2,
    packer_per_face=False,
)
CHIPS = {chip.name: chip for chip in (WORMHOLE, BLACKHOLE)}
