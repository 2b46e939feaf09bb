"""Where a tensor would live: the facts, and their text for `tilescope layout` and for captions."""

import math
from dataclasses import dataclass
from functools import cached_property

from engine.hardware.chips import Chip
from engine.hardware.cores import CoreCoord
from engine.placement.config import MemoryConfig
from engine.placement.pages import PageMap, place
from engine.placement.spec import TensorSpec
from views.data.placement import Owner, owners
from views.report import wrapped
from views.text import aligned, count

_LABEL_WIDTH = 10


@dataclass(frozen=True)
class Footprint:
    """A tensor alone on an empty device."""

    spec: TensorSpec
    chip: Chip

    @cached_property
    def pages(self) -> PageMap:
        return place(self.spec, self.chip)

    @cached_property
    def owners(self) -> list[Owner]:
        return owners(self.spec, self.chip)

    @property
    def holder(self) -> str:
        return "bank" if self.pages.in_dram else "core"

    @property
    def bytes_each(self) -> int:
        return self.pages.allocated_bytes(self.spec.page_count, self.chip)

    @property
    def capacity(self) -> int:
        chip = self.chip
        return chip.dram_size - chip.dram_base if self.pages.in_dram else chip.l1_size - chip.l1_base

    @property
    def fits(self) -> bool:
        return self.bytes_each <= self.capacity

    def spread_text(self) -> str:
        spec, pages, shard = self.spec, self.pages, self.spec.memory.shard_spec
        aligned = f" ({pages.pitch:,} B once aligned)" if pages.pitch != spec.page_bytes else ""
        text = f"{count(spec.page_count, 'page')} of {spec.page_bytes:,} B{aligned}"
        used = [owner for owner in self.owners if owner.pages]
        if pages.shard is None or shard is None:
            return f"{text}, dealt in turn to {len(used)} of {count(len(self.owners), self.holder)}."
        text += f" in {count(len(used), 'shard')} of {pages.shard[0]:,}×{pages.shard[1]:,} pages."
        if partial := sum(owner.pages < owner.room for owner in used):
            text += f" Only partly filled: {count(partial, 'shard')}."
        if idle := shard.num_cores() - len(used):
            text += f" Idle: {idle} of the grid's {count(shard.num_cores(), self.holder)}."
        return text

    def fit_text(self) -> str:
        size = f"{self.bytes_each:,} B a {self.holder}"
        room = f"the {self.capacity:,} B of {'a DRAM bank' if self.pages.in_dram else 'L1'} that can be allocated"
        if not self.fits:
            return f"It does not fit: {size} is {self.bytes_each - self.capacity:,} B more than {room}."
        left = (
            f", and leaves {self.capacity - self.bytes_each:,} B for CBs and other tensors"
            if not self.pages.in_dram
            else ""
        )
        return f"It fits: {size} is {percent(self.bytes_each, self.capacity)} of {room}{left}."


def percent(part: int, whole: int) -> str:
    """Never rounded to none or to all."""
    share = 100 * part / whole
    return "under 0.1%" if 0 < share < 0.1 else "over 99.9%" if 99.9 < share < 100 else f"{share:.1f}%"


def padding_text(spec: TensorSpec) -> str:
    stored = math.prod(spec.padded_shape)
    if stored == spec.volume:
        return "It has no padding."
    padding = stored - spec.volume
    return (
        f"Padded to {list(spec.padded_shape)}: {padding:,} of {stored:,} elements "
        f"({percent(padding, stored)}) are padding."
    )


def config_expression(memory: MemoryConfig, one_line: bool = False) -> str:
    """Python that makes this config, with `ttnn` imported."""
    kinds = [f"ttnn.TensorMemoryLayout.{memory.memory_layout.name}", f"ttnn.BufferType.{memory.buffer_type.name}"]
    if (shard := memory.shard_spec) is None:
        return f"ttnn.MemoryConfig({', '.join(kinds)})"
    ranges = ", ".join(
        f"ttnn.CoreRange(ttnn.CoreCoord({r.start.x}, {r.start.y}), ttnn.CoreCoord({r.end.x}, {r.end.y}))"
        for r in shard.grid.ranges()
    )
    parts = [f"ttnn.CoreRangeSet([{ranges}])", str(shard.shape), f"ttnn.ShardOrientation.{shard.orientation.name}"]

    def call(name: str, arguments: list[str]) -> str:
        if one_line:
            return f"{name}({', '.join(arguments)})"
        return f"{name}(" + "".join(f"\n{argument}," for argument in arguments).replace("\n", "\n    ") + "\n)"

    return call("ttnn.MemoryConfig", [*kinds, call("ttnn.ShardSpec", parts)])


def layout_text(footprint: Footprint) -> str:
    spec, memory = footprint.spec, footprint.spec.memory
    where = f"{memory.describe()}, on {footprint.chip.name}"
    if shard := memory.shard_spec:
        x, y = shard.grid.bounding_box().grid_size()
        order = "row" if shard.row_wise else "column"
        where += f"; the shard grid is {count(x, 'column')} × {count(y, 'row')}, {order}-major"
    facts = {
        "tensor": spec.describe(),
        "memory": where,
        "padding": padding_text(spec),
        "pages": footprint.spread_text(),
        "size": f"{spec.page_count * spec.page_bytes:,} B in all. {footprint.fit_text()}",
    }
    indent = " " * _LABEL_WIDTH
    lines = [f"{label:<{_LABEL_WIDTH}}{wrapped(text, indent).lstrip()}" for label, text in facts.items()]
    return "\n".join([*lines, "", *_holder_map(footprint), "", config_expression(memory)])


def _holder_map(footprint: Footprint) -> list[str]:
    """A table of the pages in each bank or core."""
    chip, shard = footprint.chip, footprint.spec.memory.shard_spec
    if footprint.pages.in_dram:
        held = {owner.name: owner.pages for owner in footprint.owners}
        title = "Pages in each DRAM bank:"
        table = [
            ["bank", *map(str, range(chip.dram_banks))],
            ["pages", *(str(held.get(chip.node_name(node)) or "·") for node in chip.dram_nodes)],
        ]
    else:
        cells = {o.core: f"#{o.number}:{o.pages}" if shard else str(o.pages) for o in footprint.owners if o.pages}
        width, height = shard.grid.bounding_box().grid_size() if shard else chip.grid
        title = "#shard:pages in each core:" if shard else "Pages in each core:"
        table = [["", *(f"x={x}" for x in range(width))]]
        table += [[f"y={y}", *(cells.get(CoreCoord(x, y), "·") for x in range(width))] for y in range(height)]
    return [title, *(f"  {line}" for line in aligned(table, ">" * len(table[0])))]
