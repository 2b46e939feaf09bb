"""Which bank or core holds each page of a tensor, and where."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from engine.errors import not_modelled, refusal, require
from engine.hardware.addresses import NODE_SHIFT, Word, ceil_div, dram_node, noc_node, node_on_chip, round_up
from engine.hardware.chips import L1_ALIGNMENT, Chip
from engine.hardware.cores import CoreCoord
from engine.hardware.tiles import TILE
from engine.placement.config import BufferType, ShardSpec, TensorMemoryLayout
from engine.placement.spec import TensorSpec

_SHARDED_FLAG, _DRAM_FLAG = 1, 2


@dataclass(frozen=True)
class PageMap:
    """Pages over `nodes`: round-robin when interleaved, or shard n on node n."""

    in_dram: bool
    pitch: int  # the aligned page size
    nodes: tuple[int, ...]
    shard: tuple[int, int] | None = None  # in pages
    columns: int = 1  # pages across the whole tensor, when sharded

    @cached_property
    def _bases(self) -> np.ndarray:
        return np.array(self.nodes, np.int64) << NODE_SHIFT

    @property
    def shards_across(self) -> int:
        return ceil_div(self.columns, self.shard[1]) if self.shard else 1

    def owner_and_slot(self, page: Word) -> tuple[Word, Word]:
        """The bank or shard number of a page, and its position there."""
        if self.shard is None:
            slot = page // len(self.nodes)
            return page - slot * len(self.nodes), slot
        height, width = self.shard
        row, column = divmod(page, self.columns)
        (shard_row, down), (shard_column, across) = divmod(row, height), divmod(column, width)
        return shard_row * self.shards_across + shard_column, down * width + across

    def page_at(self, owner: Word, slot: Word) -> Word:
        """The inverse of `owner_and_slot`; -1 in a hole to the right of an uneven shard."""
        if self.shard is None:
            return slot * len(self.nodes) + owner
        height, width = self.shard
        (shard_row, shard_column), (down, across) = divmod(owner, self.shards_across), divmod(slot, width)
        column = shard_column * width + across
        return ((shard_row * height + down) * self.columns + column + 1) * (column < self.columns) - 1

    def locate(self, page: Word) -> Word:
        """A page's NoC address, less the buffer's address."""
        owner, slot = self.owner_and_slot(page)
        if not isinstance(owner, np.ndarray):
            return (self.nodes[owner % len(self.nodes)] << NODE_SHIFT) + slot * self.pitch
        return slot * self.pitch + self._bases.take(np.asarray(owner) % len(self.nodes))

    def on_chip(self, chip: int) -> "PageMap":
        """Of one that is on chip 0."""
        return replace(self, nodes=tuple(node_on_chip(node, chip) for node in self.nodes)) if chip else self

    def with_pitch(self, pitch: int) -> "PageMap":
        return replace(self, pitch=pitch)

    def bank_bytes(self, pages: int) -> int:
        return self.pitch * (self.shard[0] * self.shard[1] if self.shard else ceil_div(pages, len(self.nodes)))

    def allocated_bytes(self, pages: int, chip: Chip) -> int:
        """What the allocator takes, which is the same in every bank or core."""
        return round_up(self.bank_bytes(pages), chip.dram_alignment) if pages else 0

    def words(self) -> list[int]:
        """The compile-time arguments that describe this map to a kernel."""
        flags = _DRAM_FLAG * self.in_dram
        if self.shard is None:
            return [flags, self.pitch]
        shape = [ceil_div(len(self.nodes), self.shards_across) * self.shard[0], self.columns]
        # As ttnn has it, a bank is its x and y in a byte each, and two banks share a word.
        banks = [(node & 63) << 8 | (0 if self.in_dram else node >> 6) for node in self.nodes]
        packed = [low | high << 16 for low, high in zip(banks[::2], [*banks[1::2], 0], strict=False)]
        return [flags | _SHARDED_FLAG, self.pitch, len(shape), len(banks), *shape, *self.shard, *packed]


@dataclass(frozen=True)
class Accessor:
    """What a kernel knows of a tensor: where its pages are."""

    pages: PageMap
    address: int

    def get_noc_addr(self, page: Word, offset: Word = 0) -> Word:
        return self.pages.locate(page) + self.address + offset

    @property
    def page_size(self) -> int:
        return self.pages.pitch

    def __str__(self) -> str:
        return f"{'DRAM' if self.pages.in_dram else 'L1'}@{self.address:#x}"


def interleaved(chip: Chip, in_dram: bool, pitch: int) -> PageMap:
    return PageMap(in_dram, pitch, chip.dram_nodes if in_dram else chip.l1_nodes)


def page_map_from_words(chip: Chip, word: Callable[[int], int]) -> tuple[PageMap, int]:
    """Also the number of words that describe it."""
    in_dram = bool(word(0) & _DRAM_FLAG)
    if not word(0) & _SHARDED_FLAG:
        return interleaved(chip, in_dram, word(1)), 2
    rank, count = word(2), word(3)
    (rows, columns, *_), (height, width, *_) = ([*(word(at + n) for n in range(rank)), 1] for at in (4, 4 + rank))
    if rank > 2 or ceil_div(rows, height) * ceil_div(columns, width) > count:
        raise not_modelled("a Python kernel's accessor for an ND-sharded tensor")
    first = 4 + 2 * rank
    banks = (divmod(word(first + n // 2) >> 16 * (n % 2) & 0xFFFF, 256) for n in range(count))
    nodes = tuple(dram_node(x) if in_dram else noc_node(x, y) for x, y in banks)
    return PageMap(in_dram, word(1), nodes, (height, width), columns), first + ceil_div(count, 2)


@lru_cache(maxsize=256)
def place(spec: TensorSpec, chip: Chip) -> PageMap:
    """Where this tensor's pages go; refuses an invalid shard spec as ttnn does."""
    in_dram = spec.memory.buffer_type is BufferType.DRAM
    pitch = round_up(spec.page_bytes, chip.dram_alignment if in_dram else L1_ALIGNMENT)
    if spec.memory.interleaved:
        return interleaved(chip, in_dram, pitch)
    cores, shard = shard_cores(spec), _shard_spec(spec)
    banks = [CoreCoord(bank, 0) for bank in range(chip.dram_banks)] if in_dram else chip.node_of
    for core in shard.grid.cores():
        if core not in banks:
            raise refusal(
                f"Invalid shard grid: shard core ({core.x}, {core.y}) has no {spec.memory.buffer_type.name} bank on "
                f"this device, which has {len(banks)} of them. Derive the shard grid from the device: "
                f"its banks are {max(banks).x + 1}×{max(banks).y + 1}."
            )
    nodes = tuple(dram_node(core.x) if in_dram else chip.node_of[core] for core in cores)
    extent = (shard.extent[0] // spec.page_shape[0], shard.extent[1] // spec.page_shape[1])
    return PageMap(in_dram, pitch, nodes, extent, max(spec.page_grid[1], 1))


def require_whole_tiles(extent: tuple[int, int]) -> None:
    height, width = extent
    require(
        height % TILE == width % TILE == 0,
        f"Physical shard shape ({height}, {width}) must be tile {{32, 32}} sized! "
        f"The nearest that is: ({round_up(height, TILE)}, {round_up(width, TILE)}).",
    )


def shard_cores(spec: TensorSpec) -> list[CoreCoord]:
    """The core of each shard, with shards numbered row by row."""
    shard, kind = _shard_spec(spec), spec.memory.memory_layout
    (height, width), (shard_height, shard_width) = spec.matrix_shape, shard.extent
    if spec.tiled:
        require_whole_tiles(shard.extent)
    counts = {"height": max(ceil_div(height, shard_height), 1), "width": max(ceil_div(width, shard_width), 1)}
    if kind is TensorMemoryLayout.BLOCK_SHARDED:
        return _block_cores(shard, counts)
    along, whole, got, wanted = ("height", "width", shard_width, width)
    if kind is TensorMemoryLayout.WIDTH_SHARDED:
        along, whole, got, wanted = ("width", "height", shard_height, height)
    require(got == wanted, f"Shard {whole} {got} must match physical {whole} {wanted} for {along} sharded")
    require(
        counts[along] <= shard.num_cores(),
        f"Number of shards along {along} {counts[along]} must not exceed number of cores {shard.num_cores()}. "
        "Use larger shards or more cores.",
    )
    return shard.grid.cores(shard.row_wise)[: counts[along]]


def _block_cores(shard: ShardSpec, counts: dict[str, int]) -> list[CoreCoord]:
    box = shard.grid.bounding_box()
    size = box.grid_size()
    require(size.x * size.y == shard.num_cores(), "Shard grid must be one full rectangular grid for block sharded!")
    lines = [("rows", size.y), ("columns", size.x)][:: 1 if shard.row_wise else -1]
    for (along, count), (line, available) in zip(counts.items(), lines, strict=True):
        require(
            count <= available,
            f"Number of shards along {along} {count} must not exceed number of {line} {available} for "
            f"{'row' if shard.row_wise else 'column'} major orientation!",
        )
    places = ((row, column) for row in range(counts["height"]) for column in range(counts["width"]))
    offsets = ((column, row) if shard.row_wise else (row, column) for row, column in places)
    return [CoreCoord(box.start.x + x, box.start.y + y) for x, y in offsets]


def _shard_spec(spec: TensorSpec) -> ShardSpec:
    if spec.memory.shard_spec is None:
        raise refusal("Shard spec must not be None for sharded tensors")
    return spec.memory.shard_spec
