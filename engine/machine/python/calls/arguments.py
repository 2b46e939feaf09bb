"""What a kernel can know without the machine: its arguments, addresses and formats. None of this is a step."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.errors import refusal
from engine.hardware.addresses import NODE_SHIFT, Word, dram_node, noc_address, noc_node
from engine.hardware.formats import DataType
from engine.machine.python.integers import Uint32
from engine.machine.python.lanes import Lanes, per_core
from engine.machine.python.table import query, running
from engine.placement.pages import Accessor, PageMap, page_map_from_words

MULTICAST_SHIFT = NODE_SHIFT + 12


def _word(words: Sequence[int], index: int, what: str) -> int:
    if not 0 <= index < len(words):
        raise refusal(f"The {running().kernel.role} asks for {what} {index}, but was given {len(words)}")
    return words[index] if running().lockstep else Uint32(words[index])


@query
def get_arg_val(index: int) -> Word:
    """A runtime word of this core."""
    tracer = running()
    arguments = tracer.kernel.runtime_args
    word = _word(arguments[tracer.cores[0]], index, "runtime argument")
    return per_core([arguments[core][index] for core in tracer.cores]) if tracer.lockstep else word


@query
def get_common_arg_val(index: int) -> int:
    """A runtime word that all cores share."""
    return _word(running().kernel.common_args, index, "common runtime argument")


@query
def get_compile_time_arg_val(index: int) -> int:
    """A compile-time word."""
    return _word(running().kernel.compile_time_args, index, "compile-time argument")


@query
def get_named_compile_time_arg_val(name: str) -> int:
    """A compile-time word, by name."""
    named = running().kernel.named_args
    if name not in named:
        raise refusal(f"There is no compile-time argument named {name!r}; there are: {', '.join(named) or 'none'}")
    return Uint32(named[name]) if type(named[name]) is int and named[name] >= 0 else named[name]


@query
def burst(count: int) -> Iterable[Any]:
    """`range(count)`, for a loop whose rounds are independent. A built-in kernel makes all its rounds as one step."""
    if not running().lockstep or int(count) < 2:
        return range(count)
    return [np.arange(int(count))[None].view(Lanes)]


@query
def get_write_ptr(cb: int) -> int:
    """The L1 address of the next page to fill."""
    tracer = running()
    return tracer.write_pointers.get(cb) or tracer.cb(cb).address


@query
def get_read_ptr(cb: int) -> int:
    """The L1 address of the next page to consume."""
    tracer = running()
    return tracer.read_pointers.get(cb) or tracer.cb(cb).address


@query
def get_dataformat(cb: int) -> DataType:
    """The CB's dtype."""
    return running().cb(cb).dtype


@query
def get_tile_size(cb: int) -> int:
    """The bytes of a tile in the CB's format, which need not be its page size."""
    return running().cb(cb).dtype.tile_bytes


@query
def get_absolute_logical_x() -> Word:
    """This core's logical column."""
    return per_core([core.x for core in running().cores])


@query
def get_absolute_logical_y() -> Word:
    """This core's logical row."""
    return per_core([core.y for core in running().cores])


@query
@dataclass(frozen=True)
class TensorAccessorArgs:
    """A tensor's compile-time words, from this offset; chain with next_compile_time_args_offset()."""

    offset: int = 0

    @property
    def pages(self) -> PageMap:
        return self._parsed()[0]

    def _parsed(self) -> tuple[PageMap, int]:
        tracer = running()
        key = (tracer.kernel, self.offset)
        if key not in tracer.memo:
            tracer.memo[key] = page_map_from_words(
                tracer.chip, lambda n: int(get_compile_time_arg_val(self.offset + n))
            )
        return tracer.memo[key]

    def next_compile_time_args_offset(self) -> int:
        return self.offset + self._parsed()[1]


@query
def TensorAccessor(args: TensorAccessorArgs, address: int, aligned_page_size: int | None = None) -> Accessor:
    """Where a tensor's pages are; it has get_noc_addr(page, offset=0)."""
    tracer = running()
    key = (tracer.kernel, args.offset, int(address), aligned_page_size)
    if key not in tracer.memo:
        pages = args.pages if aligned_page_size is None else args.pages.with_pitch(int(aligned_page_size))
        tracer.memo[key] = Accessor(pages, int(address))
    return tracer.memo[key]


@query
def get_noc_addr(*place: Any) -> Word:
    """(x, y, address) in NoC coordinates; (page, accessor[, offset]); or (address) on this core."""
    if len(place) == 1:
        tracer = running()
        return noc_address(per_core([tracer.chip.node_of[core] for core in tracer.cores]), place[0])
    if len(place) > 1 and isinstance(place[1], Accessor):
        return place[1].get_noc_addr(place[0], *place[2:])
    if len(place) != 3:
        raise refusal("get_noc_addr takes (x, y, address), (page, accessor[, offset]) or (address)")
    x, y, address = place
    return noc_address(noc_node(x, y), address)


@query
def get_noc_addr_from_bank_id(bank: Word, address: Word, is_dram: bool = True) -> Word:
    """The NoC address of a place in a DRAM or L1 bank."""
    return noc_address(dram_node(bank) if is_dram else running().chip.l1_nodes[bank], address)


@query
def get_noc_multicast_addr(x0: Word, y0: Word, x1: Word, y1: Word, address: Word) -> Word:
    """An address on a rectangle of cores, both corners included, in NoC coordinates."""
    return (noc_node(x0, y0) << MULTICAST_SHIFT) + noc_address(noc_node(x1, y1), address)
